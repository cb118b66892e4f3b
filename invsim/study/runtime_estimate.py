"""Estimate a job's runtime, so that a long one can announce it before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from invsim.diagnostics import format_count, logger
from invsim.policies.overage import SERVICE_LEVEL_GRID
from invsim.policies.parameters import InventoryParameters
from invsim.simulation.inputs import SimulationWindow
from invsim.study.cases import Case
from invsim.study.design import ExperimentDesign
from invsim.study.multiplier_search import MULTIPLIER_GRID
from invsim.study.tuning import MAX_TUNING_ITEMS
from invsim.study.window import select_validation_window

# CPU seconds on the machine described in docs/benchmarks.md.
_SECONDS_PER_HISTORY_PERIOD = 20e-9
_SECONDS_PER_FORECAST_STEP = 25e-9
_SECONDS_PER_SIMULATED_PERIOD = 10e-9
_SECONDS_PER_PATH_REVIEW, _SECONDS_PER_OPEN_ORDER = 250e-9, 13e-9
_SECONDS_PER_REPORTED_ITEM = 100e-6


@dataclass(frozen=True)
class RuntimeEstimate:
    """Each property is the CPU seconds of one part of a job."""

    design: ExperimentDesign

    @property
    def simulation(self) -> float:
        """Tuning and simulating the design's cases."""
        cases, window = self.design.cases, self.design.window
        seconds = self._estimate_cases(cases, window) * self._replication_count + 2 * self._estimate_models(
            cases, window
        )
        return self._estimate_tuning(cases, len(MULTIPLIER_GRID)) + seconds

    @property
    def scoring(self) -> float:
        cases, window = self.design.cases, self.design.window
        return 3 * (self._estimate_models(cases, window) + self._estimate_model(cases[0].parameters, window))

    @property
    def report(self) -> float:
        """The curves, sweeps and checks of the slowest plan, the scores and the files."""
        case = max(self.design.cases, key=lambda case: (case.policy.requires_forecast, case.is_tuned))
        window = self.design.window
        seconds = self._estimate_cases([case], window) * self._replication_count * 2 * len(SERVICE_LEVEL_GRID)
        seconds += self._estimate_tuning([case], 2 * len(MULTIPLIER_GRID)) + 6 * self._estimate_model(
            case.parameters, window
        )
        return seconds + self.scoring + _SECONDS_PER_REPORTED_ITEM * len(self.design.dataset.ids)

    def log_if_long(self, cpu_seconds: float) -> None:
        core_count = self.design.dataset.store.core_count
        if (minutes := cpu_seconds / core_count / 60) > 1:
            duration = (
                format_count(round(minutes / 60), "hour") if minutes > 120 else format_count(round(minutes), "minute")
            )
            logger.warning("This will take about %s on %s.", duration, format_count(core_count, "core"))

    @property
    def _replication_count(self) -> int:
        has_supply_risk = any(case.parameters.has_supply_risk.any() for case in self.design.cases)
        return self.design.scenario.replications if has_supply_risk else 1

    def _estimate_tuning(self, cases: Sequence[Case], trial_count: int) -> float:
        dataset, tuned = self.design.dataset, [case for case in cases if case.is_tuned]
        if not tuned or not (window := select_validation_window(dataset, tuned[0], self.design.window.start)):
            return 0.0
        sampled_share = min(MAX_TUNING_ITEMS / len(dataset.ids), 1)
        return sampled_share * (
            trial_count * self._estimate_cases(tuned, window) + self._estimate_models(tuned, window)
        )

    def _estimate_cases(self, cases: Sequence[Case], window: SimulationWindow) -> float:
        seconds = _SECONDS_PER_SIMULATED_PERIOD * len(cases) * len(self.design.dataset.ids)
        for parameters in (case.parameters for case in cases if case.policy.requires_paths):
            open_order_count = parameters.lead_time / parameters.review_period
            seconds += np.sum(
                (_SECONDS_PER_PATH_REVIEW + _SECONDS_PER_OPEN_ORDER * open_order_count) / parameters.review_period
            )
        return seconds * (window.stop - window.start)

    def _estimate_models(self, cases: Sequence[Case], window: SimulationWindow) -> float:
        by_model = {case.model: case.parameters for case in cases if case.model}
        return sum(self._estimate_model(parameters, window) for parameters in by_model.values())

    def _estimate_model(self, parameters: InventoryParameters, window: SimulationWindow) -> float:
        step_count = (window.stop - window.start) / parameters.review_period * parameters.protection
        history_seconds = _SECONDS_PER_HISTORY_PERIOD * self.design.dataset.calendar.period_count
        return float(np.sum(history_seconds + _SECONDS_PER_FORECAST_STEP * step_count))
