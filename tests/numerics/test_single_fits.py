"""One fit to a very tall or very wide table equals the oracle's."""

import numpy as np
import oracle
import pytest
from cases import LINEAR, assert_same, make_model, make_problem, make_weights
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


@pytest.mark.parametrize(
    ("shape", "target", "order", "dtype", "weighted"),
    [
        ((6007, 5, 3), "1y", "C", "f8", False),
        ((6007, 5, 3), "3y", "F", "f4", True),
        ((37, 211, 13), "1y", "F", "f8", True),
        ((37, 211, 13), "3y", "C", "f4", False),
        ((701, 29, 15), "1y", "C", "f8", True),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", LINEAR)
def test_a_fit_equals_the_oracle_and_its_parts_agree(name, shape, target, order, dtype, weighted):
    X, y = make_problem(shape, target, name)
    X, weights = X.astype(dtype, order=order), make_weights(len(y)) if weighted else None
    model = make_model(name, target, 3, scaling="autoscale").fit(X, y, sample_weight=weights)
    plain = X.astype(float)
    expected = oracle.refit(model, plain, y, plain[:50], weights=weights).values
    assert_same(model.predict_path(X[:50]).reshape(expected.shape), expected, y)

    Z = (plain.reshape(len(y), -1) - model.x_mean_.ravel()) / model.x_scale_.ravel()
    scores, loadings = model.x_scores_, model.x_loadings_
    assert_same(scores, Z @ model.x_rotations_)
    assert_same(model.transform(X), scores)
    if name == "opls":
        scores = np.c_[model.orthogonal_scores_, scores]
        loadings = np.c_[model.orthogonal_loadings_, loadings]
    weights = np.ones(len(y)) if weights is None else weights
    squares = scores.T * weights @ scores
    assert_same(loadings.T, np.linalg.solve(squares, scores.T * weights @ Z))
    t2 = (weights.sum() - 1) * (scores * np.linalg.solve(squares, scores.T).T).sum(axis=1)
    q = ((Z - scores @ loadings.T) ** 2).sum(axis=1)
    for actual in [(model.t2_, model.q_residuals_), model.distances(X)]:
        assert_same(actual[0], t2)
        assert_same(actual[1], q)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", LINEAR)
def test_two_class_margins_equal_plain_lda(name, order):
    X, y = make_problem((2503, 7, 3), "2class", name)
    X = np.asarray(X, order=order)
    model = make_model(name, "2class", 3, decision="lda", class_weight={0: 3}).fit(X, y)
    expected = oracle.refit(model, X, y, X)
    assert_array_equal(model.predict_path(X), expected.labels)
    for count, scores in enumerate(expected.scores, 1):
        assert_same(model.decision_function(X, count), scores[:, 1] - scores[:, 0])


@pytest.mark.parametrize("name", ["simpls", "nipals", "svd", "opls"])
def test_a_wide_fit_of_many_responses_equals_the_oracle(name):
    X, y = make_problem((20, 15, 8), "150y")
    model = make_model(name, "150y", 6).fit(X, y)
    assert_same(model.predict_path(X), oracle.refit(model, X, y, X).values, y)
