"""Score plots, of the training samples and of held-out ones."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._data.alignment import Alignment
from .._data.numbers import as_finite
from .._results.base import Result
from .._results.nested import NestedCVResult
from .._support.checks import check_choice, check_real
from .._support.types import Array
from . import _style as style
from ._callouts import FEW, check_callouts, name_points, named_rows, sample_name
from ._points import ClassLooks, draw_hotelling
from ._sources import component_label, component_pair, expect, held_out_title, model_of, output_of

_Ellipses = Literal["auto", "hotelling", "classes", "both"] | None
_Rate = float | Literal["auto"] | None
_Looks = Mapping[Any, Any] | Sequence[Any] | None
_MOST_ELLIPSES = 4  # by default; more would hide the points
_MOST_RINGS = 50  # of full size
_ORTHOGONAL = "Orthogonal component 1"


class _Options(NamedTuple):
    order: Sequence[Any] | None
    colors: _Looks
    markers: _Looks
    ellipses: _Ellipses
    confidence: float
    flag_rate: _Rate
    callouts: int | None


def scores(
    source: Any,
    y: Any = None,
    *,
    components: tuple[int, int] | None = None,
    order: Sequence[Any] | None = None,
    colors: _Looks = None,
    markers: _Looks = None,
    ellipses: _Ellipses = "auto",
    confidence: float = 0.95,
    flag_rate: _Rate = "auto",
    callouts: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The training samples' scores, by class or coloured by the (first) response.

    A model fitted to these samples separates them better than it would new ones, even on noise:
    see `held_out_scores`. With two classes, each PLS component rises towards the positive one.

    Parameters
    ----------
    source : result, model or Pipeline
    y : array-like of shape (n,), optional
        What to colour by, if not a result's own response. Numbers get a colour scale if they take
        over ten values and are not the model's classes, and so do a regression's floats. Anything
        else counts as classes, and so does a Categorical.
    components : pair of int, optional
        By default the first two. A single component is set against OPLS's first orthogonal one,
        or else against the sample number.
    order : sequence of labels, optional
        The classes to mark, in the order of the legend. Any others are grey. By default the ten
        largest, in the order of a Categorical or else sorted.
    colors, markers : dict or sequence, optional
        In matplotlib's forms, by class label or in that order.
    ellipses : {"auto", "hotelling", "classes", "both"} or None
        Hotelling's T² ellipse of all the points, which is the default, or one for each class of
        four or more. They show the spread of the samples, and not the uncertainty of a mean.
    confidence : float
        The share of its samples that an ellipse should hold.
    flag_rate : float, "auto" or None
        For a nested result, samples misclassified in at least this share of their tests get a ring
        in the colour of the class they are mistaken for. "auto" is 0.5, but marks samples only if
        there were repeats and at most five are flagged, or if `callouts` asks for some.
    callouts : int, optional
        Name up to this many flagged samples, worst first. By default all, if they are at most five.
    """
    model = model_of(source)
    count = model.n_components_
    wanted = range(min(count, 2)) if components is None else component_pair(components, count)
    columns = []
    for index in wanted:
        sign, label = component_label(source, index)
        columns.append((sign * model.x_scores_[:, index], label))
    if len(columns) == 1 and getattr(model, "n_orthogonal_", 0) > 0:
        columns.append((model.orthogonal_scores_[:, 0], _ORTHOGONAL))
    kind: _Ellipses = "hotelling" if ellipses == "auto" and len(columns) == 2 else ellipses
    options = _Options(order, colors, markers, kind, confidence, flag_rate, callouts)
    title = "Scores of the training samples"
    return _draw(ax, source, y, columns, title, options, getattr(model, "classes_", None))


