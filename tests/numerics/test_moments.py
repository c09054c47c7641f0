"""The `moments` operator equals refits, although it finds training totals by subtraction."""

from concurrent.futures import ThreadPoolExecutor

import fpca_oracle
import latentcv as lcv
import numpy as np
import oracle
import pytest
from cases import (
    TALL,
    assert_equals_refits,
    assert_same,
    every_score,
    make_curves,
    make_model,
    make_problem,
    make_weights,
)
from forcing import run_on
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


@pytest.mark.parametrize("absent", range(3))
@pytest.mark.parametrize("name", ["opls", "svd"])
def test_moments_find_no_direction_in_an_absent_class(name, absent):
    X, y = make_problem((30_011, 3, 2), "3class")
    folds = np.where(y == absent, 0, np.arange(len(y)) % 3)
    model = make_model(name, "3class", 2, decision="argmax")
    # Only the fit that lacks a class may be handed on.
    assert_equals_refits(model, X, y, folds, ["moments"], may_hand_on=1)


@pytest.mark.parametrize("arrange", [np.asarray, np.sort], ids=["shuffled", "sorted"])
def test_long_sums_leave_no_second_direction_between_two_classes_of_three(arrange):
    rng = np.random.default_rng(3)
    X = rng.exponential(size=(600_000, 8)) @ rng.normal(size=(8, 8))
    y = arrange(rng.integers(3, size=len(X)))
    model, folds = make_model("opls", "3class", decision="argmax"), np.arange(len(y)) % 3 * (y > 0)
    train, test = folds > 0, np.flatnonzero(folds == 0)[:100]
    expected = oracle.refit(model, X[train], y[train], X[test], n_classes=3).values
    for operator, allowed in {"moments": 1, "raw": 0}.items():
        result = run_on(operator, lcv.cross_validate, model, X, y, cv=folds, may_hand_on=allowed)
        assert_same(result.y_score[:, test], expected)


@pytest.mark.parametrize("target", ["1y", "3class"])
def test_moments_of_many_rows_equal_raw_products(target):
    X, y = make_problem((30_011, 3, 2), target)
    model = make_model("simpls", target, 3)
    if target == "3class":
        model.set_params(class_weight="balanced")
    options = {"outer": 3, "inner": 4, "metric": "q2y", "n_permutations": 2}
    fast, plain = (
        run_on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw")
    )
    assert_allclose(every_score(fast), every_score(plain), atol=1e-9)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.2, 2: 4}], ids=str)
@pytest.mark.parametrize("case", ["zeros", "heavy", "absent"])
@pytest.mark.parametrize("n_folds", [4, 70])  # Many folds share bins.
def test_moments_weigh_each_training_set_as_a_refit_does(n_folds, case, class_weight):
    X, y = make_problem(TALL, "3class")
    folds, weights = np.arange(len(y)) % n_folds, make_weights(len(y))
    if case == "zeros":
        weights[::3] = 0
    elif case == "heavy":
        weights[0] = 1e4
    else:
        y[(y == 2) & (folds > 0)] = 1
    model = lcv.PLSClassifier(3, scaling="autoscale", class_weight=class_weight, decision="argmax")
    assert_equals_refits(model, X, y, folds, ["moments"], sample_weight=weights)


def test_moments_balance_the_classes_of_each_inner_fold_and_draw():
    X, y = make_problem((90, 4, 3), "3class")
    model = lcv.PLSClassifier(2, class_weight="balanced")
    options = {"outer": 3, "inner": "loo", "metric": "q2y", "n_permutations": 2, "repeats": 1}
    fast, plain = (
        run_on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw")
    )
    assert_allclose(every_score(fast), every_score(plain), atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
def test_moments_leave_one_out(weighted):
    X, y = make_problem((150, 4, 3), "3y")
    weights = make_weights(len(y)) if weighted else None
    model = lcv.PLSRegressor(3, scaling="autoscale")
    assert_equals_refits(model, X, y, np.arange(len(y)), ["moments"], sample_weight=weights)


@pytest.mark.parametrize("piped", [False, True], ids=["bare", "pipeline"])
@pytest.mark.parametrize("metric", ["q2y", "r2y"])
@pytest.mark.parametrize("target", ["1y", "3class"])
def test_moments_permute_groups_with_their_weights(target, metric, piped):
    X, y = make_problem((400, 4, 3), target)
    model = make_model("simpls", target, 3)
    model = make_pipeline(StandardScaler(), model) if piped else model
    options = {"outer": 3, "inner": 3, "groups": np.arange(400) % 20, "permute": "blocks"}
    options |= {"metric": metric, "n_permutations": 3, "sample_weight": make_weights(400)}
    fast, plain = (
        run_on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw")
    )
    assert_allclose(every_score(fast), every_score(plain), atol=1e-9)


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
    result = run_on("moments", lcv.cross_validate, model, X, y, cv=folds)
    assert_same(result.y_pred, fpca_oracle.held_out(model, X, folds, y), y)


@pytest.mark.parametrize(
    "design",
    [{"repeats": 2}, {"groups": np.arange(600) % 20, "permute": "within_groups"}],
    ids=["repeats", "groups"],
)
def test_functional_permutations_from_sums_equal_those_from_scores(design):
    X, y, grid = make_curves(600)
    model, options = lcv.FPCARegressor(3, grid=grid), {"n_permutations": 9, **design}
    fast, plain = (
        run_on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw")
    )
    assert_allclose(every_score(fast), every_score(plain), rtol=1e-9)


def test_later_batches_of_draws_reuse_the_functional_designs():
    X, y, _ = make_curves(30_000, points=4)
    model, options = lcv.FPCARegressor(3), {"outer": 2, "inner": 2, "n_permutations": 60}
    fast, plain = (
        run_on(name, lcv.nested_cv, model, X, y, **options) for name in ("moments", "raw")
    )
    assert_allclose(every_score(fast), every_score(plain), rtol=1e-9)
    with ThreadPoolExecutor(2) as pool:
        shared_out = run_on("moments", lcv.nested_cv, model, X, y, executor=pool, **options)
    assert_array_equal(every_score(shared_out), every_score(fast))
