"""What `invsim.run` and `invsim.order` return. Every table is the user's own copy, and changing it affects no other."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from invsim.config.naming import get_value, is_same_entry
from invsim.config.overrides import parse_override
from invsim.diagnostics import Diagnostic, format_name_list
from invsim.errors import InputError, format_suggestion
from invsim.report.builder import build_findings, build_order_findings
from invsim.report.findings import Findings
from invsim.report.html import render_notebook_html
from invsim.report.narrative import diagnose_verdict
from invsim.report.output import build_manifest, resolve_output_directory
from invsim.report.saved import write_report
from invsim.study.analysis import PairAnalysis, analyze_pair
from invsim.study.cache import SimulationCache
from invsim.study.cases import Case, format_grid_point
from invsim.study.comparison import decompose_costs
from invsim.study.cost_difference import Verdict
from invsim.study.design import ExperimentDesign
from invsim.study.ledger import build_ledger
from invsim.study.order_planning import OrderPlan
from invsim.study.reference_cases import REFERENCE_POLICIES, get_reference_name
from invsim.study.runtime_estimate import RuntimeEstimate
from invsim.study.scores import Scores
from invsim.study.sweep import Sweep, find_varied_shortage_setting
from invsim.study.trade_off import TradeOff
lazy from invsim.report.charts import PlotAccessor

type Names = str | Iterable[str] | None
"""One name, several, or None for all."""

_MAX_LEDGER_ROWS = 1_000_000
"""The approximate number of ledger rows held in memory while saving."""


class Result:
    """The outcome of a replay. Only `summary` is computed at once. docs/results.md defines every column."""

    def __init__(self, cache: SimulationCache, pair: Sequence[str] | None = None) -> None:
        """`pair` names the two plans of the report; by default they are the best proposal and the reference."""
        self._cache, self._pair, self._design = cache, pair, cache.study.design
        self.summary = cache.evaluation.summary.copy()
        """A row per plan and what-if cell."""

    @cached_property
    def items(self) -> pd.DataFrame:
        """The summary's columns for each item."""
        return self._cache.evaluation.items.copy()

    @cached_property
    def references(self) -> pd.DataFrame:
        """Summary rows for the textbook rule, perfect foresight and never ordering."""
        return self._cache.references.summary.copy()

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """A row per plan and what-if cell, cheapest first, with its cost difference to the cheapest."""
        points = dict.fromkeys(case.grid_point for case in self._design.cases)
        return pd.concat(map(self._cache.get_ranking, points), ignore_index=True).copy()

    @cached_property
    def by_period(self) -> pd.DataFrame:
        """A row per plan, what-if cell and scored period: demand, fill rate, stock and each cost."""
        return self._cache.traces.get_period_table([each.case for each in self._cache.evaluation.cases])

    @cached_property
    def scores(self) -> Scores:
        """Every forecast metric at the scored reviews, with its breakdowns and the model selection."""
        return self._cache.scores.copy()

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self._cache.scores.metrics.copy()

    @cached_property
    def notes(self) -> list[Diagnostic]:
        """What was read, repaired and assumed, and why the results may mislead."""
        return list(self._cache.diagnostics)

    @cached_property
    def analysis(self) -> PairAnalysis:
        """The simulations behind the report. This is for the command line, and is not a public interface."""
        return analyze_pair(self._cache, self._pair)

    @cached_property
    def findings(self) -> Findings:
        """The content of the report."""
        return self._findings.copy()

    @cached_property
    def plot(self) -> PlotAccessor:
        """The report's charts, as matplotlib figures."""
        return PlotAccessor(self._findings.copy())

    def ledger(self, items: Names = None, plans: Names = None, **cell: Any) -> pd.DataFrame:
        """Return closing values for each period, warm-up included, for the named items, plans and what-if cells."""
        ids = self._design.dataset.ids
        names = ids if items is None else [str(name) for name in _convert_to_list(items)]
        indices = pd.Index(ids).get_indexer(names)
        if (indices < 0).any():
            unknown = names[int(indices.argmin())]
            raise InputError(f'There is no item "{unknown}".{format_suggestion(unknown, ids)}')
        cases = [case for plan in self._resolve_plans(plans) for case in self._find_cases(plan, cell)]
        return build_ledger(self._cache.study, cases, np.unique(indices))

    def compare(self, a: str, b: str, **cell: Any) -> Comparison:
        """Return the verdict on plan `a` against plan `b`. With a what-if, keywords name the cell."""
        return Comparison(self._cache, self._find_case(a, cell), self._find_case(b, cell))

    def trade_off(self, plans: Names = None, **cell: Any) -> pd.DataFrame:
        """Return fill rate against stock value, with each plan simulated at lower and higher levels."""
        cases = [self._find_case(plan, cell) for plan in self._resolve_plans(plans)]
        return pd.concat(self._cache.get_curves(cases), ignore_index=True)

    def sweep(self, plans: Names = None, **cell: Any) -> Sweep:
        """Return the plans at the what-if's shortage costs if it varies them, else at multiples of their own."""
        if varied := find_varied_shortage_setting(self._design.scenario):
            cell[varied] = self._design.cases[0].grid_point[varied]
        return self._cache.get_sweep([self._find_case(plan, cell) for plan in self._resolve_plans(plans)])

    def save(self, folder: str | Path | None = None, ledger: bool = False) -> Path:
        """Write the results to the directory `folder`, by default `reports/<name>`, and return it."""
        if "analysis" not in vars(self):
            estimate = RuntimeEstimate(self._design)
            estimate.log_if_long(estimate.report)
        output_directory = resolve_output_directory(self._design.scenario, folder)
        manifest = build_manifest(self._design, self._findings)
        return write_report(output_directory, self._findings, manifest, self._iterate_ledger() if ledger else None)

    def __repr__(self) -> str:
        columns = ["plan", *self._design.scenario.what_if, "fill_rate", "stock_value", "cost_total", "wape"]
        return f"invsim.Result\n{self._cache.evaluation.summary[columns].to_string(index=False, max_rows=20)}"

    def _repr_html_(self) -> str:
        return render_notebook_html(self._findings)

    @cached_property
    def _findings(self) -> Findings:
        return build_findings(self._design, self._cache.evaluation, self._cache.scores, self.analysis)

    def _iterate_ledger(self) -> Iterator[pd.DataFrame]:
        ids, window = self._design.dataset.ids, self._design.window
        chunk_size = max(_MAX_LEDGER_ROWS // (len(self._design.cases) * (window.stop - window.start)), 1)
        return (self.ledger(ids[first : first + chunk_size]) for first in range(0, len(ids), chunk_size))

    def _resolve_plans(self, plans: Names) -> list[str]:
        return list(
            dict.fromkeys((case.plan for case in self._design.cases) if plans is None else _convert_to_list(plans))
        )

    def _find_cases(self, plan: str, grid_point: dict[str, Any]) -> list[Case]:
        """Return the cases of `plan`, which may be a reference, at the grid points that match `grid_point`."""
        grid, plans = self._design.scenario.what_if, self._resolve_plans(None)
        for name in grid_point.keys() - grid.keys():
            raise InputError(f'"{name}" was not varied in this run.{format_suggestion(name, grid)}')
        values_by_name = {name: _parse_cell_value(name, value, grid[name]) for name, value in grid_point.items()}
        requested = dict(format_grid_point(values_by_name))
        if plan not in plans and plan not in (get_reference_name(name, self._design) for name in REFERENCE_POLICIES):
            suggestion = format_suggestion(str(plan), plans)
            raise InputError(f'There is no plan "{plan}". The plans are {format_name_list(plans, 10)}.{suggestion}')
        cases = (each.case for each in self._cache.get_evaluation(plan).cases)
        if matches := [case for case in cases if case.plan == plan and requested.items() <= case.grid_point.items()]:
            return matches
        values = {name: [format_grid_point({name: value})[name] for value in grid[name]] for name in requested}
        raise InputError(f"No what-if cell has {requested}. The values that were run are {values}.")

    def _find_case(self, plan: str, grid_point: dict[str, Any]) -> Case:
        case, *others = self._find_cases(plan, grid_point)
        if others:
            example = ", ".join(f"{name}={value!r}" for name, value in case.grid_point.items())
            raise InputError(f"This run has several what-if cells. Name one with keywords, such as {example}.")
        return case


class Comparison:
    """Plan `a` against plan `b`, as in docs/comparing.md. Differences are a - b, so a negative one favours `a`."""

    def __init__(self, cache: SimulationCache, a: Case, b: Case) -> None:
        self._cache, self._costs = cache, (costs := cache.get_comparison(a, b))
        self.a, self.b, self.cell = a.plan, b.plan, dict(a.grid_point)
        self.cost_difference, self.low, self.high = costs.cost_difference, costs.low, costs.high
        self.winner, self.reason = costs.winner, costs.reason
        self.probability, self.detectable = costs.probability, costs.detectable
        self.more_cutoffs, self.more_items = costs.more_cutoffs, costs.more_items
        self.without_largest, self.second_opening = costs.without_largest, costs.second_opening
        self.summary, self.items, self.sources = costs.summary.copy(), costs.items.copy(), costs.sources.copy()

    @property
    def fill_rate(self) -> float:
        """The fill rate at which stock is compared: that of `b`, or the nearest that both curves reach."""
        return self._trade_off.fill_rate

    @property
    def stock_a(self) -> float:
        """The stock value at which `a` reaches `fill_rate`."""
        return self._trade_off.stock_values[0]

    @property
    def stock_b(self) -> float:
        return self._trade_off.stock_values[1]

    @property
    def curves(self) -> pd.DataFrame:
        """Fill rate against stock value, for both plans."""
        return self._trade_off.curves

    @cached_property
    def sweep(self) -> Sweep:
        """Both plans at other shortage costs."""
        return self._cache.get_sweep(self._costs.cases)

    @property
    def break_even(self) -> list[float]:
        """The cost ratios at which the cheaper plan changes."""
        return self.sweep.break_even(self.a, self.b)

    @cached_property
    def cost_causes(self) -> pd.DataFrame:
        """Each plan's cost, split into forecast error, lot rules, late supply and the unavoidable rest."""
        return decompose_costs(self._cache.study, self._costs)

    @property
    def by_uncertainty(self) -> dict[str, Verdict]:
        """The verdict under `uncertainty` "model" and "errors", where that would change how a plan orders."""
        return dict(self._cache.get_uncertainty_verdicts(self._costs))

    @property
    def notes(self) -> list[Diagnostic]:
        """The reasons to doubt this verdict. `result.notes` has those on the run as a whole."""
        return list(diagnose_verdict(self._costs, self.by_uncertainty))

    @cached_property
    def result(self) -> Result:
        """The whole run, with a report on these two plans."""
        return Result(self._cache, (self.a, self.b))

    def save(self, folder: str | Path | None = None, ledger: bool = False) -> Path:
        """Write the results to the directory `folder`, by default `reports/<name>-compare`, and return it."""
        return self.result.save(resolve_output_directory(self._cache.study.design.scenario, folder, "compare"), ledger)

    @cached_property
    def _trade_off(self) -> TradeOff:
        return self._cache.get_trade_off(self._costs)

    def __repr__(self) -> str:
        return (
            f"Comparison({self.a!r} - {self.b!r}: cost_difference={self.cost_difference:,.2f}, low={self.low:,.2f}, "
            f"high={self.high:,.2f}, winner={self.winner!r}, probability={self.probability:.2f}, "
            f"reason={self.reason!r})"
        ) + "".join(f"\n{note.text}" for note in self.notes)


class OrderList:
    """Today's orders under one plan. docs/ordering.md defines the columns."""

    def __init__(self, design: ExperimentDesign, orders: OrderPlan) -> None:
        self._design, self._findings = design, build_order_findings(design, orders)
        self.plan, self.notes, self.findings = orders.plan, list(orders.diagnostics), self._findings.copy()
        self.items, self.lines, self.suppliers = orders.items.copy(), orders.lines.copy(), orders.suppliers.copy()

    def save(self, folder: str | Path | None = None) -> Path:
        """Write the orders to the directory `folder`, by default `reports/<name>-order`, and return it."""
        output_directory = resolve_output_directory(self._design.scenario, folder, "order")
        return write_report(output_directory, self._findings, build_manifest(self._design, self._findings))

    def __repr__(self) -> str:
        return f"invsim.OrderList: {self._findings.finding}"


def _parse_cell_value(name: str, value: Any, grid_values: list[Any]) -> Any:
    """Parse `value` of the what-if setting `name`. A forecaster or a rule may be given as the object or by its name."""
    if name in ("model", "rule"):
        for entry in grid_values:
            if format_grid_point({name: entry})[name] == value or is_same_entry(get_value(entry), value):
                return entry
    return parse_override(name, value, "The cell")


def _convert_to_list(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
