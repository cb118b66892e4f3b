"""Each policy class at one review, against hand calculations."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pytest

from invsim.config.keywords import RuleName
from invsim.config.plan_settings import POLICY_NAMES
from invsim.config.scenario import build_scenario
from invsim.data.dataset import OrderLines
from invsim.errors import InputError
from invsim.forecasting.distributions.sampling import DemandPaths
from invsim.forecasting.fitting import split_into_tiles
from invsim.forecasting.rolling_forecast import RollingForecast
from invsim.policies.classical import (
    MinMaxPolicy,
    NoOrderPolicy,
    NormalBaseStockPolicy,
    PeriodsOfSupplyPolicy,
    RecordedPolicy,
)
from invsim.policies.custom import CustomPolicy
from invsim.policies.perfect_foresight import PerfectForesightPolicy
from invsim.policies.perishables import CumulativeReceipts
from invsim.policies.registry import POLICIES, get_policy
from invsim.policies.sample_based import NewsvendorPolicy, SamplePathPolicy
from invsim.policies.validation import ItemValidator
from tests.policies.helpers import build_context, build_history, build_parameters, build_review

ONE_TO_TEN = np.arange(1, 11)[:, None]


@dataclass
class FixedModel:
    """Forecasts `steps` from every origin."""

    steps: list[float]

    def predict(self, history, origins, horizon):
        return np.tile(np.array(self.steps[:horizon], float)[:, None], (len(origins), 1, len(history.items)))


@dataclass
class FixedSampler:
    """Returns `demand` (path x period) as equally likely paths for every item."""

    demand: np.ndarray

    def draw_paths(self, origin, items, lead_time, review_period):
        totals = np.pad(self.demand, ((0, 0), (1, 0))).cumsum(axis=1).T
        cumulative = totals[[*range(lead_time + 1), lead_time + review_period]]
        return DemandPaths(np.array([cumulative] * len(items), np.float32, order="C"), np.ones(len(self.demand), "f4"))


def build_forecast_context(sales, steps, **settings):
    """Return the context for a review in the period after `sales`."""
    model, start = FixedModel(steps), len(sales)
    forecast = RollingForecast(
        model, model, build_history(sales), np.array([start]), len(steps), error_window=52, periods_per_year=52
    )
    return build_context(build_parameters(**settings), start, forecast=forecast)


def build_path_policy(demand, policy_class=SamplePathPolicy, **settings):
    context = build_context(build_parameters(**settings))
    return policy_class(context, split_into_tiles(FixedSampler(np.array(demand)))), context


class TestRegistry:
    def test_names_match_rule_setting(self):
        assert set(POLICIES) == set(POLICY_NAMES) == set(get_args(RuleName.__value__))

    @pytest.mark.parametrize("name", POLICIES)
    def test_validated_rule_selects_policy_of_same_name(self, name):
        assert get_policy(build_scenario(("", {"rule": name})).rule).name == name

    def test_custom_policy_is_selected_by_object_and_not_by_name(self):
        assert get_policy(object()) is CustomPolicy
        with pytest.raises(InputError, match=r"rule.*custom"):
            build_scenario(("", {"rule": CustomPolicy.name}))


class TestClassicalPolicies:
    def test_min_max_orders_at_or_below_reorder_point(self):
        context = build_context(build_parameters(3, reorder_point=4, order_up_to=10))
        review = build_review(context, on_hand=[1, 3, 4], due={1: 1})
        assert MinMaxPolicy(context).compute_requirement(review).tolist() == [[8, 6, 0]]

    @pytest.mark.parametrize(
        ("policy_class", "settings", "pattern"),
        [
            (MinMaxPolicy, {"order_up_to": [5, np.nan]}, "order_up_to.*i1"),
            (MinMaxPolicy, {"order_up_to": 5, "reorder_point": [5, 6]}, "reorder_point.*6.*i1"),
            (PeriodsOfSupplyPolicy, {"cover": [2, np.nan]}, "cover.*i1"),
        ],
    )
    def test_invalid_parameters_raise(self, policy_class, settings, pattern):
        validator = ItemValidator(np.array(["i0", "i1"], object), "")
        with pytest.raises(InputError, match=pattern):
            policy_class.validate_parameters(build_parameters(2, **settings).select_items(0), validator)

    def test_cover_prorates_fractional_period(self):
        context = build_forecast_context([1], [10, 20, 40], cover=2.5)
        assert PeriodsOfSupplyPolicy(context).compute_requirement(build_review(context, 5)).item() == 10 + 20 + 20 - 5

    @pytest.mark.parametrize(("lead_time_sd", "demand_sd"), [(0, 6), (0.8, 10)])
    def test_normal_adds_z_times_sd_of_protection_demand(self, lead_time_sd, demand_sd):
        # The RMSE is 3 and the protection interval 4, so the variance is 4 x 3^2 + (10 x lead_time_sd)^2.
        settings = {"lead_time": 3, "lead_time_sd": lead_time_sd, "service_level": 0.95}
        context = build_forecast_context([7, 13, 7, 13, 7], [10] * 4, **settings)
        requirement = NormalBaseStockPolicy(context).compute_requirement(build_review(context, 5))
        assert requirement.item() == pytest.approx(40 + 1.644854 * demand_sd - 5)

    def test_recorded_sums_lines_of_review_period(self):
        orders = OrderLines(np.array([0, 0, 0, 1]), np.array([1, 2, 2, 3]), np.array([9, 4, 2.5, 7]))
        context = build_context(build_parameters(2), start=2, recorded_orders=orders)
        policy = RecordedPolicy(context)
        requirements = [policy.compute_requirement(build_review(context, period=period)) for period in (2, 3, 4)]
        assert np.concatenate(requirements).tolist() == [[6.5, 0], [0, 7], [0, 0]]

    def test_never_requires_nothing(self):
        context = build_context(build_parameters())
        assert NoOrderPolicy(context).compute_requirement(build_review(context)).item() == 0


class TestSampleBasedPolicies:
    @pytest.mark.parametrize("policy_class", [SamplePathPolicy, NewsvendorPolicy])
    @pytest.mark.parametrize(("on_hand", "expected"), [(0, 9), (4, 5), (12, 0)])
    def test_requirement_is_critical_quantile_less_position(self, policy_class, on_hand, expected):
        policy, context = build_path_policy(ONE_TO_TEN, policy_class)
        assert policy.compute_requirement(build_review(context, on_hand)).item() == expected

    def test_fractional_requirement_is_not_rounded(self):
        policy, context = build_path_policy(ONE_TO_TEN / 8, service_level=0.3)
        assert policy.compute_requirement(build_review(context, 0.125, is_integer=False)).item() == 0.25

    def test_unreviewed_item_requires_nothing(self):
        policy, context = build_path_policy(ONE_TO_TEN, item_count=2)
        review = build_review(context, is_reviewed=np.array([[False, True]]))
        assert policy.compute_requirement(review).tolist() == [[0, 9]]

    @pytest.mark.parametrize(
        ("policy_class", "backorder", "expected"),
        [(SamplePathPolicy, False, 3), (SamplePathPolicy, True, 8), (NewsvendorPolicy, False, 8)],
    )
    def test_only_paths_excludes_sales_lost_in_lead_time(self, policy_class, backorder, expected):
        # Total demand is 14 and the position 6. Under lost sales, 5 of the first period's 7 units are lost.
        policy, context = build_path_policy([[7, 2, 5]], policy_class, lead_time=2, backorder=backorder)
        assert policy.compute_requirement(build_review(context, 2, due={1: 4})).item() == expected

    def test_later_open_order_covers_only_demand_after_its_arrival(self):
        policy, context = build_path_policy([[10] * 5], lead_time=1, review_period=4)
        assert policy.compute_requirement(build_review(context, due={3: 200})).item() == 20

    @pytest.mark.parametrize(("shelf_life", "expected"), [(2, 3), (3, 0)])
    def test_stock_that_expires_before_arrival_is_excluded(self, shelf_life, expected):
        policy, context = build_path_policy([[3, 3, 3]], lead_time=2, shelf_life=shelf_life)
        review = build_review(context, 50, receipts=CumulativeReceipts(np.full((4, 1, 1), 50.0), 0))
        assert policy.compute_requirement(review).item() == expected

    def test_order_cost_gives_economic_order_quantity(self):
        # sqrt(2 x 80 x 10 / 1) = 40
        policy, context = build_path_policy([[10]], order_cost=80, shortage_cost=50)
        assert policy.compute_requirement(build_review(context)).item() == 40

    @pytest.mark.parametrize(("shortage_cost", "expected"), [(5, 0), (500, 100)])
    def test_moq_lot_is_ordered_only_if_shortage_costs_more_than_holding(self, shortage_cost, expected):
        policy, context = build_path_policy([[10]], moq=100, shortage_cost=shortage_cost)
        assert policy.compute_requirement(build_review(context, 9)).item() == expected

    def test_shortage_risk_is_tail_probability_and_expected_excess(self):
        policy, context = build_path_policy(ONE_TO_TEN)
        probability, units = policy.compute_shortage_risk(build_review(context, 2), np.reshape([0.0, 5, 8], (3, 1, 1)))
        assert probability.ravel().tolist() == pytest.approx([0.8, 0.3, 0])
        assert units.ravel().tolist() == pytest.approx([3.6, 0.6, 0])

    def test_marginal_values(self):
        # Ordering 1 unit saves a shortage cost of 18 with probability 0.2, and costs 2 to hold with probability 0.8.
        policy, context = build_path_policy(ONE_TO_TEN, item_count=2, holding_cost=2, shortage_cost=18)
        values = policy.compute_marginal_values(build_review(context, [8, 12]))
        assert values.requirement.tolist() == [[1, 0]]
        assert values.deficit.tolist() == [[1, -3]]
        assert values.cycle_demand.tolist() == [[5.5, 5.5]]
        assert values.saving[0] == pytest.approx([2, 0])
        assert values.life is None


@pytest.mark.parametrize(
    ("demand", "settings", "expected"),
    [
        ([10, 5, 7], {}, 10),
        ([10, 5, 7], {"review_period": 2}, 15),
        ([10, 5, 7], {"lead_time": 1}, 5),
        ([10, 5, 7], {"lead_time": 1, "backorder": True}, 15),
        # The cost per period is 12 / 1 for a lot of 10, (12 + 5) / 4 for 15, and (12 + 85) / 5 for 35.
        ([10, 5, 0, 0, 20, 1], {"order_cost": 12}, 15),
        # Losing the first unit costs 9, and holding the other 9 units of its lot for three periods costs 27.
        ([1, 0, 0, 9, 1, 0], {"moq": 10}, 0),
    ],
)
def test_perfect_foresight_orders_actual_demand(demand, settings, expected):
    context = build_context(build_parameters(**settings), actual_demand=np.array(demand, float)[:, None])
    assert PerfectForesightPolicy(context).compute_requirement(build_review(context)).item() == expected
