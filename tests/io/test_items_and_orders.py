import numpy as np
import pandas as pd
import pytest

from tests.io.helpers import assert_mentions, get_diagnostic, get_sales

WEEKLY_DEMAND = "sku,2024-01-01,2024-01-08\n007,1,2\nB,3,4\n"


@pytest.mark.parametrize(
    ("header", "texts", "setting", "expected"),
    [
        ("lead_time", ["2", "14 days"], "lead_time", [2, 2]),
        ("lead_time_days", ["14", "1 week"], "lead_time", [2, 1]),
        ("Lead time (weeks)", ["1,5", ""], "lead_time", [1.5, np.nan]),
        ("LeadTime", ["n/a", "3"], "lead_time", [np.nan, 3]),
        ("Days of cover", ["21", "7"], "cover", [3, 1]),
        ("Min", ["-1", "5"], "reorder_point", [-1, 5]),
        ("MAX", ["1.200,5", "5"], "order_up_to", [1200.5, 5]),
        ("pack size", ["12", "0,5"], "case_pack", [12, 0.5]),
        ("cost", ["€ 1.234,50", "2,40 EUR"], "unit_cost", [1234.5, 2.4]),
        ("Price (USD)", ["$1,234.50", "3"], "price", [1234.5, 3]),
        ("Margin %", ["30", "0,5"], "margin", [0.3, 0.005]),
        ("Margin %", ["0,3", "0,5"], "margin", [0.3, 0.5]),
        ("service level", ["95", "0.9"], "service_level", [0.95, 0.9]),
        ("service_level", ["97,5 %", "Auto"], "service_level", [0.975, np.nan]),
        ("shortage", ["Lost", "backorder"], "shortage", [0, 1]),
        ("Launch date", ["", "24.01.2024"], "launch", [np.nan, 3]),
    ],
)
def test_settings_are_read_under_aliases_and_units(read_tables, header, texts, setting, expected):
    dataset = read_tables(WEEKLY_DEMAND, items=f"Item;{header}\nB;{texts[1]}\n007;{texts[0]}\n")
    assert dataset.item_parameters.keys() - {"service_level_mode"} == {setting}
    np.testing.assert_allclose(dataset.item_parameters[setting], expected)


@pytest.mark.parametrize(
    ("header", "text", "facts"),
    [
        ("lead_time", "soon", ["items.csv", "row 3", "lead_time", "soon"]),
        ("lead_time", "-1", ["row 3", "lead_time", "-1"]),
        ("lead_time", "2-3 weeks", ["row 3"]),
        ("moq", "inf", ["row 3"]),
        ("moq", "$5", ["row 3"]),
        ("price", "(5)", ["row 3", "price", "-5"]),
        ("service_level", "-5", ["row 3"]),
        ("margin", "30", ["row 3"]),
        ("lead_tme", "2", ["lead_tme", '"lead_time"']),
        ("Lead time (working days)", "2", ["calendar days", "lead_time_days"]),
        ("MOQ (cases)", "2", ['"moq"', "single units"]),
        ("holding cost per year", "2", ['"holding_cost"', "period"]),
        ("target_fill_rate", "0.9", ["--target-fill-rate"]),
    ],
)
def test_invalid_value_or_similar_header_is_rejected(capture_error, header, text, facts):
    assert_mentions(capture_error(WEEKLY_DEMAND, items=f"sku,{header}\n007,0.5\nB,{text}\n"), *facts)


@pytest.mark.parametrize(
    ("items", "facts"),
    [
        ("sku,cost,unit_cost\nB,1,1\n", ['"cost"', '"unit_cost"']),
        ("sku,cost_ratio,shortage_cost\n007,2,\nB,2,5\n", ['"B"', "cost_ratio", "shortage_cost"]),
        ("sku,moq\nB,1\n007,1\nB,2\n", ["row 4", '"B"', "moq"]),
        ("sku,price\nB,$1\n007,€1\n", ["row 3", "€1", "currency"]),
        ("sku,moq\n7,1\n", ['"7"', '"007"']),
        ("sku,opening_stock\nX,1\n", ['"X"', '"007"']),
        (pd.DataFrame({"sku": ["007", "B"], "moq": [1, np.inf]}), ["row 2", "moq", "inf"]),
    ],
)
def test_inconsistent_items_table_is_rejected(capture_error, items, facts):
    assert_mentions(capture_error(WEEKLY_DEMAND, items=items), *facts)


