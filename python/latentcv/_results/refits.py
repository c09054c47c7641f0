"""The parts of a nested result that need refits on the outer training sets."""

import contextlib
from collections.abc import Iterator
from typing import Any

from .._support.exceptions import warn
from .._support.types import Rows
from .base import Result
from .held_out_scores import HeldOutScores, HeldOutScoresSource, OuterFold
from .importance import Importance, ImportanceSource
from .null_stability import NullStability, NullStabilitySource


class ResultWithRefits(Result):
    """Each of these fields starts as a source, which its outcome replaces on first use."""

    _importance: Importance | ImportanceSource | None
    _null_stability: NullStability | NullStabilitySource | None
    _held_out_scores: HeldOutScores | HeldOutScoresSource | None

    def _folds_with_model(self) -> Iterator[OuterFold]:
        raise NotImplementedError

    def _training_sets(self) -> Iterator[Rows]:
        return (fold.train for fold in self._folds_with_model())

    def _state(self) -> dict[str, Any]:
        """Make the refits first, since neither X nor the callbacks are stored."""
        self._refit_together()
        try:
            importance = self._resolve_importance()
        except Exception as error:
            importance = Importance(unavailable=f"Importance was not stored: {error}", lost=True)
        try:
            null = self._resolve_null_stability()
        except Exception as error:
            null = NullStability()
            if not importance.lost:
                warn(f"stability_null was not stored: {error}")
        try:
            scores = self._resolve_held_out_scores()
        except Exception as error:
            scores = HeldOutScores(unavailable=f"The held-out scores were not stored: {error}")
            if not importance.lost:
                warn(str(scores.unavailable))
        refits = {"_importance": importance, "_null_stability": null, "_held_out_scores": scores}
        return super()._state() | refits

    def _refit_together(self) -> None:
        """Share the refits of the importance and the held-out scores, if neither is known yet."""
        source = self._held_out_scores
        if source is None or isinstance(source, HeldOutScores):
            return
        if isinstance(self._importance, Importance):
            return
        # After a failure each is tried alone, so that one does not take the other with it.
        with contextlib.suppress(Exception):
            importance, scores = source.importance_and_scores(self._folds_with_model())
            object.__setattr__(self, "_importance", importance)
            object.__setattr__(self, "_held_out_scores", scores)

    def _resolve_null_stability(self) -> NullStability:
        source = self._null_stability or NullStability()
        if not isinstance(source, NullStability):
            source = source.null_stability(self._training_sets())
            object.__setattr__(self, "_null_stability", source)
        return source

    def _resolve_importance(self) -> Importance:
        source = self._importance or Importance(unavailable="This result holds no importance.")
        if not isinstance(source, Importance):
            source = source.importance(self._training_sets())
            object.__setattr__(self, "_importance", source)  # X goes with the last such source
        return source

    def _resolve_held_out_scores(self) -> HeldOutScores:
        source = self._held_out_scores or HeldOutScores(
            unavailable="This result was saved by an earlier version, without held-out scores."
        )
        if not isinstance(source, HeldOutScores):
            source = source.held_out_scores(self._folds_with_model())
            object.__setattr__(self, "_held_out_scores", source)
        return source
