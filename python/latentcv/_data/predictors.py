"""Reads X into the table that the core takes, and keeps its names."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._support.checks import show
from .._support.types import Array, Rows
from .arrays import (
    as_array,
    column_names,
    is_frame,
    is_pandas,
    is_xarray,
    masked_as_nan,
    row_index,
    row_name,
)
from .axes import Axis, frame_axes, xarray_axes
from .numbers import as_numbers, numeric_part

LARGEST_VALUE = 1e100  # the core's limit, past which squares could overflow
NO_VALUE = "no observed value"  # how the core and this module say that a row is all NaN


class Origin(NamedTuple):
    """Where the output of a pipeline's steps came from."""

    X: "Predictors"
    columns: Rows  # for each column of the output, its column in X


@dataclass(slots=True)
class Predictors:
    """X, and the names that came with it.

    Each sample is flattened to a row, unless that would copy a Fortran-ordered X.
    """

    table: Array | None  # None if X holds text, for a pipeline's steps to encode
    n_rows: int
    shape: tuple[int, ...]  # the shape of one sample
    columns: Array | None = None
    axes: tuple[Axis, ...] | None = None  # from an xarray, or a frame's named column index
    index: Any = None  # the pandas index of the rows
    source: Any = None  # the frame or array that a pipeline's steps get
    variables: Array | None = None  # after such steps: the source variable of each column
    variables_are_positions: bool = False  # since X had no names
    origin: Origin | None = None  # after such steps, for a model that has blocks

    def take(self, rows: Rows) -> "Predictors":
        return replace(
            self,
            table=None if self.table is None else self.table[rows],
            n_rows=len(rows),
            index=None if self.index is None else self.index[rows],
            source=None if self.source is None else take_rows(self.source, rows),
        )

    def column_name(self, column: int) -> str:
        """How a message names a variable, given its position in a flattened sample."""
        if len(self.shape) == 1:
            return f"column {show(column if self.columns is None else self.columns[column])}"
        position = [int(step) for step in np.unravel_index(column, self.shape)]
        if self.axes is None:
            return f"cell {tuple(position)}"
        return ", ".join(
            f"{axis.name} {show(axis.values[i])}"
            for axis, i in zip(self.axes, position, strict=True)
        )

    def cell_error(self, row: int, column: int) -> ValueError:
        """The error for a value that is missing, infinite or too large."""
        assert self.table is not None
        value = self.table[row].ravel()[column]
        if np.isinf(value):
            what, advice = "infinity", "Correct that value, or drop its row or column."
        elif not np.isnan(value):
            what = f"{value:g}"
            advice = (
                f"Magnitudes over {LARGEST_VALUE:g} would overflow: correct it, or change the "
                "units."
            )
        elif self.table[row].size > 1 and np.isnan(self.table[row]).all():
            return self.empty_error(row)
        else:
            what = "NaN"
            advice = (
                f"Drop that {'sample' if len(self.shape) > 1 else 'row or column'}, or impute "
                "inside the folds with a Pipeline that has latentcv.preprocessing.Impute. For "
                "curves, give an FPCA model smooth=True, or use fill_gaps."
            )
            if len(self.shape) > 1:
                advice += self._mask_advice(column)
        return ValueError(
            f"X has {what} at {row_name(self.index, row)}, {self.column_name(column)}. {advice}"
        )

    def _mask_advice(self, column: int) -> str:
        assert self.table is not None
        text = " N-CPLS takes only cells that are NaN in every training sample."
        cells = np.moveaxis(self.table, 0, -1)[np.unravel_index(column, self.table.shape[1:])]
        seen = np.flatnonzero(~np.isnan(cells))
        if 0 < 2 * len(seen) < self.n_rows:
            text += (
                f" This one has a value in only {len(seen)} of {self.n_rows}, as in "
                f"{row_name(self.index, int(seen[0]))}: set it to NaN in all to mask it."
            )
        return text

    def empty_error(self, row: int) -> ValueError:
        """The error for a row in which a model found only NaN, perhaps after a pipeline's steps."""
        name = row_name(self.index, row)
        if self.table is not None and np.isnan(self.table[row]).all():
            return ValueError(f"X has only NaN in {name}, so it has {NO_VALUE}. Drop that row.")
        return ValueError(
            f"The pipeline's steps leave {NO_VALUE} in {name} of X. Drop that row, or let the "
            "steps keep more of its points."
        )

    @contextlib.contextmanager
    def naming_cells(self) -> Iterator[None]:
        """Add row and column labels to a CellError from the core, which knows only positions."""
        try:
            yield
        except _core.CellError as error:
            if NO_VALUE in str(error):
                raise self.empty_error(error.row) from None
            raise self.cell_error(error.row, error.column) from None


