import numpy as np
import pytest

from invsim.study.supply_estimation import apply_deliveries
from tests.io.helpers import get_diagnostic

DEMAND = "sku,date,qty\nA,2024-01-01,1\nB,2024-01-08,1\n"


@pytest.fixture
def estimate_supply(read_tables):
    """Return a function like `read_tables` that applies the deliveries of the first `cutoff` weeks of 2024."""
    return lambda demand, cutoff=52, **tables: apply_deliveries(read_tables(demand, **tables), cutoff)


def build_deliveries_csv(headers, *lines):
    """Return a CSV with `lines` for item A in each of three months. In a line, {0} is the year and month."""
    return f"sku,{headers}\n" + "".join(f"A,{line.format(f'2024-0{month}')}\n" for month in (1, 3, 4) for line in lines)


@pytest.mark.parametrize("actual", ["GR Date", "Actual Delivery Date", "Date Received"])
def test_actual_arrival_takes_precedence_over_promised_date(estimate_supply, actual):
    table = build_deliveries_csv(f"Date Ordered,Delivery Date,{actual}", "{0}-01,{0}-15,{0}-29")
    assert estimate_supply(DEMAND, deliveries=table).item_parameters["lead_time"][0] == 4


@pytest.mark.parametrize("units", ["Order Qty,Received Qty", "Qty Ordered,Qty Delivered", "Ordered,Received"])
def test_short_deliveries_are_read_under_header_aliases(estimate_supply, units):
    parameters = estimate_supply(
        DEMAND, deliveries=build_deliveries_csv(f"Order Date,Receipt Date,{units}", "{0}-01,{0}-15,100,80")
    ).item_parameters
    assert (parameters["short_chance"][0], parameters["short_share"][0]) == pytest.approx((1, 0.2))


def test_split_shipments_form_one_order_with_rest_after(estimate_supply):
    table = build_deliveries_csv(
        "placed,received,qty ordered,qty received", "{0}-01,{0}-08,100,60", "{0}-01,{0}-29,100,40"
    )
    parameters = estimate_supply(DEMAND, deliveries=table).item_parameters
    assert [parameters[name][0] for name in ("lead_time", "short_share", "rest_after")] == pytest.approx([1, 0.4, 3])


@pytest.mark.parametrize("dates", ["2024-02-01,2025-02-15", "2024-02-01,9999-12-31", "1900-01-01,2024-02-15"])
def test_mistyped_year_is_excluded_from_lead_time(estimate_supply, dates):
    dataset = estimate_supply(
        DEMAND, deliveries=build_deliveries_csv("placed,received", "{0}-01,{0}-15") + f"A,{dates}\n"
    )
    assert dataset.item_parameters["lead_time"][0] == 2
    assert "row 5" in get_diagnostic(dataset, "stray_deliveries").text


def test_lead_time_is_pooled_only_within_supplier(estimate_supply):
    table = build_deliveries_csv("placed,received", "{0}-01,{0}-15")
    assert np.isnan(estimate_supply(DEMAND, deliveries=table).item_parameters["lead_time"][1])
    dataset = estimate_supply(DEMAND, deliveries=table, items="sku,supplier\nA,Acme\nB,Acme\n")
    assert dataset.item_parameters["lead_time"].tolist() == [2, 2]
    assert get_diagnostic(dataset, "measured_lead_time").items == ("A", "B")


def test_either_date_column_determines_date_order(estimate_supply):
    table = "sku,placed,received\n" + "".join(f"A,01/0{day}/2024,01/1{day + 4}/2024\n" for day in (2, 3, 4))
    assert estimate_supply(DEMAND, deliveries=table).item_parameters["lead_time"][0] == 2


def test_deliveries_received_from_the_cutoff_on_are_excluded(estimate_supply):
    # The late line is placed in week 17 and received in week 26.
    table = build_deliveries_csv("placed,received", "{0}-01,{0}-15") + "A,2024-04-29,2024-07-01\n"
    lead_times = [
        estimate_supply(DEMAND, cutoff, deliveries=table).item_parameters["lead_time"][0] for cutoff in (26, 27)
    ]
    assert lead_times == [2, 4]
