"""The public functions, and the pipeline behind them. docs/settings.md lists the keywords."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from invsim.checked_inputs import CheckedInputs
from invsim.config.input_settings import TABLE_SETTINGS
from invsim.config.keywords import Settings, TableSource
from invsim.config.naming import get_model_name
from invsim.config.scenario import Scenario, build_scenario
from invsim.config.toml import is_scenario_file, read_scenario_file
from invsim.demo import DEMO_PLANS, build_demo_settings
from invsim.diagnostics import Progress, format_name_list
from invsim.errors import InputError
from invsim.results import Comparison, OrderList, Result
from invsim.study.cache import SimulationCache
from invsim.study.cases import build_cases, resolve_plans
from invsim.study.design import ExperimentDesign, build_design
from invsim.study.diagnostics import diagnose_master_data
from invsim.study.evaluation import evaluate_cases
from invsim.study.loading import filter_items_with_forecasts, load_dataset, read_tables
from invsim.study.memory import ITEM_TABLE_BYTES, RESULT_BYTES, require_result_memory
from invsim.study.model_selection import COST_METRIC, SelectionCriteria
from invsim.study.order_planning import build_order_conditions, plan_orders
from invsim.study.pair_selection import find_base_grid_point
from invsim.study.parameters import ParameterResolver
from invsim.study.preparation import PreparedStudy, fit_models
from invsim.study.reference_cases import REFERENCE_POLICIES
from invsim.study.runtime_estimate import RuntimeEstimate
from invsim.study.score_tasks import build_scoring_conditions
from invsim.study.scores import Scores
from invsim.study.scoring import score_forecasts, score_without_simulation
from invsim.study.setting_diagnostics import diagnose_inputs
from invsim.study.simulation import simulate_cases
from invsim.study.supply_estimation import apply_deliveries
from invsim.study.traces import TraceCache
from invsim.study.tuning import TuningResult, tune_cases


def run(demand: TableSource | None = None, *, progress: Progress | None = None, **settings: Unpack[Settings]) -> Result:
    """Replay `demand` under each plan and what-if value.

    `demand` is a table (a path or a data frame), a scenario file, or None for the demo.
    """
    return run_scenario(load_replay_scenario(demand, settings), progress)


def compare(
    demand: TableSource | None = None, *, progress: Progress | None = None, **settings: Unpack[Settings]
) -> Comparison:
    """Return the verdict on the two plans or references in `models`, at the what-if cell nearest to the settings."""
    cache, (a, b) = _run_pair(load_replay_scenario(demand, settings), progress, with_report=False)
    point = find_base_grid_point(cache.study.design)
    return Comparison(cache, cache.get_case((a, point)).case, cache.get_case((b, point)).case)


def order(
    demand: TableSource | None = None, *, progress: Progress | None = None, **settings: Unpack[Settings]
) -> OrderList:
    """Return the orders for the period after the history, from `on_hand` and `open_orders`."""
    return order_scenario(load_scenario(demand, settings), progress)


def score(
    demand: TableSource | None = None, *, progress: Progress | None = None, **settings: Unpack[Settings]
) -> Scores:
    """Return forecast metrics, without a replay."""
    return score_scenario(load_scenario(demand, settings), progress)


def check(demand: TableSource | None = None, **settings: Unpack[Settings]) -> CheckedInputs:
    """Return the tables as they would be replayed, with notes on how they were read."""
    return check_scenario(load_scenario(demand, settings))


def load_scenario(source: Any, settings: Mapping[str, Any]) -> Scenario:
    """Layer `settings` over the scenario file `source`, and both over the demo if neither names any demand."""
    layers: list[tuple[str, Mapping[str, Any]]] = [("", settings)]
    if is_scenario_file(source):
        layers.insert(0, (str(source), read_scenario_file(Path(source))))
    elif source is not None:
        layers.insert(0, ("", {"demand": source, "name": _derive_run_name(source)}))
    scenario = build_scenario(*layers)
    if scenario.demand is not None and not scenario.demo:
        return scenario
    if source is not None and not scenario.demo:
        raise InputError(f'{source}: demand is missing. Add a line such as demand = "sales.csv".')
    if scenario.demand is not None:
        raise InputError("demo and demand were both given. Remove demo to replay your own demand.")
    if not scenario.demo and (tables := [name for name in TABLE_SETTINGS if getattr(scenario, name) is not None]):
        raise InputError(f"{tables[0]} was given without demand. Name the sales history first.")
    has_user_plans = source is not None or scenario.model_fields_set & {"plans", "rule"}
    return build_scenario(("", build_demo_settings()), ("", {} if has_user_plans else DEMO_PLANS), *layers)


def load_replay_scenario(source: Any, settings: Mapping[str, Any]) -> Scenario:
    """Like `load_scenario`, but refuse a `budget` in `settings`. A scenario file may have one, for `order`."""
    if (budget := settings.get("budget")) is not None:
        raise InputError(
            f"budget is {budget}, which limits only invsim order; a run or what-if replays without one. Remove it, "
            "or limit the replay with max_order or max_stock."
        )
    return load_scenario(source, settings)


def run_scenario(scenario: Scenario, progress: Progress | None = None, *, with_report: bool = False) -> Result:
    """Run the stages from load to evaluate. `Result` runs analyse and report on request."""
    return Result(run_design(build_design(scenario, load_dataset(scenario)), progress, with_report))


def run_design(design: ExperimentDesign, progress: Progress | None, with_report: bool) -> SimulationCache:
    if with_report:
        require_result_memory(len(design.cases), len(design.dataset.ids), RESULT_BYTES + ITEM_TABLE_BYTES)
    study, tuning = fit_and_tune(design, progress, with_report)
    traces = TraceCache(study)
    # A report needs traces at one grid point only, so without a what-if the main pass records them.
    is_traced = with_report and not design.scenario.what_if
    output = traces.simulate_cases(tuning.cases) if is_traced else simulate_cases(study, tuning.cases)
    return SimulationCache(traces, tuning, evaluate_cases(study, output))


def fit_and_tune(
    design: ExperimentDesign, progress: Progress | None, with_report: bool = False
) -> tuple[PreparedStudy, TuningResult]:
    estimate = RuntimeEstimate(design)
    estimate.log_if_long(estimate.simulation + (estimate.report if with_report else 0))
    study = PreparedStudy(design, fit_models(design), progress)
    return study, tune_cases(study, design.cases)


def compare_scenario(scenario: Scenario, progress: Progress | None = None) -> Result:
    """Like `run_scenario`, with a report on two plans."""
    return Result(*_run_pair(scenario, progress, with_report=True))


def _run_pair(scenario: Scenario, progress: Progress | None, with_report: bool) -> tuple[SimulationCache, list[str]]:
    """The pair is `models`, which may include references; else the only two plans, or the only two imported models."""
    dataset, models = read_tables(scenario), scenario.models or ()
    # A plan or an imported column shadows the reference of the same name.
    if references := [
        name for name in REFERENCE_POLICIES if name in models and name not in {*scenario.plans, *dataset.backtests}
    ]:
        scenario = scenario.model_copy(update={"models": [model for model in models if model not in references]})
    design = build_design(scenario, filter_items_with_forecasts(dataset, scenario))
    del dataset
    plans = [*dict.fromkeys(case.plan for case in design.cases), *references]
    names, imported = list(map(get_model_name, models)), [name for name in plans if name in design.dataset.backtests]
    if not (pair := next((each for each in (names, plans, imported) if len(each) == 2), None)):
        fit_models(design, with_error_models=False)  # An invalid model name is the more specific error.
        found = f"are {len(plans)}: {format_name_list(plans, 8)}" if plans[1:] else f'is only "{plans[0]}"'
        raise InputError(f'compare needs two plans, and there {found}. Name two, as --models A B; B may be "textbook".')
    return run_design(design, progress, with_report), pair


def order_scenario(scenario: Scenario, progress: Progress | None = None) -> OrderList:
    # These orders are real, so no model is held back for the sake of a comparison.
    scenario = scenario.model_copy(update={"what_if": {}, "align_cutoffs": False})
    design = build_design(scenario, load_dataset(scenario), build_order_conditions)
    return OrderList(design, plan_orders(*fit_and_tune(design, progress)))


def score_scenario(scenario: Scenario, progress: Progress | None = None) -> Scores:
    if COST_METRIC in SelectionCriteria.from_settings(scenario).metrics:
        study, tuning = fit_and_tune(build_design(scenario, load_dataset(scenario)), progress)
        scores = score_forecasts(study, tuning.cases)
        return replace(scores, notes=[*study.diagnostics, *tuning.diagnostics, *scores.notes])
    # Scores are taken at the backtests' shared cutoffs anyway, and a gap in one model must not count against another.
    scenario = scenario.model_copy(update={"align_cutoffs": False})
    design = build_design(scenario, load_dataset(scenario), build_scoring_conditions)
    estimate = RuntimeEstimate(design)
    estimate.log_if_long(estimate.scoring)
    return score_without_simulation(PreparedStudy(design, fit_models(design, with_error_models=False), progress))


def check_scenario(scenario: Scenario, *, with_master_data: bool = True) -> CheckedInputs:
    """Read and validate the inputs. No window is selected and no model fitted."""
    dataset = load_dataset(scenario)
    dataset = apply_deliveries(dataset, dataset.calendar.period_count)
    resolver = ParameterResolver(scenario, dataset)
    cases = list(build_cases(resolver, resolve_plans(scenario, dataset)))
    notes = [*diagnose_inputs(resolver), *(diagnose_master_data(dataset, cases) if with_master_data else ())]
    return CheckedInputs(scenario, dataset, notes)


def _derive_run_name(source: Any) -> str:
    if not isinstance(source, str | Path):
        return "run"
    path = Path(source).absolute()
    # Exports often differ only in their directory.
    stem = path.name.split(".")[0]
    return (path.parent.name if stem.lower() in ("demand", "") or "*" in stem else stem) or "run"
