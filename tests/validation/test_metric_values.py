"""Each metric, pooled and as a fold mean, against scikit-learn and SciPy."""

import latentcv as lcv
import numpy as np
import oracle
import oracle_cv
import pytest
from cases import assert_same, make_model, make_problem, make_weights
from latentcv import _core
from latentcv._scoring.metrics import DEFINITIONS
from numpy.testing import assert_allclose, assert_array_equal
from oracle_cv import CLASS_METRICS, LOSSES, METRICS, REGRESSION_METRICS
from sklearn import metrics

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
CASES = [(target, metric) for target in ("1y", "3y") for metric in REGRESSION_METRICS]
CASES += [("2class", metric) for metric in CLASS_METRICS]
CASES += [("3class", metric) for metric in CLASS_METRICS if metric != "auroc"]
every_metric = pytest.mark.parametrize(("target", "metric"), CASES)
both_aggregates = pytest.mark.parametrize("aggregate", ["pooled", "mean"])


def problem(target):
    # 83 rows make folds of unequal size, on which pooling and averaging differ.
    return make_model("simpls", target), *make_problem((83, 12, 1), target)


@both_aggregates
@every_metric
def test_the_curve(target, metric, aggregate):
    model, X, y = problem(target)
    result = lcv.cross_validate(model, X, y, cv=4, metric=metric, aggregate=aggregate)
    candidates = oracle_cv.cross_validate(model, X, y, result.splits)
    summaries = [oracle_cv.summarise(folds, metric, aggregate) for folds in candidates]
    _, errors, scores = map(np.array, zip(*summaries, strict=True))
    curve = result.curve
    assert_allclose(result.fold_scores, scores.T, atol=1e-9)
    assert_allclose(curve["pooled"], [METRICS[metric](oracle_cv.join(f)) for f in candidates])
    assert_allclose(curve["mean"], scores.mean(axis=1), atol=1e-9)
    assert_allclose(curve["sd"], scores.std(axis=1, ddof=1), atol=1e-9)
    assert_allclose(curve["se"], errors, atol=1e-9)
    assert_array_equal(curve["n_folds"], 4)
    assert result.n_components == 1 + oracle_cv.choose(candidates, metric, aggregate)


@both_aggregates
@every_metric
def test_nested_selection_score_and_tail(target, metric, aggregate):
    model, X, y = problem(target)
    options = {"metric": metric, "aggregate": aggregate}
    result = lcv.nested_cv(model, X, y, outer=3, inner=3, n_permutations=9, **options)
    choices, held = oracle_cv.nested(model, X, y, oracle_cv.folds_of(result), **options)
    score, _, fold_scores = oracle_cv.summarise(held, **options)
    assert_array_equal(result.folds["n_components"], choices + 1)
    assert_allclose(result.folds["score"], fold_scores, atol=1e-9)
    assert result.score == pytest.approx(score)
    # The signal is strong, so only the wrong tail could give anything but the smallest p-value.
    assert result.permutation.p_value == pytest.approx(0.1)
    assert (np.median(result.permutation.null) > score) == (metric in LOSSES)


@pytest.mark.parametrize("target", ["3y", "2class"])
def test_repeats_are_scored_apart_then_averaged_or_voted(target):
    model, X, y = problem(target)
    is_numeric = target == "3y"
    result = lcv.nested_cv(model, X, y, outer=3, inner=2, repeats=4)
    _, held = oracle_cv.nested(model, X, y, oracle_cv.folds_of(result), result.metric)
    repeats = [held[start : start + 3] for start in range(0, 12, 3)]
    expected = {
        name: [function(oracle_cv.join(folds)) for folds in repeats]
        for name, function in (REGRESSION_METRICS if is_numeric else CLASS_METRICS).items()
    }
    for name, values in expected.items():
        assert_allclose(result.metrics[name], values, err_msg=name)
    assert_allclose(result.scores, expected[result.metric])
    assert result.score == pytest.approx(np.median(expected[result.metric]))

    predictions = np.array([oracle_cv.in_row_order(folds, "y_pred") for folds in repeats])
    if is_numeric:
        assert_same(result.y_pred, predictions.mean(axis=0), y)
    else:
        votes = np.eye(2)[predictions].sum(axis=0)
        assert_array_equal(result.votes, votes)
        scores = np.mean([oracle_cv.in_row_order(folds, "y_score") for folds in repeats], axis=0)
        is_tied = votes[:, 0] == votes[:, 1]
        assert is_tied.any()
        assert_array_equal(result.y_pred, np.where(is_tied[:, None], scores, votes).argmax(axis=1))


