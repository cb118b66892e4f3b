"""False winners, power and cost on real demand, by the length of the backtest."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

import invsim
from benchmarks.context import BenchmarkContext
from benchmarks.table import Row

DATA_SETS = ("vn2", "m5", "orange_juice", "online_retail")
CUTOFF_COUNTS = (12, 24, 40, 60)
ITEM_COUNT, TRIAL_COUNT, LEAD_TIME = 120, 15, 2
NOISE_DEVIATIONS = frozendict(first=0.2, second=0.2, precise=0.05, noisy=0.7)
"""Each model is one smoothed forecast times lognormal noise, part of which all items share."""


class Trial(NamedTuple):
    has_false_winner: bool
    finds_better_model: bool
    noise_cost_ratio: float
    textbook_cost_ratio: float


def load_weekly_demand(path: Path) -> pd.DataFrame:
    """Return week x item demand of the items that sold in the first ten weeks."""
    demand = pd.read_parquet(path).pivot(index="ds", columns="unique_id", values="y")
    demand = demand.set_axis(pd.to_datetime(demand.index))
    if (demand.index[1] - demand.index[0]).days == 1:
        demand = demand.resample("W").sum()[1:-1]
    demand = demand.fillna(0).reset_index(drop=True).rename_axis("ds")
    return demand.loc[:, demand[:10].any()].astype(float)


def run_trial(demand: pd.DataFrame, cutoff_count: int, seed: int) -> Trial:
    random = np.random.default_rng([seed, cutoff_count])
    demand = demand.sample(ITEM_COUNT, axis=1, random_state=random)
    smoothed = demand.ewm(alpha=0.2, adjust=False).mean().to_numpy()[-cutoff_count - 1 : -1]
    row, step, item = np.indices((cutoff_count, LEAD_TIME + 1, ITEM_COUNT)).reshape(3, -1)
    cutoffs = len(demand) - cutoff_count - 1 + row
    backtest = pd.DataFrame({"unique_id": demand.columns[item], "cutoff": cutoffs, "ds": cutoffs + 1 + step})
    for name, deviation in NOISE_DEVIATIONS.items():
        noise = random.normal(0, deviation, smoothed.shape) + random.normal(0, deviation / 4, (cutoff_count, 1))
        backtest[name] = (smoothed * np.exp(noise - deviation**2 / 2))[row, item]
    plans = {name: {"model": name} for name in NOISE_DEVIATIONS}
    plans["normal"] = {"model": "precise", "rule": "normal", "service_level": "critical"}
    long_demand = demand.melt(value_name="y", ignore_index=False).reset_index()
    settings = {"period": "week", "lead_time": LEAD_TIME, "holding_cost": 1, "cost_ratio": 99}
    result = invsim.run(long_demand, forecasts=backtest, plans=plans, **settings)
    costs = result.summary.set_index("plan")["cost_total"]
    return Trial(
        has_false_winner=result.compare("first", "second").winner is not None,
        finds_better_model=result.compare("precise", "noisy").winner == "precise",
        noise_cost_ratio=costs["noisy"] / costs["precise"],
        textbook_cost_ratio=costs["precise"] / costs["normal"],
    )


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    for name in DATA_SETS:
        demand = load_weekly_demand(context.data_directory / name / "demand.parquet")
        for cutoff_count in (count for count in CUTOFF_COUNTS if count + 10 < len(demand)):
            trials = [run_trial(demand, cutoff_count, seed) for seed in range(TRIAL_COUNT)]
            false_winners, detections, noise_ratios, textbook_ratios = zip(*trials, strict=True)
            for column, share in {
                "false winners": fmean(false_winners),
                "power": fmean(detections),
                "extra cost of the noise": geometric_mean(noise_ratios) - 1,
                "cost over the textbook rule's": geometric_mean(textbook_ratios),
            }.items():
                yield Row(f"{name}, {cutoff_count} cutoffs", 100 * share, "%", input_name=column)
