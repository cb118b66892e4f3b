import datetime

import pandas as pd
import pytest

from tests.io.helpers import (
    assert_mentions,
    build_unit_demand,
    get_diagnostic,
    get_period_labels,
    get_reported_numbers,
    get_sales,
)


@pytest.mark.parametrize(
    ("frequency", "period"),
    [
        ("D", "day"),
        ("W-MON", "week"),
        ("W-SUN", "week"),
        ("MS", "month"),
        ("ME", "month"),
        ("QS", "quarter"),
        ("QE", "quarter"),
        ("QS-FEB", "quarter"),
    ],
)
def test_calendar_extends_beyond_last_date(read_tables, frequency, period):
    dates = pd.date_range("2023-01-01", periods=20, freq=frequency)
    calendar = read_tables(build_unit_demand(dates[:12].delete(5))).calendar
    assert (calendar.period, calendar.period_count) == (period, 12)
    assert list(calendar.get_labels(range(20))) == list(dates)
    assert [calendar.get_period_index(date.date()) for date in dates] == list(range(20))


@pytest.mark.parametrize("frequency", ["BMS", "BME"])
def test_first_or_last_working_days_give_monthly_periods(read_tables, frequency):
    assert get_sales(read_tables(build_unit_demand(pd.date_range("2023-01-01", periods=12, freq=frequency)))) == {
        "A": [1] * 12
    }


@pytest.mark.parametrize(
    ("header", "dates", "date", "expected_index"),
    [
        ("ds", ["2024-01-07", "2024-01-14"], "2024-01-10", 0),
        ("Week ending", ["2024-01-07", "2024-01-14"], "2024-01-10", 1),
        ("ds", ["2024-01-31", "2024-02-29"], "2024-02-01", 1),
        ("ds", ["2024-01-15", "2024-02-15"], "2024-02-01", 1),
        ("ds", ["2024-03-31", "2024-06-30"], "2024-04-01", 1),
        ("ds", ["2024-03-31", "2024-06-30"], "2023-12-31", -1),
    ],
)
def test_date_maps_to_containing_period(read_tables, header, dates, date, expected_index):
    calendar = read_tables(build_unit_demand(dates).rename(columns={"ds": header})).calendar
    assert calendar.get_period_index(datetime.date.fromisoformat(date)) == expected_index


@pytest.mark.parametrize(
    ("texts", "first", "period"),
    [
        (["20240130", "20240131"], "2024-01-30", "day"),
        ([202311, 202312, 202401], "2023-11-01", "month"),
        ([202351, 202352, 202401], "2023-12-18", "week"),
        (["2020-W53", "2021-W01"], "2020-12-28", "week"),
        (["Q4 2023", "Q1 2024"], "2023-10-01", "quarter"),
        (["2023M12", "2024M01"], "2023-12-01", "month"),
        (["12.2023", "01.2024"], "2023-12-01", "month"),
        (["März 2024", "Apr 2024"], "2024-03-01", "month"),
        (["Monday, January 1st, 2024", "Tuesday, January 2nd, 2024"], "2024-01-01", "day"),
        (["1/31/24 11:30 PM", "2/1/24 9:00 AM"], "2024-01-31", "day"),
        (["2024-01-31T23:30:00-05:00", "2024-02-01T00:10:00-05:00"], "2024-01-31", "day"),
        (["24-01-30", "24-01-31", "24-02-01"], "2024-01-30", "day"),
        ([45292, 45299], "2024-01-01", "week"),
        (["d_9", "d_10"], "9", "week"),
    ],
)
def test_common_period_formats_are_parsed(read_tables, texts, first, period):
    dataset = read_tables(build_unit_demand(texts))
    assert (get_period_labels(dataset)[0], dataset.calendar.period, dataset.calendar.period_count) == (
        first,
        period,
        len(texts),
    )


@pytest.mark.parametrize(
    ("content", "dates"),
    [
        ("sku,Year,Month,qty\nA,2023,Dec,1\nA,2024,Jan,1\n", ["2023-12-01", "2024-01-01"]),
        ("sku,week,year,qty\nA,1,2024,1\nA,2,2024,1\n", ["2024-01-01", "2024-01-08"]),
        ("sku,year,quarter,qty\nA,2023,4,1\nA,2024,1,1\n", ["2023-10-01", "2024-01-01"]),
        ("sku,day,month,year,qty\nA,1,2,2024,1\nA,2,2,2024,1\n", ["2024-02-01", "2024-02-02"]),
    ],
)
def test_date_parts_in_separate_columns_are_joined(read_tables, content, dates):
    assert get_period_labels(read_tables(content)) == dates


def test_ambiguous_day_and_month_require_date_order(read_tables, capture_error):
    one_year = build_unit_demand([f"01/{month:02}/2023" for month in range(1, 13)])
    assert "--date-order" in capture_error(one_year)
    assert get_period_labels(read_tables(one_year, date_order="dmy"))[-1] == "2023-12-01"
    assert get_period_labels(read_tables(one_year, date_order="mdy"))[-1] == "2023-01-12"
    assert_mentions(
        capture_error(build_unit_demand(["12/01/2023", "13/01/2023"]), date_order="mdy"), "row 2", "ds", "13/01/2023"
    )


