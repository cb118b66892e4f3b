"""What each command runs, saves and prints."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from rich.console import Console

from invsim import api
from invsim.cli.progress import show_progress_bar
from invsim.config.input_settings import TABLE_SETTINGS
from invsim.config.naming import Named
from invsim.config.scenario import Scenario
from invsim.config.table_mappings import ROLE_SETTINGS
from invsim.config.template import format_scenario_file
from invsim.config.toml import is_scenario_file
from invsim.diagnostics import Diagnostic, Progress
from invsim.errors import InputError
from invsim.report.directory import prepare_directory
from invsim.report.findings import Findings
from invsim.report.output import RESULT_FILES, resolve_output_directory, write_scores
from invsim.report.terminal import create_console, print_diagnostics, print_lines
from invsim.report.terminal_results import print_comparison, print_orders, print_replay, print_sweeps
from invsim.report.terminal_scores import print_scores
from invsim.results import Result


def execute_run(source: str | None, settings: dict[str, Any], out: Path | None, ledger: bool) -> None:
    scenario, console = api.load_replay_scenario(source, settings), create_console()
    output_directory = _check_output_directory(scenario, out, "")
    findings, _ = _replay(console, partial(api.run_scenario, scenario, with_report=True), output_directory, ledger)
    print_lines(console, ["", findings.finding], "bold")
    _print_footer(console, [*findings.notes, *findings.verdict_flags], output_directory)


def execute_compare(source: str | None, settings: dict[str, Any], out: Path | None, ledger: bool) -> None:
    scenario, console = api.load_replay_scenario(source, settings), create_console()
    output_directory = _check_output_directory(scenario, out, "compare")
    compare = partial(api.compare_scenario, scenario)
    findings, result = _replay(console, compare, output_directory, ledger)
    flags = [print_comparison(console, comparison, findings.about) for comparison in result.analysis.named_comparisons]
    _print_footer(console, list(chain(findings.notes, *flags)), output_directory)


def execute_what_if(source: str | None, settings: dict[str, Any], out: Path | None, ledger: bool) -> None:
    scenario, console = api.load_replay_scenario(source, settings), create_console()
    if not scenario.what_if:
        raise InputError("There is nothing to vary. Add, for example, --vary cost_ratio=2,5,10,20.")
    output_directory = _check_output_directory(scenario, out, "what-if")
    findings, result = _replay(console, partial(api.run_scenario, scenario, with_report=True), output_directory, ledger)
    print_sweeps(console, result.analysis, findings.about.money)
    _print_footer(console, findings.notes, output_directory)


def execute_order(source: str | None, settings: dict[str, Any], out: Path | None) -> None:
    console, scenario = create_console(), api.load_scenario(source, settings)
    output_directory = _check_output_directory(scenario, out, "order")
    with show_progress_bar() as progress:
        orders = api.order_scenario(scenario, progress)
        orders.save(output_directory)
    print_orders(console, orders.findings)
    _print_footer(console, orders.notes, output_directory)


def execute_score(source: str | None, settings: dict[str, Any], out: Path | None) -> None:
    console, scenario = create_console(), api.load_scenario(source, settings)
    output_directory = _check_output_directory(scenario, out, "score")
    with show_progress_bar() as progress:
        scores = api.score_scenario(scenario, progress)
        write_scores(output_directory, scenario, scores)
    print_scores(console, scores)
    _print_footer(console, [], output_directory)


def execute_check(source: str | None, settings: dict[str, Any]) -> None:
    diagnostics = api.check_scenario(api.load_scenario(source, settings)).notes
    print_diagnostics(create_console(), diagnostics, "read", "repair", "assumption", "flag")


def execute_init(source: str, settings: dict[str, Any], out: Path | None) -> None:
    if is_scenario_file(source):
        raise InputError(f"{source} is already a scenario file. Name the demand file.")
    console, scenario = create_console(), api.load_scenario(source, settings)
    path, inputs = out or Path(f"{scenario.name}.toml"), api.check_scenario(scenario, with_master_data=False)
    given, diagnostics = {name: getattr(scenario, name) for name in scenario.model_fields_set}, inputs.notes
    # `columns` now holds these roles, and a role that is set twice could not be changed in one line.
    given = {name: value for name, value in given.items() if name not in ROLE_SETTINGS.values()}
    # A column that is named after its role needs no entry, which a later version of the table might not match.
    given["columns"] = {
        table: {role: names for role, names in roles.items() if names != [role] or role in scenario.get_columns(table)}
        for table, roles in inputs.columns.items()
    }
    given |= {name: _make_relative(given[name], path.parent) for name in given.keys() & TABLE_SETTINGS}
    heading = " ".join(["A scenario for invsim.", *(each.text for each in diagnostics if each.kind == "read")])
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(format_scenario_file(given, heading))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a new file with --out.") from None
    print_diagnostics(console, diagnostics, "read", "repair", "assumption")
    print_lines(console, ["", f"Wrote {path}. Fill in what you know, then: invsim run {path}"])


def _replay(
    console: Console, run: Callable[[Progress | None], Result], output_directory: Path, ledger: bool
) -> tuple[Findings, Result]:
    """Call `run` under a progress bar, save its result and print its summary."""
    with show_progress_bar() as progress:
        result = run(progress)
        findings = result.findings
        result.save(output_directory, ledger)
    print_replay(console, findings, result.analysis)
    return findings, result


def _make_relative(source: Any, directory: Path) -> Any:
    if isinstance(source, list):
        return [_make_relative(entry, directory) for entry in source]
    if isinstance(source, Named):
        return {source.name: _make_relative(source.value, directory)}
    return Path(os.path.relpath(source, directory)).as_posix()


def _check_output_directory(scenario: Scenario, out: Path | None, command: str) -> Path:
    """Return the output directory, raising before any work is done if it cannot be used."""
    output_directory = resolve_output_directory(scenario, out, command)
    prepare_directory(output_directory, RESULT_FILES)
    return output_directory


def _print_footer(console: Console, diagnostics: Sequence[Diagnostic], output_directory: Path) -> None:
    print_diagnostics(console, diagnostics, "repair", "assumption", "flag")
    print_lines(console, ["", f"Report: {output_directory / 'report.html'}"])
