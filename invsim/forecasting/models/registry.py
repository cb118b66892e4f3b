"""The built-in model names, and the construction of models from the `models` setting."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from invsim.config.forecast_settings import ForecastSettings
from invsim.config.naming import get_model_name, get_value
from invsim.data.dataset import Dataset
from invsim.diagnostics import Diagnostic, format_count
from invsim.errors import InputError, format_suggestion
from invsim.forecasting.models import baselines, ensembles
from invsim.forecasting.models.adapters import ForecasterAdapter
from invsim.forecasting.models.auto import AutoModel
from invsim.forecasting.models.demand_classification import DEMAND_CLASSES
from invsim.forecasting.models.imported import ImportedModel
from invsim.forecasting.models.new_items import NewItemModel
from invsim.forecasting.models.protocols import ForecastModel
from invsim.forecasting.models.specification import ModelSpecification, split_model_names

BASELINES = ("naive", "seasonal_naive", "moving_average", "ses", "sba", "tsb")
"""The candidates for the best baseline, and the default members of an ensemble."""

_DEFAULT_WINDOWS = frozendict(day=28, week=13, month=6, quarter=4)
_DEFAULT_SES = baselines.SimpleExponentialSmoothing(0.2)


def fit_point_models(
    requested: Sequence[Any], dataset: Dataset, settings: ForecastSettings, start: int, horizon: int
) -> tuple[dict[str, ForecastModel], list[Diagnostic]]:
    """Return the `requested` models by name, and their diagnostics.

    Model selection uses only periods before `start`. A user's forecaster is called for at least `horizon` periods.
    """
    factory = _ModelFactory(dataset, settings, start)
    # The user's models are registered first, so that an ensemble can name them.
    for entry in requested:
        if not isinstance(entry, str):
            factory.register_model(entry, horizon)
    models = {name: factory.get_model(name) for name in map(get_model_name, requested)}
    return models, list(dict.fromkeys(factory.diagnostics))


def is_built_in(name: str) -> bool:
    return ModelSpecification.from_text(name).kind in _BUILDERS


def get_imported_columns(name: str, dataset: Dataset) -> list[str]:
    """Return the imported models that model `name` depends on: itself, or the members of an ensemble."""
    if name in dataset.backtests:
        return [name]
    spec = ModelSpecification.from_text(name)
    members = spec.arguments if spec.kind in _ENSEMBLE_BUILDERS else ()
    return [column for member in members for column in get_imported_columns(member, dataset)]


def get_season_length(dataset: Dataset, settings: ForecastSettings, start: int) -> int:
    """Return the season length for scaled errors, or 1 unless more than a full season precedes `start`."""
    season_length = settings.season_length or dataset.calendar.season_length
    return season_length if start > season_length else 1


class _ModelFactory:
    def __init__(self, dataset: Dataset, settings: ForecastSettings, start: int) -> None:
        self.dataset, self.settings, self.start = dataset, settings, start
        self.default_window, window = _DEFAULT_WINDOWS[dataset.calendar.period], settings.training_window
        self.training_window = None if window is None else dataset.calendar.to_whole_periods(window)
        self.diagnostics: list[Diagnostic] = []
        closed_days = dataset.calendar.closed_day_offsets
        self.models: dict[str, ForecastModel] = {name: ImportedModel(name, closed_days) for name in dataset.backtests}
        self.aliases: dict[str, str] = {}
        """The specifications that the user named, until they are built."""

    def register_model(self, entry: Any, horizon: int) -> None:
        name, value = get_model_name(entry), get_value(entry)
        if name in self.dataset.backtests:
            raise InputError(f'models: "{name}" is also the name of an imported column. Rename the model.')
        if isinstance(value, str):
            self.aliases[name] = value
            return
        if isinstance(value, type) or not callable(forecast := getattr(value, "forecast", value)):
            expected = "a model name, a function of (past, horizon), or an object with such a `forecast` method"
            raise InputError(f"models: invalid entry {value!r}; expected {expected}.")
        self.models[name] = ForecasterAdapter(name, forecast, self.dataset, horizon, self.training_window)

    def get_model(self, name: str) -> ForecastModel:
        """Return the model called `name`, building it on first use."""
        if name not in self.models:
            self._validate_specification(spec := ModelSpecification.from_text(self.aliases.pop(name, name)))
            model = _BUILDERS[spec.kind](self, spec)
            if self.training_window and spec.kind in _BASELINE_BUILDERS:
                model = baselines.RollingWindowModel(model, self.training_window)
            self.models[name] = model
        return self.models[name]

    def _validate_specification(self, spec: ModelSpecification) -> None:
        choices, names = [*self.dataset.backtests, *_BUILDERS], split_model_names(spec.text)
        if ("," in spec.kind or names[1:]) and any(name in choices or is_built_in(name) for name in names):
            example = f"--models {' '.join(names)}"
            raise spec.build_error(f"separate names with spaces, as {example}, or list them in a scenario file")
        if spec.text == "current":
            repair = 'define your current policy as --plan "current: rule=min_max" or as [plans.current] in a scenario'
            raise spec.build_error(f"no plan has this name, so {repair}")
        if spec.kind not in _BUILDERS:
            suggestion = format_suggestion(spec.text.partition("(")[0], choices)
            raise InputError(f'models: there is no model "{spec.text}".{suggestion} Choose from {", ".join(choices)}.')
        if spec.kind in ("auto", "naive", "drift"):
            spec.validate_argument_count(defaults=())

    def build_seasonal_naive(self, spec: ModelSpecification) -> ForecastModel:
        length = spec.parse_periods(self.settings.season_length or self.dataset.calendar.season_length)
        period_count = min(self.start, self.training_window or self.start)
        is_new = self.dataset.has_sold_before(self.start) & ~self.dataset.has_sold_before(self.start - length + 1)
        if period_count < length:
            ids, cause = (), f"{format_count(period_count, 'period')} to learn from, and a season is {length}"
        else:
            ids = tuple(self.dataset.ids[is_new])
            cause = f"less than a season of {length} for {format_count(len(ids), 'item')}"
        if period_count < length or ids:
            effect = "Where it has not seen the same point of the season, it repeats the latest period."
            self.diagnostics.append(Diagnostic("method", f"{spec.text} has {cause}. {effect}", ids, "short_season"))
        return baselines.SeasonalNaive(length)

    def build_auto(self, spec: ModelSpecification) -> ForecastModel:
        model = AutoModel.fit(self.dataset, self.settings.season_length)
        self.diagnostics.append(Diagnostic("method", model.describe_seasonality(self.start), topic="auto_model"))
        return model

    def build_analogues(self, spec: ModelSpecification) -> ForecastModel:
        return NewItemModel.fit(self.dataset, spec.parse_periods(self.default_window), _DEFAULT_SES)

    def get_members(self, names: Sequence[str]) -> list[ForecastModel]:
        return [self.get_model(name) for name in names or BASELINES]

    def build_mean(self, spec: ModelSpecification) -> ForecastModel:
        return ensembles.WeightedEnsemble.with_equal_weights(self.get_members(spec.arguments), len(self.dataset.ids))

    def build_weighted(self, spec: ModelSpecification) -> ForecastModel:
        return self._fit_ensemble(spec, spec.arguments or BASELINES, ensembles.compute_inverse_error_weights)

    def build_best(self, spec: ModelSpecification) -> ForecastModel:
        has_count = bool(spec.arguments) and spec.arguments[0].isdecimal()
        count, names = int(spec.arguments[0]) if has_count else 1, spec.arguments[has_count:] or BASELINES
        if not 1 <= count <= len(names):
            raise spec.build_error(f"expected a count from 1 to {len(names)}, the number of members")
        return self._fit_ensemble(spec, names, partial(ensembles.compute_top_k_weights, k=count))

    def _fit_ensemble(
        self, spec: ModelSpecification, names: Sequence[str], weighting: ensembles.Weighting
    ) -> ForecastModel:
        members, by_class = self.get_members(names), spec.kind.endswith("_by_class")
        model = ensembles.WeightedEnsemble.fit(members, self.dataset, self.start, weighting, by_class)
        if model is None:
            text = f"{spec.text} has no errors before the start to tell its members apart, so it takes their mean."
            self.diagnostics.append(Diagnostic("flag", text, topic="ensemble_without_record"))
            return ensembles.WeightedEnsemble.with_equal_weights(members, len(self.dataset.ids))
        shares = [", ".join(f"{w:.0%} {n}" for n, w in zip(names, row, strict=True) if w) for row in model.weights.T]
        class_shares = (f"{DEMAND_CLASSES[index]}: {shares[index]}" for index in np.unique(model.item_class))
        text = f"From errors before the start, {spec.text} is {'; '.join(class_shares) if by_class else shares[0]}."
        self.diagnostics.append(Diagnostic("method", text, topic="ensemble"))
        return model


type _Builders = frozendict[str, Callable[[_ModelFactory, ModelSpecification], ForecastModel]]

_BASELINE_BUILDERS: _Builders = frozendict(
    naive=lambda *_: baselines.SimpleExponentialSmoothing(1),
    seasonal_naive=_ModelFactory.build_seasonal_naive,
    moving_average=lambda factory, spec: baselines.MovingAverage(spec.parse_periods(factory.default_window)),
    moving_median=lambda factory, spec: baselines.MovingMedian(spec.parse_periods(factory.default_window)),
    drift=lambda *_: baselines.Drift(),
    ses=lambda _, spec: baselines.SimpleExponentialSmoothing(*spec.parse_rates(_DEFAULT_SES.alpha)),
    croston=lambda _, spec: baselines.Croston(spec.parse_rates(0.1)[0]),
    sba=lambda _, spec: baselines.Croston(spec.parse_rates(0.1)[0], is_debiased=True),
    tsb=lambda _, spec: baselines.TeunterSyntetosBabai(*spec.parse_rates(0.2, 0.3)),
)
_ENSEMBLE_BUILDERS: _Builders = frozendict(
    mean=_ModelFactory.build_mean,
    median=lambda factory, spec: ensembles.MedianEnsemble(factory.get_members(spec.arguments)),
    weighted=_ModelFactory.build_weighted,
    weighted_by_class=_ModelFactory.build_weighted,
    best=_ModelFactory.build_best,
    best_by_class=_ModelFactory.build_best,
)
_BUILDERS: _Builders = frozendict(
    auto=_ModelFactory.build_auto, **_BASELINE_BUILDERS, analogues=_ModelFactory.build_analogues, **_ENSEMBLE_BUILDERS
)
