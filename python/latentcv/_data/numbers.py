"""Converts the user's tables to floats, with errors that name any cell that is not a number."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._support.checks import show, show_some
from .._support.types import Array, Floats
from .arrays import READ_IN_PLACE, as_array, column_names, is_frame, is_pandas, row_index, row_name

_ENCODE = "Encode or drop them."


def as_numbers(name: str, value: Any, advice: str = _ENCODE) -> Array:
    """The values as float64, or as float32 if given so. Missing values become NaN.

    `advice` ends the error message if the values are words.
    """
    array = as_array(name, value)
    if array is not value and not _is_float_view(value, array):
        _refuse_other_types(name, value, advice)
    if array.dtype in READ_IN_PLACE and array.flags.aligned:
        return array
    kind = array.dtype.kind
    if kind in "biuf":
        return array.astype(np.float64)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if kind not in "OSUT":
        raise ValueError(
            f"{name} must hold numbers, but holds values of type {array.dtype}. {advice}"
        )
    array = array.astype(object, copy=False)
    is_text = np.vectorize(lambda item: isinstance(item, str | bytes), otypes=[bool])(array)
    if is_text.any():
        raise _text_error(name, value, array, is_text, advice)
    try:
        return np.where(pd.isna(array), np.nan, array).astype(np.float64)
    except TypeError as error:
        is_odd = np.vectorize(lambda item: not isinstance(item, Real), otypes=[bool])(array)
        odd = np.argwhere(np.atleast_1d(is_odd & ~pd.isna(array)))
        where = "".join(f" See {_cell(value, tuple(position))}." for position in odd[:1])
        raise TypeError(f"{name} must hold numbers: {error}.{where}") from None


def as_finite(name: str, value: Any, advice: str = _ENCODE) -> Floats:
    """A private float64 copy of a vector or table with no missing or infinite value."""
    array = np.array(as_numbers(name, value, advice), dtype=np.float64, order="C")
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(
            f"{name} must have one value or one row per sample, but has shape {array.shape}."
        )
    finite = np.isfinite(array)
    if not finite.all():
        position = tuple(np.argwhere(~finite)[0])
        what = "NaN" if np.isnan(array[position]) else "infinity"
        n_rows = len(np.unique(np.nonzero(~finite)[0]))
        rows = "the row" if n_rows == 1 else f"the {n_rows:,} rows with such a value"
        raise ValueError(
            f"{name} contains {what} in {_cell(value, position)}. Drop or mend {rows}."
        )
    return array


def numeric_part(table: Any) -> Floats:
    """A copy with each sample as a row, and NaN for whatever is not a number."""
    try:
        return as_numbers("X", table).astype(np.float64).reshape(len(table), -1)
    except (TypeError, ValueError):
        cells = pd.DataFrame(np.asarray(table, dtype=object).reshape(len(table), -1))
        return np.array(cells.apply(pd.to_numeric, errors="coerce"), dtype=np.float64)


def _cell(value: Any, position: tuple[int, ...]) -> str:
    row = row_name(row_index(value), position[0])
    if len(position) != 2:
        return row if len(position) == 1 else f"{row}, cell {tuple(map(int, position[1:]))}"
    names = column_names(value)
    return f"{row}, column {show(position[1] if names is None else names[position[1]])}"


def _to_drop(name: str, value: Any, columns: Any) -> str:
    listed = f"[{show_some(columns, len(columns))}]"
    return f"{name}.drop(columns={listed})" if is_pandas(value) else f"{name}.drop({listed})"


def _type_family(dtype: Any) -> str | None:
    """Describe a dtype that only looks numeric (times, numbered categories); else None."""
    if isinstance(dtype, pd.CategoricalDtype):
        return "categories" if dtype.categories.dtype.kind in "iuf" else None
    if hasattr(dtype, "is_temporal"):  # polars
        return "dates or times" if dtype.is_temporal() else None
    is_time = isinstance(dtype, pd.PeriodDtype) or getattr(dtype, "kind", "") in ("m", "M")
    return "dates or times" if is_time else None


def _is_float_view(value: Any, array: Array) -> bool:
    """Whether `array` is a view of a pandas frame's floats, which saves listing the columns' types.

    pandas 3 makes a view read-only, and can give one of several columns only if it stores them so.
    """
    is_view = isinstance(value, pd.DataFrame) and not array.flags.writeable
    return is_view and array.shape[1] > 1 and array.dtype in READ_IN_PLACE


def _refuse_other_types(name: str, value: Any, advice: str) -> None:
    if not is_frame(value):
        if _type_family(getattr(value, "dtype", None)) == "categories":
            raise ValueError(
                f"{name} holds categories, which are not quantities. {advice} If they are "
                f"quantities, pass {name}.astype(float)."
            )
        return
    dtypes = value.dtypes
    for dtype in dtypes.unique() if is_pandas(value) else set(dtypes):
        if family := _type_family(dtype):
            columns = [
                c for c, d in zip(value.columns, dtypes, strict=True) if _type_family(d) == family
            ]
            remedy = "Turn them into numbers, such as days from the start,"
            if family == "categories":
                remedy = (
                    f"Give each category a 0/1 column with pandas.get_dummies({name}, "
                    f"drop_first=True), pass {name}.astype(float) if they are quantities,"
                )
            raise ValueError(
                f"{name} must hold numbers, but holds {family} in columns {show_some(columns)}. "
                f"{remedy} or pass {_to_drop(name, value, columns)}."
            )


def _text_error(name: str, value: Any, array: Array, is_text: Array, advice: str) -> ValueError:
    is_word = np.zeros(array.shape, dtype=bool)
    is_word[is_text] = [not _is_number(text) for text in array[is_text]]
    if not is_word.any():
        return ValueError(
            f"{name} must hold numbers, but holds them as text, such as {show(array[is_text][0])}. "
            f"Convert it, as {name}.astype(float) does."
        )
    position = tuple(np.argwhere(np.atleast_1d(is_word))[0])
    text = f"{name} must hold numbers, but holds text such as {show(array[is_word][0])}"
    is_word_column = np.atleast_1d(is_word).mean(axis=0) > 0.5
    if not is_word_column.any():
        return ValueError(
            f"{text}, in {_cell(value, position)}. Replace such cells by a number, or by NaN if "
            "they are missing, and convert the rest with astype(float)."
        )
    names = column_names(value)
    if names is None:
        return ValueError(f"{text}. {advice}")
    example = array[is_word & is_word_column][0]
    if is_frame(value) and is_word_column.sum() < min(len(names), 10):
        advice += f" To drop them, pass {_to_drop(name, value, names[is_word_column])}."
    return ValueError(
        f"{name} must hold numbers, but holds text such as {show(example)} in columns "
        f"{show_some(names[is_word_column])}. {advice}"
    )


def _is_number(text: str | bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
