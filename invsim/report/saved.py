"""Write `Findings` to an output directory, and load such a directory again."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from invsim.diagnostics import format_name_list
from invsim.errors import InputError
from invsim.report.csv import write_csv
from invsim.report.directory import MANIFEST_NAME, FileWriter, read_manifest, recover_writes, write_directory
from invsim.report.excel import write_workbook
from invsim.report.findings import ComparisonRecord, Findings
from invsim.report.html import render_notebook_html, write_page
from invsim.report.serialization import ARCHIVE_NAME, read_archive, write_archive
lazy from invsim.report.charts import PlotAccessor

_REPLAY_CSV_TABLES = ("summary", "items", "metrics", "actions")
"""The other tables of a replay are only inputs to the rendered report."""


def write_report(
    directory: Path, findings: Findings, manifest: Mapping[str, Any], ledger: Iterable[pd.DataFrame] | None = None
) -> Path:
    """Write all result files to `directory` and return it. `ledger` yields chunks, which are written one at a time."""
    table_names = _REPLAY_CSV_TABLES if findings.kind == "replay" else findings.tables
    writers: dict[str, FileWriter] = {
        f"{name}.csv": partial(write_csv, [findings.tables[name]]) for name in table_names
    }
    if ledger is not None:
        writers["ledger.csv"] = partial(write_csv, ledger)
    writers |= _create_document_writers(findings) | {ARCHIVE_NAME: partial(write_archive, findings)}
    write_directory(directory, writers, manifest)
    return directory


def load(folder: str | Path) -> SavedResult:
    """Load the results saved in the directory `folder`. The input data is not needed."""
    directory = Path(folder)
    recover_writes(directory)
    manifest = read_manifest(directory)
    if manifest is None or not (directory / ARCHIVE_NAME).is_file():
        missing = MANIFEST_NAME if manifest is None else ARCHIVE_NAME
        raise InputError(f"{directory}: no invsim {missing} found; expected an output directory such as reports/demo.")
    return SavedResult(read_archive(directory / ARCHIVE_NAME), manifest, directory)


def regenerate_report(directory: Path) -> None:
    """Rewrite report.html and report.xlsx in `directory` from its archive, keeping the other files."""
    saved = load(directory)
    write_directory(directory, _create_document_writers(saved._findings), saved._manifest, keep_other_files=True)


class SavedResult:
    """The tables, notes and charts of a saved result, without the methods that need a simulation.

    Public attributes are copies, so modifying one in place affects neither the others nor `plot` and `save`.
    """

    def __init__(self, findings: Findings, manifest: dict[str, Any], directory: Path) -> None:
        self._findings, self._manifest, self._directory = findings, manifest, directory
        self.findings, self.notes = findings.copy(), list(findings.notes)
        self.finding, self.money = findings.finding, findings.about.money

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._copy_table("summary")

    @cached_property
    def items(self) -> pd.DataFrame:
        return self._copy_table("items")

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self._copy_table("metrics")

    @cached_property
    def ranking(self) -> pd.DataFrame:
        return self._copy_table("ranking")

    @cached_property
    def by_period(self) -> pd.DataFrame:
        return self._copy_table("by_period")

    @cached_property
    def plot(self) -> PlotAccessor:
        return PlotAccessor(self._findings)

    def compare(self, a: str, b: str, **grid_point: Any) -> ComparisonRecord:
        """Return the saved comparison of plans `a` and `b`. In either order, stock is at the report's fill rate."""
        saved_calls = []
        for record in deepcopy(self._findings.verdicts):
            if {record.a, record.b} == {a, b} and record.cell == grid_point:
                return record if record.a == a else _swap_plans(record)
            keywords = "".join(f", {name}={value!r}" for name, value in record.cell.items())
            saved_calls.append(f"compare({record.a!r}, {record.b!r}{keywords})")
        hint = f"Saved: {format_name_list(saved_calls) or 'none'}."
        raise _create_unavailable_error(f"Comparing {a!r} with {b!r}", hint)

    def ledger(self, *_: Any, **__: Any) -> NoReturn:
        raise _create_unavailable_error("ledger()", "A run with --ledger writes ledger.csv.")

    def trade_off(self, *_: Any, **__: Any) -> NoReturn:
        raise _create_unavailable_error("trade_off()", 'The saved curves are in findings.tables["curves"].')

    def sweep(self, *_: Any, **__: Any) -> NoReturn:
        raise _create_unavailable_error("sweep()", 'The saved sweep is in findings.tables["sweep"].')

    def save(self, folder: str | Path | None = None, ledger: bool = False) -> Path:
        """Write the results to `folder` and return its path. If it has them already, only regenerate the report."""
        if ledger:
            self.ledger()
        directory = self._directory if folder is None else Path(folder)
        if read_manifest(directory) == self._manifest and (directory / ARCHIVE_NAME).is_file():
            regenerate_report(directory)
            return directory
        return write_report(directory, self._findings, self._manifest)

    def __repr__(self) -> str:
        return f"Saved results of {self._findings.about.name}: {self.finding}"

    def _repr_html_(self) -> str:
        return render_notebook_html(self._findings)

    def _copy_table(self, name: str) -> pd.DataFrame:
        tables = self._findings.tables
        if name not in tables:
            raise InputError(f'{self._directory}: no table "{name}"; available: {format_name_list(list(tables), 12)}.')
        return tables[name].copy(deep=False)


def _create_document_writers(findings: Findings) -> dict[str, FileWriter]:
    return {"report.html": partial(write_page, findings), "report.xlsx": partial(write_workbook, findings)}


def _swap_plans(record: ComparisonRecord) -> ComparisonRecord:
    swapped = replace(record, a=record.b, b=record.a, stock_a=record.stock_b, stock_b=record.stock_a)
    swapped = replace(swapped, probability=1 - record.probability)
    return replace(swapped, cost_difference=-record.cost_difference, low=-record.high, high=-record.low)


def _create_unavailable_error(operation: str, hint: str) -> InputError:
    return InputError(f"{operation} requires the demand data, which is not saved. Run the scenario again. {hint}")
