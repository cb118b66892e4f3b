"""Resolve layered settings to per-item parameters. Precedence: what-if, plan, item, supplier, scenario, default."""

from collections.abc import Mapping
from dataclasses import fields
from functools import reduce
from typing import Any

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio, fill_missing
from invsim.config.overrides import RelativeOverride
from invsim.config.per_item import PER_ITEM_SETTINGS
from invsim.config.scenario import Scenario
from invsim.data.dataset import Dataset
from invsim.data.encoding import ServiceLevelMode, encode_setting
from invsim.errors import InputError, format_suggestion
from invsim.forecasting.fitting import DistributionMode
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE
from invsim.policies.parameters import InventoryParameters
from invsim.policies.validation import ItemValidator
from invsim.study import prices
from invsim.study.prices import SettingValues

type Overrides = Mapping[str, Any]
"""Setting name to a validated value or a `RelativeOverride`."""

_ALTERNATIVES = frozendict(
    cost_ratio="shortage_cost",
    shortage_cost="cost_ratio",
    order_up_to="reorder_quantity",
    reorder_quantity="order_up_to",
)
_NEUTRAL_VALUES = frozendict(opening_factor=np.ones(1), opening_step=np.zeros(1), overage_multiplier=np.ones(1))
_SUPPLIER_SETTINGS = frozenset({"supplier_order_cost", "supplier_min_value", "supplier_min_units"})
_DERIVED_COSTS = ("holding_cost", "shortage_cost", "cost_ratio")
_UNBOUNDED_IF_MISSING = ("discontinued", "max_order", "max_stock", "shelf_life")


