"""The plot of how often the outer training sets use each variable."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._results.nested import NestedCVResult
from .._support.checks import check_count
from . import _style as style
from ._sources import expect
from ._variables import variable_name

_BARS, _LISTED = 20, 15
_TITLE, _SHARE = "Most often used", "Share of the outer training sets"


def selection_frequency(
    result: NestedCVResult, *, top: int | None = None, ax: Axes | None = None
) -> Axes:
    """The variables, ranked by the share of the outer training sets whose model uses them.

    These are the `frequency` of `importance()`, and the larger VIP comes first among equals. The
    legend gives `stability` and `stability_null`, since chance alone makes some variables frequent.

    Parameters
    ----------
    result : NestedCVResult
    top : int, optional
        Show bars for this many. By default 20 bars, or if all of those would be full, a profile of
        every variable that was used, with the first ones listed.
    """
    result = expect(result, NestedCVResult, "a result of nested_cv")
    count = _BARS if top is None else check_count("top", top)
    table = result.importance()
    if "frequency" not in table or not table["n_folds"].any():
        raise ValueError(
            "This result has no frequencies: its steps make other variables in each training set, "
            "or it was saved by an earlier version."
        )
    shares = table["frequency"].to_numpy()
    if shares.min() == 1:
        raise ValueError(
            "Every variable is used in every training set, so there is no selection to show. Use "
            "a sparse model, and if it chooses all variables, rule='one_se' or smaller sizes."
        )
    order = np.lexsort((-table.get("vip", table["frequency"]).to_numpy(), -shares))
    order = order[: np.count_nonzero(shares)]
    shares, names = shares[order], [variable_name(name) for name in table.index[order[:count]]]
    n_always = np.count_nonzero(shares == 1)
    ax, text = style.axes(ax), f"{n_always} always used, {len(shares)} at least once"
    if top is None and n_always >= count:
        edges = np.arange(len(shares) + 1)
        area = ax.stairs(shares, edges, fill=True, color=style.COLOURS[4])
        _list_beside(ax, len(shares), names[:_LISTED])
        legend = [(area, text), *_stability_note(result)]
        return style.finish(ax, _TITLE, "Variables, in rank order", _SHARE, legend)
    bars = ax.barh(range(len(names)), shares[:count], color=style.COLOURS[4])
    style.named_ticks(ax, "y", names, 32)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend = [(bars, text), *_stability_note(result)]
    return style.finish(ax, _TITLE, _SHARE, "Variable", legend, is_narrow=True)


def _list_beside(ax: Axes, n_used: int, names: list[str]) -> None:
    """Scale the profile's axes, and list the first names to its right."""
    ax.set(xlim=(0, n_used), ylim=(0, 1.02))
    style.whole_ticks(ax)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    lines = [f"{rank}. {style.short(name)}" for rank, name in enumerate(names, 1)]
    text = "\n".join(lines)
    ax.text(
        1.03,
        1,
        text,
        transform=ax.transAxes,
        va="top",
        size="x-small",
        linespacing=1.6,
        **style.PLAIN,
    )


def _stability_note(result: NestedCVResult) -> style.Legend:
    if result.stability is None or np.isnan(result.stability):
        return []
    null = result._resolve_null_stability()
    chance = f", shuffled {null.index:.2f}" if null.n_shuffles else ""
    return [style.legend_note(f"stability {result.stability:.2f}{chance}")]
