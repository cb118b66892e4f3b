"""A backtest of six baselines, from a data frame to each item's MAE and bias, in CPU seconds."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

import invsim
from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import time_call, time_statsforecast
from benchmarks.table import Row, build_speedup_row

ITEM_COUNT, WEEK_COUNT, WINDOW_COUNT, HORIZON = 1000, 200, 52, 4
PEER_MODELS = frozendict(
    naive=("Naive",),
    seasonal_naive=("SeasonalNaive", 52),
    moving_average=("WindowAverage", 13),
    ses=("SimpleExponentialSmoothing", 0.2),
    sba=("CrostonSBA",),
    tsb=("TSB", 0.2, 0.3),
)
METRICS = ["mae", "bias"]


def score_with_invsim(frame: pd.DataFrame, weeks: pd.DatetimeIndex) -> pd.DataFrame:
    """Return the errors in `weeks` per model and item. This also scores the year before, for model selection."""
    settings = {"start": weeks[0], "end": weeks[-1], "horizon": HORIZON, "metrics": METRICS, "group_by": []}
    return invsim.score(frame, models=list(PEER_MODELS), **settings).items


def score_with_utilsforecast(backtest: pd.DataFrame, weeks: pd.DatetimeIndex) -> pd.DataFrame:
    return evaluate(backtest[backtest["ds"] <= weeks[-1]].drop(columns="cutoff"), [losses.mae, losses.bias])


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    demand = synthetic.generate_without_launches(context.scale_item_count(ITEM_COUNT), WEEK_COUNT)
    # The first step of each of statsforecast's windows.
    frame, weeks = demand.to_frame(), demand.dates[1 - HORIZON - WINDOW_COUNT : 1 - HORIZON]
    forecast_seconds, backtest = time_statsforecast(context, frame, PEER_MODELS, HORIZON, WINDOW_COUNT)
    scoring_seconds, peer_scores = time_call(partial(score_with_utilsforecast, backtest, weeks))
    seconds, scores = time_call(partial(score_with_invsim, frame, weeks))
    actual = scores.pivot(index="unique_id", columns="model", values=METRICS)
    expected = peer_scores.pivot(index="unique_id", columns="metric").swaplevel(axis=1)
    np.testing.assert_allclose(actual, expected[actual.columns], rtol=1e-5, atol=1e-5)
    job = f"{demand.size_label}, {WINDOW_COUNT} windows, h = {HORIZON}"
    yield build_speedup_row(job, seconds, "statsforecast and utilsforecast", forecast_seconds + scoring_seconds, 30)
