"""Users' containers (frames, series, lists, arrays of any type) as numbers or as label codes."""

import sys
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from ._checks import show, show_some
from ._types import Array, Codes, Floats

_READ_IN_PLACE = (np.dtype(np.float64), np.dtype(np.float32))


def is_pandas(value: object) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series)


def is_xarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray)


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns")


def is_plain_table(value: object) -> TypeGuard[Array]:
    """Whether the core can read it as it is, and it has no names to check."""
    if type(value) is not np.ndarray:
        return False
    return value.ndim == 2 and value.size > 0 and value.dtype in _READ_IN_PLACE


def row_index(value: Any) -> Any:
    """The pandas index that labels the rows, if there is one."""
    if is_pandas(value):
        return value.index
    if is_xarray(value) and value.ndim:
        return value.indexes.get(value.dims[0])
    return None


def column_names(value: Any) -> Array | None:
    """An object array with the names of a table's columns, if it has any."""
    if is_frame(value):
        names = value.columns
    elif is_xarray(value) and value.ndim == 2 and value.dims[1] in value.indexes:
        names = value.indexes[value.dims[1]]
    else:
        return None
    if hasattr(names, "to_numpy"):
        return np.array(names.to_numpy(), dtype=object)
    return np.array(names, dtype=object)


def as_array(name: str, value: Any) -> Array:
    """A plain ndarray, without a copy where the container allows."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is sparse, which is not supported. Pass {name}.toarray().")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        row = np.argwhere(np.ma.getmaskarray(np.ma.atleast_1d(value)))[0, 0]
        raise ValueError(f"{name} has a masked value in row {row}. Fill it or drop the row.")
    try:
        return np.asarray(value.to_numpy() if hasattr(value, "to_numpy") else value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def as_numbers(name: str, value: Any, advice: str = "Encode or drop them.") -> Array:
    """float64, or float32 if given so. Missing values become NaN."""
    array = as_array(name, value)
    if array.dtype in _READ_IN_PLACE and array.flags.aligned:
        return array
    kind = array.dtype.kind
    if kind in "biuf":
        return array.astype(np.float64)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if kind != "O":
        what = "text" if kind in "SUT" else f"values of type {array.dtype}"
        raise ValueError(f"{name} must hold numbers, but holds {what}. {advice}")

    is_text = np.vectorize(lambda item: isinstance(item, str | bytes), otypes=[bool])(array)
    if is_text.any():
        names = column_names(value)
        where = "" if names is None else f" in columns {show_some(names[is_text.any(axis=0)])}"
        raise ValueError(
            f"{name} must hold numbers, but holds text such as {show(array[is_text][0])}{where}. "
            + advice
        )
    try:
        return np.where(pd.isna(array), np.nan, array).astype(np.float64)
    except TypeError as error:
        raise TypeError(f"{name} must hold numbers: {error}") from None


def as_finite(name: str, value: Any, advice: str = "Encode or drop them.") -> Floats:
    """A private float64 copy of a vector or table with no missing or infinite value."""
    array = np.array(as_numbers(name, value, advice), dtype=np.float64, order="C")
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(
            f"{name} must have one value or one row per sample, but has shape {array.shape}."
        )
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(np.argwhere(~finite)[0])
        what = "NaN" if np.isnan(array[place]) else "infinity"
        column = f", column {place[1]}" if array.ndim == 2 else ""
        raise ValueError(f"{name} contains {what} in row {place[0]}{column}. Drop or mend the row.")
    return array


def as_labels(name: str, value: Any) -> Array:
    array = as_array(name, value)
    # NumPy would turn a NaN or a number in a list of strings into a string.
    is_text_list = array.dtype.kind == "U" and array.ndim == 1 and isinstance(value, list | tuple)
    if is_text_list and not all(isinstance(item, str) for item in value):
        return np.array(value, dtype=object)
    return array


def encode(name: str, value: Any) -> tuple[Codes, Array]:
    """One code per row, and the sorted distinct labels that the codes index."""
    labels = as_labels(name, value)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} must have one label per sample, but has shape {labels.shape}.")
    kind = labels.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {labels.dtype}.")
    if kind == "O":
        return _encode_objects(name, labels)
    if kind in "fmM":
        _refuse_missing(name, ~np.isfinite(labels))
    if kind in "bi" and len(labels):
        lowest = int(labels.min())
        if int(labels.max()) - lowest <= 4 * len(labels):
            return _encode_by_counting(labels, lowest)
    levels = np.unique(labels)
    return np.searchsorted(levels, labels).astype(np.int32), levels


def _encode_by_counting(labels: Array, lowest: int) -> tuple[Codes, Array]:
    offsets = np.subtract(labels, lowest, dtype=np.int64)
    present = np.bincount(offsets) > 0
    codes = (present.cumsum(dtype=np.int32) - 1)[offsets]
    return codes, (present.nonzero()[0] + lowest).astype(labels.dtype)


def _encode_objects(name: str, labels: Array) -> tuple[Codes, Array]:
    try:
        codes, levels = pd.factorize(labels, sort=True)
    except TypeError as error:
        raise TypeError(f"The labels in {name} cannot be sorted: {error}") from None
    _refuse_missing(name, codes < 0)
    if all(isinstance(level, int | float | np.number | np.bool_) for level in levels):
        levels = np.array(levels.tolist())
    return codes.astype(np.int32), levels


def _refuse_missing(name: str, missing: Array) -> None:
    if missing.any():
        raise ValueError(
            f"{name} has a missing label (NaN, infinity or None) in row {missing.argmax()}. "
            "Drop the row or give it a label."
        )


def column_titles(names: Any) -> list[str]:
    """Names as text, numbered if two would head one column, with or without "_sd" after them."""
    titles = [str(name) for name in names]
    if len({title + end for title in titles for end in ("", "_sd")}) == 2 * len(titles):
        return titles
    return [f"{place}_{title}" for place, title in enumerate(titles)]


def read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array
