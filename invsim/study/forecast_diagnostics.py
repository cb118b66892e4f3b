"""Diagnostics on how imported forecasts enter the orders: their cutoffs, age, horizon and distribution."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from invsim.arrays import BoolArray, IntArray
from invsim.data.calendar import Calendar
from invsim.data.demand import Backtest, DemandPartition
from invsim.diagnostics import Diagnostic, flag_items, format_count, format_name_list
from invsim.forecasting.fitting import DistributionMode, FittedModel
from invsim.forecasting.models.alignment import CutoffAlignment
from invsim.forecasting.models.imported import BacktestIndex
from invsim.simulation.inputs import SimulationWindow
from invsim.study.cases import Case, collect_imported_columns
from invsim.study.design import ExperimentDesign
from invsim.study.preparation import PreparedStudy


def diagnose_imported_forecasts(study: PreparedStudy, cases: Sequence[Case]) -> Iterator[Diagnostic]:
    design, dataset = study.design, study.design.dataset
    cases = [case for case in cases if case.ordering_model]
    if not (names := collect_imported_columns((case.model for case in cases), dataset)):
        return
    if design.window.start < dataset.calendar.period_count:
        yield from _describe_ages(design, cases[0], names)
        yield _describe_alignment(design)
    if any(case.is_tuned for case in cases):
        yield from _describe_tuning_cutoffs(design, names)
    for name in names:
        users = [case for case in cases if name in collect_imported_columns([case.model], dataset)]
        yield from _diagnose_horizon(design, name, users)
    scopes: dict[tuple[str, str], dict[str, None]] = {}
    for case in cases:
        if case.model and case.can_use_distribution(dataset):
            setting = f' at uncertainty "{value}"' if (value := case.grid_point.get("uncertainty")) else ""
            for text in _describe_uncertainty(study.models.by_name[case.model], case):
                scopes.setdefault((case.model, text), {})[f"{case.plan}{setting}"] = None
    for (model, text), plans in scopes.items():
        kind = "quantiles" if dataset.backtests[model].samples is None else "samples"
        scope = "" if list(plans) == [model] else f" in {format_name_list(list(plans))}"
        yield Diagnostic("method", f'The {kind} of "{model}"{scope} are {text}.', topic="uncertainty")


def _describe_ages(design: ExperimentDesign, case: Case, names: Sequence[str]) -> Iterator[Diagnostic]:
    """Yield the forecasts' age at a review, and flag a model that lacks items at some of its cutoffs."""
    dataset, period = design.dataset, design.dataset.calendar.period
    reviews = design.window.build_review_schedule(case.parameters, dataset.calendar).review_periods
    statistics = dataset.compute_per_item(partial(_compute_ages, names, design.alignment, reviews))
    for name, (age_sum, review_count, max_age, stale_count) in zip(names, statistics, strict=True):
        age = f"are {age_sum.sum() / max(review_count.sum(), 1):.1f} {period}s old on average at a review"
        age = f"{age}, and at most {max_age.max()}" if max_age.any() else "are fresh at every review"
        if not design.alignment or name == names[0]:
            subject = "Forecasts" if design.alignment else f'Forecasts of "{name}"'
            yield Diagnostic("method", f"{subject} {age}.", topic="forecast_age")
        scope = ", for every model (align_cutoffs)" if design.alignment else ""
        text = f'"{name}" lacks {{items}} at some of its cutoffs, so older forecasts are extended there{scope}.'
        yield from flag_items(dataset.ids, stale_count > 0, "stale_forecast", text)


def _compute_ages(
    names: Sequence[str], alignment: CutoffAlignment | None, reviews: IntArray, partition: DemandPartition
) -> IntArray:
    """Return model x (sum of ages, reviews with a forecast, largest age, reviews without the latest cutoff) x item."""
    shared, rows = alignment and alignment.build_index(partition.backtests, reviews), []
    for backtest in (partition.backtests[name] for name in names):
        own = BacktestIndex.from_backtest(backtest, reviews)
        has_forecast, ages = (used := shared or own).has_forecast, used.first_step * used.has_forecast
        stale_count = _is_stale(own, backtest, reviews).sum(axis=0)
        rows.append([ages.sum(axis=0), has_forecast.sum(axis=0), ages.max(axis=0, initial=0), stale_count])
    return np.array(rows)


def _is_stale(index: BacktestIndex, backtest: Backtest, origins: IntArray) -> BoolArray:
    """Return, per origin and item, whether the forecast is older than the latest cutoff of `backtest`."""
    return index.has_forecast & (index.cutoff_index < np.searchsorted(backtest.cutoffs, origins)[:, None] - 1)


