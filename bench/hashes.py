"""Print a hash of the results of every model on every operator, one line per case.

A change that only moves or renames code must leave every line as it was:

    python bench/hashes.py > before.txt
    python bench/hashes.py | diff before.txt -

The bits repeat only with one compiler and vector level.
"""

import hashlib
import os
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import latentcv as lcv
import numpy as np
from latentcv import _core
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

OPERATORS = ("", *_core.OPERATORS)
SHAPES = {"wide": (40, 30, 4), "tall": (300, 6, 2)}
PLS_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "simpls": ("PLS", {}),
    "nipals": ("PLS", {"algorithm": "nipals"}),
    "svd": ("PLS", {"algorithm": "svd"}),
    "opls": ("OPLS", {"n_orthogonal": 2}),
    "rbf": ("KernelPLS", {}),
    "poly": ("KernelPLS", {"algorithm": "direct", "kernel": "poly", "degree": 2}),
    "ncpls": ("NCPLS", {}),
    "unfolded": ("NCPLS", {"multilinear": False}),
}


def cases() -> Iterator[tuple[str, Any, Any, Any, dict[str, Any]]]:
    """A name, a model, X, y and further arguments of the run."""
    for size, shape in SHAPES.items():
        rng = np.random.default_rng(0)
        cube = rng.normal(size=shape).cumsum(axis=1) + 5
        table = cube.reshape(len(cube), -1)
        Y = table[:, :9] @ rng.normal(size=(9, 3)) + 3 * rng.normal(size=(len(cube), 3))
        ranks = Y[:, 0].argsort().argsort() / len(Y)
        targets = {"1y": Y[:, 0], "3y": Y, "2class": ranks > 0.4, "3class": (3 * ranks).astype(int)}
        weights = {"plain": {}, "weighted": {"sample_weight": rng.uniform(0.5, 2, len(Y))}}
        for name, target, scaling, weighting in product(
            PLS_MODELS, targets, ("center", "autoscale", "none"), weights
        ):
            family, settings = PLS_MODELS[name]
            task = "Classifier" if target.endswith("class") else "Regressor"
            model = getattr(lcv, family + task)(3, scaling=scaling, **settings)
            X = cube if family == "NCPLS" else table
            title = f"{size} {name} {target} {scaling} {weighting}"
            yield title, model, X, targets[target], weights[weighting]
        pipeline = make_pipeline(StandardScaler(), lcv.PLSRegressor(3))
        yield f"{size} pipeline", pipeline, table, Y, {}
        for scaling in ("none", "dimension_sd"):
            yield (
                f"{size} fpca {scaling}",
                lcv.FPCA(3, scaling=scaling, gap_buffer=0),
                cube,
                None,
                {},
            )
            for kind, target in ((lcv.FPCARegressor, "1y"), (lcv.FPCAClassifier, "2class")):
                model = kind(3, scaling=scaling)
                yield f"{size} fpca {target} {scaling}", model, cube, targets[target], {}


def digest(*arrays: Any) -> str:
    data = b"".join(np.asarray(array).tobytes() for array in arrays if array is not None)
    return hashlib.sha256(data).hexdigest()[:12]


def main() -> None:
    warnings.simplefilter("ignore", lcv.LatentCVWarning)
    for (title, model, X, y, arguments), operator in product(cases(), OPERATORS):
        os.environ["LATENTCV_OPERATOR"] = operator
        draws = {} if y is None else {"n_permutations": 2}
        result = lcv.nested_cv(
            model, X, y, outer=3, inner=3, refit=not operator, n_threads=1, **draws, **arguments
        )
        test, fitted = result.permutation, result.model
        held_out = digest(result.y_pred, result.y_score, result.scores, test and test.null)
        refitted = fitted and digest(fitted.transform(X), None if y is None else fitted.predict(X))
        print(title, operator or "default", held_out, refitted or "")


if __name__ == "__main__":
    main()
