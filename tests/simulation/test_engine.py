"""`Simulation` on hand-built inputs, against hand calculations."""

import numpy as np
import pytest

from invsim.data.dataset import OrderLines
from invsim.policies.classical import NoOrderPolicy
from invsim.policies.custom import CustomPolicy
from invsim.simulation.supply import compute_lead_time_cdf
from tests.simulation.helpers import get_counters, simulate


def build_open_order(period, quantity):
    return OrderLines(np.array([0]), np.array([period]), np.array([quantity], float))


def test_review_follows_receipts_and_precedes_demand():
    reviews = []

    class RecordingRule:
        def need(self, review):
            reviews.append((review.on_hand.item(), review.position.item(), review.observed.ravel().tolist()))
            return 2

    trace, _ = simulate([1, 4, 3], CustomPolicy, RecordingRule(), lead_time=2, opening_stock=9)
    assert reviews == [(9, 9, []), (8, 10, [1]), (6, 8, [1, 4])]
    assert trace["on_hand"] == [8, 4, 3]


def test_lost_sales_trace_and_counters():
    trace, state = simulate([4, 3, 6, 0, 2], lead_time=2, order_up_to=8, opening_stock=5)
    assert trace["ordered"] == [3, 4, 1, 3, 0]
    assert trace["received"] == [0, 0, 3, 4, 1]
    assert trace["shortage"] == [0, 2, 3, 0, 0]
    assert trace["on_hand"] == [1, 0, 0, 4, 3]
    assert trace["on_order"] == [3, 7, 5, 4, 3]
    assert get_counters(state) == {
        "on_hand_unit_periods": 8,
        "shortage_units": 5,
        "stockout_periods": 2,
        "order_count": 4,
        "ordered_units": 11,
        "ordered_squares": 9 + 16 + 1 + 9,
        # Cycles are counted from the first arrival, in period 2.
        "cycle_count": 3,
        "short_cycle_count": 1,
    }


def test_receipts_serve_backlog_before_new_demand():
    trace, state = simulate([7, 1, 1, 1], lead_time=2, order_up_to=5, opening_stock=5, backorder=True)
    assert trace["ordered"] == [0, 7, 1, 1]
    assert trace["backlog"] == [2, 3, 4, 0]
    assert trace["shortage"] == [2, 1, 1, 0]
    assert trace["on_hand"] == [0, 0, 0, 2]
    assert get_counters(state)["backlog_unit_periods"] == 9


def test_order_with_zero_lead_time_arrives_before_demand():
    # The open order of 1 counts in the position, and is received in period 1 together with that period's order.
    trace, _ = simulate([2, 5], order_up_to=4, opening_stock=0, open_orders=build_open_order(1, 1))
    assert trace["ordered"] == [3, 2]
    assert trace["received"] == [3, 1 + 2]
    assert trace["shortage"] == [0, 1]
    assert trace["on_order"] == [1, 0]


def test_orders_are_placed_only_in_review_periods():
    trace, state = simulate([1, 1, 1, 9, 1], review_period=2, order_up_to=5, opening_stock=4)
    assert trace["ordered"] == [1, 0, 2, 0, 5]
    # The cycle that starts in period 4 is incomplete.
    assert (state.counters.cycle_count.item(), state.counters.short_cycle_count.item()) == (2, 1)


def test_warmup_changes_state_but_not_counters():
    trace, state = simulate([9, 1], score_start=1, order_up_to=3, opening_stock=0)
    assert trace["shortage"] == [6, 0]
    expected = {"on_hand_unit_periods": 2, "order_count": 1, "ordered_units": 3, "ordered_squares": 9, "cycle_count": 1}
    assert get_counters(state) == expected


def test_moq_order_count_excludes_larger_orders():
    trace, state = simulate([9, 0], order_up_to=9, opening_stock=8, moq=4)
    assert trace["ordered"] == [4, 6]
    assert state.counters.moq_order_count.item() == 1


def test_stock_is_issued_fifo_and_expires_before_it_is_counted():
    trace, state = simulate([1] * 5, NoOrderPolicy, open_orders=build_open_order(1, 4), opening_stock=5, shelf_life=3)
    assert trace["expired"] == [0, 0, 2, 3, 0]
    assert trace["on_hand"] == [4, 7, 4, 0, 0]
    assert (state.counters.expired_units.item(), state.counters.on_hand_unit_periods.item()) == (5, 15)


def test_discontinued_item_is_not_ordered_and_its_position_is_leftover():
    trace, state = simulate([1] * 3, lead_time=4, order_up_to=9, opening_stock=5, discontinued=1)
    assert trace["ordered"] == [4, 1, 0]
    assert state.counters.leftover_units.item() == 2 + 5


@pytest.mark.parametrize(
    ("rest_after", "received", "cancelled"), [(np.nan, [0, 7, 0, 0], [0, 3, 0, 0]), (2, [0, 7, 0, 3], [0] * 4)]
)
def test_short_delivery_remainder_is_cancelled_or_delayed(rest_after, received, cancelled):
    supply = {"lead_time": 1, "short_chance": 1, "short_share": 0.3, "rest_after": rest_after}
    trace, state = simulate([0] * 4, reorder_point=0, order_up_to=10, opening_stock=0, **supply)
    assert (trace["received"], trace["cancelled"]) == (received, cancelled)
    assert (state.on_order.item(), state.counters.late_order_count.item()) == (0, 1)


@pytest.mark.parametrize("sd", [0, 1.5])
def test_lead_time_distribution_has_given_mean_and_sd(sd):
    probabilities = np.diff(compute_lead_time_cdf(np.array([4]), np.array([sd], float))[0], prepend=0)
    periods = np.arange(len(probabilities))
    assert probabilities @ periods == pytest.approx(4, abs=0.005)
    assert np.sqrt(probabilities @ (periods - 4) ** 2) == pytest.approx(sd, abs=0.005)
