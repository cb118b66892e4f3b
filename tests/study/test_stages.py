"""Contracts between the stages: immutable values, fitting before simulation, and a report that does not simulate."""

from dataclasses import FrozenInstanceError, fields, is_dataclass
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import invsim
from invsim.forecasting.distributions.variance import PooledVariance, VarianceFitter
from invsim.forecasting.fitting import FittedModel
from invsim.report.builder import build_findings
from invsim.report.output import RESULT_FILES, build_manifest
from invsim.report.saved import write_report
from invsim.simulation.engine import Simulation
from invsim.study.analysis import analyze_pair
from invsim.study.cache import SimulationCache
from invsim.study.evaluation import evaluate_cases
from invsim.study.simulation import simulate_cases
from invsim.study.traces import TraceCache
from invsim.study.tuning import tune_cases
from tests import tables
from tests.study.helpers import FIRST_MONDAY, build_daily_demand, prepare_study

SALES = tables.generate_sales(1)
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAY_COUNT, ITEM_COUNT = 120, 4


class ForbiddenCallError(Exception):
    pass


def raise_forbidden_call(*_, **__):
    raise ForbiddenCallError


@pytest.fixture(scope="module")
def stages():
    """The value of each stage, for a run with a what-if, item columns and replications."""
    items = tables.build_items(price=np.arange(12) + 2, supplier=["A", "B"] * 6)
    settings = {"items": items, "lead_time": 2, "lead_time_sd": 0.5, "replications": 2, "what_if": {"moq": [0, 5]}}
    study = prepare_study(tables.build_demand(SALES), models=["ses", "naive"], **settings)
    tuning = tune_cases(study, study.design.cases)
    output = simulate_cases(study, tuning.cases)
    cache = SimulationCache(TraceCache(study), tuning, evaluate_cases(study, output))
    analysis = analyze_pair(cache, ["ses", "naive"])
    return SimpleNamespace(
        study=study,
        design=study.design,
        model=study.models.by_name["ses"],
        tuning=tuning,
        simulated=output[0],
        evaluation=cache.evaluation,
        evaluated=cache.evaluation.cases[0],
        scores=cache.scores,
        analysis=analysis,
        findings=build_findings(study.design, cache.evaluation, cache.scores, analysis),
    )


