"""Write an output directory atomically, without overwriting any file that invsim did not write.

Files are written to `.writing-*/staging`, run.json last, and then renamed. A staged run.json therefore marks a complete
result, whose renames the next reader or writer finishes if the process was killed.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

lazy from filelock import FileLock

from invsim.errors import InputError

MANIFEST_NAME = "run.json"
_WORK_PREFIX, _STAGING, _BACKUP, _LOCK = ".writing-", "staging", "backup", "lock"
type FileWriter = Callable[[Path], object]


def write_directory(
    directory: Path, writers: Mapping[str, FileWriter], manifest: Mapping[str, Any], keep_other_files: bool = False
) -> None:
    """Replace the result in `directory` with one file per writer, and write `manifest` and their hashes to run.json.

    Files of the previous result that have no writer are deleted, unless `keep_other_files` is set.
    """
    prepare_directory(directory, writers)
    created_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with _create_work_directory(directory) as work_directory:
            staging = work_directory / _STAGING
            hashes = dict(manifest["files"]) if keep_other_files else {}
            for name, write_file in writers.items():
                write_file(staging / name)
                hashes[name] = _hash_file(staging / name)
            text = json.dumps({**manifest, "files": hashes}, indent=2, ensure_ascii=False, allow_nan=False)
            (staging / MANIFEST_NAME).write_text(text + "\n", encoding="utf-8")
            # Check again, since another process may have saved a file here while the writers ran.
            recover_writes(directory, own_work_directory=work_directory)
            _validate_targets(directory, writers)
            _move_files(_plan_moves(directory, work_directory))
    except BaseException as error:
        for path in created_directories:
            with suppress(OSError):
                path.rmdir()
        if isinstance(error, OSError):
            reason = error.strerror or error
            raise InputError(f"{directory}: cannot write the results ({reason}). No file was lost.") from None
        raise


def read_manifest(directory: Path) -> dict[str, Any] | None:
    """Return the content of run.json in `directory`, or None if it is missing or was not written by invsim."""
    try:
        manifest = json.loads((directory / MANIFEST_NAME).read_text(encoding="utf-8"))
        return manifest if "invsim" in manifest and isinstance(manifest["files"], dict) else None
    except OSError, ValueError, KeyError, TypeError, RecursionError:
        return None


def prepare_directory(directory: Path, new_names: Iterable[str]) -> None:
    """Recover killed writes. Raise InputError if `new_names` would overwrite anything but an unmodified result file."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; expected an output directory.")
    recover_writes(directory)
    _validate_targets(directory, new_names)


def recover_writes(directory: Path, own_work_directory: Path | None = None) -> None:
    """Finish or discard the writes of killed processes. The lock of a work directory ends with its process."""
    for work_directory in sorted(directory.glob(_WORK_PREFIX + "?" * 8)):
        if work_directory == own_work_directory or not _is_work_directory(work_directory):
            continue
        try:
            with FileLock(work_directory / _LOCK, blocking=False):
                if read_manifest(work_directory / _STAGING):
                    for source, target in _plan_moves(directory, work_directory):
                        source.rename(target)
            shutil.rmtree(work_directory, ignore_errors=True)
        except TimeoutError:
            if own_work_directory and read_manifest(work_directory / _STAGING):
                raise InputError(f"{directory}: another process is saving results here. Set another --out.") from None
        except OSError as error:
            if read_manifest(work_directory / _STAGING):
                raise InputError(f"{directory}: cannot finish an interrupted save ({error}).") from None


def _is_work_directory(path: Path) -> bool:
    with suppress(OSError):
        return not path.is_symlink() and {entry.name for entry in path.iterdir()} <= {_STAGING, _BACKUP, _LOCK}
    return False


@contextmanager
def _create_work_directory(directory: Path) -> Iterator[Path]:
    # `tempfile` sets mode 0700, which on Windows is an owner-only ACL that the files keep when they are renamed.
    work_directory = directory / f"{_WORK_PREFIX}{secrets.token_hex(4)}"
    work_directory.mkdir()
    try:
        with FileLock(work_directory / _LOCK):
            (work_directory / _STAGING).mkdir()
            (work_directory / _BACKUP).mkdir()
            try:
                yield work_directory
            finally:
                if not any((work_directory / _BACKUP).iterdir()):
                    (work_directory / _STAGING / MANIFEST_NAME).unlink(missing_ok=True)
    finally:
        # After a failed rollback the staged run.json remains, and `recover_writes` needs the files.
        if not (work_directory / _STAGING / MANIFEST_NAME).exists():
            shutil.rmtree(work_directory, ignore_errors=True)


def _find_unmodified_files(directory: Path, manifest: Mapping[str, Any] | None) -> list[str]:
    hashes = manifest["files"] if manifest else {}
    paths = (path for path in directory.glob("*") if path.name in hashes and path.is_file())
    return [path.name for path in paths if _hash_file(path) == hashes[path.name]]


def _validate_targets(directory: Path, new_names: Iterable[str]) -> None:
    manifest = read_manifest(directory)
    replaceable = [MANIFEST_NAME, *_find_unmodified_files(directory, manifest)] if manifest else []
    for name in (*new_names, MANIFEST_NAME):
        if os.path.lexists(path := directory / name) and name not in replaceable:
            is_listed = manifest and name in manifest["files"]
            reason = "was modified after invsim wrote it" if is_listed else "was not written by invsim"
            raise InputError(f"{path} {reason} and would be overwritten. Move it, or set --out to another directory.")


def _plan_moves(directory: Path, work_directory: Path) -> list[tuple[Path, Path]]:
    """Return the renames that remain to install the staged result. A file of the user's keeps its name."""
    staging, backup = work_directory / _STAGING, work_directory / _BACKUP
    new_manifest, current_manifest = read_manifest(staging), read_manifest(directory)
    assert new_manifest is not None
    staged = sorted((path.name for path in staging.iterdir()), key=lambda name: name == MANIFEST_NAME)
    unmodified = _find_unmodified_files(directory, current_manifest or read_manifest(backup))
    old_names = [MANIFEST_NAME] if current_manifest else []
    old_names += [name for name in unmodified if name in staged or name not in new_manifest["files"]]
    new_names = [name for name in staged if name in old_names or not os.path.lexists(directory / name)]
    moves = [(directory / name, backup / name) for name in old_names]
    return moves + [(staging / name, directory / name) for name in new_names]


def _move_files(moves: list[tuple[Path, Path]]) -> None:
    """Rename each (source, target) pair in `moves`, and roll all of them back on any exception."""
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        raise


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
