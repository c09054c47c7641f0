"""Colours, and helpers that place labels, ticks and legends without overlap."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from .._data.axes import Axis
from .._support.checks import show
from .._support.types import Array

# Okabe and Ito's palette, without the yellow that is lost on white.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
BLUE, ORANGE, RED, GREY, LIGHT = COLOURS[0], COLOURS[1], COLOURS[5], "#666666", "#BBBBBB"
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p")
DASHES = ("-", "--", "-.", ":")
PANEL_INCHES = (5.6, 4.4)
# Otherwise matplotlib would typeset, or fail on, a name with dollar signs.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_LEGEND_CHARACTERS = 14.8  # per inch
_MARGIN_INCHES = 0.95  # for the ticks and the label of the y axis
_MAX_TICKS = {"x": 20, "y": 25}
_MANY_POINTS = 5000
Legend = list[tuple[Any, str]]  # (artist, text) pairs


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=PANEL_INCHES, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, but is {show(ax)}.")
    return ax


def short(value: Any, width: int = 24) -> str:
    """The value on one line, shortened in the middle: similar names tend to differ at an end."""
    text = " ".join(str(value).split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def point_style(n_points: int) -> dict[str, Any]:
    """Scatter options. Many points are drawn smaller, and as an image in a PDF or SVG file."""
    if n_points > _MANY_POINTS:
        return {"s": 3, "alpha": 0.4, "lw": 0, "rasterized": True}
    return {"s": 24 if n_points <= 500 else 8, "alpha": 0.8, "lw": 0}


def line_style(number: int) -> dict[str, Any]:
    return {"color": colour(number), "linestyle": DASHES[number % len(DASHES)]}


def legend_note(text: str) -> tuple[Any, str]:
    """A legend entry without a symbol."""
    return Line2D([], [], ls=""), text


def interval_point(
    ax: Axes, x: float, y: float, ends: tuple[float, float], colour: str, marker: str = "o"
) -> Any:
    reach = np.abs(np.subtract(ends, y))[:, None]
    return ax.errorbar(x, y, reach, fmt=marker, color=colour, capsize=4, lw=1.5, zorder=3)


def finish(
    ax: Axes,
    title: str,
    x: str,
    y: str,
    legend: Sequence[tuple[Any, str]] = (),
    *,
    is_narrow: bool = False,
) -> Axes:
    """Label the axes. The legend, of (artist, text) pairs, goes between them and the title.

    If long tick labels make the axes narrow, the legend reaches out to the left, above them.
    """
    pad = 6.0
    if legend:
        handles, texts = zip(*legend, strict=True)
        columns = _legend_columns(texts, _LEGEND_CHARACTERS * _expected_inches(ax))
        box = ax.legend(
            handles,
            ["entry"] * len(texts),  # matplotlib may hide a label that starts with an underscore
            loc="lower right" if is_narrow else "lower left",
            bbox_to_anchor=(int(is_narrow), 1),
            ncols=columns,
            fontsize="small",
            frameon=False,
            borderaxespad=0,
            handlelength=1.8,
            handletextpad=0.5,
            columnspacing=1.2,
            labelspacing=0.3,
            markerscale=0.85,
        )
        for entry, text in zip(box.get_texts(), texts, strict=True):
            entry.set(text=text, **PLAIN)
        line = FontProperties(size="small").get_size_in_points() * 1.4
        pad += 3 + line * math.ceil(len(texts) / columns)
    ax.set_title(title, loc="left", pad=pad, fontsize="medium", fontweight="bold", **PLAIN)
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        _plain_numbers(axis)
    # A power of ten stands above the tick labels, clear of the legend.
    ax.yaxis.get_offset_text().set_horizontalalignment("right")
    ax.yaxis.OFFSETTEXTPAD = 7
    return ax


class _WholeValues(ScalarFormatter):
    """Ticks show their whole value, or a power of ten in print's form in place of 1e-5."""

    def __init__(self) -> None:
        # Typesetting the ticks too would take a third of the time of drawing a figure.
        super().__init__(useOffset=False, useMathText=False)
        self.set_powerlimits((-4, 5))

    def get_offset(self) -> str:
        power = super().get_offset().partition("1e")[2].replace("\N{MINUS SIGN}", "-")
        return power and rf"$\times\mathdefault{{10^{{{power}}}}}$"


def _plain_numbers(axis: Any) -> None:
    if type(axis.get_major_formatter()) is ScalarFormatter:
        axis.set_major_formatter(_WholeValues())


def _expected_inches(ax: Axes) -> float:
    """The width that the axes will have once the figure is laid out."""
    if (cell := ax.get_subplotspec()) is None:
        return ax.bbox.width / ax.figure.dpi
    cell = cell.get_topmost_subplotspec()
    share = len(cell.colspan) / cell.get_gridspec().ncols
    return share * ax.figure.bbox.width / ax.figure.dpi - _MARGIN_INCHES


def _legend_columns(texts: Sequence[str], characters: float) -> int:
    widths = np.array([len(text) + 7 for text in texts])
    for columns in range(len(texts), 1, -1):
        if sum(part.max() for part in np.array_split(widths, columns)) <= characters:
            return columns
    return 1


def whole_ticks(ax: Axes, side: Literal["x", "y"] = "x") -> None:
    locator = MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    (ax.xaxis if side == "x" else ax.yaxis).set_major_locator(locator)


def named_ticks(ax: Axes, side: Literal["x", "y"], names: Any, width: int = 22) -> None:
    """Put names at the ticks 0, 1, ..., thinning a long list."""
    positions = np.arange(0, len(names), math.ceil(len(names) / _MAX_TICKS[side]))
    texts = [short(names[position], width) for position in positions]
    if side == "y":
        size = "small" if len(texts) <= 20 else "x-small"
        ax.set_yticks(positions, texts, fontsize=size, **PLAIN)
    else:
        is_crowded = len(texts) * (max(map(len, texts)) + 2) > 40
        ax.set_xticks(positions, texts, fontsize="small", rotation=90 if is_crowded else 0, **PLAIN)


def numeric(values: Any) -> Array | None:
    """The values as positions on a scale, if they are numbers in order, even as text."""
    values = np.asarray(values)
    if values.dtype.kind not in "iufOU":
        return None
    if values.dtype.kind in "iu" or values.dtype == np.float64:
        numbers = values.astype(float)
    else:
        numbers = pd.to_numeric(pd.Series(values).map(str), errors="coerce").to_numpy(float)
    steps = np.diff(numbers)
    is_scale = np.isfinite(numbers).all() and ((steps > 0).all() or (steps < 0).all())
    return numbers if is_scale else None


def positions(ax: Axes, side: Literal["x", "y"], axis: Axis) -> Array:
    """The position of each entry of a mode along one side. Names become ticks."""
    positions = numeric(axis.values)
    if positions is None:
        named_ticks(ax, side, axis.values, 16)
        return np.arange(len(axis.values))
    if (positions % 1 == 0).all():
        whole_ticks(ax, side)
    return positions


def axis_label(axis: Axis) -> str:
    return short(axis.name, 40) + (f" ({short(axis.unit, 12)})" if axis.unit else "")


def colour_bar(ax: Axes, image: Any, label: str) -> Any:
    bar = ax.figure.colorbar(image, ax=ax, fraction=0.06, pad=0.03)
    bar.set_label(label, **PLAIN)
    _plain_numbers(bar.ax.yaxis)
    return bar
