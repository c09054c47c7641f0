"""Columns and rows of X that are more likely slips in a table than measurements."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._data.arrays import is_frame, row_name
from .._data.dataset import Dataset
from .._data.predictors import finite_table
from .._pipelines.fitting import fit_steps
from .._pipelines.steps import leading_steps, some_rows, step_input
from .._support.checks import show
from .._support.types import Array
from .candidates import GridPoint

_MOST_NAMED = 3


def refuse_leaking_columns(data: Dataset, points: list[GridPoint]) -> None:
    """A column with the response's name and values, or the row numbers of a file."""
    for place, name in enumerate(() if data.covariate_names is None else data.covariate_names):
        assert data.covariates is not None
        if _is_response(name, data.covariates[:, place], data):
            raise ValueError(
                f"covariates holds the response, as its column {show(name)}, so any score would "
                "be near perfect. Drop that column."
            )
        if _is_row_numbers(str(name), data.covariates[:, place]):
            raise ValueError(
                f"The covariate {show(name)} holds the row numbers of a file. Drop that column."
            )
    responses = {str(name) for name in (() if data.response_names is None else data.response_names)}
    keyword = "" if type(data.X.source).__module__.startswith("polars") else "columns="
    for place, name in enumerate(() if data.X.columns is None else data.X.columns.tolist()):
        text = name if isinstance(name, str) else str(name)
        drop = f"Drop it, as X.drop({keyword}{show(name)}) does"
        if text in responses and _is_response(name, _column(data, place), data):
            problem = (
                f"X holds the response, as its column {show(name)}, which would predict itself. "
                f"{drop}."
            )
        elif text.startswith("Unnamed: ") and _is_row_numbers(text, _column(data, place)):
            problem = (
                f"The column {show(name)} of X holds the row numbers of a file, which predict "
                f"whatever its rows were sorted by. {drop}, or read the file with index_col=0."
            )
        else:
            continue
        if reaches_a_model(place, data, points):
            raise ValueError(problem)


def _column(data: Dataset, place: int) -> Array:
    X = data.X
    return X.table[:, place] if X.table is not None else np.asarray(X.source.to_numpy())[:, place]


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
            # In any units, or as a logarithm, it rises or falls with y.
            numbers = pd.to_numeric(pd.Series(values[known]), errors="coerce")
            ranks = np.array([numbers.rank(), pd.Series(y[known]).rank()])
            return bool(np.ptp(ranks, axis=1).all() and abs(np.corrcoef(ranks)[0, 1]) > 0.9999)
        return bool(values[known].tolist() == y[known].tolist())
    return False


def _is_row_numbers(name: str, values: Array) -> bool:
    """Rows may since have been sorted, dropped or joined from several files."""
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    is_whole = bool((numbers % 1 == 0).all() and (numbers >= 0).all())
    is_counter = numbers.is_unique or bool((numbers.diff() == 1).mean() > 0.5)
    return bool(re.fullmatch(r"Unnamed: \d+(\.\d+)*", name)) and is_whole and is_counter


def reaches_a_model(column: int, data: Dataset, points: list[GridPoint]) -> bool:
    """False if every candidate has steps whose output does not depend on that column."""
    if any(point.steps_key is None for point in points) or len(data.X.shape) > 1:
        return True
    rows = np.arange(data.n_rows)
    for point in {point.steps_key: point for point in points}.values():
        steps = leading_steps(point.pipeline)
        fit_steps(steps, data.X, rows, data.y_true, rows[:0])
        given, changed = (step_input(steps, data.X, some_rows(rows)) for _ in range(2))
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


def screened_core(data: Dataset) -> _core.Data:
    """That of the run if it read X, since it has then made the pass that screening needs."""
    return data.core if data.reads_table else data.core_with(finite_table(data.X))


def table_notes(core: _core.Data, data: Dataset, points: list[GridPoint]) -> Iterator[str]:
    if data.covariates is not None:
        for column in data.core_with(data.covariates).suspects()[0]:
            name = column if data.covariate_names is None else data.covariate_names[column]
            yield (
                f"The covariate {show(name)} is a copy of the response, so the score says nothing "
                "of X. Drop it."
            )
    X = data.X
    copies, counters, far_rows = core.suspects()
    if names := _column_names(copies, data, points):
        yield (
            f"X has a copy of the response, perhaps in other units or codes, in {names}, so the "
            "score says nothing of the other variables. Drop it unless new samples will have it."
        )
    # More than a few are ranks or designed levels.
    counters = [column for column in counters if column not in copies] * (
        len(counters) <= _MOST_NAMED
    )
    if names := _column_names(counters, data, points):
        yield (
            f"X has a counter in {names}, which predicts whatever the rows are sorted by. Drop it "
            "unless it was measured."
        )
    if far_rows:
        yield (
            f"In X, {' and '.join(row_name(X.index, row) for row in far_rows)} "
            f"{'lies' if len(far_rows) == 1 else 'lie'} over five times as far from a typical "
            "sample as any other does, which can dominate every model. Look for a second header "
            "row, other units or a failed measurement."
        )


def _column_names(columns: list[int], data: Dataset, points: list[GridPoint]) -> str:
    used = [column for column in columns[:_MOST_NAMED] if reaches_a_model(column, data, points)]
    more = f" and {len(columns) - _MOST_NAMED} more" * (len(columns) > _MOST_NAMED)
    return " and ".join(map(data.X.column_name, used)) + more if used else ""


def duplicate_notes(core: _core.Data, data: Dataset) -> Iterator[str]:
    if data.groups is None and len(pairs := core.duplicates()):
        copy, original = (row_name(data.X.index, row) for row in pairs[0])
        yield (
            f"X has {len(pairs)} duplicate row{'s' * (len(pairs) > 1)} ({copy} repeats "
            f"{original}). Copies may fall on both sides of a split and flatter the score. Drop "
            "them, or give copies the same label in groups."
        )
