"""Everything that has one entry per sample, checked against each other and ready for the core."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from . import _core
from ._arrays import as_finite, as_labels, column_names, encode, row_index
from ._checks import show
from ._exceptions import warn
from ._inputs import Predictors
from ._types import Array, Codes, Floats, Rows, Task


class Alignment:
    """Refuses an argument whose rows do not match X's in number, or another's in pandas index."""

    def __init__(self, X: Any, n_rows: int, name: str = "X") -> None:
        self.n_rows = n_rows
        self.name = name
        self.index = row_index(X)
        self.owner = name  # of the index

    def check(self, name: str, given: Any, array: Array) -> None:
        if len(array) != self.n_rows:
            raise ValueError(
                f"{name} has {len(array)} rows (shape {array.shape}), but {self.name} has "
                f"{self.n_rows}: expected shape {(self.n_rows, *array.shape[1:])}."
            )
        index = row_index(given)
        if index is None:
            return
        if self.index is None:
            self.index, self.owner = index, name
        elif not index.equals(self.index) and list(index) != list(self.index):
            row = next(i for i, (a, b) in enumerate(zip(index, self.index, strict=True)) if a != b)
            raise ValueError(
                f"The index of {name} differs from that of {self.owner}: row {row} is "
                f"{show(index[row])} in one and {show(self.index[row])} in the other. Align them "
                f"with {name}.loc[{self.owner}.index], or pass {name}.to_numpy() if the rows "
                "already match by position."
            )

    def numbers(self, name: str, given: Any, advice: str = "Encode or drop them.") -> Floats:
        array = as_finite(name, given, advice)
        self.check(name, given, array)
        return array

    def table(self, name: str, given: Any) -> Floats:
        return self.numbers(name, given).reshape(self.n_rows, -1)

    def labels(self, name: str, given: Any) -> tuple[Codes, Array]:
        codes, levels = encode(name, given)
        self.check(name, given, codes)
        return codes, levels


@dataclass(frozen=True)
class FoldWeights:
    """A user's weight function, in the form that the core calls."""

    function: Callable[[Rows, Array], Any]
    y: Array

    def __call__(self, rows: Rows) -> Floats:
        name = "The result of the sample_weight function"
        weights = as_finite(name, self.function(rows, self.y[rows]))
        if len(weights) != len(rows):
            raise ValueError(
                f"{name} has {len(weights)} values for {len(rows)} training rows. "
                "Return one weight for each."
            )
        return _check_weights(name, weights)


@dataclass
class Dataset:
    """All arrays but X are private copies."""

    X: Predictors
    alignment: Alignment = field(repr=False)
    y: Floats | None = None  # regression: (n,) or (n, q), as given
    response_names: Array | None = None
    labels: Codes | None = None  # classification: indices into `classes`
    classes: Array | None = None
    weights: Floats | FoldWeights | None = None
    y_extra: Floats | None = None
    covariates: Floats | None = None
    covariate_names: Array | None = None
    groups: Codes | None = None  # indices into `group_names`
    group_names: Array | None = None
    strata: Codes | None = None
    reads_table: bool = True  # False if X reaches every model through a pipeline

    @property
    def n_rows(self) -> int:
        return self.X.n_rows

    @property
    def n_units(self) -> int:
        """How many things a fold can hold out: groups, or else rows."""
        return self.n_rows if self.group_names is None else len(self.group_names)

    @cached_property
    def y_true(self) -> Array | None:
        """The response as the user gave it."""
        return self.y if self.classes is None else self.classes[self.labels]

    @cached_property
    def core(self) -> _core.Data:
        """Shared by the runs of one call, so that they share the core's cached products."""
        return self.new_core()

    def new_core(self) -> _core.Data:
        return _core.Data(
            self.X.table if self.reads_table else None,
            shape=self.X.shape if self.reads_table else (),
            y=None if self.y is None else self.y.reshape(self.n_rows, -1),
            labels=self.labels,
            n_classes=0 if self.classes is None else len(self.classes),
            weights=self.weights,
            y_extra=self.y_extra,
            covariates=self.covariates,
            groups=self.groups,
            strata=self.strata,
            n_rows=self.n_rows,
        )

    def weights_of(self, rows: Rows) -> Floats | None:
        if isinstance(self.weights, FoldWeights):
            return self.weights(rows)
        return None if self.weights is None else self.weights[rows]

    def take(self, rows: Rows) -> "Dataset":
        """One training set, to fit a model on."""
        columns: dict[str, Any] = {
            name: getattr(self, name)[rows]
            for name in ("y", "labels", "y_extra", "covariates")
            if getattr(self, name) is not None
        }
        weights = self.weights_of(rows)
        return replace(
            self, X=self.X.take(rows), weights=weights, groups=None, strata=None, **columns
        )

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "core"}
        table = self.X.table
        if table is not None and not table.flags.forc:
            # Pickle would write a view in C order, and the order decides the last bits of sums.
            state["X"] = replace(self.X, table=table.copy(order="F" if table.ndim > 2 else "K"))
        return state


