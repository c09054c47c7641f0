"""Presents the core's fold labels as (train, test) row numbers."""

from collections.abc import Sequence
from typing import overload

from .._core import TRAIN_ONLY
from .._support.types import Array, Codes, Rows


def split_masks(labels: Codes, fold: int) -> tuple[Array, Array]:
    """The (train, test) masks of one fold of a partition."""
    test = labels == fold
    return ~test & ((labels >= 0) | (labels == TRAIN_ONLY)), test


class Splits(Sequence[tuple[Rows, Rows]]):
    """A sequence of (train, test) row numbers, each built when it is asked for."""

    def __init__(self, partitions: Codes, partition_of: Codes, fold_of: Codes) -> None:
        self._partitions = partitions
        self._partition_of = partition_of
        self._fold_of = fold_of

    def __len__(self) -> int:
        return len(self._fold_of)

    @overload
    def __getitem__(self, index: int) -> tuple[Rows, Rows]: ...
    @overload
    def __getitem__(self, index: slice) -> "Splits": ...
    def __getitem__(self, index: int | slice) -> "tuple[Rows, Rows] | Splits":
        if isinstance(index, slice):
            return Splits(self._partitions, self._partition_of[index], self._fold_of[index])
        train, test = split_masks(self._partitions[self._partition_of[index]], self._fold_of[index])
        return train.nonzero()[0], test.nonzero()[0]

    def __repr__(self) -> str:
        return f"<{len(self)} (train, test) splits of {self._partitions.shape[1]} rows>"
