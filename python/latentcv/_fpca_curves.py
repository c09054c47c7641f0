"""Curves on a grid: the checks of their shape, and the filling of their gaps."""

import math
from typing import Any

from . import _core
from ._arrays import as_finite, is_pandas, is_xarray
from ._checks import check_real
from ._inputs import read_predictors
from ._types import Floats


def read_grid(grid: Any) -> Floats:
    """The core checks that it increases."""
    times = as_finite("grid", grid, "Give times as numbers, such as seconds from the start.")
    if times.ndim != 1:
        raise ValueError(f"grid must hold one time per point, but has shape {times.shape}.")
    return times


def check_curve_shape(shape: tuple[int, ...], grid: Any) -> None:
    if len(shape) > 2:
        raise ValueError(
            f"Each sample of X has shape {shape}, but a curve has shape (points,) or (points, "
            "channels). Merge the last axes with X.reshape(len(X), X.shape[1], -1)."
        )
    if grid is not None and (size := len(read_grid(grid))) != shape[0]:
        raise ValueError(
            f"grid has {size} times, but each curve of X has {shape[0]} points (shape {shape}). "
            "Give one time per point, with X as (curves, points) or (curves, points, channels)."
        )


def fill_gaps(X: Any, grid: Any = None, max_gap: float | None = None) -> Any:
    """Replace NaN by linear interpolation, and by the nearest value at the ends of a curve.

    Each channel of each curve is filled from its own values alone, so doing this before
    cross-validation leaks nothing.

    Parameters
    ----------
    X : array-like of shape (curves, points) or (curves, points, channels)
    grid : array-like of shape (points,), optional
        Strictly increasing times. By default 0, 1, 2, ...
    max_gap : float, optional
        Longer gaps stay NaN, whole. A gap's length is the time between the observed points on
        either side, or at an end between the observed point and the end of the grid.

    Returns
    -------
    ndarray, or a DataFrame or DataArray like X
        A float64 copy.

    Raises
    ------
    ValueError
        At infinity, and without `max_gap` at a curve that has no observed value.

    Examples
    --------
    >>> nan = float("nan")
    >>> fill_gaps([[nan, 1, nan, 4]], grid=[0, 1, 2, 4])
    array([[1., 1., 2., 4.]])
    """
    curves = read_predictors(X)
    check_curve_shape(curves.shape, grid)
    limit = math.inf if max_gap is None else check_real("max_gap", max_gap, 0)
    times = [] if grid is None else read_grid(grid).tolist()
    assert curves.table is not None
    filled = _core.fill_gaps(curves.table, curves.shape, times, limit).reshape(-1, *curves.shape)
    if is_pandas(X):
        return type(X)(filled, index=X.index, columns=X.columns)
    return X.copy(data=filled) if is_xarray(X) else filled
