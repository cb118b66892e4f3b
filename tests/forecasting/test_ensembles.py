import numpy as np
from numpy.testing import assert_array_equal
from pytest import approx

from invsim.data.demand import Backtest
from invsim.forecasting.models.registry import get_imported_columns
from tests.forecasting.helpers import build_dataset, fit_model, predict_all_origins, predict_series


def build_flat_backtests(sales, cutoff=0, **levels):
    """Return a dataset of `sales` with one imported model per entry of `levels`, which is its constant forecast."""
    backtests = {
        name: Backtest(np.array([cutoff]), np.array(level, float).reshape(1, 1, -1)) for name, level in levels.items()
    }
    return build_dataset(sales, backtests=backtests)


def predict_last_origin(name, dataset, **options):
    return predict_all_origins(name, dataset, **options)[-1, 0]


def test_mean_and_median_exclude_members_without_a_forecast():
    dataset = build_flat_backtests(np.ones((3, 3)), a=[1, 1, np.nan], b=[2, np.nan, np.nan], c=[9, 4, np.nan])
    assert_array_equal(predict_last_origin("mean(a,b,c)", dataset), [4, 2.5, np.nan])
    assert_array_equal(predict_last_origin("median(a,b,c)", dataset), [2, 2.5, np.nan])


def test_members_can_have_arguments_and_nested_members():
    assert predict_series("mean(naive, median(moving_average(2), ses(1), tsb(0.5,0.5)))", [2, 6]) == [5]


def test_weights_are_inverse_to_squared_errors():
    dataset = build_flat_backtests([10] * 9, near=11, far=8)
    assert predict_last_origin("weighted(near,far)", dataset) == approx(0.8 * 11 + 0.2 * 8)
    _, (diagnostic,) = fit_model("weighted(near,far)", dataset)
    assert (diagnostic.kind, diagnostic.topic) == ("method", "ensemble")
    assert "80% near" in diagnostic.text and "20% far" in diagnostic.text


def test_best_k_members_have_equal_weights():
    dataset = build_flat_backtests([10] * 9, far=20, near=11, middle=8)
    assert predict_last_origin("best(far,near,middle)", dataset) == 11
    assert predict_last_origin("best(2,far,near,middle)", dataset) == 9.5


def test_members_are_scored_on_four_week_totals():
    alternating = Backtest(np.arange(12), np.tile([8.0, 12, 8, 12], (12, 1))[:, :, None])
    dataset = build_flat_backtests([10] * 12, high=11)
    dataset.backtests["alternating"] = alternating
    assert predict_last_origin("best(high,alternating)", dataset, horizon=1) == 8


def test_best_by_class_selects_a_member_per_demand_class():
    dataset = build_flat_backtests(np.tile([[10, 4], [10, 0]], (6, 1)), a=[10, 3], b=[20, 2])
    assert predict_last_origin("best(a,b)", dataset).tolist() == [10, 3]
    assert predict_last_origin("best_by_class(a,b)", dataset).tolist() == [10, 2]


def test_selection_ignores_periods_from_start_on():
    dataset = build_flat_backtests([1] * 6 + [50] * 30, low=1, high=50)
    assert predict_last_origin("best(high,low)", dataset, start=6) == 1


def test_ensemble_without_past_errors_uses_the_mean_and_is_flagged():
    dataset = build_flat_backtests([10] * 9, cutoff=5, a=10, b=20)
    assert predict_last_origin("best(a,b)", dataset, start=6) == 15
    _, (diagnostic,) = fit_model("best(a,b)", dataset, start=6)
    assert (diagnostic.kind, diagnostic.topic) == ("flag", "ensemble_without_record")


def test_imported_columns_include_nested_members():
    dataset = build_flat_backtests([1, 1], a=1, b=1)
    assert get_imported_columns("best(2,ses,a,mean(b,sba))", dataset) == ["a", "b"]
