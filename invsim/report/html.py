"""Render the report as a self-contained HTML page, or its summary for a notebook."""

from functools import cache, partial
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

import invsim
from invsim.diagnostics import format_count, format_name_list
from invsim.report import columns, forecast_sections, outcome_sections
from invsim.report.findings import Findings
from invsim.report.formatting import format_percent, truncate_text
from invsim.study.action_schema import ACTIONS, REFERENCE_SUFFIX
lazy from invsim.report.charts import PlotAccessor
lazy from invsim.report.plotting import render_svg

MAX_ROWS = 300
"""Per table, so that the page stays small enough to email. The workbook and the CSV files have all rows."""


def write_page(findings: Findings, path: Path) -> None:
    path.write_bytes(render_page_html(findings).encode())


def render_page_html(findings: Findings) -> str:
    return _render_template(f"{findings.kind}.html", findings, plot=PlotAccessor(findings), render_svg=render_svg)


def render_notebook_html(findings: Findings) -> str:
    return _render_template("notebook.html", findings)


def sum_by_supplier(actions: pd.DataFrame) -> pd.DataFrame:
    """Return the item counts, stock change and saving per supplier, in descending order of absolute saving."""
    counts = actions.assign(items=1, **{name: actions["action"] == name for name in ACTIONS[:2]})
    groups = counts.groupby("supplier", as_index=False)[["items", *ACTIONS[:2], "stock_change", "saving"]]
    return groups.sum(min_count=1).sort_values("saving", key=abs, ascending=False, kind="stable")


def sort_by_grid_point(summary: pd.DataFrame) -> pd.DataFrame:
    """Return `summary` with a `grid_index` column, sorted so that the plans of each grid point are adjacent."""
    return summary.assign(grid_index=summary.groupby("plan").cumcount()).sort_values("grid_index", kind="stable")


def select_largest_sources(sources: pd.DataFrame) -> pd.DataFrame:
    """Return the five groups with the largest absolute saving for each value of `by`."""
    ranked = sources.sort_values("saving", key=abs, ascending=False, kind="stable")
    return ranked.groupby("by").head(5).sort_values("by", kind="stable")


def _render_template(name: str, findings: Findings, **variables: object) -> str:
    helpers = (columns.get_column_format, columns.select_columns, columns.format_value, columns.format_difference)
    variables |= {helper.__name__: partial(helper, metadata=findings.about) for helper in helpers}
    template = _get_environment().get_template(name)
    return template.render(
        vars(findings) | variables,
        findings=findings,
        setting_columns=columns.get_setting_columns(findings.about),
        caveats=outcome_sections.select_caveats(findings),
        has_ranking=outcome_sections.is_ranking_informative(findings),
        headline_metrics=outcome_sections.build_headline_metrics(findings),
        metric_comparisons=outcome_sections.build_metric_comparisons(findings),
    )


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("invsim.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formatters = (truncate_text, format_count, format_percent, format_name_list)
    table_filters = (sort_by_grid_point, sum_by_supplier, select_largest_sources, outcome_sections.label_ranking)
    environment.filters |= {function.__name__: function for function in (*formatters, *table_filters)}
    environment.globals |= {"version": invsim.__version__, "forecast_sections": forecast_sections}
    environment.globals |= {"MAX_ROWS": MAX_ROWS, "REFERENCE_SUFFIX": REFERENCE_SUFFIX}
    return environment
