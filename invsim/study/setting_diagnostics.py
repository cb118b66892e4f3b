"""Diagnostics on the inputs: what was read, which defaults were assumed, and which settings have no effect."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from invsim.config.per_item import PER_ITEM_SETTINGS
from invsim.config.scenario import Scenario
from invsim.data.dataset import Dataset
from invsim.diagnostics import Diagnostic, format_count
from invsim.policies.lot_sizing import QUANTITY_TOLERANCE
from invsim.study.cases import expand_grid, resolve_plans
from invsim.study.parameters import Overrides, ParameterResolver, drop_relative
from invsim.study.prices import diagnose_prices

_VALUE_DEPENDENT = ("unit_cost", "price", "shortage", "lead_time", "review_period", "shelf_life")
"""Settings whose diagnostics depend on their values, and not only on whether they are given."""
_DEMO_TEXT = "This is the demo: a made-up housewares shop. Every name and figure is invented."


def diagnose_inputs(resolver: ParameterResolver) -> list[Diagnostic]:
    """Return the dataset's diagnostics, and every assumption and repair of any plan at any grid point."""
    scenario, dataset = resolver.scenario, resolver.dataset
    from_reading = list(dataset.diagnostics)
    if scenario.demo:
        from_reading = [
            Diagnostic("read", _DEMO_TEXT, topic="demo"),
            *(d for d in from_reading if d.topic != "columns"),
        ]
    plans, grid = _select_distinct(resolve_plans(scenario, dataset).values()), _select_distinct(expand_grid(scenario))
    by_key: dict[str, Diagnostic] = {}
    for layers in product(plans, grid):
        for diagnostic in _diagnose_layers(resolver, *layers):
            key = diagnostic.topic if diagnostic.items or diagnostic.kind == "repair" else diagnostic.text
            if key not in by_key or len(by_key[key].items) < len(diagnostic.items):
                by_key[key] = diagnostic
    return [*from_reading, *by_key.values(), *_diagnose_unused_settings(scenario, dataset)]


def _select_distinct(layers: Iterable[Overrides]) -> list[Overrides]:
    """Return one layer of each kind that can have its own diagnostics."""
    # A relative override may rest on an assumption, which shows only without it.
    forms = (form for layer in layers for form in (drop_relative(layer), layer))
    return list(
        {repr([(name, name in _VALUE_DEPENDENT and form[name]) for name in form]): form for form in forms}.values()
    )


def _diagnose_layers(resolver: ParameterResolver, *layers: Overrides) -> Iterator[Diagnostic]:
    values, ids, period = resolver.apply_overrides(*layers), resolver.dataset.ids, resolver.dataset.calendar.period
    is_missing = {name: np.isnan(column) for name, column in resolver.item_values.items()}
    uses_review_period = ~(values["order_days"] > 0) & np.isnan(values["single_purchase"])
    is_missing["review_period"] = is_missing["review_period"] & uses_review_period
    given = resolver.scenario.model_fields_set | {name for layer in layers for name in drop_relative(layer)}
    defaults = {name for name in PER_ITEM_SETTINGS if name not in given and is_missing[name].any()}
    for name, text in (
        ("lead_time", f"An order takes 1 {period} to arrive"),
        ("review_period", f"Stock is reviewed every {period}"),
        ("shortage", "Demand that finds no stock is lost, not backordered"),
    ):
        if name in defaults:
            items = () if is_missing[name].all() else tuple(ids[is_missing[name]])
            scope = f", blank for {format_count(len(items), 'item')}" if items else ""
            yield Diagnostic("assumption", f"{text} ({name}{scope}).", items, name)
    yield from diagnose_prices(values, ids, defaults)
    if not ("lead_time" in resolver.overridden_settings or ("lead_time" in defaults and is_missing["lead_time"].all())):
        # This exposes a unitless lead time that was meant as days.
        shortest, longest = int(resolver.base.lead_time.min()), int(resolver.base.lead_time.max())
        text = f"Lead times are {shortest} to" if shortest < longest else "The lead time is"
        yield Diagnostic("read", f"{text} {format_count(longest, period)}.", topic="lead_time_span")
    for name, direction in (("lead_time", "up"), ("review_period", "up"), ("shelf_life", "down")):
        is_rounded = np.broadcast_to(np.abs(np.rint(values[name]) - values[name]) > QUANTITY_TOLERANCE, ids.shape)
        if is_rounded.any():
            text = f"{name} is rounded {direction} to whole {period}s ({format_count(int(is_rounded.sum()), 'item')})."
            yield Diagnostic("repair", text, () if is_rounded.all() else tuple(ids[is_rounded]), "rounded_" + name)


def _diagnose_unused_settings(scenario: Scenario, dataset: Dataset) -> Iterator[Diagnostic]:
    """Flag each scenario or supplier setting for which all affected items have a value of their own."""
    columns = dict(dataset.item_parameters)
    if "service_level_mode" in columns:
        columns["service_level"] = columns["service_level_mode"]
    scopes = [("", scenario.model_fields_set, np.ones(len(dataset.ids), bool))]
    for supplier, settings in scenario.suppliers.items():
        scopes.append((f' of supplier "{supplier}"', set(settings), dataset.item_attributes["supplier"] == supplier))
    for scope, given, items in scopes:
        for name in sorted(given & columns.keys()):
            if not np.isnan(columns[name][items]).any():
                text = f"{name}{scope} is not used: every item has its own. A plan or what-if would override it."
                yield Diagnostic("flag", text, topic="overridden")
