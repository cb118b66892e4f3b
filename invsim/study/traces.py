"""Each case's course over time: its cost by item and time block, for verdicts, and its totals by period."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray, IntArray
from invsim.data.sampling import sample_by_priority
from invsim.metrics.inventory import compute_costs
from invsim.simulation.counters import FullRecord
from invsim.simulation.state import InventoryState
from invsim.study.case_batch import CaseBatch, record_all, record_costs
from invsim.study.cases import Case, CaseKey
from invsim.study.cost_difference import CostDifferenceTest, CostProfile
from invsim.study.design import ExperimentDesign
from invsim.study.period_totals import build_period_table, sum_period_values
from invsim.study.preparation import PreparedStudy
from invsim.study.simulation import SimulatedCase, run_replications
from invsim.study.window import compute_median_protection

_MULTIPLIER_STEP = 2.0
_MIN_MULTIPLIER_ERROR = 0.01
_MAX_SLOPE_ITEMS = 500


@dataclass(frozen=True, kw_only=True)
class _TracedRecord(FullRecord):
    cumulative_cost: FloatArray
    """At the end of each time block, which is the last axis."""


def build_difference_test(design: ExperimentDesign, cases: Sequence[Case]) -> CostDifferenceTest:
    protection = max(compute_median_protection(case.parameters) for case in cases)
    return CostDifferenceTest.from_window(design.window.score_start, design.window.stop, protection)


class TraceCache:
    """Simulates each trace once. A run with a report records them in its main pass, through `simulate_cases`."""

    def __init__(self, study: PreparedStudy) -> None:
        self.study = study
        self._traces: dict[tuple[CaseKey, bytes], SimulatedCase[_TracedRecord]] = {}
        self._period_sums: dict[CaseKey, FloatArray] = {}
        self._slopes: dict[CaseKey, FloatArray] = {}

    def simulate_cases(self, cases: Sequence[Case], label: str = "Replaying") -> Sequence[SimulatedCase[FullRecord]]:
        edges = build_difference_test(self.study.design, cases).edges
        output, sums = self._simulate(cases, edges, label, with_periods=True)
        self._traces |= {(each.case.key, edges.tobytes()): each for each in output}
        self._period_sums |= {case.key: values for case, values in zip(cases, sums, strict=True)}
        return output

    def get_period_table(self, cases: Sequence[Case]) -> pd.DataFrame:
        if missing := [case for case in cases if case.key not in self._period_sums]:
            self.simulate_cases(missing, "Periods")
        return build_period_table(self.study.design, cases, np.array([self._period_sums[case.key] for case in cases]))

    def get_profiles(
        self, cases: Sequence[Case], edges: IntArray, variations: Sequence[Case] = ()
    ) -> list[CostProfile]:
        """Return the profile of each of `cases`, then of each of `variations`, which keep their case's key."""
        missing = [case for case in cases if (case.key, edges.tobytes()) not in self._traces]
        output = self._simulate([*missing, *variations], edges, "Comparing")[0] if missing or variations else ()
        self._traces |= {(each.case.key, edges.tobytes()): each for each in output[: len(missing)]}
        traces = [*(self._traces[case.key, edges.tobytes()] for case in cases), *output[len(missing) :]]
        if noisy := [case for case in cases if _has_tuning_noise(case) and case.key not in self._slopes]:
            self._slopes |= _estimate_slopes(self.study, noisy)
        return [
            CostProfile(
                costs=np.diff(each.record.cumulative_cost, axis=1, prepend=0),
                by_replication=each.replications.cost if each.replications else None,
                multiplier_slope=self._slopes.get(each.case.key),
                multiplier_errors=each.case.multiplier_errors,
            )
            for each in traces
        ]

    def _simulate(
        self, cases: Sequence[Case], edges: IntArray, label: str, with_periods: bool = False
    ) -> tuple[Sequence[SimulatedCase[_TracedRecord]], FloatArray]:
        design, recorder = self.study.design, partial(_record_trace, set(edges[1:] - 1), with_periods)
        run_pass = partial(self.study.runner.run_cases_with_sums, label, design.conditions, recorder=recorder)
        return run_replications(design, cases, run_pass)


def _has_tuning_noise(case: Case) -> bool:
    return case.multiplier_errors is not None and float(case.multiplier_errors.std()) > _MIN_MULTIPLIER_ERROR


def _estimate_slopes(study: PreparedStudy, cases: Sequence[Case]) -> dict[CaseKey, FloatArray]:
    """Return each item's derivative of cost by the log overage multiplier, weighted where the items are a sample."""
    design = study.design
    items, weights = sample_by_priority(design.dataset, design.window.stop, _MAX_SLOPE_ITEMS)
    shifted = [
        case.override(overage_multiplier=case.parameters.overage_multiplier * step)
        for case in cases
        for step in (_MULTIPLIER_STEP, 1 / _MULTIPLIER_STEP)
    ]
    records = study.runner.run_cases("Comparing", design.conditions, shifted, record_costs, items)
    slopes = np.zeros((len(cases), len(design.dataset.ids)))
    for slope, case, higher, lower in zip(slopes, cases, records[::2], records[1::2], strict=True):
        rates = case.parameters.select_items(items)
        change = compute_costs(higher.counters, rates).total - compute_costs(lower.counters, rates).total
        slope[items] = weights * change / (2 * math.log(_MULTIPLIER_STEP))
    return {case.key: slope for case, slope in zip(cases, slopes, strict=True)}


def _record_trace(
    block_ends: Collection[int], with_periods: bool, batch: CaseBatch
) -> tuple[_TracedRecord, FloatArray]:
    """Return the record, and the block's sums as case x period x ..., which are empty unless `with_periods`."""
    totals: list[FloatArray] = []
    sums: list[FloatArray] = []

    def record_period(period: int, state: InventoryState) -> None:
        if period in block_ends:
            totals.append(compute_costs(state.counters, state.parameters).total)
        if with_periods and period >= batch.inputs.window.score_start:
            sums.append(sum_period_values(batch.inputs, period, state))

    record = _TracedRecord(**vars(record_all(batch, record_period)), cumulative_cost=np.stack(totals, axis=-1))
    return record, np.stack(sums, axis=1) if sums else np.empty((len(totals[0]), 0))
