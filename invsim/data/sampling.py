"""Item samples that represent a large dataset."""

from zlib import crc32

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.dataset import Dataset


def sample_evenly(items: IntArray, max_count: int) -> IntArray:
    return items if len(items) <= max_count else items[np.arange(max_count) * len(items) // max_count]


def sample_by_priority(dataset: Dataset, period: int, max_count: int) -> tuple[IntArray, FloatArray]:
    """Return at most `max_count` of the items sold before `period`, and weights for estimating totals from them.

    This is priority sampling (Duffield, Lund and Thorup, 2007): the most important items are always included. An
    item's priority depends only on its id, its unit value and its sales before `period`.
    """
    candidates = np.flatnonzero(dataset.has_sold_before(period))
    if len(candidates) <= max_count:
        return candidates, np.ones(len(candidates))
    importance = dataset.sum_sales_before(period)[candidates] ** 0.75 * _estimate_unit_values(dataset)[candidates]
    checksums = np.fromiter(map(crc32, map(str.encode, dataset.ids[candidates])), np.uint32, len(candidates))
    # Multiplying by a large odd number decorrelates the checksums of ids that differ in one digit.
    priority = importance / ((checksums * np.uint32(2654435761) + 1.0) / 2**32)
    order = np.argsort(-priority, kind="stable")
    selected, threshold = np.sort(order[:max_count]), priority[order[max_count]]
    return candidates[selected], np.maximum(threshold / importance[selected], 1)


def _estimate_unit_values(dataset: Dataset) -> FloatArray:
    for name in ("holding_cost", "unit_cost", "price"):
        if (values := dataset.item_parameters.get(name)) is not None and (is_positive := values > 0).any():
            return np.where(is_positive, values, np.median(values[is_positive]))
    return np.ones(len(dataset.ids))
