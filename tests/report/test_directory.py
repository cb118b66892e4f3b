"""An output directory is written atomically, and files that invsim did not write are never overwritten."""

import errno
import itertools
import shutil
from pathlib import Path

import pytest

from invsim import InputError
from invsim.report.directory import read_manifest, recover_writes, write_directory


def write_files(directory, text, names=("a.csv", "b.csv"), **extra_writers):
    writers = {name: lambda path: path.write_text(text) for name in names}
    write_directory(directory, writers | extra_writers, {"invsim": "1"})


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def create_failing_writer(error):
    def write_and_raise(path):
        path.write_text("partial")
        raise error

    return write_and_raise


def test_new_result_replaces_previous_result_and_keeps_unrelated_files(tmp_path):
    write_files(tmp_path, "old")
    (tmp_path / "notes.txt").write_text("user content")
    write_files(tmp_path, "new", ["a.csv"])
    assert read_files(tmp_path).keys() == {"a.csv", "notes.txt", "run.json"}
    assert (tmp_path / "a.csv").read_text() == "new"


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(OSError(errno.ENOSPC, "No space left on device"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_full_disk_or_interrupt_keeps_previous_result(tmp_path, error, expected_type):
    write_files(tmp_path, "old")
    expected = read_files(tmp_path)
    with pytest.raises(expected_type):
        write_files(tmp_path, "new", last=create_failing_writer(error))
    assert read_files(tmp_path) == expected


@pytest.mark.parametrize("rename_index", range(6))
def test_interrupt_after_any_rename_restores_previous_result(tmp_path, monkeypatch, rename_index):
    write_files(tmp_path, "old")
    expected, counter, original_rename = read_files(tmp_path), itertools.count(), Path.rename

    def rename_and_interrupt(source, target):
        original_rename(source, target)
        if next(counter) == rename_index:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", rename_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, "new")
    assert read_files(tmp_path) == expected


def test_failed_first_write_removes_created_directories(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path / "reports" / "shop", "new", last=create_failing_writer(KeyboardInterrupt()))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.csv", "run.json"])
def test_file_not_written_by_invsim_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=f"{name}.*not written"):
        write_files(tmp_path, "new")
    assert read_files(tmp_path) == {name: b"{}"}


def test_modified_result_file_is_neither_overwritten_nor_deleted(tmp_path):
    write_files(tmp_path, "old")
    (tmp_path / "b.csv").write_text("edited")
    with pytest.raises(InputError, match=r"b\.csv.*modified"):
        write_files(tmp_path, "new")
    write_files(tmp_path, "new", ["a.csv"])
    assert (tmp_path / "b.csv").read_text() == "edited"


def test_file_created_during_write_is_not_overwritten(tmp_path):
    def create_conflicting_file(path):
        path.write_text("")
        (tmp_path / "a.csv").write_text("user content")

    with pytest.raises(InputError, match=r"a\.csv.*not written"):
        write_files(tmp_path, "new", last=create_conflicting_file)
    assert read_files(tmp_path) == {"a.csv": b"user content"}


@pytest.fixture
def killed_directories(tmp_path, monkeypatch):
    """Copies of a directory as a kill would leave it: while writing, and around each rename from "old" to "new"."""
    directory, copies, original_rename = tmp_path / "output", [], Path.rename
    write_files(directory, "old", ["a.csv", "b.csv", "obsolete.csv"])
    (directory / "notes.txt").write_text("user content")

    def copy_directory():
        # Windows cannot read a locked file.
        copies.append(shutil.copytree(directory, tmp_path / str(len(copies)), ignore=shutil.ignore_patterns("lock")))

    def write_and_copy(path):
        path.write_text("new")
        copy_directory()

    def rename_and_copy(source, target):
        copy_directory()
        original_rename(source, target)
        copy_directory()

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_and_copy)
        write_files(directory, "new", **{"c.csv": write_and_copy})
    return copies


def test_killed_write_is_discarded_if_incomplete_and_otherwise_finished(killed_directories, tmp_path):
    incomplete, *complete = killed_directories
    recover_writes(incomplete)
    assert read_files(incomplete).keys() == {"a.csv", "b.csv", "obsolete.csv", "notes.txt", "run.json"}
    assert (incomplete / "a.csv").read_text() == "old"
    assert len(complete) == 16
    for directory in complete:
        recover_writes(directory)
        assert read_files(directory) == read_files(tmp_path / "output")


def test_rerun_succeeds_after_kill(killed_directories):
    for directory in killed_directories:
        write_files(directory, "rerun", ["a.csv"])
        assert read_files(directory).keys() == {"a.csv", "notes.txt", "run.json"}
        assert (directory / "a.csv").read_text() == "rerun"


def test_file_saved_by_user_after_kill_is_kept(killed_directories):
    for directory in killed_directories:
        for name in ("a.csv", "obsolete.csv"):
            (directory / name).write_text("edited")
        with pytest.raises(InputError, match=r"a\.csv.*modified"):
            write_files(directory, "rerun")
        assert read_files(directory)["a.csv"] == read_files(directory)["obsolete.csv"] == b"edited"


def test_recovery_keeps_running_write_and_user_directory_of_similar_name(tmp_path):
    (notes := tmp_path / ".writing-chapter1" / "notes.txt").parent.mkdir()
    notes.write_text("user content")

    def write_and_recover(path):
        path.write_text("")
        recover_writes(tmp_path)

    write_files(tmp_path, "new", last=write_and_recover)
    assert (tmp_path / "a.csv").read_text() == "new"
    assert notes.read_text() == "user content"


def test_failed_rollback_is_recovered(tmp_path, monkeypatch):
    write_files(tmp_path, "old")
    counter, original_rename = itertools.count(), Path.rename

    def rename_twice_then_fail(source, target):
        if next(counter) >= 2:
            raise OSError(errno.EIO, "Input/output error")
        original_rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_twice_then_fail)
        with pytest.raises(InputError):
            write_files(tmp_path, "new")
    recover_writes(tmp_path)
    assert read_manifest(tmp_path)
    assert read_files(tmp_path)["a.csv"] == read_files(tmp_path)["b.csv"] == b"new"


def test_files_are_staged_in_directories_with_default_permissions(tmp_path):
    (reference := tmp_path / "reference").mkdir()
    modes = set()

    def write_and_record_modes(path):
        path.write_text("")
        modes.update(parent.stat().st_mode for parent in path.parents[:2])

    write_files(tmp_path / "output", "new", last=write_and_record_modes)
    assert modes == {reference.stat().st_mode}
