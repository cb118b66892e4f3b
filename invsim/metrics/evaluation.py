"""Forecast evaluation for a dataset: split the items into blocks, evaluate each block, and merge the sums."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.dataset import Dataset
from invsim.data.demand import Backtest
from invsim.data.sampling import sample_evenly
from invsim.forecasting.fitting import FittedModel
from invsim.forecasting.models.protocols import ForecastModel
from invsim.metrics.aggregation import ItemGrouping, find_calendar_spans
from invsim.metrics.alignment import EvaluationTask
from invsim.metrics.block_evaluation import (
    BlockSettings,
    EvaluationSums,
    evaluate_aggregates,
    evaluate_block,
    evaluate_block_paths,
)
from invsim.metrics.registry import DISTRIBUTION_METRICS

_BLOCK_OBSERVATIONS = 125_000
"""The block size depends on no setting, so no setting changes the rounding of a sum."""
_PERIODS_PER_OBSERVATION = 4
"""An observation has many terms, so it uses the memory of several periods of history."""
_MIN_BLOCK_ITEMS = 32
_MAX_RETAINED_ERRORS = 20_000_000
"""A pooled median needs all errors in memory."""
_MAX_CALIBRATION_TOTALS, _MAX_CALIBRATION_ITEMS = 30_000, 1_000


@dataclass(frozen=True)
class ForecastEvaluator:
    dataset: Dataset
    models: dict[str, ForecastModel]
    task: EvaluationTask
    requested_metrics: Collection[str]
    reference: str | None
    underage: FloatArray
    overage: FloatArray
    groupings: dict[str, ItemGrouping] = field(default_factory=dict)
    """By level name, the groups to which items are aggregated."""
    path_models: dict[str, FittedModel] = field(default_factory=dict)
    """The models whose sample paths are scored."""

    def compute_sums(self, map_blocks: Callable[..., Iterator[Any]]) -> EvaluationSums:
        """Return the sums for all items. `map_blocks` has the signature of `PartitionStore.map_blocks`."""
        task, settings = self.task, self._build_block_settings()
        shape = (len(self.models) + 2, len(task.origins), task.horizon)
        aggregates = {level: np.zeros((*shape, len(grouping.names))) for level, grouping in self.groupings.items()}

        def evaluate_blocks() -> Iterator[EvaluationSums]:
            blocks = self._split_into_blocks(np.arange(len(self.dataset.ids)))
            results = map_blocks(evaluate_block, blocks, [settings], self._get_block_arguments)
            for block_sums, block_aggregates in results:
                for level, (groups, values) in block_aggregates.items():
                    aggregates[level][..., groups] += values
                yield block_sums

        sums = _merge_blocks(evaluate_blocks())
        for level, values in aggregates.items():
            sums.term_sums |= evaluate_aggregates(values, settings, level=level)
        if self.path_models:
            # Adjacent items with equal horizons share tiles of sample paths.
            order = np.argsort(task.step_counts[self.calibration_items], kind="stable")
            blocks = self._split_into_blocks(self.calibration_items[order])
            shared_arguments = [settings, *self.path_models.values()]
            results = map_blocks(
                evaluate_block_paths, blocks, shared_arguments, lambda items: [task.select_items(items)]
            )
            sums.term_sums |= _merge_blocks(results).term_sums
        return sums

    @cached_property
    def calibration_items(self) -> IntArray:
        """The items whose paths are scored: an evenly spaced sample, as paths cost far more than point errors."""
        size = _MAX_CALIBRATION_TOTALS // max(len(self.task.origins), 1)
        return sample_evenly(np.arange(len(self.dataset.ids)), np.clip(size, _MIN_BLOCK_ITEMS, _MAX_CALIBRATION_ITEMS))

    @cached_property
    def distribution_backtests(self) -> dict[str, Backtest]:
        """The backtests of `models` that have quantiles or samples; empty if no distribution metric is requested."""
        is_requested = any(name in self.requested_metrics for name in DISTRIBUTION_METRICS)
        return {
            name: backtest
            for name, backtest in self.dataset.backtests.items()
            if is_requested and name in self.models and (backtest.levels is not None or backtest.samples is not None)
        }

    def _split_into_blocks(self, items: IntArray) -> list[IntArray]:
        history_size = self.dataset.calendar.period_count // _PERIODS_PER_OBSERVATION
        item_size = max(len(self.task.origins) * self.task.horizon, history_size)
        samples = [
            backtest.samples for backtest in self.distribution_backtests.values() if backtest.samples is not None
        ]
        sample_count = max((array.shape[3] for array in samples), default=0)
        block_size = max(_BLOCK_OBSERVATIONS // item_size, _MIN_BLOCK_ITEMS) // (1 + sample_count // 32) or 1
        return np.array_split(items, -(-len(items) // block_size))

    def _build_block_settings(self) -> BlockSettings:
        task = self.task
        return BlockSettings(
            self.models,
            task.horizon,
            self.requested_metrics,
            self.reference,
            self.groupings,
            spans=dict(find_calendar_spans(self.dataset.calendar, task)) if self.groupings else {},
            distribution_models=list(self.distribution_backtests),
            retain_errors=len(task.origins) * len(task.step_counts) * task.horizon * len(self.models)
            <= _MAX_RETAINED_ERRORS,
        )

    def _get_block_arguments(self, items: IntArray) -> tuple[EvaluationTask, FloatArray, FloatArray]:
        return self.task.select_items(items), self.underage[items], self.overage[items]


def _merge_blocks(results: Iterable[EvaluationSums]) -> EvaluationSums:
    """Concatenate the per-item arrays of `results` and add their per-origin arrays. The inputs are modified."""
    blocks: list[EvaluationSums] = []
    for block in results:
        if blocks:
            _move_sums_by_time(blocks[-1], block)
        blocks.append(block)
    term_sums = {
        key: replace(last_sums, by_item=_concatenate_items([block.term_sums.pop(key).by_item for block in blocks]))
        for key, last_sums in list(blocks[-1].term_sums.items())
    }
    errors = {model: [block.absolute_errors[model][0] for block in blocks] for model in blocks[0].absolute_errors}
    return EvaluationSums(
        term_sums,
        missing_counts=_concatenate_items([block.missing_counts for block in blocks]),
        median_errors=_concatenate_items([block.median_errors for block in blocks]),
        final_cusums=_concatenate_items([block.final_cusums for block in blocks]),
        alarm_counts=blocks[-1].alarm_counts,
        drift_totals=blocks[-1].drift_totals,
        absolute_errors=errors,
    )


def _concatenate_items(blocks: list[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([block[name] for block in blocks], axis=-1) for name in blocks[0]}


def _move_sums_by_time(source: EvaluationSums, target: EvaluationSums) -> None:
    """Add the per-origin sums of `source` to `target` and free them. Kept per block, they exceed the per-item sums."""
    for key, source_sums in source.term_sums.items():
        target_sums = target.term_sums[key]
        by_time = {term: sums + target_sums.by_time[term] for term, sums in source_sums.by_time.items()}
        source.term_sums[key] = replace(source_sums, by_time={})
        target.term_sums[key] = replace(target_sums, by_time=by_time)
    for model in target.alarm_counts:
        target.alarm_counts[model] += source.alarm_counts.pop(model)
        target.drift_totals[model] += source.drift_totals.pop(model)
