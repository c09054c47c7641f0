"""Fits against other packages, and against what the methods must satisfy in theory."""

import latentcv as lcv
import numpy as np
import oracle
import pytest
from cases import (
    LINEAR,
    MODELS,
    SCALINGS,
    SHAPES,
    TARGETS,
    assert_same,
    make_model,
    make_problem,
    make_weights,
)
from ikpls.numpy import PLS as IKPLS
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSSVD, PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
both_shapes = pytest.mark.parametrize("shape", SHAPES)


def split(shape, target, name="simpls"):
    X, y = make_problem(shape, target, name)
    return X[8:], y[8:], X[:8]


def output(model, X):
    return model.decision_function(X) if hasattr(model, "classes_") else model.predict(X)


@both_shapes
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("name", MODELS)
def test_a_fit_equals_the_oracle(name, scaling, target, shape):
    X, y, X_new = split(shape, target, name)
    model, weights = make_model(name, target, scaling=scaling), make_weights(len(y))
    expected = oracle.refit(model, X, y, X_new, weights=weights)
    path = model.fit(X, y, sample_weight=weights).predict_path(X_new)
    assert model.n_components_ == expected.reached
    if target.endswith("y"):
        assert_same(path, expected.values.reshape(4, 8, *y.shape[1:]), y)
        return
    assert_array_equal(path, expected.labels)
    scores = model.decision_function(X_new)
    if target == "2class":
        assert_same(scores, expected.scores[-1] @ [-1, 1])
    else:
        assert_same(scores - scores[:, :1], expected.scores[-1] - expected.scores[-1, :, :1])


@both_shapes
@pytest.mark.parametrize("target", ["3y", "3class"])
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("name", MODELS)
def test_whole_weights_repeat_or_delete_rows(name, scaling, target, shape):
    X, y, X_new = split(shape, target, name)
    weights = np.arange(len(y)) % 4
    X[0] *= 100  # It has weight 0.
    rows = np.repeat(np.arange(len(y)), weights)
    model = make_model(name, target, scaling=scaling)
    weighted = output(model.fit(X, y, sample_weight=weights), X_new)
    assert_same(weighted, output(model.fit(X[rows], y[rows]), X_new))


@both_shapes
@pytest.mark.parametrize("scaling", ["center", "autoscale"])
@pytest.mark.parametrize(("name", "target"), [("simpls", "1y"), ("nipals", "1y"), ("nipals", "3y")])
def test_pls_agrees_with_ikpls(name, target, scaling, shape):
    X, y, X_new = split(shape, target)
    theirs = IKPLS(scale_X=scaling == "autoscale", scale_Y=False, ddof=1).fit(X, y, 6)
    path = make_model(name, count=6, scaling=scaling).fit(X, y).predict_path(X_new)
    assert_same(path, theirs.predict(X_new).reshape(path.shape), y)


@both_shapes
@pytest.mark.parametrize(("target", "scale"), [("1y", False), ("1y", True), ("3y", False)])
def test_nipals_agrees_with_scikit_learn(target, scale, shape):
    X, y, X_new = split(shape, target)
    theirs = PLSRegression(4, scale=scale, tol=1e-24, max_iter=100_000).fit(X, y)
    ours = make_model("nipals", scaling="autoscale" if scale else "center").fit(X, y)
    assert_same(ours.predict(X_new), theirs.predict(X_new), y)
    assert_same(np.atleast_2d(ours.coef_), theirs.coef_)
    assert_same(ours.x_weights_ / np.linalg.norm(ours.x_weights_, axis=0), theirs.x_weights_)


@both_shapes
def test_pls_svd_is_least_squares_on_scikit_learns_scores(shape):
    X, y, X_new = split(shape, "3y")
    svd = PLSSVD(2, scale=False).fit(X, y)
    expected = LinearRegression().fit(svd.transform(X), y).predict(svd.transform(X_new))
    assert_same(make_model("svd", count=2).fit(X, y).predict(X_new), expected, y)


@pytest.mark.parametrize(("target", "cap"), [("1y", 1), ("3y", 3), ("2class", 1), ("4class", 3)])
def test_pls_svd_stops_at_the_rank_of_the_response(target, cap):
    assert make_model("svd", target, 6).fit(*make_problem("tall", target)).n_components_ == cap


