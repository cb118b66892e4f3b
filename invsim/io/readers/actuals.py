"""Compares the columns of a forecast table with the demand, to tell models from actuals and to align the table."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.data.calendar import Calendar
from invsim.diagnostics import Diagnostic
from invsim.errors import InputError
from invsim.io.context import COUNT_PLACEHOLDER, AggregatedDiagnostic, ReadContext, WeekLabelError
from invsim.io.parsing.identifiers import ItemIndex
from invsim.io.parsing.numbers import read_numbers
from invsim.io.parsing.table import DictionaryColumn, Table, iterate_row_blocks
from invsim.io.parsing.timestamps import WEEK_LABEL_QUESTION, TimestampColumn, parse_period_numbers
from invsim.io.schema.forecasts import ForecastSchema, has_kind

_MAX_COMPARED_ROWS = 30_000
_MAX_SCALE_RATIO = 4


@dataclass(frozen=True)
class ReferenceDemand:
    """The demand of the partition for which forecasts are read."""

    item_index: ItemIndex
    calendar: Calendar
    sales: FloatArray

    def infer_item(
        self, table: Table, targets: TimestampColumn, actuals: FloatArray | None, context: ReadContext
    ) -> int:
        """Return the item of a `table` without ids, such as Prophet's: the only one, or the one with `actuals`."""
        if actuals is not None and len(self.item_index.ids) > 1:
            is_comparable, periods = self._find_comparable_rows(targets.values, targets.codes, actuals)
            periods, first_rows = np.unique(periods, return_index=True)
            is_equal = _is_close(actuals[is_comparable][first_rows, None], self.sales[periods])
            matches = np.flatnonzero(is_equal.all(axis=0))
            if len(matches) == 1:
                item_id = self.item_index.ids[matches[0]]
                text = f'{table.name} has no ids. Its actuals are those of "{item_id}" alone.'
                context.add_repair("matched_by_actuals", text, [item_id])
                return int(matches[0])
        self.item_index.get_single_id(table)
        return 0

    def match_numbering(
        self, name: str, dates: DictionaryColumn, actuals: FloatArray, items: IntArray, context: ReadContext
    ) -> ReferenceDemand:
        """Return this demand with periods numbered from 0 or 1, if `dates` are numbers and `actuals` match one."""
        if not self.calendar.is_dated or (numbers := parse_period_numbers(dates)) is None or not numbers.max() < 20_000:
            return self
        matches = []
        for first_number in (0, 1):
            candidate = replace(self, calendar=Calendar(self.calendar.period, first_number, self.calendar.period_count))
            is_comparable, periods = candidate._find_comparable_rows(numbers, dates.codes, actuals)
            if len(periods) and _is_close(actuals[is_comparable], self.sales[periods, items[is_comparable]]).all():
                matches.append(candidate)
        if len(matches) != 1:
            return self
        mapping = f"{matches[0].calendar.first_label} is {self.calendar.first_label}"
        context.add_repair("numbered_forecasts", f"{name} numbers its periods. Its actuals show that {mapping}.")
        return matches[0]

    def verify_week_label(
        self, table: Table, header: str, items: IntArray, targets: TimestampColumn, context: ReadContext
    ) -> None:
        """Raise WeekLabelError if the daily actuals in `header` show what the dates of weekly demand mark."""
        for label in ("start", "end"):
            candidate = replace(self, calendar=replace(self.calendar, is_labelled_by_end=label == "end"))
            if _equals_demand(candidate._sum_by_period(table, header, items, targets, context)):
                text = f'{table.name}: "{header}" adds up to the demand if each weekly date is the {label} of its week.'
                is_current = candidate.calendar == self.calendar
                if not context.settings.week_label and (self.calendar.is_label_assumed or not is_current):
                    context.questions.pop(WEEK_LABEL_QUESTION, None)
                    raise WeekLabelError(text, label)
                if not is_current:
                    raise InputError(f"{text} Correct --week-label.")
                return

    def verify_models(
        self, table: Table, schema: ForecastSchema, items: IntArray, targets: TimestampColumn, context: ReadContext
    ) -> ForecastSchema:
        """Return `schema` without the point columns whose values show that they are the actuals, or no forecasts."""
        equal, off_scale = [], []
        for name, model in schema.models.items() if len(schema.models) > 1 or not schema.actual else ():
            if not (model.quantiles or model.samples or name in context.settings.named_models):
                sums = self._sum_by_period(table, name, items, targets, context)
                if _equals_demand(sums) and not has_kind(name, "oracle"):
                    equal.append(name)
                elif len(sums) and not has_kind(name, "method") and not _follows_demand(sums, "sales"):
                    # A forecast that missed a change of level still follows the demand that was known before it.
                    off_scale += [] if _follows_demand(sums, "history") else [name]
        # If no column is on the demand's scale, the table's forecasts are poor or in other units.
        dropped = equal + off_scale if len(equal + off_scale) < len(schema.models) else equal
        for name in equal + off_scale:
            problem = "equals the demand" if name in equal else "is on another scale than the demand"
            effect = "so it is no model. If it is one, name it in --models" if name in dropped else "so check its units"
            if len(dropped) == len(schema.models):
                raise InputError(f'{table.name}: "{name}" {problem}, {effect}.')
            context.add_flag("doubtful_model", f'{table.name}: "{name}" {problem}, {effect}.')
        models = {name: model for name, model in schema.models.items() if name not in dropped}
        return replace(schema, models=models, actual=schema.actual or next(iter(equal), None))

    def flag_differences(
        self,
        table: Table,
        header: str,
        actuals: FloatArray,
        items: IntArray,
        targets: TimestampColumn,
        context: ReadContext,
    ) -> None:
        periods = self.calendar.get_period_indices(targets.values)
        is_in_history = (periods >= 0) & (periods < self.calendar.period_count)
        offsets, flat_sales = np.where(is_in_history, periods, 0) * len(self.item_index.ids), self.sales.ravel()
        block_rows = []
        for block in iterate_row_blocks(len(actuals)):
            sales = flat_sales.take(offsets.take(targets.codes[block]) + items[block])
            # Nearly all values are exactly equal, so only the rest need the slower comparison.
            rows = np.flatnonzero(sales != actuals[block])
            block_rows.append(block.start + rows[~_is_close(actuals[block][rows], sales[rows])])
        rows = np.concatenate(block_rows)
        rows = rows[is_in_history[targets.codes[rows]] & ~np.isnan(actuals[rows])]
        location = table.locate_row(int(rows[0])) if len(rows) else ""
        text = (
            f'"{header}" differs from the demand table in {COUNT_PLACEHOLDER} out of {COUNT_PLACEHOLDER}, as at '
            f"{location}. The demand table is used; check that both have the same units and dates."
        )
        template = Diagnostic("flag", text, tuple(self.item_index.ids[np.unique(items[rows])]), "actuals_differ")
        aggregate = AggregatedDiagnostic(template, ("row", "row"), (len(rows), len(actuals)))
        context.add_aggregate((template.topic, table.name), aggregate)

    def _sum_by_period(
        self, table: Table, header: str, items: IntArray, targets: TimestampColumn, context: ReadContext
    ) -> pd.DataFrame:
        """Return per item and complete period the `value` of `header`, and `sales`, `previous` and mean `history`."""
        stride = 1 + len(items) // _MAX_COMPARED_ROWS
        is_sampled = np.isin(items, np.flatnonzero(np.bincount(items))[::stride])
        values, codes = read_numbers(table.filter_rows(is_sampled), [header], context), targets.codes[is_sampled]
        is_comparable, periods = self._find_comparable_rows(targets.values, codes, values)
        keys = [periods, items[is_sampled][is_comparable], codes[is_comparable]]
        by_date = pd.Series(values[is_comparable], dtype=float).groupby(keys).mean()  # Over cutoffs and samples.
        sums = by_date.groupby(level=[0, 1]).agg(value="sum", date_count="size")
        sums = sums[sums["date_count"] >= 0.9 * sums["date_count"].max()].reset_index(names=["period", "item"])
        periods, items = sums["period"].to_numpy(int), sums["item"].to_numpy(int)
        history = self.sales[: max(periods.min(initial=len(self.sales)), 1)].mean(axis=0)[items]
        return sums.assign(
            sales=self.sales[periods, items], previous=self.sales[np.maximum(periods - 1, 0), items], history=history
        )

    def _find_comparable_rows(
        self, values: np.ndarray, codes: IntArray, actuals: FloatArray
    ) -> tuple[BoolArray, IntArray]:
        """Return a mask of the rows with an actual within the history, and their periods."""
        periods = self.calendar.get_period_indices(values)[codes]
        is_comparable = (periods >= 0) & (periods < self.calendar.period_count) & ~np.isnan(actuals)
        return is_comparable, periods[is_comparable]


