"""Cost on real demand: the default rule against the textbook rule, and planning for lateness and expiry."""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

import invsim
from benchmarks.context import BenchmarkContext
from benchmarks.table import Row, build_ratio_row


class Case(NamedTuple):
    simulated_periods: int
    lead_time: int
    review_period: int
    smoothing_rate: float

    @property
    def settings(self) -> dict[str, object]:
        timing = {"lead_time": self.lead_time, "review_period": self.review_period}
        return timing | {"holding_cost": 1, "what_if": {"cost_ratio": COST_RATIOS}}


COST_RATIOS = [5, 19, 99]
CASES = frozendict(
    vn2=Case(52, 2, 1, 0.2),
    m5=Case(280, 3, 7, 0.08),
    online_retail=Case(26, 2, 1, 0.2),
    carparts=Case(24, 1, 1, 0.15),
    man_parts=Case(65, 7, 1, 0.07),
)
TARGETS = frozendict({"same forecast": 0.81, "auto": 0.79})
"""Per plan, the target for the geometric mean of its cost divided by the textbook plan's."""


def simulate_case(demand_path: Path, case: Case) -> invsim.Result:
    frame, model = pd.read_parquet(demand_path), f"ses({case.smoothing_rate})"
    plans = {
        "textbook": {"model": model, "rule": "normal", "service_level": "critical"},
        "same forecast": {"model": model},
        "auto": {"model": "auto"},
    }
    start = np.sort(frame["ds"].unique())[-case.simulated_periods]
    return invsim.run(frame, plans=plans, start=pd.Timestamp(start), **case.settings)


def compare_with_textbook(data_directory: Path) -> Iterator[Row]:
    costs, coverages = {}, {}
    for name, case in CASES.items():
        result = simulate_case(data_directory / name / "demand.parquet", case)
        costs[name] = result.summary.set_index(["plan", "cost_ratio"])["cost_total"]
        metrics = result.metrics.query("model == 'auto' and span == 'total' and nominal == 0.95")
        coverages[name] = metrics.set_index("metric")["value"]
    for plan, target in TARGETS.items():
        rows = [
            build_ratio_row(
                f"{plan}: {name}, cost ratio {ratio}", cost[plan, ratio], "textbook", cost["textbook", ratio], unit=""
            )
            for name, cost in costs.items()
            for ratio in COST_RATIOS
        ]
        yield from rows
        yield Row(f"{plan}: geometric mean", geometric_mean(row.ratio for row in rows), "", at_most=target)
        yield Row(f"{plan}: worst", max(row.ratio for row in rows), "", at_most=1)
    for name, coverage in coverages.items():
        for metric in ("below", "at_or_below"):
            yield Row(f"{name}: demand {metric.replace('_', ' ')} auto's 0.95 quantile", 100 * coverage[metric], "%")


def compare_with_setting_off(job: str, setting: str, demand_path: Path, **settings: object) -> Row:
    """Return the cost with the Boolean `setting` at its default, against the cost with it False."""
    result = invsim.run(demand_path, plans={"enabled": {}, "disabled": {setting: False}}, **settings)
    enabled_cost, disabled_cost = result.summary["cost_total"]
    caveat = "" if result.compare("enabled", "disabled").winner else ", within the verdict's interval"
    return build_ratio_row(job, enabled_cost, f"{setting} off{caveat}", disabled_cost, unit="")


def run_benchmark(context: BenchmarkContext) -> Iterator[Row]:
    yield from compare_with_textbook(context.data_directory)
    vn2_path, m5_path = (context.data_directory / name / "demand.parquet" for name in ("vn2", "m5"))
    settings = {"lead_time": 4, "lead_time_sd": 2, "holding_cost": 1, "replications": 5}
    for ratio in (5, 19, 99, 500):
        job = f"vn2, lead time 4 +- 2 weeks, cost ratio {ratio}"
        yield compare_with_setting_off(job, "plan_for_lateness", vn2_path, cost_ratio=ratio, **settings)
    for days in (3, 7):
        settings = {"items": m5_path.with_name("items.csv"), "lead_time": 2, "shelf_life": days}
        yield compare_with_setting_off(f"m5, shelf life {days} days", "plan_for_expiry", m5_path, **settings)