def _describe_alignment(design: ExperimentDesign) -> Diagnostic:
    if design.alignment is None:
        text = (
            "align_cutoffs is false: built-in models forecast anew at every review and from all of the history, and "
            "imported ones use their own cutoffs and horizons. The comparison includes that advantage."
        )
        return Diagnostic("flag", text, topic="align_cutoffs")
    backtests, count = (
        [design.dataset.backtests[name] for name in design.alignment.names],
        len(design.alignment.cutoffs),
    )
    steps = format_count(min(each.point.shape[1] for each in backtests), design.dataset.calendar.period)
    text = f"Every model forecasts from the same {format_count(count, 'cutoff')}, {steps} ahead (align_cutoffs)."
    if 2 * count < (own_count := min(len(each.cutoffs) for each in backtests)):
        text += f" Each has at least {own_count} of its own. Backtest them on the same cutoffs, or set it to false."
        return Diagnostic("flag", text, topic="align_cutoffs")
    return Diagnostic("method", text, topic="align_cutoffs")


def _describe_tuning_cutoffs(design: ExperimentDesign, names: Sequence[str]) -> Iterator[Diagnostic]:
    """Say so if the imported forecasts cover under a year of the periods on which plans are tuned."""
    calendar, backtests = design.dataset.calendar, design.dataset.backtests
    first_cutoff = (
        design.alignment.cutoffs[0] if design.alignment else max(backtests[name].cutoffs[0] for name in names)
    )
    if (own_count := design.window.start - int(first_cutoff) - 1) <= 0:
        text = (
            "The imported forecasts begin only at the start, so ses stood in for them in tuning, and a constant bias "
            "in one is not compensated. A longer backtest, or a later start, leaves cutoffs to tune on."
        )
        yield Diagnostic("method", text, topic="tuning_cutoffs")
    elif own_count < min(calendar.periods_per_year - 1, design.window.start / 2):
        text = f"The imported forecasts cover the last {format_count(own_count, calendar.period)} of the tuning"
        yield Diagnostic("method", f"{text}; before those, ses stood in.", topic="tuning_cutoffs")


def _describe_uncertainty(model: FittedModel, case: Case) -> Iterator[str]:
    """Yield how the distribution is used, once for each mode among the items, at their median protection interval."""
    modes = case.parameters.distribution_mode
    for mode in np.unique(modes).tolist():
        weights = model.get_recalibration(
            int(np.quantile(case.parameters.protection[modes == mode], 0.5, method="lower"))
        )
        if mode == DistributionMode.IGNORED:
            yield "not used: safety stock comes from the past errors of its point forecast (uncertainty)"
        elif mode == DistributionMode.AS_GIVEN or (
            mode == DistributionMode.RECALIBRATED_OR_GIVEN and not weights.has_evidence
        ):
            yield "used as given (uncertainty)"
        elif weights.variance_weight:
            shares = f"they set {weights.variance_weight:.0%} of the variance, and past errors the rest"
            yield f"recalibrated on earlier periods: {shares} (uncertainty)"
        else:
            use = "used only for the mean" if weights.mean_weight else "set aside"
            reason = "did no better than past errors" if weights.has_evidence else "have too few forecasts to be tested"
            yield f'{use}, as they {reason} before the start. To use them as given, set uncertainty to "model"'


def _diagnose_horizon(design: ExperimentDesign, name: str, cases: Sequence[Case]) -> Iterator[Diagnostic]:
    """Flag the imported forecast `name` if an order reads it beyond its last step."""
    distinct = {
        (case.parameters.get_schedule_key(), case.parameters.cover.tobytes(), case.policy): case for case in cases
    }
    task = partial(_compute_required_steps, name=name, window=design.window, calendar=design.dataset.calendar)
    if steps := max(design.dataset.map_blocks(task, block_arguments=partial(_stack_each, list(distinct.values())))):
        is_shared = design.alignment and design.window.start < design.dataset.calendar.period_count
        text = (
            f'Orders need "{name}" up to {steps} steps past its latest cutoff, further than it goes, so its last step'
        )
        text += f" is extended{', as is that of every other model' if is_shared else ''}."
        text += f" If it has a season or a trend, rerun the backtest with h={steps}."
        yield Diagnostic("flag", text, topic="short_horizon")


def _stack_each(cases: Sequence[Case], items: IntArray) -> list[Case]:
    return [Case.stack([case], items) for case in cases]


def _compute_required_steps(
    partition: DemandPartition, *cases: Case, name: str, window: SimulationWindow, calendar: Calendar
) -> int:
    """Return the largest step past a cutoff that a review needs and the backtest lacks, or 0 if there is none."""
    required = 0
    for case in cases:
        schedule = window.build_review_schedule(case.parameters, calendar)
        origins = schedule.review_periods
        cycle = schedule.cycle[origins - window.start][:, schedule.pattern[0]]
        steps = case.policy.get_forecast_steps(case.parameters, case.parameters.lead_time + cycle)
        if window.stop <= calendar.period_count:
            # Steps beyond the end of the window do not affect its results.
            steps = np.minimum(steps, window.stop - origins[:, None])
        index = BacktestIndex.from_backtest(partition.backtests[name], origins)
        steps = index.first_step + steps
        is_extended = (cycle > 0) & index.has_forecast & (steps > index.last_step + 1)
        # A longer horizon is not the remedy for an item that is missing at later cutoffs.
        is_extended &= ~_is_stale(index, partition.backtests[name], origins)
        required = max(required, int(steps[is_extended].max(initial=0)))
    return required
