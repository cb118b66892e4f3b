"""The table `forecasts`: the steps that scan a partition of items, merge the scans, and fill a partition."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from invsim.arrays import BoolArray, FloatArray
from invsim.config.naming import Named, get_value
from invsim.data.calendar import Calendar
from invsim.data.demand import Backtest, DemandPartition
from invsim.diagnostics import Diagnostic, format_count, format_name_list
from invsim.errors import InputError
from invsim.io.context import COUNT_PLACEHOLDER, AggregatedDiagnostic, AmbiguousPartitionError, ReadContext
from invsim.io.parsing.aliases import CUTOFF, ITEM, find_headers
from invsim.io.parsing.identifiers import read_item_ids
from invsim.io.parsing.numbers import read_numbers
from invsim.io.parsing.sources import combine_tables, group_by_columns, open_tables
from invsim.io.parsing.table import Table
from invsim.io.parsing.timestamps import ask_week_label, parse_timestamps
from invsim.io.readers import backtest_alignment as alignment
from invsim.io.readers.actuals import ReferenceDemand
from invsim.io.readers.demand import DemandMetadata
from invsim.io.readers.forecast_index import ForecastIndex, build_forecast_index
from invsim.io.readers.long_table import format_description, read_long_table
from invsim.io.readers.row_conditions import apply_filters
from invsim.io.readers.row_filters import drop_non_data_rows
from invsim.io.schema.forecasts import ModelColumns, infer_forecast_schema, validate_forecast_key
from invsim.io.schema.mapping import ColumnRoles, resolve_columns
from invsim.io.schema.quantities import find_period_headers


@dataclass(frozen=True)
class ForecastTable:
    name: str
    backtests: dict[str, Backtest]
    unused_headers: list[str]

    def drop_items(self) -> ForecastTable:
        return replace(self, backtests={name: backtest.without_items for name, backtest in self.backtests.items()})


type TableGroup = tuple[str | None, list[Table]]
"""The name that the user gave the tables, if any, and tables with the same columns."""
type ForecastScan = list[list[ForecastTable]]
"""Per group of files with the same columns, the tables that one partition has rows of, without items."""


def split_sources(sources: Sequence[Any]) -> list[tuple[str | None, list[Any]]]:
    """Return the entries of the setting `forecasts` by the name that the user gave them, which is None for the rest."""
    by_name = defaultdict(list)
    for source in sources:
        by_name[source.name if isinstance(source, Named) else None].append(get_value(source))
    return list(by_name.items())


def group_forecast_tables(sources: Sequence[Any], demand: DemandMetadata, context: ReadContext) -> list[TableGroup]:
    """Open `sources`, the entries of the setting `forecasts`, and return their rows that meet the filters."""
    opened = [(name, open_tables(source, "forecasts", context.settings)) for name, source in split_sources(sources)]
    headers = validate_columns([table for _, tables in opened for table in tables], context)
    groups = [(name, group) for name, tables in opened for group in _group_tables(tables, headers, demand, context)]
    if headers and not groups:
        raise InputError(f"forecasts: no row meets the filters {context.settings.filters['forecasts']}.")
    return groups


def validate_columns(tables: Sequence[Table], context: ReadContext) -> list[str]:
    """Return the headers of all `tables`, which must include those that the setting `columns` names."""
    if headers := list(dict.fromkeys(header for table in tables for header in table.headers)):
        resolve_columns(replace(tables[0], headers=headers), "forecasts", context.settings)
    return headers


def _group_tables(
    tables: list[Table], all_headers: list[str], demand: DemandMetadata, context: ReadContext
) -> list[list[Table]]:
    """Convert `tables` to the long layout, and group those with the same columns."""
    long_tables = []
    for table in tables:
        table.require_rows()
        table = apply_filters(table, "forecasts", context, all_headers)
        if not table.row_count:
            continue
        if not find_headers(table.headers, CUTOFF) and find_period_headers(table, []):
            table = read_long_table(table, "forecasts", context, demand.item_index, demand.calendar).to_table(
                "forecast"
            )
        long_tables.append(table)
    return group_by_columns(long_tables)


def scan_forecast_partition(
    demand: DemandMetadata, partition: DemandPartition, groups: Sequence[TableGroup], context: ReadContext
) -> tuple[DemandPartition, ForecastScan]:
    """Return `partition` with the backtests in `groups`, on the cutoffs and steps that its own items have."""
    parsed = [_read_group(tables, demand, partition.sales, context) for _, tables in groups]
    parsed = _rename_models([name for name, _ in groups], parsed)
    backtests = combine_models([table for group in parsed for table in group], context)
    return replace(partition, backtests=backtests), [[table.drop_items() for table in group] for group in parsed]


def merge_forecast_scans(scans: Sequence[ForecastScan], context: ReadContext) -> list[ForecastTable]:
    """Return each table with the cutoffs and steps of all partitions, and describe it in `context`."""
    groups = (filter(None, group) for group in zip(*scans, strict=True))
    tables = [_merge_table_parts(parts) for group in groups for parts in zip(*group, strict=True)]
    for table in tables:
        models = ", ".join(_describe_backtest(name, backtest) for name, backtest in table.backtests.items())
        context.descriptions.append(format_description(table.name, models, table.unused_headers))
    return tables


def fill_forecast_partition(templates: dict[str, Backtest], partition: DemandPartition) -> DemandPartition:
    """Pad the backtests of one of several partitions with NaN to the models, cutoffs and steps of `templates`."""

    def allocate_like(template: FloatArray) -> FloatArray:
        return np.full((*template.shape[:2], len(partition.items), *template.shape[3:]), np.nan, template.dtype)

    backtests = {}
    for name, template in templates.items():
        blank = template.map_arrays(allocate_like)
        backtests[name] = alignment.merge_backtests([blank, partition.backtests.get(name, blank)], name) or blank
    return replace(partition, backtests=backtests)


def combine_models(tables: list[ForecastTable], context: ReadContext) -> dict[str, Backtest]:
    """Merge the backtests of `tables` by model name. Those that conflict get their file's stem as a prefix."""
    sources, backtests = defaultdict(list), {}
    for number, table in enumerate(tables, 1):
        stem = match[1] if (match := re.match(r"(.+?)\.\w", table.name)) else f"table{number}"
        for name, backtest in table.backtests.items():
            sources[name].append((stem, number, backtest))
    for name, parts in sources.items():
        if merged := alignment.merge_backtests([backtest for *_, backtest in parts], name):
            backtests[name] = merged
            continue
        has_unique_stems = len({stem for stem, *_ in parts}) == len(parts)
        renamed = {f"{stem}{'' if has_unique_stems else number}.{name}": backtest for stem, number, backtest in parts}
        text = f'Several tables hold different forecasts called "{name}". They are {format_name_list([*renamed], 6)}.'
        context.add_repair("renamed_models", text)
        backtests |= renamed
    for name, backtest in backtests.items():
        text = f"{name} has {COUNT_PLACEHOLDER}: scored as given, and 0 for ordering."
        for noun, values in (
            ("forecast", backtest.point),
            ("quantile", backtest.quantiles),
            ("sample", backtest.samples),
        ):
            if values is not None:
                _count_repairs("negative_forecasts", text, f"negative {noun}", values < 0, context)
    return backtests


