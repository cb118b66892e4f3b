"""The large arrays, with a value per period and item. Only one block of items needs to be in memory at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.jit import kernel


@dataclass(frozen=True)
class Backtest:
    """The forecasts of one imported model. Step 0 is the period after the cutoff; NaN is a missing forecast."""

    cutoffs: IntArray
    """Index of the last observed period, ascending."""
    point: FloatArray
    """Cutoff x step x item. Without a point column: the mean of the samples, else the median quantile."""
    levels: FloatArray | None = None
    quantiles: FloatArray | None = None
    """Cutoff x step x item x level. Both `levels` and the last axis are ascending."""
    samples: FloatArray | None = None
    """Cutoff x step x item x sample."""

    @property
    def arrays(self) -> list[FloatArray]:
        return [values for values in (self.point, self.quantiles, self.samples) if values is not None]

    @property
    def has_distribution(self) -> bool:
        """Whether there are samples, or quantiles other than the median."""
        return self.samples is not None or (self.levels is not None and bool((self.levels != 0.5).any()))

    @property
    def values_per_item(self) -> int:
        return sum(math.prod(values.shape[:2] + values.shape[3:]) for values in self.arrays)

    @property
    def without_items(self) -> Backtest:
        """The same cutoffs, steps and levels, with an empty item axis."""
        return self.map_arrays(lambda values: values[:, :, :0].copy())

    def map_arrays(self, function: Callable[..., FloatArray], *others: Backtest) -> Backtest:
        """Return a copy in which each forecast array is `function(array, *the same array of others)`."""
        parts = self, *others
        quantiles = None if self.quantiles is None else function(*(part.quantiles for part in parts))
        samples = None if self.samples is None else function(*(part.samples for part in parts))
        return Backtest(self.cutoffs, function(*(part.point for part in parts)), self.levels, quantiles, samples)


@dataclass(frozen=True)
class DemandHistory:
    """A `DemandPartition` expanded for computation: `in_stock` is always an array, and `observed` is added."""

    items: IntArray
    sales: FloatArray
    in_stock: BoolArray
    observed: FloatArray
    """Period x item training data: `sales` as float64, with NaN before the first sale and where out of stock."""
    first_sale: IntArray
    first_fraction: IntArray
    backtests: dict[str, Backtest] = field(default_factory=dict)


@dataclass(frozen=True)
class DemandPartition:
    """The sales, availability and backtests of some items, in their most compact form."""

    items: IntArray
    """Indices into `Dataset.ids`."""
    sales: FloatArray
    """Period x item, non-negative. float32 if that is lossless, else float64."""
    in_stock: BoolArray | None
    """Period x item."""
    first_sale: IntArray
    """Per item, the first period with a sale, or the period count if there is none."""
    first_fraction: IntArray
    """Per item, the first period with a non-integer sale, or the period count if there is none."""
    backtests: dict[str, Backtest] = field(default_factory=dict)

    @staticmethod
    def from_sales(sales: FloatArray, in_stock: BoolArray | None = None, first_item: int = 0) -> DemandPartition:
        first_sale, first_fraction = np.full((2, sales.shape[1]), len(sales))
        for period in reversed(range(len(sales))):
            np.putmask(first_sale, sales[period] > 0, period)
            np.putmask(first_fraction, sales[period] != np.rint(sales[period]), period)
        return DemandPartition(first_item + np.arange(sales.shape[1]), sales, in_stock, first_sale, first_fraction)

    @staticmethod
    def concatenate(parts: Sequence[DemandPartition]) -> DemandPartition:
        def join(name: str) -> np.ndarray:
            return np.concatenate([getattr(part, name) for part in parts], axis=-1)

        first, *others = parts
        if not others:
            return first
        backtests = {
            name: backtest.map_arrays(
                lambda *arrays: np.concatenate(arrays, 2), *(part.backtests[name] for part in others)
            )
            for name, backtest in first.backtests.items()
        }
        in_stock = None if first.in_stock is None else join("in_stock")
        items, sales, first_sale, first_fraction = map(join, ("items", "sales", "first_sale", "first_fraction"))
        return DemandPartition(items, sales, in_stock, first_sale, first_fraction, backtests)

    def select_items(self, columns: IntArray) -> DemandPartition:
        """Return the items at `columns`. The large arrays are views if `columns` are consecutive."""
        is_consecutive = len(columns) and (np.diff(columns) == 1).all()

        def select(values: np.ndarray, axis: int) -> np.ndarray:
            if is_consecutive:
                return values[*[slice(None)] * axis, columns[0] : columns[-1] + 1]
            return values.take(columns, axis=axis)

        sales, in_stock = select(self.sales, 1), None if self.in_stock is None else select(self.in_stock, 1)
        backtests = {name: backtest.map_arrays(partial(select, axis=2)) for name, backtest in self.backtests.items()}
        first_sale, first_fraction = self.first_sale[columns], self.first_fraction[columns]
        return DemandPartition(self.items[columns], sales, in_stock, first_sale, first_fraction, backtests)

    def filter_items(self, mask: BoolArray, first_item: int = 0) -> DemandPartition:
        """Return the items where `mask` is true, renumbered from `first_item`."""
        return replace(self.select_items(np.flatnonzero(mask)), items=first_item + np.arange(mask.sum()))

    def build_history(self) -> DemandHistory:
        observed = self.sales.astype(float, order="C")
        _mask_before_first_sale(observed, self.first_sale)
        if self.in_stock is not None:
            np.copyto(observed, np.nan, where=~self.in_stock)
        in_stock = np.broadcast_to(True, observed.shape) if self.in_stock is None else self.in_stock
        return DemandHistory(
            self.items, self.sales, in_stock, observed, self.first_sale, self.first_fraction, self.backtests
        )


@kernel
def _mask_before_first_sale(observed: FloatArray, first_sale: IntArray) -> None:
    for period in range(len(observed)):
        for item in range(len(first_sale)):
            observed[period, item] = np.nan if period < first_sale[item] else observed[period, item]
