"""Estimate each item's lead time, its standard deviation and short deliveries from the table `deliveries`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from invsim.arrays import BoolArray, FloatArray, TextArray, compute_ratio
from invsim.data.dataset import Dataset
from invsim.diagnostics import Diagnostic, format_count, format_name_list

_MIN_ORDERS = 3
_PRIOR_ORDERS = 5
"""The weight of the supplier's variance in an item's variance."""


def apply_deliveries(dataset: Dataset, cutoff: int) -> Dataset:
    """Return `dataset` with the item parameters that the deliveries received before period `cutoff` imply."""
    if (lines := dataset.deliveries) is None:
        return dataset
    parameters, diagnostics = dict(dataset.item_parameters), list(dataset.diagnostics)
    is_known = (lines["period"] < cutoff).to_numpy()
    if not is_known.all():
        text = f"Left out {format_count(int((~is_known).sum()), 'delivery line')} received from "
        text += f"{dataset.calendar.get_labels(cutoff)} on, which the first order could not have known of."
        diagnostics.append(Diagnostic("repair" if is_known.any() else "flag", text, topic="later_deliveries"))
    if is_known.any():
        orders = _aggregate_lines(lines[is_known])
        suppliers = dataset.item_attributes.get("supplier", np.full(len(dataset.ids), "", object))
        quoted = parameters.get("lead_time", np.full(len(suppliers), np.nan))
        estimates, is_changed = _estimate_parameters(orders, suppliers, quoted)
        for name, values in estimates.items():
            parameters[name] = np.where(np.isnan(values), parameters.get(name, np.nan), values)
        text = f"{format_count(len(orders), 'past order')} give {format_name_list([*estimates], 5)}."
        diagnostics.append(Diagnostic("read", text, topic="deliveries"))
        if is_changed.any():
            text = f"The lead time of {format_count(int(is_changed.sum()), 'item')} is that of their own or their "
            text += "supplier's past deliveries, whatever lead_time says."
            diagnostics.append(Diagnostic("repair", text, tuple(dataset.ids[is_changed]), "measured_lead_time"))
    return replace(dataset, item_parameters=parameters, diagnostics=tuple(diagnostics), deliveries=None)


def _estimate_parameters(
    orders: pd.DataFrame, suppliers: TextArray, quoted: FloatArray
) -> tuple[dict[str, FloatArray], BoolArray]:
    """Return the estimates, and where they replace the `quoted` lead time. Items with few orders pool by supplier."""
    items, lead_times, shortfalls, delays = (orders[c].to_numpy() for c in ("item", "lead_time", "shortfall", "delay"))
    supplier_codes = np.unique(suppliers, return_inverse=True)[1]

    def sum_by_item(values: np.ndarray) -> FloatArray:
        return np.bincount(items, np.nan_to_num(values), len(suppliers)).astype(float)

    order_counts = sum_by_item(np.ones(len(items)))
    # An item without a supplier and without orders is unrelated to the other items.
    is_unrelated = (suppliers == "") & (order_counts == 0)

    def sum_by_supplier(per_item: FloatArray) -> FloatArray:
        return np.where(is_unrelated, 0.0, np.bincount(supplier_codes, per_item)[supplier_codes])

    mean, supplier_counts = compute_ratio(sum_by_item(lead_times), order_counts), sum_by_supplier(order_counts)
    sum_of_squares, degrees_of_freedom = sum_by_item((lead_times - mean[items]) ** 2), np.maximum(order_counts - 1, 0)
    supplier_variance = compute_ratio(sum_by_supplier(sum_of_squares), sum_by_supplier(degrees_of_freedom))
    variance = (sum_of_squares + _PRIOR_ORDERS * supplier_variance) / (degrees_of_freedom + _PRIOR_ORDERS)

    has_enough_orders = order_counts >= _MIN_ORDERS
    is_pooled = ~has_enough_orders & np.isnan(quoted) & (supplier_counts >= _MIN_ORDERS)
    supplier_mean = compute_ratio(sum_by_supplier(sum_by_item(lead_times)), supplier_counts)
    pooled_mean = np.where(suppliers == "", mean, supplier_mean)
    lead_time = np.where(has_enough_orders, np.rint(mean), np.where(is_pooled, np.rint(pooled_mean), quoted))
    estimates = {"lead_time": lead_time, "lead_time_sd": np.where(lead_time == 0, 0, np.sqrt(variance))}
    if not np.isnan(shortfalls).all():
        known_count, short_count, total_shortfall, completed_count, total_delay = (
            sum_by_supplier(sum_by_item(values))
            for values in (~np.isnan(shortfalls), shortfalls > 0, shortfalls, delays > 0, delays)
        )
        estimates["short_chance"] = compute_ratio(short_count, known_count)
        estimates["short_share"] = compute_ratio(total_shortfall, short_count)
        if (is_completed := completed_count > short_count / 2).any():
            mean_delay = compute_ratio(total_delay, completed_count)
            estimates["rest_after"] = np.where(is_completed, np.rint(mean_delay), np.nan)
    return estimates, is_pooled | (has_enough_orders & (lead_time != np.ceil(quoted)))


def _aggregate_lines(lines: pd.DataFrame) -> pd.DataFrame:
    """Return per order the `lead_time` and `shortfall` fraction of the first shipment, and the `delay` of the last."""
    lines = lines.sort_values(["item", "placed", "ordered", "lead_time", "received"], ignore_index=True)
    groups = lines.groupby(["item", "placed", "ordered"], dropna=False)
    # A group is one order if its receipts do not exceed the quantity ordered, plus 10% for rounding up to a case.
    is_one_order = groups["received"].transform("sum").between(0, 1.1 * lines["ordered"], inclusive="right")
    order_ids = np.where(is_one_order, groups.ngroup(), len(lines) + lines.index)
    is_later_shipment = lines["lead_time"] > lines.groupby(order_ids)["lead_time"].transform("min")
    shipments = lines.assign(received=lines["received"].mask(is_later_shipment, 0)).groupby(order_ids)
    orders, first_receipts = shipments[["item", "lead_time", "ordered"]].first(), shipments["received"].sum(min_count=1)
    orders["shortfall"] = (1 - compute_ratio(first_receipts.to_numpy(), orders["ordered"].to_numpy())).clip(0, 1)
    return orders.assign(delay=shipments["lead_time"].max() - orders["lead_time"])
