"""Containers, column types, quoting, headers of several rows, and rows that several files share."""

import datetime
import gzip
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import invsim
from invsim.io.parsing.sources import compute_source_hash
from tests.io.helpers import assert_mentions, build_unit_demand, get_diagnostic, get_period_labels, get_sales
from tests.io.test_files import SMALL_CSV, SMALL_SALES, build_small_frame, write_workbook

WEEKS = pd.date_range("2024-01-01", periods=20, freq="7D")
WEEKLY = pd.DataFrame({"sku": np.repeat(["A", "B"], 20), "date": np.tile(WEEKS, 2), "qty": np.arange(40) % 7 + 1})
WEEKLY_TOTAL = 5 * 28 + 15


def sum_sales(dataset):
    return sum(map(sum, get_sales(dataset).values()))


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("suffix", ["zip", "gz", "bz2", "zst"])
def test_directory_with_mixed_compression_is_read_whole(read_tables, tmp_path, suffix):
    WEEKLY[:25].to_csv(tmp_path / "first.csv", index=False)
    content = WEEKLY[25:].to_csv(index=False).encode()
    if suffix == "zip":
        write_zip(tmp_path / "second.csv.zip", {"export/second.csv": content, "__MACOSX/._second.csv": b"\0"})
    else:
        with pa.output_stream(tmp_path / f"second.csv.{suffix}") as stream:
            stream.write(content)
    assert sum_sales(read_tables(tmp_path)) == WEEKLY_TOTAL


@pytest.mark.parametrize("name", ["more.7z", "more.csv.xz", "more.tar.gz"])
def test_unsupported_archive_in_directory_is_not_skipped(capture_error, tmp_path, name):
    (tmp_path / "sales.csv").write_text(SMALL_CSV)
    (tmp_path / name).write_bytes(b"content")
    assert name in capture_error(tmp_path)


def test_zip_members_are_selected_by_name(read_tables, capture_error, tmp_path):
    members = {"sales.parquet": build_small_frame().to_parquet(), "items.csv": "unique_id,moq\nA,12\n"}
    path = write_zip(tmp_path / "export.zip", members)
    dataset = read_tables(f"{path}#sales.parquet", items=f"{path}#items.csv")
    assert (get_sales(dataset), dataset.item_parameters["moq"][0]) == (SMALL_SALES, 12)
    assert '"items.csv"' in capture_error(f"{path}#item.csv")


@pytest.mark.parametrize("name", ["sales.parquet.gzip", "sales.parquet.gz", "sales.gz.parquet", "sales.parquet.snappy"])
def test_parquet_suffix_may_name_the_codec(read_tables, tmp_path, name):
    build_small_frame().to_parquet(tmp_path / name, compression="gzip")
    assert get_sales(read_tables(tmp_path / name)) == get_sales(read_tables(tmp_path)) == SMALL_SALES


def test_gzipped_parquet_file_is_read(read_tables, tmp_path):
    (tmp_path / "sales.parquet.gz").write_bytes(gzip.compress(build_small_frame().to_parquet()))
    assert get_sales(read_tables(tmp_path / "sales.parquet.gz")) == SMALL_SALES


def test_delta_table_is_read_at_its_latest_version(read_tables, capture_error, tmp_path, monkeypatch):
    write_deltalake(tmp_path, build_small_frame().assign(y=9), partition_by="unique_id")
    first_hash = compute_source_hash(tmp_path)
    write_deltalake(tmp_path, build_small_frame(), mode="overwrite")
    assert get_sales(read_tables(tmp_path)) == SMALL_SALES
    assert compute_source_hash(tmp_path) != first_hash
    assert "Delta" in capture_error(tmp_path / "*" / "*.parquet")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "invsim[delta]" in capture_error(tmp_path)


def test_lazy_frame_is_collected(read_tables):
    assert get_sales(read_tables(pl.from_pandas(build_small_frame()).lazy())) == SMALL_SALES


