"""Resolves a model's `backend` argument, and opens that device or raises BackendError."""

import contextlib
import ctypes
import functools
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from .. import _core
from .._core import BackendError
from .checks import check_choice

_BACKENDS = ("cpu", "cuda", "metal")
_NEEDS = {"cuda": "an NVIDIA GPU and nvcc 13", "metal": "a Mac with Apple silicon and macOS 14"}
# MLX changes its binary interface between patch releases, so its version is exact.
_REQUIREMENTS = {"cuda": "nvidia-cublas>=13,<14", "metal": "mlx==0.32.5"}
_LIBRARIES = {"cuda": "nvidia/cu13/lib/libcublas.so.13", "metal": "mlx/lib/libmlx.*"}


def available_backends() -> list[str]:
    """Names of the back ends that can run on this machine; "cpu" is always the first."""
    names = ["cpu"]
    for name in _BACKENDS[1:]:
        with contextlib.suppress(BackendError):
            _open(name)
            names.append(name)
    return names


def resolve_backend(backend: str | None) -> str:
    """The back end that a model's `backend` argument stands for, if it can run here."""
    source = "backend"
    if backend is None:
        source = "LATENTCV_BACKEND"
        backend = os.environ.get(source)
        if not backend:
            return "cpu"
    name = check_choice(source, backend, _BACKENDS)
    if name != "cpu":
        try:
            _open(name)
        except BackendError as error:
            raise BackendError(f"{source}={name!r} cannot run here. {error}") from error.__cause__
    return name


def refuse_single_precision(backend: str | None, step: str) -> None:
    """Raise BackendError if the back end cannot take the float64 that this step gives."""
    if resolve_backend(backend) == "metal":
        raise BackendError(
            f"The metal back end cannot run a model after {step}. Its GPUs have only single "
            "precision, and latentcv's own steps give float64. Use backend='cpu'."
        )


def device_of(backend: str | None) -> Callable[[], object] | None:
    """A picklable function that opens the GPU, so each worker opens its own; None for CPU."""
    if backend is None and not _core.has_backend_variable():
        return None
    name = resolve_backend(backend)
    return None if name == "cpu" else functools.partial(_open, name)


def on_backend(model: "_core.Model", backend: str | None) -> "_core.Model":
    """A copy of the core's model, with the device of that back end."""
    placed = model.copy()
    if device := device_of(backend):
        placed["device"] = device
    return placed


def _open(name: str) -> object:
    """The device's capsule. LATENTCV_TEST_ON_HOST=1 emulates the GPU on the CPU, for tests."""
    return _open_module(name, os.environ.get("LATENTCV_TEST_ON_HOST") == "1")


def _import(module_name: str, library: str) -> ModuleType:
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError:
        raise
    except ImportError:
        # The module looks only beside latentcv, and pip may have put its library elsewhere.
        found = next((path for folder in sys.path for path in Path(folder).glob(library)), None)
        if found is None:
            raise
        ctypes.CDLL(str(found.absolute()))
        return importlib.import_module(module_name)


@functools.cache
def _open_module(name: str, on_host: bool) -> object:
    module_name = "_cuda_host" if on_host and name == "cuda" else f"_{name}"
    build = (
        f"With {_NEEDS[name]}, build it by `LATENTCV_{name.upper()}=1 pip install "
        f'".[{name}]"` in latentcv\'s source folder. Or use backend="cpu".'
    )
    try:
        module = _import(f"latentcv.{module_name}", _LIBRARIES[name])
    except ModuleNotFoundError:
        raise BackendError(f"This installation has no {name} back end. {build}") from None
    except (ImportError, OSError) as error:
        raise BackendError(
            f"The {name} module cannot load its library ({error}). "
            f'Install the version that it needs with `pip install "{_REQUIREMENTS[name]}"`.'
        ) from error
    if module.__version__ != _core.__version__:
        raise BackendError(
            f"The {name} module is from latentcv {module.__version__}, but this is "
            f"{_core.__version__}. {build}"
        )
    try:
        return module.open(on_host)
    except RuntimeError as error:
        raise BackendError(f"The {name} device did not start: {error}") from None
