"""Checks of single arguments. Each returns the value as a plain Python object."""

import math
import reprlib
import secrets
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

import numpy as np

from .. import _core

_Choice = TypeVar("_Choice")
_LARGEST_COUNT = 2**31 - 1


def show(value: object) -> str:
    """A short rendering of a user's value for a message."""
    if isinstance(value, np.generic):
        value = value.item()
    return repr(value) if isinstance(value, str) else reprlib.repr(value)


def show_some(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, and how many more there are."""
    items = list(values)
    text = ", ".join(show(item) for item in items[:limit])
    return text if len(items) <= limit else f"{text} and {len(items) - limit} more"


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def check_choice(name: str, value: Any, choices: Collection[_Choice], other: str = "") -> _Choice:
    """Return the matching choice. `other` names a further accepted form, for the message."""
    if value is None or isinstance(value, str):
        for choice in choices:
            if choice == value:
                return choice
    options = ", ".join(map(repr, choices)) + (f", or {other}" if other else "")
    raise ValueError(f"{name}={show(value)} is not known. Use one of {options}.")


def check_count(name: str, value: Any, minimum: int = 1, maximum: int = _LARGEST_COUNT) -> int:
    if not is_integer(value):
        error = ValueError if isinstance(value, float) else TypeError
        raise error(f"{name} must be a whole number, but is {show(value)}.")
    if not minimum <= value <= maximum:
        bound = f"at least {minimum}" if value < minimum else f"at most {maximum}"
        raise ValueError(f"{name} must be {bound}, but is {value}.")
    return int(value)


def check_real(name: str, value: Any, minimum: float = -math.inf, *, strict: bool = False) -> float:
    """A finite number that is at least `minimum`, or above it if `strict`."""
    if not (is_integer(value) or isinstance(value, float | np.floating)):
        raise TypeError(f"{name} must be a number, but is {show(value)}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, but is {value}.")
    if value < minimum or (strict and value == minimum):
        bound = "above" if strict else "at least"
        raise ValueError(f"{name} must be {bound} {minimum:g}, but is {value}.")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, but is {show(value)}.")
    return bool(value)


def check_seed(random_state: Any) -> int:
    """The integer seed. None and NumPy generators give a fresh one, which the result records."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    return check_count("random_state", random_state, 0, 2**64 - 1)


def thread_count(n_threads: Any = None) -> int:
    if n_threads is None:
        return _core.max_threads()
    return check_count("n_threads", n_threads)
