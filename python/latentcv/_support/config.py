"""Prints the build options and package versions of this installation."""

import platform
from importlib.metadata import version

from .. import _core, _levels
from .backends import available_backends
from .checks import thread_count


def show_config() -> None:
    """Print the vector level in use, the default thread count and the versions for a bug report.

    Import takes the highest installed level that the processor runs: "baseline", "v3" (AVX2) or
    "v4" (AVX-512). Set the environment variable LATENTCV_LEVEL before import to force a lower one.
    """
    lines = {
        "latentcv": _core.__version__,
        "level": _core.BUILD["level"],
        "installed levels": ", ".join(_levels.installed_cores()),
        "processor's level": _levels.PROCESSOR_LEVEL,
        "instructions": _core.BUILD["instructions"],
        "threads": f"{thread_count(None)} ({_core.BUILD['threading']})",
        "back ends": ", ".join(available_backends()),
        "compiler": _core.BUILD["compiler"],
        "Eigen": _core.BUILD["eigen"],
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn", "pandas")},
    }
    for name, value in lines.items():
        print(f"{name + ':':<19}{value}")
