"""The interface between policies and samplers of demand paths."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from invsim.arrays import FloatArray, IntArray

type TileSampler = Callable[[int, IntArray, int, int], Iterator[tuple[IntArray, DemandPaths]]]
"""Takes the arguments of `PathSampler.draw_paths`, and yields the items and paths of one tile at a time."""


@dataclass(frozen=True)
class DemandPaths:
    """Sampled demand from one origin, for a tile of items with the same lead time and review period."""

    cumulative: FloatArray
    """Item x step x path, float32 and contiguous: demand from the origin up to, but excluding, each step.

    Of the `lead_time + 2` steps, step 0 is zero, step `lead_time` is lead-time demand, and the last is demand over
    the protection interval. With `shared_profiles`, only the last two steps are stored.
    """
    weights: FloatArray
    """Relative weight per path, float32. Equally likely paths have weight 1, which keeps their sums exact."""
    shared_profiles: tuple[FloatArray, IntArray] | None = None
    """The `profiles`, if items share them. This avoids storing every step of every item."""

    @property
    def profiles(self) -> tuple[FloatArray, IntArray]:
        """Profile x step x path cumulative lead-time demand, up to a factor per path, and each item's profile index."""
        return self.shared_profiles or (self.cumulative, np.arange(len(self.cumulative)))


class PathSampler(Protocol):
    def draw_paths(self, origin: int, items: IntArray, lead_time: int, review_period: int) -> DemandPaths:
        """Return one model's paths for `items` (column indices in one block), using only data before `origin`."""
