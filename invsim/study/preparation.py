"""The fit stage, and the reusable study that it completes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from invsim.data.calendar import Calendar
from invsim.diagnostics import Diagnostic, Progress
from invsim.forecasting.fitting import FittedModel
from invsim.forecasting.models.registry import BASELINES, fit_point_models
from invsim.policies.parameters import InventoryParameters
from invsim.simulation.inputs import SimulationWindow
from invsim.study.batching import BlockExecutor
from invsim.study.design import ExperimentDesign
from invsim.study.runner import SimulationRunner

FALLBACK_MODEL = "ses"


@dataclass(frozen=True)
class FittedModels:
    by_name: frozendict[str, FittedModel]
    """The design's models and all baselines."""
    diagnostics: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class PreparedStudy:
    """A design with its fitted models. Any number of cases can be tuned and simulated on it."""

    design: ExperimentDesign
    models: FittedModels
    progress: Progress | None = None

    @property
    def runner(self) -> SimulationRunner:
        dataset, scenario = self.design.dataset, self.design.scenario
        executor = BlockExecutor(dataset.store, scenario.block_size, self.progress)
        return SimulationRunner(dataset, self.models.by_name, executor, scenario.seed)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self.design.diagnostics + self.models.diagnostics


def fit_models(design: ExperimentDesign, *, with_error_models: bool = True) -> FittedModels:
    """Fit the point models and, where a case orders from demand paths, the error models, on data before the start."""
    scenario, dataset, start, calendar = design.scenario, design.dataset, design.window.start, design.dataset.calendar
    horizon = max(int(case.parameters.protection.max()) for case in design.cases)
    requested, diagnostics = fit_point_models(list(design.models.values()), dataset, scenario, start, horizon)
    # Baselines have no fitting cost. One is the fallback model, and one is the textbook reference's model.
    baselines, _ = fit_point_models(BASELINES, replace(dataset, backtests={}), scenario, start, horizon)
    error_window = 120 if calendar.period == "day" else 52
    if scenario.error_window is not None:
        error_window = calendar.to_whole_periods(scenario.error_window)
    models = {}
    for name, point_model in (baselines | requested).items():
        models[name] = FittedModel(
            name=name,
            point_model=design.align_model(point_model),
            fallback_model=baselines[FALLBACK_MODEL],
            error_window=error_window,
            periods_per_year=calendar.periods_per_year,
            seed=scenario.seed,
            alignment=design.alignment,
        )
        users = [case.parameters for case in design.cases if case.model == name and case.policy.requires_paths]
        if users and with_error_models:
            models[name] = models[name].fit_errors(
                dataset, start, _collect_study_horizons(users, calendar, design.window)
            )
    return FittedModels(frozendict(models), tuple(diagnostics))


def _collect_study_horizons(
    cases: Sequence[InventoryParameters], calendar: Calendar, window: SimulationWindow
) -> set[int]:
    """Return every protection interval that occurs in `window`, and in any validation window before it."""
    before = SimulationWindow(0, 0, max(window.start, 1), review_anchor=window.start)
    return collect_horizons(cases, calendar, window) | collect_horizons(cases, calendar, before)


def collect_horizons(cases: Iterable[InventoryParameters], calendar: Calendar, window: SimulationWindow) -> set[int]:
    """Return every protection interval that occurs at a review in `window`."""
    horizons: set[int] = set()
    for parameters in {each.get_schedule_key(): each for each in cases}.values():
        horizons.update(np.unique(parameters.protection).tolist())
        if (
            parameters.order_days.any()
            or parameters.supplier_closed.any()
            or np.isfinite(parameters.discontinued).any()
        ):
            # Tuning replaces a list of order dates that starts too late by its mean gap.
            for variation in (parameters, parameters.override(order_days=0)):
                schedule = window.build_review_schedule(variation, calendar)
                horizons.update(np.unique((schedule.lead_time + schedule.cycle)[schedule.cycle > 0]).tolist())
    return horizons
