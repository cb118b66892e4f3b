"""The design stage: which cases are simulated, over which window, and from which initial conditions."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from invsim.arrays import TextArray, fill_missing, view_read_only
from invsim.config.scenario import Scenario
from invsim.data.dataset import Dataset, OrderLines
from invsim.data.demand import DemandPartition
from invsim.diagnostics import Diagnostic, format_count, format_name_list
from invsim.errors import InputError
from invsim.forecasting.models.alignment import AlignedModel, CutoffAlignment
from invsim.forecasting.models.demand_classification import classify_demand
from invsim.forecasting.models.imported import ImportedModel
from invsim.forecasting.models.protocols import ForecastModel
from invsim.forecasting.models.registry import get_season_length
from invsim.policies.parameters import InventoryParameters
from invsim.simulation.inputs import InitialConditions, SimulationWindow
from invsim.study.baseline import select_best_baseline
from invsim.study.cases import CURRENT_PLAN, Case, build_cases, collect_imported_columns, collect_models, resolve_plans
from invsim.study.memory import RESULT_BYTES, require_result_memory
from invsim.study.parameters import Overrides, ParameterResolver
from invsim.study.purchase_window import extend_warmup
from invsim.study.setting_diagnostics import diagnose_inputs
from invsim.study.setting_validation import diagnose_idle_settings, validate_fill_rate_targets
from invsim.study.supply_estimation import apply_deliveries
from invsim.study.window import compute_median_protection, describe_window, select_window

type ConditionsBuilder = Callable[[ParameterResolver, Sequence[Case]], tuple[InitialConditions, list[Diagnostic]]]


@dataclass(frozen=True, kw_only=True)
class ExperimentDesign:
    """What will be simulated. No model has been fitted and no case tuned."""

    scenario: Scenario
    dataset: Dataset
    resolver: ParameterResolver
    conditions: InitialConditions
    cases: tuple[Case, ...]
    models: frozendict[str, Any]
    """The cases' models by name: a specification, or the user's forecaster."""
    alignment: CutoffAlignment | None
    """None without imported models, and under `align_cutoffs = false`."""
    diagnostics: tuple[Diagnostic, ...]

    @property
    def window(self) -> SimulationWindow:
        return self.conditions.window

    @property
    def season_length(self) -> int:
        return get_season_length(self.dataset, self.scenario, self.window.start)

    def align_model(self, model: ForecastModel) -> ForecastModel:
        """Return `model` limited to the shared cutoffs, if the design has any."""
        is_only_import = isinstance(model, ImportedModel) and self.alignment and self.alignment.names == (model.name,)
        if self.alignment is None or is_only_import:
            return model
        return AlignedModel(model, self.alignment, self.dataset.calendar.closed_day_offsets)

    @cached_property
    def baseline_model(self) -> str:
        """The best baseline before the start. Computed on demand, since the summary does not need it."""
        return _select_baseline(self.resolver, self.window.start)

    @cached_property
    def demand_classes(self) -> TextArray:
        """Per item, from the demand before the start."""
        return view_read_only(self.dataset.compute_per_item(partial(_classify_before, self.window.start)))


def build_replay_conditions(
    resolver: ParameterResolver, cases: Sequence[Case]
) -> tuple[InitialConditions, list[Diagnostic]]:
    """Return the conditions for replaying the past."""
    dataset, window = resolver.dataset, extend_warmup(resolver, cases, select_window(resolver, cases))
    open_orders, diagnostics = _select_open_orders(dataset, window, resolver.base)
    current_plan = resolver.scenario.plans.get(CURRENT_PLAN)
    maximum = None
    if current_plan is not None:
        levels = resolver.resolve_parameters(current_plan)
        maximum = fill_missing(levels.order_up_to, levels.reorder_point + levels.reorder_quantity)
    if (is_missing := np.isnan(cases[0].parameters.opening_stock)).any():
        uses_maximum = maximum is not None and not np.isnan(maximum[is_missing]).all()
        stock = (
            "the current plan's maximum" if uses_maximum else "its earlier demand over a lead time and a review period"
        )
        subject = "Each item" if is_missing.all() else "Where none is given, an item"
        text = f"{subject} opens with {stock} in stock (opening_stock)."
        diagnostics.append(Diagnostic("assumption", text, topic="opening_stock"))
    if resolver.scenario.budget is not None:
        diagnostics.append(Diagnostic("flag", "budget limits only invsim order, not a replay.", topic="idle_setting"))
    protection = view_read_only(resolver.base.protection)
    conditions = InitialConditions(window, protection, maximum, open_orders, dataset.recorded_orders)
    return conditions, [*diagnostics, describe_window(window, dataset.calendar)]


def build_design(
    scenario: Scenario, dataset: Dataset, build_conditions: ConditionsBuilder = build_replay_conditions
) -> ExperimentDesign:
    """Resolve and validate every case. Today's orders and forecast scores pass their own `build_conditions`."""
    if dataset.deliveries is None:
        return _assemble_design(scenario, dataset, build_conditions)
    # Only deliveries before the start are known, and the default start depends on the lead times that they imply.
    cutoff = _assemble_design(scenario, replace(dataset, deliveries=None), build_conditions).window.start
    while (
        design := _assemble_design(scenario, apply_deliveries(dataset, cutoff), build_conditions)
    ).window.start < cutoff:
        cutoff = design.window.start
    return design


