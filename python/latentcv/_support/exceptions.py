"""The warning and the errors that latentcv raises beside ValueError and TypeError."""

import sys
import warnings
from types import FrameType

from .._core import BackendError, FitError

__all__ = ["BackendError", "FitError", "LatentCVWarning", "warn"]

# functools dispatches the calls in `generics`, so its frames are not the user's either.
_INTERNAL_PACKAGES = ("latentcv", "functools")


class LatentCVWarning(UserWarning):
    """The run finished, but something in it deserves a look. Results keep the text in `notes`."""


def warn(message: str, category: type[Warning] = LatentCVWarning) -> None:
    """Raise a warning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and _is_internal(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _is_internal(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _INTERNAL_PACKAGES
