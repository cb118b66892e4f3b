"""Running statistics of period x item arrays, evaluated at each origin. NaN values are skipped."""

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.jit import kernel


def compute_ewma(values: FloatArray, origins: IntArray, rate: float) -> FloatArray:
    """Return the exponentially weighted moving average, or NaN before the first value, which initialises it.

    With `rate` 1 the result is the latest value, and with `rate` 0 the first.

    >>> compute_ewma(np.array([[np.nan], [4], [np.nan], [8]]), np.arange(5), 0.25).ravel().tolist()
    [nan, nan, 4.0, 4.0, 5.0]
    """
    out = np.empty((len(origins), values.shape[1]))
    _fill_ewma(out, *to_kernel_inputs(values, origins), float(rate), np.full(values.shape[1], np.nan))
    return out


def compute_moving_mean(values: FloatArray, origins: IntArray, window: int) -> FloatArray:
    """Return the mean of up to `window` values before each of `origins`, or 0 if there are none."""
    item_count, window = values.shape[1], min(window, len(values) + 1)
    out, (added, removed, size) = np.empty((len(origins), item_count)), np.zeros((3, item_count))
    _fill_moving_mean(out, *to_kernel_inputs(values, origins), window, added, removed, size, np.zeros(item_count, int))
    return out


def compute_moving_median(values: FloatArray, origins: IntArray, window: int) -> FloatArray:
    """Return the median of up to `window` values before each of `origins`, or 0 if there are none."""
    return _compute_moving_median(*to_kernel_inputs(values, origins), min(window, len(values) + 1))


def compute_intervals(demand: FloatArray) -> FloatArray:
    """Return, at each sale, the observed periods since the previous sale or the start of `demand`; NaN elsewhere.

    >>> compute_intervals(np.array([[1], [0], [np.nan], [2]])).ravel().tolist()
    [1.0, nan, nan, 2.0]
    """
    out = np.empty(demand.shape)
    _fill_intervals(out, _to_read_only(demand, float), np.zeros(demand.shape[1]))
    return out


def to_kernel_inputs(values: FloatArray, indices: IntArray) -> tuple[FloatArray, IntArray]:
    """Return both arrays with a fixed layout and dtype, because Numba compiles a kernel again for each variant."""
    return _to_read_only(values, float), _to_read_only(indices, np.int64)


def _to_read_only(values: np.ndarray, dtype: type) -> np.ndarray:
    """Return a contiguous view. Any array can be made read-only without a copy, but not every one writable."""
    view: np.ndarray = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _fill_ewma(out: FloatArray, values: FloatArray, origins: IntArray, rate: float, level: FloatArray) -> None:
    for row in range(len(origins)):
        for period in range(origins[row - 1] if row else 0, origins[row]):
            for item in range(len(level)):
                value, previous = values[period, item], level[item]
                updated = rate * value + (1 - rate) * previous
                level[item] = (previous if np.isnan(value) else value) if np.isnan(updated) else updated
        for item in range(len(level)):
            out[row, item] = level[item]


@kernel
def _fill_intervals(out: FloatArray, demand: FloatArray, elapsed: FloatArray) -> None:
    for period in range(len(demand)):
        for item in range(demand.shape[1]):
            value = demand[period, item]
            interval = elapsed[item] + (value >= 0)
            out[period, item] = interval if value > 0 else np.nan
            elapsed[item] = 0 if value > 0 else interval


@kernel
def _fill_moving_mean(
    out: FloatArray,
    values: FloatArray,
    origins: IntArray,
    window: int,
    added: FloatArray,
    removed: FloatArray,
    size: FloatArray,
    oldest: IntArray,
) -> None:
    # `added - removed` is exactly 0 over a run of zeros; a single running sum would keep rounding errors.
    for row in range(len(origins)):
        for period in range(origins[row - 1] if row else 0, origins[row]):
            # If the window has no NaN, the value to remove is in `outgoing`. The loop for that case vectorises.
            outgoing, overflow_count = values[max(period - window, 0)], 0
            for item in range(len(size)):
                value = values[period, item]
                new_size = size[item] + (0.0 if np.isnan(value) else 1.0)
                is_removed = (new_size > window) & (oldest[item] == period - window)
                added[item] += 0.0 if np.isnan(value) else value
                removed[item] += outgoing[item] if is_removed else 0.0
                size[item], oldest[item] = new_size - (1.0 if is_removed else 0.0), oldest[item] + is_removed
                overflow_count += size[item] > window
            for item in range(len(size) if overflow_count else 0):
                if size[item] > window:
                    while np.isnan(values[oldest[item], item]):
                        oldest[item] += 1
                    removed[item] += values[oldest[item], item]
                    size[item], oldest[item] = window, oldest[item] + 1
        for item in range(len(size)):
            out[row, item] = (added[item] - removed[item]) / (size[item] if size[item] else 1.0)


@kernel
def _compute_moving_median(values: FloatArray, origins: IntArray, window: int) -> FloatArray:
    out, queue, ordered = np.zeros((len(origins), values.shape[1])), np.empty(len(values)), np.empty(window)
    for item in range(values.shape[1]):
        count = size = 0
        for row in range(len(origins)):
            for period in range(origins[row - 1] if row else 0, origins[row]):
                value = values[period, item]
                if np.isnan(value):
                    continue
                # Insertion sort: `value` replaces the oldest value, or is appended, and then moves to its rank.
                index = size
                if size == window:
                    index = 0
                    while ordered[index] != queue[count - window]:
                        index += 1
                queue[count] = value
                count += 1
                size = min(count, window)
                while index > 0 and ordered[index - 1] > value:
                    ordered[index] = ordered[index - 1]
                    index -= 1
                while index < size - 1 and ordered[index + 1] < value:
                    ordered[index] = ordered[index + 1]
                    index += 1
                ordered[index] = value
            if size:
                out[row, item] = (ordered[(size - 1) // 2] + ordered[size // 2]) / 2
    return out
