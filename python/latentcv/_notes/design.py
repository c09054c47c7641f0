"""Warnings about the inputs and the metric, which are known before any fit."""

from collections.abc import Iterator

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import case_notes
from .._models.calibration import _units_differ_in_classes, calibration_notes
from .._models.fpca_regression import FPCAClassifier
from .._planning.plan import ValidationPlan
from .._scoring.metrics import POOLED_OVER_RESPONSES
from .._support.checks import show_some

_DOMINANT_SHARE = 0.9


def design_notes(plan: ValidationPlan) -> Iterator[str]:
    """Warn of similar labels, a dominant response, a class that cannot be tested, or the metric."""
    data = plan.data
    yield from case_notes("y", data.classes)
    yield from case_notes("groups", data.group_names)
    yield from dict.fromkeys(
        note for point in plan.points for note in point.estimator._input_notes(data.X)
    )
    if plan.scoring.name in POOLED_OVER_RESPONSES and not plan.scales_errors:
        yield from _dominance_notes(data.scored_part(), plan.scoring.name)
    if any(point.estimator._is_calibrated() for point in plan.points):
        yield from calibration_notes(data, leaves_one_out=plan.outer.leaves_one_out)
    elif plan.outer.leaves_one_out and any(
        isinstance(point.estimator, FPCAClassifier) for point in plan.points
    ):
        yield from _class_share_notes(data)
    if data.labels is not None and data.classes is not None:
        if data.groups is None:
            alone = np.bincount(data.labels) == 1
        else:
            home = np.empty(len(data.classes), dtype=np.int32)
            home[data.labels] = data.groups
            alone = np.bincount(data.labels, data.groups != home[data.labels]) == 0
        if alone.any():
            member = "one member" if data.groups is None else "members in one group"
            yield (
                f"Class {show_some(data.classes[alone])} has only {member}. No model has seen the "
                "class when it is held out, so it always counts as an error."
            )
    if (
        plan.scoring.name == "integrated_rmse"
        and sum(len(point.counts) for point in plan.points) > 1
    ):
        yield (
            "integrated_rmse projects each held-out curve on the components, so it falls with "
            "every added component and favours the largest count. Select on metric='gap_rmse', "
            "which predicts held-out points."
        )


def _class_share_notes(data: Dataset) -> Iterator[str]:
    if _units_differ_in_classes(data):
        unit = "curve" if data.groups is None else "group"
        yield (
            f"Leaving out one {unit} moves the class shares away from it, so the accuracy of "
            "FPCAClassifier can fall well below chance if the signal is weak. Use stratified "
            "folds, or compare the log loss with its baseline."
        )


def _dominance_notes(data: Dataset, metric: str) -> Iterator[str]:
    if data.y is None or data.response_rank < 2:
        return
    variances = data.y.var(axis=0)
    order = np.argsort(-variances, kind="stable")[: np.count_nonzero(np.ptp(data.y, axis=0))]
    if len(order) < 2:
        return
    shares = variances[order].cumsum() / variances.sum()
    count = int(np.argmax(shares >= _DOMINANT_SHARE)) + 1
    if 2 * count <= len(order):
        names = order[:count] if data.response_names is None else data.response_names[order[:count]]
        yield (
            f"Of the {len(variances)} responses, {show_some(names)} "
            f"{'hold' if count > 1 else 'holds'} {shares[count - 1]:.0%} of the variance, and so "
            f"the model and the pooled {metric} say little of the others. See each one's own "
            "score, or give the model scale_y=True."
        )
