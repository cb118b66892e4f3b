"""Which cases and items are reviewed in a period, and the cycle counts for the cycle service level."""

from bisect import bisect_right
from functools import lru_cache

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.jit import kernel
from invsim.policies.review_schedule import ReviewSchedule
from invsim.simulation.inputs import BlockInputs
from invsim.simulation.state import InventoryState


class ReviewCycleTracker:
    """A cycle lasts from the arrival of one review's order to the next. Call each method with ascending periods."""

    def __init__(self, inputs: BlockInputs, schedule: ReviewSchedule, state: InventoryState) -> None:
        parameters, self._state, self._start = state.parameters, state, schedule.start
        self._is_review, self._is_end = schedule.cycle > 0, schedule.find_cycle_ends()
        # Few distinct pattern masks occur, and expanding one to case x item is the slow step.
        self._expand_mask = lru_cache(32)(lambda mask: np.frombuffer(mask, bool)[schedule.pattern])
        launch = np.where(inputs.history.first_sale >= self._start, parameters.launch, np.nan)
        self._first_active, self._last_active = np.fmax(inputs.entry_period, launch), parameters.discontinued
        self._change_periods = np.union1d(self._first_active, self._last_active + 1).tolist()
        self._is_active = np.zeros(launch.shape, bool)
        # A partial cycle would bias the cycle service level upward, so counting starts with the first complete one.
        earliest = np.maximum(inputs.entry_period, inputs.first_scored_period - parameters.lead_time)
        self._first_period = (schedule.get_first_review(earliest) + parameters.lead_time).astype(np.int32)
        self._is_counted, self._has_stockout = np.zeros((2, *launch.shape), bool)

    def get_review_mask(self, period: int) -> BoolArray:
        """Return where an order may be placed in `period`."""
        if change_count := bisect_right(self._change_periods, period):
            del self._change_periods[:change_count]
            self._is_active = (self._first_active <= period) & (period <= self._last_active)
        return self._expand_mask(self._is_review[period - self._start].tobytes()) & self._is_active

    def count_cycles(self, period: int, is_scored: BoolArray) -> None:
        is_end, state = self._is_end[period - self._start].tobytes(), self._state
        cycles = self._is_counted, self._has_stockout, state.counters.cycle_count, state.counters.short_cycle_count
        inputs = self._first_period, is_scored, state.is_stockout, self._expand_mask(is_end), any(is_end)
        _count_cycles(period, *inputs, *cycles)


@kernel
def _count_cycles(
    period: int,
    first_period: IntArray,
    is_scored: BoolArray,
    is_stockout: BoolArray,
    is_end: BoolArray,
    has_end: bool,
    is_counted: BoolArray,
    has_stockout: BoolArray,
    total_count: FloatArray,
    short_count: FloatArray,
) -> None:
    """`is_stockout` describes the current period; `is_counted` and `has_stockout` accumulate over the current cycle."""
    for case in range(is_end.shape[0]):
        for item in range(is_end.shape[1]):
            is_period_counted = (period >= first_period[case, item]) & is_scored[item]
            is_counted[case, item] |= is_period_counted
            has_stockout[case, item] |= is_period_counted & is_stockout[case, item]
        for item in range(is_end.shape[1] if has_end else 0):
            total_count[case, item] += 1.0 if is_counted[case, item] & is_end[case, item] else 0.0
            short_count[case, item] += 1.0 if has_stockout[case, item] & is_end[case, item] else 0.0
            is_counted[case, item] &= ~is_end[case, item]
            has_stockout[case, item] &= ~is_end[case, item]
