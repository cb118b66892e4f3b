"""Error messages for command-line tokens that belong to no option."""

import os
import re
from collections.abc import Sequence

from invsim.errors import InputError

_ENDS_IN_NUMBER = re.compile(r"(.*[=,+-])?[\d.]+")
_TIME_UNIT = re.compile(r"(day|week|month|quarter|year)s?(,.*)?", re.IGNORECASE)


def validate_quoted_durations(arguments: Sequence[str]) -> None:
    """Raise InputError for `--lead-time 2 weeks`, where the parser would read "weeks" as the demand file."""
    for index, token in enumerate(arguments[1:], 1):
        is_duration = _ENDS_IN_NUMBER.fullmatch(arguments[index - 1]) and _TIME_UNIT.fullmatch(token)
        if is_duration and not _is_path(token) and (message := _format_quoting_error(arguments, index)):
            raise InputError(message)


def format_unused_token_error(arguments: Sequence[str], token: str) -> str:
    """Return the error message for a `token` in `arguments` that the parser did not consume.

    >>> format_unused_token_error(["run", "sales.csv", "--name", "My", "shop"], "shop")
    'A value with spaces needs quotes: --name "My shop".'
    """
    if not _is_path(token) and token in arguments:
        last_index = max(index for index, argument in enumerate(arguments) if argument == token)
        if message := _format_quoting_error(arguments, last_index):
            return message
    repair = f"Other tables need an option, such as --items {token}." if _is_path(token) else "Quote names with spaces."
    return f'unexpected argument "{token}"; a command takes one file or directory. {repair}'


def _format_quoting_error(arguments: Sequence[str], token_index: int) -> str | None:
    """Return a message that quotes the value of the option before `token_index`, or None if it is not split."""
    option_indices = [index for index, token in enumerate(arguments) if token.startswith("--")]
    if not option_indices or option_indices[0] >= token_index:
        return None
    start = max(index for index in option_indices if index < token_index)
    later_indices = range(token_index + 1, len(arguments))
    stop = next((index for index in later_indices if index in option_indices or _is_path(arguments[index])), None)
    option, *tokens = *arguments[start].split("=", 1), *arguments[start + 1 : stop]
    return f'A value with spaces needs quotes: {option} "{" ".join(tokens)}".' if len(tokens) > 1 else None


def _is_path(token: str) -> bool:
    return bool(re.search(r"\.[a-zA-Z]\w*$", token)) or os.path.lexists(token)
