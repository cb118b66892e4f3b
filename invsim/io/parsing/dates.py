"""Dates in text. A date format is a sequence of field letters, such as "d m Y", that a whole column must match."""

import datetime
import re
import unicodedata
from functools import lru_cache

# Y and y are years of four and two digits, m a month number, b a month name, d a day, w an ISO week, q a quarter.
# Other capitals are literal markers.
DATE_FORMATS = (
    *("Y m d", "d m Y", "m d Y", "d m y", "m d y", "y m d"),
    *("d b Y", "b d Y", "Y b d", "d b y", "b d y"),
    *("Y m", "m Y", "b Y", "b y", "Y b", "y b", "Y M m"),
    *("Y W w", "W w Y", "Y w", "w Y", "Y Q q", "Q q Y", "Q q y"),
)
DATE_ORDERS = frozendict({"d m Y": "dmy", "m d Y": "mdy", "d m y": "dmy", "m d y": "mdy", "y m d": "ymd"})
"""The `date_order` of each format in which day and month can be confused."""
TIME_OF_DAY = r"[T ,]+\d{1,2}:\d\d.*$"

_MONTH_NAMES = (
    "january janvier januar janner januari enero gennaio janeiro",
    "february fevrier februar februari febrero febbraio fevereiro",
    "march mars marz mrz maart mrt marzo marco",
    "april avril abril aprile",
    "may mai mei mayo maggio maio",
    "june juin juni junio giugno junho",
    "july juillet juli julio luglio julho",
    "august aout augustus agosto",
    "september septembre septiembre settembre setembro",
    "october octobre oktober octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december decembre dezember diciembre dicembre dezembro",
)
_MONTHS = frozendict(
    (name[:length], month)
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
)
_MARKERS = frozendict(W=("w", "wk", "week", "kw", "cw"), Q=("q",), M=("m",))
_IGNORED = re.compile(r"st|nd|rd|th|of|(mon|tue|wed|thu|fri|sat|sun)|(mon|tues|wednes|thurs|fri|satur|sun)day")
_WEEK = datetime.timedelta(weeks=1)
_DIGIT_COUNTS = frozendict(Y=(4,), y=(2,), m=(1, 2), d=(1, 2), w=(1, 2), q=(1,))


def is_date(text: str) -> bool:
    """Return whether `text` matches a date format and is not a plain number.

    >>> is_date("30-Sep-2023"), is_date("2024 Q1"), is_date("2024.5"), is_date("Total")
    (True, True, False, False)
    """
    if re.fullmatch(r"\d*[.,]?\d*", text) and not re.fullmatch(r"\d\d\.(19|20)\d\d", text):
        return False
    return any(parse_date(text, date_format) for date_format in DATE_FORMATS)


def parse_date(text: str, date_format: str) -> datetime.date | None:
    """Return the date, or the first day of the week, month or quarter, or None if `text` is not in `date_format`.

    >>> parse_date("01.02.2023 08:15", "d m Y"), parse_date("Jan-23", "b y")
    (datetime.date(2023, 2, 1), datetime.date(2023, 1, 1))
    """
    tokens, letters = _tokenize_date(text), date_format.split()
    if len(tokens) != len(letters):
        return None
    fields = {}
    for letter, token in zip(letters, tokens, strict=True):
        if letter == "b" and token in _MONTHS:
            fields["m"] = _MONTHS[token]
        elif token.isdecimal() and len(token) in _DIGIT_COUNTS.get(letter, ()):
            fields[letter] = int(token)
        elif token not in _MARKERS.get(letter, ()):
            return None
    year = fields["Y"] if "Y" in fields else fields["y"] + (2000 if fields["y"] < 69 else 1900)
    try:
        if "w" in fields:
            # Where the ISO year has no week 53, those last days of December belong to week 1 of the next year.
            return datetime.date.fromisocalendar(year, fields["w"] - (fields["w"] == 53), 1) + _WEEK * (
                fields["w"] == 53
            )
        return datetime.date(year, fields["q"] * 3 - 2 if "q" in fields else fields["m"], fields.get("d", 1))
    except ValueError, OverflowError:
        return None


@lru_cache(maxsize=1 << 14)
def _tokenize_date(text: str) -> tuple[str, ...]:
    # pandas writes a week as its first and last day.
    text = re.sub(rf"{TIME_OF_DAY}|(?<=\d{{4}}-\d\d-\d\d)/\d{{4}}-\d\d-\d\d$", "", text)
    text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)?", text):
        return tuple(filter(None, compact.groups()))
    return tuple(token for token in re.findall(r"[0-9]+|[^\W0-9_]+", text.lower()) if not _IGNORED.fullmatch(token))
