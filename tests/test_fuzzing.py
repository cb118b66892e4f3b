"""Any text gives a valid value or an InputError. FUZZ_EXAMPLES sets the number of examples, as in `make fuzz`."""

import contextlib
import datetime
import math
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from invsim.config.input_settings import InputSettings
from invsim.config.scenario import build_scenario
from invsim.errors import InputError
from invsim.forecasting.models.registry import fit_point_models
from invsim.forecasting.models.specification import split_model_names
from invsim.io.readers.dataset import read_dataset
from tests.io.helpers import build_unit_demand, get_partition

EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", 0))
fuzz = settings(
    max_examples=EXAMPLE_COUNT or 60,
    derandomize=not EXAMPLE_COUNT,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
DEMAND = build_unit_demand(pd.date_range("2024-01-01", periods=12, freq="7D")).assign(store=["7", "a b", ""] * 4)
NUMBER_TOKENS = [*"0159.,-+()'%eE \u00a0\u2212²٣", "000", "1e400", "9" * 20, "nan", "inf", "n/a", '"']
DATE_TOKENS = [
    *"-/.: TQW",
    "1",
    "02",
    "12",
    "13",
    "31",
    "53",
    "99",
    "0000",
    "2024",
    "9999",
    "202401",
    "Jan",
    "d_",
    "²",
    "٣",
]


def generate_texts(*tokens):
    """Return a strategy for arbitrary text, and for sequences of `tokens`, which reach deeper into a parser."""
    return st.text(max_size=12) | st.lists(st.sampled_from(tokens), max_size=8).map("".join)


def read_settings(**values):
    return read_dataset(build_scenario(("", values)))


@fuzz
@given(st.lists(generate_texts(*NUMBER_TOKENS), min_size=1, max_size=3))
def test_quantities_are_finite_or_rejected(texts):
    with contextlib.suppress(InputError):
        dataset = read_settings(demand=build_unit_demand(range(len(texts))).assign(y=texts))
        assert np.isfinite(get_partition(dataset).sales).all()


@pytest.mark.slow
@fuzz
@given(
    st.lists(generate_texts(*DATE_TOKENS), min_size=1, max_size=3)
    | st.builds(
        lambda dates, pattern: [date.strftime(pattern) for date in dates],
        st.lists(st.dates(datetime.date(1950, 1, 1), datetime.date(2100, 1, 1)), min_size=1, max_size=4),
        st.sampled_from(["%d.%m.%Y", "%m/%d/%y", "%Y-%m-%d", "%Y-W%U", "%Y%m%d", "%Y%W", "%b %y", "%y %b", "%m.%Y"]),
    )
)
def test_dates_give_a_calendar_or_are_rejected(texts):
    with contextlib.suppress(InputError):
        assert read_settings(demand=build_unit_demand(texts)).calendar.period_count >= 1


@pytest.mark.slow
@fuzz
@given(
    st.sampled_from(["lead_time", "shelf_life", "holding_rate", "unit_cost", "launch", "order_days"]),
    generate_texts(*NUMBER_TOKENS, *DATE_TOKENS, "days", "wk", "$", "mon", ".."),
)
def test_item_cells_are_finite_or_rejected(setting, text):
    with contextlib.suppress(InputError):
        dataset = read_settings(demand=DEMAND, items=pd.DataFrame({"unique_id": ["A"], setting: [text]}))
        assert not np.isinf(dataset.item_parameters.get(setting, 0)).any()


@fuzz
@given(generate_texts(*NUMBER_TOKENS, "days", "w", "period") | st.floats() | st.integers() | st.timedeltas())
def test_durations_are_finite_or_rejected(value):
    with contextlib.suppress(InputError):
        assert 0 <= build_scenario(("", {"lead_time": value})).lead_time.amount < math.inf


@fuzz
@given(generate_texts(*DATE_TOKENS, "9" * 400))
def test_date_settings_are_labels_or_rejected(text):
    with contextlib.suppress(InputError):
        assert isinstance(build_scenario(("", {"start": text})).start, int | datetime.date)


@pytest.fixture(scope="module")
def dataset():
    return read_dataset(InputSettings(demand=DEMAND))


@fuzz
@given(
    st.sampled_from(["", "ses(", "tsb(", "mean(", "median(ses,", "moving_average(", "seasonal_naive(", "auto("]),
    generate_texts("ses", "naive", "mean", "sba", *"(),. =-01", "0.2", "1e400", "nan", "covariates", "false"),
    st.sampled_from(["", ")"]),
)
def test_model_names_give_models_or_are_rejected(dataset, prefix, text, suffix):
    with contextlib.suppress(InputError):
        names = split_model_names(prefix + text + suffix)
        models, _ = fit_point_models(names, dataset, build_scenario(), 8, 2)
        assert bool(models) == bool(names)


@fuzz
@given(
    st.sampled_from(["", "store", "ds", "y", "'store'"]),
    st.sampled_from(["", " = ", "!=", " in ", " not in ", " < ", ">="]),
    generate_texts(*"()[],'\"=<> 7-.", "a b", " and ", "2024-02-01", "2024-02", "9" * 400),
)
def test_filters_keep_a_subset_or_are_rejected(column, operator, operand):
    with contextlib.suppress(InputError):
        dataset = read_settings(demand=DEMAND, filters={"demand": column + operator + operand})
        assert 1 <= get_partition(dataset).sales.sum() <= len(DEMAND)
