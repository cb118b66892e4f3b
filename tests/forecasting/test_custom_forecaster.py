from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal

import invsim
from invsim.config.forecast_settings import ForecastSettings, get_model_name
from invsim.errors import InputError
from invsim.forecasting.models.registry import fit_point_models
from tests.forecasting.helpers import STOCKOUT, build_dataset, fit_model, predict_all_origins

DATASET = build_dataset([[1, 0], [2, 0], [STOCKOUT, 30], [4, 50]], categories=["tea", "mugs"])


def predict_maximum(past, horizon):
    return np.nanmax(past.demand, axis=0)


def build_demand_table(has_late_launch=True):
    """Return 60 periods of Poisson demand for 6 items in long format."""
    sales = np.random.default_rng(0).poisson([0.5, 1, 2, 5, 20, 8], (60, 6))
    sales[0] += 1
    if has_late_launch:
        sales[:45, -1] = 0
    period, item = np.indices(sales.shape).reshape(2, -1)
    return pd.DataFrame({"unique_id": [f"i{index}" for index in item], "ds": period, "y": sales.ravel()})


class Spy:
    def __init__(self):
        self.calls = []

    def forecast(self, past, horizon):
        self.calls.append(past)
        return np.arange(horizon)[:, None] + np.ones(len(past.ids))


def test_function_can_return_one_number_per_item():
    assert predict_all_origins(predict_maximum, DATASET, 2)[:, 1].tolist() == [[0, 0], [1, 0], [2, 0], [2, 30], [4, 50]]


def test_past_has_only_earlier_periods_and_items_that_have_sold():
    predict_all_origins(spy := Spy(), DATASET)
    assert [past.demand.shape for past in spy.calls] == [(1, 1), (2, 1), (3, 2), (4, 2)]
    assert spy.calls[1].labels["category"].tolist() == ["tea"]
    assert not spy.calls[-1].demand.flags.writeable
    assert spy.calls[2].frame().fillna(-1).to_numpy().tolist() == [
        ["i000", 0, 1],
        ["i000", 1, 2],
        ["i000", 2, -1],
        ["i001", 2, 30],
    ]


def test_training_window_limits_the_past():
    predict_all_origins(spy := Spy(), DATASET, training_window=2)
    assert spy.calls[-1].ds.tolist() == [2, 3]


def test_forecaster_is_called_once_per_origin_unless_the_horizon_grows():
    model, _ = fit_model(spy := Spy(), DATASET, horizon=2)
    for item, horizon in ((0, 1), (1, 2)):
        model.predict(DATASET.fetch_history(np.array([item])), np.array([4]), horizon)
    assert len(spy.calls) == 1
    assert model.predict(DATASET.fetch_history(np.array([1])), np.array([4]), 3).ravel().tolist() == [1, 2, 3]


def test_long_frame_is_aligned_by_id_and_date():
    def predict_frame(past, horizon):
        return pd.DataFrame({"unique_id": "i001", "ds": past.ds[-1] + np.array([2, 1]), "Theta": [8, 7]})

    assert_array_equal(predict_all_origins(predict_frame, DATASET, 2)[-1], [[np.nan, 7], [np.nan, 8]])


def test_forecaster_can_be_an_ensemble_member():
    models, _ = fit_point_models(["mean(predict_maximum,naive)", predict_maximum], DATASET, ForecastSettings(), 2, 1)
    forecast = models["mean(predict_maximum,naive)"].predict(DATASET.fetch_history(np.arange(2)), np.array([4]), 1)
    assert forecast.tolist() == [[[4, 50]]]


def test_forecaster_equal_to_a_baseline_has_the_same_cost():
    def predict_latest(past, horizon):
        return past.demand[-1]

    result = invsim.run(build_demand_table(), models=[predict_latest, "naive"], lead_time=2)
    cost = result.summary.set_index("plan")["cost_total"]
    assert cost["predict_latest"] == cost["naive"] > 0


