"""Cases: each plan at each point of the what-if grid."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from invsim.arrays import FloatArray, IntArray
from invsim.config.naming import Named, get_model_name, get_rule_name, get_value, is_same_entry
from invsim.config.overrides import serialize_value
from invsim.config.scenario import Scenario
from invsim.data.dataset import Dataset
from invsim.errors import InputError
from invsim.forecasting.models.registry import get_imported_columns, is_built_in
from invsim.policies.base import Policy
from invsim.policies.classical import RecordedPolicy
from invsim.policies.parameters import InventoryParameters
from invsim.policies.registry import get_policy
from invsim.policies.review import Rule
from invsim.policies.validation import ItemValidator
from invsim.study.parameters import Overrides, ParameterResolver

CURRENT_PLAN = "current"
DEFAULT_MODELS = ("auto", "ses", "moving_average")

type GridPoint = frozendict[str, Any]
"""The varied settings of a what-if cell, with their values as the user wrote them."""
type CaseKey = tuple[str, GridPoint]


@dataclass(frozen=True, kw_only=True)
class Case:
    """One plan at one grid point: a row of the summary."""

    plan: str
    grid_point: GridPoint
    model: str | None
    policy: type[Policy]
    custom_rule: Rule | None = None
    parameters: InventoryParameters
    shared_parameters: InventoryParameters
    """The grid point's parameters without the plan's overrides. They determine when each item is scored."""
    target_fill_rate: float | None = None
    is_shortage_cost_assumed: bool = False
    multiplier_errors: FloatArray | None = None
    """After tuning: the change in the log overage multiplier in each bootstrap resample of the items."""

    @property
    def key(self) -> CaseKey:
        """Identifies the case within a study. Variations derived from it keep its key."""
        return self.plan, self.grid_point

    @property
    def rule_name(self) -> str:
        return self.policy.name if self.custom_rule is None else get_rule_name(self.custom_rule)

    @property
    def ordering_model(self) -> str | None:
        """The model, if the policy reads it."""
        return self.model if self.policy.requires_forecast else None

    @property
    def is_tuned(self) -> bool:
        return self.policy.is_tunable and bool(self.parameters.is_tuned.any())

    def can_use_distribution(self, dataset: Dataset) -> bool:
        """Return whether the policy samples paths, and the model has imported quantiles or samples."""
        return (
            self.policy.requires_paths
            and self.model in dataset.backtests
            and dataset.backtests[self.model].has_distribution
        )

    def has_same_rule(self, other: Case) -> bool:
        return self.policy is other.policy and self.custom_rule is other.custom_rule

    def override(self, **values: ArrayLike) -> Case:
        """Return a variation with the named parameters set, each to a scalar or one value per item."""
        return replace(self, parameters=self.parameters.override(**values))

    @staticmethod
    def stack(cases: Sequence[Case], items: IntArray) -> Case:
        """Return the first of `cases`, with the parameters of all of them as case x item."""
        parameters = InventoryParameters.stack([case.parameters for case in cases], items)
        shared_parameters = InventoryParameters.stack([cases[0].shared_parameters], items)
        return replace(cases[0], parameters=parameters, shared_parameters=shared_parameters)


def expand_grid(scenario: Scenario) -> list[Overrides]:
    """Return every combination of the what-if's values; one empty combination without a what-if."""
    return [dict(zip(scenario.what_if, values, strict=True)) for values in product(*scenario.what_if.values())]


def format_grid_point(overrides: Overrides) -> GridPoint:
    return frozendict(
        {name: (get_model_name if name == "model" else serialize_value)(overrides[name]) for name in overrides}
    )


def resolve_plans(scenario: Scenario, dataset: Dataset, baseline: str | None = None) -> dict[str, Overrides]:
    """Return each plan's overrides, including its `model`. `baseline` joins the imported models if none was chosen."""
    plans = {name: dict(overrides) for name, overrides in scenario.plans.items()}
    for entry in scenario.models or ():
        own_model = plans.get(name := get_model_name(entry), {}).get("model", name)
        if not isinstance(entry, str) and get_model_name(own_model) != name:
            raise InputError(f'plans and models both define "{name}", with different models. Rename one.')
    # `--models current ses` names a plan and a model.
    entries = [entry for entry in scenario.models or () if "model" not in plans.get(get_model_name(entry), {})]
    models = [entry for entry in entries if get_model_name(entry) not in plans or _is_model(entry, dataset)]
    uses_defaults = scenario.models is None and plans.keys() <= {CURRENT_PLAN} and "model" not in scenario.what_if
    if uses_defaults and _requires_forecast(scenario, {}):
        models = [*dataset.backtests, *filter(None, [baseline])] or list(DEFAULT_MODELS)
    if not plans and not models:
        plans[serialize_value(scenario.rule)] = {}
    for entry in models:
        plans.setdefault(get_model_name(entry), {}).setdefault("model", entry)
    default_model = next(iter(models or dataset.backtests), DEFAULT_MODELS[0])
    for overrides in plans.values():
        overrides.setdefault("model", default_model if _requires_forecast(scenario, overrides) else None)
    return dict(plans)


