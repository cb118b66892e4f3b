"""`result.ranking`, `result.by_period` and `invsim.compare`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import invsim
from invsim.api import load_scenario, run_scenario
from tests import tables

COSTS = {"holding_cost": 1, "cost_ratio": 9}
DEMAND = tables.build_demand(tables.generate_sales(2, periods=150, width=40))
COST_COLUMNS = ["cost_holding", "cost_shortage", "cost_ordering", "cost_waste", "cost_total"]


def test_ranking_matches_bonferroni_corrected_t_interval():
    # Demand is 5 in each of 20 periods, so a plan costs 20 for each unit of its level above 5.
    items = tables.build_items(order_up_to=[8, 6, 7, 6])
    plans = {"mixed": {}, "lean": {"order_up_to": 6}, "full": {"order_up_to": 9}, "other": {"holding_cost": 2}}
    settings = {"rule": "min_max", "lead_time": 0, "start": 10, "warmup": 2, "items": items, "plans": plans}
    ranking = invsim.run(tables.build_demand(np.full((32, 4), 5)), **settings, **COSTS).ranking
    assert ranking["plan"].tolist() == ["lean", "mixed", "full", "other"]
    assert ranking["cost_total"].tolist() == [80, 140, 320, 280]
    assert ranking["cost_difference"].tolist() == pytest.approx([0, 60, 240, np.nan], nan_ok=True)
    assert ranking["in_best_set"].tolist() == [True, True, False, True]
    expected = stats.ttest_1samp([40, 0, 20, 0], 0).confidence_interval(1 - 0.05 / 3)
    assert ranking.loc[1, ["low", "high"]].tolist() == pytest.approx([4 * expected.low, 4 * expected.high])


def test_ranking_of_two_plans_equals_their_comparison_in_each_cell():
    result = invsim.run(DEMAND, models=["naive", "ses"], what_if={"cost_ratio": [2, 20]})
    assert result.ranking[["plan", "cost_ratio"]].to_numpy().tolist() == [
        [plan, ratio] for ratio in (2, 20) for plan in ("ses", "naive")
    ]
    comparison = result.compare("naive", "ses", cost_ratio=20)
    assert result.ranking.loc[3, ["low", "high"]].tolist() == [comparison.low, comparison.high]


def test_by_period_matches_hand_calculation():
    # Each period opens with 6 units, at a holding cost of 1 and a shortage cost of 9.
    settings = {"rule": "min_max", "order_up_to": 6, "lead_time": 0, "start": 1, "warmup": 0, "opening_stock": 6}
    by_period = invsim.run(tables.build_demand([5, 4, 8, 0]), **settings, **COSTS).by_period
    assert by_period[["ds", "demand", "on_hand", "units_short", "cost_total"]].to_numpy().tolist() == [
        [1, 4, 2, 0, 2],
        [2, 8, 0, 2, 18],
        [3, 0, 6, 0, 6],
    ]
    assert by_period["fill_rate"].tolist() == pytest.approx([1, 0.75, np.nan], nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"what_if": {"lead_time": [1, 3]}, "order_cost": 2},
        {"shortage": "backorder", "lead_time_sd": 1, "replications": 3},
        {"shelf_life": 3, "unit_cost": 2},
        {"discontinued": 140, "write_off_rate": 0.5, "unit_cost": 2},
    ],
)
def test_by_period_sums_to_the_summary(settings):
    result = invsim.run(DEMAND, models=["naive", "ses"], **settings, **COSTS)
    keys, columns = ["plan", *settings.get("what_if", ())], ["demand", "units_short", *COST_COLUMNS]
    totals = result.by_period.groupby(keys, sort=False)[columns].sum()
    np.testing.assert_allclose(totals, result.summary[columns], atol=1e-5)


def test_traces_of_the_main_pass_equal_those_of_later_passes():
    scenario = load_scenario(DEMAND, {"models": ["naive", "ses", "moving_average"], **COSTS})
    first, second = (run_scenario(scenario, with_report=with_report) for with_report in (True, False))
    for name in ("summary", "ranking", "by_period"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


@pytest.mark.slow
def test_compare_equals_run_and_its_report_proposes_the_winner(tmp_path):
    comparison = invsim.compare(DEMAND, models=["naive", "ses"], **COSTS)
    expected = invsim.run(DEMAND, models=["naive", "ses"], **COSTS).compare("naive", "ses")
    assert (comparison.a, comparison.winner, comparison.low) == ("naive", "ses", expected.low)
    saved = invsim.load(comparison.save(tmp_path / "out"))
    assert (saved.findings.decision.stance, saved.findings.decision.verdict.a) == ("change", "ses")
    assert saved.compare("naive", "ses").probability == comparison.probability < 0.025
    assert saved.compare("ses", "naive").probability == pytest.approx(1 - comparison.probability)
    pd.testing.assert_frame_equal(saved.by_period, comparison.result.by_period)


def test_compare_accepts_forecasters_beside_other_plans():
    class LastValue:
        def forecast(self, past, horizon):
            return np.nan_to_num(past.demand[-1])

    comparison = invsim.compare(
        DEMAND, models={"last": LastValue(), "smooth": "ses"}, plans={"current": {"rule": "never"}}
    )
    assert (comparison.a, comparison.b, comparison.winner) == ("last", "smooth", "smooth")


def test_compare_accepts_a_reference_and_rejects_three_models():
    assert invsim.compare(DEMAND, models=["naive", "textbook"]).b == "textbook"
    with pytest.raises(invsim.InputError, match="3"):
        invsim.compare(DEMAND, models=["naive", "ses", "sba"])
