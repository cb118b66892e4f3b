"""Settings for the forecasts."""

from typing import Annotated, Any

from pydantic import AfterValidator

from invsim.config.naming import ExpandNames, Named, get_model_name, get_value, is_same_entry
from invsim.config.types import Count, PositiveSpan, SettingsGroup, define_setting


def _validate_unique_names(entries: list[Any] | None) -> list[Any] | None:
    """Reject a name that the user wrote for two models. `assign_unique_names` renames all other duplicates."""
    values_by_name = {entry: entry for entry in entries or () if isinstance(entry, str)}
    for entry in entries or ():
        name, value = get_model_name(entry), get_value(entry)
        if isinstance(entry, Named):
            values_by_name.setdefault(name, value)
        if (isinstance(entry, Named) or name in (entries or ())) and not is_same_entry(values_by_name[name], value):
            raise ValueError(f'two models are named "{name}", so rename one')
    return entries


class ForecastSettings(SettingsGroup):
    """Forecasts"""

    @property
    def model_entries(self) -> list[Any]:
        """Every model in the settings: a name, a forecaster or a `Named`."""
        return list(self.models or ())

    models: Annotated[list[Any] | None, ExpandNames, AfterValidator(_validate_unique_names)] = define_setting(
        None,
        "Built-in models, such as auto, ses(0.3) or mean(ses,sba), and imported columns; each makes a plan. "
        'To name one: {fast = "ses(0.5)"}, or as a flag "fast: ses(0.5)".',
        fallback="the imported ones and the best baseline; else auto, ses and moving_average",
    )
    align_cutoffs: bool = define_setting(
        True, "With imported forecasts, every model is limited to the cutoffs and horizon that those share."
    )
    season_length: Count | None = define_setting(
        None, "Periods in a season, for seasonal models and scales.", fallback="from period; 1 if history is too short"
    )
    training_window: PositiveSpan | None = define_setting(
        None, "Baselines and your own forecaster learn from this much of the latest history.", fallback="all history"
    )
