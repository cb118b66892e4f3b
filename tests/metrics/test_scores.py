import io

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import invsim
from invsim import InputError, metrics
from invsim.metrics import evaluation
from invsim.metrics.registry import METRICS
from invsim.report.terminal_scores import print_scores
from tests import tables


def get_metric_row(scores, metric, model="m", by="overall", **filters):
    """Return the only row of `scores.metrics` that matches the arguments."""
    rows = scores.metrics
    for column, value in {"metric": metric, "model": model, "by": by, **filters}.items():
        rows = rows[rows[column] == value]
    assert len(rows) == 1
    return rows.iloc[0]


def score_sales(sales, forecasts, **settings):
    return invsim.score(tables.build_demand(sales), forecasts=forecasts, **settings)


def build_forecasts(cutoff, **models):
    """Return a backtest with one `cutoff`; each of `models` is step x item."""
    models = {name: np.reshape(values, (len(values), -1)) for name, values in models.items()}
    step, item = np.indices(next(iter(models.values())).shape).reshape(2, -1)
    keys = {"unique_id": [f"i{index}" for index in item], "cutoff": cutoff, "ds": cutoff + 1 + step}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in models.items()})


@pytest.fixture(scope="module")
def scored_backtest():
    """The rows of a backtest with their actuals, its scores, and the period x item sales."""
    rng = np.random.default_rng(0)
    sales = rng.poisson(rng.lognormal(1, 1, 40), (30, 40)) + np.eye(30, 1)
    rows = tables.build_forecasts(3, m=sales, planner=sales).query("15 <= cutoff < 27")
    rows = rows.assign(m=rows["m"] + rng.random(len(rows)), y=sales[rows["ds"], rows["unique_id"].str[1:].astype(int)])
    items = tables.build_items(aisle=list("abcd") * 10, price=np.arange(1.0, 41))
    scores = score_sales(sales, rows, items=items, reference="planner")
    return rows.merge(items).assign(step=lambda rows: rows["ds"] - rows["cutoff"]), scores, sales


@pytest.mark.parametrize("name", ["wape", "rmse", "smape", "maape", "rmsle", "bias", "cfe", "medae", "mape_nonzero"])
def test_tables_match_public_functions(scored_backtest, name):
    rows, scores, _ = scored_backtest

    def compute_expected(subset):
        return pytest.approx(getattr(metrics, name)(subset["y"], subset["m"]))

    assert scores.overall.at["m", name] == compute_expected(rows)
    assert scores.items.query("model == 'm' and unique_id == 'i7'")[name].item() == compute_expected(
        rows.query("unique_id == 'i7'")
    )
    if name != "medae":
        assert get_metric_row(scores, name, by="step", step=2).value == compute_expected(rows.query("step == 2"))
        assert get_metric_row(scores, name, by="cutoff", cutoff=20).value == compute_expected(
            rows.query("cutoff == 20")
        )
        assert get_metric_row(scores, name, by="group", label="aisle", group="c").value == compute_expected(
            rows.query("aisle == 'c'")
        )


def test_scale_is_computed_per_cutoff(scored_backtest):
    rows, scores, sales = scored_backtest
    expected = [
        metrics.mase(subset["y"], subset["m"], sales[: cutoff + 1, int(item[1:])])
        for (item, cutoff), subset in rows.groupby(["unique_id", "cutoff"])
    ]
    assert scores.overall.at["m", "mase"] == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("keys", "metric", "filters"),
    [
        (["aisle", "cutoff", "ds"], "wape", {"by": "level", "level": "aisle"}),
        (["cutoff", "ds"], "wape", {"by": "level", "level": "total"}),
        (["unique_id", "cutoff"], "total_wape", {}),
    ],
)
def test_aggregation_precedes_error_computation(scored_backtest, keys, metric, filters):
    rows, scores, _ = scored_backtest
    sums = rows.groupby(keys)[["y", "m"]].sum()
    assert get_metric_row(scores, metric, **filters).value == pytest.approx(
        (sums["m"] - sums["y"]).abs().sum() / sums["y"].sum()
    )


