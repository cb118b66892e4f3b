"""Loads the export profiles and the vocabulary, which are data files next to this module."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from invsim.io.parsing.aliases import find_header, normalize_header


@dataclass(frozen=True)
class ExportProfile:
    """profiles.toml defines the fields."""

    name: str = ""
    tables: Sequence[str] = ()
    signature: Sequence[str] = ()
    columns: dict[str, list[str]] = field(default_factory=dict)
    statuses: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    excluded_if_set: Sequence[str] = ()
    parent_key: Sequence[str] = ()
    parent_fields: Sequence[str] = ()
    is_output: bool = False


_PROFILES_FILE, VOCABULARY = (
    tomllib.loads(files("invsim.io.schema").joinpath(name).read_text("utf-8"))
    for name in ("profiles.toml", "vocabulary.toml")
)
PROFILES = tuple(ExportProfile(**entry) for entry in _PROFILES_FILE["profile"])


def find_profile(headers: Sequence[str], table_kind: str) -> ExportProfile:
    profiles = (profile for profile in PROFILES if table_kind in profile.tables)
    return next((p for p in profiles if all(find_header(headers, [name]) for name in p.signature)), ExportProfile())


def has_status(text: str, *classes: str) -> bool:
    """Return whether `text` belongs to one of the status `classes` of the vocabulary."""
    return any(re.fullmatch(VOCABULARY["statuses"][name], normalize_header(text)) for name in classes)
