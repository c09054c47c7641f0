"""X as the core reads it, and the checks that new rows look like the training rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _core
from ._arrays import as_array, as_numbers, column_names, is_frame, is_pandas, is_xarray
from ._axes import Axis, xarray_axes
from ._checks import show_some
from ._types import Array, Rows

_MISSING_MARK = -1.2345e30  # fits float32, and is in no real data


@dataclass(slots=True)
class Predictors:
    """X, and the names that came with it.

    Each sample is flattened to a row, unless that would copy a Fortran-ordered X.
    """

    table: Array | None  # None if only a pipeline's steps can make numbers of it
    n_rows: int
    shape: tuple[int, ...]  # of one sample
    columns: Array | None = None
    axes: tuple[Axis, ...] | None = None  # from an xarray
    source: Any = None  # the frame or array that a pipeline's steps get

    def take(self, rows: Rows) -> "Predictors":
        return replace(
            self,
            table=None if self.table is None else self.table[rows],
            n_rows=len(rows),
            source=None if self.source is None else take_rows(self.source, rows),
        )


def take_rows(source: Any, rows: Rows) -> Any:
    return source.iloc[rows] if is_pandas(source) else source[rows]


def read_predictors(X: Any) -> Predictors:
    """Float arrays are neither copied nor scanned: the core checks that they are finite."""
    array = as_numbers("X", X)
    if array.ndim < 2:
        raise ValueError(
            f"X must have one row per sample, but has shape {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) for a single variable, or X.reshape(1, -1) for a single sample."
        )
    n_rows, shape = len(array), array.shape[1:]
    if array.size == 0:
        what = "feature(s)" if n_rows else "sample(s)"
        raise ValueError(f"X has 0 {what} (shape={array.shape}) while a minimum of 1 is required.")
    is_readable = array.ndim == 2 or array.strides[0] == array.itemsize
    table = array if is_readable else array.reshape(n_rows, math.prod(shape))
    if array is X:
        return Predictors(table, n_rows, shape)
    axes = xarray_axes(X) if is_xarray(X) else None
    return Predictors(table, n_rows, shape, column_names(X), axes)


def read_pipeline_input(X: Any, *, numeric: bool) -> Predictors:
    """Unless `numeric`, X may hold text and categories, for the steps to encode."""
    source = X if is_frame(X) else as_array("X", X)
    try:
        predictors = read_predictors(X)
    except (TypeError, ValueError):
        if numeric or not source.shape or 0 in source.shape:
            raise
        predictors = Predictors(None, source.shape[0], source.shape[1:], column_names(X))
    predictors.source = source
    return predictors


def check_same_columns(name: str, fitted: Array | None, given: Array | None) -> None:
    if fitted is None or given is None or np.array_equal(fitted, given):
        return
    known, new = set(fitted), set(given)
    # A frame that numbers its columns 0, 1, ... has no names to compare.
    if known != new and (_is_numbered(fitted) or _is_numbered(given)):
        return
    # The wording is scikit-learn's, which its users search for and its checks expect.
    message = "The feature names should match those that were passed during fit.\n"
    for heading, names in (
        ("unseen at fit time", new - known),
        ("seen at fit time, yet now missing", known - new),
    ):
        if names:
            listed = [f"- {item}\n" for item in sorted(map(str, names))]
            message += f"Feature names {heading}:\n" + "".join(listed[:5])
            message += "- ...\n" if len(listed) > 5 else ""
    if known == new:
        message += "Feature names must be in the same order as they were in fit.\n"
    raise ValueError(
        f"{message}Select the columns of {name} by name, in the order {show_some(fitted)}."
    )


def _is_numbered(columns: Array) -> bool:
    return bool(np.array_equal(columns, np.arange(len(columns))))


def check_same_axes(fitted: tuple[Axis, ...] | None, given: tuple[Axis, ...] | None) -> None:
    if fitted is None or given is None:
        return
    known, new = [axis.name for axis in fitted], [axis.name for axis in given]
    if known != new and set(known) == set(new):
        raise ValueError(
            f"X has its modes in the order {new}, but the model was fitted on {known}. "
            f"Pass X.transpose(..., {show_some(known, len(known))})."
        )
    for before, now in zip(fitted, given, strict=False):
        comparable = len(before.values) == len(now.values) and not _is_numbered(now.values)
        if comparable and before.name == now.name and not _same_values(before.values, now.values):
            raise ValueError(
                f"The coordinates of X along {now.name!r} ({show_some(now.values)}) differ from "
                f"those at fit ({show_some(before.values)}). Select or sort X to match."
            )


def _same_values(before: Array, now: Array) -> bool:
    if before.dtype.kind == now.dtype.kind == "f":
        return bool(np.allclose(before, now, rtol=1e-6, atol=0))
    return bool(np.array_equal(before, now))


def scannable(X: Predictors) -> _core.Data | None:
    """X as it is now, for the core to hash, though a pipeline's input may have missing values."""
    if X.table is None:
        return None
    if X.source is None:
        return _core.Data(X.table)
    table = as_numbers("X", X.source).reshape(X.n_rows, -1)
    return _core.Data(np.nan_to_num(table, nan=_MISSING_MARK))
