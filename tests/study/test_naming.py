"""Distinct models, rules and forecast tables keep distinct names, and so distinct results."""

import json
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import invsim
from invsim import InputError
from invsim.api import load_scenario
from invsim.cli import main
from invsim.config.naming import get_model_name
from tests import tables

DEMAND = tables.build_demand(np.full((40, 2), 10))
SETTINGS = {"rule": "cover", "cover": 3}


@dataclass
class Constant:
    level: float
    unit: str = "each"

    def forecast(self, past, horizon):
        return predict_constant(past, horizon, self.level)


@dataclass
class OrderUpTo:
    level: float

    def need(self, review):
        return self.level - review.position


def predict_constant(past, horizon, level):
    return np.full(len(past.ids), level)


def build_closure(level):
    return lambda past, horizon: predict_constant(past, horizon, level)


def build_backtest(first_cutoff=0, **levels):
    table = tables.build_forecasts(3, **{name: np.full((39, 2), level) for name, level in levels.items()})
    return table[table["cutoff"] >= first_cutoff]


def get_biases(**settings):
    return invsim.score(DEMAND, metrics=["bias"], **settings).overall["bias"].to_dict()


@pytest.mark.parametrize(
    ("build_model", "expected_names"),
    [
        (Constant, ["Constant(level=11)", "Constant(level=15)"]),
        (lambda level: Constant(level).forecast, ["forecast(level=11)", "forecast(level=15)"]),
        (lambda level: partial(predict_constant, level=level), [f"predict_constant(level={n})" for n in (11, 15)]),
        (build_closure, ["<lambda>#1", "<lambda>#2"]),
    ],
)
@pytest.mark.parametrize("setting", ["models", "plans", "what_if"])
def test_forecasters_with_equal_names_stay_distinct(build_model, expected_names, setting):
    first, second = build_model(11), build_model(15)
    values = {
        "models": [first, second, first],
        "plans": {"a": {"model": first}, "b": {"model": second}},
        "what_if": {"model": [first, second, first]},
    }
    summary = invsim.run(DEMAND, **SETTINGS, **{setting: values[setting]}).summary
    assert summary["model"].tolist() == expected_names
    assert summary["wape"].tolist() == pytest.approx([0.1, 0.5])


def test_one_object_is_one_model_under_its_chosen_name():
    model = Constant(11)
    plans = {"a": {"model": model}, "b": {"model": model.forecast}, "c": {"model": model.forecast}}
    scenario = load_scenario(DEMAND, {"models": {"mine": model}, "plans": plans})
    assert list(map(get_model_name, scenario.model_entries)) == ["mine", "mine", "forecast", "forecast"]


def test_rules_of_one_class_are_separate_cells_selected_by_object_or_name():
    low, high = OrderUpTo(5), OrderUpTo(50)
    result = invsim.run(DEMAND, what_if={"rule": [low, high, low]}, models=["naive"], lead_time=0)
    assert result.summary["rule"].tolist() == ["OrderUpTo(level=5)", "OrderUpTo(level=50)"]
    assert result.summary["fill_rate"].tolist() == pytest.approx([0.5, 1])
    for rule in (high, "OrderUpTo(level=50)"):
        assert result.compare("naive", "never ordering", rule=rule).cell == {"rule": "OrderUpTo(level=50)"}


def test_mapping_names_forecasters_and_built_in_models():
    models = {"blend": "mean(high, last)", "high": Constant(14), "last": "naive"}
    assert get_biases(models=models, reference="last") == {"blend": 2, "high": 4, "last": 0}


def test_plan_can_use_chosen_name():
    result = invsim.run(DEMAND, models={"high": Constant(14)}, plans={"packs": {"model": "high"}}, **SETTINGS)
    assert result.summary["wape"].tolist() == pytest.approx([0.4, 0.4])


def test_chosen_name_captures_neither_its_built_in_model_nor_the_baseline():
    scores = invsim.score(DEMAND, models={"ses": Constant(14), "built_in": "ses"})
    assert scores.overall["bias"][["ses", "built_in", scores.reference]].tolist() == [4, 0, 0]


def test_mapping_names_plan_of_imported_column():
    summary = invsim.run(DEMAND, forecasts=build_backtest(m=12), models={"mine": "m"}, **SETTINGS).summary
    assert summary[["plan", "model"]].to_numpy().tolist() == [["mine", "m"]]


@pytest.mark.parametrize(
    "settings",
    [
        {"models": {}},
        {"models": {"a": None}},
        {"models": {"a": "a"}},
        {"models": [{"a": "ses"}, {"a": "naive"}]},
        {"models": {"a": Constant(1)}, "plans": {"a": {"model": Constant(2)}}},
        {"models": {"a": "ses"}, "what_if": {"model": {"b": "mean(c)", "c": "mean(b)"}}},
        {"models": {"m": "ses"}, "forecasts": build_backtest(m=1)},
        {"forecasts": {"a": 3}},
    ],
)
def test_invalid_or_conflicting_names_are_rejected(settings):
    with pytest.raises(InputError):
        invsim.run(DEMAND, **settings)


def test_forecaster_named_like_requested_built_in_model_is_rejected():
    def ses(past, horizon):
        return predict_constant(past, horizon, 1)

    with pytest.raises(InputError, match='"ses"'):
        invsim.run(DEMAND, plans={"a": {"model": "ses"}, "b": {"model": ses}})
    with pytest.raises(InputError, match='"ses"'):
        invsim.run(DEMAND, models=["ses", ses])


def test_named_tables_are_separate_backtests_even_with_equal_columns():
    forecasts = {"old": build_backtest(m=11), "new": build_backtest(9, m=12), "both": build_backtest(m=13, n=14)}
    assert get_biases(forecasts=forecasts, reference="old").items() >= {
        ("old", 1), ("new", 2), ("both.m", 3), ("both.n", 4)
    }  # fmt: skip


@pytest.mark.slow
def test_names_pass_from_flags_through_scenario_file_to_saved_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"sales": DEMAND, "a": build_backtest(m=11), "b": build_backtest(9, m=12)}.items():
        table.to_csv(f"{name}.csv", index=False)
    flags = ["--forecasts", "old: a.csv", "new: b.csv", "--models", "old", "new", "last: naive"]
    assert main(["init", "sales.csv", *flags, "--out", "shop.toml"]) == 0
    assert main(["score", "shop.toml", "--out", "scores"]) == 0
    biases = invsim.load("scores").metrics.query("metric == 'bias' and by == 'overall'").set_index("model")["value"]
    assert biases[["old", "new", "last"]].tolist() == [1, 2, 0]
    inputs = json.loads((tmp_path / "scores" / "run.json").read_text())["inputs"]["forecasts"]
    assert [(each["name"], each["source"]["file"]) for each in inputs] == [("old", "a.csv"), ("new", "b.csv")]
