"""Run on an X of more than 2^31 cells, whose only values lie beyond that offset.

Zeros that are never written take no memory, and a column of them changes no prediction.
"""

import warnings

import latentcv as lcv
import numpy as np

warnings.filterwarnings("ignore", "X has .* duplicate rows")
rng = np.random.default_rng(0)
X = np.zeros((1_100_000, 2_000), np.float32)
X[-500:, -8:] = rng.normal(size=(500, 8))
assert X[:-500].size > 2**31

for name, table, kept in [("tall", X, 8), ("wide, by columns", X.T, 500)]:
    small = np.array(table[:, -kept:], np.float64)
    y = small @ rng.normal(size=kept) + 0.001 * rng.normal(size=len(small))
    options = {"cv": np.arange(len(y)) % 2, "components": [2], "progress": False}
    found, expected = (
        lcv.cross_validate(lcv.PLSRegressor(), x, y, **options) for x in (table, small)
    )
    assert found.y_pred.std() > 0.01 * y.std()
    tolerance = {"rtol": 0, "atol": 1e-7 * y.std()}
    np.testing.assert_allclose(found.y_pred, expected.y_pred, **tolerance)
    np.testing.assert_allclose(
        found.model.predict(table), expected.model.predict(small), **tolerance
    )
    print(f"{name}: {table.size:,} cells give the predictions of the {kept} columns in use")
