"""N-CPLS: its options, and the inputs on which NCPLS.jl is fragile."""

import latentcv as lcv
import numpy as np
import oracle
import pytest
from cases import assert_equals_refits, assert_same, make_model, make_problem, make_weights
from forcing import DEFAULT, run_on
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
both_forms = pytest.mark.parametrize("name", ["ncpls", "unfolded"])


def problem(target="1y", shape=(40, 6, 5), seed=0):
    """X, y and two additional responses that X explains in part."""
    X, y = make_problem(shape, target, "ncpls", seed)
    return X, y, X.reshape(len(X), -1)[:, :2] + np.random.default_rng(seed).normal(size=(len(X), 2))


@pytest.mark.parametrize("target", ["1y", "3y", "2class", "3class"])
@pytest.mark.parametrize("with_extra", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"orthogonalize_modes": True},
        {"center_y": False},
        {"scaling": "none"},
        {"scaling": "pareto"},
    ],
    ids=str,
)
@both_forms
def test_options_equal_refits(name, options, with_extra, target):
    X, y, extra = problem(target)
    rows = {"sample_weight": make_weights(40), "y_extra": extra if with_extra else None}
    assert_equals_refits(make_model(name, target, **options), X, y, np.arange(40) % 3, **rows)


@pytest.mark.parametrize("modes", [(20,), (1, 12), (3, 30), (4, 3, 5), (3, 2, 4, 2)], ids=str)
def test_any_number_of_modes_converges_under_the_default_tolerance(modes):
    X, y, _ = problem("2y", (40, *modes))
    assert_equals_refits(lcv.NCPLSRegressor(3), X, y, np.arange(40) % 2, operators=[DEFAULT])


def fit_to_pattern(pattern, **options):
    """A one-component model whose free weight is `pattern`."""
    y = np.arange(4.0)
    return lcv.NCPLSRegressor(1, **options).fit(np.multiply.outer(y, pattern), y)


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-6])
def test_the_rank_one_step_resolves_a_small_spectral_gap(gap):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(size, 30)))[0] for size in (40, 30))
    pattern = left * (1 - gap * np.arange(30)) @ right.T
    model = fit_to_pattern(pattern)
    found = np.outer(*(weights[:, 0] for weights in model.mode_weights_))
    expected = np.outer(left[:, 0], right[:, 0])
    assert_allclose(found * np.sign(np.vdot(found, expected)), expected, rtol=0, atol=1e-8)


def assert_mode_weights_are_those_of_plain_sweeps(model, pattern):
    for found, expected in zip(model.mode_weights_, oracle.rank_one(pattern), strict=True):
        assert_allclose(found[:, 0] * np.sign(expected @ found), expected, rtol=0, atol=1e-7)


def test_mode_weights_of_noise_converge_where_plain_sweeps_do():
    # Plain sweeps need more than the default max_iter on several of these.
    for seed in range(40):
        pattern = np.random.default_rng(seed).normal(size=(24, 20, 22))
        model = fit_to_pattern(pattern)
        assert model.converged_.all(), seed
        assert_mode_weights_are_those_of_plain_sweeps(model, pattern)


@pytest.mark.parametrize("modes", [(2, 2, 2), (1, 2, 3), (3, 2, 4, 2)], ids=str)
def test_sweeps_past_convergence_stay_there(modes):
    for seed in range(20):
        pattern = np.random.default_rng(seed).normal(size=modes)
        model = fit_to_pattern(pattern, tol=0, max_iter=600 + seed)
        assert model.n_iter_ == 600 + seed
        assert_mode_weights_are_those_of_plain_sweeps(model, pattern)


def test_pure_noise_equals_refits():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 40, 30)), rng.normal(size=60)
    assert_equals_refits(lcv.NCPLSRegressor(5), X, y, np.arange(60) % 10, operators=[DEFAULT])


def test_too_few_sweeps_warn():
    X, y, _ = problem("1y", (40, 4, 3, 5))
    with pytest.warns(UserWarning, match="converge"):
        lcv.NCPLSRegressor(2, max_iter=2).fit(X, y)


@both_forms
def test_full_rank_with_weights_is_weighted_least_squares(name):
    X, y, extra = problem("2y", (40, 4))
    weights = make_weights(40)
    model = make_model(name).fit(X, y, sample_weight=weights, y_extra=extra)
    assert_same(model.predict(X), LinearRegression().fit(X, y, weights).predict(X), y)


def test_weights_repeat_the_additional_responses_too():
    X, y, extra = problem("2y")
    weights = np.arange(40) % 3
    rows, model = np.repeat(np.arange(40), weights), lcv.NCPLSRegressor(4, scaling="none")
    weighted = model.fit(X, y, sample_weight=weights, y_extra=extra).predict_path(X)
    assert_same(weighted, model.fit(X[rows], y[rows], y_extra=extra[rows]).predict_path(X), y)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("target", ["2class", "3class"])
def test_rounding_noise_does_not_move_class_scores(target, class_weight):
    model = lcv.NCPLSClassifier(5, class_weight=class_weight)
    for seed in range(25):
        X, y, _ = problem(target, seed=seed)
        nudged = X + 1e-13 * np.random.default_rng(seed).normal(size=X.shape)
        before, after = (model.fit(data, y).decision_function(X) for data in (X, nudged))
        assert_allclose(after, before, rtol=0, atol=1e-8)
        before, after = (lcv.cross_validate(model, data, y, refit=False) for data in (X, nudged))
        assert_allclose(np.asarray(after.y_score), before.y_score, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("shape", "options", "reached"),
    [((30, 4), {}, 4), ((8, 6, 5), {}, 7), ((30, 3, 8), {"orthogonalize_modes": True}, 3)],
)
def test_components_past_the_rank_leave_the_earlier_ones_alone(shape, options, reached):
    X, y, _ = problem("1y", shape)
    model = lcv.NCPLSRegressor(9, **options).fit(X, y)
    assert model.n_components_ == reached
    assert_same(model.predict_path(X + 1), oracle.refit(model, X, y, X + 1).values[..., 0], y)


