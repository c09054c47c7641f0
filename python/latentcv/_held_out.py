"""A nested run's held-out predictions: combined per sample, and scored by every metric."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from . import _core
from ._arrays import read_only
from ._metrics import REGRESSION_DIAGNOSTICS
from ._result import REPEAT
from ._settings import Settings
from ._types import Array, Floats, Rows


class HeldOut:
    """The predictions run by outer split and then by row, so each repeat's are adjacent."""

    def __init__(self, settings: Settings, arrays: Mapping[str, Array], outer: Rows) -> None:
        self.settings = settings
        self.arrays = arrays
        self.rows = arrays["rows"]
        self.sizes = arrays["n_test"][outer]
        self.repeats = arrays["splits"][outer, REPEAT]

    @cached_property
    def n_tested(self) -> Array:
        return read_only(np.bincount(self.rows, minlength=self.settings.n_rows))

    def average(self, name: str) -> Floats:
        """Per sample, over the times it was tested; NaN where it never was."""
        values = self.arrays[name]
        totals = np.zeros((self.settings.n_rows, values.shape[1]))
        np.add.at(totals, self.rows, values)
        return totals / np.where(self.n_tested, self.n_tested, np.nan)[:, None]

    @cached_property
    def votes(self) -> Array:
        assert self.settings.classes is not None
        shape = (self.settings.n_rows, len(self.settings.classes))
        return read_only(cross_count(self.rows, self.arrays["labels"], shape))

    def _evaluate(self, names: Sequence[str], rows: Rows, **given: Any) -> dict[str, float]:
        settings = self.settings
        if settings.y is not None:
            given["y"] = settings.y[rows].reshape(len(rows), -1)
        elif settings.labels is not None and settings.classes is not None:
            given |= {"labels": settings.labels[rows], "n_classes": len(settings.classes)}
        return dict(zip(names, _core.evaluate(names, **given), strict=True))

    @property
    def _names(self) -> list[str]:
        """The metrics that held-out predictions can give."""
        if self.settings.task == "reconstruction":
            return []
        extra = REGRESSION_DIAGNOSTICS if self.settings.task == "regression" else ()
        return [name for name in self.settings.metrics + extra if name != "r2y"]

    def _repeat(self, repeat: int) -> tuple[slice, slice]:
        """Its outer folds, and its predictions."""
        first, last = np.searchsorted(self.repeats, [repeat, repeat + 1])
        return slice(first, last), slice(self.sizes[:first].sum(), self.sizes[:last].sum())

    def _score_repeat(self, repeat: int, names: Sequence[str], aggregate: str) -> dict[str, float]:
        folds, part = self._repeat(repeat)
        given = {"values": self.arrays["values"][part]}
        if self.settings.classes is not None:
            given |= {
                "scores": self.arrays["scores"][part],
                "predicted": self.arrays["labels"][part],
            }
        return self._evaluate(
            names,
            self.rows[part],
            fold_sizes=self.sizes[folds],
            training_means=self.arrays["training_means"][folds],
            aggregate=aggregate,
            **given,
        )

    def by_repeat(self) -> pd.DataFrame:
        settings, names, records = self.settings, self._names, []
        for repeat in range(settings.repeats):
            record = self._score_repeat(repeat, names, settings.aggregate) if names else {}
            if "r2y" in settings.metrics:
                record["r2y"] = pd.Series(self.arrays["r2y"][self._repeat(repeat)[0]]).mean()
            records.append(record | {settings.metric: self.arrays["repeat_scores"][repeat]})
        return pd.DataFrame(records, index=pd.RangeIndex(settings.repeats, name="repeat"))

    def combined(self) -> dict[str, float]:
        """The metrics of one averaged or voted prediction per tested sample."""
        tested, names = self.n_tested.nonzero()[0], self._names
        if not names:
            return {}
        if self.settings.repeats == 1 and len(tested) == len(self.rows):
            return self._score_repeat(0, names, "pooled")
        given = {"values": self.average("values")[tested]}
        if self.settings.classes is not None:
            given["scores"] = self.average("scores")[tested]
            given["predicted"] = self.votes[tested].argmax(axis=1).astype(np.int32)
        # An average over several training sets has no training mean for q2y to refer to.
        return self._evaluate([name for name in names if name != "q2y"], tested, **given)

    def by_response(self) -> pd.DataFrame:
        settings = self.settings
        if settings.classes is not None:
            index, score = pd.Index(settings.classes, name="class"), self._score_class
        elif settings.y is not None:
            index, score = response_index(settings), self._score_response
        else:
            raise AttributeError("A reconstruction has no responses to give metrics for.")
        repeats = [self._repeat(repeat) for repeat in range(settings.repeats)]
        records = [score(column, *repeat) for column in range(len(index)) for repeat in repeats]
        medians = pd.DataFrame(records).groupby(np.arange(len(records)) // len(repeats)).median()
        return medians.set_axis(index)

    def _score_column(
        self, names: list[str], observed: Array, column: int, folds: slice, part: slice
    ) -> dict[str, float]:
        scores = _core.evaluate(
            names,
            y=observed.astype(np.float64)[:, None],
            values=self.arrays["values"][part, column, None].copy(),
            fold_sizes=self.sizes[folds],
            training_means=self.arrays["training_means"][folds, column, None].copy(),
            aggregate=self.settings.aggregate,
        )
        return dict(zip(names, scores, strict=True))

    def _score_response(self, column: int, folds: slice, part: slice) -> dict[str, float]:
        assert self.settings.y is not None
        observed = self.settings.y.reshape(self.settings.n_rows, -1)[self.rows[part], column]
        return self._score_column(self._names, observed, column, folds, part)

    def _score_class(self, column: int, folds: slice, part: slice) -> dict[str, float]:
        assert self.settings.labels is not None
        observed = self.settings.labels[self.rows[part]] == column
        predicted = self.arrays["labels"][part] == column
        record = {
            "sensitivity": _share(predicted[observed]),
            "specificity": _share(~predicted[~observed]),
            "precision": _share(observed[predicted]),
        }
        if "q2y" in self.settings.metrics:
            record |= self._score_column(["q2y"], observed, column, folds, part)
        return record


def _share(flags: Array) -> float:
    return float(flags.mean()) if len(flags) else np.nan


def cross_count(first: Array, second: Array, shape: tuple[int, int]) -> Array:
    """How often each pair of codes occurs."""
    cells = first.astype(np.int64) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def response_index(settings: Settings) -> "pd.Index[Any]":
    assert settings.y is not None
    if settings.response_names is None:
        return pd.RangeIndex(settings.y.size // settings.n_rows, name="response")
    return pd.Index(settings.response_names, name="response", tupleize_cols=False)
