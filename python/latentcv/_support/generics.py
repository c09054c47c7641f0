"""Generic functions through which results and models reach the layers above them.

`result.report()` needs `_output`, which imports the result classes. To keep imports one-way, the
method calls the function declared here, and `_output` or `_storage` registers the implementation.
"""

from functools import singledispatch
from typing import Any

from .files import FilePath


@singledispatch
def summary(result: object) -> str:
    """The text of `print(result)`."""
    raise NotImplementedError


@singledispatch
def report(item: object) -> str:
    """The methods paragraph."""
    raise NotImplementedError


@singledispatch
def figure(item: object) -> Any:
    """The overview figure."""
    raise NotImplementedError


@singledispatch
def html_page(result: object, path: FilePath) -> None:
    """Write a self-contained page."""
    raise NotImplementedError


@singledispatch
def html_fragment(result: object) -> str:
    """The view that a notebook shows."""
    raise NotImplementedError


@singledispatch
def save(result: object, path: FilePath, *, partial: bool) -> None:
    """Write a file that `latentcv.load` reads."""
    raise NotImplementedError
