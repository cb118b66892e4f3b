import numpy as np
import pandas as pd
import pytest

from tests.io.helpers import (
    assert_mentions,
    build_quantity_csv,
    get_diagnostic,
    get_partition,
    get_period_labels,
    get_reported_numbers,
    get_sales,
)


@pytest.mark.parametrize(
    ("separator", "texts", "expected"),
    [
        (";", ["1.200", "23,5"], [1200, 23.5]),
        (";", ["1.200", "987"], [1200, 987]),
        (";", ["1 200,5", "1\u00a0000", "-"], [1200.5, 1000]),
        (";", ["318 984,125", "1,234E3"], [318_984.125, 1234]),
        (";", ["1'200.50", "3"], [1200.5, 3]),
        (";", ["1.125", "0.5"], [1.125, 0.5]),
        (";", ["1.200.000", "1.125"], [1_200_000, 1125]),
        (",", ['"1,200"', "5"], [1200, 5]),
        (",", ["1.125", "5"], [1.125, 5]),
        (",", ['"12,34,567"', "1e3"], [1_234_567, 1000]),
        (",", ["NaN", "16777217", "0.1"], [0, 16_777_217, 0.1]),
    ],
)
def test_column_is_parsed_with_one_number_format(read_tables, separator, texts, expected):
    assert get_sales(read_tables(build_quantity_csv(separator, texts))) == {"A": expected}


@pytest.mark.parametrize(("separator", "texts"), [("\t", ["1,200", "5"]), (";", ["1.125", "5"]), (",", ["1.200", "5"])])
def test_ambiguous_numbers_require_decimal_mark(read_tables, capture_error, separator, texts):
    content = build_quantity_csv(separator, texts)
    assert "row 2" in capture_error(content)
    assert "--decimal-mark" in capture_error(content)
    parsed_values = {get_sales(read_tables(content, decimal_mark=mark))["A"][0] for mark in ("point", "comma")}
    assert max(parsed_values) == pytest.approx(1000 * min(parsed_values))


def test_conventional_decimal_mark_is_reported_as_assumption(read_tables):
    diagnostic = get_diagnostic(read_tables(build_quantity_csv(",", ["1.125", "5"])), "decimal_mark")
    assert diagnostic.kind == "assumption"
    assert_mentions(diagnostic.text, "1.125", "decimals")


def test_price_column_determines_decimal_mark(read_tables):
    assert get_sales(read_tables("sku;t;qty;price\nA;1;1.125;2,40\nA;2;5;2,40\n")) == {"A": [1125, 5]}


@pytest.mark.parametrize(
    "texts", [["1,5", "2,5", "3.5"], ["1", "2", "$3"], ["1", "2", "inf"], ["1", "2", "1e400"], ["1", "2", "1.2.3"]]
)
def test_invalid_quantity_is_rejected_with_row(capture_error, texts):
    assert_mentions(capture_error(build_quantity_csv(";", texts)), "row 4", "qty")


def test_each_repair_reports_its_count(read_tables):
    dataset = read_tables("sku,t,qty\nA,1,5\nA,1,(2)\nA,2,3-\nA,4,1\nB,1,\nB,4,2\n")
    assert get_sales(dataset) == {"A": [3, 0, 0, 1], "B": [0, 0, 0, 2]}
    assert get_reported_numbers(dataset, "duplicate_rows") == [1]
    assert get_reported_numbers(dataset, "missing_rows") == [3]
    assert get_reported_numbers(dataset, "blank_quantities") == [1]
    assert get_diagnostic(dataset, "negative_totals").items == ("A",)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_fractions_sum_to_integers_in_any_row_order(read_tables, order):
    values = np.array([[0.1, 0.2, -0.3], [0.7, 0.2, 0.1]])[:, order]
    assert get_sales(read_tables(pd.DataFrame({"unique_id": "A", "ds": [1, 1, 1, 2, 2, 2], "y": values.ravel()}))) == {
        "A": [0, 1]
    }


