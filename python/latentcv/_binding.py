"""Lets the core see all of the job's processors when OpenMP binds threads to them.

Under OMP_PROC_BIND or OMP_PLACES, the first OpenMP runtime to load binds the loading thread to one
place. A runtime that loads later, as ours does after scikit-learn's, takes that for the whole job.
"""

import contextlib
import os
import sys
from collections.abc import Iterator

_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")


@contextlib.contextmanager
def unbound() -> Iterator[None]:
    """Inside, this thread may run on all the places of the OpenMP runtimes that are loaded."""
    if sys.platform != "linux" or not any(map(os.environ.get, _BINDING_VARIABLES)):
        yield
        return
    import sklearn  # noqa: F401  (so that our runtime does not do the same to its)

    bound = os.sched_getaffinity(0)
    os.sched_setaffinity(0, bound.union(_processors_of_places()))
    try:
        yield
    finally:
        os.sched_setaffinity(0, bound)


def _processors_of_places() -> Iterator[int]:
    import ctypes  # here, since few programs bind threads and these are slow to import

    from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        runtime = ctypes.CDLL(library.filepath)
        for place in range(runtime.omp_get_num_places()):
            processors = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
            runtime.omp_get_place_proc_ids(place, processors)
            yield from processors