class ParameterResolver:
    """Applies overrides to a scenario's settings for the items of a dataset. Immutable after construction."""

    def __init__(self, scenario: Scenario, dataset: Dataset) -> None:
        self.scenario, self.dataset = scenario, dataset
        values = self._encode({name: getattr(scenario, name) for name in PER_ITEM_SETTINGS}) | dict(_NEUTRAL_VALUES)
        item_layers = self._encode_suppliers(), self._get_item_columns()
        self._values = reduce(_overlay, item_layers, values)
        self.item_values = reduce(_overlay, item_layers, dict.fromkeys(values, np.full(1, np.nan)))
        """The values that each item has from its own row or from its supplier."""
        priced = prices.fill_prices(self._values, dataset.calendar.periods_per_year)
        self._base_overage = priced["holding_cost"] * self._resolve_review_period(priced)
        self.base = self.resolve_parameters()
        self.overridden_settings = frozenset(scenario.what_if).union(*scenario.plans.values())
        self.has_prices = prices.has_prices(self._values) or bool(self.overridden_settings & {"unit_cost", "price"})
        self.base_has_money = prices.has_money(self._values)
        overrides_costs = bool(self.overridden_settings & {"holding_cost", "shortage_cost"})
        self.uses_cost_points = not (self.base_has_money or self.has_prices or overrides_costs)

    def resolve_parameters(self, *layers: Overrides, location: str = "") -> InventoryParameters:
        """Return the validated parameters of the base scenario with each of `layers` applied in order."""
        values: dict[str, Any] = self._derive_costs(self.apply_overrides(*layers, location=location))
        season = _round_down(values["single_purchase"])
        mode, target = values["service_level_mode"].astype(np.int8), self.get_plan_setting("target_fill_rate", *layers)
        values["target_fill_rate"] = np.where(mode == ServiceLevelMode.AUTO, target or np.nan, np.nan)
        # A single season offers no history to tune on, and no stock carries into it or out of it.
        mode = np.where((season > 0) & (mode == ServiceLevelMode.AUTO), np.int8(ServiceLevelMode.CRITICAL), mode)
        values |= {name: fill_missing(values[name], np.inf) for name in _UNBOUNDED_IF_MISSING}
        values |= {name: fill_missing(values[name], 0).astype(np.int64) for name in ("order_days", "supplier_closed")}
        values |= {name: values[name] > 0 for name in ("plan_for_lateness", "plan_for_expiry")}
        values |= {
            "lead_time": _round_up(values["lead_time"]).astype(np.int64),
            "review_period": self._resolve_review_period(values),
            "discontinued": np.fmin(values["discontinued"], values["sell_until"] - _round_up(values["lead_time"])),
            "rest_after": _round_up(values["rest_after"]),
            "shelf_life": np.fmin(_round_down(values["shelf_life"]), season),
            "is_single_period": season > 0,
            "season_length": fill_missing(season, np.inf),
            "backorder": values["shortage"] > 0,
            "case_pack": fill_missing(values["case_pack"], 0.0),
            "reorder_point": fill_missing(values["reorder_point"], values["order_up_to"]),
            "replication": np.zeros(1, np.int64),
            "service_level": np.where(mode == ServiceLevelMode.FIXED, values["service_level"], np.nan),
            "service_level_mode": mode,
            "distribution_mode": _resolve_distribution_mode(self.get_plan_setting("uncertainty", *layers), mode),
            "opening_stock": np.where(season > 0, fill_missing(values["opening_stock"], 0), values["opening_stock"]),
        }
        arrays = (np.broadcast_to(values[field.name], self.dataset.ids.shape) for field in fields(InventoryParameters))
        parameters = InventoryParameters(*arrays)
        ItemValidator(self.dataset.ids, location).validate_parameters(parameters)
        return parameters

    def apply_overrides(self, *layers: Overrides, location: str = "") -> SettingValues:
        """Return the settings as given, with each of `layers` applied in order and no default derived."""
        values = self._values
        for layer in layers:
            # A relative cost applies to the cost that results from the other overrides of its layer.
            deferred = {name: layer[name] for name in _DERIVED_COSTS if isinstance(layer.get(name), RelativeOverride)}
            for part in ({name: value for name, value in layer.items() if name not in deferred}, deferred):
                values = self._apply_layer(part, values, location)
        return values

    def get_plan_setting(self, name: str, *layers: Overrides) -> Any:
        """Return the value of a setting that cannot differ between items."""
        return next((layer[name] for layer in reversed(layers) if name in layer), getattr(self.scenario, name))

    def is_shortage_cost_assumed(self, *layers: Overrides) -> bool:
        """Return whether it is a default for at least a quarter of the items. A multiple of a default is one too."""
        return bool(prices.is_shortage_cost_assumed(self.apply_overrides(*map(drop_relative, layers))).mean() >= 0.25)

    def _encode(self, settings: Overrides, location: str = "") -> SettingValues:
        calendar, numbers = self.dataset.calendar, dict[str, float]()
        for name, value in settings.items():
            numbers[name] = np.nan if value is None else encode_setting(name, value, calendar, location)
            if name == "service_level":
                numbers["service_level_mode"] = ServiceLevelMode.from_setting(value)
        return {name: np.array([number], float) for name, number in numbers.items()}

    def _encode_suppliers(self) -> SettingValues:
        item_suppliers, columns = self.dataset.item_attributes.get("supplier"), dict[str, FloatArray]()
        for supplier, settings in self.scenario.suppliers.items():
            location = f'supplier "{supplier}"'
            if item_suppliers is None:
                raise InputError(f"{location}: no item names a supplier. Add a supplier column to the items table.")
            if supplier not in item_suppliers:
                suggestion = format_suggestion(supplier, set(item_suppliers))
                raise InputError(f"{location}: no item has this supplier.{suggestion}")
            for name, value in self._encode(settings, location).items():
                columns.setdefault(name, np.full(len(item_suppliers), np.nan))[item_suppliers == supplier] = value
        return columns

    def _get_item_columns(self) -> SettingValues:
        """Return the items table's settings, with each supplier setting extended to all items of its supplier."""
        columns = dict(self.dataset.item_parameters)
        for name in columns.keys() & _SUPPLIER_SETTINGS:
            supplier_index, maximum = self.dataset.encode_attribute("supplier"), np.full(len(columns[name]), np.nan)
            np.fmax.at(maximum, supplier_index, columns[name])
            columns[name] = maximum[supplier_index]
        return columns

    def _resolve_review_period(self, values: SettingValues) -> IntArray:
        """Return the season of a single purchase, else the mean gap between order days, else `review_period`."""
        day_set = fill_missing(values["order_days"], 0).astype(int)
        periods = np.where(day_set > 0, self.dataset.calendar.compute_mean_day_gaps()[day_set], values["review_period"])
        return _round_up(fill_missing(_round_down(values["single_purchase"]), periods)).astype(np.int64)

    def _apply_layer(self, layer: Overrides, values: SettingValues, location: str) -> SettingValues:
        updates: SettingValues = {}
        for name, value in layer.items():
            if isinstance(value, RelativeOverride):
                updates |= self._resolve_relative(name, value, values, location)
            elif name in PER_ITEM_SETTINGS:
                updates |= self._encode({name: value}, location)
        values = _overlay(values, updates)
        if "review_period" in updates and "order_days" not in updates:
            values["order_days"] = np.full(1, np.nan)
        return values

    def _resolve_relative(
        self, name: str, change: RelativeOverride, values: SettingValues, location: str
    ) -> SettingValues:
        step = change.sign * self._encode({name: change.step}, location)[name]
        if change.factor == 1 and not step.any():
            return {}
        if name == "opening_stock":
            return {"opening_factor": np.array([change.factor]), "opening_step": step}
        current = self._derive_costs(values)[name]
        if name == "review_period":
            current = np.where(values["order_days"] > 0, self._resolve_review_period(values), current)
        elif name in ("reorder_point", "case_pack"):
            current = fill_missing(current, values["order_up_to"] if name == "reorder_point" else 1.0)
        value = current * change.factor + step
        is_invalid = (value < 0) & (name not in ("on_hand", "reorder_point")) | (value >= 1) & (name == "margin")
        is_invalid |= (value > 1) & (name in ("short_chance", "short_share", "write_off_rate"))
        validator = ItemValidator(self.dataset.ids, location)
        validator.reject_items(is_invalid, f'{name} after "{change.text}"', value, "Make a smaller change.")
        return {name: value}

    def _derive_costs(self, values: SettingValues) -> SettingValues:
        values = prices.fill_prices(values, self.dataset.calendar.periods_per_year)
        shortage_cost = prices.compute_shortage_cost(values, self._base_overage)
        return values | {"shortage_cost": shortage_cost, "cost_ratio": compute_ratio(shortage_cost, self._base_overage)}


