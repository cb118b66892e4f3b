"""The column roles of a forecast table: its index, its actuals, and each model's point, quantiles and samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from invsim.errors import InputError
from invsim.io.parsing import aliases
from invsim.io.parsing.aliases import exclude_headers, find_header, find_headers, format_headers, normalize_header
from invsim.io.parsing.identifiers import ItemIndex
from invsim.io.parsing.numbers import is_mostly_numeric, read_numbers
from invsim.io.parsing.table import Table
from invsim.io.schema.columns import infer_date_column, infer_join_key
from invsim.io.schema.mapping import ColumnRoles
from invsim.io.schema.profiles import VOCABULARY
from invsim.io.schema.quantities import Layout, TableSchema

_POINT_NAMES = ("mean", "predictions", "prediction", "forecast", "point", "point forecast", "forecast value")
_BOUND_SUFFIX = r"(?i)(?:^|[-_ ])(?:lower|upper)(?:[-_ ]?bound)?$"
_INTERVAL = r"(?i)(?:(.+)[-_ ])?(lo|hi|lower|upper)[-_ .](\d+(?:\.\d+)?)%?"
_QUANTILE = r"(?i)(?:(.+)[-_ ])?(?:[pq]|ql|quantile)[-_ ]?(0\.\d+|\d\d(?:\.\d+)?|2\.5|(?<=p)5|(?<=-q-)\d)"
_SAMPLE = r"(.+)(-sample-|_s)(\d+)"  # hierarchicalforecast and Darts.


@dataclass
class ModelColumns:
    point: str | None = None
    quantiles: dict[float, str] = field(default_factory=dict)
    samples: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ForecastSchema:
    key: list[str]
    date: str
    cutoff: str | None
    first_period: str | None
    """The column of the period after the cutoff, in a table without `cutoff`."""
    sample: str | None
    actual: str | None
    models: dict[str, ModelColumns]

    @property
    def values(self) -> list[str]:
        return [h for m in self.models.values() for h in (m.point, *m.quantiles.values(), *m.samples) if h]

    def list_unused(self, headers: Sequence[str]) -> list[str]:
        used = {*self.key, self.date, self.cutoff, self.first_period, self.sample, self.actual, *self.values}
        return [header for header in exclude_headers(headers, used) if not aliases.is_generated_header(header)]


def has_kind(header: str, kind: str) -> bool:
    """Return whether `header` is a name of `kind`, an entry of `forecast_columns` in the vocabulary."""
    return bool(re.fullmatch(VOCABULARY["forecast_columns"][kind], normalize_header(header)))


def infer_forecast_schema(roles: ColumnRoles, demand: TableSchema, item_index: ItemIndex) -> ForecastSchema:
    table, settings = roles.table, roles.context.settings

    def assign_role(role: str, headers: Sequence[str]) -> str | None:
        return next(iter(roles.assign(role, list(headers[:1]))), None)

    cutoff = assign_role("cutoff", find_headers(roles.unassigned, aliases.CUTOFF))
    is_cutoff_known = cutoff or settings.forecast_cutoff is not None or settings.forecast_lag
    first_period = None if is_cutoff_known else assign_role("first_period", [])
    sample = assign_role("sample_id", find_headers(roles.unassigned, aliases.SAMPLE))
    date_names = [name for name in (demand.date, "target date") if name and normalize_header(name)]
    (date,) = roles.get("ds") or roles.assign(
        "ds", [infer_date_column(table, roles.unassigned, "forecasts", date_names)]
    )
    key = roles.get("unique_id") or infer_join_key(table, roles.unassigned, item_index)
    key = roles.assign("unique_id", key or _infer_key_by_ids(table, roles.unassigned, item_index))
    requested = [header for header in roles.unassigned + roles.get("label") if header in settings.named_models]
    headers = exclude_headers(roles.unassigned, requested)
    actuals = [header for header in headers if has_kind(header, "actual")]
    actuals = find_headers(headers, ["y", *(demand.values if demand.layout is Layout.LONG else ())]) + actuals
    forecasts = [header for header in exclude_headers(headers, actuals) if _is_forecast(header, roles)]
    if others := requested + [header for header in forecasts if not has_kind(header, "quantity")]:
        actuals, forecasts = actuals + exclude_headers(forecasts, others), others
    models = _group_model_columns(sorted(forecasts, key=table.headers.index), roles)
    return ForecastSchema(key, date, cutoff, first_period, sample, assign_role("y", actuals), models)


def validate_forecast_key(table: Table, schema: ForecastSchema) -> None:
    """Raise InputError if `table` has forecasts per location and the demand is summed over locations."""
    index = [header for header in (*schema.key, schema.date, schema.cutoff, schema.sample) if header]
    for header in find_headers(exclude_headers(table.headers, index), aliases.LOCATION):
        if table.count_distinct([header]) > 1 and table.count_distinct([*index, header]) > table.count_distinct(index):
            raise InputError(
                f'{table.name}: the forecasts are per "{header}", but demand is not; provide demand per "{header}" '
                "too, or sum the point forecasts over it."
            )


def _infer_key_by_ids(table: Table, headers: list[str], item_index: ItemIndex) -> list[str]:
    """Return the first text column that contains ids of `item_index`, or []."""
    for header in exclude_headers(headers, find_headers(headers, aliases.ROW_NUMBER)):
        is_candidate = header == table.headers[0] or not is_mostly_numeric(table, header)
        if is_candidate and item_index.contains(table.sample_texts(header)).any():
            return [header]
    return []


def _is_forecast(header: str, roles: ColumnRoles) -> bool:
    table, (model, _, suffix) = roles.table, re.sub(r"-(\d+)$", r" \1", header).rpartition("-")
    is_prophet_component = "trend" in roles.get("label") and not header.startswith("yhat")
    return not (
        aliases.has_name(header, (*aliases.ROW_NUMBER, *aliases.IN_STOCK, *aliases.ITEM, *aliases.LOCATION))
        or header in table.partition_headers
        or not normalize_header(header)
        or has_kind(header, "auxiliary")
        or (has_kind(header, "event") and set(table.sample_texts(header)) <= {"0", "1"})
        or (model in table.headers and has_kind(suffix, "parameter"))
        or (is_prophet_component and f"{re.sub(_BOUND_SUFFIX, '', header)}_lower" in table.headers)
    ) and is_mostly_numeric(table, header)


def _group_model_columns(headers: Sequence[str], roles: ColumnRoles) -> dict[str, ModelColumns]:
    table, context = roles.table, roles.context
    quantiles = {header: parsed for header in headers if (parsed := _parse_quantile(header))} | _read_interval(roles)
    samples = {h: m[1] for h in headers if (m := re.fullmatch(_SAMPLE, h)) and f"{m[1]}{m[2]}0" in headers}
    points = exclude_headers(headers, {*quantiles, *samples})
    if len(bounds := [h for h in points if re.search(_BOUND_SUFFIX, h) and h not in context.settings.named_models]) > 1:
        text = f'left out {format_headers(bounds)}, of unknown width. Name an 80% interval as in "M-lo-80".'
        context.add_flag("unused_bounds", f"{table.name}: {text}")
        points = exclude_headers(points, bounds)
    # Quantiles without a model name belong to the point column with a standard name, or to the only one.
    default_name = find_header(points, _POINT_NAMES) or (points[0] if len(points) == 1 else "forecast")
    models = {header: ModelColumns(header) for header in points}
    for header, (name, level) in quantiles.items():
        model = models.setdefault(name or default_name, ModelColumns())
        if not 0 < level < 1 or model.quantiles.setdefault(round(level, 10), header) != header:
            raise InputError(f'{table.name}: "{header}" is not a unique quantile between 0 and 1; rename or remove it.')
        if header.lower() == "yhat_lower":
            context.add_assumption(
                "interval_width",
                f'{table.name}: "{name}_lower" and "{name}_upper" are read as an 80% interval, which is Prophet\'s '
                f'default. For another width, rename them as in "{name}-lo-95" and "{name}-hi-95".',
            )
    for header, name in samples.items():
        if not (model := models.setdefault(name, ModelColumns())).quantiles:
            model.samples.append(header)
    if not models:
        raise InputError(
            f"{table.name}: none of {format_headers(table.headers)} contains a forecast; "
            "add a numeric column per model, or name the column with --models."
        )
    for name, model in models.items():
        if not (model.point or model.samples or min(model.quantiles) <= 0.5 <= max(model.quantiles)):
            raise InputError(f'{table.name}: {name} has neither a point forecast nor a median; add a column "{name}".')
    return models


def _read_interval(roles: ColumnRoles) -> dict[str, tuple[str | None, float]]:
    """Return the quantile levels of a profile's bounds, whose width is a column."""
    if not all(map(roles.get, ("lower", "upper", "level"))):
        return {}
    widths = read_numbers(roles.table, roles.get("level"), roles.context)
    if len(distinct := set(widths[widths > 0].tolist())) != 1:
        raise InputError(f'{roles.table.name}: "{roles.get("level")[0]}" varies; use one file per level, or --filter.')
    width = distinct.pop()
    return {roles.get("lower")[0]: (None, (1 - width) / 2), roles.get("upper")[0]: (None, (1 + width) / 2)}


def _parse_quantile(header: str) -> tuple[str | None, float] | None:
    """Return the model name, if `header` has one, and the quantile level, or None if `header` is not a quantile.

    >>> _parse_quantile("ETS-hi-80"), _parse_quantile("0.1"), _parse_quantile("P90"), _parse_quantile("ETS")
    (('ETS', 0.9), (None, 0.1), (None, 0.9), None)
    """
    if match := re.fullmatch(_INTERVAL, header):
        return match[1], (100 + float(match[3]) * (-1 if match[2].lower().startswith("lo") else 1)) / 200
    if match := re.fullmatch(r"(?i)(yhat)_(lower|upper)", header):
        return match[1], 0.1 if match[2].lower() == "lower" else 0.9
    if match := re.fullmatch(r"(?i)(.+)-median", header):
        return match[1], 0.5
    if match := re.fullmatch(_QUANTILE, header):
        return match[1], float(match[2]) / (1 if match[2].startswith("0.") else 100)
    return (None, float(header.replace(",", "."))) if re.fullmatch(r"0[.,]\d+", header) else None