def iterate_arrays(value):
    """Yield every array in nested dataclasses, tuples and dictionaries."""
    if isinstance(value, np.ndarray):
        yield value
    elif is_dataclass(value) and not isinstance(value, type):
        yield from iterate_arrays(tuple(getattr(value, field.name) for field in fields(value)))
    elif isinstance(value, tuple | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from iterate_arrays(member)


@pytest.mark.parametrize(
    "path",
    [
        "design.dataset",
        "design",
        "design.conditions",
        "design.window",
        "study.models",
        "model",
        "study",
        "tuning",
        "simulated",
        "simulated.case",
        "simulated.case.parameters",
        "simulated.record",
        "evaluation",
        "evaluated",
        "scores",
        "analysis",
        "analysis.comparison",
        "findings",
    ],
)
def test_stage_value_is_frozen(stages, path):
    value = attrgetter(path)(stages)
    for field in fields(value):
        with pytest.raises(FrozenInstanceError):
            setattr(value, field.name, getattr(value, field.name))


def test_scenario_is_frozen(stages):
    with pytest.raises(ValueError, match="frozen"):
        stages.design.scenario.seed = stages.design.scenario.seed


@pytest.mark.parametrize(
    "path",
    [
        "design.dataset.ids",
        "design.dataset.item_parameters",
        "design.dataset.item_attributes",
        "design.resolver.base",
        "design.cases",
        "tuning.cases",
        "simulated.record",
        "design.conditions",
        "design.demand_classes",
        "evaluated.late_supply_cost",
        "evaluated.error_sums",
    ],
)
def test_per_item_arrays_are_read_only(stages, path):
    assert {array.flags.writeable for array in iterate_arrays(attrgetter(path)(stages))} == {False}


def test_record_of_single_replication_is_read_only():
    study = prepare_study(tables.build_demand(SALES), rule="min_max", order_up_to=9)
    assert {array.flags.writeable for array in iterate_arrays(simulate_cases(study, study.design.cases))} == {False}


@pytest.mark.slow
def test_report_stage_starts_no_simulation(stages, monkeypatch, tmp_path):
    monkeypatch.setattr(Simulation, "__init__", raise_forbidden_call)
    findings = build_findings(stages.design, stages.evaluation, stages.scores, stages.analysis)
    write_report(tmp_path / "report", findings, build_manifest(stages.design, findings))
    assert {"curves", "sweep", "timelines", "cost_causes"} <= findings.tables.keys()
    assert set(RESULT_FILES) <= {path.name for path in (tmp_path / "report").iterdir()}
    # The patch does intercept simulations.
    with pytest.raises(ForbiddenCallError):
        simulate_cases(stages.study, stages.tuning.cases)


@pytest.mark.parametrize(
    "settings",
    [
        {"models": ["ses", "naive"], "what_if": {"lead_time": [1, 5], "rule": ["paths", "newsvendor", "normal"]}},
        {"models": ["ses"], "supplier_closed": "25..30 45..48", "lead_time": 2, "lead_time_sd": 1},
        {"forecasts": tables.build_forecasts(2, m=SALES).eval("low = 0.5 * m").rename(columns={"low": "m-lo-80"})},
    ],
    ids=["grid", "closures", "imported_quantiles"],
)
def test_tuning_and_simulation_fit_no_error_model(settings, monkeypatch):
    study = prepare_study(tables.build_demand(SALES), **settings)
    monkeypatch.setattr(FittedModel, "fit_errors", raise_forbidden_call)
    monkeypatch.setattr(VarianceFitter, "__init__", raise_forbidden_call)
    output = simulate_cases(study, tune_cases(study, study.design.cases).cases)
    assert all(simulated.record.counters.ordered_units.any() for simulated in output)
    # The patches do intercept fitting.
    with pytest.raises(ForbiddenCallError):
        prepare_study(tables.build_demand(SALES), **settings)


def draw_calendar_settings(random):
    """Return settings with random lead times, order days (weekdays or dates) and closures for each item."""

    def format_date(day):
        return str((FIRST_MONDAY + pd.Timedelta(days=int(day))).date())

    def draw_weekdays(max_count):
        return " ".join(random.choice(WEEKDAYS, random.integers(1, max_count + 1), replace=False))

    def draw_dates():
        # Dates that begin late make tuning fall back on their mean gap.
        return " ".join(map(format_date, random.choice([0, 70]) + random.integers(1, 20, 12).cumsum()))

    def draw_closure():
        first = random.integers(DAY_COUNT + 10)
        return f"{format_date(first)}..{format_date(first + random.integers(30))}"

    items = tables.build_items(
        lead_time=random.integers(1, 6, ITEM_COUNT),
        review_period=random.integers(1, 5, ITEM_COUNT),
        order_days=random.permutation([None, draw_weekdays(3), draw_dates(), draw_dates()]),
        supplier_closed=random.permutation([None, draw_weekdays(2), draw_closure(), draw_closure()]),
    )
    variations = [{}, {"lead_time_sd": 1}, {"shelf_life": 10}, {"rule": "newsvendor"}, {"rule": "normal"}]
    plans = {"first": {}, "second": variations[random.integers(len(variations))] | {"lead_time": "+2"}}
    return {"items": items, "plans": {name: plan | {"model": "ses"} for name, plan in plans.items()}}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_irregular_calendar_samples_only_fitted_horizons(seed, monkeypatch):
    sampled_horizons, get_horizon_scale = set(), PooledVariance.get_horizon_scale

    def check_horizon(variance, horizon):
        assert not variance.find_missing_horizons([horizon])
        sampled_horizons.add(horizon)
        return get_horizon_scale(variance, horizon)

    monkeypatch.setattr(PooledVariance, "get_horizon_scale", check_horizon)
    random = np.random.default_rng(seed)
    demand = build_daily_demand(random.poisson(5, (DAY_COUNT - seed, ITEM_COUNT)))
    settings = draw_calendar_settings(random)
    assert len(invsim.run(demand, **settings).findings.tables["actions"]) == ITEM_COUNT
    assert invsim.order(demand, on_hand=0, **settings).items["risk_without"].notna().all()
    # Regular calendars would give at most one horizon per item and plan.
    assert len(sampled_horizons) > 2 * ITEM_COUNT
