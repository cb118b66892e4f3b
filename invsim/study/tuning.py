"""The tune stage: `service_level = "auto"` selects an overage multiplier by simulating the periods before the start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, islice

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio, view_read_only
from invsim.data.calendar import Calendar
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandPartition
from invsim.data.sampling import sample_by_priority
from invsim.diagnostics import Diagnostic, format_count
from invsim.metrics.inventory import compute_costs
from invsim.policies.overage import apply_overage_multiplier, compute_grid_multipliers
from invsim.policies.parameters import MIN_TAIL_PROBABILITY, InventoryParameters
from invsim.simulation.inputs import InitialConditions, SimulationWindow
from invsim.study import multiplier_search as search
from invsim.study.case_batch import record_costs
from invsim.study.cases import Case
from invsim.study.memory import CHUNK_BYTES
from invsim.study.preparation import PreparedStudy
from invsim.study.runner import SimulationRunner
from invsim.study.window import has_validation_forecasts, select_validation_window

MAX_TUNING_ITEMS = 2_000
_RESAMPLE_COUNT = 32
_MAX_REFINEMENTS = 2


@dataclass(frozen=True)
class TuningResult:
    cases: tuple[Case, ...]
    diagnostics: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class ValidationResult:
    """The outcome of one case in a window before the start."""

    cost: FloatArray
    fill_rate: FloatArray
    """Both hold the value for the items as they are, followed by one for each bootstrap resample of them."""
    sample_size: float
    """The approximate number of independent observations behind `cost`."""


def tune_cases(study: PreparedStudy, cases: Sequence[Case]) -> TuningResult:
    """Return `cases` with their multipliers. Cases affect each other only through the all-or-none rule below."""
    runner, start = study.runner, study.design.window.start
    windows = {
        row: select_validation_window(runner.dataset, case, start) for row, case in enumerate(cases) if case.is_tuned
    }
    # Comparing a tuned plan with an untuned one is unfair, so one plan without a window disables its grid point.
    untuned_points = {cases[row].grid_point for row, window in windows.items() if window is None}
    tuned = list(cases)
    batches: dict[tuple[SimulationWindow, bytes, bool], list[int]] = {}
    for row, window in windows.items():
        parameters = cases[row].parameters
        if window is None or cases[row].grid_point in untuned_points:
            tuned[row] = replace(cases[row], parameters=parameters.disable_tuning())
        else:
            key = window, parameters.get_schedule_key(), bool(parameters.has_joint_constraints.any())
            batches.setdefault(key, []).append(row)

    below_target = []
    for window, rows in _split_batches(batches, len(runner.dataset.ids)):
        selections = _select_multipliers(runner, window, [_apply_planning_assumptions(cases[row]) for row in rows])
        for row, (multipliers, reaches_target) in zip(rows, selections, strict=True):
            errors = view_read_only(np.log(multipliers[1:] / multipliers[0]))
            tuned[row] = replace(_set_multiplier(cases[row], float(multipliers[0])), multiplier_errors=errors)
            below_target += [] if reaches_target else [cases[row].plan]
    diagnostics = _diagnose_tuning(
        runner.dataset.calendar, [key[0] for key in batches], bool(untuned_points), below_target
    )
    return TuningResult(tuple(tuned), tuple(diagnostics))


def _split_batches(
    batches: Mapping[tuple[SimulationWindow, bytes, bool], list[int]], item_count: int
) -> Iterator[tuple[SimulationWindow, Sequence[int]]]:
    """Yield each window with as many of its case indices as have trials that fit in `CHUNK_BYTES`."""
    for (window, _, is_joint), rows in batches.items():
        # A trial has a multiplier for every item, and a cost record and a key for each simulated item.
        trial_bytes = 8 * (item_count + 12 * (item_count if is_joint else min(item_count, MAX_TUNING_ITEMS)))
        size = max(CHUNK_BYTES // (len(search.MULTIPLIER_GRID) * trial_bytes), 1)
        yield from ((window, chunk) for chunk in batched(rows, size, strict=False))


def compute_validation_costs(study: PreparedStudy, cases: Sequence[Case]) -> FloatArray | None:
    """Return each case's cost in one common window before the start, or None if the history is too short."""
    dataset, start = study.design.dataset, study.design.window.start
    windows = [window for case in cases if (window := select_validation_window(dataset, case, start))]
    if len(windows) < len(cases) or not has_validation_forecasts(dataset, cases, start):
        return None
    window = max(windows, key=lambda window: (window.start, window.score_start))
    return np.array([result.cost[0] for result in simulate_validation_window(study.runner, window, cases)])


