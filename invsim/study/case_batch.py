"""Assemble the policy and the simulation for one block of items, and record what they produce."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invsim.arrays import FloatArray, IntArray, TextArray
from invsim.data.calendar import Calendar
from invsim.forecasting.fitting import FittedModel
from invsim.forecasting.rolling_forecast import RollingForecast
from invsim.policies.base import PolicyContext
from invsim.policies.order_generation import OrderGenerator
from invsim.policies.review_schedule import ReviewSchedule
from invsim.simulation.counters import CostRecord, FullRecord
from invsim.simulation.engine import Observer, Simulation
from invsim.simulation.inputs import BlockInputs, InitialConditions, build_opening_pipeline
from invsim.simulation.state import InventoryState
from invsim.simulation.supply import create_supply_model
from invsim.study.cases import Case


@dataclass(frozen=True)
class BlockContext:
    """What all cases of a block share, apart from its demand history."""

    calendar: Calendar
    conditions: InitialConditions
    ids: TextArray
    supplier_index: IntArray
    seed: int


@dataclass(frozen=True)
class CaseBatch:
    """The cases of one block that share a policy and a model, and so one set of forecasts and paths."""

    context: BlockContext
    inputs: BlockInputs
    cases: Case
    """The result of `Case.stack`."""
    model: FittedModel | None

    @cached_property
    def schedule(self) -> ReviewSchedule:
        return self.inputs.window.build_review_schedule(self.cases.parameters, self.context.calendar)

    @cached_property
    def forecast(self) -> RollingForecast | None:
        if self.model is None:
            return None
        steps = self.cases.policy.get_forecast_steps(self.cases.parameters, np.array(self.schedule.max_protection))
        horizon = max(self.schedule.max_protection, int(steps.max()))
        return self.model.build_forecast(self.inputs.history, self.schedule.review_periods, horizon)

    def build_policy_context(self) -> PolicyContext:
        actual_demand = self.inputs.history.sales[: self.inputs.window.stop]
        return PolicyContext(
            parameters=self.cases.parameters,
            schedule=self.schedule,
            periods_per_year=self.context.calendar.periods_per_year,
            model=self.model,
            forecast=self.forecast,
            actual_demand=actual_demand if self.cases.policy.uses_hindsight else None,
            recorded_orders=self.context.conditions.recorded_orders,
            custom_rule=self.cases.custom_rule,
        )

    def build_order_generator(self) -> OrderGenerator:
        policy = self.cases.policy(self.build_policy_context())
        return OrderGenerator(policy, self.cases.parameters, self.context.supplier_index)

    def build_simulation(self, opening_stock: FloatArray) -> Simulation:
        context, parameters = self.context, self.cases.parameters
        due = build_opening_pipeline(context.conditions, parameters, self.schedule)
        supply = create_supply_model(parameters, due, context.ids, context.seed)
        return Simulation(
            self.inputs, self.schedule, InventoryState(parameters, opening_stock, supply, self.inputs), context.ids
        )

    def simulate(self, observer: Observer | None = None) -> InventoryState:
        """Run the whole window, and return the final state."""
        simulation = self.build_simulation(self.inputs.compute_opening_stock(self.cases.parameters))
        simulation.run(self.build_order_generator(), observer)
        return simulation.state


type Recorder[T] = Callable[[CaseBatch], T]
"""Simulates a batch, and returns a dataclass of case x item arrays. One row may stand for all cases."""


def record_costs(batch: CaseBatch, observer: Observer | None = None) -> CostRecord:
    counters, demand = batch.simulate(observer).counters.copy_cost_counters(), batch.inputs.totals
    return CostRecord(counters=counters, demand_units=demand.units[None], period_count=demand.period_count[None])


def record_all(batch: CaseBatch, observer: Observer | None = None) -> FullRecord:
    state, inputs, schedule, demand = batch.simulate(observer), batch.inputs, batch.schedule, batch.inputs.totals
    opening_stock, lead_time = inputs.compute_opening_stock(batch.cases.parameters), batch.cases.parameters.lead_time
    fallback_count = np.zeros(len(inputs.entry_period))
    if forecast := batch.forecast:
        is_active = forecast.origins[:, None] >= np.maximum(inputs.entry_period, inputs.history.first_sale + 1)
        cycle = schedule.cycle[forecast.origins - schedule.start][:, schedule.pattern[0]]
        fallback_count += (is_active & (cycle > 0) & (forecast.covered_steps < lead_time[0] + cycle)).sum(axis=0)
    return FullRecord(
        counters=state.counters,
        demand_units=demand.units[None],
        period_count=demand.period_count[None],
        demand_squares=demand.squares[None],
        demand_before_entry=demand.units_before_entry[None],
        opening_stock=opening_stock,
        closing_stock=state.on_hand,
        demand_covered_by_opening_stock=np.clip(opening_stock - demand.warmup_units, 0, demand.units),
        entry_period=inputs.entry_period[None].astype(float),
        first_scored_period=inputs.first_scored_period[None].astype(float),
        first_arrival_period=(schedule.get_first_review(inputs.entry_period) + lead_time).astype(float),
        fallback_review_count=fallback_count[None],
    )
