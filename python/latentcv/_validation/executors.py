"""Shares out the draws of a permutation test among the workers of an Executor.

Each worker gets one block of draws. It then receives X once, and prepares each training set once.
"""

import math
import os
import uuid
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from itertools import pairwise
from typing import Any, TypeVar

from joblib import wrap_non_picklable_objects
from threadpoolctl import threadpool_limits

from .._support.checks import show

_Outcome = TypeVar("_Outcome")

# Limits on the blocks for an executor of unknown size, which may copy X for each at once.
_MOST_BYTES_SENT = 2**30
_FEWEST_BLOCKS = 4

# The tests that this process waits for. A block on one of its own threads stops if its test leaves.
_awaited: set[str] = set()

# Containers can share a host name and a process id. A forked child shares this, but not the id.
_INTERPRETER = uuid.uuid4().hex


def check_executor(executor: Any) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, but is {show(executor)}. "
            "For Dask, pass client.get_executor()."
        )


def run_in_blocks(
    executor: Executor,
    run: Callable[[int, int, Callable[[float], None] | None], _Outcome],
    total: int,
    n_bytes: int,
    progress: Callable[[float], None] | None,
) -> list[_Outcome]:
    """Calls run(first draw, count, poll) on the workers. `run` holds data of `n_bytes`."""
    job = wrap_non_picklable_objects(_Job(run), keep_wrapper=False)  # also pickles lambdas
    # The Executor interface has no count of workers. Dask's has a client, and pools have this.
    client = _client_of_whole_cluster(executor)
    workers = sum(client.nthreads().values()) if client else getattr(executor, "_max_workers", 0)
    affordable = max(_FEWEST_BLOCKS, _MOST_BYTES_SENT // n_bytes)
    n_blocks = min(total, workers or min(math.isqrt(total) + 1, affordable))
    edges = [total * block // n_blocks for block in range(n_blocks + 1)]
    sent = client.scatter([job], broadcast=True, hash=False)[0] if client and workers else job
    running: dict[Future[_Outcome], tuple[Any, int, int]] = {}
    outcomes: dict[int, _Outcome] = {}

    def submit(data: Any, first: int, count: int) -> None:
        running[executor.submit(_run_block, data, first, count)] = data, first, count

    _awaited.add(job.name)
    try:
        for first, end in pairwise(edges):
            submit(sent, first, end - first)
        while running:
            # The timeout lets Ctrl-C through on every platform.
            for block in wait(running, timeout=0.1, return_when=FIRST_COMPLETED).done:
                data, first, count = running.pop(block)
                if block.cancelled() and data is not job:
                    submit(job, first, count)  # Dask lost the data with its last worker
                else:
                    outcomes[first] = block.result()
            if progress is not None:
                progress(len(outcomes) / n_blocks)
    finally:
        _awaited.remove(job.name)
        for block in running:
            block.cancel()
    return [outcomes[first] for first in edges[:-1]]


def _client_of_whole_cluster(executor: Executor) -> Any:
    """Dask's client, unless the executor is kept to some workers: the others must not get X."""
    if not type(executor).__module__.startswith("distributed."):
        return None
    options = getattr(executor, "_kwargs", {})
    restricted = options.get("workers") is not None or options.get("resources")
    return None if restricted else getattr(executor, "_client", None)


class _Job:
    def __init__(self, run: Callable[..., Any]) -> None:
        self.run, self.name, self.process = run, uuid.uuid4().hex, _process()

    def stop_if_abandoned(self, _: float) -> None:
        if self.name not in _awaited:
            raise CancelledError


def _process() -> tuple[str, int]:
    return _INTERPRETER, os.getpid()


def _run_block(job: _Job, first: int, count: int) -> Any:
    if job.process == _process():
        return job.run(first, count, job.stop_if_abandoned)
    # A pipeline's steps use BLAS. Its limit is process-wide, so the caller's own is left alone.
    with threadpool_limits(1):
        return job.run(first, count, None)
