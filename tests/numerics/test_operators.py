"""Every operator gives what a plain refit of each fold gives."""

import latentcv as lcv
import numpy as np
import oracle_cv
import pytest
from cases import (
    MODELS,
    SCALINGS,
    SHAPES,
    TALL,
    TARGETS,
    WIDE,
    assert_equals_refits,
    assert_same,
    every_score,
    held_out_values,
    make_model,
    make_problem,
    make_weights,
)
from forcing import ANY, DEFAULT, forced, operators_for, run_on
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
every_model = pytest.mark.parametrize("name", MODELS)
both_shapes = pytest.mark.parametrize("shape", SHAPES)


@both_shapes
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("scaling", SCALINGS)
@every_model
def test_cross_validation_equals_refits(name, scaling, target, weighted, shape):
    X, y = make_problem(shape, target, name)
    model = make_model(name, target, scaling=scaling)
    weights = make_weights(len(y)) if weighted else None
    assert_equals_refits(model, X, y, np.arange(len(y)) % 3, sample_weight=weights)


@both_shapes
@pytest.mark.parametrize("decision", ["lda", "argmax"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.5, 2: 4}], ids=str)
@every_model
def test_class_weights_are_recomputed_in_each_fold(name, class_weight, decision, shape):
    X, y = make_problem(shape, "3class", name)
    options = {"class_weight": class_weight, "decision": decision, "scaling": "autoscale"}
    model, folds = make_model(name, "3class", **options), np.arange(len(y)) % 4
    assert_equals_refits(model, X, y, folds, sample_weight=make_weights(len(y)))


@both_shapes
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.01, 1: 0.2, 2: 0}], ids=str)
@pytest.mark.parametrize("name", ["simpls", "rbf", "ncpls"])
def test_small_weights_are_scaled_up_in_each_training_set(name, class_weight, shape):
    X, y = make_problem(shape, "3class", name)
    model = make_model(name, "3class", class_weight=class_weight, scaling="pareto")
    weights = make_weights(len(y)) / 1000
    assert_equals_refits(model, X, y, np.arange(len(y)) % 4, sample_weight=weights)


@both_shapes
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("scaling", ["center", "autoscale", "none"])
@every_model
def test_scaled_responses(name, scaling, weighted, shape):
    X, y = make_problem(shape, "3y", name)
    model, folds = make_model(name, scaling=scaling, scale_y=True), np.arange(len(y)) % 3
    weights = make_weights(len(y)) if weighted else None
    plain = assert_equals_refits(model, X, y, folds, sample_weight=weights)
    for operator, result in plain.items():
        with forced(operator):
            units = lcv.cross_validate(
                model, X, y * [1e-6, 1, 1e6], cv=folds, sample_weight=weights
            )
        assert_same(units.y_pred / [1e-6, 1, 1e6], result.y_pred, y, operator)
        assert_allclose(units.fold_scores, result.fold_scores, rtol=1e-7, err_msg=operator)


@both_shapes
@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
@pytest.mark.parametrize("name", ["rbf", "direct"])
def test_each_fold_has_the_default_gamma_of_its_own_training_rows(name, unit, shape):
    X, y = make_problem(shape)
    folds = np.arange(len(y)) % 4
    X[folds == 0] *= 6
    model = make_model(name)
    assert (
        len({model.fit(unit * X[folds != fold], y[folds != fold]).gamma_ for fold in range(4)}) > 1
    )
    assert_equals_refits(model, unit * X, y, folds)


@pytest.mark.parametrize("scaling", ["none", "scale"])
def test_an_uncentred_fit_reaches_as_many_components_as_rows(scaling):
    X, y = make_problem((8, 20, 1))
    model = lcv.PLSRegressor(9, scaling=scaling).fit(X, y)
    assert model.n_components_ == 8
    assert_same(model.predict(X), y)


@both_shapes
@pytest.mark.parametrize("scaling", ["center", "autoscale"])
@every_model
def test_more_responses_than_rows(name, scaling, shape):
    X, y = make_problem(shape, "120y", name)
    model, folds = make_model(name, scaling=scaling), np.arange(len(y)) % 3
    if name in ("ncpls", "unfolded"):
        # Responses of full rank would make every canonical correlation 1, and the fit arbitrary.
        y = y[:, :3] @ np.random.default_rng(0).normal(size=(3, 120))
    assert_equals_refits(model, X, y, folds, sample_weight=make_weights(len(y)))


@pytest.mark.parametrize("name", ["simpls", "nipals", "svd", "rbf"])
def test_many_classes(name):
    X, y = make_problem((150, 20, 1), "12class")
    assert_equals_refits(make_model(name, "12class", 8), X, y, np.arange(150) % 3)


