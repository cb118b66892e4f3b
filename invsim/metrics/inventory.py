"""Service, stock and cost, from the counters of a simulation."""

from dataclasses import dataclass

import numpy as np

from invsim.arrays import FloatArray, compute_ratio
from invsim.policies.parameters import InventoryParameters
from invsim.simulation.counters import CostCounters, CostRecord, FullRecord


@dataclass(frozen=True)
class Costs:
    holding: FloatArray
    shortage: FloatArray
    ordering: FloatArray
    waste: FloatArray
    total: FloatArray


@dataclass(frozen=True, kw_only=True)
class OutcomeTotals:
    """Additive values, per item or summed over items. Ratios are taken only after summing."""

    record: FullRecord
    costs: Costs
    late_supply_cost: FloatArray
    mean_on_hand: FloatArray
    stock_value: FloatArray
    closing_stock_value: FloatArray
    sold_units: FloatArray
    backordered_units: FloatArray
    demand_value: FloatArray
    shortage_value: FloatArray
    demand_cost_per_period: FloatArray
    sold_cost_per_period: FloatArray
    order_deviation_squares: FloatArray
    demand_deviation_squares: FloatArray


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    """Service, stock and cost over all items: one point of a curve. Fields are named after the summary's columns."""

    fill_rate: float
    units_short: float
    mean_on_hand: float
    stock_value: float
    cost_waste: float
    cost_total: float


def compute_costs(counters: CostCounters, rates: InventoryParameters) -> Costs:
    """Price `counters` at `rates`, which may differ from the parameters that were simulated."""
    holding = rates.holding_cost * counters.on_hand_unit_periods
    shortage = rates.shortage_cost * np.where(rates.backorder, counters.backlog_unit_periods, counters.shortage_units)
    ordering = rates.order_cost * counters.order_count + rates.supplier_order_cost * counters.supplier_order_count
    waste = rates.waste_cost * counters.expired_units + rates.write_off_rate * rates.unit_cost * counters.leftover_units
    return Costs(holding, shortage, ordering, waste, holding + shortage + ordering + waste)


def compute_fill_rate(demand: FloatArray | float, shortage: FloatArray | float) -> FloatArray:
    """Return the share of `demand` that was filled, or NaN where it is 0.

    >>> compute_fill_rate(np.array([10.0, 0.0]), np.array([1.0, 0.0])).tolist()
    [0.9, nan]
    """
    # Returning 1.0 for zero demand would bias averages over slow-moving items upward.
    return compute_ratio(demand - shortage, demand)


def compute_operating_point(record: CostRecord, parameters: InventoryParameters) -> OperatingPoint:
    costs, shortage = compute_costs(record.counters, parameters), float(record.counters.shortage_units.sum())
    mean_on_hand = _compute_mean_on_hand(record)
    return OperatingPoint(
        fill_rate=float(compute_fill_rate(float(record.demand_units.sum()), shortage)),
        units_short=shortage,
        mean_on_hand=float(mean_on_hand.sum()),
        stock_value=float((mean_on_hand * parameters.unit_cost).sum()),
        cost_waste=float(costs.waste.sum()),
        cost_total=float(costs.total.sum()),
    )


def compute_item_totals(
    record: FullRecord, parameters: InventoryParameters, late_supply_cost: FloatArray
) -> OutcomeTotals:
    counters = record.counters
    demand = record.demand_units
    periods = record.period_count
    unit_cost = parameters.unit_cost
    mean_on_hand, is_replenished = _compute_mean_on_hand(record), ~parameters.is_single_period
    sold = demand - np.where(parameters.backorder, 0, counters.shortage_units)
    order_squares = _center_squares(counters.ordered_units, counters.ordered_squares, periods)
    return OutcomeTotals(
        record=record,
        costs=compute_costs(counters, parameters),
        late_supply_cost=late_supply_cost,
        mean_on_hand=mean_on_hand,
        stock_value=mean_on_hand * unit_cost,
        closing_stock_value=record.closing_stock * unit_cost,
        sold_units=sold,
        backordered_units=counters.shortage_units * parameters.backorder,
        demand_value=demand * parameters.price,
        shortage_value=counters.shortage_units * parameters.price,
        demand_cost_per_period=compute_ratio(demand, periods, default=0) * unit_cost,
        sold_cost_per_period=compute_ratio(sold, periods, default=0) * unit_cost,
        order_deviation_squares=order_squares * is_replenished,
        demand_deviation_squares=_center_squares(demand, record.demand_squares, periods) * is_replenished,
    )


def compute_outcome_columns(totals: OutcomeTotals, periods_per_year: float) -> dict[str, FloatArray]:
    """Return the inventory columns of the summary or the item table, as docs/results.md defines them."""
    record, counters, costs = totals.record, totals.record.counters, totals.costs
    return {
        "demand": record.demand_units,
        "fill_rate": compute_fill_rate(record.demand_units, counters.shortage_units),
        "cycle_service_level": compute_fill_rate(counters.cycle_count, counters.short_cycle_count),
        "stockout_periods": counters.stockout_periods,
        "units_short": counters.shortage_units,
        "mean_on_hand": totals.mean_on_hand,
        "orders": counters.order_count,
        **{f"cost_{name}": cost for name, cost in vars(costs).items()},
        "fill_rate_by_value": compute_fill_rate(totals.demand_value, totals.shortage_value),
        "demand_value": totals.demand_value,
        "short_value": totals.shortage_value,
        "stock_value": totals.stock_value,
        "days_of_cover": compute_ratio(totals.stock_value, totals.demand_cost_per_period) * 365 / periods_per_year,
        "turns": compute_ratio(totals.sold_cost_per_period * periods_per_year, totals.stock_value),
        "units_ordered": counters.ordered_units,
        "moq_share": compute_ratio(counters.moq_order_count, counters.order_count),
        "opening_stock": record.opening_stock,
        "closing_stock": record.closing_stock,
        "closing_stock_value": totals.closing_stock_value,
        "demand_before_entry": record.demand_before_entry,
        "units_expired": counters.expired_units,
        "waste_share": compute_ratio(counters.expired_units, counters.expired_units + totals.sold_units),
        "late_share": compute_ratio(counters.late_order_count, counters.order_count),
        "cost_late": totals.late_supply_cost,
        # Little's law: unit-periods in the queue over the units that joined it.
        "backorder_wait": compute_ratio(counters.backlog_unit_periods, totals.backordered_units),
        "bullwhip": compute_ratio(totals.order_deviation_squares, totals.demand_deviation_squares),
    }


def _compute_mean_on_hand(record: CostRecord) -> FloatArray:
    return compute_ratio(record.counters.on_hand_unit_periods, record.period_count, default=0)


def _center_squares(total: FloatArray, squares: FloatArray, count: FloatArray) -> FloatArray:
    """Return the sum of squares about the mean, or 0 where it is within rounding error."""
    centered = squares - compute_ratio(total * total, count, default=0)
    return np.where(centered > 1e-12 * squares, centered, 0.0)
