"""Reads `cv`, `outer` and `inner`, and refuses folds that cannot work before any fit."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from .._core import UNUSED, TooLargeError
from .._data.arrays import as_array, is_numbered, is_pandas
from .._data.dataset import Dataset
from .._results.settings import FoldScheme
from .._support.checks import check_count, show
from .._support.text import counted, plain
from .splitters import (
    MAX_SPLITS,
    FixedFolds,
    Grouping,
    InnerLabels,
    RefuseSingleRows,
    Splitter,
    UserSplitter,
    shuffles,
    vectors_of_pairs,
)

_COMMON_FORMS = "a fold count, 'loo', a scikit-learn splitter"
_SPLITTING_METHODS = (
    "split",
    "_split",
    "_iter_test_indices",
    "_iter_test_masks",
    "_iter_indices",
    "_make_test_folds",
)


@dataclass(frozen=True)
class Folds:
    """The folds of one loop, and what is known of them before they are made."""

    name: str  # the argument's name, for messages
    argument: int | Splitter  # what the core takes
    scheme: FoldScheme
    can_differ: bool = False  # whether repeats give different folds
    is_explicit: bool = False  # the user chose each row's fold
    reads_x: bool = False  # a splitter that may look at X's values
    reads_y: bool = False  # a splitter whose folds may depend on the response
    n_splits: int | None = None  # per repeat, if known
    leaves_one_out: bool = False


def read_outer(name: str, given: Any, data: Dataset, seed: int) -> Folds:
    if data.n_units < 2:
        raise ValueError("groups holds a single group, so no split can keep it whole.")
    given = _unwrapped(given)
    return _read_strategy(name, given, data, seed) or _read_fixed(name, given, data)


def check_repeats(repeats: int, outer: Folds, inner: Folds | None, data: Dataset) -> None:
    """Refuse repeats that would be alike, and more splits than a splitter can list."""
    # Outside a leave-one-out loop, only the inner folds differ from one repeat to the next.
    inner_differs = (
        outer.leaves_one_out
        and inner is not None
        and inner.can_differ
        and not (isinstance(inner.argument, int) and inner.argument >= data.n_units - 1)
    )
    if repeats > 1 and not (outer.can_differ or inner_differs):
        raise ValueError(
            f"repeats={repeats} would test the same folds each time: {outer.name} gives "
            f"{outer.scheme.text}. Use repeats=1, fewer folds than there are "
            f"{'rows' if data.groups is None else 'groups'}, or a splitter that shuffles."
        )
    total = repeats
    for folds in (outer, inner) if inner else (outer,):
        total *= folds.n_splits or 1
        if total > MAX_SPLITS and not isinstance(folds.argument, int):
            raise TooLargeError(
                f"{folds.name} gives {folds.scheme.text}, which with repeats={repeats} makes about "
                f"{Decimal(total):.2g} splits. That is too many to list: the most is "
                f"{MAX_SPLITS:,}. Use a fold count, fewer repeats, or a splitter with fewer "
                "splits."
            )


def _unwrapped(given: Any) -> Any:
    """The pairs inside what scikit-learn's `check_cv` makes of a list of them."""
    is_wrapper = type(given).__module__.startswith("sklearn.") and isinstance(
        getattr(given, "cv", None), list
    )
    return given.cv if is_wrapper else given


def read_inner(given: Any, outer: Folds, data: Dataset, seed: int, repeats: int) -> Folds:
    given = _unwrapped(given)
    if folds := _read_strategy("inner", given, data, seed):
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
    if is_pandas(given) and not is_numbered(given.columns):
        data.alignment.check("inner.T", given.T, labels.T)
    tests = outer.argument.test_sets() if isinstance(outer.argument, FixedFolds) else None
    splitter = InnerLabels(labels.astype(np.int64), tests, _grouping(data))
    return Folds("inner", splitter, FoldScheme("labels", "given folds"), is_explicit=True)


def refuse_single_rows(folds: Folds, data: Dataset, who: str, within: Folds | None = None) -> Folds:
    """Return `folds`, refusing any that test one row each. `within` is the enclosing loop."""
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


