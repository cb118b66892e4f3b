import numpy as np
import pandas as pd
import pytest

import invsim
from invsim import InputError
from invsim.config.scenario import build_scenario
from invsim.study.model_selection import SelectionCriteria, select_model
from tests import tables

VALIDATION_SCORES = pd.DataFrame(
    {"wape": [0.30, 0.34, 0.40, 0.41], "rmse": [9, 7.2, 7, 8], "bias_share": [-0.2, 0.04, -0.01, 0.02]},
    index=["low", "middle", "fair", "poor"],
).assign(cost=[100, 90, 95, 96])


def select_with_settings(**settings):
    holdout_scores = VALIDATION_SCORES.iloc[::-1].set_axis(VALIDATION_SCORES.index)
    return select_model(
        VALIDATION_SCORES, holdout_scores, SelectionCriteria.from_settings(build_scenario(("", settings)))
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "fair"),
        ({"select_by": "WAPE"}, "low"),
        ({"select_by": "bias_share"}, "fair"),
        ({"select_by": "wape", "select_within": "bias=5%"}, "middle"),
        ({"select_by": "wape", "select_within": {"bias_share": 0.001}}, None),
        # After min-max scaling, WAPE is 0, 0.4 and 1, and RMSE is 1, 0.1 and 0.
        ({"select_by": {"wape": 1, "rmse": 1}}, "middle"),
        ({"select_by": ["wape=3", "rmse"]}, "low"),
        ({"select_by": "cost"}, "middle"),
    ],
)
def test_selected_model_follows_criteria(settings, expected):
    assert select_with_settings(**settings).winner == expected


def test_dominated_models_are_excluded_and_winners_have_holdout_scores():
    selection = select_with_settings()
    assert selection.candidates["status"].tolist() == ["", "", "picked", "dominated by fair"]
    assert selection.winners.set_index("metric").loc["wape"].tolist() == ["low", 0.30, 0.41, "poor"]


@pytest.mark.parametrize("settings", [{"select_by": "wap"}, {"select_by": "wape=0"}, {"select_within": "bias"}])
def test_invalid_criteria_raise_input_error(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        select_with_settings(**settings)


def test_selection_does_not_use_holdout():
    forecasts = tables.build_forecasts(3, early=np.full(37, 10), late=np.full(37, 100))
    scores = invsim.score(tables.build_demand([10] * 20 + [100] * 20), forecasts=forecasts, start=20)
    assert scores.selection.winner == "early"
    assert scores.selection.candidates["wape"].tolist()[:2] == [0, 9]
    assert scores.overall["wape"].tolist()[:2] == [0.9, 0]


def test_backtest_is_split_in_half_only_if_selection_is_requested():
    settings = {"demand": tables.build_demand([10] * 13), "forecasts": tables.build_forecasts(1, m=np.full(12, 9))}
    assert invsim.score(**settings).items["n"].tolist() == [12, 12]
    assert invsim.score(**settings, select_by="wape").items["n"].tolist() == [6, 6]


def test_selection_by_cost_can_differ_from_selection_by_error():
    # "high" has the smaller error (+10 against -20), but shortage_cost is a tenth of holding_cost.
    forecasts = tables.build_forecasts(1, high=np.full(59, 110), low=np.full(59, 80))
    settings = {"forecasts": forecasts, "reference": "low", "models": ["high", "low"], "rule": "cover", "cover": 1}
    settings |= {"demand": tables.build_demand([100] * 60), "lead_time": 0, "holding_cost": 1, "shortage_cost": 0.1}
    assert [invsim.score(**settings, select_by=by).selection.winner for by in ("wape", "cost")] == ["high", "low"]


def get_default_reference(sales, start, **settings):
    """Return the best baseline before `start`, for a protection interval of 2 periods."""
    return invsim.score(tables.build_demand(sales), start=start, lead_time=1, metrics=["fva"], **settings).reference


def test_best_baseline_is_selected_on_periods_before_start():
    sales = np.concatenate([np.tile([5, 50, 90, 9], 10), np.arange(44) * 100])
    assert get_default_reference(sales, 40, season_length=4) == "seasonal_naive"
    assert get_default_reference(sales, 80, season_length=4) == "naive"


@pytest.mark.parametrize("sales", [[0] * 20 + [5, 50, 90, 9] * 3, [4] * 30], ids=["no_sales", "tie"])
def test_best_baseline_defaults_to_ses(sales):
    assert get_default_reference(sales, 20) == "ses"


def test_intermittent_demand_does_not_favour_baseline_that_forecasts_zero():
    sales = np.random.default_rng(0).poisson(0.2, (120, 50))
    assert get_default_reference(sales, 110) in ("sba", "moving_average")
