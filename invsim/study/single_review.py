"""One review outside a simulation: today's order under a case, and the min/max levels that approximate the case."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, map_arrays
from invsim.data.calendar import Calendar
from invsim.data.demand import DemandPartition
from invsim.forecasting.fitting import FittedModel
from invsim.policies.classical import MinMaxPolicy
from invsim.policies.lot_sizing import remove_float_noise, round_down_to_lots
from invsim.policies.parameters import MAX_PROTECTION_INTERVAL, InventoryParameters
from invsim.policies.review import ReviewState
from invsim.policies.sample_based import SamplePathPolicy
from invsim.simulation.inputs import InitialConditions, SimulationWindow, build_block_inputs
from invsim.study.batching import FORECAST_LOAD
from invsim.study.case_batch import BlockContext, CaseBatch
from invsim.study.cases import Case
from invsim.study.preparation import PreparedStudy, collect_horizons
from invsim.study.reference_cases import remove_joint_constraints, remove_lot_rules

_MAX_DOUBLINGS = 45
_RELATIVE_TOLERANCE = 1e-4


@dataclass(frozen=True, kw_only=True)
class MinMaxLevels:
    """Per item. Both levels are NaN if the policy never orders, and if it orders at every position."""

    reorder_point: FloatArray
    """The highest position at which the policy orders."""
    order_up_to: FloatArray
    is_defined: BoolArray
    """False only where the policy orders at every position."""


@dataclass(frozen=True, kw_only=True)
class OrderProposal:
    """Per item, or item x option. Values that need a forecast are NaN for a policy without one."""

    requirement: FloatArray
    """The order without lot rules and joint constraints."""
    options: FloatArray
    """Valid quantities, ascending from 0 to the whole order."""
    stockout_risk: FloatArray
    expected_shortage: FloatArray
    """For each option, as is `stockout_risk`, over the arrival cycle."""
    position: FloatArray
    forecast: FloatArray
    lead_time_shortfall: FloatArray
    missed_sales: FloatArray
    is_order_day: BoolArray
    is_last_order: BoolArray
    levels: MinMaxLevels


def get_initial_net_stock(parameters: InventoryParameters) -> FloatArray:
    """Return `on_hand` per item, clipped at 0 where `shortage` is "lost"."""
    return np.where(parameters.backorder, parameters.on_hand, parameters.on_hand.clip(0))


def solve_min_max_levels(study: PreparedStudy, conditions: InitialConditions, case: Case) -> MinMaxLevels:
    return _map_solver(study, conditions, case, _ReviewSolver.compute_min_max_levels, case.policy.requires_paths)


def solve_order(study: PreparedStudy, case: Case, step_count: int) -> OrderProposal:
    """Return the order at the start of the design's window, split into `step_count` options for a budget."""
    solve = partial(_ReviewSolver.compute_order, step_count=step_count)
    return _map_solver(study, study.design.conditions, case, solve, case.policy.requires_forecast)


def _map_solver[T](
    study: PreparedStudy,
    conditions: InitialConditions,
    case: Case,
    solve: Callable[[_ReviewSolver], T],
    uses_paths: bool,
) -> T:
    runner, dataset, calendar = study.runner, study.design.dataset, study.design.dataset.calendar
    models = [study.models.by_name[case.ordering_model]] if case.ordering_model else []
    if uses_paths:
        schedules = case.parameters, _build_level_case(case, calendar, conditions.window.start).parameters
        horizons = collect_horizons(schedules, calendar, replace(conditions.window, review_anchor=None))
        models = [model.fit_errors(dataset, study.design.window.start, horizons) for model in models]

    def build_arguments(items: IntArray) -> tuple[BlockContext, Case]:
        parameters = case.parameters.select_items(items)
        return runner.build_context(conditions, items), replace(
            case, parameters=parameters, shared_parameters=parameters
        )

    blocks = runner.split_items(np.arange(len(dataset.ids)), [case], 40 * calendar.period_count, FORECAST_LOAD)
    results = runner.executor.map_blocks("Levels", partial(_solve_block, solve), blocks, models, build_arguments)
    order = np.argsort(np.concatenate(blocks))
    return map_arrays(lambda *by_block: np.concatenate(by_block)[order], *results)


