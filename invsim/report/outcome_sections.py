"""The opening sections of a report: headline metrics, caveats, and the reference compared with the proposal."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invsim.diagnostics import Diagnostic, format_count
from invsim.report.columns import MINUS_SIGN, ColumnFormat, format_difference, get_column_format
from invsim.report.findings import Decision, Findings, RunMetadata
from invsim.report.formatting import format_percent, round_significant
from invsim.study.action_schema import REFERENCE_SUFFIX

_SERVICE_METRICS = ("fill_rate", "stockout_periods", "units_short", "short_value")
_STOCK_METRICS = ("stock_value", "days_of_cover", "turns", "orders")
_OPTIONAL_METRICS = ("units_expired", "waste_share", "late_share", "backorder_wait")
_COST_COMPONENTS = ("cost_holding", "cost_shortage", "cost_ordering", "cost_waste")
_CAVEAT_TOPICS = (
    "never_ordering",
    "opening_stock",
    "five_items",
    "second_opening",
    "uncertainty_reversal",
    "align_cutoffs",
    "unequal_terms",
    "below_target",
    "idle_setting",
    "no_orders",
)
_MIN_CAVEAT_COST_SHARE = 0.05


@dataclass(frozen=True)
class MetricComparison:
    column: ColumnFormat
    description: str
    reference: float
    proposal: float
    difference: float

    @property
    def is_cost_component(self) -> bool:
        return self.column.name in _COST_COMPONENTS


@dataclass(frozen=True)
class HeadlineMetric:
    title: str
    value: str
    caption: str


def select_metric_names(summary: pd.DataFrame, metadata: RunMetadata) -> list[str]:
    """Return the inventory metrics to display, omitting optional ones that are 0 or missing throughout `summary`."""
    required = [name for name in (*_SERVICE_METRICS, *_STOCK_METRICS) if metadata.has_prices or name != "short_value"]
    others = [*_OPTIONAL_METRICS, "cost_total", *_COST_COMPONENTS, "cost_late"]
    nonzero = {name for name in others if name in summary and summary[name].fillna(0).any()}
    return required + [name for name in others if name in nonzero or name == "cost_total"]


def build_metric_comparisons(findings: Findings) -> list[MetricComparison]:
    """Return one comparison per displayed metric, or [] without a decision. Unequal cost rates give NaN differences."""
    if findings.decision is None:
        return []
    pair, metadata = findings.tables["pair"], findings.about
    descriptions = {
        "fill_rate": "of units, served at once",
        "stockout_periods": f"item-{metadata.period}s short",
        "short_value": "at selling price" if metadata.has_selling_prices else "at cost plus the margin",
        "stock_value": "on hand, at cost" if metadata.has_prices else "on hand",
        "backorder_wait": f"on average, in {metadata.period}s",
        "cost_late": "of the total, over a punctual supplier",
        "cost_total": "goods not included",
    }
    comparisons = []
    for name in select_metric_names(pair, metadata):
        column, (proposal, reference) = get_column_format(name, metadata), pair[name].astype(float)
        difference = proposal - reference if findings.decision.same_rates or not name.startswith("cost_") else math.nan
        comparisons.append(MetricComparison(column, descriptions.get(name, ""), reference, proposal, difference))
    return comparisons


def build_headline_metrics(findings: Findings) -> list[HeadlineMetric]:
    """Return the headline metrics. With an assumed shortage cost, the one that is independent of it comes first."""
    metadata, decision = findings.about, findings.decision
    if decision is None or not findings.tables["pair"]["demand"].iloc[1]:
        return []
    verdict, (proposal, reference) = decision.verdict, findings.tables["pair"].to_dict("records")
    caption = f"against {format_percent(reference['fill_rate'])}"
    fill_rate = HeadlineMetric("Fill rate", format_percent(proposal["fill_rate"]), caption)
    stock = _build_stock_headline(proposal["stock_value"] - reference["stock_value"], proposal["fill_rate"], metadata)
    saving = [_build_saving_headline(decision, metadata)] if decision.same_rates else []
    if not decision.shortage_cost_assumed or math.isnan(verdict.fill_rate):
        return [fill_rate, stock, *saving]
    stock_a, stock_b = map(metadata.format_rounded_stock, (verdict.stock_a, verdict.stock_b))
    equal_fill = HeadlineMetric(f"Stock to fill {format_percent(verdict.fill_rate)}", stock_a, f"against {stock_b}")
    return [equal_fill, replace(fill_rate, title="Fill rate as run"), stock, *saving]


def is_ranking_informative(findings: Findings) -> bool:
    """Return whether the ranking compares plans other than the two of the verdict."""
    if findings.decision is None or (ranking := findings.tables.get("ranking")) is None:
        return False
    plans, verdict = set(ranking["plan"][ranking["cost_difference"].notna()]), findings.decision.verdict
    return len(plans) > 1 and plans != {verdict.a, verdict.b}


def label_ranking(ranking: pd.DataFrame) -> pd.DataFrame:
    """Return `ranking` with a `status` in words, and without the cheapest plan's differences to itself."""
    is_first = np.arange(len(ranking)) == 0
    conditions = [is_first, ranking["cost_difference"].isna(), ranking["in_best_set"]]
    status = np.select(conditions, ["cheapest", "other cost rates", "could be the best"], "clearly dearer")
    differences = {name: ranking[name].mask(is_first) for name in ("cost_difference", "low", "high")}
    return ranking.assign(status=status, **differences)