def take_rows(source: Any, rows: Rows) -> Any:
    """A copy of the rows. pandas would otherwise share its memory if they are all of them."""
    return source.iloc[rows].copy() if is_pandas(source) else source[rows]


def _with_names(X: Any, table: Array | None, shape: tuple[int, ...]) -> Predictors:
    axes = xarray_axes(X) if is_xarray(X) else frame_axes(X)
    return Predictors(table, shape[0], shape[1:], column_names(X), axes, row_index(X))


def read_table(X: Any) -> tuple[Array, tuple[int, ...]]:
    """The values of a numeric X as the core takes them, and X's own shape.

    Float arrays are not copied or scanned: the core checks their values.
    """
    array = as_numbers("X", masked_as_nan(X))
    if array.ndim < 2:
        column, row = "X.reshape(-1, 1)", "X.reshape(1, -1)"
        if is_pandas(X):
            column, row = "X.to_frame()", "X.to_frame().T"
        raise ValueError(
            f"X must have one row per sample, but has shape {array.shape}. Reshape your data with "
            f"{column} for a single variable, or {row} for a single sample."
        )
    n_rows, shape = len(array), array.shape[1:]
    if array.size == 0:
        what = "feature(s)" if n_rows else "sample(s)"
        raise ValueError(f"X has 0 {what} (shape={array.shape}) while a minimum of 1 is required.")
    is_readable = array.ndim == 2 or array.strides[0] == array.itemsize
    return array if is_readable else array.reshape(n_rows, math.prod(shape)), array.shape


def read_predictors(X: Any) -> Predictors:
    """Read a numeric X with its names."""
    table, shape = read_table(X)
    is_bare = type(X) is np.ndarray
    return Predictors(table, shape[0], shape[1:]) if is_bare else _with_names(X, table, shape)


def read_pipeline_input(X: Any, *, numeric: bool) -> Predictors:
    """Read X for a pipeline. Unless `numeric`, it may hold text for the steps to encode."""
    is_table = (is_frame(X) or is_xarray(X)) and hasattr(type(X), "shape")
    source: Any = X if is_table else as_array("X", masked_as_nan(X))
    try:
        predictors = read_predictors(X)
    except (TypeError, ValueError):
        if numeric or not source.shape or 0 in source.shape:
            raise
        predictors = _with_names(X, None, source.shape)
    table = predictors.table
    if table is not None and (infinite := np.isinf(table)).any():
        # A step may fill in NaN, but infinity is always a mistake.
        raise predictors.cell_error(*np.argwhere(infinite.reshape(len(table), -1))[0])
    predictors.source = source
    return predictors


def widen_source(X: Predictors) -> None:
    """Give the steps float64: in float32, an imputed mean does not match a constant column."""
    if X.table is not None and X.table.dtype == np.float32:
        source = X.source
        X.source = source.astype(np.float64) if hasattr(source, "astype") else source.cast(float)


def has_nan(X: Predictors) -> bool:
    return X.table is not None and bool(np.isnan(X.table.min()))


def finite_table(X: Predictors) -> Array | None:
    """X's current values, with a column's median for each cell that is missing or not a number."""
    if X.source is None and not has_nan(X):
        return X.table
    table = numeric_part(X.table if X.source is None else X.source)
    missing = ~np.isfinite(table)
    if not missing.any():
        return table
    some = np.sort(table[:: max(1, X.n_rows // 50)], axis=0)  # NaN comes last
    medians = np.take_along_axis(some, (~np.isnan(some)).sum(axis=0, keepdims=True) // 2, axis=0)
    table[missing] = np.broadcast_to(np.nan_to_num(medians), table.shape)[missing]
    return table
