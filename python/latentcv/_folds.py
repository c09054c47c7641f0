"""Reading `cv`, `outer`, `inner` and `stratify`, and refusing what cannot work before any fit."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._arrays import as_array
from ._checks import check_count, show
from ._core import UNUSED
from ._dataset import Dataset
from ._settings import FoldScheme, plain
from ._splitters import (
    FixedFolds,
    ForeignSplitter,
    Grouping,
    InnerLabels,
    RefuseSingleRows,
    Splitter,
    shuffles,
    vectors_of_pairs,
)
from ._types import Codes

_COMMON_FORMS = "a fold count, 'loo', a scikit-learn splitter"


@dataclass(frozen=True)
class Folds:
    name: str  # of the argument
    argument: int | Splitter  # what the core takes
    scheme: FoldScheme
    can_differ: bool = False  # from one repeat to the next
    is_explicit: bool = False  # the user chose each row's fold
    reads_x: bool = False  # a splitter that may look at X's values


def read_strata(stratify: Any, data: Dataset) -> Codes | None:
    if stratify is None:
        return data.labels
    if not isinstance(stratify, bool | np.bool_):
        if isinstance(stratify, str) or not isinstance(stratify, Iterable):
            raise TypeError(
                f"stratify must be True, False or one label per row, but is {show(stratify)}."
            )
        return data.alignment.labels("stratify", stratify)[0]
    if stratify and data.labels is None:
        raise ValueError(
            "stratify=True needs a classifier's classes. Pass one label per row instead, such as "
            "the quartile of y."
        )
    return data.labels if stratify else None


def read_outer(name: str, given: Any, data: Dataset, seed: int, repeats: int) -> Folds:
    if data.n_units < 2:
        raise ValueError("groups holds a single group, so no split can keep it whole.")
    folds = _read_rule(name, given, data, seed) or _read_fixed(name, given, data)
    if repeats > 1 and not folds.can_differ:
        raise ValueError(
            f"repeats={repeats} would test the same folds each time: {name} gives "
            f"{folds.scheme.text}. Use repeats=1, fewer folds than there are "
            f"{'rows' if data.groups is None else 'groups'}, or a splitter that shuffles."
        )
    return folds


def read_inner(given: Any, outer: Folds, data: Dataset, seed: int, repeats: int) -> Folds:
    if folds := _read_rule("inner", given, data, seed):
        return folds
    labels = as_array("inner", given) if not _is_pairs(given) else np.empty(0)
    if labels.ndim != 2 or labels.dtype.kind not in "iu":
        raise ValueError(
            f"inner must be {_COMMON_FORMS}, or an integer array with one row of fold labels per "
            f"outer fold and -1 on that fold's test rows, but is {show(given)}."
        )
    if repeats > 1:
        raise ValueError("An array of inner folds suits one set of outer folds. Use repeats=1.")
    shape = (_outer_sizes(outer, data)[0], data.n_rows)
    if labels.shape != shape:
        raise ValueError(
            f"inner has shape {labels.shape}, but needs {shape}: one row per outer fold and one "
            "column per sample."
        )
    tests = outer.argument.test_sets() if isinstance(outer.argument, FixedFolds) else None
    splitter = InnerLabels(labels.astype(np.int64), tests, _grouping(data))
    return Folds("inner", splitter, FoldScheme("labels", "given folds"), is_explicit=True)


def refuse_single_rows(folds: Folds, data: Dataset, who: str, within: Folds | None = None) -> Folds:
    """`folds`, unless each tests one row. `within` are the outer folds of an inner loop."""
    message = (
        f"{who} needs folds of several rows, but each fold of {folds.name} tests a single one. "
        "Use fewer folds."
    )
    if not isinstance(folds.argument, int):
        return replace(folds, argument=RefuseSingleRows(folds.argument, message))
    if data.n_units == data.n_rows:
        n_rows = data.n_rows if within is None else _outer_sizes(within, data)[1]
        if folds.argument >= n_rows:
            raise ValueError(message)
    return folds


def _outer_sizes(outer: Folds, data: Dataset) -> tuple[int, int]:
    """The number of splits in one repeat, and the fewest training rows if there are no groups."""
    n_rows = data.n_rows
    if isinstance(outer.argument, int):
        return outer.argument, n_rows - math.ceil(n_rows / outer.argument)
    rows = np.arange(n_rows)
    vectors = outer.argument(rows, rows, 0, -1)
    sizes = [np.count_nonzero(v != UNUSED) - np.bincount(v[v >= 0]) for v in vectors]
    return sum(map(len, sizes)), min(int(size.min()) for size in sizes)


def _grouping(data: Dataset) -> Grouping | None:
    if data.groups is None or data.group_names is None:
        return None
    return Grouping(data.groups, data.group_names)


def _read_rule(name: str, given: Any, data: Dataset, seed: int) -> Folds | None:
    """The forms that can split any set of rows."""
    if isinstance(given, str):
        if given != "loo":
            raise ValueError(f"{name}={given!r} is not known. Use {_COMMON_FORMS}, or fold labels.")
        return _own_folds(name, data.n_units, data)
    if hasattr(given, "split"):
        return _foreign_folds(name, given, data, seed)
    if not isinstance(given, Iterable):
        return _own_folds(name, check_count(name, given, 2, 2**63), data)
    return None


def _own_folds(name: str, count: int, data: Dataset) -> Folds:
    grouped = data.groups is not None
    if count >= data.n_units:
        text = "leave-one-group-out folds" if grouped else "leave-one-out folds"
        return Folds(name, data.n_units, FoldScheme("leave-one-out", text))
    kinds = ("" if data.strata is None else "stratified ") + ("grouped " if grouped else "")
    return Folds(name, count, FoldScheme("k-fold", f"{count} {kinds}folds"), can_differ=True)


def _foreign_folds(name: str, splitter: Any, data: Dataset, seed: int) -> Folds:
    if isinstance(splitter, type):
        raise TypeError(f"{name} must be a splitter, not its class. Pass {splitter.__name__}(...).")
    X, takes_groups = None, True
    if type(splitter).__module__.startswith("sklearn."):
        # These read nothing of X but its length, and warn about groups that they do not use.
        takes_groups = bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
    else:
        X = data.X.source if data.X.table is None else data.X.table.reshape(-1, *data.X.shape)
    y = data.y_true if data.strata is None or data.strata is data.labels else data.strata
    argument = ForeignSplitter(name, splitter, X, y, _grouping(data), takes_groups, seed)
    if hasattr(splitter, "test_fold"):  # PredefinedSplit
        return Folds(name, argument, FoldScheme("labels", "given folds"), is_explicit=True)
    scheme = FoldScheme("splitter", f"folds from {plain(splitter)}")
    return Folds(name, argument, scheme, can_differ=shuffles(splitter), reads_x=X is not None)


def _is_pairs(given: Any) -> bool:
    if not isinstance(given, list | tuple):
        return not hasattr(given, "__array__") and not isinstance(given, range)
    if not given or not isinstance(given[0], list | tuple | np.ndarray):
        return not given
    return any(np.ndim(part) > 0 for part in given[0])


def _read_fixed(name: str, given: Any, data: Dataset) -> Folds:
    if _is_pairs(given):
        folds = FixedFolds(vectors_of_pairs(name, given, data.n_rows))
        count = len(folds.test_sets())
        scheme = FoldScheme("pairs", f"{count} given split{'s' * (count > 1)}")
    else:
        labels, levels = data.alignment.labels(name, given)
        if len(levels) < 2:
            raise ValueError(f"{name} gives every row the label {show(levels[0])}; it needs two.")
        folds = FixedFolds([labels])
        scheme = FoldScheme("labels", f"{len(levels)} given folds")
    if grouping := _grouping(data):
        grouping.check(name, folds.vectors, slice(None))
    return Folds(name, folds, scheme, is_explicit=True)
