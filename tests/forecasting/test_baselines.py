import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from invsim.config.forecast_settings import ForecastSettings
from invsim.errors import InputError
from invsim.forecasting.models.demand_classification import classify_demand
from invsim.forecasting.models.registry import get_season_length
from tests.forecasting.helpers import STOCKOUT, build_dataset, fit_model, predict_all_origins, predict_series

INTERMITTENT_SALES = [3, 0, 0, 5, 1, 0, 0, 0, 8, 2, 0, 4, 0, 0, 6, 0]


@pytest.mark.parametrize(
    ("sales", "expected"),
    [
        ([1, 0, 0, 0, 2, 0, 0], [0.846154, 0.803846, 0.317579, 0.518144]),
        ([7, 7, 7, 6, 6], [6.81, 6.4695, 6.64, 6.64]),
        ([4, 4, 4] + [0] * 20, [4, 3.8, 0.003192, 0.046117]),
        ([0] * 5, [0, 0, 0, 0]),
    ],
)
def test_intermittent_models_match_reference_values(sales, expected):
    assert [predict_series(name, sales)[0] for name in ("croston", "sba", "tsb", "ses")] == approx(expected, abs=1e-6)


# From statsforecast 2.1.1, fitted to all of INTERMITTENT_SALES and to its last seven periods.
@pytest.mark.parametrize(
    ("name", "expanding", "windowed"),
    [
        ("naive", [0] * 5, [0] * 5),
        ("seasonal_naive(4)", [0, 0, 6, 0, 0], [0, 0, 6, 0, 0]),
        ("moving_average(5)", [2] * 5, [2] * 5),
        ("drift", [-0.2, -0.4, -0.6, -0.8, -1], [-0.333333, -0.666667, -1, -1.333333, -1.666667]),
        ("ses", [1.919534] * 5, [1.811968] * 5),
        ("ses(0.35)", [1.822667] * 5, [1.765747] * 5),
        ("croston", [2.250051] * 5, [2] * 5),
        ("sba", [2.137548] * 5, [1.9] * 5),
        ("tsb", [1.467146] * 5, [1.246998] * 5),
        ("TSB(0.1, 0.4)", [1.187763] * 5, [0.87332] * 5),
    ],
)
def test_baselines_match_statsforecast(name, expanding, windowed):
    assert predict_series(name, INTERMITTENT_SALES, 5) == approx(expanding, abs=1e-6)
    assert predict_series(name, INTERMITTENT_SALES, 5, training_window=7) == approx(windowed, abs=1e-6)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from([0, 0, 1, 2, 2.5, 9, STOCKOUT]), max_size=25), st.integers(1, 8))
def test_moving_windows_match_pandas_on_in_stock_periods(later_sales, window):
    sales = pd.Series([3, *later_sales])
    windows = sales.dropna().rolling(window, min_periods=1)
    for name, expected in (("moving_average", windows.mean()), ("moving_median", windows.median())):
        forecast = predict_all_origins(f"{name}({window})", build_dataset(sales))[1:, 0, 0]
        assert forecast == approx(expected.reindex(sales.index).ffill().to_numpy())


@pytest.mark.parametrize("name", ["naive", "moving_average", "moving_median", "ses", "croston", "sba", "tsb"])
def test_periods_before_launch_and_stockouts_are_skipped(name):
    sales = [0, 0, 4, STOCKOUT, 0, STOCKOUT, STOCKOUT, 6, 1, STOCKOUT]
    assert predict_series(name, sales) == predict_series(name, [4, 0, 6, 1])


def test_stockout_does_not_shift_the_season():
    assert predict_series("seasonal_naive(3)", [1, 2, 3, 4, STOCKOUT, 6, 7], 4) == [2, 6, 7, 2]


def test_season_longer_than_history_and_horizon_gives_the_naive_forecast():
    assert predict_series("seasonal_naive(1000000)", [1, 2, 3], 4) == [3] * 4


def test_drift_counts_stockout_periods_in_its_slope():
    assert predict_series("drift", [0, 10, STOCKOUT, 14, STOCKOUT], 2) == [18, 20]


def test_history_shorter_than_a_season_falls_back_to_naive_with_a_diagnostic():
    dataset = build_dataset(np.arange(1, 40))
    assert predict_series("seasonal_naive", np.arange(1, 40), 15) == [39] * 13 + [1, 2]
    _, (diagnostic,) = fit_model("seasonal_naive", dataset)
    assert (diagnostic.kind, diagnostic.topic, diagnostic.items) == ("method", "short_season", ())
    assert "39" in diagnostic.text and "52" in diagnostic.text
    assert get_season_length(dataset, ForecastSettings(), 39) == 1
    assert get_season_length(dataset, ForecastSettings(season_length=13), 39) == 13


def test_item_with_less_than_a_season_is_listed_in_the_diagnostic():
    dataset = build_dataset(np.column_stack([np.tile([1, 2, 3, 4], 3), [0] * 10 + [5, 7]]), "quarter")
    assert predict_all_origins("seasonal_naive", dataset, 2)[-1].T.tolist() == [[1, 2], [7, 7]]
    _, (diagnostic,) = fit_model("seasonal_naive", dataset)
    assert (diagnostic.topic, diagnostic.items) == ("short_season", ("i001",))


def test_training_window_accepts_days():
    assert predict_series("moving_average(9)", [100, 100, 2, 4], training_window="14 days") == [3]


@pytest.mark.parametrize(
    ("entry", "expected_values"),
    [
        ("sess", ['"sess"', '"ses"']),
        ("moving_avg(4)", ['"moving_avg(4)"', '"moving_average"']),
        ("ses(0.3", ['"ses(0.3"', "croston"]),
        ("ses(2)", ['"ses(2)"', " 0 ", " 1", '"ses(0.2)"']),
        ("ses(fast)", ['"ses(fast)"', " 0 ", " 1", '"ses(0.2)"']),
        ("ses(0,3)", ['"ses(0,3)"', '"ses(0.2)"']),
        ("moving_average(2.5)", ['"moving_average(2.5)"', "1,000,000", '"moving_average(13)"']),
        ("naive(3)", ['"naive(3)"', '"naive"']),
        ("drift(3)", ['"drift(3)"', '"drift"']),
        ("auto(3)", ['"auto(3)"', '"auto"']),
        ("mean(ses,nave)", ['"nave"', '"naive"']),
        ("best(3,ses,sba)", ['"best(3,ses,sba)"', "1 to 2"]),
        ("auto,ses", ['"auto,ses"', "--models auto ses"]),
        (42, ["42"]),
    ],
)
def test_invalid_model_error_names_the_entry_and_the_repair(entry, expected_values):
    with pytest.raises(InputError, match=r"^models: ") as error:
        fit_model(entry, build_dataset(INTERMITTENT_SALES))
    assert [value for value in expected_values if value not in str(error.value)] == []


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        ([5, 5, 5, 5, 0], "smooth"),  # A mean interval of 1.25.
        ([5, 5, 5, 0], "intermittent"),  # 1.33
        ([STOCKOUT, 5, STOCKOUT, STOCKOUT, 5], "smooth"),
        ([4, 10, 16], "smooth"),  # A squared coefficient of variation of 0.36.
        ([2, 10, 18], "erratic"),  # 0.64
        ([2, 0, 10, 18], "lumpy"),
        ([STOCKOUT, 5, 0], "too few sales"),
        ([], "too few sales"),
    ],
)
def test_demand_classes_split_at_the_published_thresholds(observed, expected):
    assert classify_demand(np.array(observed, float)[:, None]).tolist() == [expected]
