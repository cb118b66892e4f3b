"""Which columns of a forecast table are models, the tools' layouts, and what a weekly date marks."""

import numpy as np
import pandas as pd
import pytest

import invsim
from tests.io.helpers import assert_mentions, get_backtests, get_diagnostic, get_partition

WEEKS = pd.date_range("2024-01-01", periods=16, freq="7D")


def build_demand(rates, dates=WEEKS, seed=0):
    grid = pd.MultiIndex.from_product([[f"item {i:02}" for i in range(len(rates))], dates], names=["unique_id", "ds"])
    return grid.to_frame(index=False).assign(y=np.random.default_rng(seed).poisson(np.repeat(rates, len(dates))))


DEMAND = build_demand([15, 20, 30])
BACKTEST = DEMAND[DEMAND["ds"] > WEEKS[9]].assign(cutoff=WEEKS[9])


def get_shapes(dataset):
    """Return the quantile levels, or else the number of samples, of each model."""
    return {
        name: b.levels.tolist() if b.levels is not None else 0 if b.samples is None else b.samples.shape[3]
        for name, b in dataset.backtests.items()
    }


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"NHITS": 20, "NHITS-median": 19, "NHITS-lo-80.0": 7, "NHITS-hi-80.0": 37}
            | {"NHITS-df": 3, "NHITS-loc": 20, "NHITS-scale": 12, "NHITS-mu-1": 20, "NHITS-total_count-2": 20},
            {"NHITS": [0.1, 0.5, 0.9]},
        ),
        (
            {"ETS": 20, "ETS/BottomUp": 20, "ETS/BottomUp-lo-80": 7, "ETS/BottomUp-hi-80": 37, "ETS/MinTrace": 20}
            | {f"{name}-sample-{index}": 20 for name in ("ETS/BottomUp", "ETS/MinTrace") for index in range(3)},
            {"ETS": 0, "ETS/BottomUp": [0.1, 0.9], "ETS/MinTrace": 3},
        ),
        ({"TimeGPT": 20, "TimeGPT-q-5": 5, "TimeGPT-q-50": 19, "TimeGPT-q-95": 44}, {"TimeGPT": [0.05, 0.5, 0.95]}),
        ({f"sales_s{index}": 20 for index in range(4)}, {"sales": 4}),
        ({"net_s1": 20, "net_s2": 20}, {"net_s1": 0, "net_s2": 0}),
        ({"LGBM": 20, "sell_price": 19.5, "snap_CA": [0, 1] * 9, "temperature": 12.5, "grams": 900}, {"LGBM": 0}),
        ({"yhat": 20, "yhat_lower": 7, "yhat_upper": 37, "trend": 20}, {"yhat": [0.1, 0.9]}),
        ({"M": 20, "ZeroModel": 0, "double": 45}, {"M": 0, "ZeroModel": 0, "double": 0}),
    ],
)
def test_only_forecasts_are_models(read_tables, columns, expected):
    assert get_shapes(read_tables(DEMAND, forecasts=BACKTEST.assign(**columns))) == expected


def test_sample_columns_are_paths_whose_mean_is_the_point(read_tables):
    backtest = get_backtests(read_tables(DEMAND, forecasts=BACKTEST.assign(y_s0=10, y_s1=30, y_s2=26)))["y"]
    assert (backtest.samples[0, 0, 0].tolist(), backtest.point[0, 0, 0]) == ([10, 30, 26], 22)


@pytest.mark.parametrize("name", ["actual_value", "observed", "Ist"])
def test_column_equal_to_the_demand_is_the_actuals(read_tables, capture_error, name):
    table = BACKTEST.rename(columns={"y": name})
    assert list(read_tables(DEMAND, forecasts=table.assign(M=20)).backtests) == ["M"]
    assert_mentions(capture_error(DEMAND, forecasts=table), name, "--models")
    assert invsim.check(DEMAND, forecasts=table, models=[name]).models == [name]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("level", [0.1, 1, 50])
def test_covariates_are_not_models_at_any_demand_level(read_tables, seed, level):
    rng = np.random.default_rng(seed)
    rates = level * rng.lognormal(0, 1.5, 60)
    demand = build_demand(rates, seed=seed)
    by_item = demand.groupby("unique_id")["y"]
    models = {"true": rates.repeat(16), "last": by_item.shift(6), "middle": by_item.transform("median")}
    table = demand.assign(cutoff=WEEKS[9], **models, rain=np.tile(rng.uniform(0, 2 * level, 16), 60))
    assert list(read_tables(demand, forecasts=table[table["ds"] > WEEKS[9]]).backtests) == [*models]


def test_forecast_that_misses_a_change_of_level_stays_a_model(read_tables):
    demand = DEMAND.assign(y=DEMAND["y"] * np.where(DEMAND["ds"] > WEEKS[9], 10, 1))
    assert list(read_tables(demand, forecasts=BACKTEST.drop(columns="y").assign(old=20, new=200)).backtests) == [
        "old",
        "new",
    ]


def test_amazon_backtest_starts_after_its_cutoff(read_tables):
    table = BACKTEST.drop(columns="cutoff").set_axis(["item_id", "timestamp", "target_value"], axis=1)
    table = table.assign(backtestwindow_start_time=WEEKS[10], backtestwindow_end_time=WEEKS[15], p10=7, p50=19, p90=38)
    for settings in ({}, {"forecast_cutoff": WEEKS[9]}):
        dataset = read_tables(DEMAND, forecasts=table, **settings)
        assert get_shapes(dataset) == {"forecast": [0.1, 0.5, 0.9]}
        assert dataset.backtests["forecast"].cutoffs.tolist() == [9]


