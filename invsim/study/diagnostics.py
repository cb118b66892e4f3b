"""Flags for suspect master data, and for simulations whose results may mislead."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import compress

import numpy as np
import pandas as pd

from invsim.arrays import BoolArray, FloatArray, TextArray, compute_ratio
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandPartition
from invsim.diagnostics import Diagnostic, flag_items, format_count, format_name_list
from invsim.policies.classical import MinMaxPolicy, NoOrderPolicy
from invsim.policies.lot_sizing import compute_min_lot
from invsim.simulation.inputs import SimulationWindow
from invsim.study.cases import Case
from invsim.study.evaluation import EvaluatedCase, Evaluation
from invsim.study.forecast_diagnostics import diagnose_imported_forecasts
from invsim.study.multiplier_search import is_target_met
from invsim.study.preparation import PreparedStudy
from invsim.study.reference_cases import replace_policy
from invsim.study.simulation import simulate_costs

_LARGE_SHARE, _SMALL_SHARE = 0.25, 0.01
_SPIKE_FACTOR, _MIN_OTHER_SALES = 100, 8
"""A spike is `_SPIKE_FACTOR` times the mean of an item's other sales, if it has enough of them."""


def diagnose_simulation(study: PreparedStudy, evaluation: Evaluation) -> Iterator[Diagnostic]:
    dataset, window, cases = study.design.dataset, study.design.window, [each.case for each in evaluation.cases]
    yield from diagnose_master_data(dataset, cases)
    yield from diagnose_imported_forecasts(study, cases)
    yield from _diagnose_window(dataset.ids, window, evaluation.cases)
    yield from _diagnose_service(evaluation.cases)
    yield from _diagnose_coverage(dataset.ids, evaluation.cases, is_aligned=bool(study.design.alignment))
    yield from _diagnose_ineffective_settings(evaluation.summary, list(study.design.scenario.what_if))
    no_orders = simulate_costs(study, [replace_policy(case, NoOrderPolicy) for case in cases], "Never ordering")
    costs_more = evaluation.summary["cost_total"] > [simulated.item_costs.sum() for simulated in no_orders]
    if plans := _format_plans(compress(cases, costs_more)):
        text = f"Never ordering would have cost less than {plans}{_format_scope(cases[0])}."
        text += " The shortage cost may be too low, or the window too short for what was bought."
        yield Diagnostic("flag", text, topic="never_ordering")


def diagnose_master_data(dataset: Dataset, cases: Sequence[Case]) -> Iterator[Diagnostic]:
    """These checks read the whole history, which is safe because they affect no order."""
    ids, period_count, periods_per_year = dataset.ids, dataset.calendar.period_count, dataset.calendar.periods_per_year
    total = dataset.sum_sales_before(period_count)
    annual_demand = compute_ratio(total, period_count - dataset.first_sale, default=0) * periods_per_year
    min_lot = reduce(np.maximum, (compute_min_lot(case.parameters, np.array(False)) for case in cases))
    text = "The smallest order exceeds two years' demand for {items}."
    text += " Check that moq and case_pack are in the same unit as demand."
    yield from flag_items(ids, (total > 0) & (min_lot > 1.001) & (min_lot > 2 * annual_demand), "oversized_lot", text)
    is_oversized = reduce(np.logical_or, (_find_oversized_minimums(dataset, case, annual_demand) for case in cases))
    text = "The supplier's minimum order exceeds a year's demand for all that it supplies ({items})."
    yield from flag_items(
        ids, is_oversized, "oversized_minimum", f"{text} Check supplier_min_value and supplier_min_units."
    )
    lead_time = reduce(np.maximum, (case.parameters.lead_time for case in cases))
    text = "The lead time is over a year for {items}. Check its unit."
    yield from flag_items(ids, lead_time > periods_per_year, "long_lead_time", text)
    yield from flag_items(ids, total == 0, "never_sold", "Nothing was ever sold of {items}.")
    largest, sale_count = dataset.compute_per_item(_find_largest_and_count_sales)
    has_spike = (sale_count > _MIN_OTHER_SALES) & (largest * (sale_count - 1) > _SPIKE_FACTOR * (total - largest))
    text = f"One period's sales are over {_SPIKE_FACTOR} times the usual for {{items}}, which raises the safety stock."
    yield from flag_items(ids, has_spike, "spike", f"{text} Correct any that is a mistake or will not come again.")
    has_levels = dataset.item_parameters.keys() & {"order_up_to", "reorder_quantity"}
    if has_levels and all(case.policy is not MinMaxPolicy for case in cases):
        text = 'No plan uses the min and max of the items table. To compare with them: --plan "current: rule=min_max".'
        yield Diagnostic("method", text, topic="unused_levels")


def _find_oversized_minimums(dataset: Dataset, case: Case, annual_demand: FloatArray) -> BoolArray:
    parameters = case.parameters
    if not parameters.has_joint_constraints.any():
        return np.zeros(len(dataset.ids), bool)
    supplier = dataset.encode_attribute("supplier")
    units, value = (np.bincount(supplier, annual_demand * weight)[supplier] for weight in (1, parameters.unit_cost))
    return (units > 0) & ((parameters.supplier_min_units > units) | (parameters.supplier_min_value > value))


