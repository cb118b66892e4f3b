"""Numba decorators. Every compiled loop in invsim uses one of them."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

_REORDERING_FLAGS = {"reassoc", "nsz", "contract"}
_IMPORT_PATTERN = re.compile(r"^(?:lazy )?from (invsim\S*) import (\([^)]*|.*)", re.MULTILINE)


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile `function` on first use, cache it on disk, and release the GIL so that blocks run on threads."""
    # Numba checks only the kernel's own file, so after an upgrade it would keep running stale code from its imports.
    function.__qualname__ += f"_{_compute_source_checksum(Path(function.__code__.co_filename)):08x}"
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError):  # No cache directory is writable.
        # Equivalent to cache=True, which has no option for the cache class.
        dispatcher._cache = _RecoveringCache(function)
    return cast(F, dispatcher)


def vector_kernel[F: Callable[..., Any]](function: F) -> F:
    """A `kernel` whose sums may be reordered, so that they vectorise. NaN and infinity keep their semantics."""
    return kernel(function, fastmath=_REORDERING_FLAGS)


def inline_kernel[F: Callable[..., Any]](function: F, fastmath: set[str] | bool = False) -> F:
    """Inline `function`, which must not allocate an array, into the kernels that call it."""
    # The private _nrt=False disables reference counting. No public option does, and it speeds up ordering kernels 5%.
    return cast(F, register_jitable(_nrt=False, forceinline=True, fastmath=fastmath)(function))


def inline_vector_kernel[F: Callable[..., Any]](function: F) -> F:
    """An `inline_kernel` whose sums may be reordered."""
    return inline_kernel(function, _REORDERING_FLAGS)


class _RecoveringCache(FunctionCache):
    """Treats a corrupt index or data file as a cache miss. Numba's own cache raises on every run."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # Unpickling corrupt bytes can raise any exception.
            self.flush()  # Saving the recompiled kernel reads the index again.
            return None


@cache
def _compute_source_checksum(source_path: Path) -> int:
    """Return a checksum of `source_path` and of every invsim module that it imports, directly or indirectly."""
    paths = [source_path]
    for path in paths:  # Appending only unseen paths ends the cycles that lazy imports allow.
        paths += sorted(_find_imported_paths(path).difference(paths))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


@cache
def _find_imported_paths(path: Path) -> set[Path]:
    """Return the invsim source files that the file at `path` imports, without importing them."""
    paths = set()
    for module, names in _IMPORT_PATTERN.findall(path.read_text(encoding="utf-8")):
        paths.add(imported := _get_source_path(module))
        if imported.name == "__init__.py":  # A name that is imported from a package may be a submodule.
            paths.update(_get_source_path(f"{module}.{name}") for name in re.findall(r"\w+", names))
    return set(filter(Path.is_file, paths))


@cache
def _get_source_path(module: str) -> Path:
    path = Path(__file__).parents[1].joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _build_binary_intrinsic(llvm_name: str) -> Any:
    def generate_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        llvm_type = arguments[0].type
        function = builder.module.declare_intrinsic(llvm_name, [llvm_type], ir.FunctionType(llvm_type, [llvm_type] * 2))
        return builder.call(function, arguments, fastmath=("nnan", "nsz"))

    def resolve_types(context: Any, first: Any, second: Any) -> Any:
        return (first(first, first), generate_call) if first == second else None

    return intrinsic(resolve_types)


# `min` and `max` for two non-NaN floats of one type. The built-ins compile to a compare and select, with which a loop
# over sample paths either does not vectorise or ends in a masked store, and takes six times as long.
lesser, greater = _build_binary_intrinsic("llvm.minnum"), _build_binary_intrinsic("llvm.maxnum")
