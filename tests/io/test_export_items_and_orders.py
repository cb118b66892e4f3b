"""Stock and purchase order exports, through to the quantity that rule min_max orders."""

import numpy as np
import pandas as pd
import pytest

import invsim
from tests.io.helpers import assert_mentions, build_weekly_csv

DEMAND = build_weekly_csv("sku,date,qty", "A,{date},10")
EMPTY_SHELF = "sku,on_hand,max\nA,0,50\n"


@pytest.fixture
def order_quantities(save_tables):
    def order_quantities(items, demand=DEMAND, **settings):
        settings = save_tables(demand=demand, items=items, **settings)
        return invsim.order(settings.pop("demand"), rule="min_max", **settings).items["quantity"].tolist()

    return order_quantities


@pytest.mark.parametrize(
    ("items", "settings", "expected"),
    [
        ("Item Code,Actual Qty,on_order,max\nA,45,15,63\n", {}, 3),
        ("Part,In Stock,On Order,max\nA,45,15,63\n", {}, 3),
        ("SKU,On hand (current),on_order,max\nA,45,15,63\n", {}, 3),
        ("SKU,Stock,max\nA,'-3,20\n", {"shortage": "backorder"}, 23),
        ("Item Code,on_hand,Re-order Level,Re-order Qty\nA,110,120,100\n", {}, 100),
        (
            EMPTY_SHELF,
            {"open_orders": "sku,due date,quantity,outstanding\nA,2024-05-20,100,-20\nA,2024-05-27,30,30\n"},
            20,
        ),
        (
            EMPTY_SHELF,
            {
                "open_orders": "product,date_planned,product_qty,state\nA,2024-05-27,30,cancel\n"
                "A,2024-05-27,7,purchase\n"
            },
            43,
        ),
        (EMPTY_SHELF, {"open_orders": "sku,due,qty,Status\nA,,30,Draft\nA,2024-05-27,7,Cancelled\n"}, 50),
        (
            "sku,on_hand,min,max,UoM\nA,0,50,60,Units\n",
            {"open_orders": "Product,Expected Arrival,Quantity,UoM\nA,2024-05-27,5,Dozens\n"},
            0,
        ),
        (
            EMPTY_SHELF,
            {
                "open_orders": "Date,Required By,Status,Item Code,Qty,Received Qty,Pending Qty\n"
                "2024-05-01,2024-05-27,To Receive and Bill,A,30,10,20\n"
            },
            30,
        ),
        (
            EMPTY_SHELF,
            {
                "open_orders": "Order Reference,Status,Expected Arrival,Order Lines/Product,Order Lines/Quantity,"
                "Order Lines/Received Qty\nP1,Purchase Order,2024-05-27,A,9,2\n,,,A,4,0\nP2,RFQ,2024-05-27,A,9,0\n"
                ",,,A,9,0\n"
            },
            39,
        ),
    ],
)
def test_export_gives_the_order_calculated_by_hand(order_quantities, items, settings, expected):
    assert order_quantities(items, **settings) == [expected]


def test_fractional_orders_and_levels_have_no_float_noise(save_tables):
    items = "sku,on_hand,min,max,case_pack\nA,0.1,0.2,0.4,0.1\nB,0,1,2.1,0.7\n"
    tables = save_tables(demand=build_weekly_csv("sku,date,qty", "A,{date},0.1", "B,{date},0.7"), items=items)
    orders = invsim.order(tables["demand"], items=tables["items"], rule="min_max").items
    assert orders[["quantity", "reorder_point", "order_up_to"]].to_numpy().tolist() == [[0.3, 0.2, 0.4], [2.1, 1, 2.1]]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (
            "Handle,SKU,Location,Bin name,Incoming (not editable),Committed (not editable),Available (not editable),"
            "On hand (current),On hand (new)\na,A,Shed,1,5,2,8,10,\na,A,Van,2,0,0,8,8,\na,A,Pop-up,,,,not stocked,,\n",
            {"on_hand": 16, "on_order": 5},
        ),
        (
            "Handle,Variant SKU,Variant Inventory Qty,Variant Price,Variant Compare At Price,Cost per item\n"
            "a,A,4,9.5,12,3\na,,,,,\na,,,,,\n",
            {"on_hand": 4, "price": 9.5, "unit_cost": 3},
        ),
        (
            "ID,Type,SKU,Name,In stock?,Stock,Low stock amount,Backorders allowed?,Sale price,Regular price\n"
            "7,variable,,Mugs,1,,,0,,\n8,variation,A,Mug,backorder,4,2,1,7,9\n",
            {"on_hand": 4, "price": 9},
        ),
        (
            "Internal Reference,Name,Sales Price,Cost,Quantity On Hand,Incoming,Forecasted Quantity\nZ9,A,9,3,4,5,9\n",
            {"price": 9, "unit_cost": 3, "on_hand": 4, "on_order": 5},
        ),
        (
            "Item Code,Warehouse,Actual Qty,Ordered Qty,Projected Qty,Reorder Level,Reorder Qty,Shortage Qty\n"
            "A,Stores,4,5,9,20,50,11\n",
            {"on_hand": 4, "on_order": 5, "reorder_point": 20, "reorder_quantity": 50},
        ),
        ("sku,shelf_life_days\nA,-1\n", {"shelf_life": np.nan}),
        ("sku,In stock\nA,1\n", {}),
    ],
)
def test_items_export_gives_these_settings(read_tables, items, expected):
    parameters = read_tables(DEMAND, items=items).item_parameters
    np.testing.assert_equal({name: values[0] for name, values in parameters.items()}, expected)


