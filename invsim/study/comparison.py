"""Compare the costs of two cases, and attribute the difference."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray, IntArray, TextArray
from invsim.data.dataset import sum_sales
from invsim.data.demand import DemandPartition
from invsim.forecasting.fitting import DistributionMode
from invsim.policies.perfect_foresight import PerfectForesightPolicy
from invsim.simulation.inputs import SimulationWindow
from invsim.study.cases import Case, collect_imported_columns
from invsim.study.cost_difference import Verdict
from invsim.study.design import ExperimentDesign
from invsim.study.preparation import PreparedStudy
from invsim.study.reference_cases import remove_lot_rules, remove_supply_risk, replace_policy
from invsim.study.simulation import simulate_costs
from invsim.study.traces import TraceCache, build_difference_test
from invsim.study.tuning import tune_cases

LARGEST_ITEM_COUNT = 5
_SUPPLY_SETTINGS = ("lead_time", "review_period", "moq", "case_pack", "opening_stock", "order_days")
_RISK_SETTINGS = ("lead_time_sd", "short_chance", "shelf_life", "supplier_min_value", "supplier_min_units")
_LIFECYCLE_STAGES = np.array(["new", "dying", "established"], object)


@dataclass(frozen=True, kw_only=True)
class CostComparison(Verdict):
    """Case a against case b. Differences are a - b, so a negative one favours a."""

    cases: tuple[Case, Case]
    summary: pd.DataFrame
    """The two cases' rows of the summary."""
    has_same_rates: bool
    more_cutoffs: int | None
    """`more_periods`, counted in cutoffs."""
    has_imported_forecasts: bool
    second_opening: Verdict
    """From half the opening stock if that was given or is the current plan's maximum, else from twice the default."""
    without_largest: Verdict | None
    """Without the five items that contribute most to the difference; None for ten items or fewer."""
    items: pd.DataFrame
    """Each item's difference, largest first, with its demand class and lifecycle stage."""
    sources: pd.DataFrame
    """The difference by demand class, lifecycle stage, supplier and category."""

    @property
    def a(self) -> str:
        return self.cases[0].plan

    @property
    def b(self) -> str:
        return self.cases[1].plan

    @property
    def is_shortage_cost_assumed(self) -> bool:
        return any(case.is_shortage_cost_assumed for case in self.cases)

    @property
    def unequal_terms(self) -> list[str]:
        """The supplier terms in which the two cases differ."""
        a, b = (vars(case.parameters) for case in self.cases)
        names = _SUPPLY_SETTINGS + _RISK_SETTINGS
        return [name for name in names if not np.array_equal(a[name], b[name], equal_nan=True)]

    @property
    def has_demand(self) -> bool:
        return bool(self.summary["demand"].any())


def compare_costs(traces: TraceCache, a: Case, b: Case, summary: pd.DataFrame) -> CostComparison:
    """Simulate both cases from two opening stocks, and test the difference. `summary` holds their two rows."""
    design, has_same_rates = traces.study.design, a.parameters.has_same_cost_rates(b.parameters)
    is_given = design.conditions.default_opening_stock is not None or not np.isnan(a.parameters.opening_stock).all()
    factor, test = 0.5 if is_given else 2.0, build_difference_test(design, [a, b])
    opening = {name: getattr(a.parameters, name) * factor for name in ("opening_factor", "opening_step")}
    profiles = traces.get_profiles([a, b], test.edges, [a.override(**opening), b.override(**opening)])
    estimate = partial(test.estimate_difference, (a.plan, b.plan), has_same_rates=has_same_rates)
    verdict, by_item = estimate(profiles[0], profiles[1]), (profiles[0].costs - profiles[1].costs).sum(axis=1)
    if not summary["demand"].any():
        verdict = replace(verdict, winner=None, reason="there is no demand in the scored periods", detectable=math.nan)
    if verdict.more_periods and math.isinf(verdict.detectable) and design.scenario.warmup is None:
        # The default warm-up grows with the window, up to two protection intervals.
        growth = max(2 * test.protection - (design.window.score_start - design.window.start), 0)
        verdict = replace(verdict, more_periods=verdict.more_periods + growth)
    without_largest = None
    if len(by_item) > 2 * LARGEST_ITEM_COUNT:
        ranking = np.argsort(-by_item * (np.sign(verdict.cost_difference) or 1), kind="stable")
        without_largest = estimate(profiles[0], profiles[1], items=np.sort(ranking[LARGEST_ITEM_COUNT:]))
    items, sources = _attribute_difference(design, by_item)
    return CostComparison(
        **vars(verdict),
        cases=(a, b),
        summary=summary,
        has_same_rates=has_same_rates,
        more_cutoffs=verdict.more_periods and math.ceil(verdict.more_periods / _compute_cutoff_spacing(design, a)),
        has_imported_forecasts=bool(collect_imported_columns((a.model, b.model), design.dataset)),
        second_opening=estimate(profiles[2], profiles[3]),
        without_largest=without_largest,
        items=items,
        sources=sources,
    )


