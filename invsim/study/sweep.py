"""Cases across a range of shortage costs: where the cheaper plan changes, and what a wrong estimate costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray, compute_ratio
from invsim.config.scenario import Scenario
from invsim.metrics.inventory import compute_costs, compute_operating_point
from invsim.simulation.counters import CostRecord
from invsim.study.cases import Case
from invsim.study.parameters import ParameterResolver
from invsim.study.simulation import SimulatedCase

SHORTAGE_COST_SETTINGS = ("cost_ratio", "shortage_cost")
_SHORTAGE_COST_FACTORS = (1 / 32, 1 / 8, 1 / 2, 1.0, 2.0, 8.0)
"""Powers of two, like the multiplier grid, so that tuning shares most of its simulations between them."""


def find_varied_shortage_setting(scenario: Scenario) -> str | None:
    """Return the setting by which the what-if varies the shortage cost, if it does."""
    return next((name for name in SHORTAGE_COST_SETTINGS if len(scenario.what_if.get(name, ())) > 1), None)


def build_sweep_cases(case: Case) -> list[Case]:
    return [case.override(shortage_cost=case.parameters.shortage_cost * factor) for factor in _SHORTAGE_COST_FACTORS]


@dataclass(frozen=True, repr=False)
class Sweep:
    """Plans that were tuned and simulated separately at each shortage cost. docs/what-if.md describes the tables."""

    resolver: ParameterResolver
    output: Sequence[SimulatedCase[CostRecord]]
    """Ordered by plan, then by ascending shortage cost."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per plan and ratio. `cost_ratio`, `shortage_cost` and `share_of_cost` are the median item's."""
        return self._table.copy()

    @cached_property
    def wrong_guess(self) -> pd.DataFrame:
        """The cost of ordering for one ratio and paying at another. `extra` is relative to the correct ratio."""
        rows = []
        for (assumed_ratio, assumed), (actual_ratio, actual) in product(
            zip(self._table["cost_ratio"], self.output, strict=True), repeat=2
        ):
            if assumed.case.plan == actual.case.plan:
                cost = compute_costs(assumed.record.counters, actual.case.parameters).total.sum()
                best = actual.item_costs.sum()
                rows.append(
                    (
                        assumed.case.plan,
                        assumed_ratio,
                        actual_ratio,
                        cost,
                        cost - best,
                        float(compute_ratio(cost - best, best)),
                    )
                )
        return pd.DataFrame(rows, columns=["plan", "ordered_for", "paid_at", "cost_total", "extra", "extra_share"])

    def break_even(self, a: str, b: str) -> list[float]:
        """Return the cost ratios at which the cheaper of two plans changes; empty if one is always cheaper."""
        return find_break_even_ratios(*self.subtract_costs(a, b))

    def subtract_costs(self, a: str, b: str) -> tuple[FloatArray, FloatArray]:
        """Return the cost ratios, and the cost of plan `a` minus that of plan `b` at each."""
        first, second = (self._table[self._table["plan"] == plan] for plan in (a, b))
        return first["cost_ratio"].to_numpy(), first["cost_total"].to_numpy() - second["cost_total"].to_numpy()

    @cached_property
    def _table(self) -> pd.DataFrame:
        rows = []
        for simulated in self.output:
            parameters = simulated.case.parameters
            point = compute_operating_point(simulated.record, parameters)
            share = np.median(parameters.shortage_cost / parameters.unit_cost) if self.resolver.has_prices else np.nan
            costs = self._compute_cost_ratio(simulated.case), np.median(parameters.shortage_cost), share
            rows.append(
                (simulated.case.plan, *costs, point.fill_rate, point.units_short, point.stock_value, point.cost_total)
            )
        outcomes = ["fill_rate", "units_short", "stock_value", "cost_total"]
        return pd.DataFrame(rows, columns=["plan", "cost_ratio", "shortage_cost", "share_of_cost", *outcomes])

    def _compute_cost_ratio(self, case: Case) -> float:
        base = self.resolver.base
        # If only the plans or the what-if give amounts, the base scenario's holding cost is meaningless.
        uses_base = self.resolver.base_has_money or "cost_ratio" in case.grid_point
        overage = (base if uses_base else self.output[0].case.parameters).holding_cost * base.review_period
        return float(f"{np.median(compute_ratio(case.parameters.shortage_cost, overage, default=np.inf)):.10g}")


def find_break_even_ratios(ratios: FloatArray, difference: FloatArray) -> list[float]:
    """Return the ratios at which `difference` changes sign, interpolated between the ascending `ratios`.

    >>> find_break_even_ratios(np.array([2.0, 5.0, 10.0]), np.array([-3.0, -1.0, 4.0]))
    [6.0]
    """
    is_usable = (difference != 0) & np.isfinite(ratios)
    ratios, difference = ratios[is_usable], difference[is_usable]
    before = np.flatnonzero(np.diff(np.sign(difference)))
    fraction = difference[before] / (difference[before] - difference[before + 1])
    return (ratios[before] + fraction * np.diff(ratios)[before]).tolist()
