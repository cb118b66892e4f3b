"""Maps each row of a forecast table to its cutoff, step, item and sample."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from invsim.arrays import FloatArray, IntArray
from invsim.data.calendar import DAY, Calendar
from invsim.data.encoding import encode_setting
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing.frequency import build_calendar, infer_period
from invsim.io.parsing.numbers import build_number_error, read_numbers
from invsim.io.parsing.table import Table, build_value_error, is_text, iterate_row_blocks
from invsim.io.parsing.timestamps import TimestampColumn, parse_timestamps
from invsim.io.readers.actuals import ReferenceDemand
from invsim.io.readers.backtest_alignment import allocate_forecasts
from invsim.io.readers.calendar_alignment import (
    build_period_error,
    is_longer_period,
    reject_outliers,
    validate_week_labels,
)
from invsim.io.schema.forecasts import ForecastSchema


@dataclass(frozen=True)
class ForecastIndex:
    table: Table
    calendar: Calendar
    """The demand's calendar, or that of the forecasts if their periods are shorter."""
    cutoffs: IntArray
    shape: tuple[int, ...]
    """Cutoff x step x item, and x sample if the table has samples."""
    flat_indices: IntArray
    """Per row, the index into a flattened array of `shape`."""

    def read_array(self, header: str, context: ReadContext) -> FloatArray:
        """Return the column `header` as an array of `shape`. Duplicate rows are never summed, so they must agree."""
        values = read_numbers(self.table, [header], context)
        array = allocate_forecasts(self.shape, self.table.name, values.dtype)
        flat = array.ravel()
        flat[self.flat_indices] = values
        has_duplicates = np.count_nonzero(flat == flat) < np.count_nonzero(values == values)
        if has_duplicates and (differs := (flat[self.flat_indices] != values) & (values == values)).any():
            row = int(differs.argmax())
            problem = "another row for this item, cutoff and period has a different forecast"
            repair = f"{problem}, so keep one, or use one column per model"
            raise build_number_error(self.table, [header], row, f"{values[row]:g}", repair)
        return array


def build_forecast_index(
    table: Table,
    schema: ForecastSchema,
    items: IntArray,
    targets: TimestampColumn,
    demand: ReferenceDemand,
    context: ReadContext,
) -> ForecastIndex:
    """Index the rows of `table`, whose item indices are `items` and whose forecast periods are `targets`."""
    reject_outliers([targets], targets.values)
    period = infer_period(targets.values) if targets.is_dated and len(targets.values) > 1 else demand.calendar.period
    calendar, item_count = _select_calendar(table, targets, period, demand.calendar), len(demand.item_index.ids)
    periods = calendar.get_period_indices(targets.values)
    if header := schema.cutoff or schema.first_period:
        origins = parse_timestamps(table.get_column(header), context, replace(demand.calendar, is_label_assumed=False))
        reject_outliers([origins], origins.values)
        codes, observed = origins.codes, calendar.get_period_indices(origins.values) - (not schema.cutoff)
        if schema.cutoff and (calendar.get_labels(observed) != origins.values).any():
            # Prophet's cutoff is any instant. A period that has a forecast dated after it was not yet observed.
            is_next = (periods[targets.codes] == observed[codes]) & (
                targets.values[targets.codes] > origins.values[codes]
            )
            observed[np.unique(codes[is_next])] -= 1
        cutoffs, cutoff_indices = np.unique(observed, return_inverse=True)
    else:
        cutoffs = np.array([_get_implicit_cutoff(table, targets, calendar, demand.calendar, context)])
        cutoff_indices, codes = np.zeros(1, np.int64), np.zeros(table.row_count, np.uint8)
    first_periods = cutoffs[cutoff_indices] + 1
    indices = np.empty(table.row_count, np.int64)  # Holds each row's step until the step count is known.
    for block in iterate_row_blocks(table.row_count):
        indices[block] = periods.take(targets.codes[block]) - first_periods.take(codes[block])
    if indices.min() < 0:
        row = int((indices < 0).argmax())
        repair = (
            f"expected a {calendar.period} after the cutoff {calendar.get_labels(first_periods[codes[row]] - 1)}, the "
            "last period observed. Remove fitted values, and check that the forecasts use the demand's calendar"
        )
        raise build_value_error(table.locate_row(row), targets.header, str(targets.values[targets.codes[row]]), repair)
    step_count = int(indices.max()) + 1
    # One-step forecasts from sparse cutoffs have sparse dates, but are still for the demand's period.
    if is_longer_period(period, demand.calendar.period) and step_count > 1:
        raise build_period_error(table.name, period, demand.calendar)
    shape: tuple[int, ...] = (len(cutoffs), step_count, item_count)
    for block in iterate_row_blocks(table.row_count):
        indices[block] = ((cutoff_indices * step_count).take(codes[block]) + indices[block]) * item_count + items[block]
    if schema.sample:
        column = table.get_column(schema.sample)
        if column.is_blank.any():
            raise column.build_error(column.is_blank, "enter the number of the sample path")
        # Padding sorts sample 10 after sample 9 in a text file, as in a data frame.
        values = pc.utf8_lpad(column.texts, 20) if is_text(column.values) else column.values
        samples, sample_indices = np.unique(values.to_numpy(zero_copy_only=False), return_inverse=True)
        shape, indices = (*shape, len(samples)), indices * len(samples) + sample_indices[column.codes]
    return ForecastIndex(table, calendar, cutoffs, shape, indices)


def _select_calendar(table: Table, targets: TimestampColumn, period: str, demand_calendar: Calendar) -> Calendar:
    if period == demand_calendar.period:
        validate_week_labels(targets, demand_calendar)
    if not is_longer_period(demand_calendar.period, period):
        return demand_calendar
    if period == "week" and demand_calendar.source_period != "week":
        raise InputError(f"{table.name}: weeks do not sum to {demand_calendar.period}s; forecast the demand's period.")
    return build_calendar(targets.values, period)


def _get_implicit_cutoff(
    table: Table, targets: TimestampColumn, calendar: Calendar, demand_calendar: Calendar, context: ReadContext
) -> int:
    """Return the cutoff of a table without that column. With `forecast_lag`, `apply_forecast_lag` replaces it."""
    lag, cutoff = context.settings.forecast_lag, context.settings.forecast_cutoff
    if (lag is None) == (cutoff is None):
        raise InputError(
            f'{table.name}: there is no "cutoff" column, and inferring when each forecast was made could leak future '
            "data; set either forecast_lag (--forecast-lag 1 if each was made in the previous period), or "
            "forecast_cutoff (--forecast-cutoff with the last period observed, if all were made at once), or name "
            "the column with --column forecasts.cutoff."
        )
    if cutoff is not None:
        return int(encode_setting("forecast_cutoff", cutoff, calendar))
    first_period = demand_calendar.get_period_indices(targets.values[0])
    if calendar is demand_calendar:
        return int(first_period) - 1
    return int(calendar.get_period_indices(demand_calendar.get_start_dates(first_period) - DAY))
