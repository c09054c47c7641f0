"""How far a GPU back end's held-out predictions lie from the CPU's, on the same X.

Each cell gives the most components (of 2, 4, ..., 24) that the back end accepts with centring
and with autoscaling, and the largest difference in either, in standard deviations of y, over four
folds. For OPLS the count is of orthogonal components. Real data sets are read from
LATENTCV_DATA if it is set. Without a GPU, set LATENTCV_TEST_ON_HOST=1 after .ci/backends' build.
"""

import argparse
import os
import warnings
from functools import partial
from pathlib import Path

import latentcv as lcv
import numpy as np

MODELS = {
    "SIMPLS": lcv.PLSRegressor,
    "OPLS": lambda count, **options: lcv.OPLSRegressor(n_orthogonal=count, **options),
    "RBF": lcv.KernelPLSRegressor,
    "cubic": partial(lcv.KernelPLSRegressor, kernel="poly"),
    "direct RBF": partial(lcv.KernelPLSRegressor, algorithm="direct"),
}
REAL = {"gasoline": "y", "tecator": "Y", "mayonnaise": "y", "sacurine": "gender", "srbct": "y"}


def problems():
    rng = np.random.default_rng(0)
    yield "wide noise", rng.normal(size=(200, 2000)), rng.normal(size=200)
    X = rng.normal(size=(300, 60))
    y = X[:, 0] + X[:, -1] + rng.normal(size=300)
    yield "tall", X, y
    yield "tall, half the columns 1e-4", X * np.repeat([1, 1e-4], 30), y
    for name, field in REAL.items() if "LATENTCV_DATA" in os.environ else ():
        with np.load(Path(os.environ["LATENTCV_DATA"], f"{name}.npz")) as arrays:
            X, y = arrays["X"], arrays[field]
        yield name, X, y if y.dtype.kind == "f" else 1.0 * (y[:, None] == np.unique(y)[1:])


def measure(make, X, y, backend, scaling):
    run = partial(lcv.cross_validate, X=X, y=y, cv=4, refit=False)
    accepted, worst = 0, 0.0
    for count in range(2, 25, 2):
        try:
            ours = run(make(count, scaling=scaling, backend=backend))
        except lcv.BackendError:
            break
        theirs = run(make(count, scaling=scaling, backend="cpu"))
        accepted, worst = count, max(worst, np.abs(ours.y_pred - theirs.y_pred).max() / y.std())
    return accepted, worst


def cell(make, X, y, backend):
    found = [measure(make, X, y, backend, scaling) for scaling in ("center", "autoscale")]
    counts, differences = zip(*found, strict=True)
    return f"{counts[0]} / {counts[1]}: {max(differences):.0e}" if any(counts) else "refused"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["cuda", "metal"])
    backend = parser.parse_args().backend
    warnings.simplefilter("ignore", lcv.LatentCVWarning)
    lcv.PLSRegressor(1, backend=backend).fit(np.eye(3, dtype="f"), [1, 2, 3])  # fails if absent
    print("| data | " + " | ".join(MODELS) + " |\n|" + "---|" * (len(MODELS) + 1))
    for name, X, y in problems():
        X = X.astype("f" if backend == "metal" else "d")
        cells = [cell(make, X, y, backend) for make in MODELS.values()]
        print(f"| {name}, {len(X)} x {X.shape[1]} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
