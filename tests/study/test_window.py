"""The simulation window and the validation window. The default protection interval is 2 weeks."""

import numpy as np
import pytest

import invsim
from invsim.study.window import select_validation_window, select_window
from tests import tables
from tests.study.helpers import create_cases, create_resolver


def get_bounds(window):
    return window and (window.start, window.score_start, window.stop)


def select_bounds(period_count, item_count=1, **settings):
    resolver = create_resolver(tables.build_demand(np.ones((period_count, item_count))), **settings)
    return get_bounds(select_window(resolver, create_cases(resolver)))


def build_backtest(first_cutoff, last_cutoff):
    return tables.build_forecasts(2, m=np.ones(last_cutoff + 1)).query("cutoff >= @first_cutoff")


@pytest.mark.parametrize(
    ("period_count", "lead_time", "expected"),
    [(150, 2, (94, 100, 150)), (300, 2, (242, 248, 300)), (30, 9, (15, 20, 30))],
    ids=["last_third", "one_year", "warmup_is_half_of_scored"],
)
def test_default_window_follows_warmup_of_two_protection_intervals(period_count, lead_time, expected):
    assert select_bounds(period_count, lead_time=lead_time) == expected


def test_warmup_uses_median_item_of_case_with_longest_protection():
    assert select_bounds(150, what_if={"lead_time": [1, 8]}) == (100 - 2 * 9, 100, 150)
    assert select_bounds(150, 3, items=tables.build_items(lead_time=[1, 3, 20])) == (100 - 2 * 4, 100, 150)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"start": 20}, (20, 24, 150)),
        ({"start": 144}, (144, 146, 150)),
        ({"end": 89}, (56, 60, 90)),
        ({"warmup": 0}, (100, 100, 150)),
        ({"warmup": "21 days"}, (97, 100, 150)),
        ({"start": 10, "end": 19, "warmup": 9}, (10, 19, 20)),
    ],
)
def test_settings_replace_defaults_and_end_is_inclusive(settings, expected):
    assert select_bounds(150, **settings) == expected


@pytest.mark.parametrize(("settings", "expected"), [({}, (46, 50, 60)), ({"start": 20}, (20, 24, 34))])
def test_single_purchase_window_is_lead_time_and_one_season(settings, expected):
    assert select_bounds(60, single_purchase=10, lead_time=4, **settings) == expected


@pytest.mark.parametrize(
    ("cutoffs", "models", "expected"),
    [
        # The last forecast is for period 142. A backtest in the later half is simulated from its first origin.
        ((100, 140), ["m"], (101, 105, 143)),
        ((137, 148), ["m"], (138, 142, 150)),
        ((10, 148), ["m"], (96, 100, 150)),
        ((100, 140), ["ses"], (96, 100, 150)),
    ],
)
def test_window_lies_within_backtests_that_cases_use(cutoffs, models, expected):
    assert select_bounds(150, forecasts=build_backtest(*cutoffs), models=models) == expected


def test_backtest_that_starts_after_history_raises_error_with_both_periods():
    with pytest.raises(invsim.InputError, match=r"149.*150"):
        select_bounds(150, forecasts=build_backtest(149, 149))


@pytest.mark.parametrize(
    ("item_count", "start", "settings", "expected"),
    [
        (500, 100, {}, (100 - 52 - 4, 48, 100)),
        # 5,000 item-intervals of 2 periods are 80 periods of 125 items.
        (125, 100, {}, (100 - 80 - 4, 20, 100)),
        # Models need the first 13 periods, or the first quarter of a short history.
        (1, 100, {}, (13, 17, 100)),
        (1, 10, {}, (2, 4, 10)),
        (1, 9, {}, None),
        (1, 0, {}, None),
        # The fallback model orders before a backtest begins.
        (1, 100, {"forecasts": build_backtest(79, 99)}, (13, 17, 100)),
    ],
)
def test_validation_window_ends_at_start(item_count, start, settings, expected):
    resolver = create_resolver(tables.build_demand(np.ones((101, item_count))), **settings)
    assert get_bounds(select_validation_window(resolver.dataset, create_cases(resolver)[0], start)) == expected
