"""Score a study's forecasts, and select a model on the periods before the start."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from invsim.arrays import FloatArray
from invsim.config.scenario import Scenario
from invsim.errors import InputError
from invsim.forecasting.models.protocols import ForecastModel
from invsim.forecasting.models.registry import fit_point_models
from invsim.metrics.aggregation import ItemGrouping
from invsim.metrics.evaluation import ForecastEvaluator
from invsim.metrics.frames import ScoreFrames
from invsim.metrics.registry import DISTRIBUTION_METRICS, METRICS, RELATIVE_METRICS, validate_names
from invsim.study.cases import Case
from invsim.study.design import ExperimentDesign
from invsim.study.model_selection import COST_METRIC, Selection, SelectionCriteria, select_model
from invsim.study.preparation import PreparedStudy
from invsim.study.score_diagnostics import diagnose_scores
from invsim.study.score_tasks import (
    IssuedForecastModel,
    ScoringTasks,
    build_cutoff_tasks,
    build_review_tasks,
    collect_scored_backtests,
)
from invsim.study.scores import Scores, pivot_overall_metrics
from invsim.study.tuning import compute_validation_costs

_DEMAND_CLASS, _TOTAL = "demand_class", "total"
_MAX_GROUPS = 50
_SCHEDULE_TOPICS = frozenset(
    {"lead_time", "lead_time_span", "review_period", "rounded_lead_time", "rounded_review_period"}
)
_COMPANION_METRICS = frozendict(tracking_signal=("wape", "bias_share"), below=("at_or_below",), at_or_below=("below",))
"""Metrics that are only meaningful, or only displayed, beside others."""


def score_forecasts(study: PreparedStudy, cases: Sequence[Case], first_scored: FloatArray | None = None) -> Scores:
    """Score the forecasts at the scored reviews. `cases` are the tuned ones, and `first_scored` is per item."""
    return _compute_scores(study, cases, *_collect_models(study), build_review_tasks(study.design, first_scored))


def score_without_simulation(study: PreparedStudy) -> Scores:
    """Score imported forecasts at their own cutoffs or, without any, all models at the reviews."""
    design, (models, reference) = study.design, _collect_models(study)
    if backtests := collect_scored_backtests(design.resolver, design.cases):
        models |= {name: IssuedForecastModel(name) for name in models if name in backtests}
    tasks = build_cutoff_tasks(design, backtests) if backtests else build_review_tasks(design, None)
    scores = _compute_scores(study, design.cases, models, reference, tasks)
    irrelevant_topics = {"shortage", *(_SCHEDULE_TOPICS if backtests or design.scenario.horizon else ())}
    return replace(
        scores, notes=[*(each for each in study.diagnostics if each.topic not in irrelevant_topics), *scores.notes]
    )


def _resolve_metrics(scenario: Scenario) -> list[str]:
    requested = validate_names("metrics", scenario.metrics or METRICS)
    return [*requested, *(companion for name in requested for companion in _COMPANION_METRICS.get(name, ()))]


def _collect_models(study: PreparedStudy) -> tuple[dict[str, ForecastModel], str | None]:
    """Return the models to score, and the name of the one that value added is measured against."""
    design, scenario, reference = study.design, study.design.scenario, study.design.scenario.reference
    models = {name: study.models.by_name[name].point_model for name in design.models}
    metrics = {*_resolve_metrics(scenario), *SelectionCriteria.from_settings(scenario).metrics}
    if reference is None and (not models or RELATIVE_METRICS & metrics):
        reference = design.baseline_model
    if reference is not None and reference not in models:
        horizon = int(design.resolver.base.protection.max())
        try:
            model = fit_point_models([reference], design.dataset, scenario, design.window.start, horizon)[0][reference]
        except InputError as error:
            raise InputError(str(error).replace("models:", "reference:", 1)) from None
        models[reference] = model if reference in design.dataset.backtests else design.align_model(model)
    return models, reference


def _compute_scores(
    study: PreparedStudy,
    cases: Sequence[Case],
    models: dict[str, ForecastModel],
    reference: str | None,
    tasks: ScoringTasks,
) -> Scores:
    design, base, metrics = study.design, study.design.resolver.base, _resolve_metrics(study.design.scenario)
    groupings, horizons = dict(_build_groupings(design)), np.unique(tasks.holdout.step_counts).tolist()
    path_models = {
        name: study.models.by_name[name].fit_errors(design.dataset, design.window.start, horizons)
        for name in models
        if name in study.models.by_name and set(metrics) & set(DISTRIBUTION_METRICS)
    }
    evaluator = ForecastEvaluator(
        design.dataset,
        models,
        tasks.holdout,
        metrics,
        reference,
        underage=base.shortage_cost,
        overage=base.holding_cost * base.review_period,
        groupings=groupings,
        path_models=path_models,
    )
    frames = _evaluate(study, evaluator, {name: grouping for name, grouping in groupings.items() if name != _TOTAL})
    scores = Scores(frames.build_metrics("holdout"), frames.build_items(), frames.build_over_time(), reference, [])
    scores = replace(
        scores, selection=_select_model(study, cases, replace(evaluator, task=tasks.validation), scores.overall)
    )
    return replace(scores, notes=list(diagnose_scores(scores, evaluator, design.scenario)))


def _evaluate(study: PreparedStudy, evaluator: ForecastEvaluator, groupings: dict[str, ItemGrouping]) -> ScoreFrames:
    sums = evaluator.compute_sums(partial(study.runner.executor.map_blocks, "Forecast scores"))
    resolver = study.design.resolver
    return ScoreFrames(evaluator, sums, groupings, resolver.base.price if resolver.has_prices else None)


def _select_model(
    study: PreparedStudy, cases: Sequence[Case], evaluator: ForecastEvaluator, holdout: pd.DataFrame
) -> Selection | None:
    scenario, validation = study.design.scenario, None
    criteria = SelectionCriteria.from_settings(scenario)
    is_requested = bool(scenario.select_by or scenario.select_within)
    if len(evaluator.models) < 2 and not is_requested:
        return None
    if len(evaluator.task.origins):
        evaluator = replace(evaluator, requested_metrics=criteria.metrics, groupings={}, path_models={})
        validation = pivot_overall_metrics(_evaluate(study, evaluator, {}).build_metrics("before"))
    if validation is None or validation["rmse"].isna().all():
        if is_requested:
            raise InputError("No forecast that all models made can be scored before the start. Set a later start.")
        return None
    if COST_METRIC in criteria.metrics:
        validation = validation.assign(cost=_compute_model_costs(study, cases))
    return select_model(validation, holdout, criteria)


def _compute_model_costs(study: PreparedStudy, cases: Sequence[Case]) -> pd.Series:
    """Return, by model, the cost before the start of the first case that orders from it."""
    by_model = {case.model: case for case in reversed(cases) if case.ordering_model}
    costs = compute_validation_costs(study, list(by_model.values())) if by_model else None
    if costs is None:
        raise InputError('select_by is "cost", and no plan can be replayed before the start. Set a later start.')
    return pd.Series(costs, index=list(by_model))


def _build_groupings(design: ExperimentDesign) -> Iterator[tuple[str, ItemGrouping]]:
    """Yield the groupings of `group_by`; by default, the attributes with few distinct values."""
    attributes = design.dataset.item_attributes
    requested = design.scenario.group_by
    item_count = len(design.dataset.ids)
    names = [_DEMAND_CLASS, *attributes, _TOTAL]
    if requested is not None:
        by_lowercase = {name.lower(): name for name in names}
        names = [by_lowercase[name] for name in validate_names("group_by", requested, by_lowercase)]
    for name in names:
        if name in attributes:
            grouping = ItemGrouping.from_labels(attributes[name])
            if requested or 1 < len(grouping.names) <= min(_MAX_GROUPS, item_count - 1):
                yield name, grouping
        elif name == _DEMAND_CLASS:
            yield name, ItemGrouping.from_labels(design.demand_classes)
        else:
            yield name, ItemGrouping(np.array([_TOTAL], object), np.zeros(item_count, int))
