"""Generic functions through which results and models reach the layers above them.

`result.report()` needs `_output`, which imports the result classes. To keep imports one-way, the
method calls the function declared here, and `_output` or `_storage` registers the implementation.
That layer is loaded by the first call that needs it.
"""

from collections.abc import Callable
from functools import singledispatch
from importlib import import_module
from typing import Any, TypeVar

from .files import FilePath

T = TypeVar("T")


def _load(generic: Callable[..., T], layer: str, item: object) -> Callable[..., T]:
    """The implementation for `item`, once `layer` has registered its own."""
    import_module(f"latentcv.{layer}")
    dispatch = generic.dispatch  # type: ignore[attr-defined]
    found: Callable[..., T] = dispatch(type(item))
    if found is dispatch(object):
        raise NotImplementedError
    return found


@singledispatch
def summary(result: object) -> str:
    """The text of `print(result)`."""
    return _load(summary, "_output", result)(result)


@singledispatch
def report(item: object) -> str:
    """The methods paragraph."""
    return _load(report, "_output", item)(item)


@singledispatch
def figure(item: object) -> Any:
    """The overview figure."""
    return _load(figure, "_output", item)(item)


@singledispatch
def html_page(result: object, path: FilePath) -> None:
    """Write a self-contained page."""
    _load(html_page, "_output", result)(result, path)


@singledispatch
def html_fragment(result: object) -> str:
    """The view that a notebook shows."""
    return _load(html_fragment, "_output", result)(result)


@singledispatch
def save(result: object, path: FilePath, *, partial: bool) -> None:
    """Write a file that `latentcv.load` reads."""
    _load(save, "_storage.archive", result)(result, path, partial=partial)
