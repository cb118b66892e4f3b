"""The interface of a replenishment policy."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.dataset import OrderLines
from invsim.data.encoding import ServiceLevelMode
from invsim.forecasting.fitting import FittedModel
from invsim.forecasting.rolling_forecast import RollingForecast
from invsim.policies.joint_replenishment import MarginalValues
from invsim.policies.overage import SERVICE_LEVEL_GRID, apply_overage_multiplier, compute_grid_multipliers
from invsim.policies.parameters import InventoryParameters
from invsim.policies.review import ReviewState, Rule
from invsim.policies.review_schedule import ReviewSchedule
from invsim.policies.validation import ItemValidator


@dataclass(frozen=True, kw_only=True)
class PolicyContext:
    """The inputs from which a policy is instantiated for one block of cases and items."""

    parameters: InventoryParameters
    schedule: ReviewSchedule
    periods_per_year: float
    model: FittedModel | None = None
    forecast: RollingForecast | None = None
    """Set, as is `model`, where the policy `requires_forecast`."""
    actual_demand: FloatArray | None = None
    """Period x item, up to the end of the simulation. Set only where the policy `uses_hindsight`."""
    recorded_orders: OrderLines | None = None
    custom_rule: Rule | None = None


class Policy(ABC):
    """The class describes a value of the setting `rule`. An instance orders for one block, in period order."""

    name: ClassVar[str]
    description: ClassVar[str]
    """Completes "The plan ..." in the report. `{model}` is replaced by the model's name."""
    requires_forecast: ClassVar[bool] = False
    requires_paths: ClassVar[bool] = False
    is_tunable: ClassVar[bool] = False
    """Whether `service_level` applies."""
    uses_hindsight: ClassVar[bool] = False
    """Whether the policy can only replay the past, and so cannot produce today's orders."""
    applies_min_stock: ClassVar[bool] = True
    applies_constraints: ClassVar[bool] = True
    """Whether the review schedule, lot rules, limits and supplier minimums apply to the requirement."""

    def __init__(self, context: PolicyContext) -> None:
        self._context = context

    @abstractmethod
    def compute_requirement(self, review: ReviewState) -> FloatArray:
        """Return the units required per case and item, before lot rules and limits."""

    def compute_marginal_values(self, review: ReviewState) -> MarginalValues | None:
        """Return the values by which a supplier's order is topped up or postponed; None if the policy has none."""
        return None

    @classmethod  # noqa: B027
    def validate_parameters(cls, parameters: InventoryParameters, validator: ItemValidator) -> None:
        """Raise `InputError` if a setting that the policy requires is missing or invalid."""

    @classmethod
    def get_forecast_steps(cls, parameters: InventoryParameters, protection: IntArray) -> FloatArray | IntArray:
        """Return the number of forecast steps that a review with the given `protection` interval reads."""
        return protection

    @classmethod
    def build_trade_off_parameters(cls, parameters: InventoryParameters) -> list[InventoryParameters]:
        """Return variations of `parameters` with less and more stock: the other points of the trade-off curve."""
        if not cls.is_tunable:
            return []
        if parameters.has_fixed_level.mean() > 0.5:
            fixed = parameters.override(service_level_mode=ServiceLevelMode.FIXED)
            return [fixed.override(service_level=level) for level in SERVICE_LEVEL_GRID]
        tuned = parameters.override(service_level=np.nan, service_level_mode=ServiceLevelMode.AUTO)
        return [apply_overage_multiplier(tuned, multiplier) for multiplier in compute_grid_multipliers(parameters)]
