"""The result of flat cross-validation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._scoring.rules import check_has_response, few_units_notes, read_rule
from .._support.exceptions import warn
from .._support.types import Array, Codes, Floats, Rows
from .base import Result, cached_table, masked
from .outcome import FlatOutcome
from .ranking import Ranking, rank_recipes
from .sizes import Size, size_of


@dataclass(frozen=True)
class Choice:
    """The candidate that a rule takes: `index` is its row in `curve`, `model` its model's index.

    `n_variables` is its size, which may be "all". It is None if no candidate selects variables.
    """

    n_components: int
    params: dict[str, Any]
    model: int
    index: int
    n_variables: Size | None = None


@dataclass(frozen=True, eq=False, repr=False)
class CVResult(Result):
    """Every candidate's held-out score, and the choice among them.

    The winner's score is optimistic, because the same folds chose it; `nested_cv` gives an honest
    one. The object is immutable.

    Attributes
    ----------
    model : estimator or None
        The winner fitted to all rows; None with ``refit=False``.
    notes : tuple of str
        The text of each `LatentCVWarning` that the run raised.
    settings : Settings
        What was run: candidates, folds, metric, rule, seed, version and names.
    """

    @cached_property
    def _outcome(self) -> FlatOutcome:
        return FlatOutcome(self.arrays)

    @cached_table
    def curve(self) -> pd.DataFrame:
        """One row per candidate, with its `pooled` score and the `mean` and `sd` of its folds'.

        `se` is the standard error of the aggregate in use; `n_folds` counts finite fold scores.
        If the candidates differ in their steps, `recipe` says how. If any selects variables,
        `n_variables` holds each one's size, or "all".
        """
        outcome = self._outcome
        return pd.DataFrame(
            self._describe(np.arange(len(self._candidates)))
            | {"pooled": outcome.pooled[0], "mean": outcome.mean[0], "sd": outcome.sd[0]}
            | {"se": outcome.se[0], "n_folds": outcome.n_folds[0]}
        )

    @property
    def _ranking(self) -> Ranking:
        scores = self._outcome.aggregated(self.settings.aggregate)[0]
        return rank_recipes(self.settings, scores, self._outcome.se[0], self.choice.index)

    @property
    def fold_scores(self) -> Floats:
        """The metric of each fold and candidate, of shape (folds, candidates)."""
        return self._outcome.fold_scores

    @property
    def effective_components(self) -> Codes:
        """The count that each fit reached, of shape (folds, candidates)."""
        return self._outcome.effective

    @property
    def baseline(self) -> float:
        """The score with no components; the chance level for class and correlation metrics."""
        return float(self._outcome.curve_baseline[0])

    @property
    def choice(self) -> Choice:
        """The candidate that the rule took."""
        return self._choice(int(self._outcome.chosen[0]))

    @property
    def n_components(self) -> int:
        """The chosen count."""
        return self.choice.n_components

    @property
    def params(self) -> dict[str, Any]:
        """The chosen point of `param_grid`."""
        return self.choice.params

    @property
    def score(self) -> float:
        """The chosen candidate's aggregate score."""
        return float(self._outcome.aggregated(self.settings.aggregate)[0, self._outcome.chosen[0]])

    def _choice(self, index: int) -> Choice:
        position, count = self.settings.candidates[index]
        entry = self.settings.configurations[position]
        size = size_of(entry) if self.settings.sizes else None
        return Choice(count, self._params(position), entry.model, index, size)

    @property
    def _has_standard_errors(self) -> bool:
        settings = self.settings
        return len(self._outer) > (settings.repeats if settings.aggregate == "pooled" else 1)

    def select(self, rule: Any) -> Choice:
        """What another rule would choose, given by name or as a function.

        Nothing is refitted. Fix the rule in advance: picking one from the curve biases the score.
        """
        argument = read_rule(rule, self.metric, has_error=self._has_standard_errors)
        if argument == self.settings.rule == "randomization" and not self._outcome.has_predictions:
            return self.choice
        check_has_response(argument, self.settings.task)
        _core.check_rule(
            argument, self._outcome.n_test, self.settings.repeats, self.settings.aggregate
        )
        positions, counts = self._candidates.T.copy()
        index = _core.select(
            argument,
            self._outcome.aggregated(self.settings.aggregate)[0],
            self._outcome.se[0],
            self.fold_scores,
            positions,
            counts,
            self.settings.greater_is_better,
            paths=self._outcome.paths,
            sizes=self._outcome.sizes,
            squared_errors=lambda position: self._squared_errors(positions == position),
            groups=self.settings.groups,
            seed=self.settings.seed,
        )
        if argument == "randomization" and len(counts) > 1:
            groups, scored = self.settings.groups, self.settings.scored
            n_units = self._outcome.fewest_tested_units(groups, scored)
            for note in few_units_notes(n_units, groups is not None):
                warn(note)
        status = self._outcome.status[:, index].max()
        if _core.STATUSES[status] in _core.FAILURE_ADVICE:
            raise _core.FitError(
                f"The rule chose candidate {index}, whose fit failed ({_core.STATUSES[status]}); "
                "see audit. Make the rule pass over candidates whose scores are NaN."
            )
        return self._choice(index)

    def _squared_errors(self, candidates: Array) -> Floats:
        """(candidates, n): each scored row's held-out errors, summed over responses and repeats."""
        outcome, settings = self._outcome, self.settings
        if outcome.squared_errors is not None and outcome.squared_errors.size:
            return outcome.squared_errors[candidates]
        # Format 1 averaged the repeats, and kept LDA's scores in place of the 0/1 columns.
        if outcome.squared_errors is None and (
            not outcome.has_predictions or settings.y is None or outcome.n_tested.max() > 1
        ):
            raise ValueError(
                "rule='randomization' needs each row's held-out errors, which this result did not "
                "keep. Pass the rule to nested_cv or cross_validate."
            )
        if settings.y is None:
            errors = outcome.scores[candidates]
            errors[:, np.arange(settings.n_rows), settings.labels] -= 1
        else:
            errors = outcome.values[candidates] - settings.y.reshape(settings.n_rows, -1)
        is_scored = (outcome.n_tested > 0) & (True if settings.scored is None else settings.scored)
        return np.where(is_scored, np.square(errors).sum(axis=2), 0.0)

    def _masked(self, array: Array) -> Array:
        return masked(array, self._outcome.n_tested[None] == 0)

    @cached_property
    def y_pred(self) -> Array | None:
        """Held-out predictions, of shape (candidates, n) or (candidates, n, responses).

        They are averaged or voted over the times a row was tested, and masked where it never was.
        None for a reconstruction and for the inner results of a nested run.
        """
        outcome, y = self._outcome, self.settings.y
        if not outcome.has_predictions:
            return None
        if self.classes is not None:  # untested rows and failed fits have the label -1
            return masked(self.classes[outcome.labels], outcome.labels < 0)
        return None if y is None else self._masked(outcome.values.reshape(-1, *y.shape))

    @cached_property
    def y_score(self) -> Array | None:
        """Held-out class scores, of shape (candidates, n, classes); None but for classifiers.

        They are the predicted 0/1 columns, or a calibrated or FPCA model's probabilities.
        """
        if self.classes is None or not self._outcome.has_predictions:
            return None
        return self._masked(self._outcome.scores)

    def _held_out_values(self) -> tuple[Rows, Floats]:
        """The tested rows, and the chosen candidate's mean predictions or curve errors for them."""
        rows = np.flatnonzero(self._outcome.n_tested)
        return rows, self._outcome.values[self.choice.index, rows]

    def _mean_offsets(self) -> Array | None:
        """The (n, classes) offsets that AUROC subtracts from the chosen candidate's `y_score`."""
        if self._outcome.score_offsets is None:
            return None
        offsets = self._outcome.score_offsets[self.choice.index]
        totals = np.zeros((self.settings.n_rows, offsets.shape[1]))
        # The splits of a flat run go through each partition's folds in order.
        firsts = np.flatnonzero(self._outcome.splits.fold == 0)
        for first in firsts:
            folds = self._outcome.partitions[self._outcome.splits.partition[first]]
            totals[folds >= 0] += offsets[first + folds[folds >= 0]]
        means: Array = totals / np.maximum(self._outcome.n_tested, 1)[:, None]
        return means

    @cached_property
    def curve_errors(self) -> Array | None:
        """For `FPCA`, each held-out curve's error, of shape (candidates, n); else None."""
        if self.settings.task != "reconstruction" or not self._outcome.has_predictions:
            return None
        return self._masked(self._outcome.values[..., 0])
