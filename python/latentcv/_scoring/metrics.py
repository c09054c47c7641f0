"""The metrics' names and meanings, users' own metrics, and scoring of given predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .. import _core
from .._data.alignment import Alignment
from .._data.arrays import column_names
from .._data.labels import encode
from .._data.names import check_same_columns
from .._data.numbers import as_finite, as_numbers
from .._support.checks import check_choice, check_flag, check_real, show, show_some
from .._support.types import Array, Floats

REGRESSION_METRICS = ("rmse", "mae", "mape", "rpd", "pearson_r", "spearman_r", "q2y", "r2y")
LABEL_METRICS = (
    "accuracy",
    "balanced_accuracy",
    "lift_accuracy",
    "macro_precision",
    "macro_recall",
    "macro_f1",
    "kappa",
)
CLASS_METRICS = (*LABEL_METRICS, "auroc", "q2y", "r2y")
PROBABILITY_METRICS = ("log_loss", "brier")
# Reported beside the regression metrics, but never used to select.
REGRESSION_DIAGNOSTICS = ("bias", "sep", "mre")

DEFINITIONS = {
    "rmse": "Root of the mean squared error, over all responses, in their units.",
    "mae": "Mean absolute error, over all responses, in their units.",
    "mape": "Mean absolute error as a percentage of the observed value; zeros are left out.",
    "mre": "Median absolute error as a percentage of the observed value; zeros are left out.",
    "bias": "Mean of predicted minus observed.",
    "sep": "Standard error of prediction: the standard deviation of the errors about the bias.",
    "rpd": "Standard deviation of the observed values over the RMSE; the mean over responses.",
    "pearson_r": "Correlation of predicted with observed values; the mean over responses.",
    "spearman_r": "Correlation of the ranks of predicted and observed values; the mean over "
    "responses.",
    "q2y": "One minus the held-out squared error over the squared distance of the held-out "
    "responses from the unweighted mean of their own fold's training rows. Classes count as 0/1 "
    "columns.",
    "r2y": "One minus the squared error of a model on its own training rows over their squared "
    "distance from their mean, averaged over the folds. It measures fit, not prediction.",
    "accuracy": "Share of samples given the right class.",
    "balanced_accuracy": "Mean over the observed classes of the share of each that is recognised.",
    "lift_accuracy": "Accuracy over the share of the commonest class.",
    "macro_precision": "Mean over the observed classes of the share of their predictions that "
    "are right; 0 for a class that is never predicted.",
    "macro_recall": "The same as balanced accuracy.",
    "macro_f1": "Mean over the observed classes of the harmonic mean of precision and recall.",
    "kappa": "Cohen's kappa: how far accuracy is from chance agreement towards 1.",
    "auroc": "Chance that a sample of the positive class scores above one of the other; ties count "
    "half. Each fold's scores are taken less their training mean.",
    "log_loss": "Mean of minus the log of the probability given to the observed class.",
    "brier": "Mean squared error of the probability of the positive class.",
    "integrated_rmse": "Mean over held-out curves of the root mean squared error left after "
    "projecting the curve on the components. It falls with every added component.",
    "gap_rmse": "Mean over held-out curves of the root mean squared error on hidden blocks of "
    "points, each predicted from distant parts of its curve.",
}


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


def evaluate(y_true: Any, y_pred: Any, *, task: str, y_score: Any = None) -> dict[str, float]:
    """Score predictions that you already have, such as those of a separate test set.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,), or (n, responses) for regression
    task : {"regression", "classification"}
    y_score : array-like of shape (n, classes), optional
        Class scores in sorted class order; for two classes the second one's score alone will do.
        They add "auroc" for two classes, and "log_loss" and "brier" if they are probabilities.

    Returns
    -------
    dict
        Metric names and values. "r2y" is taken about the mean of `y_true`. There is no "q2y",
        which needs each fold's training mean.
    """
    if check_choice("task", task, ("regression", "classification")) == "classification":
        return _evaluate_classes(y_true, y_pred, y_score)
    if y_score is not None:
        raise ValueError("y_score holds class scores. Leave it out for task='regression'.")
    observed, predicted = as_finite("y_true", y_true), as_finite("y_pred", y_pred)
    rows = _check_pair(y_true, observed, y_pred, predicted)
    if observed.ndim == 2 and observed.shape[1] > 1:
        _check_responses(column_names(y_true), column_names(y_pred))
    names = [name for name in REGRESSION_METRICS + REGRESSION_DIAGNOSTICS if name != "q2y"]
    values = _core.evaluate(
        names, y=observed.reshape(rows.n_rows, -1), values=predicted.reshape(rows.n_rows, -1)
    )
    return dict(zip(names, values, strict=True))


def _check_responses(observed: Array | None, predicted: Array | None) -> None:
    """Predictions may be named otherwise, but a name that both have must be in the same place."""
    if (
        observed is not None
        and predicted is not None
        and set(map(str, observed)) & set(map(str, predicted))
    ):
        try:
            check_same_columns("y_pred", observed, predicted)
        except ValueError:
            raise ValueError(
                f"y_true has the columns {show_some(observed)}, but y_pred {show_some(predicted)}. "
                "Pass y_pred[y_true.columns]."
            ) from None


def _check_pair(y_true: Any, observed: Array, y_pred: Any, predicted: Array) -> Alignment:
    if not observed.size or (len(observed), observed.size) != (len(predicted), predicted.size):
        raise ValueError(
            f"y_true has shape {observed.shape} and y_pred {predicted.shape}. "
            "They must match and hold at least one sample."
        )
    rows = Alignment(y_true, len(observed), "y_true")
    rows.check("y_pred", y_pred, predicted)
    return rows


def _evaluate_classes(y_true: Any, y_pred: Any, y_score: Any) -> dict[str, float]:
    observed, seen = encode("y_true", y_true)
    predicted, named = encode("y_pred", y_pred)
    rows = _check_pair(y_true, observed, y_pred, predicted)
    if (seen.dtype.kind in "biuf") != (named.dtype.kind in "biuf"):
        raise ValueError(
            f"y_true holds labels such as {show(seen[0])}, but y_pred such as {show(named[0])}. "
            "Give both in the same form."
        )
    codes, classes = encode("y_true and y_pred", np.concatenate([seen, named]))
    names: list[str] = list(LABEL_METRICS)
    scores = None if y_score is None else _class_scores(y_score, rows, classes)
    if scores is not None and scores.shape[1] == 2:
        names.append("auroc")
        if len(classes) == 2 and scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1):
            names += PROBABILITY_METRICS
    else:
        scores = None
    values = _core.evaluate(
        names,
        labels=codes[observed],
        n_classes=max(len(classes), 2),
        predicted=codes[len(seen) + predicted],
        scores=scores,
    )
    return dict(zip(names, values, strict=True))


def _class_scores(y_score: Any, rows: Alignment, classes: Array) -> Floats:
    scores, n_classes = rows.table("y_score", y_score), len(classes)
    if (columns := column_names(y_score)) is not None:
        given = [str(column).removeprefix("score_") for column in columns]
        wanted = [str(label) for label in classes.tolist()]
        is_misplaced = given != wanted if len(given) > 1 else given == wanted[:1] != ["0"]
        if is_misplaced and set(given) <= set(wanted):
            raise ValueError(
                f"y_score has the columns {show_some(columns)}, but must follow the sorted "
                f"classes, {show_some(classes)}. Select its columns in that order."
            )
    if scores.shape[1] == 1:
        is_probability = scores.min() >= 0 and scores.max() <= 1
        scores = np.hstack([1 - scores if is_probability else np.zeros_like(scores), scores])
    if scores.shape[1] < n_classes:
        raise ValueError(
            f"y_score has shape {np.shape(y_score)}, but there are {n_classes} classes. "
            "Give one column for each."
        )
    return scores


def p_value(null: Any, observed: float, *, tail: str) -> float:
    """Share of shuffled runs that score at least as well as the real one.

    The value is (1 + b) / (1 + B), where b counts ties too (within 1.5e-8, relative), so 999
    shuffles cannot give less than 0.001. B counts the finite null scores; with none, it is NaN.

    Parameters
    ----------
    null : array-like of shape (draws,)
    observed : float
    tail : {"upper", "lower"}
        Use "lower" for a loss.
    """
    upper = check_choice("tail", tail, ("upper", "lower")) == "upper"
    scores = as_numbers("null", null).astype(np.float64)
    if scores.ndim != 1:
        raise ValueError(f"null must hold one score per draw, but has shape {scores.shape}.")
    return _core.p_value(scores[np.isfinite(scores)], check_real("observed", observed), upper)
