"""Select the periods that are simulated, those that are scored, and those that tuning uses."""

from collections.abc import Sequence

import numpy as np

from invsim.arrays import BoolArray
from invsim.data.calendar import Calendar
from invsim.data.dataset import Dataset
from invsim.data.encoding import encode_setting
from invsim.diagnostics import Diagnostic, format_count
from invsim.errors import InputError
from invsim.forecasting.models.alignment import find_shared_cutoffs
from invsim.policies.parameters import InventoryParameters
from invsim.simulation.inputs import SimulationWindow
from invsim.study.cases import Case, collect_imported_columns
from invsim.study.parameters import ParameterResolver

_TARGET_TUNING_INTERVALS = 5_000
"""The number of item-intervals that a tuning window should contain."""


def compute_median_protection(parameters: InventoryParameters, items: BoolArray | slice = slice(None)) -> int:
    return int(np.ceil(np.median(parameters.protection[items])))


def select_window(resolver: ParameterResolver, cases: Sequence[Case]) -> SimulationWindow:
    """Return the window given by `start`, `end` and `warmup`, whose defaults depend on the history and backtests."""
    scenario, dataset, calendar = resolver.scenario, resolver.dataset, resolver.dataset.calendar
    backtests = [dataset.backtests[name] for name in collect_imported_columns((case.model for case in cases), dataset)]
    protection, period_count = max(compute_median_protection(case.parameters) for case in cases), calendar.period_count
    start, end = (_parse_period(name, getattr(scenario, name), calendar) for name in ("start", "end"))
    cutoffs = [each.cutoffs for each in backtests]
    if scenario.align_cutoffs and cutoffs and (shared := find_shared_cutoffs(backtests)).size:
        cutoffs = [shared] * len(backtests)
    last_forecasts = (int(own[-1]) + each.point.shape[1] for own, each in zip(cutoffs, backtests, strict=True))
    stop = (min([period_count - 1, *last_forecasts]) if end is None else end) + 1
    first_origin = max((int(own[0]) + 1 for own in cutoffs), default=0)
    warmup = None if scenario.warmup is None else calendar.to_whole_periods(scenario.warmup)
    if all(case.parameters.is_single_period.all() for case in cases):
        # The window is one season, preceded by its lead time.
        warmup = max(int(case.parameters.lead_time.max()) for case in cases) if warmup is None else warmup
        length = warmup + max(int(case.parameters.review_period.max()) for case in cases)
        start = max(stop - length, 0) if start is None else start
        stop = min(start + length, period_count) if end is None else stop
    if start is None:
        if first_origin >= stop:
            last, first = calendar.get_labels([min(stop, period_count) - 1, first_origin])
            raise InputError(
                f"The forecasts share no period with demand up to {last}: they have all begun only by {first}. "
                "A replay needs a backtest, whose cutoffs lie inside the history."
            )
        start = _compute_default_start(stop, first_origin, warmup, protection, calendar)
    if start >= stop:
        first, last = calendar.get_labels([start, stop - 1])
        raise InputError(f"start is {first}, after the end, {last}. Start earlier.")
    if warmup is None:
        warmup = min(2 * protection, (stop - start) // 3)
    if warmup >= stop - start:
        raise InputError(
            f"warmup is {format_count(warmup, 'period')}, which leaves nothing to score in a replay of {stop - start}. "
            "Shorten it, or start earlier."
        )
    return SimulationWindow(start, start + warmup, stop, review_anchor=start)


def select_validation_window(dataset: Dataset, case: Case, start: int) -> SimulationWindow | None:
    """Return a warm-up and the year before `start`, or None if the history is too short to tune `case`.

    The window does not depend on the model. Before a short backtest begins, the fallback model is simulated, so
    tuning stays close to the fallback's result until the model's own forecasts outweigh it.
    """
    has_sold = dataset.has_sold_before(start)
    if not has_sold.any():
        return None
    protection, first_sale = compute_median_protection(case.parameters, has_sold), int(dataset.first_sale.min())
    # A forecast needs some sales, and paths need some errors, before simulating them is informative.
    earliest = first_sale + max(2, min((start - first_sale) // 4, 13))
    if start - earliest < _compute_min_tuning_periods(protection):
        return None
    # A small catalogue compensates for its few items with more periods.
    target_length = _TARGET_TUNING_INTERVALS * protection // int(has_sold.sum())
    length = max(round(dataset.calendar.periods_per_year), 6 * protection, target_length)
    first = max(earliest, start - 2 * protection - length)
    return SimulationWindow(first, first + min(2 * protection, (start - first) // 3), start, review_anchor=start)


def find_first_origin(dataset: Dataset, cases: Sequence[Case], default: int) -> int:
    """Return the first period by which every imported model of `cases` has begun, or `default` if there is none."""
    columns = collect_imported_columns((case.model for case in cases), dataset)
    return max((int(dataset.backtests[column].cutoffs[0]) + 1 for column in columns), default=default)


def has_validation_forecasts(dataset: Dataset, cases: Sequence[Case], start: int) -> bool:
    """Return whether enough imported forecasts precede `start` to tell `cases` apart by their cost."""
    protection = max(compute_median_protection(case.parameters, dataset.has_sold_before(start)) for case in cases)
    return start - find_first_origin(dataset, cases, default=0) >= _compute_min_tuning_periods(protection)


def describe_window(window: SimulationWindow, calendar: Calendar) -> Diagnostic:
    start, first_scored, end = calendar.get_labels([window.start, window.score_start, window.stop - 1])
    text = f"Scored on {format_count(window.stop - window.score_start, calendar.period)}, {first_scored} to {end}"
    if warmup := window.score_start - window.start:
        text += f", after {format_count(warmup, calendar.period)} of warm-up from {start}"
    return Diagnostic("method", f"{text}.", topic="window")


def _compute_min_tuning_periods(protection: int) -> int:
    """Return one protection interval of warm-up plus at least two to score."""
    return protection + max(2 * protection, 6)


def _compute_default_start(
    stop: int, first_origin: int, warmup: int | None, protection: int, calendar: Calendar
) -> int:
    # A backtest of the later half of the history leaves enough before it to tune on, so all of it can be scored.
    scored_count = stop - first_origin if 2 * first_origin >= stop else stop // 3
    scored_count = max(min(scored_count, round(calendar.periods_per_year)), 1)
    return max(
        stop - scored_count - (min(2 * protection, scored_count // 2) if warmup is None else warmup), first_origin, 0
    )


def _parse_period(name: str, value: object, calendar: Calendar) -> int | None:
    if value is None:
        return None
    period = int(encode_setting(name, value, calendar))
    if not 0 <= period < calendar.period_count:
        first, last = calendar.get_labels([0, calendar.period_count - 1])
        raise InputError(f"{name} is {value}, outside the demand history. Enter a period from {first} to {last}.")
    return period
