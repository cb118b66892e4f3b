"""`Findings` as a zip archive of `findings.json` and one Parquet file per table. Reading it executes no code."""

import io
import json
import zipfile
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from invsim.errors import InputError
from invsim.report.findings import Findings

RESULT_FORMAT = 1
ARCHIVE_NAME = "result.zip"
_JSON_NAME = "findings.json"
_DATE_KEY = "$date"


def write_archive(findings: Findings, path: Path) -> None:
    # Parquet cannot store mixed types, such as the what-if values 2 and "+1 week", so object columns are JSON text.
    json_columns = {
        name: [column for column, dtype in table.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
        for name, table in findings.tables.items()
    }
    fields = {"format": RESULT_FORMAT, **asdict(replace(findings, tables={})), "tables": json_columns}
    with zipfile.ZipFile(path, "w") as archive:
        # The default timestamp of a ZipInfo is constant, so equal results give identical files.
        archive.writestr(zipfile.ZipInfo(_JSON_NAME), _encode_json(fields), zipfile.ZIP_DEFLATED)
        for name, table in findings.tables.items():
            encoded = {column: table[column].map(_encode_json) for column in json_columns[name]}
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), table.assign(**encoded).to_parquet(index=False))


def read_archive(path: Path) -> Findings:
    try:
        with zipfile.ZipFile(path) as archive:
            fields = _decode_json(archive.read(_JSON_NAME))
            if (saved_format := fields.pop("format")) != RESULT_FORMAT:
                repair = "Open it with the invsim version in run.json, or run the scenario again."
                raise InputError(
                    f"{path}: unsupported format {saved_format}; expected format {RESULT_FORMAT}. {repair}"
                )
            tables = {name: _read_table(archive, name, columns) for name, columns in fields["tables"].items()}
        adapter = TypeAdapter(list[Findings], config=ConfigDict(arbitrary_types_allowed=True))
        return adapter.validate_python([fields | {"tables": tables}])[0]
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}; expected a readable file.") from None
    except Exception as error:  # The zip, JSON and Parquet decoders raise many types on damaged bytes.
        raise InputError(f"{path}: the archive is corrupt. Delete it, and run the scenario again.") from error


def _read_table(archive: zipfile.ZipFile, name: str, json_columns: list[str]) -> pd.DataFrame:
    table = pd.read_parquet(io.BytesIO(archive.read(f"{name}.parquet")))
    decoded = {column: pd.Series(list(map(_decode_json, table[column])), dtype=object) for column in json_columns}
    return table.assign(**decoded)


def _encode_json(value: object) -> str:
    """Return `value` as JSON. JSON has no date type, so a date (a what-if value) becomes `{"$date": ...}`."""
    return json.dumps(value, default=lambda day: {_DATE_KEY: day.isoformat()})


def _decode_json(text: str | bytes) -> Any:
    return json.loads(text, object_hook=lambda obj: date.fromisoformat(obj[_DATE_KEY]) if _DATE_KEY in obj else obj)
