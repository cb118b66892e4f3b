"""The matplotlib style and axis helpers that all charts share, and SVG rendering for the HTML page."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator

from invsim.report.formatting import format_number, truncate_text

# The Okabe-Ito palette is colour-blind safe. Markers and line styles repeat the distinction for greyscale print.
BLUE, VERMILLION, DARK_GREY, GREY, LIGHT_GREY = "#0072B2", "#D55E00", "#2b3440", "#66707d", "#dfe3e8"
SERIES_COLORS = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", VERMILLION, DARK_GREY)
SERIES_MARKERS = "os^Dv<>"
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS")
_WIDTH_INCHES = 5.0
"""At this width, text is legible both on a phone and in half of a desktop page."""


@contextmanager
def create_chart(height: float = 3.2, top: float = 0.4, bottom: float = 0.55) -> Iterator[tuple[Figure, Axes]]:
    """Yield a figure and its axes. Sizes are in inches; margins are fixed because measuring them renders twice."""
    with matplotlib.rc_context(_get_rc_params()):
        figure = Figure((_WIDTH_INCHES, height))
        yield figure, figure.add_axes((0.15, bottom / height, 0.825, 1 - (top + bottom) / height))


def add_legend(axes: Axes, entries: Sequence[tuple[Artist, str]], column_count: int = 3) -> None:
    """Add a legend of (artist, label) `entries` above `axes`."""
    artists = [artist for artist, _ in entries]
    legend = axes.legend(artists, [" "] * len(entries), ncols=column_count, loc="lower left", bbox_to_anchor=(0, 1))
    # `Axes.legend` would drop a label that starts with an underscore, so the labels are set afterwards.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(truncate_text(label, 54 // min(column_count, len(entries))))


def format_amount_tick(value: float, _position: float) -> str:
    """Return `value` as a tick label such as 500, 20k or 1.5M."""
    divisor, suffix = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k") if abs(value) >= 1e3 else (1, "")
    return format_number(value / divisor) + suffix


def format_percent_tick(share: float, _position: float) -> str:
    return f"{round(100 * share, 6) + 0:g}%"


def compute_ticks(low: float, high: float, max_intervals: int) -> list[float]:
    """Return round tick values from `low` to `high`, for an axis whose limits add a margin beyond them."""
    ticks = MaxNLocator(max_intervals, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [tick for tick in ticks if low - 1e-9 <= tick <= high + 1e-9]


def set_period_ticks(axes: Axes, periods: pd.Series) -> None:
    if pd.api.types.is_datetime64_any_dtype(periods):
        locator = AutoDateLocator(minticks=3, maxticks=7)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def render_svg(figure: Figure) -> str:
    """Return `figure` as inline SVG. Text is not converted to paths, so the browser supplies missing glyphs."""
    buffer = io.StringIO()
    with matplotlib.rc_context(_get_rc_params()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    content = buffer.getvalue().partition("<svg ")[2].partition(">")[2]
    # All figures use the same group ids, and ids must be unique within a page.
    content = re.sub(r'<g id="[^"]*"', "<g", content)
    width, height = figure.get_size_inches() * 72
    return f'<svg viewBox="0 0 {width:g} {height:g}">{content}'


@cache
def _get_rc_params() -> dict[Any, Any]:
    installed_fonts = set(fontManager.get_font_names())
    return {
        "font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed_fonts)],
        "font.size": 9.5,
        "text.parse_math": False,
        "text.usetex": False,
        "text.color": DARK_GREY,
        "svg.fonttype": "none",
        "svg.hashsalt": "invsim",
        "savefig.bbox": None,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.spines.left": False,
        "axes.edgecolor": GREY,
        "axes.labelcolor": GREY,
        "axes.grid": True,
        "axes.grid.axis": "y",
        "axes.axisbelow": True,
        "grid.color": "#e9ecef",
        "xtick.color": GREY,
        "ytick.color": GREY,
        "ytick.left": False,
        "legend.frameon": False,
        "legend.borderaxespad": 0.2,
        "legend.borderpad": 0,
        "legend.columnspacing": 1.0,
        "legend.handletextpad": 0.4,
        "legend.handlelength": 1.6,
    }
