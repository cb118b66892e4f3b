"""Reduction of the forecasts of one block of items to term sums. The functions may run on Dask workers."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.demand import DemandPartition
from invsim.forecasting.fitting import FittedModel
from invsim.forecasting.models.protocols import ForecastModel
from invsim.metrics.aggregation import ItemGrouping, TemporalAggregation
from invsim.metrics.alignment import AlignedForecasts, EvaluationTask
from invsim.metrics.definitions import Actuals, ErrorTerms, TermSums
from invsim.metrics.distributions import build_backtest_errors, build_path_errors, get_shared_levels
from invsim.metrics.drift import DriftSeriesBuilder, get_alarm_signs
from invsim.metrics.point import CumulativeErrors, PointErrors, compute_median_error

_AGGREGATE_METRICS = frozenset({"wape", "bias", "bias_share", "mae", "rmse", "mape", "smape", "relative_mae", "fva"})


class MetricKey(NamedTuple):
    """The identifier of one `TermSums`. `span`, `level` and `nominal` are as in the metrics table."""

    model: str
    error_type: type[ErrorTerms] = PointErrors
    span: str = "period"
    level: str = "item"
    nominal: float | None = None


@dataclass
class EvaluationSums:
    """The results for a set of items. String keys are model names, and arrays are per item unless documented."""

    term_sums: dict[MetricKey, TermSums] = field(default_factory=dict)
    missing_counts: dict[str, IntArray] = field(default_factory=dict)
    median_errors: dict[str, FloatArray] = field(default_factory=dict)
    final_cusums: dict[str, FloatArray] = field(default_factory=dict)
    """The drift statistic at the last origin."""
    alarm_counts: dict[str, IntArray] = field(default_factory=dict)
    """Per origin, the number of items in alarm."""
    drift_totals: dict[str, FloatArray] = field(default_factory=dict)
    """The result of `DriftSeries.sum_series`."""
    absolute_errors: dict[str, list[FloatArray]] = field(default_factory=dict)
    """Per block, every scored absolute error. Empty unless `BlockSettings.retain_errors` is set."""


@dataclass(frozen=True)
class BlockSettings:
    """The arguments that all blocks share."""

    models: dict[str, ForecastModel]
    horizon: int
    requested_metrics: Collection[str]
    reference: str | None
    groupings: dict[str, ItemGrouping]
    spans: dict[str, TemporalAggregation]
    distribution_models: list[str]
    retain_errors: bool


def evaluate_block(
    partition: DemandPartition, task: EvaluationTask, underage: FloatArray, overage: FloatArray, settings: BlockSettings
) -> tuple[EvaluationSums, dict[str, tuple[IntArray, FloatArray]]]:
    """Return the sums for `partition`, and the result of `aggregate_items` for each of `settings.groupings`."""
    aligned, sums, metrics = _align_forecasts(partition, task, settings), EvaluationSums(), settings.requested_metrics
    actuals, scored = aligned.actuals, aligned.actuals.scored
    reference = None if settings.reference is None else PointErrors(actuals, aligned.forecasts[settings.reference])
    for model, forecast in aligned.forecasts.items():
        # Rebinding `errors` frees the previous model's terms before this model's are computed.
        errors = PointErrors(actuals, forecast, reference, underage, overage)
        sums.term_sums[MetricKey(model)] = errors.sum_terms(metrics)
        sums.missing_counts[model] = aligned.missing[model].sum(axis=(0, 1))
        if any(name in CumulativeErrors.metrics for name in metrics):
            key = MetricKey(model, CumulativeErrors, "total")
            sums.term_sums[key] = aligned.build_cumulative_errors(model).sum_terms(metrics)
        if "medae" in metrics:
            errors_by_item = np.where(scored, errors.absolute_error, np.nan).reshape(-1, len(partition.items)).T
            sums.median_errors[model] = compute_median_error(errors_by_item)
            if settings.retain_errors:
                sums.absolute_errors[model] = [errors.absolute_error[scored]]
    if "tracking_signal" in metrics:
        builder = DriftSeriesBuilder(aligned)
        for model in aligned.forecasts:
            series = builder.build_series(model)
            statistic, _ = series.compute_cusum()
            sums.final_cusums[model], sums.drift_totals[model] = statistic[-1:].sum(axis=0), series.sum_series()
            sums.alarm_counts[model] = np.count_nonzero(get_alarm_signs(statistic), axis=1)
    shared_levels = get_shared_levels([partition.backtests[model] for model in settings.distribution_models])
    for model in settings.distribution_models:
        for nominal, terms in build_backtest_errors(aligned, partition.backtests[model], shared_levels):
            sums.term_sums[MetricKey(model, type(terms), nominal=nominal)] = terms.sum_terms(metrics)
    for span, aggregation in settings.spans.items():
        sums.term_sums |= evaluate_aggregates(aggregation.aggregate_periods(aligned), settings, span=span)
    return sums, {level: grouping.aggregate_items(aligned) for level, grouping in settings.groupings.items()}


def evaluate_aggregates(
    aggregates: FloatArray, settings: BlockSettings, span: str = "period", level: str = "item"
) -> dict[MetricKey, TermSums]:
    """Return each model's term sums for `aggregates`, which are stacked as the `aggregation` module describes."""
    metrics = _AGGREGATE_METRICS.intersection(settings.requested_metrics)
    actuals = Actuals(aggregates[1], aggregates[0] > 0)
    forecasts = dict(zip(settings.models, aggregates[2:], strict=True))
    reference = None if settings.reference is None else PointErrors(actuals, forecasts[settings.reference])
    return {
        MetricKey(model, span=span, level=level): PointErrors(actuals, forecast, reference).sum_terms(metrics)
        for model, forecast in forecasts.items()
    }


def evaluate_block_paths(
    partition: DemandPartition, task: EvaluationTask, settings: BlockSettings, *models: FittedModel
) -> EvaluationSums:
    """Return the sums for the totals of the sample paths of `models`."""
    aligned, sums = _align_forecasts(partition, task, settings), EvaluationSums()
    # The one-period seasonal naive error is not a valid scale for a total.
    metrics = set(settings.requested_metrics) - {"sql"}
    for model in models:
        sampler = model.build_sampler(model.build_forecast(aligned.history, task.origins, settings.horizon))
        for nominal, terms in build_path_errors(aligned, sampler):
            sums.term_sums[MetricKey(model.name, type(terms), "total", nominal=nominal)] = terms.sum_terms(metrics)
    return sums


def _align_forecasts(partition: DemandPartition, task: EvaluationTask, settings: BlockSettings) -> AlignedForecasts:
    history, horizon = partition.build_history(), settings.horizon
    forecasts = {name: model.predict(history, task.origins, horizon) for name, model in settings.models.items()}
    return AlignedForecasts(history, task, forecasts)
