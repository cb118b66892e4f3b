"""Common exports for which a plausible interpretation is wrong."""

import numpy as np
import pandas as pd
import pytest

import invsim
from tests import tables
from tests.io.helpers import (
    assert_mentions,
    build_unit_demand,
    get_backtests,
    get_diagnostic,
    get_partition,
    get_reported_numbers,
    get_sales,
)

WEEKS = pd.date_range("2024-01-01", periods=8, freq="7D").strftime("%Y-%m-%d")
SALES = {"A": [3, 1, 4, 1, 5, 9, 2, 6], "B": [20, 70, 10, 80, 25, 85, 15, 40]}
TOTAL_SALES = np.add(*SALES.values())
ITEM_COLUMNS = pd.DataFrame(SALES, index=pd.Index(WEEKS, name="date"))
LONG = ITEM_COLUMNS.reset_index().melt("date", var_name="item", value_name="qty")
STORES = pd.concat([LONG.assign(store=1), LONG.assign(store=2)], ignore_index=True)
BY_STORE = {f"{store}_{item}": units for store in (1, 2) for item, units in SALES.items()}


def build_wide_csv(*rows, key="item"):
    return "\n".join(",".join(map(str, row)) for row in [[key, *WEEKS], *([name, *units] for name, units in rows)])


def get_flag_topics(dataset):
    return [diagnostic.topic for diagnostic in dataset.diagnostics if diagnostic.kind == "flag"]


@pytest.mark.parametrize("other", ["Waste qty", "Lost demand", "Units on order"])
def test_other_quantity_next_to_sales_is_ambiguous(capture_error, other):
    assert "--quantity-column" in capture_error(LONG.rename(columns={"qty": "Sales"}).assign(**{other: 1}))


@pytest.mark.parametrize(("units", "money"), [("Qty shipped", 7), ("Picked qty", 7.25)])
def test_sales_next_to_quantity_is_money(read_tables, units, money):
    assert get_sales(read_tables(LONG.rename(columns={"qty": units}).assign(Sales=money))) == SALES


@pytest.mark.parametrize(
    "table",
    [
        LONG.pivot_table(index="item", columns="date", values="qty", aggfunc="sum", margins=True),
        LONG.pivot_table(index="date", columns="item", values="qty", aggfunc="sum", margins=True),
        build_wide_csv(*SALES.items(), ("Average", TOTAL_SALES / 2), ("Total units", TOTAL_SALES)),
        build_wide_csv(*SALES.items(), ("Company", TOTAL_SALES)),
        build_wide_csv(("All", TOTAL_SALES), *SALES.items()),
        ITEM_COLUMNS.assign(Year=2024, **{"Week no": range(1, 9), "Weekday": "Mon"}),
        pd.concat([LONG, pd.DataFrame({"date": WEEKS, "item": "All", "qty": TOTAL_SALES})]),
    ],
)
def test_summaries_and_calendar_columns_are_not_items(read_tables, table):
    assert get_sales(read_tables(table)) == SALES


@pytest.mark.parametrize("name", ["All", "Total", "Average"])
@pytest.mark.parametrize("units", [1, 500])
def test_item_named_like_summary_is_kept_if_not_a_sum(read_tables, name, units):
    table = pd.concat([LONG, pd.DataFrame({"date": WEEKS, "item": name, "qty": units})])
    dataset = read_tables(table.set_axis(["ds", "unique_id", "y"], axis=1))
    assert get_sales(dataset) == SALES | {name: [units] * 8}
    assert not get_flag_topics(dataset)


def test_proportional_series_are_not_totals(read_tables):
    assert len(read_tables(build_wide_csv(*((f"x{factor}", TOTAL_SALES * factor) for factor in (1, 2, 3)))).ids) == 3


def test_compact_pivot_table_is_rejected(capture_error):
    rows = [
        ("North", TOTAL_SALES),
        *SALES.items(),
        ("South", TOTAL_SALES),
        *SALES.items(),
        ("Grand Total", 2 * TOTAL_SALES),
    ]
    assert "pivot table" in capture_error(build_wide_csv(*rows, key="Row Labels"))
    assert "pivot table" in capture_error("Row Labels,1,2\nCups,3,3\nA,1,2\nB,2,1\nLids,1,1\nC,1,1\nGrand Total,4,4\n")


def test_mixed_measures_are_rejected(capture_error):
    rows = [(f"{item},{measure}", units) for item, units in SALES.items() for measure in ("Sales", "Stock")]
    assert_mentions(capture_error(build_wide_csv(*rows, key="item,Key figure")), '"Key figure"', '"Stock"')