def test_averaging_methods_match_their_definitions(scored_backtest):
    rows, scores, _ = scored_backtest
    rows = rows.assign(model_error=(rows["m"] - rows["y"]).abs(), reference_error=(rows["planner"] - rows["y"]).abs())
    item_means = rows.groupby("unique_id")[["model_error", "reference_error", "y", "price"]].mean()
    expected = {
        "mean": item_means["model_error"].mean(),
        "median": item_means["model_error"].median(),
        "geometric": np.exp(np.log(item_means["model_error"]).mean()),
        "volume": np.average(item_means["model_error"], weights=item_means["y"]),
        "revenue": np.average(item_means["model_error"], weights=item_means["y"] * item_means["price"]),
    }
    averages = {method: get_metric_row(scores, "mae", by="averaging", averaging=method).value for method in expected}
    assert averages == pytest.approx(expected)
    fva_row = get_metric_row(scores, "fva", by="averaging", averaging="geometric")
    assert fva_row.value == pytest.approx(
        1 - np.exp(np.log(item_means["model_error"] / item_means["reference_error"]).mean())
    )
    assert (fva_row.baseline, fva_row.window) == ("planner", "holdout")


def test_scores_are_independent_of_block_size_and_row_order(scored_backtest, monkeypatch):
    rows, scores, sales = scored_backtest
    monkeypatch.setattr(evaluation, "_BLOCK_OBSERVATIONS", 1)
    monkeypatch.setattr(evaluation, "_MIN_BLOCK_ITEMS", 7)
    items = rows[["unique_id", "aisle", "price"]].drop_duplicates()
    rescored = score_sales(sales, rows.iloc[::-1, :5], items=items, reference="planner")
    pd.testing.assert_frame_equal(rescored.metrics, scores.metrics)
    pd.testing.assert_frame_equal(rescored.items, scores.items)


def test_weeks_aggregate_only_to_months_within_horizon():
    # The cutoff is 22 January; the steps are 29 January, the four Mondays of February, and 4 March.
    weeks = pd.date_range("2024-01-01", periods=10, freq="7D")
    forecast = build_forecasts(3, m=[99, 12, 8, 13, 11, 99]).assign(cutoff=weeks[3], ds=weeks[4:])
    scores = invsim.score(tables.build_demand(np.full(10, 10)).assign(ds=weeks), forecasts=forecast)
    assert get_metric_row(scores, "wape", by="span", span="month")[["value", "n"]].tolist() == [0.1, 1]
    assert get_metric_row(scores, "wape", by="cutoff").cutoff == weeks[3]


def test_scale_excludes_periods_after_cutoff():
    assert score_sales([1, 2, 3, 100], build_forecasts(2, m=[95])).overall.at["m", "mase"] == 5


def test_undefined_value_is_counted_and_not_treated_as_zero():
    scores = score_sales([[5, 1], [5, 3], [0, 4]], build_forecasts(1, m=[[9, 8]]))
    assert get_metric_row(scores, "mase")[["value", "n", "undefined"]].tolist() == [2, 2, 1]
    assert get_metric_row(scores, "mase", by="averaging", averaging="mean")[["value", "undefined"]].tolist() == [2, 1]
    assert np.isnan(get_metric_row(scores, "mape").value) and get_metric_row(scores, "mape").undefined == 1
    assert [note.items for note in scores.notes if note.topic == "no_scale"] == [("i0",)]


def test_missing_forecast_is_counted_and_excluded_for_all_models():
    forecasts = pd.concat(
        [build_forecasts(1, m=[12, np.nan], other=[11, 50]), build_forecasts(2, m=[np.nan, 14], other=[50, 11])]
    )
    scores = score_sales([10] * 5, forecasts)
    assert scores.overall.loc[["m", "other"], ["mae", "missing"]].to_numpy().tolist() == [[3, 2], [1, 0]]
    assert np.isnan(scores.overall.at["m", "total_error"])


