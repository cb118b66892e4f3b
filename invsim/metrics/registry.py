"""The names of the metrics in the score tables."""

from collections.abc import Collection, Iterable

from invsim.errors import InputError, format_suggestion
from invsim.metrics.point import CumulativeErrors, PointErrors
from invsim.metrics.probabilistic import IntervalErrors, QuantileErrors, SampleErrors

POINT_METRICS = (*PointErrors.metrics, "medae", *CumulativeErrors.metrics)
DISTRIBUTION_METRICS = (*QuantileErrors.metrics, *SampleErrors.metrics, *IntervalErrors.metrics)
METRICS = POINT_METRICS + DISTRIBUTION_METRICS
RELATIVE_METRICS = frozenset({"relative_mae", "fva"})


def validate_names(setting: str, names: Iterable[str], choices: Collection[str] = METRICS) -> list[str]:
    """Return `names` in lower case without duplicates. Raise `InputError` for `setting` if one is not in `choices`."""
    names = list(dict.fromkeys(name.strip().lower() for name in names))
    for name in names:
        if name not in choices:
            hint = " Separate names with spaces." if "," in name else format_suggestion(name, choices)
            raise InputError(f'{setting}: "{name}" is not a valid name.{hint} Choose from {", ".join(choices)}.')
    return names
