"""Service, stock and cost in each scored period, summed over the items."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray
from invsim.metrics.inventory import compute_costs, compute_fill_rate
from invsim.simulation.inputs import BlockInputs
from invsim.simulation.state import InventoryState
from invsim.study.cases import Case
from invsim.study.design import ExperimentDesign
from invsim.study.evaluation import describe_cases, join_columns

_LEVEL_COLUMNS = ("demand", "on_hand", "stock_value")
_CUMULATIVE_COLUMNS = ("units_short", "cost_holding", "cost_shortage", "cost_ordering", "cost_waste")
_FRACTION_STEPS = 2.0**30


def sum_period_values(inputs: BlockInputs, period: int, state: InventoryState) -> FloatArray:
    """Return case x column x (whole part, fraction in steps) at the end of `period`, summed over a block's items."""
    row, parameters = period - inputs.window.start, state.parameters
    costs, values = compute_costs(state.counters, parameters), np.empty((8, *state.on_hand.shape))
    values[0], values[1] = inputs.demand[row] * inputs.is_scored[row], state.on_hand
    values[2], values[3] = state.on_hand * parameters.unit_cost, state.counters.shortage_units
    values[4:] = costs.holding, costs.shortage, costs.ordering, costs.waste
    # Sums of integers are exact, so they do not depend on how the items are split into blocks.
    whole = np.rint(values)
    return np.array([whole.sum(axis=2), np.rint((values - whole) * _FRACTION_STEPS).sum(axis=2)]).T


def build_period_table(design: ExperimentDesign, cases: Sequence[Case], sums: FloatArray) -> pd.DataFrame:
    """Return a row per case and scored period, from the `sums` of `sum_period_values` as case x period x ...."""
    window, calendar, level_count = design.window, design.dataset.calendar, len(_LEVEL_COLUMNS)
    values = sums[..., 0] + sums[..., 1] / _FRACTION_STEPS
    values[..., level_count:] = np.diff(values[..., level_count:], axis=1, prepend=0)
    table = pd.DataFrame(values.reshape(-1, values.shape[-1]), columns=[*_LEVEL_COLUMNS, *_CUMULATIVE_COLUMNS])
    labels = calendar.get_labels(np.arange(window.score_start, window.stop))
    fill_rate = compute_fill_rate(table["demand"].to_numpy(), table["units_short"].to_numpy())
    table.insert(0, "ds", np.tile(labels.astype("datetime64[ns]") if calendar.is_dated else labels, len(cases)))
    table.insert(2, "fill_rate", fill_rate.clip(0, 1))
    table["cost_total"] = table.filter(like="cost_").sum(axis=1)
    keys = describe_cases(cases)[["plan", *cases[0].grid_point]]
    return join_columns(keys.take(np.arange(len(cases)).repeat(len(labels))), table)
