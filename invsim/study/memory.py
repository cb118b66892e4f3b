"""Refuse work whose arrays cannot fit in this process, before they are allocated."""

import sys
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

lazy import psutil

from invsim.diagnostics import format_count
from invsim.errors import InputError
from invsim.simulation.counters import FullRecord, InventoryCounters

CHUNK_BYTES = 96 << 20
"""The budget for the intermediate results of one pass, such as tuning trials and single replications."""
RECORD_BYTES = 8 * (len(fields(FullRecord)) + len(fields(InventoryCounters)))
"""The size of one item's record under one case."""
RESULT_BYTES = RECORD_BYTES + 8 * 14
"""With the tuned multiplier, the errors, and the cost record of a reference such as a reliable supplier."""
ITEM_TABLE_BYTES = 8 * 100
"""One row of the item table, and its copy while the table is built or written."""

_CGROUP_LIMIT_PATHS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def get_memory_headroom() -> int:
    """Return the bytes that this process could still allocate if no other process used memory."""
    process = psutil.Process()
    usage = process.memory_info()
    headrooms = [psutil.virtual_memory().total + psutil.swap_memory().total - usage.rss]
    if sys.platform == "linux":
        for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                headrooms.append(limit - used)
        for path in _CGROUP_LIMIT_PATHS:
            with suppress(OSError, ValueError):  # The file is absent outside a container, and "max" without a limit.
                headrooms.append(int(Path(path).read_text(encoding="ascii")) - usage.rss)
    return max(int(min(headrooms)), 0)


def require_memory(byte_count: int, subject: str, repair: str) -> None:
    """Raise InputError, naming `subject` and `repair`, if `byte_count` exceeds the headroom."""
    if byte_count > CHUNK_BYTES and byte_count > (headroom := get_memory_headroom()):
        sizes = f"about {byte_count / 1e9:,.1f} GB of memory, and {headroom / 1e9:,.1f} GB is available"
        raise InputError(f"{subject} would need {sizes}. {repair}")


def require_result_memory(case_count: int, item_count: int, entry_bytes: int) -> None:
    """Raise InputError if results of `entry_bytes` per case and item cannot fit."""
    subject = f"Results for {format_count(item_count, 'item')} x {format_count(case_count, 'case')}"
    repair = "A case is one plan in one what-if cell. Use fewer what_if values, plans or items."
    require_memory(case_count * item_count * entry_bytes, subject, repair)
