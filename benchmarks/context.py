"""The argument of each group's `run_benchmark` function."""

from dataclasses import dataclass
from pathlib import Path

_MIN_ITEM_COUNT = 5


@dataclass(frozen=True)
class BenchmarkContext:
    scale: float
    data_directory: Path | None
    """Has a subdirectory per real data set, with demand.parquet and optionally items.csv."""
    statsforecast_python: Path | None
    """The interpreter of an environment that has statsforecast."""
    temporary_directory: Path
    """Empty at the start of the group, and removed at its end."""

    def scale_item_count(self, item_count: int) -> int:
        return max(round(item_count * self.scale), _MIN_ITEM_COUNT)
