"""Array type aliases and small array helpers."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]
type TextArray = NDArray[np.object_]


def compute_ratio(numerator: ArrayLike, denominator: ArrayLike, default: float = np.nan) -> FloatArray:
    """Return `numerator / denominator`, or `default` where `denominator` is 0.

    >>> compute_ratio([1, 1], [2, 0]).tolist()
    [0.5, nan]
    """
    out = np.full(np.broadcast(numerator, denominator).shape, default, dtype=float)
    return np.divide(numerator, denominator, out=out, where=np.not_equal(denominator, 0))


def sum_columns(table: FloatArray) -> FloatArray:
    """Sum `table` over rows in row order. NumPy sums a single column pairwise, which would expose the block size."""
    if table.shape[-1] == 1 and table.size:
        return table.cumsum(axis=-2)[..., -1, :]
    return table.sum(axis=-2)


def map_arrays[T](function: Callable[..., Any], first: T, *others: T) -> T:
    """Apply `function` to the corresponding arrays of equally structured, possibly nested dataclasses."""
    if not is_dataclass(first):
        return cast(T, function(first, *others))
    members = {field.name: [getattr(value, field.name) for value in (first, *others)] for field in fields(first)}
    return cast(Callable[..., T], type(first))(**{name: map_arrays(function, *each) for name, each in members.items()})


def view_read_only[T: np.ndarray](values: T) -> T:
    """Return a view of `values` that rejects writes."""
    view = values.view()
    view.flags.writeable = False
    return view


def fill_missing(values: FloatArray, default: FloatArray | float) -> FloatArray:
    """Return `values` with `default` in place of each NaN."""
    return np.where(np.isnan(values), default, values)
