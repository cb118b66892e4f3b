"""Random tables, written in random layouts and locales, are read back unchanged."""

import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from invsim.config.input_settings import InputSettings
from invsim.errors import InputError
from invsim.io.readers.dataset import read_dataset
from tests.io.helpers import get_period_labels, get_sales

pytestmark = pytest.mark.slow

IDS = ["00123", "123", "NA", "Café crème", "a,b", 'pipe 2"', "x;y", "1.200", "Größe 5", "null", "4006381333931"]
HEADERS = [
    ("unique_id", "ds", "y"),
    ("SKU", "DATE", "Units Sold"),
    ("Item No.", "Period", "Qty"),
    ("Artikel", "Pvm", "Anzahl"),
]
DATE_FORMATS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%Y", "%B %d, %Y", "%Y%m%d", "%Y/%m/%d 00:00"]
NUMBER_FORMATS = [(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")]


@st.composite
def generate_tables(draw):
    ids = draw(st.lists(st.sampled_from(IDS), min_size=1, max_size=4, unique=True))
    start = draw(st.dates(pd.Timestamp("2015-01-01").date(), pd.Timestamp("2030-01-01").date()))
    dates = pd.date_range(
        start, periods=draw(st.integers(3, 20)), freq=draw(st.sampled_from(["D", "7D", "MS", "ME", "QS"]))
    )
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    values = rng.integers(0, draw(st.sampled_from([3, 900, 5000, 3_000_000])), (len(dates), len(ids)))
    values[[0, -1]] += 1
    return pd.DataFrame(values / draw(st.sampled_from([1, 2, 8])), dates, ids)


def build_rows(table, layout, headers, format_date, format_number):
    if layout == "period columns":
        return [
            [headers[0], *map(format_date, table.index)],
            *([item, *map(format_number, table[item])] for item in table),
        ]
    if layout == "item columns":
        return [[headers[1], *table], *([format_date(day), *map(format_number, row)] for day, row in table.iterrows())]
    return [
        list(headers),
        *([item, format_date(day), format_number(value)] for (day, item), value in table.stack().items()),
    ]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    table=generate_tables(),
    layout=st.sampled_from(["long", "period columns", "item columns"]),
    headers=st.sampled_from(HEADERS),
    date_format=st.sampled_from(DATE_FORMATS),
    marks=st.sampled_from(NUMBER_FORMATS),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from([[], [["Sales report"], []]]),
    shuffle=st.randoms(use_true_random=True).map(lambda random: random.shuffle),
)
def test_table_round_trips_or_error_names_required_option(
    table, layout, headers, date_format, marks, separator, encoding, line_end, title, shuffle
):
    def format_number(value):
        return f"{value:,.3f}".rstrip("0").rstrip(".").translate({ord("."): marks[0], ord(","): marks[1]})

    header, *rows = build_rows(table, layout, headers, lambda day: day.strftime(date_format), format_number)
    shuffle(rows)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows([*title, header, *rows])
    explicit_settings = {
        "separator": {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}[separator],
        "date_order": "mdy" if date_format.startswith("%m") else "dmy",
        "decimal_mark": "point" if marks[0] == "." else "comma",
    }
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "demand.csv")
        path.write_bytes(text.getvalue().encode(encoding))
        try:
            dataset = read_dataset(InputSettings(demand=path))
        except InputError as error:
            assert any(option in str(error) for option in ("--date-order", "--decimal-mark", "--separator"))
            dataset = read_dataset(InputSettings(demand=path, **explicit_settings))
        # In a comma-separated file, 1.125 is a decimal by convention, and a diagnostic names the overriding option.
        if (separator, marks[0]) == (",", ",") and any(
            "--decimal-mark" in diagnostic.text for diagnostic in dataset.diagnostics
        ):
            dataset = read_dataset(InputSettings(demand=path, **explicit_settings))
    assert get_sales(dataset) == table.to_dict("list")
    assert get_period_labels(dataset) == list(table.index.strftime("%Y-%m-%d"))
