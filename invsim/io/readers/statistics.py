"""Counts from filling the demand matrix, and the diagnostics derived from them."""

from dataclasses import dataclass
from operator import add

import numpy as np

from invsim.arrays import BoolArray, FloatArray, IntArray
from invsim.data.calendar import Calendar, get_weekdays
from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.readers.calendar_alignment import WEEKDAY_NAMES
from invsim.io.readers.demand import DemandMetadata

_MIN_GAP_PERIODS = frozendict(day=21, week=4, month=2, quarter=2)
"""Longer than a holiday closure."""
_MIN_EXPECTED_SALES = 30
"""If the mean rate predicts this many sales in a gap, none at all is not chance."""
_RECENT_PERIODS = 6
_MIN_COLLAPSED_ITEMS = 3


@dataclass(frozen=True)
class IngestionStatistics:
    """Counts for one partition. Those of several partitions are added."""

    row_count: int
    items_with_rows: IntArray
    """A value per period, as are `items_with_sales` and `units`."""
    items_with_sales: IntArray
    units: FloatArray
    last_period_changes: IntArray
    """See `compare_last_period`."""
    blank_count: int
    negative_count: int
    negative_ids: tuple[str, ...]
    stockout_count: int
    blank_in_stock_count: int

    def __add__(self, other: IngestionStatistics) -> IngestionStatistics:
        return IngestionStatistics(*map(add, vars(self).values(), vars(other).values(), strict=True))


def compare_last_period(sales: FloatArray, in_stock: BoolArray | None) -> IntArray:
    """Return the number of items that sold recently, and of those whose last period is low although in stock."""
    recent = sales[-1 - _RECENT_PERIODS : -1].sum(axis=0, dtype=float) / _RECENT_PERIODS
    is_low = (sales[-1] < 0.75 * recent) & (True if in_stock is None else in_stock[-1])
    return np.array([np.count_nonzero(recent), np.count_nonzero(is_low)])


def detect_incomplete_period(statistics: IngestionStatistics, calendar: Calendar, context: ReadContext) -> bool:
    """Return and report whether the last period is left out, because nearly every item collapses in it."""
    # A day's sales may collapse on a holiday, and dates that were summed show by themselves what is missing.
    if context.settings.keep_last_period or calendar.period == "day" or calendar.source_period == "day":
        return False
    (active_count, low_count), last = statistics.last_period_changes, statistics.units[-1]
    earlier = statistics.units[-2 - calendar.season_length : -1] if calendar.is_dated else ()
    if len(earlier) < 4 or low_count < max(0.8 * active_count, _MIN_COLLAPSED_ITEMS):
        return False
    # Where earlier periods have collapsed too, another collapse is no evidence.
    if (lowest := min(earlier)) < max(_MIN_EXPECTED_SALES, 0.1 * np.median(earlier)) or last >= lowest / 2:
        return False
    label, period = calendar.get_labels(calendar.period_count - 1), calendar.period
    text = f"Left out the last {period}, {label}, as incomplete: it has {last:,.0f} units, and no {period} of the year"
    context.add_repair("incomplete_period", f"{text} before has fewer than {lowest:,.0f}. --keep-last-period keeps it.")
    return True


def format_summary(statistics: IngestionStatistics, demand: DemandMetadata) -> str:
    calendar, item_count = demand.calendar, len(demand.item_index.ids)
    first, last = calendar.get_labels([0, calendar.period_count - 1])
    periods = format_count(calendar.period_count, calendar.period if calendar.is_dated else "period")
    if calendar.is_dated and calendar.period == "week":
        boundary = "ending" if calendar.is_labelled_by_end else "starting"
        periods += f" {boundary} on {WEEKDAY_NAMES[get_weekdays(first)]}s"
    total = f"{statistics.units.sum():,.2f}".rstrip("0").removesuffix(".")
    units = "1 unit" if total == "1" else f"{total} units"
    stockout_rate = statistics.stockout_count / (item_count * calendar.period_count)
    stockouts = f", {stockout_rate:.1%} of item-periods out of stock" if demand.has_in_stock else ""
    return f"{format_count(item_count, 'item')}, {periods} from {first} to {last}, {units}{stockouts}."


