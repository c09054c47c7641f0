"""The record of what a fit learned."""

import functools
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._data.alignment import Alignment
from .._data.arrays import column_names
from .._data.axes import Axis
from .._data.labels import refuse_lookalikes
from .._data.names import check_same_columns, check_same_names
from .._support.types import Array, Floats


@dataclass(frozen=True)
class Fitted:
    """Everything that a fit learned. With an estimator's parameters, it restores the estimator."""

    model: "_core.Model"  # its last count is the requested n_components
    state: dict[str, Floats]
    shape: tuple[int, ...]  # the shape of one sample
    columns: Array | None
    axes: tuple[Axis, ...] | None  # from an xarray
    classes: Array | None
    flat_y: bool  # y was one-dimensional
    response_names: Array | None
    n_covariates: int
    covariate_names: Array | None
    variables: Array | None = None  # after a pipeline's steps: the source variable of each column
    coordinates: Floats | None = None  # FPCA's grid, if it came from the data
    block_names: Array | None = None
    multilevel: bool = False  # whether rows are centred within their subjects

    @functools.cached_property
    def core(self) -> _core.Fit:
        model = self.model.copy()
        if callable(decision := model.get("decision")):
            # The garbage collector cannot see a cycle that passes through the core.
            model["decision"] = weakref.proxy(decision)
        return _core.Fit(model, self.state)

    def check_names(self, X: Any) -> None:
        """Refuse new rows whose names differ from those of the training rows."""
        if not isinstance(X, pd.DataFrame):
            check_same_names(self.columns, self.axes, X)
            return
        # Parts of one frame share their index of columns, and comparing it can outlast predicting.
        if not X.columns.is_(vars(self).get("_last_columns")):
            check_same_names(self.columns, self.axes, X)
            vars(self)["_last_columns"] = X.columns

    def __getstate__(self) -> dict[str, Any]:
        caches = ("core", "_last_columns")
        return {name: value for name, value in vars(self).items() if name not in caches}


def check_observed(fitted: Fitted, X: Any, n_rows: int, y: Any, sample_weight: Any) -> None:
    """Refuse observations that do not line up with X's rows, or with the model's responses."""
    rows = Alignment(X, n_rows)
    if fitted.classes is None:
        rows.numbers("y", y)
        if not fitted.flat_y and len(np.shape(y)) == 2 and np.shape(y)[1] > 1:
            check_same_columns("y", fitted.response_names, column_names(y))
    else:
        labels = dict.fromkeys([*rows.labels("y", y)[1].tolist(), *fitted.classes.tolist()])
        refuse_lookalikes("y, beside the model's classes,", list(labels))
    if sample_weight is not None:
        rows.numbers("sample_weight", sample_weight)
