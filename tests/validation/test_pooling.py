"""Whatever is pooled or averaged over folds, responses or repeats is on one scale."""

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from cases import make_problem, make_weights
from forcing import forced, pls_operators
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, LeavePOut, RepeatedKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def noise(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def markers(y, effect, seed):
    """Wide data whose first 20 variables differ between the classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(y), 300)) + 0.4 * rng.normal(size=(len(y), 3)) @ rng.normal(
        size=(3, 300)
    )
    X[:, :20] += effect * y[:, None]
    return X


@pytest.mark.parametrize("operator", pls_operators())
@pytest.mark.parametrize("shape", ["wide", "tall"])
def test_q2y_and_the_baseline_refer_to_the_unweighted_training_mean(shape, operator):
    X, y = make_problem(shape)
    weights = make_weights(len(y)) * np.exp(y - y.mean())
    with forced(operator):
        result = lcv.nested_cv(lcv.PLSRegressor(3), X, y, sample_weight=weights, metric="q2y")
        flat = lcv.cross_validate(lcv.PLSRegressor(3), X, y, sample_weight=weights)
    means, scored = np.empty(len(y)), weights > 0
    for train, test in result.splits:
        means[test] = y[train[scored[train]]].mean()
    total = np.square(y - means)[scored]
    assert result.score == pytest.approx(
        1 - np.square(y - result.y_pred)[scored].sum() / total.sum()
    )
    assert result.metrics_by_response["q2y"].item() == pytest.approx(result.score)
    assert result.baseline == 0
    assert flat.baseline == pytest.approx(np.sqrt(total.mean()))


def test_noise_does_not_beat_the_reference_under_balanced_classes():
    model, y = lcv.PLSClassifier(3, class_weight="balanced"), np.arange(100) < 10
    assert lcv.nested_cv(model, noise(100, 1000), y).metrics["q2y"][0] < 0.15


def test_the_baseline_of_uncentred_responses_is_still_their_mean():
    X, y = make_problem()
    models = lcv.NCPLSRegressor(center_y=False), lcv.NCPLSRegressor()
    assert np.ptp([lcv.nested_cv(model, X, y).baseline for model in models]) < 1e-12


def test_class_scores_are_the_same_under_every_decision_rule():
    X, y = make_problem("wide", "3class")
    lda, argmax = (
        lcv.nested_cv(lcv.PLSClassifier(decision=decision), X, y, components=[3], repeats=2)
        for decision in ("lda", "argmax")
    )
    assert_allclose(lda.y_score, argmax.y_score)
    assert_allclose(lda.importance(), argmax.importance())


def test_pooled_auroc_is_near_the_mean_of_the_folds():
    y, gaps = (np.arange(100) < 20) * 1, []
    for seed in range(30):
        result = lcv.nested_cv(lcv.PLSClassifier(10), markers(y, 0.5, seed), y, metric="auroc")
        folds = result.predictions.groupby("fold")
        gaps.append(np.mean([roc_auc_score(f.y_true, f.score_1) for _, f in folds]) - result.score)
    assert np.mean(gaps) < 0.02


@pytest.mark.parametrize(
    "model",
    [lcv.PLSClassifier(1), lcv.PLSClassifier(1, class_weight="balanced"), lcv.FPCAClassifier(1)],
    ids=repr,
)
def test_leave_one_out_auroc_is_at_chance_on_noise(model):
    y = np.arange(30) % 3 == 0
    scores = [
        lcv.cross_validate(model, noise(30, 4, s), y, cv="loo", metric="auroc").score
        for s in range(200)
    ]
    # Plain pooling gives 0.3 to 0.4. What is left is the skew of the ranks, not a shift.
    assert 0.42 < np.mean(scores) < 0.53


def test_coefficients_of_true_markers_are_steady():
    y = np.arange(60) % 2
    found = lcv.nested_cv(lcv.PLSClassifier(10), markers(y, 0.7, 2), y, repeats=5).importance()[:20]
    assert (found["coefficient"] > found["coefficient_sd"]).sum() >= 15


def test_importance_is_of_one_candidate_whatever_the_folds_chose():
    X, y = make_problem()
    grid = {"scaling": ["center", "autoscale", "pareto"]}
    result = lcv.nested_cv(lcv.PLSRegressor(4), X, y, param_grid=grid, repeats=3)
    assert result.folds["params"].astype(str).nunique() > 1
    alone = lcv.nested_cv(result.model, X, y, components=[result.model.n_components], repeats=3)
    assert_allclose(result.importance(), alone.importance())


def test_a_variable_that_is_seldom_kept_ranks_low():
    X, y = noise(60, 200), noise(60, 1, seed=1)[:, 0]
    pipeline = make_pipeline(SelectKBest(f_regression, k=5), lcv.PLSRegressor(1))
    table = lcv.nested_cv(pipeline, X, y, repeats=10).importance()
    assert table.query("n_folds == 1")["vip"].max() < 0.05 < table["vip"].nlargest(5).min()


@pytest.mark.parametrize("run", [lcv.nested_cv, lcv.cross_validate])
def test_tied_votes_favour_no_class(run):
    y, shares = np.arange(60) % 2, []
    for seed in range(40):
        result = run(lcv.PLSClassifier(), markers(y, 0.35, seed), y, components=[2], repeats=2)
        shares.append(result.y_pred.mean())
    assert np.mean(shares) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("aggregate", ["pooled", "mean"])
@pytest.mark.parametrize(
    "cv",
    [
        RepeatedKFold(n_repeats=20),
        ShuffleSplit(100, test_size=0.2, random_state=0),
        ShuffleSplit(100, test_size=0.5, random_state=0),
        LeavePOut(2),
        list(ShuffleSplit(50, test_size=0.2, random_state=0).split(range(120))),
    ],
    ids=["repeated", "fifths", "halves", "pairs", "listed"],
)
def test_testing_a_row_again_does_not_shrink_the_standard_error(cv, aggregate):
    X = noise(120, 2)  # so few variables that half of the rows fit as well as all
    y, options = X[:, 0] + noise(120, 1, seed=1)[:, 0], {"aggregate": aggregate, "metric": "mae"}
    retested, once = (
        lcv.cross_validate(lcv.PLSRegressor(1), X, y, **options, **folds).curve["se"][0]
        for folds in ({"cv": cv}, {"repeats": 20})
    )
    assert 0.7 < retested / once < 1.4


def test_a_repeated_splitter_counts_as_repeats_in_both_loops():
    X, y = make_problem()
    model, folds = lcv.PLSRegressor(5), RepeatedKFold(n_splits=3, n_repeats=4, random_state=0)
    result = lcv.nested_cv(model, X, y, outer=folds, inner=folds)
    assert result.settings.repeats == len(result.scores) == 4
    assert result.folds["repeat"].tolist() == np.repeat(range(4), 3).tolist()
    train = result.splits[0][0]
    flat = lcv.cross_validate(model, X[train], y[train], cv=folds)
    assert_allclose(result.inner[0].curve[["pooled", "se"]], flat.curve[["pooled", "se"]])
    pairs = list(folds.split(train))
    each = [
        lcv.cross_validate(model, X[train], y[train], cv=pairs[i : i + 3]) for i in (0, 3, 6, 9)
    ]
    assert_allclose(flat.curve["se"] ** 2, np.mean([run.curve["se"] ** 2 for run in each], axis=0))


def test_one_se_needs_more_than_one_split():
    X, y = make_problem()
    model, single = lcv.PLSRegressor(5), ShuffleSplit(1, test_size=0.3)
    for call in (
        lambda: lcv.nested_cv(model, X, y, inner=single, rule="one_se"),
        lambda: lcv.cross_validate(model, X, y, cv=single, repeats=3, rule="one_se"),
        lambda: lcv.cross_validate(model, X, y, cv=single).select("one_se"),
    ):
        with pytest.raises(ValueError, match=r"one_se.*single split"):
            call()
    assert lcv.cross_validate(lcv.FPCA(3), X, cv=single).settings.rule == "best"


def test_r2y_has_one_definition():
    X, y = make_problem()
    curve = lcv.cross_validate(lcv.PLSRegressor(4), X, y, cv=KFold(4), metric="r2y").curve
    assert_allclose(curve["pooled"], curve["mean"])


def unequal_responses():
    X = noise(80, 6)
    Y = np.c_[1000 * X[:, 0], noise(80, 3, seed=1)] + noise(80, 4, seed=2)
    return X, pd.DataFrame(Y, columns=["enzyme", "a", "b", "c"])


@pytest.mark.parametrize("run", [lcv.nested_cv, lcv.cross_validate])
def test_a_response_that_dominates_is_named_and_the_others_are_shown(run):
    result = run(lcv.PLSRegressor(4), *unequal_responses())
    (note,) = [note for note in result.notes if "scale_y" in note]
    assert "'enzyme' holds 100%" in note and note in result.report()
    (line,) = [line for line in str(result).splitlines() if "by response" in line]
    assert "enzyme: 1, a: -" in line


def test_scaled_responses_weigh_equally_in_pooled_metrics():
    X, Y = unequal_responses()
    result = lcv.nested_cv(lcv.PLSRegressor(4, scale_y=True), X, Y, metric="mae")
    assert not any("scale_y" in note for note in result.notes)
    errors = Y - result.y_pred
    for train, test in result.splits:
        errors.iloc[test] /= Y.iloc[train].std()
    metrics = result.metrics.iloc[0]
    assert result.score == pytest.approx(errors.abs().mean(axis=None))
    assert metrics["rmse"] == pytest.approx(np.sqrt(np.square(errors).mean(axis=None)))
    assert metrics["q2y"] == pytest.approx(result.metrics_by_response["q2y"].mean(), abs=0.02)
    assert 0.25 < metrics["r2y"] < 0.4
    assert result.metrics_by_response["rmse"]["enzyme"] > 10  # each keeps its own units there


def test_scaled_responses_give_scikit_learns_model():
    X, Y = unequal_responses()
    ours = lcv.PLSRegressor(3, algorithm="nipals", scaling="autoscale", scale_y=True).fit(X, Y)
    theirs = PLSRegression(3, tol=1e-18, max_iter=100_000).fit(X, Y)
    assert_allclose((ours.predict(X) - theirs.predict(X)) / ours.y_scale_, 0, atol=1e-6)
    assert_allclose(ours.y_scale_, Y.std())
    assert_allclose(X @ ours.coef_.T + ours.intercept_, ours.predict(X))


def test_one_response_keeps_its_units_under_scale_y():
    X, y = make_problem()
    scaled, plain = (
        lcv.nested_cv(lcv.PLSRegressor(3, scale_y=flag), X, y) for flag in (True, False)
    )
    assert scaled.score == pytest.approx(plain.score)


@pytest.mark.parametrize("metric", ["pearson_r", "rpd"])
def test_wild_held_out_responses_leave_the_inner_scores_alone(metric):
    X, y = make_problem()
    first_half = np.arange(36) < 21
    options = {"outer": [(~first_half, first_half)], "metric": metric, "refit": False}
    tame, wild = (
        lcv.nested_cv(lcv.PLSRegressor(3), X, v, **options) for v in (y, y + 1e9 * first_half)
    )
    assert_allclose(wild.inner[0].curve[["pooled", "se"]], tame.inner[0].curve[["pooled", "se"]])
    assert_array_equal(wild.folds["n_components"], tame.folds["n_components"])


@pytest.mark.parametrize(
    "model",
    [
        lcv.PLSClassifier(2, class_weight="balanced"),
        lcv.NCPLSClassifier(2),
        lcv.KernelPLSClassifier(2, class_weight="balanced", scaling="autoscale"),
    ],
    ids=["pls", "ncpls", "kernel"],
)
def test_balanced_classes_leave_auroc_at_chance_on_wide_noise(model):
    y, options = np.arange(30) < 6, {"outer": "loo", "metric": "auroc", "components": [2]}
    scores = [lcv.nested_cv(model, noise(30, 3000, seed), y, **options).score for seed in range(30)]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.09)


@pytest.mark.parametrize("scaling", ["center", "none"])
def test_auroc_subtracts_the_mean_score_of_each_folds_training_rows(scaling):
    y = np.arange(41) % 4 == 0
    X, margins = markers(y, 0.3, 0), np.empty(41)
    model = lcv.PLSClassifier(3, class_weight="balanced", scaling=scaling, decision="argmax")
    for train, test in KFold(4).split(X):
        scores = model.fit(X[train], y[train]).decision_function(X, 2)
        margins[test] = scores[test] - scores[train].mean()
    result = lcv.cross_validate(model, X, y, cv=KFold(4), metric="auroc")
    assert result.curve["pooled"][1] == pytest.approx(roc_auc_score(y, margins))
