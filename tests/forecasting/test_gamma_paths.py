"""Gamma demand paths around a point forecast."""

import numpy as np
import pytest
from scipy import stats

import invsim
from invsim.forecasting.distributions.common_random_numbers import TOTAL_CVS, draw_common_random_numbers
from invsim.forecasting.distributions.gamma import GammaSampler
from tests import tables
from tests.study.helpers import prepare_study


def draw_paths(sales, level, lead_time, review_period=1, items=slice(None)):
    """Return the paths of `items` at the end of the history, for a forecast that was always `level`."""
    origin, horizon, all_items = len(sales), lead_time + review_period, np.arange(sales.shape[1])
    backtest = tables.build_forecasts(horizon, m=np.broadcast_to(level, sales.shape))
    settings = {"lead_time": lead_time, "review_period": review_period, "start": origin - 1}
    study = prepare_study(tables.build_demand(sales), forecasts=backtest, models=["m"], **settings)
    model = study.models.by_name["m"]
    forecast = model.build_forecast(study.design.dataset.fetch_history(all_items), np.array([origin]), horizon)
    sampler = GammaSampler(forecast, model.variance, draw_common_random_numbers(model.seed, 32))
    return sampler.draw_paths(origin, all_items[items], lead_time, review_period)


def compute_quantile(values, weights, level):
    return np.quantile(values, level, weights=weights, method="inverted_cdf", axis=-1)


def test_common_random_numbers_have_mean_one_at_every_cv():
    draws = draw_common_random_numbers(0, 32)
    for table in (draws.lead_draws, draws.cycle_draws):
        assert np.average(table, axis=1, weights=draws.weights) == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99, 0.999])
@pytest.mark.parametrize("cv_index", [15, 22, 27])
def test_common_random_numbers_resolve_gamma_tail(cv_index, level):
    draws, shape = draw_common_random_numbers(0, 32), TOTAL_CVS[cv_index] ** -2
    quantile = compute_quantile(draws.cycle_draws[cv_index], draws.weights, level)
    assert stats.gamma(shape, scale=1 / shape).sf(quantile) == pytest.approx(1 - level, rel=0.2)


@pytest.mark.parametrize(("lead_time", "review_period"), [(0, 1), (1, 3), (6, 1)])
def test_paths_preserve_forecast_mean_and_never_decrease(lead_time, review_period):
    rates = np.array([0.3, 4, 500])
    paths = draw_paths(np.random.default_rng(0).poisson(rates, (200, 3)), rates, lead_time, review_period)
    means = np.average(paths.cumulative, axis=2, weights=paths.weights)
    assert means[:, -2:] == pytest.approx(np.outer(rates, [lead_time, lead_time + review_period]), rel=1e-5)
    profiles, profile_indices = paths.profiles
    assert (np.diff(paths.cumulative, axis=1) >= -1e-3).all()
    assert (np.diff(profiles[profile_indices], axis=1) >= 0).all()


def test_shared_profile_equals_profile_of_item_drawn_alone():
    rates = np.array([0.3, 4, 4.1, 500, 0.31])
    sales = np.random.default_rng(0).poisson(rates, (200, 5))
    profiles, profile_indices = draw_paths(sales, rates, 6).profiles
    assert 1 < len(set(profile_indices)) < 5
    for item in range(5):
        assert (draw_paths(sales, rates, 6, items=[item]).profiles[0][0] == profiles[profile_indices[item]]).all()


@pytest.mark.parametrize("level", [0.9, 0.99, 0.999])
def test_past_errors_give_quantiles_of_true_total(level):
    per_period, total = stats.gamma(4, scale=25), stats.gamma(12, scale=25)
    paths = draw_paths(per_period.rvs((300, 200), random_state=np.random.default_rng(0)), 100, lead_time=2)
    tail_probability = total.sf(compute_quantile(paths.cumulative[:, -1], paths.weights, level)).mean()
    assert 0.7 < tail_probability / (1 - level) < 1.8


def test_zero_forecast_samples_demand_only_for_item_with_past_sales():
    sales = np.zeros((100, 2))
    sales[:40:4, 0] = 20
    totals = draw_paths(sales, 0, lead_time=1).cumulative[:, -1]
    assert totals[0].max() > 20
    assert totals[1].max() == 0


def test_backtest_of_twelve_cutoffs_achieves_service_level():
    random = np.random.default_rng(0)
    rates = random.lognormal(3, 1, 300)
    sales = random.gamma(5, rates / 5, (100, 300))
    backtest = tables.build_forecasts(2, m=np.tile(rates, (100, 1))).query("86 <= cutoff < 98")
    settings = {"service_level": 0.9, "shortage": "backorder", "models": ["m"]}
    summary = invsim.run(tables.build_demand(sales), forecasts=backtest, **settings).summary
    assert summary["cycle_service_level"][0] == pytest.approx(0.9, abs=0.04)
