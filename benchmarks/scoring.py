"""Six metrics for each item and two models, from data frames, in CPU seconds."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

import invsim
from benchmarks import synthetic
from benchmarks.context import BenchmarkContext
from benchmarks.measurement import measure_allocation, time_call
from benchmarks.table import Row, build_speedup_row

type Frame = pd.DataFrame | pl.DataFrame

ITEM_COUNT, WEEK_COUNT, WINDOW_COUNT, HORIZON = 24_040, 120, 52, 4
MODELS = ["a", "b"]
PEER_METRICS = frozendict(
    mae=losses.mae,
    rmse=losses.rmse,
    bias=losses.bias,
    wape=losses.nd,
    smape=losses.smape,
    mse=losses.mse,
    mase=partial(losses.mase, seasonality=1),
)
VERIFIED_METRICS = ["mae", "rmse", "bias", "wape", "smape"]
FRAME_CONVERTERS = frozendict(pandas=pd.DataFrame, polars=pl.from_pandas)


def generate_backtest(demand: synthetic.Demand) -> pd.DataFrame:
    """Return each item's mean with multiplicative noise as forecasts, in the layout of `cross_validation`."""
    rng, mean = np.random.default_rng(0), demand.sales.mean(axis=1)
    item, window, step = np.indices((len(demand.ids), WINDOW_COUNT, HORIZON)).reshape(3, -1)
    cutoff = WEEK_COUNT - HORIZON - WINDOW_COUNT + window
    period = cutoff + 1 + step
    keys = {"unique_id": demand.ids[item], "ds": demand.dates[period], "cutoff": demand.dates[cutoff]}
    forecasts = {name: mean[item] * rng.gamma(9, 1 / 9, len(item)) for name in MODELS}
    return pd.DataFrame(keys | {"y": demand.sales[item, period].astype(float)} | forecasts)


def score_with_invsim(frame: Frame, backtest: Frame, metrics: list[str]) -> pd.DataFrame:
    """Return `metrics` per model and item. This also validates both tables, and scores by step, cutoff and overall."""
    return invsim.score(frame, forecasts=backtest, models=MODELS, metrics=metrics, group_by=[], season_length=1).items


def time_scoring(frame: pd.DataFrame, backtest: pd.DataFrame, extra_metric: str, library: str) -> tuple[float, float]:
    """Return the seconds of invsim and of the peer, which gets no cutoffs and so computes one MASE scale per item."""
    metrics, convert = [*VERIFIED_METRICS, extra_metric], FRAME_CONVERTERS[library]
    forecasts = convert(backtest.drop(columns="cutoff"))
    history = convert(frame[frame["ds"] <= backtest["cutoff"].min()])
    peer_metrics = [PEER_METRICS[name] for name in metrics]
    peer_seconds, peer_scores = time_call(partial(evaluate, forecasts, peer_metrics, models=MODELS, train_df=history))
    seconds, scores = time_call(partial(score_with_invsim, convert(frame), convert(backtest), metrics))
    # The peer's sMAPE is half of the standard one.
    expected = np.asarray(peer_scores["a"]).reshape(len(metrics), -1)[: len(VERIFIED_METRICS)].T * [1, 1, 1, 1, 2]
    actual, is_finite = scores[scores["model"] == "a"][VERIFIED_METRICS], np.isfinite(expected).all(axis=1)
    np.testing.assert_allclose(actual[is_finite], expected[is_finite], rtol=1e-6, atol=1e-9)
    return seconds, peer_seconds


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    demand = synthetic.generate_without_launches(context.scale_item_count(ITEM_COUNT), WEEK_COUNT)
    frame, backtest = demand.to_frame(), generate_backtest(demand)
    for extra_metric in ("mse", "mase"):
        # The target applies to the library on which the peer is faster.
        for library, target in (("pandas", None), ("polars", 3)):
            seconds, peer_seconds = time_scoring(frame, backtest, extra_metric, library)
            job = f"{len(backtest):,} rows on {library}, with {extra_metric}"
            yield build_speedup_row(job, seconds, "utilsforecast", peer_seconds, target)
    megabytes = measure_allocation(partial(score_with_invsim, frame, backtest, ["mase"]))
    yield Row("memory for mase, beyond the frames", megabytes, "MB", at_most=1_000)
