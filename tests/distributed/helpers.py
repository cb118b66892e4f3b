"""Tables for a chain of three stores, and a function that splits a table over Parquet files."""

import numpy as np
import pandas as pd

from tests.tables import generate_sales

WEEKS = pd.date_range("2023-01-02", periods=70, freq="7D")
STORES, PRODUCTS = ["north", "south", "west"], [f"p{number:02}" for number in range(14)]


def build_store_demand():
    """Return demand with fractions, stockouts, returns, missing rows and duplicate rows."""
    rng = np.random.default_rng(3)
    sales = generate_sales(5, len(WEEKS), len(STORES) * len(PRODUCTS))
    sales[:, 3] *= 0.37
    keys = pd.MultiIndex.from_product([WEEKS, PRODUCTS, STORES], names=["date", "sku", "store"])
    table = keys.to_frame(index=False).assign(qty=sales.ravel(), in_stock=rng.random(sales.size) > 0.05)
    returns = table.sample(40, random_state=1).assign(qty=-1.1)
    return pd.concat([table[(table["qty"] > 0) | (rng.random(len(table)) < 0.5)], returns], ignore_index=True)


def to_canonical_columns(table):
    ids = table["sku"] + "_" + table["store"]
    return table.assign(unique_id=ids).drop(columns=["sku", "store"]).rename(columns={"date": "ds", "qty": "y"})


def build_items():
    rng, ids = np.random.default_rng(4), [f"{product}_{store}" for product in PRODUCTS for store in STORES]
    return pd.DataFrame(
        {
            "unique_id": ids,
            "supplier": rng.choice(["Acme", "Bolt", "Crane"], len(ids)),
            "category": rng.choice(["food", "home"], len(ids)),
            "lead_time": rng.integers(0, 4, len(ids)),
            "moq": rng.choice([0, 6], len(ids)),
            "unit_cost": rng.uniform(1, 9, len(ids)).round(2),
            "on_hand": rng.integers(0, 20, len(ids)),
        }
    )


def build_backtest(demand):
    """Return two models, one with quantiles. The first 13 items have fewer cutoffs, and the last two have none."""
    rng, ids = np.random.default_rng(6), np.unique(demand["unique_id"])[:-2]
    item, cutoff, step = np.indices((len(ids), 45, 4)).reshape(3, -1)
    keys = pd.DataFrame({"unique_id": ids[item], "cutoff": WEEKS[20 + cutoff], "ds": WEEKS[21 + cutoff + step]})
    level = demand.groupby("unique_id")["y"].mean()[ids].to_numpy()[item] * rng.gamma(9, 1 / 9, len(item))
    table = keys.assign(A=level, B=1.2 * level, **{"B-lo-80": 0.4 * level, "B-hi-80": 2.2 * level})
    return table[(item > 12) | ((cutoff > 5) & (step < 3))]


def write_parquet_files(table, directory, split_by=None):
    """Write a directory per value if `split_by` is a column name, or a file per value if it is an array."""
    if isinstance(split_by, str):
        table.to_parquet(directory, partition_cols=[split_by], index=False)
        return directory
    directory.mkdir()
    for number, (_, rows) in enumerate(
        table.groupby(np.arange(len(table)) % 3 if split_by is None else np.asarray(split_by))
    ):
        rows.to_parquet(directory / f"part-{number:02}.parquet", index=False)
    return directory
