"""The problems and models that the numerical tests combine, and their tolerance."""

import latentcv as lcv
import numpy as np
import oracle_cv
from forcing import operators_for, run_on
from numpy.testing import assert_allclose, assert_array_equal

SCALINGS = ("center", "autoscale", "pareto", "scale", "none")
TARGETS = ("1y", "3y", "2class", "3class")
SHAPES = {"wide": (36, 10, 6), "tall": (90, 4, 3)}
# Larger shapes, for the code paths that small tables do not reach.
TALL, WIDE = (403, 4, 3), (131, 23, 9)
MODELS = {
    "simpls": ("PLS", {}),
    "nipals": ("PLS", {"algorithm": "nipals"}),
    "svd": ("PLS", {"algorithm": "svd"}),
    "opls": ("OPLS", {"n_orthogonal": 2}),
    "rbf": ("KernelPLS", {}),
    "direct": ("KernelPLS", {"algorithm": "direct", "kernel": "poly", "degree": 2}),
    "ncpls": ("NCPLS", {}),
    "unfolded": ("NCPLS", {"multilinear": False}),
}
LINEAR = tuple(name for name, (family, _) in MODELS.items() if family != "KernelPLS")


def make_model(name, target="1y", count=4, **options):
    family, defaults = MODELS[name]
    task = "Classifier" if target.endswith("class") else "Regressor"
    return getattr(lcv, family + task)(count, **(defaults | options))


def make_problem(shape="wide", target="1y", name="simpls", seed=0):
    """Correlated columns of unequal size and mean, and a response that they explain in part."""
    n, *modes = SHAPES.get(shape, shape)
    p, size = np.prod(modes), int("".join(filter(str.isdigit, target)))
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, 5))
    X = 0.5 * latent @ rng.normal(size=(5, p)) + 0.6 * rng.normal(size=(n, p))
    X = X * rng.uniform(0.5, 1.5, p) + rng.normal(size=p)
    y = latent @ rng.normal(size=(5, size)) + rng.normal(size=(n, size)) + 10
    if target.endswith("class"):
        # Unequal classes, so that priors and class weights matter.
        limits = np.quantile(y[:, 0], (np.arange(1, size) / size) ** 0.75)
        y = np.searchsorted(limits, y[:, 0])
    elif size == 1:
        y = y[:, 0]
    return X.reshape(n, *modes) if MODELS[name][0] == "NCPLS" else X, y


def make_curves(n, points=12):
    """Smooth curves in two channels of different size, far from zero, on an uneven grid."""
    rng = np.random.default_rng(0)
    grid = np.sort(rng.uniform(0, 1, points))
    latent = rng.normal(size=(n, 6)) * 0.6 ** np.arange(6)
    waves = np.cos(3 * np.arange(6)[:, None, None] * grid[:, None] + rng.normal(size=(6, 1, 2)))
    X = np.tensordot(latent, waves, 1) + 1e-3 * rng.normal(size=(n, points, 2))
    return X * [1, 10] + 1e4, latent[:, :3] @ [1, 2, 3] + rng.normal(size=n), grid


def white_noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def make_weights(n):
    """Unequal, fractional, and zero for one row."""
    return np.random.default_rng(1).uniform(0.3, 3, n) * (np.arange(n) != 5)


def held_out_values(result):
    return result.y_pred if result.y_pred.dtype.kind == "f" else result.y_score


def every_score(result):
    inner = [cv.fold_scores.ravel() for cv in result.inner]
    return np.concatenate([*inner, result.scores, result.permutation.null])


def assert_same(actual, expected, spread=None, note=""):
    """The promise of every shortcut: 1e-7 of the response's standard deviation."""
    spread = np.std(expected if spread is None else spread)
    assert np.shape(actual) == np.shape(expected), note
    assert_allclose(np.asarray(actual), expected, rtol=0, atol=1e-7 * spread, err_msg=note)


def assert_equals_refits(model, X, y, folds, operators=None, may_hand_on=0, **rows):
    """Hold `cross_validate` on each eligible operator to the oracle; return results by operator."""
    expected = oracle_cv.cross_validate(model, X, y, oracle_cv.label_splits(folds), **rows)
    y_pred, y_score = (
        np.array([oracle_cv.in_row_order(candidate, field) for candidate in expected])
        for field in ("y_pred", "y_score")
    )
    results = {}
    for operator in operators or operators_for(model, X, y, **rows):
        result = results[operator] = run_on(
            operator, lcv.cross_validate, model, X, y, cv=folds, may_hand_on=may_hand_on, **rows
        )
        if y.dtype.kind == "f":
            assert_same(result.y_pred, y_pred, y, f"operator {operator!r}")
        else:
            for actual, scores in zip(result.y_score, y_score, strict=True):
                assert_same(actual, scores, note=f"operator {operator!r}")
            assert_array_equal(result.y_pred, y_pred, f"operator {operator!r}")
    return results
