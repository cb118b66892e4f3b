import datetime
import gzip
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from invsim.io.parsing.sources import compute_source_hash
from tests.io.helpers import assert_mentions, get_diagnostic, get_period_labels, get_sales

SMALL_CSV = "unique_id,ds,y\nA,2024-01-01,1\nA,2024-01-02,2\nB,2024-01-02,3\n"
SMALL_SALES = {"A": [1, 2], "B": [0, 3]}


def build_small_frame():
    dates = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02"])
    return pd.DataFrame({"unique_id": ["A", "A", "B"], "ds": dates, "y": [1, 2, 3]})


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


@pytest.mark.parametrize(
    "name",
    [
        "german.csv",
        "us_report.csv",
        "unicode_text.txt",
        "zeros_left_out.csv",
        "months_across.csv",
        "items_across.csv",
        "workbook.xlsx",
        "order_lines.csv",
    ],
)
def test_common_exports_match_clean_file(read_tables, data_directory, name):
    dataset = read_tables(data_directory / "equivalent" / name, period="month")
    assert {item: sum(row) for item, row in get_sales(dataset).items()} == {
        "00123": 43310,
        "NA": 69,
        "Café crème": 1380,
    }
    assert get_sales(dataset) == get_sales(read_tables(data_directory / "clean.csv"))
    assert dataset.diagnostics[0].topic == "demand"
    assert_mentions(dataset.diagnostics[0].text, "3 items", "36 months", "2023-01-", "44,759")


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("mistyped_year.csv", ["row 21", "2204"]),
        ("text_in_quantity.csv", ["row 10", '"12 cases"']),
        ("two_quantities.csv", ["qty_ordered", "qty_shipped", "--quantity-column"]),
        ("header_only.csv", ["no rows"]),
    ],
)
def test_error_names_file_and_cause(capture_error, data_directory, name, facts):
    assert_mentions(capture_error(data_directory / "invalid" / name), name, *facts)


@pytest.mark.parametrize(
    "content",
    [
        SMALL_CSV.replace("\n", "\r"),
        SMALL_CSV.replace(",", "|"),
        SMALL_CSV.replace(",", ", "),
        SMALL_CSV.replace("\n", ",\n"),
        SMALL_CSV.replace("\nA", "\n\n  \nA"),
        "sep=;\n" + SMALL_CSV.replace(",", ";"),
        "Report,Sales\nDate,2024-02-01\n\n" + SMALL_CSV + "\n(3 rows affected)\n",
        SMALL_CSV.replace("y\n", "y\n---,---,---\n"),
        SMALL_CSV.replace("B,", "unique_id,ds,y\nB,"),
        ",unique_id,ds,y\n0,A,2024-01-01,1\n1,A,2024-01-02,2\n2,B,2024-01-02,3\n",
        SMALL_CSV.encode("utf-16-be"),
        SMALL_CSV.encode("utf-8-sig"),
    ],
)
def test_csv_dialect_does_not_change_sales(read_tables, content):
    assert get_sales(read_tables(content if isinstance(content, bytes) else content.encode())) == SMALL_SALES


def test_late_non_ascii_byte_determines_encoding(read_tables):
    content = "sku,t,qty\n" + "A,1,1\n" * 80_000 + "Café,2,5\n"
    assert get_sales(read_tables(content.encode("cp1252"))) == {"A": [80_000, 0], "Café": [0, 5]}


def test_encoding_setting_reads_other_encodings(read_tables):
    assert list(read_tables("sku,t,qty\nŁódź,1,1\n".encode("cp1250"), encoding="cp1250").ids) == ["Łódź"]


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        (b"", ["empty"]),
        (b"\n\n", ["empty"]),
        ("Sales\n\nsku,t,qty\nA,1,1\n\n \nA,2,x\n", ["row 7", "qty", '"x"']),
        ("sku,t,qty\nA,1,1\nA,2,1,143\nA,3,5\n", ["row 3", "A,2,1,143", " 4 "]),
        ('sku,t,qty\nA,1,1\n"A,2,1\nA,3,5\n', ["row 3", "quotation mark"]),
        ("A,2024-01-01,1\nA,2024-01-02,2\n", ["2024-01-01", "header"]),
        ("sku,t,y,y\nA,1,1,2\n", ['"y"', "two columns"]),
        (bytes(range(256)) * 4, ["demand.csv"]),
    ],
)
def test_malformed_file_is_rejected_with_location(capture_error, content, facts):
    assert_mentions(capture_error(content), *facts)


@pytest.mark.parametrize("name", ["sales.xlsx", "sales.parquet", "sales.csv.gz"])
def test_content_that_contradicts_suffix_is_rejected(capture_error, tmp_path, name):
    (tmp_path / name).write_text(SMALL_CSV)
    assert name in capture_error(tmp_path / name)


def test_missing_file_error_suggests_similar_name(capture_error, tmp_path):
    (tmp_path / "sales.csv").write_text(SMALL_CSV)
    assert '"sales.csv"' in capture_error(tmp_path / "sale.csv")


def test_gzip_and_parquet_are_read(read_tables, tmp_path):
    (tmp_path / "sales.tsv.gz").write_bytes(gzip.compress(SMALL_CSV.replace(",", "\t").encode()))
    build_small_frame().to_parquet(tmp_path / "sales.parquet", row_group_size=2)
    assert (
        get_sales(read_tables(tmp_path / "sales.tsv.gz"))
        == get_sales(read_tables(str(tmp_path / "sales.parquet")))
        == SMALL_SALES
    )


