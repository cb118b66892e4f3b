"""`DaskStore` on an in-process cluster."""

import gc
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
from distributed import Client

from invsim.data import dask_storage
from invsim.data.dask_storage import DaskStore
from invsim.data.demand import DemandPartition


@dataclass(frozen=True)
class Scale:
    """Unhashable, like a fitted model."""

    factor: np.ndarray


@pytest.fixture(scope="module")
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, protocol="tcp://", n_workers=1, set_as_default=False, **addresses) as client:
        yield client


@pytest.fixture
def store(client):
    return DaskStore.from_partition(client, DemandPartition.from_sales(np.array([[1.0, 2, 3, 4]])))


def scale_sales(store, items, shared, get_factor=lambda scale: scale.factor):
    def multiply(partition, scale):
        return (partition.sales[0] * get_factor(scale)).tolist()

    return list(store.map_blocks(multiply, [np.array(items)], [shared], lambda _: ()))


@pytest.mark.slow
def test_shared_object_is_sent_once_and_not_kept_alive(store, monkeypatch):
    factors_sent, send_value = [], dask_storage.send_value

    def record_send(client, scale):
        factors_sent.append(int(scale.factor))
        return send_value(client, scale)

    monkeypatch.setattr(dask_storage, "send_value", record_send)
    for factor in 2, 3:
        scale = Scale(np.array(factor))
        assert scale_sales(store, [0, 3], scale) == scale_sales(store, [0, 3], scale) == [[factor, 4 * factor]]
        reference = weakref.ref(scale)
        del scale
        gc.collect()
        assert reference() is None
    assert factors_sent == [2, 3]


def test_shared_object_may_lack_weak_reference_support(store):
    assert scale_sales(store, [1], (5,), get_factor=sum) == [[10]]


def test_filtering_renumbers_items_across_shards(store):
    filtered = store.filter_items(np.array([False, True, False, True]))
    assert scale_sales(filtered, [0, 1], Scale(np.array(1))) == [[2, 4]]
