"""The adapter for a user's ordering rule."""

import numpy as np

from invsim.arrays import FloatArray, map_arrays, view_read_only
from invsim.config.naming import get_rule_name
from invsim.errors import InputError
from invsim.policies.base import Policy, PolicyContext
from invsim.policies.review import Review, ReviewState


class CustomPolicy(Policy):
    """Calls a `Rule` on copies and read-only views of the state, and validates its result before a kernel reads it."""

    name = "custom"
    description = "follows a rule of your own"

    def __init__(self, context: PolicyContext) -> None:
        assert context.custom_rule is not None
        self._rule, self._terms = context.custom_rule, map_arrays(view_read_only, context.parameters)

    def compute_requirement(self, review: ReviewState) -> FloatArray:
        isolated = Review(
            period=review.period,
            ids=review.ids.copy(),
            observed=view_read_only(review.observed),
            on_hand=review.on_hand.copy(),
            position=review.position.copy(),
            cycle=review.cycle.copy(),
            protection=review.protection.copy(),
            terms=self._terms,
        )
        result, method = np.asarray(self._rule.need(isolated), float), f"{get_rule_name(self._rule)}.need"
        if result.shape not in (review.position.shape, review.ids.shape, ()):
            raise InputError(f"{method} returned shape {result.shape}. Return the shape of review.position.")
        requirement = np.array(np.broadcast_to(result, review.position.shape), order="C")
        if not np.isfinite(requirement[review.is_reviewed]).all():
            raise InputError(f"{method} returned NaN or infinity in period {review.period}. Return 0 to order nothing.")
        return requirement
