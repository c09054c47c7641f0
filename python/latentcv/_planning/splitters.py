"""Converts the user's own folds to the label vectors that the core takes.

In one vector, the rows labelled 0, 1, ... are tested in turn, TRAIN_ONLY rows always train, and
UNUSED rows do nothing. The callable classes here are `_Splitter` callbacks: see `_core.pyi`.
"""

import contextlib
import copy
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._core import TRAIN_ONLY, UNUSED
from .._data.alignment import Alignment
from .._data.arrays import as_array
from .._data.predictors import take_rows
from .._support.checks import show, show_some
from .._support.types import Array, Codes, Rows

Splitter: TypeAlias = Callable[[Rows, Rows, int, int], Sequence[Codes]]
MAX_SPLITS = 2_000_000  # listing more in Python would take many minutes


@dataclass(frozen=True)
class Grouping:
    codes: Codes
    names: Array

    def check(self, name: str, vectors: Iterable[Codes], rows: Rows | slice) -> None:
        """Refuse folds that put one group on both sides of a split."""
        groups = self.codes[rows]
        label_of_group = np.empty(len(self.names), dtype=np.int32)
        for vector in vectors:
            used = vector != UNUSED
            members, labels = groups[used], vector[used]
            label_of_group[members] = labels
            is_split = label_of_group[members] != labels
            if is_split.any():
                raise ValueError(
                    f"{name} splits group {show_some(self.names[np.unique(members[is_split])])} "
                    "between training and test rows. Keep each group in one fold: pass a fold "
                    "count, or a splitter such as GroupKFold."
                )


def vectors_of_pairs(
    name: str, pairs: Iterable[Any], n_rows: int, samples: Alignment | None = None
) -> list[Codes]:
    """Convert (train, test) pairs to label vectors.

    Consecutive pairs that test different rows and train on all the rest share one vector. Boolean
    masks with a pandas index must match that of `samples`.
    """
    vectors: list[Codes] = []
    n_folds = 0  # folds in the last vector; 0 once no more can join it
    for number, pair in enumerate(pairs):
        where = f"Split {number} of {name}"
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"{where} must be a (train, test) pair, but is {show(pair)}.")
        if number == MAX_SPLITS:
            raise ValueError(f"{name} holds over {MAX_SPLITS:,} splits. Use fewer.")
        train, test = _mask(where, "train", pair[0], n_rows), _mask(where, "test", pair[1], n_rows)
        for part, given in zip(("train", "test"), pair, strict=True):
            if samples is not None and getattr(getattr(given, "dtype", None), "kind", "") == "b":
                samples.check(f"{part}_mask", given, train)
        if (both := train & test).any():
            raise ValueError(
                f"{where} has row {show_some(np.flatnonzero(both))} in both its training and its "
                "test set. They must not overlap."
            )
        is_complete = (train | test).all()
        if not (is_complete and n_folds and (vectors[-1][test] == TRAIN_ONLY).all()):
            vectors.append(np.where(train, TRAIN_ONLY, UNUSED).astype(np.int32))
            n_folds = 0
        vectors[-1][test] = n_folds
        n_folds = n_folds + 1 if is_complete else 0
    if not vectors:
        raise ValueError(f"{name} holds no splits. Give at least one.")
    return vectors


def _mask(where: str, part: str, indices: Any, n_rows: int) -> Array:
    rows = as_array(where, indices)
    is_mask = rows.dtype == bool and rows.shape == (n_rows,)
    if rows.size == 0 or (is_mask and not rows.any()):
        raise ValueError(f"{where} has no {part} rows. Each side needs at least one.")
    if is_mask:
        return rows
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(f"{where} must give its {part} rows by number, not as {show(indices)}.")
    if rows.min() < 0 or rows.max() >= n_rows:
        outside = rows[(rows < 0) | (rows >= n_rows)]
        raise ValueError(f"{where} names row {show_some(outside)}, outside 0 to {n_rows - 1}.")
    counts = np.bincount(rows.astype(np.intp, copy=False), minlength=n_rows)
    if counts.max() > 1:
        raise ValueError(
            f"{where} repeats row {show_some(np.flatnonzero(counts > 1))} among its {part} rows. "
            "List each once; sample_weight can make a row count twice."
        )
    return counts > 0


