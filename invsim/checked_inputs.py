"""What `invsim.check` returns."""

from functools import cached_property

import numpy as np
import pandas as pd

from invsim.arrays import IntArray
from invsim.config.scenario import Scenario
from invsim.config.table_mappings import merge_table_mappings
from invsim.data.dataset import Dataset
from invsim.data.encoding import ServiceLevelMode
from invsim.diagnostics import Diagnostic

_BOOLEAN_SETTINGS = ("plan_for_lateness", "plan_for_expiry")


class CheckedInputs:
    """The input tables as they would be replayed. docs/exports.md defines the attributes."""

    def __init__(self, scenario: Scenario, dataset: Dataset, notes: list[Diagnostic]) -> None:
        self._dataset, self.notes, self.models = dataset, notes, list(dataset.backtests)
        used = {
            table: roles for table, roles in dataset.columns.items() if roles and getattr(scenario, table) is not None
        }
        self.columns: dict[str, dict[str, list[str]]] = merge_table_mappings(used, scenario.columns)
        """The role of each column, in the form of the setting `columns`."""

    @cached_property
    def demand(self) -> pd.DataFrame:
        """`unique_id, ds, y` for every item and period, and `in_stock` if any item was out of stock."""
        ids, periods = self._dataset.ids, np.arange(self._dataset.calendar.period_count)
        partition = self._dataset.fetch_partition(np.arange(len(ids)))
        columns = {"unique_id": ids.repeat(len(periods)), "ds": np.tile(self._get_labels(periods), len(ids))}
        columns["y"] = partition.sales.T.astype(float).ravel()
        if partition.in_stock is not None and not partition.in_stock.all():
            columns["in_stock"] = partition.in_stock.T.ravel()
        return pd.DataFrame(columns)

    @cached_property
    def items(self) -> pd.DataFrame:
        """`unique_id`, the settings that the items table gives, with durations in periods, and the labels."""
        dataset, names = self._dataset, self._dataset.item_parameters.keys() - {"service_level_mode"}
        settings = {name: self._decode_setting(name) for name in dataset.item_parameters if name in names}
        labels = {name: values for name, values in dataset.item_attributes.items() if name not in {*names, "unique_id"}}
        return pd.DataFrame({"unique_id": dataset.ids, **settings, **labels}, copy=True)

    @cached_property
    def open_orders(self) -> pd.DataFrame:
        """`unique_id`, the period of arrival `ds`, and the `quantity` that is still to come."""
        lines, empty = self._dataset.open_orders, np.empty(0, np.int64)
        item, period, quantity = (lines.item, lines.period, lines.quantity) if lines else (empty, empty, empty)
        columns = {"unique_id": self._dataset.ids[item], "ds": self._get_labels(period)}
        return pd.DataFrame(columns | {"quantity": quantity.astype(float)})

    def __repr__(self) -> str:
        return f"invsim.CheckedInputs: {' '.join(note.text for note in self.notes if note.kind == 'read')}"

    def _get_labels(self, periods: IntArray) -> np.ndarray:
        labels = self._dataset.calendar.get_labels(periods)
        return labels.astype("datetime64[ns]") if self._dataset.calendar.is_dated else labels

    def _decode_setting(self, name: str) -> pd.Series:
        """Return the values of the setting `name` in the form that an items table has them."""
        values = pd.Series(self._dataset.item_parameters[name])
        if name in ("launch", "discontinued"):
            return pd.Series(self._get_labels(values.fillna(0).to_numpy(np.int64))).where(values.notna())
        if name in ("order_days", "supplier_closed"):
            return values.map(dict(enumerate(map(str, self._dataset.calendar.day_sets))))
        if name == "service_level":
            keywords = {float(ServiceLevelMode.AUTO): "auto", float(ServiceLevelMode.CRITICAL): "critical"}
            modes = pd.Series(self._dataset.item_parameters.get("service_level_mode", np.nan), values.index).map(
                keywords
            )
            return modes.astype(object).where(modes.notna(), values) if modes.notna().any() else values
        if name == "shortage":
            return values.map({0: "lost", 1: "backorder"})
        return values.map({0: False, 1: True}) if name in _BOOLEAN_SETTINGS else values