@pytest.mark.parametrize("scaling", ["center", "autoscale"])
@pytest.mark.parametrize("shape", [(41, 2111, 1), (4999, 13, 1), (203, 197, 1)], ids=str)
def test_tables_that_span_several_blocks(shape, scaling):
    X, y = make_problem(shape, "2y")
    folds = np.random.default_rng(0).permutation(len(y)) % 5
    model = make_model("simpls", scaling=scaling)
    # Forcing a square matrix on the long side would take minutes.
    costly = {41: ["moments"], 4999: ["gram", "fold", "basis"]}.get(len(y), [])
    operators = [operator for operator in operators_for(model, X, y) if operator not in costly]
    assert_equals_refits(model, X, y, folds, operators)


@pytest.mark.parametrize("scaling", ["center", "autoscale"])
def test_leave_one_out(scaling):
    X, y = make_problem((75, 40, 1))
    assert_equals_refits(make_model("simpls", scaling=scaling), X, y, np.arange(75))


@both_shapes
@pytest.mark.parametrize("scaling", ["center", "autoscale"])
@pytest.mark.parametrize(("target", "metric"), [("1y", "rmse"), ("3class", "accuracy")])
@every_model
def test_nested_cv_equals_a_plain_nested_loop(name, target, metric, scaling, shape):
    X, y = make_problem(shape, target, name)
    model, rows = make_model(name, target, scaling=scaling), {"sample_weight": make_weights(len(y))}
    options = {"outer": 4, "inner": 3, "groups": np.arange(len(y)) // 2, "metric": metric, **rows}
    expected = None
    for operator in operators_for(model, X, y):
        with forced(operator):
            result = lcv.nested_cv(model, X, y, refit=False, **options)
        # Computed once: the folds may not depend on the operator either.
        if expected is None:
            expected = oracle_cv.nested(model, X, y, oracle_cv.folds_of(result), metric, **rows)
        choices, held = expected
        assert_array_equal(result.folds["n_components"], choices + 1, operator)
        assert_same(result.y_pred, oracle_cv.in_row_order(held, "y_pred"), y, operator)
        assert result.score == pytest.approx(oracle_cv.METRICS[metric](oracle_cv.join(held)))


@both_shapes
@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("scaling", ["center", "autoscale"])
@pytest.mark.parametrize("target", ["2y", "2class"])
@every_model
def test_the_null_is_the_same_on_every_operator(name, target, scaling, stratify, shape):
    X, y = make_problem(shape, target, name)
    model, rows = make_model(name, target, 3, scaling=scaling), np.arange(len(y))
    nulls = {}
    for operator in operators_for(model, X, y):
        with forced(operator):
            nulls[operator] = lcv.nested_cv(
                model,
                X,
                y,
                outer=3,
                inner=2,
                metric="q2y",
                stratify=stratify and (y if target == "2class" else rows % 3),
                sample_weight=make_weights(len(y)) if shape == "wide" else None,
                n_permutations=4,
                refit=False,
            ).permutation.null
    assert len(set(nulls[DEFAULT])) == 4
    for operator, null in nulls.items():
        assert_allclose(null, nulls[DEFAULT], rtol=0, atol=1e-7, err_msg=operator)


@pytest.mark.parametrize("decay", [1, 0.5, 0.15])
@pytest.mark.parametrize("shape", [(40, 10, 6), (90, 4, 3)], ids=str)
def test_singular_directions_found_together_equal_refits(shape, decay):
    X, y = make_problem(shape, "14y")
    model = make_model("svd", "14y", 9)
    y *= decay ** np.arange(14)
    # At the fastest decay, the last directions are too weak for a square.
    allowed = ANY if decay == 0.15 else 0
    assert_equals_refits(model, X, y, np.arange(len(y)) % 3, may_hand_on=allowed)


@pytest.mark.parametrize(("operator", "shape"), [("moments", TALL), ("gram", WIDE)], ids=str)
def test_rows_that_only_train_or_are_never_used(operator, shape):
    X, y = make_problem(shape, "3y")
    _, always, rest = np.split(np.random.default_rng(0).permutation(len(y)), [10, 20])
    tests = [np.sort(rest[k::4]) for k in range(3)]
    splits = [(np.r_[always, np.setdiff1d(rest, test)], test) for test in tests]
    model = lcv.PLSRegressor(3)
    result = run_on(operator, lcv.cross_validate, model, X, y, cv=splits)
    for actual, folds in zip(
        result.y_pred, oracle_cv.cross_validate(model, X, y, splits), strict=True
    ):
        held = oracle_cv.join(folds)
        assert_same(actual[held.rows], held.y_pred, y)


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
    actual = held_out_values(run_on("gram", lcv.cross_validate, model, X, y, cv=folds))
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
    fast, plain = (
        run_on(name, lcv.nested_cv, model, X, y, **options) for name in (operator, "fold")
    )
    assert_allclose(every_score(fast), every_score(plain), atol=1e-9)
    _, held = oracle_cv.nested(model, X, y, oracle_cv.folds_of(fast), "q2y")
    assert_same(fast.y_pred, oracle_cv.in_row_order(held, "y_pred"), y)
