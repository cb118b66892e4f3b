"""The report stage: from evaluated and analysed results to `Findings`. Nothing here simulates."""

import numpy as np
import pandas as pd

from invsim.config.scenario import Scenario
from invsim.diagnostics import format_count, format_name_list
from invsim.policies.parameters import InventoryParameters
from invsim.report.explanation import describe_accuracy
from invsim.report.findings import ComparisonRecord, Decision, Findings, RunMetadata
from invsim.report.forecast_sections import get_metric_column
from invsim.report.formatting import MoneyFormat, format_diagnostic, format_number, format_percent
from invsim.report.narrative import UNCERTAINTY_CHECKS, describe_certainty, describe_shortage_cost, diagnose_verdict
from invsim.report.recommendation import Recommendation, describe_settings
from invsim.study.action_schema import REFERENCE_SUFFIX
from invsim.study.analysis import PairAnalysis, PairComparison
from invsim.study.comparison import LARGEST_ITEM_COUNT
from invsim.study.design import ExperimentDesign
from invsim.study.evaluation import Evaluation
from invsim.study.model_selection import Selection, SelectionCriteria, find_best_models
from invsim.study.order_planning import OrderPlan
from invsim.study.scores import Scores
from invsim.study.sweep import Sweep

_MAX_HEAT_MAP_RATIOS = 8


def build_findings(
    design: ExperimentDesign, evaluation: Evaluation, scores: Scores, analysis: PairAnalysis
) -> Findings:
    """Return the report on a replay. docs/report.md lists its tables."""
    window, calendar, comparison = design.window, design.dataset.calendar, analysis.comparison
    period_count, item_count = window.stop - window.score_start, format_count(len(design.dataset.ids), "item")
    dates = f"{_format_period(design, window.score_start)} to {calendar.get_labels(window.stop - 1)}"
    metadata = _build_metadata(
        design, f"{item_count}, scored on {format_count(period_count, calendar.period)}, {dates}"
    )
    recommendation = Recommendation(analysis.pair, comparison, metadata, period_count)
    tables = {
        "summary": evaluation.summary,
        "items": evaluation.items,
        "pair": comparison.summary,
        "actions": analysis.actions,
    }
    tables |= {"plans": _build_plan_table(evaluation, analysis), "metrics": scores.metrics}
    tables |= {name: table for name, table in scores.get_tables().items() if name in ("calibration", "over_time")}
    levels_text = (
        f"Min and max are the levels that come closest to each plan on {_format_period(design, window.stop)}. "
        "A forecast moves them at every review, so renew them as often: left fixed, they will not give these savings."
    )
    texts = {"plans": list(recommendation.describe_plans(design.scenario)), "levels": [levels_text]}
    texts["scores"] = list(map(format_diagnostic, scores.notes))
    if analysis.timelines is not None:
        tables |= {"curves": comparison.trade_off.curves, "timelines": analysis.timelines}
    if comparison.sweep and comparison.has_informative_sweep:
        tables |= _build_sweep_tables(comparison.sweep, recommendation)
        texts["break_even"] = [recommendation.break_even_sentence]
    if comparison.has_same_rates and comparison.cost_difference:
        tables["checks"] = _build_check_table(comparison)
        texts |= {"forecasts": describe_accuracy(comparison), "certainty": describe_certainty(comparison, metadata)}
    tables |= {"ranking": analysis.ranking, "by_period": analysis.by_period}
    if comparison.cost_causes is not None:
        tables |= {"sources": _build_source_table(comparison.sources), "cost_causes": comparison.cost_causes}
    if analysis.pair.grid_point:
        texts["what_if"] = _describe_grid(evaluation.summary, recommendation)
    proposal_title, reference_title = recommendation.titles
    decision = Decision(
        stance=recommendation.stance,
        verdict=_build_comparison_record(comparison),
        titles=(reference_title, proposal_title),
        same_rates=comparison.has_same_rates,
        shortage_cost_assumed=comparison.is_shortage_cost_assumed,
        scored_periods=period_count,
        periods_per_year=calendar.periods_per_year,
        one_off=any(_has_one_off_costs(case.parameters, window.stop) for case in comparison.cases),
    )
    records = list(map(_build_comparison_record, analysis.named_comparisons or [comparison]))
    flags = list(diagnose_verdict(comparison, comparison.by_uncertainty))
    return Findings(
        "replay", metadata, recommendation.sentence, list(analysis.diagnostics), tables, texts, decision, flags, records
    )