def test_model_name_is_the_name_attribute_or_the_function_or_class_name():
    named = Spy()
    named.name = "custom"
    assert [get_model_name(entry) for entry in (predict_maximum, Spy(), named)] == ["predict_maximum", "Spy", "custom"]
    with pytest.raises(ValueError, match='"Spy"'):
        ForecastSettings(models=[Spy(), "Spy"])


@pytest.mark.parametrize(
    ("returned", "expected_values"),
    [
        (None, ["None", "(1,)"]),
        ([1, 2, 3], ["(3,)", "(1,)", "(1, 1)"]),
        ("soon", ["'soon'", "(1,)"]),
        ([np.inf], ["infinite", "NaN"]),
        (pd.DataFrame({"unique_id": ["i000"], "ds": 1, "a": 1, "b": 2}), ["['a', 'b']"]),
    ],
)
def test_invalid_forecast_error_names_the_value_and_the_expected_shape(returned, expected_values):
    with pytest.raises(InputError, match=r'^models: .*"<lambda>"') as error:
        predict_all_origins(lambda past, horizon: returned, DATASET)
    assert [value for value in expected_values if value not in str(error.value)] == []


def overwrite_past(past):
    """Overwrite the memory of every array in `past`, ignoring read-only flags."""
    for array, value in ((past.demand, 999), (past.ds, -7), (past.ids, "x"), (past.labels["category"], "x")):
        owner = array if array.base is None else array.base
        owner.flags.writeable = True
        owner[...] = value
    past.labels.clear()


class TestIsolation:
    @pytest.mark.parametrize("training_window", [None, 2])
    def test_overwriting_past_does_not_change_later_calls(self, training_window):
        received = []

        def record_and_overwrite(past, horizon):
            received.append(deepcopy(past))
            overwrite_past(past)
            return np.zeros(len(past.ids))

        predict_all_origins(spy := Spy(), DATASET, training_window=training_window)
        predict_all_origins(record_and_overwrite, deepcopy(DATASET), training_window=training_window)
        assert_equal([vars(past) for past in received], [vars(past) for past in spy.calls])

    def test_reordering_past_ids_does_not_change_the_alignment_of_a_frame(self):
        def predict_frame(past, horizon):
            past.ids[:] = past.ids[::-1]
            return pd.DataFrame({"unique_id": ["i000", "i001"], "ds": past.ds[-1] + 1, "forecast": [1, 2]})

        assert predict_all_origins(predict_frame, DATASET)[-1].tolist() == [[1, 2]]

    def test_overwriting_a_returned_array_does_not_change_the_cached_forecast(self):
        buffer = np.array([1.0, 2.0])
        model, _ = fit_model(lambda past, horizon: buffer, DATASET)
        history, origins = DATASET.fetch_history(np.arange(2)), np.array([4])
        first = model.predict(history, origins, 1)
        buffer[:] = 999
        assert first.tolist() == model.predict(history, origins, 1).tolist() == [[[1, 2]]]

    @pytest.mark.parametrize("has_late_launch", [False, True])
    def test_mutating_forecaster_does_not_change_any_plan(self, has_late_launch):
        returned_arrays = []

        def predict_and_overwrite(past, horizon):
            for array in returned_arrays:
                array[...] = 999
            returned_arrays.append(predict_maximum(past, horizon))
            overwrite_past(past)
            return returned_arrays[-1]

        def run_plans(forecaster):
            demand = build_demand_table(has_late_launch)
            items = pd.DataFrame({"unique_id": demand["unique_id"].unique(), "category": ["tea", "mugs"] * 3})
            return invsim.run(demand, items=items, models=[forecaster, "auto"], lead_time=2)

        predict_and_overwrite.name = "predict_maximum"
        expected, actual = run_plans(predict_maximum), run_plans(predict_and_overwrite)
        pd.testing.assert_frame_equal(actual.summary, expected.summary, check_exact=True)
        pd.testing.assert_frame_equal(actual.items, expected.items, check_exact=True)
