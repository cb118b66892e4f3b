import numpy as np
import pandas as pd
import pytest

from tests.io.helpers import assert_mentions, build_unit_demand, get_backtests, get_diagnostic, get_reported_numbers

NUMBERED_DEMAND = "sku,1,2,3,4\nA,1,2,3,4\nB,5,6,7,8\n"
FOUR_WEEKS_OF_DAYS = build_unit_demand(pd.date_range("2024-01-01", periods=28))
NAN = np.nan


def build_forecasts(rows, **columns):
    """Return forecasts for item A. Each of `rows` is a cutoff and a period."""
    return pd.DataFrame(rows, columns=["cutoff", "ds"]).assign(unique_id="A", **columns)


@pytest.mark.parametrize(
    ("name", "models", "levels"),
    [
        ("sf_cv_steph.csv", ["Naive", "SeasonalNaive", "AutoETS"], [0.025, 0.1, 0.9, 0.975]),
        ("mlforecast_cv.csv", ["LinearRegression"], [0.025, 0.1, 0.9, 0.975]),
        ("sf_cv_float_levels.csv", ["Naive"], [0.0025, 0.1, 0.9, 0.9975]),
        ("prophet_cv.csv", ["yhat"], [0.1, 0.9]),
    ],
)
def test_third_party_backtest_rows_map_to_cutoff_step_and_item(read_tables, data_directory, name, models, levels):
    dataset = read_tables(data_directory / "forecasts" / "history.csv", forecasts=data_directory / "forecasts" / name)
    assert list(dataset.backtests) == models
    table = pd.read_csv(
        data_directory / "forecasts" / name,
        dtype={"unique_id": str},
        parse_dates=["ds", "cutoff"],
        keep_default_na=False,
    )
    for model, backtest in get_backtests(dataset).items():
        origin = np.searchsorted(backtest.cutoffs, (table["cutoff"] - pd.Timestamp("2022-01-03")).dt.days // 7)
        step = (table["ds"] - table["cutoff"]).dt.days // 7 - 1
        item = np.searchsorted(dataset.ids, table.get("unique_id", "seasonal"))
        upper = table[f"{model}_upper"] if model == "yhat" else table.filter(regex=f"^{model}-hi-80").iloc[:, 0]
        assert backtest.levels.tolist() == levels
        np.testing.assert_allclose(backtest.point[origin, step, item], table[model])
        np.testing.assert_allclose(backtest.quantiles[origin, step, item, levels.index(0.9)], upper)
        assert np.count_nonzero(~np.isnan(backtest.point)) == len(table)
    assert "actuals_differ" not in [diagnostic.topic for diagnostic in dataset.diagnostics]


def test_custom_headers_and_numbered_periods_give_same_backtest(read_tables, data_directory):
    named, numbered = (
        get_backtests(
            read_tables(data_directory / "forecasts" / "history.csv", forecasts=data_directory / "forecasts" / name)
        )
        for name in ("sf_cv_custom_names.csv", "sf_cv_integer_time.csv")
    )
    assert list(named) == list(numbered) == ["Naive"]
    assert named["Naive"].cutoffs.tolist() == numbered["Naive"].cutoffs.tolist() == [113, 114, 115]
    np.testing.assert_array_equal(named["Naive"].point, numbered["Naive"].point)


def test_sample_paths_keep_order_and_point_is_their_mean(read_tables, data_directory):
    path = data_directory / "forecasts" / "sf_sample_paths.csv"
    backtest = get_backtests(read_tables(data_directory / "forecasts" / "history.csv", forecasts=path))["SES"]
    first = pd.read_csv(path, dtype={"unique_id": str}).query("unique_id == '00123' and cutoff == '2023-10-30'")
    paths = first.pivot(index="ds", columns="sample_id", values="SES")
    np.testing.assert_allclose(backtest.samples[0, :, 0], paths)
    np.testing.assert_allclose(backtest.point[0, :, 0], paths.mean(axis=1))


def test_prophet_interval_is_assumed_and_item_is_matched_by_actuals(read_tables, capture_error):
    prophet = "ds,yhat,yhat_lower,yhat_upper,y,cutoff\n3,7,6,8,7,2\n"
    dataset = read_tables(NUMBERED_DEMAND, forecasts=prophet)
    np.testing.assert_array_equal(get_backtests(dataset)["yhat"].point, [[[NAN, 7]]])
    assert "80%" in get_diagnostic(dataset, "interval_width").text
    assert "unique_id" in capture_error(NUMBERED_DEMAND, forecasts=prophet.replace("8,7,2", "8,99,2"))


def test_table_without_cutoffs_requires_lag_or_cutoff(read_tables, capture_error, data_directory):
    history, future = data_directory / "forecasts" / "history.csv", data_directory / "forecasts" / "sf_forecast.csv"
    assert all(option in capture_error(history, forecasts=future) for option in ("forecast_lag", "forecast_cutoff"))
    backtest = get_backtests(read_tables(history, forecasts=future, forecast_cutoff="2024-04-15"))["Naive"]
    assert (backtest.cutoffs.tolist(), backtest.point.shape) == ([119], (1, 4, 4))


@pytest.mark.parametrize("plan", ["sku,t,forecast\nA,2,20\nA,3,30\nA,4,40\n", "sku,2,3,4\nA,20,30,40\n"])
def test_lag_limits_each_cutoff_to_available_forecasts(read_tables, plan):
    lag_1, lag_2 = (
        get_backtests(read_tables(NUMBERED_DEMAND, forecasts=plan, forecast_lag=lag))["forecast"] for lag in (1, 2)
    )
    assert lag_1.cutoffs.tolist() == lag_2.cutoffs.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(lag_1.point[..., 0], [[20], [30], [40]])
    np.testing.assert_array_equal(lag_2.point[..., 0], [[20, 30], [30, 40], [40, NAN]])


@pytest.mark.parametrize(
    ("header", "values", "name", "point"),
    [
        ("mean,0.1,0.5,0.9", "6,1,5,9", "mean", 6),
        ("0.9,0.5,0.1", "9,5,1", "forecast", 5),
        ("P10,P90", "1,9", "forecast", 5),
    ],
)
def test_quantile_headers_may_omit_model_name(read_tables, header, values, name, point):
    backtests = get_backtests(
        read_tables(NUMBERED_DEMAND, forecasts=f",item_id,timestamp,cutoff,{header}\n0,B,6,4,{values}\n")
    )
    assert list(backtests) == [name]
    np.testing.assert_array_equal(backtests[name].point, [[[NAN, NAN], [NAN, point]]])
    assert backtests[name].levels[[0, -1]].tolist() == [0.1, 0.9]
    assert backtests[name].quantiles[0, 1, 1, [0, -1]].tolist() == [1, 9]


def test_interval_width_maps_to_quantile_levels(read_tables):
    table = build_forecasts([(1, 2)], **{"M": 5, "M-lo-60": 4, "M-hi-60": 6, "M-lo-80": 3, "M-hi-80": 7})
    backtest = get_backtests(read_tables(NUMBERED_DEMAND, forecasts=table))["M"]
    assert dict(zip(backtest.levels, backtest.quantiles[0, 0, 0], strict=True)) == {0.1: 3, 0.2: 4, 0.8: 6, 0.9: 7}


def test_crossing_quantiles_are_sorted_and_negative_forecasts_are_kept(read_tables):
    table = build_forecasts(
        [(1, 2), (1, 3), (1, 4)], **{"M": [-1, 5, NAN], "M-lo-80": [7, 3, NAN], "M-hi-80": [2, NAN, NAN]}
    )
    dataset = read_tables(NUMBERED_DEMAND, forecasts=table)
    np.testing.assert_array_equal(get_backtests(dataset)["M"].point[0, :, 0], [-1, 5])
    np.testing.assert_array_equal(get_backtests(dataset)["M"].quantiles[0, :, 0], [[2, 7], [NAN, NAN]])
    assert get_reported_numbers(dataset, "crossing_quantiles") == [1]
    assert get_reported_numbers(dataset, "negative_forecasts")[0] == 1


def test_actuals_that_differ_from_demand_are_flagged(read_tables):
    dataset = read_tables(NUMBERED_DEMAND, forecasts=build_forecasts([(1, 2), (1, 3), (1, 9)], y=[2, 30, 1], M=1))
    assert get_reported_numbers(dataset, "actuals_differ")[:2] == [1, 3]


def test_tables_of_one_model_merge_unless_they_conflict(read_tables, tmp_path):
    early, late = build_forecasts([(1, 2)], M=1), build_forecasts([(1, 2), (3, 5)], M=[1, 2])
    merged = get_backtests(read_tables(NUMBERED_DEMAND, forecasts=[early, late]))["M"]
    assert merged.cutoffs.tolist() == [0, 2]
    np.testing.assert_array_equal(merged.point[..., 0], [[1, NAN], [NAN, 2]])
    early.to_csv(tmp_path / "old.csv")
    early.assign(M=9).to_csv(tmp_path / "new.csv")
    renamed = get_backtests(read_tables(NUMBERED_DEMAND, forecasts=tmp_path / "???.csv"))
    assert {name: backtest.point[0, 0, 0] for name, backtest in renamed.items()} == {"new.M": 9, "old.M": 1}


@pytest.mark.parametrize(
    ("table", "facts"),
    [
        (build_forecasts([(1, 2), (2, 2)], M=1), ["row 2", 'ds "2"', "cutoff"]),
        (build_forecasts([(1, 2), (1, 2)], M=[1, 2]), ["row 1", 'M "1"', "another row"]),
        (build_forecasts([(1, 2)], y=2), ['"y"', "model"]),
        (build_forecasts([(1, 2)], M=np.inf), ["row 1", " M ", "inf"]),
        (build_forecasts([(1, 2)], **{"M-hi-80": 1}), ['"M"', "median"]),
        (build_forecasts([(1, 2), (1, 2), (1, 3)], sample_id=[0, 1, 0], M=1), [" M ", " 1 ", "2 samples"]),
        (build_forecasts([(cutoff, 20_000) for cutoff in range(19_000)], M=1), ["19,000", "500,000,000"]),
    ],
)
def test_invalid_backtest_is_rejected(capture_error, table, facts):
    assert_mentions(capture_error(NUMBERED_DEMAND, forecasts=table), *facts)


def test_daily_forecasts_aggregate_to_complete_weeks_from_latest_cutoff(read_tables):
    def build_daily_forecasts(cutoff, days, value):
        rows = [(pd.Timestamp(cutoff), day) for day in pd.date_range(cutoff, periods=days + 1)[1:]]
        return build_forecasts(rows, **{"M": value, "M-lo-80": 0, "M-hi-80": 9})

    table = pd.concat(
        [
            build_daily_forecasts("2024-01-03", 30, 1),
            build_daily_forecasts("2024-01-07", 16, 2),
            build_daily_forecasts("2024-01-08", 13, 3),
        ]
    )
    dataset = read_tables(FOUR_WEEKS_OF_DAYS, forecasts=table, period="week")
    backtest = get_backtests(dataset)["M"]
    # The forecast of Monday 8 January includes a day of week 2, so it applies only from week 3.
    assert backtest.cutoffs.tolist() == [0, 1]
    np.testing.assert_array_equal(backtest.point[..., 0], [[14, 14], [21, NAN]])
    assert backtest.quantiles is None
    assert "Quantiles" in get_diagnostic(dataset, "summed_forecasts").text


def test_daily_plan_aggregates_over_open_days(read_tables):
    days = pd.bdate_range("2024-01-01", "2024-01-26")
    plan = build_unit_demand(days[3:]).rename(columns={"y": "plan"})
    backtest = get_backtests(read_tables(build_unit_demand(days), forecasts=plan, period="week", forecast_lag=1))[
        "plan"
    ]
    assert (backtest.cutoffs.tolist(), backtest.point.ravel().tolist()) == ([0, 1, 2], [5, 5, 5])


def test_forecasts_on_incompatible_calendar_are_rejected(read_tables, capture_error):
    sundays = build_forecasts([("2024-01-07", "2024-01-14"), ("2024-01-07", "2024-01-21")], M=7)
    mondays = build_unit_demand(pd.date_range("2024-01-01", periods=4, freq="7D"))
    assert "Monday" in capture_error(mondays, forecasts=sundays)
    assert "--period week" in capture_error(FOUR_WEEKS_OF_DAYS, forecasts=sundays)
    dataset = read_tables(FOUR_WEEKS_OF_DAYS, forecasts=sundays, period="week")
    assert get_backtests(dataset)["M"].cutoffs.tolist() == [0]
    two_days = build_forecasts([("2024-01-07", "2024-01-08"), ("2024-01-07", "2024-01-09")], M=1)
    assert_mentions(capture_error(mondays, forecasts=two_days), " M ", "days", "week")