def simulate_validation_window(
    runner: SimulationRunner, window: SimulationWindow, cases: Sequence[Case]
) -> list[ValidationResult]:
    """Simulate `window` from the default opening stock, on a weighted sample if the catalogue is large."""
    # A supplier's minimum depends on all of its items, so no sample can represent them.
    max_items = len(runner.dataset.ids) if cases[0].parameters.has_joint_constraints.any() else MAX_TUNING_ITEMS
    items, weights = sample_by_priority(runner.dataset, window.stop, max_items)
    for case in cases:
        # A single purchase that cannot arrive within this window's warm-up would count as a lost season.
        is_late = case.parameters.is_single_period & (case.parameters.lead_time > window.score_start - window.start)
        weights = weights * ~is_late[items]
    keys = [_get_decision_key(case, items) for case in cases]
    distinct: dict[object, Case] = {}
    for key, case in zip(keys, cases, strict=True):
        if key not in distinct:
            distinct[key] = _reset_initial_state(case, window, runner.dataset.calendar)
    conditions = InitialConditions(window, cases[0].parameters.protection)
    records = dict(
        zip(distinct, runner.run_cases("Tuning", conditions, [*distinct.values()], record_costs, items), strict=True)
    )
    resamples = np.random.default_rng(runner.seed).exponential(size=(_RESAMPLE_COUNT + 1, len(items)))
    resamples[0], results = 1, []
    for key, case in zip(keys, cases, strict=True):
        counters, parameters = records[key].counters, case.parameters.select_items(items)
        demand = records[key].demand_units * weights
        by_item = compute_costs(counters, parameters).total * weights, counters.shortage_units * weights, demand
        cost, shortage, total_demand = (np.einsum("ri,i->r", resamples, values) for values in by_item)
        # A few large items dominate the cost, so the effective number of items is lower than their count.
        size = demand * parameters.holding_cost
        item_count = compute_ratio(size.sum() ** 2, (size * size).sum(), default=0)
        interval_count = (window.stop - window.score_start) / np.median(parameters.protection)
        fill_rate = 1 - compute_ratio(shortage, total_demand, default=0)
        results.append(ValidationResult(cost, fill_rate, float(interval_count * item_count)))
    return results


def _select_multipliers(
    runner: SimulationRunner, window: SimulationWindow, cases: list[Case]
) -> Iterator[tuple[FloatArray, bool]]:
    """Yield each case's multiplier for the items and for each resample, and whether it reached any fill target."""
    has_sold = runner.dataset.has_sold_before(window.stop)
    grids = [
        search.MULTIPLIER_GRID if case.target_fill_rate is None else compute_grid_multipliers(case.parameters, has_sold)
        for case in cases
    ]
    trials = [_set_multiplier(case, value) for case, grid in zip(cases, grids, strict=True) for value in grid]
    all_results = iter(simulate_validation_window(runner, window, trials))
    for case, grid in zip(cases, grids, strict=True):
        results = list(islice(all_results, len(grid)))
        costs, sample_size = np.column_stack([result.cost for result in results]), results[0].sample_size
        if (target := case.target_fill_rate) is not None:
            yield _reach_fill_rate(runner, window, case, target, grid, results)
        elif (extension := _extend_grid(runner.dataset, case, window, costs[0])) is not None:
            results = simulate_validation_window(runner, window, [_set_multiplier(case, value) for value in extension])
            pairs = zip(costs, np.column_stack([result.cost for result in results]), strict=True)
            multipliers = [search.select_extended_multiplier(near, extension, far, sample_size) for near, far in pairs]
            yield np.array(multipliers), True
        else:
            yield np.array([search.select_multiplier_for_cost(row, sample_size) for row in costs]), True


def _reach_fill_rate(
    runner: SimulationRunner,
    window: SimulationWindow,
    case: Case,
    target: float,
    grid: FloatArray,
    results: list[ValidationResult],
) -> tuple[FloatArray, bool]:
    """Return the values of `_select_multipliers` for `target`, given the `results` at each multiplier of `grid`."""
    fill_rates = np.column_stack([result.fill_rate for result in results])
    for _ in range(_MAX_REFINEMENTS):
        if (finer := search.refine_search_grid(grid, fill_rates[0], target)) is None:
            break
        results = simulate_validation_window(runner, window, [_set_multiplier(case, value) for value in finer])
        grid, fill_rates = np.append(grid, finer), np.column_stack([fill_rates, *(each.fill_rate for each in results)])
    multipliers = [search.select_multiplier_for_fill_rate(grid, row, target) for row in fill_rates]
    return np.array(multipliers), bool(fill_rates[0].max() >= target)