def read_dataset(
    X: Any,
    predictors: Predictors,
    y: Any,
    task: Task,
    *,
    sample_weight: Any = None,
    y_extra: Any = None,
    covariates: Any = None,
    groups: Any = None,
) -> Dataset:
    """`predictors` is X as already read. A reconstruction ignores y, as a transformer does."""
    if predictors.n_rows < 2:
        raise ValueError("X has 1 sample, but a model needs at least 2.")
    rows = Alignment(X, predictors.n_rows)
    data = Dataset(predictors, rows)
    if y is None and task != "reconstruction":
        raise ValueError(f"A {task} model requires y to be passed, but the target y is None.")
    if task == "regression":
        data.y = rows.numbers("y", y, "For class labels, use a classifier such as PLSClassifier.")
        data.response_names = _names(y)
    elif task == "classification":
        data.labels, data.classes = _read_classes(y, rows)
    if callable(sample_weight):
        assert data.y_true is not None
        data.weights = FoldWeights(sample_weight, data.y_true)
    elif sample_weight is not None:
        data.weights = _check_weights("sample_weight", rows.numbers("sample_weight", sample_weight))
    if y_extra is not None:
        data.y_extra = rows.table("y_extra", y_extra)
    if covariates is not None:
        data.covariates = rows.table("covariates", covariates)
        data.covariate_names = _names(covariates)
    if groups is not None:
        data.groups, data.group_names = rows.labels("groups", groups)
    return data


def _names(value: Any) -> Array | None:
    """The names of a table's columns, or of a series."""
    if type(value) is np.ndarray:
        return None
    names = column_names(value)
    if names is None and getattr(value, "name", None) and len(value.shape) == 1:
        return np.array([str(value.name)], dtype=object)
    return names


def _read_classes(y: Any, rows: Alignment) -> tuple[Codes, Array]:
    array = as_labels("y", y)
    if array.ndim == 2 and array.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. Pass one label per row.",
            DataConversionWarning,
        )
    labels, classes = encode("y", array)
    rows.check("y", y, labels)
    if len(classes) < 2:
        raise ValueError(f"y holds only one class, {show(classes[0])}; a classifier needs two.")
    if classes.dtype.kind == "f" and 2 * len(classes) > len(labels) and (classes % 1).any():
        raise ValueError(
            f"y looks continuous: its {len(labels)} rows take {len(classes)} values, some of them "
            "fractional. Use a regressor such as PLSRegressor, or pass class labels."
        )
    return labels, classes


def _check_weights(name: str, weights: Floats) -> Floats:
    if weights.ndim != 1:
        raise ValueError(f"{name} must hold one weight per row, but has shape {weights.shape}.")
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"{name} is negative ({weights[row]}) in row {row}. Use 0 to drop a row.")
    if not weights.any():
        raise ValueError(f"{name} is zero in every row; at least one weight must be positive.")
    return weights
