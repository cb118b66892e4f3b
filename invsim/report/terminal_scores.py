"""Print forecast scores to the terminal."""

import math
from functools import partial

import pandas as pd
from rich.console import Console

from invsim.report.formatting import format_number, format_percent
from invsim.report.terminal import TerminalColumns, print_diagnostics, print_lines, print_table
from invsim.study.model_selection import Selection, find_best_models
from invsim.study.scores import Scores

_MAX_COLUMNS = 8
_MAX_GROUPS = 12
_MAIN_METRICS: TerminalColumns = frozendict(
    wape=("\nWAPE", format_percent),
    bias_share=("\nbias", partial(format_percent, signed=True)),
    mae=("\nMAE", format_number),
    rmse=("\nRMSE", format_number),
    mase=("\nMASE", "{:.2f}".format),
    rmsse=("\nRMSSE", "{:.2f}".format),
    total_wape=("WAPE on\ntotal", format_percent),
    fva=("value\nadded", partial(format_percent, signed=True)),
    wql=("\nWQL", format_percent),
    crps=("\nCRPS", format_number),
)


def print_scores(console: Console, scores: Scores) -> None:
    print_diagnostics(console, scores.notes, "read", "method")
    overall = scores.overall.drop(columns="missing").dropna(axis=1, how="all")
    # A short metric list is user-selected, so all of it is printed.
    names = [name for name in _MAIN_METRICS if name in overall] if overall.shape[1] > len(_MAIN_METRICS) else [*overall]
    if names:
        metric_columns = {name: _MAIN_METRICS.get(name, ("\n" + name, format_number)) for name in names}
        columns: TerminalColumns = {"model": ("\nmodel", None), **metric_columns}
        print_table(console, "Pooled over items, cutoffs and steps", overall.reset_index(), columns)
    _print_wape(console, scores.metrics)
    _print_calibration(console, scores.calibration)
    if scores.selection:
        _print_selection(console, scores.selection)
    elif len(overall) > 1 and names:
        winners = find_best_models(overall[names])
        clauses = (f"{model} on {', '.join(group.index)}" for model, group in winners.groupby(winners, sort=False))
        print_lines(console, ["", f"Best in hindsight: {'; '.join(clauses)}."])
    print_diagnostics(console, scores.notes, "repair", "assumption", "flag")


def _print_wape(console: Console, metrics: pd.DataFrame) -> None:
    wape = metrics[metrics["metric"] == "wape"]
    by_step = wape[wape["by"] == "step"]
    if (steps := by_step["step"]).nunique() > 1:
        is_printed = (steps == steps.max()) | ((steps - 1) % math.ceil(steps.nunique() / _MAX_COLUMNS) == 0)
        _print_pivot(console, "WAPE by step ahead", by_step[is_printed], "model", "step")
    for label, rows in wape[wape["by"] == "group"].groupby("label", sort=False):
        largest_groups = rows.drop_duplicates("group").nlargest(_MAX_GROUPS, "n")["group"]
        suffix = f", the {_MAX_GROUPS} largest" if rows["group"].nunique() > _MAX_GROUPS else ""
        printed_rows = rows[rows["group"].isin(largest_groups)].replace({"group": {"": "(blank)"}})
        _print_pivot(console, f"WAPE by {str(label).replace('_', ' ')}{suffix}", printed_rows, "group", "model")
    aggregates = wape[wape["by"].isin(["level", "span"])]
    levels = (
        aggregates["level"].where(aggregates["by"] == "level", "item x " + aggregates["span"]).str.replace("_", " ")
    )
    _print_pivot(console, "WAPE after adding up to", aggregates.assign(level=levels), "level", "model")


def _print_calibration(console: Console, calibration: pd.DataFrame) -> None:
    pooled = calibration[calibration["step"].isna()].rename(columns={"achieved": "value"})
    titles = {
        ("period", "interval"): "Share of periods inside each promised interval",
        ("total", "quantile"): "Share of totals over the horizon at or below each promised quantile",
    }
    for (span, kind), title in titles.items():
        rows = pooled[(pooled["span"] == span) & (pooled["kind"] == kind)]
        rows = rows[rows["promised"].isin(rows["promised"][rows["promised"] >= 0.5].unique()[-_MAX_COLUMNS:])]
        _print_pivot(console, title, rows.assign(promised=rows["promised"].map(format_percent)), "model", "promised")


def _print_selection(console: Console, selection: Selection) -> None:
    columns: TerminalColumns = {
        "metric": ("\nmetric", None),
        "winner": ("best before\nthe start", None),
        "before": ("\nthen", format_number),
        "holdout": ("on the\nholdout", format_number),
        "holdout_winner": ("best in\nhindsight", None),
    }
    print_table(console, "How the winner changes with the metric", selection.winners, columns)
    print_lines(console, ["", selection.reason], "bold")
    excluded = selection.candidates[~selection.candidates["status"].isin(["", "picked"])]
    if selection.winner:
        print_lines(console, (f"{row.model} is {row.status}." for row in excluded.itertuples()))


def _print_pivot(console: Console, title: str, rows: pd.DataFrame, row_key: str, column_key: str) -> None:
    """Print the `value` column of `rows` as percentages by `row_key` and `column_key`, in order of appearance."""
    if rows.empty:
        return
    labels, headings = rows[row_key].unique(), rows[column_key].unique()
    wide = rows.pivot(index=row_key, columns=column_key, values="value").reindex(index=labels, columns=headings)
    # Columns are named by index, since a model name could collide with the label column.
    value_columns = {str(index): (str(heading), format_percent) for index, heading in enumerate(headings)}
    columns: TerminalColumns = {"label": ("", None), **value_columns}
    print_table(console, title, wide.reset_index(allow_duplicates=True).set_axis(list(columns), axis=1), columns)