def test_other_table_inherits_date_order_with_diagnostic(read_tables):
    dataset = read_tables(
        build_unit_demand(["30/01/2024", "31/01/2024"]), open_orders="sku,ds,quantity\nA,02/03/2024,5\n"
    )
    assert dataset.open_orders.period.tolist() == [32]
    assert "dmy" in get_diagnostic(dataset, "date_order").text


MONTHS = [f"01.{month:02}.{year}" for year in (2022, 2023) for month in range(1, 13)]


@pytest.mark.parametrize(
    ("dates", "facts"),
    [
        ([*MONTHS, "01.13.2023"], ["row 25", "ds", "01.13.2023"]),
        (["2024-01-01", "2024-01-02", "03/01/2024"], ["row 3", "ds", "03/01/2024"]),
        (["2023-02-27", "2023-02-28", "2023-02-29"], ["row 3", "ds", "2023-02-29"]),
        ([*MONTHS, "01.01.2032"], ["row 25", "ds", "2032-01-01"]),
        (["1970-01-01", "2024-01-01", "2024-01-02"], ["row 1", "ds", "1970-01-01"]),
        ([1, 2, 3, 40_000_000], ["row 4"]),
        ([1_704_067_200, 1_704_153_600], ["row 1"]),
        ([1, 2.5], ["row 2", "ds", "2.5"]),
        ([f"Jan {day:02}" for day in range(1, 32)], ["row 1", "Jan 01"]),
        (
            [*pd.date_range("2024-01-01", periods=9, freq="7D"), pd.Timestamp("2024-03-05")],
            ["row 10", "ds", "2024-03-05"],
        ),
        (pd.date_range("2024-01-01", periods=9, freq="14D"), ["2 weeks", "--period"]),
    ],
)
def test_dates_inconsistent_with_calendar_are_rejected(capture_error, dates, facts):
    assert_mentions(capture_error(build_unit_demand(dates)), *facts)


def test_missing_days_are_zero_sales(read_tables):
    assert get_sales(read_tables(build_unit_demand(["2024-01-01", "2024-01-02", "2024-01-05"]))) == {
        "A": [1, 1, 0, 0, 1]
    }


def test_incomplete_first_and_last_periods_are_dropped_and_reported(read_tables):
    wednesday_to_tuesday = build_unit_demand(pd.date_range("2024-01-03", "2024-01-23"))
    dataset = read_tables(wednesday_to_tuesday, period="week")
    assert (get_sales(dataset), get_period_labels(dataset)) == ({"A": [7, 7]}, ["2024-01-08", "2024-01-15"])
    assert get_reported_numbers(dataset, "part_periods")[0] == 2
    assert get_sales(read_tables(wednesday_to_tuesday, period="week", week_start="Wednesday")) == {"A": [7, 7, 7]}


def test_closed_weekdays_stay_in_calendar_and_weeks_stay_complete(read_tables):
    working_days = build_unit_demand(pd.bdate_range("2024-01-01", "2024-01-19"))
    daily = read_tables(working_days)
    assert get_sales(daily)["A"][:8] == [1, 1, 1, 1, 1, 0, 0, 1]
    assert_mentions(get_diagnostic(daily, "closed_days").text, "Saturday", "Sunday")
    assert "missing_rows" not in [diagnostic.topic for diagnostic in daily.diagnostics]
    assert get_sales(read_tables(working_days, period="week")) == {"A": [5, 5, 5]}


def test_weeks_aggregate_to_months_and_months_to_quarters(read_tables):
    mondays = build_unit_demand(pd.date_range("2024-01-01", "2024-03-11", freq="7D"))
    assert get_sales(read_tables(mondays, period="month")) == {"A": [5, 4]}
    quarters = read_tables(build_unit_demand(pd.date_range("2024-02-29", periods=9, freq="ME")), period="quarter")
    assert (get_sales(quarters), get_period_labels(quarters)) == ({"A": [3, 3]}, ["2024-06-30", "2024-09-30"])


def test_period_too_short_or_too_long_for_data_is_rejected(capture_error):
    weekly = build_unit_demand(pd.date_range("2024-01-01", periods=9, freq="7D"))
    assert_mentions(capture_error(weekly, period="day"), "week", "day", "--period")
    nine_days = build_unit_demand(pd.date_range("2024-01-02", periods=9))
    assert_mentions(capture_error(nine_days, period="month"), "month", "2024-01-02", "2024-01-10", "--period")


def test_numbered_periods_are_not_aggregated(read_tables):
    assert get_sales(read_tables(build_unit_demand([3, 4, 6]), period="month")) == {"A": [1, 1, 0, 1]}
    assert get_diagnostic(read_tables(build_unit_demand([3, 4, 6])), "period").kind == "assumption"
    assert read_tables(build_unit_demand(range(200_001, 200_101))).calendar.period_count == 100