def _rename_models(names: list[str | None], groups: list[list[ForecastTable]]) -> list[list[ForecastTable]]:
    """Call the only model of a named source by that name, and each of several "name.column"."""
    columns_by_name: dict[str | None, set[str]] = defaultdict(set)
    for name, tables in zip(names, groups, strict=True):
        columns_by_name[name].update(column for table in tables for column in table.backtests)

    def rename_table(name: str, table: ForecastTable) -> ForecastTable:
        is_single = len(columns_by_name[name]) == 1
        backtests = {name if is_single else f"{name}.{column}": each for column, each in table.backtests.items()}
        return replace(table, backtests=backtests)

    return [
        tables if name is None else [rename_table(name, table) for table in tables]
        for name, tables in zip(names, groups, strict=True)
    ]


def _merge_table_parts(parts: Sequence[ForecastTable]) -> ForecastTable:
    """Merge the partitions of one table. A column that is blank in a whole partition has another role there."""
    first = parts[0]
    if all((part.unused_headers, [*part.backtests]) == (first.unused_headers, [*first.backtests]) for part in parts):
        merged = {name: alignment.merge_backtests([p.backtests[name] for p in parts], name) for name in first.backtests}
        if all(merged.values()):
            return replace(first, backtests={name: backtest for name, backtest in merged.items() if backtest})
    raise AmbiguousPartitionError(f"{first.name}: some columns are blank for a range of ids; use one file per model.")


