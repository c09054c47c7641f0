"""The base class of every estimator, with the hooks through which cross-validation uses it."""

import copy
import functools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import NotFittedError

from .. import _core
from .._data.alignment import Alignment
from .._data.arrays import column_names, is_plain_table
from .._data.axes import Axis, as_increasing
from .._data.blocks import join_blocks, match_blocks
from .._data.curves import grid_of_data
from .._data.dataset import Dataset, read_dataset
from .._data.labels import case_notes
from .._data.names import check_same_columns, check_same_shape
from .._data.predictors import Predictors, read_predictors, read_table
from .._data.subjects import check_subjects
from .._support.backends import device_of, on_backend
from .._support.checks import check_count, show, thread_count
from .._support.exceptions import warn
from .._support.types import Array, Floats, Task
from .fitted import Fitted

MAX_COUNTS = 10_000


class LatentModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Base of all models.

    A new model sets the class variables, writes `__init__`, `_core_model` and a `fit` that calls
    `_fit`, overrides whichever other hooks differ, and is listed in `registry.MODELS`.
    Cross-validation uses nothing else.
    """

    _description: ClassVar[str] = ""  # completes "The model was ..." in the methods paragraph
    _component_noun: ClassVar[str] = "component"  # what `n_components` counts
    _is_functional: ClassVar[bool] = False  # whether reports and plots treat samples as curves
    _task: ClassVar[Task]
    _metrics: ClassVar[tuple[str, ...]]  # the metrics that suit the model; the default first
    _max_modes: ClassVar[float] = 1  # the most dimensions that one sample may have
    _extras: ClassVar[tuple[str, ...]] = ()  # which of sample_weight, y_extra, covariates it takes
    _takes_blocks: ClassVar[bool] = False  # whether X may be a dict of tables

    n_components: Any
    backend: str | None

    # Hooks

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        """Check the parameters, and translate them for the core."""
        raise NotImplementedError

    def _column_options(self, X: Predictors) -> "_core.Model":
        """The rest of the core's model, if any: the options that depend on X's columns."""
        return {}

    @staticmethod
    def _unused_parameters(parameters: Mapping[str, Any]) -> Collection[str]:
        """The parameters that have no effect, given the values of some or all of the others."""
        return ()

    def _without_unused(self, model: "_core.Model") -> "_core.Model":
        """Grid points that differ only in an unused parameter then compare equal, and run once."""
        unused = self._unused_parameters(model)
        return cast(
            "_core.Model", {key: value for key, value in model.items() if key not in unused}
        )

    def _is_calibrated(self) -> bool:
        """Whether the model maps its predictions to probabilities, which takes held-out folds."""
        return False

    def _suitable_metrics(self) -> tuple[str, ...]:
        return self._metrics

    def _default_metric(self) -> str:
        return self._metrics[0]

    def _largest_count(self, classes: Array | None) -> int:
        """The count that `fit` asks for, and the last of the default candidates."""
        return check_count("n_components", self.n_components)

    def _most_useful_count(self, data: Dataset) -> float:
        """The number of components beyond which more cannot improve the fit to these responses."""
        return math.inf

    def _selects(self) -> bool:
        """Whether the model keeps only some variables, or cross-validation will try that."""
        return False

    def _default_sizes(self, width: int) -> Sequence[int | None]:
        """The values of `n_variables` to try, if it is left open and there are `width` columns."""
        return ()

    def _check_sizes(self, X: Predictors, width: int) -> None:
        """Refuse to keep more variables than X has, or than the `width` that steps leave of it."""

    def _is_multilevel(self) -> bool:
        """Whether the model centres the rows of each group on their own mean."""
        return False

    def _takes_nan(self) -> bool:
        """Whether X may have NaN. The core refuses any that the model cannot take after all."""
        return False

    def _reads_coordinates(self) -> bool:
        """Whether the model takes the times of a sample's points from X."""
        return False

    def _coordinates(self, X: Predictors) -> Floats | None:
        return grid_of_data(X) if self._reads_coordinates() else None

    def _check_responses(self, data: Dataset) -> None:
        """Refuse a y, y_extra or covariates that this model cannot take. Runs before any fit."""

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        """Refuse samples of this shape. Runs before any fit, and on a pipeline's output."""
        if len(shape) > self._max_modes:
            raise ValueError(
                f"Each sample of X has shape {shape}, but {type(self).__name__} takes at most "
                f"{self._max_modes + 1:g} dimensions in all. Flatten it with "
                "X.reshape(len(X), -1), or use NCPLSRegressor or NCPLSClassifier."
            )

    def _sample_axes(self, shape: tuple[int, ...]) -> tuple[Axis, ...] | None:
        """The axes that the parameters give to a sample of this shape, if any."""
        return None

    def _set_attributes(self, fitted: Fitted) -> None:
        """Set the public fitted attributes."""
        self.x_scores_ = fitted.state["x_scores"]
        self.x_loadings_ = fitted.state["x_loadings"]
        self.x_weights_ = fitted.state["x_weights"]
        self.n_components_: int = self.x_scores_.shape[1]

    def _input_notes(self, X: Predictors) -> list[str]:
        """The text of any warnings about X as it was given, which need no fit."""
        return []

    def _response_notes(self, data: Dataset) -> list[str]:
        """The text of any warnings about the responses and groups that `fit` was given."""
        return []

    def _fit_notes(self) -> list[str]:
        """The text of any warnings about the fit just made."""
        return []

    def _importance(self, positive: int = 1) -> dict[str, Floats]:
        """Columns of `importance()`: one value per flattened variable. Empty if there are none.

        With two classes, a positive coefficient favours the class with the code `positive`.
        """
        return {}

    # Fitting

    def _check_extras(self, **given: Any) -> None:
        for name, value in given.items():
            if value is not None and name not in self._extras:
                raise ValueError(f"{type(self).__name__} does not take {name}. Leave it out.")

    def _fit(self, X: Any, y: Any, **extras: Any) -> Self:
        predictors = read_predictors(join_blocks(X) if self._takes_blocks else X)
        data = read_dataset(X, predictors, y, self._task, **extras)
        self._check_sizes(predictors, math.prod(predictors.shape))
        if self._is_multilevel():
            check_subjects(data)
        self._fit_dataset(data, thread_count())
        notes = *self._input_notes(predictors), *self._response_notes(data), *self._fit_notes()
        for note in (*case_notes("y", data.classes), *notes):
            warn(note)
        return self

    def _fit_dataset(self, data: Dataset, threads: int) -> Self:
        return self._set_fitted(self._fit_record(data, threads))

    def _fit_record(self, data: Dataset, threads: int) -> Fitted:
        model = self._core_model([self._largest_count(data.classes)], data.classes)
        model |= self._column_options(data.X)
        self._check_shape(data.X.shape)
        self._check_responses(data)
        if (coordinates := self._coordinates(data.X)) is not None:
            model["grid"] = as_increasing(coordinates)
        with data.X.naming_cells():
            state = self._fit_state(data, on_backend(model, self.backend), threads)
        return Fitted(
            model=model,
            state=state,
            shape=data.X.shape,
            columns=data.X.columns,
            axes=data.X.axes,
            classes=data.classes,
            flat_y=data.y is None or data.y.ndim == 1,
            response_names=data.response_names if data.classes is None else None,
            n_covariates=0 if data.covariates is None else data.covariates.shape[1],
            covariate_names=data.covariate_names,
            variables=data.X.variables,
            coordinates=coordinates,
        )

    def _fit_state(self, data: Dataset, model: "_core.Model", threads: int) -> dict[str, Floats]:
        return _core.fit(data.core, model, threads)

    def _set_fitted(self, fitted: Fitted) -> Self:
        """Replace any earlier fit with `fitted`, which comes from `fit` or from a saved file."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._record = fitted
        self.n_features_in_ = math.prod(fitted.shape)
        if fitted.columns is not None and all(isinstance(name, str) for name in fitted.columns):
            self.feature_names_in_ = fitted.columns
        if fitted.classes is not None:
            self.classes_ = fitted.classes
        self._set_attributes(fitted)
        return self

    @property
    def _fitted(self) -> Fitted:
        try:
            return self._record
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            ) from None

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    # Parameters

    @classmethod
    @functools.cache
    def _parameter_names(cls) -> tuple[str, ...]:
        return tuple(cls._get_param_names())

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameter_names()}

    def _unfitted(self, **changes: Any) -> Self:
        """An unfitted copy with changed parameters. Much faster than `clone` and `set_params`."""
        parameters = self._parameters() | changes
        for name, value in parameters.items():
            if isinstance(value, list | dict | np.ndarray | pd.Series):
                parameters[name] = copy.deepcopy(value)
        twin = type(self)(**parameters)
        if hasattr(self, "_sklearn_output_config"):
            twin._sklearn_output_config = dict(self._sklearn_output_config)
        return twin

    # New rows

    def _cell_error(self, X: Any, error: _core.CellError) -> ValueError:
        return read_predictors(match_blocks(X, self._fitted.columns)).cell_error(
            error.row, error.column
        )

    def _new_table(self, X: Any) -> Array:
        """New samples as the core's table, checked against the training shape and names."""
        fitted = self._fitted
        if is_plain_table(X) and X.shape[1:] == fitted.shape:
            return X
        X = match_blocks(X, fitted.columns)
        table, shape = read_table(X)
        fitted.check_names(X)
        check_same_shape(type(self).__name__, fitted.shape, shape[1:], shape[0])
        return table

    def _new_covariates(self, X: Any, n_rows: int, covariates: Any) -> Floats | None:
        fitted = self._fitted
        table = None if covariates is None else Alignment(X, n_rows).table("covariates", covariates)
        check_same_columns("covariates", fitted.covariate_names, column_names(covariates))
        given = 0 if table is None else table.shape[1]
        if given != fitted.n_covariates:
            raise ValueError(
                f"The model was fitted with {fitted.n_covariates} covariates, but got {given}. "
                "Pass the same columns as `covariates`."
            )
        return table

    def _resolve_count(self, n_components: Any) -> int:
        """The number of components to predict with: `n_components`, or by default all."""
        largest = self._fitted.model["counts"][-1]
        if n_components is None:
            return largest
        count = check_count("n_components", n_components)
        if count > largest:
            raise ValueError(
                f"n_components={show(n_components)} is more than the {largest} that were fitted. "
                "Ask for fewer, or refit with more."
            )
        return count

    def _all_counts(self) -> range:
        count = self._resolve_count(None)
        if count > max(MAX_COUNTS, self.n_components_):
            raise _core.TooLargeError(
                f"predict_path would give {count} sets of predictions, of which only the first "
                f"{self.n_components_} differ. Refit with "
                f"n_components={max(self.n_components_, 1)}."
            )
        return range(1, count + 1)

    def _predict(
        self, X: Any, counts: Sequence[int], output: "_core.Output", covariates: Any = None
    ) -> Array:
        """Values, class scores or class codes, with one leading entry per count."""
        fitted, table = self._fitted, self._new_table(X)
        if covariates is not None or fitted.n_covariates:
            covariates = self._new_covariates(X, len(table), covariates)
        device = device_of(self.backend)
        try:
            return fitted.core.predict(table, counts, output, thread_count(), device, covariates)
        except _core.CellError as error:
            raise self._cell_error(X, error) from None

    def transform(self, X: Any) -> Floats:
        """Scores of new samples on the fitted components, of shape (rows, `n_components_`)."""
        return self._scores(X)

    def _scores(self, X: Any) -> Floats:
        fit = self._fitted.core
        try:
            return fit.transform(self._new_table(X), thread_count(), device_of(self.backend))
        except _core.CellError as error:
            raise self._cell_error(X, error) from None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self._max_modes > 1
        return tags
