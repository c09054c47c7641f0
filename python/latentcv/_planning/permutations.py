"""Chooses what a permutation test exchanges, and checks that this can change the response."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import gammaln

from .._data.dataset import Dataset
from .._support.checks import check_choice
from .._support.types import Array
from .drift import drift_advice, drifts_within_groups
from .plan import ValidationPlan

Unit: TypeAlias = Literal["rows", "blocks", "groups", "within_groups"]
Scheme: TypeAlias = Unit | Literal["shift"]
_SHUFFLES: tuple[Unit, ...] = ("rows", "blocks", "groups", "within_groups")
_FEW_ARRANGEMENTS = 100
_MUCH_LEFT_IN_PLACE = 0.4  # a share of the response's variation


@dataclass(frozen=True)
class PermutationPlan:
    """How the permutation test shuffles the response, with any warnings about that."""

    scheme: Scheme
    unit: Unit  # what the core moves; the scheme itself, unless that is a shift
    class_frequencies_preserved: bool | None
    notes: tuple[str, ...]
    within: tuple[str, ...] | None  # the names of any `permute_within` columns
    n_strata: int


def check_scheme(permute: Any) -> Scheme | None:
    return None if permute is None else check_choice("permute", permute, (*_SHUFFLES, "shift"))


def plan_permutations(scheme: Scheme | None, plan: ValidationPlan) -> PermutationPlan:
    data = plan.data.scored_part()  # rows of weight 0 are not permuted
    if data.y is None and data.labels is None:
        raise ValueError(
            "n_permutations needs a y to shuffle against X, and this model predicts none."
        )
    if plan.is_multilevel:
        if scheme not in (None, "within_groups"):
            raise ValueError(
                f"permute={scheme!r} does not suit multilevel=True, which compares the rows of "
                "each subject: its p-value would not be valid. Use permute='within_groups'."
            )
        scheme = "within_groups"
    loops = [plan.outer] if plan.inner is None else [plan.outer, plan.inner]
    if scheme is None and plan.null_drift.is_present:
        raise ValueError(
            f"Neighbouring {'rows' if data.groups is None else 'groups'} are alike in both X and "
            "y, so shuffling them would give too small a p-value. "
            f"{drift_advice(plan.data, 'outer')} If they are independent, pass "
            f"permute={default_scheme(data)!r}."
        )
    if scheme is None and data.groups is None and any(folds.is_explicit for folds in loops):
        raise ValueError(
            "Your own folds may keep subjects together, and shuffling rows would then give too "
            "small a p-value. Pass groups, or permute='rows' if the rows are independent."
        )
    response = _response_codes(data)
    scheme = scheme or default_scheme(data)
    _check_strata(scheme, response, data)
    unit = _shifted_unit(data) if scheme == "shift" else scheme
    if scheme != "shift" and (obstacle := _obstacle(scheme, data)):
        raise ValueError(f"permute={scheme!r} {obstacle}. {_alternative(response, data)}")
    count = _count_shifts if scheme == "shift" else _count_arrangements
    arrangements = count(unit, response, data)
    asked = f"permute={scheme!r}" + ("" if data.within is None else " with this permute_within")
    if arrangements == 1:
        raise ValueError(
            f"{asked} cannot change the response in this design, so every draw would "
            f"repeat the observed run. {_alternative(response, data)}"
        )
    notes = []
    if arrangements < _FEW_ARRANGEMENTS:
        notes.append(
            f"{asked} allows only {arrangements} distinct arrangements of the response, "
            f"so the p-value cannot fall much below 1/{arrangements}, however many are drawn."
        )
    if scheme == "blocks":
        notes += _weak_block_notes(data)
    keeps_frequencies = unit != "groups" or not _sizes_differ(data)
    return PermutationPlan(
        scheme,
        unit,
        None if data.labels is None else keeps_frequencies,
        tuple(notes),
        plan.within,
        len(np.unique(_strata(data))),
    )


def _strata(data: Dataset) -> Array:
    return np.zeros(data.n_rows, dtype=np.int32) if data.within is None else data.within


def _check_strata(scheme: Scheme, response: Array, data: Dataset) -> None:
    if data.within is None:
        return
    if scheme == "shift":
        raise ValueError(
            "permute='shift' moves the response across the levels of permute_within. Leave one of "
            "them out, or test each level's series in a call of its own."
        )
    if len(_cell_sizes(data.within, response)) == len(np.unique(data.within)):
        raise ValueError(
            "No stratum of permute_within has two different responses, so these data cannot tell "
            "the response from the confounder. Use fewer or coarser columns."
        )


def _shifted_unit(data: Dataset) -> Unit:
    """What a shift moves: whole groups where possible, so that their rows stay together."""
    if data.groups is None:
        return "rows"
    if not _sizes_differ(data):
        return "blocks"
    return "rows" if _varies_within_groups(data) else "groups"


def _count_shifts(unit: Unit, response: Array, data: Dataset) -> int:
    """The number of distinct circular shifts of the response, which is its period."""
    if unit != "rows":
        assert data.groups is not None
        order = np.argsort(pd.factorize(data.groups)[0], kind="stable")
        firsts = np.flatnonzero(np.diff(data.groups[order], prepend=-1))
        response = (
            response[order].reshape(data.n_units, -1)
            if unit == "blocks"
            else response[order][firsts]
        )
    size = len(response)
    periods = np.flatnonzero(size % np.arange(1, size + 1) == 0) + 1
    return next(
        int(step) for step in periods if np.array_equal(response, np.roll(response, step, axis=0))
    )


def _weak_block_notes(data: Dataset) -> Iterator[str]:
    """Warn if swapping groups of equal size, row for row, leaves much of the response unchanged."""
    groups = data.groups
    assert groups is not None
    sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
    positions = np.empty(data.n_rows, dtype=np.int64)
    positions[order] = np.arange(data.n_rows) - (sizes.cumsum() - sizes).repeat(sizes)
    slots = np.unique(sizes[groups] * data.n_rows + positions, return_inverse=True)[1]
    by_blocks, by_groups = _share_left(slots, data), _share_left(groups, data)
    if data.within is not None:
        # No scheme moves the variation between the strata, so only the rest counts.
        fixed = _share_left(_crossed(data.within, 0 * groups), data)
        slots = _crossed(_block_kinds(data)[groups], positions)
        by_blocks, by_groups = (
            (_share_left(cells, data) - fixed) / (1 - fixed)
            for cells in (slots, _crossed(groups, data.within))
        )
    if by_blocks > _MUCH_LEFT_IN_PLACE and by_blocks > by_groups:
        yield (
            f"permute='blocks' leaves {by_blocks:.0%} of the response's variation in place, since "
            "groups of equal size are few or list their responses in much the same order. The "
            "test has little power. If the rows of a group are exchangeable, as in a paired "
            "design, use permute='within_groups'."
        )


def _share_left(cells: Array, data: Dataset) -> float:
    """The mean correlation of the response with itself after a shuffle within each cell."""
    ones, rows, sizes = np.ones(data.n_rows), np.arange(data.n_rows), np.bincount(cells)
    if data.y is None:
        assert data.labels is not None
        sums = csr_array((ones, (cells, data.labels)))  # (cells, classes) counts
        total, grand = data.n_rows, np.square(np.bincount(data.labels)).sum() / data.n_rows
    else:
        y = (data.y - data.y.mean(axis=0)).reshape(data.n_rows, -1)
        y /= np.abs(y).max()
        sums, total, grand = csr_array((ones, (cells, rows))) @ y, np.square(y).sum(), 0
    return float(((sums * sums).sum(axis=1) @ (1 / sizes) - grand) / (total - grand))


def _response_codes(data: Dataset) -> Array:
    """An (n,) code that is equal for rows with equal responses."""
    if data.y is None:
        assert data.labels is not None
        return data.labels
    axis = None if data.y.ndim == 1 else 0
    return np.unique(data.y, axis=axis, return_inverse=True)[1].ravel()


def _sizes_differ(data: Dataset) -> bool:
    return data.groups is not None and bool(np.ptp(np.bincount(data.groups)))


def default_scheme(data: Dataset) -> Unit:
    if data.groups is None:
        return "rows"
    if _sizes_differ(data) and not _varies_within_groups(data):
        return "groups"
    is_within = _varies_within_groups(data) == "y" and _share_left(data.groups, data) < 0.5 - 1e-9
    if is_within and not drifts_within_groups(data):
        return "within_groups"  # most of the response's variation is within groups
    if data.labels is not None and data.classes is not None:
        n_classes = len(data.classes)
        if len(_cell_sizes(data.groups, data.labels)) == data.n_units * n_classes:
            return "within_groups"
    return "blocks"


def _varies_within_groups(data: Dataset) -> str | None:
    """The name of the first argument that goes with y and varies in a group, or None."""
    assert data.groups is not None
    member = np.empty(data.n_units, dtype=np.intp)
    member[data.groups] = np.arange(data.n_rows)
    for name, array in (
        ("y", data.labels if data.y is None else data.y),
        ("sample_weight", data.weights),
        ("y_extra", data.y_extra),
        ("covariates", data.covariates),
        ("stratify", data.strata),
        ("permute_within", data.within),
    ):
        if isinstance(array, np.ndarray) and (array != array[member[data.groups]]).any():
            return name
    return None


def _obstacle(scheme: Unit, data: Dataset) -> str | None:
    if data.groups is None:
        return None if scheme == "rows" else "needs groups"
    if scheme == "rows":
        return "treats the rows of a group as independent, which makes p-values too small"
    if scheme == "groups" and (name := _varies_within_groups(data)):
        return f"needs {name} to be constant in each group, but it varies within some"
    return None


def _alternative(response: Array, data: Dataset) -> str:
    usable = [
        f"permute={scheme!r}"
        for scheme in _SHUFFLES
        if not _obstacle(scheme, data) and _count_arrangements(scheme, response, data) > 1
    ]
    return f"Use {' or '.join(usable)}." if usable else "No scheme can change this response."


def _cell_sizes(groups: Array, response: Array) -> Array:
    cells = groups.astype(np.int64) * (int(response.max()) + 1) + response
    return np.unique(cells, return_counts=True)[1]


def _crossed(first: Array, second: Array) -> Array:
    """A code from 0 for each pair of codes that occurs."""
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    return np.unique(pairs, return_inverse=True)[1]


def _block_kinds(data: Dataset, *columns: Array) -> Array:
    """For each group, a code that it shares with those of its size, strata and `columns`."""
    assert data.groups is not None
    order, sizes = np.argsort(data.groups, kind="stable"), np.bincount(data.groups)
    table = np.column_stack([_strata(data), *columns])[order]
    row_sizes, kinds, n_kinds = sizes.repeat(sizes), np.empty(data.n_units, dtype=np.int64), 0
    for size in np.unique(sizes):
        blocks = table[row_sizes == size].reshape(-1, size * table.shape[1])
        distinct, codes = np.unique(blocks, axis=0, return_inverse=True)
        kinds[sizes == size] = n_kinds + codes.ravel()
        n_kinds += len(distinct)
    return kinds


def _count_arrangements(scheme: Unit, response: Array, data: Dataset) -> int:
    """The number of distinct responses that the scheme can give, capped at exp(20)."""
    # Units are exchanged within their cell, and those with equal responses give the same order.
    groups, cells = data.groups, _strata(data)
    if groups is not None and scheme == "within_groups":
        cells = _crossed(groups, cells)
    elif groups is not None and scheme == "groups":
        members = np.unique(groups, return_index=True)[1]
        cells, response = cells[members], response[members]
    elif groups is not None:
        cells, response = _block_kinds(data), _block_kinds(data, response)
    orders, ties = (
        gammaln(sizes + 1).sum() for sizes in (np.bincount(cells), _cell_sizes(cells, response))
    )
    return round(math.exp(min(orders - ties, 20)))