def select_caveats(findings: Findings) -> list[Diagnostic]:
    """Return the flags to display with the finding: those that question it, or whose items have a large cost share."""
    flags = findings.filter_notes("flag")
    if findings.kind != "replay":
        return flags if findings.kind == "order" else []
    actions = findings.tables["actions"]
    costs = actions["cost_total"] + actions["cost_total" + REFERENCE_SUFFIX]
    item_ids, min_cost = actions["unique_id"], _MIN_CAVEAT_COST_SHARE * costs.sum()
    return [flag for flag in flags if flag.topic in _CAVEAT_TOPICS or costs[item_ids.isin(flag.items)].sum() > min_cost]


def _build_stock_headline(stock_change: float, fill_rate: float, metadata: RunMetadata) -> HeadlineMetric:
    if not metadata.has_prices:
        value = format_difference(round_significant(stock_change), "stock", metadata)
        return HeadlineMetric("Average stock", value, "a change made once, not every year")
    title, direction = ("Cash tied up, once", "more") if stock_change > 0 else ("Cash released, once", "less")
    caption = f"{direction} stock on average, to fill {format_percent(fill_rate)}"
    return HeadlineMetric(title, metadata.money.format_rounded(abs(stock_change)), caption)


def _build_saving_headline(decision: Decision, metadata: RunMetadata) -> HeadlineMetric:
    """Return the cost difference per year, or over the scored periods if it includes one-off costs."""
    verdict, duration = decision.verdict, format_count(decision.scored_periods, metadata.period)
    years = 1 if decision.one_off else decision.scored_periods / decision.periods_per_year
    sign = 1 if verdict.cost_difference > 0 else -1
    amount, *bounds = (sign * value / years for value in (verdict.cost_difference, verdict.low, verdict.high))
    low, high = (metadata.money.format_rounded(bound).replace("-", MINUS_SIGN, 1) for bound in sorted(bounds))
    caption = "too short a replay for a range" if math.isnan(verdict.low) else f"95% range {low} to {high}"
    if abs(years - 1) > 0.02:
        caption += f"; scaled from {duration}"
    interval = f"in {duration}" if decision.one_off else "a year"
    title = f"{'Extra cost' if sign > 0 else 'Saving'} {interval}" + ("" if verdict.winner else ", not proven")
    return HeadlineMetric(title, metadata.money.format_rounded(amount), caption)
