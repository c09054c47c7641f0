"""Plots of held-out responses. For a flat result they are the chosen candidate's."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from .. import _core
from .._results.flat import CVResult
from .._results.nested import NestedCVResult
from .._results.settings import is_multilevel
from .._scoring.evaluation import evaluate
from .._support.checks import check_choice
from .._support.types import Array, Rows
from . import _style as style
from ._callouts import check_callouts, name_points, named_rows, sample_name
from ._sources import (
    expect,
    held_out,
    held_out_title,
    metric_label,
    output_of,
    position_of,
    result_of,
    sample_names,
)


def _response(result: CVResult | NestedCVResult, response: Any) -> tuple[Array, Array, Rows, str]:
    """One response's observed and predicted values in the scored rows, those rows, and its name."""
    settings = result.settings
    if settings.y is None:
        raise ValueError(f"This plot needs a regressor, but the task is {settings.task}.")
    predicted, tested = held_out(result, "y_pred")
    y = settings.y.reshape(settings.n_rows, -1)
    column, name = output_of("response", response, result, y.shape[1])
    name = style.short(name, 30) + (", less the subject's mean" if is_multilevel(settings) else "")
    return (
        y[tested, column],
        predicted.reshape(-1, y.shape[1])[:, column],
        tested.nonzero()[0],
        name,
    )


def predicted_observed(
    result: CVResult | NestedCVResult, response: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Held-out predictions against the observed values of one response, by default the first.

    `response` is a column's name or number. Repeats are averaged, and the RMSE is of the points.
    """
    result = result_of(result)
    observed, predicted, _, name = _response(result, response)
    ax = style.axes(ax)
    points = ax.scatter(observed, predicted, color=style.BLUE, **style.point_style(len(observed)))
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    (diagonal,) = ax.plot(limits, limits, color=style.GREY, lw=1, zorder=0)
    ax.set(xlim=limits, ylim=limits)
    ax.locator_params(nbins=6)
    text = f"{len(observed)} samples"
    if np.isfinite(predicted).all():
        text += f", RMSE {evaluate(observed, predicted, task='regression')['rmse']:.3g}"
    title, legend = held_out_title(result, "Predictions"), [(points, text), (diagonal, "1:1")]
    return style.finish(ax, title, f"Observed {name}", f"Predicted {name}", legend)


def residuals(
    result: CVResult | NestedCVResult,
    response: Any = None,
    *,
    against: Literal["predicted", "row"] = "predicted",
    callouts: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The held-out residuals of one response: observed less predicted, averaged over any repeats.

    A curve shows a response that is not linear, and a funnel errors that grow with it. The dashed
    lines lie at 3 robust standard deviations, the scale of `standardised` in `outliers()`.

    Parameters
    ----------
    result : CVResult or NestedCVResult
    response : optional
        A column's name or number; by default the first.
    against : {"predicted", "row"}
        The row number shows a drift, if the rows are in the order of measurement.
    callouts : int, optional
        Name this many of the largest residuals. By default those beyond the lines that are too
        large for this many normal errors, if they are at most five.
    """
    result, callouts = result_of(result), check_callouts(callouts)
    check_choice("against", against, ("predicted", "row"))
    observed, predicted, rows, name = _response(result, response)
    errors, x = observed - predicted, predicted if against == "predicted" else rows
    ax = style.axes(ax)
    points = ax.scatter(x, errors, color=style.BLUE, **style.point_style(len(rows)))
    ax.axhline(0, color=style.GREY, lw=1, zorder=0)
    legend: style.Legend = [(points, f"{len(rows)} samples")]
    scale, n_earned = _core.residual_scales(errors[:, None], 1)[0], 0
    if scale > 0:
        for sign in (1, -1):
            line = ax.axhline(sign * 3 * scale, color=style.GREY, ls="--", lw=1)
        legend.append((line, "± 3 robust SD"))
        n_earned = np.sum(np.abs(errors) > max(3, -ndtri(0.025 / len(rows))) * scale)
    reach = np.abs(ax.get_ylim()).max()
    ax.set_ylim(-reach, reach)
    ax.locator_params(nbins=6)
    named = named_rows(np.argsort(-np.abs(errors)), n_earned, callouts)
    names = sample_names(result, result.settings.n_rows)
    name_points(ax, x, errors, named, [sample_name(names[row]) for row in rows[named]])
    label = f"Predicted {name}" if against == "predicted" else "Sample number"
    title = held_out_title(result, "Residuals")
    return style.finish(ax, title, label, "Observed \N{MINUS SIGN} predicted", legend)


def response_scores(result: NestedCVResult, metric: str = "q2y", *, ax: Axes | None = None) -> Axes:
    """One column of `metrics_by_response`: a bar for each response, or a histogram of many."""
    result = expect(result, NestedCVResult, "a result of nested_cv")
    if result.y_true is None:
        raise ValueError("A reconstruction has no responses to show.")
    table = result.metrics_by_response
    values = table.iloc[:, position_of("metric", metric, list(table), by_index=False)]
    values, noun = values.where(np.isfinite(values)), str(table.index.name).capitalize()
    ax, title = style.axes(ax), f"Held-out score by {table.index.name}"
    label = metric_label(result.settings, metric)
    if len(values) > 25:
        ax.hist(values.dropna(), bins=30, color=style.BLUE)
        return style.finish(ax, title, label, "Count")
    ax.barh(range(len(values)), values, color=style.BLUE)
    ax.axvline(0, color=style.GREY, lw=1)
    style.named_ticks(ax, "y", values.index)
    ax.invert_yaxis()
    return style.finish(ax, title, label, noun)
