"""A row's prediction does not depend on the rows beside it, or on what earlier calls left."""

import pickle

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def problem(n, p, responses=1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) * rng.uniform(0.5, 2, p) + 10
    return X, X @ rng.normal(size=(p, responses)) + rng.normal(size=(n, responses))


@pytest.mark.parametrize(("order", "dtype"), [("C", "f8"), ("F", "f8"), ("C", "f4"), ("F", "f4")])
@pytest.mark.parametrize(("p", "count"), [(3, 1), (13, 10), (515, 3), (2100, 9)])
@pytest.mark.parametrize("responses", [1, 4, 5, 19])
def test_any_number_of_rows_follows_the_fitted_arrays(responses, p, count, order, dtype):
    X, y = problem(263, p, responses)
    model = lcv.PLSRegressor(count, scaling="autoscale").fit(X[:40], y[:40])
    X = X.astype(dtype, order=order)
    scores = (X - model.x_mean_) / model.x_scale_ @ model.x_rotations_
    values = scores @ model.y_loadings_.T + model.y_mean_
    for rows in (1, 3, 7, 8, 25, 263):
        assert_allclose(model.transform(X[:rows]), scores[:rows], rtol=0, atol=1e-11)
        assert_array_equal(model.transform(X[:rows]), model.transform(X)[:rows])
        assert_allclose(model.predict(X[:rows]), values[:rows], rtol=0, atol=1e-10 * y.std())


@pytest.mark.parametrize("decision", ["lda", "argmax", "calibrated"])
@pytest.mark.parametrize("classes", [2, 3, 9])
def test_class_scores_follow_the_coefficients_for_every_count(classes, decision):
    X, y = problem(270, 17)
    labels = y[:, 0].argsort().argsort() * classes // len(y)
    model = lcv.PLSClassifier(4, decision=decision).fit(X, labels)
    path = model.predict_path(X)
    for count in (4, 2, 4):
        slopes, intercepts = model.coefficients(count)
        expected = X @ slopes.T + intercepts
        best = expected[:, 0] > 0 if classes == 2 else expected.argmax(axis=1)
        assert_array_equal(path[count - 1], best)
        for rows in (1, 9, 270):
            scores = model.decision_function(X[:rows], count).reshape(rows, -1)
            assert_allclose(scores, expected[:rows], rtol=0, atol=1e-9)
            assert_array_equal(model.predict(X[:rows], count), best[:rows])


@pytest.mark.parametrize("responses", [1, 9])
@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("call", ["predict", "transform", "distances"])
def test_a_bad_value_is_refused_even_in_a_column_that_was_constant(call, rows, responses):
    X, y = problem(300, 9, responses)
    X[:, 8] = 1
    model = lcv.PLSRegressor(3).fit(X, y)
    X[rows - 1, 8] = np.inf
    with pytest.raises(ValueError, match=f"infinity at row {rows - 1}, column 8"):
        getattr(model, call)(X[:rows])


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("rows", [1, 300])
def test_a_kernel_model_names_the_bad_cell(kernel, rows):
    X, y = problem(300, 9)
    model = lcv.KernelPLSRegressor(3, kernel=kernel).fit(X[:40], y[:40])
    X[rows - 1, 5] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row {rows - 1}, column 5"):
        model.predict(X[:rows])


def test_a_frame_that_passed_does_not_excuse_other_columns():
    X, y = problem(30, 4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = lcv.PLSRegressor(2).fit(frame, y)
    before = pickle.dumps(model)
    assert_allclose(model.predict(frame.iloc[:3]), model.predict(X[:3]))
    assert pickle.dumps(model) == before
    for _ in range(2):
        with pytest.raises(ValueError, match="same order"):
            model.predict(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="holds categories"):
        model.predict(frame.astype({"b": "category"}))
    model.predict(frame)
    frame.columns = list("abdc")
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame)


@pytest.mark.parametrize("responses", [1, 3, 7])
def test_a_model_keeps_its_answers_when_the_training_data_change(responses):
    X, y = problem(300, 9, responses)
    model = lcv.PLSRegressor(3, algorithm="nipals").fit(X, y)
    left, expected = y - y.mean(axis=0), []
    for scores, loadings in zip(model.x_scores_.T, model.y_loadings_.T, strict=True):
        expected.append(left @ loadings / (loadings @ loadings))
        left = left - np.outer(scores, loadings)
    X[:], y[:] = 0, 0
    assert_allclose(model.y_scores_.T, expected, rtol=0, atol=1e-9)
