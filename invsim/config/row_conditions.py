"""The conditions of the setting `filters`. They are parsed by regular expressions, and never evaluated as code."""

import re
from dataclasses import dataclass

from invsim.config.types import parse_period_label

_QUOTED = r""""[^"]*"|'[^']*'"""
_MEMBERSHIP = r" (not in|in)"
# A header may contain the word "in", so a list without brackets is tried last.
_FORMS = (
    rf"({_QUOTED}|[^=<>]+?){_MEMBERSHIP} ?[(\[](.*)[)\]]",
    rf"({_QUOTED}|[^=<>]+?) ?(==|!=|<>|<=|>=|=|<|>) ?([^=<>].*)",
    rf"({_QUOTED}|[^=<>]+)(?<! not){_MEMBERSHIP} (.+)",
)
_OPERATOR_ALIASES = frozendict({"=": "in", "==": "in", "!=": "not in", "<>": "not in"})


@dataclass(frozen=True)
class RowCondition:
    column: str
    operator: str
    """One of "in", "not in", "<", "<=", ">" and ">="."""
    values: tuple[str, ...]


def parse_condition(text: str) -> RowCondition:
    """Parse `text`, or raise ValueError.

    >>> parse_condition('Order status not in (Draft, "On hold, unpaid")')
    RowCondition(column='Order status', operator='not in', values=('Draft', 'On hold, unpaid'))
    """
    matches = (re.fullmatch(form, " ".join(text.split()), re.IGNORECASE) for form in _FORMS)
    if not (match := next(filter(None, matches), None)):
        raise ValueError(f'expected a condition such as "Status != Draft" or "Store in (1, 2)", not "{text}"')
    column, operator, operand = _unquote(match[1]), match[2].lower(), match[3]
    values = re.findall(rf" ?({_QUOTED}|[^,]+) ?(?:,|$)", operand) if operator.endswith("in") else [operand]
    if not values or (not operator.endswith("in") and re.search(r"(?i) (and|or) .*[=<>]", operand)):
        raise ValueError(f'expected one column and at least one value in "{text}"')
    condition = RowCondition(column, _OPERATOR_ALIASES.get(operator, operator), tuple(map(_unquote, values)))
    if not condition.operator.endswith("in") and not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", condition.values[0]):
        parse_period_label(condition.values[0])
    return condition


def format_membership(column: str, operator: str, values: list[str]) -> str:
    """Return the condition that `parse_condition` reads as `column`, `operator` and `values`."""

    def quote(text: str) -> str:
        return text if re.fullmatch(r"[\w ./-]+", text) else f"'{text}'" if '"' in text else f'"{text}"'

    return f"{quote(column)} {operator} ({', '.join(map(quote, values))})"


def _unquote(text: str) -> str:
    return text.strip()[1:-1] if re.fullmatch(_QUOTED, text.strip()) else text.strip()
