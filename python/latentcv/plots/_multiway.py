"""Plots of N-CPLS models, along the named axes of a sample."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._support.checks import check_count
from .._support.text import counted
from . import _style as style
from ._sources import axes_of, linear_model_of, model_of, orientation, output_of, position_of
from ._surfaces import draw_surface, without_mask

_MAX_PROFILES = 4


def mode_weights(
    source: Any,
    mode: int | str = 0,
    *,
    components: Iterable[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each component's weights along one mode of a multilinear N-CPLS model.

    `mode` is an axis's number or name. `components` are by default the first four.
    """
    model, axes = model_of(source), axes_of(source)
    if getattr(model, "mode_weights_", None) is None:
        raise ValueError(
            f"This {type(model).__name__} has no mode weights. They need N-CPLS with "
            "multilinear=True."
        )
    position = position_of("mode", mode, [axis.name for axis in axes], by_index=True)
    weights, axis = model.mode_weights_[position], axes[position]
    title = "Mode weights"
    if components is None:
        components = range(min(model.n_components_, _MAX_PROFILES))
        if model.n_components_ > _MAX_PROFILES:
            title += f", first {_MAX_PROFILES} of {model.n_components_}"
    wanted = [check_count("Each of components", k, 0, model.n_components_ - 1) for k in components]
    ax, legend = style.axes(ax), []
    x = style.positions(ax, "x", axis)
    for number, index in enumerate(wanted):
        look = style.line_style(number)
        if len(x) <= 30 or style.numeric(axis.values) is None:
            look |= {"marker": style.MARKERS[number % len(style.MARKERS)], "ms": 4, "lw": 1}
        if style.numeric(axis.values) is None:  # nothing lies between two names
            look |= {"linestyle": "none", "ms": 5}
        legend.append((ax.plot(x, weights[:, index], **look)[0], f"component {index + 1}"))
    ax.axhline(0, color=style.LIGHT, lw=0.8, zorder=0)
    return style.finish(ax, title, style.axis_label(axis), "Weight", legend)


def coefficient_surface(
    source: Any,
    response: Any = None,
    *,
    against: Any = None,
    n_components: int | None = None,
    cumulative: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The coefficients of samples with two modes, in the units of X.

    Parameters
    ----------
    source : result, model or Pipeline
    response : optional
        A response's name or number, or a class label. By default the first; of two classes the
        positive one, which is always set against the other.
    against : optional
        Another response or class, whose coefficients are subtracted.
    n_components : int, optional
        Use only the first components.
    cumulative : bool
        False shows only what the last of those components adds.
    """
    model = _two_way(source)
    fitted, count = model._fitted, model._resolve_count(n_components)
    surfaces = model.coefficients(count)[0].reshape(-1, *fitted.shape)
    if not cumulative and count > 1:
        surfaces = surfaces - model.coefficients(count - 1)[0].reshape(surfaces.shape)
    position, name = output_of("response", response, source, len(surfaces))
    if fitted.classes is not None and len(fitted.classes) == 2:
        surfaces = np.concatenate([np.zeros_like(surfaces), surfaces])
        against = fitted.classes[1 - position] if against is None else against
    surface, label = surfaces[position], style.short(name, 18)
    if against is not None:
        other, other_name = output_of("against", against, source, len(surfaces))
        surface, label = surface - surfaces[other], f"{label} vs {style.short(other_name, 18)}"
    which = counted(count, "component") if cumulative else f"component {count} alone"
    title = f"Coefficients, {which}"
    return draw_surface(
        ax, axes_of(source), without_mask(model, surface), title, f"Coefficient for {label}"
    )


def weight_surface(source: Any, component: int | None = 0, *, ax: Axes | None = None) -> Axes:
    """One component's weights for samples with two modes; with None, their root sum of squares."""
    model = _two_way(source)
    if component is None:
        weights, title = np.linalg.norm(model.x_weights_, axis=1), "Weights, all components"
    else:
        index = check_count("component", component, 0, model.n_components_ - 1)
        weights, title = model.x_weights_[:, index], f"Weights, component {index + 1}"
    label = "Root sum of squares" if component is None else "Weight"
    if component is not None and len(getattr(model, "classes_", ())) == 2:
        sign, name = orientation(source, index)
        weights, label = sign * weights, f"Weight, towards {style.short(name, 18)}"
    return draw_surface(ax, axes_of(source), without_mask(model, weights), title, label)


def _two_way(source: Any) -> Any:
    model = linear_model_of(source, "surface")
    if len(shape := model._fitted.shape) != 2:
        raise ValueError(
            f"A surface needs samples with two modes, but these have shape {shape}. See "
            "mode_weights and coefficients."
        )
    return model