def build_order_findings(design: ExperimentDesign, orders: OrderPlan) -> Findings:
    lines, suppliers, today = orders.lines, orders.suppliers, _format_period(design, design.window.start)
    metadata = _build_metadata(
        design, f'{format_count(len(orders.items), "item")}, for {today}, by the plan "{orders.plan}"'
    )
    supplier_count = int((suppliers["supplier"] != "").sum())
    source = f" from {format_count(supplier_count, 'supplier')}" if supplier_count else ""
    spend = f", for {metadata.money(lines['spend'].sum())}" if metadata.has_prices else ""
    finding = (
        f"Order {format_count(len(lines), 'item')}{source} today{spend}." if len(lines) else "Order nothing today."
    )
    suppliers = suppliers if metadata.has_prices else suppliers.assign(spend=np.nan, excess_spend=np.nan)
    return Findings(
        "order",
        metadata,
        finding,
        list(orders.diagnostics),
        {"orders": lines, "suppliers": suppliers, "items": orders.items},
    )


def build_score_findings(scenario: Scenario, scores: Scores) -> Findings:
    scope = (
        f"{format_count(scores.items['unique_id'].nunique(), 'item')}, {format_count(len(scores.overall), 'forecast')}"
    )
    metadata = RunMetadata(scenario.name or "run", scenario.demo, scope, scenario.period or "period")
    criteria = SelectionCriteria.from_settings(scenario)
    finding = (
        _describe_selection(scores.selection, criteria) if scores.selection else _describe_best_model(scores.overall)
    )
    return Findings("score", metadata, finding, list(scores.notes), {"metrics": scores.metrics} | scores.get_tables())


def _describe_best_model(overall: pd.DataFrame) -> str:
    overall = overall.drop(columns="missing").dropna(axis=1, how="all")
    if overall.empty:
        return "Cannot tell: there is no overall score to rank the forecasts by."
    metric = "wape" if "wape" in overall else overall.columns[0]
    best, verb = find_best_models(overall)[metric], "is the best in hindsight, with" if len(overall) > 1 else "has"
    return f'"{best}" {verb} {_format_scores(best, overall[[metric]])}.'


def _describe_selection(selection: Selection, criteria: SelectionCriteria) -> str:
    """Quote the selecting metrics on the holdout, unless one of them exists only before the start."""
    if selection.winner is None:
        return selection.reason
    metrics = [name for name, weight in criteria.weights.items() if weight]
    basis, limited = (
        " and ".join(get_metric_column(name).heading for name in names) for names in (metrics, criteria.limits)
    )
    limits = f", within the limits on {limited}," if limited else ""
    candidates = selection.candidates.set_index("model")
    holdout = candidates.reindex(columns=[f"holdout_{name}" for name in metrics]).set_axis(metrics, axis=1)
    has_holdout = holdout.loc[selection.winner].notna().all()
    link, scores = ("and on the scored ones has", holdout) if has_holdout else ("where it has", candidates[metrics])
    values = _format_scores(selection.winner, scores)
    return f'"{selection.winner}" is picked by {basis}{limits} on earlier periods, {link} {values}.'


def _format_scores(best: str, scores: pd.DataFrame) -> str:
    """Return the scores (model x metric) of `best`, each followed by those of the other models."""
    parts = []
    for column in map(get_metric_column, scores):
        values = scores[column.name].map(format_percent if column.kind == "share" else format_number)
        others = format_name_list([f'{value} for "{model}"' for model, value in values.items() if model != best])
        parts.append(f"{column.heading} {values[best]}{', against ' * bool(others)}{others}")
    return "; and ".join(parts)


def _has_one_off_costs(parameters: InventoryParameters, stop: int) -> bool:
    has_write_off = (parameters.discontinued < stop) & (parameters.write_off_rate > 0)
    return bool((parameters.is_single_period | has_write_off).any())


def _build_metadata(design: ExperimentDesign, scope: str) -> RunMetadata:
    scenario, backorder = design.scenario, design.resolver.base.backorder
    return RunMetadata(
        name=scenario.name or "run",
        demo=scenario.demo,
        scope=scope,
        period=design.dataset.calendar.period,
        money=MoneyFormat(scenario.currency, design.resolver.uses_cost_points),
        has_prices=design.resolver.has_prices,
        has_selling_prices=scenario.price is not None or "price" in design.dataset.item_parameters,
        shortage="backorder" if backorder.all() else "mixed" if backorder.any() else "lost",
        varied=tuple(scenario.what_if),
    )


