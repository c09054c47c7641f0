"""One FPCA fit, and one regression on its scores."""

import pickle

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from fpca_oracle import Refit, logistic
from latentcv.datasets import make_trajectories
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.utils.estimator_checks import parametrize_with_checks


@pytest.fixture(scope="module")
def data():
    return make_trajectories(16, 5, 30, 2, uneven=True)


# The checks' data have as few as two columns, and classes that only a penalised fit can take.
@parametrize_with_checks(
    [lcv.FPCA(2), lcv.FPCARegressor(2), lcv.FPCAClassifier(2, penalty="firth")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scaling", ["none", "dimension_sd"])
@pytest.mark.parametrize(
    "shape", [(20, 70, 3), (300, 9, 2), (41, 41, 1), (2, 2, 1), (450, 1100, 1)]
)
def test_fit_equals_an_svd(shape, scaling):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape).cumsum(axis=1) * 10.0 ** np.arange(shape[2])
    grid, count = rng.uniform(0.1, 2, shape[1]).cumsum(), min(6, shape[0] - 1)
    model, plain = lcv.FPCA(count, grid=grid, scaling=scaling).fit(X), Refit(X, grid, scaling)
    scores = plain.scores(X, count)
    assert_allclose(model.mean_, X.mean(axis=0), atol=1e-12 * X.std())
    assert_allclose(model.scale_, plain.scale, rtol=1e-12)
    assert_allclose(model.explained_variance_, plain.variances[:count], rtol=1e-11)
    assert_allclose(
        model.explained_variance_ratio_, plain.variances[:count] / plain.variances.sum()
    )
    assert_allclose(model.x_weights_, plain.V[:, :count], atol=1e-10)
    assert_allclose(model.x_scores_, scores, atol=1e-10 * scores.std())
    assert_array_equal(model.transform(X), model.x_scores_)
    errors = [plain.integrated_rmse(X, k).mean() for k in range(1, count + 1)]
    assert_allclose(model.reconstruction_error_, errors, atol=1e-11 * X.std())


def test_eigenfunctions_are_orthonormal_on_an_uneven_grid():
    X, grid = np.random.default_rng(0).normal(size=(24, 8)), [0, 0.1, 0.2, 0.3, 1, 2, 4, 8]
    model = lcv.FPCA(8, grid=grid).fit(X)
    products = model.components_[:, None] * model.components_
    integrals = (products[..., 1:] + products[..., :-1]) / 2 @ np.diff(grid)
    assert_allclose(integrals, np.eye(8), atol=1e-13)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-12)


def with_singular_values(values, n, p, seed=0):
    """Curves whose working matrix has exactly these singular values."""
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(np.c_[np.ones(n), rng.normal(size=(n, len(values)))])[0][:, 1:]
    right = np.linalg.qr(rng.normal(size=(p, len(values))))[0]
    return (left * values) @ right.T / np.sqrt(np.r_[0.5, np.ones(p - 2), 0.5])


@pytest.mark.parametrize("shape", [(200, 300), (300, 200)])
@pytest.mark.parametrize(
    "leading",
    [
        [9, 9, 9, 5, 5, 3, 3, 3],
        [1.02] * 4 + [1.01] * 4,
        [1.03, 1.02, 1.01, 1.01, 1.01, 1.001, 1.001, 1.001],
        [2] * 30,
        [3, 3 - 1e-13, 3 - 1e-11, 3 - 1e-9, 2, 2 - 1e-14, 1.5, 1.2],
        10.0 ** np.arange(9, 1, -1),
        [1e7, 1e7, 1e4, 1e4, 1e4, 2, 2, 2],
    ],
    ids=str,
)
def test_tied_and_tiny_eigenvalues_are_all_found(leading, shape):
    values = np.r_[leading, np.linspace(1, 0.5, 150)]
    model = lcv.FPCA(8).fit(with_singular_values(values, *shape))
    # An SVD too is only good to rounding of the largest singular value.
    close = {"rtol": 1e-11, "atol": 1e-14 * values[0]}
    assert_allclose(np.sqrt(model.explained_variance_ * (shape[0] - 1)), values[:8], **close)
    assert_allclose(np.linalg.norm(model.x_scores_, axis=0), values[:8], **close)
    assert_allclose(model.x_weights_.T @ model.x_weights_, np.eye(8), atol=1e-12)


@pytest.mark.parametrize("share", [0.3, 0.9, 0.99, 0.999999])
def test_a_share_keeps_the_fewest_components_that_reach_it(data, share):
    variances = Refit(data.X).variances
    fewest = 1 + np.argmax(variances.cumsum() >= share * variances.sum())
    assert lcv.FPCA(share).fit(data.X).n_components_ == fewest


@pytest.mark.parametrize("offset", [0, 1e8])
def test_components_stop_at_the_rank(offset):
    X = with_singular_values([3, 1], 24, 8) + offset
    assert lcv.FPCA(6).fit(X).n_components_ == 2
    with pytest.raises(lcv.FitError, match="rank-deficient"):
        lcv.FPCARegressor(3).fit(X, X[:, 0])


