"""Today's orders: the tuned policy at one further review, in the period after the history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray
from invsim.data.dataset import Dataset, OrderLines
from invsim.diagnostics import Diagnostic, format_count
from invsim.errors import InputError
from invsim.policies.parameters import InventoryParameters
from invsim.simulation.inputs import InitialConditions, SimulationWindow
from invsim.study.budget_allocation import BUDGET_STEP_COUNT, allocate_budget
from invsim.study.cases import CURRENT_PLAN, DEFAULT_MODELS, Case
from invsim.study.design import ExperimentDesign
from invsim.study.diagnostics import diagnose_master_data
from invsim.study.forecast_diagnostics import diagnose_imported_forecasts
from invsim.study.order_diagnostics import diagnose_order
from invsim.study.parameters import ParameterResolver
from invsim.study.preparation import PreparedStudy
from invsim.study.single_review import OrderProposal, get_initial_net_stock, solve_order
from invsim.study.tuning import TuningResult, compute_validation_costs


@dataclass(frozen=True, kw_only=True)
class OrderPlan:
    plan: str
    items: pd.DataFrame
    """Every item with a known `on_hand`, including those that need nothing."""
    lines: pd.DataFrame
    """The items to order, by supplier and then by spend."""
    suppliers: pd.DataFrame
    diagnostics: tuple[Diagnostic, ...]


def build_order_conditions(
    resolver: ParameterResolver, cases: Sequence[Case]
) -> tuple[InitialConditions, list[Diagnostic]]:
    """Return a window of the one period after the history, with today's open orders."""
    dataset, base, today = resolver.dataset, resolver.base, resolver.dataset.calendar.period_count
    if np.isnan(base.on_hand).all():
        hints = "".join(f" {each.text}" for each in dataset.diagnostics if each.topic == "unused_settings")
        raise InputError(f"on_hand is missing. Add today's stock as a column of the items table.{hints}")
    # A table of open orders, or an item's total on order, already includes the recent recorded orders.
    recorded = None if dataset.open_orders else dataset.recorded_orders
    recorded = recorded and recorded.select_lines(np.isnan(base.on_order[recorded.item]))
    window = SimulationWindow(today, today, today + 1, review_anchor=today)
    return InitialConditions(window, base.protection, None, _build_open_orders(dataset, base), recorded), []


def plan_orders(study: PreparedStudy, tuning: TuningResult) -> OrderPlan:
    design, dataset, budget = study.design, study.design.dataset, study.design.scenario.budget
    case, selection_diagnostics = _select_case(study, tuning.cases)
    proposal = solve_order(study, case, 1 if budget is None else BUDGET_STEP_COUNT)
    selected = np.arange(len(dataset.ids)), allocate_budget(case, proposal, budget, study.runner.supplier_index)
    quantity = proposal.options[selected]
    items = _build_order_table(design, case.parameters, proposal, quantity, proposal.stockout_risk[selected])
    lines = items[items["quantity"] > 0]
    lines = lines.sort_values(["supplier", "spend"], ascending=[True, False], kind="stable", ignore_index=True)
    totals = {name: (name, "sum") for name in ("quantity", "spend", "excess_spend")}
    diagnostics = [*study.diagnostics, *tuning.diagnostics, *selection_diagnostics]
    diagnostics += diagnose_order(dataset, case, proposal, quantity, budget)
    diagnostics += [*diagnose_master_data(dataset, [case]), *diagnose_imported_forecasts(study, [case])]
    suppliers = lines.groupby("supplier", as_index=False).agg(lines=("quantity", "size"), **totals)
    return OrderPlan(plan=case.plan, items=items, lines=lines, suppliers=suppliers, diagnostics=tuple(diagnostics))


def _build_open_orders(dataset: Dataset, parameters: InventoryParameters) -> OrderLines | None:
    """Return the open orders. An undated `on_order` total arrives evenly over the lead time."""
    orders, today, on_order = dataset.open_orders, dataset.calendar.period_count, parameters.on_order
    if orders:
        return replace(orders, period=np.maximum(orders.period, today))
    if np.isnan(on_order).all():
        return None
    part_count = np.maximum(parameters.lead_time, 1)
    item, step = np.nonzero((np.arange(part_count.max()) < part_count[:, None]) & (on_order > 0)[:, None])
    # Each part is a whole number of units, apart from the last, which includes any fraction.
    before, after = np.floor(on_order[item] * [step, step + 1] / part_count[item])
    return OrderLines(item, today + step, np.where(step + 1 < part_count[item], after, on_order[item]) - before)


def _select_case(study: PreparedStudy, all_cases: Sequence[Case]) -> tuple[Case, list[Diagnostic]]:
    """Return the only case, or the proposal that was cheapest in the latest history."""
    cases = [case for case in all_cases if not case.policy.uses_hindsight]
    cases = [case for case in cases if case.plan != CURRENT_PLAN] or cases
    if not cases:
        raise InputError(f'Rule "{all_cases[0].rule_name}" can only replay the past. Choose another to order with.')
    if len(cases) == 1 or (
        study.design.scenario.models is None and tuple(case.plan for case in cases) == DEFAULT_MODELS
    ):
        return cases[0], []
    # A plan with a lower shortage cost would win for that reason alone.
    first = next((case for case in cases if case.parameters.has_same_cost_rates(study.design.resolver.base)), cases[0])
    comparable = [case for case in cases if case.parameters.has_same_cost_rates(first.parameters)]
    if len(comparable) == 1:
        case, reason = comparable[0], "the others have other cost rates, and do not compare with it"
    elif (costs := compute_validation_costs(study, comparable)) is None:
        case, reason = comparable[0], "the first, as there is too little history to choose on"
    else:
        case, reason = comparable[int(np.argmin(costs))], "the cheapest in a replay"
    text = f"Of {format_count(len(cases), 'plan')}, these orders follow {case.plan}: {reason}."
    return case, [Diagnostic("method", text, topic="plan")]


def _build_order_table(
    design: ExperimentDesign,
    parameters: InventoryParameters,
    proposal: OrderProposal,
    quantity: FloatArray,
    risk: FloatArray,
) -> pd.DataFrame:
    dataset, excess = design.dataset, np.maximum(quantity - proposal.requirement, 0)
    unit_cost = parameters.unit_cost if design.resolver.has_prices else np.nan
    arrival = dataset.calendar.get_labels(design.window.start + parameters.lead_time)
    columns = {
        "supplier": dataset.item_attributes.get("supplier", ""),
        "unique_id": dataset.ids,
        "description": dataset.item_attributes.get("description", ""),
        "quantity": quantity,
        "spend": quantity * unit_cost,
        "arrival": arrival.astype("datetime64[ns]") if dataset.calendar.is_dated else arrival,
        "excess": excess,
        "excess_spend": excess * unit_cost,
        "risk_without": proposal.stockout_risk[:, 0],
        "risk_with": risk,
        "on_hand": parameters.on_hand,
        "on_order": proposal.position - get_initial_net_stock(parameters),
        "forecast": proposal.forecast,
        "need": proposal.requirement,
        "reorder_point": proposal.levels.reorder_point,
        "order_up_to": proposal.levels.order_up_to,
    }
    return pd.DataFrame(columns)[~np.isnan(parameters.on_hand)].reset_index(drop=True)
