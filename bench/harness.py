"""What the benchmarks share: one thread, a clock, the registry of jobs and Markdown output.

Import this module before NumPy. To add jobs to `targets.py`, put a file named `*_jobs.py` here:

    @job("my-job", target=10)
    def my_job(settings):
        n, p = settings.shape(200, 5000)
        return Case(f"{n} x {p}", ours=..., peer=..., peer_name="NumPy", difference=...)
"""

import argparse
import itertools
import os
import platform
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path

if "numpy" in sys.modules:
    raise ImportError("Import harness before NumPy, which reads its thread count only once.")
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[name] = "1"
# Either would keep OpenBLAS, and so the peers, from the best kernels for this processor.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)

import numpy as np  # noqa: E402


@dataclass(frozen=True)
class Settings:
    """The command line's choices that a job must follow."""

    nearby: int | None = None
    draws: int | None = None
    data: str = "spectra"

    def shape(self, *sizes):
        """The sizes, or with a `nearby` seed each times a random factor between 0.7 and 1.4."""
        if self.nearby is None:
            return sizes
        factors = 2 ** np.random.default_rng(self.nearby).uniform(-0.5, 0.5, len(sizes))
        return tuple(round(size * factor) for size, factor in zip(sizes, factors, strict=True))


@dataclass(frozen=True)
class Case:
    """One piece of work, done twice."""

    title: str
    ours: Callable  # () -> our answer
    peer: Callable  # (our answer, for its folds) -> the peer's answer
    peer_name: str
    # (our answer, the peer's) -> how far apart they are. None if they are different estimators.
    difference: Callable | None
    tolerance: float = 1e-6
    # The peer's time is multiplied by this: it runs once where we run 1 + n_permutations times.
    peer_runs: float = 1


JOBS = {}


def job(name, target):
    """Register a function from `Settings` to a `Case` that must be `target` times faster."""

    def register(build):
        JOBS[name] = (build, target)
        return build

    return register


def parser(description):
    formatter = argparse.RawDescriptionHelpFormatter
    return argparse.ArgumentParser(description=description, formatter_class=formatter)


def matches(name, patterns):
    return not patterns or any(fnmatch(name, pattern) for pattern in patterns)


def best_time(call, budget):
    """The shortest of as many calls as fit in `budget` seconds, and the answer.

    The shortest, because other processes and cold caches only ever add time. A call of a few
    seconds or less is made at least three times, since the first use of new memory can take
    longer than the work. With no budget, the call is made once.
    """
    deadline = time.perf_counter() + budget
    best = np.inf
    for calls in itertools.count(1):
        start = time.perf_counter()
        answer = call()
        end = time.perf_counter()
        best = min(best, end - start)
        is_warm = calls >= 3 or best > 5 or not budget
        if is_warm and end + best > deadline:
            return best, answer


def relative_difference(ours, theirs):
    """The largest difference in standard deviations; for labels, the share that differ."""
    ours = np.asarray(ours)
    theirs = np.reshape(theirs, ours.shape)
    if ours.dtype.kind != "f":
        return np.mean(ours != theirs)
    return np.abs(ours - theirs).max() / theirs.std()


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.999 else "1 s"


def ratio(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def print_setup():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "ikpls"))
    print(f"`python {' '.join(sys.argv)}` on {models[0] if models else platform.machine()}")
    print(f"(Python {platform.python_version()}, {packages}), one thread unless stated.")
