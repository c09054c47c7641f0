"""Generic functions through which results and models reach the layers above them.

`result.report()` needs `_output`, which imports the result classes. To keep imports one-way, the
method calls the function declared here, and `_output` or `_storage` registers the implementation.
That layer is loaded by the first call that needs it.
"""

from collections.abc import Callable
from functools import singledispatch
from importlib import import_module
from typing import Any, Generic, ParamSpec, TypeVar

from .files import FilePath

P = ParamSpec("P")
T = TypeVar("T")


class _Generic(Generic[P, T]):
    """Calls the implementation that `module` registers for the type of the first argument."""

    def __init__(self, declaration: Callable[P, T], module: str) -> None:
        self._module = module
        self._dispatch = singledispatch(declaration)
        self.register = self._dispatch.register

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        # This also waits while another thread is still registering them.
        import_module(self._module)
        return self._dispatch(*args, **kwargs)


def _in_output(declaration: Callable[P, T]) -> _Generic[P, T]:
    return _Generic(declaration, "latentcv._output")


def _in_storage(declaration: Callable[P, T]) -> _Generic[P, T]:
    return _Generic(declaration, "latentcv._storage.archive")


@_in_output
def summary(result: object) -> str:
    """The text of `print(result)`."""
    raise NotImplementedError


@_in_output
def report(item: object) -> str:
    """The methods paragraph."""
    raise NotImplementedError


@_in_output
def figure(item: object) -> Any:
    """The overview figure."""
    raise NotImplementedError


@_in_output
def html_page(result: object, path: FilePath) -> None:
    """Write a self-contained page."""
    raise NotImplementedError


@_in_output
def html_fragment(result: object) -> str:
    """The view that a notebook shows."""
    raise NotImplementedError


@_in_storage
def save(result: object, path: FilePath, *, partial: bool) -> None:
    """Write a file that `latentcv.load` reads."""
    raise NotImplementedError
