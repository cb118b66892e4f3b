"""Rows with a status or transaction type column."""

import pytest

from tests.io.helpers import assert_mentions, get_reported_numbers, get_sales

DEMAND = "sku,t,qty\nA,1,5\nA,2,5\n"


def build_status_csv(header, sale_status, last_status, quantity):
    return f"sku,t,qty,{header}\nA,1,5,{sale_status}\nA,2,5,{sale_status}\nA,2,{quantity},{last_status}\n"


@pytest.mark.parametrize(
    ("header", "sale_status", "last_status", "quantity"),
    [
        ("Type", "Sale", "Purchase receipt", 3),
        ("Entry Type", "Sale", "Purchase", 3),
        ("Movement type", "Issue", "Transfer out", -3),
        ("Movement", "OUT", "IN", 3),
        ("Order status", "Shipped", "Parked", 3),
        ("State", "sale", "exception", 3),
    ],
)
def test_movement_or_unknown_status_stops_until_a_filter_decides(
    read_tables, capture_error, header, sale_status, last_status, quantity
):
    table = build_status_csv(header, sale_status, last_status, quantity)
    assert_mentions(capture_error(table), header, last_status, "--filter")
    assert get_sales(read_tables(table, filters={"demand": f"{header} != {last_status}"})) == {"A": [5, 5]}
    included = {"demand": f"{header} in ({sale_status}, {last_status})"}
    assert get_sales(read_tables(table, filters=included)) == {"A": [5, 5 + quantity]}


@pytest.mark.parametrize(
    ("header", "sale_status", "last_status"),
    [("Invoice type", "Invoice", "Credit note"), ("Order status", "Shipped", "CANCELLED"), ("Status", "", "Refunded")],
)
def test_positive_reversal_is_left_out_and_counted(read_tables, header, sale_status, last_status):
    dataset = read_tables(build_status_csv(header, sale_status, last_status, 3))
    assert (get_sales(dataset), get_reported_numbers(dataset, "excluded_rows")) == ({"A": [5, 5]}, [1])


def test_excluding_one_status_keeps_the_rule_for_the_others(read_tables):
    table = build_status_csv("Status", "Done", "Cancelled", 3) + "A,2,40,Parked\n"
    assert get_sales(read_tables(table, filters={"demand": "Status != Parked"})) == {"A": [5, 5]}


def test_cancelled_sale_is_left_out_with_its_reversal(read_tables):
    table = build_status_csv("Status", "Done", "Cancelled", 3) + "A,2,-3,Cancelled\n"
    assert get_sales(read_tables(table)) == {"A": [5, 5]}


@pytest.mark.parametrize(
    ("header", "sale_status", "last_status", "quantity"),
    [
        ("Type", "Invoice", "Credit note", -3),
        ("Type", "Purchase", "Return", -3),
        ("Type", "Sales receipt", "Invoice", 3),
        ("Type", "Transfer paper", "Receipt rolls", 3),
        ("Type", "Cash", "Transfer", 3),
        ("Order type", "Web", "Purchase order", 3),
        ("Product type", "Wood", "Scrap", 3),
        ("State", "OK", "TX", 3),
        ("State", "IN", "CA", 3),
    ],
)
def test_sales_and_negative_returns_are_summed_under_any_status(
    read_tables, header, sale_status, last_status, quantity
):
    assert get_sales(read_tables(build_status_csv(header, sale_status, last_status, quantity))) == {
        "A": [5, 5 + quantity]
    }


@pytest.mark.parametrize(("table_kind", "quantities"), [("open_orders", [1, 2]), ("recorded_orders", [1, 2, 4])])
def test_cancelled_orders_are_dropped_and_closed_orders_are_not_open(read_tables, table_kind, quantities):
    lines = "sku,ds,qty,PO status\nA,3,1,Open\nA,3,2,Partially received\nA,3,4,Closed - short\nA,3,8,canceled\n"
    dataset = read_tables(DEMAND, **{table_kind: lines})
    assert getattr(dataset, table_kind).quantity.tolist() == quantities
    assert any('"canceled"' in note.text for note in dataset.diagnostics if note.topic == "lapsed_orders")
