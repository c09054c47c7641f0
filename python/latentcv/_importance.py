"""Variable importance, from refits on the outer training sets that run on first use."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ._axes import Axis
from ._candidates import Recipe, final_step
from ._dataset import Dataset
from ._inputs import scannable
from ._job import Job
from ._pipelines import output_names
from ._settings import Settings
from ._types import Array, Floats, Rows

_LARGEST_COPY_BYTES = 4_000_000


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
        return pd.DataFrame(self.columns, index=index, copy=True)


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


class Refitter:
    """Holds on to the data. A small X is copied; a large one is watched for changes."""

    def __init__(self, job: Job) -> None:
        X, self._fingerprint = job.data.X, None
        if X.table is None or X.table.nbytes < _LARGEST_COPY_BYTES:
            X = replace(X, table=copy.copy(X.table), source=copy.deepcopy(X.source))
        else:
            core = job.data.core if X.source is None else scannable(X)
            self._fingerprint = None if core is None else core.fingerprint()
        self._data: Dataset = replace(job.data, X=X)
        self._recipes: list[Recipe] = job.recipes
        self._threads = job.options["threads"]

    def importance(self, fits: Iterable[tuple[Rows, int, int]]) -> Importance:
        """`fits` gives each training set's rows, with the recipe and the count chosen for it."""
        data = self._data
        core = None if self._fingerprint is None else scannable(data.X)
        if core is not None and not _has_fingerprint(core, self._fingerprint):
            raise ValueError(
                "X has changed since nested_cv ran, and importance() has to refit on it. Call "
                "importance() before changing X, or pass nested_cv a copy."
            )
        variables, spread = _Variables(data), _Spread()
        for rows, place, count in fits:
            recipe = self._recipes[place]
            model = recipe.fit(count, data.take(rows), self._threads)
            columns = final_step(model)._importance()
            if columns:
                spread.add(variables.places(model if recipe.steps_key else None), columns)
        if not spread.titles:
            return Importance(
                unavailable="There is no importance: no outer fold gave a model that relates "
                "single variables to y. Kernel models, FPCA without a response and degenerate "
                "folds do not."
            )
        return Importance(spread.columns(), variables.names(spread.n_folds > 0))


def _has_fingerprint(core: Any, fingerprint: int | None) -> bool:
    try:
        return bool(core.fingerprint() == fingerprint)
    except ValueError:  # X is no longer finite
        return False


class _Variables:
    """Numbers the variables that reach the models: X's own first, then those that steps make."""

    def __init__(self, data: Dataset) -> None:
        self._width = int(np.prod(data.X.shape))
        self._own = data.X.columns
        self._places: dict[str, int] = {}
        self._made: list[str] = []

    def places(self, pipeline: Any) -> Rows:
        if pipeline is None:
            return np.arange(self._width)
        inputs = [f"x{j}" for j in range(self._width)]
        if self._own is not None and all(isinstance(name, str) for name in self._own):
            inputs = self._own.tolist()
        self._places = self._places or {name: j for j, name in enumerate(inputs)}
        names = output_names(pipeline, inputs)
        for name in names:
            if name not in self._places:
                self._places[name] = self._width + len(self._made)
                self._made.append(name)
        return np.array([self._places[name] for name in names])

    def names(self, used: Array) -> Array | None:
        if not self._made and len(used) == self._width and used.all():
            return None
        own = np.arange(self._width).astype(object) if self._own is None else self._own
        names: Array = np.concatenate([own, np.array(self._made, dtype=object)])[: len(used)]
        return names[used]


class _Spread:
    """Running means and standard deviations (Welford), so that memory does not grow with folds."""

    def __init__(self) -> None:
        self.titles: list[str] = []
        self.n_folds = np.zeros(0, dtype=np.int64)
        self._moments: Floats = np.zeros(0)  # means and sums of squares, by title and variable

    def add(self, places: Rows, columns: dict[str, Floats]) -> None:
        if not self.titles:
            self.titles = list(columns)
            self._moments = np.zeros((2, len(columns), 0))
        if (more := int(places.max()) + 1 - len(self.n_folds)) > 0:
            self.n_folds = np.pad(self.n_folds, (0, more))
            self._moments = np.pad(self._moments, ((0, 0), (0, 0), (0, more)))
        absent = np.full(len(places), np.nan)
        values = np.array([columns.get(title, absent) for title in self.titles])
        means, squares = self._moments
        self.n_folds[places] += 1
        with np.errstate(invalid="ignore", over="ignore"):  # a selectivity ratio can be infinite
            step = values - means[:, places]
            means[:, places] += step / self.n_folds[places]
            squares[:, places] += step * (values - means[:, places])

    def columns(self) -> dict[str, Array]:
        used = self.n_folds > 0
        n_folds, (means, squares) = self.n_folds[used], self._moments[:, :, used]
        sds = np.sqrt(np.maximum(squares, 0) / np.where(n_folds > 1, n_folds - 1, np.nan))
        columns: dict[str, Array] = {}
        for title, mean, sd in zip(self.titles, means, sds, strict=True):
            columns[title], columns[f"{title}_sd"] = mean, sd
        return columns | {"n_folds": n_folds}