def compare_uncertainty_methods(traces: TraceCache, comparison: CostComparison) -> frozendict[str, Verdict]:
    """Return the verdict under `uncertainty` "model" and "errors", where that changes how a distribution is used."""
    study, cases, verdicts = traces.study, comparison.cases, {}
    if cases[0].model == cases[1].model or not comparison.has_same_rates:
        return frozendict()
    test = build_difference_test(study.design, cases)
    modes = [case.parameters.distribution_mode for case in cases if case.can_use_distribution(study.design.dataset)]
    for method, mode in (("model", DistributionMode.AS_GIVEN), ("errors", DistributionMode.IGNORED)):
        if any((each != mode).any() for each in modes):
            variations = tune_cases(study, [case.override(distribution_mode=mode) for case in cases]).cases
            *_, first, second = traces.get_profiles(cases, test.edges, variations)
            verdicts[method] = test.estimate_difference((comparison.a, comparison.b), first, second)
    return frozendict(verdicts)


def decompose_costs(study: PreparedStudy, comparison: CostComparison) -> pd.DataFrame:
    """Split each case's cost by removing, in turn, supply risk, forecast error, and lot rules and limits."""
    rows, summary = [], comparison.summary
    for case, total, late in zip(comparison.cases, summary["cost_total"], summary["cost_late"], strict=True):
        ideal = replace_policy(remove_supply_risk(case), PerfectForesightPolicy)
        unconstrained = remove_lot_rules(ideal).override(max_order=np.inf, max_stock=np.inf)
        costs = [each.item_costs.sum() for each in simulate_costs(study, [ideal, unconstrained], "Perfect foresight")]
        # The foresight policy is not optimal, but with foresight one could always place the plan's own orders.
        _, foresight, minimum = np.minimum.accumulate([total - late, *costs])
        rows.append((case.plan, minimum, foresight - minimum, total - late - foresight, late, total))
    return pd.DataFrame(rows, columns=["plan", "unavoidable", "lot_rules", "forecast_error", "cost_late", "cost_total"])


def _compute_cutoff_spacing(design: ExperimentDesign, case: Case) -> float:
    """Return the median periods between the shared cutoffs or, without several, between reviews."""
    if design.alignment and len(design.alignment.cutoffs) > 1:
        return float(np.median(np.diff(design.alignment.cutoffs)))
    return float(np.median(case.parameters.review_period))


def _attribute_difference(design: ExperimentDesign, by_item: FloatArray) -> tuple[pd.DataFrame, pd.DataFrame]:
    dataset, attributes = design.dataset, design.dataset.item_attributes
    stages = _LIFECYCLE_STAGES[dataset.compute_per_item(partial(_classify_lifecycle, design.window))]
    groupings: dict[str, TextArray] = {"demand_class": design.demand_classes, "life": stages}
    groupings |= {name: attributes[name] for name in ("supplier", "category") if name in attributes}
    description = {"description": attributes["description"]} if "description" in attributes else {}
    items = pd.DataFrame({"unique_id": dataset.ids, "cost_difference": by_item, **groupings, **description})
    items = items.take(np.argsort(-np.abs(by_item), kind="stable")).reset_index(drop=True)
    totals = [
        items.groupby(by)["cost_difference"].agg(items="size", cost_difference="sum").rename_axis("group")
        for by in groupings
    ]
    return items, pd.concat(totals, keys=list(groupings), names=["by"]).reset_index()


def _classify_lifecycle(window: SimulationWindow, partition: DemandPartition) -> IntArray:
    """Return indices into `_LIFECYCLE_STAGES`. This describes the outcome, so it may read the whole window."""
    half_length = (window.stop - window.start + 1) // 2
    earlier_length = min(2 * half_length, window.start)
    earlier_sales = sum_sales(partition, slice(window.start - earlier_length, window.start))
    final_sales = sum_sales(partition, slice(window.stop - half_length, window.stop))
    is_dying = final_sales / half_length * earlier_length < 0.25 * earlier_sales
    return np.select([partition.first_sale >= window.start, is_dying], [0, 1], 2)
