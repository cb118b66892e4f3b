"""A progress bar that appears only if the work takes longer than a short delay."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from invsim.diagnostics import Progress

_DELAY_SECONDS = 1.5


@contextmanager
def show_progress_bar() -> Iterator[Progress]:
    console, start_time = Console(stderr=True), time.monotonic()
    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn()
    bar = progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )
    task_id = bar.add_task("")

    def update_progress(description: str, completed: int, total: int) -> None:
        bar.update(task_id, description=description, completed=completed, total=total)
        if time.monotonic() - start_time > _DELAY_SECONDS:
            bar.start()

    try:
        yield update_progress
    finally:
        if bar.live.is_started:
            bar.stop()