def test_full_rank_lda_agrees_with_scikit_learn():
    X, y, X_new = split((3000, 5, 1), "3class")
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).decision_function(X_new)
    ours = lcv.PLSClassifier(5).fit(X, y).decision_function(X_new)
    # scikit-learn divides the covariance by n, and we by n - G.
    priors = np.log(np.bincount(y) / len(y))
    theirs = priors + (theirs - priors) * (len(y) - 3) / len(y)
    # Our ridge is 1e-8 of the mean variance.
    assert_allclose(np.diff(ours), np.diff(theirs), rtol=0, atol=1e-6)


@both_shapes
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("name", LINEAR)
def test_coefficients_in_raw_units_reproduce_the_predictions(name, scaling, shape):
    X, y, X_new = split(shape, "3y", name)
    model = make_model(name, scaling=scaling).fit(X, y)
    linear = X_new.reshape(8, -1) @ model.coef_.reshape(3, -1).T + model.intercept_
    assert_same(linear, model.predict(X_new), y)


@pytest.mark.parametrize("name", MODELS)
def test_scores_are_the_transformed_rows_and_signs_are_fixed(name):
    X, y = make_problem("wide", "3y", name)
    model = make_model(name, count=3).fit(X, y)
    assert_same(model.transform(X), model.x_scores_)
    weights = model.x_weights_.reshape(-1, 3)
    assert (weights[np.abs(weights).argmax(axis=0), np.arange(3)] > 0).all()


@both_shapes
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("k", [1, 3])
def test_opls_predicts_one_response_as_pls_with_more_components(k, scaling, shape):
    X, y, X_new = split(shape, "1y")
    opls = lcv.OPLSRegressor(2, n_orthogonal=k, scaling=scaling).fit(X, y).predict_path(X_new)
    pls = lcv.PLSRegressor(2 + k, scaling=scaling).fit(X, y).predict_path(X_new)
    assert_same(opls, pls[k:], y)


@both_shapes
@pytest.mark.parametrize("target", ["1y", "3y"])
def test_orthogonal_scores_are_uncorrelated_with_every_response(target, shape):
    X, y = make_problem(shape, target)
    model = lcv.OPLSRegressor(2, n_orthogonal=3).fit(X, y)
    assert model.orthogonal_scores_.shape == (len(X), 3)
    assert model.orthogonal_loadings_.shape == (X.shape[1], 3)
    assert_allclose(np.corrcoef(model.orthogonal_scores_.T, y.T)[:3, 3:], 0, atol=1e-10)


def test_opls_goes_on_when_no_orthogonal_direction_is_left():
    X, y, X_new = split((40, 3, 1), "3y")
    model = lcv.OPLSRegressor(3, n_orthogonal=2).fit(X, y)
    assert_same(model.predict(X_new), LinearRegression().fit(X, y).predict(X_new), y)


@both_shapes
@pytest.mark.parametrize("target", ["1y", "3y"])
def test_first_degree_and_linear_kernels_are_linear_pls(target, shape):
    X, y, X_new = split(shape, target)

    def path(model):
        return model.fit(X, y).predict_path(X_new)

    first_degree = lcv.KernelPLSRegressor(4, kernel="poly", degree=1, gamma=0.3)
    assert_same(path(first_degree), path(make_model("nipals")), y)
    assert_same(path(lcv.KernelPLSRegressor(4, kernel="linear")), path(make_model("simpls")), y)


def test_a_kernel_can_have_more_components_than_x_has_columns():
    X, y = make_problem((50, 2, 1))
    assert lcv.KernelPLSRegressor(6, gamma=1.0).fit(X, y).n_components_ == 6


@pytest.mark.parametrize("name", ["simpls", "svd"])
def test_hundreds_of_noise_responses_are_solved_exactly(name):
    # A randomised SVD is off by 0.6% here, where the singular values lie close together.
    rng = np.random.default_rng(0)
    X, y, X_new = (rng.normal(size=size) for size in [(250, 300), (250, 200), (5, 300)])
    model = make_model(name)
    assert_same(model.fit(X, y).predict_path(X_new), oracle.refit(model, X, y, X_new).values, y)


def test_a_large_problem_with_many_classes_is_still_simpls():
    # fastPLS changes its estimator once rows x columns x classes reaches 5e8.
    rng = np.random.default_rng(0)
    y = np.arange(10_000) % 100
    X = rng.normal(size=(10_000, 500)) + 0.2 * rng.normal(size=(100, 500))[y]
    model = lcv.PLSClassifier(4, decision="argmax").fit(X, y)
    assert_same(model.decision_function(X[:50]), oracle.refit(model, X, y, X[:50]).values[-1])
