"""Allocation of a budget to the options of each item's order."""

from types import SimpleNamespace

import numpy as np
import pytest

import invsim
from invsim.study.budget_allocation import allocate_budget, select_options
from tests import tables
from tests.study.helpers import create_cases, create_resolver

OPTIONS = np.array([0.0, 5, 10])


def allocate_quantities(budget, expected_shortage=((10, 5, 0), (10, 5, 0)), rule="paths", **item_columns):
    """Return the quantities of two items from different suppliers. Each step of 5 units costs 10."""
    items = tables.build_items(
        **{"supplier": ["A", "B"], "shortage_cost": [5, 9], "holding_cost": [1, 1]} | item_columns
    )
    settings = {"items": items, "unit_cost": 2, "models": ["ses"], "rule": rule}
    (case,) = create_cases(create_resolver(tables.build_demand(np.ones((12, 2))), **settings))
    proposal = SimpleNamespace(
        options=np.tile(OPTIONS, (2, 1)), expected_shortage=np.array(expected_shortage, float), position=np.zeros(2)
    )
    return OPTIONS[allocate_budget(case, proposal, budget, np.arange(2))].tolist()


@pytest.mark.parametrize(
    ("budget", "expected"), [(None, [10, 10]), (40, [10, 10]), (39, [5, 10]), (20, [0, 10]), (10, [0, 5]), (9, [0, 0])]
)
def test_item_with_higher_shortage_cost_is_served_first(budget, expected):
    assert allocate_quantities(budget) == expected


@pytest.mark.parametrize(("holding_cost", "expected"), [(1, [0, 10]), (6, [5, 5])])
def test_overage_cost_of_surplus_units_lowers_rank(holding_cost, expected):
    # The second step of i1 avoids 4 shortages and leaves 1 unit: 36 - holding_cost, against 5 x 6.5 = 32.5 for i0.
    columns = {"shortage_cost": [6.5, 9], "holding_cost": [1, holding_cost]}
    assert allocate_quantities(20, [(10, 5, 0), (10, 5, 1)], **columns) == expected


def test_units_up_to_min_stock_rank_first():
    assert allocate_quantities(20, min_stock=[5, 0]) == [5, 5]


@pytest.mark.parametrize(("budget", "minimum", "expected"), [(30, [20, 0], [0, 10]), (10, [0, 20], [5, 0])])
def test_supplier_below_minimum_is_dropped_and_frees_budget(budget, minimum, expected):
    assert allocate_quantities(budget, supplier_min_value=minimum) == expected


def test_policy_without_forecast_raises_error_only_if_budget_is_exceeded():
    assert allocate_quantities(40, rule="never") == [10, 10]
    with pytest.raises(invsim.InputError, match=r'budget.*"ses"'):
        allocate_quantities(39, rule="never")


@pytest.mark.parametrize(
    ("spend", "benefit", "budget", "expected"),
    [
        ([[0, 10, 20], [0, 10, 20]], [[0, 10, 100], [0, 20, 35]], 20, [0, 2]),
        ([[0, 10, 20], [0, 10, 20]], [[0, 10, 100], [0, 20, 25]], 30, [2, 1]),
        ([[0, 50, 51], [0, 10, 20]], [[0, 500, 510], [0, 10, 15]], 25, [0, 2]),
        ([[0, 0, 10], [0, 10, 20]], [[0, 0, 30], [0, 20, 25]], 10, [2, 0]),
        ([[0, 0.1], [0, 0.2]], [[0, 1], [0, 1]], 0.3, [1, 1]),
        ([[0, 10], [0, 10]], [[0, 5], [0, 5]], 10, [1, 0]),
    ],
    ids=["step_needs_earlier", "step_follows_earlier", "unaffordable_is_skipped", "free_step", "rounding", "tie"],
)
def test_options_are_selected_by_marginal_return(spend, benefit, budget, expected):
    selected = select_options(np.array(spend), np.array(benefit), budget, lambda _: np.zeros(2, bool))
    assert selected.tolist() == expected
