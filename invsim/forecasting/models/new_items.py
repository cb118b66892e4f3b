"""Forecasts of new items from the demand of similar items at the same age (periods since the first sale)."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from invsim.arrays import FloatArray, IntArray, compute_ratio
from invsim.data.dataset import Dataset
from invsim.data.demand import DemandHistory, DemandPartition
from invsim.forecasting.models.protocols import ForecastModel


class LaunchProfile:
    """Demand by age, for the items of one group whose first sale is after period 0."""

    def __init__(self, first_sale: IntArray, demand_by_age: FloatArray) -> None:
        order = np.argsort(first_sale, kind="stable")
        demand = np.vstack([np.full(demand_by_age.shape[1], np.nan), demand_by_age[order]])
        self._launch_periods, launch_counts = np.unique(first_sale, return_counts=True)
        rows = np.append(0, launch_counts.cumsum())
        # Row n holds, by age, the demand and the observation count of the first n launch periods.
        self._totals, self._counts = np.nancumsum(demand, axis=0)[rows], np.cumsum(~np.isnan(demand), axis=0)[rows]

    def compute_mean(self, origin: IntArray, age: IntArray) -> FloatArray:
        """Return mean demand at `age` over the items that had passed it by `origin`, or NaN if there are none."""
        row = np.searchsorted(self._launch_periods, origin - age)
        return compute_ratio(self._totals[row, age], self._counts[row, age])


@dataclass(frozen=True)
class NewItemModel:
    """An item is new for `launch_length` periods from its first sale. Before that sale, its age is 0."""

    launch_length: int
    fallback: ForecastModel
    """For items that are not new, or have no analogue yet."""
    groupings: list[tuple[IntArray, list[LaunchProfile]]]
    """From the coarsest to the finest grouping: each item's group index, and each group's profile."""

    @classmethod
    def fit(cls, dataset: Dataset, launch_length: int, fallback: ForecastModel) -> Self:
        launch_length, first_sale = min(launch_length, dataset.calendar.period_count), dataset.first_sale
        demand = dataset.compute_per_item(partial(_gather_demand_by_age, age_count=launch_length)).T
        groupings = []
        for item_group in _build_groupings(dataset):
            masks = ((item_group == group) & (first_sale > 0) for group in range(item_group.max() + 1))
            groupings.append((item_group, [LaunchProfile(first_sale[mask], demand[mask]) for mask in masks]))
        return cls(launch_length, fallback, groupings)

    def predict(self, history: DemandHistory, origins: IntArray, horizon: int) -> FloatArray:
        forecast = self.fallback.predict(history, origins, horizon).copy()
        age_at_origin = origins[:, None] - history.first_sale
        row, column = np.nonzero((age_at_origin < self.launch_length) & (history.first_sale > 0))
        age = np.minimum(age_at_origin[row, column].clip(0)[:, None] + np.arange(horizon), self.launch_length - 1)
        launch_forecast = forecast[row, :, column]
        for item_group, profiles in self.groupings:
            groups = item_group[history.items[column]]
            for group in np.unique(groups):
                indices = np.flatnonzero(groups == group)
                mean = profiles[group].compute_mean(origins[row[indices], None], age[indices])
                launch_forecast[indices] = np.where(np.isnan(mean), launch_forecast[indices], mean)
        forecast[row, :, column] = launch_forecast
        return forecast


def _gather_demand_by_age(partition: DemandPartition, age_count: int) -> FloatArray:
    """Return age x item demand, with NaN beyond the end of the history."""
    history = partition.build_history()
    periods, last = history.first_sale + np.arange(age_count)[:, None], len(history.observed) - 1
    return np.where(periods <= last, np.take_along_axis(history.observed, periods.clip(max=last), axis=0), np.nan)


def _build_groupings(dataset: Dataset) -> list[IntArray]:
    """Return group indices for: all items; category; category and price band. Bands end at powers of two."""
    zeros, category = np.zeros(len(dataset.ids), int), dataset.encode_attribute("category")
    price = dataset.item_parameters.get("price", dataset.item_parameters.get("unit_cost", zeros))
    band = np.where(price > 0, np.frexp(np.nan_to_num(price))[1], -np.inf)
    return [zeros, category, np.unique(np.column_stack([category, band]), axis=0, return_inverse=True)[1].ravel()]
