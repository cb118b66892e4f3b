"""Run cases over the items, block by block, wherever the dataset is stored."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray, map_arrays, view_read_only
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandPartition
from invsim.data.storage import LocalStore
from invsim.forecasting.fitting import FittedModel
from invsim.policies.parameters import InventoryParameters
from invsim.simulation.inputs import BlockInputs, InitialConditions, SimulationWindow, build_block_inputs
from invsim.study.batching import FORECAST_LOAD, BlockExecutor
from invsim.study.case_batch import BlockContext, CaseBatch, Recorder
from invsim.study.cases import Case
from invsim.study.memory import require_memory, require_result_memory


@dataclass(frozen=True)
class SimulationRunner:
    dataset: Dataset
    models: Mapping[str, FittedModel]
    executor: BlockExecutor
    seed: int

    @cached_property
    def supplier_index(self) -> IntArray:
        """Per item. Items without a supplier share one index."""
        return self.dataset.encode_attribute("supplier")

    def run_cases[T](
        self,
        label: str,
        conditions: InitialConditions,
        cases: Sequence[Case],
        recorder: Recorder[T],
        items: IntArray | None = None,
    ) -> list[T]:
        """Return each case's record for the ascending `items` (default: all), with the item as the first axis."""
        items = np.arange(len(self.dataset.ids)) if items is None else items
        return self._collect_records(
            self._iterate_records(label, conditions, cases, recorder, items), len(cases), items
        )

    def run_cases_with_sums[T](
        self, label: str, conditions: InitialConditions, cases: Sequence[Case], recorder: Recorder[tuple[T, FloatArray]]
    ) -> tuple[list[T], FloatArray]:
        """Like `run_cases`. `recorder` also returns an array whose first axis is the case, to be summed over blocks."""
        items, sums = np.arange(len(self.dataset.ids)), dict[int, FloatArray]()

        def accumulate_sums() -> Iterator[tuple[IntArray, list[int], T]]:
            for block, rows, (record, block_sums) in self._iterate_records(label, conditions, cases, recorder, items):
                sums.update({row: sums.get(row, 0) + values for row, values in zip(rows, block_sums, strict=True)})
                yield block, rows, record

        records = self._collect_records(accumulate_sums(), len(cases), items)
        return records, np.array([sums[row] for row in range(len(cases))])

    def build_context(self, conditions: InitialConditions, items: IntArray) -> BlockContext:
        dataset, supplier_index = self.dataset, self.supplier_index[items]
        return BlockContext(
            dataset.calendar, conditions.select_items(items), dataset.ids[items], supplier_index, self.seed
        )

    def split_items(self, items: IntArray, cases: Sequence[Case], item_bytes: int, item_load: int) -> list[IntArray]:
        """Under joint constraints, a block holds all items of its suppliers, including those not in `items`."""
        if any(case.parameters.has_joint_constraints.any() for case in cases):
            items = np.flatnonzero(np.isin(self.supplier_index, self.supplier_index[items]))
            items = items[np.argsort(self.supplier_index[items], kind="stable")]
            return self.executor.split_items(items, item_bytes, item_load, groups=self.supplier_index[items])
        # Adjacent items with equal lead times and review periods share their tiles of paths.
        parameters, partition_index = cases[0].parameters, self.dataset.store.get_partition_indices(items)
        order = np.lexsort((parameters.lead_time[items], parameters.review_period[items], partition_index))
        return self.executor.split_items(items[order], item_bytes, item_load)

    def _collect_records[T](
        self, records: Iterator[tuple[IntArray, list[int], T]], case_count: int, items: IntArray
    ) -> list[T]:
        is_requested = np.zeros(len(self.dataset.ids), bool)
        is_requested[items] = True
        # A block may hold items that were not requested. This maps each requested item to its output column.
        columns = is_requested.cumsum() - 1
        output: T | None = None
        for block, rows, record in records:
            if output is None:
                require_result_memory(case_count, len(items), _measure_entry_bytes(record))
                output = map_arrays(lambda values: np.zeros((case_count, len(items), *values.shape[2:])), record)
            is_kept = is_requested[block]
            map_arrays(partial(_store_block, np.ix_(rows, columns[block[is_kept]]), is_kept), output, record)
        assert output is not None
        output = map_arrays(view_read_only, output)
        return [map_arrays(itemgetter(row), output) for row in range(case_count)]

    def _iterate_records[T](
        self, label: str, conditions: InitialConditions, cases: Sequence[Case], recorder: Recorder[T], items: IntArray
    ) -> Iterator[tuple[IntArray, list[int], T]]:
        """Yield the items, the case indices and the record of each batch of each block, in passes of bounded size."""
        shared_bytes, case_bytes = self._estimate_item_bytes(conditions.window, cases)
        group_size = 1
        if any(case.parameters.has_joint_constraints.any() for case in cases):
            group_size = int(np.bincount(self.supplier_index)[self.supplier_index[items]].max(initial=1))
        max_cases = min(self.executor.get_max_cases(len(items), group_size, shared_bytes, case_bytes), len(cases))
        if isinstance(self.dataset.store, LocalStore):
            require_memory(
                group_size * (shared_bytes + max_cases * case_bytes),
                f"The {group_size:,} items that share a supplier's minimum or order cost",
                "Give each item its supplier in the items table, or use a shorter history.",
            )
        for first in range(0, len(cases), max_cases):
            chunk = cases[first : first + max_cases]
            records = self._run_pass(label, conditions, chunk, recorder, items, shared_bytes + len(chunk) * case_bytes)
            yield from ((block, [first + row for row in rows], record) for block, rows, record in records)

    def _run_pass[T](
        self,
        label: str,
        conditions: InitialConditions,
        cases: Sequence[Case],
        recorder: Recorder[T],
        items: IntArray,
        item_bytes: int,
    ) -> Iterator[tuple[IntArray, list[int], T]]:
        batches = _group_cases(cases, self.dataset, conditions.window.start)

        def build_arguments(block: IntArray) -> tuple[BlockContext, list[tuple[int, Case]]]:
            stacked = [(index, Case.stack([cases[row] for row in rows], block)) for index, rows in batches]
            return self.build_context(conditions, block), stacked

        load = max(len(rows) * (FORECAST_LOAD if cases[rows[0]].ordering_model else 1) for _, rows in batches)
        blocks = self.split_items(items, cases, item_bytes, load)
        models = [self.models[name] for name in dict.fromkeys(case.ordering_model for case in cases) if name]
        results = self.executor.map_blocks(label, partial(_run_block, recorder), blocks, models, build_arguments)
        for block, records in zip(blocks, results, strict=True):
            yield from ((block, rows, record) for (_, rows), record in zip(batches, records, strict=True))

    def _estimate_item_bytes(self, window: SimulationWindow, cases: Sequence[Case]) -> tuple[int, int]:
        """Return the working memory of one item: for its history, forecasts and errors, and for each case's state."""
        protection = max(int(case.parameters.protection.max()) for case in cases)
        period_count = self.dataset.calendar.period_count
        value_count = 2 * period_count
        value_count += sum(backtest.values_per_item for backtest in self.dataset.backtests.values())
        if any(case.ordering_model for case in cases):
            review_count = (window.stop - window.start) // int(cases[0].parameters.review_period.min()) + 1
            horizon = max(protection, *(case.parameters.get_last_order_horizon(window.periods) for case in cases))
            value_count += period_count + review_count * (horizon + 25)
        slot_count = max(_estimate_slot_count(case.parameters, window) for case in cases)
        return 8 * value_count, 8 * (protection + slot_count + 80)


