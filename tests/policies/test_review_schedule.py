"""`ReviewSchedule`, against hand calculations."""

import numpy as np
import pytest

from invsim.config.days import parse_day_set
from invsim.data.calendar import Calendar
from invsim.policies.review_schedule import ReviewSchedule
from tests.policies.helpers import build_parameters


def build_schedule(anchor=0, score_start=0, **settings):
    """Return the schedule for the 8 days from Monday, 1 January 2024."""
    calendar = Calendar("day", np.datetime64("2024-01-01"), 8)
    for name in settings.keys() & {"order_days", "supplier_closed"}:
        settings[name] = calendar.register_day_set(parse_day_set(settings[name]))
    return ReviewSchedule.from_parameters(build_parameters(**settings), calendar, range(8), score_start, anchor)


@pytest.mark.parametrize(
    ("settings", "expected", "is_regular"),
    [
        ({"review_period": 3}, [3, 0, 0, 3, 0, 0, 3, 0], True),
        ({"review_period": 3, "anchor": 10}, [0, 3, 0, 0, 3, 0, 0, 3], True),
        ({"order_days": "mon fri"}, [4, 0, 0, 0, 3, 0, 0, 4], False),
        ({"order_days": "wed", "anchor": None}, [2, 0, 7, 0, 0, 0, 0, 0], False),
        ({"order_days": "2024-01-02 2024-01-04", "review_period": 5}, [0, 2, 0, 5, 0, 0, 0, 0], False),
        ({"supplier_closed": "2024-01-03..2024-01-05"}, [1, 4, 0, 0, 0, 1, 1, 1], False),
        (
            {"is_single_period": True, "review_period": 3, "lead_time": 2, "score_start": 5},
            [0, 0, 0, 3] + [0] * 4,
            True,
        ),
    ],
)
def test_cycle_is_interval_to_next_review(settings, expected, is_regular):
    schedule = build_schedule(**settings)
    assert schedule.cycle[:, 0].tolist() == expected
    assert schedule.review_periods.tolist() == np.flatnonzero(expected).tolist()
    assert schedule.is_regular == is_regular


def test_items_with_equal_settings_share_pattern():
    schedule = build_schedule(item_count=3, lead_time=[4, 1, 4], review_period=[2, 3, 2])
    assert schedule.pattern[0, 0] == schedule.pattern[0, 2] != schedule.pattern[0, 1]
    assert schedule.lead_time[schedule.pattern].tolist() == [[4, 1, 4]]
    assert schedule.review_periods.tolist() == [0, 2, 3, 4, 6]
    assert schedule.max_protection == 6


def test_first_review_is_in_or_after_earliest_period():
    schedule = build_schedule(item_count=4, review_period=3)
    assert schedule.get_first_review(np.array([-2, 1, 3, 7])).tolist() == [[0, 3, 3, 9]]


def test_cycle_ends_in_period_before_next_arrival():
    # Reviews in periods 0, 3 and 6 arrive in periods 2, 5 and 8.
    assert np.flatnonzero(build_schedule(lead_time=2, review_period=3).find_cycle_ends()).tolist() == [4, 7]
