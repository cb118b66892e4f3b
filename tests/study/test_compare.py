"""Cost comparisons of two plans, their descriptions, and sweeps of the shortage cost."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import invsim
from invsim.report import explanation, narrative
from invsim.report.formatting import MoneyFormat
from invsim.study.cost_difference import CostDifferenceTest, CostProfile
from tests import tables

COSTS = {"holding_cost": 1, "cost_ratio": 9}
DEMAND = tables.build_demand(tables.generate_sales(2, periods=150, width=40))


def compare_noisy_forecasts(seed, noise_a, noise_b, item_count=30):
    """Compare two forecasts of the true rate, whose errors persist for 4 periods and are correlated across items."""
    random = np.random.default_rng(seed)
    rate = random.lognormal(2, 0.8, item_count) * np.exp(random.normal(0, 0.1, (110, 1)))

    def draw_forecast(noise):
        shocks = random.normal(0, 1, (28, item_count)) + 0.5 * random.normal(0, 1, (28, 1))
        return rate.mean(axis=0) * np.exp(noise * shocks.repeat(4, axis=0)[:110] - noise**2 / 2)

    backtest = tables.build_forecasts(2, A=draw_forecast(noise_a), B=draw_forecast(noise_b))
    result = invsim.run(
        tables.build_demand(random.poisson(rate)), forecasts=backtest, models=["A", "B"], start=54, **COSTS
    )
    return result.compare("A", "B")


def analyze_plans(demand, pair, **settings):
    """Return the `PairComparison` and the `RunMetadata` from which `invsim compare` describes `pair`."""
    result = invsim.run(demand, **settings).compare(*pair).result
    return result.analysis.named_comparisons[0], result.findings.about


@pytest.mark.slow
def test_equally_accurate_forecasts_get_false_winner_in_at_most_5_percent_of_runs():
    assert sum(compare_noisy_forecasts(seed, 0.2, 0.2).winner is not None for seed in range(100)) <= 5


@pytest.mark.slow
def test_more_accurate_forecast_wins_in_at_least_90_percent_of_runs():
    winners = [compare_noisy_forecasts(seed, 0.05, 0.3).winner for seed in range(30)]
    assert winners.count("A") >= 27
    assert "B" not in winners


def estimate_difference(difference, significance=0.05, **profile):
    test = CostDifferenceTest(edges=np.arange(difference.shape[1] + 1), protection=1, significance=significance)
    zeros = CostProfile(costs=np.zeros_like(difference))
    return test.estimate_difference(("a", "b"), CostProfile(costs=difference, **profile), zeros)


def test_interval_is_widest_t_interval():
    difference = np.random.default_rng(0).normal(1, 1, (9, 5)) + np.arange(9)[:, None]
    verdict = estimate_difference(difference)
    expected = stats.ttest_1samp(difference.sum(axis=1), 0, alternative="greater")
    interval = stats.ttest_1samp(difference.sum(axis=1), 0).confidence_interval()
    assert (verdict.low, verdict.high) == pytest.approx((9 * interval.low, 9 * interval.high))
    assert (verdict.winner, verdict.probability) == ("b", pytest.approx(expected.pvalue))
    assert estimate_difference(difference.T).low == pytest.approx(verdict.low)


def test_detectable_difference_is_found_four_times_in_five():
    noise = np.random.default_rng(0).normal(0, 1, (1500, 1, 12))
    detectable = np.mean([estimate_difference(each).detectable for each in noise])
    winners = [estimate_difference(each + detectable / 12).winner for each in noise]
    assert winners.count("b") / len(winners) == pytest.approx(0.8, abs=0.04)


def test_tuning_noise_widens_the_interval():
    # Each of 4 items differs by 5 in each of 5 blocks. Tuning moves the total of 100 by 4 x 10 x 0.5 = 20 either way.
    noise = {"multiplier_slope": np.full(4, 10.0), "multiplier_errors": np.array([-0.5, 0.5])}
    verdict = estimate_difference(np.full((4, 5), 5.0), **noise)
    assert (verdict.low, verdict.high) == pytest.approx((100 - 20 * 3.182, 100 + 20 * 3.182), abs=0.02)


def test_more_items_settle_item_noise_but_not_shared_noise():
    random = np.random.default_rng(0)
    by_item, by_period = random.normal(0, 1, (100, 1)), random.normal(0, 1, (1, 10))
    # An item mean of 0.14 at a deviation of 1 needs (2.8 / 0.14)^2 = 400 items.
    verdict = estimate_difference(np.tile(stats.zscore(by_item, ddof=1) + 0.14, 10))
    assert (verdict.winner, verdict.more_periods, verdict.more_items) == (None, None, pytest.approx(300, rel=0.1))
    # A period mean of 0.5 at a deviation of 1 needs (3.05 / 0.5)^2 = 37 periods, at 12 degrees of freedom.
    verdict = estimate_difference(np.tile(stats.zscore(by_period, axis=1, ddof=1) + 0.5, (100, 1)))
    assert (verdict.winner, verdict.more_periods, verdict.more_items) == (None, pytest.approx(27, rel=0.1), None)


def test_cost_difference_matches_summary_and_sum_of_sources():
    result = invsim.run(DEMAND, models=["naive", "ses"], moq=5, order_cost=1, **COSTS)
    comparison = result.compare("naive", "ses")
    assert comparison.cost_difference == pytest.approx(-result.summary["cost_total"].diff()[1])
    assert comparison.sources.groupby("by")["cost_difference"].sum().to_numpy() == pytest.approx(
        comparison.cost_difference
    )
    causes = comparison.cost_causes
    assert (causes["unavoidable"] + causes["lot_rules"] + causes["forecast_error"]).tolist() == pytest.approx(
        causes["cost_total"]
    )
    assert (causes[["lot_rules", "forecast_error"]] > 0).all(axis=None)
    assert comparison.winner == "ses"
    assert comparison.stock_a > comparison.stock_b


@pytest.mark.slow
def test_identical_plans_differ_by_exactly_zero():
    plans = {"a": {"model": "ses"}, "b": {"model": "ses"}}
    result = invsim.run(DEMAND, plans=plans)
    for comparison in (result.compare("a", "a"), result.compare("a", "b")):
        assert (comparison.cost_difference, comparison.low, comparison.high, comparison.winner) == (0, 0, 0, None)
        assert comparison.stock_a == comparison.stock_b
    for pair in (["a", "a"], ["a", "b"]):
        assert "the same" in " ".join(narrative.describe_comparison(*analyze_plans(DEMAND, pair, plans=plans)))


def test_fewer_than_four_time_blocks_give_no_winner():
    result = invsim.run(DEMAND, plans={"a": {}, "b": {"rule": "never"}}, lead_time=3, start=130, warmup=5, **COSTS)
    assert result.compare("a", "b").winner is None
    assert "fewer than 4" in result.compare("a", "b").reason


@pytest.mark.slow
@pytest.mark.parametrize("cutoff_count", [5, 9, 13])
def test_more_cutoffs_reach_four_time_blocks(cutoff_count):
    def compare_last_cutoffs(count):
        backtest = tables.build_forecasts(3, a=np.full((149, 40), 2), b=np.full((149, 40), 9))
        return invsim.compare(
            DEMAND, forecasts=backtest[backtest["cutoff"] >= 149 - count], models=["a", "b"], lead_time=2
        )

    required_count = cutoff_count + compare_last_cutoffs(cutoff_count).more_cutoffs
    assert [np.isfinite(compare_last_cutoffs(count).detectable) for count in (required_count - 2, required_count)] == [
        False,
        True,
    ]


def test_no_demand_gives_no_winner():
    plans = {"high": {"order_up_to": 9}, "low": {"order_up_to": 6}}
    demand = tables.build_demand(np.r_[np.full((20, 5), 5), np.zeros((40, 5))])
    comparison = invsim.run(demand, rule="min_max", plans=plans, start=10, warmup=15, **COSTS).compare("high", "low")
    assert (comparison.cost_difference > 0, comparison.winner) == (True, None)


def test_different_cost_rates_give_no_winner():
    comparison = invsim.run(DEMAND, plans={"a": {}, "b": {"holding_cost": 50}}, **COSTS).compare("a", "b")
    assert comparison.winner is None
    assert "cost rates" in comparison.reason


@pytest.mark.slow
def test_verdict_is_described_last_if_shortage_cost_is_assumed():
    pair = ["naive", "ses"]
    assumed, given = (
        narrative.describe_comparison(*analyze_plans(DEMAND, pair, models=pair, **costs)) for costs in ({}, COSTS)
    )
    assert assumed[0].startswith("To fill")
    assert ["ses costs" in line for line in assumed] == [False, False, True, False, False]
    assert given[0].startswith("ses costs")


def test_lower_wape_can_cost_more_and_cause_is_described():
    # One forecast is 20 too high and too low in turn, which cancels over an order; the other is always off by 10.
    random = np.random.default_rng(0)
    backtest = tables.build_forecasts(4, flat=100 + random.choice([-10, 10], (150, 30)))
    backtest["alternating"] = 100 + 20 * (-1) ** backtest["ds"]
    demand = tables.build_demand(random.poisson(10, (150, 30)) + 90)
    pair, settings = ["flat", "alternating"], {"forecasts": backtest, "lead_time": 3, "shortage": "backorder"}
    comparison, _ = analyze_plans(demand, pair, models=pair, **settings, **COSTS)
    assert comparison.summary["wape"].tolist() == pytest.approx([0.1, 0.2], abs=0.005)
    assert comparison.winner == "alternating"
    (description,) = explanation.describe_accuracy(comparison)
    assert "flat has the better WAPE" in description
    assert "error on the total" in description


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bias", "shortage_cost", "expected_cause"),
    [(0.1, 900, None), (-0.1, 900, "too low"), (0.1, 100, "too high"), (0.1, 300, None), (-0.1, 100, None)],
)
def test_bias_explains_only_the_cost_that_it_causes(bias, shortage_cost, expected_cause):
    comparison, _ = analyze_plans(DEMAND, ["naive", "ses"], models=["naive", "ses"], **COSTS)
    costs = {"cost_shortage": [shortage_cost, 200], "cost_holding": [1000 - shortage_cost, 200]}
    errors = {"wape": [0.3, 0.4], "bias_share": [bias, 0], "total_wape": 0.2, "tail_shortfall": 0.2}
    summary = comparison.summary.assign(cost_total=[1000, 400], **costs, **errors)
    (description,) = explanation.describe_accuracy(replace(comparison, summary=summary))
    assert [cause for cause in ("too low", "too high") if cause in description] == [expected_cause] * bool(
        expected_cause
    )


def test_verdict_that_depends_on_five_items_is_flagged():
    sales = np.full((120, 12), 5)
    levels = tables.build_items(order_up_to=[40] * 5 + [10] * 7)
    plans = {"high": {}, "low": {"order_up_to": 10}}
    comparison, _ = analyze_plans(
        tables.build_demand(sales), list(plans), items=levels, rule="min_max", plans=plans, **COSTS
    )
    assert comparison.winner == "low"
    (flag,) = narrative.diagnose_verdict(comparison, {})
    assert (flag.topic, sorted(flag.items)) == ("five_items", tables.build_ids(5))


@pytest.mark.parametrize("pair", [("high", "low"), ("low", "high")])
def test_description_without_winner_gives_saving_in_either_plan_order(pair):
    # One item of two holds 2 more for 10 periods. Over items that is 20 +- 20 x t(1) = 20 x 12.706.
    settings = {
        "rule": "min_max",
        "lead_time": 0,
        "start": 10,
        "warmup": 2,
        "items": tables.build_items(order_up_to=[8, 6]),
    }
    plans = {"high": {}, "low": {"order_up_to": 6}}
    comparison, metadata = analyze_plans(
        tables.build_demand(np.full((22, 2), 5)), pair, plans=plans, **settings, **COSTS
    )
    assert (comparison.winner, abs(comparison.cost_difference)) == (None, 20)
    assert comparison.high - comparison.low == pytest.approx(2 * 20 * 12.706, rel=1e-4)
    saving = "low saves 20.00 (95% interval -234 to 274)"
    verdict, certainty, *_, break_even = narrative.describe_comparison(comparison, metadata)
    assert verdict.startswith("Cannot tell")
    assert verdict.endswith(f"In this replay {saving}.")
    # At t = 1 on one degree of freedom, the probability is 0.75.
    assert "75%" in certainty
    assert break_even.startswith("low comes out cheaper than high")
    assert break_even.endswith("That may be chance.")
    assert list(narrative.describe_robustness(comparison, metadata.money)) == [
        f"From a second opening stock, {saving}: still no clear winner."
    ]


def test_keywords_select_grid_point():
    result = invsim.run(DEMAND, models=["naive", "ses"], what_if={"cost_ratio": [2, 20]})
    costs = result.summary.query("cost_ratio == 20")["cost_total"]
    assert result.compare("naive", "ses", cost_ratio=20).cost_difference == pytest.approx(-costs.diff().iloc[1])
    with pytest.raises(invsim.InputError, match="cost_ratio=2"):
        result.compare("naive", "ses")
    with pytest.raises(invsim.InputError, match=r"cost_ratio.*3.*2.*20"):
        result.compare("naive", "ses", cost_ratio=3)


def test_break_even_and_wrong_guess_match_hand_calculation():
    # Demand is 5. One plan holds 3 a period and the other misses 1, so they cost the same at a ratio of 3.
    plans = {"high": {"order_up_to": 8}, "low": {"order_up_to": 4}}
    settings = {"rule": "min_max", "lead_time": 0, "holding_cost": 1, "unit_cost": 50, "start": 10, "warmup": 2}
    result = invsim.run(tables.build_demand([5] * 22), plans=plans, what_if={"cost_ratio": [5, 1, 2]}, **settings)
    sweep = result.sweep()
    assert sweep.break_even("high", "low") == pytest.approx([3])
    assert "low comes out cheaper below a cost ratio of about 3 (a lost sale is worth 6% of the item's cost)" in (
        narrative.describe_break_even(sweep, "high", "low", MoneyFormat())
    )
    wrong_guess = sweep.wrong_guess.set_index(["plan", "ordered_for", "paid_at"])["cost_total"]
    assert wrong_guess["low", 1, 5] == 50


def test_ordering_for_wrong_ratio_costs_extra():
    wrong_guess = invsim.run(DEMAND, models=["ses"], what_if={"cost_ratio": [2, 50]}).sweep().wrong_guess
    assert np.sign(wrong_guess["extra"]).tolist() == [0, 1, 1, 0]
