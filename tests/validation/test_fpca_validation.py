"""Cross-validation of the FPCA models, against a plain refit of every fold."""

import latentcv as lcv
import numpy as np
import pytest
import small_table as small
from forcing import ANY, FPCA_OPERATORS, forced
from fpca_oracle import held_out
from latentcv.datasets import make_trajectories
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

SHAPES = {"wide": (18, 5, 70, 2), "tall": (60, 5, 23, 2)}


def problem(shape, **options):
    data = make_trajectories(*SHAPES[shape], uneven=True, **options)
    return data, np.arange(len(data.X)) % 4


def on_every_route(model, X, folds, y=None, may_hand_on=0, **options):
    for route in FPCA_OPERATORS:
        with forced(route, may_hand_on=may_hand_on):
            result = lcv.cross_validate(model, X, y, cv=folds, refit=False, **options)
        assert result.operators == (route,)
        yield result


@pytest.mark.parametrize("scaling", ["none", "dimension_sd"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("metric", "gaps"),
    [("integrated_rmse", {}), ("gap_rmse", {}), ("gap_rmse", {"gap_blocks": 7, "gap_buffer": 0})],
)
def test_reconstruction_equals_refits(shape, scaling, metric, gaps):
    data, folds = problem(shape)
    X, model = data.X * [1, 30], lcv.FPCA(6, grid=data.grid, scaling=scaling, **gaps)
    expected = held_out(model, X, folds, metric=metric)
    for result in on_every_route(model, X, folds, metric=metric):
        assert_allclose(result.curve_errors, expected, rtol=1e-9)
        assert_allclose(result.curve["pooled"], expected.mean(axis=1), rtol=1e-9)


def test_long_curves_are_scored_across_panels():
    X, folds = make_trajectories(6, 3, 777, 3).X, np.arange(18) % 3
    result = lcv.cross_validate(lcv.FPCA(3), X, cv=folds)
    assert_allclose(result.curve_errors, held_out(lcv.FPCA(3), X, folds), rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("penalty", [None, "firth"])
def test_logistic_regression_equals_refits(shape, penalty):
    data, folds = problem(shape)
    model = lcv.FPCAClassifier(4, grid=data.grid, scaling="dimension_sd", penalty=penalty)
    covariates = np.random.default_rng(0).normal(5, 1, (len(folds), 2))
    expected = held_out(model, data.X, folds, data.labels, covariates)
    for result in on_every_route(model, data.X, folds, data.labels, covariates=covariates):
        assert_allclose(result.y_score[..., 1], expected, atol=1e-8)
        assert_array_equal(result.y_pred, expected > 0.5)


@pytest.mark.parametrize("penalty", [None, "firth"])
@pytest.mark.parametrize(("n", "count"), [(203, 18), (9001, 2)])
def test_logistic_regression_on_many_components_or_curves(n, count, penalty):
    rng = np.random.default_rng(0)
    X, folds = rng.normal(size=(n, 20)), np.arange(n) % 2
    y = (X[:, 3] + 2 * rng.logistic(size=n) > 0.5).astype(int)
    model = lcv.FPCAClassifier(count, penalty=penalty)
    result = lcv.cross_validate(model, X, y, cv=folds, refit=False)
    assert_allclose(result.y_score[..., 1], held_out(model, X, folds, y), atol=1e-9)


HARD = {
    "plain": (0.5, lambda X: X),
    "float32": (0.5, lambda X: (X + 1e4).astype("f4")),
    "fortran": (0.5, lambda X: np.asfortranarray(X[..., 0])),
    "offset": (0.5, lambda X: X + 1e8),
    "one huge point": (0.5, lambda X: X * np.r_[1e6, np.ones(X.shape[1] - 1)][:, None]),
    "unequal channels": (0.5, lambda X: X * [1e-6, 1e6]),
    "noise 1e-2": (1e-2, lambda X: X),
    "noise 1e-3": (1e-3, lambda X: X),
    "noise 1e-5": (1e-5, lambda X: X),
}


@pytest.mark.parametrize("scaling", ["none", "dimension_sd"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("case", HARD)
def test_least_squares_equals_refits(case, shape, scaling):
    noise, change = HARD[case]
    data, folds = problem(shape, noise=noise)
    X, model = change(data.X), lcv.FPCARegressor(8, grid=data.grid, scaling=scaling)
    expected = held_out(model, X, folds, data.y)
    # The mean curve is rounded at the size of the offset.
    tolerance = 1e-6 if case == "offset" else 1e-7
    # Shared products cannot resolve components that are tiny beside the first.
    allowed = ANY if noise < 0.5 or case == "one huge point" else 0
    for result in on_every_route(model, X, folds, data.y, may_hand_on=allowed):
        assert_allclose(result.y_pred, expected, rtol=0, atol=tolerance * data.y.std())


@pytest.mark.parametrize("scaling", ["none", "dimension_sd"])
@pytest.mark.parametrize("n_wild", [1, 60])
def test_wild_held_out_curves_do_not_touch_the_fit(scaling, n_wild):
    data, _ = problem("wide")
    X, model = data.X.copy(), lcv.FPCARegressor(5, scaling=scaling)
    X[:n_wild] += 1e12 * X[0]
    train, calm = np.arange(65, 90), np.arange(60, 65)
    expected = lcv.FPCARegressor(5, scaling=scaling).fit(X[train], data.y[train]).predict(X[calm])
    # Most rows being wild moves the centre of the shared products far from the training rows.
    allowed = 1 if n_wild == 60 else 0
    for result in on_every_route(model, X, [(train, np.arange(65))], data.y, may_hand_on=allowed):
        assert_allclose(result.y_pred[-1, calm], expected, atol=1e-9)


@pytest.mark.parametrize("route", FPCA_OPERATORS)
@pytest.mark.parametrize(
    "outer", [3, 7, ShuffleSplit(2, train_size=0.6, test_size=0.2, random_state=0)]
)
def test_nested_runs_are_flat_runs_inside_refits(route, outer):
    data, _ = problem("tall")
    X, y = data.X, data.y
    with forced(route):
        result = lcv.nested_cv(lcv.FPCARegressor(5), X, y, outer=outer, inner=5, repeats=1)
    by_fold = result.predictions.groupby("fold")["y_pred"]
    for (train, test), inner, (_, said) in zip(result.splits, result.inner, by_fold, strict=True):
        folds = np.zeros(len(y), int)
        for number, (_, rows) in enumerate(inner.splits):
            folds[rows] = number
        errors = held_out(lcv.FPCARegressor(5), X[train], folds[train], y[train]) - y[train]
        assert_allclose(inner.curve["pooled"], np.sqrt((errors**2).mean(axis=1)), rtol=1e-9)
        refit = lcv.FPCARegressor(inner.n_components).fit(X[train], y[train])
        assert_allclose(said, refit.predict(X[test]), atol=1e-9)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("covariate", [False, True])
def test_the_null_is_the_same_on_every_route_and_thread_count(classes, grouped, covariate):
    data, _ = problem("tall")
    model = lcv.FPCAClassifier(3, penalty="firth") if classes else lcv.FPCARegressor(3)
    options = {"outer": 3, "inner": 3, "n_permutations": 9, "repeats": 2, "refit": False}
    options |= {"groups": data.groups} if grouped else {}
    options |= {"covariates": np.sin(np.arange(300))} if covariate else {}
    nulls = []
    for route in FPCA_OPERATORS:
        with forced(route):
            one, three = (
                lcv.nested_cv(model, data.X, data.labels, n_threads=threads, **options).permutation
                for threads in (1, 3)
            )
        assert_array_equal(one.null, three.null)
        assert one.p_value == 0.1
        nulls.append(one.null)
    assert_allclose(nulls[1:], [nulls[0]] * 2, rtol=1e-9)


def test_a_draw_with_shared_folds_is_a_whole_run_on_the_shuffled_response():
    data, folds = problem("wide")
    model, calls = lcv.FPCARegressor(4), []
    spy = lcv.Metric(lambda y, said: calls.append((y, said)) or 0.0, greater_is_better=False)
    options = {"components": [4], "metric": spy, "n_permutations": 3, "refit": False}
    tests = [test for _, test in lcv.nested_cv(model, data.X, data.y, **options).splits]
    order = np.concatenate(tests)
    folds[order] = np.repeat(range(5), [len(test) for test in tests])
    draws = [(y, said) for y, said in calls if len(y) == len(order) and any(y != data.y[order])]
    assert len({y.tobytes() for y, _ in draws}) == 3
    for y, said in draws:
        assert_allclose(said, held_out(model, data.X, folds, y[np.argsort(order)])[-1, order])


def test_grids_and_pipelines():
    data, _ = problem("wide")
    X, y, folds = data.X[..., 0], data.labels, KFold(4)
    grid = {"scaling": ["none", "dimension_sd"], "penalty": [None, "firth"]}
    result = lcv.cross_validate(lcv.FPCAClassifier(2), data.X, y, cv=folds, param_grid=grid)
    for row, scores in zip(result.curve.itertuples(), result.y_score, strict=True):
        alone = lcv.FPCAClassifier(row.n_components, **row.params)
        assert_allclose(
            scores, cross_val_predict(alone, data.X, y, cv=folds, method="predict_proba")
        )
    pipeline = make_pipeline(StandardScaler(), lcv.FPCARegressor(3))
    result = lcv.cross_validate(pipeline, X, data.y, cv=folds)
    assert_allclose(result.y_pred[-1], cross_val_predict(pipeline, X, data.y, cv=folds))


def test_importance_is_the_mean_coefficient_function_along_the_grid():
    data, _ = problem("wide")
    result = lcv.nested_cv(lcv.FPCARegressor(3, grid=data.grid), data.X, data.y)
    table, count = result.importance().reset_index(), result.model.n_components
    assert_array_equal(table["time"], np.repeat(data.grid, 2))
    functions = [
        lcv.FPCARegressor(count, grid=data.grid).fit(data.X[train], data.y[train]).coef_function_
        for train, _ in result.splits
    ]
    assert_allclose(table["coefficient"], np.mean(functions, axis=0).ravel())
    spreads = [data.X[train].std(axis=0, ddof=1) for train, _ in result.splits]
    assert_allclose(table["coefficient_scaled"], np.multiply(functions, spreads).mean(0).ravel())


@pytest.mark.parametrize("metric", ["r2y", "q2y"])
def test_fit_metrics(metric):
    data, folds = problem("wide")
    for model, y in ((lcv.FPCARegressor(2), data.y), (lcv.FPCAClassifier(2), data.labels)):
        result = lcv.cross_validate(model, data.X, y, cv=folds, metric=metric, aggregate="mean")
        train = folds != 0
        rows = train if metric == "r2y" else ~train
        model.fit(data.X[train], y[train])
        said = model.predict(data.X) if y is data.y else model.predict_proba(data.X)[:, 1]
        expected = 1 - ((y - said)[rows] ** 2).sum() / ((y[rows] - y[train].mean()) ** 2).sum()
        assert_allclose(result.fold_scores[0, 1], expected)


@pytest.mark.parametrize(("channels", "autocorrelation"), [(1, 0.5), (1, 0.9), (2, 0.9)])
def test_hidden_blocks_recover_a_planted_rank(channels, autocorrelation):
    chosen = []
    for seed in range(50):
        data = make_trajectories(
            60, 1, 100, channels, autocorrelation=autocorrelation, random_state=seed
        )
        chosen.append(lcv.cross_validate(lcv.FPCA(10), data.X, refit=False).n_components)
    assert np.mean(np.equal(chosen, 3)) >= 0.9


def test_projection_favours_the_largest_count_and_says_so():
    X = np.random.default_rng(0).normal(size=(24, 8))
    with pytest.warns(lcv.LatentCVWarning) as caught:
        result = lcv.cross_validate(lcv.FPCA(6), X, metric="integrated_rmse")
    text = " ".join(str(warning.message) for warning in caught)
    assert result.n_components == 6
    assert "gap_rmse" in text and "largest candidate" in text


def test_counts_past_the_rank_repeat_a_reconstruction_and_fail_a_regression():
    rng = np.random.default_rng(0)
    X, folds = rng.normal(size=(24, 2)) @ rng.normal(size=(2, 30)), np.arange(24) % 4
    for result in on_every_route(lcv.FPCA(4), X, folds, may_hand_on=ANY):
        assert_array_equal(result.effective_components[0], [1, 2, 2, 2])
        assert result.n_components == 2
    for result in on_every_route(lcv.FPCARegressor(4), X, folds, X[:, 0], may_hand_on=ANY):
        assert_array_equal(np.isnan(result.curve["pooled"]), [False, False, True, True])


def test_a_component_inside_one_window_cannot_be_scored():
    rng = np.random.default_rng(0)
    X = np.zeros((30, 40))
    X[:, 10:] = 10 * rng.normal(size=(30, 1))
    X[:, 0] = rng.normal(size=30)
    result = lcv.cross_validate(lcv.FPCA(2), X)
    assert result.n_components == 1 and np.isnan(result.curve["pooled"][1])
    with pytest.raises(lcv.FitError, match="hidden window"):
        lcv.cross_validate(lcv.FPCA(2), X, components=[2])
    with pytest.raises(ValueError, match=r"needs over 5 blocks.*Lower gap_buffer"):
        lcv.cross_validate(lcv.FPCA(2), X[:, :5])


def test_counts_above_a_limit_are_refused():
    X = np.random.default_rng(0).normal(size=(24, 60))
    with pytest.raises(ValueError, match=r"20 components.*training set \(fold 0\) has 18 curves"):
        lcv.cross_validate(lcv.FPCA(20), X, cv=4)
    for model in (lcv.FPCARegressor(12), make_pipeline(StandardScaler(), lcv.FPCARegressor(12))):
        with pytest.raises(ValueError, match=r"inner training set.*12 curves, which allows 11"):
            lcv.nested_cv(model, X, X[:, 0], outer=4, inner=3)
    with pytest.raises(ValueError, match="a curve has 8 values"):
        lcv.cross_validate(lcv.FPCA(9), X[:, :8])


def test_a_separated_count_does_not_lose_the_run():
    data = make_trajectories(40, 1, 30)
    with pytest.warns(lcv.LatentCVWarning, match="separat"):
        result = lcv.cross_validate(
            lcv.FPCAClassifier(penalty=None), data.X, data.labels, components=[1, 25]
        )
    assert result.n_components == 1 and np.isnan(result.curve["pooled"][1])
    assert set(result.audit["n_components"]) == {25}


def test_runs_with_no_usable_fit_say_why():
    X, classes = np.random.default_rng(0).normal(size=(24, 8)), np.arange(24) % 2
    X[:, 0] = 100 * classes
    with pytest.raises(lcv.FitError, match=r"fold 0.*separated.*firth"):
        lcv.nested_cv(lcv.FPCAClassifier(3, penalty=None), X, classes)
    assert lcv.nested_cv(lcv.FPCAClassifier(3, penalty="firth"), X, classes).score < 0.3
    with pytest.raises(lcv.FitError, match="only one class"):
        lcv.cross_validate(lcv.FPCAClassifier(3, penalty="firth"), X, classes, cv=classes)
    with pytest.raises(lcv.FitError, match="rank-deficient"):
        lcv.cross_validate(lcv.FPCARegressor(3), X, X[:, 1], covariates=np.eye(24, 1))


def test_a_fold_with_a_constant_response_predicts_it_and_is_flagged():
    X, y = np.random.default_rng(0).normal(size=(24, 8)), np.r_[1, np.full(23, 0.1)]
    result = lcv.cross_validate(lcv.FPCARegressor(2), X, y, cv=np.arange(24) % 4)
    assert_array_equal(result.y_pred[:, ::4], 0.1)
    assert set(result.audit["fold"]) == {0}


@pytest.mark.parametrize(
    ("name", "key", "grid"),
    [("growth", "X", "age"), ("gait", "X", "time"), ("canadian_weather", "temperature", "day")],
)
def test_public_data_equals_refits(real_data, name, key, grid):
    arrays = real_data(name)
    X, model = arrays[key], lcv.FPCA(10, grid=arrays[grid], scaling="dimension_sd")
    folds = np.arange(len(X)) % 5
    result = lcv.cross_validate(model, X, cv=folds)
    assert_allclose(result.curve_errors, held_out(model, X, folds), rtol=1e-8)


def test_word_recognition_runs_with_twenty_candidates(real_data):
    arrays = real_data("word_recognition")
    grid, groups = arrays["time_ms"], arrays["groups"]
    X = lcv.fill_gaps(arrays["X"], grid)
    assert lcv.cross_validate(lcv.FPCA(20, grid=grid), X, groups=groups).n_components < 20
    model = lcv.FPCAClassifier(20, grid=grid, penalty=None)
    result = lcv.nested_cv(model, X, arrays["y"], groups=groups)
    assert np.isfinite(result.score)
    assert result.model.coef_function_.shape == grid.shape


def test_reconstruction_error_of_pure_noise():
    X, _ = small.make_table()
    with pytest.warns(lcv.LatentCVWarning, match="largest candidate"):
        projected = lcv.cross_validate(lcv.FPCA(4), X, metric="integrated_rmse")
    assert projected.n_components == 4
    assert any("gap_rmse" in note for note in projected.notes)
    assert lcv.cross_validate(lcv.FPCA(3), X).n_components == 1


@pytest.mark.parametrize("shape", [(120, 60), (4000, 4)], ids=["by partition", "by repeat"])
def test_moments_equal_plain_fits_however_their_cells_are_gathered(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    options = {"outer": 8, "inner": 8, "n_permutations": 2, "repeats": 1, "refit": False}
    results = []
    for route in ("moments", "raw"):
        with forced(route):
            results.append(lcv.nested_cv(lcv.FPCARegressor(3), X, y, **options))
    shared, plain = results
    assert_allclose(shared.inner[0].fold_scores, plain.inner[0].fold_scores, rtol=1e-9)
    assert_allclose(shared.permutation.null, plain.permutation.null, rtol=1e-9)
