"""Combines a nested run's held-out predictions per sample, and scores them by every metric."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _core
from .._data.arrays import read_only
from .._scoring.metrics import REGRESSION_DIAGNOSTICS
from .._support.types import Array, Floats, Rows
from .outcome import NestedOutcome
from .settings import Settings


class Repeat(NamedTuple):
    """The predictions of one repeat that count in metrics."""

    positions: Rows  # their positions among all predictions
    folds: Rows  # the outer folds that they come from
    sizes: Rows  # their number in each of those folds


class HeldOutPredictions:
    """A nested run's predictions, ordered by repeat, then by outer split, then by row."""

    def __init__(self, settings: Settings, outcome: NestedOutcome, outer: Rows) -> None:
        self.settings = settings
        self.outcome = outcome
        self.rows = outcome.rows
        self.sizes = outcome.n_test[outer]
        self.repeats = outcome.splits.repeat[outer]

    @cached_property
    def n_tested(self) -> Array:
        return read_only(np.bincount(self.rows, minlength=self.settings.n_rows))

    @cached_property
    def is_scored(self) -> Array:
        """For each sample, whether it was tested and counts in metrics."""
        scored = self.settings.scored
        return (self.n_tested > 0) & (True if scored is None else scored)

    def average(self, values: Floats) -> Floats:
        """Average (predictions, k) values per sample, to (n, k). Untested samples get NaN."""
        totals = np.zeros((self.settings.n_rows, values.shape[1]))
        if self.n_tested.max() == 1:
            totals[self.rows] = values
        else:
            np.add.at(totals, self.rows, values)
        return totals / np.where(self.n_tested, self.n_tested, np.nan)[:, None]

    def offsets(self) -> Floats | None:
        """For each prediction, what AUROC subtracts from its class scores."""
        offsets = self.outcome.score_offsets
        return None if offsets is None else offsets.repeat(self.sizes, axis=0)

    @cached_property
    def votes(self) -> Array:
        assert self.settings.classes is not None
        shape = (self.settings.n_rows, len(self.settings.classes))
        return read_only(cross_count(self.rows, self.outcome.labels, shape))

    def _evaluate(self, names: Sequence[str], rows: Rows, **given: Any) -> dict[str, float]:
        settings = self.settings
        if not len(rows):
            return dict.fromkeys(names, np.nan)
        if "y" not in given and settings.y is not None:
            given["y"] = settings.y[rows].reshape(len(rows), -1)
        elif "y" not in given and settings.labels is not None and settings.classes is not None:
            given |= {"labels": settings.labels[rows], "n_classes": len(settings.classes)}
        return dict(zip(names, _core.evaluate(names, **given), strict=True))

    @property
    def _names(self) -> list[str]:
        """The metrics that held-out predictions can give."""
        if self.settings.task == "reconstruction":
            return []
        extra = REGRESSION_DIAGNOSTICS if self.settings.task == "regression" else ()
        return [name for name in self.settings.metrics + extra if name != "r2y"]

    @cached_property
    def scored_repeats(self) -> list[Repeat]:
        folds = np.arange(len(self.sizes)).repeat(self.sizes)
        positions = np.flatnonzero(self.is_scored[self.rows])
        ends = np.searchsorted(self.repeats[folds[positions]], np.arange(1, self.settings.repeats))
        return [
            Repeat(own, *np.unique(folds[own], return_counts=True))
            for own in np.split(positions, ends)
        ]

    def _score_repeat(
        self, repeat: Repeat, names: Sequence[str], aggregate: str
    ) -> dict[str, float]:
        given: dict[str, Array] = {"values": self.outcome.values[repeat.positions]}
        if self.settings.classes is not None:
            given["scores"] = self.outcome.scores[repeat.positions]
            given["predicted"] = self.outcome.labels[repeat.positions]
        given["training_means"] = self.outcome.training_means[repeat.folds]
        if self.outcome.score_offsets is not None:
            given["score_offsets"] = self.outcome.score_offsets[repeat.folds]
        if self.outcome.error_factors is not None:
            given["error_factors"] = self.outcome.error_factors[repeat.folds]
        return self._evaluate(
            names,
            self.rows[repeat.positions],
            fold_sizes=repeat.sizes,
            aggregate=aggregate,
            **given,
        )

    @cached_property
    def _repeat_scores(self) -> list[dict[str, float]]:
        names, aggregate = self._names, self.settings.aggregate
        return [
            self._score_repeat(own, names, aggregate) if names else {}
            for own in self.scored_repeats
        ]

    def by_repeat(self) -> pd.DataFrame:
        settings = self.settings
        table = pd.DataFrame(
            self._repeat_scores, index=pd.RangeIndex(settings.repeats, name="repeat")
        )
        if "r2y" in settings.metrics:
            table["r2y"] = [self.outcome.r2y[own.folds].mean() for own in self.scored_repeats]
        table[settings.metric] = self.outcome.repeat_scores
        return table

    def q2y_and_r2y(self) -> tuple[float, float]:
        """The medians over the repeats, as a permutation test records them for each draw."""
        repeats, aggregate = self.scored_repeats, self.settings.aggregate
        q2y = [self._score_repeat(own, ["q2y"], aggregate)["q2y"] for own in repeats]
        r2y = [_of_finite(np.mean, self.outcome.r2y[own.folds]) for own in repeats]
        return _of_finite(np.median, np.array(q2y)), _of_finite(np.median, np.array(r2y))

    def combined(self) -> dict[str, float]:
        """The metrics of one averaged or voted prediction per scored sample."""
        rows, names = self.is_scored.nonzero()[0], self._names
        if not names:
            return {}
        if self.settings.repeats == 1 and self.n_tested.max() == 1:
            if self.settings.aggregate == "pooled":
                return dict(self._repeat_scores[0])
            return self._score_repeat(self.scored_repeats[0], names, "pooled")
        given: dict[str, Array] = {"values": self.average(self.outcome.values)[rows]}
        if self.settings.classes is not None:
            given["scores"] = self.average(self.outcome.scores)[rows]
            given["predicted"] = self.outcome.voted[rows]
        if self.settings.scales_errors and self.outcome.error_factors is not None:
            given["error_factors"] = self.outcome.error_factors.mean(axis=0)
        # An average over several training sets has no training mean for q2y to refer to.
        scores = self._evaluate([name for name in names if name != "q2y"], rows, **given)
        if "auroc" in names and (offsets := self.offsets()) is not None:
            scores |= self._evaluate(
                ["auroc"], rows, scores=self.average(self.outcome.scores - offsets)[rows]
            )
        return scores

    def by_response(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Metrics per class, or per response in its own units. `names` limits a regression's."""
        settings, repeats = self.settings, self.scored_repeats
        if settings.classes is not None:
            index = pd.Index(settings.classes, name="class")
            by_repeat = [self._score_classes(own) for own in repeats]
            records = [record for of_class in zip(*by_repeat, strict=True) for record in of_class]
        elif settings.y is not None:
            index, y = response_index(settings), settings.y.reshape(settings.n_rows, -1)
            records = [
                self._score_column(names or self._names, y[:, k], k, own)
                for k in range(len(index))
                for own in repeats
            ]
        else:
            raise AttributeError("A reconstruction has no responses to give metrics for.")
        medians = pd.DataFrame(records).groupby(np.arange(len(records)) // len(repeats)).median()
        return medians.set_axis(index)

    def _score_column(
        self, names: Sequence[str], observed: Array, column: int, repeat: Repeat
    ) -> dict[str, float]:
        rows = self.rows[repeat.positions]
        return self._evaluate(
            names,
            rows,
            y=observed[rows, None].astype(np.float64),
            values=self.outcome.values[repeat.positions, column, None],
            fold_sizes=repeat.sizes,
            training_means=self.outcome.training_means[repeat.folds, column, None],
            aggregate=self.settings.aggregate,
        )

    def _score_classes(self, repeat: Repeat) -> Iterator[dict[str, float]]:
        labels, classes = self.settings.labels, self.settings.classes
        assert labels is not None and classes is not None
        observed, predicted = labels[self.rows], self.outcome.labels
        rates = _core.class_rates(
            observed[repeat.positions], predicted[repeat.positions], len(classes)
        )
        for column, values in enumerate(rates):
            record = dict(zip(("sensitivity", "specificity", "precision"), values, strict=True))
            if "q2y" in self.settings.metrics:
                record |= self._score_column(["q2y"], labels == column, column, repeat)
            yield record


def _of_finite(summary: Callable[[Floats], Any], values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(summary(finite)) if len(finite) else np.nan


def cross_count(first: Array, second: Array, shape: tuple[int, int]) -> Array:
    """How often each pair of codes occurs."""
    cells = first.astype(np.int64) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def response_index(settings: Settings) -> "pd.Index[Any]":
    assert settings.y is not None
    if settings.response_names is None:
        return pd.RangeIndex(settings.y.size // settings.n_rows, name="response")
    return pd.Index(settings.response_names, name="response", tupleize_cols=False)
