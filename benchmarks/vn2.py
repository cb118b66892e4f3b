"""Cost on the last 52 weeks of the VN2 Inventory Planning Challenge (Vandeput, 2025), under the contest's rules."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import invsim
from benchmarks.context import BenchmarkContext
from benchmarks.table import Row, build_ratio_row

CONTEST_SETTINGS = frozendict(lead_time=2, review_period=1, shortage="lost", holding_cost=0.2, shortage_cost=1)


def forecast_seasonal_mean(past: invsim.Past, horizon: int) -> np.ndarray:
    """Return the organiser's forecast: a 13-week in-stock mean, seasonally adjusted by the mean per ISO week."""
    demand = pd.DataFrame(past.demand)
    week = pd.date_range(past.ds[0], periods=len(demand) + horizon, freq="7D").isocalendar().week.to_numpy(int)
    profile = demand.mean(axis=1).groupby(week[:-horizon]).mean()
    seasonality = profile.reindex(week).fillna(profile.mean()).to_numpy()
    level = demand.div(seasonality[:-horizon], axis=0).tail(13).mean().fillna(0)
    return np.outer(seasonality[-horizon:], level)


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    directory = context.data_directory / "vn2"
    frame = pd.read_parquet(directory / "demand.parquet")
    plans = {
        "benchmark": {"model": forecast_seasonal_mean, "rule": "cover", "cover": 4},
        "its forecast, default rule": {"model": forecast_seasonal_mean},
        "defaults": {"model": "auto"},
    }
    start = frame["ds"].drop_duplicates().nlargest(52).min()
    summary = invsim.run(frame, items=directory / "items.csv", plans=plans, start=start, **CONTEST_SETTINGS).summary
    cost = summary.set_index("plan")["cost_total"]
    for plan, target in (("its forecast, default rule", None), ("defaults", 0.85)):
        yield build_ratio_row(plan, cost[plan], "the organiser's benchmark", cost["benchmark"], target, unit="")
