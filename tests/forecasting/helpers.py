"""Datasets built from arrays, and forecasts for them."""

from dataclasses import replace

import numpy as np

from invsim.config.forecast_settings import ForecastSettings, get_model_name
from invsim.data.calendar import Calendar
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandPartition
from invsim.data.storage import LocalStore
from invsim.forecasting.models.registry import fit_point_models

STOCKOUT = np.nan


def build_dataset(sales, period="week", categories=None, **fields):
    """Return a dataset of `sales`: one item's, or period x item. `STOCKOUT` marks an out-of-stock period."""
    sales = np.asarray(sales, float).reshape(len(sales), -1)
    ids = np.array([f"i{item:03}" for item in range(sales.shape[1])], object)
    partition = DemandPartition.from_sales(np.nan_to_num(sales), ~np.isnan(sales))
    store = LocalStore(replace(partition, backtests=fields.get("backtests", {})))
    attributes = {} if categories is None else {"category": np.asarray(categories, str).astype(object)}
    return Dataset(ids, Calendar(period, 0, len(sales)), store, item_attributes=attributes, **fields)


def fit_model(entry, dataset, start=None, horizon=1, **settings):
    """Return the model for one `entry` of the `models` setting, and its diagnostics."""
    start = dataset.calendar.period_count if start is None else start
    models, diagnostics = fit_point_models([entry], dataset, ForecastSettings(**settings), start, horizon)
    return models[get_model_name(entry)], diagnostics


def predict_all_origins(entry, dataset, horizon=1, start=None, **settings):
    """Return origin x step x item forecasts from every origin."""
    model, _ = fit_model(entry, dataset, start, horizon, **settings)
    history = dataset.fetch_history(np.arange(len(dataset.ids)))
    return model.predict(history, np.arange(dataset.calendar.period_count + 1), horizon)


def predict_series(entry, sales, horizon=1, **settings):
    """Return the forecast for the `horizon` periods after one item's `sales`."""
    return predict_all_origins(entry, build_dataset(sales), horizon, **settings)[-1, :, 0].tolist()
