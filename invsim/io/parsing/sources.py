"""Opens a source as tables. A source is a path, a directory, a glob pattern, a data frame, or a list of these."""

import glob
import hashlib
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from invsim.config.input_settings import InputSettings
from invsim.diagnostics import format_count
from invsim.errors import InputError, format_suggestion
from invsim.io.parsing.arrow import read_frame, read_parquet
from invsim.io.parsing.repeated_rows import resolve_repeated_rows
from invsim.io.parsing.table import Table, concatenate_tables
lazy from invsim.io.parsing.delimited import read_delimited
lazy from invsim.io.parsing.excel import read_workbook

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_CODECS = frozendict({".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".lz4": "lz4"})
_UNSUPPORTED_SUFFIXES = (".xz", ".7z", ".rar", ".tar", ".tgz")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".zip", *_CODECS, *_WORKBOOK_SUFFIXES, *_UNSUPPORTED_SUFFIXES)
_HIDDEN_PREFIXES = (".", "~$", "_")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_DELTA_LOG = "_delta_log"


def open_tables(source: Any, table_kind: str, settings: InputSettings) -> list[Table]:
    """Return a table per file or frame in `source`. `table_kind` is the name of its setting, such as "demand"."""
    if isinstance(source, list | tuple):
        return [table for entry in source for table in open_tables(entry, table_kind, settings)]
    is_path, is_demand = isinstance(source, str | Path), table_kind == "demand"
    if is_demand and settings.header_rows and (not is_path or is_parquet(source)):
        raise InputError("header_rows applies to text files and workbooks, and demand is neither; omit it.")
    if not is_path:
        return [read_frame(source, f"{table_kind} table")]
    root, part = _split_part_name(source)
    if (root / _DELTA_LOG).is_dir():
        return [_read_delta_table(root)]
    # Another table shares the demand's header only if it is the same file, and not another sheet of a workbook.
    is_same = str(source) == str(settings.demand) and (part or root.suffix.lower() not in _WORKBOOK_SUFFIXES)
    options = {} if is_demand else {"sheet": None, "header_rows": settings.header_rows if is_same else None}
    settings = settings.model_copy(update=options | ({"sheet": part} if part else {}))
    tables = [
        table for path in _list_files(root) for table in _open_file(path, path.absolute(), root, table_kind, settings)
    ]
    # Some programs also write a file for an empty partition.
    return [table for table in tables if table.row_count] or tables[:1]


def open_combined_tables(table_kind: str, settings: InputSettings) -> list[Table]:
    """Open the setting `table_kind`, with a table per set of columns. One file alone may not determine its formats."""
    if (source := getattr(settings, table_kind)) is None and table_kind != "demand":
        return []
    if not (tables := open_tables(source, table_kind, settings)):
        raise InputError(f"{table_kind} is an empty list; expected a path or a data frame.")
    return [combine_tables(group) for group in group_by_columns(resolve_repeated_rows(tables, settings.repeated_rows))]


def group_by_columns(tables: Iterable[Table]) -> list[list[Table]]:
    groups = defaultdict(list)
    for table in tables:
        groups[table.separator, *sorted(table.headers)].append(table)
    return list(groups.values())


def combine_tables(tables: Sequence[Table]) -> Table:
    first, *rest = tables
    return concatenate_tables(f"{first.name} and {format_count(len(rest), 'more file')}", tables) if rest else first


def is_parquet(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return bool(source) and all(map(is_parquet, source))
    if not isinstance(source, str | Path):
        return False
    root = _split_part_name(source)[0]
    return not (root / _DELTA_LOG).is_dir() and all(map(_has_parquet_suffix, _list_files(root)))


def compute_source_hash(source: Any) -> str:
    """Return the SHA-256 of the bytes of the files in `source`, in name order, or of the content of a frame."""
    digest = hashlib.sha256()
    if isinstance(source, list | tuple):
        digest.update("".join(map(compute_source_hash, source)).encode())
    elif isinstance(source, str | Path):
        root = _split_part_name(source)[0]
        for path in sorted(root.glob(f"{_DELTA_LOG}/*.json")) or _list_files(root):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    else:
        table = read_frame(source, "the table")
        for column in map(table.get_column, table.headers):
            values = column.values.to_numpy(zero_copy_only=False)
            digest.update(column.header.encode())
            digest.update(repr(values.tolist()).encode() if values.dtype == object else values.tobytes())
            digest.update(column.codes.tobytes())
    return digest.hexdigest()


def _split_part_name(source: str | Path) -> tuple[Path, str | None]:
    """Return the path, and the sheet of a workbook or the member of a zip file that follows "#"."""
    container, _, part = str(source).rpartition("#")
    if container.lower().endswith((*_WORKBOOK_SUFFIXES, ".zip")):
        return Path(container).expanduser(), part
    return Path(source).expanduser(), None


def _has_parquet_suffix(path: Path) -> bool:
    """A last suffix such as ".gzip" or ".snappy" names the codec inside the file."""
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in (*_CODECS, ".snappy", ".br")]
    return bool(suffixes) and suffixes[-1] in _PARQUET_SUFFIXES


def _is_table_file(path: Path) -> bool:
    is_table = path.suffix.lower() in _TABLE_SUFFIXES or _has_parquet_suffix(path)
    return is_table and not path.name.startswith(_HIDDEN_PREFIXES)


def _list_files(root: Path) -> list[Path]:
    if root.is_dir():
        # Subdirectories other than partitions may contain anything, such as old copies or results.
        paths = filter(_is_table_file, root.rglob("*"))
        files = [path for path in paths if all("=" in directory for directory in path.relative_to(root).parts[:-1])]
    elif root.exists():
        return [root]
    else:
        files = [Path(match) for match in glob.glob(str(root), recursive=True)]  # noqa: PTH207
    for directory in {parent for path in files for parent in path.absolute().parents}:
        if (directory / _DELTA_LOG).is_dir():
            raise InputError(f"{root}: a Delta table keeps the files of old versions; pass the directory {directory}.")
    if files := sorted(path for path in files if path.is_file() and not path.name.startswith(_HIDDEN_PREFIXES)):
        return files
    if root.is_dir():
        raise InputError(f"{root}: the directory contains no CSV, Parquet or Excel file.")
    sibling_names = [path.name for path in root.parent.glob("*")]
    raise InputError(f"{root}: there is no such file.{format_suggestion(root.name, sibling_names)}")


def _read_delta_table(root: Path) -> Table:
    try:
        from deltalake import DeltaTable, exceptions
    except ImportError:
        raise InputError(f'{root}: a Delta table needs deltalake; run pip install "invsim[delta]".') from None
    try:
        return read_frame(DeltaTable(root).to_pyarrow_table(engine="datafusion"), root.name)
    except (exceptions.DeltaError, OSError, pa.ArrowException) as error:
        raise InputError(f"{root}: the Delta table cannot be read ({error}); export it as Parquet.") from None


def _open_file(
    path: Path, source: Path | pa.Buffer, root: Path, table_kind: str, settings: InputSettings
) -> list[Table]:
    """Return the tables in `source`, which is the file `path`, or its content if `path` is inside a zip file."""
    name, suffix = path.name, path.suffix.lower()
    open_stream = partial(pa.input_stream, source, compression=_CODECS.get(suffix))
    if {*_UNSUPPORTED_SUFFIXES} & {*map(str.lower, path.suffixes)}:
        raise InputError(f"{name}: unsupported archive format; extract it, or use zip, gzip, bz2 or zstd.")
    try:
        if not (start := open_stream(compression=None).read(1 << 12)):
            raise InputError(f"{name}: the file is empty.")
        if suffix == ".zip":
            with zipfile.ZipFile(open_stream()) as archive:
                members = _list_members(archive, name, settings.sheet)
                settings = settings.model_copy(update={"sheet": None}) if [settings.sheet] == members else settings
                contents = {path / member: pa.py_buffer(archive.read(member)) for member in members}
            return [table for entry in contents.items() for table in _open_file(*entry, root, table_kind, settings)]
        if _has_parquet_suffix(path):
            table = read_parquet(name, source if start.startswith(b"PAR1") else open_stream().read_buffer())
        # Some systems export tab-separated text with a workbook suffix.
        elif suffix in _WORKBOOK_SUFFIXES and (b"\t" not in start or start.startswith((b"PK", b"\xd0\xcf", b"<"))):
            table = read_workbook(name, open_stream().read(), table_kind, settings)
        else:
            table = read_delimited(name, open_stream, settings)
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{name}: the file cannot be read ({error}); check it, or export it again.") from None
    return [_add_partition_columns(table, path, root)]


def _list_members(archive: zipfile.ZipFile, name: str, requested: str | None) -> list[str]:
    members = sorted(member for member in archive.namelist() if _is_table_file(Path(member)))
    if any(_DELTA_LOG in member for member in archive.namelist()):
        raise InputError(f"{name}: the zip file contains a Delta table; extract it, and pass its directory.")
    if requested in members:
        return [requested]
    if not members or (requested and not members[0].lower().endswith(_WORKBOOK_SUFFIXES)):
        expected = f'"{requested}"' if requested else "CSV, Parquet or Excel file"
        raise InputError(f"{name}: the zip file contains no {expected}.{format_suggestion(requested or '', members)}")
    return members


def _add_partition_columns(table: Table, path: Path, root: Path) -> Table:
    """Add a constant column for each directory such as `store=7` between `root` and `path`."""
    directories = [directory.partition("=") for directory in path.parent.parts if directory not in root.parts]
    constants = {
        unquote(name): "" if value == _NULL_PARTITION else unquote(value)
        for name, equals, value in directories
        if equals and unquote(name) not in table.headers
    }
    values, width = list(constants.values()), len(table.headers)

    def read_column(index: int) -> Iterable[pa.Array]:
        return table.read_column(index) if index < width else [pa.repeat(values[index - width], table.row_count)]

    return replace(
        table,
        headers=[*table.headers, *constants],
        read_column=read_column,
        partition_headers=(*constants,),
        partition_values=(*values,),
    )
