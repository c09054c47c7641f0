"""One figure with the panels that suit a result."""

import math
from collections.abc import Iterator
from functools import partial, singledispatch
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .._models.fpca import FunctionalModel
from .._pipelines.steps import final_step
from .._results.base import Result
from .._results.flat import CVResult
from .._results.nested import NestedCVResult
from .._results.settings import is_functional
from .._results.stability import FPCAStability
from . import (
    _blocks,
    _classes,
    _distances,
    _frequencies,
    _functional,
    _multiway,
    _permutation,
    _predictions,
    _recipes,
    _scores,
    _selection,
    _sizes,
    _variables,
)
from ._sources import held_out, importance_table, model_of, result_of
from ._style import PANEL_INCHES

_Panel = partial[Any]  # a function that draws on its `ax` argument
_FULL_GRID = 9  # panels
_MAX_ALIKE = 3  # the most panels that differ only in their response or mode


def overview(source: Any) -> Figure:
    """The panels that suit a result, an FPCA model or an `FPCAStability`; `plot()` calls this."""
    from matplotlib import pyplot

    panels = list(_panels(source))
    for spare in (_predictions.residuals, _distances.distances):
        if len(panels) > _FULL_GRID:
            panels = [panel for panel in panels if panel.func is not spare]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    size = (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
    figure = pyplot.figure(figsize=size, layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.08))
    # Each panel has its own margins, so that long names in one do not squeeze its neighbours.
    cells = figure.subfigures(rows, columns, squeeze=False, wspace=0.02, hspace=0.02)
    for letter, panel, cell in zip(ascii_lowercase, panels, cells.flat, strict=False):
        panel(ax=cell.add_subplot())
        cell.text(0.015, 0.99, letter, va="top", size="large", weight="bold")
    return figure


def separate_panels(source: Any, inches: tuple[float, float]) -> Iterator[Figure]:
    """Each panel of the overview on a figure of its own, which pyplot neither shows nor keeps."""
    for panel in _panels(source):
        figure = Figure(figsize=inches, layout="constrained")
        panel(ax=figure.add_subplot())
        yield figure


@singledispatch
def _panels(source: Any) -> Iterator[_Panel]:
    result = result_of(source)
    if isinstance(result, NestedCVResult) and not is_functional(result.settings):
        result._refit_together()
    yield from _validation_panels(result)
    yield from _prediction_panels(result)
    if _has_vip(result):
        if isinstance(result, NestedCVResult) and _has_frequencies(result):
            yield partial(_frequencies.selection_frequency, result)
        yield partial(_variables.vip, result)
    if result.model is not None and final_step(result.model).n_components_:
        yield from _model_panels(result, model_of(result))


@_panels.register
def _stability_panels(stability: FPCAStability) -> Iterator[_Panel]:
    yield partial(_functional.stability, stability)
    for index in range(min(stability.model.n_components_, _MAX_ALIKE)):
        yield partial(_functional.component_envelope, stability, index)


@_panels.register
def _fpca_panels(model: FunctionalModel) -> Iterator[_Panel]:
    yield partial(_functional.reconstruction_error, model)
    yield from _model_panels(model, model_of(model))


def _validation_panels(result: CVResult | NestedCVResult) -> Iterator[_Panel]:
    settings = result.settings
    has_curves = len(settings.candidates) > len(settings.configurations)
    has_sizes = len(settings.sizes) > 1
    if has_curves or has_sizes:
        needs_ranking = settings.recipes.count > _selection.MAX_CURVES
    else:  # the configurations would be the curve's ticks, where only one short value fits
        needs_ranking = settings.recipes.differ_in_steps or len(settings.recipes.columns()) > 1
    if needs_ranking:
        yield partial(_recipes.recipe_ranking, result)
    if has_sizes:
        yield partial(_sizes.size_curve, result)
    if has_curves or (len(settings.candidates) > 1 and not needs_ranking and not has_sizes):
        yield partial(_selection.selection_curve, result, others=False)
    has_choice = len(settings.candidates) > 1
    if isinstance(result, NestedCVResult) and has_choice and result.folds["n_test"].max() == 1:
        yield partial(_selection.chosen_counts, result)  # one sample's score says little
    else:
        yield partial(_selection.fold_scores, result)
    if isinstance(result, NestedCVResult) and result.permutation is not None:
        yield partial(_permutation.null_histogram, result)


def _prediction_panels(result: CVResult | NestedCVResult) -> Iterator[_Panel]:
    settings = result.settings
    if result.y_pred is None:
        return
    if settings.labels is not None:
        yield partial(_classes.confusion, result)
        if len(np.unique(settings.labels[held_out(result, "y_score")[1]])) > 1:
            yield partial(_classes.roc, result)
        if "log_loss" in settings.metrics and not is_functional(settings):
            yield partial(_classes.reliability, result)
    elif settings.y is not None:
        n_responses = settings.y[0].size
        names: Any = settings.response_names
        if names is None or len(set(names)) < n_responses:
            names = range(n_responses)
        for name in names[: n_responses if n_responses <= _MAX_ALIKE else 1]:
            yield partial(_predictions.predicted_observed, result, name)
        if n_responses == 1:
            yield partial(_predictions.residuals, result)
        if n_responses > _MAX_ALIKE and isinstance(result, NestedCVResult):
            yield partial(_predictions.response_scores, result)


def _has_vip(result: Result) -> bool:
    if is_functional(result.settings):
        return False
    try:
        return "vip" in importance_table(result)
    except ValueError:  # a kernel, no model, or an X that has changed since
        return False


def _has_held_out(source: Any) -> bool:
    """FPCA finds its components without y, so its training scores flatter nothing."""
    if not isinstance(source, NestedCVResult) or is_functional(source.settings):
        return False
    try:
        source.held_out_scores()
    except ValueError:  # an earlier version's file, or an X that has changed since
        return False
    return True


def _has_frequencies(result: NestedCVResult) -> bool:
    return result._selects_variables and bool(result.importance()["frequency"].min() < 1)


def _model_panels(source: Any, model: Any) -> Iterator[_Panel]:
    if model._is_functional:
        if hasattr(model, "coef_function_"):
            yield partial(_functional.coefficient_function, source)
        yield partial(_functional.explained_variance, source)
        for index in range(min(model.n_components_, 1 if hasattr(model, "terms_") else 2)):
            yield partial(_functional.modes_of_variation, source, index)
    if hasattr(model, "block_importance_"):
        yield partial(_blocks.block_importance, source)
    yield partial(_scores.held_out_scores if _has_held_out(source) else _scores.scores, source)
    n_modes = len(model._fitted.shape)
    if n_modes > 1 and getattr(model, "mode_weights_", None) is not None:
        for axis in model.axes_[:_MAX_ALIKE]:
            yield partial(_multiway.mode_weights, source, axis.name)
    if hasattr(model, "vip_"):
        if n_modes == 2:
            yield partial(_multiway.coefficient_surface, source)
        yield partial(_distances.distances, source)
