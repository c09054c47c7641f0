"""Refuses columns of X or of the covariates that would leak the response."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import is_frame
from .._data.dataset import Dataset
from .._pipelines.fitting import fit_steps
from .._pipelines.steps import leading_steps, real_steps, some_rows, step_input
from .._support.checks import show
from .._support.types import Array
from .candidates import GridPoint

_MORE_FITS = 7


def refuse_leaking_columns(data: Dataset, points: list[GridPoint]) -> None:
    """Refuse a column that has the response's name and values, or holds a file's row numbers."""
    for position, name in enumerate(() if data.covariate_names is None else data.covariate_names):
        assert data.covariates is not None
        if _is_response(name, data.covariates[:, position], data):
            raise ValueError(
                f"covariates holds the response, as its column {show(name)}, so any score would "
                "be near perfect. Drop that column."
            )
        if _is_row_numbers(str(name), data.covariates[:, position]):
            raise ValueError(
                f"The covariate {show(name)} holds the row numbers of a file. Drop that column."
            )
    responses = {str(name) for name in (() if data.response_names is None else data.response_names)}
    is_polars = data.X.index is None and data.X.axes is None  # if it has column names at all
    keyword = "" if is_polars else "columns="
    for position, name in enumerate(() if data.X.columns is None else data.X.columns.tolist()):
        is_in_block = type(name) is tuple and len(name) == 2
        text = str(name[1] if is_in_block else name)
        if text not in responses and not text.startswith("Unnamed: "):
            continue
        drop = f"Drop it, as X.drop({keyword}{show(name)}) does"
        if is_in_block:
            drop = f"Drop it from the block {show(name[0])}"
        if text in responses and _is_response(text, _column(data, position), data):
            problem = (
                f"X holds the response, as its column {show(name)}, which would predict itself. "
                f"{drop}."
            )
        elif text.startswith("Unnamed: ") and _is_row_numbers(text, _column(data, position)):
            problem = (
                f"The column {show(name)} of X holds the row numbers of a file, which predict "
                f"whatever its rows were sorted by. {drop}, or read the file with index_col=0."
            )
        else:
            continue
        if reaches_a_model(position, data, points):
            raise ValueError(problem)


def _column(data: Dataset, position: int) -> Array:
    X = data.X
    return (
        X.table[:, position]
        if X.table is not None
        else np.asarray(X.source.to_numpy())[:, position]
    )


def _is_response(name: Any, values: Array, data: Dataset) -> bool:
    if data.response_names is None or data.y_true is None:
        return False
    known = ~pd.isna(values)
    for response, y in zip(
        data.response_names, data.y_true.reshape(data.n_rows, -1).T, strict=False
    ):
        if str(response) != str(name) or not known.any():
            continue
        if y.dtype.kind == "f":
            # Compare ranks, to catch a copy in other units or on a log scale.
            numbers = pd.to_numeric(pd.Series(values[known]), errors="coerce")
            ranks = np.array([numbers.rank(), pd.Series(y[known]).rank()])
            return bool(np.ptp(ranks, axis=1).all() and abs(np.corrcoef(ranks)[0, 1]) > 0.9999)
        return bool(values[known].tolist() == y[known].tolist())
    return False


def _is_row_numbers(name: str, values: Array) -> bool:
    """Whether a column is a CSV file's unnamed index, even after rows were sorted or dropped."""
    if not re.fullmatch(r"Unnamed: \d+(\.\d+)*", name):
        return False
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    is_whole = bool((numbers % 1 == 0).all() and (numbers >= 0).all())
    is_counter = numbers.is_unique or bool((numbers.diff() == 1).mean() > 0.5)
    return is_whole and is_counter


def reaches_a_model(column: int, data: Dataset, points: list[GridPoint]) -> bool:
    """Whether a column of X reaches any model, or every candidate's steps ignore it."""
    if any(point.steps_key is None for point in points) or len(data.X.shape) > 1:
        return True
    rows = np.arange(data.n_rows)
    # Rounding can make the F statistic of a perfect predictor negative, so that a selector drops
    # it from one training set and keeps it in the next.
    trainings = [rows, *(np.delete(rows, row) for row in rows[:_MORE_FITS])]
    for train, point in product(trainings, {point.steps_key: point for point in points}.values()):
        steps, y = leading_steps(point.pipeline), data.y_true
        fit_steps(steps, point.estimator, data.X, train, None if y is None else y[train], rows[:0])
        given, changed = (step_input(real_steps(steps), data.X, some_rows(rows)) for _ in range(2))
        outputs = [steps.transform(table) for table in (given, _roll_column(changed, column))]
        if not np.array_equal(np.asarray(outputs[0]), np.asarray(outputs[1])):
            return True
    return False


def _roll_column(table: Any, column: int) -> Any:
    if isinstance(table, pd.DataFrame):
        table = table.copy()
        table.isetitem(column, np.roll(table.iloc[:, column].to_numpy(), 1))
    elif is_frame(table):  # polars
        table = table.with_columns(table[:, column].gather(np.roll(np.arange(len(table)), 1)))
    else:
        table[:, column] = np.roll(table[:, column], 1)
    return table
