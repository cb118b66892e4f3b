"""The demand classes of Syntetos, Boylan and Croston (2005)."""

import numpy as np

from invsim.arrays import FloatArray, IntArray, TextArray, compute_ratio

DEMAND_CLASSES = ("smooth", "erratic", "intermittent", "lumpy", "too few sales")
_INTERVAL_THRESHOLD = 1.32
_SQUARED_CV_THRESHOLD = 0.49


def classify_demand(observed: FloatArray) -> TextArray:
    """Return each item's class name from `observed` (period x item), skipping NaN.

    >>> classify_demand(np.array([[5, 1, 5, 1, 0], [5, 20, 0, 0, 3], [5, 1, 0, 0, 0], [5, 1, 5, 20, 0.0]])).tolist()
    ['smooth', 'erratic', 'intermittent', 'lumpy', 'too few sales']
    """
    return np.array(DEMAND_CLASSES, object)[compute_class_indices(observed)]


def compute_class_indices(observed: FloatArray) -> IntArray:
    """Return each item's index in `DEMAND_CLASSES`. The sample variance of demand sizes needs two sales."""
    sizes = np.fmax(observed, 0)
    sale_count = np.count_nonzero(sizes, axis=0)
    # Periods per sale, so the periods since the last sale count too.
    interval = compute_ratio(np.count_nonzero(~np.isnan(observed), axis=0), sale_count)
    total, sum_of_squares = sizes.sum(axis=0), np.einsum("pi,pi->i", sizes, sizes)
    squared_cv = compute_ratio(sale_count * (sale_count * sum_of_squares - total**2), (sale_count - 1) * total**2)
    quadrant = 2 * (interval > _INTERVAL_THRESHOLD) + (squared_cv > _SQUARED_CV_THRESHOLD)
    return np.where(sale_count < 2, DEMAND_CLASSES.index("too few sales"), quadrant)
