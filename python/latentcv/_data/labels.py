"""Encodes class, group and fold labels as integers, and detects labels that differ by a typo."""

import unicodedata
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._support.checks import show
from .._support.types import Array, Codes
from .arrays import as_array, is_pandas, row_index, row_name

# The strings that an empty cell becomes when a column is read or converted as text.
_MISSING = ("", "nan", "NaN", "<NA>", "NaT")


def as_labels(name: str, value: Any) -> Array:
    array = as_array(name, value)
    # NumPy would turn a NaN or a number in a list of strings into a string.
    is_text_list = array.dtype.kind == "U" and array.ndim == 1 and isinstance(value, list | tuple)
    if is_text_list and not all(isinstance(item, str) for item in value):
        return np.array(value, dtype=object)
    # pandas has no float16 index.
    return array.astype(np.float32) if array.dtype == np.float16 else array


def encode(name: str, value: Any) -> tuple[Codes, Array]:
    """One code per row, and the sorted distinct labels that the codes index."""
    if isinstance(value, str):
        raise ValueError(
            f"{name} must have one label per sample, but is the text {value!r}. If that names a "
            f"column, pass the column itself, as in table[{value!r}]."
        )
    labels = as_labels(name, value)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(
            f"{name} must have one label per sample, but has shape {labels.shape}."
            + _one_hot_advice(name, value, labels)
        )
    kind = labels.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {labels.dtype}.")
    if kind in "bi" and len(labels):
        lowest = int(labels.min())
        if int(labels.max()) - lowest <= 4 * len(labels):
            return _encode_by_counting(labels, lowest)
    if kind == "O":
        codes, levels = _encode_objects(name, labels)
        _refuse_missing(name, value, labels, codes < 0)
    else:
        if kind in "fmM":
            _refuse_missing(name, value, labels, ~np.isfinite(labels))
        levels = np.unique(labels)
        codes = np.searchsorted(levels, labels).astype(np.int32)
    if levels.dtype.kind in "OSUT":
        is_blank = np.array([_text(level) in _MISSING for level in levels.tolist()], dtype=bool)
        _refuse_missing(name, value, labels, is_blank[codes])
        refuse_lookalikes(name, levels.tolist(), is_pandas(value))
    return codes, levels


def _one_hot_advice(name: str, value: Any, labels: Array) -> str:
    is_table = labels.ndim == 2 and labels.dtype.kind in "biuf"
    if not (is_table and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
        return ""
    call = (
        f"{name}.idxmax(axis=1)"
        if isinstance(value, pd.DataFrame)
        else f"numpy.argmax({name}, axis=1)"
    )
    return f" It is one-hot, with a 0/1 column per class: pass the labels instead, as {call}."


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
    if all(isinstance(level, int | float | np.number | np.bool_) for level in levels):
        levels = as_labels(name, levels.tolist())
    return codes.astype(np.int32), levels


def _refuse_missing(name: str, value: Any, labels: Array, missing: Array) -> None:
    if missing.any():
        row = int(missing.argmax())
        what = show(labels[row]) if _text(labels[row]) is not None else "NaN, infinity or None"
        raise ValueError(
            f"{name} has a missing label ({what}) in {row_name(row_index(value), row)}. "
            "Drop the row or give it a label."
        )


def _text(label: Any) -> str | None:
    """The label with its whitespace and Unicode normalised, or None if it is not text."""
    if isinstance(label, bytes):
        label = label.decode("latin-1")
    if not isinstance(label, str):
        return None
    if not label.isascii():
        label = unicodedata.normalize("NFC", label).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(label.split())


def _clashes(levels: list[Any], key: Callable[[Any], Hashable]) -> Iterator[tuple[Any, Any]]:
    seen: dict[Hashable, Any] = {}
    for level in levels:
        if (earlier := seen.setdefault(key(level), level)) is not level:
            yield earlier, level


def refuse_lookalikes(name: str, levels: list[Any], has_index: bool = False) -> None:
    """Refuse distinct labels that print alike, such as "a" and "a ", or 1 and "1"."""
    others = {level for level in levels if _text(level) is None}
    as_text = {str(level): level for level in others}

    def meaning(level: Any) -> Any:
        text = _text(level)
        if text is None or not others:
            return level if text is None else text
        number = pd.to_numeric(text, errors="coerce")
        return number if number in others else as_text.get(text, text)

    for first, second in _clashes(levels, meaning):
        call = _equalising_call(first, second) if name.isidentifier() else None
        remedy = "Replace one by the other"
        if call is not None:
            if has_index:
                remedy = f"Make them equal, as {call.format(name)} does"
            else:
                remedy = (
                    f"Make them equal, as {call.format(f'pandas.Series({name})')}.to_numpy() does"
                )
        raise ValueError(
            f"{name} has the labels {show(first)} and {show(second)}, which read alike but would "
            f"count as two. {remedy}, or rename one."
        )


def _equalising_call(first: Any, second: Any) -> str | None:
    if str(first).strip() == str(second).strip():
        return "{}.astype(str).str.strip()"
    if _text(first) is None or _text(second) is None:
        return "pandas.to_numeric({})"
    if any(invisible in f"{first}{second}" for invisible in "\u200b\ufeff"):
        return None
    return "{}.str.normalize('NFC').str.split().str.join(' ')"


def case_notes(name: str, levels: Array | None) -> Iterator[str]:
    """Warn of labels that differ only in case. Genotypes such as "AA" and "Aa" rightly do."""
    if levels is None or levels.dtype.kind not in "OSUT":
        return
    for first, second in _clashes(
        levels.tolist(), lambda level: (_text(level) or "").casefold() or level
    ):
        yield (
            f"The labels {show(first)} and {show(second)} in {name} differ only in case, and count "
            "as two. If they mean the same, make them equal."
        )
        return
