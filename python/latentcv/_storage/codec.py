"""Encodes models and results as JSON values plus a list of arrays, and decodes them.

Text, whole numbers, finite floats, booleans, None and lists are written as they are. Anything else
is ``{"type": name, "value": ...}``. The strings in the tables here, in `values` and in the two
registries are the file format, and must never change. A new field of a record goes in `_RECORDS`,
with a default or a step in `migration`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import is_numbered
from .._models.fitted import Fitted
from .._models.registry import MODEL_NAMES, MODELS
from .._pipelines.checked import InputNames, NameChecks, with_name_checks
from .._pipelines.description import StepDescription
from .._results.configuration import Configuration
from .._results.flat import CVResult
from .._results.held_out_scores import HeldOutScores
from .._results.importance import Importance
from .._results.nested import NestedCVResult
from .._results.null_stability import NullStability
from .._results.permutation import PermutationTest
from .._results.settings import FoldScheme, Settings
from .._results.stability import FPCAStability
from .._steps.base import FittedStep, SampleLayout
from .._steps.registry import STEP_NAMES, STEPS
from .._support.checks import show
from .._support.text import plain
from .._support.types import Array
from .migration import upgrade
from .values import VALUE_NAMES, VALUES

# The saved name of each dataclass, and the saved names of its fields in the order they are written.
_RECORDS: dict[str, tuple[type, str]] = {
    "CVResult": (CVResult, "settings arrays model notes grid"),
    "NestedCVResult": (
        NestedCVResult,
        "settings arrays model notes grid permutation final_selection _importance _null_stability "
        "_held_out_scores _has_alike_neighbours",
    ),
    "FPCAStability": (
        FPCAStability,
        "model similarities signed_similarities assignments explained_variance_ratio components "
        "n_curves unit random_state notes",
    ),
    "PermutationTest": (
        PermutationTest,
        "p_value observed null scheme tail n_requested errors class_frequencies_preserved "
        "folds_preserved group_sizes_preserved within_cells observed_q2y observed_r2y within "
        "n_strata _details",
    ),
    "Importance": (Importance, "columns variables unavailable lost stability"),
    "HeldOutScores": (HeldOutScores, "values has_orthogonal is_oriented unavailable"),
    "NullStability": (NullStability, "index n_shuffles scheme"),
    "Settings": (
        Settings,
        "task configurations metric custom_metric greater_is_better metrics aggregate rule outer "
        "inner repeats stratify weights seed version backend operators n_rows shape "
        "n_extra_responses n_covariates sample_names variable_names axes response_names "
        "covariate_names y labels classes groups group_names positive scored scales_errors "
        "n_missing",
    ),
    "Configuration": (Configuration, "model name parameters params steps counts family blocks"),
    "StepDescription": (StepDescription, "name kind package settings changed"),
    "FoldScheme": (FoldScheme, "kind text"),
    "Fitted": (
        Fitted,
        "model state shape columns axes classes flat_y response_names n_covariates "
        "covariate_names variables coordinates block_names multilevel",
    ),
    "InputNames": (InputNames, "columns axes"),
    "FittedStep": (FittedStep, "step state layout"),
    "SampleLayout": (SampleLayout, "shape columns axes"),
}
_RECORD_NAMES = {kind: name for name, (kind, _) in _RECORDS.items()}


def _objects(shape: list[int], items: list[Any]) -> Array:
    return np.fromiter(items, dtype=object).reshape(shape)


def _pipeline_class() -> Any:
    from sklearn.pipeline import Pipeline  # too slow for `import latentcv`

    return Pipeline


def _estimator(kind: Any, parameters: dict[str, Any], fitted: Any, output: Any) -> Any:
    estimator = kind(**parameters)
    if output is not None:
        estimator._sklearn_output_config = output
    return estimator if fitted is None else estimator._set_fitted(fitted)


def _model(name: str, parameters: dict[str, Any], fitted: Fitted | None, output: Any) -> Any:
    return _estimator(_allowed(MODELS, name), parameters, fitted, output)


def _step(name: str, parameters: dict[str, Any], fitted: FittedStep | None, output: Any) -> Any:
    if fitted is not None:
        fitted.check()
    return _estimator(_allowed(STEPS, name), parameters, fitted, output)


_BUILDERS: dict[str, Callable[..., Any]] = {name: entry[2] for name, entry in VALUES.items()} | {
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "scalar": lambda array: array[()],
    "objects": _objects,
    "strings": lambda objects: objects.astype("T"),
    "Series": lambda values, index: pd.Series(values, pd.Index(index)),
    "model": _model,
    "step": _step,
    "Pipeline": lambda parameters: _pipeline_class()(**parameters),
    "checked pipeline": lambda parameters, names: with_name_checks(
        _pipeline_class()(**parameters), names
    ),
}


class UnstorableError(Exception):
    def __init__(self, value: Any, where: str) -> None:
        what = "an estimator" if hasattr(value, "get_params") else plain(value)
        super().__init__(
            f"Cannot save {where}: it holds {what} ({type(value).__module__}."
            f"{type(value).__name__}), and a latentcv file takes only plain values and latentcv's "
            "own models and steps."
        )


class Encoder:
    """Collects the numeric arrays, each once, that its JSON values refer to by number."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, where: str) -> Any:
        """The value as JSON. `where` names it in an error."""
        kind = type(value)
        if kind in (str, int, bool, type(None)) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            kinds = set(map(type, value))  # a list can hold 100,000 names of columns
            if kinds <= {str, int} or (kinds == {float} and math.isfinite(sum(value))):
                return value.copy()
            return [self.encode(item, where) for item in value]
        if kind is np.ndarray and value.dtype.kind not in "OT":
            return self._array(value)
        if kind in _RECORD_NAMES:
            return self._record(_RECORD_NAMES[kind], value, where)
        if isinstance(value, Mapping):
            return self._mapping(value, where)
        if kind is pd.Series and not is_numbered(value.index):  # such as blocks, by column name
            parts = [value.to_numpy(), value.index.tolist()]
            return {"type": "Series", "value": self.encode(parts, where)}
        if kind is not np.ndarray and hasattr(kind, "__array__") and not np.isscalar(value):
            return self.encode(np.asarray(value), where)  # such as a series, given as a grid
        name, parts = _split(value, where)
        return {"type": name, "value": self.encode(parts, where)}

    def _record(self, name: str, record: Any, where: str) -> Any:
        values = {field: getattr(record, field) for field in _RECORDS[name][1].split()}
        assert len(values) == len(fields(record)), f"_RECORDS lacks a field of {name}"
        return {"type": "record", "value": [name, self._mapping(values, where)]}

    def _array(self, array: Array) -> Any:
        number = self._numbers.setdefault(id(array), len(self.arrays))
        if number == len(self.arrays):
            self.arrays.append(array)
        return {"type": "array", "value": [number, array.flags.writeable]}

    def _mapping(self, mapping: Mapping[Any, Any], where: str) -> Any:
        values = [self.encode(item, f"{where}.{key}") for key, item in mapping.items()]
        return {"type": "dict", "value": [self.encode(list(mapping), where), values]}


