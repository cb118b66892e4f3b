"""Messages that accompany a result, and helpers that format them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

lazy from invsim.arrays import BoolArray, TextArray

logger = logging.getLogger("invsim")
"""For messages that precede the result, such as the runtime estimate."""

type Progress = Callable[[str, int, int], None]
"""Called with the label of a pass, the number of items completed and the number of items in total."""
type DiagnosticKind = Literal["read", "repair", "assumption", "method", "flag"]


@dataclass(frozen=True)
class Diagnostic:
    """One entry of `result.notes`, written for a buyer.

    `kind` is `read` for how an input was interpreted, `repair` for a change to the data, `assumption` for a default
    that replaces a business fact, `method` for how a choice was made, and `flag` for why a result may mislead.
    """

    kind: DiagnosticKind
    text: str
    items: tuple[str, ...] = ()
    """Ids of the affected items. Outputs list them, so `text` omits them."""
    topic: str = ""
    """A stable identifier for programs, such as `oversized_lot`."""


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralised unless `count` is 1.

    >>> format_count(1, "item"), format_count(1200, "item")
    ('1 item', '1,200 items')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_name_list(names: Sequence[str], max_count: int = 3) -> str:
    """Return the first `max_count` of `names`, followed by the number omitted.

    >>> format_name_list(["a", "b", "c", "d", "e"])
    'a, b, c and 2 more'
    """
    return ", ".join(names[:max_count]) + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def flag_items(
    ids: TextArray, mask: BoolArray, topic: str, text: str, kind: DiagnosticKind = "flag"
) -> Iterator[Diagnostic]:
    """Yield a diagnostic for the items in `mask`, if any. "{items}" in `text` is replaced by their count."""
    if mask.any():
        yield Diagnostic(kind, text.replace("{items}", format_count(int(mask.sum()), "item")), tuple(ids[mask]), topic)
