"""Decides which points get a name, and places the names without overlap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import Bbox
from sklearn.isotonic import isotonic_regression

from .._support.checks import check_count
from .._support.text import label_text
from .._support.types import Array, Rows
from . import _style as style

FEW = 5
_MOST = 18  # that fit above each other in a panel
_LINE_HEIGHT = 0.052  # a name's height, as a share of the axes
_CHARACTER_WIDTH = 0.68  # in font sizes; generous, as the layout is not known yet
_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))


def check_callouts(callouts: int | None) -> int | None:
    return None if callouts is None else check_count("callouts", callouts, 0, _MOST)


def named_rows(worst_first: Rows, n_earned: int, callouts: int | None) -> Rows:
    """The first `callouts` rows. By default those that earned a name, unless they are many."""
    if callouts is None:
        callouts = n_earned if n_earned <= FEW else 0
    return worst_first[:callouts]


def sample_name(label: Any, width: int = 16) -> str:
    return style.short(label_text(label), width)


def name_points(
    ax: Axes, x: Array, y: Array, rows: Rows, texts: Sequence[str], gap: float = 5
) -> None:
    """Write each text `gap` points from its row, or if they are too crowded, all in a column."""
    if not len(rows):
        return
    ax.autoscale_view()
    sides = _free_sides(ax, x, y, rows, texts, gap)
    if sides is None:
        share = min(0.05 + 0.0155 * max(map(len, texts)), 0.45)
        left, right = ax.get_xlim()
        ax.set_xlim(left, left + (right - left) / (1 - share))
        stack_names(ax, x[rows], y[rows], texts, 1.02 - share, (0, 1))
        return
    for row, text, (across, up) in zip(rows, texts, sides, strict=True):
        ax.annotate(
            text,
            (x[row], y[row]),
            (gap * across, gap * up),
            textcoords="offset points",
            ha=("center", "left", "right")[across],
            va=("center", "bottom", "top")[up],
            fontsize="x-small",
            bbox={"fc": "white", "lw": 0, "pad": 0.5, "alpha": 0.7},
            **style.PLAIN,
        )


def _free_sides(
    ax: Axes, x: Array, y: Array, rows: Rows, texts: Sequence[str], gap: float
) -> list[tuple[int, int]] | None:
    """For each row, the side on which its name hides the fewest points. None if one has no room."""
    # In points. Legends and labels have yet to take their share of the axes.
    extent = 0.9 * np.array(ax.bbox.size) * 72 / ax.figure.dpi
    places = ax.transLimits.transform(np.column_stack([x, y])) * extent
    size = FontProperties(size="x-small").get_size_in_points()
    frame = Bbox.from_bounds(0, 0, *extent)
    taken = [Bbox([place - 2, place + 2]) for place in places[rows]]
    sides = []
    for row, text in zip(rows, texts, strict=True):
        half = np.array([_CHARACTER_WIDTH * len(text), 1.3]) * size / 2
        centres = places[row] + np.array(_SIDES) * (half + gap)
        boxes = dict(zip(_SIDES, (Bbox([at - half, at + half]) for at in centres), strict=True))
        free = [
            side
            for side, box in boxes.items()
            if frame.count_contains(box.corners()) == 4 and not box.count_overlaps(taken)
        ]
        if not free:
            return None
        hidden = [boxes[side].padded(3).count_contains(places) for side in free]
        sides.append(free[int(np.argmin(hidden))])
        taken.append(boxes[sides[-1]])
    return sides


def stack_names(
    ax: Axes, x: Array, y: Array, texts: Sequence[str], column: float, span: tuple[float, float]
) -> None:
    """Stack labels in an empty strip, with lines to their points. Places are axes fractions."""
    if not len(texts):
        return
    order, (bottom, top), is_left = np.argsort(y, kind="stable"), ax.get_ylim(), column < 0.5
    # Isotonic regression finds the heights nearest to the points' that stay a line apart.
    stairs = _LINE_HEIGHT * np.arange(len(texts))
    lowest = isotonic_regression((y[order] - bottom) / (top - bottom) - stairs)
    heights = lowest.clip(span[0] + 0.03, span[1] - 0.03 - stairs[-1]) + stairs
    for point, height in zip(order, heights, strict=True):
        line = {"arrowstyle": "-", "color": style.LIGHT, "lw": 0.7, "relpos": (is_left, 0.5)}
        ax.annotate(
            texts[point],
            (x[point], y[point]),
            (column, height),
            textcoords="axes fraction",
            ha="right" if is_left else "left",
            va="center",
            fontsize="x-small",
            arrowprops=line,
            **style.PLAIN,
        )
