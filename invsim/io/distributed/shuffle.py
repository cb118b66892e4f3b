"""Parquet files that are scanned on workers, and the repartitioning of their rows by ranges of item ids."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched
from operator import attrgetter
from typing import Any

import pyarrow as pa
from dask.sizeof import sizeof
from distributed import Client, Future

from invsim.arrays import TextArray
from invsim.data.dask_client import fetch_result, submit_task
from invsim.errors import InputError
from invsim.io.context import AmbiguousPartitionError
from invsim.io.parsing.arrow import read_frame
from invsim.io.parsing.identifiers import ItemIdColumn, merge_item_ids
from invsim.io.parsing.repeated_rows import group_by_partition, resolve_repeated_rows
from invsim.io.parsing.table import SAMPLE_ROWS, Table, cast_to_text

_MERGE_FAN_IN = 8


@dataclass(frozen=True)
class ScannedFile:
    """The result of a scan, which stays on its worker."""

    rows: Any
    """Sorted by id, with a method `select_id_range`."""
    items: ItemIdColumn
    metadata: Any = None

    @property
    def id_range(self) -> tuple[str, str]:
        return min(self.items.ids), max(self.items.ids)

    def select_rows(self, first_id: str, last_id: str) -> Any:
        return self.rows.select_id_range(first_id, last_id)


class ScannedFiles:
    """The driver's handle on the scanned `tables`. Deleting it frees their rows on the workers."""

    def __init__(self, client: Client, scan_file: Callable[[Table], ScannedFile], tables: Sequence[Table]) -> None:
        self.client = client
        self.files = [submit_task(client, partial(_scan_file, scan_file, table)) for table in tables]
        summaries = fetch_parts(client, attrgetter("id_range", "metadata"), self.files)
        self.id_ranges, self.metadata = zip(*summaries, strict=True)

    def merge_ids(self, table_name: str) -> ItemIdColumn:
        """Return the distinct ids. They are merged on the workers, because every file may contain every id."""
        futures = [submit_task(self.client, attrgetter("items"), file, name="get_ids") for file in self.files]
        while True:
            batches = batched(futures, _MERGE_FAN_IN, strict=False)
            futures = [submit_task(self.client, partial(merge_item_ids, table_name), list(batch)) for batch in batches]
            if len(futures) == 1:
                return fetch_result(futures[0])

    def select_rows(self, ids: TextArray) -> list[Future]:
        """Return the rows in the range of the sorted `ids`, from each file whose ids overlap that range."""
        return [
            submit_task(self.client, partial(ScannedFile.select_rows, first_id=ids[0], last_id=ids[-1]), file)
            for file, (first_id, last_id) in zip(self.files, self.id_ranges, strict=True)
            if first_id <= ids[-1] and last_id >= ids[0]
        ]


def reject_copied_files(client: Client, tables: Sequence[Table], action: str | None) -> None:
    """Raise AmbiguousPartitionError if `tables` begin with the same rows, or `action` is to drop repeated rows."""
    for group in group_by_partition(tables) if action != "sum" else ():
        if len(group) > 1:
            with treat_errors_as_ambiguous():
                if action:
                    raise InputError('repeated_rows is "drop", which compares all files in one process.')
                heads = [submit_task(client, partial(_read_first_rows, table)) for table in group]
                resolve_repeated_rows([read_frame(*fetch_result(head)) for head in heads], None)


def _read_first_rows(table: Table) -> tuple[pa.Table, str]:
    columns = [cast_to_text(next(iter(table.read_chunks(header)))[:SAMPLE_ROWS]) for header in table.headers]
    return pa.table(columns, table.headers), table.name


def fetch_parts(client: Client, get_part: Callable[[Any], Any], futures: Iterable[Future]) -> list[Any]:
    """Return `get_part` of each result of `futures`, without moving the rest to the driver."""
    return list(map(fetch_result, [submit_task(client, get_part, future, name="get_part") for future in futures]))


@contextmanager
def treat_errors_as_ambiguous() -> Iterator[None]:
    """Convert errors to AmbiguousPartitionError, because the other partitions may resolve an error in one."""
    try:
        yield
    except InputError as error:
        raise AmbiguousPartitionError(str(error)) from None
    except OSError as error:
        raise AmbiguousPartitionError(f"A worker cannot open a file ({error}); use a shared directory.") from None


def _scan_file(scan_file: Callable[[Table], ScannedFile], table: Table) -> ScannedFile:
    with treat_errors_as_ambiguous():
        return scan_file(table)


@sizeof.register(ScannedFile)
def _get_size(file: ScannedFile) -> int:
    return sizeof(file.rows)
