"""The structure of every metric: terms per observation, summed over any grouping, then one formula on the sums.

An observation is one forecast of one actual. An unscored observation holds zeros, so its terms are 0.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, compute_ratio
from invsim.metrics.scaling import NaiveErrorScale

type SumsByTerm = Mapping[str, FloatArray]
type MetricTable = frozendict[str, MetricDefinition]

_SHARED_TERMS = ("scored", "volume", "nonzero", "has_scale")
"""The terms that are attributes of `Actuals`, and so are equal for all models."""


@dataclass(frozen=True)
class MetricDefinition:
    """A metric as a `formula` whose arguments are the sums of `terms`."""

    terms: tuple[str, ...]
    formula: Callable[..., FloatArray] = compute_ratio
    defined_term: str = "scored"
    """The term that counts the observations for which the metric is defined."""
    is_signed: bool = False

    def __call__(self, sums: SumsByTerm) -> FloatArray:
        return self.formula(*(sums[term] for term in self.terms))


@dataclass(frozen=True)
class Actuals:
    """Actual demand, the mask of scored observations, and the arrays derived from them that all models share."""

    values: FloatArray
    scored: BoolArray
    scale: NaiveErrorScale | None = None
    marginal_sums: dict[str, tuple[FloatArray, FloatArray]] = field(default_factory=dict, init=False)
    """Cache by term name, so that each of `_SHARED_TERMS` is summed once for all models."""

    @cached_property
    def volume(self) -> FloatArray:
        return np.abs(self.values)

    @cached_property
    def positive_volume(self) -> FloatArray:
        """`volume` plus the smallest normal float. As a divisor it makes 0/0 equal 0, and changes no other ratio."""
        return self.volume + np.finfo(float).tiny

    @cached_property
    def nonzero(self) -> BoolArray:
        return self.values != 0

    @cached_property
    def inverse_volume(self) -> FloatArray:
        return self.nonzero / (self.volume + ~self.nonzero)

    @cached_property
    def log_volume(self) -> FloatArray:
        return compute_log1p(self.volume)

    @cached_property
    def has_scale(self) -> BoolArray:
        return self.scored & (self.inverse_naive_mae > 0)

    @cached_property
    def inverse_naive_mae(self) -> FloatArray:
        return self._invert_scale(power=1)

    @cached_property
    def inverse_naive_mse(self) -> FloatArray:
        return self._invert_scale(power=2)

    def _invert_scale(self, power: int) -> FloatArray:
        assert self.scale is not None
        scale = self.scale.mean_errors[power - 1]
        # The public functions have one scale, which must broadcast to `values` of any shape.
        return compute_ratio(1, scale.item() if scale.size == 1 else scale, default=0)


@dataclass(frozen=True)
class TermSums:
    """The sums of the terms of `metrics`, from which each metric can be computed for any breakdown."""

    metrics: dict[str, MetricDefinition]
    by_item: SumsByTerm
    by_time: SumsByTerm
    """Origin x step."""

    def sum_overall(self) -> SumsByTerm:
        return {term: sums.sum(keepdims=True) for term, sums in self.by_item.items()}

    def sum_by_cutoff(self) -> SumsByTerm:
        return {term: sums.sum(axis=1) for term, sums in self.by_time.items()}

    def sum_by_step(self) -> SumsByTerm:
        return {term: sums.sum(axis=0) for term, sums in self.by_time.items()}

    def sum_by_group(self, group_indices: IntArray) -> SumsByTerm:
        return {term: np.bincount(group_indices, sums).astype(float) for term, sums in self.by_item.items()}


@dataclass(frozen=True)
class ErrorTerms:
    """Forecasts aligned with `actuals`. A subclass has a property for each term of its `metrics`."""

    metrics: ClassVar[MetricTable]
    actuals: Actuals

    def get_term(self, term: str) -> FloatArray:
        return getattr(self.actuals if term in _SHARED_TERMS else self, term)

    def compute_pooled_metric(self, name: str) -> float:
        """Return the metric `name` over all observations."""
        metric = self.metrics[name]
        with np.errstate(invalid="ignore"):
            return float(metric({term: np.asarray(self.get_term(term).sum()) for term in metric.terms}))

    def sum_terms(self, requested_metrics: Collection[str]) -> TermSums:
        """Sum the origin x step x item terms of those `requested_metrics` that this class defines."""
        metrics = {name: metric for name, metric in self.metrics.items() if name in requested_metrics}
        terms = {"scored", "volume"}.union(*((*metric.terms, metric.defined_term) for metric in metrics.values()))
        sums = {term: self._compute_marginal_sums(term) for term in terms}
        return TermSums(metrics, {term: sums[term][0] for term in terms}, {term: sums[term][1] for term in terms})

    def _compute_marginal_sums(self, term: str) -> tuple[FloatArray, FloatArray]:
        cache = self.actuals.marginal_sums if term in _SHARED_TERMS else {}
        if term not in cache:
            values = self.get_term(term).astype(float, copy=False)
            cache[term] = np.einsum("osi->i", values), np.einsum("osi->os", values)
        return cache[term]


def define_scaled_metric(term: str, formula: Callable[..., FloatArray] = compute_ratio) -> MetricDefinition:
    """Return a metric that averages `term` over the observations that have a scale."""
    return MetricDefinition((term, "has_scale"), formula, defined_term="has_scale")


def compute_log1p(values: FloatArray) -> FloatArray:
    """Return log(1 + `values`). `np.log1p` takes three times as long, for a precision that quantities do not have."""
    return np.log(values + 1)


def compute_geometric_mean(values: FloatArray) -> float:
    """Return the geometric mean of the positive `values`, or NaN if there are none. One 0 would make the mean 0.

    >>> compute_geometric_mean(np.array([0.5, 8, 0, np.nan]))
    2.0
    """
    positive = values[values > 0]
    return float(np.exp2(np.log2(positive).mean())) if len(positive) else np.nan