def _find_largest_and_count_sales(partition: DemandPartition) -> FloatArray:
    return np.array([partition.sales.max(axis=0), np.count_nonzero(partition.sales, axis=0)], float)


def _diagnose_window(ids: TextArray, window: SimulationWindow, cases: Sequence[EvaluatedCase]) -> Iterator[Diagnostic]:
    records = [each.record for each in cases]
    shares = [compute_ratio(r.demand_covered_by_opening_stock.sum(), r.demand_units.sum(), default=0) for r in records]
    if (share := np.max(shares)) > _LARGE_SHARE:
        record = records[np.argmax(shares)]
        text = (
            f"Opening stock alone could serve {share:.0%} of the scored demand, so the results say much about "
            "it and less about the plans. Score a longer window, or lengthen the warm-up."
        )
        is_affected = record.demand_covered_by_opening_stock > _LARGE_SHARE * record.demand_units
        yield Diagnostic("flag", text, tuple(ids[is_affected]), "opening_stock")
    is_late = np.any(
        [(r.entry_period < window.stop) & (r.first_arrival_period >= window.stop) for r in records], axis=0
    )
    text = "No order can arrive before the replay ends for {items}, so it says nothing of them."
    yield from flag_items(ids, is_late, "no_arrival", text)


def _diagnose_service(cases: Sequence[EvaluatedCase]) -> Iterator[Diagnostic]:
    without_orders, below_target, scope = [], [], _format_scope(cases[0].case)
    for evaluated in cases:
        case, counters, demand = evaluated.case, evaluated.record.counters, evaluated.record.demand_units.sum()
        shortage = counters.shortage_units.sum()
        if case.policy is not NoOrderPolicy and not counters.ordered_units.any() and shortage > _LARGE_SHARE * demand:
            without_orders.append(case)
        fill_rate = float(1 - compute_ratio(shortage, demand, default=0))
        if case.is_tuned and case.target_fill_rate and not is_target_met(case.target_fill_rate, fill_rate):
            below_target.append(case)
    if plans := _format_plans(without_orders):
        text = f"{plans} ran short and yet ordered nothing{scope}."
        text += " Either no order is worth its cost, or the limits and minimums allow none."
        yield Diagnostic("flag", text, topic="no_orders")
    if plans := _format_plans(below_target):
        yield Diagnostic(
            "flag", f"{plans} fell short of target_fill_rate in the scored periods{scope}.", topic="below_target"
        )


def _diagnose_coverage(ids: TextArray, cases: Sequence[EvaluatedCase], is_aligned: bool) -> Iterator[Diagnostic]:
    """Yield diagnostics for demand that is not scored, and for reviews without a forecast."""
    demand = np.array([each.record.demand_units for each in cases])
    if not demand.any():
        yield Diagnostic(
            "flag", "There is no demand in the scored periods, so the replay cannot tell.", topic="no_demand"
        )
    unscored_totals = [each.record.demand_before_entry.sum() for each in cases]
    if (unscored := cases[int(np.argmax(unscored_totals))].record.demand_before_entry).any():
        text = f"{'Up to ' * bool(np.ptp(unscored_totals))}{unscored.sum():,.0f} units of "
        text += f"{format_count(int((unscored > 0).sum()), 'new item')} sold before a first order could have arrived,"
        yield Diagnostic(
            "method", f"{text} and are not scored (demand_before_entry).", tuple(ids[unscored > 0]), "new_items"
        )
    if (gap := np.ptp(totals := demand.sum(axis=1))) > _SMALL_SHARE * totals.max():
        text = (
            f"Some what-if cells score {gap:,.0f} units less than others, as new items come into stock later or a "
            "season is shorter. That lowers their cost, so compare the cells on the other items, or by fill rate."
        )
        yield Diagnostic("flag", text, tuple(ids[np.ptp(demand, axis=0) > 0]), "unequal_demand")
    fallbacks = {each.case.model: counts for each in cases if (counts := each.record.fallback_review_count).any()}
    for model, counts in fallbacks.items():
        source = " from the shared cutoffs (align_cutoffs)" if is_aligned else ""
        text = f'"{model}" has no forecast{source} at {format_count(int(counts.sum()), "review")} of {{items}};'
        yield from flag_items(ids, counts > 0, "fallback", f"{text} ses stands in there.")


def _diagnose_ineffective_settings(summary: pd.DataFrame, varied: Sequence[str]) -> Iterator[Diagnostic]:
    """A setting that another overrides, as holding_cost does holding_rate, would appear not to matter."""
    for name in varied:
        groups = summary.groupby(["plan", *(other for other in varied if other != name)], sort=False)
        if summary[name].nunique() > 1 and (groups[["cost_total", "stock_value"]].nunique() <= 1).all(axis=None):
            text = (
                f"Varying {name} changed nothing. Check that the plans use it, and that no other setting overrides it."
            )
            yield Diagnostic("flag", text, topic="idle_setting")


def _format_plans(cases: Iterable[Case]) -> str:
    return format_name_list(list(dict.fromkeys(case.plan for case in cases)))


def _format_scope(case: Case) -> str:
    return " in at least one what-if cell" if case.grid_point else ""