def drop_relative(layer: Overrides) -> Overrides:
    return {name: value for name, value in layer.items() if not isinstance(value, RelativeOverride)}


def _resolve_distribution_mode(uncertainty: str, service_level_mode: IntArray) -> IntArray:
    if uncertainty != "auto":
        return np.array([DistributionMode.AS_GIVEN if uncertainty == "model" else DistributionMode.IGNORED], np.int8)
    # A fixed level names a quantile of the supplied distribution. The order is that of `ServiceLevelMode`.
    modes = DistributionMode.AS_GIVEN, DistributionMode.RECALIBRATED_OR_GIVEN, DistributionMode.RECALIBRATED
    return np.array(modes, np.int8)[service_level_mode]


def _overlay(lower: SettingValues, upper: Mapping[str, FloatArray]) -> SettingValues:
    """Return `lower` with the values that `upper` defines. Each of them also clears its alternative setting."""
    values = dict(lower)
    for name in upper.keys() & _ALTERNATIVES:
        values[_ALTERNATIVES[name]] = np.where(np.isnan(upper[name]), lower[_ALTERNATIVES[name]], np.nan)
    return values | {name: fill_missing(given, values[name]) for name, given in upper.items()}


def _round_up(periods: FloatArray) -> FloatArray:
    return np.ceil(periods - QUANTITY_TOLERANCE)


def _round_down(periods: FloatArray) -> FloatArray:
    return np.floor(periods + QUANTITY_TOLERANCE)
