"""Renders counts, lists and arbitrary values as text."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

_MAX_LISTED = 12
_PLAIN = (str, int, float, bool, type(None))


def plain(value: Any) -> Any:
    """The value as numbers, text, None, lists and dicts. Any other object becomes a description."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if hasattr(value, "__name__"):
        return f"{'class' if isinstance(value, type) else 'function'} {value.__name__}"
    text = re.sub(r" at 0x\w+>", ">", " ".join(repr(value).split()))  # the same in every run
    return re.sub(r"\barray\(\[[^()]*(\([^()]*\)[^()]*)?\)", "a given array", text)


def value_text(value: Any, other: Callable[[Any], str] = str) -> str:
    """A plain value for a reader, without quotes. `other` renders anything that is not plain."""
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, list):
        return f"[{', '.join(value_text(item, other) for item in value)}]"
    if isinstance(value, dict):
        pairs = (f"{key}: {value_text(item, other)}" for key, item in value.items())
        return f"({', '.join(pairs)})"
    return str(value) if isinstance(value, _PLAIN) else other(value)


def label_text(label: Any) -> str:
    """The name of a row, whose parts are joined if its index has several levels."""
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(items: Iterable[Any], conjunction: str = "and") -> str:
    """The items as in "a, b and c", with a count in place of a long tail."""
    texts = [str(item) for item in items]
    if len(texts) > _MAX_LISTED:
        texts[_MAX_LISTED - 1 :] = [f"{len(texts) - _MAX_LISTED + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))
