"""State, limits and errors that the readers of all tables share."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import add
from typing import Any

from invsim.config.input_settings import InputSettings
from invsim.config.table_mappings import format_options, merge_table_mappings
from invsim.diagnostics import Diagnostic, format_count
from invsim.errors import AmbiguousInputError, InputError

MAX_VALUES = 500_000_000
"""The limit on item-periods in one process, and on the values of one imported model."""
COUNT_PLACEHOLDER = "\0"


class AmbiguousPartitionError(InputError):
    """A partition that is read alone might be interpreted differently from the whole table."""


class WeekLabelError(AmbiguousPartitionError):
    """The actuals of a backtest show the value of `week_label`, with which all tables must be read again."""

    def __init__(self, message: str, label: str = "") -> None:
        super().__init__(message)
        self.label = label


@dataclass(frozen=True)
class AggregatedDiagnostic:
    """A diagnostic whose `counts` are summed over partitions. It is reported only if `counts[0]` is above 0."""

    template: Diagnostic
    """Its text has a `COUNT_PLACEHOLDER` per count."""
    nouns: tuple[str, ...]
    counts: tuple[int, ...]

    def __add__(self, other: AggregatedDiagnostic) -> AggregatedDiagnostic:
        first = self if self.counts[0] else other
        template = replace(first.template, items=self.template.items + other.template.items)
        return AggregatedDiagnostic(template, self.nouns, tuple(map(add, self.counts, other.counts, strict=True)))

    def format_diagnostic(self) -> Diagnostic:
        text = self.template.text
        for count, noun in zip(self.counts, self.nouns, strict=True):
            text = text.replace(COUNT_PLACEHOLDER, format_count(count, noun), 1)
        return replace(self.template, text=text)


@dataclass
class ReadContext:
    """The input settings, and the diagnostics collected so far."""

    settings: InputSettings
    diagnostics: list[Diagnostic] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    """One sentence per table that lists the columns used."""
    date_order: str | None = None
    """The order of day and month in an earlier, unambiguous column, followed by "." if it has dots."""
    aggregates: dict[tuple[str, ...], AggregatedDiagnostic] = field(default_factory=dict)
    """Keyed by topic and subject."""
    columns: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """The roles that were used, in the form of the setting `columns`."""
    questions: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each open question, and the settings of its likeliest answer. Reading continues, to find the other questions."""

    def add_question(self, text: str, answer: dict[str, Any]) -> None:
        self.questions[text] = answer

    def raise_questions(self) -> None:
        """Raise one AmbiguousInputError for all open questions, if there are any."""
        lines, settings = [], dict[str, Any]()
        for text, answer in self.questions.items():
            lines += [text, f"  Likeliest answer: {shlex.join(format_options(answer))}"]
            for name, value in answer.items():
                is_mapping = isinstance(value, dict)
                settings[name] = merge_table_mappings(settings.get(name, {}), value) if is_mapping else value
        if lines:
            error = AmbiguousInputError("\n".join(lines))
            error.settings = settings
            error.add_note(f"As keywords: {', '.join(f'{name}={value!r}' for name, value in settings.items())}")
            raise error from None

    def add_row_count(self, topic: str, text: str, *counts: int) -> None:
        """Add the repair `text`, which has a `COUNT_PLACEHOLDER` for each of `counts` and names no file."""
        template = Diagnostic("repair", text, topic=topic)
        self.add_aggregate((topic, text), AggregatedDiagnostic(template, ("row",) * len(counts), counts))

    def add_repair(self, topic: str, text: str, items: Iterable[str] = ()) -> None:
        self.diagnostics.append(Diagnostic("repair", text, tuple(items), topic))

    def add_assumption(self, topic: str, text: str) -> None:
        self.diagnostics.append(Diagnostic("assumption", text, (), topic))

    def add_flag(self, topic: str, text: str, items: Iterable[str] = ()) -> None:
        self.diagnostics.append(Diagnostic("flag", text, tuple(items), topic))

    def add_aggregate(self, key: tuple[str, ...], aggregate: AggregatedDiagnostic) -> None:
        self.aggregates[key] = self.aggregates[key] + aggregate if key in self.aggregates else aggregate

    def merge_diagnostics(self, other: ReadContext) -> None:
        self.diagnostics += other.diagnostics
        self.questions |= other.questions
        for key, aggregate in other.aggregates.items():
            self.add_aggregate(key, aggregate)

    def collect_diagnostics(self) -> list[Diagnostic]:
        aggregates = (aggregate.format_diagnostic() for aggregate in self.aggregates.values() if aggregate.counts[0])
        return [*dict.fromkeys(self.diagnostics), *aggregates]
