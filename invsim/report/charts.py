"""The report's charts, as matplotlib figures."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from invsim.diagnostics import format_name_list
from invsim.errors import InputError
from invsim.report import plotting
from invsim.report.columns import append_unit, get_column_format
from invsim.report.findings import Decision, Findings
from invsim.report.forecast_sections import limit_models, select_pooled_quantiles, select_wape
from invsim.report.formatting import format_number, round_significant, truncate_text
from invsim.report.plotting import BLUE, DARK_GREY, GREY, LIGHT_GREY, SERIES_COLORS, SERIES_MARKERS, VERMILLION
from invsim.study.action_schema import REFERENCE_SUFFIX

_MAX_PERIODS = 400
_MAX_TICKS = 8
_MAX_MARKERS_PER_LINE = 14
_OTHER_PLAN_MARKERS = "D^vP"


class PlotAccessor:
    """Each method returns a new figure that is not registered with pyplot: display it, or call `savefig`."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._metadata = findings, findings.about

    def trade_off(self) -> Figure:
        """Plot the fill rate against stock curves of both plans, with a marker at each plan's simulated result."""
        curves, plans, verdict = self._get_table("curves"), self._get_table("plans"), self._decision.verdict
        with plotting.create_chart(3.6, top=0.45) as (figure, axes):
            entries = []
            for plan, title, color, marker, line_style in self._get_plan_styles():
                curve = curves[curves["plan"] == plan]
                axes.plot(curve["stock_value"], curve["fill_rate"], color=color, ls=line_style, lw=1.6)
                point = curve[curve["chosen"]]
                axes.plot(point["stock_value"], point["fill_rate"], marker, color=color, ms=10, mec="white", zorder=4)
                entries.append((Line2D([], [], color=color, ls=line_style, marker=marker), title))
            is_compared = plans["plan"].isin([verdict.a, verdict.b])
            other_plans = plans[plans["own"] & ~is_compared].head(len(_OTHER_PLAN_MARKERS))
            for row, marker in zip(other_plans.to_dict("records"), _OTHER_PLAN_MARKERS, strict=False):
                (line,) = axes.plot(row["stock_value"], row["fill_rate"], marker, color=GREY, mfc="white", zorder=3)
                entries.append((line, row["plan"]))
            _zoom_to_plans(axes, pd.concat([plans[is_compared], other_plans]), curves)
            axes.set(xlabel=append_unit("Average stock", "stock", self._metadata), ylabel="Fill rate")
            axes.xaxis.set_major_formatter(plotting.format_amount_tick)
            axes.yaxis.set_major_formatter(plotting.format_percent_tick)
            plotting.add_legend(axes, entries, 2 if len(entries) in (2, 4) else 3)
        return figure

    def what_if(self) -> Figure:
        """Plot the proposal's saving at each shortage cost, as a share of the reference plan's cost."""
        sweep, decision = self._get_table("sweep"), self._decision
        shares = (sweep["saving"] / sweep["cost_total" + REFERENCE_SUFFIX].where(lambda cost: cost > 0)).fillna(0)
        positions, ratios = np.arange(len(sweep)), sweep["cost_ratio"].to_numpy()
        with plotting.create_chart() as (figure, axes):
            bars = axes.bar(positions, shares, 0.62, color=np.where(shares >= 0, BLUE, VERMILLION).tolist())
            if len(sweep) <= _MAX_TICKS:
                axes.bar_label(bars, [f"{share:.0%}" for share in shares], padding=2)
            axes.axhline(0, color=GREY, lw=0.8)
            break_even_positions = np.interp(decision.verdict.break_even, ratios, positions)
            if lines := [axes.axvline(x, color=DARK_GREY, ls=":", lw=1.2) for x in break_even_positions]:
                plotting.add_legend(axes, [(lines[0], "Break-even")])
            ticks = positions[:: math.ceil(len(positions) / _MAX_TICKS)]
            tick_labels, axis_label = self._format_ratio_labels(ratios[ticks])
            axes.set_xticks(ticks, tick_labels)
            axes.set(xlabel=axis_label, ylabel=f"Saving with {truncate_text(decision.titles[1], 22)}")
            axes.spines["bottom"].set_visible(False)
            axes.tick_params(length=0)
            axes.use_sticky_edges = False
            axes.margins(y=0.12)
            axes.yaxis.set_major_formatter(plotting.format_percent_tick)
        return figure

    def wrong_guess(self) -> Figure:
        """Plot a heat map of the extra cost of ordering for one shortage cost when the true cost is another."""
        shares = self._get_table("wrong_guess").pivot_table("extra_share", "ordered_for", "paid_at", dropna=False)
        colormap = LinearSegmentedColormap.from_list("extra", ["#f6f8fa", "#f0a35e"])
        with plotting.create_chart(top=0.1) as (figure, axes):
            # The square root keeps moderate values distinguishable next to a few very large ones.
            axes.pcolormesh(np.sqrt(shares.clip(0, 1)), cmap=colormap, vmin=0, vmax=1, edgecolors="white", lw=1.5)
            for (row, column), share in np.ndenumerate(shares.to_numpy()):
                text = "" if np.isnan(share) else f"{share:+,.0%}" if abs(share) >= 0.005 else "0"
                axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=8.5)
            tick_labels, axis_label = self._format_ratio_labels(shares.columns.to_numpy())
            axes.set_xticks(np.arange(len(tick_labels)) + 0.5, tick_labels)
            axes.set_yticks(np.arange(len(tick_labels)) + 0.5, tick_labels)
            axes.set(xlabel=f"{axis_label}: the truth", ylabel="What you ordered for")
            axes.grid(False)
            axes.spines["bottom"].set_visible(False)
            axes.tick_params(length=0)
        return figure

    def by_period(self, column: str = "fill_rate") -> Figure:
        """Plot `column` of `result.by_period` for both plans."""
        table = self._get_table("by_period")
        if column not in (choices := table.columns[table.columns.get_indexer(["ds"])[0] + 1 :].tolist()):
            raise InputError(f'by_period has no column "{column}" to plot. Choose from {", ".join(choices)}.')
        column_format = get_column_format(column, self._metadata)
        with plotting.create_chart(2.8, bottom=0.35) as (figure, axes):
            entries = []
            for plan, title, color, _, style in self._get_plan_styles():
                rows = table[table["plan"] == plan].tail(_MAX_PERIODS)
                entries.append((axes.plot(rows["ds"], rows[column], color=color, ls=style, lw=1.4)[0], title))
            axes.set(ylabel=append_unit(column_format.heading, column_format.kind, self._metadata), xmargin=0)
            if is_share := column_format.kind == "share":
                axes.set_yticks(plotting.compute_ticks(max(axes.get_ylim()[0], 0), min(axes.get_ylim()[1], 1), 5))
            axes.yaxis.set_major_formatter(plotting.format_percent_tick if is_share else plotting.format_amount_tick)
            plotting.set_period_ticks(axes, rows["ds"])
            plotting.add_legend(axes, entries)
        return figure

    def cumulative_saving(self) -> Figure:
        """Plot the reference's cost minus the proposal's, summed from the first scored period on."""
        table, decision = self._get_table("by_period"), self._decision
        if not decision.same_rates:
            raise InputError("The two plans are charged at different cost rates, so there is no saving to plot.")
        proposal, reference = (table[table["plan"] == plan] for plan in (decision.verdict.a, decision.verdict.b))
        saving = np.cumsum(reference["cost_total"].to_numpy() - proposal["cost_total"].to_numpy())
        with plotting.create_chart(2.8, bottom=0.35) as (figure, axes):
            axes.axhline(0, color=GREY, lw=0.8)
            (line,) = axes.plot(proposal["ds"], saving, color=BLUE, lw=1.6)
            axes.set(ylabel=append_unit("Saving", "money", self._metadata), xmargin=0)
            axes.yaxis.set_major_formatter(plotting.format_amount_tick)
            plotting.set_period_ticks(axes, proposal["ds"])
            plotting.add_legend(axes, [(line, f"With {decision.titles[1]}")])
        return figure

    def timeline(self, item: str | None = None) -> Figure:
        """Plot stock, demand, deliveries and stockouts of `item`, one of `timeline_items`; by default the first."""
        ledger, items = self._get_table("timelines"), self.timeline_items
        item = items[0] if item is None else str(item)
        if item not in items:
            available = format_name_list(items, 8)
            raise InputError(f'No timeline for item "{item}"; available: {available}. Use result.ledger("{item}").')
        ledger = ledger[ledger["unique_id"] == item]
        with plotting.create_chart(2.7, top=0.7, bottom=0.3) as (figure, axes):
            entries = []
            # Each plan's stockouts are marked in a separate row below zero; `marker_y` is in axes coordinates.
            for (plan, title, color, _, style), marker_y in zip(self._get_plan_styles(), (0.035, 0.09), strict=True):
                rows = ledger[ledger["plan"] == plan].tail(_MAX_PERIODS)
                (line,) = axes.plot(rows["ds"], rows["on_hand"], color=color, ls=style, lw=1.4)
                deliveries, stockouts = rows[rows["received"] > 0], rows["ds"][rows["short"] > 0]
                axes.plot(deliveries["ds"], deliveries["on_hand"], "^", color=color, ms=4)
                heights = np.full(len(stockouts), marker_y)
                axes.plot(stockouts, heights, "x", color=color, ms=4.5, mew=1.3, transform=axes.get_xaxis_transform())
                entries.append((line, title))
            demand = axes.fill_between(rows["ds"], rows["demand"], step="mid", color=LIGHT_GREY, lw=0)
            delivery, stockout = (Line2D([], [], color=GREY, ls="", marker=marker, ms=5) for marker in "^x")
            legend = [entries[0], (delivery, "Delivery"), entries[1], (stockout, "Stockout"), (demand, "Demand")]
            plotting.add_legend(axes, legend)
            max_units = max(ledger["on_hand"].max(), ledger["demand"].max(), 1)
            axes.set(ylim=(-0.16 * max_units, 1.05 * max_units), ylabel="Units on hand")
            axes.set_yticks(plotting.compute_ticks(0, 1.05 * max_units, 5))
            axes.yaxis.set_major_formatter(plotting.format_amount_tick)
            plotting.set_period_ticks(axes, rows["ds"])
            figure.text(0.01, 0.93, truncate_text(self._format_item_title(item), 56), weight="bold", size=10)
        return figure

    def error_by_step(self) -> Figure:
        """Plot each model's WAPE by forecast step."""
        with plotting.create_chart(top=0.55) as (figure, axes):
            _plot_model_lines(axes, select_wape(self._get_table("metrics"), "step"), "step", "value")
            axes.set(xlabel="Periods ahead", ylabel="WAPE")
            axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        return figure

    def calibration(self) -> Figure:
        """Plot each model's empirical coverage against the nominal quantile level."""
        quantiles = select_pooled_quantiles(self._get_table("calibration"))
        with plotting.create_chart(top=0.55) as (figure, axes):
            (diagonal,) = axes.plot([0, 1], [0, 1], color=GREY, ls=":", lw=1)
            _plot_model_lines(axes, quantiles, "promised", "achieved", [(diagonal, "As promised")])
            for (_, rows), color in zip(quantiles.groupby("model", sort=False), SERIES_COLORS, strict=False):
                axes.fill_between(rows["promised"], rows["below"], rows["achieved"], color=color, alpha=0.12, lw=0)
            axes.set(xlabel="Promised quantile", ylabel="Share at or below it")
            axes.xaxis.set_major_formatter(plotting.format_percent_tick)
        return figure

    def drift(self) -> Figure:
        """Plot each model's bias by cutoff, with the drift alarms."""
        rows = limit_models(self._get_table("over_time")).groupby("model").tail(_MAX_PERIODS)
        alarms = rows[rows["alarm"]]
        with plotting.create_chart(top=0.55) as (figure, axes):
            axes.axhline(0, color=GREY, lw=0.8)
            (line,) = axes.plot(alarms["cutoff"].to_numpy(), alarms["bias_share"], "x", color=DARK_GREY, ms=4, zorder=4)
            _plot_model_lines(axes, rows, "cutoff", "bias_share", [(line, "Drift alarm")] if len(alarms) else [])
            axes.set(xlabel="Cutoff", ylabel="Bias")
            plotting.set_period_ticks(axes, rows["cutoff"])
        return figure

    @property
    def timeline_items(self) -> list[str]:
        """The ids of the items that have a timeline, in descending order of cost impact."""
        item_ids = self._get_table("actions")["unique_id"]
        return item_ids[item_ids.isin(self._get_table("timelines")["unique_id"].unique())].tolist()

    @property
    def _decision(self) -> Decision:
        assert self._findings.decision
        return self._findings.decision

    def _get_table(self, name: str) -> pd.DataFrame:
        if name not in self._findings.tables:
            raise InputError(f'This run has no "{name}" table to plot. docs/report.md lists what each chart requires.')
        return self._findings.tables[name]

    def _get_plan_styles(self) -> list[tuple[str, str, str, str, str]]:
        """Return (plan, title, color, marker, line style) for the reference, then for the proposal."""
        verdict, titles = self._decision.verdict, self._decision.titles
        return [(verdict.b, titles[0], VERMILLION, "s", "--"), (verdict.a, titles[1], BLUE, "o", "-")]

    def _format_ratio_labels(self, ratios: np.ndarray) -> tuple[list[str], str]:
        """Return tick labels and an axis label: shares of item cost, unless there is none or `cost_ratio` is varied."""
        last_row = self._get_table("sweep").iloc[-1]
        if pd.isna(last_row["share_of_cost"]) or "cost_ratio" in self._metadata.varied:
            return [format_number(ratio) for ratio in ratios], "Cost ratio"
        shares = ratios * last_row["share_of_cost"] / last_row["cost_ratio"]
        tick_labels = [f"{format_number(round_significant(100 * share, 2))}%" for share in shares]
        return tick_labels, "Shortage cost, as a share of item cost"

    def _format_item_title(self, item: str) -> str:
        actions = self._get_table("actions")
        description = actions[actions["unique_id"] == item].iloc[0].get("description")
        return item if pd.isna(description) else f"{item}  {description}"