def test_store_column_of_pivot_table_is_forward_filled(read_tables, capture_error):
    rows = [("1,A", SALES["A"]), (",B", SALES["B"]), ("2,A", SALES["A"]), (",B", SALES["B"])]
    assert get_sales(read_tables(build_wide_csv(*rows, key="store,item"))) == BY_STORE
    rows[1] = ("1,B", SALES["B"])
    assert_mentions(capture_error(build_wide_csv(*rows, key="store,item")), "row 5", "store", "empty")


@pytest.mark.parametrize("year", ["Fiscal Year", "FY"])
def test_periods_that_restart_each_year_are_rejected(capture_error, year):
    assert_mentions(capture_error(f"item,{year},period,qty\nA,2022,1,5\nA,2022,2,5\nA,2023,1,5\n"), '"period"', "year")


def test_year_column_next_to_consecutive_periods_is_ignored(read_tables):
    assert get_sales(read_tables("item,FY,period,qty\nA,2022,1,5\nA,2022,2,6\nA,2023,3,7\n")) == {"A": [5, 6, 7]}


@pytest.mark.parametrize(("fine", "coarse"), [("Code", "Product"), ("Variant SKU", "Product"), ("Article", "Material")])
def test_finer_id_column_is_the_key(read_tables, fine, coarse):
    assert get_sales(read_tables(LONG.rename(columns={"item": fine}).assign(**{coarse: "Shirt"}))) == SALES


@pytest.mark.parametrize("order", [["id", "date", "store", "family", "qty"], ["store", "family", "date", "qty", "id"]])
def test_row_id_is_not_the_key_and_store_is_kept(read_tables, order):
    assert get_sales(read_tables(STORES.rename(columns={"item": "family"}).assign(id=range(32))[order])) == BY_STORE


@pytest.mark.parametrize(
    ("headers", "values"),
    [
        ("Due Date,Quantity,Outstanding Quantity", "2024-03-04,100,40"),
        ("Due Date,Quantity,Received,Outstanding", "2024-03-04,100,60,40"),
        ("Due Date,Qty Ordered,Qty Received", "2024-03-04,100,60"),
        ("Due Date,Quantity,Open", "2024-03-04,40,1"),
        ("Date,Expected Receipt Date,Quantity", "2024-02-05,2024-03-04,40"),
        ("Datum,Liefertermin,Menge", "2024-02-05,2024-03-04,40"),
    ],
)
def test_open_order_is_outstanding_quantity_on_due_date(read_tables, headers, values):
    orders = read_tables(LONG, open_orders=f"PO,Item,{headers}\n7,A,{values}\n").open_orders
    assert (orders.period.tolist(), orders.quantity.tolist()) == ([9], [40])


@pytest.mark.parametrize(
    ("table_kind", "date"), [("open_orders", "Date Ordered"), ("recorded_orders", "Date Received")]
)
def test_date_of_other_order_event_is_rejected(capture_error, table_kind, date):
    assert f'"{date}"' in capture_error(LONG, **{table_kind: f"Item,{date},Qty\nA,2024-02-05,4\n"})


def test_question_outside_demand_names_the_column_option(capture_error):
    message = capture_error(LONG, open_orders="Item,First,Second,Qty\nA,2024-02-05,2024-02-12,4\n")
    assert_mentions(message, '"First"', '"Second"', "2024-02-12", "--column open_orders.ds")


@pytest.mark.parametrize("header", ["stockout", "OOS", "out_of_stock"])
def test_stockout_column_is_inverse_of_in_stock(read_tables, header):
    table = LONG.assign(**{header: (LONG["qty"] == 1).astype(int)})
    in_stock = get_partition(read_tables(LONG, in_stock=table.drop(columns="qty"))).in_stock
    assert np.argwhere(~in_stock).tolist() == [[1, 0], [3, 0]]
    assert header in get_diagnostic(read_tables(table), "unused_stockouts").text


def test_data_row_with_dates_is_not_the_header(read_tables):
    rows = "".join(f"{item},2024-01-15,2022-01-01,2023-01-01\n" for item in SALES)
    assert read_tables(LONG, items="sku,launch,Created,Modified\n" + rows).item_parameters["launch"].tolist() == [2, 2]


