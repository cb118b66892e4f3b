"""Select the forecasts to score: those at a simulation's reviews, or those at a backtest's own cutoffs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.demand import Backtest, DemandHistory
from invsim.diagnostics import Diagnostic, format_name_list
from invsim.errors import InputError
from invsim.forecasting.models.alignment import find_shared_cutoffs
from invsim.metrics.alignment import EvaluationTask
from invsim.policies.parameters import MAX_PROTECTION_INTERVAL
from invsim.simulation.inputs import InitialConditions, SimulationWindow
from invsim.study.cases import Case, collect_imported_columns
from invsim.study.design import ExperimentDesign
from invsim.study.forecast_errors import build_review_task, get_unscored_days
from invsim.study.parameters import ParameterResolver
from invsim.study.window import select_window


@dataclass(frozen=True)
class ScoringTasks:
    holdout: EvaluationTask
    validation: EvaluationTask
    """The forecasts before the start, on which a model is selected."""


@dataclass(frozen=True)
class IssuedForecastModel:
    """A backtest at its own cutoffs. No older forecast and no earlier step replaces a missing value."""

    name: str

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        backtest = history.backtests[self.name]
        forecast = backtest.point[np.searchsorted(backtest.cutoffs, origins - 1), :horizon]
        padding = horizon - forecast.shape[1]
        return np.pad(forecast, [(0, 0), (0, padding), (0, 0)], constant_values=np.nan) if padding else forecast


def collect_scored_backtests(resolver: ParameterResolver, cases: Sequence[Case]) -> dict[str, Backtest]:
    names = collect_imported_columns([*(case.model for case in cases), resolver.scenario.reference], resolver.dataset)
    return {name: resolver.dataset.backtests[name] for name in names}


def build_scoring_conditions(
    resolver: ParameterResolver, cases: Sequence[Case]
) -> tuple[InitialConditions, list[Diagnostic]]:
    """Return a window without warm-up. A backtest is scored whole, unless its first half is needed for selection."""
    scenario, window = resolver.scenario, select_window(resolver, cases)
    start = window.start
    if backtests := collect_scored_backtests(resolver, cases):
        origins = _find_shared_origins(backtests, window.stop)
        if scenario.start is None and len(origins):
            start = int(origins[len(origins) // 2 if scenario.select_by or scenario.select_within else 0])
        if not (origins >= start).any():
            first, last = resolver.dataset.calendar.get_labels([start if scenario.start else 0, window.stop - 1])
            raise InputError(
                f"There is no cutoff from which {format_name_list(list(backtests))} all forecast a period from {first} "
                f"to {last}. Start earlier, or score models with different cutoffs separately, with --models."
            )
    return InitialConditions(SimulationWindow(start, start, window.stop, start), resolver.base.protection), []


def build_review_tasks(design: ExperimentDesign, first_scored: FloatArray | None) -> ScoringTasks:
    """Score the reviews of the window and of the year before it, on the base schedule if the cases' differ."""
    window, calendar = design.window, design.dataset.calendar
    schedules = {case.parameters.get_schedule_key(): case.parameters for case in design.cases if case.ordering_model}
    parameters = next(iter(schedules.values())) if len(schedules) == 1 else design.resolver.base
    steps, zeros = _resolve_steps(design, parameters.protection), np.zeros(len(design.dataset.ids))
    first = max(window.start - round(calendar.periods_per_year) - int(steps.max()), 1)
    earlier = SimulationWindow(first, first, max(window.start, first), window.review_anchor)
    holdout = build_review_task(design, window, parameters, zeros if first_scored is None else first_scored, steps)
    return ScoringTasks(
        holdout, replace(build_review_task(design, earlier, parameters, zeros, steps), end=window.start)
    )


def build_cutoff_tasks(design: ExperimentDesign, backtests: dict[str, Backtest]) -> ScoringTasks:
    """Score the cutoffs that all `backtests` share, split at the start of the window."""
    window, item_count = design.window, len(design.dataset.ids)
    steps = _resolve_steps(design, np.full(item_count, min(backtest.point.shape[1] for backtest in backtests.values())))
    origins, closed_days = _find_shared_origins(backtests, window.stop), get_unscored_days(design)

    def build_task(origins: IntArray, end: int) -> EvaluationTask:
        is_reviewed, pattern = np.ones((len(origins), 1), bool), np.zeros(item_count, int)
        return EvaluationTask(
            origins, is_reviewed, pattern, np.zeros(item_count), steps, end, design.season_length, closed_days
        )

    is_holdout = origins >= window.start
    return ScoringTasks(build_task(origins[is_holdout], window.stop), build_task(origins[~is_holdout], window.start))


def _find_shared_origins(backtests: dict[str, Backtest], stop: int) -> IntArray:
    origins = find_shared_cutoffs(backtests.values()) + 1
    return origins[(origins >= 0) & (origins < stop)]


def _resolve_steps(design: ExperimentDesign, default: IntArray) -> IntArray:
    if design.scenario.horizon is None:
        return default
    if (horizon := design.dataset.calendar.to_whole_periods(design.scenario.horizon)) > MAX_PROTECTION_INTERVAL:
        raise InputError(
            f"horizon is {horizon:,} periods, and the limit is {MAX_PROTECTION_INTERVAL}. Use a longer period."
        )
    return np.full(len(default), horizon)
