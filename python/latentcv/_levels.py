"""Which of the compiled cores to load."""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from ._processor import LEVEL as PROCESSOR_LEVEL

__all__ = ["LEVELS", "PROCESSOR_LEVEL", "choose_level", "installed_cores", "load_core"]

LEVELS = ("baseline", "v3", "v4")


def installed_cores() -> dict[str, Path]:
    """The extension module of each level in this installation, lowest first."""
    folders = sys.modules["latentcv"].__path__  # an editable install has two
    return {
        level: path
        for level in LEVELS
        for folder in folders
        for suffix in EXTENSION_SUFFIXES
        if (path := Path(folder, f"_core.{level}{suffix}")).is_file()
    }


def choose_level(installed: list[str], processor: str, limit: str | None) -> str:
    """The highest installed level that is above neither the processor's nor the user's limit."""
    if limit and limit not in LEVELS:
        raise ImportError(f"LATENTCV_LEVEL={limit!r} is unknown. Use one of {LEVELS}, or unset it.")
    highest = min(processor, limit or processor, key=LEVELS.index)
    usable = [level for level in LEVELS[: LEVELS.index(highest) + 1] if level in installed]
    if usable:
        return usable[-1]
    cause = "this processor runs" if highest == processor else "LATENTCV_LEVEL allows"
    raise ImportError(
        f"latentcv was built for the vector levels {installed}, but {cause} at most {highest!r}. "
        "Reinstall it from source with "
        "`pip install --no-cache-dir . -C cmake.define.LATENTCV_LEVELS=all`, or from a wheel "
        "that has every level."
    )


def load_core(name: str) -> ModuleType:
    """Every level loads under one name, so what one pickles another can unpickle."""
    cores = installed_cores()
    path = str(cores[choose_level(list(cores), PROCESSOR_LEVEL, os.environ.get("LATENTCV_LEVEL"))])
    loader = ExtensionFileLoader(name, path)
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = module_from_spec(spec)
    loader.exec_module(module)
    return module
