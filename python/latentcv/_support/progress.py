"""One progress bar over the stages of a call."""

import sys
import time
from collections.abc import Callable
from typing import Any, Self

from .checks import show

_DELAY_SECONDS = 2.0
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Work is counted in any unit; `total` is that of all the stages together."""

    def __init__(self, progress: Any, title: str, total: float) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(
                "progress must be None, True, False or a function of the share done, "
                f"but is {show(progress)}."
            )
        self._choice, self._title, self._total = progress, title, total
        self._allotted = 0.0
        self._show_from = time.monotonic() + (_DELAY_SECONDS if progress is None else 0)
        self._bar: Any = None

    def stage(self, work: float) -> Callable[[float], None] | None:
        """The function to call with the share of the next stage that is done."""
        start = self._allotted
        self._allotted += work
        if self._choice is False:
            return None
        return lambda share: self._report(min((start + share * work) / self._total, 1.0))

    def _report(self, share: float) -> None:
        if callable(self._choice):
            self._choice(share)
        elif self._bar is not None:
            self._bar.update(share - self._bar.n)
        elif time.monotonic() >= self._show_from and (self._choice or _is_watched()):
            from tqdm.auto import tqdm  # slow to import, and most runs end without a bar

            keep = bool(self._choice)
            self._bar = tqdm(
                desc=self._title, total=1, initial=share, bar_format=_FORMAT, leave=keep
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None and self._choice:
            self._report(1.0)
        if self._bar is not None:
            self._bar.close()
