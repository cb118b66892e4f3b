"""The recommended action for each item, from the two plans' min/max levels and outcomes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.data.demand import DemandPartition
from invsim.diagnostics import Diagnostic
from invsim.policies.classical import MinMaxPolicy
from invsim.simulation.inputs import InitialConditions, SimulationWindow
from invsim.study.action_schema import ACTIONS, REFERENCE_SUFFIX
from invsim.study.cases import Case
from invsim.study.evaluation import build_item_table
from invsim.study.pair_selection import PlanPair
from invsim.study.preparation import PreparedStudy
from invsim.study.single_review import solve_min_max_levels

_RAISE, _CUT, _CHECK, _INCONCLUSIVE, _LEAVE = ACTIONS
_MIN_SALE_PERIODS = 4
_MIN_RELATIVE_CHANGE = 0.1
_MIN_FILL_RATE_GAIN = 0.02
_TIMELINE_COUNT = 4
_LEVEL_COLUMNS = ("reorder_point", "order_up_to")
_MASTER_DATA_REASONS = frozendict(
    oversized_lot="smallest order exceeds two years' demand",
    long_lead_time="lead time is over a year",
    price_below_cost="price is at or below cost",
    spike="one period's sales dwarf the others",
    blank_price="price is blank",
)


def build_action_table(
    study: PreparedStudy, pair: PlanPair, diagnostics: Sequence[Diagnostic], has_same_rates: bool
) -> pd.DataFrame:
    """Return a row per item, by descending absolute saving. Columns with `REFERENCE_SUFFIX` are the reference's."""
    dataset, attributes = study.design.dataset, study.design.dataset.item_attributes
    before, after = build_item_table(dataset, [pair.reference]), build_item_table(dataset, [pair.proposal])
    labels = {name: attributes[name] for name in ("description", "supplier", "category") if name in attributes}
    table = pd.DataFrame({"unique_id": dataset.ids}).assign(**labels, demand=after["demand"])
    for suffix, case, items in ((REFERENCE_SUFFIX, pair.reference.case, before), ("", pair.proposal.case, after)):
        columns = _build_level_columns(study, case) | {
            name: items[name] for name in ("fill_rate", "stock_value", "cost_total")
        }
        table = table.assign(**{name + suffix: values for name, values in columns.items()})
    table["stock_change"] = after["stock_value"] - before["stock_value"]
    table["saving"] = before["cost_total"] - after["cost_total"] if has_same_rates else np.nan

    def find_flagged(topic: str) -> BoolArray:
        flagged = {item for diagnostic in diagnostics if diagnostic.topic == topic for item in diagnostic.items}
        return pd.Index(dataset.ids, dtype=object).isin(flagged)

    sale_periods = dataset.compute_per_item(partial(_count_sale_periods, study.design.window))
    direction = stock_direction = _compute_direction(before["stock_value"], after["stock_value"])
    is_stopped = fills_more = np.zeros(len(table), bool)
    if {"order_up_to", "order_up_to" + REFERENCE_SUFFIX} <= set(table):
        direction = _compare_levels(table, pair.reference.case.parameters.moq, stock_direction)
        is_stopped = ((table["order_up_to"] == 0) & (table["order_up_to" + REFERENCE_SUFFIX] > 0)).to_numpy()
        fills_more = (
            (after["fill_rate"] - before["fill_rate"] > _MIN_FILL_RATE_GAIN) & table["order_up_to"].notna()
        ).to_numpy()
    costs_more = (table["saving"] < 0).to_numpy()
    rules = [
        *((find_flagged(topic), _CHECK, reason) for topic, reason in _MASTER_DATA_REASONS.items()),
        (find_flagged("no_arrival"), _INCONCLUSIVE, "no order could arrive in time"),
        (is_stopped & (sale_periods == 0), _CUT, "stop: nothing sold"),
        (sale_periods == 0, _INCONCLUSIVE, "nothing sold"),
        (
            sale_periods < _MIN_SALE_PERIODS,
            _INCONCLUSIVE,
            f"sold in fewer than {_MIN_SALE_PERIODS} {dataset.calendar.period}s",
        ),
        (is_stopped, _CUT, "stop: order no more"),
        ((before["orders"] + after["orders"] == 0).to_numpy(), _INCONCLUSIVE, "neither plan had to order"),
        ((direction > 0) & costs_more, _RAISE, "but it cost more in the replay"),
        ((direction < 0) & costs_more, _CUT, "but it cost more in the replay"),
        ((direction > 0) & (stock_direction < 0), _RAISE, "for now; it held less on average"),
        ((direction < 0) & ((stock_direction > 0) | fills_more), _CUT, "for now; it needed more at other times"),
        (direction > 0, _RAISE, ""),
        (direction < 0, _CUT, ""),
    ]
    conditions, actions, reasons = zip(*rules, strict=True)
    table = table.assign(action=np.select(conditions, actions, _LEAVE), why=np.select(conditions, reasons, ""))
    magnitude = table["saving" if has_same_rates else "stock_change"].abs().to_numpy()
    return table.take(np.argsort(-magnitude, kind="stable")).reset_index(drop=True)


