"""The content of `Findings`. Expected values are calculated by hand from `build_constant_demand_settings`."""

import numpy as np
import pytest

import invsim
from invsim.report.outcome_sections import build_headline_metrics
from tests import tables
from tests.report.scenarios import (
    build_base_stock_plan,
    build_constant_demand_settings,
    build_two_forecast_settings,
    run_command,
    run_constant_demand,
)

RANDOM_DEMAND = tables.build_demand(tables.generate_sales(3, periods=150, width=30))


def test_cheaper_proposal_is_recommended_with_stock_change_and_saving():
    findings = run_constant_demand(current=20, proposal=15).findings
    # Two items hold 5 fewer units, worth 20 each, at 1 a week for 26 weeks.
    assert findings.decision.stance == "change"
    assert findings.finding.startswith(
        'Change to "new": it would have filled the same 100.0% of demand with $200 less stock, '
        "and cost $260 less over 26 weeks"
    )


def test_one_off_cash_release_is_separate_from_annual_saving():
    findings = run_constant_demand(current=20, proposal=15).findings
    metrics = {metric.title: metric for metric in build_headline_metrics(findings)}
    assert metrics["Cash released, once"].value == "$200"
    assert metrics["Saving a year"].value == "$520"
    assert "scaled from 26 weeks" in metrics["Saving a year"].caption


def test_costlier_proposal_is_rejected_with_break_even_shortage_cost():
    findings = run_constant_demand(current=15, proposal=8).findings
    # Holding 5 units costs as much as losing 2 at 2.50 each, which is 12.5% of a unit cost of 20.
    assert findings.decision.stance == "keep"
    assert findings.finding.startswith('Keep the current plan: "new" would have filled 80.0% of demand, down from')
    assert findings.finding.endswith("stays the cheaper unless a lost sale is worth less than 12% of the item's cost.")
    assert findings.decision.verdict.break_even == pytest.approx([2.5])


def test_assumed_shortage_cost_puts_stock_at_equal_fill_rate_first():
    findings = run_constant_demand(current=20, proposal=15, shortage_cost=None).findings
    assert findings.finding.startswith('To fill 100.0% of demand, "new" needs a stock of')
    assert build_headline_metrics(findings)[0].title == "Stock to fill 100.0%"


def test_change_under_assumed_shortage_cost_states_lower_fill_rate():
    # A lost sale costs 20 x 0.3 / 0.7 = 8.57. Losing 2 of 10 a week is cheaper than holding 30 at 1 each.
    finding = run_constant_demand(current=40, proposal=8, shortage_cost=None).findings.finding
    assert finding.startswith("To fill ")
    assert finding.endswith('change to "new", though as run it fills only 80.0%, down from 100.0%.')


@pytest.mark.parametrize(
    ("current", "proposal", "expected_suffix"),
    [
        (15, 8, 'keep the current plan; as run, "new" fills 80.0% against 100.0%.'),
        (8, 15, 'change to "new"; as run, "new" fills 100.0% against 80.0%.'),
        (20, 15, 'change to "new".'),
    ],
)
def test_assumed_shortage_cost_adds_simulated_fill_rates_if_they_differ(current, proposal, expected_suffix):
    assert run_constant_demand(current, proposal, shortage_cost=None).findings.finding.endswith(expected_suffix)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cost_settings", "expected"),
    [
        ({"unit_cost": None, "currency": None}, "2.50 a unit"),
        ({"unit_cost": None}, "$2.50 a unit"),
        (
            {"unit_cost": None, "holding_cost": None, "shortage_cost": None, "cost_ratio": 10},
            "2.5 times the cost of holding a unit between reviews",
        ),
    ],
)
def test_break_even_shortage_cost_has_same_unit_in_finding_and_terminal(cost_settings, expected, tmp_path, capsys):
    # Holding 5 units costs as much as losing 2 at 2.5 times the holding cost.
    settings = build_constant_demand_settings(current=15, proposal=8, **cost_settings)
    assert invsim.run(**settings).findings.finding.endswith(f"unless a lost sale is worth less than {expected}.")
    run_command("compare", settings, tmp_path, "--models", "new", "current")
    assert f"(a lost sale is worth {expected})" in capsys.readouterr().out


