"""Time a stratified permutation test of autoscaled PLS-DA on a GPU and on all of the CPU's cores.

The job is 500 x 20,000, with 10 x 10 folds and 10 components. The CPU runs the first draws of the
same test, and its time per draw is scaled up. Exits with 1 if the answers differ or, at full size
on CUDA, if the GPU takes over 5 seconds or gains less than 10 times: the targets for an H100.
"""

import argparse
import os
import sys
import time
import warnings

import latentcv as lcv
import numpy as np

TOLERANCES = {"cuda": 1e-7, "metal": 1e-3}


def timed(X, y, backend, draws):
    model = lcv.PLSClassifier(10, scaling="autoscale", backend=backend)
    start = time.perf_counter()
    result = lcv.nested_cv(model, X, y, outer=10, inner=10, n_permutations=draws, progress=False)
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=TOLERANCES)
    parser.add_argument("--draws", type=int, default=999)
    parser.add_argument("--cpu-draws", type=int, default=99)
    parser.add_argument("--shape", type=int, nargs=2, default=[500, 20_000])
    given = parser.parse_args()
    warnings.simplefilter("ignore", lcv.LatentCVWarning)

    (n, p), rng = given.shape, np.random.default_rng(0)
    latent = rng.normal(size=(n, 8))
    X = 0.3 * latent @ rng.normal(size=(8, p)) + rng.normal(size=(n, p))
    X = (X * rng.lognormal(size=p) + 10).astype("f" if given.backend == "metal" else "d")
    y = (latent[:, 0] + rng.normal(size=n) > 0).astype(int)

    cpu_draws = min(given.cpu_draws, given.draws)
    start_up = timed(X, y, given.backend, 0)[0]
    seconds, ours = min((timed(X, y, given.backend, given.draws) for _ in range(3)), key=_time)
    observed = timed(X, y, "cpu", 0)[0]
    partial, theirs = timed(X, y, "cpu", cpu_draws)
    cpu_seconds = observed + (partial - observed) * given.draws / cpu_draws

    difference = np.abs(ours.y_score - theirs.y_score).max() / theirs.y_score.std()
    differing = np.sum(ours.permutation.null[:cpu_draws] != theirs.permutation.null)
    gain = cpu_seconds / seconds
    print(f"{n} x {p}, {given.draws} draws, {os.cpu_count()} processors, {ours.operators}")
    print(f"{given.backend}: {seconds:.2f} s, best of 3; first call, no draws: {start_up:.2f} s")
    print(f"cpu: {partial:.2f} s for {cpu_draws} draws, so {cpu_seconds:.1f} s; gain {gain:.1f}")
    print(f"held-out scores differ by {difference:.1e} sd; {differing} null scores differ")

    agrees = difference < TOLERANCES[given.backend] and (given.backend == "metal" or not differing)
    has_target = (given.backend, n, p, given.draws) == ("cuda", 500, 20_000, 999)
    fast = not has_target or (seconds < 5 and gain >= 10)
    print("answers:", "agree" if agrees else "DIFFER", "" if fast else "; speed: MISSED")
    return 0 if agrees and fast else 1


def _time(run):
    return run[0]


if __name__ == "__main__":
    sys.exit(main())
