"""The SimPy processes for deliveries, reviews, demand and counting. Each event updates a whole block."""

from collections.abc import Callable, Generator
from enum import IntEnum

import numpy as np
import simpy

from invsim.arrays import TextArray
from invsim.policies.order_generation import OrderGenerator
from invsim.policies.review import ReviewState
from invsim.policies.review_schedule import ReviewSchedule
from invsim.simulation.inputs import BlockInputs
from invsim.simulation.review_cycles import ReviewCycleTracker
from invsim.simulation.state import InventoryState

type Observer = Callable[[int, InventoryState], None]
"""Called at the end of each period, with the period and the state."""


class Phase(IntEnum):
    """The order of events within a period. Each has a separate tick, so the order of scheduling has no effect."""

    RECEIVE = 0
    REVIEW = 1
    RECEIVE_SAME_PERIOD = 2
    SERVE = 3
    CLOSE = 4


_TICKS_PER_PERIOD = len(Phase)


class Simulation:
    """Simulates one block of cases and items over `inputs.window`, updating `state` in place."""

    def __init__(self, inputs: BlockInputs, schedule: ReviewSchedule, state: InventoryState, ids: TextArray) -> None:
        self._inputs, self._schedule, self.state, self._ids = inputs, schedule, state, ids
        self._cycles, self._periods = ReviewCycleTracker(inputs, schedule, state), inputs.window.periods
        self._environment = simpy.Environment(inputs.window.start * _TICKS_PER_PERIOD)
        due, start = state.supply.due, inputs.window.start
        self._last_opening_arrival = np.full(due.shape[1:], start)
        for period in range(start + 1, start + len(due)):
            self._last_opening_arrival[due[period % len(due)] > 0] = period
        self._opening_pipeline_stop = int(self._last_opening_arrival.max())

    def run(self, generator: OrderGenerator, observer: Observer | None = None) -> None:
        self._environment.process(self._receive_deliveries())
        self._environment.process(self._place_orders(generator))
        self._environment.process(self._serve_demand())
        self._environment.process(self._close_periods(observer))
        self._environment.run()

    def build_review(self, period: int) -> ReviewState:
        """Return all the information that a policy may use in `period`."""
        return ReviewState(
            period=period,
            ids=self._ids,
            observed=self._inputs.history.observed[:period],
            parameters=self.state.parameters,
            schedule=self._schedule,
            is_reviewed=self._cycles.get_review_mask(period),
            is_integer=period < self._inputs.integer_until,
            on_hand=self.state.on_hand,
            position=self.state.position,
            due=self.state.supply.due,
            receipts=self.state.expiry.receipts if self.state.expiry else None,
            has_open_orders=period < self._last_opening_arrival if period < self._opening_pipeline_stop else None,
        )

    def _wait_until(self, period: int, phase: Phase) -> simpy.Event:
        return self._environment.timeout(period * _TICKS_PER_PERIOD + phase - self._environment.now)

    def _receive_deliveries(self) -> Generator[simpy.Event]:
        for period in self._periods:
            yield self._wait_until(period, Phase.RECEIVE)
            self.state.receive_deliveries(period)
            if self.state.supply.can_deliver_same_period:
                yield self._wait_until(period, Phase.RECEIVE_SAME_PERIOD)
                self.state.receive_deliveries(period, is_repeat=True)

    def _place_orders(self, generator: OrderGenerator) -> Generator[simpy.Event]:
        for period in self._schedule.review_periods.tolist() if generator.policy.applies_constraints else self._periods:
            yield self._wait_until(period, Phase.REVIEW)
            review, is_scored = self.build_review(period), self._inputs.is_scored[period - self._periods.start]
            self.state.place_order(period, generator.generate_order(review), review.is_integer, is_scored)

    def _serve_demand(self) -> Generator[simpy.Event]:
        for period, demand in zip(self._periods, self._inputs.demand, strict=True):
            yield self._wait_until(period, Phase.SERVE)
            self.state.serve_demand(demand)

    def _close_periods(self, observer: Observer | None) -> Generator[simpy.Event]:
        for period, is_scored in zip(self._periods, self._inputs.is_scored, strict=True):
            yield self._wait_until(period, Phase.CLOSE)
            self.state.close_period(period, is_scored)
            self._cycles.count_cycles(period, is_scored)
            if period == self._periods[-1]:
                self.state.count_leftovers(period)
            if observer:
                observer(period, self.state)