def _zoom_to_plans(axes: Axes, plans: pd.DataFrame, curves: pd.DataFrame) -> None:
    """Limit `axes` to the region around `plans`, because `curves` extend to impractical extremes."""
    max_unfilled, max_stock = 1 - plans["fill_rate"].min(), plans["stock_value"].max()
    min_fill_rate = max(1 - max(2.5 * max_unfilled, 0.03), min(curves["fill_rate"].min(), 1 - max_unfilled, 0.99), 0)
    margin = 0.05 * (1 - min_fill_rate)
    axes.set(ylim=(min_fill_rate - margin, 1 + margin), xlim=(0, 1.7 * max_stock or 1))
    axes.set_yticks(plotting.compute_ticks(min_fill_rate - margin, 1, 7))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def _plot_model_lines(
    axes: Axes, table: pd.DataFrame, x: str, y: str, extra_entries: Sequence[tuple[Line2D, str]] = ()
) -> None:
    """Plot column `y` of `table` against column `x` with one line per model, and a legend with `extra_entries`."""
    entries, groups = [], table.groupby("model", sort=False)
    for (model, rows), color, marker in zip(groups, SERIES_COLORS, SERIES_MARKERS, strict=False):
        stride = math.ceil(len(rows) / _MAX_MARKERS_PER_LINE)
        (line,) = axes.plot(rows[x].to_numpy(), rows[y], color=color, lw=1.4, marker=marker, ms=4, markevery=stride)
        entries.append((line, str(model)))
    axes.yaxis.set_major_formatter(plotting.format_percent_tick)
    plotting.add_legend(axes, [*entries, *extra_entries])
