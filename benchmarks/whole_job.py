"""Backtest, orders, simulation and metrics, against a pipeline of three libraries, in CPU seconds.

Three models each order by the textbook rule for a year. Both sides go from one data frame to each model's fill rate,
stock and cost, and each item's WAPE and bias.
"""

from collections.abc import Iterator
from functools import partial
from statistics import NormalDist

import numpy as np
import pandas as pd
from stockcast.core import InventoryStateDataFrame, SimulationEngine
from stockcast.evaluation import InventoryEvaluator, avg_on_hand, fill_rate, holding_cost, shortage_cost
from stockcast.policies import OrderUpToPolicy, rolling_schedule
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

import invsim
from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import time_call, time_statsforecast
from benchmarks.table import Row, build_speedup_row

ITEM_COUNT, WEEK_COUNT, SIMULATED_WEEKS, ERROR_WINDOW = 1_000, 156, 52, 52
LEAD_TIME, SERVICE_LEVEL, OPENING_STOCK, HOLDING_COST, SHORTAGE_COST = 2, 0.95, 10, 0.2, 1.0
PROTECTION_INTERVAL = LEAD_TIME + 1
PEER_MODELS = frozendict(
    ses=("SimpleExponentialSmoothing", 0.2), moving_average=("WindowAverage", 13), sba=("CrostonSBA",)
)
MODELS = list(PEER_MODELS)
INVENTORY_METRICS, ERROR_METRICS = ["fill_rate", "mean_on_hand", "cost_total"], ["wape", "bias"]

type MetricTables = tuple[pd.DataFrame, pd.DataFrame]
"""`INVENTORY_METRICS` per model, and `ERROR_METRICS` per model and item."""


def evaluate_with_invsim(frame: pd.DataFrame, weeks: pd.DatetimeIndex, **policy_settings: object) -> MetricTables:
    result = invsim.run(
        frame,
        models=MODELS,
        start=weeks[0],
        end=weeks[-1],
        warmup=0,
        lead_time=LEAD_TIME,
        opening_stock=OPENING_STOCK,
        holding_cost=HOLDING_COST,
        shortage_cost=SHORTAGE_COST,
        **policy_settings,
    )
    errors = result.items.set_index(["plan", "unique_id"])[ERROR_METRICS]
    return result.summary.set_index("plan")[INVENTORY_METRICS], errors


def evaluate_with_peers(frame: pd.DataFrame, weeks: pd.DatetimeIndex, backtest: pd.DataFrame) -> MetricTables:
    """Score statsforecast's `backtest` with utilsforecast, and simulate `weeks` with stockcast."""
    first_cutoff = weeks[0] - weeks.freq
    scored = backtest[(backtest["cutoff"] >= first_cutoff) & (backtest["ds"] <= weeks[-1])].drop(columns="cutoff")
    errors = evaluate(scored, [losses.nd, losses.bias]).melt(["unique_id", "metric"], var_name="plan")
    errors = errors.pivot(index=["plan", "unique_id"], columns="metric", values="value").rename(columns={"nd": "wape"})

    levels = _compute_order_up_to_levels(backtest, weeks.freq).query("cutoff >= @first_cutoff")
    sales = frame[frame["ds"].isin(weeks)].rename(columns={"ds": "date"})
    stock = pd.DataFrame({"unique_id": sales["unique_id"].unique(), "date": first_cutoff, "on_hand": OPENING_STOCK})
    outcomes = [_simulate_model(model, levels, sales, stock) for model in MODELS]
    return pd.DataFrame(outcomes, MODELS, INVENTORY_METRICS), errors[ERROR_METRICS]


def _compute_order_up_to_levels(backtest: pd.DataFrame, week: pd.DateOffset) -> pd.DataFrame:
    """Return a row per cutoff and item, with a column per model."""
    total = backtest.groupby(["cutoff", "unique_id"])[MODELS].sum().unstack()
    next_week = backtest[backtest["ds"] == backtest["cutoff"] + week].set_index(["cutoff", "unique_id"])
    squared_errors = (next_week[MODELS].sub(next_week["y"], axis=0) ** 2).unstack()
    # The error of the forecast made at a cutoff is not observed until the next cutoff.
    variance = squared_errors.rolling(ERROR_WINDOW).mean().shift()
    levels = total + NormalDist().inv_cdf(SERVICE_LEVEL) * np.sqrt(PROTECTION_INTERVAL * variance)
    return levels.round().stack().reset_index()


def _simulate_model(model: str, levels: pd.DataFrame, sales: pd.DataFrame, stock: pd.DataFrame) -> list[float]:
    state = InventoryStateDataFrame.from_observed(stock)
    policy = OrderUpToPolicy(LEAD_TIME, 1, freq="W-MON", allow_backorders=False)
    schedule = rolling_schedule(policy, levels, state, target_column=model)
    result = SimulationEngine().run(schedule[0], sales, state, policy_schedule=schedule)
    rates = {"holding_cost_per_unit_period": HOLDING_COST, "shortage_cost_per_unit": SHORTAGE_COST}
    metrics = [fill_rate, avg_on_hand, holding_cost, shortage_cost]
    filled_share, on_hand, *costs = InventoryEvaluator().fit(result).evaluate(metrics, context=rates).iloc[0]
    return [filled_share, on_hand * len(stock), sum(costs)]


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    demand = synthetic.generate_without_launches(context.scale_item_count(ITEM_COUNT), WEEK_COUNT)
    # statsforecast requires actuals for every step of a window, so the simulation ends LEAD_TIME weeks early.
    frame, weeks = demand.to_frame(), demand.dates[-SIMULATED_WEEKS - LEAD_TIME : -LEAD_TIME]
    textbook = {"rule": "normal", "service_level": SERVICE_LEVEL, "error_window": ERROR_WINDOW}
    seconds, tables = time_call(partial(evaluate_with_invsim, frame, weeks, **textbook), repeats=5)
    forecast_seconds, backtest = time_statsforecast(
        context, frame, PEER_MODELS, PROTECTION_INTERVAL, ERROR_WINDOW + SIMULATED_WEEKS, repeats=2
    )
    evaluation_seconds, peer_tables = time_call(partial(evaluate_with_peers, frame, weeks, backtest), repeats=2)
    for actual, expected in zip(tables, peer_tables, strict=True):
        # statsforecast's forecasts are float32, which occasionally rounds an order the other way.
        np.testing.assert_allclose(actual, expected.loc[actual.index].replace(np.inf, np.nan), rtol=1e-4, atol=1e-4)
    peers, peer_seconds = "statsforecast, utilsforecast and stockcast", forecast_seconds + evaluation_seconds
    yield build_speedup_row(f"{demand.size_label}, the textbook rule", seconds, peers, peer_seconds, 50)
    seconds, _ = time_call(partial(evaluate_with_invsim, frame, weeks))
    yield build_speedup_row("the default rule and its tuning instead", seconds, "the same", peer_seconds)
