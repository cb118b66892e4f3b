"""`OrderGenerator` and `JointReplenishment`, against hand calculations."""

import numpy as np
import pytest

from invsim.policies.base import Policy
from invsim.policies.joint_replenishment import JointReplenishment, MarginalValues, estimate_marginal_values
from invsim.policies.order_generation import OrderGenerator
from tests.policies.helpers import build_context, build_parameters, build_review


class ConstantPolicy(Policy):
    def __init__(self, requirement, **flags):
        self.requirement = requirement
        vars(self).update(flags)

    def compute_requirement(self, review):
        return np.full(review.position.shape, self.requirement, float)


def generate_quantity(policy, settings, **review_fields):
    context = build_context(build_parameters(**settings))
    generator = OrderGenerator(policy, context.parameters, np.array([0]))
    return generator.generate_order(build_review(context, **review_fields)).quantity.item()


def adjust_order(quantity, deficit, cycle_demand, saving=np.inf, limit=np.inf, **settings):
    """Return the adjusted `quantity` for items of one supplier, each with a position of 0."""
    context = build_context(build_parameters(len(quantity), **settings))
    quantity, limit, *estimates = (
        np.full((1, len(quantity)), values, float) for values in (quantity, limit, deficit, cycle_demand, saving)
    )
    joint = JointReplenishment(np.zeros(quantity.size, int), context.parameters)
    return joint.adjust_order(
        quantity, limit, build_review(context), MarginalValues(quantity, *estimates, *np.zeros((2, *quantity.shape)))
    )[0].tolist()


class TestOrderGenerator:
    @pytest.mark.parametrize(("requirement", "expected"), [(-4, 0), (0.49, 0), (0.5, 24), (24, 24), (25, 36)])
    def test_quantity_rounds_up_to_moq_and_case_pack(self, requirement, expected):
        assert generate_quantity(ConstantPolicy(requirement), {"moq": 20, "case_pack": 12}) == expected

    @pytest.mark.parametrize(
        ("is_integer", "case_pack", "expected"), [(True, 0, 2), (False, 0, 2.3), (False, 0.25, 2.5)]
    )
    def test_only_integer_items_round_to_units(self, is_integer, case_pack, expected):
        assert generate_quantity(ConstantPolicy(2.3), {"case_pack": case_pack}, is_integer=is_integer) == expected

    @pytest.mark.parametrize(
        ("requirement", "settings", "expected"),
        [
            (0, {"min_stock": 7.2}, 3),
            (9, {"min_stock": 7.2}, 9),
            (0, {"min_stock": 7.2, "moq": 10}, 10),
            (25, {"max_order": 14, "case_pack": 4}, 12),
            (25, {"max_order": 0}, 0),
            (25, {"max_stock": 16}, 11),
            (25, {"max_stock": 16, "moq": 12}, 0),
            (25, {"max_stock": 3}, 0),
        ],
    )
    def test_limits_apply_to_position_of_five(self, requirement, settings, expected):
        assert generate_quantity(ConstantPolicy(requirement), settings, on_hand=2, due={1: 3}) == expected

    def test_unreviewed_item_is_not_ordered(self):
        assert generate_quantity(ConstantPolicy(5), {"min_stock": 9}, is_reviewed=np.array([[False]])) == 0

    def test_policy_flags_disable_min_stock_and_constraints(self):
        assert generate_quantity(ConstantPolicy(0, applies_min_stock=False), {"min_stock": 9}) == 0
        assert generate_quantity(ConstantPolicy(2.5, applies_constraints=False), {"moq": 9, "max_order": 1}) == 2.5

    def test_supplier_share_is_by_value_within_supplier(self):
        context = build_context(build_parameters(3, unit_cost=[1, 3, 2], supplier_order_cost=40))
        generator = OrderGenerator(ConstantPolicy(5), context.parameters, np.array([4, 4, 7]))
        order = generator.generate_order(build_review(context))
        assert order.quantity.tolist() == [[5, 5, 5]]
        assert order.supplier_share.tolist() == [[0.25, 0.75, 1]]


class TestJointReplenishment:
    @pytest.mark.parametrize(
        ("quantity", "expected"), [([4, 2, 5], [False, False]), ([3, 2, 5], [True, False]), ([4, 2, 4], [False, True])]
    )
    def test_minimum_value_and_units_apply_per_supplier(self, quantity, expected):
        minimums = {"supplier_min_value": [10, 0, 0], "supplier_min_units": [0, 0, 5]}
        joint = JointReplenishment(np.array([0, 0, 1]), build_parameters(3, unit_cost=[1, 3, 1], **minimums))
        assert joint.is_below_minimum(np.array([quantity], float)).tolist() == [expected]

    def test_order_that_meets_minimum_is_unchanged(self):
        assert adjust_order([10, 0], [10, -1], [10, 5], saving=0, supplier_min_units=10) == [10, 0]

    def test_top_up_adds_same_number_of_cycles_to_each_item(self):
        # Two extra cycles give 10 + 20, -1 + 2 and nothing for the item with a surplus of 190.
        assert adjust_order([10, 0, 0], [10, -1, -190], [10, 1, 10], supplier_min_units=31) == [30, 1, 0]

    def test_top_up_respects_limit(self):
        assert adjust_order([10, 0], [10, 0], [10, 10], limit=[12, 99], supplier_min_units=30) == [12, 18]

    def test_order_is_postponed_if_limit_prevents_minimum(self):
        assert adjust_order([10], [10], [10], limit=12, supplier_min_units=30) == [0]

    def test_no_order_is_created_without_requirement(self):
        assert adjust_order([0], [-1], [10], supplier_min_units=30) == [0]

    @pytest.mark.parametrize(
        ("saving", "min_stock", "expected"), [(36, 0, [28, 12]), (34, 0, [0, 0]), (34, 1, [28, 12])]
    )
    def test_economic_cycle_is_ordered_if_saving_exceeds_cost_or_stock_is_low(self, saving, min_stock, expected):
        # The cycle is sqrt(2 x 80 / 10) = 4 periods, which costs 80 / 4 + 10 x 3 / 2 = 35 per period.
        settings = {"supplier_order_cost": 80, "min_stock": min_stock}
        assert adjust_order([7, 3], [7, 3], [7, 3], saving=saving / 2, **settings) == expected

    def test_estimated_values_use_mean_observed_demand(self):
        context = build_context(build_parameters(3, lead_time=1, review_period=2, reorder_point=20), start=3)
        review = build_review(context, [8, 9, 25], observed=np.tile([[np.nan], [2], [4]], 3))
        values = estimate_marginal_values(review, np.array([[5.0, 5, 0]]), policy_has_level=False)
        assert values.cycle_demand.tolist() == [[6, 6, 6]]
        assert values.deficit.tolist() == [[5, 5, -5]]
        # Only the first position is below the 9 units of demand in the protection interval.
        assert values.saving.tolist() == [[np.inf, 0, 0]]
