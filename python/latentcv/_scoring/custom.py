"""A user's own metric, and its adapter for the core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._support.checks import check_choice, check_flag, show
from .._support.types import Array, Floats, Rows
from .metrics import DEFINITIONS


@dataclass(frozen=True)
class Metric:
    """Your own score, for selection, assessment and the permutation test.

    Parameters
    ----------
    func : callable
        ``func(y_true, y_pred)`` returns one number. Both arguments have the form of `y`.
    greater_is_better : bool
        False for a loss. It also sets the tail of the permutation test.
    response : {"prediction", "score"}
        With "score", `func` gets the (rows, classes) values of `y_score` instead of labels. Two
        classes give one value per row, as scikit-learn's metrics expect: for the second in sorted
        order, its probability if the model has one, and else its score minus the first's.

    Examples
    --------
    >>> worst = Metric(lambda y, y_pred: abs(y - y_pred).max(), greater_is_better=False)
    """

    func: Callable[[Array, Array], float]
    greater_is_better: bool
    response: Literal["prediction", "score"] = "prediction"

    def __post_init__(self) -> None:
        if not callable(self.func):
            raise TypeError(f"func must be a function of (y_true, y_pred), not {show(self.func)}.")
        check_flag("greater_is_better", self.greater_is_better)
        check_choice("response", self.response, ("prediction", "score"))

    @property
    def name(self) -> str:
        """The function's name, kept apart from the built-in metrics' names."""
        name = str(getattr(self.func, "__name__", "custom"))
        if not name.isidentifier():
            return "custom"
        return f"custom_{name}" if name in DEFINITIONS else name


@dataclass(frozen=True)
class MetricCall:
    """A user's metric, in the form that the core calls."""

    metric: Metric
    y_true: Array
    classes: Array | None
    has_probabilities: bool

    def __call__(self, rows: Rows, output: Floats) -> float:
        observed = self.y_true[rows]
        if self.classes is None:
            output = output.reshape(observed.shape)
        elif self.metric.response == "prediction":
            output = self.classes[output[:, 0].astype(np.intp)]
        elif len(self.classes) == 2:
            output = output[:, 1] if self.has_probabilities else output[:, 1] - output[:, 0]
        score = np.asarray(self.metric.func(observed, output))
        if score.size != 1 or score.dtype.kind not in "biuf":
            raise TypeError(f"The metric function must return one number, not {show(score)}.")
        return float(score.item())
