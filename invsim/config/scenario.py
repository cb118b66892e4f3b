"""`Scenario`: all settings of a run, validated and merged from layers."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import Field

from invsim.config.forecast_settings import ForecastSettings
from invsim.config.input_settings import InputSettings
from invsim.config.naming import Named, assign_unique_names, get_value, is_same_entry
from invsim.config.overrides import normalize_overrides, parse_override, serialize_value, validate_shortage_settings
from invsim.config.per_item import PER_ITEM_SETTINGS, validate_setting
from invsim.config.plan_settings import PLAN_GROUPS, PlanSettings
from invsim.config.scoring_settings import ScoringSettings
from invsim.config.table_mappings import merge_table_mappings
from invsim.config.types import Amount, Count, PeriodLabel, PositiveSpan, SettingsGroup, Span, define_setting
from invsim.errors import InputError, format_suggestion

MAX_GRID_POINTS = 1_000


class SimulationSettings(SettingsGroup):
    """The replay"""

    start: PeriodLabel | None = define_setting(
        None, "First period replayed.", fallback="warm-up, then the last third of history, at most a year"
    )
    end: PeriodLabel | None = define_setting(None, "Last period replayed.", fallback="the last one in the data")
    warmup: Span | None = define_setting(
        None,
        "Periods from start that are replayed but not scored.",
        fallback="twice the median protection interval, at most a third of the replay",
    )
    error_window: PositiveSpan | None = define_setting(
        None, 'Periods of past errors behind the RMSE of rule "normal".', fallback="52, or 120 days"
    )
    replications: Annotated[int, Field(ge=1, le=1000)] = define_setting(
        1, "Times to replay, with other draws of late and short deliveries. Results are their mean."
    )
    budget: Amount | None = define_setting(None, "For invsim order: the most to spend.")
    suppliers: dict[str, dict[str, Any]] = define_setting({}, "Supplier to per-item settings for all of its items.")
    plans: dict[str, dict[str, Any]] = define_setting(
        {}, 'Name to overrides (model, rule, any supply or money setting); "current" is the reference.'
    )
    what_if: dict[str, list[Any]] = define_setting(
        {}, 'Setting to a list of values, or of changes such as "+1 week" and "x2"; the full grid is run.'
    )


class RuntimeSettings(SettingsGroup):
    """Output and machine"""

    demo: bool = define_setting(False, "Use the made-up demo catalogue for demand and items.")
    name: str | None = define_setting(
        None, "Title of the report, and its directory under reports/.", fallback="from the file name"
    )
    currency: str | None = define_setting(None, 'Shown beside money, such as "$" or "EUR".')
    seed: Annotated[int, Field(ge=0)] = define_setting(0, "Seed of the random draws.")
    workers: Count | None = define_setting(None, "Threads to use.", fallback="all cores")
    scheduler: Any = define_setting(
        None, "Address of a Dask scheduler, or in Python a client, whose workers do the work. Not for scenario files."
    )
    block_size: Count | None = define_setting(
        None, "Items replayed together. It changes no result.", fallback="to fit the cache"
    )


class Scenario(RuntimeSettings, SimulationSettings, ScoringSettings, PlanSettings, ForecastSettings, InputSettings):
    """Every setting. Use `build_scenario`, which reports invalid values as `InputError`."""

    @property
    def model_entries(self) -> list[Any]:
        plan_models = (overrides.get("model") for overrides in self.plans.values())
        entries = *(self.models or ()), *plan_models, *self.what_if.get("model", ())
        return [entry for entry in entries if entry is not None]

    @property
    def named_models(self) -> set[str]:
        return {name for name in map(get_value, [*self.model_entries, self.reference]) if isinstance(name, str)}


SETTINGS_GROUPS: tuple[type[SettingsGroup], ...] = (
    InputSettings,
    ForecastSettings,
    *PLAN_GROUPS,
    SimulationSettings,
    ScoringSettings,
    RuntimeSettings,
)


def build_scenario(*layers: tuple[str, Mapping[str, Any]]) -> Scenario:
    """Validate and merge `layers` of (location, settings). A later layer takes precedence; None means unset.

    >>> build_scenario(("shop.toml", {"moq": 6, "shortage_cost": 2}), ("", {"cost_ratio": 9})).shortage_cost is None
    True
    """
    merged: dict[str, Any] = {}
    for location, layer in layers:
        settings = {name: _parse_setting(name, value, location) for name, value in layer.items() if value is not None}
        validate_shortage_settings(settings, location or "Settings")
        if settings.keys() & {"cost_ratio", "shortage_cost"}:
            merged |= {"cost_ratio": None, "shortage_cost": None}
        for name in settings.keys() & merged.keys() & {"columns", "filters"}:
            settings[name] = merge_table_mappings(merged[name], settings[name])
        merged |= settings
    given = {name: value for name, value in merged.items() if value is not None}
    return Scenario.model_construct(**assign_unique_names(given))


def _parse_setting(name: str, value: Any, location: str) -> Any:
    prefix = f"{location}: " if location else ""
    if name not in Scenario.model_fields:
        hint = format_suggestion(name, Scenario.model_fields) or " `invsim run --help` lists the settings."
        raise InputError(f'{prefix}unknown setting "{name}".{hint}')
    if name in ("plans", "suppliers"):
        kind, parse_entry = ("plan", _parse_plan) if name == "plans" else ("supplier", _parse_supplier)
        if not isinstance(value, Mapping):
            raise InputError(f"{prefix}invalid {name} {value!r}; expected a table of settings for each {kind} name.")
        return {str(key): parse_entry(entry, f'{prefix}{kind} "{key}"') for key, entry in value.items()}
    if name == "what_if":
        return _parse_grid(value, prefix + "what_if")
    group = next(group for group in SETTINGS_GROUPS if name in group.model_fields)
    return validate_setting(name, value, location, group)


def _parse_plan(table: Any, location: str) -> dict[str, Any]:
    overrides = normalize_overrides(table, location, Scenario.model_fields)
    if invalid := overrides.keys() & {"opening_stock", "launch", "sell_until"}:
        raise InputError(f"{location}: all plans share their initial conditions; set {min(invalid)} outside the plans.")
    return {name: parse_override(name, value, location) for name, value in overrides.items()}


def _parse_supplier(table: Any, location: str) -> dict[str, Any]:
    settings = normalize_overrides(table, location, Scenario.model_fields)
    if invalid := settings.keys() - PER_ITEM_SETTINGS:
        raise InputError(f"{location}: {min(invalid)} cannot differ between items; set it outside the suppliers.")
    return {name: validate_setting(name, value, location) for name, value in settings.items()}


def _parse_grid(what_if: Any, location: str) -> dict[str, list[Any]]:
    """Return the distinct, validated values of each setting in `what_if`."""
    grid = {
        name: _list_grid_values(name, values)
        for name, values in normalize_overrides(what_if, location, Scenario.model_fields).items()
    }
    if (size := math.prod(map(len, grid.values()))) > MAX_GRID_POINTS:
        raise InputError(f"{location}: {size:,} grid points exceed the limit of {MAX_GRID_POINTS:,}; use fewer values.")
    for name, values in grid.items():
        if not values:
            raise InputError(f"{location}: {name} has no values; expected a list such as [2, 5].")
        overrides = [parse_override(name, value, location) for value in values]
        if name in ("model", "rule"):
            grid[name] = [
                entry
                for index, entry in enumerate(overrides)
                if not any(is_same_entry(entry, earlier) for earlier in overrides[:index])
            ]
        else:
            grid[name] = list({serialize_value(override): override for override in overrides}.values())
    return grid


def _list_grid_values(name: str, values: Any) -> list[Any]:
    if name == "model" and isinstance(values, Mapping):
        return [Named(str(key), entry) for key, entry in values.items()]
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