def _estimate_slot_count(parameters: InventoryParameters, window: SimulationWindow) -> int:
    """Return the values per item that track stock by age, and orders by their random arrival."""
    ages = float(parameters.shelf_life.max(where=np.isfinite(parameters.shelf_life), initial=0))
    arrivals = parameters.lead_time + 8 * parameters.lead_time_sd + np.nan_to_num(parameters.rest_after)
    return int(min(ages, window.stop - window.start) + 3 * arrivals.max(where=parameters.has_supply_risk, initial=0))


def _run_block[T](
    recorder: Recorder[T],
    partition: DemandPartition,
    context: BlockContext,
    batches: Sequence[tuple[int, Case]],
    *models: FittedModel,
) -> list[T]:
    history, models_by_name = partition.build_history(), {model.name: model for model in models}
    inputs: dict[int, BlockInputs] = {}
    records = []
    for inputs_index, cases in batches:
        if inputs_index not in inputs:
            inputs[inputs_index] = build_block_inputs(
                history, context.calendar, context.conditions, cases.shared_parameters
            )
        model = models_by_name[cases.ordering_model] if cases.ordering_model else None
        records.append(recorder(CaseBatch(context, inputs[inputs_index], cases, model)))
    return records


def _measure_entry_bytes(record: object) -> int:
    """Return the size of `record` for one case and item."""
    sizes: list[int] = []
    map_arrays(lambda values: sizes.append(8 * math.prod(values.shape[2:])), record)
    return sum(sizes)


def _store_block(index: tuple[np.ndarray, ...], is_kept: BoolArray, output: FloatArray, values: FloatArray) -> None:
    # Many counters stay at zero, and untouched pages take no memory.
    if values.any():
        output[index] = values if is_kept.all() else values[:, is_kept]


def _group_cases(cases: Sequence[Case], dataset: Dataset, start: int) -> list[tuple[int, list[int]]]:
    """Return the indices of the cases in each batch, after a number that is equal for batches with equal inputs."""
    inputs_indices: dict[tuple[bytes, ...], int] = {}
    batches: dict[tuple[int, int, str | None, bytes], list[int]] = {}
    is_unsold = ~dataset.has_sold_before(start)
    for row, case in enumerate(cases):
        inputs_index = inputs_indices.setdefault(
            _get_inputs_key(case.shared_parameters, is_unsold), len(inputs_indices)
        )
        rule_index = next((index for (_, index, *_) in batches if case.has_same_rule(cases[index])), row)
        modes = case.parameters.distribution_mode.tobytes() if case.can_use_distribution(dataset) else b""
        batches.setdefault((inputs_index, rule_index, case.ordering_model, modes), []).append(row)
    return [(inputs_index, rows) for (inputs_index, *_), rows in batches.items()]


def _get_inputs_key(shared: InventoryParameters, is_unsold: BoolArray) -> tuple[bytes, ...]:
    """Return a value that is equal where all new items enter at the same periods and all seasons end together."""
    is_new = is_unsold & np.isnan(shared.opening_stock)
    schedule_key = shared.select_items(np.flatnonzero(is_new)).get_schedule_key() if is_new.any() else b""
    return (
        is_new.tobytes(),
        shared.launch[is_new].tobytes(),
        schedule_key,
        shared.season_length.tobytes(),
        shared.sell_until.tobytes(),
    )
