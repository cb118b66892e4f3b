"""Scenario files: TOML, with paths relative to the file."""

import tomllib
from pathlib import Path
from typing import Any

lazy import chardet

from invsim.config.input_settings import TABLE_SETTINGS
from invsim.errors import InputError

SCENARIO_FORMAT = 1


def is_scenario_file(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".toml"


def read_scenario_file(path: Path) -> dict[str, Any]:
    """Return the unvalidated settings in the file at `path`, with table paths resolved."""
    try:
        content = path.read_bytes()
        encodings = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"]
        encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=encodings)["encoding"]
        settings = tomllib.loads(content.decode(encoding or "utf-8"))
    except UnicodeError:
        raise InputError(f"{path}: not a text file; save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path of the scenario file.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}; expected name = value, with strings in 'quotes'.") from None
    if str(version := settings.pop("format", SCENARIO_FORMAT)) != str(SCENARIO_FORMAT):
        raise InputError(f"{path}: format is {version!r}, and this invsim reads format {SCENARIO_FORMAT}; upgrade it.")
    # Scenario files are shared, and the host at that address would receive the data and could run code here.
    if "scheduler" in settings:
        raise InputError(f"{path}: a scenario file may not name a scheduler; remove the line and use --scheduler.")
    for name in settings.keys() & TABLE_SETTINGS:
        settings[name] = _resolve_paths(path, name, settings[name])
    return {"name": path.stem} | settings


def _resolve_paths(scenario_path: Path, name: str, value: Any) -> Path | list[Any] | dict[str, Any]:
    if isinstance(value, list):
        return [_resolve_paths(scenario_path, name, entry) for entry in value]
    if isinstance(value, dict) and name == "forecasts":
        return {key: _resolve_paths(scenario_path, name, entry) for key, entry in value.items()}
    if not isinstance(value, str):
        raise InputError(f"{scenario_path}: invalid {name} {value!r}; expected a file path in quotes.")
    return scenario_path.parent / Path(value.replace("\\", "/")).expanduser()
