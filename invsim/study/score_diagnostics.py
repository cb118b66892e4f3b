"""Diagnostics on forecast scores: the method, what was left out, and drift alarms."""

from collections.abc import Iterator

import pandas as pd

from invsim.config.scenario import Scenario
from invsim.diagnostics import Diagnostic, format_count, format_name_list
from invsim.metrics.distributions import get_shared_levels
from invsim.metrics.drift import FALSE_ALARM_RATE
from invsim.metrics.evaluation import ForecastEvaluator
from invsim.study.scores import Scores


def diagnose_scores(scores: Scores, evaluator: ForecastEvaluator, scenario: Scenario) -> Iterator[Diagnostic]:
    yield from _describe_method(scores, evaluator, scenario)
    yield from _diagnose_omissions(scores, evaluator, scenario.metrics or [])
    if "alarm" in scores.items:
        yield from _diagnose_total_drift(scores.over_time)
        yield from _diagnose_item_drift(scores.items)


def _diagnose_total_drift(over_time: pd.DataFrame) -> Iterator[Diagnostic]:
    latest = over_time.drop_duplicates("model", keep="last")
    for row in latest[latest["alarm"]].to_dict("records"):
        start, bias = row["drift_start"], row["drift_bias_share"]
        size = f", by {abs(bias):.0%} of demand" if bias * row["cusum"] > 0 else ""
        text = (
            f'"{row["model"]}" has forecast the total too {"high" if row["cusum"] > 0 else "low"} since about the '
            f"cutoff {start.date() if isinstance(start, pd.Timestamp) else start}{size}."
        )
        yield Diagnostic("flag", text, topic="drift_alarm")


def _diagnose_item_drift(items: pd.DataFrame) -> Iterator[Diagnostic]:
    for model, rows in items[items["n"] > 0].groupby("model", sort=False):
        if len(alarms := rows[rows["alarm"] != ""]):
            over, under = ((alarms["alarm"] == side).sum() for side in ("over", "under"))
            text = f'"{model}" keeps erring to one side on {format_count(len(alarms), "item")}:'
            text += f" {over:,} over, {under:,} under."
            if FALSE_ALARM_RATE * len(rows) >= 1:
                text += f" About {FALSE_ALARM_RATE:.0%} of items can do so by chance."
            ranked = alarms.sort_values(["cusum", "demand"], key=abs, ascending=False, kind="stable")
            yield Diagnostic("flag", text, tuple(ranked["unique_id"]), "tracking_alarm")


def _describe_method(scores: Scores, evaluator: ForecastEvaluator, scenario: Scenario) -> Iterator[Diagnostic]:
    task, calendar = evaluator.task, evaluator.dataset.calendar
    if len(task.origins):
        first, last = calendar.get_labels(task.origins[[0, -1]] - 1)
        cutoffs = f"{len(task.origins):,} cutoffs from {first} to {last}" if first != last else f"the cutoff {first}"
        horizon = f"up to {format_count(task.horizon, calendar.period)} ahead"
        horizon = (
            horizon if task.step_counts.min() == task.horizon else f"over each item's protection interval ({horizon})"
        )
        yield Diagnostic("method", f"Forecasts are scored on the holdout: {cutoffs}, {horizon}.", topic="holdout")
    if scores.reference:
        reason = "" if scenario.reference else ", the best baseline before the start"
        yield Diagnostic("method", f"Value added is measured against {scores.reference}{reason}.", topic="reference")
    if (season := scenario.season_length or calendar.season_length) != task.season_length:
        text = f"No whole season of {season} lies before the start, so MASE and its kin are scaled with a season of 1."
        yield Diagnostic("method", text, topic="scale_season")
    if evaluator.path_models and (sample_size := len(evaluator.calibration_items)) < len(evaluator.dataset.ids):
        text = f"Calibration on the total is measured on an even sample of {format_count(sample_size, 'item')}."
        yield Diagnostic("method", text, topic="calibration_sample")
    if scores.selection is None and len(evaluator.models) > 1:
        text = "No model is picked, since no forecasts before the start can be scored. Set select_by or a later start."
        yield Diagnostic("method", text, topic="no_selection")


def _diagnose_omissions(scores: Scores, evaluator: ForecastEvaluator, requested: list[str]) -> Iterator[Diagnostic]:
    if not scores.items["n"].any():
        yield Diagnostic(
            "flag", "No forecast could be scored: none is of a period with known demand.", topic="unscored"
        )
    for model, rows in scores.items[scores.items["missing"] > 0].groupby("model", sort=False):
        text = (
            f'"{model}" lacks {format_count(int(rows["missing"].sum()), "forecast")}, so no model is scored on those.'
        )
        yield Diagnostic("flag", text, tuple(rows["unique_id"]), "missing_forecasts")
    if "mase" in scores.items and len(unscaled := scores.items.query("n > 0 and mase != mase")["unique_id"].unique()):
        text = (
            f"MASE and its kin leave out {format_count(len(unscaled), 'item')} whose history is constant or too short."
        )
        yield Diagnostic("method", text, tuple(unscaled), "no_scale")
    if "medae" in evaluator.requested_metrics and "medae" not in scores.overall:
        yield Diagnostic("method", "There are too many errors for a pooled medae; it is given per item.", topic="medae")
    if {"crps", "scaled_crps"} & {*map(str.lower, requested)} - {*scores.overall}:
        yield Diagnostic("flag", "CRPS needs sample paths, and no model has any. For quantiles, use wql.", topic="crps")
    if not len(get_shared_levels(list(evaluator.distribution_backtests.values()))):
        models = format_name_list(list(evaluator.distribution_backtests))
        text = f"{models} share no quantile level, so their losses are given per level only."
        yield Diagnostic("method", text, topic="quantile_levels")