def _assemble_design(scenario: Scenario, dataset: Dataset, build_conditions: ConditionsBuilder) -> ExperimentDesign:
    resolver, plans = ParameterResolver(scenario, dataset), resolve_plans(scenario, dataset)
    require_result_memory(len(plans) * math.prod(map(len, scenario.what_if.values())), len(dataset.ids), RESULT_BYTES)
    cases = tuple(build_cases(resolver, plans))
    conditions, diagnostics = build_conditions(resolver, cases)
    if dataset.backtests and scenario.models is None:
        # The baseline that joins the imported models depends on the start, which depends on those models.
        plans = resolve_plans(scenario, dataset, _select_baseline(resolver, conditions.window.start))
        cases = tuple(build_cases(resolver, plans))
    _validate_uncertainty(resolver, plans, cases)
    validate_fill_rate_targets(scenario, plans, cases)
    return ExperimentDesign(
        scenario=scenario,
        dataset=dataset,
        resolver=resolver,
        conditions=conditions,
        cases=cases,
        models=collect_models(scenario, plans, dataset),
        alignment=_build_alignment(scenario, dataset, cases),
        diagnostics=(*diagnose_inputs(resolver), *diagnose_idle_settings(scenario, cases), *diagnostics),
    )


def _build_alignment(scenario: Scenario, dataset: Dataset, cases: Sequence[Case]) -> CutoffAlignment | None:
    names = collect_imported_columns((case.model for case in cases), dataset)
    if not (names and scenario.align_cutoffs):
        return None
    alignment = CutoffAlignment.from_backtests({name: dataset.backtests[name] for name in names})
    if not len(alignment.cutoffs):
        raise InputError(
            f"align_cutoffs: the forecasts of {format_name_list(names)} share no cutoff. Backtest them on the same "
            "cutoffs, or set align_cutoffs to false to compare them on their own."
        )
    return alignment


def _validate_uncertainty(resolver: ParameterResolver, plans: Mapping[str, Overrides], cases: Sequence[Case]) -> None:
    """Reject `uncertainty = "model"` where no case in its scope has a distribution to use."""
    scenario, users = resolver.scenario, {case.plan for case in cases if case.can_use_distribution(resolver.dataset)}
    is_requested = "model" in (scenario.uncertainty, *scenario.what_if.get("uncertainty", ()))
    scopes = [f'Plan "{plan}": ' for plan in plans if plans[plan].get("uncertainty") == "model" and plan not in users]
    if scopes := scopes or ([""] if is_requested and not users else []):
        raise InputError(
            f'{scopes[0]}uncertainty is "model", which needs a model with imported quantiles or samples under rule '
            '"paths" or "newsvendor". Import them with forecasts, or set uncertainty to "auto".'
        )


def _select_baseline(resolver: ParameterResolver, start: int) -> str:
    has_sold = resolver.dataset.has_sold_before(start)
    horizon = compute_median_protection(resolver.base, has_sold) if has_sold.any() else 1
    return select_best_baseline(resolver.dataset, resolver.scenario, start, horizon)


def _classify_before(start: int, partition: DemandPartition) -> TextArray:
    return classify_demand(partition.build_history().observed[:start])


def _select_open_orders(
    dataset: Dataset, window: SimulationWindow, base: InventoryParameters
) -> tuple[OrderLines | None, list[Diagnostic]]:
    """Return the open orders that can have been outstanding at the start of `window`."""
    if (orders := dataset.open_orders) is None:
        return None, []
    has_arrived = orders.period < window.start
    # Today's open orders, meant for `invsim order`, would otherwise stay in the position for the whole simulation.
    is_future = orders.period > np.maximum(
        dataset.calendar.period_count - 1, window.start + base.protection[orders.item]
    )
    diagnostics = []
    for is_dropped, reason in (
        (has_arrived, "due before it starts, so taken to be in the opening stock"),
        (is_future, "due after the history ends, so not yet placed when it starts"),
    ):
        if is_dropped.any():
            text = f"{format_count(int(is_dropped.sum()), 'open order')} left out of the replay: {reason}."
            diagnostics.append(Diagnostic("repair", text, topic="open_orders"))
    orders = orders.select_lines(~has_arrived & ~is_future)
    if (recorded := dataset.recorded_orders) is None:
        return orders, diagnostics
    due = replace(recorded, period=recorded.period + base.lead_time[recorded.item])
    due = due.select_lines((recorded.period < window.start) & (due.period >= window.start))
    due_lines = set(_iterate_lines(due))
    is_duplicate = np.array([line in due_lines for line in _iterate_lines(orders)], bool)
    if is_duplicate.any():
        text = (
            f"{format_count(int(is_duplicate.sum()), 'open order')} also among the recorded orders, and counted once."
        )
        diagnostics.append(
            Diagnostic("repair", text, tuple(np.unique(dataset.ids[orders.item[is_duplicate]])), "orders_twice")
        )
    if len(in_both := np.intersect1d(orders.item[~is_duplicate], due.item)):
        text = f"Both open and recorded orders are on their way at the start for {format_count(len(in_both), 'item')}."
        text += " Remove any that is in both tables."
        diagnostics.append(Diagnostic("flag", text, tuple(dataset.ids[in_both]), "orders_in_both"))
    return orders.select_lines(~is_duplicate), diagnostics


def _iterate_lines(orders: OrderLines) -> Iterable[tuple[int, int, float]]:
    return zip(orders.item.tolist(), orders.period.tolist(), orders.quantity.tolist(), strict=True)