def test_closed_day_without_forecast_is_zero(read_tables):
    days = pd.bdate_range("2024-01-01", periods=25)
    forecasts = pd.DataFrame({"unique_id": "A", "cutoff": days[18], "ds": days[19:22], "M": 4})
    backtest = get_backtests(read_tables(pd.DataFrame({"unique_id": "A", "ds": days, "y": 5}), forecasts=forecasts))[
        "M"
    ]
    assert backtest.point.ravel().tolist() == [4, 0, 0, 4, 4]


def test_ledger_with_negative_sales_is_rejected(capture_error):
    assert "negative" in capture_error(LONG.assign(qty=LONG["qty"].mask(LONG.index > 2, -LONG["qty"])))


def test_product_stock_is_not_copied_to_each_store(read_tables):
    dataset = read_tables(STORES, items="item,on_hand,price\nA,100,2\nB,10,3\n")
    assert {name: values.tolist() for name, values in dataset.item_parameters.items()} == {"price": [2, 2, 3, 3]}
    assert get_flag_topics(dataset) == ["shared_stock"]


def test_long_gap_and_trailing_zeros_are_flagged(read_tables):
    dense = pd.DataFrame([(item, week, 5) for item in "ABCDEFGH" for week in range(20)], columns=["sku", "t", "qty"])
    assert get_reported_numbers(read_tables(dense[~dense["t"].between(5, 10)]), "hole_in_demand") == [5, 10]
    assert get_reported_numbers(read_tables(dense.assign(qty=dense["qty"] * (dense["t"] < 14))), "idle_end") == [13]
    assert not get_flag_topics(read_tables(dense[(dense["t"] % 7 == 0) | (dense["t"] == 15)]))


def test_column_levels_of_frame_form_composite_id(read_tables):
    assert (
        get_sales(read_tables(STORES.pivot_table(index="date", columns=["store", "item"], values=["qty"]))) == BY_STORE
    )


def test_year_rows_with_month_columns_are_unpivoted(read_tables):
    dataset = read_tables("Item,Year,Jan,Feb,Mar,Total\nA,2023,1,2,3,6\nA,2024,4,5,,9\n")
    assert get_sales(dataset) == {"A": [1, 2, 3, *[0] * 9, 4, 5]}


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (["21-Nov", "21-Dec", "22-Jan"], "2021-11-01"),
        (["2024-01-01/2024-01-07", "2024-01-08/2024-01-14", "2024-01-15/2024-01-21"], "2024-01-01"),
    ],
)
def test_excel_months_and_pandas_weeks_are_parsed(read_tables, dates, first):
    calendar = read_tables(build_unit_demand(dates)).calendar
    assert (str(calendar.first_label), calendar.period_count) == (first, 3)


def test_tab_separated_text_with_workbook_suffix_is_read(read_tables, tmp_path):
    LONG.to_csv(tmp_path / "export.xls", sep="\t", index=False)
    assert get_sales(read_tables(tmp_path / "export.xls")) == SALES


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("Reference", "x1"),
        ("Budget", "9"),
        ("Discontinued", "N"),
        ("Discontinued", "0"),
        ("Pack", "bottle"),
        ("On order", "yes"),
    ],
)
def test_homonyms_of_settings_become_attributes(read_tables, header, text):
    dataset = read_tables(LONG, items=f"sku,{header}\nA,{text}\nB,{text}\n")
    assert [texts.tolist() for texts in dataset.item_attributes.values()] == [[text, text]]


@pytest.mark.parametrize(
    ("header", "text", "setting", "value"),
    [
        ("Lead time (d)", "14", "lead_time", 2),
        ("Lieferzeit (Tage)", "14", "lead_time", 2),
        ("Holding cost %", "20", "holding_rate", 0.2),
        ("moq", "10 pcs", "moq", 10),
        ("price", "#N/A", "price", np.nan),
        ("Shelf life", "0", "shelf_life", np.nan),
    ],
)
def test_item_units_and_blanks_are_parsed(read_tables, header, text, setting, value):
    np.testing.assert_equal(read_tables(LONG, items=f"sku,{header}\nA,{text}\n").item_parameters[setting][0], value)


BACKTEST = LONG[LONG["date"] > WEEKS[5]].assign(cutoff=WEEKS[5], M=5.0)


@pytest.mark.parametrize("auxiliary", ["Actual Sales", "Abs Error", "Unit cost", "Promo", "M_lower,M_upper"])
def test_auxiliary_columns_are_not_models(read_tables, auxiliary):
    assert list(read_tables(LONG, forecasts=BACKTEST.assign(**dict.fromkeys(auxiliary.split(","), 1))).backtests) == [
        "M"
    ]


