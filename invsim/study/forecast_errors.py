"""The forecast errors that the summary shows beside each case's outcomes."""

from collections.abc import Sequence

import numpy as np

from invsim.arrays import FloatArray, IntArray
from invsim.data.demand import DemandPartition
from invsim.forecasting.models.protocols import ForecastModel
from invsim.metrics.alignment import EvaluationTask
from invsim.metrics.headline import ERROR_SUM_COUNT, compute_error_sums
from invsim.policies.parameters import InventoryParameters
from invsim.simulation.counters import FullRecord
from invsim.simulation.inputs import SimulationWindow
from invsim.study.design import ExperimentDesign
from invsim.study.preparation import PreparedStudy
from invsim.study.simulation import SimulatedCase


def build_review_task(
    design: ExperimentDesign,
    window: SimulationWindow,
    parameters: InventoryParameters,
    first_scored: FloatArray,
    steps: IntArray,
) -> EvaluationTask:
    """Return the task that scores `steps` steps from each scored review in `window`."""
    schedule = window.build_review_schedule(parameters, design.dataset.calendar)
    origins = schedule.review_periods[schedule.review_periods >= window.score_start]
    is_reviewed, closed_days = schedule.cycle[origins - schedule.start] > 0, get_unscored_days(design)
    return EvaluationTask(
        origins, is_reviewed, schedule.pattern, first_scored, steps, window.stop, design.season_length, closed_days
    )


def get_unscored_days(design: ExperimentDesign) -> tuple[int, ...]:
    """A backtest has no rows for closed weekdays, and its implied zeros there must not count as perfect forecasts."""
    return design.dataset.calendar.closed_day_offsets if design.dataset.backtests else ()


def compute_case_errors(study: PreparedStudy, output: Sequence[SimulatedCase[FullRecord]]) -> list[FloatArray]:
    """Return, per case, `compute_error_sums` of its model over its protection intervals at its scored reviews."""
    by_key: dict[object, FloatArray] = {}
    errors = []
    for simulated in output:
        model = simulated.case.model
        parameters = simulated.case.parameters
        first_scored = simulated.record.first_scored_period
        key = model and (model, parameters.get_schedule_key(), first_scored.tobytes())
        if key not in by_key:
            by_key[key] = _compute_model_errors(study, model, parameters, first_scored)
        errors.append(by_key[key])
    return errors


def _compute_model_errors(
    study: PreparedStudy, model: str | None, parameters: InventoryParameters, first_scored: FloatArray
) -> FloatArray:
    dataset, executor = study.design.dataset, study.runner.executor
    if model is None:
        return np.zeros((ERROR_SUM_COUNT, len(dataset.ids)))
    task = build_review_task(study.design, study.design.window, parameters, first_scored, parameters.protection)
    # Four times the memory that the errors need, so that the blocks stay in the processor's cache.
    item_bytes = 24 * dataset.calendar.period_count + 4 * 48 * len(task.origins) * task.horizon
    blocks = executor.split_items(np.arange(len(dataset.ids)), item_bytes)
    shared = [study.models.by_name[model].point_model]
    sums = executor.map_blocks(
        "Forecast errors", _sum_block_errors, blocks, shared, lambda items: [task.select_items(items)]
    )
    return np.concatenate(list(sums), axis=1)


def _sum_block_errors(partition: DemandPartition, task: EvaluationTask, model: ForecastModel) -> FloatArray:
    history = partition.build_history()
    return compute_error_sums(history, model.predict(history, task.origins, task.horizon), task)
