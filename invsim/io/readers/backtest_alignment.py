"""Reshapes backtests without making any forecast available before its cutoff."""

from dataclasses import replace

import numpy as np

from invsim.arrays import FloatArray
from invsim.data.calendar import Calendar
from invsim.data.demand import Backtest
from invsim.errors import InputError
from invsim.io.context import MAX_VALUES


def allocate_forecasts(shape: tuple[int, ...], name: str, dtype: np.typing.DTypeLike = float) -> FloatArray:
    """Return an array of NaN, cutoff x step x item and optionally a fourth axis. `shape` must be within the limit."""
    if np.prod(shape, dtype=float) > MAX_VALUES:
        axes = zip(shape, ("cutoffs", "steps", "items", "quantiles or samples"), strict=False)
        raise InputError(
            f"{name}: {' x '.join(f'{size:,} {axis}' for size, axis in axes)} exceeds the limit of "
            f"{MAX_VALUES:,} values per model; use fewer cutoffs, steps or samples."
        )
    return np.full(shape, np.nan, dtype)


def aggregate_backtest(backtest: Backtest, source: Calendar, calendar: Calendar, name: str) -> Backtest:
    """Sum forecasts for the periods of `source` into the longer periods of `calendar` that they cover completely.

    A cutoff inside a period moves to the end of that period, and an item's latest cutoff takes precedence. Quantiles
    are not additive, so they are dropped.
    """
    step_count = backtest.point.shape[1]
    new_cutoffs = calendar.get_period_indices(source.get_labels(backtest.cutoffs))
    cutoffs = np.unique(new_cutoffs)
    horizon = int((calendar.get_period_indices(source.get_labels(backtest.cutoffs + step_count)) - new_cutoffs).max())

    def sum_steps(values: FloatArray) -> FloatArray:
        result = allocate_forecasts((len(cutoffs), max(horizon, 1), *values.shape[2:]), name, values.dtype)
        for cutoff, new_cutoff, forecasts in zip(backtest.cutoffs, new_cutoffs, values, strict=True):
            # Seven steps of NaN beyond the horizon make the sum of an incomplete last period NaN.
            dates = source.get_labels(cutoff + 1 + np.arange(step_count + 7))
            new_steps = calendar.get_period_indices(dates) - new_cutoff - 1
            is_closed = ~calendar.is_open(dates) & (source.period == "day")
            padded = np.concatenate([forecasts, np.full((7, *forecasts.shape[1:]), np.nan)])
            padded[is_closed] = np.nan_to_num(padded[is_closed])
            sums = np.full(result.shape[1:], np.nan)
            for step in range(min(horizon, new_steps[-1] + 1)):
                sums[step] = padded[new_steps == step].sum(axis=0)
            has_forecast = ~np.isnan(sums).all(axis=0)
            result[np.searchsorted(cutoffs, new_cutoff)][:, has_forecast] = sums[:, has_forecast]
        return result

    samples = None if backtest.samples is None else sum_steps(backtest.samples)
    return trim_backtest(Backtest(cutoffs, sum_steps(backtest.point), samples=samples))


def fill_closed_days(backtest: Backtest, calendar: Calendar) -> None:
    """Set the missing forecasts for closed weekdays to 0, where the item has a forecast for a later day."""
    if calendar.period == "day" and calendar.closed_weekdays:
        dates = calendar.get_labels(backtest.cutoffs[:, None] + 1 + np.arange(backtest.point.shape[1]))
        has_forecast = ~np.isnan(backtest.point)
        has_later_forecast = np.logical_or.accumulate(has_forecast[:, ::-1], axis=1)[:, ::-1]
        is_filled = ~calendar.is_open(dates)[:, :, None] & has_later_forecast & ~has_forecast
        for values in backtest.arrays:
            values[is_filled] = 0


def apply_forecast_lag(backtest: Backtest, lag: int, name: str) -> Backtest:
    """Convert one forecast per period, each made `lag` periods earlier, to a cutoff per period with `lag` steps."""
    period_count = backtest.point.shape[1]

    def build_windows(values: FloatArray) -> FloatArray:
        windows = allocate_forecasts((period_count, min(lag, period_count), *values.shape[2:]), name, values.dtype)
        for step in range(windows.shape[1]):
            windows[: period_count - step, step] = values[0, step:]
        return windows

    return trim_backtest(
        replace(backtest.map_arrays(build_windows), cutoffs=backtest.cutoffs[0] + np.arange(period_count))
    )


def trim_backtest(backtest: Backtest) -> Backtest:
    """Drop the cutoffs and the trailing steps at which no item has a forecast."""
    has_forecast = np.asarray(~np.isnan(backtest.point).all(axis=2))
    is_used, step_count = has_forecast.any(axis=1), len(np.trim_zeros(has_forecast.any(axis=0), "b"))
    if is_used.all() and step_count == has_forecast.shape[1]:
        return backtest
    return replace(backtest.map_arrays(lambda values: values[is_used, :step_count]), cutoffs=backtest.cutoffs[is_used])


def merge_backtests(parts: list[Backtest], name: str) -> Backtest | None:
    """Return the union of `parts`, or None if they differ in a value, in quantile levels or in sample count."""
    if len(parts) == 1:
        return parts[0]
    if len({(str(part.levels), None if part.samples is None else part.samples.shape[3]) for part in parts}) > 1:
        return None
    cutoffs = np.unique(np.concatenate([part.cutoffs for part in parts]))
    step_count = max(part.point.shape[1] for part in parts)

    def allocate(*arrays: FloatArray) -> FloatArray:
        dtype = np.result_type(*{values.dtype for values in arrays})
        return allocate_forecasts((len(cutoffs), step_count, *arrays[0].shape[2:]), name, dtype)

    merged = replace(parts[0].map_arrays(allocate, *parts[1:]), cutoffs=cutoffs)
    for part in parts:
        region = np.searchsorted(cutoffs, part.cutoffs), slice(part.point.shape[1])
        for target, values in zip(merged.arrays, part.arrays, strict=True):
            if (np.abs((existing := target[region]) - values) > 0).any():
                return None
            target[region] = np.fmax(existing, values)
    return merged
