"""Settings for scoring forecasts and selecting a model."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from invsim.config.types import Names, PositiveSpan, SettingsGroup, define_setting


def _normalize_criteria(value: Any) -> Any:
    """Return a string, list or mapping as a list of "name" or "name=number" entries."""
    if isinstance(value, Mapping):
        return [f"{name}={number}" for name, number in value.items()]
    return [value] if isinstance(value, str) else value


Criteria = Annotated[list[str] | None, BeforeValidator(_normalize_criteria)]


class ScoringSettings(SettingsGroup):
    """Forecast scores"""

    horizon: PositiveSpan | None = define_setting(
        None,
        "Steps ahead that are scored.",
        fallback="each item's protection interval; for invsim score, that of any imported forecasts",
    )
    metrics: Names = define_setting(None, "Forecast metrics to work out.", fallback="all")
    group_by: Names = define_setting(
        None,
        "Item labels by which scores are broken down and added up; demand_class and total are two more.",
        fallback="demand_class, total, and every label with up to 50 values",
    )
    reference: str | None = define_setting(
        None,
        "The forecast that value added is measured against, such as the planner's own.",
        fallback="the best baseline",
    )
    select_by: Criteria = define_setting(
        None,
        'What picks a model on the periods before start: a metric, weights such as wape=2 rmse=1, or "cost".',
        fallback="rmse",
    )
    select_within: Criteria = define_setting(None, "Limits that the picked model must meet, such as bias=5%.")
