"""Curves of fill rate against stock, from one case simulated with less and more stock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray
from invsim.metrics.inventory import compute_operating_point
from invsim.simulation.counters import CostRecord
from invsim.study.cases import Case
from invsim.study.simulation import SimulatedCase


@dataclass(frozen=True)
class TradeOff:
    """Two curves, read at one fill rate. Pairs are for case a and case b."""

    curves: pd.DataFrame
    fill_rate: float
    """The fill rate of b, or the nearest that both curves reach; NaN if they do not overlap."""
    stock_values: tuple[float, ...]
    waste_costs: tuple[float, ...]


def build_curve_cases(case: Case) -> list[Case]:
    """Return `case`, followed by its variations."""
    return [case, *(replace(case, parameters=each) for each in case.policy.build_trade_off_parameters(case.parameters))]


def build_curve(output: Sequence[SimulatedCase[CostRecord]]) -> pd.DataFrame:
    """Return a row for each simulated case of `build_curve_cases`, by ascending stock. `chosen` marks the original."""
    rows, original = [], output[0].case
    for index, simulated in enumerate(output):
        level = np.median(simulated.case.parameters.target_quantile) if original.policy.is_tunable else np.nan
        point = vars(compute_operating_point(simulated.record, original.parameters))
        rows.append({"plan": original.plan, "chosen": index == 0, "service_level": level} | point)
    columns = [
        "plan",
        "chosen",
        "service_level",
        "fill_rate",
        "stock_value",
        "mean_on_hand",
        "cost_waste",
        "cost_total",
    ]
    return pd.DataFrame(rows)[columns].sort_values("stock_value", kind="stable", ignore_index=True)


def compare_curves(curves: Sequence[pd.DataFrame], target_fill_rate: float) -> TradeOff:
    fill_rates = [curve["fill_rate"].to_numpy() for curve in curves]
    low, high = max(each.min() for each in fill_rates), min(each.max() for each in fill_rates)
    fill_rate = float(np.clip(target_fill_rate, low, high)) if low <= high else math.nan
    stock_values, waste_costs = (
        tuple(interpolate_curve(fill_rate, curve["fill_rate"].to_numpy(), curve[column].to_numpy()) for curve in curves)
        for column in ("stock_value", "cost_waste")
    )
    return TradeOff(pd.concat(curves, ignore_index=True), fill_rate, stock_values, waste_costs)


def interpolate_curve(fill_rate: float, fill_rates: FloatArray, values: FloatArray) -> float:
    """Return the least of `values` at which a curve reaches `fill_rate`.

    Each halving of the unfilled share takes about the same extra stock, so interpolation is on that scale.

    >>> round(interpolate_curve(0.99, np.array([0.9, 0.999, 0.95]), np.array([10.0, 30.0, 35.0])))
    20
    """
    order = np.lexsort((-fill_rates, values))
    fill_rates, values = fill_rates[order], values[order]
    is_efficient = np.append(True, fill_rates[1:] > np.maximum.accumulate(fill_rates)[:-1])
    knots = _transform_fill_rate(fill_rates[is_efficient])
    return float(np.interp(_transform_fill_rate(fill_rate), knots, values[is_efficient], right=np.nan))


def _transform_fill_rate(fill_rate: FloatArray | float) -> FloatArray:
    return -np.log2(1.00001 - np.asarray(fill_rate))
