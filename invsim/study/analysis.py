"""The analyse stage: every further simulation that the report on two plans needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from invsim.diagnostics import Diagnostic
from invsim.study.cache import SimulationCache
from invsim.study.cases import Case, GridPoint
from invsim.study.comparison import CostComparison, decompose_costs
from invsim.study.cost_difference import Verdict
from invsim.study.evaluation import Evaluation
from invsim.study.item_actions import build_action_table, select_timeline_items
from invsim.study.ledger import build_ledger
from invsim.study.pair_selection import PlanPair, select_pair
from invsim.study.sweep import Sweep, find_varied_shortage_setting
from invsim.study.trade_off import TradeOff

_MAX_GRID_SWEEPS = 4


@dataclass(frozen=True, kw_only=True)
class PairComparison(CostComparison):
    """A cost comparison with its sensitivity analyses."""

    trade_off: TradeOff
    sweep: Sweep | None
    """None under unequal cost rates."""
    cost_causes: pd.DataFrame | None
    """Only where the user named the pair, and its costs are comparable and differ."""
    by_uncertainty: frozendict[str, Verdict]

    @property
    def has_informative_sweep(self) -> bool:
        """False without demand, under unequal cost rates, and where holding or shortage is free."""
        if self.sweep is None or not self.has_demand:
            return False
        ratios = self.sweep.table["cost_ratio"]
        return bool(np.isfinite(ratios).all() and ratios.nunique() > 1)

    @property
    def break_even(self) -> list[float]:
        return self.sweep.break_even(self.a, self.b) if self.sweep and self.has_informative_sweep else []


@dataclass(frozen=True, kw_only=True)
class PairAnalysis:
    pair: PlanPair
    comparison: PairComparison
    """The proposal against the reference."""
    named_comparisons: tuple[PairComparison, ...]
    """The plans that the user named, in that order, at each grid point."""
    grid_sweeps: frozendict[GridPoint, Sweep]
    """If the what-if varies the shortage cost: all plans, at the first few combinations of the other settings."""
    references: Evaluation | None
    """None where they would have to be simulated for a whole grid only to be listed."""
    ranking: pd.DataFrame
    """Of the user's plans at the pair's grid point."""
    by_period: pd.DataFrame
    """Of the user's plans and the reference, at the pair's grid point."""
    actions: pd.DataFrame
    timelines: pd.DataFrame | None
    diagnostics: tuple[Diagnostic, ...]


def analyze_pair(cache: SimulationCache, names: Sequence[str] | None = None) -> PairAnalysis:
    """Analyse the two plans `names`, or by default the best proposal against the reference."""
    study, pair = cache.study, select_pair(cache, names)
    proposal, reference = pair.proposal.case, pair.reference.case
    # The traces of this pass also serve the verdict and the ranking.
    plans = {each.case.plan: each.case for each in cache.evaluation.cases if each.case.grid_point == pair.grid_point}
    by_period = cache.traces.get_period_table([*(plans | {case.plan: case for case in (proposal, reference)}).values()])
    comparisons = {(proposal.key, reference.key): _compare_cases(cache, proposal, reference, bool(names))}
    comparison, named_comparisons = comparisons[proposal.key, reference.key], []
    for point in dict.fromkeys(case.grid_point for case in study.design.cases) if names else ():
        a, b = (cache.get_case((name, point)).case for name in names or ())
        named_comparisons.append(comparisons.get((a.key, b.key)) or _compare_cases(cache, a, b, True))
    actions, timelines = build_action_table(study, pair, cache.diagnostics, comparison.has_same_rates), None
    cases = [*{case.key: case for case in (reference, proposal)}.values()]
    if comparison.has_demand:
        items = np.unique(pd.Index(study.design.dataset.ids).get_indexer(select_timeline_items(actions)))
        timelines = build_ledger(study, cases, items)
    return PairAnalysis(
        pair=pair,
        comparison=comparison,
        named_comparisons=tuple(named_comparisons),
        grid_sweeps=_collect_grid_sweeps(cache),
        references=cache.references if pair.includes_reference_case or not pair.grid_point else None,
        ranking=cache.get_ranking(pair.grid_point),
        by_period=by_period,
        actions=actions,
        timelines=timelines,
        diagnostics=cache.diagnostics,
    )


def _compare_cases(cache: SimulationCache, a: Case, b: Case, with_causes: bool) -> PairComparison:
    costs = cache.get_comparison(a, b)
    cache.simulate_variations(curves=costs.cases, sweeps=costs.cases if costs.has_same_rates else ())
    with_causes &= costs.has_same_rates and costs.cost_difference != 0
    return PairComparison(
        **vars(costs),
        trade_off=cache.get_trade_off(costs),
        sweep=cache.get_sweep(costs.cases) if costs.has_same_rates else None,
        by_uncertainty=cache.get_uncertainty_verdicts(costs),
        cost_causes=decompose_costs(cache.study, costs) if with_causes else None,
    )


def _collect_grid_sweeps(cache: SimulationCache) -> frozendict[GridPoint, Sweep]:
    plans_by_point: dict[GridPoint, dict[str, Case]] = {}
    if varied := find_varied_shortage_setting(cache.study.design.scenario):
        for case in (each.case for each in cache.evaluation.cases):
            point = frozendict({name: value for name, value in case.grid_point.items() if name != varied})
            plans_by_point.setdefault(point, {}).setdefault(case.plan, case)
    first_points = list(plans_by_point)[:_MAX_GRID_SWEEPS]
    return frozendict({point: cache.get_sweep([*plans_by_point[point].values()]) for point in first_points})
