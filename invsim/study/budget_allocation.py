"""Spend a budget on the units with the highest expected return."""

from collections.abc import Callable

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, compute_ratio
from invsim.errors import InputError
from invsim.policies.joint_replenishment import JointReplenishment
from invsim.policies.parameters import InventoryParameters
from invsim.study.cases import Case
from invsim.study.single_review import OrderProposal

BUDGET_STEP_COUNT = 16
_MIN_STOCK_PRIORITY = 1e6


def allocate_budget(case: Case, proposal: OrderProposal, budget: float | None, supplier_index: IntArray) -> IntArray:
    """Return the index of each item's option: its whole order, unless the total exceeds `budget`."""
    parameters, options = case.parameters, proposal.options
    spend = options * parameters.unit_cost[:, None]
    if budget is None or spend[:, -1].sum() <= budget:
        return np.full(len(options), options.shape[1] - 1)
    if not case.policy.requires_forecast:
        raise InputError(f'budget needs a forecast to rank units by, and plan "{case.plan}" has none. Choose a model.')
    avoided = proposal.expected_shortage[:, :1] - proposal.expected_shortage
    benefit = parameters.shortage_cost[:, None] * avoided - parameters.overage_cost[:, None] * (options - avoided)
    # Units that keep an item at its min_stock rank before all others.
    deficit = (parameters.min_stock - proposal.position).clip(0) * (parameters.min_stock > 0)
    benefit += np.minimum(options, deficit[:, None]) * parameters.unit_cost[:, None] * _MIN_STOCK_PRIORITY
    order = np.argsort(supplier_index, kind="stable")
    suppliers = JointReplenishment(supplier_index[order], InventoryParameters.stack([parameters], order))

    def find_rejected(selected: IntArray) -> BoolArray:
        quantity = options[np.arange(len(options)), selected]
        value = np.bincount(supplier_index, quantity * parameters.unit_cost)
        is_rejected = suppliers.is_below_minimum(quantity[order][None])[0] & (value > 0)
        return is_rejected[supplier_index] & (supplier_index == np.where(is_rejected, value, np.inf).argmin())

    return select_options(spend, benefit, budget, find_rejected)


def select_options(
    spend: FloatArray, benefit: FloatArray, budget: float, find_rejected: Callable[[IntArray], BoolArray]
) -> IntArray:
    """Greedily select an option per item. `spend` and `benefit` are item x option, and option 0 orders nothing.

    `find_rejected` marks the items of one supplier whose minimum a selection misses. They are dropped, which frees
    their share of `budget`.

    >>> spend, benefit = np.array([[0, 10, 20], [0, 10, 20]]), np.array([[0, 50, 55], [0, 30, 50]])
    >>> select_options(spend, benefit, 35, lambda selected: np.zeros(2, bool)).tolist()
    [1, 2]
    """
    step_cost = np.diff(spend, axis=1)
    # A later step of an order requires the earlier ones, so it must not rank before them.
    returns = np.minimum.accumulate(compute_ratio(np.diff(benefit, axis=1), step_cost, default=np.inf), axis=1)
    ranking = np.column_stack(np.unravel_index(np.argsort(-returns, axis=None, kind="stable"), returns.shape)).tolist()
    is_dropped = np.zeros(len(spend), bool)
    while True:
        selected, remaining = np.zeros(len(spend), int), budget + 1e-9
        for item, step in ranking:
            if selected[item] == step and not is_dropped[item] and step_cost[item, step] <= remaining:
                selected[item], remaining = step + 1, remaining - step_cost[item, step]
        if not (is_rejected := find_rejected(selected)).any():
            return selected
        is_dropped |= is_rejected
