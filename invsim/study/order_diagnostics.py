"""Diagnostics that a buyer should read before placing today's orders."""

from collections.abc import Iterator

import numpy as np

from invsim.arrays import BoolArray, FloatArray, compute_ratio
from invsim.data.dataset import Dataset
from invsim.diagnostics import Diagnostic, flag_items, format_count
from invsim.io.readers.row_status import is_withdrawn_status
from invsim.policies.overage import DORMANT_MISSED_SALES
from invsim.policies.parameters import InventoryParameters
from invsim.study.cases import Case
from invsim.study.single_review import OrderProposal, get_initial_net_stock


def diagnose_order(
    dataset: Dataset, case: Case, proposal: OrderProposal, quantity: FloatArray, budget: float | None
) -> Iterator[Diagnostic]:
    """`quantity` is each item's order after `budget` is applied."""
    calendar, today, parameters = dataset.calendar, dataset.calendar.period_count, case.parameters
    if budget is not None and (spend := (proposal.options[:, -1] * parameters.unit_cost).sum()) > budget:
        text = f"The plan would spend {spend:,.0f}. The budget of {budget:,.0f} goes to the units with the best return."
        yield Diagnostic("flag", text, topic="budget")
    yield from flag_items(
        dataset.ids, ~proposal.is_order_day, "order_day", "Today is not an order day for {items}.", "method"
    )
    text = f"Orders are placed at the start of {calendar.get_labels(today)}, the period after the history."
    if calendar.source_period:
        text += f" If today is further into that {calendar.period}, they arrive later by as much."
    yield Diagnostic("method", text, topic="today")
    yield from _diagnose_stock(dataset, parameters)
    yield from _diagnose_open_orders(dataset, parameters.on_order)
    yield from _diagnose_lines(dataset, proposal, quantity > 0, ~np.isnan(parameters.on_hand))
    is_postponed = parameters.has_joint_constraints & (proposal.requirement > 0) & (quantity == 0)
    text = "The order leaves out {items} in need, for the sake of a supplier's minimum or order cost."
    yield from flag_items(dataset.ids, is_postponed, "waiting", text)
    has_no_end = proposal.is_last_order & ~parameters.is_single_period & np.isnan(parameters.sell_until)
    text = (
        "This is the last chance to order {items}, and it covers one review period. To buy for longer, set sell_until."
    )
    yield from flag_items(dataset.ids, has_no_end & proposal.is_order_day, "last_order", text)
    annual_demand = compute_ratio(proposal.forecast, parameters.protection) * calendar.periods_per_year
    is_excessive = parameters.has_joint_constraints & (quantity - proposal.requirement > np.maximum(annual_demand, 1))
    text = (
        "A supplier's minimum or order cost, with any lot rules, adds over a year's forecast to the order of {items}."
    )
    yield from flag_items(dataset.ids, is_excessive, "oversized_top_up", text)
    if case.model in dataset.backtests and (age := today - 1 - int(dataset.backtests[case.model].cutoffs[-1])) > 0:
        text = f'The latest forecast of "{case.model}" is {format_count(age, calendar.period)} old.'
        yield Diagnostic(
            "flag", f"{text} Add one whose cutoff is the last period of the history.", topic="stale_forecast"
        )


def _diagnose_stock(dataset: Dataset, parameters: InventoryParameters) -> Iterator[Diagnostic]:
    if np.isfinite(parameters.shelf_life).any():
        yield Diagnostic("assumption", "Stock on hand is taken to be fresh.", topic="fresh_stock")
    text = "on_hand is blank for {items}, so nothing is proposed for them."
    yield from flag_items(dataset.ids, np.isnan(parameters.on_hand), "no_on_hand", text)
    text = "on_hand is below zero for {items}, and is taken as none. Count them."
    yield from flag_items(dataset.ids, parameters.on_hand < get_initial_net_stock(parameters), "negative_on_hand", text)


def _diagnose_open_orders(dataset: Dataset, on_order: FloatArray) -> Iterator[Diagnostic]:
    if orders := dataset.open_orders:
        dated_total = np.bincount(orders.item, orders.quantity, len(on_order))
        text = "on_order differs from the sum of open_orders for {items}. The open orders are used."
        yield from flag_items(dataset.ids, np.abs(on_order - dated_total) > 1e-6, "on_order", text)
        if (is_overdue := orders.period < dataset.calendar.period_count).any():
            text = f"{format_count(int(is_overdue.sum()), 'open order')} overdue, and taken to arrive now."
            items = tuple(np.unique(dataset.ids[orders.item[is_overdue]]))
            yield Diagnostic("flag", f"{text} Remove any that has come.", items, "overdue")
    elif not np.isnan(on_order).all():
        text = "What is on order arrives evenly over the lead time. For its real dates, give open_orders."
        yield Diagnostic("assumption", text, topic="on_order")
    elif dataset.recorded_orders is None:
        yield Diagnostic("assumption", "Nothing is on order already (open_orders, on_order).", topic="open_orders")


def _diagnose_lines(
    dataset: Dataset, proposal: OrderProposal, is_ordered: BoolArray, has_on_hand: BoolArray
) -> Iterator[Diagnostic]:
    text = "Stock is forecast to run out before an order placed today can arrive, for {items}. Try to speed it up."
    yield from flag_items(dataset.ids, has_on_hand & (proposal.lead_time_shortfall >= 1), "runs_out", text)
    text = "The order has {items} that stopped selling, in case sales start again."
    text += " Set discontinued for any that will not sell again."
    yield from flag_items(
        dataset.ids, is_ordered & (proposal.missed_sales >= DORMANT_MISSED_SALES / 2), "dormant", text
    )
    is_withdrawn = np.zeros(len(dataset.ids), bool)
    for name, values in dataset.item_attributes.items():
        if name.endswith("status"):
            is_withdrawn |= np.fromiter(map(is_withdrawn_status, values), bool)
    text = "The order has {items} whose status says not to buy. Give each a date in discontinued to stop that."
    yield from flag_items(dataset.ids, is_ordered & is_withdrawn, "withdrawn", text)
    text = "No min/max levels come close to the plan for {items}: it orders whatever is in stock, as when that expires."
    yield from flag_items(dataset.ids, has_on_hand & ~proposal.levels.is_defined, "no_levels", text, "method")
