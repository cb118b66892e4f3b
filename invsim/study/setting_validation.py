"""A setting takes effect or is refused. One that merely has nothing to act on is flagged."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from invsim.config.scenario import Scenario
from invsim.diagnostics import Diagnostic
from invsim.errors import InputError
from invsim.study.cases import Case
from invsim.study.parameters import Overrides

_PREREQUISITES: frozendict[str, tuple[str, Callable[[Case], bool | np.bool]]] = frozendict(
    service_level=('rule "paths", "newsvendor" or "normal"', lambda case: case.policy.is_tunable),
    cover=('rule "cover"', lambda case: case.rule_name == "cover"),
    reorder_point=('rule "min_max"', lambda case: case.rule_name == "min_max"),
    order_up_to=('rule "min_max"', lambda case: case.rule_name == "min_max"),
    reorder_quantity=('rule "min_max"', lambda case: case.rule_name == "min_max"),
    short_share=("a short_chance", lambda case: case.parameters.short_chance.any()),
    rest_after=("a short_chance", lambda case: case.parameters.short_chance.any()),
    salvage_value=("a shelf_life or single_purchase", lambda case: np.isfinite(case.parameters.shelf_life).any()),
    write_off_rate=("discontinued or sell_until", lambda case: np.isfinite(case.parameters.discontinued).any()),
)


def validate_fill_rate_targets(scenario: Scenario, plans: Mapping[str, Overrides], cases: Sequence[Case]) -> None:
    """Reject a `target_fill_rate` that no case in its scope can aim at."""
    users = {
        case.plan for case in cases if case.policy.is_tunable and not np.isnan(case.parameters.target_fill_rate).all()
    }
    # Between plans of the user's own, the scenario's target also decides which one the report advises.
    is_criterion = bool(scenario.plans) and len(plans) > 1
    for case in cases:
        is_own = "target_fill_rate" in plans[case.plan]
        if case.target_fill_rate and case.plan not in users and (is_own or not (users or is_criterion)):
            conflict = 'a service_level other than "auto"' if case.policy.is_tunable else f'rule "{case.rule_name}"'
            raise InputError(
                f'Plan "{case.plan}": target_fill_rate is {case.target_fill_rate:g}, which has no effect under '
                f"{conflict}. Remove one of the two."
            )


def diagnose_idle_settings(scenario: Scenario, cases: Sequence[Case]) -> Iterator[Diagnostic]:
    """Flag each setting of the scenario or a plan whose prerequisite no case has. A user's rule may read any."""
    if any(case.custom_rule for case in cases):
        return
    given = scenario.model_fields_set.union(*scenario.plans.values())
    for name, (prerequisite, is_met) in _PREREQUISITES.items():
        is_default = getattr(scenario, name) == Scenario.model_fields[name].default
        is_set = name in given and (not is_default or any(name in plan for plan in scenario.plans.values()))
        if is_set and not any(map(is_met, cases)):
            yield Diagnostic("flag", f"{name} is not used: it needs {prerequisite}.", topic="idle_setting")
