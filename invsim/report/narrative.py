"""Sentences that explain a comparison."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from invsim.arrays import compute_ratio
from invsim.diagnostics import Diagnostic, format_count
from invsim.report.explanation import describe_accuracy, describe_components, has_accuracy_conflict
from invsim.report.findings import RunMetadata
from invsim.report.formatting import MoneyFormat, format_number, format_percent, round_significant
from invsim.study.analysis import PairComparison
from invsim.study.comparison import LARGEST_ITEM_COUNT, CostComparison
from invsim.study.cost_difference import MAX_GROWTH, Verdict
from invsim.study.sweep import Sweep

UNCERTAINTY_CHECKS = frozendict(
    model='With quantiles or samples as given (uncertainty "model")',
    errors='With safety stock from past errors alone (uncertainty "errors")',
)
_MIN_FILL_RATE_GAP = 0.005


def has_fill_rate_gap(comparison: PairComparison) -> bool:
    """Return whether either plan's actual fill rate differs materially from the one at which stock is compared."""
    return bool(np.ptp([*comparison.summary["fill_rate"], comparison.trade_off.fill_rate]) >= _MIN_FILL_RATE_GAP)


def find_cheaper_plan(comparison: CostComparison, difference: float) -> tuple[str, int]:
    """Return the plan that `difference` favours, and the sign that converts differences to its savings."""
    return (comparison.a, -1) if difference < 0 else (comparison.b, 1)


def format_chance_caveat(comparison: PairComparison) -> str:
    """Return the sentence that follows one calling a plan cheaper, if the verdict names no winner."""
    return " That may be chance." if comparison.cost_difference and comparison.winner is None else ""


def describe_shortage_cost(sweep: Sweep, cost_ratio: float, money: MoneyFormat) -> tuple[str, str]:
    """Return the median item's shortage and its cost at `cost_ratio`: ("a lost sale", "24% of the item's cost")."""
    is_backorder = sweep.output[0].case.parameters.backorder.mean() > 0.5
    event = f"a {sweep.resolver.dataset.calendar.period} on backorder" if is_backorder else "a lost sale"
    if money.cost_points:
        # A ratio that already has few digits may be one that the user entered.
        multiple = cost_ratio if round_significant(cost_ratio) == cost_ratio else round_significant(cost_ratio, 2)
        return event, f"{format_number(multiple)} times the cost of holding a unit between reviews"
    highest = sweep.table.iloc[sweep.table["cost_ratio"].argmax()]
    scale = float(compute_ratio(cost_ratio, highest["cost_ratio"]))
    if np.isnan(highest["share_of_cost"]):
        return event, f"{money(highest['shortage_cost'] * scale)} a unit"
    return event, f"{format_number(round_significant(100 * highest['share_of_cost'] * scale, 2))}% of the item's cost"


def format_cost_ratio(sweep: Sweep, cost_ratio: float, money: MoneyFormat) -> str:
    return " is worth ".join(describe_shortage_cost(sweep, cost_ratio, money))


def describe_break_even(sweep: Sweep, a: str, b: str, money: MoneyFormat) -> str:
    ratios, difference = sweep.subtract_costs(a, b)
    ratio_range = f"from {format_number(float(ratios.min()))} to {format_number(float(ratios.max()))}"
    if not difference.any():
        return f"{a} and {b} cost the same at every cost ratio {ratio_range}."
    below, above = (a, b) if difference[difference != 0][0] < 0 else (b, a)
    if not (break_even := sweep.break_even(a, b)):
        return f"{below} comes out cheaper than {above} at every cost ratio tried, {ratio_range}."
    first, *others = break_even
    further = f" The order changes again at {', '.join(map(format_number, others))}." if others else ""
    return (
        f"{below} comes out cheaper below a cost ratio of about {format_number(round_significant(first, 2))} "
        f"({format_cost_ratio(sweep, first, money)}), and {above} above it.{further}"
    )


def describe_comparison(comparison: PairComparison, metadata: RunMetadata) -> list[str]:
    """Return the verdict and its explanation, stock at equal fill rate and the break-even.

    The last two come first if the shortage cost is assumed. A winner with the worse WAPE precedes its verdict.
    """
    money, details = metadata.money, [_describe_equal_fill_rate(comparison, metadata)]
    verdict = [_describe_verdict(comparison, money), *describe_certainty(comparison, metadata)]
    verdict += describe_components(comparison, money)
    accuracy = describe_accuracy(comparison)
    verdict = accuracy + verdict if comparison.winner and has_accuracy_conflict(comparison) else verdict + accuracy
    if comparison.sweep:
        break_even = describe_break_even(comparison.sweep, comparison.a, comparison.b, money)
        details.append(break_even + format_chance_caveat(comparison))
    if comparison.is_shortage_cost_assumed:
        return [*details, f"The cost of a shortage was assumed. At that cost: {verdict[0]}", *verdict[1:]]
    return [*verdict, *details]


