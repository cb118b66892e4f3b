"""Make room before the scored periods for every single purchase to be placed and to arrive."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from invsim.arrays import BoolArray
from invsim.data.calendar import Calendar
from invsim.policies.parameters import InventoryParameters
from invsim.policies.validation import ItemValidator
from invsim.simulation.inputs import SimulationWindow
from invsim.study.cases import Case
from invsim.study.parameters import ParameterResolver
from invsim.study.window import find_first_origin


def extend_warmup(resolver: ParameterResolver, cases: Sequence[Case], window: SimulationWindow) -> SimulationWindow:
    """Return `window`, with an earlier default `start` or a longer default `warmup` if a single purchase needs it.

    Raise `InputError` if a purchase still cannot arrive by the first scored period, on which its season begins.
    """
    scenario, dataset = resolver.scenario, resolver.dataset
    distinct = {
        case.parameters.get_schedule_key(): case.parameters for case in cases if case.parameters.is_single_period.any()
    }
    earliest_purchase, latest_arrival = window.start, window.score_start
    for parameters in distinct.values():
        items = np.flatnonzero(parameters.is_single_period & (parameters.discontinued >= window.start))
        if len(items):
            purchases, periods = parameters.select_items(items), np.arange(window.stop)[:, None]
            is_open, arrival = _find_order_days(purchases, dataset.calendar, window.stop), periods + purchases.lead_time
            in_time = np.where(is_open & (arrival <= window.score_start), periods, -1).max(axis=0)
            first_arrival = np.where(is_open & (periods >= window.start), arrival, window.stop).min(axis=0)
            earliest_purchase = min(earliest_purchase, int(in_time.min()))
            latest_arrival = max(latest_arrival, int(first_arrival.max()))
    if earliest_purchase < window.start and scenario.warmup is None:
        if scenario.start is None and earliest_purchase >= find_first_origin(dataset, cases, default=1):
            window = replace(window, start=earliest_purchase, review_anchor=earliest_purchase)
        elif latest_arrival < window.stop:
            # A window that is just one season moves with that season.
            stop = min(window.stop + latest_arrival - window.score_start, dataset.calendar.period_count)
            is_season = scenario.end is None and all(case.parameters.is_single_period.all() for case in cases)
            window = replace(window, score_start=latest_arrival, stop=stop if is_season else window.stop)
    for case in cases if distinct else ():
        _validate_purchases(resolver, case, window)
    return window


def _find_order_days(parameters: InventoryParameters, calendar: Calendar, stop: int) -> BoolArray:
    """Return period x item, up to `stop`: whether `order_days` and `supplier_closed` allow an order."""
    recurring = parameters.override(is_single_period=False, review_period=1)
    schedule = SimulationWindow(0, 0, stop, 0).build_review_schedule(recurring, calendar)
    return (schedule.cycle > 0)[:, schedule.pattern]


def _validate_purchases(resolver: ParameterResolver, case: Case, window: SimulationWindow) -> None:
    dataset, parameters = resolver.dataset, case.parameters
    validator, season = ItemValidator(dataset.ids, f'Plan "{case.plan}"'), parameters.season_length
    purchase = window.build_review_schedule(parameters, dataset.calendar).get_first_review(np.array(window.start))
    is_bought = parameters.is_single_period & (parameters.discontinued >= window.start)
    start, season_start = dataset.calendar.get_labels([window.start, window.score_start])
    repair = (
        f"Its season begins on {season_start}, and under its lead_time, order_days and supplier_closed no order from "
        f"{start} on arrives by then. Lengthen warmup, or set an earlier start."
    )
    validator.reject_items(
        is_bought & (purchase + parameters.lead_time > window.score_start), "single_purchase", season, repair
    )
    is_too_early = is_bought & ~dataset.has_sold_before(window.start) & (parameters.launch > purchase)
    repair = (
        f"Its launch is too late for an order to arrive by {season_start}, when its season begins. Set a later start."
    )
    validator.reject_items(is_too_early, "single_purchase", season, repair)
