"""The warning and the errors that latentcv raises beside ValueError and TypeError."""

import os
import sys
import warnings

from ._core import BackendError, FitError

__all__ = ["BackendError", "FitError", "LatentCVWarning", "warn"]

_PACKAGE = os.path.dirname(__file__) + os.sep


class LatentCVWarning(UserWarning):
    """The run finished, but something in it deserves a look. Results keep the text in `notes`."""


def warn(message: str, category: type[Warning] = LatentCVWarning) -> None:
    """Raise a warning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
