"""Shortcuts that only large or lopsided tables reach give what the plain computation gives."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import fpca_oracle
import latentcv as lcv
import numpy as np
import oracle
import oracle_cv
import pytest
from cases import (
    LINEAR,
    assert_equals_refits,
    assert_same,
    forced,
    make_model,
    make_problem,
    make_weights,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
TALL, WIDE = (403, 4, 3), (131, 23, 9)


def on(operator, function, *arguments, **options):
    """A run on that operator, which must have been able to take it."""
    with forced(operator):
        result = function(*arguments, refit=False, **options)
    assert operator in result.operators
    return result


def held_out_values(result):
    return result.y_pred if result.y_pred.dtype.kind == "f" else result.y_score


def every_score(result):
    inner = [cv.fold_scores.ravel() for cv in result.inner]
    return np.concatenate([*inner, result.scores, result.permutation.null])


def make_curves(n, points=12):
    """Smooth curves in two channels of different size, far from zero, on an uneven grid."""
    rng = np.random.default_rng(0)
    grid = np.sort(rng.uniform(0, 1, points))
    latent = rng.normal(size=(n, 6)) * 0.6 ** np.arange(6)
    waves = np.cos(3 * np.arange(6)[:, None, None] * grid[:, None] + rng.normal(size=(6, 1, 2)))
    X = np.tensordot(latent, waves, 1) + 1e-3 * rng.normal(size=(n, points, 2))
    return X * [1, 10] + 1e4, latent[:, :3] @ [1, 2, 3] + rng.normal(size=n), grid


# Single fits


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


@pytest.mark.parametrize("shape", [(6007, 5, 3), (37, 21, 13)], ids=str)
def test_the_canonical_correlation_of_one_response_is_a_plain_correlation(shape):
    X, y = make_problem(shape, "1y", "ncpls")
    model = lcv.NCPLSRegressor(3).fit(X, y)
    Z = (X - X.mean(axis=0)).reshape(len(y), -1)
    residuals = y - np.r_[np.full((1, len(y)), y.mean()), model.predict_path(X)[:-1]]
    expected = [np.corrcoef(Z @ (Z.T @ rest), rest)[0, 1] for rest in residuals]
    assert_allclose(model.canonical_correlations_, expected, rtol=1e-8)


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


@pytest.mark.parametrize("decay", [1, 0.5, 0.15])
@pytest.mark.parametrize("shape", [(40, 10, 6), (90, 4, 3)], ids=str)
def test_singular_directions_found_together_equal_refits(shape, decay):
    X, y = make_problem(shape, "14y")
    model = make_model("svd", "14y", 9)
    assert_equals_refits(model, X, y * decay ** np.arange(14), np.arange(len(y)) % 3)


@pytest.mark.parametrize("operator", ["gram", "panel", "fold"])
def test_a_wild_training_row_costs_singular_directions_no_more_digits_than_a_refit(operator):
    X, y = make_problem((90, 20, 10), "5y", seed=3)
    y[3] = 1e9 * np.arange(1, 6)
    model = make_model("svd", "5y", scaling="autoscale" if operator == "panel" else "center")
    folds = np.arange(len(y)) % 5
    fast, plain = (
        on(name, lcv.cross_validate, model, X, y, cv=folds) for name in (operator, "raw")
    )
    assert_same(fast.y_pred, plain.y_pred, y)


# Moments, whose training totals are differences


@pytest.mark.parametrize("absent", range(3))
@pytest.mark.parametrize("name", ["opls", "svd"])
def test_moments_find_no_direction_in_an_absent_class(name, absent):
    X, y = make_problem((30_011, 3, 2), "3class")
    folds = np.where(y == absent, 0, np.arange(len(y)) % 3)
    model = make_model(name, "3class", 2, decision="argmax")
    assert_equals_refits(model, X, y, folds, ["moments"])


@pytest.mark.parametrize("arrange", [np.asarray, np.sort], ids=["shuffled", "sorted"])
def test_long_sums_leave_no_second_direction_between_two_classes_of_three(arrange):
    rng = np.random.default_rng(3)
    X = rng.exponential(size=(600_000, 8)) @ rng.normal(size=(8, 8))
    y = arrange(rng.integers(3, size=len(X)))
    model, folds = make_model("opls", "3class", decision="argmax"), np.arange(len(y)) % 3 * (y > 0)
    train, test = folds > 0, np.flatnonzero(folds == 0)[:100]
    expected = oracle.refit(model, X[train], y[train], X[test], n_classes=3).values
    for operator in ("moments", "raw"):
        result = on(operator, lcv.cross_validate, model, X, y, cv=folds)
        assert_same(result.y_score[:, test], expected)


@pytest.mark.parametrize("target", ["1y", "3class"])
def test_moments_of_many_rows_equal_raw_products(target):
    X, y = make_problem((30_011, 3, 2), target)
    model = make_model("simpls", target, 3)
    if target == "3class":
        model.set_params(class_weight="balanced")
    options = {"outer": 3, "inner": 4, "metric": "q2y", "n_permutations": 2}
    fast, plain = (on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw"))
    assert_allclose(every_score(fast), every_score(plain), atol=1e-9)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.2, 2: 4}], ids=str)
@pytest.mark.parametrize("case", ["zeros", "heavy", "absent"])
def test_moments_weigh_each_training_set_as_a_refit_does(case, class_weight):
    X, y = make_problem(TALL, "3class")
    folds, weights = np.arange(len(y)) % 4, make_weights(len(y))
    if case == "zeros":
        weights[::3] = 0
    elif case == "heavy":
        weights[0] = 1e4
    else:
        y[(y == 2) & (folds > 0)] = 1
    model = lcv.PLSClassifier(3, scaling="autoscale", class_weight=class_weight, decision="argmax")
    results = assert_equals_refits(model, X, y, folds, ["moments"], sample_weight=weights)
    assert "moments" in results["moments"].operators


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
def test_moments_leave_one_out(weighted):
    X, y = make_problem((150, 4, 3), "3y")
    weights = make_weights(len(y)) if weighted else None
    model = lcv.PLSRegressor(3, scaling="autoscale")
    assert_equals_refits(model, X, y, np.arange(len(y)), ["moments"], sample_weight=weights)


@pytest.mark.parametrize(("operator", "shape"), [("moments", TALL), ("gram", WIDE)], ids=str)
def test_rows_that_only_train_or_are_never_used(operator, shape):
    X, y = make_problem(shape, "3y")
    _, always, rest = np.split(np.random.default_rng(0).permutation(len(y)), [10, 20])
    tests = [np.sort(rest[k::4]) for k in range(3)]
    splits = [(np.r_[always, np.setdiff1d(rest, test)], test) for test in tests]
    model = lcv.PLSRegressor(3)
    result = on(operator, lcv.cross_validate, model, X, y, cv=splits)
    for actual, folds in zip(
        result.y_pred, oracle_cv.cross_validate(model, X, y, splits), strict=True
    ):
        held = oracle_cv.join(folds)
        assert_same(actual[held.rows], held.y_pred, y)


@pytest.mark.parametrize("piped", [False, True], ids=["bare", "pipeline"])
@pytest.mark.parametrize("metric", ["q2y", "r2y"])
@pytest.mark.parametrize("target", ["1y", "3class"])
def test_moments_permute_groups_with_their_weights(target, metric, piped):
    X, y = make_problem((400, 4, 3), target)
    model = make_model("simpls", target, 3)
    model = make_pipeline(StandardScaler(), model) if piped else model
    options = {"outer": 3, "inner": 3, "groups": np.arange(400) % 20, "permute": "blocks"}
    options |= {"metric": metric, "n_permutations": 3, "sample_weight": make_weights(400)}
    fast, plain = (on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw"))
    assert_allclose(every_score(fast), every_score(plain), atol=1e-9)


# Products that the folds of a partition share


@pytest.mark.parametrize("case", ["offset", "constant", "sorted", "classes", "many"])
@pytest.mark.parametrize("name", ["simpls", "nipals", "svd", "opls", "rbf"])
def test_folds_share_the_gram_matrix_times_the_responses(name, case):
    target = {"classes": "4class", "many": "60y"}.get(case, "4y")
    X, y = make_problem(WIDE, target)
    folds = np.arange(len(y)) % 5
    if case == "offset":
        y += 1e6 * np.arange(4)
    elif case == "constant":
        y[:, 1] = 0.1
    elif case == "sorted":
        y += 30 * (folds == 0)[:, None]
    model = make_model(name, target, 3)
    actual = held_out_values(on("gram", lcv.cross_validate, model, X, y, cv=folds))
    expected = oracle_cv.cross_validate(model, X, y, oracle_cv.label_splits(folds))
    for values, held in zip(actual, expected, strict=True):
        spread = None if case == "classes" else y - y.mean(axis=0)
        assert_same(values, oracle_cv.in_row_order(held, "y_score"), spread)


@pytest.mark.parametrize(
    ("operator", "scaling"), [("gram", "center"), ("raw", "autoscale"), ("panel", "autoscale")]
)
def test_inner_fits_skip_their_outer_fold_in_every_draw(operator, scaling):
    X, y = make_problem((231, 23, 9), "3y")
    model = lcv.PLSRegressor(3, scaling=scaling)
    options = {"outer": 3, "inner": 4, "metric": "q2y", "n_permutations": 3}
    fast, plain = (on(name, lcv.nested_cv, model, X, y, **options) for name in (operator, "fold"))
    assert_allclose(every_score(fast), every_score(plain), atol=1e-9)
    _, held = oracle_cv.nested(model, X, y, oracle_cv.folds_of(fast), "q2y")
    assert_same(fast.y_pred, oracle_cv.in_row_order(held, "y_pred"), y)


@pytest.mark.parametrize("factor", [1e2, 1e6, 1e20])
@pytest.mark.parametrize(
    ("operator", "name", "wild"),
    [
        *[("gram", name, wild) for name in ("simpls", "opls", "rbf") for wild in ("X", "y")],
        *[("moments", "simpls", wild) for wild in ("X", "y", "sample_weight")],
        *[("moments", "fpca", wild) for wild in ("X", "y")],
    ],
)
def test_a_wild_row_leaves_the_model_that_tests_it_alone(operator, name, wild, factor):
    if name == "fpca":
        model, (X, y, _) = lcv.FPCARegressor(3), make_curves(403)
    else:
        model = make_model(name, count=3)
        X, y = make_problem(WIDE if operator == "gram" else TALL, "3y")
    data = {"X": X, "y": y} | ({wild: make_weights(len(y))} if wild == "sample_weight" else {})
    folds, spread = np.arange(len(y)) % 4, y.copy()
    before = on(operator, lcv.cross_validate, model, cv=folds, **data)
    data[wild][0] *= factor
    after = on(operator, lcv.cross_validate, model, cv=folds, **data)
    assert_same(after.y_pred[:, 4::4], before.y_pred[:, 4::4], spread)


# Functional regression from sums


@pytest.mark.parametrize("case", ["plain", "offset", "nearly constant", "sorted"])
@pytest.mark.parametrize("scaling", ["none", "dimension_sd"])
def test_functional_regression_from_sums_equals_refits(scaling, case):
    X, y, grid = make_curves(4201)
    folds = np.arange(len(y)) % 4
    if case == "offset":
        y += 1e6
    elif case == "nearly constant":
        y[1:] = 0.1
    elif case == "sorted":
        y += 1e3 * (folds < 3)
    model = lcv.FPCARegressor(4, grid=grid, scaling=scaling)
    result = on("moments", lcv.cross_validate, model, X, y, cv=folds)
    assert_same(result.y_pred, fpca_oracle.held_out(model, X, folds, y), y)


@pytest.mark.parametrize(
    "design",
    [{"repeats": 2}, {"groups": np.arange(600) % 20, "permute": "within_groups"}],
    ids=["repeats", "groups"],
)
def test_functional_permutations_from_sums_equal_those_from_scores(design):
    X, y, grid = make_curves(600)
    model, options = lcv.FPCARegressor(3, grid=grid), {"n_permutations": 9, **design}
    fast, plain = (on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw"))
    assert_allclose(every_score(fast), every_score(plain), rtol=1e-9)


def test_later_batches_of_draws_reuse_the_functional_designs():
    X, y, _ = make_curves(30_000, points=4)
    model, options = lcv.FPCARegressor(3), {"outer": 2, "inner": 2, "n_permutations": 60}
    fast, plain = (on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw"))
    assert_allclose(every_score(fast), every_score(plain), rtol=1e-9)
    with ThreadPoolExecutor(2) as pool:
        shared_out = on("moments", lcv.nested_cv, model, X, y, executor=pool, **options)
    assert_array_equal(every_score(shared_out), every_score(fast))


# Work that threads share


@pytest.mark.parametrize(
    ("operator", "shape", "target", "scaling"),
    [
        ("raw", (611, 37, 19), "3y", "autoscale"),
        ("panel", (211, 101, 23), "1y", "autoscale"),
        ("gram", (611, 37, 19), "3class", "center"),
        ("gram", (100, 30, 10), "5000y", "center"),
        ("factor", (211, 101, 23), "1y", "center"),
        ("moments", (30_011, 7, 3), "2class", "autoscale"),
    ],
    ids=str,
)
def test_threads_change_no_bit_on_tables_worth_sharing_out(operator, shape, target, scaling):
    X, y = make_problem(shape, target)
    model = make_model("simpls", target, 3, scaling=scaling)
    options = {"outer": 3, "inner": 3, "metric": "q2y", "n_permutations": 2}
    one, *more = (
        on(operator, lcv.nested_cv, model, X, y, n_threads=n, **options) for n in (1, 2, 7)
    )
    for result in more:
        assert_array_equal(every_score(result), every_score(one))
        assert_array_equal(held_out_values(result), held_out_values(one))


def test_a_held_out_value_of_a_tiny_response_leaves_its_fold_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(160, 400))
    y = X[:, :8] + rng.normal(size=(160, 8))
    y[:, -1] *= 1e-11
    wild, folds = y.copy(), np.arange(160) % 5
    wild[0, -1] = 30
    model = lcv.OPLSRegressor(1, n_orthogonal=2)
    before, after = (on("gram", lcv.cross_validate, model, X, y, cv=folds) for y in (y, wild))
    assert_allclose(after.y_pred[:, ::5], before.y_pred[:, ::5], rtol=0, atol=1e-10)


def test_a_model_that_has_predicted_does_not_keep_its_decision_function_alive():
    class Owner:
        def decide(self, indicators):
            return indicators.argmax(axis=1)

    X, owner = np.random.default_rng(0).normal(size=(20, 3)), Owner()
    owner.model = lcv.PLSClassifier(3, decision=owner.decide).fit(X, X[:, 0] > 0)
    assert (owner.model.predict(X) == (X[:, 0] > 0)).mean() > 0.7
    watched = weakref.ref(owner)
    del owner
    gc.collect()
    assert watched() is None
