"""The plot of the samples' distances within the model and from it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._data.arrays import row_index
from .._data.blocks import join_blocks
from . import _style as style
from ._callouts import check_callouts, name_points, named_rows, sample_name
from ._sources import linear_model_of, preprocessed, sample_names, subject_options


def distances(
    source: Any,
    X: Any = None,
    *,
    confidence: float = 0.95,
    groups: Any = None,
    callouts: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Hotelling's T² against the Q residual, with their limits.

    Parameters
    ----------
    source : result, model or Pipeline
    X : array-like, optional
        New samples. By default the training samples.
    confidence : float
        The share of ordinary samples that should fall under both limits.
    groups : array-like of shape (n,), optional
        The subject of each row of X, for a multilevel model.
    callouts : int, optional
        Name this many of the furthest samples. By default those beyond the limits that all
        ordinary samples together should stay under, if they are at most five.
    """
    model = linear_model_of(source, "T2 or Q residuals")
    callouts = check_callouts(callouts)
    options = {} if X is None else subject_options(source, X, groups)
    table = None if X is None else preprocessed(source, X)
    found = model.distances(table, confidence=confidence, **options)
    n_rows, outside = len(found.t2), found.outside
    strict = model.distances(table, confidence=confidence ** (1 / n_rows), **options)
    names = row_index(join_blocks(X))
    if names is None:
        names = sample_names(source if X is None else None, n_rows)
    ax, look = style.axes(ax), style.point_style(n_rows)
    inside = ax.scatter(found.q[~outside], found.t2[~outside], color=style.BLUE, **look)
    beyond = ax.scatter(found.q[outside], found.t2[outside], color=style.RED, marker="^", **look)
    limit = ax.axvline(found.q_limit, color=style.GREY, ls="--", lw=1)
    if np.isfinite(found.t2_limit):
        ax.axhline(found.t2_limit, color=style.GREY, ls="--", lw=1)
    ax.locator_params(nbins=6)
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = np.fmax(found.t2 / strict.t2_limit, found.q / strict.q_limit)
    rows = named_rows(np.argsort(-excess), strict.outside.sum(), callouts)
    name_points(ax, found.q, found.t2, rows, [sample_name(names[row]) for row in rows])
    legend = [
        (inside, f"{np.sum(~outside)} inside"),
        (beyond, f"{outside.sum()} outside"),
        (limit, f"{100 * confidence:g}% limits"),
    ]
    title = f"Distances of {'the training' if X is None else 'new'} samples"
    return style.finish(ax, title, "Q residual", "Hotelling's T²", legend)