def test_prophet_components_are_not_models(read_tables):
    parts = dict.fromkeys(["trend", "trend_lower", "additive_terms", "weekly", "easter", "easter_lower"], 1.0)
    assert list(read_tables(LONG, forecasts=BACKTEST.rename(columns={"M": "yhat"}).assign(**parts)).backtests) == [
        "yhat"
    ]


@pytest.mark.parametrize(("low", "high"), [("Lo 90", "Hi 90"), ("p5", "p95"), ("M_lower_90", "M_upper_90")])
def test_bounds_with_width_are_quantiles(read_tables, low, high):
    backtests = get_backtests(read_tables(LONG, forecasts=BACKTEST.assign(**{low: 1.0, high: 9.0})))
    assert {name: backtest.levels.tolist() for name, backtest in backtests.items()} == {"M": [0.05, 0.95]}


def test_forecasts_per_store_are_rejected_for_summed_demand(capture_error):
    by_store = pd.concat([BACKTEST.assign(store=1), BACKTEST.assign(store=2)])
    assert '"store"' in capture_error(LONG, forecasts=by_store)


def test_backtest_provides_demand_and_forecasts(read_tables):
    dataset = read_tables(BACKTEST)
    assert get_sales(dataset) == {"A": [2, 6], "B": [15, 40]}
    assert get_backtests(dataset)["M"].point.tolist() == [[[5, 5], [5, 5]]]


def test_week_wraparound_without_year_is_rejected(capture_error):
    assert_mentions(
        capture_error(build_unit_demand([50, 51, 52, 1, 2]).rename(columns={"ds": "week"})), '"week"', "year"
    )


@pytest.mark.parametrize("seed", range(25))
def test_sparse_table_with_returns_has_no_flags(read_tables, seed):
    rng = np.random.default_rng(seed)
    ids = ["All", "Total", "Average", "x", "y"][: rng.integers(2, 6)]
    units = rng.poisson(rng.uniform(0.5, 9, (len(ids), 1)), (len(ids), 30)) * rng.choice([1] * 9 + [-1], 30)
    units[:, [0, -1]] = 1 + np.arange(len(ids))[:, None]
    item, period = np.nonzero(units)
    table = pd.DataFrame({"unique_id": np.take(ids, item), "ds": period, "y": units[item, period]})
    dataset = read_tables(table.sample(frac=1, random_state=seed))
    assert get_sales(dataset) == dict(zip(ids, units.clip(0).tolist(), strict=True))
    assert not get_flag_topics(dataset)


def build_weekly_demand(**items):
    weeks = pd.date_range("2024-01-01", periods=len(next(iter(items.values()))), freq="7D", name="ds")
    return pd.DataFrame(items, weeks).melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index()


def test_canonical_table_keeps_all_items(read_tables):
    table = build_weekly_demand(A=[5] * 30, B=[5] * 30, All=[10] * 30, **{"Grand Total": [0] * 20 + [-1] * 7 + [3] * 3})
    dataset = read_tables(table)
    totals = {item_id: sum(units) for item_id, units in get_sales(dataset).items()}
    assert totals == {"A": 150, "All": 300, "B": 150, "Grand Total": 9}
    assert get_partition(read_tables(build_weekly_demand(A=[-1] * 20 + [5] * 10))).sales.sum() == 50


@pytest.mark.slow
def test_item_equal_to_sum_is_kept_under_unique_id():
    wide = build_weekly_demand(A=range(30), B=[5] * 30, C=range(5, 35)).pivot(
        index="unique_id", columns="ds", values="y"
    )
    assert invsim.run(wide, rule="never").items["unique_id"].tolist() == ["A", "B", "C"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["error", "target", "sales"])
def test_requested_column_is_a_model(name):
    backtest = tables.build_forecasts(2, **{name: [7] * 30}).assign(y=5)
    assert invsim.run(tables.build_demand([5] * 30), forecasts=backtest, models=[name]).summary["bias"][0] == 2


def test_twelve_year_week_numbers_stay_weeks_with_period_setting():
    table = tables.build_demand([5] * 12).assign(ds=range(202401, 202413))
    assert invsim.run(table, period="week", rule="never").ledger()["ds"].max() == 202412


def test_thirty_day_spacing_is_rejected():
    table = tables.build_demand([5] * 60).assign(ds=pd.date_range("2024-01-03", periods=60, freq="30D"))
    with pytest.raises(invsim.InputError, match="30 days"):
        invsim.run(table)
