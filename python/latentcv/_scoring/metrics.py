"""The table of built-in metrics: which models each suits, and how to describe it.

The core computes them, and knows each by the same name.
"""

from typing import Literal, NamedTuple


class MetricInfo(NamedTuple):
    # What it is computed from. A "diagnostic" is reported for regressors, but cannot select.
    kind: Literal[
        "regression",
        "diagnostic",
        "labels",
        "scores",
        "any_response",
        "probabilities",
        "reconstruction",
    ]
    definition: str
    label: str = ""  # in reports and plots; by default the name, with spaces
    pools_responses: bool = False  # it sums errors over responses, so their scales matter
    needs_several_rows: bool = False  # it is undefined on a fold of one row
    biased_by_loo: bool = False  # pooling leave-one-out predictions biases it


# Tables of results list the metrics in this order.
METRICS = {
    "rmse": MetricInfo(
        "regression",
        "Root of the mean squared error, over all responses, in their units.",
        label="RMSE",
        pools_responses=True,
    ),
    "mae": MetricInfo(
        "regression",
        "Mean absolute error, over all responses, in their units.",
        label="mean absolute error",
        pools_responses=True,
    ),
    "mape": MetricInfo(
        "regression",
        "Mean absolute error as a percentage of the observed value; zeros are left out.",
        label="mean absolute percentage error",
    ),
    "rpd": MetricInfo(
        "regression",
        "Standard deviation of the observed values over the RMSE; the mean over responses.",
        label="RPD",
        needs_several_rows=True,
    ),
    "pearson_r": MetricInfo(
        "regression",
        "Correlation of predicted with observed values; the mean over responses.",
        label="Pearson correlation",
        needs_several_rows=True,
        biased_by_loo=True,
    ),
    "spearman_r": MetricInfo(
        "regression",
        "Correlation of the ranks of predicted and observed values; the mean over responses.",
        label="Spearman correlation",
        needs_several_rows=True,
        biased_by_loo=True,
    ),
    "bias": MetricInfo("diagnostic", "Mean of predicted minus observed.", pools_responses=True),
    "sep": MetricInfo(
        "diagnostic",
        "Standard error of prediction: the standard deviation of the errors about the bias.",
        pools_responses=True,
    ),
    "mre": MetricInfo(
        "diagnostic",
        "Median absolute error as a percentage of the observed value; zeros are left out.",
    ),
    "accuracy": MetricInfo("labels", "Share of samples given the right class."),
    "balanced_accuracy": MetricInfo(
        "labels", "Mean over the observed classes of the share of each that is recognised."
    ),
    "lift_accuracy": MetricInfo("labels", "Accuracy over the share of the commonest class."),
    "macro_precision": MetricInfo(
        "labels",
        "Mean over the observed classes of the share of their predictions that are right; 0 for a "
        "class that is never predicted.",
    ),
    "macro_recall": MetricInfo("labels", "The same as balanced accuracy."),
    "macro_f1": MetricInfo(
        "labels",
        "Mean over the observed classes of the harmonic mean of precision and recall.",
        label="macro F1",
    ),
    "kappa": MetricInfo(
        "labels",
        "Cohen's kappa: how far accuracy is from chance agreement towards 1.",
        label="Cohen's kappa",
        needs_several_rows=True,
    ),
    "auroc": MetricInfo(
        "scores",
        "Chance that a sample of the positive class scores above one of the other; ties count "
        "half. Each fold's scores are taken less their training mean.",
        label="AUROC",
        needs_several_rows=True,
    ),
    "q2y": MetricInfo(
        "any_response",
        "One minus the held-out squared error over the squared distance of the held-out responses "
        "from the unweighted mean of their own fold's training rows. Classes count as 0/1 "
        "columns.",
        label="Q²Y",
        pools_responses=True,
    ),
    "r2y": MetricInfo(
        "any_response",
        "One minus the squared error of a model on its own training rows over their squared "
        "distance from their mean, averaged over the folds. It measures fit, not prediction.",
        label="R²Y",
        pools_responses=True,
    ),
    "log_loss": MetricInfo(
        "probabilities", "Mean of minus the log of the probability given to the observed class."
    ),
    "brier": MetricInfo(
        "probabilities",
        "Mean squared error of the probability of the positive class.",
        label="Brier score",
    ),
    "gap_rmse": MetricInfo(
        "reconstruction",
        "Mean over held-out curves of the root mean squared error on hidden blocks of points, "
        "each predicted from distant parts of its curve.",
        label="gap RMSE",
    ),
    "integrated_rmse": MetricInfo(
        "reconstruction",
        "Mean over held-out curves of the root mean squared error left after projecting the curve "
        "on the components. It falls with every added component.",
        label="integrated RMSE",
    ),
}
# If the models of a run have different defaults, the first one here that suits them all is used.
DEFAULT_PRIORITY = ("rmse", "gap_rmse", "log_loss", "balanced_accuracy", "accuracy")


def _of_kind(*kinds: str) -> tuple[str, ...]:
    return tuple(name for name, info in METRICS.items() if info.kind in kinds)


REGRESSION_METRICS = _of_kind("regression", "any_response")
REGRESSION_DIAGNOSTICS = _of_kind("diagnostic")
LABEL_METRICS = _of_kind("labels")
CLASS_METRICS = _of_kind("labels", "scores", "any_response")
PROBABILITY_METRICS = _of_kind("probabilities")
RECONSTRUCTION_METRICS = _of_kind("reconstruction")

POOLED_OVER_RESPONSES = {name for name, info in METRICS.items() if info.pools_responses}
UNDEFINED_ON_ONE_ROW = {name for name, info in METRICS.items() if info.needs_several_rows}
BIASED_BY_LEAVE_ONE_OUT = {name for name, info in METRICS.items() if info.biased_by_loo}
