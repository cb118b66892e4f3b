"""Values of the pipeline's stages, built from keyword settings."""

import pandas as pd

from invsim.api import load_scenario
from invsim.study.cases import build_cases, resolve_plans
from invsim.study.design import build_design
from invsim.study.loading import load_dataset
from invsim.study.parameters import ParameterResolver
from invsim.study.preparation import PreparedStudy, fit_models
from tests import tables

FIRST_MONDAY = pd.Timestamp("2024-01-01")


def create_resolver(demand, **settings):
    scenario = load_scenario(demand, settings)
    return ParameterResolver(scenario, load_dataset(scenario))


def create_cases(resolver):
    return list(build_cases(resolver, resolve_plans(resolver.scenario, resolver.dataset)))


def prepare_study(demand, **settings):
    scenario = load_scenario(demand, settings)
    design = build_design(scenario, load_dataset(scenario))
    return PreparedStudy(design, fit_models(design))


def build_daily_demand(sales):
    """Return `tables.build_demand(sales)` with consecutive dates from `FIRST_MONDAY`."""
    demand = tables.build_demand(sales)
    return demand.assign(ds=FIRST_MONDAY + pd.to_timedelta(demand["ds"], unit="D"))


def index_by_topic(diagnostics):
    return {diagnostic.topic: diagnostic for diagnostic in diagnostics}
