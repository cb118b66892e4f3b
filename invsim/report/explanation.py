"""Why one plan costs more than another. A forecast metric is named only if it fits the cost that was lost."""

from collections.abc import Iterator

import pandas as pd

from invsim.report.formatting import MoneyFormat, format_percent
from invsim.study.comparison import CostComparison

_COMPONENT_NAMES = frozendict(
    cost_shortage="shortages", cost_holding="holding", cost_ordering="ordering", cost_waste="waste"
)
_MIN_COMPONENT_SHARE = 0.01
_MIN_BIAS_GAP = 0.02
_MIN_ERROR_RATIO = 1.02
_MIN_WAPE_GAP = 0.001


def describe_components(comparison: CostComparison, money: MoneyFormat) -> list[str]:
    """Return a sentence on what the costlier plan pays more and less for, or none without a comparable difference."""
    if not (comparison.has_same_rates and comparison.cost_difference):
        return []
    cheaper, costlier = _sort_by_cost(comparison)
    gaps = _subtract_components(costlier, cheaper)
    gaps = gaps[gaps.abs() >= _MIN_COMPONENT_SHARE * gaps.abs().max()]
    parts = [
        f"{money(abs(gap))} {'more' if gap > 0 else 'less'} for {_COMPONENT_NAMES[name]}" for name, gap in gaps.items()
    ]
    return [f"{costlier['plan']} pays {', '.join(parts[:-1])}{' and ' * bool(parts[1:])}{parts[-1]}."]


def has_accuracy_conflict(comparison: CostComparison) -> bool:
    """Return whether two forecasts are compared, and the one with the better WAPE costs more."""
    cheaper, costlier = _sort_by_cost(comparison)
    return _compares_forecasts(comparison) and bool(costlier["wape"] <= cheaper["wape"] - _MIN_WAPE_GAP)


def format_wapes(comparison: CostComparison) -> str:
    return "({} against {})".format(*map(format_percent, sorted(comparison.summary["wape"])))


def describe_accuracy(comparison: CostComparison) -> list[str]:
    """Return a sentence on whether WAPE ranks the two models as cost does, or none if that is undefined."""
    if not _compares_forecasts(comparison):
        return []
    if not has_accuracy_conflict(comparison):
        return [f"WAPE does not contradict the costs {format_wapes(comparison)}."]
    cheaper, costlier = _sort_by_cost(comparison)
    component = str(_subtract_components(costlier, cheaper).index[0])
    cause = "; ".join(_find_causes(costlier, cheaper, component))
    cause = cause or "bias, error on the total and tail do not explain that, so see which items it comes from"
    outcome = "costs more" if comparison.winner else "comes out dearer, perhaps by chance"
    subject = f"{costlier['plan']} has the better WAPE {format_wapes(comparison)}"
    return [f"{subject} but {outcome}, mainly for {_COMPONENT_NAMES[component]}: {cause}."]


def _compares_forecasts(comparison: CostComparison) -> bool:
    """Under different rules or supplier terms, a cost difference says little about the forecasts."""
    a, b = comparison.cases
    is_comparable = comparison.has_same_rates and comparison.cost_difference != 0 and not comparison.unequal_terms
    has_errors = bool(comparison.summary["wape"].notna().all())
    return is_comparable and has_errors and a.model != b.model and a.has_same_rule(b)


def _find_causes(costlier: pd.Series, cheaper: pd.Series, component: str) -> Iterator[str]:
    """Yield the forecast faults that lead to a higher cost for `component`."""
    bias, is_shortage = costlier["bias_share"], component == "cost_shortage"
    is_surplus = component in ("cost_holding", "cost_waste")
    is_overstocked = is_surplus and costlier["cost_shortage"] <= cheaper["cost_shortage"]
    if abs(bias) > abs(cheaper["bias_share"]) + _MIN_BIAS_GAP and (is_shortage if bias < 0 else is_overstocked):
        biases = f"{format_percent(bias, signed=True)} against {format_percent(cheaper['bias_share'], signed=True)}"
        yield f"it forecasts too {'low' if bias < 0 else 'high'} (bias {biases})"
    # Larger errors cause either shortages or more safety stock.
    for column, text in (
        ("total_wape", "its error on the total that an order must cover is larger"),
        ("tail_shortfall", "its tail is worse, with larger shortfalls on that total"),
    ):
        if (is_shortage or is_surplus) and costlier[column] > _MIN_ERROR_RATIO * cheaper[column]:
            yield f"{text} ({format_percent(costlier[column])} against {format_percent(cheaper[column])})"


def _sort_by_cost(comparison: CostComparison) -> tuple[pd.Series, pd.Series]:
    rows = comparison.summary.sort_values("cost_total", kind="stable")
    return rows.iloc[0], rows.iloc[1]


def _subtract_components(costlier: pd.Series, cheaper: pd.Series) -> pd.Series:
    """Return the difference in each cost component, in descending order."""
    names = list(_COMPONENT_NAMES)
    return (costlier[names] - cheaper[names]).astype(float).sort_values(ascending=False, kind="stable")