def collect_models(scenario: Scenario, plans: Mapping[str, Overrides], dataset: Dataset) -> frozendict[str, Any]:
    """Return every model that a case uses, by name: its specification, or the user's forecaster."""
    entries = scenario.what_if.get("model") or [overrides["model"] for overrides in plans.values()]
    models: dict[str, Any] = {}
    for entry in (_resolve_model(entry, scenario, dataset) for entry in entries if entry is not None):
        other = models.setdefault(name := get_model_name(entry), entry)
        if not is_same_entry(get_value(other), get_value(entry)):
            raise InputError(f'Two models are named "{name}". Rename one, as in models={{"mine": forecaster}}.')
    return frozendict(models)


def collect_imported_columns(models: Iterable[str | None], dataset: Dataset) -> list[str]:
    """Return the imported forecast columns that `models` are or contain."""
    return list(dict.fromkeys(column for name in models if name for column in get_imported_columns(name, dataset)))


def build_cases(resolver: ParameterResolver, plans: Mapping[str, Overrides]) -> Iterator[Case]:
    """Yield the validated cases, ordered by plan and then by grid point."""
    scenario, shared_by_point = resolver.scenario, dict[GridPoint, InventoryParameters]()
    has_seasonal_plan = any("single_purchase" in overrides for overrides in plans.values())
    for (plan, overrides), varied in product(plans.items(), expand_grid(scenario)):
        point = format_grid_point(varied)
        location = ", ".join([f'Plan "{plan}"', *(f"{name} {value}" for name, value in point.items())])
        parameters = resolver.resolve_parameters(overrides, varied, location=location)
        if point not in shared_by_point:
            is_plain = overrides.keys() <= {"model", "rule"}
            shared = parameters if is_plain else resolver.resolve_parameters(varied, location=location)
            if has_seasonal_plan:
                others = [resolver.resolve_parameters(each, varied, location=location) for each in plans.values()]
                shared = replace(shared, season_length=reduce(np.maximum, (each.season_length for each in others)))
            shared_by_point[point] = shared
        settings = {"rule": scenario.rule, "target_fill_rate": scenario.target_fill_rate, **overrides, **varied}
        policy, model = get_policy(settings["rule"]), _resolve_model(settings["model"], scenario, resolver.dataset)
        policy.validate_parameters(parameters, ItemValidator(resolver.dataset.ids, location))
        if policy is RecordedPolicy and resolver.dataset.recorded_orders is None:
            raise InputError(f'{location}: rule "recorded" has no orders to replay. Give them as recorded_orders.')
        yield Case(
            plan=plan,
            grid_point=point,
            model=None if model is None else get_model_name(model),
            policy=policy,
            custom_rule=None if isinstance(settings["rule"], str) else settings["rule"],
            parameters=parameters,
            shared_parameters=shared_by_point[point],
            target_fill_rate=settings["target_fill_rate"],
            is_shortage_cost_assumed=resolver.is_shortage_cost_assumed(overrides, varied),
        )


def _resolve_model(entry: Any, scenario: Scenario, dataset: Dataset) -> Any:
    """Return the model that `entry` refers to. An imported model keeps its column's name, which is its key."""
    if isinstance(entry, str):
        # The name of a user's function does not capture a built-in or imported model.
        candidates = (
            each for each in scenario.model_entries if isinstance(each, Named) or not _is_model(entry, dataset)
        )
        entry = next(
            (each for each in candidates if not isinstance(each, str) and get_model_name(each) == entry), entry
        )
    if isinstance(entry, Named) and isinstance(entry.value, str) and get_imported_columns(entry.value, dataset):
        return entry.value
    return entry


def _is_model(entry: Any, dataset: Dataset) -> bool:
    return not isinstance(entry, str) or entry in dataset.backtests or is_built_in(entry)


def _requires_forecast(scenario: Scenario, overrides: Overrides) -> bool:
    rules = scenario.what_if.get("rule") or [overrides.get("rule", scenario.rule)]
    return any(get_policy(rule).requires_forecast for rule in rules)
