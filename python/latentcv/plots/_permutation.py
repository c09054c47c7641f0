"""Plots of the permutation test."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._results.nested import NestedCVResult
from .._results.permutation import PermutationTest
from .._support.text import counted
from .._support.types import Array
from . import _style as style
from ._sources import expect, metric_label

_SCHEMES = {
    "rows": "Permutation test",
    "blocks": "Permutation test, by block",
    "groups": "Permutation test, by group",
    "within_groups": "Permutation test, within groups",
    "shift": "Permutation test, by circular shift",
}


def _test(result: Any) -> PermutationTest:
    test = expect(result, NestedCVResult, "a result of nested_cv").permutation
    if test is None:
        raise ValueError("This result has no permutation test. Run it with n_permutations=999.")
    return test


def _title(test: PermutationTest) -> str:
    if test.within is None:
        return _SCHEMES[test.scheme]
    strata = style.short(", ".join(map(str, test.within)), 16) or "strata"
    return f"{_SCHEMES[test.scheme]}, within {strata}"


def null_histogram(result: NestedCVResult, *, ax: Axes | None = None) -> Axes:
    """The scores of the permuted runs and their median, with the observed score and its p-value."""
    test = _test(result)
    ax = style.axes(ax)
    legend: style.Legend = []
    if np.isfinite(test.observed):
        line = ax.axvline(test.observed, color=style.RED, lw=2)
        legend.append((line, f"observed {test.observed:.3g}, p = {test.p_value:.3g}"))
    if test.n_completed:
        heights, edges = np.histogram(test.null, _bins(test.null, test.observed))
        bars = ax.bar(edges[:-1], heights, np.diff(edges), align="edge", color=style.COLOURS[4])
        median = ax.axvline(test.null_median, color="black", ls="--", lw=1)
        legend.append((bars, counted(test.n_completed, "permutation")))
        legend.append((median, f"null median {test.null_median:.3g}"))
    style.whole_ticks(ax, "y")
    return style.finish(ax, _title(test), metric_label(result.settings), "Permutations", legend)


def _bins(null: Array, observed: float) -> Array:
    low, high = null.min(), null.max()
    reach = np.ptp([low, high, observed if np.isfinite(observed) else low]) or abs(low) or 1.0
    width = max((high - low) / min(30, 2 * np.sqrt(len(null))), reach / 80)
    # Scores such as accuracy are discrete. Give every bin the same number of possible values.
    step = np.diff(np.unique(np.round((null - low) / reach, 9))).min(initial=1) * reach
    step = step if step < min(reach, 4 * width) else width
    width = step * np.ceil(width / step)
    edges: Array = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    return edges


def permutation_r2_q2(result: NestedCVResult, *, ax: Axes | None = None) -> Axes:
    """R²Y and Q²Y of each permuted run, against how much its response resembles the real one.

    The observed run stands at 1. Each line joins it to the centre of the draws, and the legend
    gives the line's value at 0. R²Y is high on any response if the variables are many, so judge
    by Q²Y and the p-value. Every draw chose its own model, and its Q²Y is nested.
    """
    test = _test(result)
    table = test.table
    if not np.isfinite(table[["q2y", "r2y"]]).any(axis=None) or table["similarity"].isna().all():
        raise ValueError(
            "This test has no R²Y or Q²Y for its draws: none completed, the model has neither, or "
            "the result was saved by an earlier version. See null_histogram."
        )
    ax, legend, x = style.axes(ax), [], table["similarity"].abs().to_numpy()
    for name, label, observed, colour, marker in (
        ("r2y", "R²Y", test.observed_r2y, style.ORANGE, "s"),
        ("q2y", "Q²Y", test.observed_q2y, style.BLUE, "o"),
    ):
        values = table[name].to_numpy()
        if not (known := np.isfinite(values) & np.isfinite(x)).any():
            continue
        look: dict[str, Any] = style.point_style(2 * len(x)) | {"alpha": 0.5}
        points = ax.scatter(x[known], values[known], color=colour, marker=marker, **look)
        text, centre = f"{label} {observed:.3g}", x[known].mean()
        ax.scatter([1], [observed], 70, colour, marker=marker, ec="black", lw=0.8, zorder=3)
        if np.isfinite(observed) and centre < 1:
            intercept = observed - (observed - values[known].mean()) / (1 - centre)
            ax.plot([0, 1], [intercept, observed], color=colour, ls="--", lw=1)
            text += f", intercept {intercept:.2f}"
        legend.append((points, text))
    ax.axhline(0, color=style.LIGHT, lw=0.8, zorder=0)
    ax.set_xlim(-0.04, 1.04)
    label = "Absolute correlation with the real response"
    return style.finish(ax, _title(test), label, "R²Y and Q²Y", legend)
