"""From a policy's requirement to an order: minimum stock, lot rules, limits and joint replenishment."""

from dataclasses import dataclass

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.jit import kernel
from invsim.policies.base import Policy
from invsim.policies.joint_replenishment import JointReplenishment, estimate_marginal_values
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE, round_down_to_lots, round_requirement, round_up_to_lot
from invsim.policies.parameters import InventoryParameters
from invsim.policies.review import ReviewState


@dataclass(frozen=True)
class OrderQuantities:
    """Case x item."""

    quantity: FloatArray
    supplier_share: FloatArray | None = None
    """Each line's share of its supplier's order by value; None without joint constraints."""


class OrderGenerator:
    """`supplier_index` identifies each item's supplier. The items of one supplier must be adjacent."""

    def __init__(self, policy: Policy, parameters: InventoryParameters, supplier_index: IntArray) -> None:
        self.policy, self._parameters = policy, parameters
        self._has_minimum = policy.applies_min_stock and parameters.min_stock.any()
        self._has_maximum = np.isfinite(parameters.max_order).any() or np.isfinite(parameters.max_stock).any()
        self._joint = JointReplenishment(supplier_index, parameters) if parameters.has_joint_constraints.any() else None

    def generate_order(self, review: ReviewState) -> OrderQuantities:
        is_constrained = self.policy.applies_constraints
        quantity = self._apply_constraints(review) if is_constrained else self.policy.compute_requirement(review)
        return OrderQuantities(quantity, self._joint.compute_value_shares(quantity) if self._joint else None)

    def _apply_constraints(self, review: ReviewState) -> FloatArray:
        parameters, is_integer = self._parameters, review.is_integer
        values = self.policy.compute_marginal_values(review) if self._joint else None
        requirement = self.policy.compute_requirement(review) if values is None else values.requirement
        if self._has_minimum:
            deficit = parameters.min_stock - review.position
            deficit = np.where(is_integer, np.ceil(deficit - QUANTITY_TOLERANCE), deficit)
            requirement = np.where(parameters.min_stock > 0, np.fmax(requirement, deficit), requirement)
        quantity: FloatArray = np.empty(requirement.shape)
        _round_to_lots(quantity, requirement, review.is_reviewed, is_integer, parameters.moq, parameters.case_pack)
        if not self._has_maximum and not self._joint:
            return quantity
        limit = np.minimum(parameters.max_order, parameters.max_stock - review.position)
        limit = round_down_to_lots(limit, parameters, is_integer)
        quantity = np.minimum(quantity, limit)
        if not self._joint:
            return quantity
        values = values or estimate_marginal_values(review, requirement, self.policy.is_tunable)
        return self._joint.adjust_order(quantity, limit, review, values)


@kernel
def _round_to_lots(
    quantity: FloatArray,
    requirement: FloatArray,
    is_reviewed: BoolArray,
    is_integer: BoolArray,
    moq: FloatArray,
    case_pack: FloatArray,
) -> None:
    for case in range(requirement.shape[0]):
        for item in range(requirement.shape[1]):
            index = case, item
            rounded = round_requirement(requirement[index], is_integer[item])
            lot = round_up_to_lot(rounded, moq[index], case_pack[index], is_integer[item])
            quantity[index] = lot if is_reviewed[index] & (rounded > 0) else 0.0