def held_out_scores(
    result: NestedCVResult,
    y: Any = None,
    *,
    components: tuple[int, int] | None = None,
    order: Sequence[Any] | None = None,
    colors: _Looks = None,
    markers: _Looks = None,
    ellipses: _Ellipses = "auto",
    confidence: float = 0.95,
    flag_rate: _Rate = "auto",
    callouts: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each sample's scores from the models that did not see it: `result.held_out_scores()`.

    Unlike the training scores, these do not separate the classes of noise. The axes are in
    standard deviations of the training scores, so a spread well under 1 shows overfitting.

    The arguments are those of `scores`, but by default up to four classes get an ellipse each.
    """
    result = expect(result, NestedCVResult, "a result of nested_cv")
    values, found = result.held_out_scores().to_numpy(), result._resolve_held_out_scores()
    if result.settings.scored is not None:
        values = np.where(result.settings.scored[:, None], values, np.nan)
    count = values.shape[1] - found.has_orthogonal
    wanted = range(min(count, 2)) if components is None else component_pair(components, count)
    towards = f", towards {style.short(result.positive, 14)}" if found.is_oriented else ""
    columns = [(values[:, k], f"Component {k + 1} (training SD){towards}") for k in wanted]
    if len(columns) == 1 and found.has_orthogonal:
        columns.append((values[:, -1], f"{_ORTHOGONAL} (training SD)"))
    options = _Options(order, colors, markers, ellipses, confidence, flag_rate, callouts)
    title = held_out_title(result, "Scores")
    return _draw(ax, result, y, columns, title, options, result.classes)


def _draw(
    ax: Axes | None,
    source: Any,
    y: Any,
    columns: list[tuple[Array, str]],
    title: str,
    options: _Options,
    classes: Array | None,
) -> Axes:
    """`columns` holds the values and label of two axes, or of one to set against the rows."""
    _check(options)
    n_rows, is_own = len(columns[0][0]), y is None
    y, name = _colouring(source, y, n_rows)
    is_graded = _is_quantity(y, classes, options)
    shades = as_finite("y", y) if is_graded else None
    looks = None if y is None or is_graded else ClassLooks(y, *options[:3])
    ellipses = _ellipse_kind(options.ellipses, looks, len(columns))
    (first, x_label), (second, y_label) = [*columns, (np.arange(n_rows), "Sample number")][:2]
    points = np.column_stack([first, second])
    ax, legend = style.axes(ax), []
    if looks is not None:
        legend += looks.draw(ax, points)
    elif shades is not None:
        artist = ax.scatter(first, second, c=shades, cmap="viridis", **style.point_style(n_rows))
        style.colour_bar(ax, artist, style.short(name, 40))
    else:
        ax.scatter(first, second, color=style.BLUE, **style.point_style(n_rows))
    scored = source.settings.scored if isinstance(source, Result) else None
    counted = points if scored is None else np.where(scored[:, None], points, np.nan)
    if looks is not None and ellipses in ("classes", "both"):
        legend += looks.draw_ellipses(ax, counted, options.confidence)
    if ellipses in ("hotelling", "both"):
        legend += draw_hotelling(ax, counted, options.confidence)
    ax.locator_params(nbins=6)
    if looks is not None and is_own and isinstance(source, NestedCVResult) and classes is not None:
        legend += _flag(ax, source, points, options, looks.colours)
    return style.finish(ax, title, x_label, y_label, legend)


def _check(options: _Options) -> None:
    if options.ellipses is not None:
        check_choice("ellipses", options.ellipses, ("auto", "hotelling", "classes", "both"))
    if not 0 < check_real("confidence", options.confidence) < 1:
        raise ValueError(f"confidence must lie between 0 and 1, but is {options.confidence}.")
    if (rate := options.flag_rate) not in (None, "auto") and not 0 < check_real(
        "flag_rate", rate
    ) <= 1:
        raise ValueError(f"flag_rate must be above 0 and at most 1, 'auto' or None, but is {rate}.")
    check_callouts(options.callouts)


def _colouring(source: Any, y: Any, n_rows: int) -> tuple[Any, Any]:
    """The values to colour by, if any, and their name."""
    if y is None:
        if not isinstance(source, Result) or (own := source.y_true) is None:
            return None, ""
        if source.classes is not None:
            return own, ""
        own = own.reshape(n_rows, -1)
        return own[:, 0], output_of("response", None, source, own.shape[1])[1]
    if np.shape(y)[:1] != (n_rows,):
        raise ValueError(
            f"y has shape {np.shape(y)}, but the model was fitted to {n_rows} samples."
        )
    if isinstance(source, Result) and source.settings.sample_names is not None:
        rows = np.arange(n_rows)
        Alignment(pd.Series(rows, source._sample_index()), n_rows, "X").check("y", y, rows)
    return y, getattr(y, "name", None) or "y"


def _is_quantity(y: Any, classes: Array | None, options: _Options) -> bool:
    """Whether y gets a colour scale. `classes` are the model's, if it is a classifier."""
    values = np.asarray(y)
    is_categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    if values.dtype.kind not in "iuf" or is_categorical or options.order is not None:
        return False
    if classes is None and values.dtype.kind == "f":
        return True
    has_looks = options.colors is not None or options.markers is not None
    if has_looks or options.ellipses in ("classes", "both"):
        return False
    distinct = set(values.ravel().tolist())
    return len(distinct) > len(style.MARKERS) and (classes is None or not distinct <= set(classes))


def _ellipse_kind(kind: _Ellipses, looks: ClassLooks | None, n_columns: int) -> _Ellipses:
    if kind == "auto":
        has_few = looks is not None and len(looks.classes) <= _MOST_ELLIPSES
        return None if n_columns < 2 else "classes" if has_few else "hotelling"
    if kind is not None and n_columns < 2:
        raise ValueError(
            f"ellipses={kind!r} needs two components, but the model has one. Use ellipses=None."
        )
    if kind in ("classes", "both") and looks is None:
        raise ValueError(f"ellipses={kind!r} needs classes. Pass them as y, or use 'hotelling'.")
    return kind


def _flag(
    ax: Axes, result: NestedCVResult, points: Array, options: _Options, colours: dict[Any, Any]
) -> style.Legend:
    if options.flag_rate is None:
        return []
    is_asked = options.flag_rate != "auto" or bool(options.callouts)
    table = result.outliers()
    rate, mistaken = table["rate"].to_numpy(), table["mistaken_for"].to_numpy()
    is_flagged = rate >= (0.5 if options.flag_rate == "auto" else options.flag_rate)
    if not is_asked:  # one wrong prediction says little about a sample
        is_flagged &= table["n_tested"].to_numpy() > 1
    rows = np.flatnonzero(is_flagged & np.isfinite(points).all(axis=1))
    if not len(rows) or (len(rows) > FEW and not is_asked):
        return []
    size, width = (100, 1.3) if len(rows) <= _MOST_RINGS else (55, 0.6)
    for label in pd.unique(mistaken[rows]):
        own = rows[[entry == label for entry in mistaken[rows]]]
        colour = colours.get(label, style.LIGHT)
        ax.scatter(points[own, 0], points[own, 1], size, "none", ec=colour, lw=width)
    # Among equal rates, the clearest mistakes come first.
    class_scores, labels = np.asarray(result.y_score)[rows], result.settings.labels
    assert labels is not None
    margins = class_scores.max(axis=1) - class_scores[np.arange(len(rows)), labels[rows]]
    named = named_rows(rows[np.lexsort((-margins, -rate[rows]))], len(rows), options.callouts)
    texts = [
        f"{sample_name(table.index[i], 12)} → "
        + "/".join(
            style.short(label, 12) for label in (mistaken[i], *(table["tied_with"].iloc[i] or ()))
        )
        for i in named
    ]
    name_points(ax, points[:, 0], points[:, 1], named, texts, gap=8)
    key = ax.scatter([], [], 80, "none", edgecolors=style.GREY)
    return [(key, f"{len(rows)} misclassified")]