def select_timeline_items(actions: pd.DataFrame) -> list[str]:
    """Return the ids of the first items with a conclusive action, or of the first items if there are none."""
    conclusive = actions[~actions["action"].isin([_CHECK, _INCONCLUSIVE])]
    return (conclusive if len(conclusive) else actions)["unique_id"].head(_TIMELINE_COUNT).tolist()


def _count_sale_periods(window: SimulationWindow, partition: DemandPartition) -> IntArray:
    return (partition.sales[window.score_start : window.stop] > 0).sum(axis=0)


def _build_level_columns(study: PreparedStudy, case: Case) -> dict[str, FloatArray]:
    """Return the levels at the end of the window, if the policy has any. A maximum of 0 orders nothing."""
    if case.policy is MinMaxPolicy:
        return {name: getattr(case.parameters, name) for name in _LEVEL_COLUMNS}
    if case.policy.uses_hindsight or case.custom_rule is not None:
        return {}
    stop = study.design.window.stop
    conditions = InitialConditions(SimulationWindow(stop, stop, stop + 1, stop), study.design.conditions.protection)
    levels = solve_min_max_levels(study, conditions, case)
    # Levels are typed into an ERP, and those of a fractional item would have many digits.
    rounded = (
        np.where(level < 100, level.round(2), level.round()) for level in (levels.reorder_point, levels.order_up_to)
    )
    return {
        name: np.where(levels.is_defined, np.nan_to_num(level), np.nan)
        for name, level in zip(_LEVEL_COLUMNS, rounded, strict=True)
    }


def _compare_levels(table: pd.DataFrame, moq: FloatArray, stock_direction: FloatArray) -> FloatArray:
    """Return the direction of the minimum, else of the maximum; `stock_direction` where an item has no levels."""
    minimum, maximum = (table[name + REFERENCE_SUFFIX] for name in _LEVEL_COLUMNS)
    by_minimum = _compute_direction(minimum, table["reorder_point"])
    # The reference's maximum may be below the position that its smallest order reaches anyway.
    by_maximum = _compute_direction(np.maximum(maximum, (minimum + moq) * (maximum > 0)), table["order_up_to"])
    return np.select([np.isnan(by_minimum), by_minimum != 0], [stock_direction, by_minimum], by_maximum)


def _compute_direction(before: pd.Series, after: pd.Series) -> FloatArray:
    """Return the sign of each change, or 0 where it is below `_MIN_RELATIVE_CHANGE`."""
    return (np.sign(after - before) * ((after - before).abs() > _MIN_RELATIVE_CHANGE * before.abs())).to_numpy()
