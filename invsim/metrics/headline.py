"""The forecast metrics that the summary and item tables show for each plan."""

import numpy as np

from invsim.arrays import FloatArray, compute_ratio, sum_columns
from invsim.data.demand import DemandHistory
from invsim.metrics.alignment import AlignedForecasts, EvaluationTask
from invsim.metrics.point import CumulativeErrors, PointErrors

_PERIOD_TERMS = ("scored", "volume", "error", "absolute_error", "has_scale", "scaled_absolute_error")
_TOTAL_TERMS = ("scored", "volume", "absolute_error", "squared_shortfall")
ERROR_SUM_COUNT = len(_PERIOD_TERMS) + len(_TOTAL_TERMS)


def compute_error_sums(history: DemandHistory, forecast: FloatArray, task: EvaluationTask) -> FloatArray:
    """Return the term sums of `forecast`, `ERROR_SUM_COUNT` x item. They are additive over items."""
    aligned = AlignedForecasts(history, task, {"model": forecast})
    terms = [
        *map(PointErrors(aligned.actuals, aligned.forecasts["model"]).get_term, _PERIOD_TERMS),
        *map(aligned.build_cumulative_errors("model").get_term, _TOTAL_TERMS),
    ]
    return np.array(
        [sum_columns(np.ascontiguousarray(term).reshape(-1, len(task.step_counts))) for term in terms], float
    )


def compute_headline_metrics(sums: FloatArray) -> dict[str, FloatArray]:
    """Return metrics by name from the `sums` of `compute_error_sums`. The last two use protection-interval totals.

    `tail_shortfall` is the root mean square of the under-forecasts of the totals, divided by the mean actual total.
    """
    period_sums = dict(zip(_PERIOD_TERMS, sums, strict=False))
    total_sums = dict(zip(_TOTAL_TERMS, sums[len(period_sums) :], strict=True))
    metrics = {name: PointErrors.metrics[name](period_sums) for name in ("wape", "bias", "mase", "bias_share")}
    shortfall = compute_ratio(np.sqrt(total_sums["squared_shortfall"] * total_sums["scored"]), total_sums["volume"])
    return metrics | {"total_wape": CumulativeErrors.metrics["total_wape"](total_sums), "tail_shortfall": shortfall}
