"""`Dataset`, its partitions and its calendar."""

from dataclasses import replace

import numpy as np
import pytest

from invsim.config.days import parse_day_set
from invsim.data.calendar import Calendar
from invsim.data.dataset import Dataset
from invsim.data.demand import Backtest, DemandPartition
from invsim.data.storage import LocalStore

SALES = np.array([[1.0, 0, 0], [2, 0, 4], [3, 0, 0.5]])


@pytest.fixture
def dataset():
    store = LocalStore(DemandPartition.from_sales(SALES))
    ids, suppliers = np.array(["a", "b", "c"], object), np.array(["y", "x", "y"], object)
    return Dataset(ids, Calendar("week", 0, 3), store, {"moq": np.arange(3.0)}, {"supplier": suppliers})


def test_per_item_arrays_are_read_only_also_after_filtering(dataset):
    for data in dataset, dataset.filter_items(np.array([True, False, True])):
        for values in data.ids, data.item_parameters["moq"], data.item_attributes["supplier"], data.sum_sales_before(2):
            with pytest.raises(ValueError, match="read-only"):
                values[0] = values[1]


def test_sales_totals_are_not_inherited_by_a_derived_dataset(dataset):
    assert dataset.sum_sales_before(2).tolist() == [3, 0, 4]
    assert dataset.sum_sales_before(3).tolist() == [6, 0, 4.5]
    assert dataset.filter_items(np.array([False, True, True])).sum_sales_before(2).tolist() == [0, 4]


def test_observed_demand_is_missing_before_the_first_sale_and_when_out_of_stock():
    history = DemandPartition.from_sales(SALES, in_stock=SALES != 2).build_history()
    np.testing.assert_array_equal(history.observed, [[1, np.nan, np.nan], [np.nan, np.nan, 4], [3, np.nan, 0.5]])
    assert (history.first_sale.tolist(), history.first_fraction.tolist()) == ([0, 3, 1], [3, 3, 2])


def test_concatenating_selections_reorders_sales_and_backtests():
    quantiles = np.arange(12.0).reshape(1, 2, 3, 2)
    backtest = Backtest(np.array([0]), quantiles[..., 0], np.array([0.1, 0.9]), quantiles)
    partition = replace(DemandPartition.from_sales(SALES), backtests={"model": backtest})
    joined = DemandPartition.concatenate([partition.select_items(np.array(items)) for items in ([2, 0], [1])])
    np.testing.assert_array_equal(joined.sales, SALES[:, [2, 0, 1]])
    np.testing.assert_array_equal(joined.backtests["model"].quantiles, quantiles[:, :, [2, 0, 1]])
    assert joined.backtests["model"].samples is None


def test_day_sets_become_masks_and_mean_gaps():
    calendar = Calendar("day", np.datetime64("2024-01-01"), 7)  # A Monday.
    indices = [calendar.register_day_set(parse_day_set(text)) for text in ("mon thu", "2024-01-02..2024-01-03", "none")]
    mask = calendar.build_day_mask(np.array(indices), np.arange(7))
    assert [np.flatnonzero(column).tolist() for column in mask.T] == [[0, 3], [1, 2], []]
    assert calendar.compute_mean_day_gaps()[indices].tolist() == [4, 1, 1]
