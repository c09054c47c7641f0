"""Warnings that a run's score is at the baseline, biased, or dominated by one sample."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._data.arrays import row_name
from .._planning.drift import drift_advice
from .._planning.plan import ValidationPlan
from .._results.flat import CVResult
from .._results.nested import NestedCVResult
from .._results.outcome import Outcome
from .._results.settings import Settings
from .._scoring.metrics import metrics_with
from .._support.types import Array

# An error is an outlier if it exceeds this multiple of the other errors' root mean square.
_OUTLIER_RATIO = 6
_MIN_ERRORS = 8


def is_at_baseline(result: CVResult | NestedCVResult) -> bool:
    gain = (result.score - result.baseline) * (1 if result.settings.greater_is_better else -1)
    return result.metric != "r2y" and gain <= 1e-12 * abs(result.baseline)


def has_alike_neighbours(plan: ValidationPlan, result: CVResult | NestedCVResult) -> bool:
    """Whether most test units lie next to a similar one that trains, which flatters the score."""
    if not plan.drift.is_present:
        return False
    groups = plan.data.groups
    units = np.arange(plan.data.n_rows) if groups is None else pd.factorize(groups)[0]
    train, test = (np.unique(units[rows]) for rows in result.splits[len(result.splits) // 2])
    # A fold of consecutive rows is safe, since only its ends have training neighbours.
    has_training_neighbour = np.isin(test - 1, train) | np.isin(test + 1, train)
    return bool(has_training_neighbour.mean() > 0.5) and not _is_one_run(test)


def neighbour_notes(
    plan: ValidationPlan, result: CVResult | NestedCVResult, scheme: str | None
) -> Iterator[str]:
    """Warn if similar neighbouring samples bias the score or the p-value."""
    if not plan.drift.is_present:
        return
    groups, biases_score = plan.data.groups, has_alike_neighbours(plan, result)
    # A circular shift breaks the order only where it wraps, which matters with shuffled folds.
    biases_p_value = (
        scheme is not None and plan.null_drift.is_present and (scheme != "shift" or biases_score)
    )
    effects = ["the score"] if biases_score else []
    if biases_p_value:
        effects.append("the p-value")
    if effects:
        yield (
            f"Neighbouring {'rows' if groups is None else 'groups'} are alike in both X and y, "
            f"which flatters {' and '.join(effects)}. {drift_advice(plan.data, plan.outer.name)}"
        )
    if scheme == "shift" and plan.drift.is_trend:
        yield (
            "y changes so slowly that it amounts to a few independent values, and even shifts give "
            "too small a p-value. Remove the trend, or model the changes from one row to the next."
        )


def _is_one_run(units: Array) -> bool:
    return len(units) > 1 and bool(units[-1] - units[0] + 1 == len(units))


def error_notes(plan: ValidationPlan, result: CVResult | NestedCVResult) -> Iterator[str]:
    """Warn if one sample makes most of the squared error."""
    settings = result.settings
    if settings.classes is not None or settings.metric == "r2y":
        return
    rows, predicted = result._held_out_values()
    if settings.scored is not None:
        rows, predicted = rows[settings.scored[rows]], predicted[settings.scored[rows]]
    observed = (
        0 * predicted if settings.y is None else settings.y.reshape(settings.n_rows, -1)[rows]
    )
    errors = predicted - observed
    if settings.scales_errors:
        spreads = observed.std(axis=0)
        errors = errors[:, spreads > 0] / spreads[spreads > 0]
    squares = np.bincount(rows, np.einsum("ij,ij->i", errors, errors), settings.n_rows)
    worst, total, count = int(squares.argmax()), squares.sum(), np.count_nonzero(squares)
    if count < _MIN_ERRORS:
        return
    limit = (total - squares[worst]) * max(1, _OUTLIER_RATIO**2 / (count - 1))
    # The second test skips a perfect fit, whose errors are only rounding.
    if squares[worst] > limit and total > 1e-16 * len(rows) * observed.var(axis=0).min():
        yield (
            f"One sample, {row_name(plan.data.alignment.index, worst)}, makes "
            f"{squares[worst] / total:.0%} of the held-out squared error, so the score says little "
            "of the others. Check its values."
        )


def leave_one_out_notes(
    plan: ValidationPlan, settings: Settings, outcome: Outcome
) -> Iterator[str]:
    if settings.metric not in metrics_with("leave_one_out_bias") or settings.aggregate != "pooled":
        return
    is_inner = outcome.splits.inner >= 0
    n_test, n_outer = outcome.n_test, np.count_nonzero(~is_inner)
    outer_is_loo = n_outer == plan.data.n_units and n_test[~is_inner].sum() == settings.n_rows
    inner_is_loo = settings.inner is not None and (
        settings.inner.kind == "leave-one-out" or n_test[is_inner].max() == 1
    )
    if (outer_is_loo and settings.repeats == 1) or inner_is_loo:
        yield (
            f"Pooled {settings.metric} is biased low under leave-one-out: leaving a sample out "
            "moves the training mean away from it. Use k-fold cross-validation with 5 or 10 folds."
        )
