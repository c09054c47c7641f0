"""Time three jobs on one thread, to compare vector levels, compilers and kinds of installation.

LATENTCV_LEVEL=baseline python bench/levels.py
"""

import time
import timeit
import warnings
from functools import partial

import latentcv as lcv
import numpy as np
from latentcv._core import BUILD

warnings.simplefilter("ignore", lcv.LatentCVWarning)
print(BUILD["level"], BUILD["compiler"], BUILD["threading"], sep=", ")
for shape, scaling in [
    ((200, 5000), "center"),
    ((200, 5000), "autoscale"),
    ((20000, 200), "center"),
]:
    X = np.random.default_rng(0).normal(size=shape)
    model, y = lcv.PLSRegressor(10, scaling=scaling), X[:, :50].sum(axis=1)
    job = partial(lcv.nested_cv, model, X, y, outer=10, inner=10, refit=False, n_threads=1)
    seconds = min(timeit.repeat(job, timer=time.process_time, number=1, repeat=15))
    print(f"  {shape[0]} x {shape[1]}, {scaling}: {1e3 * seconds:.1f} ms")