def test_modes_of_variation(data):
    model = lcv.FPCA(3, grid=data.grid, scaling="dimension_sd").fit(data.X)
    step = np.sqrt(model.explained_variance_[1]) * model.components_[1]
    assert_allclose(
        model.mode_of_variation(1, [-2, 1]), [model.mean_ - 2 * step, model.mean_ + step]
    )


@pytest.mark.parametrize(
    ("name", "key", "grid", "percent"),
    [
        ("growth", "X", "age", [80.909, 13.559, 3.008, 1.157]),
        ("growth", "X", None, [80.363, 14.056, 2.758, 1.457]),
        ("gait", "X", None, [43.988, 20.373, 11.872, 8.456]),
        ("canadian_weather", "monthly_temperature", None, [89.238, 8.269, 1.829, 0.465]),
        ("canadian_weather", "temperature", None, [88.032, 8.465, 2.058, 0.553]),
    ],
)
def test_variance_of_public_data(real_data, name, key, grid, percent):
    arrays = real_data(name)
    X = arrays[key].astype(float)
    if grid is None:  # These figures use equal weights, and the trapezoid rule halves the ends.
        X[:, [0, -1]] *= np.sqrt(2)
    model = lcv.FPCA(4, grid=arrays.get(grid)).fit(X)
    assert_allclose(100 * model.explained_variance_ratio_, percent, atol=5e-4)


@pytest.mark.parametrize("kind", ["gaussian", None, "firth"])
def test_the_coefficient_function_reproduces_the_predictions(data, kind):
    options = {"grid": data.grid, "scaling": "dimension_sd"}
    X = data.X * [1, 300] + 50
    extra = pd.DataFrame(np.random.default_rng(0).normal(9, 2, (80, 2)), columns=["age", "dose"])
    A = np.c_[np.ones(80), Refit(X, **options).scores(X, 3), extra]
    if kind == "gaussian":
        model, y = lcv.FPCARegressor(3, **options), data.y
        expected, respond = np.linalg.lstsq(A, y, rcond=None)[0], model.predict
    else:
        model, y = lcv.FPCAClassifier(3, penalty=kind, **options), data.labels
        expected, respond = logistic(A, y, kind == "firth"), model.decision_function
    model.fit(X, y, covariates=extra)
    assert list(model.terms_) == ["const", "FPC1", "FPC2", "FPC3", "age", "dose"]
    assert_allclose(list(model.terms_.values()), expected, rtol=1e-8)
    integral = np.einsum("ijc,jc,j->i", X, model.coef_function_, model.quadrature_weights_)
    linear = model.intercept_ + integral + extra.to_numpy() @ model.covariate_coef_
    assert_allclose(linear, A @ expected, atol=1e-8)
    assert_allclose(respond(X, covariates=extra), linear, atol=1e-10)
    shorter = (
        pickle.loads(pickle.dumps(model)).set_params(n_components=2).fit(X, y, covariates=extra)
    )
    assert_allclose(
        model.predict_path(X, covariates=extra)[1], shorter.predict(X, covariates=extra)
    )


def test_probabilities_and_labels(data):
    y = np.where(data.labels, "case", "control")
    model = lcv.FPCAClassifier(2).fit(data.X, y)
    far = data.X * np.geomspace(1, 1e4, 80)[:, None, None]
    odds = model.decision_function(far)
    assert_allclose(model.predict_proba(far), np.c_[expit(-odds), expit(odds)], atol=1e-300)
    assert_array_equal(model.predict(far), np.where(odds > 0, "control", "case"))


@pytest.mark.parametrize("table", [(7, 3, 2, 9), (6, 0, 0, 5), (8, 4, 0, 3)])
def test_firth_adds_a_half_to_each_cell_of_a_table(table):
    x, y = np.repeat([0.0, 0, 1, 1], table), np.repeat([0, 1, 0, 1], table)
    model = lcv.FPCAClassifier(1, penalty="firth").fit(np.c_[x, x], y)
    cells = np.add(table, 0.5).reshape(2, 2)
    assert_allclose(model.predict_proba([[0, 0], [1, 1]]), cells / cells.sum(1, keepdims=True))


def is_separated(A, y):
    signed = A * (2 * y - 1)[:, None]
    best = linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(y)), bounds=(-1, 1))
    return -best.fun > 1e-6


def test_separation_agrees_with_linear_programming():
    rng, verdicts = np.random.default_rng(0), []
    for trial in range(200):
        n, p = rng.integers(24, 80), rng.integers(2, 8)
        X = rng.normal(size=(n, p))
        y = (rng.random(n) < expit(rng.uniform(0, 6) * X[:, 0])).astype(int)
        rare = (np.arange(n) < 3).astype(float)[:, None] if trial % 2 else None
        A = np.c_[np.ones(n), X] if rare is None else np.c_[np.ones(n), X, rare]
        verdicts.append(is_separated(A, y))
        if verdicts[-1]:
            with pytest.raises(lcv.FitError, match=r"separated.*firth"):
                lcv.FPCAClassifier(p, penalty=None).fit(X, y, covariates=rare)
        else:
            model = lcv.FPCAClassifier(p, penalty=None).fit(X, y, covariates=rare)
            assert_allclose(A.T @ (y - model.predict_proba(X, covariates=rare)[:, 1]), 0, atol=1e-9)
        firth = lcv.FPCAClassifier(p, penalty="firth").fit(X, y, covariates=rare)
        assert np.isfinite(firth.coef_function_).all()
    assert 40 < sum(verdicts) < 160