def _read_strategy(name: str, given: Any, data: Dataset, seed: int) -> Folds | None:
    """Read a count, "loo" or a splitter, which can split any set of rows; else None."""
    if isinstance(given, str):
        if given != "loo":
            raise ValueError(f"{name}={given!r} is not known. Use {_COMMON_FORMS}, or fold labels.")
        return _own_folds(name, data.n_units, data)
    if hasattr(given, "split"):
        return _splitter_folds(name, given, data, seed)
    if not isinstance(given, Iterable):
        return _own_folds(name, check_count(name, given, 2, 2**63), data)
    return None


def _own_folds(name: str, count: int, data: Dataset) -> Folds:
    grouped = data.groups is not None
    if count >= data.n_units:
        text = "leave-one-group-out folds" if grouped else "leave-one-out folds"
        return Folds(
            name,
            data.n_units,
            FoldScheme("leave-one-out", text),
            n_splits=data.n_units,
            leaves_one_out=True,
        )
    kinds = ("" if data.strata is None else "stratified ") + ("grouped " if grouped else "")
    return Folds(
        name, count, FoldScheme("k-fold", f"{count} {kinds}folds"), can_differ=True, n_splits=count
    )


def _splitter_folds(name: str, splitter: Any, data: Dataset, seed: int) -> Folds:
    if isinstance(splitter, type):
        raise TypeError(f"{name} must be a splitter, not its class. Pass {splitter.__name__}(...).")
    kinds = type(splitter).__mro__
    base = next((kind for kind in kinds if kind.__module__.startswith("sklearn.")), None)
    own_kinds = kinds[: kinds.index(base)] if base else kinds
    is_builtin = base is not None and not any(
        name in vars(kind) for kind in own_kinds for name in _SPLITTING_METHODS
    )
    X, takes_groups = None, True
    if is_builtin:
        # scikit-learn's splitters read only X's length, and warn of groups that they do not use.
        takes_groups = bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
    else:
        X = data.X.source if data.X.table is None else data.X.table.reshape(-1, *data.X.shape)
    y = data.y_true if data.strata is None or data.strata is data.labels else data.strata
    argument = UserSplitter(
        name,
        splitter,
        X,
        y,
        _grouping(data),
        takes_groups,
        seed,
        base is not None and not is_builtin,
    )
    n_splits = None
    if is_builtin and (data.groups is not None or not takes_groups):
        n_splits = int(splitter.get_n_splits(np.empty((data.n_rows, 0)), y, data.groups))
    if hasattr(splitter, "test_fold"):  # PredefinedSplit
        return Folds(
            name, argument, FoldScheme("labels", "given folds"), is_explicit=True, n_splits=n_splits
        )
    builtin_name = base.__name__ if base and is_builtin else ""
    text = f"folds from {plain(splitter)}"
    if builtin_name == "KFold" and not shuffles(splitter):
        text = f"{n_splits} folds of consecutive samples"
    return Folds(
        name,
        argument,
        FoldScheme("splitter", text),
        can_differ=shuffles(splitter),
        reads_x=not is_builtin,
        reads_y=not is_builtin or "Stratified" in builtin_name,
        n_splits=n_splits,
        leaves_one_out=builtin_name.startswith("LeaveOne"),
    )


def _is_pairs(given: Any) -> bool:
    if not isinstance(given, list | tuple):
        return not hasattr(given, "__array__") and not isinstance(given, range)
    if not given or not isinstance(given[0], list | tuple | np.ndarray):
        return not given
    return any(np.ndim(part) > 0 for part in given[0])


def _read_fixed(name: str, given: Any, data: Dataset) -> Folds:
    if _is_pairs(given):
        folds = FixedFolds(vectors_of_pairs(name, given, data.n_rows, data.alignment))
        count = len(folds.test_sets())
        scheme = FoldScheme("pairs", counted(count, "given split"))
    else:
        labels, levels = data.alignment.labels(name, given)
        if len(levels) < 2:
            raise ValueError(f"{name} gives every row the label {show(levels[0])}; it needs two.")
        folds = FixedFolds([labels])
        scheme = FoldScheme("labels", f"{len(levels)} given folds")
    if grouping := _grouping(data):
        grouping.check(name, folds.vectors, slice(None))
    return Folds(name, folds, scheme, is_explicit=True, n_splits=len(folds.test_sets()))