def test_without_prices_stock_is_in_units_and_cost_in_points():
    result = run_constant_demand(
        current=20, proposal=15, holding_cost=None, shortage_cost=None, unit_cost=None, cost_ratio=9
    )
    assert "10 units less stock, and cost 1.25 points less" in result.findings.finding


def test_unequal_cost_rates_give_no_saving():
    findings = run_constant_demand(current=20, proposal=build_base_stock_plan(20, holding_cost=0.5)).findings
    assert findings.decision.stance == "cannot tell"
    assert "different rates" in findings.finding
    assert findings.tables["actions"]["saving"].isna().all()
    assert "sweep" not in findings.tables


def test_unequal_lead_times_are_flagged():
    findings = run_constant_demand(current=20, proposal=build_base_stock_plan(25, lead_time=1)).findings
    assert [note.topic for note in findings.verdict_flags if "lead_time" in note.text] == ["unequal_terms"]


def test_zero_demand_is_inconclusive():
    demand = tables.build_demand(np.r_[np.full(10, 10), np.zeros(30)])
    findings = run_constant_demand(current=20, proposal=15, demand=demand).findings
    assert findings.finding == "Cannot tell: there is no demand in the scored periods."


def test_perfect_foresight_is_never_recommended():
    assert (
        run_constant_demand(current=20, proposal={"rule": "perfect_foresight"}).findings.decision.stance
        == "cannot tell"
    )


def test_proposal_is_selected_on_periods_before_start():
    demand = tables.build_demand(np.r_[np.full(60, 10), np.full(30, 20)])
    plans = {
        "current": build_base_stock_plan(40),
        "later": build_base_stock_plan(20),
        "earlier": build_base_stock_plan(10),
    }
    result = invsim.run(demand, plans=plans, lead_time=0, start=60, holding_cost=1, shortage_cost=10)
    assert result.summary.set_index("plan")["cost_total"].idxmin() == "later"
    assert result.findings.decision.verdict.a == "earlier"


def test_reference_defaults_to_textbook_rule():
    findings = invsim.run(tables.build_demand(tables.generate_sales(1)), models=["naive"]).findings
    assert findings.decision.titles == ("Textbook rule", "naive")
    assert "the textbook rule" in findings.finding


@pytest.mark.slow
def test_current_is_the_reference_even_if_named_first(tmp_path):
    settings = build_constant_demand_settings(current=20, proposal=15)
    findings = invsim.load(run_command("compare", settings, tmp_path, "--models", "current", "new")).findings
    assert findings.decision.stance == "change"
    assert findings.verdicts[0].cost_difference == 260


def test_what_if_finding_uses_grid_point_with_base_lead_time():
    findings = run_constant_demand(current=20, proposal=15, what_if={"lead_time": [2, 0, 1]}).findings
    assert findings.finding.startswith('With lead time 0, change to "new"')


def test_items_are_classified_and_sorted_by_cost_impact():
    sales = np.full((40, 5), 10.0)
    sales[12:, 3] = 0
    items = tables.build_items(order_up_to=[8, 40, 15, 30, 15], moq=[0, 0, 0, 0, 5000])
    plans = {"current": {"rule": "min_max"}, "new": build_base_stock_plan(15)}
    costs = {"holding_cost": 1, "shortage_cost": 10, "opening_stock": 0}
    result = invsim.run(tables.build_demand(sales), items=items, plans=plans, lead_time=0, start=10, warmup=4, **costs)
    actions = result.findings.tables["actions"]
    assert actions[["unique_id", "action", "saving"]].to_numpy().tolist() == [
        ["i1", "cut or stop", 25 * 26],
        ["i0", "raise", (2 * 10 - 5) * 26],
        ["i3", "too little evidence", 15 * 26],
        ["i2", "leave", 0],
        ["i4", "check master data", 0],
    ]


