"""Tables of forecast metrics for the analysts' section of a report."""

from dataclasses import dataclass

import pandas as pd

from invsim.report.columns import ColumnFormat, ColumnKind

_MAIN_METRICS: frozendict[str, tuple[str, ColumnKind]] = frozendict(
    wape=("WAPE", "share"),
    bias_share=("Bias", "share"),
    mase=("MASE", "number"),
    rmsse=("RMSSE", "number"),
    rmse=("RMSE", "number"),
    total_wape=("WAPE on total", "share"),
    wql=("WQL", "share"),
    fva=("Value added", "share"),
)
_MAX_MODELS = 7


@dataclass(frozen=True)
class TableSection:
    title: str
    rows: pd.DataFrame
    columns: list[ColumnFormat]


def get_metric_column(name: str) -> ColumnFormat:
    return ColumnFormat(name, *_MAIN_METRICS.get(name, (name, "number")))


def build_overall_section(metrics: pd.DataFrame) -> TableSection:
    """Return the overall `metrics` with one row per model. A short metric list is user-selected, so all are kept."""
    rows = metrics[(metrics["by"] == "overall") & (metrics["metric"] != "missing")].dropna(subset="value")
    names = rows["metric"].unique().tolist()
    names = names if len(names) <= len(_MAIN_METRICS) else [name for name in _MAIN_METRICS if name in names]
    wide = rows.pivot(index="model", columns="metric", values="value").reindex(rows["model"].unique()).reset_index()
    columns = [ColumnFormat("model", "Forecast", "text"), *map(get_metric_column, names)]
    return TableSection("Forecast errors", wide, columns)


def build_group_sections(metrics: pd.DataFrame) -> list[TableSection]:
    """Return one table of WAPE by group and model for the demand class and for each item attribute."""
    sections = []
    for label, rows in select_wape(metrics, "group").groupby("label", sort=False):
        name, models = str(label).replace("_", " "), rows["model"].unique()
        # Columns are named by index, since a model name could collide with "group".
        columns = [ColumnFormat(str(index), model, "share") for index, model in enumerate(models)]
        wide = rows.pivot(index="group", columns="model", values="value")[models]
        wide = wide.set_axis([column.name for column in columns], axis=1).reset_index()
        group_column = ColumnFormat("group", name.capitalize(), "text")
        sections.append(TableSection(f"WAPE by {name}", wide, [group_column, *columns]))
    return sections


def select_wape(metrics: pd.DataFrame, by: str) -> pd.DataFrame:
    return limit_models(metrics[(metrics["metric"] == "wape") & (metrics["by"] == by)].dropna(subset="value"))


def select_pooled_quantiles(calibration: pd.DataFrame) -> pd.DataFrame:
    """Return the quantile coverage of total demand over the protection interval, or per period if there is no total."""
    rows = calibration[calibration["step"].isna() & (calibration["kind"] == "quantile")].dropna(subset="achieved")
    is_total = rows["span"] == "total"
    return limit_models(rows[is_total] if is_total.any() else rows)


def limit_models(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `rows` of the first `_MAX_MODELS` models; more are not distinguishable in a chart."""
    return rows[rows["model"].isin(rows["model"].unique()[:_MAX_MODELS])]
