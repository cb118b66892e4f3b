import re

import numpy as np
import pandas as pd


def get_partition(dataset):
    return dataset.fetch_partition(np.arange(len(dataset.ids)))


def get_backtests(dataset):
    return get_partition(dataset).backtests


def get_sales(dataset):
    return dict(zip(dataset.ids, get_partition(dataset).sales.T.tolist(), strict=True))


def get_period_labels(dataset):
    return [str(label) for label in dataset.calendar.get_labels(np.arange(dataset.calendar.period_count))]


def get_diagnostic(dataset, topic):
    (match,) = [diagnostic for diagnostic in dataset.diagnostics if diagnostic.topic == topic]
    return match


def get_reported_numbers(dataset, topic):
    """Return the integers in the text of the diagnostic `topic`."""
    return [int(number) for number in re.findall(r"\d+", get_diagnostic(dataset, topic).text)]


def assert_mentions(message, *facts):
    """Assert that `message` contains each of `facts`: a file, row, column, value, option or keyword."""
    assert not [fact for fact in facts if fact not in message], message


def build_unit_demand(dates, item_id="A"):
    return pd.DataFrame({"unique_id": item_id, "ds": dates, "y": 1})


def build_weekly_csv(header, *lines):
    """Return a file with `lines` in each of 20 weeks. In a line, {date} is the Monday and {n} a running number."""
    weeks = pd.date_range("2024-01-01", periods=20, freq="7D").strftime("%Y-%m-%d")
    rows = [(date, line) for date in weeks for line in lines]
    return "\n".join([header, *(line.format(date=date, n=n) for n, (date, line) in enumerate(rows, 1001))]) + "\n"


def get_totals(dataset):
    return {item_id: sum(units) for item_id, units in get_sales(dataset).items()}


def build_quantity_csv(separator, quantities):
    """Return a file with one item, numbered periods, and the texts `quantities`."""
    rows = [["sku", "t", "qty"], *(["A", str(period), text] for period, text in enumerate(quantities))]
    return "\n".join(map(separator.join, rows))
