"""The stored form of the samples' held-out component scores, and its table."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from .._support.types import Floats, Rows
from .importance import Importance


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """The table of `held_out_scores()` as an array, or the reason why there is none."""

    values: Floats = field(default_factory=lambda: np.empty((0, 0)))  # (n, columns)
    has_orthogonal: bool = False  # whether the last column is OPLS's first orthogonal component
    is_oriented: bool = False  # whether the other columns rise towards the positive class
    unavailable: str | None = None

    def table(self, samples: "pd.Index[Any]") -> pd.DataFrame:
        if self.unavailable is not None:
            raise ValueError(self.unavailable)
        count = self.values.shape[1] - self.has_orthogonal
        titles = [f"component_{number}" for number in range(1, count + 1)]
        titles += ["orthogonal_1"] * self.has_orthogonal
        return pd.DataFrame(self.values, samples, titles, copy=True)


class OuterFold(NamedTuple):
    train: Rows
    test: Rows
    configuration: int  # the position of the one that its inner loop chose


class HeldOutScoresSource(Protocol):
    """Computes the scores on first use."""

    def held_out_scores(self, folds: Iterable[OuterFold]) -> HeldOutScores: ...

    def importance_and_scores(
        self, folds: Iterable[OuterFold]
    ) -> tuple[Importance, HeldOutScores]: ...
