"""Data on which a careless shortcut loses its digits."""

import latentcv as lcv
import numpy as np
import oracle
import pytest
import small_table as small
from cases import (
    LINEAR,
    MODELS,
    SCALINGS,
    SHAPES,
    TALL,
    WIDE,
    assert_equals_refits,
    assert_same,
    make_curves,
    make_model,
    make_problem,
    make_weights,
)
from forcing import ANY, DEFAULT, forced, operators_for, pls_operators, run_on
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
both_shapes = pytest.mark.parametrize("shape", SHAPES)
two_scalings = pytest.mark.parametrize("scaling", ["center", "autoscale"])


def held_out(operator, model, X, y, **options):
    return run_on(operator, lcv.cross_validate, model, X, y, cv=np.arange(len(y)) % 3, **options)


def assert_handed_on(results, operators=("gram", "panel", "fold", "basis")):
    """Those of `operators` that are among the results left some fits to a stable operator."""
    for operator in results.keys() & operators:
        assert {"raw", "factor"} & set(results[operator].operators), operator


@both_shapes
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("target", ["1y", "3y"])
@pytest.mark.parametrize("name", ["simpls", "nipals", "svd"])
@pytest.mark.parametrize("factor", [1e3, 1e5, 1e7])
def test_one_column_dwarfs_the_rest(factor, name, target, scaling, shape):
    X, y = make_problem(shape, target)
    X[:, 3] *= factor
    model = make_model(name, count=6, scaling=scaling)
    still_dwarfs = scaling in ("center", "none") or (scaling == "pareto" and factor > 1e3)
    allowed = ANY if still_dwarfs else 0
    assert_equals_refits(model, X, y, np.arange(len(y)) % 3, may_hand_on=allowed)


@both_shapes
@pytest.mark.parametrize("factor", [1e3, 1e5, 1e7])
def test_opls_beside_a_dwarfing_column_is_still_pls(factor, shape):
    X, y = make_problem(shape)
    X[:, 3] *= factor
    pls = held_out("raw", lcv.PLSRegressor(6), X, y).y_pred[2:]
    for operator in pls_operators():
        result = held_out(operator, make_model("opls"), X, y, may_hand_on=ANY)
        assert_same(result.y_pred, pls, y, operator)


@both_shapes
def test_a_dwarfing_column_does_not_blur_the_null(shape):
    X, y = make_problem(shape)
    X[:, 3] *= 1e7
    results = {}
    for operator in pls_operators():
        with forced(operator, may_hand_on=ANY):
            results[operator] = lcv.nested_cv(lcv.PLSRegressor(6), X, y, n_permutations=9)
    assert_handed_on(results)
    for operator, result in results.items():
        assert_same(result.y_pred, results["raw"].y_pred, y, operator)
        assert_same(result.permutation.null, results["raw"].permutation.null, y, operator)


@both_shapes
@pytest.mark.parametrize("scaling", ["center", "autoscale", "pareto"])
@pytest.mark.parametrize("name", MODELS)
def test_large_offsets_change_nothing(name, scaling, shape):
    X, y = make_problem(shape, "1y", name)
    # Rounded first, so that adding the offsets is exact.
    X, y = (X + 1e8) - 1e8, (y + 1e6) - 1e6
    model = make_model(name, scaling=scaling)
    expected = held_out(DEFAULT, model, X, y).y_pred
    for operator in operators_for(model, X, y):
        assert_same(held_out(operator, model, X + 1e8, y + 1e6).y_pred - 1e6, expected, y, operator)
    shifted = model.fit(X + 1e8, y + 1e6).predict_path(X + 1e8) - 1e6
    assert_same(shifted, model.fit(X, y).predict_path(X), y)


@both_shapes
@pytest.mark.parametrize("scaling", ["scale", "none"])
@pytest.mark.parametrize(
    ("name", "offset"), [("rbf", 1e6), *((name, 3e4) for name in ("simpls", "opls", "ncpls"))]
)
def test_an_offset_that_is_not_centred_away(name, offset, scaling, shape):
    X, y = make_problem(shape, "1y", name)
    X, model = X + offset, make_model(name, count=6, scaling=scaling)
    allowed = 0 if name == "rbf" else ANY
    assert_equals_refits(model, X, y, np.arange(len(y)) % 3, may_hand_on=allowed)
    assert_same(model.fit(X, y).predict_path(X), oracle.refit(model, X, y, X).values[..., 0], y)


@both_shapes
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-30, 1), (1e30, 1e-30), (1, 1e30)])
@pytest.mark.parametrize("name", LINEAR)
def test_units_change_nothing(name, x_unit, y_unit, shape):
    X, y = make_problem(shape, "3y", name)
    model = make_model(name)
    expected = held_out(DEFAULT, model, X, y).y_pred
    for operator in operators_for(model, X, y):
        actual = held_out(operator, model, X * x_unit, y * y_unit).y_pred / y_unit
        assert_same(actual, expected, y, operator)


