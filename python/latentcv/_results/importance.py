"""Variable importance, from refits on the outer training sets that run on first use."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from .._data.axes import Axis
from .._support.types import Array, Rows
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Importance:
    """The table of `importance()` as plain arrays, or the reason why there is none."""

    columns: dict[str, Array] = field(default_factory=dict)
    variables: Array | None = None  # None if they are those of X
    unavailable: str | None = None
    lost: bool = False  # there was one to be had, but it could no longer be worked out

    def table(self, settings: Settings) -> pd.DataFrame:
        if self.unavailable is not None:
            raise ValueError(self.unavailable)
        names = settings.variable_names if self.variables is None else self.variables
        index = variable_index(names, settings.axes, len(self.columns["n_folds"]))
        return say_towards(
            pd.DataFrame(self.columns, index=index, copy=True), settings.classes, settings.positive
        )


class ImportanceSource(Protocol):
    """Computes the importance on first use, from the training rows of each outer fold."""

    def importance(self, training_sets: Iterable[Rows]) -> Importance: ...


def say_towards(table: pd.DataFrame, classes: Array | None, positive: int) -> pd.DataFrame:
    """Heads the columns with the class that the coefficients point towards."""
    if classes is not None and len(classes) == 2:
        table.columns.name = f"towards {classes[positive]}"
    return table


def variable_index(
    names: Array | None, axes: tuple[Axis, ...] | None, size: int
) -> "pd.Index[Any]":
    index: pd.Index[Any] = pd.RangeIndex(size, name="variable")
    if names is not None:
        index = pd.Index(names.tolist(), name="variable", tupleize_cols=False)
    elif axes is not None and len(axes) > 1:
        index = pd.MultiIndex.from_product(
            [pd.Index(axis.values) for axis in axes], names=[axis.name for axis in axes]
        )
    elif axes is not None:
        index = pd.Index(axes[0].values, name=axes[0].name)
    return index