def _read_group(
    tables: list[Table], demand: DemandMetadata, sales: FloatArray, context: ReadContext
) -> list[ForecastTable]:
    """Read `tables`, which have the same columns, as one table, unless they have no ids or conflict."""
    item_index = demand.item_index
    if len(tables) > 1 and (len(item_index.ids) == 1 or find_headers(tables[0].headers, (*ITEM, *item_index.key))):
        trial_context = ReadContext(context.settings, date_order=context.date_order)
        with suppress(InputError):
            combined = _read_table(combine_tables(tables), demand, sales, trial_context)
            context.merge_diagnostics(trial_context)
            context.date_order = trial_context.date_order
            return [combined]
    return [_read_table(table, demand, sales, context) for table in tables]


def _read_table(table: Table, demand: DemandMetadata, sales: FloatArray, context: ReadContext) -> ForecastTable:
    reference = ReferenceDemand(demand.item_index, demand.calendar, sales)
    schema = infer_forecast_schema(ColumnRoles(table, "forecasts", context), demand.schema, demand.item_index)
    table = drop_non_data_rows(table, schema.key, schema.date, schema.values, demand.item_index, context)
    validate_forecast_key(table, schema)
    if schema.key:
        ids = read_item_ids(table, schema.key)
        indices = demand.item_index.join_ids(table, ids.ids, context).astype(np.int32)
        items = indices[ids.codes]
        if (indices < 0).any():
            table, items = table.filter_rows(items >= 0), items[items >= 0]
    actuals = read_numbers(table, [schema.actual], context) if schema.actual else None
    if schema.key and actuals is not None:
        reference = reference.match_numbering(table.name, table.get_column(schema.date), actuals, items, context)
    targets = parse_timestamps(
        table.get_column(schema.date), context, replace(reference.calendar, is_label_assumed=False)
    )
    if not schema.key:
        items = np.full(table.row_count, reference.infer_item(table, targets, actuals, context))
    index = build_forecast_index(table, schema, items, targets, reference, context)
    schema = reference.verify_models(table, schema, items, targets, context)
    if schema.actual and index.calendar is reference.calendar:
        actuals = read_numbers(table, [schema.actual], context) if actuals is None else actuals
        reference.flag_differences(table, schema.actual, actuals, items, targets, context)
    elif reference.calendar.period == "week" and not reference.calendar.source_period:
        if schema.actual:
            reference.verify_week_label(table, schema.actual, items, targets, context)
        if index.calendar is not reference.calendar:
            ask_week_label(targets, reference.calendar, context)
    backtests = {}
    for name, columns in schema.models.items():
        backtest = _read_backtest(name, columns, index, context)
        backtests[name] = _align_backtest(
            name, backtest, index, bool(schema.cutoff or schema.first_period), reference.calendar, context
        )
    return ForecastTable(table.name, backtests, schema.list_unused(table.headers))


