"""The public metric functions, and the validation of their arguments."""

import math

import numpy as np
from numpy.typing import ArrayLike

from invsim.arrays import FloatArray
from invsim.errors import InputError
from invsim.metrics.definitions import Actuals, compute_geometric_mean
from invsim.metrics.point import PointErrors, compute_median_error
from invsim.metrics.probabilistic import IntervalErrors, MultiQuantileErrors, SampleErrors
from invsim.metrics.scaling import NaiveErrorScale

__all__ = [
    "asymmetric_cost",
    "bias",
    "bias_share",
    "cfe",
    "coverage",
    "crps",
    "fva",
    "maape",
    "mae",
    "mape",
    "mape_nonzero",
    "mase",
    "medae",
    "mse",
    "pinball",
    "relative_mae",
    "rmse",
    "rmsle",
    "rmsse",
    "scaled_crps",
    "smape",
    "sql",
    "total_error",
    "tracking_signal",
    "wape",
    "width",
    "winkler",
    "wql",
]


def mae(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Mean absolute error."""
    return _compute_point_metric("mae", actual, forecast)


def medae(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Median absolute error."""
    errors = _build_point_errors(_build_actuals(actual), forecast).absolute_error.ravel()
    return math.nan if np.isnan(errors).any() else float(compute_median_error(errors))


def mse(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Mean squared error."""
    return _compute_point_metric("mse", actual, forecast)


def rmse(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Root mean squared error."""
    return _compute_point_metric("rmse", actual, forecast)


def rmsle(actual: ArrayLike, forecast: ArrayLike) -> float:
    """RMSE of log(1 + x); undefined if any value is negative."""
    return _compute_point_metric("rmsle", actual, forecast)


def mape(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Mean of |error / actual|; undefined if any actual is 0."""
    return _compute_point_metric("mape", actual, forecast)


def mape_nonzero(actual: ArrayLike, forecast: ArrayLike) -> float:
    """MAPE over the periods where `actual` is not 0; forecasts for the other periods are ignored."""
    return _compute_point_metric("mape_nonzero", actual, forecast)


def smape(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Mean of 2 |error| / (|actual| + |forecast|), from 0 to 2; 0/0 counts as 0."""
    return _compute_point_metric("smape", actual, forecast)


def maape(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Mean of arctan |error / actual| (Kim and Kim, 2016); x/0 counts as pi/2, and 0/0 as 0."""
    return _compute_point_metric("maape", actual, forecast)


def wape(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Sum of |error| divided by sum of |actual|; undefined if all actuals are 0.

    >>> wape([0, 0, 0, 10], [9, 9, 9, 8])
    2.9
    """
    return _compute_point_metric("wape", actual, forecast)


def bias(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Mean error, in units; positive for an over-forecast."""
    return _compute_point_metric("bias", actual, forecast)


def bias_share(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Sum of errors divided by sum of |actual|; positive for an over-forecast."""
    return _compute_point_metric("bias_share", actual, forecast)


def cfe(actual: ArrayLike, forecast: ArrayLike) -> float:
    """Cumulative forecast error: the sum of errors."""
    return _compute_point_metric("cfe", actual, forecast)


def tracking_signal(actual: ArrayLike, forecast: ArrayLike) -> float:
    """CFE divided by MAE."""
    return _compute_point_metric("tracking_signal", actual, forecast)


def total_error(actual: ArrayLike, forecast: ArrayLike) -> float:
    """|Sum of errors| over one horizon. For input with a row per item or origin, the mean over rows."""
    errors = _build_point_errors(_build_actuals(actual), forecast).error
    return mae(np.zeros(errors.shape[:-1]), errors.sum(axis=-1)) if errors.size else math.nan


def mase(actual: ArrayLike, forecast: ArrayLike, history: ArrayLike, season_length: int = 1) -> float:
    """MAE divided by the seasonal naive MAE on `history` from its first sale (Hyndman and Koehler, 2006).

    >>> mase([10], [14], history=[0, 0, 1, 3, 5])
    2.0
    """
    return _compute_point_metric("mase", actual, forecast, _build_scale(history, season_length))


def rmsse(actual: ArrayLike, forecast: ArrayLike, history: ArrayLike, season_length: int = 1) -> float:
    """RMSE divided by the seasonal naive RMSE on `history` from its first sale."""
    return _compute_point_metric("rmsse", actual, forecast, _build_scale(history, season_length))


def relative_mae(actual: ArrayLike, forecast: ArrayLike, baseline: ArrayLike) -> float:
    """MAE divided by the MAE of the `baseline` forecast for the same periods."""
    return _build_relative_errors(actual, forecast, baseline, "baseline").compute_pooled_metric("relative_mae")


def fva(actual: ArrayLike, forecast: ArrayLike, reference: ArrayLike) -> float:
    """Forecast value added: 1 - MAE / MAE of `reference`. With a row per item, the ratios' geometric mean is used."""
    errors = _build_relative_errors(actual, forecast, reference, "reference")
    if errors.forecast.ndim == 1 or np.isnan(
        errors.compute_pooled_metric("mae") + errors.reference_absolute_error.sum()
    ):
        return errors.compute_pooled_metric("fva")
    metric = PointErrors.metrics["relative_mae"]
    return 1 - compute_geometric_mean(metric({term: errors.get_term(term).sum(axis=-1) for term in metric.terms}))


def asymmetric_cost(actual: ArrayLike, forecast: ArrayLike, underage: ArrayLike, overage: ArrayLike) -> float:
    """Mean cost per period, at `underage` per unit of under-forecast and `overage` per unit of over-forecast."""
    actuals = _build_actuals(actual)
    costs = _align_values(actuals, underage, "underage"), _align_values(actuals, overage, "overage")
    for name, cost in zip(("underage", "overage"), costs, strict=True):
        if (cost < 0).any():
            raise InputError(f"{name} is {cost[cost < 0][0]:g}; expected a cost of 0 or more.")
    return PointErrors(actuals, _align_values(actuals, forecast), None, *costs).compute_pooled_metric("asymmetric_cost")


def pinball(actual: ArrayLike, forecast: ArrayLike, level: ArrayLike) -> float:
    """Mean quantile loss; half the MAE if `level` is 0.5. With several levels, `forecast` has a column per level."""
    return _compute_quantile_metric("pinball", _build_actuals(actual), forecast, level)


def wql(actual: ArrayLike, forecast: ArrayLike, level: ArrayLike) -> float:
    """Weighted quantile loss: twice the pinball loss, averaged over levels, divided by the mean of |actual|."""
    return _compute_quantile_metric("wql", _build_actuals(actual), forecast, level)


def sql(actual: ArrayLike, forecast: ArrayLike, level: ArrayLike, history: ArrayLike, season_length: int = 1) -> float:
    """Scaled quantile loss: twice the pinball loss, averaged over levels, divided by the MASE scale."""
    actuals = _build_actuals(actual, _build_scale(history, season_length))
    return _compute_quantile_metric("sql", actuals, forecast, level)


def crps(actual: ArrayLike, samples: ArrayLike) -> float:
    """Continuous ranked probability score (Gneiting and Raftery, 2007). `samples` has a row per actual.

    >>> crps(3, [0, 1, 4, 7])
    1.0
    """
    return _compute_sample_metric("crps", _build_actuals(actual), samples)


def scaled_crps(actual: ArrayLike, samples: ArrayLike, history: ArrayLike, season_length: int = 1) -> float:
    """CRPS divided by the MASE scale."""
    return _compute_sample_metric("scaled_crps", _build_actuals(actual, _build_scale(history, season_length)), samples)


def coverage(actual: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """Fraction of actuals between `lower` and `upper`, inclusive."""
    errors = _build_interval_errors(_build_actuals(actual), lower, upper)
    return math.nan if np.isnan(errors.distance_outside).any() else errors.compute_pooled_metric("coverage")


def width(lower: ArrayLike, upper: ArrayLike) -> float:
    """Mean of `upper - lower`."""
    return _build_interval_errors(_build_actuals(lower), lower, upper).compute_pooled_metric("width")


def winkler(actual: ArrayLike, lower: ArrayLike, upper: ArrayLike, alpha: float) -> float:
    """Mean of width + 2 / `alpha` x distance outside the interval (Winkler, 1972); `alpha` is 0.2 for 80% coverage."""
    errors = _build_interval_errors(_build_actuals(actual), lower, upper, _parse_probabilities(alpha, "alpha").item())
    return errors.compute_pooled_metric("winkler")


def _compute_point_metric(
    name: str, actual: ArrayLike, forecast: ArrayLike, scale: NaiveErrorScale | None = None
) -> float:
    return _build_point_errors(_build_actuals(actual, scale), forecast).compute_pooled_metric(name)


def _compute_quantile_metric(name: str, actuals: Actuals, forecast: ArrayLike, level: ArrayLike) -> float:
    levels, quantiles = _parse_probabilities(level, "level"), _align_columns(actuals, forecast, "forecast")
    if quantiles.shape[-1] != len(levels):
        raise InputError(f"forecast has shape {np.shape(forecast)}; expected a row per actual and a column per level.")
    return MultiQuantileErrors(actuals, np.moveaxis(quantiles, -1, 0), levels).compute_pooled_metric(name)


def _compute_sample_metric(name: str, actuals: Actuals, samples: ArrayLike) -> float:
    return SampleErrors(actuals, np.sort(_align_columns(actuals, samples, "samples"))).compute_pooled_metric(name)


def _build_point_errors(actuals: Actuals, forecast: ArrayLike, parameter: str = "forecast") -> PointErrors:
    return PointErrors(actuals, _align_values(actuals, forecast, parameter))


def _build_relative_errors(actual: ArrayLike, forecast: ArrayLike, reference: ArrayLike, parameter: str) -> PointErrors:
    actuals = _build_actuals(actual)
    return PointErrors(actuals, _align_values(actuals, forecast), _build_point_errors(actuals, reference, parameter))


def _build_interval_errors(
    actuals: Actuals, lower: ArrayLike, upper: ArrayLike, alpha: float | None = None
) -> IntervalErrors:
    lower, upper = _align_values(actuals, lower, "lower"), _align_values(actuals, upper, "upper")
    if (crossed := lower > upper).any():
        raise InputError(f"lower is {lower[crossed][0]:g} and upper is {upper[crossed][0]:g}; expected lower <= upper.")
    return IntervalErrors(actuals, lower, upper, alpha)


def _build_actuals(actual: ArrayLike, scale: NaiveErrorScale | None = None) -> Actuals:
    values = _parse_array(actual, "actual")
    return Actuals(values, np.ones(values.shape, bool), scale)


def _build_scale(history: ArrayLike, season_length: int) -> NaiveErrorScale:
    demand = _parse_array(history, "history")
    if demand.ndim > 1:
        raise InputError(f"history has shape {demand.shape}; expected one item's demand. For many, use invsim.score.")
    if season_length < 1 or season_length % 1:
        raise InputError(f"season_length is {season_length}; expected an integer number of periods, 1 or more.")
    since_first_sale = demand[np.logical_or.accumulate(np.abs(demand) > 0), None]
    return NaiveErrorScale(since_first_sale, np.array([len(since_first_sale)]), int(season_length))


def _align_columns(actuals: Actuals, values: ArrayLike, parameter: str) -> FloatArray:
    """Return `values` with the shape of `actuals` plus a last axis, which holds the values for each actual."""
    array, shape = _parse_array(values, parameter), actuals.values.shape
    if array.size and actuals.values.size == 1 and array.ndim == 1:
        return array.reshape(*shape, -1)
    return array if array.shape[:-1] == shape and array.size else _align_values(actuals, values, parameter)[..., None]


def _align_values(actuals: Actuals, values: ArrayLike, parameter: str = "forecast") -> FloatArray:
    """Return one value per actual. Only a scalar is broadcast: a column against a row would produce all pairs."""
    array, shape = _parse_array(values, parameter), actuals.values.shape
    if array.shape != shape and np.ndim(values):
        raise InputError(f"{parameter} has shape {array.shape} and actual has {shape}; expected a row per actual.")
    return np.broadcast_to(array, shape)


def _parse_probabilities(values: ArrayLike, parameter: str) -> FloatArray:
    array = _parse_array(values, parameter)
    if not (array.size and ((array > 0) & (array < 1)).all()):
        raise InputError(f"{parameter} is {array.squeeze()}; expected a probability between 0 and 1, such as 0.9.")
    return array


def _parse_array(values: ArrayLike, parameter: str) -> FloatArray:
    try:
        return np.atleast_1d(np.asarray(values, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{parameter} is not an array of numbers ({error}).") from None
