"""The finding in one sentence: change, keep or cannot tell, and what would reverse it."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from invsim.config.scenario import Scenario
from invsim.diagnostics import format_count
from invsim.policies.perfect_foresight import PerfectForesightPolicy
from invsim.report.explanation import format_wapes, has_accuracy_conflict
from invsim.report.findings import RunMetadata, Stance
from invsim.report.formatting import format_percent
from invsim.report.narrative import describe_shortage_cost, format_chance_caveat, has_fill_rate_gap
from invsim.study.analysis import PairComparison
from invsim.study.cases import CURRENT_PLAN, Case, format_grid_point
from invsim.study.multiplier_search import is_target_met
from invsim.study.pair_selection import PlanPair


@dataclass(frozen=True)
class Recommendation:
    pair: PlanPair
    comparison: PairComparison
    metadata: RunMetadata
    scored_period_count: int

    @property
    def stance(self) -> Stance:
        if self._is_required_for_target:
            return "change"
        if self.comparison.winner is None or not self.comparison.has_demand or self._uses_foresight:
            return "cannot tell"
        return "change" if self.comparison.winner == self.comparison.a else "keep"

    @property
    def sentence(self) -> str:
        comparison, (proposal, reference) = self.comparison, self.names
        amount = self.metadata.money.format_rounded(abs(comparison.cost_difference))
        duration = format_count(self.scored_period_count, self.metadata.period)
        cost = f", and cost {amount} {'less' if comparison.cost_difference < 0 else 'more'} over {duration}"
        if not comparison.has_demand:
            text = "cannot tell: there is no demand in the scored periods"
        elif self._uses_foresight:
            text = (
                f"cannot tell what to change, as no buyer knows demand in advance; {self._describe_service(proposal)}"
            )
        elif self._is_required_for_target:
            text = f"for a fill rate of {format_percent(self._target)}, {self._describe_action()}: "
            text += self._describe_service("it") + (cost if comparison.has_same_rates else "")
        elif not comparison.has_same_rates:
            text = f"cannot tell {proposal} from {reference} by cost, as they are charged at different rates"
            text += f"; {self._describe_service(proposal)}"
        elif comparison.is_shortage_cost_assumed and comparison.cost_difference:
            text = self._describe_under_assumed_cost()
        elif self.stance == "cannot tell":
            text = f"cannot tell whether {proposal} buys better than {reference}: {comparison.reason}"
            text += f"; in this replay {self._describe_cheaper_plan()}" if comparison.break_even else ""
        else:
            subject, cheaper = ("it", "it") if self.stance == "change" else (proposal, reference)
            text = f"{self._describe_action()}: {self._describe_service(subject)}{cost}"
            text += (
                f"; {cheaper} stays the cheaper{self._describe_reversal()}" if comparison.has_informative_sweep else ""
            )
        if self.stance != "cannot tell" and comparison.winner and has_accuracy_conflict(comparison):
            loser = self.names[comparison.cost_difference < 0]
            text = f"the better WAPE {format_wapes(comparison)} belongs to {loser}, which costs more; {text}"
        if self.pair.grid_point:
            text = f"with {describe_settings(self.pair.grid_point)}, {text}"
        return f"{text[0].upper()}{text[1:]}."

    @property
    def break_even_sentence(self) -> str:
        if not self.comparison.cost_difference and not self.comparison.break_even:
            return "The two plans cost the same as they stand."
        text = f"{self._describe_cheaper_plan()}.{format_chance_caveat(self.comparison)}"
        return text[0].upper() + text[1:]

    @property
    def names(self) -> list[str]:
        """The proposal and the reference, as they are called within a sentence."""
        special = {self.pair.textbook_name: "the textbook rule", CURRENT_PLAN: "the current plan"}
        return [special.get(case.plan, f'"{case.plan}"') for case in self.comparison.cases]

    @property
    def titles(self) -> list[str]:
        """The proposal and the reference, as they are called in a heading."""
        special = {self.pair.textbook_name: "Textbook rule", CURRENT_PLAN: "Current"}
        return [special.get(case.plan, case.plan) for case in self.comparison.cases]

    @property
    def cost_ratio(self) -> float:
        """The sweep's ratio that is closest to the proposal's own."""
        assert self.comparison.sweep
        table, shortage_cost = self.comparison.sweep.table, np.median(self.pair.proposal.case.parameters.shortage_cost)
        return float(table["cost_ratio"][(table["shortage_cost"] - shortage_cost).abs().idxmin()])

    def describe_plans(self, scenario: Scenario) -> Iterator[str]:
        """Yield what each plan does, and how the proposal was selected if there were several candidates."""
        for case, name in zip(self.comparison.cases, self.names, strict=True):
            yield self._describe_plan(case, name, scenario.plans.get(case.plan, {}))
        if self.pair.candidate_count > 1:
            reason = "it is listed first, and there is too little earlier history to choose on"
            reason = "it cost least in a replay of earlier periods" if self.pair.is_selected_by_cost else reason
            candidates = format_count(self.pair.candidate_count, "candidate")
            yield f'Of {candidates}, "{self.comparison.a}" is proposed because {reason}. Hindsight played no part.'

    @property
    def _target(self) -> float:
        return self.pair.proposal.case.target_fill_rate or 0.0

    @property
    def _is_required_for_target(self) -> bool:
        """A `target_fill_rate` states that service takes priority over cost."""
        proposal, reference = self.comparison.summary["fill_rate"]
        is_missed = self._target > 0 and not is_target_met(self._target, reference)
        return is_missed and proposal > reference and not self._uses_foresight

    @property
    def _uses_foresight(self) -> bool:
        return any(case.policy is PerfectForesightPolicy for case in self.comparison.cases)

    def _describe_plan(self, case: Case, name: str, overrides: Mapping[str, object]) -> str:
        if case.plan == self.pair.textbook_name:
            return f'The textbook rule orders up to the best baseline forecast ("{case.model}") plus a safety stock.'
        settings = format_grid_point({key: value for key, value in overrides.items() if key not in ("model", "rule")})
        subject = "The current plan" if case.plan == CURRENT_PLAN else f"The plan {name}"
        behavior = case.policy.description.format(model=f'"{case.model}"')
        return f"{subject} {behavior}{', with ' * bool(settings)}{describe_settings(settings)}."

    def _describe_action(self) -> str:
        (proposal, reference), is_current = self.names, self.comparison.b == CURRENT_PLAN
        action = f"change to {proposal}" if self.stance == "change" else f"keep {reference if is_current else 'it'}"
        return action if is_current else f"if you order by {reference}, {action}"

    def _describe_service(self, subject: str) -> str:
        proposal, reference = self.comparison.summary.to_dict("records")
        new, old = format_percent(proposal["fill_rate"]), format_percent(reference["fill_rate"])
        direction = "up" if proposal["fill_rate"] > reference["fill_rate"] else "down"
        fill_rate = f"the same {new} of demand" if new == old else f"{new} of demand, {direction} from {old},"
        change = proposal["stock_value"] - reference["stock_value"]
        stock = f"{self.metadata.format_rounded_stock(abs(change))} {'more' if change > 0 else 'less'}"
        return f"{subject} would have filled {fill_rate} with {stock if change else 'the same'} stock"

    def _describe_under_assumed_cost(self) -> str:
        """Lead with stock at equal fill rate, which does not depend on the assumed shortage cost."""
        comparison, trade_off, (proposal, reference) = self.comparison, self.comparison.trade_off, self.names
        text = self._describe_service(proposal)
        if not math.isnan(trade_off.fill_rate):
            new_stock, old_stock = map(self.metadata.format_rounded_stock, trade_off.stock_values)
            text = f"to fill {format_percent(trade_off.fill_rate)} of demand, {proposal} needs a stock of {new_stock}"
            text += f" against {old_stock} for {reference}"
        text += f"; {self._describe_cheaper_plan()}"
        if self.stance == "cannot tell":
            text += ", but the replay cannot tell that from chance"
        else:
            text += f", so{' at the assumed cost,' if comparison.break_even else ''} {self._describe_action()}"
        if not has_fill_rate_gap(comparison):
            return text
        # Without the actual fill rates, a buyer would expect the one at which stock is compared.
        new, old = comparison.summary["fill_rate"]
        if self.stance == "change" and new < old:
            return f"{text}, though as run it fills only {format_percent(new)}, down from {format_percent(old)}"
        return f"{text}; as run, {proposal} fills {format_percent(new)} against {format_percent(old)}"

    def _describe_cheaper_plan(self) -> str:
        return f"{self.names[self.comparison.cost_difference >= 0]} comes out cheaper{self._describe_reversal()}"

    def _describe_reversal(self) -> str:
        """Return a clause with the nearest break-even on each side of `cost_ratio`."""
        sweep, ratios = self.comparison.sweep, self.comparison.break_even
        if sweep is None or not self.comparison.has_informative_sweep:
            return ""
        event = describe_shortage_cost(sweep, self.cost_ratio, self.metadata.money)[0]

        def format_cost(ratio: float) -> str:
            return describe_shortage_cost(sweep, ratio, self.metadata.money)[1]

        if not ratios:
            lowest, highest = map(format_cost, sweep.table["cost_ratio"].agg(["min", "max"]))
            return f" whether {event} is worth {_join_amounts(lowest, highest)}"
        limits = [f"less than {format_cost(ratio)}" for ratio in ratios if ratio < self.cost_ratio][-1:]
        limits += [f"more than {format_cost(ratio)}" for ratio in ratios if ratio >= self.cost_ratio][:1]
        return f" unless {event} is worth {_join_amounts(*limits) if limits[1:] else limits[0]}"


def describe_settings(settings: Mapping[str, object]) -> str:
    """Return `settings` as a phrase.

    >>> describe_settings({"lead_time": "+1 week", "cost_ratio": 5.0})
    'lead time +1 week and cost ratio 5'
    """
    values = {name: f"{value:.10g}" if isinstance(value, float) else value for name, value in settings.items()}
    values |= {name: "on" if value else "off" for name, value in settings.items() if isinstance(value, bool)}
    return " and ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items())


def _join_amounts(first: str, second: str) -> str:
    """Join two amounts with "or", stating their common unit once.

    >>> _join_amounts("2% of the item's cost", "40% of the item's cost"), _join_amounts("EUR 1", "EUR 5")
    ("2% or 40% of the item's cost", 'EUR 1 or EUR 5')
    """
    return f"{first.removesuffix(re.sub(r'.*\d%?', '', second))} or {second}"
