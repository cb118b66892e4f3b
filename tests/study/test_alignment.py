"""Equal forecasts place equal orders, whether a model is built in, imported or plugged in."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import invsim
from tests import tables

COSTS = {"holding_cost": 1, "cost_ratio": 49}


def compute_ses(sales):
    """Return pandas' exponential smoothing from each item's first sale, as period x item."""
    frame = pd.DataFrame(sales)
    return frame.where(frame.gt(0).cummax()).ewm(alpha=0.2, adjust=False).mean().fillna(0).to_numpy()


class PluggedSes:
    def forecast(self, past, horizon):
        return compute_ses(np.nan_to_num(past.demand))[-1]


def build_copy(sales, cutoffs, horizon, name="copy"):
    backtest = tables.build_forecasts(horizon, **{name: compute_ses(sales)})
    return backtest[backtest["cutoff"].isin(cutoffs)]


def get_orders(result):
    return {plan: rows["ordered"].to_numpy() for plan, rows in result.ledger().groupby("plan")}


def get_notes(result, topic):
    return [note for note in result.notes if note.topic == topic]


@pytest.mark.slow
@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    cutoffs=st.sets(st.integers(20, 88), min_size=3, max_size=50),
    horizon=st.integers(1, 6),
    rule=st.sampled_from(["paths", "newsvendor", "normal", "cover"]),
    service_level=st.sampled_from(["auto", "critical", 0.9]),
    lead_time=st.integers(0, 4),
    review_period=st.integers(1, 3),
)
def test_equal_forecasts_place_equal_orders(seed, cutoffs, horizon, rule, service_level, lead_time, review_period):
    sales = tables.generate_sales(seed, periods=90, width=6)
    sales[0] += 1
    plans = {"built in": {"model": "ses(0.2)"}, "imported": {"model": "copy"}, "plugged in": {"model": PluggedSes()}}
    policy = {"rule": rule, "lead_time": lead_time, "review_period": review_period}
    policy |= {"cover": 4} if rule == "cover" else {"service_level": service_level}
    backtest = build_copy(sales, cutoffs | {60, 88}, horizon)
    orders = get_orders(invsim.run(tables.build_demand(sales), forecasts=backtest, plans=plans, **policy, **COSTS))
    assert orders["imported"].any()
    np.testing.assert_array_equal(orders["imported"], orders["built in"])
    np.testing.assert_array_equal(orders["plugged in"], orders["built in"])


def test_built_in_model_is_fresher_without_alignment_and_is_flagged():
    sales = np.random.default_rng(0).poisson(20 * np.exp(np.random.default_rng(1).normal(0, 0.1, (100, 30)).cumsum(0)))
    inputs = {"forecasts": build_copy(sales, range(51, 100, 4), 6), "models": ["copy", "ses(0.2)"], **COSTS}
    aligned, unaligned = (invsim.run(tables.build_demand(sales), align_cutoffs=on, **inputs) for on in (True, False))
    assert aligned.summary["cost_total"].nunique() == 1
    assert unaligned.summary["cost_total"][1] < unaligned.summary["cost_total"][0]
    assert [get_notes(result, "align_cutoffs")[0].kind for result in (aligned, unaligned)] == ["method", "flag"]
    # Reviews follow a cutoff by 0, 1, 2 and 3 periods in turn.
    assert all(value in get_notes(aligned, "forecast_age")[0].text for value in ("1.5", "3"))


def test_imported_models_use_only_their_shared_cutoffs_and_steps():
    sales = tables.generate_sales(0, periods=100)
    frequent, sparse = build_copy(sales, range(30, 99), 6, "frequent"), build_copy(sales, range(50, 99, 3), 2, "sparse")
    backtest = frequent.merge(sparse, how="outer")
    orders = get_orders(invsim.run(tables.build_demand(sales), forecasts=backtest, models=["frequent", "sparse"]))
    np.testing.assert_array_equal(orders["frequent"], orders["sparse"])


def test_backtests_without_a_shared_cutoff_raise_error_that_names_the_setting():
    sales = tables.generate_sales(0, periods=100)
    backtest = pd.concat([build_copy(sales, range(first, 99, 2), 3, name) for first, name in ((50, "a"), (51, "b"))])
    with pytest.raises(invsim.InputError, match="align_cutoffs"):
        invsim.run(tables.build_demand(sales), forecasts=backtest, models=["a", "b"])
    result = invsim.run(tables.build_demand(sales), forecasts=backtest, models=["a", "b"], align_cutoffs=False)
    assert result.summary["plan"].tolist() == ["a", "b"]


def test_an_imported_model_does_not_change_todays_orders_of_another():
    sales = tables.generate_sales(0, periods=100)
    inputs = {"demand": tables.build_demand(sales), "items": tables.build_items(on_hand=[0] * 12), **COSTS}
    expected = invsim.order(**inputs, models=["auto"])
    orders = invsim.order(**inputs, models=["auto", "copy"], forecasts=build_copy(sales, [99], 2))
    assert orders.plan == "auto"
    pd.testing.assert_frame_equal(orders.items, expected.items)


def test_items_missing_at_later_cutoffs_are_flagged_and_count_in_the_age():
    sales = tables.generate_sales(0, periods=100, width=4) + 1
    backtest = build_copy(sales, range(59, 99), 3, "whole").assign(ragged=lambda table: table["whole"])
    backtest.loc[(backtest["cutoff"] > 59) & (backtest["unique_id"] == "i1"), "ragged"] = np.nan
    result = invsim.run(tables.build_demand(sales), forecasts=backtest, models=["whole", "ragged"])
    (flag,) = get_notes(result, "stale_forecast")
    assert flag.items == ("i1",)
    assert "ragged" in flag.text
    # One item of four is 0 to 39 periods old, which is 19.5 / 4 on average.
    assert all(value in get_notes(result, "forecast_age")[0].text for value in ("4.9", "39"))
    assert not get_notes(result, "short_horizon")


def test_window_starts_at_the_first_shared_cutoff_and_few_shared_cutoffs_are_flagged():
    sales = tables.generate_sales(0, periods=100)
    backtest = build_copy(sales, range(51, 99, 3), 3, "a").merge(build_copy(sales, range(52, 99, 4), 3, "b"), "outer")
    result = invsim.run(tables.build_demand(sales), forecasts=backtest, models=["a", "b"])
    assert result.ledger()["ds"].min() == 61
    assert get_notes(result, "align_cutoffs")[0].kind == "flag"


@pytest.mark.parametrize(("first_cutoff", "is_noted"), [(5, False), (70, True)])
def test_tuning_without_the_imported_forecasts_is_noted(first_cutoff, is_noted):
    sales = tables.generate_sales(0, periods=100)
    result = invsim.run(tables.build_demand(sales), forecasts=build_copy(sales, range(first_cutoff, 99), 2))
    assert bool(get_notes(result, "tuning_cutoffs")) == is_noted
