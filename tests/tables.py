"""Small input tables, built from arrays. Periods are numbered from 0 and items are named i0, i1, ..."""

import numpy as np
import pandas as pd


def build_ids(item_count):
    return [f"i{item}" for item in range(item_count)]


def build_demand(sales, in_stock=None):
    """From one item's sales, or from period x item."""
    sales = np.asarray(sales, float).reshape(len(sales), -1)
    period, item = np.indices(sales.shape).reshape(2, -1)
    table = pd.DataFrame({"unique_id": np.array(build_ids(sales.shape[1]))[item], "ds": period, "y": sales.ravel()})
    return table if in_stock is None else table.assign(in_stock=np.asarray(in_stock, bool).ravel())


def build_items(**columns):
    table = pd.DataFrame(columns)
    return table.assign(unique_id=build_ids(len(table)))


def build_orders(*lines):
    """From (period, quantity) pairs, all for the first item."""
    return pd.DataFrame(lines, columns=["ds", "quantity"]).assign(unique_id="i0")


def build_forecasts(horizon, **models):
    """Flat forecasts. Row t of each model's period x item array is what it forecasts after seeing period t."""
    models = {name: np.asarray(level, float).reshape(len(level), -1) for name, level in models.items()}
    cutoffs, width = next(iter(models.values())).shape
    cutoff, step, item = np.indices((cutoffs, horizon, width)).reshape(3, -1)
    keys = {"unique_id": np.array(build_ids(width))[item], "cutoff": cutoff, "ds": cutoff + 1 + step}
    return pd.DataFrame(keys | {name: level[cutoff, item] for name, level in models.items()})


def build_sample_paths(paths, width=1, cutoff=0):
    """Model "m": the same sample x step paths for each of `width` items."""
    paths = np.asarray(paths, float)
    item, sample, step = np.indices((width, *paths.shape)).reshape(3, -1)
    keys = {
        "unique_id": np.array(build_ids(width))[item],
        "cutoff": cutoff,
        "ds": cutoff + 1 + step,
        "sample_id": sample,
    }
    return pd.DataFrame(keys | {"m": paths[sample, step]})


def generate_sales(seed, periods=60, width=12):
    """Sales of fast, slow and late-launched items, period x item."""
    rng = np.random.default_rng(seed)
    rate = rng.lognormal(0.5, 1.3, width) * rng.gamma(4, 1 / 4, (periods, width))
    launch = np.where(rng.random(width) < 0.25, rng.integers(0, periods, width), 0)
    return rng.poisson(rate * (np.arange(periods)[:, None] >= launch)).astype(float)
