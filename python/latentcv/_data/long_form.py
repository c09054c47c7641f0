"""Turns a table with one row per observation into an array of curves."""

from collections.abc import Hashable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .. import _core
from .._support.checks import show, show_some
from .._support.types import Floats, Rows
from .arrays import is_frame, row_name
from .numbers import as_numbers

# Beyond this many cells, an array must be at least `_LEAST_SHARE` full to be worth its memory.
_MANY_CELLS = 50_000_000
_LEAST_SHARE = 0.25
# Times that are closer than this share of their range differ only by rounding.
_SAME_TIME = 1e-9


def to_curves(table: Any, *, curve: Any, time: Any, values: Any, grid: Any = None) -> Any:
    """Arrange long-form rows as curves on the union of their times, with NaN where one has none.

    Parameters
    ----------
    table : DataFrame, or a dict of columns
    curve : column name, or a list of them
        What tells the curves apart, such as "patient" or ["participant", "trial"].
    time : column name
        Numbers, durations or dates. Numbers that differ only by rounding error are one time.
    values : column name, or a list of them
        A list gives one channel for each.
    grid : array-like, optional
        The times to use in place of the union. For new curves, pass the training array's times,
        as `X[time]` gives them.

    Returns
    -------
    xarray.DataArray of shape (curves, times), or (curves, times, channels) for a list of `values`
        Curves and times are sorted, as `table.groupby(curve)` sorts them, and are its coordinates.

    Examples
    --------
    >>> visits = {"patient": ["b", "a", "a"], "month": [3, 0, 6], "count": [5.0, 7.0, 6.0]}
    >>> to_curves(visits, curve="patient", time="month", values="count").to_numpy()
    array([[ 7., nan,  6.],
           [nan,  5., nan]])
    """
    import xarray as xr  # too slow for `import latentcv`

    keys = list(curve) if isinstance(curve, list | pd.Index) else [curve]
    has_channels = isinstance(values, list | pd.Index)
    channels = list(values) if has_channels else [values]
    frame = _read_columns(table, {"curve": keys, "time": [time], "values": channels})
    numbers = as_numbers("values", frame[channels])
    # By the columns themselves, since pandas refuses a name that the index has too.
    by_curve = frame.groupby([frame[key] for key in keys], sort=True, observed=True)
    rows, names = np.asarray(by_curve.ngroup(), np.int64), by_curve.size().index
    points, times = _place_in_time(frame[time], rows, grid)
    _check_size(len(names), len(times), len(frame), len(channels), time)

    cells = rows * len(times) + points
    array = np.full((len(names), len(times), len(channels)), np.nan)
    for column, channel in zip(numbers.T, array.reshape(-1, len(channels)).T, strict=True):
        is_given = ~np.isnan(column)
        given = slice(None) if is_given.all() else is_given
        channel[cells[given]] = column[given]
        if np.count_nonzero(~np.isnan(channel)) < np.count_nonzero(is_given):
            _refuse_repeats(frame, keys, time, np.flatnonzero(is_given), cells[given])
    _refuse_empty(array, names, channels)

    taken: list[str] = []
    levels, along = [_new_name(key, taken) for key in keys], _new_name(time, taken)
    first = levels[0] if len(keys) == 1 else _new_name("curve", taken)
    coordinates = xr.Coordinates({along: times.to_numpy()}).assign(
        xr.Coordinates.from_pandas_multiindex(names.set_names(levels), first)
        if isinstance(names, pd.MultiIndex)
        else {first: names.to_numpy()}
    )
    if not has_channels:
        return xr.DataArray(array[..., 0], coordinates, (first, along), name=values)
    last = _new_name("channel", taken)
    labels = pd.Index(channels, tupleize_cols=False).to_numpy()
    return xr.DataArray(array, coordinates.assign({last: labels}), (first, along, last))


def _new_name(wanted: Any, taken: list[str]) -> str:
    """Adds a name to `taken`, with underscores at its end if it is there already."""
    name = str(wanted)
    while name in taken:
        name += "_"
    taken.append(name)
    return name


def _read_columns(table: Any, wanted: dict[str, list[Any]]) -> pd.DataFrame:
    if type(table).__name__ == "LazyFrame":
        raise TypeError("table is a LazyFrame, which holds no values yet. Pass table.collect().")
    if not is_frame(table) and not isinstance(table, dict):
        raise TypeError(
            f"table must be a DataFrame with one row per observation, but is {show(table)}."
        )
    present = list(table.columns if is_frame(table) else table)
    listed = [name for names in wanted.values() for name in names]
    for argument, names in wanted.items():
        if not names:
            raise ValueError(f"{argument} is empty. Name at least one column.")
        for name in names:
            if not isinstance(name, Hashable):
                raise TypeError(
                    f"{argument} takes the name of a column, but got a {type(name).__name__}. The "
                    f"table has {show_some(present)}."
                )
            if present.count(name) != 1:
                found = "is repeated in" if name in present else "is not a column of"
                advice = f" For several, pass {show(list(name))}." if type(name) is tuple else ""
                if isinstance(table, pd.DataFrame) and name in table.index.names:
                    advice = " It is in the index, so pass table.reset_index()."
                raise ValueError(
                    f"{argument}={show(name)} {found} the table, which has {show_some(present)}."
                    + advice
                )
            if listed.count(name) > 1:
                raise ValueError(
                    f"The column {show(name)} is named twice among curve, time and values. Give "
                    "each a column of its own."
                )
    frame = table[listed] if isinstance(table, pd.DataFrame) else _as_frame(table, listed)
    if frame.empty:
        raise ValueError("table has no rows.")
    for name in (*wanted["curve"], *wanted["time"]):
        if (is_missing := frame[name].isna().to_numpy()).any():
            raise ValueError(
                f"The column {show(name)} is missing in {_row(frame, is_missing.argmax())}, so its "
                "values have no place. Drop such rows, as table.dropna(subset=...) does."
            )
    return frame