def _format_period(design: ExperimentDesign, period: int) -> str:
    calendar = design.dataset.calendar
    return f"{'' if calendar.is_dated else 'period '}{calendar.get_labels(period)}"


def _build_plan_table(evaluation: Evaluation, analysis: PairAnalysis) -> pd.DataFrame:
    """Return the summary rows of the plans and any references at the report's grid point."""
    rows = [
        source.summary[[each.case.grid_point == analysis.pair.grid_point for each in source.cases]].assign(
            own=source is evaluation
        )
        for source in filter(None, [evaluation, analysis.references])
    ]
    return pd.concat(rows, ignore_index=True).drop_duplicates("plan", ignore_index=True)


def _describe_grid(summary: pd.DataFrame, recommendation: Recommendation) -> list[str]:
    pair, comparison, (proposal, reference) = recommendation.pair, recommendation.comparison, recommendation.names
    texts = [
        f"The rest of this report is about {describe_settings(pair.grid_point)}, the nearest to your base settings."
    ]
    if comparison.has_same_rates and not pair.includes_reference_case:
        a, b = (summary["cost_total"][summary["plan"] == case.plan].to_numpy() for case in comparison.cases)
        texts.insert(
            0, f"In {(a < b).sum()} of {format_count(len(a), 'case')}, {proposal} costs less than {reference}."
        )
    return texts


def _build_sweep_tables(sweep: Sweep, recommendation: Recommendation) -> dict[str, pd.DataFrame]:
    """Return both plans at each cost ratio, and the cost of a wrong ratio under the proposal."""
    ratio_count, outcomes = len(sweep.output) // 2, ["fill_rate", "stock_value", "cost_total"]
    after, before = sweep.table[:ratio_count], sweep.table[ratio_count:].reset_index(drop=True)
    table = pd.concat([after[["cost_ratio", *outcomes]], before[outcomes].add_suffix(REFERENCE_SUFFIX)], axis=1)
    money = recommendation.metadata.money
    events, costs = zip(*(describe_shortage_cost(sweep, ratio, money) for ratio in table["cost_ratio"]), strict=True)
    table = table.assign(
        miss=events,
        worth=costs,
        share_of_cost=after["share_of_cost"],
        saving=before["cost_total"] - after["cost_total"],
        as_run=table["cost_ratio"] == recommendation.cost_ratio,
    )
    rows = np.unique(np.linspace(0, ratio_count - 1, _MAX_HEAT_MAP_RATIOS).round().astype(int))
    wrong_guess = Sweep(sweep.resolver, [sweep.output[row] for row in rows]).wrong_guess
    return {"sweep": table} | ({"wrong_guess": wrong_guess} if wrong_guess["extra"].any() else {})


def _build_check_table(comparison: PairComparison) -> pd.DataFrame:
    """Return the proposal's saving as run, and under each robustness check."""
    verdicts = {
        "As run": comparison,
        f"Without the {LARGEST_ITEM_COUNT} items that add most": comparison.without_largest,
        "From another opening stock": comparison.second_opening,
    } | {UNCERTAINTY_CHECKS[method]: verdict for method, verdict in comparison.by_uncertainty.items()}
    rows = [(name, -v.cost_difference, -v.high, -v.low, v.winner or "cannot tell") for name, v in verdicts.items() if v]
    return pd.DataFrame(rows, columns=["check", "saving", "low", "high", "cheaper"])


def _build_source_table(sources: pd.DataFrame) -> pd.DataFrame:
    grouping = sources["by"].replace({"demand_class": "demand class", "life": "stage of life"})
    return sources.assign(by=grouping, saving=-sources["cost_difference"])[["by", "group", "items", "saving"]]


def _build_comparison_record(comparison: PairComparison) -> ComparisonRecord:
    return ComparisonRecord(
        a=comparison.a,
        b=comparison.b,
        cell=dict(comparison.cases[0].grid_point),
        cost_difference=comparison.cost_difference,
        low=comparison.low,
        high=comparison.high,
        winner=comparison.winner,
        reason=comparison.reason,
        fill_rate=comparison.trade_off.fill_rate,
        stock_a=comparison.trade_off.stock_values[0],
        stock_b=comparison.trade_off.stock_values[1],
        break_even=comparison.break_even,
        probability=comparison.probability,
        detectable=comparison.detectable,
        more_cutoffs=comparison.more_cutoffs,
        more_items=comparison.more_items,
    )
