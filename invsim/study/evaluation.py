"""The evaluate stage: from simulated counters to the summary and item tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray, map_arrays, view_read_only
from invsim.data.dataset import Dataset
from invsim.metrics.headline import compute_headline_metrics
from invsim.metrics.inventory import OutcomeTotals, compute_item_totals, compute_outcome_columns
from invsim.simulation.counters import FullRecord
from invsim.study.cases import Case
from invsim.study.cost_difference import compute_mean_half_width
from invsim.study.forecast_errors import compute_case_errors
from invsim.study.memory import ITEM_TABLE_BYTES, require_result_memory
from invsim.study.preparation import PreparedStudy
from invsim.study.reference_cases import remove_supply_risk
from invsim.study.simulation import SimulatedCase, simulate_costs
from invsim.study.tuning import tune_cases

_LEADING_METRICS = ("wape", "bias", "mase")
"""These columns directly follow `cost_total`."""


@dataclass(frozen=True, kw_only=True)
class EvaluatedCase(SimulatedCase[FullRecord]):
    late_supply_cost: FloatArray
    """Per item: the saving if every order had arrived complete and on time, and the policy had assumed so."""
    error_sums: FloatArray

    @property
    def item_totals(self) -> OutcomeTotals:
        return compute_item_totals(self.record, self.case.parameters, self.late_supply_cost)


@dataclass(frozen=True)
class Evaluation:
    dataset: Dataset
    cases: tuple[EvaluatedCase, ...]
    summary: pd.DataFrame
    """A row for each of `cases`."""

    @cached_property
    def items(self) -> pd.DataFrame:
        return build_item_table(self.dataset, self.cases)


def evaluate_cases(study: PreparedStudy, output: Sequence[SimulatedCase[FullRecord]]) -> Evaluation:
    """Price the simulated cases, and attach their forecast errors and the cost of unreliable supply."""
    dataset = study.design.dataset
    late_costs, errors = _compute_late_supply_costs(study, output), compute_case_errors(study, output)
    cases = tuple(
        EvaluatedCase(**vars(simulated), late_supply_cost=view_read_only(cost), error_sums=view_read_only(sums))
        for simulated, cost, sums in zip(output, late_costs, errors, strict=True)
    )
    outcomes = pd.DataFrame([_build_summary_row(evaluated, dataset.calendar.periods_per_year) for evaluated in cases])
    return Evaluation(
        dataset, cases, join_columns(describe_cases([each.case for each in cases]), _cast_counts(outcomes, cases))
    )


def build_item_table(dataset: Dataset, cases: Sequence[EvaluatedCase]) -> pd.DataFrame:
    """Return a row per case and item, with the item's attributes as the last columns."""
    require_result_memory(len(cases), len(dataset.ids), ITEM_TABLE_BYTES)
    periods_per_year = dataset.calendar.periods_per_year
    parts = [
        _build_columns(_get_levels(each.case), each.item_totals, each.error_sums, periods_per_year) for each in cases
    ]
    # Popping frees each part as soon as its column is joined.
    outcomes = pd.DataFrame(
        {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}, copy=False
    )
    case_index, item_index = np.divmod(np.arange(len(outcomes)), len(dataset.ids))
    table = join_columns(describe_cases([each.case for each in cases]).take(case_index), _cast_counts(outcomes, cases))
    table.insert(1, "unique_id", pd.Series(dataset.ids).take(item_index).array)
    attributes = {name + "_label" * (name in table): values for name, values in dataset.item_attributes.items()}
    return join_columns(table, pd.DataFrame(attributes).take(item_index)) if attributes else table


def describe_cases(cases: Sequence[Case]) -> pd.DataFrame:
    """Return the columns that identify each case."""
    varied = {name: [case.grid_point[name] for case in cases] for name in cases[0].grid_point}
    models, rules = [case.model for case in cases], [case.rule_name for case in cases]
    return pd.DataFrame({"plan": [case.plan for case in cases], **varied, "model": models, "rule": rules})


def join_columns(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """Join by position. A varied setting keeps its name, and an outcome of the same name becomes `<name>_used`."""
    right = right.rename(columns={name: f"{name}_used" for name in right.columns.intersection(left.columns)})
    return pd.concat([left.reset_index(drop=True), right.reset_index(drop=True)], axis=1)


def _compute_late_supply_costs(study: PreparedStudy, output: Sequence[SimulatedCase[FullRecord]]) -> list[FloatArray]:
    if not any(simulated.case.parameters.has_supply_risk.any() for simulated in output):
        return [np.zeros(len(study.design.dataset.ids))] * len(output)
    tuning = tune_cases(study, [remove_supply_risk(simulated.case) for simulated in output])
    reliable = simulate_costs(study, tuning.cases, "Punctual supply")
    return [late.item_costs - on_time.item_costs for late, on_time in zip(output, reliable, strict=True)]


def _build_summary_row(evaluated: EvaluatedCase, periods_per_year: float) -> dict[str, Any]:
    totals, error_sums = map_arrays(np.sum, evaluated.item_totals), evaluated.error_sums.sum(axis=1, keepdims=True)
    row = _build_columns(pd.Series(_get_levels(evaluated.case)).dropna().median(), totals, error_sums, periods_per_year)
    if replications := evaluated.replications:
        for name, values in (("cost_total", replications.cost), ("fill_rate", replications.fill_rate)):
            half_width = compute_mean_half_width(values)
            row |= {f"{name}_low": row[name] - half_width, f"{name}_high": row[name] + half_width}
    return {name: np.asarray(value).item() for name, value in row.items()}


def _get_levels(case: Case) -> FloatArray:
    has_level = case.policy.is_tunable & (case.parameters.untuned_fill_rate == 0)
    return np.where(has_level, case.parameters.target_quantile, np.nan)


def _build_columns(
    level: Any, totals: OutcomeTotals, error_sums: FloatArray, periods_per_year: float
) -> dict[str, Any]:
    outcomes, metrics = compute_outcome_columns(totals, periods_per_year), compute_headline_metrics(error_sums)
    leading = {name: outcomes[name] for name in [*outcomes][: [*outcomes].index("cost_total") + 1]}
    return {"service_level": level} | leading | {name: metrics[name] for name in _LEADING_METRICS} | outcomes | metrics


def _cast_counts(outcomes: pd.DataFrame, cases: Sequence[EvaluatedCase]) -> pd.DataFrame:
    """Counts are integers, unless they are means over replications."""
    return outcomes if cases[0].replications else outcomes.astype({"stockout_periods": int, "orders": int})