def test_stockouts_and_periods_before_first_sale_are_not_scored():
    demand = tables.build_demand([0, 0, 10, 2, 10], in_stock=[1, 1, 1, 0, 1])
    scores = invsim.score(demand, forecasts=build_forecasts(0, m=[11] * 4))
    assert get_metric_row(scores, "mae")[["value", "n"]].tolist() == [1, 2]


def test_steps_beyond_imported_horizon_count_as_missing():
    scores = score_sales([10] * 5, build_forecasts(1, m=[12]), horizon=3, end=4)
    assert scores.overall.loc["m", ["mae", "missing"]].tolist() == [2, 2]


def test_calibration_reports_ties_and_scores_totals_from_paths():
    sales = np.random.default_rng(0).normal(100, 20, (40, 100)).round()
    forecasts = tables.build_forecasts(4, m=np.full((36, 100), 100)).assign(**{"m-lo-80": 74, "m-hi-80": 126})
    scores = score_sales(sales, forecasts)
    table = scores.calibration.query("model == 'm'")
    first_step = table.query("step == 1 and kind == 'quantile' and promised == 0.9").iloc[0]
    assert (first_step.below, first_step.achieved) == ((sales[1:37] < 126).mean(), (sales[1:37] <= 126).mean())
    # The sum of the weekly 0.9 quantiles would cover 99.5% of the totals.
    total = table.query("span == 'total' and kind == 'quantile' and promised == 0.9")
    assert total["achieved"].item() == pytest.approx(0.9, abs=0.02)


def test_samples_produce_all_metrics():
    scores = score_sales([1, 3, 3], tables.build_sample_paths([[0], [1], [4], [7]], cutoff=1))
    assert scores.overall.loc["m", ["crps", "scaled_crps"]].tolist() == [1, 0.5]
    assert set(METRICS) <= set(scores.metrics["metric"])


def test_intervals_are_scored_unclipped_and_losses_on_shared_levels():
    forecasts = build_forecasts(1, m=[5], other=[5]).assign(
        **{"m-lo-80": 2, "m-hi-80": 8, "other-lo-80": 2, "other-hi-80": 8}
    )
    scores = score_sales([1, 3, 12], forecasts.assign(**{"m-lo-95": -9, "m-hi-95": 30}))
    assert get_metric_row(scores, "winkler", by="nominal", nominal=0.8, span="period").value == pytest.approx(46)
    assert get_metric_row(scores, "width", by="nominal", nominal=0.95, span="period").value == 39
    assert scores.overall.loc[["m", "other"], "pinball"].tolist() == pytest.approx([(1 + 3.6) / 2] * 2)


def test_simulation_scores_match_summary():
    items = tables.build_items(lead_time=[1, 3] * 6, review_period=[1, 1, 2] * 4)
    result = invsim.run(
        tables.build_demand(tables.generate_sales(1)), items=items, models=["ses", "tsb"], service_level=0.9
    )
    names = ["wape", "bias", "mase", "bias_share", "total_wape"]
    np.testing.assert_allclose(result.scores.overall.loc[["ses", "tsb"], names], result.summary[names])


def test_terminal_prints_model_names_without_markup():
    console = Console(file=io.StringIO(), markup=False, width=100)
    print_scores(console, score_sales([4, 5, 10, 10], build_forecasts(1, **{"[bold]m": [12, 12], "group": [9, 9]})))
    assert any(line.split()[:3] == ["[bold]m", "20.0%", "+20.0%"] for line in console.file.getvalue().splitlines())


@pytest.mark.parametrize(
    ("settings", "expected_facts"),
    [
        ({"metrics": "wap"}, ["metrics", '"wap"', '"wape"']),
        ({"group_by": "colour"}, ["group_by", "colour"]),
        ({"reference": "nobody"}, ["reference", "nobody"]),
        ({"start": 4}, ["cutoff"]),
    ],
)
def test_invalid_setting_raises_input_error(settings, expected_facts):
    with pytest.raises(InputError) as error:
        score_sales([4, 5, 10, 10, 10], build_forecasts(1, m=[1, 2, 3]), **settings)
    assert [fact for fact in expected_facts if fact not in str(error.value)] == []
