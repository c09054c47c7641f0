"""Brings the records of an earlier file format up to the present one, with the same numbers."""

import math
from typing import Any

import numpy as np

from .._results.predictions import cross_count
from .step_text import read_step_text


def upgrade(file_format: int, name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Upgrade the fields of one record. Any records nested in it are upgraded already."""
    if file_format == 1 and name in _FROM_FORMAT_1:
        _FROM_FORMAT_1[name](fields)
    return fields


def _fitted(fields: dict[str, Any]) -> None:
    model, state = fields["model"], fields["state"]
    if "y_mean" in state:
        state["y_scale"] = np.ones_like(state["y_mean"])
    if "q_residuals" in state:
        state["separate_limits"] = np.ones((1, 1))
    if "kernel" in model:
        state["gamma"] = np.array([[model["gamma"] or 1 / math.prod(fields["shape"])]])


def _configuration(fields: dict[str, Any]) -> None:
    fields["family"] = fields["name"]
    fields["steps"] = tuple(part for text in fields["steps"] for part in read_step_text(text))
    parameters = fields["parameters"]
    if "gamma" in parameters and parameters["gamma"] is None:
        parameters["gamma"] = "1 / variables"  # what None meant, for the methods paragraph


def _nested_result(fields: dict[str, Any]) -> None:
    settings, arrays = fields["settings"], fields["arrays"]
    if settings.classes is not None:
        votes = cross_count(
            arrays["rows"], arrays["labels"], (settings.n_rows, len(settings.classes))
        )
        # Tied votes went to the earliest class.
        arrays["voted"] = np.where(votes.any(axis=1), votes.argmax(axis=1), -1).astype(np.int32)


_FROM_FORMAT_1 = {
    "Fitted": _fitted,
    "Configuration": _configuration,
    "NestedCVResult": _nested_result,
}