def test_a_response_too_small_to_square_is_refused():
    X, y = make_problem("wide", "3y")
    with pytest.raises(ValueError, match=r"y is under 1e-50.*Change the units"):
        make_model("simpls").fit(X * 1e-80, y * 1e-80)


@two_scalings
@pytest.mark.parametrize("shape", [(100, 2000), (400, 45)], ids=str)
@pytest.mark.parametrize("name", ["simpls", "nipals"])
def test_components_past_convergence_stay_at_least_squares(name, shape, scaling):
    rng = np.random.default_rng(0)
    X, X_new = rng.normal(size=shape), rng.normal(size=(10, shape[1]))
    y = X[:, :5].sum(axis=1) + rng.normal(size=len(X))
    model = make_model(name, count=40, scaling=scaling)
    allowed = ANY if shape == (400, 45) else 0
    assert_equals_refits(model, X, y, np.arange(len(y)) % 3, may_hand_on=allowed)

    Z, Z_new = oracle.standardise(X, X_new, np.ones(len(y)), scaling)
    minimum_norm = y.mean() + Z_new @ np.linalg.lstsq(Z, y - y.mean(), rcond=1e-10)[0]
    for prediction in model.fit(X, y).predict_path(X_new)[30:]:
        assert_same(prediction, minimum_norm, y)


@two_scalings
def test_forty_components_of_smooth_spectra(scaling):
    data = lcv.datasets.make_spectra(90, 300, n_sources=12, noise=1e-4)
    model = lcv.PLSRegressor(40, scaling=scaling)
    assert_equals_refits(model, data.X, data.y, np.arange(90) % 5, may_hand_on=ANY)


@both_shapes
@two_scalings
@pytest.mark.parametrize("target", ["1y", "3y"])
@pytest.mark.parametrize("name", ["simpls", "nipals", "unfolded"])
def test_counts_past_the_rank_repeat_the_last_prediction(name, target, scaling, shape):
    X, y = make_problem(shape, target)
    X = X[:, :3] @ np.random.default_rng(0).normal(size=(3, X.shape[1]))
    model = make_model(name, count=8, scaling=scaling)
    results = assert_equals_refits(model, X, y, np.arange(len(y)) % 3, may_hand_on=ANY)
    for operator, result in results.items():
        assert (np.asarray(result.y_pred[3:]) == np.asarray(result.y_pred[2])).all(), operator
        assert len(result.audit) > 0
    assert model.fit(X, y).n_components_ == 3


@pytest.mark.parametrize("scaling", ["center", "none"])
@pytest.mark.parametrize("name", MODELS)
def test_more_components_than_training_rows(name, scaling):
    X, y = make_problem((12, 6, 5), "1y", name)
    assert_equals_refits(make_model(name, count=15, scaling=scaling), X, y, np.arange(12) % 3)


@both_shapes
@two_scalings
@pytest.mark.parametrize("level", [0.1, 1e6 + 0.1])
@pytest.mark.parametrize("name", ["simpls", "rbf", "ncpls"])
def test_a_column_that_is_constant_in_one_training_set(name, level, scaling, shape):
    X, y = make_problem(shape, "1y", name)
    flat = X.reshape(len(X), -1)
    flat[:, 7] = level
    flat[0, 7] += 2
    assert_equals_refits(make_model(name, scaling=scaling), X, y, np.arange(len(y)) % 3)


@both_shapes
@pytest.mark.parametrize("scaling", ["center", "autoscale", "none"])
@pytest.mark.parametrize("size", [1e4, 1e12])
@pytest.mark.parametrize("name", MODELS)
def test_a_wild_held_out_row_does_not_reach_its_folds_model(name, size, scaling, shape):
    X, y = make_problem(shape, "1y", name)
    model = make_model(name, scaling=scaling)
    # Row 0 is the likeliest to be picked as an origin. Its fold-mates show the fold's model.
    expected = held_out(DEFAULT, model, X, y).y_pred[:, 3::3]
    X[0] = size * np.random.default_rng(0).normal(size=X[0].shape)
    y[0] = size
    for operator in operators_for(model, X, y):
        # The other two folds train on the wild row.
        result = held_out(operator, model, X, y, may_hand_on=2)
        assert_same(result.y_pred[:, 3::3], expected, y[1:], operator)


@both_shapes
@pytest.mark.parametrize(
    ("scaling", "operator"),
    [(scaling, name) for scaling in ("center", "autoscale") for name in pls_operators(scaling)],
)
def test_a_wild_outer_fold_does_not_reach_its_inner_loop(operator, scaling, shape):
    X, y = make_problem(shape)
    outer, model = np.arange(len(y)) % 4, lcv.PLSRegressor(5, scaling=scaling)
    wild = 1e9 * (outer == 0)
    with forced(operator):
        before = lcv.nested_cv(model, X, y, outer=outer, refit=False)
    # The other three outer folds train on the wild rows, in six fits each.
    with forced(operator, may_hand_on=18):
        after = lcv.nested_cv(model, X + wild[:, None], y - wild, outer=outer, refit=False)
    assert_allclose(after.inner[0].fold_scores, before.inner[0].fold_scores, atol=1e-7 * y.std())


