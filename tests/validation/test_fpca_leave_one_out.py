"""Leave-one-out of the FPCA models, whose folds share one decomposition, against plain refits."""

import latentcv as lcv
import numpy as np
import pytest
from forcing import ANY, forced, run_on
from fpca_oracle import held_out
from latentcv.datasets import make_trajectories
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import LeaveOneOut

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

SHAPES = {"wide": (8, 5, 45, 2), "square": (8, 5, 20, 2), "tall": (12, 5, 11, 2)}


def problem(shape, **options):
    return make_trajectories(*SHAPES[shape], uneven=True, **options)


def leave_one_out(model, X, y=None, **options):
    return run_on("basis", lcv.cross_validate, model, X, y, cv="loo", **options)


def refits(model, X, *arguments, **options):
    return held_out(model, X, np.arange(len(X)), *arguments, **options)


def with_wild_curve(X):
    return np.r_[X[:1] + 1e5 * X[1], X[1:]]


# The noise, a change to the curves, and the folds that may need a refit.
HARD = {
    "plain": (0.5, lambda X: X, 0),
    "float32": (0.5, lambda X: (X + 1e4).astype("f4"), 0),
    "fortran": (0.5, lambda X: np.asfortranarray(X[..., 0]), 0),
    "offset": (0.5, lambda X: X + 1e6, 0),
    "tiny": (0.5, lambda X: X * 1e-60, 0),
    "huge": (0.5, lambda X: X * 1e60, 0),
    "one huge point": (0.5, lambda X: X * np.r_[1e5, np.ones(X.shape[1] - 1)][:, None], 0),
    "unequal channels": (0.5, lambda X: X * [1e-6, 1e6], 0),
    "copies": (0.5, lambda X: X[np.arange(len(X)) // 2], 0),
    "a curve at the mean": (0.5, lambda X: np.r_[X[1:].mean(axis=0)[None], X[1:]], 0),
    "a wild curve": (0.5, with_wild_curve, 1),
    "noise 1e-3": (1e-3, lambda X: X, 0),
    "noise 1e-5": (1e-5, lambda X: X, 0),
    "noise 1e-7": (1e-7, lambda X: X, ANY),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("case", HARD)
def test_least_squares_equals_refits(case, shape):
    noise, change, redone = HARD[case]
    data = problem(shape, noise=noise)
    X, model = change(data.X), lcv.FPCARegressor(8, grid=data.grid)
    result = leave_one_out(model, X, data.y, may_hand_on=redone)
    assert_allclose(result.y_pred, refits(model, X, data.y), rtol=1e-9, atol=1e-7 * data.y.std())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", ["gap_rmse", "integrated_rmse"])
def test_reconstruction_equals_refits(shape, metric):
    data = problem(shape)
    model = lcv.FPCA(3, grid=data.grid, gap_blocks=6, gap_buffer=1)
    result = leave_one_out(model, data.X, metric=metric)
    assert_allclose(result.curve_errors, refits(model, data.X, metric=metric), rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_covariates", [0, 2])
def test_regressions_on_the_scores_equal_refits(shape, n_covariates):
    data = problem(shape)
    covariates = np.random.default_rng(0).normal(5, 1, (len(data.X), n_covariates))
    given = covariates if n_covariates else None
    model = lcv.FPCAClassifier(3, grid=data.grid)
    result = leave_one_out(model, data.X, data.labels, covariates=given)
    assert_allclose(result.y_score[..., 1], refits(model, data.X, data.labels, given), atol=1e-8)
    model = lcv.FPCARegressor(3, grid=data.grid)
    result = leave_one_out(model, data.X, data.y, covariates=given)
    assert_allclose(result.y_pred, refits(model, data.X, data.y, given), atol=1e-9)


def many_folds(fold_size, noise=0.5):
    """More folds than the moments add up one by one. Those of groups differ in size."""
    data = make_trajectories(35, 2 * fold_size, 9, 2, uneven=True, noise=noise)
    return data, np.random.default_rng(0).permutation(len(data.X)) % (70 if fold_size == 1 else 67)


MANY_FOLDS = pytest.mark.parametrize(
    ("fold_size", "scaling"), [(1, "dimension_sd"), (3, "none"), (3, "dimension_sd")]
)


@MANY_FOLDS
@pytest.mark.parametrize("case", [case for case in HARD if case != "noise 1e-7"])
def test_least_squares_on_groups_or_scaled_channels_equals_refits(case, fold_size, scaling):
    noise, change, _ = HARD[case]
    data, folds = many_folds(fold_size, noise)
    X, model = change(data.X), lcv.FPCARegressor(7, grid=data.grid, scaling=scaling)
    # Moments cannot resolve components that are tiny beside the first.
    redone = ANY if noise < 0.5 or case in ("one huge point", "a wild curve") else 0
    result = run_on("moments", lcv.cross_validate, model, X, data.y, cv=folds, may_hand_on=redone)
    expected = held_out(model, X, folds, data.y)
    assert_allclose(result.y_pred, expected, rtol=1e-9, atol=1e-7 * data.y.std())


@MANY_FOLDS
def test_the_other_models_on_groups_or_scaled_channels_equal_refits(fold_size, scaling):
    data, folds = many_folds(fold_size)
    X, settings = data.X * [1, 30], {"grid": data.grid, "scaling": scaling}
    model = lcv.FPCA(2, gap_blocks=4, gap_buffer=0, **settings)
    result = run_on("moments", lcv.cross_validate, model, X, cv=folds)
    assert_allclose(result.curve_errors, held_out(model, X, folds), rtol=1e-9)
    model = lcv.FPCAClassifier(2, **settings)
    result = run_on("moments", lcv.cross_validate, model, X, data.labels, cv=folds)
    assert_allclose(result.y_score[..., 1], held_out(model, X, folds, data.labels), atol=1e-8)


@pytest.mark.parametrize("fold_size", [1, 3])
@pytest.mark.parametrize("kind", ["plain", "offset", "collinear", "like a score", "wild"])
def test_hard_covariates_equal_refits(kind, fold_size):
    data, folds = many_folds(fold_size)
    model = lcv.FPCARegressor(3)
    first, second = np.random.default_rng(0).normal(size=(2, len(folds)))
    second = {
        "plain": second,
        "offset": second + 1e4,
        "collinear": first + 1e-5 * second,
        "like a score": lcv.FPCA(2).fit_transform(data.X)[:, 1] + 1e-4 * second,
        "wild": second * np.where(np.arange(len(folds)) == 5, 1e7, 1),
    }[kind]
    covariates = np.c_[first, second]
    result = lcv.cross_validate(model, data.X, data.y, cv=folds, covariates=covariates)
    expected = held_out(model, data.X, folds, data.y, covariates)
    assert_allclose(result.y_pred, expected, rtol=1e-7, atol=1e-7 * data.y.std())


@pytest.mark.parametrize("size", [1e2, 1e4, 1e6, 1e12])
@pytest.mark.parametrize("scaling", ["none", "dimension_sd"])
def test_a_wild_curve_does_not_reach_the_fit_that_tests_its_group(scaling, size):
    data, folds = many_folds(3)
    X, model = data.X.copy(), lcv.FPCARegressor(4, scaling=scaling)
    X[0] *= size
    test = folds == folds[0]
    result = lcv.cross_validate(model, X, data.y, cv=folds, refit=False)
    expected = model.fit(X[~test], data.y[~test]).predict(X[test])
    assert_allclose(result.y_pred[-1, test], expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("labels", ["vary within groups", "belong to groups"])
def test_draws_with_one_group_left_out_equal_refits(labels):
    data = make_trajectories(100, 2, 6, 2)
    y = data.labels if labels == "vary within groups" else data.groups % 2
    options = {"outer": 3, "inner": "loo", "groups": data.groups, "repeats": 1, "n_permutations": 3}
    for model in (lcv.FPCAClassifier(2), lcv.FPCARegressor(2)):
        one, two = (lcv.nested_cv(model, data.X, y, n_threads=n, **options) for n in (1, 2))
        plain = run_on("raw", lcv.nested_cv, model, data.X, y, **options)
        assert "moments" in one.operators
        assert_array_equal(one.permutation.null, two.permutation.null)
        assert_allclose(one.permutation.null, plain.permutation.null, rtol=1e-9)


@pytest.mark.parametrize("wild", ["curve", "response"])
def test_a_wild_row_does_not_reach_its_own_fit(wild):
    data = problem("tall")
    X, y, model = data.X.copy(), data.y.copy(), lcv.FPCARegressor(1)
    (X if wild == "curve" else y)[7] *= 1e12
    others = np.arange(len(y)) != 7
    result = leave_one_out(model, X, y, may_hand_on=1)
    assert_allclose(result.y_pred[0, 7], model.fit(X[others], y[others]).predict(X[7:8]), rtol=1e-9)


@pytest.mark.parametrize("n_points", [3, 12, 60])
def test_all_the_components_that_the_curves_have(n_points):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)) @ rng.normal(size=(3, n_points)), rng.normal(size=30)
    result = leave_one_out(lcv.FPCARegressor(min(5, n_points)), X, y)
    assert_allclose(result.y_pred[:3], refits(lcv.FPCARegressor(3), X, y), atol=1e-9)
    assert np.isnan(result.y_pred[3:]).all()


def test_tied_eigenvalues_and_constant_curves_are_refitted():
    tied = np.tile(np.r_[np.eye(4), -np.eye(4)], (3, 1))
    for X in (tied, np.ones((24, 4))):
        arguments = lcv.FPCA(2), X
        options = {"cv": "loo", "metric": "integrated_rmse"}
        shared = run_on("basis", lcv.cross_validate, *arguments, may_hand_on=ANY, **options)
        plain = run_on("raw", lcv.cross_validate, *arguments, **options)
        assert_allclose(shared.curve_errors, plain.curve_errors, atol=1e-12)


@pytest.mark.parametrize("cv", ["loo", LeaveOneOut()])
def test_it_is_the_default(cv):
    data = problem("tall")
    assert lcv.cross_validate(lcv.FPCARegressor(3), data.X, data.y, cv=cv).operators == ("basis",)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("covariate", [False, True])
@pytest.mark.parametrize(
    "folds", [{"outer": 3, "inner": "loo"}, {"outer": "loo", "inner": "loo"}, {"outer": "loo"}]
)
def test_nested_runs_and_their_draws_equal_refits_on_any_threads(folds, covariate, classes):
    data = make_trajectories(6, 4, 9, 2)
    model = lcv.FPCAClassifier(2) if classes else lcv.FPCARegressor(2)
    y = data.labels if classes else data.y
    options = folds | {"n_permutations": 4, "repeats": 1, "refit": False}
    options["covariates"] = np.random.default_rng(0).normal(size=len(y)) if covariate else None
    one, two = (lcv.nested_cv(model, data.X, y, n_threads=count, **options) for count in (1, 2))
    with forced("raw"):
        plain = lcv.nested_cv(model, data.X, y, **options)
    assert "basis" in one.operators or "inner" not in folds
    assert_array_equal(one.permutation.null, two.permutation.null)
    assert_allclose(one.permutation.null, plain.permutation.null, rtol=1e-9)
    assert_allclose(one.inner[0].fold_scores, plain.inner[0].fold_scores, atol=1e-9)
    assert one.score == pytest.approx(plain.score, rel=1e-9)