def describe_certainty(comparison: CostComparison, metadata: RunMetadata) -> list[str]:
    """Without a winner, return how likely the cheaper plan is the better one, and what would settle it."""
    if comparison.winner or not (comparison.has_same_rates and comparison.cost_difference and comparison.has_demand):
        return []
    sentences, total = [], comparison.summary["cost_total"].max()
    if math.isfinite(comparison.detectable):
        cheaper = find_cheaper_plan(comparison, comparison.cost_difference)[0]
        probability = min(max(comparison.probability, 1 - comparison.probability), 0.99)
        share = format_percent(comparison.detectable / total)
        size = f"{metadata.money.format_rounded(comparison.detectable)} ({share})"
        sentences.append(f"The probability that {cheaper} is the cheaper is about {probability:.0%}.")
        sentences.append(f"This replay would detect a difference of {size} four times in five.")
    unit = "cutoff" if comparison.has_imported_forecasts else f"scored {metadata.period}"
    time_count = comparison.more_cutoffs if comparison.has_imported_forecasts else comparison.more_periods
    counts = (time_count, unit), (comparison.more_items, "item")
    amounts = " or ".join(format_count(int(round_significant(n, 2)), f"more {name}") for n, name in counts if n)
    if not math.isfinite(comparison.detectable):
        return [f"A verdict needs about {amounts}."] if amounts else []
    remedy = f"about {amounts} would settle it" if amounts else f"even {MAX_GROWTH} times the data would not settle it"
    return [" ".join([*sentences, f"At the difference seen here, {remedy}."])]


def describe_robustness(comparison: PairComparison, money: MoneyFormat) -> Iterator[str]:
    for condition, verdict in (
        (f"Without the {LARGEST_ITEM_COUNT} items that add most to it", comparison.without_largest),
        ("From a second opening stock", comparison.second_opening),
        *((UNCERTAINTY_CHECKS[method], verdict) for method, verdict in comparison.by_uncertainty.items()),
    ):
        if verdict is None:
            continue
        if verdict.winner == comparison.winner:
            outcome = "the verdict stands" if verdict.winner else "still no clear winner"
        else:
            outcome = (
                f"{verdict.winner} would be clearly the cheaper" if verdict.winner else "there would be no clear winner"
            )
        yield f"{condition}, {_describe_saving(comparison, verdict, money)}: {outcome}."


def diagnose_verdict(comparison: CostComparison, by_uncertainty: Mapping[str, Verdict]) -> Iterator[Diagnostic]:
    """Yield the reasons to doubt the verdict. `by_uncertainty` holds it under other settings of `uncertainty`."""
    winner = comparison.winner
    if winner and comparison.without_largest and comparison.without_largest.winner != winner:
        by_item = comparison.items.set_index("unique_id")["cost_difference"] * np.sign(comparison.cost_difference)
        text = f"Five items make the verdict: without them, {winner} is no longer clearly the cheaper."
        yield Diagnostic("flag", text, tuple(by_item.nlargest(LARGEST_ITEM_COUNT).index), "five_items")
    if winner and comparison.second_opening.winner != winner:
        text = f"The verdict depends on the opening stock: from another, {winner} is no longer clearly the cheaper."
        yield Diagnostic("flag", text, topic="second_opening")
    for method, verdict in by_uncertainty.items():
        if verdict.winner != winner:
            outcome = f"{verdict.winner} is clearly the cheaper" if verdict.winner else "there is no clear winner"
            text = f"The verdict depends on the method. {UNCERTAINTY_CHECKS[method]}, {outcome}."
            yield Diagnostic("flag", text, topic="uncertainty_reversal")
    # A plan with better supplier terms would otherwise appear to be a better way of ordering.
    if names := comparison.unequal_terms:
        text = f"The two plans differ in {' and '.join(names)}, so the result is not due to the way of ordering alone."
        yield Diagnostic("flag", text, topic="unequal_terms")


def _describe_verdict(comparison: PairComparison, money: MoneyFormat) -> str:
    if comparison.winner is None:
        text = f"Cannot tell {comparison.a} from {comparison.b}: {comparison.reason}."
        has_saving = comparison.has_same_rates and comparison.cost_difference
        return f"{text} In this replay {_describe_saving(comparison, comparison, money)}." if has_saving else text
    loser = comparison.b if comparison.winner == comparison.a else comparison.a
    saving, (low, high) = abs(comparison.cost_difference), sorted(map(abs, (comparison.low, comparison.high)))
    share = format_percent(saving / comparison.summary["cost_total"].max())
    interval = f"95% interval {money(low)} to {money(high)}"
    return f"{comparison.winner} costs {money(saving)} less than {loser}, or {share} ({interval})."


def _describe_equal_fill_rate(comparison: PairComparison, metadata: RunMetadata) -> str:
    trade_off, a, b = comparison.trade_off, comparison.a, comparison.b
    if math.isnan(trade_off.fill_rate):
        return f"{a} and {b} reach no fill rate in common."
    stock_a, stock_b = map(metadata.format_stock, trade_off.stock_values)
    text = f"To fill {format_percent(trade_off.fill_rate)} of demand, {a} needs {stock_a} of stock on average"
    text += f" and {b} {stock_b}"
    if comparison.summary["cost_waste"].any():
        text += ", and they write off {} and {}".format(*map(metadata.money, trade_off.waste_costs))
    if has_fill_rate_gap(comparison):
        text += ". As run, they fill {} and {}".format(*map(format_percent, comparison.summary["fill_rate"]))
    return f"{text}."


def _describe_saving(comparison: PairComparison, verdict: Verdict, money: MoneyFormat) -> str:
    """The subject is the cheaper plan, so the amount is never negative."""
    if not verdict.cost_difference:
        return "the plans cost the same"
    cheaper, sign = find_cheaper_plan(comparison, verdict.cost_difference)
    low, high = sorted([sign * verdict.low, sign * verdict.high])
    interval = "" if math.isnan(low) else f" (95% interval {money(low)} to {money(high)})"
    return f"{cheaper} saves {money(sign * verdict.cost_difference)}{interval}"
