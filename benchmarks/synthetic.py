"""Seeded synthetic demand: mostly slow-moving items, with seasonality, drift and launches."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from benchmarks.context import BenchmarkContext

_ITEMS_PER_ROW_GROUP = 500


@dataclass(frozen=True)
class Demand:
    ids: pd.Index
    dates: pd.DatetimeIndex
    sales: np.ndarray
    """Item x period."""

    @property
    def size_label(self) -> str:
        return f"{len(self.ids):,} items x {len(self.dates):,} {'days' if self.dates.freqstr == 'D' else 'weeks'}"

    def select_items(self, items: slice) -> Demand:
        return Demand(self.ids[items], self.dates, self.sales[items])

    def to_frame(self) -> pd.DataFrame:
        """Return `unique_id, ds, y`, with a row per item and period."""
        keys = {"unique_id": self.ids.repeat(len(self.dates)), "ds": np.tile(self.dates, len(self.ids))}
        return pd.DataFrame(keys | {"y": self.sales.ravel().astype(float)})

    def write_parquet(self, path: Path) -> Path:
        """Write the rows of `to_frame` to `path` by row group, since the largest frame would take gigabytes."""
        schema = pa.schema({"unique_id": pa.string(), "ds": pa.date32(), "y": pa.int32()})
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            for start in range(0, len(self.ids), _ITEMS_PER_ROW_GROUP):
                frame = self.select_items(slice(start, start + _ITEMS_PER_ROW_GROUP)).to_frame()
                writer.write_table(pa.Table.from_pandas(frame, preserve_index=False).cast(schema))
        return path


def generate_daily(item_count: int, day_count: int, median_rate: float = 0.5) -> Demand:
    """Return daily demand. `median_rate` is the median over items of the mean sales per period."""
    return _generate_demand(item_count, day_count, "D", median_rate, launch_share=0.4)


def generate_weekly(item_count: int, week_count: int, launch_share: float = 0.4) -> Demand:
    return _generate_demand(item_count, week_count, "W-MON", median_rate=2.7, launch_share=launch_share)


def generate_without_launches(item_count: int, week_count: int) -> Demand:
    """Return weekly demand in which all items sell in week 0, since the peers fit to leading zeros, unlike invsim."""
    demand = generate_weekly(item_count, week_count, launch_share=0)
    demand.sales[:, 0] += 1
    return demand


def generate_small_and_large(context: BenchmarkContext) -> tuple[Demand, Demand]:
    """Return the two inputs on which every command and API call is timed."""
    return generate_weekly(100, 156), generate_weekly(context.scale_item_count(10_000), 156)


def _generate_demand(item_count: int, period_count: int, freq: str, median_rate: float, launch_share: float) -> Demand:
    """`launch_share` is the share of items that start selling in a random period."""
    dates = pd.date_range("2019-01-07", periods=period_count, freq=freq)
    rng, days = np.random.default_rng(0), (dates - dates[0]).days.to_numpy()
    seasonality = (1 + 0.2 * np.sin(days * 2 * np.pi / 365)) * np.where(dates.dayofweek >= 5, 1.4, 1)
    base_rate = rng.lognormal(np.log(median_rate), 1.3, item_count)
    launch_period = np.where(rng.random(item_count) < launch_share, rng.integers(0, period_count, item_count), 0)
    sales, drift = np.empty((item_count, period_count), np.int32), np.zeros(item_count)
    for period in range(period_count):
        drift = 0.99 * drift + rng.normal(0, 0.04 * np.sqrt(days[1]), item_count)
        mean = base_rate * seasonality[period] * np.exp(drift) * (period >= launch_period)
        sales[:, period] = rng.poisson(mean * rng.gamma(3, 1 / 3, item_count))
    return Demand(pd.Index([f"SKU{item:06}" for item in range(item_count)]), dates, sales)
