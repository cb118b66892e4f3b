"""The review periods of each case and item, and the intervals between them."""

from dataclasses import dataclass

import numpy as np

from invsim.arrays import BoolArray, IntArray
from invsim.data.calendar import Calendar
from invsim.policies.parameters import MAX_PROTECTION_INTERVAL, InventoryParameters


@dataclass(frozen=True)
class ReviewSchedule:
    """A pattern is a distinct lead time and review calendar. Tables are period x pattern, from period `start`."""

    start: int
    pattern: IntArray
    """Case x item."""
    lead_time: IntArray
    """Per pattern."""
    cycle: IntArray
    """Periods from a review to the next; 0 in a period without a review."""
    is_last: BoolArray
    """Marks a single purchase, and the last review of a discontinued item. Its cycle is all the remaining demand."""
    next_review: IntArray
    """The first review in or after each period."""
    is_regular: bool
    """Whether every cycle equals `review_period`."""

    @staticmethod
    def from_parameters(
        parameters: InventoryParameters, calendar: Calendar, periods: range, score_start: int, anchor: int | None
    ) -> ReviewSchedule:
        """Review every `review_period` in phase with `anchor`, or on `order_days`, except during `supplier_closed`.

        A single purchase is placed on the last order day from which it arrives by `score_start`. The last order of a
        discontinued item covers the demand up to `sell_until`, by default the last of `periods`. `anchor=None` adds a
        review in the first of `periods`.
        """
        start, horizon_stop = periods.start, periods.stop + MAX_PROTECTION_INTERVAL + 1
        settings = parameters.get_schedule_settings()
        # These are offsets from the period before `start`. A `sell_until` of 0 is the default.
        ends = np.minimum(parameters.discontinued, horizon_stop), np.nan_to_num(parameters.sell_until, nan=start - 1)
        settings += tuple((end - start + 1).clip(0, horizon_stop - start + 1).astype(np.int64) for end in ends)
        key = np.ravel_multi_index(settings, [int(values.max()) + 1 for values in settings])
        _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
        by_pattern = np.array([each.ravel()[first] for each in settings])
        lead_time, review_period, order_days, closed, is_single, last_order, last_sale = by_pattern

        horizon = np.arange(start, horizon_stop)[:, None]
        is_in_phase = ((horizon - (start if anchor is None else anchor)) % review_period == 0) | (is_single > 0)
        is_review = np.where(order_days > 0, calendar.build_day_mask(order_days, horizon[:, 0]), is_in_phase)
        is_review &= ~calendar.build_day_mask(closed, horizon[:, 0])
        is_review[0] |= anchor is None
        deadline = np.maximum(score_start - lead_time, start)
        purchase = np.where(is_review & (horizon <= deadline), horizon, start - 1).max(axis=0)
        is_review = np.where(is_single, horizon == purchase, is_review)
        next_review = np.minimum.accumulate(np.where(is_review, horizon, horizon_stop)[::-1], axis=0)[::-1]

        current, following, is_review = (values[: len(periods)] for values in (horizon, next_review[1:], is_review))
        # After the last listed order date, `review_period` is the only estimate of the interval.
        interval = np.where(following < horizon_stop, following - current, review_period)
        is_last = is_review & (current < start + last_order) & (following >= start + last_order)
        remaining = np.where(last_sale > 0, start + last_sale, periods.stop) - current - lead_time
        interval = np.where(is_last, np.maximum(remaining, interval), interval)
        interval = np.where(is_single, review_period + deadline - current, interval)
        interval = np.where(last_sale > 0, np.minimum(interval, np.maximum(remaining, 1)), interval)
        cycle = np.minimum(interval, MAX_PROTECTION_INTERVAL - lead_time) * is_review
        is_regular = not (order_days.any() or closed.any() or is_last.any())
        is_last |= is_review & (is_single > 0)
        return ReviewSchedule(start, pattern.reshape(key.shape), lead_time, cycle, is_last, next_review, is_regular)

    @property
    def stop(self) -> int:
        return self.start + len(self.cycle)

    @property
    def review_periods(self) -> IntArray:
        """The periods in which any pattern has a review."""
        return self.start + np.flatnonzero(self.cycle.any(axis=1))

    @property
    def max_protection(self) -> int:
        return int((self.lead_time + self.cycle.max(axis=0, initial=1)).max())

    def get_first_review(self, earliest: IntArray) -> IntArray:
        """Return the first review in or after period `earliest`, per case and item."""
        index = np.clip(earliest - self.start, 0, len(self.next_review) - 1)
        return np.maximum(self.next_review[index, self.pattern], earliest)

    def find_cycle_ends(self) -> BoolArray:
        """Return period x pattern: whether the period is the last of a review's arrival cycle."""
        review, pattern = np.nonzero(self.cycle)
        last = review + self.lead_time[pattern] + self.cycle[review, pattern] - 1
        is_end = np.zeros(self.cycle.shape, bool)
        is_end[last[last < len(is_end)], pattern[last < len(is_end)]] = True
        return is_end