@pytest.mark.slow
def test_period_column_is_read_in_a_process_without_pandas_extension_types(tmp_path):
    build_unit_demand(pd.period_range("2023-01", periods=24, freq="M")).to_parquet(path := tmp_path / "sales.parquet")
    script = (
        "import sys, pyarrow.parquet as pq; from invsim.io.readers.dataset import InputSettings, read_dataset\n"
        "for source in sys.argv[1], pq.read_table(sys.argv[1]):\n"
        "    c = read_dataset(InputSettings(demand=source)).calendar; print(c.period, c.first_label, c.period_count)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "month 2023-01-01 24\n" * 2


def test_period_column_is_read_from_parquet(read_tables, tmp_path):
    build_unit_demand(pd.period_range("2023-01", periods=2, freq="M")).to_parquet(tmp_path / "sales.parquet")
    assert get_period_labels(read_tables(tmp_path / "sales.parquet")) == ["2023-01-01", "2023-02-01"]


@pytest.mark.parametrize("scale", [0, 9])
@pytest.mark.parametrize("ids", [["100000000000000001", "100000000000000002"], ["0", "15"]])
def test_decimal_columns_are_exact(read_tables, tmp_path, ids, scale):
    def build_decimals(texts, scale=9):
        return pa.array(map(Decimal, texts), pa.decimal128(38, scale))

    id_column = build_decimals(ids, scale)
    pq.write_table(pa.table({"sku": id_column, "t": [1, 1], "y": build_decimals(["1.125", "0"])}), tmp_path / "a.pq")
    items = pa.table({"sku": id_column, "case_pack": build_decimals(["30", "0.3"])})
    dataset = read_tables(tmp_path / "a.pq", items=items)
    assert get_sales(dataset) == dict(zip(ids, [[1.125], [0]], strict=True))
    assert dataset.item_parameters["case_pack"].tolist() == [30, 0.3]


def test_workbook_durations_and_percentages_keep_their_values(read_tables, tmp_path):
    rows = [["A", datetime.timedelta(days=14), 1.2], ["B", "3 weeks", 0.25]]
    book = pd.ExcelWriter(tmp_path / "items.xlsx", engine="xlsxwriter")
    with book:
        sheet = book.book.add_worksheet()
        sheet.write_row(0, 0, ["sku", "lead_time", "Holding rate %"])
        for index, row in enumerate(rows, 1):
            sheet.write_row(index, 0, row[:2], book.book.add_format({"num_format": "[h]:mm:ss"}))
            sheet.write(index, 2, row[2], book.book.add_format({"num_format": "0%"}))
    parameters = read_tables(WEEKLY, items=tmp_path / "items.xlsx").item_parameters
    assert (parameters["lead_time"].tolist(), parameters["holding_rate"].tolist()) == ([2, 3], [1.2, 0.25])


def test_deliveries_are_read_from_a_workbook(tmp_path):
    lines = [["A", day, day + pd.Timedelta(days=14)] for day in WEEKS[:4]]
    path = write_workbook(tmp_path / "book.xlsx", Deliveries=[["unique_id", "placed", "received"], *lines])
    assert invsim.order(WEEKLY, deliveries=path, on_hand=0, rule="cover", cover=2).items["arrival"][0] == WEEKS[
        -1
    ] + pd.Timedelta(weeks=3)


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize(("column", "row_count"), [(0, 1), (0, 10), (3, 1), (3, 10)])
def test_unclosed_quotation_mark_never_hides_rows(read_tables, capture_error, separator, column, row_count):
    table = WEEKLY.astype(str)
    table.insert(column, "description", ["bag"] * 20 + ['"Jumbo bag'] * row_count + ["bag"] * (20 - row_count))
    content = "".join(separator.join(row) + "\n" for row in [table.columns, *table.to_numpy()])
    assert_mentions(capture_error(content), "row 22", "--quote-mark")
    assert sum_sales(read_tables(content, quote_mark="none")) == WEEKLY_TOTAL


def test_quoted_value_may_have_several_lines(read_tables):
    assert sum_sales(read_tables(WEEKLY.assign(note="Main St, 4\nTown").to_csv(index=False))) == WEEKLY_TOTAL
    like_a_row = WEEKLY.assign(note="a,b\n1,2,3").to_csv(index=False)
    assert sum_sales(read_tables(like_a_row, quote_mark="double")) == WEEKLY_TOTAL


def test_encoding_that_differs_after_the_sample_is_named(read_tables, capture_error):
    content = ("sku,t,qty\n" + f"{'A' * 999},1,1\n" * 9000 + "Café,2,5\n").encode("cp1252")
    assert "--encoding" in capture_error(content)
    assert get_sales(read_tables(content, encoding="cp1252"))["Café"] == [0, 5]


@pytest.mark.parametrize("padding", range(3))
def test_utf_8_character_may_cross_the_end_of_the_sample(read_tables, padding):
    content = "sku,t,qty\n" + " " * padding + f"{'€' * 333},1,1\n" * 9000
    assert get_sales(read_tables(content)) == {"€" * 333: [9000]}


@pytest.mark.parametrize("copy_name", ["sales.xlsx", "copy.parquet", "sales (1).csv"])
def test_copy_of_a_file_is_never_summed_in_silence(read_tables, capture_error, tmp_path, copy_name):
    WEEKLY.to_csv(tmp_path / "sales.csv", index=False, date_format="%d.%m.%Y" if "xlsx" in copy_name else None)
    write_copy = {"xlsx": WEEKLY.to_excel, "parquet": WEEKLY.to_parquet, "csv": WEEKLY[::-1].to_csv}
    write_copy[copy_name.split(".")[1]](tmp_path / copy_name, index=False)
    assert_mentions(capture_error(tmp_path), "sales.csv", copy_name, "40 rows", "--repeated-rows")
    assert sum_sales(read_tables(tmp_path, repeated_rows="drop")) == WEEKLY_TOTAL
    assert sum_sales(read_tables(tmp_path, repeated_rows="sum")) == 2 * WEEKLY_TOTAL


def test_overlapping_exports_are_never_summed_in_silence(read_tables, capture_error):
    exports = [WEEKLY[WEEKLY["date"] < WEEKS[12]], WEEKLY[WEEKLY["date"] >= WEEKS[8]]]
    assert_mentions(capture_error(exports), "8 rows", "--repeated-rows")
    assert sum_sales(read_tables(exports, repeated_rows="drop")) == WEEKLY_TOTAL


@pytest.mark.parametrize("rate", [0.02, 0.3, 5])
def test_files_of_several_stores_are_summed(read_tables, rate):
    rng, grid = np.random.default_rng(0), pd.MultiIndex.from_product([[*"ABCDEFGHIJ"], WEEKS], names=["sku", "date"])
    stores = [grid.to_frame(index=False).assign(qty=rng.poisson(rate, len(grid))) for _ in range(12)]
    assert sum_sales(read_tables(stores)) == sum(store["qty"].sum() for store in stores)


MULTI_ROW_HEADER = [
    ["SKU nr", "cost price", *[2012] * 12],
    ["", "per unit", *(f"week {week}" for week in range(1, 13))],
    ["", "(Euro)", *[""] * 12],
    [1, 1.25, *[10] * 12],
    [2, 2.5, *[5] * 12],
]


@pytest.mark.parametrize(("title_count", "header_rows"), [(0, 3), (0, 2), (0, [1, 2, 3]), (2, "3"), (2, "3-5")])
@pytest.mark.parametrize("is_workbook", [False, True])
def test_header_rows_are_joined(read_tables, tmp_path, title_count, header_rows, is_workbook):
    rows = [[], ["Sales report"]][:title_count] + MULTI_ROW_HEADER
    text = "\n".join(",".join(map(str, row)) for row in rows)
    source = write_workbook(tmp_path / "sales.xlsx", Sales=rows) if is_workbook else text
    dataset = read_tables(source, header_rows=header_rows)
    assert get_sales(dataset) == {"1": [10] * 12, "2": [5] * 12}
    assert get_period_labels(dataset)[0] == "2012-01-02"


def test_year_in_merged_cells_applies_to_its_months(read_tables):
    dataset = read_tables("sku,2023,,2024,\n,Nov,Dec,Jan,Feb\nA,1,2,3,4\n", header_rows=2)
    assert (get_sales(dataset), get_period_labels(dataset)[-1]) == ({"A": [1, 2, 3, 4]}, "2024-02-01")


def test_header_rows_is_rejected_for_a_frame(capture_error):
    assert "header_rows" in capture_error(WEEKLY, header_rows=2)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec", range(1, 13)),
        ("Nov,Dec,Jan,Feb", [1, 2, 3, 4]),
        ("Feb,Jan,Dec,Nov", [4, 3, 2, 1]),
    ],
)
def test_month_names_without_a_year_are_numbered_months(read_tables, header, expected):
    dataset = read_tables(f"Sku,{header}\nA,{','.join(map(str, sorted(expected)))}\n")
    assert (dataset.calendar.period, get_sales(dataset)) == ("month", {"A": [*expected]})