def test_bigquery_interval_has_the_width_of_its_confidence_level(read_tables):
    bounds = {
        f"{kind}_interval_{side}_bound": value
        for kind in ("prediction", "confidence")
        for side, value in (("lower", 3), ("upper", 45))
    }
    table = BACKTEST[["unique_id"]].assign(forecast_timestamp=BACKTEST["ds"].dt.strftime("%Y-%m-%d 00:00:00 UTC"))
    table = table.assign(forecast_value=21, standard_error=12.6, confidence_level=0.95, **bounds)
    dataset = read_tables(DEMAND, forecasts=table, forecast_cutoff=WEEKS[9])
    assert get_shapes(dataset) == {"forecast_value": [0.025, 0.975]}


def test_prophet_cutoff_may_be_any_instant(read_tables):
    months = pd.date_range("2024-01-31", periods=6, freq="ME")
    table = "ds,cutoff,yhat\n2024-02-29,2024-02-20,4\n2024-03-31,2024-02-20,5\n2024-05-31,2024-04-30,6\n"
    backtest = get_backtests(read_tables(pd.DataFrame({"ds": months, "y": 5}), forecasts=table))["yhat"]
    assert backtest.cutoffs.tolist() == [0, 3]
    np.testing.assert_array_equal(backtest.point[..., 0], [[4, 5], [6, np.nan]])


def test_row_number_column_is_not_the_date_beside_wide_demand(read_tables):
    dataset = read_tables("sku,1,2,3,4\nA,1,2,3,4\n", forecasts="#,sku,cutoff,period,M\n1,A,2,3,3\n2,A,2,4,3\n")
    assert {name: b.point.ravel().tolist() for name, b in get_backtests(dataset).items()} == {"M": [3, 3]}


def test_columns_and_filters_apply_to_forecasts(read_tables, capture_error):
    table = BACKTEST.set_axis(["part", "for", "seen", "made"], axis=1)
    table = pd.concat([table.assign(run="draft", M=30), table.assign(run="final", M=20)])
    columns = {"forecasts": {"unique_id": "part", "ds": "for", "y": "seen", "cutoff": "made"}}
    dataset = read_tables(
        DEMAND, forecasts=[table, BACKTEST.assign(N=21)], columns=columns, filters={"forecasts": "run = final"}
    )
    assert {name: np.unique(b.point).tolist() for name, b in get_backtests(dataset).items()} == {"M": [20], "N": [21]}
    assert '"run = none"' in capture_error(DEMAND, forecasts=table, filters={"forecasts": "run = none"}).replace(
        "'", '"'
    )
    assert '"when"' in capture_error(DEMAND, forecasts=table, columns={"forecasts": {"ds": "when"}})


DAYS = pd.date_range("2024-01-01", periods=84)
DAILY = build_demand([3, 5], DAYS)
DAILY_BACKTEST = DAILY[DAILY["ds"] > DAYS[41]].assign(cutoff=DAYS[41], exact=lambda table: table["y"])
IN_STOCK = DAILY.drop(columns="y").assign(in_stock=DAILY["ds"] != DAYS[9])


def resample_weeks(rule, **options):
    return DAILY.set_index("ds").groupby("unique_id")["y"].resample(rule, **options).sum().reset_index()


@pytest.mark.parametrize(
    ("rule", "options"), [("W-SUN", {}), ("W-MON", {}), ("W-SUN", {"closed": "left", "label": "left"})]
)
def test_daily_actuals_decide_the_week_label(read_tables, rule, options):
    dataset = read_tables(resample_weeks(rule, **options), forecasts=DAILY_BACKTEST, in_stock=IN_STOCK)
    backtest, sales = get_backtests(dataset)["exact"], get_partition(dataset).sales
    assert dataset.calendar.is_labelled_by_end == (not options)
    assert len(backtest.point[0]) >= 5
    np.testing.assert_array_equal(backtest.point[0], sales[backtest.cutoffs[0] + 1 :][: len(backtest.point[0])])
    assert get_diagnostic(dataset, "week_label").kind == "repair"


@pytest.mark.parametrize(
    "tables",
    [
        {"in_stock": IN_STOCK},
        {"forecasts": DAILY_BACKTEST.drop(columns="y").assign(exact=4)},
        {"open_orders": "unique_id,ds,quantity\nitem 00,2024-03-29,40\n"},
    ],
)
def test_run_stops_where_an_open_week_label_matters(capture_error, tables):
    assert "--week-label" in capture_error(resample_weeks("W"), **tables)


@pytest.mark.parametrize(
    ("settings", "expected_period"),
    [({"week_label": "end"}, 12), ({"week_label": "start"}, 11), ({"week_start": "sunday"}, 11)],
)
def test_week_label_decides_the_week_of_an_order(read_tables, settings, expected_period):
    dataset = read_tables(resample_weeks("W"), open_orders="unique_id,ds,quantity\nitem 00,2024-03-29,40\n", **settings)
    assert dataset.open_orders.period.tolist() == [expected_period]


def test_week_label_is_not_needed_for_dates_on_the_same_weekday(read_tables):
    dataset = read_tables(resample_weeks("W"), open_orders="unique_id,ds,quantity\nitem 00,2024-03-31,40\n")
    assert dataset.open_orders.period.tolist() == [12]


def test_week_label_that_cannot_apply_is_rejected(capture_error):
    assert "week_label" in capture_error(DAILY, week_label="end")
    assert "--week-label" in capture_error(resample_weeks("W"), forecasts=DAILY_BACKTEST, week_label="start")
