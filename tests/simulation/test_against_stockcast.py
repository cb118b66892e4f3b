"""The ledger against stockcast, an independent simulator with the same order of events."""

import numpy as np
import pandas as pd
import pytest
from stockcast.core import (
    InventoryStateDataFrame,
    MaximumOrderQuantity,
    MinimumOrderQuantity,
    OrderMultiple,
    ShelfLife,
    ShelfSpaceLimit,
    SimulationEngine,
)
from stockcast.policies import ReorderPointPolicy

import invsim
from tests import tables

pytestmark = pytest.mark.slow

FIRST_DAY = pd.Timestamp("2024-01-01")
STOCKCAST_COLUMNS = {
    "received": "received_units",
    "ordered": "order_quantity",
    "demand": "demand",
    "filled": "fulfilled_units",
    "short": "shortage_units",
    "on_hand": "ending_on_hand",
    "backlog": "backorders_end",
    "on_order": "on_order_end",
}


def build_ledgers(settings, constraints=(), processes=(), opening_stock=10):
    """Return the ledgers of invsim and stockcast under min/max levels of 8 and 15."""
    demand = tables.build_demand(3 * tables.generate_sales(seed=settings["lead_time"], periods=40, width=6))
    demand["ds"] = FIRST_DAY + pd.to_timedelta(demand["ds"], unit="D")
    levels = {"reorder_point": 8, "order_up_to": 15, "opening_stock": opening_stock}
    actual = invsim.run(demand, start=FIRST_DAY, warmup=0, rule="min_max", **levels, **settings).ledger()
    assert actual["short"].sum() > 0

    initial_stock = pd.DataFrame(
        {"unique_id": tables.build_ids(6), "date": pd.Timestamp("2023-12-31"), "on_hand": opening_stock}
    )
    backorders = settings["shortage"] == "backorder"
    policy = ReorderPointPolicy(settings["lead_time"], settings["review_period"], freq="D", allow_backorders=backorders)
    expected = SimulationEngine().run(
        policy.fit(reorder_point=8, order_up_to_level=15),
        demand.rename(columns={"ds": "date"}),
        InventoryStateDataFrame.from_observed(initial_stock),
        order_constraints=list(constraints) or None,
        processes=list(processes) or None,
    )
    expected = expected.to_event_frame().sort_values(["unique_id", "date"], ignore_index=True)
    return actual, expected.rename(columns={column: name for name, column in STOCKCAST_COLUMNS.items()})


@pytest.mark.parametrize("shortage", ["lost", "backorder"])
@pytest.mark.parametrize(
    ("lead_time", "review", "moq", "pack"), [(0, 1, 0, 1), (2, 1, 0, 1), (0, 3, 0, 1), (5, 2, 20, 6), (1, 4, 7, 5)]
)
def test_ledger_matches_stockcast(shortage, lead_time, review, moq, pack):
    settings = {"lead_time": lead_time, "review_period": review, "moq": moq, "case_pack": pack, "shortage": shortage}
    actual, expected = build_ledgers(
        settings, [MinimumOrderQuantity(moq, mode="adjust"), OrderMultiple(pack, mode="adjust")]
    )
    np.testing.assert_array_equal(actual[list(STOCKCAST_COLUMNS)], expected[list(STOCKCAST_COLUMNS)])


def test_limits_match_stockcast():
    # Under backorders stockcast ignores the backlog in its stock limit, so only lost sales are comparable.
    settings = {"lead_time": 2, "review_period": 1, "shortage": "lost", "max_order": 9, "max_stock": 13}
    actual, expected = build_ledgers(
        settings, [MaximumOrderQuantity(9, mode="adjust"), ShelfSpaceLimit(13, mode="adjust")]
    )
    np.testing.assert_array_equal(actual[list(STOCKCAST_COLUMNS)], expected[list(STOCKCAST_COLUMNS)])


@pytest.mark.parametrize("shortage", ["lost", "backorder"])
@pytest.mark.parametrize(("lead_time", "shelf_life"), [(0, 1), (1, 2), (3, 5)])
def test_expiry_matches_stockcast(shortage, lead_time, shelf_life):
    lots = pd.DataFrame({"unique_id": tables.build_ids(6), "received_date": pd.Timestamp("2023-12-31"), "quantity": 0})[
        :0
    ]
    settings = {"lead_time": lead_time, "review_period": 1, "shortage": shortage, "shelf_life": shelf_life}
    actual, expected = build_ledgers(settings, processes=[ShelfLife(shelf_life, lots)], opening_stock=0)
    flows = ["received", "ordered", "filled", "short", "backlog"]
    np.testing.assert_array_equal(actual[flows], expected[flows])
    # stockcast expires a lot at the start of the period after its last, and invsim at the end of its last period.
    assert actual["expired"].sum() > 0
    np.testing.assert_array_equal(actual["on_hand"] + actual["expired"], expected["on_hand"])
    np.testing.assert_array_equal(actual.groupby("unique_id")["expired"].shift(fill_value=0), expected["expired_units"])
