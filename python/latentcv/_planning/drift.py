"""Detects whether neighbouring samples are alike in both y and X, as with replicates or drift.

Shuffled folds then test on near copies of training samples, and permutation p-values are too small.
The criterion is a > 0.2 and a * b > 0.2, where a is the lag-1 autocorrelation of y, and b that of
the standardised X after y is regressed out. The units are rows, or group means in order of
appearance.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.dataset import Dataset
from .._support.types import Array, Floats, Rows

_THRESHOLD = 0.2
_MIN_UNITS = 8
# n units with autocorrelation a are worth n (1 - a) / (1 + a) independent ones.
_MIN_INDEPENDENT = 7
# Larger tables are subsampled, to bound the time.
_MAX_ROWS, _RUNS, _MAX_COLUMNS = 4096, 64, 256


class Drift(NamedTuple):
    is_present: bool = False
    is_trend: bool = False  # y varies so slowly that even circular shifts are a poor null


def measure_drift(data: Dataset, strata: Array | None = None) -> Drift:
    """With `strata`, only the variation within them counts."""
    response = data.y if data.labels is None else data.labels
    if response is None or data.X.table is None or data.n_units < _MIN_UNITS:
        return Drift()
    rows, units = _sampled_units(data)
    if units is None and data.response_rank == 1:
        # Fast path: most data show no autocorrelation in y.
        column = response.ravel()[rows]
        if not _lag_correlation(column - column.sum() / len(column)) > _THRESHOLD:
            return Drift()
    levels = None if strata is None else np.unique(strata[rows], return_inverse=True)[1]

    def within(table: Floats) -> Floats:
        return table if levels is None else table - _unit_means(table, levels)[levels]

    y = within(_responses(data, rows))
    if units is not None:
        total = np.var(y, axis=0).sum()
        y = _unit_means(y, units)
        if len(y) < _MIN_UNITS or np.var(y, axis=0).sum() <= total / 2:
            return Drift()  # y varies mostly within groups, so their order is irrelevant
    design = _standardised(y) if data.classes is None else y - y.mean(axis=0)
    y_lag = _lag_correlation(design)
    if not y_lag > _THRESHOLD or _is_sorted(y, by_class=data.classes is not None):
        return Drift()
    x = within(_predictors(data, rows))
    x_lag = _residual_correlation(x if units is None else _unit_means(x, units), design)
    independent = data.n_units * (1 - y_lag) / (1 + y_lag)
    return Drift(y_lag * x_lag > _THRESHOLD, independent < _MIN_INDEPENDENT)


def drift_advice(data: Dataset, argument: str) -> str:
    """The ways out for neighbours that are alike. `argument` is the name of the outer folds."""
    blocks = "KFold(5)"
    if data.groups is not None:  # KFold would divide some groups
        blocks = f"pandas.factorize(groups)[0] * 5 // {data.n_units}"
    return (
        "If they are replicates, give them one label in groups. If the data drift, test on "
        f"consecutive blocks with {argument}={blocks}, and permute with permute='shift'."
    )


def drifts_within_groups(data: Dataset) -> bool:
    """Whether rows drift about their own group's mean, as in a subject's time course."""
    if data.groups is None or data.X.table is None:
        return False
    rows = np.argsort(data.groups, kind="stable")[_runs(data.n_rows)]
    units = np.unique(data.groups[rows], return_inverse=True)[1]
    y = _responses(data, rows)
    design = _standardised(y - _unit_means(y, units)[units])
    y_lag = _lag_correlation(design)
    parts = np.split(y, np.flatnonzero(np.diff(units)) + 1)
    if not y_lag > _THRESHOLD or all(
        _is_sorted(part, by_class=data.classes is not None) or not np.ptp(part, axis=0).any()
        for part in parts
    ):
        return False
    x = _predictors(data, rows)
    return y_lag * _residual_correlation(x - _unit_means(x, units)[units], design) > _THRESHOLD


def _responses(data: Dataset, rows: Rows) -> Floats:
    """The responses or 0/1 class columns of `rows`, thinned if there are very many."""
    if data.labels is not None and data.classes is not None:
        codes = _spread_out(len(data.classes), _MAX_COLUMNS)
        return np.asarray(data.labels[rows, None] == codes, dtype=np.float64)
    assert data.y is not None
    y = data.y.reshape(data.n_rows, -1)
    return y[rows][:, _spread_out(y.shape[1], _MAX_COLUMNS // 4)]


def _predictors(data: Dataset, rows: Rows) -> Floats:
    """Some columns of X, standardised, with 0 where a value is missing."""
    X = data.X.table
    assert X is not None
    columns = np.unravel_index(_spread_out(math.prod(X.shape[1:]), _MAX_COLUMNS), X.shape[1:])
    x = X[(rows[:, None], *columns)].astype(np.float64)
    present = np.isfinite(x)
    means = np.where(present, x, 0).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    return _standardised(np.where(present, x, means))


def _residual_correlation(x: Floats, design: Floats) -> float:
    x = _standardised(x)
    residuals = x - design @ np.linalg.lstsq(design, x, rcond=None)[0]
    # Where y explains all of X, as in noise-free data, only rounding is left.
    has_residuals = np.square(residuals).sum() > 1e-16 * np.square(x).sum()
    return _lag_correlation(residuals) if has_residuals else 0.0


def _sampled_units(data: Dataset) -> tuple[Rows, Rows | None]:
    """Rows, and with groups the unit of each, numbered in order of appearance."""
    rows = np.arange(data.n_rows) if data.scored is None else np.flatnonzero(data.scored)
    if data.groups is None:
        return rows[_runs(len(rows))], None
    units = pd.factorize(data.groups[rows])[0]
    kept = np.flatnonzero(np.isin(units, _runs(units.max() + 1)))
    kept = kept[_spread_out(len(kept), 4 * _MAX_ROWS)]
    return rows[kept], np.unique(units[kept], return_inverse=True)[1]


def _runs(size: int) -> Rows:
    """The positions 0 to size - 1, or if there are very many, evenly spaced runs of them."""
    if size <= _MAX_ROWS:
        return np.arange(size)
    length = _MAX_ROWS // _RUNS
    positions: Rows = (np.arange(_RUNS)[:, None] * (size // _RUNS) + np.arange(length)).ravel()
    return positions


def _spread_out(size: int, most: int) -> Rows:
    return np.arange(size) if size <= most else np.arange(most) * size // most


def _unit_means(table: Array, units: Rows) -> Floats:
    means: Floats = pd.DataFrame(table).groupby(units).mean().to_numpy()
    return means


def _standardised(table: Array) -> Floats:
    centred = table - table[0]  # so that a constant column is exactly zero
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)
    centred -= centred.sum(axis=0) / len(table)
    scaled: Floats = centred / np.maximum(np.sqrt(np.square(centred).sum(axis=0)), 1e-300)
    return scaled


def _lag_correlation(centred: Floats) -> float:
    total = float(np.vdot(centred, centred))
    return float(np.vdot(centred[1:], centred[:-1])) / total if total else 0.0


def _is_sorted(y: Array, *, by_class: bool) -> bool:
    """Whether the rows are sorted by y, in which case their order is not that of measurement."""
    steps = np.diff(y, axis=0)
    if by_class:
        return bool(((steps > 0).sum(axis=0) + (y[0] > 0) <= 1).all())
    return bool((((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)).any())
