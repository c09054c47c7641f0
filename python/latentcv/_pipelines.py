"""A pipeline's preprocessing steps, refitted on every training set of the core's fold loop."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ._arrays import as_numbers
from ._base import LatentModel
from ._dataset import Dataset
from ._inputs import Predictors, read_predictors, take_rows
from ._types import Array, Rows

_OUTPUT = "The output of the pipeline's steps"


def is_pipeline(value: Any) -> bool:
    module = sys.modules.get("sklearn.pipeline")  # slow to import, and many runs have no pipeline
    return module is not None and isinstance(value, module.Pipeline)


def is_step(step: Any) -> bool:
    return step is not None and not isinstance(step, str)  # not "passthrough"


@dataclass(eq=False)
class Preprocessor:
    """The core's `preprocess` callback."""

    steps: Any  # an unfitted Pipeline without its last step
    source: Any
    y: Array | None
    consumers: list[LatentModel]

    def __call__(self, train: Rows, scored: Rows, y_rows: Rows) -> tuple[Array, tuple[int, ...]]:
        steps = clone(self.steps)
        y = None if self.y is None else self.y[y_rows]
        parts = [_checked(steps.fit_transform(take_rows(self.source, train), y), train)]
        if len(scored):
            parts.append(_checked(steps.transform(take_rows(self.source, scored)), scored))
        stacked = np.concatenate(parts)
        for model in self.consumers:
            model._check_shape(stacked.shape[1:])
        return stacked.reshape(len(stacked), -1), stacked.shape[1:]


def _checked(output: Any, rows: Rows) -> Array:
    if hasattr(output, "toarray"):
        raise TypeError(
            f"{_OUTPUT} is sparse, which is not supported. Ask the step for a dense one, as with "
            "OneHotEncoder(sparse_output=False)."
        )
    array = as_numbers(_OUTPUT, output)
    if array.ndim < 2 or len(array) != len(rows) or array.size == 0:
        raise ValueError(
            f"{_OUTPUT} has shape {array.shape} for {len(rows)} samples. The steps must keep every "
            "sample and at least one variable."
        )
    finite = np.isfinite(array).reshape(len(array), -1)
    if not finite.all():
        row, column = np.argwhere(~finite)[0]
        raise ValueError(
            f"{_OUTPUT} contains NaN or infinity for row {rows[row]} of X, in column {column}. "
            "Add a step that fills missing values, such as scikit-learn's SimpleImputer."
        )
    return array


def refuse_infinity(X: Predictors) -> None:
    """A step may fill in NaN, but infinity is always a mistake."""
    if X.table is not None and (infinite := np.isinf(X.table)).any():
        row, column = np.argwhere(infinite.reshape(X.n_rows, -1))[0]
        raise ValueError(f"X contains infinity in row {row}, column {column}. Mend or drop it.")


def seed_steps(pipeline: Any, seed: int) -> None:
    """Steps that draw random numbers must repeat, as the folds do."""
    unseeded = [
        name
        for name, value in pipeline.get_params().items()
        if name.endswith("__random_state") and value is None
    ]
    pipeline.set_params(**dict.fromkeys(unseeded, seed % 2**32))


def fit_pipeline(pipeline: Any, model: LatentModel, data: Dataset, threads: int) -> Any:
    """A fitted copy of `pipeline` with `model` as its last step."""
    fitted = clone(pipeline)
    if any(is_step(step) for _, step in fitted.steps[:-1]):
        steps = fitted[:-1]
        data = replace(data, weights=data.weights_of(np.arange(data.n_rows)))
        output = _fit_steps(steps, data, _has_weight(model, data))
        fitted.steps[:-1] = steps.steps
        data = replace(data, X=output, reads_table=True)
    fitted.steps[-1] = (fitted.steps[-1][0], model._fit_dataset(data, threads))
    return fitted


def _has_weight(model: LatentModel, data: Dataset) -> Array:
    has_weight = np.ones(data.n_rows, dtype=bool)
    if isinstance(data.weights, np.ndarray):
        has_weight &= data.weights > 0
    of_class = model._core_model([1], data.classes).get("class_weight")
    if isinstance(of_class, list):
        has_weight &= np.array(of_class)[data.labels] > 0
    return has_weight


def _fit_steps(steps: Any, data: Dataset, has_weight: Array) -> Predictors:
    """The output for every row. As in the folds, the steps learn nothing from weightless rows."""
    train, rest = np.flatnonzero(has_weight), np.flatnonzero(~has_weight)
    y = None if data.y_true is None else data.y_true[train]
    # Taking rows copies X, which a step may overwrite.
    output = steps.fit_transform(take_rows(data.X.source, train), y)
    learned, predictors = _checked(output, train), read_predictors(output)
    if not len(rest):
        return predictors
    table = np.empty((data.n_rows, *predictors.shape))
    table[train] = learned
    table[rest] = _checked(steps.transform(take_rows(data.X.source, rest)), rest)
    return replace(predictors, table=table.reshape(data.n_rows, -1), n_rows=data.n_rows)


def output_names(pipeline: Any, names: list[str]) -> list[str]:
    """The names of the variables that reach a fitted pipeline's last step."""
    for _, step in pipeline.steps[:-1]:
        if not is_step(step):
            continue
        width = getattr(step, "n_features_in_", len(names))
        if len(names) != width:
            names = [f"output{j}" for j in range(width)]
        if hasattr(step, "get_feature_names_out"):
            seen = getattr(step, "feature_names_in_", names)
            renamed = dict(zip(seen, names, strict=True))
            names = [renamed.get(name, name) for name in step.get_feature_names_out(list(seen))]
    width = pipeline.steps[-1][1].n_features_in_
    return names if len(names) == width else [f"output{j}" for j in range(width)]
