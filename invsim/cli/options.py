"""One command-line option per setting, generated from the settings schema."""

import inspect
import os
import re
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

import cyclopts

from invsim.errors import InputError
lazy from invsim.config.scenario import SETTINGS_GROUPS
lazy from invsim.config.template import describe_default

_NESTED_OPTIONS = frozendict(
    columns=("--column", 'The column that has a role in a table, such as items.on_hand="Actual Qty". May be repeated.'),
    filters=("--filter", 'A condition that rows must meet, such as "demand: Status != Draft". May be repeated.'),
    plans=("--plan", 'A plan and its overrides, such as "weekly: review_period=7, moq=12". May be repeated.'),
    suppliers=("--supplier", 'A supplier and its terms, such as "Acme: order_days=mon thu". May be repeated.'),
    what_if=(
        "--vary",
        'A setting and its values, such as cost_ratio=2,5,10 or "lead_time=+0,+1 week". May be repeated.',
    ),
)


def add_setting_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with one keyword per setting. Values stay strings, and are validated like those of a file."""
    declared = inspect.signature(command).parameters.values()
    parameters = [parameter for parameter in declared if parameter.kind is not parameter.VAR_KEYWORD]
    parameters += _build_setting_parameters()

    @wraps(command)
    def wrapper(*arguments: Any, **options: Any) -> None:
        command(*arguments, **options)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def parse_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that are not None as settings, with the nested ones parsed.

    >>> parse_settings({"what_if": ["cost-ratio=2,5"], "plans": ["big: moq=50, rule=cover"], "seed": None})
    {'what_if': {'cost-ratio': ['2', '5']}, 'plans': {'big': {'moq': '50', 'rule': 'cover'}}}
    """
    settings = {name: value for name, value in options.items() if value is not None}
    for text in settings.pop("columns", ()):
        usage = "--column", 'items.on_hand="Actual Qty"'
        target, header = _split_pair(text, "=", *usage)
        table, role = _split_pair(target, ".", *usage)
        settings.setdefault("columns", {}).setdefault(table, {}).setdefault(role, []).append(header)
    for text in settings.pop("filters", ()):
        table, condition = _split_pair(text, ":", "--filter", '"demand: Status != Draft"')
        settings.setdefault("filters", {}).setdefault(table, []).append(condition)
    for setting in settings.keys() & {"models", "forecasts"}:
        settings[setting] = list(map(_parse_named_entry, settings[setting]))
    if "what_if" in settings:
        settings["what_if"] = {}
        for text in options["what_if"]:
            name, values = _split_pair(text, "=", "--vary", "cost_ratio=2,5,10")
            settings["what_if"].setdefault(name, []).extend(_split_list(values))
    for setting in settings.keys() & {"plans", "suppliers"}:
        usage = _NESTED_OPTIONS[setting][0], '"name: setting=value, setting=value"'
        settings[setting] = {}
        for name, overrides in [_split_pair(text, ":", *usage) for text in options[setting]]:
            settings[setting][name] = dict(_split_pair(pair, "=", *usage) for pair in _split_list(overrides))
    return settings


def _build_setting_parameters() -> Iterator[inspect.Parameter]:
    for index, group in enumerate(SETTINGS_GROUPS):
        help_group = cyclopts.Group(str(group.__doc__), sort_key=index)
        for name, field in group.model_fields.items():
            default = describe_default(field)
            help_text = f"{field.description} Default: {default}." if default else str(field.description)
            option_name, help_text = _NESTED_OPTIONS.get(name, (None, help_text))
            is_multiple = name in _NESTED_OPTIONS or _is_list(field.annotation)
            value_type: Any = list[str] if is_multiple else bool if field.annotation is bool else str
            option = cyclopts.Parameter(
                option_name,
                help=help_text,
                group=help_group,
                negative_iterable=(),
                negative_none=(),
                consume_multiple=is_multiple and name not in ("columns", "filters"),
                json_list=False,
            )
            annotation = Annotated[value_type | None, option]
            yield inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _is_list(annotation: Any) -> bool:
    return any(get_origin(member) in (list, tuple) for member in (annotation, *get_args(annotation)))


def _split_pair(text: str, separator: str, option_name: str, example: str) -> tuple[str, str]:
    name, found_separator, value = text.partition(separator)
    if not found_separator or not name.strip():
        raise InputError(f'invalid {option_name} "{text}"; expected the form {option_name} {example}.')
    return name.strip(), value.strip()


def _parse_named_entry(text: str) -> str | dict[str, str]:
    """Parse "name: value". The space tells it from a Windows path."""
    name, separator, value = text.partition(": ")
    return {name.strip(): value.strip()} if separator and not os.path.lexists(text) else text


def _split_list(text: str) -> list[str]:
    """Split `text` at commas, except those inside parentheses, as in tsb(0.2,0.3)."""
    return [part.strip() for part in re.split(r",(?![^(]*\))", text) if part.strip()]
