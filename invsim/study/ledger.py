"""The ledger: closing values for every period, simulated on request."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray, IntArray, map_arrays
from invsim.simulation.state import InventoryState
from invsim.study.case_batch import CaseBatch
from invsim.study.cases import Case
from invsim.study.evaluation import describe_cases, join_columns
from invsim.study.preparation import PreparedStudy


@dataclass(frozen=True)
class _LedgerValues:
    """The ledger's columns, in order. The last axis is the period."""

    received: FloatArray
    ordered: FloatArray
    demand: FloatArray
    filled: FloatArray
    short: FloatArray
    on_hand: FloatArray
    backlog: FloatArray
    on_order: FloatArray
    expired: FloatArray
    cancelled: FloatArray
    scored: FloatArray


def build_ledger(study: PreparedStudy, cases: Sequence[Case], items: IntArray) -> pd.DataFrame:
    """Return a row per case, item and period, for the first replication."""
    dataset, window = study.design.dataset, study.design.window
    records = study.runner.run_cases("Ledger", study.design.conditions, cases, _record_ledger, items)
    values = map_arrays(lambda *by_case: np.concatenate(by_case).ravel(), *records)
    labels = dataset.calendar.get_labels(np.arange(window.start, window.stop))
    case_index, item_index, period_index = np.indices((len(cases), len(items), len(labels))).reshape(3, -1)
    columns = {
        "unique_id": pd.Series(dataset.ids[items]).take(item_index).array,
        "ds": (labels.astype("datetime64[ns]") if dataset.calendar.is_dated else labels)[period_index],
        **vars(values),
        "scored": values.scored > 0,
    }
    return join_columns(describe_cases(cases)[["plan", *cases[0].grid_point]].take(case_index), pd.DataFrame(columns))


def _record_ledger(batch: CaseBatch) -> _LedgerValues:
    inputs, window = batch.inputs, batch.inputs.window
    demand, is_scored = inputs.demand, inputs.is_scored
    values = np.empty((len(fields(_LedgerValues)), *batch.cases.parameters.moq.shape, len(demand)))

    def record_period(period: int, state: InventoryState) -> None:
        index = period - window.start
        flows = state.received, state.ordered, demand[index], demand[index] - state.shortage, state.shortage
        balances = state.on_hand, state.backlog, state.on_order, state.expired, state.cancelled
        values[..., index] = np.broadcast_arrays(*flows, *balances, is_scored[index])

    batch.simulate(record_period)
    return _LedgerValues(*values)