@pytest.mark.parametrize(
    ("headers", "role", "expected"),
    [
        ("on_hand,Ordered Qty", "on_order", 14),
        ("on_hand,In transit", "on_order", 14),
        ("moq,Del. time", "lead_time_days", 2),
        ("moq,Replenishment time (weeks)", "lead_time", 14),
        ("moq,Available", "on_hand", 14),
    ],
)
def test_numeric_column_that_may_be_a_setting_stops(read_tables, headers, role, expected):
    items, header = f"sku,{headers}\nA,0,14\n", headers.split(",")[1]
    with pytest.raises(invsim.AmbiguousInputError) as error:
        read_tables(DEMAND, items=items)
    assert error.value.settings == {"columns": {"items": {role: [header]}}}
    parameters = read_tables(DEMAND, items=items, **error.value.settings).item_parameters
    assert parameters[role.removesuffix("_days")].tolist() == [expected]
    assert len(read_tables(DEMAND, items=items, columns={"items": {"label": header}}).item_parameters) == 1


def test_order_in_an_unknown_unit_stops(read_tables, capture_error):
    tables = {"items": "sku,UoM\nA,Each\n", "open_orders": "sku,due,Qty,UoM,Base qty\nA,2024-05-27,5,Box,40\n"}
    assert_mentions(capture_error(DEMAND, **tables), "row 2", "box")
    dataset = read_tables(DEMAND, columns={"open_orders": {"quantity": "Base qty"}}, **tables)
    assert dataset.open_orders.quantity.tolist() == [40]


def test_product_table_joins_by_its_values(read_tables):
    demand = build_weekly_csv("Item,Location,Due,Quantity", "Racket,North,{date},10", "Racket,South,{date},5")
    assert read_tables(demand, items="Name,Cost\nRacket,3\n").item_parameters["unit_cost"].tolist() == [3, 3]


@pytest.mark.parametrize(("on_hand", "expected"), [(121, 0), (120, 50), (71, 50), (70, 100), (0, 150)])
def test_reorder_quantity_lifts_the_position_above_the_reorder_point(order_quantities, on_hand, expected):
    assert order_quantities(f"sku,on_hand,min,reorder_quantity\nA,{on_hand},120,50\n") == [expected]


def test_reorder_quantity_replaces_order_up_to(order_quantities, save_tables):
    with pytest.raises(invsim.InputError, match=r"reorder_quantity.*order_up_to"):
        order_quantities("sku,on_hand,min,max,reorder_quantity\nA,0,5,20,50\n")
    tables = save_tables(demand=DEMAND, items="sku,min,reorder_quantity\nA,20,35\n")
    plans = {"lots": {}, "levels": {"order_up_to": 30}}
    result = invsim.run(tables["demand"], items=tables["items"], rule="min_max", plans=plans, opening_stock=30)
    ledger = result.ledger().query("ordered > 0")
    assert ledger.groupby("plan")["ordered"].agg(set).to_dict() == {"lots": {35}, "levels": {10}}


@pytest.mark.slow
def test_own_outputs_are_accepted_as_items(tmp_path):
    demand = pd.DataFrame({"unique_id": np.repeat(["A", "B"], 40), "ds": [*range(40)] * 2, "y": [4, 9, 7, 5] * 20})
    plans = {"current": {"rule": "min_max", "reorder_point": 40, "order_up_to": 90}, "forecast": {}}
    replay = invsim.run(demand, plans=plans).save(tmp_path / "run")
    orders = invsim.order(demand, on_hand=3).save(tmp_path / "order")
    for path in (replay / "actions.csv", orders / "items.csv", orders / "orders.csv"):
        expected = pd.read_csv(path).set_index("unique_id")["order_up_to"].sort_index().tolist()
        assert invsim.check(demand, items=path).items["order_up_to"].tolist() == expected
        assert len(invsim.run(demand, items=path, rule="min_max").items) == 2
    assert list(invsim.check(demand, items=replay / "items.csv").items) == ["unique_id"]
