"""Demand with no sales at weekends, and a backtest that covers only weekdays."""

import pandas as pd
import pytest

import invsim

DAYS = pd.bdate_range("2024-01-01", periods=100)
DEMAND = pd.DataFrame({"unique_id": "A", "ds": DAYS, "y": 10})


def build_friday_backtest(forecast):
    rows = [(DAYS[cutoff], DAYS[cutoff + step]) for cutoff in range(4, 95, 5) for step in range(1, 6)]
    return pd.DataFrame(rows, columns=["cutoff", "ds"]).assign(unique_id="A", m=forecast)


def test_closed_days_are_not_scored_as_perfect_forecasts():
    backtest = build_friday_backtest(13).assign(**{"m-lo-80": 12, "m-hi-80": 14})
    scores = invsim.score(DEMAND, forecasts=backtest, models=["m"])
    overall = scores.metrics.query("model == 'm' and by == 'overall'").set_index("metric")
    assert overall.loc["mae", ["value", "n"]].tolist() == [3, len(backtest)]
    assert overall["value"]["total_wape"] == pytest.approx(0.3)
    assert not scores.calibration.query("model == 'm' and span == 'period' and kind == 'interval'")["achieved"].any()


def test_short_horizon_is_not_extended_into_closed_days():
    settings = {"rule": "cover", "cover": 7, "review_period": 7, "lead_time": 0, "start": "2024-03-04"}
    ledger = invsim.run(DEMAND, forecasts=build_friday_backtest(10), models=["m"], opening_stock=0, **settings).ledger()
    assert set(ledger["ordered"]) == {0, 50}
