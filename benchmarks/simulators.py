"""One order-up-to policy in each peer's API. Each function returns the mean closing stock, summed over items."""

import warnings

import inventorize
import numpy as np
import pandas as pd
import replenishment
from deepbullwhip.chain.config import EchelonConfig
from deepbullwhip.chain.serial import SerialSupplyChain
from stockcast.core import InventoryStateDataFrame, SimulationEngine
from stockcast.evaluation import InventoryEvaluator, avg_on_hand
from stockcast.policies import ReorderPointPolicy
from stockpyl.sim import simulation
from stockpyl.supply_chain_network import single_stage_system

from benchmarks.synthetic import Demand

LEAD_TIME, ORDER_UP_TO = 3, 12
# Three peers order at the end of a period, whereas invsim orders at the start of the next.
_PERIOD_END_LEAD_TIME = LEAD_TIME + 1


def simulate_with_stockcast(demand: Demand) -> float:
    stock = pd.DataFrame({"unique_id": demand.ids, "date": demand.dates[0] - demand.dates.freq, "on_hand": ORDER_UP_TO})
    policy = ReorderPointPolicy(LEAD_TIME, 1, freq="D", allow_backorders=False)
    result = SimulationEngine().run(
        policy.fit(reorder_point=ORDER_UP_TO, order_up_to_level=ORDER_UP_TO),
        demand.to_frame().rename(columns={"ds": "date"}),
        InventoryStateDataFrame.from_observed(stock),
    )
    return InventoryEvaluator().fit(result).evaluate([avg_on_hand])["avg_on_hand"][0] * len(demand.ids)


def simulate_with_deepbullwhip(demand: Demand) -> float:
    # Its order-up-to level is the forecast over the protection interval, plus a safety stock that is 0 here.
    chain = SerialSupplyChain.from_config([EchelonConfig("shop", LEAD_TIME, 1.0, 19.0, initial_inventory=ORDER_UP_TO)])
    mean, std = np.full(len(demand.dates), ORDER_UP_TO / (LEAD_TIME + 1)), np.zeros(len(demand.dates))
    results = (chain.simulate(sales, mean, std) for sales in demand.sales.astype(float))
    return sum(result.echelon_results[0].inventory_levels.clip(0).mean() for result in results)


class _OrderUpToPolicy:
    def order_quantity_for(self, state: replenishment.InventoryState) -> int:
        return ORDER_UP_TO - state.inventory_position


def simulate_with_replenishment(demand: Demand) -> float:
    options = {"periods": len(demand.dates), "initial_on_hand": ORDER_UP_TO, "lead_time": _PERIOD_END_LEAD_TIME}
    return sum(
        replenishment.simulate_replenishment(demand=sales, policy=_OrderUpToPolicy(), **options).summary.average_on_hand
        for sales in demand.sales.tolist()
    )


def simulate_with_inventorize(demand: Demand) -> float:
    # It warns on every call, and row 0 of its table is the opening stock.
    with warnings.catch_warnings(record=True):
        tables = (
            inventorize.sim_base_normal(sales, 1, 1, _PERIOD_END_LEAD_TIME, 0.5, Base=ORDER_UP_TO)[0]
            for sales in demand.sales
        )
        return sum(table["inventory_level"].iloc[1:].mean() for table in tables)


def simulate_with_stockpyl(demand: Demand) -> float:
    options = {"shipment_lead_time": _PERIOD_END_LEAD_TIME, "policy_type": "BS", "base_stock_level": ORDER_UP_TO}
    mean_on_hand = 0.0
    for sales in demand.sales.tolist():
        network = single_stage_system(holding_cost=1, stockout_cost=0, demand_type="D", demand_list=sales, **options)
        # With holding_cost=1 and stockout_cost=0, the total cost is the sum of the closing stocks.
        mean_on_hand += simulation(network, len(sales), progress_bar=False, consistency_checks="N") / len(sales)
    return mean_on_hand
