"""A regression problem of 24 rows and 8 columns, which tests alter in one way at a time."""

import latentcv as lcv
import numpy as np

ROWS = np.arange(24)
FOLDS, GROUPS, CLASSES = ROWS % 4, ROWS // 3, ROWS % 2
AUTOSCALED = lcv.PLSRegressor(3, scaling="autoscale")


def make_table(seed=0):
    """X and y, from a seed or from a generator that the test goes on to use."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(24, 8))
    return X, X[:, 0] - X[:, 1] + 0.3 * rng.normal(size=24)


def held_out(X, y, model=AUTOSCALED):
    """The held-out predictions on `FOLDS`, by number of components."""
    return lcv.cross_validate(model, X, y, cv=FOLDS).y_pred
