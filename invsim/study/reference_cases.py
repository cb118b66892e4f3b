"""Idealised cases that put the user's plans in scale."""

from dataclasses import replace

import numpy as np

from invsim.data.encoding import ServiceLevelMode
from invsim.policies.base import Policy
from invsim.policies.classical import NoOrderPolicy, NormalBaseStockPolicy
from invsim.policies.perfect_foresight import PerfectForesightPolicy
from invsim.study.cases import Case, expand_grid
from invsim.study.design import ExperimentDesign

TEXTBOOK = "textbook"
REFERENCE_POLICIES: frozendict[str, type[Policy]] = frozendict(
    {TEXTBOOK: NormalBaseStockPolicy, "perfect foresight": PerfectForesightPolicy, "never ordering": NoOrderPolicy}
)


def get_reference_name(name: str, design: ExperimentDesign) -> str:
    """Return `name`, with a suffix if one of the user's plans has it."""
    return f"{name} (reference)" if any(case.plan == name for case in design.cases) else name


def build_reference_cases(design: ExperimentDesign) -> list[Case]:
    """Return each reference at each grid point. The textbook is rule `normal` on the best baseline, untuned."""
    cases = []
    for name, policy in REFERENCE_POLICIES.items():
        for overrides, first_case in zip(expand_grid(design.scenario), design.cases, strict=False):
            case = Case(
                plan=get_reference_name(name, design),
                grid_point=first_case.grid_point,
                model=design.baseline_model if policy.requires_forecast else None,
                policy=policy,
                parameters=design.resolver.resolve_parameters(overrides)
                .override(target_fill_rate=np.nan)
                .disable_tuning(),
                shared_parameters=first_case.shared_parameters,
                is_shortage_cost_assumed=design.resolver.is_shortage_cost_assumed(overrides),
            )
            # Just-in-time orders from an unreliable supplier would not be a lower bound.
            cases.append(remove_supply_risk(case) if policy is PerfectForesightPolicy else case)
    return cases


def replace_policy(case: Case, policy: type[Policy]) -> Case:
    """Return `case` under a `policy` that needs no forecast, at the critical ratio."""
    case = replace(case, policy=policy, custom_rule=None, model=None)
    return case.override(service_level=np.nan, service_level_mode=ServiceLevelMode.CRITICAL, target_fill_rate=np.nan)


def remove_joint_constraints(case: Case) -> Case:
    return case.override(supplier_min_value=0, supplier_min_units=0, supplier_order_cost=0)


def remove_lot_rules(case: Case) -> Case:
    return remove_joint_constraints(case).override(moq=0, case_pack=0, order_cost=0)


def remove_supply_risk(case: Case) -> Case:
    return case.override(lead_time_sd=0, short_chance=0)