def test_proposed_levels_are_those_of_the_period_after_the_simulation():
    settings = {"rule": "cover", "cover": 3, "models": ["naive"], "on_hand": 0}
    demand = tables.build_demand(np.r_[np.full(39, 10), 20])
    actions = invsim.run(demand, plans={"current": build_base_stock_plan(40)}, **settings).findings.tables["actions"]
    assert actions.loc[0, ["order_up_to_before", "order_up_to"]].tolist() == [40, 3 * 20]


def test_prices_set_only_in_plans_give_monetary_values():
    prices = {"price": 10, "unit_cost": 6}
    result = invsim.run(
        RANDOM_DEMAND, plans={"current": {"model": "naive", **prices}, "new": {"model": "ses", **prices}}
    )
    assert "units" not in result.findings.finding
    assert "cost_points" not in {note.topic for note in result.notes}
    assert result.sweep().table["cost_ratio"][3] == pytest.approx(4 / (6 * 0.25 / 52))


def test_costlier_plan_closer_to_target_fill_rate_is_recommended():
    current = {"current": {"rule": "cover", "cover": 2}}
    result = invsim.run(
        RANDOM_DEMAND, models=["ses"], plans=current, target_fill_rate=0.98, holding_cost=1, shortage_cost=1
    )
    assert result.compare("ses", "current").cost_difference > 0
    assert result.findings.finding.startswith('For a fill rate of 98.0%, change to "ses"')


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "values"),
    [("rule", ["normal", "paths"]), ("model", ["naive", "auto"]), ("shelf_life", [2, 50]), ("case_pack", [50, 1])],
)
def test_finding_uses_grid_point_nearest_to_base_settings(name, values):
    finding = invsim.run(RANDOM_DEMAND, plans={"mine": {}}, what_if={name: values}).findings.finding
    assert finding.startswith(f"With {name.replace('_', ' ')} {values[1]},")


def test_plan_named_textbook_is_not_compared_with_itself():
    assert "exactly the same" not in invsim.run(RANDOM_DEMAND, plans={"textbook": {"model": "auto"}}).findings.finding


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "expected_criteria", "expected_scores"),
    [
        ({"select_by": "wape"}, "WAPE", 'and on the scored ones has WAPE 10.0%, against 40.0% for "far"'),
        ({"metrics": ["wape"]}, "RMSE", 'where it has RMSE 1, against 4 for "far"'),
        (
            {"select_by": ["wape=1", "rmse=2"], "select_within": "bias=20%"},
            "WAPE and RMSE, within the limits on Bias,",
            'and on the scored ones has WAPE 10.0%, against 40.0% for "far"; and RMSE 1, against 4 for "far"',
        ),
    ],
)
def test_score_finding_quotes_the_selection_metrics(settings, expected_criteria, expected_scores, tmp_path):
    finding = invsim.load(run_command("score", build_two_forecast_settings(**settings), tmp_path)).finding
    assert finding == f'"near" is picked by {expected_criteria} on earlier periods, {expected_scores}.'


def test_target_fill_rate_finding_omits_cost_for_unequal_rates():
    plans = {"current": {"rule": "min_max", "order_up_to": 12}, "new": {"model": "ses", "cost_ratio": 1}}
    finding = invsim.run(tables.build_demand([10] * 80), price=10, target_fill_rate=0.95, plans=plans).findings.finding
    assert finding.startswith('For a fill rate of 95.0%, change to "new"')
    assert "cost" not in finding


def test_single_purchase_saving_is_not_annualised():
    plans = {"current": {"rule": "min_max", "order_up_to": 90}, "new": {"model": "ses"}}
    findings = invsim.run(
        tables.build_demand([10] * 60), single_purchase=4, price=10, unit_cost=4, plans=plans
    ).findings
    saving = build_headline_metrics(findings)[-1]
    # Fifty units too many are written off at 4, and held for three weeks at 4 x 25% / 52.
    assert (saving.title, saving.value) == ("Saving in 4 weeks, not proven", "203")
