"""Item ids, which are always text, from one key column or joined from several."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat

import numpy as np
import pyarrow as pa

from invsim.arrays import BoolArray, IntArray, TextArray
from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.io.context import ReadContext
from invsim.io.parsing.table import DictionaryColumn, Table, downcast_codes, encode_chunks

ID_SEPARATOR = "_"
_SCIENTIFIC_NOTATION = r"^\d[.,]\d+E\+\d\d$"


@dataclass(frozen=True)
class ItemIdColumn:
    """The item of each row, as a code that indexes `ids`."""

    codes: IntArray
    ids: list[str]
    """Two codes share an id if the file pads it in two ways."""
    components: dict[str, list[str]] = field(default_factory=dict)
    """For a composite key, each key column's value per code."""

    def drop_rows(self) -> ItemIdColumn:
        return replace(self, codes=np.empty(0, int))

    def sort_by_id(self) -> tuple[ItemIdColumn, IntArray]:
        """Return the column with ids and rows in id order, and the stable permutation of the rows."""
        ids, ranks = np.unique(np.array(self.ids, object), return_inverse=True)
        codes = downcast_codes(ranks, len(ids))[self.codes]
        order = np.argsort(codes, kind="stable")
        return ItemIdColumn(codes[order], ids.tolist()), order

    def select_id_range(self, first_id: str, last_id: str) -> tuple[ItemIdColumn, slice]:
        """Return the part of a sorted column from `first_id` to `last_id` inclusive, and its rows."""
        start, stop = bisect_left(self.ids, first_id), bisect_right(self.ids, last_id)
        rows = slice(*np.searchsorted(self.codes, np.array([start, stop], self.codes.dtype)))
        return ItemIdColumn(self.codes[rows] - start, self.ids[start:stop]), rows


@dataclass(frozen=True)
class ItemIndex:
    """The items to which other tables are joined."""

    ids: TextArray
    key: Sequence[str]
    """The key columns of the demand table."""

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {item_id: index for index, item_id in enumerate(self.ids.tolist())}

    def get_indices(self, ids: Sequence[str]) -> IntArray:
        """Return the index of each of `ids`, or -1 if it is absent, like `pandas.Index.get_indexer`."""
        return np.fromiter(map(self._indices.get, ids, repeat(-1)), np.int64, len(ids))

    def contains(self, ids: Sequence[str]) -> BoolArray:
        return self.get_indices(ids) >= 0

    def get_single_id(self, table: Table) -> str:
        """Return the item of a `table` without ids, which is defined only if there is one item."""
        if len(self.ids) > 1:
            raise build_missing_id_error(table)
        return self.ids[0]

    def join_ids(self, table: Table, ids: Sequence[str], context: ReadContext) -> IntArray:
        """Return `get_indices(ids)`. Flag the unmatched `ids` of `table`, or raise InputError if none matches."""
        indices = self.get_indices(ids)
        if not (unmatched := sorted({ids[code] for code in np.flatnonzero(indices < 0).tolist()})):
            return indices
        hint = self._format_near_match(unmatched)
        if (indices < 0).all():
            raise InputError(
                f'{table.name}: no id matches the demand table; it has ids such as "{unmatched[0]}", and demand has '
                f'ids such as "{self.ids[0]}".{hint or " Use the same id format, or set --id-column."}'
            )
        text = f"{table.name}: left out {format_count(len(unmatched), 'id')} that the demand table does not have.{hint}"
        context.add_flag("unmatched_ids", text, unmatched)
        return indices

    def _format_near_match(self, unmatched: Sequence[str]) -> str:
        normalized_ids = {item_id.lstrip("0").lower(): item_id for item_id in self.ids}
        for item_id in unmatched:
            if match := normalized_ids.get(item_id.removesuffix(".0").lstrip("0").lower()):
                return f' Ids are text, so "{item_id}" is not "{match}".'
        return ""


def build_missing_id_error(table: Table) -> InputError:
    return InputError(f'{table.name}: no column contains item ids; add one named "unique_id".')


def normalize_text(text: str) -> str:
    """Return `text` in Unicode form NFC, with no-break spaces as spaces."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def read_texts(table: Table, header: str) -> TextArray:
    column = table.get_column(header)
    return np.array(_normalize_values(column), object)[column.codes]


def read_item_ids(table: Table, key: Sequence[str]) -> ItemIdColumn:
    """Return the ids in the `key` columns. If `key` is empty, all rows belong to the id "item"."""
    if not key:
        return ItemIdColumn(np.zeros(table.row_count, np.uint8), ["item"])
    columns = [table.get_column(header) for header in key]
    for column in columns:
        if column.is_blank.any():
            raise column.build_error(column.is_blank, "enter the item id")
        if (is_rounded := column.match_values(_SCIENTIFIC_NOTATION)).any():
            raise column.build_error(is_rounded, "a spreadsheet has rounded this long id, so export the column as text")
    texts = [_normalize_values(column) for column in columns]
    if len(key) == 1:
        return ItemIdColumn(columns[0].codes, texts[0])
    codes, combinations = columns[0].codes, [(text,) for text in texts[0]]
    for column, values in zip(columns[1:], texts[1:], strict=True):
        codes, pair_codes = encode_chunks([pa.array(codes.astype(np.int64) * len(values) + column.codes)])
        pairs = (divmod(pair_code, len(values)) for pair_code in pair_codes.to_pylist())
        combinations = [(*combinations[left], values[right]) for left, right in pairs]
    return _build_composite_ids(table.name, key, combinations, codes)


def merge_item_ids(table_name: str, columns: Sequence[ItemIdColumn]) -> ItemIdColumn:
    """Return the distinct ids of `columns`, which have the same key, without rows."""
    if not columns[0].components:
        return ItemIdColumn(np.empty(0, int), list({item_id for column in columns for item_id in column.ids}))
    combinations = {row for column in columns for row in zip(*column.components.values(), strict=True)}
    return _build_composite_ids(table_name, list(columns[0].components), sorted(combinations), np.empty(0, int))


def _normalize_values(column: DictionaryColumn) -> list[str]:
    texts = column.texts.to_pylist()
    return texts if "".join(texts).isascii() else list(map(normalize_text, texts))


def _build_composite_ids(
    table_name: str, key: Sequence[str], combinations: Sequence[tuple[str, ...]], codes: IntArray
) -> ItemIdColumn:
    ids = [ID_SEPARATOR.join(combination) for combination in combinations]
    by_id = dict(zip(ids, combinations, strict=True))
    for item_id, combination in zip(ids, combinations, strict=True):
        if by_id[item_id] != combination:
            raise InputError(f'{table_name}: {combination} and {by_id[item_id]} share the id "{item_id}"; rename one.')
    components = {header: [combination[index] for combination in combinations] for index, header in enumerate(key)}
    return ItemIdColumn(downcast_codes(codes, len(ids)), ids, components)