def _extend_grid(dataset: Dataset, case: Case, window: SimulationWindow, costs: FloatArray) -> FloatArray | None:
    """Return further multipliers to try, but no larger ones if most items are backordered and sell intermittently.

    The critical ratio is optimal under backorders, so a far lower level can only correct a forecast's bias. For such
    items it would stop all stocking instead, on the evidence of their first few sales.
    """
    extension, backorder = search.extend_search_grid(costs), case.parameters.backorder
    if extension is None or extension[0] < 1 or not backorder.any():
        return extension
    is_slow = 2 * dataset.compute_per_item(partial(_count_sales, window.stop)) < window.stop - dataset.first_sale
    return None if (backorder & is_slow)[dataset.has_sold_before(window.stop)].mean() > 0.5 else extension


def _count_sales(stop: int, partition: DemandPartition) -> IntArray:
    return np.asarray(np.count_nonzero(partition.sales[:stop], axis=0))


def _set_multiplier(case: Case, multiplier: float) -> Case:
    return replace(case, parameters=apply_overage_multiplier(case.parameters, multiplier))


def _apply_planning_assumptions(case: Case) -> Case:
    """Remove the lateness and expiry that the case does not plan for, so that tuning cannot learn them."""
    parameters, plans_for_lateness = case.parameters, case.parameters.plan_for_lateness
    if plans_for_lateness.all() and parameters.plan_for_expiry.all():
        return case
    return case.override(
        lead_time_sd=parameters.lead_time_sd * plans_for_lateness,
        short_chance=parameters.short_chance * plans_for_lateness,
        shelf_life=parameters.planned_shelf_life,
    )


def _get_decision_key(case: Case, items: IntArray) -> object:
    """Variations of a case in `shortage_cost` and multiplier that yield equal quantiles can share one simulation."""
    parameters = case.parameters
    # Waste and supplier orders are weighed against the shortage cost itself, and so is holding that is almost free.
    has_waste = np.isfinite(parameters.shelf_life).any() or parameters.write_off_rate.any()
    is_holding_free = (parameters.base_overage_cost < MIN_TAIL_PROBABILITY * parameters.shortage_cost).any()
    depends_on_costs = has_waste or is_holding_free or parameters.has_joint_constraints.any()
    costs = (parameters.shortage_cost, parameters.overage_multiplier) if depends_on_costs else ()
    return case.key, *(values[items].tobytes() for values in (parameters.target_quantile, *costs))


def _reset_initial_state(case: Case, window: SimulationWindow, calendar: Calendar) -> Case:
    """Use the default opening stock, and the mean gap in place of a list of order dates that starts too late.

    The order days and closures of a single purchase concern the real season, and are dropped.
    """
    day_sets, periods = np.arange(len(calendar.day_sets)), np.arange(window.start, window.stop)
    order_day_count = calendar.build_day_mask(day_sets, periods).sum(axis=0)

    def reset_parameters(parameters: InventoryParameters) -> InventoryParameters:
        is_sparse = 2 * order_day_count[parameters.order_days] * parameters.review_period < len(periods)
        return parameters.override(
            opening_stock=np.nan,
            opening_factor=1,
            opening_step=0,
            order_days=np.where(is_sparse | parameters.is_single_period, 0, parameters.order_days),
            supplier_closed=np.where(parameters.is_single_period, 0, parameters.supplier_closed),
        )

    return replace(
        case, parameters=reset_parameters(case.parameters), shared_parameters=reset_parameters(case.shared_parameters)
    )


def _diagnose_tuning(
    calendar: Calendar, windows: list[SimulationWindow], has_untuned: bool, below_target: list[str]
) -> Iterator[Diagnostic]:
    if windows:
        length = format_count(min(window.stop - window.start for window in windows), calendar.period)
        text = f"Service levels were tuned by replaying the {length} before {calendar.get_labels(windows[0].stop)}."
        yield Diagnostic("method", text, topic="tuned")
    if has_untuned:
        text = (
            "There is too little history before the start to tune service levels on, so every plan orders for the "
            'critical ratio ("critical"), or for its target_fill_rate item by item. That favours a forecast that is '
            "biased low."
        )
        yield Diagnostic("flag", text, topic="untuned")
    if below_target:
        text = f"No service level reached target_fill_rate in tuning for {', '.join(dict.fromkeys(below_target))}."
        yield Diagnostic("flag", text, topic="target_missed")
