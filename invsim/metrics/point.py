"""The metrics of a point forecast."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from invsim.arrays import BoolArray, FloatArray, compute_ratio
from invsim.metrics.definitions import ErrorTerms, MetricDefinition, MetricTable, compute_log1p, define_scaled_metric

_LIMIT_STANDARD_ERRORS = 3


def _compute_root_mean(total: FloatArray, count: FloatArray) -> FloatArray:
    return np.sqrt(compute_ratio(total, count))


def _compute_strict_mean(total: FloatArray, defined_count: FloatArray, count: FloatArray) -> FloatArray:
    """Return `total / count`, or NaN where the term is undefined for any observation."""
    return np.where(defined_count == count, compute_ratio(total, count), np.nan)


@dataclass(frozen=True)
class PointErrors(ErrorTerms):
    metrics: ClassVar[MetricTable] = frozendict(
        wape=MetricDefinition(("absolute_error", "volume")),
        bias=MetricDefinition(("error", "scored"), is_signed=True),
        bias_share=MetricDefinition(("error", "volume"), is_signed=True),
        mase=define_scaled_metric("scaled_absolute_error"),
        rmsse=define_scaled_metric("scaled_squared_error", _compute_root_mean),
        mae=MetricDefinition(("absolute_error", "scored")),
        mse=MetricDefinition(("squared_error", "scored")),
        rmse=MetricDefinition(("squared_error", "scored"), _compute_root_mean),
        rmsle=MetricDefinition(
            ("squared_log_error", "has_log", "scored"), lambda *sums: np.sqrt(_compute_strict_mean(*sums)), "has_log"
        ),
        mape=MetricDefinition(("percentage_error", "nonzero", "scored"), _compute_strict_mean, "nonzero"),
        mape_nonzero=MetricDefinition(("percentage_error", "nonzero"), defined_term="nonzero"),
        smape=MetricDefinition(("symmetric_error", "scored"), lambda total, count: compute_ratio(2 * total, count)),
        maape=MetricDefinition(("arctangent_error", "scored")),
        cfe=MetricDefinition(("error", "scored"), lambda total, n: np.where(n > 0, total, np.nan), is_signed=True),
        tracking_signal=MetricDefinition(
            ("error", "absolute_error", "scored"),
            lambda total, absolute_total, count: compute_ratio(total * count, absolute_total),
            is_signed=True,
        ),
        asymmetric_cost=MetricDefinition(("cost", "scored")),
        relative_mae=MetricDefinition(("absolute_error", "reference_absolute_error")),
        fva=MetricDefinition(
            ("absolute_error", "reference_absolute_error"), lambda *sums: 1 - compute_ratio(*sums), is_signed=True
        ),
    )

    forecast: FloatArray
    reference: PointErrors | None = None
    underage: FloatArray | float = 1.0
    overage: FloatArray | float = 1.0

    @cached_property
    def absolute_forecast(self) -> FloatArray:
        return np.abs(self.forecast)

    @cached_property
    def error(self) -> FloatArray:
        return self.forecast - self.actuals.values

    @cached_property
    def absolute_error(self) -> FloatArray:
        return np.abs(self.error)

    @cached_property
    def squared_error(self) -> FloatArray:
        return np.square(self.error)

    @property
    def squared_shortfall(self) -> FloatArray:
        return np.square(np.minimum(self.error, 0))

    @property
    def scaled_absolute_error(self) -> FloatArray:
        return self.absolute_error * self.actuals.inverse_naive_mae

    @property
    def scaled_squared_error(self) -> FloatArray:
        return self.squared_error * self.actuals.inverse_naive_mse

    @property
    def has_log(self) -> BoolArray:
        return self.actuals.scored & (self.forecast >= 0) & (self.actuals.values >= 0)

    @property
    def squared_log_error(self) -> FloatArray:
        return np.square(compute_log1p(self.absolute_forecast) - self.actuals.log_volume)

    @property
    def percentage_error(self) -> FloatArray:
        return self.absolute_error * self.actuals.inverse_volume

    @property
    def symmetric_error(self) -> FloatArray:
        denominator = self.absolute_forecast + self.actuals.positive_volume
        return np.divide(self.absolute_error, denominator, out=denominator)

    @property
    def arctangent_error(self) -> FloatArray:
        # 1.5 times as fast as `arctan2`. Where the actual is 0 the ratio is huge or overflows, which gives pi/2.
        with np.errstate(over="ignore"):
            return np.arctan(self.absolute_error / self.actuals.positive_volume)

    @property
    def cost(self) -> FloatArray:
        return compute_asymmetric_loss(self.error, self.underage, self.overage)

    @property
    def reference_absolute_error(self) -> FloatArray:
        assert self.reference is not None
        return self.reference.absolute_error


@dataclass(frozen=True)
class CumulativeErrors(PointErrors):
    """Each observation is the total over a forecast's horizon. Errors of opposite sign cancel, as they do in stock."""

    metrics: ClassVar[MetricTable] = frozendict(
        total_error=PointErrors.metrics["mae"],
        total_wape=PointErrors.metrics["wape"],
        total_rmse=PointErrors.metrics["rmse"],
    )


def compute_asymmetric_loss(error: FloatArray, underage: FloatArray | float, overage: FloatArray | float) -> FloatArray:
    """Return `underage` per unit of negative `error`, and `overage` per unit of positive `error`."""
    return np.maximum(overage * error, -underage * error)


def compute_median_error(absolute_errors: FloatArray) -> FloatArray:
    """Return the median of `absolute_errors` along the last axis, skipping NaN."""
    if not absolute_errors.shape[-1]:
        return np.full(absolute_errors.shape[:-1], np.nan)
    errors = np.array(absolute_errors, order="C")
    errors.sort()
    count = np.count_nonzero(errors >= 0, axis=-1, keepdims=True)
    middle_sum = np.take_along_axis(errors, (count - 1) // 2, -1) + np.take_along_axis(errors, count // 2, -1)
    return middle_sum[..., 0] / 2


def compute_running_signal(error: FloatArray, scored: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return the tracking signal of the one-step `error` up to each origin (axis 0), and its control limit.

    A sum of n unbiased errors has a standard error of RMSE x sqrt(n), so any long series would exceed a fixed limit.

    >>> signal, limit = compute_running_signal(np.ones(16), np.ones(16, bool))
    >>> signal[-1].item(), limit[-1].item()
    (16.0, 12.0)
    """
    terms = {"error": error, "absolute_error": np.abs(error), "squared_error": error * error, "scored": scored}
    sums = {term: np.cumsum(values, axis=0, dtype=float) for term, values in terms.items()}
    signal, rmse, mae = (PointErrors.metrics[name](sums) for name in ("tracking_signal", "rmse", "mae"))
    return signal, _LIMIT_STANDARD_ERRORS * np.sqrt(sums["scored"]) * compute_ratio(rmse, mae)
