"""The load stage: from a scenario's tables to a `Dataset`."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import pyarrow as pa

from invsim.arrays import BoolArray
from invsim.config.scenario import Scenario
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandPartition
from invsim.diagnostics import Diagnostic, format_count
from invsim.errors import InputError
from invsim.io.readers.dataset import read_dataset
from invsim.study.cases import collect_imported_columns, collect_models, resolve_plans
lazy from invsim.io.distributed.dataset import read_dataset_on_cluster


def load_dataset(scenario: Scenario) -> Dataset:
    return filter_items_with_forecasts(read_tables(scenario), scenario)


def read_tables(scenario: Scenario) -> Dataset:
    """Read every input table, in this process or on the Dask cluster `scenario.scheduler`."""
    if scenario.scheduler is None:
        dataset = read_dataset(scenario, scenario.workers)
    elif find_spec("distributed"):
        dataset = read_dataset_on_cluster(scenario)
    else:
        raise InputError('scheduler needs Dask. Install invsim with it: pip install ".[dask]" in a clone.')
    # Arrow would otherwise keep its freed memory, which NumPy cannot reuse.
    pa.default_memory_pool().release_unused()
    return dataset


def filter_items_with_forecasts(dataset: Dataset, scenario: Scenario) -> Dataset:
    """Drop the items that a requested imported model never forecasts: the fallback's results would count as its own."""
    models = collect_models(scenario, resolve_plans(scenario, dataset), dataset)
    for name in collect_imported_columns(models, dataset):
        is_forecast = dataset.compute_per_item(partial(_has_any_forecast, name))
        if not is_forecast.any():
            raise InputError(f'Model "{name}" forecasts no item that the other models do. Run it on its own.')
        if dropped := tuple(dataset.ids[~is_forecast]):
            text = f'{format_count(len(dropped), "item")} with no forecast from "{name}" left out of every plan.'
            diagnostics = (*dataset.diagnostics, Diagnostic("repair", text, dropped, "not_forecast"))
            dataset = replace(dataset.filter_items(is_forecast), diagnostics=diagnostics)
    return dataset


def _has_any_forecast(model: str, partition: DemandPartition) -> BoolArray:
    point = partition.backtests[model].point
    has_latest = np.asarray(~np.isnan(point[-1, 0]))
    return has_latest if has_latest.all() else has_latest | ~np.isnan(point).all(axis=(0, 1))
