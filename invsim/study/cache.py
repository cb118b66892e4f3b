"""The only cache of simulation results. A `Result` owns one, and each further pass runs when it is first needed."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pandas as pd

from invsim.diagnostics import Diagnostic
from invsim.simulation.counters import CostRecord
from invsim.study.cases import Case, CaseKey, GridPoint
from invsim.study.comparison import CostComparison, compare_costs, compare_uncertainty_methods
from invsim.study.cost_difference import Verdict
from invsim.study.diagnostics import diagnose_simulation
from invsim.study.evaluation import EvaluatedCase, Evaluation, evaluate_cases
from invsim.study.ranking import rank_cases
from invsim.study.reference_cases import build_reference_cases
from invsim.study.scores import Scores
from invsim.study.scoring import score_forecasts
from invsim.study.simulation import SimulatedCase, simulate_cases, simulate_costs
from invsim.study.sweep import Sweep, build_sweep_cases, find_varied_shortage_setting
from invsim.study.traces import TraceCache
from invsim.study.trade_off import TradeOff, build_curve, build_curve_cases, compare_curves
from invsim.study.tuning import TuningResult, tune_cases


class SimulationCache:
    """Memoises the analyses of a study by `CaseKey`. Callers must copy a table before handing it to the user."""

    def __init__(self, traces: TraceCache, tuning: TuningResult, evaluation: Evaluation) -> None:
        self.study, self.traces, self.evaluation, self._tuning = traces.study, traces, evaluation, tuning
        self._uncertainty_verdicts: dict[tuple[CaseKey, CaseKey], frozendict[str, Verdict]] = {}
        self._comparisons: dict[tuple[CaseKey, CaseKey], CostComparison] = {}
        self._rankings: dict[GridPoint, pd.DataFrame] = {}
        self._curves: dict[CaseKey, pd.DataFrame] = {}
        self._sweeps: dict[CaseKey, list[SimulatedCase[CostRecord]]] = {}

    @cached_property
    def references(self) -> Evaluation:
        cases = build_reference_cases(self.study.design)
        return evaluate_cases(self.study, simulate_cases(self.study, cases, "Reference plans"))

    @cached_property
    def scores(self) -> Scores:
        return score_forecasts(self.study, self._tuning.cases, self.evaluation.cases[0].record.first_scored_period)

    @cached_property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return (*self.study.diagnostics, *self._tuning.diagnostics, *diagnose_simulation(self.study, self.evaluation))

    def get_evaluation(self, plan: str) -> Evaluation:
        """Return the evaluation that holds `plan`: that of the user's plans, or that of the references."""
        return self.evaluation if any(case.plan == plan for case in self._tuning.cases) else self.references

    def get_case(self, key: CaseKey) -> EvaluatedCase:
        return next(each for each in self.get_evaluation(key[0]).cases if each.case.key == key)

    def get_comparison(self, a: Case, b: Case) -> CostComparison:
        if (a.key, b.key) not in self._comparisons:
            summary = pd.concat([self._get_summary_row(a), self._get_summary_row(b)], ignore_index=True)
            self._comparisons[a.key, b.key] = compare_costs(self.traces, a, b, summary)
        return self._comparisons[a.key, b.key]

    def get_uncertainty_verdicts(self, comparison: CostComparison) -> frozendict[str, Verdict]:
        a, b = comparison.cases
        if (a.key, b.key) not in self._uncertainty_verdicts:
            self._uncertainty_verdicts[a.key, b.key] = compare_uncertainty_methods(self.traces, comparison)
        return self._uncertainty_verdicts[a.key, b.key]

    def get_ranking(self, grid_point: GridPoint) -> pd.DataFrame:
        if grid_point not in self._rankings:
            cases = [each for each in self.evaluation.cases if each.case.grid_point == grid_point]
            self._rankings[grid_point] = rank_cases(self.traces, cases)
        return self._rankings[grid_point]

    def get_curves(self, cases: Sequence[Case]) -> list[pd.DataFrame]:
        self.simulate_variations(curves=cases)
        return [self._curves[case.key] for case in cases]

    def get_trade_off(self, comparison: CostComparison) -> TradeOff:
        return compare_curves(self.get_curves(comparison.cases), comparison.summary["fill_rate"].iloc[1])

    def get_sweep(self, cases: Sequence[Case]) -> Sweep:
        """Return `cases` at the what-if's shortage costs if it varies them, else at multiples of their own."""
        self.simulate_variations(sweeps=cases)
        keys = dict.fromkeys(case.key for case in cases)
        return Sweep(self.study.design.resolver, [simulated for key in keys for simulated in self._sweeps[key]])

    def simulate_variations(self, curves: Sequence[Case] = (), sweeps: Sequence[Case] = ()) -> None:
        """Simulate the missing curves and sweeps in one pass, in which they share forecasts and paths."""
        if varied := find_varied_shortage_setting(self.study.design.scenario):
            self._sweeps |= {case.key: self._collect_grid_sweep(case, varied) for case in sweeps}
        new_curves = {case.key: build_curve_cases(case) for case in curves if case.key not in self._curves}
        new_sweeps = {
            case.key: tune_cases(self.study, build_sweep_cases(case)).cases
            for case in sweeps
            if case.key not in self._sweeps
        }
        if variations := list(chain(*new_curves.values(), *new_sweeps.values())):
            output = iter(simulate_costs(self.study, variations, "Other levels and costs"))
            self._curves |= {key: build_curve(list(islice(output, len(cases)))) for key, cases in new_curves.items()}
            self._sweeps |= {key: list(islice(output, len(cases))) for key, cases in new_sweeps.items()}

    def _get_summary_row(self, case: Case) -> pd.DataFrame:
        evaluation = self.get_evaluation(case.plan)
        return evaluation.summary[[each.case.key == case.key for each in evaluation.cases]]

    def _collect_grid_sweep(self, case: Case, varied: str) -> list[SimulatedCase[CostRecord]]:
        fixed = {name: value for name, value in case.grid_point.items() if name != varied}.items()
        same_plan = (each for each in self.get_evaluation(case.plan).cases if each.case.plan == case.plan)
        matching = (each for each in same_plan if fixed <= each.case.grid_point.items())
        return sorted(matching, key=lambda each: np.median(each.case.parameters.shortage_cost))