def _equals_demand(sums: pd.DataFrame) -> bool:
    """Only a change of demand is evidence, because any model predicts a constant."""
    is_equal, has_changed = _is_close(sums["value"], sums["sales"]), sums["sales"] != sums["previous"]
    return bool(has_changed.sum() >= 3 and min(is_equal.mean(), is_equal[has_changed].mean()) >= 0.9)


def _follows_demand(sums: pd.DataFrame, demand: str) -> bool:
    """Return whether the values have the scale of the column `demand`, and are higher where that is much higher."""
    value, sales, means = sums["value"], sums[demand], sums.groupby("item").mean()
    # A median forecast of intermittent demand is 0, so the lower limit is relative to the median.
    if not sales.median() / _MAX_SCALE_RATIO <= value.mean() <= _MAX_SCALE_RATIO * (sales.mean() + 0.5):
        return False
    is_high = means[demand] > means[demand].median()
    high, low = means[is_high].mean(), means[~is_high].mean()
    is_spread = len(means) >= 10 and high[demand] > _MAX_SCALE_RATIO * (low[demand] + 0.05)
    return not is_spread or high["value"] >= 1.2 * low["value"]


def _is_close(actuals: FloatArray, sales: FloatArray) -> BoolArray:
    """Compare with a rounding tolerance. Negative `actuals` are returns, which `sales` records as 0."""
    return np.abs(np.maximum(actuals, 0) - sales) <= 1e-6 + 1e-5 * sales
