"""Permutation tests on pure noise, for a quick check here and a long one in bench/."""

import latentcv as lcv
import numpy as np
from sklearn.model_selection import StratifiedKFold

N = 40
ROWS = np.arange(N)
UNEQUAL = np.repeat(np.arange(12), [1, 1, 1, 1, 2, 2, 3, 4, 5, 6, 7, 7])


def stratified_labels(y):
    folds = np.empty(N, dtype=int)
    folds[np.argsort(y, kind="stable")] = ROWS % 10
    return folds


# Each maps a random generator to (groups, y, further arguments).
DESIGNS = {
    "stratified": lambda rng: (None, rng.permutation(N) % 2, {}),
    "unstratified": lambda rng: (None, rng.permutation(N) % 2, {"stratify": False}),
    "fold labels made from y": lambda rng: (
        None,
        y := rng.permutation(N) % 2,
        {"outer": stratified_labels(y), "permute": "rows"},
    ),
    "splitter": lambda rng: (None, rng.permutation(N) % 2, {"outer": StratifiedKFold(10)}),
    "equal groups": lambda rng: (ROWS // 2, rng.permutation(20)[ROWS // 2] % 2, {}),
    "unequal groups": lambda rng: (UNEQUAL, rng.permutation(12)[UNEQUAL] % 2, {"outer": 4}),
    "pairs": lambda rng: (ROWS // 2, (ROWS + rng.integers(2, size=20)[ROWS // 2]) % 2, {}),
    "class weights": lambda rng: (None, (rng.permutation(N) < 10).astype(int), {}),
}


def p_values(design, metric, n_sets, draws, n_columns):
    """One p-value per data set. Groups have an effect on X, which a valid test must not mistake."""
    model = lcv.PLSClassifier(2, class_weight="balanced" if design == "class weights" else None)
    values = []
    for seed in range(n_sets):
        rng = np.random.default_rng(seed)
        groups, y, options = DESIGNS[design](rng)
        X = rng.normal(size=(N, n_columns))
        if groups is not None:
            X += rng.normal(size=(N, n_columns))[groups]
        options = {"outer": 10, "inner": 2, "groups": groups, "random_state": seed} | options
        result = lcv.nested_cv(
            model, X, y, metric=metric, n_permutations=draws, refit=False, n_threads=1, **options
        )
        values.append(result.permutation.p_value)
    return np.array(values)
