"""Terminal output of replays, comparisons, what-ifs and orders."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd
from rich.console import Console

from invsim.diagnostics import Diagnostic, format_count
from invsim.report import narrative
from invsim.report.findings import Findings, RunMetadata
from invsim.report.formatting import MoneyFormat, format_number, format_percent
from invsim.report.outcome_sections import is_ranking_informative, label_ranking
from invsim.report.terminal import TerminalColumns, print_diagnostics, print_lines, print_summary, print_table
from invsim.study.analysis import PairAnalysis, PairComparison
from invsim.study.comparison import LARGEST_ITEM_COUNT

_MAX_LINES_PER_SUPPLIER = 8


def print_replay(console: Console, findings: Findings, analysis: PairAnalysis) -> None:
    metadata = findings.about
    print_diagnostics(console, findings.notes, "read", "method")
    references = analysis.references.summary if analysis.references and not metadata.varied else None
    print_summary(console, findings.tables["summary"], references, metadata.varied, metadata.money, metadata.has_prices)
    if is_ranking_informative(findings):
        title = f"Extra cost over the cheapest plan{_format_suffix(analysis.pair.grid_point)}"
        _print_ranking(console, title, analysis.ranking, metadata.money)


def print_comparison(console: Console, comparison: PairComparison, metadata: RunMetadata) -> list[Diagnostic]:
    """Print the verdict and its explanation, and return its flags for the closing list."""
    money = metadata.money
    title = f"{comparison.a} against {comparison.b}{_format_suffix(comparison.cases[0].grid_point)}"
    print_lines(console, ["", title], "bold")
    print_lines(console, narrative.describe_comparison(comparison, metadata))
    flags = list(narrative.diagnose_verdict(comparison, comparison.by_uncertainty))
    if comparison.cost_causes is None:
        return flags
    print_lines(console, narrative.describe_robustness(comparison, money))
    cheaper, sign = narrative.find_cheaper_plan(comparison, comparison.cost_difference)
    saving: TerminalColumns = {"cost_difference": (f"{cheaper} saves", lambda difference: money(sign * difference))}
    sources = comparison.sources.replace({"by": {"demand_class": "class"}})
    rank = sources["cost_difference"].abs().groupby(sources["by"]).rank(ascending=False, method="first")
    groups: TerminalColumns = {"by": ("by", None), "group": ("", None), "items": ("items", format_number), **saving}
    print_table(console, "Where the saving comes from", sources[rank <= LARGEST_ITEM_COUNT], groups)
    labels = {
        name: (heading, None)
        for name, heading in (("unique_id", "item"), ("description", ""))
        if name in comparison.items
    }
    print_table(console, "", comparison.items.head(LARGEST_ITEM_COUNT), {**labels, **saving})
    causes = {name: (name.replace("_", " "), money) for name in ("forecast_error", "lot_rules", "unavoidable")}
    if comparison.cost_causes["cost_late"].any():
        causes["cost_late"] = "late supply", money
    print_table(
        console, "Where each plan's cost comes from", comparison.cost_causes, {"plan": ("plan", None), **causes}
    )
    return flags


def print_sweeps(console: Console, analysis: PairAnalysis, money: MoneyFormat) -> None:
    """Print the break-even and the cost of a wrong ratio, where the what-if varies the shortage cost."""
    for grid_point, sweep in analysis.grid_sweeps.items():
        table = sweep.table
        print_lines(console, ["", f"What the cost ratios mean{_format_suffix(grid_point)}"], "bold")
        for ratio in table["cost_ratio"].unique():
            print_lines(console, [f"At {format_number(ratio)}, {narrative.format_cost_ratio(sweep, ratio, money)}."])
        cheapest = table.loc[table.groupby("cost_ratio")["cost_total"].idxmin(), "plan"].unique().tolist()
        ranked = table.groupby("plan")["cost_total"].sum().sort_values().index.tolist()
        plans = list(dict.fromkeys([*cheapest, *ranked]))[: max(len(cheapest), 2)]
        print_lines(console, (narrative.describe_break_even(sweep, a, b, money) for a, b in combinations(plans, 2)))
        extra = sweep.wrong_guess[sweep.wrong_guess["plan"] == ranked[0]].pivot_table(
            "extra_share", "ordered_for", "paid_at"
        )
        columns: TerminalColumns = {"ordered_for": ("ordered for", format_number)} | {
            ratio: (f"paid at {format_number(ratio)}", lambda share: format_percent(share, signed=True))
            for ratio in extra
        }
        print_table(console, f"The price of a wrong guess: extra cost of {ranked[0]}", extra.reset_index(), columns)


def print_orders(console: Console, findings: Findings) -> None:
    money, lines = findings.about.money, findings.tables["orders"]
    print_diagnostics(console, findings.notes, "read", "method")
    columns: TerminalColumns = {
        "unique_id": ("\nitem", None),
        "description": ("", None),
        "quantity": ("\norder", lambda units: f"{units:,.10g}" if units % 1 == 0 else f"{units:,.2f}"),
        "spend": ("\nspend", money),
        "arrival": ("\narrives", lambda period: str(period.date() if isinstance(period, pd.Timestamp) else period)),
        "excess": ("lot\nexcess", format_number),
        "risk_without": ("risk\nwithout", "{:.0%}".format),
        "risk_with": ("risk\nwith", "{:.0%}".format),
    }
    lines = lines.assign(description=lines["description"].str[:22])
    columns = {name: column for name, column in columns.items() if (lines[name].notna() & (lines[name] != "")).any()}
    for supplier, rows in lines.groupby("supplier"):
        spend = f", {money(rows['spend'].sum())}" if "spend" in columns else ""
        title = f"{supplier or 'To order'}: {format_count(len(rows), 'line')}{spend}"
        print_table(console, title, rows.head(_MAX_LINES_PER_SUPPLIER), columns)
        if len(rows) > _MAX_LINES_PER_SUPPLIER:
            print_lines(console, [f"and {len(rows) - _MAX_LINES_PER_SUPPLIER:,} more in orders.csv"])
    if lines.empty:
        print_lines(console, ["", "Nothing needs ordering today."], "bold")


def _print_ranking(console: Console, title: str, ranking: pd.DataFrame, money: MoneyFormat) -> None:
    columns: TerminalColumns = {"plan": ("plan", None), "cost_difference": ("extra cost", money)}
    columns = {**columns, "low": ("95% from", money), "high": ("to", money), "status": ("", None)}
    print_table(console, title, label_ranking(ranking), columns)


def _format_suffix(grid_point: Mapping[str, object]) -> str:
    return "".join(f", {name} {value}" for name, value in grid_point.items())