@pytest.mark.parametrize(("seed", "n"), [(39, 12), (334, 25), (694, 25), (1129, 25)])
def test_an_outlier_with_huge_log_odds_does_not_keep_a_fit_from_converging(seed, n):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, 8)), np.arange(n) % 2
    X[2, 0] *= 10 ** rng.uniform(0, 5)
    model = lcv.FPCAClassifier(3, penalty=None).fit(X, y)
    A = np.c_[np.ones(n), model.x_scores_]
    gradient = A.T @ (y - model.predict_proba(X)[:, 1]) / np.linalg.norm(A, axis=0)
    assert_allclose(gradient, 0, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-16, 1e-60, 1e60])
def test_units_do_not_matter(data, unit):
    plain = lcv.FPCARegressor(4).fit(data.X, data.y).predict(data.X)
    assert_allclose(lcv.FPCARegressor(4).fit(data.X * unit, data.y).predict(data.X * unit), plain)


def test_rank_deficient_designs_are_refused(data):
    a, b = np.random.default_rng(0).normal(size=(2, 80))
    score = lcv.FPCA(5).fit_transform(data.X)[:, 1]
    for covariates in (np.full(80, 0.1), np.c_[a, b, a - 2 * b], np.c_[a + 1e6, a], score):
        with pytest.raises(lcv.FitError, match="rank-deficient"):
            lcv.FPCARegressor(3).fit(data.X, data.y, covariates=covariates)


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (pd.DataFrame({"sex": ["f", "m"] * 40}), "text.*'sex'"),
        (np.r_[np.ones(79), np.nan], "covariates contains NaN in row 79"),
        (np.arange(79), "covariates has 79 rows"),
        (pd.DataFrame(np.eye(80, 2), columns=["age", "age"]), "'age' is repeated"),
        (pd.DataFrame({"FPC12": np.arange(80)}), "'FPC12' collides"),
        (pd.Series(np.arange(80), name="const"), "'const' collides"),
    ],
)
def test_bad_covariates(data, covariates, message):
    with pytest.raises(ValueError, match=message):
        lcv.FPCARegressor(2).fit(data.X, data.y, covariates=covariates)
    with pytest.raises(ValueError, match=message):
        lcv.nested_cv(lcv.FPCARegressor(2), data.X, data.y, covariates=covariates)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lcv.FPCA(61), "61 components are too many.*allows 60"),
        (lcv.FPCA(1.0), "neither a share"),
        (lcv.FPCARegressor(0.9), "whole number"),
        (lcv.FPCA(grid=np.arange(29)), "grid has 29 times"),
        (lcv.FPCA(grid=np.arange(30) // 2), "increase strictly.*at point 1"),
        (lcv.FPCA(scaling="autoscale"), "scaling='autoscale' is not known"),
        (lcv.FPCAClassifier(penalty="l2"), "penalty='l2' is not known"),
        (lcv.FPCAClassifier(), "y has 3 classes"),
    ],
)
def test_bad_settings(data, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(data.X, np.arange(80) % 3)


def test_bad_curves(data):
    X = data.X.copy()
    X[..., 1] = np.where(X[..., 1] > 0, 1234.567, np.nextafter(1234.567, 0))
    with pytest.raises(ValueError, match="Channel 1 of X is the same"):
        lcv.FPCA(scaling="dimension_sd").fit(X)
    with pytest.raises(ValueError, match="All curves of X are the same"):
        lcv.FPCA().fit(X[..., 1])
    X[3, 2, 0] = np.nan
    with pytest.raises(ValueError, match=r"NaN at row 3.*fill_gaps"):
        lcv.FPCA().fit(X)
    with pytest.raises(ValueError, match="fitted with 1 covariates"):
        lcv.FPCARegressor().fit(data.X, data.y, covariates=np.arange(80)).predict(data.X)


@pytest.mark.parametrize("last", [0.5, 0.03, 1e-3, 1e-5, 1e-9])
def test_the_weights_of_wide_curves_are_orthonormal_however_fast_the_variances_fall(last):
    rng = np.random.default_rng(0)
    left = np.linalg.qr(np.c_[np.ones(20), rng.normal(size=(20, 6))])[0][:, 1:]
    X = left * np.geomspace(1, last, 6) @ np.linalg.qr(rng.normal(size=(1500, 6)))[0].T
    weights = lcv.FPCA(6).fit(X).x_weights_
    assert_allclose(weights.T @ weights, np.eye(6), rtol=0, atol=1e-12)
