"""Select the two plans that a report compares, and the grid point at which it compares them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from invsim.arrays import FloatArray, compute_ratio
from invsim.policies.parameters import InventoryParameters
from invsim.study.cache import SimulationCache
from invsim.study.cases import CURRENT_PLAN, DEFAULT_MODELS, Case, GridPoint, expand_grid, format_grid_point
from invsim.study.design import ExperimentDesign
from invsim.study.evaluation import EvaluatedCase
from invsim.study.parameters import Overrides
from invsim.study.reference_cases import TEXTBOOK, get_reference_name
from invsim.study.tuning import compute_validation_costs


@dataclass(frozen=True, kw_only=True)
class PlanPair:
    proposal: EvaluatedCase
    reference: EvaluatedCase
    textbook_name: str
    includes_reference_case: bool
    """Whether either side is one of the built-in references."""
    candidate_count: int = 1
    is_selected_by_cost: bool = False
    """Whether the proposal was the cheapest candidate before the start. Otherwise it is the first."""

    @property
    def grid_point(self) -> GridPoint:
        return self.proposal.case.grid_point


def select_pair(cache: SimulationCache, names: Sequence[str] | None) -> PlanPair:
    """The reference is `current`, else the dearer of `names`, else the textbook rule."""
    design = cache.study.design
    point, textbook = find_base_grid_point(design), get_reference_name(TEXTBOOK, design)
    cases = {each.case.plan: each.case for each in cache.evaluation.cases if each.case.grid_point == point}
    reference, candidates, costs = CURRENT_PLAN if CURRENT_PLAN in cases else textbook, [], None
    if names:
        proposal, reference = _order_named_plans([cache.get_case((name, point)) for name in names])
    elif others := [case for plan, case in cases.items() if plan != reference]:
        candidates = _filter_candidates(others, cache.get_case((reference, point)).case)
        # The best of several plans on the scored periods would look better there than it is, so they are not used.
        costs = compute_validation_costs(cache.study, candidates) if len(candidates) > 1 else None
        proposal = candidates[0 if costs is None else int(np.argmin(costs))].plan
    else:
        proposal = textbook
    return PlanPair(
        proposal=cache.get_case((proposal, point)),
        reference=cache.get_case((reference, point)),
        textbook_name=textbook,
        includes_reference_case=not {proposal, reference} <= cases.keys(),
        candidate_count=len(candidates) or 1,
        is_selected_by_cost=costs is not None,
    )


def _order_named_plans(pair: list[EvaluatedCase]) -> list[str]:
    """Return the proposal first: the plan other than `current`, else the cheaper one if it could be adopted."""
    first, second = (each.case for each in pair)
    is_adoptable = not (first.policy.uses_hindsight or second.policy.uses_hindsight)
    if is_adoptable and first.parameters.has_same_cost_rates(second.parameters):
        pair = sorted(pair, key=lambda each: each.item_costs.sum())
    return sorted((each.case.plan for each in pair), key=lambda plan: plan == CURRENT_PLAN)


def _filter_candidates(cases: list[Case], reference: Case) -> list[Case]:
    cases = [case for case in cases if not case.policy.uses_hindsight] or cases[:1]
    return [case for case in cases if case.parameters.has_same_cost_rates(reference.parameters)] or cases[:1]


def find_base_grid_point(design: ExperimentDesign) -> GridPoint:
    """Return the first grid point that is closest to the scenario without its what-if."""
    scenario, base = design.scenario, _compute_field_means(design.resolver.base)
    model = next(iter(scenario.models or design.dataset.backtests), DEFAULT_MODELS[0])
    defaults = format_grid_point({"rule": scenario.rule, "model": model})

    def compute_distance(overrides: Overrides) -> float:
        means = _compute_field_means(design.resolver.resolve_parameters(overrides))
        mismatch_count = sum(
            value != defaults[name] for name, value in format_grid_point(overrides).items() if name in defaults
        )
        return mismatch_count + float(
            compute_ratio(np.abs(means - base), np.abs(means) + np.abs(base), default=0).sum()
        )

    return format_grid_point(min(expand_grid(scenario), key=compute_distance))


def _compute_field_means(parameters: InventoryParameters) -> FloatArray:
    # On one scale, the two keywords of `service_level` lie below all numeric levels, and closer to each other.
    level = np.where(parameters.has_fixed_level, parameters.service_level, parameters.service_level_mode - 3)
    case_pack = np.where(parameters.case_pack > 0, parameters.case_pack, 1)
    parameters = parameters.override(case_pack=case_pack, service_level=level, service_level_mode=0)
    arrays = (getattr(parameters, field.name).astype(float) for field in fields(parameters))
    return np.array([np.nan_to_num(values, posinf=1e9).mean() for values in arrays])
