"""The use of imported quantiles under each value of `uncertainty`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import invsim
from tests import tables

SETTINGS = {"lead_time": 1, "holding_cost": 1, "cost_ratio": 99}


def build_interval_forecasts(mean, quantiles):
    """Return the models "point" and "interval". `quantiles` maps a percentile to its period x item values."""
    columns = {f"interval-{'lo' if p < 50 else 'hi'}-{abs(100 - 2 * p)}": values for p, values in quantiles.items()}
    return tables.build_forecasts(3, point=mean, interval=mean, **columns).query("cutoff >= 30")


def run_plans(sales, backtest, **settings):
    plans = {method: {"model": "interval", "uncertainty": method} for method in ("auto", "model", "errors")}
    plans["point"] = {"model": "point"}
    return invsim.run(tables.build_demand(sales), forecasts=backtest, plans=plans, **SETTINGS | settings)


def get_costs(result):
    return result.summary.set_index("plan")["cost_total"]


def generate_normal_case(informative):
    """Return sales whose deviation switches between 3 and 30, and intervals that know that, or are random."""
    random = np.random.default_rng(0)
    deviation, guess = random.choice([3, 30], (2, 31, 40)).repeat(4, axis=1)
    sales, mean = random.normal(100, deviation[:120]).clip(0).round(), np.full((120, 40), 100)
    backtest = build_interval_forecasts(mean, {10: mean, 90: mean})
    item = backtest["unique_id"].str[1:].astype(int)
    half_width = 1.2816 * (deviation if informative else guess)[backtest["ds"], item]
    return sales, backtest.assign(**{"interval-lo-80": 100 - half_width, "interval-hi-80": 100 + half_width})


@pytest.mark.slow
def test_tied_deciles_of_intermittent_demand_cost_no_more_than_the_mean():
    random = np.random.default_rng(0)
    mean = np.tile(random.lognormal(-1, 0.5, 300), (130, 1))
    distribution = stats.nbinom(2, 2 / (2 + mean))
    deciles = {percentile: distribution.ppf(percentile / 100) for percentile in (10, 20, 30, 40, 60, 70, 80, 90)}
    costs = get_costs(run_plans(distribution.rvs(random_state=random), build_interval_forecasts(mean, deciles)))
    assert costs["auto"] <= 1.03 * costs["point"]
    assert costs["model"] <= 1.1 * costs["point"]


def test_informative_intervals_lower_the_cost():
    costs = get_costs(run_plans(*generate_normal_case(informative=True)))
    assert costs["errors"] == costs["point"]
    assert costs["auto"] < 0.85 * costs["point"]


def test_uninformative_intervals_are_set_aside():
    result = run_plans(*generate_normal_case(informative=False))
    costs = get_costs(result)
    assert costs["auto"] == costs["point"]
    assert costs["model"] > 1.3 * costs["point"]
    assert len([note for note in result.notes if note.topic == "uncertainty"]) == 3


def test_intervals_on_a_short_backtest_change_neither_the_window_nor_the_orders():
    sales, backtest = generate_normal_case(informative=True)
    backtest, demand = backtest.query("cutoff >= 90"), tables.build_demand(sales)
    without_intervals = backtest.drop(columns=["interval-lo-80", "interval-hi-80"])
    first, second = (invsim.run(demand, forecasts=each, models=["interval"]) for each in (backtest, without_intervals))
    pd.testing.assert_frame_equal(first.ledger(), second.ledger())


def test_numeric_service_level_uses_quantiles_as_given():
    costs = get_costs(run_plans(*generate_normal_case(informative=False), service_level=0.95))
    assert costs["auto"] == costs["model"] != costs["errors"]


def test_later_demand_does_not_change_the_recalibration():
    sales, backtest = generate_normal_case(informative=True)
    changed = np.r_[sales[:100], np.full((20, 40), 100)]
    first, second = (run_plans(each, backtest).ledger(plans="auto").query("ds < 100") for each in (sales, changed))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.slow
def test_verdict_that_another_method_reverses_is_flagged():
    # The model with random intervals has the better point forecast.
    sales, backtest = generate_normal_case(informative=False)
    backtest["point"] *= np.random.default_rng(1).lognormal(0, 0.25, len(backtest))
    comparison = invsim.compare(
        tables.build_demand(sales), forecasts=backtest, models=["point", "interval"], **SETTINGS
    )
    winners = {method: verdict.winner for method, verdict in comparison.by_uncertainty.items()}
    assert (comparison.winner, winners) == ("interval", {"model": "point", "errors": "interval"})
    assert [note.topic for note in comparison.notes] == ["uncertainty_reversal"]
    assert comparison.result.findings.verdict_flags == comparison.notes


def test_uncertainty_model_without_any_distribution_raises_error():
    with pytest.raises(invsim.InputError, match="uncertainty"):
        invsim.run(tables.build_demand(tables.generate_sales(0)), models=["ses"], uncertainty="model")
