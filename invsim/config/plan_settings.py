"""Settings for supply, costs and the ordering policy: those that a plan or a what-if may override."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, PlainValidator

from invsim.config.days import DaySetField
from invsim.config.types import (
    Amount,
    Duration,
    Fraction,
    IgnoreCase,
    Number,
    PeriodLabel,
    PositiveSpan,
    Rate,
    ServiceLevel,
    SettingsGroup,
    Share,
    Span,
    define_setting,
)
from invsim.errors import format_suggestion

POLICY_NAMES = ("paths", "newsvendor", "normal", "cover", "min_max", "recorded", "perfect_foresight", "never")


def _parse_rule(value: Any) -> Any:
    if callable(getattr(value, "need", None)):
        return value
    if (name := str(value).strip().lower().replace("-", "_")) in POLICY_NAMES:
        return name
    raise ValueError(f"expected one of {', '.join(POLICY_NAMES)}.{format_suggestion(name, POLICY_NAMES)}")


def _validate_margin(margin: float) -> float:
    if margin >= 1:
        raise ValueError('expected a share of the price below 1, such as 0.3 or "30%"')
    return margin


class SupplySettings(SettingsGroup):
    """Supply and stock"""

    lead_time: Span = define_setting(
        Duration(1), 'Periods from order to shelf, or text such as "14 days" (rounded up).'
    )
    review_period: PositiveSpan = define_setting(Duration(1), "Periods between reviews; the first is at start.")
    moq: Amount = define_setting(0.0, "The least that can be ordered.")
    case_pack: Amount | None = define_setting(
        None, "Orders are a multiple of this.", fallback="1, or none for an item sold in fractions"
    )
    shortage: Annotated[Literal["lost", "backorder"], IgnoreCase] = define_setting(
        "lost", 'What happens to demand that finds no stock: "lost" or "backorder".'
    )
    opening_stock: Number | None = define_setting(
        None,
        "On hand at start, before arrivals. Below zero it is a backlog.",
        fallback="the current plan's order_up_to, else mean earlier demand x the protection interval",
    )
    on_hand: Number | None = define_setting(None, "Today's stock, for invsim order.")
    on_order: Amount | None = define_setting(None, "Today's total on order, if there are no open_orders.")
    launch: PeriodLabel | None = define_setting(
        None, "When a new item can first be ordered.", fallback="after its first sale"
    )
    discontinued: PeriodLabel | None = define_setting(None, "Nothing is ordered after this period.")
    sell_until: PeriodLabel | None = define_setting(
        None,
        "The last period in which the item is sold. Its last order covers the demand until then.",
        fallback="for a discontinued item, the end of the replay",
    )


class CostSettings(SettingsGroup):
    """Money"""

    unit_cost: Amount | None = define_setting(None, "What one unit costs to buy.", fallback="from price")
    price: Amount | None = define_setting(None, "What one unit sells for.", fallback="from unit_cost")
    margin: Annotated[Rate, AfterValidator(_validate_margin)] = define_setting(
        0.3, "Share of the price that is profit; supplies a missing unit_cost or price."
    )
    holding_rate: Rate = define_setting(0.25, "Yearly cost of holding stock, as a share of unit_cost.")
    holding_cost: Amount | None = define_setting(
        None, "Cost per unit on hand at the end of a period.", fallback="holding_rate x unit_cost"
    )
    shortage_cost: Amount | None = define_setting(
        None,
        "Cost per unit lost; under backorders, per unit per period.",
        fallback="price - unit_cost; under backorders, a cost_ratio of 19",
    )
    cost_ratio: Amount | None = define_setting(
        None, "shortage_cost as a multiple of the base scenario's holding_cost x review_period."
    )
    order_cost: Amount = define_setting(0.0, "Cost per order line.")


class ConstraintSettings(SettingsGroup):
    """Limits and supplier terms"""

    min_stock: Amount = define_setting(0.0, "The position is kept at or above this, whatever the rule says.")
    max_stock: Amount | None = define_setting(None, "No order takes the position above this.")
    max_order: Amount | None = define_setting(None, "The most that one order line may hold.")
    order_days: DaySetField | None = define_setting(
        None, 'Weekdays or dates on which orders go out, such as "mon thu", in place of review_period.'
    )
    supplier_closed: DaySetField | None = define_setting(
        None, 'Days on which no order can be placed, such as "2025-01-27..2025-02-09".'
    )
    supplier_min_value: Amount = define_setting(0.0, "The least value, at cost, of a whole order to a supplier.")
    supplier_min_units: Amount = define_setting(0.0, "The least number of units in a whole order to a supplier.")
    supplier_order_cost: Amount = define_setting(0.0, "Cost per order to a supplier, shared by its lines.")


class SupplyRiskSettings(SettingsGroup):
    """Late supply and shelf life"""

    lead_time_sd: Span = define_setting(Duration(0), "Standard deviation of the lead time.")
    short_chance: Fraction = define_setting(0.0, "The chance that a delivery is short.")
    short_share: Fraction = define_setting(0.5, "The share of a short delivery that is missing.")
    rest_after: PositiveSpan | None = define_setting(
        None, "How much later the rest of a short delivery comes.", fallback="it never does"
    )
    plan_for_lateness: bool = define_setting(True, "Whether the rule allows for late and short deliveries.")
    shelf_life: PositiveSpan | None = define_setting(
        None, "Periods in which a unit can be sold, that of its arrival included (rounded down)."
    )
    salvage_value: Amount = define_setting(0.0, "What an expired unit still fetches.")
    write_off_rate: Fraction = define_setting(
        0.0, "Share of its cost that is lost on stock still left of a discontinued item."
    )
    plan_for_expiry: bool = define_setting(True, "Whether the rule allows for the shelf life.")
    single_purchase: PositiveSpan | None = define_setting(
        None, "Buy once for a season of this length; what is left then fetches salvage_value."
    )


class PolicySettings(SettingsGroup):
    """Ordering rule"""

    rule: Annotated[Any, PlainValidator(_parse_rule)] = define_setting(
        "paths", f"How much to order: {', '.join(POLICY_NAMES)}."
    )
    service_level: ServiceLevel = define_setting(
        "auto", 'The quantile to order for, "critical" (from the costs) or "auto" (tuned on the periods before start).'
    )
    target_fill_rate: Share | None = define_setting(
        None, 'Makes "auto" seek the least stock that reaches this fill rate, not the least cost.'
    )
    uncertainty: Annotated[Literal["auto", "model", "errors"], IgnoreCase] = define_setting(
        "auto",
        'Imported quantiles or samples: as given ("model"), not at all ("errors"), or as far as they proved useful.',
    )
    cover: Span | None = define_setting(None, 'For rule "cover": periods of forecast to order up to.')
    reorder_point: Number | None = define_setting(
        None, 'For rule "min_max": order when the position is at or below this.', fallback="order_up_to"
    )
    order_up_to: Amount | None = define_setting(None, 'For rule "min_max": the position to order up to.')
    reorder_quantity: Amount | None = define_setting(
        None, 'For rule "min_max", in place of order_up_to: order multiples of this, to above reorder_point.'
    )


class PlanSettings(PolicySettings, SupplyRiskSettings, ConstraintSettings, CostSettings, SupplySettings):
    """The settings that may differ between plans."""


PLAN_GROUPS = (SupplySettings, CostSettings, PolicySettings, ConstraintSettings, SupplyRiskSettings)