@dataclass(frozen=True)
class FixedFolds:
    vectors: list[Codes]

    def __call__(self, rows: Rows, y_rows: Rows, repeat: int, outer: int) -> list[Codes]:
        return self.vectors

    def test_sets(self) -> list[tuple[Codes, int]]:
        return [(vector, fold) for vector in self.vectors for fold in range(vector.max() + 1)]


@dataclass(frozen=True)
class InnerLabels:
    """One row of inner fold labels for each outer fold."""

    labels: Array
    outer_tests: list[tuple[Codes, int]] | None  # None unless the outer folds are fixed
    grouping: Grouping | None

    def __call__(self, rows: Rows, y_rows: Rows, repeat: int, outer: int) -> list[Codes]:
        labels = self.labels[outer]
        held_out = np.ones(len(labels), dtype=bool)
        held_out[rows] = False
        wrong = (labels == -1) != held_out
        if self.outer_tests is not None:
            wrong &= self.outer_tests[outer][0] != UNUSED
        if wrong.any():
            raise ValueError(
                f"inner[{outer}] must be -1 on the test rows of outer fold {outer} and nowhere "
                f"among its training rows, but row {show_some(np.flatnonzero(wrong))} breaks that."
            )
        labels = labels[rows]
        tested = labels >= 0
        vector = np.full(len(rows), TRAIN_ONLY, dtype=np.int32)
        vector[tested] = np.unique(labels[tested], return_inverse=True)[1]
        if not tested.any() or not vector.any():
            raise ValueError(f"inner[{outer}] must leave some rows to train on and some to test.")
        if self.grouping is not None:
            self.grouping.check(f"inner[{outer}]", [vector], rows)
        return [vector]


def shuffles(splitter: Any) -> bool:
    return hasattr(splitter, "random_state") and bool(getattr(splitter, "shuffle", True))


@dataclass(frozen=True)
class UserSplitter:
    """A splitter with scikit-learn's `split(X, y, groups)`."""

    name: str
    splitter: Any
    X: Any  # None if the splitter only counts its rows
    y: Array | None
    grouping: Grouping | None
    takes_groups: bool
    seed: int
    silences_warning: bool = False  # silence an inherited warning that groups are ignored

    def __call__(self, rows: Rows, y_rows: Rows, repeat: int, outer: int) -> list[Codes]:
        X = np.empty((len(rows), 0)) if self.X is None else take_rows(self.X, rows)
        y = None if self.y is None else self.y[y_rows[rows]]
        grouping = self.grouping
        groups = grouping.names[grouping.codes[rows]] if grouping and self.takes_groups else None
        with contextlib.ExitStack() as stack:
            if self.silences_warning and groups is not None:
                stack.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs = self._seeded(repeat, outer).split(X, y, groups)
            vectors = vectors_of_pairs(self.name, pairs, len(rows))
        if grouping is not None:
            grouping.check(self.name, vectors, rows)
        return vectors

    def _seeded(self, repeat: int, outer: int) -> Any:
        """The splitter, seeded for this loop. The first repeat keeps the user's own seed."""
        if not shuffles(self.splitter):
            return self.splitter
        splitter = copy.deepcopy(self.splitter)
        own = splitter.random_state
        if own is None or repeat > 0:
            entropy = [self.seed, own if isinstance(own, int) else 0, repeat, outer + 1]
            splitter.random_state = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        return splitter


@dataclass(frozen=True)
class RefuseSingleRows:
    """Passes another splitter's folds on, unless each tests a single row."""

    splitter: Splitter
    message: str

    def __call__(self, rows: Rows, y_rows: Rows, repeat: int, outer: int) -> Sequence[Codes]:
        vectors = self.splitter(rows, y_rows, repeat, outer)
        if all(np.count_nonzero(vector >= 0) == vector.max() + 1 for vector in vectors):
            raise ValueError(self.message)
        return vectors
