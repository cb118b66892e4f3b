"""Sales exports of shops and ERP systems: each is read rightly, or stops with the settings that settle it."""

import numpy as np
import pandas as pd
import pytest

import invsim
from tests.io.helpers import assert_mentions, build_weekly_csv, get_reported_numbers, get_sales, get_totals

SHOPIFY_HEADER = "Name,Financial Status,Paid at,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku"
SHOPIFY = build_weekly_csv(SHOPIFY_HEADER, "#{n},paid,{date} 10:00:05 -0700,{date} 10:00:00 -0700,2,Mug,9.00,MUG-1")
SAP_HEADER = "Material,Item,Qty in unit of entry,Movement type,Entry Date"


@pytest.mark.parametrize(
    ("header", "lines", "sample"),
    [
        ("Date,Time,Transaction,Item", ["{date},09:15:00,{n},Loaf", "{date},10:20:00,{n},Bun"], "1001"),
        ("Date,Beleg,Item", ["{date},{n},Loaf", "{date},{n},Bun"], "1001"),
        ("Date,Qty,Item", ["{date},{n},Loaf", "{date},{n},Bun"], "1001"),
        ("date,money,product", ["{date},3.80,Loaf", "{date},2.90,Bun"], "3.80"),
        ("date,Betrag,product", ["{date},3.5,Loaf", "{date},2,Bun"], "3.5"),
        ("Member_number,Date,itemDescription", ["{n},{date},Loaf", "{n},{date},Bun"], "1001"),
    ],
)
def test_table_without_quantities_stops_until_rows_are_counted(read_tables, header, lines, sample):
    with pytest.raises(invsim.AmbiguousInputError, match=sample) as error:
        read_tables(build_weekly_csv(header, *lines))
    assert error.value.settings == {"count_rows": True}
    assert get_totals(read_tables(build_weekly_csv(header, *lines), count_rows=True)) == {"Bun": 20, "Loaf": 20}


@pytest.mark.parametrize(
    ("header", "lines", "expected"),
    [
        ("Date,Item,Line Item Quantity,Weight (Kilograms)", ["{date},A,10,3"], {"A": 200}),
        ("Date,Status,Product,Quantity", ["{date},Done,A,10", "{date},Draft,A,50"], {"A": 200}),
        ("date,state,product,qty", ["{date},sale,A,10", "{date},cancel,A,50"], {"A": 200}),
        (
            "Item Code,Posting Date,Qty,UOM,Stock Qty,Stock UOM",
            ["A,{date},2,Nos,2,Nos", "A,{date},2,Box,24,Nos"],
            {"A": 520},
        ),
        ("sku,date,Qty In,Qty Out", ["A,{date},70,10"], {"A": 200}),
        ("sku,date,qty,UOM", ["A,{date},2,EA", "A,{date},3,pcs", "B,{date},1,kg"], {"A": 100, "B": 20}),
        ("Order Reference,Order Date,Product,Quantity", ["S{n},{date} 10:00:00,A,10", ",,B,5"], {"A": 200, "B": 100}),
        ("DATE,QTY_B1_1,QTY_B1_2,PROMO_B1_1,PROMO_B1_2", ["{date},10,5,0,1"], {"B1_1": 200, "B1_2": 100}),
        (
            "Order Reference,Order Date,Status,Order Lines/Product,Order Lines/Quantity",
            ["S{n},{date},Sales Order,A,10", ",,,B,5", "S{n},{date},Quotation,A,70", ",,,B,70"],
            {"A": 200, "B": 100},
        ),
        (
            "Order Date,Product,Qty Ordered,Qty Delivered,Qty Invoiced,Status",
            ["{date},A,10,9,8,Sales Order", "{date},A,70,0,0,Quotation Sent"],
            {"A": 200},
        ),
        (
            "Order Number,Order Status,Order Date,Payment Method Title,SKU,Item #,Quantity (- Refund),Item Cost",
            ["{n},Completed,{date},Card,A,1,10,3", "{n},Pending payment,{date},Card,A,1,70,3"],
            {"A": 200},
        ),
        (SAP_HEADER, ["7,1,-12,601,{date}", "7,2,2,602,{date}", "7,1,500,101,{date}"], {"7": 200}),
        (SAP_HEADER, ["7,1,12,261,{date}", "7,2,2,262,{date}", "7,1,500,311,{date}"], {"7": 200}),
    ],
)
def test_export_is_read_without_settings(read_tables, header, lines, expected):
    dataset = read_tables(table := build_weekly_csv(header, *lines))
    assert get_totals(dataset) == get_totals(read_tables(table, columns=dataset.columns)) == expected


def test_joined_date_parts_are_not_recorded_as_a_column(read_tables):
    dataset = read_tables("sku,year,month,qty\nA,2023,12,5\nA,2024,1,6\n")
    assert dataset.columns == {"demand": {"unique_id": ["sku"], "y": ["qty"]}}


