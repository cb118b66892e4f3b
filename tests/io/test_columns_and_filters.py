"""The settings `columns` and `filters`, the stop that proposes them, `invsim.check` and `invsim init`."""

import contextlib
import shlex
import tomllib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import invsim
from invsim.cli import main
from invsim.config.row_conditions import RowCondition, format_membership, parse_condition
from invsim.config.scenario import build_scenario
from tests.io.helpers import assert_mentions, build_weekly_csv, get_partition, get_reported_numbers, get_totals

LINES = (
    "sku,date,qty,Size in cm,Channel\n"
    'A,2024-01-01,1,1,Web\nA,2024-01-02,2,2.0,"Shop, north"\nA,2024-01-03,4,3,\nA,2024-01-04,8,4,web\n'
)
AMBIGUOUS_TABLES = {
    "demand": build_weekly_csv(
        "sku,Made,Sent,qty_ordered,qty_shipped,Status", "A,{date},{date},10,9,Done", "A,{date},{date},70,70,Parked"
    ),
    "items": "sku,on_hand,Ordered Qty,Del. time\nA,4,5,14\n",
}


@pytest.mark.parametrize(
    ("conditions", "total"),
    [
        (["Channel = web"], 9),
        (["channel!=WEB"], 6),
        (['Channel in (Web, "Shop, north")'], 11),
        (["Channel not in ['Shop, north', '']"], 9),
        (["Size in cm in 1, 3"], 5),
        (["Size in cm = 2"], 2),
        (["Size in cm not in (1)", "qty <= 4"], 6),
        (["date >= 2024-01-03"], 12),
        (["Channel != __import__('os').getcwd()"], 15),
    ],
)
def test_filters_keep_the_rows_that_meet_all_conditions(read_tables, conditions, total):
    assert get_totals(read_tables(LINES, filters={"demand": conditions})) == {"A": total}


def test_filtered_rows_are_counted(read_tables):
    assert get_reported_numbers(read_tables(LINES, filters={"demand": "Channel = web"}), "filtered_rows") == [4, 2]


@pytest.mark.parametrize(
    ("settings", "facts"),
    [
        ({"filters": {"demand": "Chanel = Web"}}, ["Chanel", '"Channel"']),
        ({"filters": {"demand": "Channel = Fax"}}, ["no row", "Fax"]),
        ({"filters": {"demand": "Channel"}}, ["filters", "Channel"]),
        ({"filters": {"demand": "qty > 1 and qty < 4"}}, ["filters", "one column"]),
        ({"filters": {"demand": "qty > many"}}, ["filters", "many"]),
        ({"filters": {"items": "moq > 1"}}, ["items", "not given"]),
        ({"columns": {"sales": {"y": "qty"}}}, ['"sales"']),
        ({"columns": {"items": {"lead_tme": "LT"}}}, ['"lead_time"']),
        ({"columns": {"demand": {"ds": "Day"}}}, ['"Day"', '"date"']),
        ({"columns": {"demand": {"y": "qty"}}, "quantity_column": "Size in cm"}, ["quantity_column", "columns"]),
        ({"count_rows": True, "quantity_column": "qty"}, ["count_rows", "quantity_column"]),
    ],
)
def test_invalid_setting_is_rejected(save_tables, settings, facts):
    with pytest.raises(invsim.InputError) as error:
        invsim.check(save_tables(demand=LINES)["demand"], **settings)
    assert_mentions(str(error.value), *facts)


TOKENS = st.sampled_from([*"\"'()[],=<>! \n", " in ", " not in ", "Status", "2024-01-01", "qty", "date", "-1.5", "٣"])


@pytest.mark.slow
@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(TOKENS | st.text(max_size=3), max_size=10).map("".join))
def test_any_filter_text_is_applied_or_raises_input_error(text):
    demand = pd.DataFrame({"sku": "A", "date": pd.date_range("2024-01-01", periods=3), "qty": 1, "Status": "Done"})
    with contextlib.suppress(invsim.InputError):
        assert invsim.check(demand, filters={"demand": text}).demand["y"].sum() in (1, 2, 3)


NAMES = st.text("ab ,()=<'in", max_size=8).map(lambda text: " ".join(text.split()))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(NAMES.filter(bool), st.sampled_from(["in", "not in"]), st.lists(NAMES, min_size=1, max_size=3))
def test_proposed_condition_parses_back(column, operator, values):
    assert parse_condition(format_membership(column, operator, values)) == RowCondition(column, operator, (*values,))