def test_repeats_do_not_shrink_the_standard_error():
    model, X, y = problem("1y")
    for aggregate in ("pooled", "mean"):
        once, often = (
            lcv.cross_validate(model, X, y, cv=10, repeats=repeats, aggregate=aggregate).curve["se"]
            for repeats in (1, 25)
        )
        # Dividing by the root of all 250 folds would give a fifth.
        assert (often > 0.5 * once).all()


@pytest.mark.parametrize("target", ["3y", "3class"])
def test_r2y_is_a_training_criterion(target):
    model, X, y = problem(target)
    Y = y if target == "3y" else np.eye(3)[y]

    def r2(rows):
        path = oracle.refit(model, X[rows], y[rows], X[rows]).values
        return [metrics.r2_score(Y[rows], fit, multioutput="variance_weighted") for fit in path]

    result = lcv.nested_cv(model, X, y, outer=3, metric="r2y")
    expected = np.array([r2(train) for train, _ in result.splits])
    assert_array_equal(result.folds["n_components"], 4)
    assert_allclose(result.folds["score"], expected[:, -1])
    assert result.score == pytest.approx(expected[:, -1].mean())
    assert result.metrics["r2y"][0] == pytest.approx(result.score)
    flat = lcv.cross_validate(model, X, y, cv=list(result.splits), metric="r2y")
    assert_allclose(flat.fold_scores, expected)


def test_weights_do_not_enter_the_metrics():
    model, X, y = problem("1y")
    weights = make_weights(83)
    result = lcv.nested_cv(model, X, y, sample_weight=weights)
    expected = metrics.root_mean_squared_error(y[weights > 0], result.y_pred[weights > 0])
    assert result.score == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["rmse", "mae", "q2y"])
def test_the_baseline_predicts_each_training_mean(metric):
    model, X, y = problem("1y")
    result = lcv.cross_validate(model, X, y, metric=metric)
    errors = np.concatenate([y[test] - y[train].mean() for train, test in result.splits])
    expected = {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean(), "q2y": 0}
    assert result.baseline == pytest.approx(expected[metric], abs=1e-12)


@pytest.mark.parametrize(
    ("target", "metric", "chance"),
    [
        ("2class", "accuracy", 49 / 83),
        ("3class", "balanced_accuracy", 1 / 3),
        ("2class", "auroc", 0.5),
        ("3class", "kappa", 0),
        ("1y", "pearson_r", 0),
        ("1y", "spearman_r", 0),
    ],
)
def test_the_baseline_of_class_and_correlation_metrics_is_chance(target, metric, chance):
    model, X, y = problem(target)
    assert lcv.cross_validate(model, X, y, metric=metric).baseline == pytest.approx(chance)


def test_distance_between_responses_earns_no_credit():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(200, 2)) + np.array([0, 100])
    y_pred = y.mean(axis=0) + 1e-3 * rng.normal(size=y.shape)
    values = lcv.evaluate(y, y_pred, task="regression")
    assert values["rpd"] == pytest.approx(1, abs=0.01)
    assert values["pearson_r"] == pytest.approx(np.corrcoef(y.T, y_pred.T).diagonal(2).mean())
    assert abs(values["spearman_r"]) < 0.2


@pytest.mark.parametrize(("target", "metric"), [("1y", "spearman_r"), ("1y", "pearson_r")])
def test_pooling_ranks_over_single_rows_warns(target, metric):
    model, X, y = problem(target)
    with pytest.warns(lcv.LatentCVWarning, match="(?i)k-fold"):
        lcv.cross_validate(model, X, y, cv="loo", metric=metric)


@both_aggregates
@pytest.mark.parametrize(
    ("target", "name", "function", "options"),
    [
        ("3y", "mae", metrics.mean_absolute_error, {"greater_is_better": False}),
        ("3class", "accuracy", metrics.accuracy_score, {"greater_is_better": True}),
        (
            "2class",
            "auroc",
            metrics.roc_auc_score,
            {"greater_is_better": True, "response": "score"},
        ),
    ],
)
def test_a_users_metric_equals_the_built_in_one(target, name, function, options, aggregate):
    model, X, y = problem(target)
    if name == "auroc":  # so that every fold has the same training mean for it to take out
        rows = np.concatenate([np.flatnonzero(y == label)[:27] for label in np.unique(y)])
        X, y = X[rows], y[rows]
    ours, theirs = (
        lcv.nested_cv(
            model, X, y, outer=3, inner=3, n_permutations=2, metric=m, aggregate=aggregate
        )
        for m in (name, lcv.Metric(function, **options))
    )
    assert_array_equal(theirs.folds["n_components"], ours.folds["n_components"])
    assert theirs.score == pytest.approx(ours.score)
    assert_allclose(theirs.permutation.null, ours.permutation.null)
    assert theirs.permutation.p_value == ours.permutation.p_value


def test_every_metric_of_the_core_has_a_definition():
    assert set(DEFINITIONS) == set(_core.METRICS)
