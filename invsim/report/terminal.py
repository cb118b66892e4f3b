"""Print lines, diagnostics and tables to the terminal."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from invsim.diagnostics import Diagnostic
from invsim.report.formatting import MoneyFormat, format_diagnostic, format_number, format_percent, replace_unprintable

type TerminalColumns = Mapping[str, tuple[str, Callable[[Any], str] | None]]
"""Maps a column name to its heading and its formatter, which is None for text."""

_MAX_ROWS = 40
_HIDDEN_IF_ZERO = ("waste_share", "late_share")
_DIAGNOSTIC_HEADINGS = frozendict(repair="Repaired", assumption="Assumed", flag="Check")


def create_console() -> Console:
    """Return a console that does not interpret user-supplied text as markup or emoji."""
    return Console(markup=False, emoji=False, highlight=False)


def print_lines(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        console.print(line, style=style, soft_wrap=not console.is_terminal)


def print_diagnostics(console: Console, diagnostics: Sequence[Diagnostic], *kinds: str) -> None:
    for kind in kinds:
        lines = list(dict.fromkeys(format_diagnostic(note) for note in diagnostics if note.kind == kind))
        if lines and kind in _DIAGNOSTIC_HEADINGS:
            print_lines(console, ["", _DIAGNOSTIC_HEADINGS[kind]], "bold yellow" if kind == "flag" else "bold")
            lines = ["- " + line for line in lines]
        print_lines(console, lines)


def print_table(
    console: Console, title: str, frame: pd.DataFrame, columns: TerminalColumns, first_dim_row: int | None = None
) -> None:
    """Print `frame`, dimmed from `first_dim_row` on. Values are never truncated, however narrow the terminal."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1), collapse_padding=True)
    for heading, formatter in columns.values():
        table.add_column(Text(heading), justify="right" if formatter else "left", no_wrap=True)
    for index, values in enumerate(frame[list(columns)].head(_MAX_ROWS).itertuples(index=False)):
        if index == first_dim_row:
            table.add_row()
        cells = [_format_cell(value, formatter) for value, (_, formatter) in zip(values, columns.values(), strict=True)]
        table.add_row(*cells, style="dim" if first_dim_row is not None and index >= first_dim_row else "")
    print_lines(console, ["", title] if title else [""], "bold")
    table.width = console.measure(table, options=console.options.update_width(1000)).maximum
    console.print(table, crop=False)
    if len(frame) > _MAX_ROWS:
        print_lines(console, [f"and {len(frame) - _MAX_ROWS:,} more rows in the saved results"])


def print_summary(
    console: Console,
    summary: pd.DataFrame,
    references: pd.DataFrame | None,
    varied_settings: Sequence[str],
    money: MoneyFormat,
    has_prices: bool,
) -> None:
    rows = summary if references is None else pd.concat([summary, references])
    level_name = "service_level_used" if "service_level" in varied_settings else "service_level"
    setting_headings = {name: name.replace("_", "\n", 1) if "_" in name else "\n" + name for name in varied_settings}
    columns: TerminalColumns = {
        "plan": ("\nplan", None),
        **{name: (heading, _format_setting) for name, heading in setting_headings.items()},
        level_name: ("service\nlevel" if level_name == "service_level" else "level\nused", format_percent),
        "fill_rate": ("fill\nrate", format_percent),
        "stockout_periods": ("stock-\nouts", format_number),
        "stock_value": ("stock\n" + (money.unit or "value" if has_prices else "units"), format_number),
        "waste_share": ("\nwaste", format_percent),
        "late_share": ("late\norders", format_percent),
        "cost_total": ("cost\n" + money.unit.strip() if money.unit else "\ncost", format_number),
        "wape": ("\nWAPE", format_percent),
        "bias_share": ("\nbias", lambda share: format_percent(share, signed=True)),
        "mase": ("\nMASE", lambda value: f"{value:.2f}"),
    }
    names = [
        name for name in columns if (summary[name] > 0 if name in _HIDDEN_IF_ZERO else summary[name].notna()).any()
    ]
    print_table(console, "", rows, {name: columns[name] for name in names}, first_dim_row=len(summary))


def _format_setting(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _format_cell(value: Any, formatter: Callable[[Any], str] | None) -> Text:
    return Text("" if pd.isna(value) else replace_unprintable((formatter or str)(value)))
