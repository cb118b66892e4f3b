"""The reference policy that reads future demand. It is a benchmark, and can never be a plan to run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.forecasting.distributions.sampling import DemandPaths
from invsim.forecasting.fitting import split_into_tiles
from invsim.jit import kernel
from invsim.policies.base import PolicyContext
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE, convert_to_requirement, round_up_to_lot
from invsim.policies.review import ReviewState
from invsim.policies.sample_based import SamplePathPolicy

_SETTINGS = ("moq", "case_pack", "backorder", "shelf_life", "order_cost", "holding_cost", "shortage_cost", "waste_cost")


@dataclass(frozen=True)
class _ActualDemandSampler:
    demand: FloatArray

    def draw_paths(self, origin: int, items: IntArray, lead_time: int, review_period: int) -> DemandPaths:
        periods = np.minimum(origin + np.arange(lead_time + review_period), len(self.demand) - 1)
        totals = self.demand[periods[:, None], items].cumsum(axis=0)
        cumulative = np.vstack([np.zeros(len(items)), totals[:lead_time], totals[-1]])
        return DemandPaths(np.array(cumulative.T[:, :, None], np.float32, order="C"), np.ones(1, np.float32))


class PerfectForesightPolicy(SamplePathPolicy):
    """`paths` on the single path of actual demand, with lots sized on the demand that follows."""

    name = "perfect_foresight"
    description = "knows all demand in advance, which no buyer can"
    requires_forecast = requires_paths = is_tunable = False
    uses_hindsight = True

    def __init__(self, context: PolicyContext) -> None:
        assert context.actual_demand is not None
        parameters, demand = context.parameters, context.actual_demand.astype(float)
        context = replace(context, parameters=parameters.override(moq=0, case_pack=0, order_cost=0))
        super().__init__(context, split_into_tiles(_ActualDemandSampler(demand)))
        self._demand_by_item, self._lot_settings = np.ascontiguousarray(demand.T), None
        if (parameters.moq + parameters.case_pack + parameters.order_cost).any():
            arrays = [getattr(parameters, name) for name in _SETTINGS]
            self._lot_settings = np.rec.fromarrays(arrays, names=_SETTINGS, aligned=True)

    def _fill_requirements(self, out: FloatArray, review: ReviewState, values: Any, estimates: Any) -> None:
        super()._fill_requirements(out, review, values, estimates)
        if self._lot_settings is not None:
            arrival = review.period + review.parameters.lead_time
            _size_lots(out, self._demand_by_item, arrival, review.cycle, review.is_integer, self._lot_settings)


@kernel
def _size_lots(
    requirement: FloatArray, demand: FloatArray, arrival: IntArray, cycles: IntArray, is_integer: BoolArray, lots: Any
) -> None:
    """Apply the Silver-Meal heuristic: add cycles while the cost per period falls, and order the lot if it pays."""
    for flat_index in range(requirement.size):
        case, item = divmod(flat_index, requirement.shape[1])
        required = requirement[case, item]
        if required == 0:
            continue
        settings, cycle, start = lots[case, item], cycles[case, item], arrival[case, item]
        future = demand[item, start + cycle : int(min(start + settings.shelf_life, demand.shape[1]))]
        best_lot, best_rate, best_saving, covered_demand = 0.0, np.inf, 0.0, required
        while True:
            lot = round_up_to_lot(covered_demand, settings.moq, settings.case_pack, is_integer[item])
            stock = lot - required
            unit_periods, period_count, periods_until_sale = stock * cycle, 0, 0
            while period_count < len(future) and future[period_count] <= stock + QUANTITY_TOLERANCE:
                periods_until_sale += periods_until_sale == period_count and future[period_count] <= 0
                stock, period_count = stock - future[period_count], period_count + 1
                unit_periods += stock
            unsold = stock if period_count == len(future) else 0.0
            waste_cost = settings.waste_cost * unsold if settings.shelf_life < np.inf else 0.0
            cost = settings.order_cost + settings.holding_cost * unit_periods + waste_cost
            if cost / (cycle + period_count) >= best_rate:
                break
            best_lot, best_rate = lot, cost / (cycle + period_count)
            # The alternatives are to lose this requirement and order for the next sale, or to lose the whole lot.
            early_holding_cost = settings.holding_cost * (lot - required) * (cycle + periods_until_sale)
            saving_over_waiting = settings.shortage_cost * required - early_holding_cost
            best_saving = min(saving_over_waiting, settings.shortage_cost * (lot - unsold) - cost)
            if period_count == len(future):
                break
            covered_demand = required
            for units in future[: (period_count // cycle + 1) * cycle]:
                covered_demand += units
        is_economic = settings.shortage_cost * required >= best_rate if settings.backorder else best_saving >= 0
        requirement[case, item] = convert_to_requirement(best_lot, is_integer[item]) if is_economic else 0.0
