"""Which variable of X each column stands for, once a pipeline's steps have run."""

import copy
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ._arrays import column_names, is_numbered, is_pandas
from ._numbers import as_numbers
from ._types import Array, Floats

_PROBED_COLUMNS = 8


class Made(NamedTuple):
    """A variable that a step made."""

    name: Hashable


# A variable of X is known by its place in a flattened sample.
Variable: TypeAlias = int | Made


def trace(
    steps: Sequence[Any], own_names: Array | None, width: int, rows: Any = None
) -> list[Variable]:
    """The variables that fitted `steps` put out, given X's column names and flattened width.

    A step that names nothing is judged by what it does to `rows`, a few samples of X. Without
    those, the list is empty after such a step.
    """
    variables: list[Variable] = list(range(width))
    for step in steps:
        output = None if rows is None else step.transform(copy.deepcopy(rows))
        found = _by_name(step, variables, own_names, rows, output)
        if found is None and rows is None:
            return []
        variables, rows = found or _by_value(step, variables, rows, output), output
    return variables


def labels_of(variables: Sequence[Variable], own_names: Array | None) -> Array:
    def label(variable: Variable) -> Any:
        if isinstance(variable, Made):
            return variable.name
        return variable if own_names is None else own_names[variable]

    return np.fromiter(map(label, variables), dtype=object)


def _by_name(
    step: Any, variables: list[Variable], own_names: Array | None, rows: Any, output: Any
) -> list[Variable] | None:
    names = labels_of(variables, own_names).tolist()
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        names = [
            v.name if isinstance(v, Made) and isinstance(v.name, str) else f"x{v}"
            for v in variables
        ]
    inputs = list(getattr(step, "feature_names_in_", names))
    if len(inputs) != len(variables):
        return None
    seen, put_out = column_names(rows), column_names(output)
    known = dict(zip(inputs, variables, strict=True))
    if put_out is not None and not is_numbered(put_out):
        if seen is not None and pd.Index(seen, tupleize_cols=False).equals(
            pd.Index(put_out, tupleize_cols=False)
        ):
            return variables
        if not hasattr(step, "feature_names_in_"):
            # scikit-learn numbers the columns of a table whose names it cannot use.
            known = {f"x{place}": variable for place, variable in enumerate(variables)}
        known |= {} if seen is None else dict(zip(seen, variables, strict=True))
    else:
        try:
            put_out = step.get_feature_names_out(inputs)
        except (AttributeError, TypeError, ValueError):  # it, or a step inside it, names nothing
            return None
        if output is not None and len(put_out) != math.prod(output.shape[1:]):
            return None
    return [known.get(name, Made(name)) for name in put_out.tolist()]


def _flat(table: Any) -> Floats | None:
    """Columns of text are NaN. None if the table is sparse."""
    if hasattr(table, "toarray"):
        return None
    try:
        return as_numbers("X", table).astype(np.float64).reshape(len(table), -1)
    except (TypeError, ValueError):
        cells = pd.DataFrame(np.asarray(table, dtype=object).reshape(len(table), -1))
        return np.asarray(cells.apply(pd.to_numeric, errors="coerce"), dtype=np.float64)


def _by_value(step: Any, variables: list[Variable], rows: Any, output: Any) -> list[Variable]:
    before, after = _flat(rows), _flat(output)
    width = math.prod(output.shape[1:])
    if before is not None and after is not None:
        sources = _sources(before, after)
        if None not in sources and len(set(sources)) == width:
            return [variables[source] for source in sources if source is not None]
        if width == len(variables) and _keeps_positions(step, rows, before, after):
            return variables
    return [Made(f"output{place}") for place in range(width)]


def _sources(before: Floats, after: Floats) -> list[int | None]:
    """For each output, the input that it copies, or that orders the rows in the same way.

    That follows a variable through selection, reordering, scaling and logarithms.
    """

    def keys(table: Array) -> list[bytes]:
        return [column.tobytes() for column in np.ascontiguousarray(table.T)]

    sources: list[int | None] = [None] * after.shape[1]
    for summarise in (np.asarray, lambda table: np.argsort(table, axis=0, kind="stable")):
        inputs, outputs = keys(summarise(before)), keys(summarise(after))
        places: dict[bytes, list[int]] = {}
        for place, key in enumerate(inputs):
            places.setdefault(key, []).append(place)
        for place, key in enumerate(outputs):
            matches = places.get(key, [])
            if len(matches) > 1 and len(inputs) == len(outputs) and inputs[place] == key:
                matches = [place]
            is_certain = len(matches) == 1 or (len(matches) > 1 and summarise is np.asarray)
            if sources[place] is None and is_certain:
                sources[place] = matches.pop(0) if summarise is np.asarray else matches[0]
    return sources


def _keeps_positions(step: Any, rows: Any, before: Floats, after: Floats) -> bool:
    """Whether a change to a column shows most at or near it, as under SNV or a derivative."""
    width = before.shape[1]
    for column in np.unique(
        np.linspace(0, width - 1, _PROBED_COLUMNS + 2)[1:-1].round().astype(int)
    ):
        changed = before.copy()
        changed[:, column] += 1e-3 * (
            np.abs(before[:, column]) + np.abs(np.nan_to_num(before[:, column])).max()
        )
        probe: Any = changed.reshape(rows.shape)
        if column_names(rows) is not None and not hasattr(rows, "dims"):
            names = rows.columns
            probe = (
                pd.DataFrame(probe, rows.index, names)
                if is_pandas(rows)
                else type(rows)(probe, names, orient="row")
            )
        elif hasattr(rows, "dims"):
            probe = rows.copy(data=probe)
        moved = _flat(step.transform(probe))
        if moved is None or moved.shape != after.shape:
            return False
        effect = np.nansum((moved - after) ** 2, axis=0)
        if effect.any() and abs(int(effect.argmax()) - column) > width // 5:
            return False
    return True
