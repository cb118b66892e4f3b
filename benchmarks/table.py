"""Benchmark results, their targets, and their Markdown table."""

from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Column, Table


@dataclass(frozen=True)
class Row:
    """One measurement. `at_least` and `at_most` are targets for `ratio`, or for `value` if `ratio` is None."""

    job: str
    value: float
    unit: str = "s"
    reference: str = ""
    reference_value: float | None = None
    ratio: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    input_name: str = ""
    """Set in a group that runs each job on several inputs. Each input becomes a column."""


def build_speedup_row(
    job: str, seconds: float, reference: str, reference_seconds: float, at_least: float | None = None
) -> Row:
    """Return a row whose ratio is `reference_seconds / seconds`."""
    return Row(job, seconds, "s", reference, reference_seconds, reference_seconds / seconds, at_least=at_least)


def build_ratio_row(
    job: str, value: float, reference: str, reference_value: float, at_most: float | None = None, unit: str = "s"
) -> Row:
    """Return a row whose ratio is `value / reference_value`."""
    return Row(job, value, unit, reference, reference_value, value / reference_value, at_most=at_most)


def print_table(title: str, rows: list[Row]) -> None:
    """Print `rows` as Markdown, omitting empty columns."""
    records = _pivot_by_input(rows) if rows[0].input_name else [_format_row(row) for row in rows]
    names = [name for name in records[0] if any(record[name] for record in records)]
    columns = (Column(name, justify="left" if name in ("job", "against", "verdict") else "right") for name in names)
    table = Table(*columns, box=box.MARKDOWN)
    for record in records:
        table.add_row(*(record[name] for name in names))
    Console(width=200, markup=False, highlight=False).print(title, table)


def _pivot_by_input(rows: list[Row]) -> list[dict[str, str]]:
    records: dict[str, dict[str, str]] = {}
    for row in rows:
        records.setdefault(row.job, {"job": row.job})[row.input_name] = _format_value(row.value, f" {row.unit}")
    return list(records.values())


def _format_row(row: Row) -> dict[str, str]:
    actual, unit = (row.value, f" {row.unit}") if row.ratio is None else (row.ratio, "x")
    target = verdict = ""
    if row.at_least is not None:
        target, verdict = f">= {row.at_least:,g}{unit}", "met" if actual >= row.at_least else "missed"
    if row.at_most is not None:
        target, verdict = f"<= {row.at_most:,g}{unit}", "met" if actual <= row.at_most else "missed"
    return {
        "job": row.job,
        "invsim": _format_value(row.value, f" {row.unit}"),
        "against": row.reference,
        "its figure": _format_value(row.reference_value, f" {row.unit}"),
        "ratio": _format_value(row.ratio, "x"),
        "target": target,
        "verdict": verdict,
    }


def _format_value(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    decimals = 3 - sum(abs(value) >= threshold for threshold in (1, 10, 100))
    return f"{value:,.{decimals}f}{unit}".rstrip()