def _split(value: Any, where: str) -> tuple[str, list[Any]]:
    """The name of the builder that restores a value, and that builder's arguments."""
    kind = type(value)
    if kind in VALUE_NAMES:
        return VALUE_NAMES[kind], VALUES[VALUE_NAMES[kind]][1](value)
    if isinstance(value, np.generic):
        return "scalar", [np.asarray(value)]
    if kind is np.ndarray and value.dtype.kind == "T":
        return "strings", [value.astype(object)]
    if kind is np.ndarray:
        return "objects", [list(value.shape), value.ravel().tolist()]
    if kind is _pipeline_class():
        return "Pipeline", [value.get_params(deep=False)]
    if kind.__bases__ == (NameChecks, _pipeline_class()):
        return "checked pipeline", [value.get_params(deep=False), value._input_names]
    if kind in MODEL_NAMES or kind in STEP_NAMES:
        held = vars(value)
        if "_metadata_request" in held:
            raise UnstorableError(held["_metadata_request"], f"{where}'s metadata requests")
        fitted, output = held.get("_record"), held.get("_sklearn_output_config")
        if kind in STEP_NAMES:
            return "step", [STEP_NAMES[kind], value.get_params(deep=False), fitted, output]
        return "model", [MODEL_NAMES[kind], value._parameters(), fitted, output]
    raise UnstorableError(value, where)


def decode(node: Any, read_array: Callable[[int], Array], file_format: int) -> Any:
    if isinstance(node, list):
        return [decode(item, read_array, file_format) for item in node]
    if not isinstance(node, dict):
        return node
    if node["type"] == "array":
        number, writeable = node["value"]
        array = read_array(number)
        array.setflags(write=writeable)
        return array
    if node["type"] == "record":
        name, values = decode(node["value"], read_array, file_format)
        return _allowed(_RECORDS, name)[0](**upgrade(file_format, name, values))
    return _allowed(_BUILDERS, node["type"])(*decode(node["value"], read_array, file_format))


def _allowed(known: Mapping[str, Any], name: str) -> Any:
    if name not in known:
        raise ValueError(f"it names {show(name)}, which a latentcv file cannot hold")
    return known[name]
