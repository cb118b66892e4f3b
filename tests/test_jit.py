"""The kernel cache, tested in subprocesses on a minimal copy of the package."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import invsim.jit

pytestmark = pytest.mark.slow

KERNEL_SOURCE = """
import sys

from invsim.jit import kernel
from invsim.helper import add_offset
{extra_import}

@kernel
def increment(value):
    return add_offset(value)

print(increment(10), len(increment.stats.cache_hits), int("invsim.extra" in sys.modules))
"""
CORRUPTIONS = frozendict(
    empty=lambda content: b"",
    truncated=lambda content: content[: len(content) // 2],
    garbage=lambda content: b"\xffnot a pickle" * 20,
)


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "invsim"
    directory.mkdir()
    Path(invsim.jit.__file__).copy_into(directory)
    (directory / "__init__.py").touch()
    (directory / "main.py").write_text(KERNEL_SOURCE.format(extra_import=""))
    write_helper(directory, offset=1)
    return directory


def write_helper(package: Path, offset: int):
    source = f"from invsim.jit import inline_kernel\n@inline_kernel\ndef add_offset(value): return value + {offset}\n"
    (package / "helper.py").write_text(source)


def run_kernel(package: Path, **variables):
    """Return what `invsim.main` prints: by default the result, the cache hit count, and whether `extra` loaded."""
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", "-c", "import invsim.main"]
    process = subprocess.run(command, cwd=package.parent, env=environment, stdout=subprocess.PIPE, check=True)
    return tuple(map(int, process.stdout.split()))


def test_kernel_is_cached_until_an_imported_module_changes(package):
    assert run_kernel(package) == (11, 0, False)
    assert run_kernel(package) == (11, 1, False)
    write_helper(package, offset=2)
    assert run_kernel(package) == (12, 0, False)


@pytest.mark.parametrize(
    ("statement", "is_imported"),
    [("lazy from invsim.extra import LIMIT", False), ("from invsim import (\n    helper,\n    extra,\n)", True)],
    ids=["lazy", "parenthesised_submodule"],
)
def test_checksum_follows_every_import_form_without_loading_lazy_modules(package, statement, is_imported):
    (package / "main.py").write_text(KERNEL_SOURCE.format(extra_import=statement))
    for limit in 1, 2:
        # The lazy import makes a cycle, which the checksum must terminate on.
        (package / "extra.py").write_text(f"lazy from invsim.main import increment\nLIMIT = {limit}\n")
        assert run_kernel(package) == (11, 0, is_imported)


def test_corrupt_cache_files_are_recompiled_and_replaced(package):
    # One kernel per corruption and file type, so that three subprocesses cover all six cases.
    cases = {
        f"{name}_{suffix}": (corrupt, suffix) for name, corrupt in CORRUPTIONS.items() for suffix in ("nbi", "nbc")
    }
    kernels = (f"@kernel\ndef {name}(): return 11\nprint({name}(), len({name}.stats.cache_hits))\n" for name in cases)
    (package / "main.py").write_text("from invsim.jit import kernel\n" + "".join(kernels))
    run_kernel(package)
    for name, (corrupt, suffix) in cases.items():
        (path,) = package.glob(f"__pycache__/main.{name}_*.{suffix}")
        path.write_bytes(corrupt(path.read_bytes()))
    assert run_kernel(package) == (11, 0) * len(cases)
    assert run_kernel(package) == (11, 1) * len(cases)


def test_kernel_runs_without_a_writable_cache_directory(package):
    # A regular file at the directory's path blocks even a user who may write anywhere.
    blocker = package / "__pycache__"
    blocker.touch()
    assert run_kernel(package, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == (11, 0, False)
