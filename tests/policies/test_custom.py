"""`CustomPolicy`: validation of a rule's result, and isolation of the simulation from the rule."""

from contextlib import suppress
from dataclasses import dataclass, fields
from operator import attrgetter

import numpy as np
import pytest

from invsim.errors import InputError
from invsim.policies.custom import CustomPolicy
from invsim.policies.parameters import InventoryParameters
from invsim.policies.review import Review
from tests.policies.helpers import build_context, build_parameters, build_review
from tests.simulation.helpers import get_counters, simulate

REVIEW_ARRAYS = [
    *(field.name for field in fields(Review) if field.name not in ("period", "terms")),
    *(f"terms.{field.name}" for field in fields(InventoryParameters)),
]


@dataclass
class ConstantRule:
    result: object

    def need(self, review):
        return self.result


class MutatingRule:
    """Orders up to 8. After recording all arrays of the review, it tries to overwrite the one named `target`."""

    def __init__(self, target=None):
        self.target, self.reviews = target, []

    def need(self, review):
        self.reviews.append({name: attrgetter(name)(review).tolist() for name in REVIEW_ARRAYS})
        requirement = 8 - review.position
        if self.target:
            values = attrgetter(self.target)(review)
            with suppress(ValueError):  # A read-only array rejects the write.
                values[...] = ~values if values.dtype == bool else 77
        return requirement


def compute_requirement(result, **review_fields):
    context = build_context(build_parameters(2), custom_rule=ConstantRule(result))
    return CustomPolicy(context).compute_requirement(build_review(context, **review_fields))


@pytest.mark.parametrize(("result", "expected"), [(3, [[3, 3]]), ([1, 2], [[1, 2]]), ([[1, 2]], [[1, 2]])])
def test_result_is_broadcast_to_cases_and_items(result, expected):
    assert compute_requirement(result).tolist() == expected


@pytest.mark.parametrize(("result", "pattern"), [([1, 2, 3], r"\(3,\)"), ([1, np.nan], "NaN"), (np.inf, "infinity")])
def test_invalid_result_raises(result, pattern):
    with pytest.raises(InputError, match=rf"ConstantRule\.need.*{pattern}"):
        compute_requirement(result)


def test_nan_is_accepted_for_unreviewed_item():
    assert compute_requirement([1, np.nan], is_reviewed=np.array([[True, False]]))[0, 0] == 1


@pytest.mark.slow
@pytest.mark.parametrize("target", REVIEW_ARRAYS)
def test_writing_to_review_changes_neither_simulation_nor_later_reviews(target):
    def simulate_rule(rule):
        trace, state = simulate([4, 3, 6, 0, 2], CustomPolicy, rule, lead_time=1, opening_stock=5, moq=2)
        return trace, get_counters(state), rule.reviews

    np.testing.assert_equal(simulate_rule(MutatingRule(target)), simulate_rule(MutatingRule()))