def _as_frame(table: Any, names: list[Any]) -> pd.DataFrame:
    # NumPy would turn a list's 1 and "1" into one label, and its NaN into the label "nan".
    columns = {
        name: pd.Series(own if isinstance(own := table[name], list | tuple) else np.asanyarray(own))
        for name in names
    }
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{show(name)} has {len(own)}" for name, own in columns.items())
        raise ValueError(f"The columns of table need one value for each row, but {lengths}.")
    return pd.DataFrame(columns)


def _place_in_time(
    column: "pd.Series[Any]", curves: Rows, grid: Any
) -> tuple[Rows, "pd.Index[Any]"]:
    """Each row's position among the times, and those times."""
    own = _as_times("time", column.to_numpy())
    if grid is None:
        return _union(own, curves)
    if np.ndim(grid) != 1 or len(grid) == 0 or pd.isna(np.asarray(grid)).any():
        raise ValueError(f"grid must list the times, with none missing, but is {show(grid)}.")
    times = _as_times("grid", np.asarray(grid))
    if not (times.is_unique and times.is_monotonic_increasing):
        raise ValueError(f"grid must increase strictly, but is {show_some(times)}. Sort it.")
    points = times.get_indexer(own)
    if points.min() < 0 and own.dtype.kind == "f" and times.dtype.kind in "iuf":
        tolerance = _SAME_TIME * float(times[-1] - times[0])
        if np.float32 in (own.dtype, times.dtype):
            tolerance += float(np.finfo(np.float32).eps / 2 * np.abs(times).max())
        points = times.astype(float).get_indexer(own.astype(float), "nearest", tolerance=tolerance)
    if points.min() < 0:
        raise ValueError(
            f"The time {show(own[int(points.argmin())])} is not on the grid "
            f"({show_some(times)}). Round the times as those of the grid were, or drop that row."
        )
    return points, times


def _union(own: "pd.Index[Any]", curves: Rows) -> tuple[Rows, "pd.Index[Any]"]:
    points, unique = own.factorize(sort=True)
    times: pd.Index[Any] = pd.Index(unique)
    if times.dtype.kind != "f":
        return points, times
    is_new = np.r_[True, np.diff(times) > _SAME_TIME * (times[-1] - times[0])]
    if is_new.all():
        return points, times
    merged = (np.cumsum(is_new) - 1)[points]
    # A curve that has two such times shows that they are meant, as on a logarithmic grid.
    before, after = (len(pd.unique(curves * len(times) + at)) for at in (points, merged))
    return (merged, times[is_new]) if before == after else (points, times)


def _as_times(name: str, values: Any) -> "pd.Index[Any]":
    times: pd.Index[Any] = pd.Index(values, copy=False).infer_objects()
    if times.inferred_type == "date":
        times = pd.DatetimeIndex(times)
    elif isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if times.dtype.kind not in "iufmM":
        raise ValueError(
            f"{name} must hold numbers, durations or dates, but holds {show_some(times.unique())}. "
            "Convert it with pandas.to_numeric or pandas.to_datetime."
        )
    if times.dtype.kind == "f" and np.isinf(times).any():
        raise ValueError(f"{name} holds infinity. Correct that value, or drop its row.")
    return times


def _check_size(n_curves: int, n_times: int, n_rows: int, n_channels: int, time: Any) -> None:
    cells = n_curves * n_times
    if cells * n_channels > _MANY_CELLS and n_rows < _LEAST_SHARE * cells:
        raise _core.TooLargeError(
            f"The {n_curves:,} curves have {n_times:,} distinct times between them, so their array "
            f"would take {8e-9 * cells * n_channels:.1f} GB and be nearly empty. Round the column "
            f"{show(time)} to a coarser step, and count it from the start of each curve."
        )


def _refuse_repeats(
    frame: pd.DataFrame, keys: list[Any], time: Any, rows: Rows, cells: Rows
) -> NoReturn:
    row = rows[pd.Index(cells).duplicated().argmax()]
    which = ", ".join(f"{key}={show(frame[key].iloc[row])}" for key in keys)
    raise ValueError(
        f"The curve with {which} has more than one value at {time}="
        f"{show(frame[time].iloc[row])}, as in {_row(frame, row)}. Average them, as "
        f"table.groupby({[*keys, time]!r}, as_index=False).mean(numeric_only=True) does, or "
        "add to curve the column that tells them apart."
    )


def _refuse_empty(array: Floats, names: "pd.Index[Any]", channels: list[Any]) -> None:
    empty = np.flatnonzero(np.isnan(array).all(axis=(1, 2)))
    if len(empty):
        raise ValueError(
            f"The curve {show_some(names[empty])} has no value of {show_some(channels)}. Drop "
            f"its rows, as table.dropna(subset={channels!r}, how='all') does."
        )


def _row(frame: pd.DataFrame, position: Any) -> str:
    return row_name(frame.index, int(position))