def _read_backtest(name: str, columns: ModelColumns, index: ForecastIndex, context: ReadContext) -> Backtest:
    point = index.read_array(columns.point, context) if columns.point else None
    if len(index.shape) == 4 or columns.samples:
        if columns.quantiles or (columns.samples and len(index.shape) == 4):
            raise InputError(f"{index.table.name}: {name} has both samples and quantiles; keep one of the two.")
        paths = [index.read_array(header, context) for header in columns.samples]
        samples, point = (np.stack(paths, axis=3), point) if paths or point is None else (point, None)
        counts = (~np.isnan(samples)).sum(axis=3)
        if ((counts > 0) & (counts < samples.shape[3])).any():
            raise InputError(
                f"{index.table.name}: some forecasts of {name} have {counts[counts > 0].min():,} of the "
                f"{samples.shape[3]:,} samples; use the same sample numbers for every item, cutoff and period."
            )
        point = samples.mean(axis=3, dtype=float) if point is None else point.astype(float)
        return Backtest(index.cutoffs, point, samples=samples)
    if point is not None and not columns.quantiles:
        return Backtest(index.cutoffs, point.astype(float, copy=False))
    levels = np.array(sorted(columns.quantiles))
    quantiles = alignment.allocate_forecasts((*index.shape, len(levels)), index.table.name)
    for level_index, level in enumerate(levels):
        quantiles[..., level_index] = index.read_array(columns.quantiles[level], context)
    _repair_quantiles(name, quantiles, context)
    if point is None:
        # Linear interpolation between the two levels around the median, as a weight per level.
        point = quantiles @ np.array([np.interp(0.5, levels, unit_vector) for unit_vector in np.eye(len(levels))])
    return Backtest(index.cutoffs, point.astype(float, copy=False), levels, quantiles)


def _repair_quantiles(name: str, quantiles: FloatArray, context: ReadContext) -> None:
    is_missing = np.isnan(quantiles)
    is_partial = is_missing.any(axis=3) & ~is_missing.all(axis=3)
    quantiles[is_partial] = np.nan
    text = f"{name}: left out the quantiles of {COUNT_PLACEHOLDER} in which some are blank."
    _count_repairs("partial_quantiles", text, "forecast", is_partial, context)
    is_crossing = (quantiles[..., 1:] < quantiles[..., :-1]).any(axis=3)
    quantiles[is_crossing] = np.sort(quantiles[is_crossing], axis=1)
    text = f"{name}: sorted the quantiles of {COUNT_PLACEHOLDER} in which they cross."
    _count_repairs("crossing_quantiles", text, "forecast", is_crossing, context)


def _count_repairs(topic: str, text: str, noun: str, is_repaired: BoolArray | np.bool_, context: ReadContext) -> None:
    template, count = Diagnostic("repair", text, topic=topic), int(np.count_nonzero(is_repaired))
    context.add_aggregate((topic, text, noun), AggregatedDiagnostic(template, (noun,), (count,)))


def _align_backtest(
    name: str, backtest: Backtest, index: ForecastIndex, has_cutoffs: bool, calendar: Calendar, context: ReadContext
) -> Backtest:
    """Convert `backtest` to the periods of the demand's `calendar`, and apply `forecast_lag`."""
    table_name, source, lag = index.table.name, index.calendar, context.settings.forecast_lag
    if source is not calendar:
        suffix = " Quantiles cannot be added, so they are left out." if backtest.quantiles is not None else ""
        backtest = alignment.aggregate_backtest(backtest, source, calendar, table_name)
        if not len(backtest.cutoffs):
            raise InputError(
                f"{table_name}: the {source.period}s that {name} forecasts cover no complete {calendar.period} after "
                f"a cutoff; use a longer horizon, or forecast by {calendar.period}."
            )
        text = f"{name}: summed {source.period}s into the {calendar.period}s that they cover whole.{suffix}"
        context.add_repair("summed_forecasts", text)
    alignment.fill_closed_days(backtest, calendar)
    if lag is not None and not has_cutoffs:
        return alignment.apply_forecast_lag(backtest, calendar.to_whole_periods(lag), table_name)
    backtest = alignment.trim_backtest(backtest)
    if not len(backtest.cutoffs):
        raise InputError(f"{table_name}: {name} has no forecast for any item of the demand; remove its columns.")
    return backtest


def _describe_backtest(name: str, backtest: Backtest) -> str:
    sizes = [format_count(len(backtest.cutoffs), "cutoff"), format_count(backtest.point.shape[1], "step")]
    for noun, values in (("quantile", backtest.quantiles), ("sample", backtest.samples)):
        sizes += [] if values is None else [format_count(values.shape[3], noun)]
    return f"{name} ({', '.join(sizes)})"
