"""The adapter from a user's Python forecaster to `ForecastModel`."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from invsim.arrays import FloatArray, IntArray, TextArray
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandHistory
from invsim.errors import InputError

# Blocks run on threads, and user code need not be thread-safe.
_FORECASTER_LOCK = threading.Lock()


@dataclass(frozen=True)
class Past:
    """The data before one origin, for the items that had sold by then. Each call receives a separate copy."""

    demand: FloatArray
    """Period x item, read-only. NaN before an item's first sale and in out-of-stock periods."""
    ids: TextArray
    ds: NDArray
    """The date or period number of each row of `demand`."""
    labels: dict[str, TextArray]
    """The attribute columns of the items table, such as `category`."""

    def frame(self) -> pd.DataFrame:
        """Return `unique_id, ds, y` from each item's first observed period on; `y` is NaN where out of stock."""
        item, period = np.nonzero(np.logical_or.accumulate(~np.isnan(self.demand)).T)
        return pd.DataFrame({"unique_id": self.ids[item], "ds": self.ds[period], "y": self.demand[period, item]})


class Forecaster(Protocol):
    """A custom entry of `models`, named by its `name` attribute or else its class. A plain function also works."""

    def forecast(self, past: Past, horizon: int) -> Any:
        """Return the forecast of the `horizon` periods after `past`, with NaN for no forecast.

        Return a value per item, a step x item array, or a pandas frame of `unique_id`, `ds` and one forecast column.
        An origin may be repeated with a longer `horizon`, so keep no state from earlier calls.
        """


@dataclass(eq=False)
class ForecasterAdapter:
    """Calls `forecast` with all items at once, so that it can pool them, and caches the result per origin."""

    name: str
    forecast: Callable[[Past, int], Any]
    dataset: Dataset
    min_horizon: int
    training_window: int | None
    _cache: dict[int, FloatArray] = field(default_factory=dict)

    def __reduce__(self) -> NoReturn:
        raise InputError(
            f'models: forecaster "{self.name}" needs all items at once, but each worker holds only a partition. '
            "Remove scheduler, or run the forecaster's backtest first and pass it as forecasts."
        )

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        forecast = np.empty((len(origins), horizon, len(history.items)))
        for row, origin in enumerate(origins.tolist()):
            with _FORECASTER_LOCK:
                if len(self._cache.get(origin, ())) < horizon:
                    self._cache[origin] = self._call_forecaster(origin, max(horizon, self.min_horizon))
            forecast[row] = self._cache[origin][:horizon, history.items]
        return forecast

    @cached_property
    def _observed(self) -> FloatArray:
        return self.dataset.fetch_history(np.arange(len(self.dataset.ids))).observed

    def _call_forecaster(self, origin: int, horizon: int) -> FloatArray:
        """Return step x item forecasts for the whole dataset; 0 for items with no sale before `origin`."""
        dataset, has_sold = self.dataset, self.dataset.has_sold_before(origin)
        if not has_sold.any():
            return np.broadcast_to(0.0, (horizon, len(has_sold)))
        first_period = max(origin - (self.training_window or origin), 0)
        observed, ds = self._observed[first_period:origin], dataset.calendar.get_labels(np.arange(first_period, origin))
        # Arrays are copied in both directions (a mask copies), because user code can bypass a read-only flag.
        demand = observed.copy() if has_sold.all() else observed[:, has_sold]
        demand.flags.writeable = ds.flags.writeable = False
        labels = {name: values[has_sold] for name, values in dataset.item_attributes.items()}
        prefix = f'models: at cutoff {ds[-1]}, forecaster "{self.name}" returned'
        returned = self.forecast(Past(demand, dataset.ids[has_sold], ds, labels), horizon)
        values = _parse_forecast(returned, dataset.ids[has_sold], horizon, prefix)
        forecast = np.zeros((len(values), len(has_sold)))
        forecast[:, has_sold] = values
        return np.broadcast_to(forecast, (horizon, len(has_sold)))


def _parse_forecast(returned: Any, ids: TextArray, horizon: int, error_prefix: str) -> FloatArray:
    """Return `returned` as a step x item array of 1 or `horizon` steps, or raise `InputError`."""
    repair = (
        f"Return one number per item, shape ({len(ids)},), or per step and item, shape ({horizon}, {len(ids)}), "
        "or a pandas frame of unique_id, ds and one forecast column."
    )
    try:
        if "unique_id" in getattr(returned, "columns", ()):
            if len(columns := returned.columns.difference(["unique_id", "ds"]).tolist()) != 1:
                raise ValueError(f"its forecast columns are {columns}")
            returned = returned.pivot(index="ds", columns="unique_id", values=columns[0]).reindex(columns=ids)
        values = np.asarray(returned, float)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"{error_prefix} an invalid forecast ({error}). {repair}") from error
    if values.shape not in ((len(ids),), (horizon, len(ids))):
        raise InputError(f"{error_prefix} {'None' if returned is None else f'shape {values.shape}'}. {repair}")
    if np.isinf(values).any():
        raise InputError(f"{error_prefix} an infinite value. Return a finite number, or NaN for no forecast.")
    return np.atleast_2d(values)
