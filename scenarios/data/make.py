"""Write the synthetic tables in this directory: python scenarios/data/make.py"""

from pathlib import Path

import numpy as np
import pandas as pd

OUTPUT_DIRECTORY = Path(__file__).parent


def write_drinks(rng: np.random.Generator, item_count: int = 20, week_count: int = 104, horizon: int = 2) -> None:
    """Write weekly sales with promotions, and two backtests: a precise one without them, and a noisy one with them."""
    ids = np.array([f"D{item + 1:02}" for item in range(item_count)])
    dates = pd.date_range("2024-01-01", periods=week_count, freq="7D")
    base_rate = rng.lognormal(3.8, 0.4, item_count)
    expected = base_rate * np.where(rng.random((week_count, item_count)) < 0.07, 3, 1)
    sales = pd.DataFrame(rng.poisson(expected), dates.rename("week"), ids)
    sales.to_csv(OUTPUT_DIRECTORY / "drinks_sales.csv")

    item, cutoff, step = np.indices((item_count, week_count - horizon - 20, horizon)).reshape(3, -1)
    cutoff += 20
    period = cutoff + 1 + step
    noise = rng.uniform(0.5, 1.5, (week_count, item_count))
    backtest = {
        "unique_id": ids[item],
        "cutoff": dates[cutoff],
        "ds": dates[period],
        "smooth": base_rate[item].round(),
        "promo_aware": (expected + base_rate * (noise - 1))[period, item].round(),
    }
    pd.DataFrame(backtest).astype({"smooth": int, "promo_aware": int}).to_csv(
        OUTPUT_DIRECTORY / "drinks_backtest.csv", index=False
    )


def write_deli(rng: np.random.Generator, day_count: int = 365) -> None:
    """Write a year of daily sales at three deli counters, with a weekend peak."""
    items = pd.DataFrame(
        [
            ("Sourdough loaf", "Bakery", 4.2, 2.3, 2, 1, 22),
            ("Croissant", "Bakery", 1.6, 0.8, 1, 6, 45),
            ("Rye bread", "Bakery", 3.8, 2.1, 4, 1, 5),
            ("Apple tart", "Bakery", 9.5, 5.4, 3, 1, 2),
            ("Whole milk", "Dairy", 1.4, 1.0, 8, 12, 38),
            ("Natural yoghurt", "Dairy", 2.1, 1.3, 14, 6, 9),
            ("Double cream", "Dairy", 2.4, 1.5, 7, 6, 4),
            ("Fresh goat's cheese", "Dairy", 5.9, 3.7, 10, 4, 1),
            ("Strawberries", "Grower", 3.5, 2.2, 4, 8, 16),
            ("Salad leaves", "Grower", 1.9, 1.1, 5, 6, 12),
            ("Basil", "Grower", 1.5, 0.8, 5, 1, 3),
            ("Mushrooms", "Grower", 2.2, 1.3, 6, 4, 7),
        ],
        columns=["description", "supplier", "price", "unit_cost", "shelf_life", "case_pack", "base_rate"],
    )
    ids = [f"{store}-{item + 1:02}" for store in ("north", "south", "west") for item in range(len(items))]
    items = pd.concat([items] * 3)
    base_rate = items.pop("base_rate").to_numpy() * rng.lognormal(0, 0.3, len(ids))
    items.insert(0, "unique_id", ids)
    dates = pd.date_range("2025-01-01", periods=day_count, name="date")
    weekday_factor = np.array([0.8, 0.8, 0.9, 1.0, 1.3, 1.5, 0.7])[dates.day_of_week, None]
    expected = base_rate * weekday_factor * rng.gamma(25, 1 / 25, (day_count, len(items)))
    pd.DataFrame(rng.poisson(expected), dates, items["unique_id"]).to_csv(OUTPUT_DIRECTORY / "deli_sales.csv")
    items.to_csv(OUTPUT_DIRECTORY / "deli_items.csv", index=False)


if __name__ == "__main__":
    write_drinks(np.random.default_rng(1))
    write_deli(np.random.default_rng(2))
