"""Fits a pipeline's preprocessing steps, on each training set of the core's loop or on all rows."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._data.axes import as_increasing
from .._data.dataset import Dataset
from .._data.numbers import as_numbers
from .._data.predictors import LARGEST_VALUE, Predictors, read_predictors
from .._models.base import LatentModel
from .._support.types import Array, Rows
from .checked import InputNames, with_name_checks
from .errors import STEPS_OUTPUT, explain_fit, naming_grid_point
from .steps import leading_steps, real_steps, step_input
from .variables import Variable, labels_of, trace_variables


def _named_output(output: Predictors, variables: list[Variable], X: Predictors) -> Predictors:
    """The steps' output, with the names and coordinates of the variables that it stands for."""
    if output.shape == X.shape and variables == list(range(len(variables))):
        return replace(output, variables=X.columns, axes=output.axes or X.axes)
    return replace(
        output, variables=labels_of(variables, X.columns) if len(output.shape) == 1 else None
    )


def fit_steps(
    steps: Any, X: Predictors, train: Rows, y: Array | None, others: Rows
) -> tuple[Any, Array]:
    """Fit `steps` on `train`. Return their raw output, and a table of `train` and then `others`."""
    try:
        output = steps.fit_transform(step_input(steps, X, train), y)
        parts = [_checked(output, train)]
        if len(others):
            parts.append(_checked(steps.transform(step_input(steps, X, others)), others))
    except (TypeError, ValueError) as error:
        # A later step may have refused what an earlier one made.
        rows = np.concatenate([train, others])
        inputs = step_input(steps, X, train), step_input(steps, X, rows)
        if explanation := explain_fit(error, real_steps(clone(steps)), X, rows, inputs, y):
            raise ValueError(explanation) from error
        raise
    return output, np.concatenate(parts)


@dataclass(eq=False)
class Preprocessor:
    """The core's `preprocess` callback, which refits the steps on one training set."""

    steps: Any  # an unfitted Pipeline, from `leading_steps`
    X: Predictors
    y: Array | None
    grid_point: str  # its label for error messages; empty if there is only one
    consumers: list[LatentModel] = field(default_factory=list)
    _grid_of_x: list[float] | None = None  # cached once the steps are known to keep X's points

    def __call__(
        self, train: Rows, scored: Rows, y_rows: Rows
    ) -> tuple[Array, tuple[int, ...], list[float]]:
        steps = clone(self.steps)
        with naming_grid_point(self.grid_point):
            output, table = fit_steps(
                steps, self.X, train, None if self.y is None else self.y[y_rows], scored
            )
            for model in self.consumers:
                model._check_shape(table.shape[1:])
            return table.reshape(len(table), -1), table.shape[1:], self._grid(steps, output, train)

    def _grid(self, steps: Any, output: Any, train: Rows) -> list[float]:
        """The times of the output's points, if a model takes them from the data."""
        model = next((model for model in self.consumers if model._reads_coordinates()), None)
        if model is None:
            return []
        X, made = self.X, read_predictors(output)
        if self._grid_of_x is not None and made.shape == X.shape:
            return self._grid_of_x
        variables: list[Variable] = []
        if X.columns is not None or X.axes is not None:
            variables = trace_variables(steps, X, train)
            made = _named_output(made, variables, X)
        times = model._coordinates(made)
        grid = [] if times is None else as_increasing(times)
        if made.shape == X.shape and variables == list(range(math.prod(X.shape))):
            self._grid_of_x = grid
        return grid


def _checked(output: Any, rows: Rows) -> Array:
    if hasattr(output, "toarray"):
        raise TypeError(
            f"{STEPS_OUTPUT} is sparse, which is not supported. Ask the step for a dense one, as "
            "with OneHotEncoder(sparse_output=False)."
        )
    array = as_numbers(STEPS_OUTPUT, output)
    if array.ndim < 2 or len(array) != len(rows) or array.size == 0:
        raise ValueError(
            f"{STEPS_OUTPUT} has shape {array.shape} for {len(rows)} samples. The steps must keep "
            "every sample and at least one variable."
        )
    if not max(-float(array.min()), float(array.max())) <= LARGEST_VALUE:
        raise ValueError(
            f"{STEPS_OUTPUT} contains NaN, infinity or a magnitude over {LARGEST_VALUE:g}."
        )
    return array


def fit_pipeline(pipeline: Any, model: LatentModel, data: Dataset, threads: int) -> Any:
    """A fitted copy of `pipeline` with `model` as its last step."""
    steps, X = leading_steps(pipeline) if len(pipeline.steps) > 1 else None, data.X
    if steps is not None and real_steps(steps):
        data = replace(data, weights=data.weights_of(np.arange(data.n_rows)))
        data = replace(
            data, X=_output_for_all(steps, data, _has_weight(model, data)), reads_table=True
        )
    fitted = clone(pipeline)
    last = (pipeline.steps[-1][0], model._fit_dataset(data, threads))
    fitted.steps = [*(() if steps is None else steps.steps), last]
    return with_name_checks(fitted, InputNames(X.columns, X.axes))


def _has_weight(model: LatentModel, data: Dataset) -> Array:
    has_weight = np.ones(data.n_rows, dtype=bool)
    if isinstance(data.weights, np.ndarray):
        has_weight &= data.weights > 0
    of_class = model._core_model([1], data.classes).get("class_weight")
    if isinstance(of_class, list):
        has_weight &= np.array(of_class)[data.labels] > 0
    return has_weight


def _output_for_all(steps: Any, data: Dataset, has_weight: Array) -> Predictors:
    """Fit the steps and transform every row. Rows of weight 0 do not train, as in the folds."""
    train, rest = np.flatnonzero(has_weight), np.flatnonzero(~has_weight)
    output, stacked = fit_steps(
        steps, data.X, train, None if data.y_true is None else data.y_true[train], rest
    )
    made = _named_output(read_predictors(output), trace_variables(steps, data.X, train), data.X)
    table = stacked[np.argsort(np.concatenate([train, rest]))] if len(rest) else stacked
    return replace(
        made, table=table.reshape(data.n_rows, -1), n_rows=data.n_rows, index=data.X.index
    )
