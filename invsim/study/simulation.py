"""The simulate stage: run cases over the design's window, averaged over replications."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched, product

import numpy as np

from invsim.arrays import FloatArray, compute_ratio, map_arrays, view_read_only
from invsim.metrics.inventory import compute_costs
from invsim.simulation.counters import CostRecord, FullRecord
from invsim.study.case_batch import Recorder, record_all, record_costs
from invsim.study.cases import Case
from invsim.study.design import ExperimentDesign
from invsim.study.memory import CHUNK_BYTES, RECORD_BYTES
from invsim.study.preparation import PreparedStudy

_MIN_CHUNK_ITEMS = 250
"""A replication's Python objects and sums by period take about as much memory as the records of this many items."""


@dataclass(frozen=True)
class ReplicationTotals:
    """Totals over all items, per replication."""

    cost: FloatArray
    fill_rate: FloatArray


@dataclass(frozen=True)
class SimulatedCase[T: CostRecord]:
    case: Case
    record: T
    """Per item; the mean over the replications."""
    replications: ReplicationTotals | None = None
    """None for a single replication."""

    @property
    def item_costs(self) -> FloatArray:
        return compute_costs(self.record.counters, self.case.parameters).total


def simulate_cases(
    study: PreparedStudy, cases: Sequence[Case], label: str = "Replaying"
) -> tuple[SimulatedCase[FullRecord], ...]:
    """Simulate `cases` in one pass, and keep every counter. `label` names the pass in the progress display."""
    return _simulate(study, cases, label, record_all)


def simulate_costs(study: PreparedStudy, cases: Sequence[Case], label: str) -> tuple[SimulatedCase[CostRecord], ...]:
    """Like `simulate_cases`, but keep only the counters that cost, fill rate and mean stock need."""
    return _simulate(study, cases, label, record_costs)


def _simulate[T: CostRecord](
    study: PreparedStudy, cases: Sequence[Case], label: str, recorder: Recorder[T]
) -> tuple[SimulatedCase[T], ...]:
    def run_pass(chunk: Sequence[Case]) -> tuple[list[T], FloatArray]:
        return study.runner.run_cases(label, study.design.conditions, chunk, recorder), np.empty((len(chunk), 0))

    return run_replications(study.design, cases, run_pass)[0]


def run_replications[T: CostRecord](
    design: ExperimentDesign, cases: Sequence[Case], run_pass: Callable[[Sequence[Case]], tuple[list[T], FloatArray]]
) -> tuple[tuple[SimulatedCase[T], ...], FloatArray]:
    """Return the mean over the replications of what `run_pass` returns per case: a record, and a row of sums.

    Replications run in chunks, and only their running totals are kept. Without a supply risk there is only one.
    """
    count = design.scenario.replications
    if count == 1 or not any(case.parameters.has_supply_risk.any() for case in cases):
        records, sums = run_pass(cases)
        return tuple(map(SimulatedCase, cases, records, strict=True)), sums
    output, mean_sums, accumulator = [], [], _ReplicationAccumulator[T]()
    chunk_size = max(CHUNK_BYTES // (RECORD_BYTES * max(len(design.dataset.ids), _MIN_CHUNK_ITEMS)), 1)
    for chunk in batched(product(range(len(cases)), range(count)), chunk_size, strict=False):
        records, sums = run_pass([cases[row].override(replication=index) for row, index in chunk])
        start = 0
        for row, size in Counter(row for row, _ in chunk).items():
            accumulator.add_records(cases[row], records[start : start + size], sums[start : start + size])
            start += size
            if len(accumulator.costs) == count:
                output.append(accumulator.build_mean(cases[row]))
                mean_sums.append(accumulator.sums / count)
                accumulator = _ReplicationAccumulator[T]()
        del records  # Otherwise two chunks would be in memory during the next pass.
    return tuple(output), np.array(mean_sums)


class _ReplicationAccumulator[T: CostRecord]:
    """The running totals of one case. Replications are added in order, so the chunk size changes no rounding."""

    def __init__(self) -> None:
        self.costs: list[float] = []
        self.fill_rates: list[float] = []
        self.sums: FloatArray = np.zeros(())

    def add_records(self, case: Case, records: Sequence[T], sums: FloatArray) -> None:
        if not self.costs:
            self.first, self.differences = map_arrays(np.copy, records[0]), map_arrays(np.zeros_like, records[0])
        for record in records:
            self.costs.append(float(compute_costs(record.counters, case.parameters).total.sum()))
            shortage_share = compute_ratio(record.counters.shortage_units.sum(), record.demand_units.sum())
            self.fill_rates.append(1 - float(shortage_share))
        map_arrays(_add_differences, self.differences, self.first, *records)
        self.sums = self.sums + sums.sum(axis=0)

    def build_mean(self, case: Case) -> SimulatedCase[T]:
        # Averaging the differences from the first replication is exact where all replications agree.
        count = len(self.costs)
        mean = map_arrays(lambda first, total: view_read_only(first + total / count), self.first, self.differences)
        return SimulatedCase(case, mean, ReplicationTotals(np.array(self.costs), np.array(self.fill_rates)))


def _add_differences(total: FloatArray, first: FloatArray, *replications: FloatArray) -> None:
    for values in replications:
        total += values - first
