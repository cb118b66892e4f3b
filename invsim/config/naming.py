"""The names of models, rules and forecast tables. Results are keyed by name, so each must be unique."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

from pydantic import BeforeValidator

_MAX_VALUE_LENGTH = 24


@dataclass(frozen=True, eq=False)
class Named:
    """A model or a forecast table, under a name that the user chose or that was derived to make it unique."""

    name: str
    value: Any


class NamedRule(Named):
    def need(self, review: Any) -> Any:
        return self.value.need(review)


def get_value(entry: Any) -> Any:
    return entry.value if isinstance(entry, Named) else entry


def get_model_name(entry: Any) -> str:
    """Return the name of an `entry` of `models` in the results."""
    if isinstance(entry, str):
        return entry
    if name := getattr(entry, "name", None) or getattr(entry, "__name__", None):
        return str(name)
    return get_model_name(entry.func) if isinstance(entry, partial) else type(entry).__name__


def get_rule_name(rule: Any) -> str:
    """Return the name of a user's `rule` in the results."""
    return rule.name if isinstance(rule, Named) else str(getattr(rule, "__name__", type(rule).__name__))


def expand_named_entries(value: Any) -> list[Any] | None:
    """Return `value` as a list, in which each pair of a mapping is a `Named`.

    >>> expand_named_entries(["auto", {"fast": "ses(0.5)"}])
    ['auto', Named(name='fast', value='ses(0.5)')]
    """
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return [entry for element in value for entry in expand_named_entries(element) or [None]]
    if not isinstance(value, Mapping):
        return [value]
    if not value or not all(str(name).strip() and entry is not None for name, entry in value.items()):
        raise ValueError("expected a mapping of at least one name, with no empty name or value")
    return [Named(str(name), entry) for name, entry in value.items()]


ExpandNames = BeforeValidator(expand_named_entries)


def is_same_entry(first: Any, second: Any) -> bool:
    """Compare objects by identity, since `==` of a user's class may ignore the attributes that differ."""
    return first is second or ((isinstance(first, str) or inspect.ismethod(first)) and first == second)


def assign_unique_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` with a `Named` for each forecaster and rule whose own name would be ambiguous."""
    plans, what_if = settings.get("plans", {}), settings.get("what_if", {})

    def collect_entries(key: str) -> list[Any]:
        return [*(overrides.get(key) for overrides in plans.values()), *what_if.get(key, ())]

    rename_model = _build_renamer([*settings.get("models", ()), *collect_entries("model")], get_model_name, Named)
    rename_rule = _build_renamer([settings.get("rule"), *collect_entries("rule")], get_rule_name, NamedRule)

    def rename(key: str, value: Any) -> Any:
        return rename_model(value) if key == "model" else rename_rule(value) if key == "rule" else value

    renamed = {
        "models": list(map(rename_model, settings.get("models", ()))),
        "rule": rename_rule(settings.get("rule")),
        "plans": {name: {key: rename(key, plan[key]) for key in plan} for name, plan in plans.items()},
        "what_if": {key: [rename(key, value) for value in values] for key, values in what_if.items()},
    }
    return {name: renamed.get(name, value) for name, value in settings.items()}


def _build_renamer(
    entries: Iterable[Any], get_name: Callable[[Any], str], wrapper: type[Named]
) -> Callable[[Any], Any]:
    """Return a function that maps each of `entries` to itself, or to the `Named` that replaces it."""
    entries = [entry for entry in entries if entry is not None and not isinstance(entry, str)]
    named = [entry for entry in entries if isinstance(entry, Named)]
    objects_by_name: dict[str, list[Any]] = defaultdict(list)
    for entry in entries:
        known = [*(each.value for each in named), *objects_by_name[get_name(entry)]]
        if not isinstance(entry, Named) and not any(is_same_entry(entry, other) for other in known):
            objects_by_name[get_name(entry)].append(entry)
    chosen_names = {entry.name for entry in named}
    for name, objects in objects_by_name.items():
        if len(objects) + (name in chosen_names) > 1:
            named += map(wrapper, _derive_names(name, objects, objects_by_name.keys()), objects, strict=True)
    replacements = [each for each in named if not isinstance(each.value, str)]
    return lambda entry: next((each for each in replacements if is_same_entry(each.value, entry)), entry)


def _derive_names(name: str, objects: Sequence[Any], used_names: Collection[str]) -> list[str]:
    """Return `name` with the arguments in which `objects` differ or, if those do not identify them, with a number."""
    arguments = list(map(_describe_arguments, objects))
    keys = dict.fromkeys(key for each in arguments for key in each)
    differing = [key for key in keys if len({each.get(key) for each in arguments}) > 1]
    names = [f"{name}({', '.join(each[key] for key in differing if key in each)})" for each in arguments]
    if differing and len(set(names).difference(used_names)) == len(objects):
        return names
    return [f"{name}#{number}" for number in range(1, len(objects) + 1)]


def _describe_arguments(entry: Any) -> dict[int | str, str]:
    """Return the short scalar arguments of a partial or a constructor as text. Other attributes may change."""
    entry, arguments = getattr(entry, "__self__", entry), dict[int | str, Any]()
    if isinstance(entry, partial):
        arguments.update([*enumerate(entry.args), *entry.keywords.items()])
    elif not inspect.isroutine(entry):
        with suppress(ValueError):  # An extension type may have no signature.
            arguments.update({key: getattr(entry, key, None) for key in inspect.signature(type(entry)).parameters})
    return {
        key: f"{key}={value}" if isinstance(key, str) else str(value)
        for key, value in arguments.items()
        if isinstance(value, Real | str) and len(str(value)) <= _MAX_VALUE_LENGTH
    }
