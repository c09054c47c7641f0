"""What to worry about in a run. Each function gives the text of some LatentCVWarnings."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _core
from ._checks import show_some
from ._inputs import scannable
from ._job import Job
from ._permutation import PermutationTest
from ._result import INNER
from ._settings import Configuration, Settings
from ._types import Array

_BIASED_BY_LEAVE_ONE_OUT = ("auroc", "pearson_r", "spearman_r")
_RANGED = {"n_orthogonal": 1, "gamma": 0}  # and the value below which there is little to try
_DEGENERATE = {
    "no_components": "gave no component (X or y is constant there) and predict their mean or "
    "commonest class",
    "one_class": "hold a single class and predict it",
    "missing_class": "lack a class, whose test rows then count as errors",
    "not_converged": "gave mode weights that did not converge (raise max_iter or tol)",
}
_WAYS_OUT = {
    "separated": "Use penalty='firth', or fewer components.",
    "diverged": "Use penalty='firth', or fewer components.",
    "rank_deficient": "Use fewer components, or drop covariates that are constant or redundant.",
    "single_class": "Use stratified folds.",
    "hidden_window": "Use fewer components, more gap_blocks or a smaller gap_buffer.",
}


def design_notes(job: Job) -> Iterator[str]:
    """Known before any fit."""
    data = job.data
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
    if job.scoring.name == "integrated_rmse" and sum(len(r.counts) for r in job.recipes) > 1:
        yield (
            "integrated_rmse projects each held-out curve on the components, so it falls with "
            "every added component and favours the largest count. Select on metric='gap_rmse', "
            "which predicts held-out points."
        )


def run_notes(
    job: Job, settings: Settings, arrays: Mapping[str, Array], chosen: list[int]
) -> Iterator[str]:
    """`chosen` holds the candidate that each selection took."""
    yield from edge_notes(job, settings, chosen, "The chosen count")
    yield from _grid_edge_notes(settings, chosen)
    yield from _duplicate_notes(job)
    yield from _leave_one_out_notes(job, settings, arrays)
    yield from _status_notes(arrays["status"])
    curves = arrays[settings.aggregate]
    if len(settings.candidates) > 1 and not (is_scored := np.isfinite(curves).any(axis=1)).all():
        yield (
            f"{settings.metric} is undefined for every candidate in {np.sum(~is_scored)} of "
            f"{len(curves)} selections, which took the first. Use another metric or larger folds."
        )


def edge_notes(job: Job, settings: Settings, chosen: list[int], subject: str) -> Iterator[str]:
    """About the count that was chosen most often."""
    picks = [settings.candidates[candidate] for candidate in chosen]
    votes = Counter(count for _, count in picks)
    count = max(sorted(votes), key=votes.__getitem__)
    place = next(place for place, picked in picks if picked == count)
    counts, model = settings.configurations[place].counts, job.models[place]
    if len(counts) == 1:
        return
    is_linear = "kernel" not in model and "preprocess" not in model
    if count == counts[-1] and settings.metric in ("integrated_rmse", "r2y"):
        yield (
            f"{subject}, {count}, is the largest candidate, at the edge of the range, as it almost "
            f"always is on {settings.metric}. Select on a metric that predicts held-out values."
        )
    elif count == counts[-1] and not (is_linear and count >= math.prod(settings.shape)):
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
    return None if entry.parameters.get("kernel") == "linear" else entry.parameters.get(name)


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


def _duplicate_notes(job: Job) -> Iterator[str]:
    data = job.data
    if data.groups is not None:
        return
    core = data.core if data.reads_table else scannable(data.X)
    if core is not None and len(pairs := core.duplicates()):
        yield (
            f"X has {len(pairs)} duplicate row{'s' * (len(pairs) > 1)} (row {pairs[0, 0]} repeats "
            f"row {pairs[0, 1]}). Copies may fall on both sides of a split and flatter the score. "
            "Drop them, or give copies the same label in groups."
        )


def _leave_one_out_notes(
    job: Job, settings: Settings, arrays: Mapping[str, Array]
) -> Iterator[str]:
    if settings.metric not in _BIASED_BY_LEAVE_ONE_OUT or settings.aggregate != "pooled":
        return
    is_inner = arrays["splits"][:, INNER] >= 0
    n_test, n_outer = arrays["n_test"], np.count_nonzero(~is_inner)
    outer_is_loo = n_outer == job.data.n_units and n_test[~is_inner].sum() == settings.n_rows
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
        if name in _DEGENERATE:
            yield f"Degenerate folds: {share} {_DEGENERATE[name]}. See audit."
        else:
            yield (
                f"Some candidates failed to fit ({name.replace('_', ' ')}) in {share}. They score "
                f"NaN and could not be chosen there; see audit. {_WAYS_OUT[name]}"
            )


def permutation_notes(test: PermutationTest) -> Iterator[str]:
    if test.n_failed:
        yield (
            f"{test.n_failed} of {test.n_requested} permutations failed and are left out of the "
            f"p-value. The first was {test.errors[0]}"
        )
    if not math.isfinite(test.observed):
        yield "The observed score is undefined, so there is no p-value. Use another metric."
