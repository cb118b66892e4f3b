import shutil
from pathlib import Path

import pytest

from invsim.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "scenarios", tmp_path / "scenarios")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_command(capsys):
    """Return a function that runs invsim, asserts its exit code, and returns its stdout and stderr."""

    def run_and_capture(*arguments, expected_code=0):
        exit_code = main([str(argument) for argument in arguments])
        output = "".join(capsys.readouterr())
        assert exit_code == expected_code, output
        return output

    return run_and_capture
