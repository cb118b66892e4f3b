"""The `invsim` command."""

import atexit
import gc
import io
import os
import shlex
import signal
import sys
from collections.abc import Sequence

lazy from cyclopts import CycloptsError, UnusedCliTokensError

from invsim.cli.argument_errors import format_unused_token_error, validate_quoted_durations
from invsim.errors import AmbiguousInputError, InputError
lazy from invsim.cli.commands import build_app
lazy from invsim.config.table_mappings import format_options


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (by default `sys.argv`) and return its exit code, which is 2 for invalid input."""
    _configure_process()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        validate_quoted_durations(arguments)
        build_app(arguments)(arguments, exit_on_error=False, print_error=False, result_action="return_value")
        return 0
    except UnusedCliTokensError as error:
        exit_code, message = 2, format_unused_token_error(arguments, (error.unused_tokens or [""])[0])
    except AmbiguousInputError as error:
        command = shlex.join(["invsim", *arguments, *format_options(error.settings)])
        exit_code, message = 2, f"{error}\n\nCheck the answers, correct any that is wrong, and run:\n  {command}"
    except (InputError, CycloptsError) as error:
        exit_code, message = 2, str(error)
    except MemoryError:
        exit_code, message = 1, "out of memory. Use fewer items or plans, or a longer --period."
    except KeyboardInterrupt:
        exit_code, message = 130, "interrupted."
    print(f"invsim: {message}", file=sys.stderr)
    return exit_code


def _configure_process() -> None:
    """Set process-wide options. This must run before the lazy imports are resolved."""
    # Imports create a million long-lived objects, and scanning them for garbage takes a tenth of a small run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Blocks of items already use all cores, so the BLAS threads of NumPy and SciPy would only busy-wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # SIGTERM raises KeyboardInterrupt, so that a partial write of the output directory is rolled back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