@pytest.mark.parametrize(
    ("header", "lines", "answer", "total"),
    [
        (
            "date,product_code,stock_distributed,stock_end,average_monthly_consumption",
            ["{date},A,10,300,43"],
            {"quantity_column": "stock_distributed"},
            200,
        ),
        ("sku,date,Qty,UOM,Base Qty", ["A,{date},2,Nos,2", "A,{date},2,Box,24"], {"quantity_column": "Base Qty"}, 520),
        (
            "sku,date,Qty,UOM",
            ["A,{date},2,Nos", "A,{date},2,Box"],
            {"filters": {"demand": ["UOM not in (Box)"]}},
            40,
        ),
        (
            "sku,date,Qty",
            ["A,{date},2", ",{date},7", ",{date},7"],
            {"filters": {"demand": ['sku not in ("")']}},
            40,
        ),
        ("Store,sku,Date,Qty", ["1,A,{date},2", "2,A,{date},2", ",A,{date},1"], {"id_column": "sku"}, 100),
        ("Date,Ware,Qty", ["{date},A,2", "{date},A,3"], {"id_column": "Ware"}, 100),
        ("Date,Qty", ["{date},2", "{date},3"], {"columns": {"demand": {"unique_id": [""]}}}, 100),
    ],
)
def test_ambiguous_export_stops_with_an_answer_that_settles_it(read_tables, header, lines, answer, total):
    with pytest.raises(invsim.AmbiguousInputError) as error:
        read_tables(build_weekly_csv(header, *lines))
    assert error.value.settings == answer
    assert sum(get_totals(read_tables(build_weekly_csv(header, *lines), **answer)).values()) == total


def test_drafts_are_counted(read_tables):
    dataset = read_tables(build_weekly_csv("Date,Status,Product,Quantity", "{date},Done,A,10", "{date},Draft,A,50"))
    assert get_reported_numbers(dataset, "excluded_rows") == [20]


def test_sap_receipts_are_not_sales(read_tables, capture_error):
    table = build_weekly_csv(SAP_HEADER, "7,1,100,101,{date}", "7,1,100,321,{date}")
    assert_mentions(capture_error(table), "101", "321", "--filter")
    assert get_totals(read_tables(table, filters={"demand": "Movement type = 101"})) == {"7": 2000}


@pytest.mark.parametrize(
    ("lines", "topic", "count"),
    [
        ("#9,paid,,2024-05-13 11:00:00 -0700,1,Tip,2.00,", "rows_without_id", 1),
        ("#9,refunded,,2024-05-13 11:00:00 -0700,1,Mug,9.00,MUG-1", "excluded_rows", 1),
        ("#9,voided,,2024-05-13,1,Mug,9.00,MUG-1\n#9,,,2024-05-13,4,Cup,5.00,CUP-1", "excluded_rows", 2),
    ],
)
def test_shopify_lines_that_are_no_sale_are_counted(read_tables, lines, topic, count):
    dataset = read_tables(SHOPIFY + lines)
    assert (get_totals(dataset), get_reported_numbers(dataset, topic)) == ({"MUG-1": 40}, [count])


def test_all_lines_of_a_cancelled_shopify_order_are_left_out(read_tables):
    header = "Name,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Cancelled at,Location"
    lines = ["#1,paid,2024-01-01,2,Mug,,,Till", "#1,,2024-01-01,3,Cup,,,", "#2,paid,2024-01-02,1,Mug,,,Van"]
    lines += ["#3,pending,2024-01-02,50,Mug,,2024-01-03,", "#3,,2024-01-02,50,Cup,,,"]
    assert get_totals(read_tables("\n".join([header, *lines]))) == {"Cup": 3, "Mug": 3}


def test_shopify_dates_saved_as_serial_numbers_are_dates(read_tables):
    dataset = read_tables("Created at,Lineitem quantity,Lineitem sku\n45292,1,A\n45293,2,A\n45294,3,A\n")
    assert str(dataset.calendar.first_label) == "2024-01-01"


def test_group_header_rows_are_left_out(read_tables):
    bolts, nuts = (
        build_weekly_csv(*row) for row in (("Bolt (20),,200", "{date},Bolt,10"), ("Nut (20),,100", "{date},Nut,5"))
    )
    assert get_totals(read_tables("Order Date,Product,Qty Ordered\n" + bolts + nuts)) == {"Bolt": 200, "Nut": 100}


def test_total_row_inherits_no_parent_fields(read_tables):
    table = build_weekly_csv("Invoice,Date,Product,Quantity", "S{n},{date},A,10", ",,B,5") + ",,,\n,,Total,300\n"
    assert get_totals(read_tables(table)) == {"A": 200, "B": 100}


def test_ledger_is_read_through_stock_change(read_tables, capture_error):
    table = build_weekly_csv("sku,date,Qty,Type", "A,{date},-12,Sale", "A,{date},2,Return", "A,{date},5,Goods receipt")
    settings = {"filters": {"demand": "Type != Goods receipt"}}
    assert "stock_change" in capture_error(table, **settings)
    assert get_totals(read_tables(table, columns={"demand": {"stock_change": "Qty"}}, **settings)) == {"A": 200}


