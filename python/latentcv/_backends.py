"""Which device runs a model."""

import os

from ._checks import check_choice
from ._exceptions import BackendError

_BACKENDS = ("cpu", "cuda", "metal")


def available_backends() -> list[str]:
    """Names of the back ends that can run on this machine; "cpu" is always the first."""
    return ["cpu"]


def resolve_backend(backend: str | None) -> str:
    """The back end that a model's `backend` argument stands for. Nothing falls back to the CPU."""
    source = "backend"
    if backend is None:
        source = "LATENTCV_BACKEND"
        backend = os.environ.get(source) or "cpu"
    name = check_choice(source, backend, _BACKENDS)
    if name != "cpu" and name not in available_backends():
        raise BackendError(
            f"{source}={name!r} cannot run here: this installation has no {name} back end. "
            f"Use one of {available_backends()}."
        )
    return name
