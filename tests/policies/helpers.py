"""Builders for the inputs of policies, with one case. A setting is a scalar or one value per item."""

from dataclasses import fields

import numpy as np

from invsim.data.calendar import Calendar
from invsim.data.demand import DemandPartition
from invsim.data.encoding import ServiceLevelMode
from invsim.policies.base import PolicyContext
from invsim.policies.parameters import InventoryParameters
from invsim.policies.review import ReviewState
from invsim.policies.review_schedule import ReviewSchedule
from tests import tables

CALENDAR = Calendar("week", 0, 100)
_UNSET = ("opening_stock", "on_hand", "launch", "price", "service_level", "cover", "reorder_point", "order_up_to")
_UNLIMITED = ("discontinued", "max_stock", "max_order", "shelf_life", "season_length")
_DEFAULTS = {
    **{field.name: 0.0 for field in fields(InventoryParameters)},
    **dict.fromkeys((*_UNSET, "reorder_quantity", "rest_after", "sell_until", "target_fill_rate"), np.nan),
    **dict.fromkeys(_UNLIMITED, np.inf),
    **dict.fromkeys(("opening_factor", "overage_multiplier", "unit_cost", "holding_cost"), 1.0),
    **dict.fromkeys(("lead_time", "order_days", "supplier_closed", "replication"), 0),
    **dict.fromkeys(("backorder", "is_single_period"), False),
    **dict.fromkeys(("plan_for_lateness", "plan_for_expiry"), True),
    "review_period": 1,
    "shortage_cost": 9.0,
    "service_level_mode": ServiceLevelMode.CRITICAL.value,
}


def build_parameters(item_count=1, **settings):
    """By default: lost sales, lead time 0, review period 1, no constraints, and a critical ratio of 0.9."""
    if "service_level" in settings:
        settings["service_level_mode"] = ServiceLevelMode.FIXED.value
    values = _DEFAULTS | settings
    return InventoryParameters(
        **{name: np.full((1, item_count), value, type(_DEFAULTS[name])) for name, value in values.items()}
    )


def build_history(sales):
    """`sales` is per period, or period x item."""
    return DemandPartition.from_sales(np.array(sales, float).reshape(len(sales), -1)).build_history()


def build_context(parameters, start=0, **inputs):
    schedule = ReviewSchedule.from_parameters(parameters, CALENDAR, range(start, start + 10), start, start)
    return PolicyContext(parameters=parameters, schedule=schedule, periods_per_year=52, **inputs)


def build_review(context, on_hand=0, due=frozendict(), is_integer=True, **overrides):
    """Return the review in the first period of `context`. `due` maps the periods until a delivery to its quantity."""
    shape, period = context.parameters.moq.shape, context.schedule.start
    slots = np.zeros((max([context.parameters.lead_time.max(), *due]) + 1, *shape))
    for delay, quantity in due.items():
        slots[(period + delay) % len(slots)] = quantity
    on_hand = np.full(shape, on_hand, float)
    defaults = {
        "period": period,
        "ids": np.array(tables.build_ids(shape[1]), object),
        "observed": np.zeros((period, shape[1])),
        "is_reviewed": np.ones(shape, bool),
        "position": on_hand + slots.sum(axis=0),
        "receipts": None,
        "has_open_orders": np.ones(shape, bool),
    }
    return ReviewState(
        parameters=context.parameters,
        schedule=context.schedule,
        is_integer=np.full(shape[1], is_integer),
        on_hand=on_hand,
        due=slots,
        **defaults | overrides,
    )
