"""What to worry about in a run. Each function gives the text of some LatentCVWarnings."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._data.arrays import row_name
from .._data.dataset import Dataset
from .._data.labels import case_notes
from .._models.registry import family_class
from .._planning.leakage import duplicate_notes, screened_core, table_notes
from .._planning.plan import ValidationPlan
from .._results.flat import CVResult
from .._results.nested import NestedCVResult
from .._results.outcome import Outcome
from .._results.settings import Configuration, Settings, metric_name
from .._results.statuses import ADVICE, DEGENERATE
from .._scoring.metrics import BIASED_BY_LEAVE_ONE_OUT, POOLED_OVER_RESPONSES
from .._support.checks import show_some
from .._support.types import Array

_DOMINANT_SHARE = 0.9
# How many times the root mean square of the other errors one must be, to be more than chance.
_WILD_ERROR = 6
_FEWEST_ERRORS = 8
_RANGED = {"n_orthogonal": 1, "gamma": 0}  # and the value below which there is little to try


def design_notes(plan: ValidationPlan) -> Iterator[str]:
    """Known before any fit."""
    data = plan.data
    yield from case_notes("y", data.classes)
    yield from case_notes("groups", data.group_names)
    if plan.scoring.name in POOLED_OVER_RESPONSES and not plan.scales_errors:
        yield from _dominance_notes(data.scored_part(), plan.scoring.name)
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


def run_notes(
    plan: ValidationPlan, result: CVResult | NestedCVResult, chosen: list[int], scheme: str | None
) -> Iterator[str]:
    """`chosen` holds the candidate that each selection took, and `scheme` that of any test."""
    settings, outcome = result.settings, result._outcome
    core = screened_core(plan.data)
    yield from table_notes(core, plan.data, plan.points)
    yield from _neighbour_notes(plan, result, scheme)
    if _is_at_baseline(result):
        yield (
            f"The held-out {metric_name(settings)}, {result.score:.4g}, is no better than the "
            f"baseline, {result.baseline:.4g}, so there is no sign that the model predicts."
        )
    yield from _error_notes(plan, result)
    yield from edge_notes(plan, result, chosen, "The chosen count")
    if not _is_at_baseline(result):
        yield from _grid_edge_notes(settings, chosen)
    yield from duplicate_notes(core, plan.data)
    yield from _leave_one_out_notes(plan, settings, outcome)
    yield from _status_notes(outcome.status)
    curves = outcome.aggregated(settings.aggregate)
    if len(settings.candidates) > 1 and not (is_scored := np.isfinite(curves).any(axis=1)).all():
        yield (
            f"{settings.metric} is undefined for every candidate in {np.sum(~is_scored)} of "
            f"{len(curves)} selections, which took the first. Use another metric or larger folds."
        )


def _is_at_baseline(result: CVResult | NestedCVResult) -> bool:
    gain = (result.score - result.baseline) * (1 if result.settings.greater_is_better else -1)
    return result.metric != "r2y" and gain <= 1e-12 * abs(result.baseline)


def _neighbour_notes(
    plan: ValidationPlan, result: CVResult | NestedCVResult, scheme: str | None
) -> Iterator[str]:
    if not plan.drift.is_present:
        return
    groups = plan.data.groups
    units = np.arange(plan.data.n_rows) if groups is None else pd.factorize(groups)[0]
    train, test = (np.unique(units[rows]) for rows in result.splits[len(result.splits) // 2])
    # Folds of consecutive rows, which are the remedy, meet their training rows only at the ends.
    is_flattered = np.mean(
        np.isin(test - 1, train) | np.isin(test + 1, train)
    ) > 0.5 and not _is_one_run(test)
    # A shift keeps neighbours together, but not across its seam, which shuffled folds notice most.
    is_p_flattered = scheme is not None and (scheme != "shift" or is_flattered)
    if effects := ["the score"] * bool(is_flattered) + ["the p-value"] * bool(is_p_flattered):
        yield (
            f"Neighbouring {'rows' if groups is None else 'groups'} are alike in both X and y, "
            f"which flatters {' and '.join(effects)}. If they are replicates, give them one label "
            "in groups. If the data drift, test on consecutive blocks with "
            f"{plan.outer.name}=KFold(5), and permute with permute='shift'."
        )
    if scheme == "shift" and plan.drift.is_trend:
        yield (
            "y changes so slowly that it amounts to a few independent values, and even shifts give "
            "too small a p-value. Remove the trend, or model the changes from one row to the next."
        )


def _is_one_run(units: Array) -> bool:
    return len(units) > 1 and bool(units[-1] - units[0] + 1 == len(units))


def _error_notes(plan: ValidationPlan, result: CVResult | NestedCVResult) -> Iterator[str]:
    """About one sample that makes most of the squared error."""
    settings = result.settings
    if settings.classes is not None or settings.metric == "r2y":
        return
    rows, predicted = result._own_predictions()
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
    if count < _FEWEST_ERRORS or not squares[worst] > (total - squares[worst]) * max(
        1, _WILD_ERROR**2 / (count - 1)
    ):
        return
    # Errors that are all rounding have no largest one to speak of.
    if total > 1e-16 * len(rows) * observed.var(axis=0).min():
        yield (
            f"One sample, {row_name(plan.data.alignment.index, worst)}, makes "
            f"{squares[worst] / total:.0%} of the held-out squared error, so the score says little "
            "of the others. Check its values."
        )


def edge_notes(
    plan: ValidationPlan, result: CVResult | NestedCVResult, chosen: list[int], subject: str
) -> Iterator[str]:
    """About the count that was chosen most often. Without a signal, any count is as good."""
    settings = result.settings
    picks = [settings.candidates[candidate] for candidate in chosen]
    votes = Counter(count for _, count in picks)
    count = max(sorted(votes), key=votes.__getitem__)
    place = next(place for place, picked in picks if picked == count)
    counts, model = settings.configurations[place].counts, plan.models[place]
    if len(counts) == 1 or _is_at_baseline(result):
        return
    most = plan.points[place].estimator._most_useful_count(plan.data)
    if "kernel" not in model and "preprocess" not in model:
        most = min(most, math.prod(settings.shape))
    if count == counts[-1] and settings.metric in ("integrated_rmse", "r2y"):
        yield (
            f"{subject}, {count}, is the largest candidate, at the edge of the range, as it almost "
            f"always is on {settings.metric}. Select on a metric of prediction instead."
        )
    elif count == counts[-1] and count < most:
        yield (
            f"{subject}, {count}, is the largest candidate: the best may lie past the edge "
            "of the range. Raise n_components or extend components."
        )
    elif count == counts[0] > 1:
        yield (
            f"{subject}, {count}, is the smallest candidate: the best may lie past the edge "
            "of the range. Add lower counts to components."
        )


def _setting(entry: Configuration, name: str) -> Any:
    unused = family_class(entry.family)._unused_parameters(entry.parameters)
    return None if name in unused else entry.parameters.get(name)


def _grid_edge_notes(settings: Settings, chosen: list[int]) -> Iterator[str]:
    """About the settings that, like a count, have a range which can stop short of the best."""
    if len(settings.configurations) < 3:
        return
    picks = [settings.configurations[settings.candidates[candidate][0]] for candidate in chosen]
    for name, floor in _RANGED.items():
        tried = {_setting(entry, name) for entry in settings.configurations} - {None}
        value, times = Counter(_setting(pick, name) for pick in picks).most_common(1)[0]
        if value is None or len(tried) < 3 or 2 * times <= len(picks):
            continue
        is_lowest = value == min(tried) and value > floor
        if is_lowest or value == max(tried):
            yield (
                f"The chosen {name}, {value:g}, is the {'smallest' if is_lowest else 'largest'} "
                "tried: the best may lie past the edge of the range. Extend it."
            )


def _leave_one_out_notes(
    plan: ValidationPlan, settings: Settings, outcome: Outcome
) -> Iterator[str]:
    if settings.metric not in BIASED_BY_LEAVE_ONE_OUT or settings.aggregate != "pooled":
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


def _status_notes(status: Array) -> Iterator[str]:
    if not status.any():
        return
    for code in np.unique(status[status > 0]):
        name, n_sets = _core.STATUSES[code], np.count_nonzero((status == code).any(axis=1))
        share = f"{n_sets} of {len(status)} training sets"
        if name in DEGENERATE:
            yield f"Degenerate folds: {share} {DEGENERATE[name]}. See audit."
        else:
            yield (
                f"Some candidates failed to fit ({name.replace('_', ' ')}) in {share}. They score "
                f"NaN and could not be chosen there; see audit. {ADVICE[name]}"
            )