def test_directory_or_glob_is_one_table_with_one_date_format(read_tables, capture_error, tmp_path):
    for number, date in enumerate(["01.11.2023", "01.12.2023", "01.01.2024"]):
        (tmp_path / f"{number}.csv").write_text(f"sku;date;qty\nA;{date};{number + 1}\n")
    assert get_sales(read_tables(tmp_path)) == get_sales(read_tables(tmp_path / "*.csv")) == {"A": [1, 2, 3]}
    assert get_period_labels(read_tables(tmp_path))[0] == "2023-11-01"
    (tmp_path / "3.csv").write_text("sku;date;qty\nA;01.02.2024;many\n")
    assert "3.csv, row 2" in capture_error(tmp_path)


def test_yearly_files_with_period_columns_are_combined(read_tables, tmp_path):
    (tmp_path / "2023.csv").write_text("sku,2023-11,2023-12\nA,1,2\n")
    (tmp_path / "2024.csv").write_text("sku,2024-01,2024-02\nA,3,4\nB,5,6\n")
    assert get_sales(read_tables(tmp_path)) == {"A": [1, 2, 3, 4], "B": [0, 0, 5, 6]}


def test_partition_directory_becomes_column(read_tables, tmp_path):
    build_small_frame().to_parquet(tmp_path / "sales", partition_cols=["unique_id"])
    assert get_sales(read_tables(tmp_path / "sales")) == SMALL_SALES


@pytest.mark.parametrize(
    "convert_frame",
    [
        pa.Table.from_pandas,
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).with_columns(pl.col("unique_id").cast(pl.Categorical)),
        lambda frame: frame.set_index(["unique_id", "ds"]),
        lambda frame: frame.set_index(["unique_id", "ds"])["y"],
        lambda frame: frame.set_axis([7, 3, 7]),
        lambda frame: frame.astype({"unique_id": pd.CategoricalDtype(["B", "unused", "A"])}),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype(str),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.assign(ds=frame["ds"].dt.to_period("D")),
        lambda frame: frame.assign(ds=frame["ds"].dt.tz_localize("Asia/Tokyo")),
        lambda frame: frame.assign(y=[1, "2", 3.0]),
        lambda frame: frame.pivot(index="ds", columns="unique_id", values="y"),
        lambda frame: frame.pivot(index="unique_id", columns="ds"),
        lambda frame: frame.pivot(index="ds", columns="unique_id", values="y").rename_axis(None),
    ],
)
def test_frames_are_read_with_any_dtype_and_index(read_tables, convert_frame):
    dataset = read_tables(convert_frame(build_small_frame()))
    assert get_sales(dataset) == SMALL_SALES
    assert get_period_labels(dataset) == ["2024-01-01", "2024-01-02"]


def test_unsupported_source_type_is_rejected(capture_error):
    assert_mentions(capture_error(42), "demand", "int", "data frame")


def test_one_workbook_provides_several_tables(read_tables, capture_error, tmp_path):
    months = [datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)]
    path = write_workbook(
        tmp_path / "book.xlsx",
        North=[["Item", *months], [123, 1.125, "n/a"], ["B", "2", 3]],
        South=[["Item", *months], [123, 5, 6]],
        Master=[["Item", "MOQ"], [123, 12]],
    )
    assert '--sheet "North"' in capture_error(path)
    dataset = read_tables(path, sheet="north", items=path)
    assert get_sales(dataset) == {"123": [1.125, 0], "B": [2, 3]}
    assert dataset.item_parameters["moq"][0] == 12
    assert get_sales(read_tables(f"{path}#South")) == {"123": [5, 6]}
    assert '"South"?' in capture_error(path, sheet="Sout")


def test_spreadsheet_error_value_is_rejected(capture_error, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet("Sales")
        sheet.write_row(2, 1, ["sku", "t", "qty"])
        sheet.write_row(3, 1, ["A", 1])
        sheet.write_formula(3, 3, "=1/0", None, "#DIV/0!")
    assert_mentions(capture_error(tmp_path / "book.xlsx"), 'sheet "Sales"', "row 4", "qty", "#DIV/0!")


def test_columns_diagnostic_lists_used_and_unused_columns(read_tables, data_directory):
    text = get_diagnostic(read_tables(data_directory / "equivalent" / "order_lines.csv"), "columns").text
    assert text.endswith('"Item", periods from "Order Date", units from "Quantity"; not used: "Invoice", "Unit Price".')


def test_source_hash_depends_on_content(tmp_path):
    (tmp_path / "abc.csv").write_bytes(b"abc")
    # The first example of FIPS 180-2.
    expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert compute_source_hash(tmp_path / "abc.csv") == expected
    frame_hash = compute_source_hash(build_small_frame())
    assert compute_source_hash(build_small_frame()) == frame_hash
    assert compute_source_hash(build_small_frame().assign(y=[1, 3, 2])) != frame_hash


@pytest.mark.slow
def test_clean_csv_imports_no_dialect_or_workbook_library(data_directory):
    script = (
        "import sys; from invsim.io.readers.dataset import InputSettings, read_dataset;"
        "read_dataset(InputSettings(demand=sys.argv[1])); print({'clevercsv', 'python_calamine'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, data_directory / "clean.csv"], text=True).strip()
        == "set()"
    )