def _solve_block[T](solve: Callable[[_ReviewSolver], T], partition: DemandPartition, *arguments: Any) -> T:
    return solve(_ReviewSolver(partition, *arguments))


class _ReviewSolver:
    """One block of items under one case, after the receipts of the window's first period."""

    def __init__(
        self, partition: DemandPartition, context: BlockContext, case: Case, model: FittedModel | None = None
    ) -> None:
        self._case, self._model, self._window = case, model, context.conditions.window
        self._items = np.arange(len(context.ids))
        conditions = replace(context.conditions, window=replace(self._window, review_anchor=None))
        self._context = replace(context, conditions=conditions)
        shared = InventoryParameters.stack([case.parameters.override(opening_stock=0)], self._items)
        self._inputs = build_block_inputs(partition.build_history(), context.calendar, conditions, shared)

    def compute_order(self, step_count: int) -> OrderProposal:
        today, batch = self._window.start, self._build_batch(self._case)
        review, parameters = self._build_review(batch), batch.cases.parameters
        schedule = self._window.build_review_schedule(parameters, self._context.calendar)
        is_order_day = schedule.get_first_review(np.array(today)) == today

        def generate_order(batch: CaseBatch) -> FloatArray:
            review = self._build_review(batch)
            is_reviewed = review.is_reviewed & is_order_day & ~np.isnan(parameters.on_hand)
            return batch.build_order_generator().generate_order(replace(review, is_reviewed=is_reviewed)).quantity

        fractions = np.linspace(0, 1, step_count + 1)[:, None, None]
        options = round_down_to_lots(generate_order(batch) * fractions, parameters, review.is_integer)
        risk = shortage = np.full(options.shape, np.nan)
        total = shortfall = missed_sales = np.full(review.position.shape, np.nan)
        if forecast := batch.forecast:
            all_reviewed = replace(review, is_reviewed=np.ones(review.position.shape, bool))
            risk, shortage = SamplePathPolicy(batch.build_policy_context()).compute_shortage_risk(all_reviewed, options)
            total, missed_sales = (
                forecast.compute_total(today, review.protection),
                forecast.demand_statistics.missed_sales,
            )
            shortfall = _compute_lead_time_shortfall(review, forecast.get_forecast(today))
        return OrderProposal(
            requirement=remove_float_noise(generate_order(self._build_batch(remove_lot_rules(self._case)))[0]),
            options=remove_float_noise(options[:, 0].T),
            stockout_risk=risk[:, 0].T,
            expected_shortage=shortage[:, 0].T,
            position=review.position[0],
            forecast=total[0],
            lead_time_shortfall=shortfall[0],
            missed_sales=missed_sales[0],
            is_order_day=is_order_day[0],
            is_last_order=review.is_last_order[0],
            levels=self.compute_min_max_levels(),
        )

    def compute_min_max_levels(self) -> MinMaxLevels:
        """Find the highest position at which the policy orders, by doubling and then bisection."""
        batch = self._build_batch(_build_level_case(self._case, self._context.calendar, self._window.start))
        generator, review = batch.build_order_generator(), self._build_review(batch)
        review = replace(review, due=np.zeros_like(review.due))

        def compute_order_at(position: FloatArray) -> FloatArray:
            receipts = review.receipts and replace(review.receipts, totals=position[None])
            return generator.generate_order(
                replace(review, on_hand=position, position=position, receipts=receipts)
            ).quantity

        low, high = np.zeros(review.position.shape), np.ones(review.position.shape)
        is_stocked = compute_order_at(low) > 0
        # No stock held today can replace an order for the periods after that stock expires.
        expires_early = review.parameters.planned_shelf_life < review.protection
        is_unbounded = is_stocked & expires_early & (self._case.policy is SamplePathPolicy)
        for _ in range(_MAX_DOUBLINGS):
            if not (orders_at_high := is_stocked & ~is_unbounded & (compute_order_at(high) > 0)).any():
                break
            low, high = np.where(orders_at_high, high, low), np.where(orders_at_high, 2 * high, high)
        is_unbounded |= orders_at_high
        is_stocked &= ~is_unbounded
        while (
            is_open := is_stocked
            & (high - low > np.where(review.is_integer, 1, _RELATIVE_TOLERANCE * np.maximum(high, 1)))
        ).any():
            middle = (low + high) / 2
            orders_at_middle = compute_order_at(middle) > 0
            low = np.where(is_open & orders_at_middle, middle, low)
            high = np.where(is_open & ~orders_at_middle, middle, high)
        # Bisection only approaches a fractional level, so a given one within its last interval is the exact value.
        given = review.parameters.reorder_point
        low = np.where(
            (self._case.policy is MinMaxPolicy) & ~review.is_integer & (low < given) & (given < high), given, low
        )
        top, given = low + compute_order_at(low), review.parameters.order_up_to
        top = np.where((self._case.policy is MinMaxPolicy) & ~np.isnan(given), given, top)
        reorder_point, order_up_to = (
            np.where(is_stocked, remove_float_noise(level), np.nan)[0] for level in (low, top)
        )
        return MinMaxLevels(reorder_point=reorder_point, order_up_to=order_up_to, is_defined=~is_unbounded[0])

    def _build_batch(self, case: Case) -> CaseBatch:
        return CaseBatch(self._context, self._inputs, Case.stack([case], self._items), self._model)

    def _build_review(self, batch: CaseBatch) -> ReviewState:
        simulation = batch.build_simulation(np.nan_to_num(get_initial_net_stock(batch.cases.parameters)))
        simulation.state.receive_deliveries(self._window.start)
        return simulation.build_review(self._window.start)


