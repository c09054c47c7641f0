"""Cross-validation as plain loops of `oracle.refit`, scored by scikit-learn and SciPy."""

import warnings
from dataclasses import dataclass

import numpy as np
from oracle import refit
from scipy import stats
from sklearn import metrics

LOSSES = ("rmse", "mae", "mape")


@dataclass
class HeldOut:
    """One candidate's predictions for the test rows of one fold, or of several joined."""

    rows: np.ndarray
    y_true: np.ndarray
    y_pred: np.ndarray
    y_score: np.ndarray  # the predicted responses or class indicators
    centred_score: np.ndarray  # less the fit's training mean
    residuals: np.ndarray  # of the responses or class indicators
    deviations: np.ndarray  # of the same, from their unweighted training means
    is_scored: np.ndarray  # False for a row of weight 0


def join(folds, every_row=False):
    """The rows that are scored, unless `every_row`."""
    held = HeldOut(*map(np.concatenate, zip(*(vars(fold).values() for fold in folds), strict=True)))
    return held if every_row else HeldOut(*(field[held.is_scored] for field in vars(held).values()))


def by_response(function):
    def mean(held):
        columns = (np.atleast_2d(y.T) for y in (held.y_true, held.y_pred))
        return np.mean([function(y, predicted) for y, predicted in zip(*columns, strict=True)])

    return mean


def macro(function):
    return lambda held: function(
        held.y_true, held.y_pred, labels=np.unique(held.y_true), average="macro", zero_division=0
    )


def accuracy(held):
    return np.mean(held.y_true == held.y_pred)


def balanced_accuracy(held):
    with warnings.catch_warnings(action="ignore"):  # about classes that a fold lacks
        return metrics.balanced_accuracy_score(held.y_true, held.y_pred)


def q2y(held):
    return 1 - np.sum(held.residuals**2) / np.sum(held.deviations**2)


REGRESSION_METRICS = {
    "rmse": lambda held: np.sqrt(np.mean(held.residuals**2)),
    "mae": lambda held: metrics.mean_absolute_error(held.y_true, held.y_pred),
    "mape": lambda held: 100 * metrics.mean_absolute_percentage_error(held.y_true, held.y_pred),
    "rpd": by_response(lambda y, p: y.std(ddof=1) / metrics.root_mean_squared_error(y, p)),
    "pearson_r": by_response(lambda y, p: stats.pearsonr(y, p).statistic),
    "spearman_r": by_response(lambda y, p: stats.spearmanr(y, p).statistic),
    "q2y": q2y,
}
CLASS_METRICS = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "lift_accuracy": lambda held: (
        accuracy(held) / (np.bincount(held.y_true).max() / len(held.rows))
    ),
    "macro_precision": macro(metrics.precision_score),
    "macro_recall": macro(metrics.recall_score),
    "macro_f1": macro(metrics.f1_score),
    "kappa": lambda held: metrics.cohen_kappa_score(held.y_true, held.y_pred),
    "auroc": lambda held: metrics.roc_auc_score(held.y_true, held.centred_score @ [-1, 1]),
    "q2y": q2y,
}
METRICS = REGRESSION_METRICS | CLASS_METRICS


def predict_split(models, X, y, train, test, sample_weight=None, y_extra=None):
    """A `HeldOut` for each candidate: the models in turn, each with all its counts."""
    candidates = []
    is_scored = np.ones(len(y), dtype=bool) if sample_weight is None else sample_weight > 0
    counted = train[is_scored[train]]
    for model in models if isinstance(models, list) else [models]:
        n_classes = y.max() + 1 if type(model).__name__.endswith("Classifier") else None
        fit = refit(
            model,
            X[train],
            y[train],
            X[test],
            weights=None if sample_weight is None else sample_weight[train],
            y_extra=None if y_extra is None else y_extra[train],
            n_classes=n_classes,
        )
        Y = np.eye(n_classes)[y] if n_classes else y.reshape(len(y), -1)
        origin = fit.y_mean * getattr(model, "center_y", True)
        Y, mean = Y[test], Y[counted].mean(axis=0)
        for a, values in enumerate(fit.values):
            y_pred = fit.labels[a] if n_classes else values.reshape(y[test].shape)
            candidates.append(
                HeldOut(
                    test,
                    y[test],
                    y_pred,
                    values,
                    values - origin,
                    values - Y,
                    Y - mean,
                    is_scored[test],
                )
            )
    return candidates


def cross_validate(models, X, y, splits, **rows):
    """For each candidate, its `HeldOut` in each fold."""
    folds = [predict_split(models, X, y, train, test, **rows) for train, test in splits]
    return list(zip(*folds, strict=True))


def in_row_order(folds, field):
    """A field of folds that test each row once."""
    held = join(folds, every_row=True)
    return getattr(held, field)[np.argsort(held.rows)]


def summarise(folds, metric, aggregate="pooled"):
    """One candidate's aggregate, its standard error, and its fold scores."""
    function = METRICS[metric]
    scores = np.array([function(join([fold])) for fold in folds])
    if aggregate == "mean":
        return scores.mean(), stats.sem(scores), scores
    left_out = [function(join(folds[:i] + folds[i + 1 :])) for i in range(len(folds))]
    return function(join(folds)), np.sqrt((len(folds) - 1) * np.var(left_out)), scores


def first_best(scores, metric, slack=0.0):
    gains = -np.asarray(scores) if metric in LOSSES else np.asarray(scores)
    return np.flatnonzero(gains >= gains.max() - slack - 1e-12 * abs(gains.max()))[0]


def choose(candidates, metric, aggregate="pooled", rule="best"):
    """The index of the chosen candidate. The last two rules suppose one model."""
    if (rule, aggregate) == ("best", "pooled"):
        return first_best([METRICS[metric](join(folds)) for folds in candidates], metric)
    summaries = [summarise(folds, metric, aggregate) for folds in candidates]
    values, errors, scores = map(np.array, zip(*summaries, strict=True))
    if rule == "median":
        return int(np.median([first_best(fold, metric) for fold in scores.T]))
    best = first_best(values, metric)
    return first_best(values, metric, slack=errors[best]) if rule == "one_se" else best


def nested(models, X, y, folds, metric, aggregate="pooled", rule="best", **rows):
    """Each outer fold's choice and `HeldOut`. `folds` holds (train, test, inner splits)."""
    choices, held = [], []
    for train, test, inner in folds:
        candidates = cross_validate(models, X, y, inner, **rows)
        choices.append(choose(candidates, metric, aggregate, rule))
        held.append(predict_split(models, X, y, train, test, **rows)[choices[-1]])
    return np.array(choices), held


def label_splits(labels, rows=None):
    """Leave each label out in turn, among `rows` or all rows."""
    rows = np.arange(len(labels)) if rows is None else rows
    labels = np.asarray(labels)[rows]
    return [(rows[labels != label], rows[labels == label]) for label in np.unique(labels)]


def folds_of(result):
    """The folds that a nested result says it used, in the form that `nested` takes."""
    pairs = zip(result.splits, result.inner, strict=True)
    return [(train, test, list(inner.splits)) for (train, test), inner in pairs]
