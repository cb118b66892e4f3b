"""Assembles and runs a `Simulation` with one case."""

import numpy as np

from invsim.policies.base import PolicyContext
from invsim.policies.classical import MinMaxPolicy
from invsim.policies.order_generation import OrderGenerator
from invsim.simulation.engine import Simulation
from invsim.simulation.inputs import InitialConditions, SimulationWindow, build_block_inputs, build_opening_pipeline
from invsim.simulation.state import InventoryState
from invsim.simulation.supply import create_supply_model
from tests.policies.helpers import CALENDAR, build_history, build_parameters

_TRACED = ("received", "ordered", "shortage", "expired", "cancelled", "on_hand", "backlog", "on_order")


def simulate(sales, policy_class=MinMaxPolicy, custom_rule=None, score_start=0, open_orders=None, **settings):
    """Simulate one item. Return the closing values of each period by attribute name, and the final state."""
    parameters = build_parameters(**{"reorder_point": settings.get("order_up_to", np.nan)} | settings)
    window, ids = SimulationWindow(0, score_start, len(sales), 0), np.array(["i0"], object)
    conditions = InitialConditions(window, parameters.protection[0], open_orders=open_orders)
    inputs = build_block_inputs(build_history(sales), CALENDAR, conditions, parameters)
    schedule = window.build_review_schedule(parameters, CALENDAR)
    supply = create_supply_model(parameters, build_opening_pipeline(conditions, parameters, schedule), ids, seed=0)
    state = InventoryState(parameters, inputs.compute_opening_stock(parameters), supply, inputs)
    context = PolicyContext(parameters=parameters, schedule=schedule, periods_per_year=52, custom_rule=custom_rule)
    trace = {name: [] for name in _TRACED}

    def record_period(period, state):
        for name, values in trace.items():
            values.append(getattr(state, name).item())

    generator = OrderGenerator(policy_class(context), parameters, np.array([0]))
    Simulation(inputs, schedule, state, ids).run(generator, record_period)
    return trace, state


def get_counters(state):
    """Return the non-zero counters of a simulation with one item."""
    return {name: values.item() for name, values in vars(state.counters).items() if values.any()}