def report_statistics(statistics: IngestionStatistics, demand: DemandMetadata, context: ReadContext) -> None:
    """Add the repairs and flags for `statistics` to `context`. Raise InputError if most totals are negative."""
    _report_row_counts(statistics, demand.calendar, len(demand.item_index.ids), context)
    if count := statistics.blank_count:
        context.add_repair("blank_quantities", f"Read {format_count(count, 'blank cell')} as no sales.")
    # A column named y contains sales by convention.
    if statistics.negative_count > max(int(statistics.items_with_sales.sum()), 5) and demand.schema.values != ["y"]:
        raise InputError(
            f"{demand.name}: more totals are negative than positive; if this is a stock ledger with negative sales, "
            "name the column with --column demand.stock_change, and keep only sales and returns with --filter."
        )
    if count := statistics.negative_count:
        text = f"Read {format_count(count, 'negative total')} (more returned than sold) as no sales."
        context.add_repair("negative_totals", text, statistics.negative_ids)
    if len(demand.item_index.ids) > 1:
        _flag_trailing_zeros(statistics.items_with_sales, demand.calendar, context)
    if count := statistics.blank_in_stock_count:
        context.add_repair("blank_in_stock", f"Read {format_count(count, 'blank in_stock cell')} as in stock.")


def _report_row_counts(
    statistics: IngestionStatistics, calendar: Calendar, item_count: int, context: ReadContext
) -> None:
    distinct_count, open_period_count = int(statistics.items_with_rows.sum()), calendar.period_count
    if calendar.source_period:
        context.add_repair(
            "summed_rows", f"Summed {format_count(statistics.row_count, 'row')} into {calendar.period}s."
        )
    elif duplicate_count := statistics.row_count - distinct_count:
        text = f"Summed {format_count(duplicate_count, 'duplicate row')} of the same item and period."
        context.add_repair("duplicate_rows", text)
    if calendar.closed_weekdays and calendar.period == "day":
        open_period_count = int(calendar.is_open(calendar.get_labels(np.arange(calendar.period_count))).sum())
        days = " or ".join(f"{WEEKDAY_NAMES[day]}s" for day in calendar.closed_weekdays)
        context.add_repair("closed_days", f"There are no rows for {days}. They have no sales, and count in lead times.")
    if missing_count := open_period_count * item_count - distinct_count:
        context.add_repair("missing_rows", f"Read {format_count(missing_count, 'missing row')} as no sales.")
        if item_count > 1:
            _flag_gap(statistics.items_with_rows, calendar, context)


def _flag_gap(items_with_rows: IntArray, calendar: Calendar, context: ReadContext) -> None:
    """Flag a single long gap, which suggests a missing export. Recurring gaps are seasonal, and are not flagged."""
    periods = np.flatnonzero(items_with_rows)
    lengths = np.diff(periods) - 1
    gaps = np.flatnonzero(lengths >= _MIN_GAP_PERIODS[calendar.period])
    if len(gaps) == 1 and lengths[gaps[0]] * items_with_rows[periods].mean() >= _MIN_EXPECTED_SALES:
        first, last = calendar.get_labels([periods[gaps[0]] + 1, periods[gaps[0] + 1] - 1])
        text = f"No item has a row from {first} to {last}. That is read as no sales; check that no export is missing."
        context.add_flag("hole_in_demand", text)


def _flag_trailing_zeros(items_with_sales: IntArray, calendar: Calendar, context: ReadContext) -> None:
    """Flag final periods without any sale. A template may contain zeros for future periods."""
    if items_with_sales[-_MIN_GAP_PERIODS[calendar.period] :].any() or not items_with_sales.any():
        return
    first, last = np.flatnonzero(items_with_sales)[[0, -1]]
    if (len(items_with_sales) - 1 - last) * items_with_sales[first : last + 1].mean() >= _MIN_EXPECTED_SALES:
        text = f"Nothing sells after {calendar.get_labels(last)}. If the later periods are yet to come, remove them."
        context.add_flag("idle_end", text)
