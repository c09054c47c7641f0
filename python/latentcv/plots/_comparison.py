"""The plot of a comparison of two nested results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._results.comparison import Comparison
from .._support.checks import show
from . import _style as style
from ._sources import expect, metric_label

_DIFFERENCE = "a \N{MINUS SIGN} b"


def comparison(
    comparison: Comparison, *, names: Sequence[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """The two scores, and beside them their difference, each with its approximate interval.

    The difference has its own axis, whose 0 lies at the second score. Judge by its interval: the
    two runs share their samples, so their own intervals may overlap although they differ.

    `names` labels the two results; by default their models' classes do, if those differ.
    """
    found = expect(comparison, Comparison, "the result of compare")
    if names is None:
        models = [{entry.name for entry in own.settings.configurations} for own in found.results]
        are_telling = models[0] != models[1] and len(models[0]) == len(models[1]) == 1
        names = [min(own) if are_telling else "" for own in models]
    elif isinstance(names, str) or np.shape(names) != (2,):
        raise ValueError(f"names must be a pair such as ('SNV', 'raw'), not {show(names)}.")
    ax, second = style.axes(ax), found.scores[1]
    for position, (result, score) in enumerate(zip(found.results, found.scores, strict=True)):
        scores = style.interval_point(
            ax, position, score, result.interval(found.metric, found.level), style.BLUE
        )
    ends = second + found.low, second + found.high
    difference = style.interval_point(ax, 2, second + found.difference, ends, style.RED, "D")
    ax.plot([1, 2.5], [second] * 2, color=style.GREY, ls="--", lw=1, zorder=0)
    ax.plot([0, 2], [found.scores[0]] * 2, color=style.LIGHT, ls=":", lw=1, zorder=0)
    there_and_back: Any = (lambda v: v - second, lambda v: v + second)
    right = ax.secondary_yaxis("right", functions=there_and_back)
    better = "positive" if found.greater_is_better else "negative"
    right.set_ylabel(f"{_DIFFERENCE} ({better} favours a)")
    ticks = [f"{key}\n{style.short(name, 18)}" for key, name in zip("ab", names, strict=True)]
    ax.set_xticks(range(3), [*map(str.strip, ticks), _DIFFERENCE], fontsize="small", **style.PLAIN)
    ax.set_xlim(-0.5, 2.5)
    legend = [
        (scores, f"scores, with approx. {100 * found.level:g}% intervals"),
        (
            difference,
            f"difference {found.difference:.3g} ({found.low:.3g} to {found.high:.3g}), "
            f"p = {found.p_value:.2g}",
        ),
    ]
    label = metric_label(found.results[0].settings, found.metric)
    return style.finish(ax, "Comparison (held out)", "Result", label, legend)
