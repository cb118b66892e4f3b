"""The content of a report as plain data, which is rendered and saved. Field names are part of saved format 1."""

import math
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import pandas as pd

from invsim.diagnostics import Diagnostic, DiagnosticKind
from invsim.report.formatting import MoneyFormat, format_number, round_significant

type Stance = Literal["change", "keep", "cannot tell"]


@dataclass(frozen=True)
class RunMetadata:
    """The name and scope of a run, and the units of its values."""

    name: str
    demo: bool
    scope: str
    """The item count and the date range, as text."""
    period: str
    money: MoneyFormat = field(default_factory=MoneyFormat)
    has_prices: bool = False
    """If False, stock values are in units."""
    has_selling_prices: bool = False
    shortage: Literal["lost", "backorder", "mixed"] = "lost"
    varied: tuple[str, ...] = ()
    """Names of the settings in `what_if`."""

    def format_stock(self, value: float) -> str:
        return self.money(value) if self.has_prices else f"{format_number(value)} units"

    def format_rounded_stock(self, value: float) -> str:
        return self.money.format_rounded(value) if self.has_prices else self.format_stock(round_significant(value))


@dataclass(frozen=True)
class ComparisonRecord:
    """The saved attributes of `result.compare(a, b, **cell)`, where `cell` is a what-if grid point."""

    a: str
    b: str
    cell: dict[str, Any]
    cost_difference: float
    low: float
    high: float
    winner: str | None
    reason: str
    fill_rate: float
    stock_a: float
    stock_b: float
    break_even: list[float]
    probability: float = math.nan
    detectable: float = math.nan
    more_cutoffs: int | None = None
    more_items: int | None = None
    """A saved result may lack the last four fields."""


@dataclass(frozen=True)
class Decision:
    """The comparison of the proposed plan (`verdict.a`) with the reference plan (`verdict.b`)."""

    stance: Stance
    verdict: ComparisonRecord
    titles: tuple[str, str]
    """Headings for the reference and the proposal, in that order."""
    same_rates: bool
    shortage_cost_assumed: bool
    scored_periods: int
    periods_per_year: float
    one_off: bool = False
    """Whether the costs include a single purchase or a final write-off, which do not recur each period."""


@dataclass(frozen=True)
class Findings:
    """The content of one report. docs/report.md lists the tables per `kind`; inapplicable entries are omitted."""

    kind: Literal["replay", "order", "score"]
    about: RunMetadata
    finding: str
    """A one-sentence summary of the report."""
    notes: list[Diagnostic]
    tables: dict[str, pd.DataFrame]
    texts: dict[str, list[str]] = field(default_factory=dict)
    decision: Decision | None = None
    verdict_flags: list[Diagnostic] = field(default_factory=list)
    """Reasons why `decision` may mislead, in addition to `notes`."""
    verdicts: list[ComparisonRecord] = field(default_factory=list)

    def filter_notes(self, *kinds: DiagnosticKind) -> list[Diagnostic]:
        """Return the distinct entries of `verdict_flags` and `notes` whose kind is in `kinds`."""
        return [note for note in dict.fromkeys([*self.verdict_flags, *self.notes]) if note.kind in kinds]

    def copy(self) -> Self:
        """Return a copy that can be modified independently. pandas copies a table's data on the first write."""
        tables = {name: table.copy(deep=False) for name, table in self.tables.items()}
        # Diagnostics are immutable and can list every item, so they are not deep-copied.
        duplicate = deepcopy(replace(self, tables={}, notes=[], verdict_flags=[]))
        return replace(duplicate, tables=tables, notes=list(self.notes), verdict_flags=list(self.verdict_flags))
