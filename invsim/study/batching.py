"""Split a pass over the items into blocks, and report its progress."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from invsim.arrays import IntArray
from invsim.data.storage import BlockArguments, PartitionStore
from invsim.diagnostics import Progress

_MAX_BLOCK_BYTES = 72 << 20
_MAX_BLOCK_LOAD = 65_536
"""One unit of load is one item under one case whose policy needs no forecast."""
_MIN_BLOCK_ITEMS = 64
"""In a smaller block, the overhead per case exceeds its simulation."""
_MIN_PARALLEL_LOAD = 12_000
"""Below this load, a second thread costs more than it saves."""
FORECAST_LOAD = 5
"""The load of one item under one case whose policy reads a forecast."""


@dataclass(frozen=True)
class BlockExecutor:
    store: PartitionStore
    block_size: int | None = None
    progress: Progress | None = None

    def split_items(
        self, items: IntArray, item_bytes: int, item_load: int = FORECAST_LOAD, groups: IntArray | None = None
    ) -> list[IntArray]:
        """Split `items` into blocks of bounded memory and load. Items with equal ascending `groups` stay together."""
        core_count = self.store.core_count
        size_by_load = max(_MAX_BLOCK_LOAD // item_load, _MIN_BLOCK_ITEMS)
        size = self.block_size or max(min(_MAX_BLOCK_BYTES // item_bytes, size_by_load), 1)
        block_count = max(-(-len(items) // size), 1)
        if not self.block_size and (block_count > 1 or len(items) * item_load > _MIN_PARALLEL_LOAD):
            block_count = min(-(-block_count // core_count) * core_count, len(items))
        boundaries = np.arange(1, block_count) * len(items) // block_count
        if groups is not None:
            boundaries = np.setdiff1d(np.searchsorted(groups, groups[boundaries]), [0])
        return np.split(items, boundaries)

    def get_max_cases(self, item_count: int, group_size: int, shared_bytes: int, case_bytes: int) -> int:
        """Return how many cases fit in the smallest useful block, which has at least `group_size` items.

        One item takes `shared_bytes`, plus `case_bytes` for each case.
        """
        size = max(min(self.block_size or _MIN_BLOCK_ITEMS, item_count), group_size, 1)
        # Each pass repeats the shared work, so where that alone exceeds the budget, the cases may take as much again.
        return max(max(_MAX_BLOCK_BYTES // size, shared_bytes) // case_bytes, 1)

    def map_blocks[T](
        self,
        label: str,
        task: Callable[..., T],
        blocks: Sequence[IntArray],
        shared: Sequence[Any],
        arguments: BlockArguments,
    ) -> Iterator[T]:
        """Call `PartitionStore.map_blocks`, and report progress under `label`."""
        completed, total = 0, sum(map(len, blocks))
        for block, result in zip(blocks, self.store.map_blocks(task, blocks, shared, arguments), strict=True):
            completed += len(block)
            if self.progress:
                self.progress(label, completed, total)
            yield result
