"""The output directory of a run, and its manifest: `run.json`."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import invsim
from invsim.config.input_settings import TABLE_SETTINGS
from invsim.config.naming import Named, get_model_name
from invsim.config.overrides import serialize_value
from invsim.config.scenario import Scenario
from invsim.io.parsing.sources import compute_source_hash
from invsim.report.builder import build_score_findings
from invsim.report.findings import Findings
from invsim.report.saved import write_report
from invsim.report.serialization import ARCHIVE_NAME, RESULT_FORMAT
from invsim.study.design import ExperimentDesign
from invsim.study.scores import Scores

RESULT_FILES = ("summary.csv", "items.csv", "metrics.csv", "actions.csv", "report.html", "report.xlsx", ARCHIVE_NAME)


def resolve_output_directory(scenario: Scenario, output_directory: str | Path | None, command: str = "") -> Path:
    """Return `output_directory`, or by default `reports/<name>`, with the suffix `-<command>` if one is given."""
    if output_directory is not None:
        return Path(output_directory)
    name = re.sub(r"[^\w.-]+", "-", scenario.name or "run").strip(".-") or "run"
    return Path("reports", name if name.endswith(command) else f"{name}-{command}")


def build_manifest(design: ExperimentDesign, findings: Findings) -> dict[str, Any]:
    """Return the content of `run.json`, with the defaults that depend on the data resolved."""
    window, calendar = design.window, design.dataset.calendar
    resolved = {
        "period": calendar.period,
        "season_length": design.season_length,
        "start": calendar.get_labels(window.start).item(),
        "end": calendar.get_labels(window.stop - 1).item(),
        "warmup": window.score_start - window.start,
        "models": list(design.models),
    }
    return _describe_run(design.scenario, resolved, findings)


def write_scores(output_directory: Path, scenario: Scenario, scores: Scores) -> Path:
    findings = build_score_findings(scenario, scores)
    resolved = {"models": scores.overall.index.tolist(), "reference": scores.reference}
    return write_report(output_directory, findings, _describe_run(scenario, resolved, findings))


def _describe_run(scenario: Scenario, resolved: Mapping[str, Any], findings: Findings) -> dict[str, Any]:
    settings = {name: value for name, value in scenario if name not in (*TABLE_SETTINGS, "scheduler")}
    sources = {name: source for name in TABLE_SETTINGS if (source := getattr(scenario, name)) is not None}
    diagnostics = [*findings.notes, *findings.verdict_flags]
    return {
        "invsim": invsim.__version__,
        "format": RESULT_FORMAT,
        "settings": _convert_to_json({**settings, **resolved}),
        "inputs": {name: _describe_source(source) for name, source in sources.items()},
        "assumptions": [diagnostic.text for diagnostic in diagnostics if diagnostic.kind == "assumption"],
        "notes": list(map(asdict, diagnostics)),
    }


def _describe_source(source: Any) -> Any:
    if isinstance(source, list | tuple):
        return list(map(_describe_source, source))
    if isinstance(source, Named):
        return {"name": source.name, "source": _describe_source(source.value)}
    # Results get shared, so the directories above a file are left out.
    return {
        "file": Path(source).name if isinstance(source, str | Path) else None,
        "sha256": compute_source_hash(source),
    }


def _convert_to_json(value: Any) -> Any:
    value = serialize_value(value)
    if isinstance(value, Mapping):
        return {name: _convert_to_json(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_convert_to_json, value))
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float) else get_model_name(value)
