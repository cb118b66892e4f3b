"""The policies that order from sampled demand paths: `paths` and `newsvendor`."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, compute_ratio, fill_missing
from invsim.forecasting.distributions.common_random_numbers import get_delay_draws
from invsim.forecasting.distributions.sampling import TileSampler
from invsim.policies.base import Policy, PolicyContext
from invsim.policies.joint_replenishment import MarginalValues
from invsim.policies.overage import compute_overage_factor
from invsim.policies.parameters import MIN_TAIL_PROBABILITY, InventoryParameters
from invsim.policies.perishables import CumulativeReceipts, ShelfLifeEstimate
from invsim.policies.review import ReviewState
from invsim.policies.sample_kernels import (
    RISK_DTYPE,
    SETTINGS_DTYPE,
    PathTile,
    ReviewArrays,
    RiskInputs,
    ShortageEstimates,
    fill_requirements,
)

_NO_RECEIPTS = CumulativeReceipts(np.zeros((0, 0, 0)), 0)


class SamplePathPolicy(Policy):
    """Project stock and open orders along each demand path, and order a quantile of the arrival cycle's shortfall."""

    name = "paths"
    description = "works out each order anew from the {model} forecast and how far off it can be"
    requires_forecast = requires_paths = is_tunable = True
    projects_inventory: ClassVar[bool] = True
    """Whether the policy accounts for lost sales in the lead time, lot economics and expiry."""

    def __init__(self, context: PolicyContext, sampler: TileSampler | None = None) -> None:
        """`sampler` defaults to that of `context.model`."""
        if sampler is None:
            assert context.model and context.forecast
            sampler = context.model.build_sampler(context.forecast, context.parameters.distribution_mode[0])
        parameters, self._draw_tiles = context.parameters, sampler
        self._level, self._is_tuned = parameters.target_quantile, parameters.is_tuned
        self._forecast = context.forecast if self._is_tuned.any() else None
        self._groups = list(_group_by_pattern(context.schedule.pattern))
        self._has_last_orders = bool(context.schedule.is_last.any())
        self._settings = settings = np.zeros(parameters.moq.shape, SETTINGS_DTYPE)
        # Under either policy, a single purchase does not cover the sales that are lost before it arrives.
        settings["loses_sales"] = ~parameters.backorder & (parameters.is_single_period | self.projects_inventory)
        settings["promises_service"], settings["fill_rate"] = parameters.promises_service, parameters.untuned_fill_rate
        self._order_cost = compute_ratio(parameters.order_cost, _get_cost_unit(parameters), default=0)
        if self.projects_inventory:
            settings["moq"], settings["case_pack"] = parameters.moq, parameters.case_pack
            settings["order_cost"] = self._order_cost
            settings["max_cycles"] = context.periods_per_year / parameters.review_period
        has_waste = (parameters.planned_shelf_life < np.inf).any() or parameters.write_off_rate.any()
        self._plans_for_waste = self.projects_inventory and bool(has_waste or self._has_last_orders)
        has_risks = self._plans_for_waste or parameters.has_supply_risk.any()
        self._risks = self._build_risks(parameters) if has_risks else None

    def compute_requirement(self, review: ReviewState) -> FloatArray:
        requirement = np.zeros(review.position.shape)
        self._fill_requirements(requirement, review, None, None)
        return requirement

    def compute_marginal_values(self, review: ReviewState) -> MarginalValues | None:
        shape, cost_unit = review.position.shape, _get_cost_unit(review.parameters) * review.overage_ratio
        life = ShelfLifeEstimate[FloatArray](np.ones(shape), *np.zeros((3, *shape)))
        requirement, deficit, cycle_demand, saving, promise_gap, stockout_risk = np.zeros((6, *shape))
        values = MarginalValues(requirement, deficit, cycle_demand, saving, promise_gap, stockout_risk, life)
        self._fill_requirements(values.requirement, review, values, None)
        # Where stock expires within a cycle, a surplus unit is itself a wasted unit. That of a last order is held too.
        waste_cost = np.where(review.parameters.spoils_each_cycle, 1, life.waste_cost + review.is_last_order)
        life = life._replace(waste_cost=waste_cost * cost_unit)
        return values._replace(saving=values.saving * cost_unit, life=life if self._plans_for_waste else None)

    def compute_shortage_risk(self, review: ReviewState, quantities: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the arrival cycle's stockout probability and expected shortage after ordering each of `quantities`."""
        estimates = ShortageEstimates(np.ascontiguousarray(quantities), *np.full((2, *quantities.shape), np.nan))
        self._fill_requirements(np.zeros(review.position.shape), review, None, estimates)
        return estimates.probability, estimates.units

    def _fill_requirements(
        self, out: FloatArray, review: ReviewState, values: MarginalValues | None, estimates: ShortageEstimates | None
    ) -> None:
        self._settings["level"] = review.adjust_service_level(self._level, self._compute_overage_factor(review))
        if self.projects_inventory and not review.schedule.is_regular:
            self._settings["order_cost"] = self._order_cost / review.overage_ratio
        if self._plans_for_waste:
            self._update_waste_risks(review)
        if self._risks is not None and self._has_last_orders:
            _fill_supply_risks(self._risks, review.parameters, review.is_last_order, np.maximum(review.cycle, 1))
        later_units = review.sum_open_orders(review.parameters.lead_time + 1)
        has_later_orders = later_units > 0 if later_units is not None and later_units.any() else None
        stock, receipts = (review.position, review.on_hand, review.due), review.receipts or _NO_RECEIPTS
        arrays = ReviewArrays(review.period, self._settings, review.is_reviewed, review.is_integer, *stock)
        for cases, reviewed_items, lead_time, cycle in self._iterate_reviewed_groups(review):
            for items, paths in self._draw_tiles(review.period, reviewed_items, lead_time, cycle):
                tile = PathTile(cases, items, lead_time, cycle, paths.cumulative, paths.weights, *paths.profiles)
                risks = None
                if self._risks is not None:
                    risks = RiskInputs(self._risks, get_delay_draws(paths.weights), receipts.totals, receipts.start)
                fill_requirements(out, tile, arrays, has_later_orders, risks, values, estimates)

    def _iterate_reviewed_groups(self, review: ReviewState) -> Iterator[tuple[IntArray, IntArray, int, int]]:
        """Yield the cases and reviewed items whose paths are drawn together, with their lead time and cycle."""
        schedule = review.schedule
        lead_times, cycles = schedule.lead_time.tolist(), schedule.cycle[review.period - schedule.start].tolist()
        for cases, items_by_pattern in self._groups:
            is_reviewed = review.is_reviewed[cases].max(axis=0)
            for pattern, items in items_by_pattern.items():
                if cycles[pattern]:
                    yield cases, items[is_reviewed[items]], lead_times[pattern], cycles[pattern]

    def _compute_overage_factor(self, review: ReviewState) -> FloatArray | float:
        if not self._forecast:
            return 1.0
        # If all cases share one schedule, the first case's factors apply to all.
        protection = review.protection[:1] if len(self._groups) == 1 else review.protection
        factor = compute_overage_factor(self._forecast, review.period, protection)
        return factor if self._is_tuned.all() else np.where(self._is_tuned, factor, 1.0)

    def _build_risks(self, parameters: InventoryParameters) -> Any:
        risks = np.zeros(parameters.moq.shape, RISK_DTYPE)
        risks["cycles"] = np.inf
        can_expire = self.projects_inventory & ~parameters.keeps_all_season
        risks["shelf_life"] = np.where(can_expire, parameters.planned_shelf_life, np.inf)
        _fill_supply_risks(risks, parameters, parameters.is_single_period, parameters.review_period)
        return risks

    def _update_waste_risks(self, review: ReviewState) -> None:
        """Set the cycles for which an order placed at `review` is saleable, and the cost of a unit left after them."""
        assert self._risks is not None
        parameters, shelf_life = review.parameters, review.parameters.planned_shelf_life
        default_end = np.maximum(parameters.discontinued + parameters.lead_time, review.schedule.stop - 1)
        periods_left = fill_missing(parameters.sell_until, default_end) + 1 - review.period - parameters.lead_time
        periods_left = np.where(parameters.write_off_rate > 0, periods_left, np.inf)
        periods_left = np.where(review.is_last_order, review.cycle, periods_left)
        expires_first = shelf_life <= periods_left
        self._risks["cycles"] = np.maximum(np.minimum(shelf_life, periods_left) / np.maximum(review.cycle, 1), 1)
        cost = np.where(expires_first, parameters.waste_cost, parameters.write_off_rate * parameters.unit_cost)
        # The target quantile already includes waste that is certain within one cycle.
        cost *= (self._risks["cycles"] < np.inf) & ~(expires_first & parameters.spoils_each_cycle)
        self._risks["waste_cost"] = compute_ratio(cost, _get_cost_unit(parameters) * review.overage_ratio, default=0)
        total_cost = parameters.shortage_cost + parameters.overage_cost * review.overage_ratio
        ratio = compute_ratio(cost * parameters.tuned_multiplier, total_cost, default=0)
        self._risks["waste_ratio"] = ratio * (~parameters.has_fixed_level & (self._settings["fill_rate"] == 0))


class NewsvendorPolicy(SamplePathPolicy):
    """Order a quantile of total demand over the protection interval, less the position."""

    name = "newsvendor"
    description = "orders up to a safe level of the {model} forecast"
    projects_inventory = False

    def compute_marginal_values(self, review: ReviewState) -> None:
        return None


def _fill_supply_risks(risks: Any, parameters: InventoryParameters, is_last: BoolArray, cycle: IntArray) -> None:
    """Set the supply fields of `risks`. No later order follows where `is_last`."""
    chance, share, rest_after = parameters.planned_short_chance, parameters.short_share, parameters.rest_after
    # Stock cannot make up for the delay of a single purchase, which is the only supply.
    risks["lead_time_sd"] = parameters.lead_time_sd * parameters.plan_for_lateness * ~parameters.is_single_period
    # A remainder that follows is a delay between replenishments. The first part of a last order must last until then.
    is_delay = ~np.isnan(rest_after) & ~is_last
    delay = np.where(is_delay, rest_after, 0)
    risks["short_periods"], risks["short_variance"] = chance * share * delay, chance * (1 - chance) * share**2 * delay
    lost_share = np.maximum(1 - (1 - share) * cycle / np.fmin(rest_after, cycle), 0)
    risks["short_chance"], risks["lost_share"], risks["is_last"] = (
        chance,
        lost_share * (~is_delay & (chance > 0)),
        is_last,
    )


def _get_cost_unit(parameters: InventoryParameters) -> FloatArray:
    """Return the kernels' unit of cost: the overage cost, or if holding is free, what the highest level implies."""
    return np.maximum(parameters.base_overage_cost, MIN_TAIL_PROBABILITY * parameters.shortage_cost)


def _group_by_pattern(pattern: IntArray) -> Iterator[tuple[IntArray, dict[int, IntArray]]]:
    """Yield the cases with equal rows of `pattern`, and their items for each pattern."""
    groups: dict[bytes, list[int]] = {}
    for case, row in enumerate(pattern):
        groups.setdefault(row.tobytes(), []).append(case)
    for cases in groups.values():
        row = pattern[cases[0]]
        yield np.array(cases), {value: np.flatnonzero(row == value) for value in np.unique(row).tolist()}
