"""The commands and their arguments. Each docstring is a help text, and lazy imports keep `--help` fast."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Group, Parameter

import invsim
from invsim.cli.options import add_setting_options, parse_settings
lazy from invsim.cli import views
lazy from invsim.report.saved import regenerate_report

_OUTPUT = Group("Output", sort_key=-1)
type Source = Annotated[str | None, Parameter(help="A demand file or a scenario (.toml). Default: a synthetic demo.")]
type OutputPath = Annotated[Path | None, Parameter(help="Output directory. Default: reports/NAME.", group=_OUTPUT)]
type Ledger = Annotated[bool, Parameter(help="Also write ledger.csv, by item and period.", negative=(), group=_OUTPUT)]


def run(source: Source = None, /, *, out: OutputPath = None, ledger: Ledger = False, **options: Any) -> None:
    """Replay demand under each plan, and score stockouts, stock and cost."""
    views.execute_run(source, parse_settings(options), out, ledger)


def compare(source: Source = None, /, *, out: OutputPath = None, ledger: Ledger = False, **options: Any) -> None:
    """Compare the cost of two models or plans: --models A B."""
    views.execute_compare(source, parse_settings(options), out, ledger)


def what_if(source: Source = None, /, *, out: OutputPath = None, ledger: Ledger = False, **options: Any) -> None:
    """Recompute the orders under other costs or settings: --vary cost_ratio=2,5,10,20."""
    views.execute_what_if(source, parse_settings(options), out, ledger)


def score(source: Source = None, /, *, out: OutputPath = None, **options: Any) -> None:
    """Score forecasts, with no replay."""
    views.execute_score(source, parse_settings(options), out)


def order(source: Source = None, /, *, out: OutputPath = None, **options: Any) -> None:
    """Compute today's orders from on_hand and open_orders."""
    views.execute_order(source, parse_settings(options), out)


def check(source: Source = None, /, **options: Any) -> None:
    """Show how the input files are interpreted, and flag suspicious values."""
    views.execute_check(source, parse_settings(options))


def init(
    source: Annotated[str, Parameter(help="The demand file.")],
    /,
    *,
    out: Annotated[Path | None, Parameter(help="The file to write. Default: NAME.toml.", group=_OUTPUT)] = None,
    **options: Any,
) -> None:
    """Write a commented scenario file for a demand file."""
    views.execute_init(source, parse_settings(options), out)


def report(directory: Annotated[Path, Parameter(help="A directory of saved results.")], /) -> None:
    """Regenerate report.html and report.xlsx from saved results."""
    regenerate_report(directory)
    print(f"Report: {directory / 'report.html'}")


def build_app(arguments: Sequence[str]) -> App:
    """Return the parser. Only commands named in `arguments` get setting options, which are slow to build."""
    app = App(
        name="invsim",
        help="Would this forecast, or this ordering rule, have bought better? Replay real demand and see.",
        version=invsim.__version__,
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
    )
    tokens = {argument.replace("-", "_") for argument in arguments}
    commands: list[Callable[..., None]] = [run, compare, what_if, score, order, check, init]
    for index, command in enumerate(commands):
        app.command(add_setting_options(command) if command.__name__ in tokens else command, sort_key=index)
    app.command(report, sort_key=len(commands))
    return app