def test_other_columns_become_attributes_and_similar_header_is_flagged(read_tables):
    dataset = read_tables(
        WEEKLY_DEMAND, items="sku,Product name,Vendor,ABC Class,Price band\nB,Lids,Acme,A,low\nB,Lids,Acme,A,low\n"
    )
    assert {name: list(texts) for name, texts in dataset.item_attributes.items()} == {
        "description": ["", "Lids"],
        "supplier": ["", "Acme"],
        "abc_class": ["", "A"],
        "price_band": ["", "low"],
    }
    assert "Price band" in get_diagnostic(dataset, "near_setting").text
    assert get_diagnostic(dataset, "items_without_row").items == ("007",)


def test_item_without_demand_is_added_only_with_stock_or_launch(read_tables):
    dataset = read_tables(WEEKLY_DEMAND, items="sku,moq,on_hand\nB,1,\nA,2,0\nZ,3,\nTotal,6,9\n")
    assert get_sales(dataset) == {"007": [1, 2], "A": [0, 0], "B": [3, 4]}
    np.testing.assert_array_equal(dataset.item_parameters["moq"], [np.nan, 2, 1])
    assert (get_diagnostic(dataset, "new_items").items, get_diagnostic(dataset, "unmatched_ids").items) == (
        ("A",),
        ("Z",),
    )


def test_numeric_frame_ids_join_text_ids(read_tables):
    items = pd.DataFrame({"unique_id": [2.0, 1.0], "lead_time": pd.to_timedelta([14, None], "D"), "price": [0.1, None]})
    parameters = read_tables("sku,1,2\n1,1,1\n2,1,1\n", items=items).item_parameters
    np.testing.assert_array_equal([parameters["lead_time"], parameters["price"]], [[np.nan, 2], [np.nan, 0.1]])


@pytest.mark.parametrize(
    ("items", "moq"),
    [
        ("product,store,moq\n7,0,1\n7,1,2\n8,1,3\n", [1, 2, 3]),
        ("unique_id,moq\n0_7,1\n1_7,2\n1_8,3\n", [1, 2, 3]),
        ("sku,moq\n7,5\n8,6\n", [5, 5, 6]),
    ],
)
def test_items_join_composite_key_whole_or_by_product(read_tables, items, moq):
    assert (
        read_tables("Store,Product,1,2\n0,7,1,1\n1,7,1,1\n1,8,1,1\n", items=items).item_parameters["moq"].tolist()
        == moq
    )


def test_order_tables_use_their_date_column_and_are_sorted(read_tables):
    lines = (
        "PO,Item,Order date,Due date,Qty\n"
        "1,B,2024-01-02,2024-01-24,5\n2,007,2023-12-29,2024-01-22,6\n3,X,2024-01-02,2024-01-22,7\n"
    )
    dataset = read_tables(WEEKLY_DEMAND, open_orders=lines, recorded_orders=lines)
    arriving, placed = dataset.open_orders, dataset.recorded_orders
    assert (arriving.item.tolist(), arriving.period.tolist(), arriving.quantity.tolist()) == ([0, 1], [3, 3], [6, 5])
    assert placed.period.tolist() == [-1, 0]


def test_empty_order_table_gives_no_order_lines(read_tables):
    assert len(read_tables(WEEKLY_DEMAND, open_orders="unique_id,ds,quantity\n").open_orders.item) == 0


@pytest.mark.parametrize(
    ("orders", "facts"),
    [
        ("sku,ds,quantity\nB,2024-01-15,-5\n", ["row 2", "quantity", "-5"]),
        ("sku,ds,quantity\nB,2204-01-15,5\n", ["row 2", "ds", "2204-01-15"]),
        ("sku,ds,quantity\nB,3,5\n", ["row 2", '"3"', "date"]),
        ("sku,Order date,quantity\nB,2024-01-15,5\n", ['"Order date"', "arrival"]),
    ],
)
def test_invalid_open_order_is_rejected(capture_error, orders, facts):
    assert_mentions(capture_error(WEEKLY_DEMAND, open_orders=orders), *facts)
