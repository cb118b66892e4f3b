"""Format numbers, percentages, money and text for display."""

import math
from dataclasses import dataclass

from invsim.diagnostics import Diagnostic, format_name_list

_MISSING_TEXT = "n/a"


def format_number(value: float) -> str:
    """Return `value` as an integer from 100 up, and with three significant digits below 100.

    >>> [format_number(value) for value in (12345.6, 1.2345, 0.0, math.nan)]
    ['12,346', '1.23', '0', 'n/a']
    """
    if not math.isfinite(value):
        return _MISSING_TEXT
    if abs(value) >= 99.95 or abs(value) < 1e-9:
        return f"{round(value):,}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}".rstrip("0").rstrip(".")


def round_significant(value: float, digits: int = 3) -> float:
    """Round `value` to `digits` significant digits, so that a sentence does not overstate a simulation's precision.

    >>> round_significant(25_925.4), round_significant(0.04567, 2)
    (25900.0, 0.046)
    """
    return float(f"{value:.{digits}g}")


def format_percent(share: float, signed: bool = False) -> str:
    """Return `share` as a percentage. A value below 1 is never rounded up to 100%.

    >>> format_percent(0.971), format_percent(0.99996), format_percent(0.03, signed=True)
    ('97.1%', '99.99%', '+3.0%')
    """
    if math.isnan(share):
        return _MISSING_TEXT
    if 0.9995 <= share < 1:
        return f"{min(share, 0.9999):.2%}"
    return f"{share:{'+' if signed else ''}z.1%}"


@dataclass(frozen=True)
class MoneyFormat:
    """Formats amounts in `currency`, or in cost points if the scenario has no monetary input.

    >>> MoneyFormat("$")(-1200), MoneyFormat("EUR")(0.5), MoneyFormat(cost_points=True)(30)
    ('-$1,200', 'EUR 0.50', '30 points')
    """

    currency: str | None = None
    cost_points: bool = False

    def __call__(self, amount: float) -> str:
        if math.isnan(amount):
            return _MISSING_TEXT
        if self.cost_points:
            return f"{format_number(amount)} points"
        magnitude = abs(amount)
        return self._format_prefix(amount) + (
            f"{magnitude:.2f}" if 0.1 <= magnitude < 99.95 else format_number(magnitude)
        )

    def format_rounded(self, amount: float) -> str:
        """Return `amount` with at most three significant digits, for a sentence or a headline.

        >>> [MoneyFormat("$").format_rounded(amount) for amount in (25_925.4, -3_401_200, 52.61)]
        ['$25,900', '-$3.4M', '$53']
        """
        if self.cost_points or not abs(amount) >= 10:
            return self(round_significant(amount))
        magnitude = abs(round_significant(amount))
        digits = f"{format_number(magnitude / 1e6)}M" if magnitude >= 1e6 else f"{magnitude:,.0f}"
        return self._format_prefix(amount) + digits

    def _format_prefix(self, amount: float) -> str:
        symbol = self.currency or ""
        return f"{'-' if amount < -1e-9 else ''}{symbol}{' ' * symbol[-1:].isalpha()}"

    @property
    def unit(self) -> str:
        """The unit for a heading or an axis label; "" if the currency is unknown."""
        return "points" if self.cost_points else self.currency or ""


def format_diagnostic(diagnostic: Diagnostic) -> str:
    return f"{diagnostic.text} ({format_name_list(diagnostic.items)})" if diagnostic.items else diagnostic.text


def truncate_text(text: str, max_length: int) -> str:
    """Return `text` as one line of at most `max_length` characters. The suffix is kept, as names often differ there.

    >>> truncate_text("Watering can, large", 13)
    'Watering…arge'
    """
    text = replace_unprintable(text)
    return text if len(text) <= max_length else text[: max_length - 5] + "…" + text[-4:]


def replace_unprintable(text: str) -> str:
    return text if text.isprintable() else "".join(character if character.isprintable() else " " for character in text)