def test_week_53_of_a_year_without_one_joins_the_next_week(read_tables):
    dataset = read_tables("sku,year,week,qty\nA,2023,51,70\nA,2023,52,70\nA,2023,53,30\nA,2024,1,40\nA,2024,2,70\n")
    assert get_sales(dataset) == {"A": [70] * 4}
    assert "53" in get_diagnostic(dataset, "non_iso_week").text


@pytest.mark.parametrize(
    ("texts", "last"),
    [
        ([f"01.{month:02}.2023" for month in range(1, 13)], "2023-12-01"),
        (["01.03.2024", "04.03.2024", "07.03.2024"], "2024-03-07"),
        (["1.2.24", "2.2.24"], "2024-02-02"),
        ([f"{month:02}.01.{year}" for year in (2022, 2023) for month in range(1, 13)], "2023-12-01"),
    ],
)
def test_dates_with_dots_are_day_first_unless_they_show_otherwise(read_tables, texts, last):
    assert get_period_labels(read_tables(build_unit_demand(texts)))[-1] == last


@pytest.mark.parametrize(("separator", "expected_period"), [("/", 32), (".", 4)])
def test_dotted_date_inherits_month_first_only_from_dotted_dates(read_tables, separator, expected_period):
    demand = build_unit_demand([f"01{separator}{day}{separator}2024" for day in (30, 31)])
    dataset = read_tables(demand, open_orders="sku,ds,quantity\nA,02.03.2024,5\n")
    assert dataset.open_orders.period.tolist() == [expected_period]


def test_negative_number_may_follow_an_apostrophe(tmp_path):
    (tmp_path / "items.csv").write_text("SKU,Stock,max\nA,'-3,20\n")
    orders = invsim.order(WEEKLY[:20], items=tmp_path / "items.csv", rule="min_max", shortage="backorder")
    assert orders.lines["quantity"].tolist() == [23]


def test_fractional_orders_and_levels_have_no_float_noise():
    items = pd.DataFrame({"sku": ["A", "B"], "on_hand": [0.1, 0], "min": [0.2, 1], "max": [0.4, 2.1]})
    orders = invsim.order(WEEKLY.assign(qty=0.1), items=items.assign(case_pack=[0.1, 0.7]), rule="min_max").items
    assert orders["quantity"].tolist() == orders["need"].tolist() == [0.3, 2.1]
    assert (orders["reorder_point"].tolist(), orders["order_up_to"][0]) == ([0.2, 1], 0.4)
