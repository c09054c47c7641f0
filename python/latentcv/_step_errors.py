"""What to say when a pipeline's step fails, or puts out a value that no model can take."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._arrays import row_name
from ._inputs import LARGEST_VALUE, Predictors
from ._numbers import as_numbers
from ._settings import plain
from ._types import Array, Rows

STEPS_OUTPUT = "The output of the pipeline's steps"


@contextlib.contextmanager
def naming_grid_point(grid_point: str) -> Iterator[None]:
    """Says in a step's own error which of several candidates raised it."""
    try:
        yield
    except Exception as error:
        text = f"This happened in the steps of {grid_point}."
        if grid_point and len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (f"{error.args[0]} {text}",)
        elif grid_point:
            error.add_note(text)
        raise


def find_bad_value(
    steps: list[Any], X: Predictors, rows: Rows, training: Any, table: Any, y: Array | None
) -> str | None:
    """Fits the steps one by one to `training`, and says which of them spoils a value of `table`.

    `table` holds these `rows` of X. A NaN that a later step fills does not count.
    """
    before, blame = _as_matrix(table), None
    for step in steps:
        try:
            with np.errstate(all="ignore"):
                training = step.fit_transform(training, y)
                table = step.transform(table)
        except ValueError:
            return blame
        after = _as_matrix(table)
        if after is not None and len(after) != len(rows):
            return None
        if after is not None:
            is_huge = np.abs(after) > LARGEST_VALUE
            was_complete = before is not None and ~np.isnan(before).any(axis=1, keepdims=True)
            is_bad = is_huge if is_huge.any() else np.isnan(after) & was_complete
            if is_bad.any():
                cell = tuple(np.argwhere(is_bad)[0])
                source = (
                    f", from {before[cell]:g}"
                    if before is not None and before.shape == after.shape
                    else ""
                )
                blame = (
                    f"The step {plain(step)} gives {_describe(X, rows, after, cell)}{source}. A "
                    "logarithm of 0 or less does that, as does a division by 0. Add an offset, as "
                    "numpy.log1p does, or replace such values in an earlier step, such as "
                    "SimpleImputer(missing_values=0)."
                )
            if is_huge.any():
                return blame
            blame = blame if np.isnan(after).any() else None
        before = after
    if blame or before is None or not np.isnan(before).any():
        return blame
    missing = _describe(X, rows, before, tuple(np.argwhere(np.isnan(before))[0]))
    return (
        f"{STEPS_OUTPUT} contains {missing}. Add a step that fills missing values, such as "
        "scikit-learn's SimpleImputer."
    )


def _as_matrix(table: Any) -> Array | None:
    """None for text, which a later step may encode."""
    try:
        array = as_numbers(STEPS_OUTPUT, table)
    except (TypeError, ValueError):
        return None
    return array.astype(np.float64).reshape(len(array), -1) if array.size else None


def _describe(X: Predictors, rows: Rows, output: Array, cell: tuple[int, ...]) -> str:
    value = output[cell]
    what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
    is_as_wide = output.shape[1] == math.prod(X.shape)
    column = X.column_name(cell[1]) if is_as_wide else f"column {cell[1]} of the output"
    return f"{what} for {row_name(X.index, rows[cell[0]])} of X, in {column}"