def _build_level_case(case: Case, calendar: Calendar, today: int) -> Case:
    """Return `case` as an ERP would run it: item by item, with levels that last through a week's longest gap."""
    parameters, review_period = case.parameters, case.parameters.review_period
    if (is_weekly := np.array([bool(day_set.weekdays) for day_set in calendar.day_sets])).any():
        order_days, closed = (
            indices * is_weekly[indices] for indices in (parameters.order_days, parameters.supplier_closed)
        )
        window = SimulationWindow(today, today, today + 7 * int(review_period.max()), today)
        schedule = window.build_review_schedule(
            parameters.override(order_days=order_days, supplier_closed=closed), calendar
        )
        review_period = np.maximum(schedule.cycle.max(axis=0)[schedule.pattern], review_period)
    # Levels are solved with nothing on order, but must allow for what the usual open orders lack. That equals a delay
    # of the missing part by the protection interval, in which the orders are larger by the inverse of the yield.
    mean_yield = np.maximum(1 - parameters.short_chance * parameters.short_share, 1 / MAX_PROTECTION_INTERVAL)
    delay = np.minimum((parameters.lead_time + review_period) / mean_yield, MAX_PROTECTION_INTERVAL)
    rest_after = np.where(
        np.isnan(parameters.rest_after) & (parameters.short_chance > 0) & ~parameters.is_single_period,
        delay,
        parameters.rest_after,
    )
    return remove_joint_constraints(case).override(
        order_days=0, supplier_closed=0, review_period=review_period, rest_after=rest_after
    )


def _compute_lead_time_shortfall(review: ReviewState, forecast: FloatArray) -> FloatArray:
    """Return the most by which `forecast` (step x item) exceeds stock and due deliveries within the lead time."""
    steps, parameters = np.arange(review.parameters.lead_time.max()), review.parameters
    due = review.due[(review.period + steps) % len(review.due)]
    shortfall = (forecast[steps, None] - due).cumsum(axis=0) - (review.position - review.due.sum(axis=0))
    is_active = ~(review.period < parameters.launch) & (review.period <= parameters.discontinued)
    return shortfall.max(axis=0, initial=0, where=(steps[:, None, None] < parameters.lead_time) & is_active)