def test_ids_of_any_type_are_read_as_text(read_tables):
    assert list(read_tables(pd.DataFrame({"unique_id": [123.0, 4006381333931.0, 9.5], "ds": 1, "y": 1})).ids) == [
        "123",
        "4006381333931",
        "9.5",
    ]
    assert list(read_tables("sku,t,qty\n007,1,1\n7,1,1\nNA,1,1\nnull,1,1\n 7 ,2,1\n").ids) == ["007", "7", "NA", "null"]


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        ("sku,t,qty\nA,1,1\n,2,1\n", ["row 3", "sku", "empty"]),
        ("sku,t,qty\nA,1,1\nA,,1\n", ["row 3", " t ", "empty"]),
        ("sku,ds,qty\nA,2024-01-01,1\nA,-,1\n", ["row 3", "ds", '"-"']),
        ("sku,t,qty\n4.00638E+12,1,1\n", ["row 2", "sku", "4.00638E+12"]),
        ("store,sku,t,qty\na_b,c,1,1\na,b_c,1,1\n", ["a_b_c"]),
        ("ds,y\n1,1\n1,2\n2,3\n2,4\n", ["--id-column"]),
        ("ds,y,weather\n1,1,Sun\n2,2,Rain\n", ["--id-column"]),
        ("sku,Order Date,Ship Date,qty\nA,2024-01-01,2024-01-03,1\n", ["--date-column"]),
        ("sku,year,period,qty\nA,2023,12,1\nA,2024,1,1\n", ['"period"', "year"]),
        ("sku,t,Sales ($),Units per case\nA,1,10,6\n", ["--quantity-column"]),
        ("sku,t,revenue\nA,1,10\n", ["--quantity-column"]),
        ("ds,Soap,Weight\n1,1,2\n2,3,4\n", ["--quantity-column"]),
        ("sku,Jan-24,Fbe-24,Mar-24\nA,1,2,3\n", ["Fbe-24"]),
        ("sku,t,qty\nA,1,\n", ["demand.csv", "blank"]),
    ],
)
def test_ambiguous_or_invalid_column_is_rejected(capture_error, content, facts):
    assert_mentions(capture_error(content), *facts)


def test_column_options_are_case_insensitive(read_tables, capture_error):
    content = "Chain,Thing,Made,Sent,A,B\nx,1,2024-01-01,2024-01-02,3,4\n"
    dataset = read_tables(content, id_column=["chain", "thing"], date_column="sent", quantity_column="b")
    assert (get_sales(dataset), get_period_labels(dataset)) == ({"x_1": [4]}, ["2024-01-02"])
    assert_mentions(capture_error(content, id_column="thng"), "--id-column", "thng", '"Thing"?')


@pytest.mark.parametrize(
    "content",
    [
        "Määrä;Tuote;Päivä\n5;11;31.01.2024\n6;11;29.02.2024\n7;12;31.01.2024\n8;12;29.02.2024\n",
        "Product,Month,Sales,Quantity\n11,Jan 2024,50,5\n11,Feb 2024,60,6\n12,Jan 2024,70,7\n12,Feb 2024,80,8\n",
        "id,tavara,date,qty\n1,11,2024-01-01,5\n2,11,2024-02-01,6\n3,12,2024-01-01,7\n4,12,2024-02-01,8\n",
        "Total,2024-02,2024-01,Name,Item\n11,6,5,Cups,11\n15,8,7,Lids,12\n",
        "Item,Jan-24,Feb-24,Q1 2024,Mar-24\n11,5,6,11,\n12,7,8,15,\nTotal,12,14,26,\n\nSource: the till\n",
        "id,dept,state,d_1,d_2\n11,x,s,5,6\n12,y,s,7,8\n",
        "sku,t,sales,stock_qty\n11,1,5,90\n11,2,6,84\n12,1,7,90\n12,2,8,82\n",
        "Item,1,2\n11,5,6\n12,7,8\n,12,14\n",
        "Month,11,12,Total\n2024-01,5,7,12\n2024-02,6,8,14\nTotal,11,15,26\n",
        "sku,t,qty\n11,1,5\n11,2,6\n11 Total,,11\n12,1,7\n12,2,8\nTotal,1,12\nTotal,2,14\n",
    ],
)
def test_roles_and_totals_are_inferred_in_any_layout(read_tables, content):
    assert get_sales(read_tables(content)) == {"11": [5, 6], "12": [7, 8]}


def test_item_named_total_is_kept(read_tables):
    dataset = read_tables("sku,1,2\nSoap,10,20\nColgate Total,3,4\nTotal care,13,24\nTotal,1,1\n")
    assert list(dataset.ids) == ["Colgate Total", "Soap", "Total"]
    assert list(read_tables("unique_id,ds,y\ntotal,1,5\n").ids) == ["total"]


