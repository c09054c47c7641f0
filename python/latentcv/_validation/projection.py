"""Projects each outer fold's test rows on the components of its training rows, on shared axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orthogonal_procrustes

from .. import _core
from .._data.dataset import Dataset
from .._data.subjects import centre_within
from .._pipelines.output import checked_table
from .._pipelines.steps import final_step, real_steps, step_input
from .._planning.candidates import GridPoint
from .._results.held_out_scores import HeldOutScores, OuterFold
from .._support.types import Floats, Rows

_NONE = HeldOutScores(unavailable="There are no held-out scores: no outer fold gave a component.")


class _Scores(NamedTuple):
    """One model's scores, in units of their standard deviations in the training rows."""

    train: Floats  # times the roots of the rows' weights
    test: Floats


class _Projection(NamedTuple):
    predictive: _Scores
    orthogonal: _Scores  # one column for OPLS, else none
    signs: Floats | None  # that turned each predictive component towards y, if y is one column


class Projector:
    """Gathers each row's mean score over its tests, one outer fold at a time.

    A fold is refitted with the grid point that it chose itself, since the final model's was chosen
    with the help of the test rows. `final` is the final model's grid point and count.
    """

    def __init__(
        self,
        data: Dataset,
        points: Sequence[GridPoint],
        final: tuple[int, int],
        positive: int,
        threads: int,
    ) -> None:
        self._data, self._points, self._final = data, points, final
        self._positive, self._threads = positive, threads
        rows = np.arange(data.n_rows)
        self._shared = shared = self._refit(OuterFold(rows, rows[:0], final[0]), None)
        width = 0 if shared is None else sum(part.train.shape[1] for part in shared[:2])
        self._totals = np.zeros((data.n_rows, width))
        self._counts = np.zeros(self._totals.shape, dtype=np.int64)

    def add(self, fold: OuterFold, final_fit: Any = None) -> None:
        """`final_fit` is the final candidate's fit to the fold, which may spare a refit."""
        if (shared := self._shared) is None or (own := self._refit(fold, final_fit)) is None:
            return
        has_signs = own.signs is not None and shared.signs is not None
        scores = np.column_stack(
            [
                _aligned(own.predictive, shared.predictive.train[fold.train], has_signs),
                _aligned(own.orthogonal, shared.orthogonal.train[fold.train], False),
            ]
        )
        self._totals[fold.test] += np.nan_to_num(scores)
        self._counts[fold.test] += ~np.isnan(scores)

    def scores(self) -> HeldOutScores:
        if (shared := self._shared) is None or not self._counts.any():
            return _NONE
        means = self._totals / np.where(self._counts, self._counts, np.nan)
        is_oriented = shared.signs is not None and self._data.classes is not None
        if shared.signs is not None and not is_oriented:
            means[:, : len(shared.signs)] *= shared.signs  # back to those of the final model
        return HeldOutScores(means, shared.orthogonal.train.shape[1] > 0, is_oriented)

    def _refit(self, fold: OuterFold, final_fit: Any) -> _Projection | None:
        data, point = self._data, self._points[fold.configuration]
        # A plot needs two axes, even if one component predicts best.
        count = max(self._final[1], int(min(2, point.estimator._most_useful_count(data))))
        for attempt in dict.fromkeys([count, 1]):
            try:
                fitted = final_fit if (fold.configuration, attempt) == self._final else None
                if fitted is None:
                    training = data if len(fold.train) == data.n_rows else data.take(fold.train)
                    fitted = point.fit(attempt, training, self._threads)
                return _project(data, point, fitted, fold, self._positive, self._threads)
            except _core.FitError:
                continue
        return None


def _project(
    data: Dataset, point: GridPoint, fitted: Any, fold: OuterFold, positive: int, threads: int
) -> _Projection | None:
    train, test, _ = fold
    model: Any = final_step(fitted)
    if not model.n_components_:
        return None
    state = model._fitted.state
    rotations = state.get("orthogonal_rotations", np.empty((0, 0)))[:, :1]
    predictive, orthogonal = np.empty((0, model.n_components_)), np.empty((0, rotations.shape[1]))
    if len(test):
        table = _model_input(data, fitted if point.steps_key else None, test)
        if model._fitted.multilevel:
            given = data.given_weights
            assert data.groups is not None
            subjects = np.unique(data.groups[test], return_inverse=True)[1].astype(np.int32)
            table = centre_within(table, subjects, None if given is None else given[test], threads)
        predictive, orthogonal = model._fitted.core.transform(table, threads, None), table[:, :0]
        if rotations.size:
            orthogonal = (table - state["x_mean"].ravel()) * state["x_factor"].ravel() @ rotations
    signs = np.ones(model.n_components_)
    has_signs = data.response_rank == 1 and hasattr(model, "y_loadings_")
    if has_signs:
        signs[model.y_loadings_[0 if data.classes is None else positive] < 0] = -1
    weights = state["sample_weight"].ravel() if "sample_weight" in state else np.ones(len(train))
    removed = state["orthogonal_scores"] if rotations.size else np.empty((len(train), 0))
    return _Projection(
        _standardised(signs * model.x_scores_, signs * predictive, weights),
        _standardised(removed[:, :1], orthogonal, weights),
        signs if has_signs else None,
    )


def _model_input(data: Dataset, pipeline: Any, rows: Rows) -> Floats:
    """The rows as they reach the model, each flattened."""
    if pipeline is None:
        assert data.X.table is not None
        return data.X.table[rows].reshape(len(rows), -1)
    steps = pipeline[:-1]
    output = steps.transform(step_input(real_steps(steps), data.X, rows))
    return checked_table(output, len(rows), [pipeline[-1]]).reshape(len(rows), -1)


def _standardised(train: Floats, test: Floats, weights: Floats) -> _Scores:
    # On noise, a weighted mean moves with the classes that are left out, and would give them away.
    test = test - train[weights > 0].mean(axis=0)
    train = train * np.sqrt(weights / weights.mean())[:, None]
    deviations = np.sqrt(np.mean(train**2, axis=0))
    deviations[deviations == 0] = 1
    return _Scores(train / deviations, test / deviations)


def _aligned(own: _Scores, shared: Floats, has_signs: bool) -> Floats:
    """The test scores on the shared axes, given those axes' scores of the same training rows.

    The first two components, which mix if they are of similar strength, are rotated within their
    plane. The others only change sign. A rotation of all would turn the plot towards the plane in
    which the final model separates best, test rows included, and noise would show classes.
    A component that the fold lacks is NaN.
    """
    count = min(own.train.shape[1], shared.shape[1])
    scores = np.full((len(own.test), shared.shape[1]), np.nan)
    scores[:, :count] = own.test[:, :count]
    if count and not has_signs:
        train, plane = own.train[:, :count], slice(min(count, 2))
        turn = np.diag(np.where(np.sum(train * shared[:, :count], axis=0) < 0, -1.0, 1.0))
        turn[plane, plane] = orthogonal_procrustes(train[:, plane], shared[:, plane])[0]
        scores[:, :count] = scores[:, :count] @ turn
    return scores
