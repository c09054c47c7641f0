"""Reads `stratify`, and bins continuous values into strata."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._support.checks import is_integer, show
from .._support.types import Array, Codes


def read_strata(stratify: Any, data: Dataset, loops: Iterable[Any], seed: int) -> Codes | None:
    """The (n,) stratum of each row, or None. `loops` are the fold arguments, outermost first."""
    if stratify is None:
        return data.labels
    if not isinstance(stratify, bool | np.bool_):
        if isinstance(stratify, str) or not isinstance(stratify, Iterable):
            raise TypeError(
                f"stratify must be True, False or one label per row, but is {show(stratify)}."
            )
        codes, levels = data.alignment.labels("stratify", stratify)
        counts = (getattr(given, "n_splits", given) for given in loops)
        count = next((int(n) for n in counts if is_integer(n) and 2 <= n < data.n_units), 5)
        if _is_continuous(codes, levels, data, count):
            return _runs_of_neighbours(codes, data, count, seed)
        return codes
    if stratify and data.labels is None:
        raise ValueError(
            "stratify=True needs a classifier's classes. Pass one label per row instead, such as "
            "y itself."
        )
    return data.labels if stratify else None


def _is_continuous(codes: Codes, levels: Array, data: Dataset, count: int) -> bool:
    """Whether the strata are too small to be spread over the folds one by one."""
    units = data.n_rows
    if data.groups is not None:
        units = len(np.unique(data.groups.astype(np.int64) * len(levels) + codes))
    is_fractional = levels.dtype.kind == "f" and bool((levels % 1).any())
    return len(levels) * (count if is_fractional else 2) > units and len(levels) > 2


def _runs_of_neighbours(codes: Codes, data: Dataset, count: int, seed: int) -> Codes:
    """Strata of `count` units that are neighbours in sorted order, so that each fold gets one."""
    groups = np.arange(data.n_rows) if data.groups is None else data.groups
    positions = np.bincount(groups, codes) / np.bincount(groups)
    # RandomState keeps its stream in every release of NumPy.
    tie_breaks = np.random.RandomState(seed % 2**32).permutation(len(positions))
    ranks = np.argsort(np.lexsort((tie_breaks, positions)))
    last = max(len(ranks) // count - 1, 0)  # this stratum also takes the remainder
    strata: Codes = np.minimum(ranks // count, last)[groups].astype(np.int32)
    return strata