@pytest.mark.parametrize("scaling", ["center", "autoscale", "none"])
@pytest.mark.parametrize("strong", [1, 3])
@pytest.mark.parametrize("exponent", np.arange(2, 5.1, 0.25))
def test_signal_beneath_a_few_dominant_factors(exponent, strong, scaling):
    """The sizes step through the point where a squared operator must hand its lanes over."""
    rng = np.random.default_rng(int(4 * exponent))
    factors = rng.normal(size=(90, 60))
    sizes = np.where(np.arange(60) < strong, 10**exponent, 1)
    X = (factors * sizes) @ np.linalg.qr(rng.normal(size=(60, 60)))[0]
    y = factors @ rng.normal(size=60) + 0.01 * rng.normal(size=90)
    model, allowed = make_model("simpls", count=25, scaling=scaling), 0 if exponent < 2.5 else ANY
    results = assert_equals_refits(model, X, y, np.arange(90) % 4, may_hand_on=allowed)
    if exponent > 4:
        assert_handed_on(results, ("gram", "panel", "fold", "basis", "moments"))


@pytest.mark.parametrize(
    "column", [0.1, np.where(small.CLASSES, 0.3, 0.1 + 0.2)], ids=["exact", "rounding"]
)
def test_constant_column(column):
    X, y = small.make_table()
    X[:, 7] = column
    assert_allclose(small.held_out(X, y), small.held_out(X[:, :7], y), atol=1e-9)
    result = lcv.nested_cv(small.AUTOSCALED, X, y)
    assert result.model.coef_[7] == result.model.vip_[7] == result.model.selectivity_ratio_[7] == 0
    assert result.importance()[["vip", "coefficient"]].loc[7].tolist() == [0, 0]


@pytest.mark.parametrize("level", [0.1, 1e6 + 0.1])
def test_column_constant_in_one_training_fold(level):
    X, y = small.make_table()
    X[:, 7] = level
    X[0, 7] = 5
    predicted = small.held_out(X, y)[2]
    for fold in range(4):
        used = X[:, :7] if fold == 0 else X
        peer = PLSRegression(3).fit(used[fold != small.FOLDS], y[fold != small.FOLDS])
        assert_allclose(
            predicted[fold == small.FOLDS], peer.predict(used[fold == small.FOLDS]), atol=1e-7
        )


@pytest.mark.parametrize("model", [lcv.PLSRegressor(3), small.AUTOSCALED], ids=repr)
def test_huge_offset(model):
    X, y = small.make_table()
    assert_allclose(small.held_out(X + 1e8, y, model), small.held_out(X, y, model), atol=1e-6)


def test_float32():
    X, y = small.make_table()
    single = (X + 1e4).astype("f4")
    assert_allclose(small.held_out(single, y), small.held_out(single.astype(float), y), atol=1e-10)


def test_columns_in_very_different_units():
    X, y = small.make_table()
    scaled = X * 10.0 ** np.arange(-4, 4)
    assert_allclose(small.held_out(scaled, y), small.held_out(X, y), atol=1e-9)
    model = lcv.nested_cv(small.AUTOSCALED, scaled, y).model
    assert_allclose(scaled @ model.coef_ + model.intercept_, model.predict(scaled), atol=1e-9)


@pytest.mark.parametrize("operator", ["gram", "panel", "fold"])
def test_a_wild_training_row_costs_singular_directions_no_more_digits_than_a_refit(operator):
    X, y = make_problem((90, 20, 10), "5y", seed=3)
    y[3] = 1e9 * np.arange(1, 6)
    model = make_model("svd", "5y", scaling="autoscale" if operator == "panel" else "center")
    folds = np.arange(len(y)) % 5
    fast = run_on(operator, lcv.cross_validate, model, X, y, cv=folds, may_hand_on=4)
    plain = run_on("raw", lcv.cross_validate, model, X, y, cv=folds)
    assert_handed_on({operator: fast})
    assert_same(fast.y_pred, plain.y_pred, y)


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
    before = run_on(operator, lcv.cross_validate, model, cv=folds, **data)
    data[wild][0] *= factor
    # The other three folds train on the wild row.
    after = run_on(operator, lcv.cross_validate, model, cv=folds, may_hand_on=3, **data)
    assert_same(after.y_pred[:, 4::4], before.y_pred[:, 4::4], spread)


def test_a_held_out_value_of_a_tiny_response_leaves_its_fold_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(160, 400))
    y = X[:, :8] + rng.normal(size=(160, 8))
    y[:, -1] *= 1e-11
    wild, folds = y.copy(), np.arange(160) % 5
    wild[0, -1] = 30
    model = lcv.OPLSRegressor(1, n_orthogonal=2)
    before, after = (run_on("gram", lcv.cross_validate, model, X, y, cv=folds) for y in (y, wild))
    assert_allclose(after.y_pred[:, ::5], before.y_pred[:, ::5], rtol=0, atol=1e-10)