def test_table_without_ids_has_one_item(read_tables):
    assert get_sales(read_tables("ds,y,promotion\n1,5,0\n2,6,1\n3,7,0\n4,8,1\n")) == {"item": [5, 6, 7, 8]}


@pytest.mark.parametrize(
    "content",
    ["Store,Product,1,2\n0,7,1,2\n1,7,3,4\n", "Store,Product,t,qty\n0,7,1,1\n0,7,2,2\n1,7,1,3\n1,7,2,4\n"],
)
def test_composite_key_is_joined_and_components_become_attributes(read_tables, content):
    dataset = read_tables(content)
    assert get_sales(dataset) == {"0_7": [1, 2], "1_7": [3, 4]}
    assert {name: list(texts) for name, texts in dataset.item_attributes.items()} == {
        "store": ["0", "1"],
        "product": ["7"] * 2,
    }


def test_all_leading_columns_form_key_if_item_is_not_unique(read_tables):
    assert list(read_tables("Region,Category,Item,1,2\nN,x,A,1,2\nS,x,A,1,2\n").ids) == ["N_A", "S_A"]


def test_setting_columns_in_demand_apply_only_when_passed_as_items(read_tables):
    sheet = "Item,Lead time,Jan 2024,Feb 2024\nA,3,1,2\n"
    assert '"Lead time"' in get_diagnostic(read_tables(sheet), "unused_settings").text
    dataset = read_tables(sheet, items=sheet)
    assert (dataset.item_parameters["lead_time"].tolist(), dataset.item_attributes) == ([3], {})


def test_backtest_as_demand_counts_each_actual_once(read_tables, capture_error):
    content = "unique_id,ds,cutoff,y,M\nA,2,1,5,4\nA,3,1,6,4\nA,3,2,6,5\n"
    assert get_sales(read_tables(content)) == {"A": [5, 6]}
    assert get_reported_numbers(read_tables(content), "backtest_as_demand") == [1]
    assert_mentions(capture_error(content.replace("2,6,5", "2,7,5")), "row 4", " y ", '"7"', "6")


@pytest.mark.parametrize("is_separate_table", [False, True])
def test_summed_stores_are_out_of_stock_only_if_all_are(read_tables, is_separate_table):
    dates, flags = pd.date_range("2024-01-01", periods=21), np.ones((2, 21), bool)
    flags[0, :8] = flags[1, 7] = flags[0, 15] = flags[1, 16] = False
    frame = pd.DataFrame({"store": np.repeat(["N", "S"], 21), "product": "A", "ds": [*dates, *dates], "y": 1})
    marked = frame.assign(in_stock=flags.ravel())
    tables = {"demand": frame, "in_stock": marked.drop(columns="y")} if is_separate_table else {"demand": marked}
    dataset = read_tables(**tables, id_column="product", period="week")
    assert get_partition(dataset).in_stock[:, 0].tolist() == [True, False, True]


def test_aggregated_period_is_in_stock_only_if_all_days_are(read_tables):
    frame = pd.DataFrame({"unique_id": "A", "ds": pd.date_range("2024-01-01", periods=14), "y": 1, "in_stock": True})
    frame.loc[9, "in_stock"] = False
    assert get_partition(read_tables(frame, period="week")).in_stock[:, 0].tolist() == [True, False]


@pytest.mark.parametrize(
    "in_stock",
    [
        "sku,t,In stock\nA,2,no\nB,1,YES\nB,9,no\nC,1,no\n",
        "sku,1,2,3\nA,TRUE,FALSE,FALSE\nB,,TRUE,TRUE\n",
        "t,A,B\n1,1,1\n2,0,1\n",
        pd.DataFrame({"A": [True, False], "B": True}, index=pd.Index([1, 2], name="ds")),
    ],
)
def test_in_stock_table_accepts_any_layout(read_tables, in_stock):
    dataset = read_tables("sku,1,2\nA,1,1\nB,1,1\n", in_stock=in_stock)
    assert get_partition(dataset).in_stock.tolist() == [[True, True], [False, True]]


def test_stock_level_is_rejected_as_in_stock(capture_error):
    assert_mentions(capture_error("sku,t,qty,in_stock\nA,1,1,1\nA,2,1,12\n"), "row 3", "in_stock", '"12"')


def test_item_period_limit_is_checked_before_allocation(capture_error):
    diagonal = pd.DataFrame({"unique_id": np.arange(30_000), "ds": np.arange(30_000), "y": 1})
    assert_mentions(capture_error(diagonal), "30,000", "500,000,000", "--scheduler")