def test_a_constant_response_is_predicted():
    X, _, extra = problem()
    model = lcv.NCPLSRegressor(3).fit(X, np.full(40, 0.1), y_extra=extra)
    assert model.n_components_ == 0
    assert_allclose(model.predict(X), 0.1)


@pytest.mark.parametrize(
    "units", [(1e-10, 1, 1), (1e-6, 1, 1), (1e10, 1, 1), (1, 1e-12, 1), (1, 1, 1e-6), (1, 1, 1e6)]
)
@both_forms
def test_units_of_x_weights_and_additional_responses_change_nothing(name, units):
    X, y, extra = problem("2y")

    def path(x_unit, weight_unit, extra_unit):
        rows = {"sample_weight": weight_unit * make_weights(40), "y_extra": extra_unit * extra}
        return make_model(name).fit(x_unit * X, y, **rows).predict_path(x_unit * X)

    assert_same(path(*units), path(1, 1, 1), y)


def test_additional_responses_are_centred():
    X, y, extra = problem("2y")
    model = lcv.NCPLSRegressor(3, scaling="none")
    shifted = model.fit(X, y, y_extra=extra + 10).predict(X)
    assert_same(shifted, model.fit(X, y, y_extra=extra).predict(X), y)


def test_a_constant_cell_is_not_scaled_up():
    X, y, _ = problem()
    X[:, 2, 3] = 0.1
    X_new = X.copy()
    X_new[:, 2, 3] = 0.11
    model = lcv.NCPLSRegressor(3, scaling="autoscale").fit(X, y)
    assert_allclose(model.predict(X_new), model.predict(X), rtol=0, atol=0.01 * y.std())


def test_class_scores_are_in_sorted_label_order():
    X, y, _ = problem("3class")
    order = np.argsort(-y)
    model = lcv.NCPLSClassifier(3).fit(X[order], np.array(["a", "b", "c"])[y[order]])
    assert_same(model.decision_function(X), oracle.refit(model, X, y, X).values[-1])


def test_the_weights_find_the_planted_profiles():
    data = lcv.datasets.make_multiway()
    model = lcv.NCPLSClassifier(1).fit(data.X, data.labels, sample_weight=data.sample_weight)
    assert_array_equal([weights.shape for weights in model.mode_weights_], [(40, 1), (30, 1)])
    for weights, profiles in zip(model.mode_weights_, data.profiles, strict=True):
        assert abs(weights[:, 0] @ profiles[:, 0]) > 0.99


def test_the_outlier_scan_finds_a_wrong_label():
    data = lcv.datasets.make_multiway((30, 30), (12, 14), random_state=1)
    wrong = np.argmin(data.amounts[:, 0])
    labels = np.where(np.arange(60) == wrong, 1, data.labels)
    scan = lcv.nested_cv(lcv.NCPLSClassifier(3), data.X, labels, repeats=4).outliers()
    assert scan.loc[wrong, ["n_tested", "n_flagged", "mistaken_for"]].tolist() == [4, 4, 0]
    assert (scan["rate"] > 0.5).sum() <= 3


@pytest.mark.parametrize(
    ("rows", "classes", "dwarfing"),
    [(20, 12, 1), (40, 4, 1e7)],
    ids=["tied canonical correlations", "candidates that collapse to one"],
)
def test_rounding_and_row_order_do_not_choose_the_direction(rows, classes, dwarfing):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(rows, 8, 6)), np.arange(rows) % classes
    X[:, 0, 0] *= dwarfing
    model = lcv.NCPLSClassifier(3)
    expected = model.fit(X, y).decision_function(X)
    shaken = X * (1 + 1e-13 * rng.normal(size=X.shape))
    for other, labels in [(shaken, y), (X[::-1], y[::-1])]:
        assert_allclose(model.fit(other, labels).decision_function(X), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("shape", [(6007, 5, 3), (37, 21, 13)], ids=str)
def test_the_canonical_correlation_of_one_response_is_a_plain_correlation(shape):
    X, y = make_problem(shape, "1y", "ncpls")
    model = lcv.NCPLSRegressor(3).fit(X, y)
    Z = (X - X.mean(axis=0)).reshape(len(y), -1)
    residuals = y - np.r_[np.full((1, len(y)), y.mean()), model.predict_path(X)[:-1]]
    expected = [np.corrcoef(Z @ (Z.T @ rest), rest)[0, 1] for rest in residuals]
    assert_allclose(model.canonical_correlations_, expected, rtol=1e-8)


@pytest.mark.parametrize("modes", [(2, 2), (3, 4), (10, 9), (20, 30)], ids=str)
def test_folds_break_a_tie_between_singular_values_as_a_single_fit_does(modes):
    # Two factors of a balanced design act equally, in different rows and columns of a sample.
    design = np.tile([[-1.0, -1], [-1, 1], [1, -1], [1, 1]], (16, 1))
    X, y = np.zeros((64, *modes)), design.sum(axis=1)
    X[:, 0, 0], X[:, 1, 1] = design.T
    model = lcv.NCPLSRegressor(1)
    result = run_on("raw", lcv.cross_validate, model, X, y, cv=np.arange(64) // 4)
    assert_same(result.y_pred[0], np.tile(model.fit(X[4:], y[4:]).predict(X[:4]), 16))