def test_columns_and_filters_apply_to_every_table(read_tables):
    tables = {
        "items": "k,a,b,Keep\nA,14,Acme,y\nA,70,Other,n\n",
        "in_stock": "k,a,b,Keep\nA,2024-01-02,0,y\nA,2024-01-03,0,n\n",
        "open_orders": "k,a,b,c,Keep\nA,2024-01-06,9,2,y\nA,2024-01-06,70,0,n\n",
        "recorded_orders": "k,a,b,Keep\nA,2024-01-02,6,y\nA,2024-01-02,70,n\n",
        "deliveries": "k,a,b,c,d,Keep\nA,2024-01-01,2024-01-03,10,8,y\nA,2024-01-01,2024-01-09,10,8,n\n",
    }
    roles = {
        "items": ["lead_time_days", "supplier"],
        "in_stock": ["ds", "in_stock"],
        "open_orders": ["ds", "quantity", "quantity_received"],
        "recorded_orders": ["ds", "quantity"],
        "deliveries": ["placed", "received", "quantity_ordered", "quantity_received"],
    }
    columns = {table: dict(zip(["unique_id", *names], "kabcd", strict=False)) for table, names in roles.items()}
    dataset = read_tables(
        LINES, columns=columns, filters=dict.fromkeys(tables, "Keep = y"), quantity_column="qty", **tables
    )
    assert (dataset.item_parameters["lead_time"][0], dataset.item_attributes["supplier"][0]) == (14, "Acme")
    assert get_partition(dataset).in_stock[:, 0].tolist() == [True, False, True, True]
    assert (dataset.open_orders.quantity.tolist(), dataset.recorded_orders.quantity.tolist()) == ([7], [6])
    assert dataset.deliveries[["lead_time", "ordered", "received"]].to_numpy().tolist() == [[2, 10, 8]]


def test_later_layer_adds_to_columns_and_filters():
    lower = {"columns": {"items": {"moq": "a", "price": "b"}}, "filters": {"demand": "x = 1"}}
    scenario = build_scenario(("", lower), ("", {"columns": {"items": {"moq": "c"}}, "filters": {"demand": "y = 2"}}))
    assert scenario.columns == {"items": {"moq": ["c"], "price": ["b"]}}
    assert scenario.filters == {"demand": ["x = 1", "y = 2"]}


def test_check_returns_the_tables_as_they_are_replayed(save_tables):
    tables = save_tables(
        demand="sku,date,qty\nB,2024-01-15,2\nA,2024-01-01,5\nA,2024-01-01,1\nA,2024-01-08,-3\n",
        items="sku,Lead time (days),launch,shortage,service_level,Vendor\nA,14,2024-01-08,lost,auto,Acme\nB,,,,0.9,\n",
        open_orders="sku,due,qty\nB,2024-01-24,7\n",
        forecasts="sku,cutoff,date,Mine\nA,2024-01-08,2024-01-15,1\nB,2024-01-08,2024-01-15,1\n",
    )
    inputs = invsim.check(tables.pop("demand"), **tables)
    weeks = pd.date_range("2024-01-01", periods=4, freq="7D").tolist()
    expected = {"unique_id": [*"AAABBB"], "ds": weeks[:3] * 2, "y": [6, 0, 0, 0, 0, 2]}
    assert inputs.demand.to_dict("list") == expected
    assert inputs.items.iloc[0].tolist() == ["A", 2, weeks[1], "lost", "auto", "Acme"]
    assert inputs.items["service_level"][1] == 0.9
    assert inputs.open_orders.to_dict("list") == {"unique_id": ["B"], "ds": weeks[3:], "quantity": [7]}
    assert inputs.models == ["Mine"]
    assert "negative_totals" in [note.topic for note in inputs.notes]


def test_printed_command_settles_all_questions_and_init_keeps_the_answers(save_tables, tmp_path, capsys):
    tables, path = save_tables(**AMBIGUOUS_TABLES), tmp_path / "shop.toml"
    assert main(["init", str(tables["demand"]), "--items", str(tables["items"]), "--out", str(path)]) == 2
    message = capsys.readouterr().err
    assert_mentions(message, '"Sent"', '"qty_shipped" (9, 70)', "Parked", "Ordered Qty", "Del. time")
    assert main(shlex.split(message.splitlines()[-1])[1:]) == 0
    columns = tomllib.loads(path.read_text("utf-8"))["columns"]
    assert columns["demand"] == {"unique_id": ["sku"], "ds": ["Made"], "y": ["qty_ordered"]}
    assert "on_hand" not in columns["items"]
    inputs = invsim.check(path)
    assert inputs.demand["y"].sum() == 200
    assert inputs.items[["on_hand", "on_order", "lead_time"]].to_numpy().tolist() == [[4, 5, 2]]
    assert invsim.check(path, columns={"demand": {"y": "qty_shipped"}}).demand["y"].sum() == 180
