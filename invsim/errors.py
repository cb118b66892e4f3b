"""The exception for invalid input, and helpers for its messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """An invalid input file or setting. The message gives the location, the value and the repair."""


class AmbiguousInputError(InputError):
    """The tables can be read in several ways. The message lists every open question, and the options that answer."""

    settings: dict[str, Any]
    """The likeliest answers, as keywords. They are guesses, to be checked before use."""


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence that offers the candidate closest to `name`, or "" if none is close.

    >>> format_suggestion("lead_tme", ["lead_time", "moq"])
    ' Did you mean "lead_time"?'
    """
    by_lowercase = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.7)
    return f' Did you mean "{by_lowercase[matches[0]]}"?' if matches else ""
