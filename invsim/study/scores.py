"""The result of scoring forecasts. docs/metrics.md defines every column."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from invsim.diagnostics import Diagnostic
from invsim.metrics.frames import build_calibration_frame
from invsim.study.model_selection import Selection


@dataclass(frozen=True)
class Scores:
    metrics: pd.DataFrame
    """A row per value. `by == "overall"` selects one row for each model and metric."""
    items: pd.DataFrame
    """A row per model and item."""
    over_time: pd.DataFrame
    """A row per model and cutoff, with the drift alarms."""
    reference: str | None
    """The model that value added is measured against."""
    notes: list[Diagnostic]
    selection: Selection | None = None
    """None for a single model, or without forecasts before the start to select on."""
    _source: pd.DataFrame = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # Derived tables read this copy, so that they do not depend on what the user does to `metrics`.
        object.__setattr__(self, "_source", self.metrics.copy(deep=False))

    @cached_property
    def overall(self) -> pd.DataFrame:
        """Model x metric, pooled over all items, cutoffs and steps."""
        return pivot_overall_metrics(self._source)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Nominal against achieved coverage, per period and on the total over the horizon."""
        return build_calibration_frame(self._source)

    def get_tables(self) -> dict[str, pd.DataFrame]:
        """Return every non-empty table by its file name."""
        tables = {
            "metrics": self.metrics,
            "item_metrics": self.items,
            "calibration": self.calibration,
            "over_time": self.over_time,
        }
        if self.selection:
            tables |= {"selection": self.selection.candidates, "winners": self.selection.winners}
        return {name: table for name, table in tables.items() if len(table)}

    def copy(self) -> Scores:
        metrics, items, over_time = (table.copy(deep=False) for table in (self.metrics, self.items, self.over_time))
        if selection := self.selection:
            selection = replace(selection, candidates=selection.candidates.copy(), winners=selection.winners.copy())
        return Scores(metrics, items, over_time, self.reference, list(self.notes), selection)

    def __repr__(self) -> str:
        return f"invsim.Scores\n{self.overall.iloc[:, :6].to_string()}"


def pivot_overall_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    rows = metrics[metrics["by"] == "overall"]
    table = rows.pivot(index="model", columns="metric", values="value")
    return table.reindex(index=rows["model"].unique(), columns=rows["metric"].unique()).rename_axis(columns=None)