@pytest.mark.parametrize(
    "months", ["jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec", "Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,Jan,Feb,Mar"]
)
def test_month_names_without_a_year_are_numbered_months(read_tables, months):
    dataset = read_tables(f"Sku,{months}\nA,1,2,3,4,5,6,7,8,9,10,11,12\n")
    assert (get_sales(dataset), dataset.calendar.period) == ({"A": list(range(1, 13))}, "month")


def build_monthly_demand(last_units, **columns):
    months = pd.date_range("2022-01-01", periods=36, freq="MS")
    units = np.column_stack([np.full((len(last_units), 35), 300), last_units])
    table = pd.DataFrame({"sku": np.repeat(list("ABCDEF"), 36), "date": np.tile(months, 6), "qty": units.ravel()})
    return table.assign(**columns)


def test_collapsed_last_month_is_left_out_unless_kept(read_tables):
    table = build_monthly_demand([30] * 6)
    dataset = read_tables(table)
    assert get_sales(dataset)["A"] == [300] * 35
    assert 180 in get_reported_numbers(dataset, "incomplete_period")
    assert get_sales(read_tables(table, keep_last_period=True))["A"] == [300] * 35 + [30]


@pytest.mark.slow
def test_order_ignores_collapsed_last_month():
    table = build_monthly_demand([30] * 6)
    assert invsim.order(table, on_hand=0, models="naive").items["forecast"].tolist() == pytest.approx([600] * 6)


@pytest.mark.parametrize(
    "table",
    [
        build_monthly_demand([200] * 6),
        build_monthly_demand([0, 0, 0, 0, 300, 300]),
        build_monthly_demand([30] * 6, in_stock=lambda table: table["qty"] > 30),
        build_monthly_demand([30] * 6, qty=lambda table: np.where(table["date"].dt.month == 12, 30, 300)),
        build_monthly_demand([0] * 6, qty=lambda table: table["qty"].mask(table["date"] == "2024-06-01", 6)),
    ],
    ids=["a weak month", "some items", "stockouts", "every December", "erratic"],
)
def test_low_last_month_with_another_explanation_is_kept(read_tables, table):
    assert read_tables(table).calendar.period_count == 36


def build_distractors(rng, items, units):
    """Return columns that are no quantity, under plain and under misleading names."""
    size, prices = len(units), rng.integers(150, 4000, items.max() + 1)[items] / 100
    weights = rng.integers(2, 40, items.max() + 1)[items] / 8
    numbers = 1000 + np.arange(size)
    groups = {
        ("Transaction", "Beleg", "Order", "Line No", "Seq"): numbers,
        ("Ticket", "Bon"): 5000 + numbers // 2,
        ("Price", "money", "Prix", "Rate"): prices,
        ("Sales", "Amount", "Total", "Net sales", "Umsatz", "Value"): (prices * units).round(2),
        ("Sales", "Revenue"): np.ceil(prices) * units,
        ("Sales", "Turnover"): units * rng.integers(90, 110, size),
        ("Sales", "Gross sales"): (units * prices * rng.uniform(9, 11, size)).round(),
        ("Weight", "Volume", "Weight (kg)", "Qty per case"): weights,
        ("Volume", "Total weight"): weights * units,
        ("Stock", "Qty on hand", "Closing stock", "Reorder qty", "Units in stock"): rng.integers(0, 500, size),
        ("Average sales", "Avg qty", "average_monthly_consumption", "Target"): rng.integers(5, 50, size),
        ("Status", "Order status"): np.full(size, "Done"),
    }
    return {rng.choice(names): values for names, values in groups.items() if rng.random() < 0.3}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(150))
def test_distractor_columns_give_the_true_total_or_a_stop(read_tables, seed):
    rng = np.random.default_rng(seed)
    items, weeks = (axis.ravel() for axis in np.indices((rng.integers(1, 5), rng.integers(12, 30))))
    rows = np.sort(rng.integers(0, len(items), 2 * len(items))) if rng.random() < 0.5 else np.arange(len(items))
    items, weeks, units = items[rows], weeks[rows], rng.poisson(rng.uniform(1, 30), len(rows)) + 1
    name = rng.choice(["x7", "Antal", "stock_distributed", "Out", "n", "Qty"])
    dates = (np.datetime64("2024-01-01") + 7 * weeks).astype(str)
    columns = {"Item": np.char.add("P", items.astype(str)), "Date": dates, name: units}
    table = pd.DataFrame(columns | build_distractors(rng, items, units))
    content = table[rng.permutation(table.columns)].to_csv(index=False)
    try:
        dataset = read_tables(content, period="week", keep_last_period=True)
    except invsim.AmbiguousInputError:
        assert name != "Qty"
        dataset = read_tables(content, period="week", keep_last_period=True, quantity_column=name)
    assert sum(get_totals(dataset).values()) == units.sum()
