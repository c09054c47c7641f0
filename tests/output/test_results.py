"""The results' tables agree with each other and with their predictions."""

import copy
import pickle
import warnings

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn import metrics

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(36, 8))
Y = X[:, :2] @ [[1, 2], [-1, 1]] + 0.5 * rng.normal(size=(36, 2))
y = Y[:, 0]
labels = np.array(["a", "b", "c"])[y.argsort().argsort() // 12]
rows = np.arange(36)


@pytest.fixture(scope="module")
def regression():
    return lcv.nested_cv(lcv.PLSRegressor(5), X, Y, outer=4, inner=3, repeats=3, n_permutations=5)


@pytest.fixture(scope="module")
def classes():
    return lcv.nested_cv(lcv.PLSClassifier(5), X, labels, outer=4, inner=3, repeats=4)


def test_each_outer_fold_is_a_plain_fit_of_its_inner_choice(regression):
    predictions = regression.predictions.groupby(["repeat", "fold"])
    folds = regression.folds.itertuples()
    for fold, (train, test), inner in zip(folds, regression.splits, regression.inner, strict=True):
        assert fold.n_components == inner.n_components == 1 + inner.curve["pooled"].argmin()
        assert (fold.n_train, fold.n_test) == (len(train), len(test))
        expected = lcv.PLSRegressor(fold.n_components).fit(X[train], Y[train]).predict(X[test])
        stored = predictions.get_group((fold.repeat, fold.fold))
        assert_allclose(stored["y_pred"], expected.ravel(), atol=1e-9)
        assert_array_equal(stored["y_true"], Y[test].ravel())
        assert fold.score == pytest.approx(np.sqrt(np.mean((expected - Y[test]) ** 2)))


def test_an_inner_result_is_cross_validation_on_its_splits(regression):
    inner = regression.inner[5]
    flat = lcv.cross_validate(lcv.PLSRegressor(5), X, Y, cv=list(inner.splits))
    assert_frame_equal(inner.curve, flat.curve)
    assert inner.baseline == pytest.approx(flat.baseline)
    assert inner.select("one_se") == flat.select("one_se")
    assert inner.model is None
    assert inner.y_pred is None
    assert "rmse" in str(inner)


def test_regression_metrics_follow_from_the_predictions(regression):
    table = regression.predictions.assign(error=lambda t: t["y_pred"] - t["y_true"])
    assert_allclose(regression.metrics["bias"], table.groupby("repeat")["error"].mean())
    assert_array_equal(regression.metrics["rmse"], regression.scores)
    assert regression.score == np.median(regression.scores)
    averaged = table.groupby(["sample", "response"])["y_pred"].mean().unstack()
    assert_allclose(regression.y_pred, averaged)
    mae = table["error"].abs().groupby([table["response"], table["repeat"]]).mean()
    assert_allclose(regression.metrics_by_response["mae"], mae.groupby("response").median())
    summary = regression.metrics_summary.loc["mae"]
    assert_allclose(summary[:3], np.quantile(regression.metrics["mae"], [0.5, 0.025, 0.975]))
    assert summary["y_pred"] == pytest.approx(np.abs(regression.y_pred - Y).mean())
    assert set(regression.metric_definitions) == set(regression.metrics)


@pytest.mark.parametrize("aggregate", ["pooled", "mean"])
@pytest.mark.parametrize(
    ("model", "response"), [(lcv.PLSRegressor(), Y), (lcv.PLSClassifier(), y > 0)]
)
def test_every_column_of_metrics_is_the_score_of_selecting_on_it(model, response, aggregate):
    shared = {"components": [2], "repeats": 2, "aggregate": aggregate, "refit": False}
    result = lcv.nested_cv(model, X, response, **shared)
    for name in result.settings.metrics:
        scores = lcv.nested_cv(model, X, response, metric=name, **shared).scores
        assert_allclose(result.metrics[name], scores, err_msg=name)


def test_votes_confusion_and_outliers_follow_from_the_predictions(classes):
    table = classes.predictions
    votes = pd.crosstab(table["sample"], table["y_pred"])
    assert_array_equal(classes.votes, votes)
    scores = table.groupby("sample")[["score_a", "score_b", "score_c"]].mean()
    assert_allclose(classes.y_score, scores)
    leaders = scores.set_axis(votes.columns, axis=1).where(votes.eq(votes.max(axis=1), axis=0))
    assert classes.y_pred.tolist() == leaders.idxmax(axis=1).tolist()
    assert_array_equal(classes.confusion, metrics.confusion_matrix(labels, classes.y_pred))
    wrong = table[table["y_true"] != table["y_pred"]]
    outliers = classes.outliers()
    assert_array_equal(outliers["rate"], np.bincount(wrong["sample"], minlength=36) / 4)
    commonest = {row: tuple(own.mode()) for row, own in wrong.groupby("sample")["y_pred"]}
    assert outliers["mistaken_for"].dropna().to_dict() == {k: v[0] for k, v in commonest.items()}
    ties = {row: labels[1:] for row, labels in commonest.items() if len(labels) > 1}
    assert ties and outliers["tied_with"].dropna().to_dict() == ties
    recalls = [
        metrics.recall_score(repeat["y_true"], repeat["y_pred"], average=None)
        for _, repeat in table.groupby("repeat")
    ]
    assert_allclose(classes.metrics_by_response["sensitivity"], np.median(recalls, axis=0))


def test_a_flat_result_has_a_split_table_too():
    result = lcv.cross_validate(lcv.PLSClassifier(), X, labels, cv=3, repeats=2)
    table = result.split_table()
    assert table.columns.tolist() == [(repeat, fold) for repeat in range(2) for fold in range(3)]
    for (_, roles), (train, test) in zip(table.items(), result.splits, strict=True):
        assert_array_equal(np.flatnonzero(roles == "train"), train)
        assert_array_equal(np.flatnonzero(roles == "test"), test)


def test_split_table_shows_every_split(classes):
    table = classes.split_table()
    assert table.shape == (36, 4 * 4 * (1 + 3))
    train, test = classes.splits[6]
    assert_array_equal(np.flatnonzero(table[1, 2, -1] == "train"), train)
    for number, (inner_train, inner_test) in enumerate(classes.inner[6].splits):
        roles = table[1, 2, number]
        for role, expected in {
            "train": inner_train,
            "test": inner_test,
            "outer_test": test,
        }.items():
            assert_array_equal(np.flatnonzero(roles == role), expected)


@pytest.mark.parametrize(
    ("model", "response"), [(lcv.PLSRegressor(), Y), (lcv.PLSClassifier(), labels)]
)
def test_rows_that_were_never_tested_are_masked(model, response):
    split = [(rows[:24], rows[30:])]
    nested = lcv.nested_cv(model, X, response, outer=split)
    flat = lcv.cross_validate(model, X, response, cv=split)
    for predictions in (nested.y_pred, flat.y_pred[0]):
        assert_array_equal(predictions.mask.reshape(36, -1).all(axis=1), rows < 30)
    assert (nested.split_table().iloc[24:30] == "unused").all(axis=None)
    assert nested.metrics_summary.loc[nested.metric, "y_pred"] == pytest.approx(nested.score)
    assert f"{flat.score:.4g}" in str(flat)


def test_one_candidate_has_no_inner_loop():
    result = lcv.nested_cv(lcv.PLSRegressor(), X, y, components=[3])
    flat = lcv.cross_validate(lcv.PLSRegressor(), X, y, components=[3], cv=list(result.splits))
    assert (len(result.inner), result.n_components, result.model.n_components) == (0, 3, 3)
    assert_allclose(result.y_pred, flat.y_pred[0], atol=1e-10)
    assert result.notes == ()


def test_select_gives_what_the_rule_would_have():
    result = lcv.cross_validate(lcv.PLSRegressor(8), X, y)
    for rule in ("best", "one_se", "median", lambda scores: scores.shape[1] - 1):
        assert (
            result.select(rule) == lcv.cross_validate(lcv.PLSRegressor(8), X, y, rule=rule).choice
        )
    with pytest.raises(ValueError, match="single one"):
        lcv.cross_validate(lcv.PLSRegressor(8), X, y, cv="loo").select("median")


def test_the_audit_records_one_class_training_sets():
    folds = rows % 3
    rare = (folds == 0) & (rows < 12)
    result = lcv.nested_cv(lcv.PLSClassifier(3), X, rare, outer=folds, inner=2)
    one_class = result.audit.query("status == 'one_class'")
    assert set(one_class["fold"]) == {0}
    assert set(one_class["inner"]) == {-1, 0, 1}
    assert result.selection_informative.tolist() == [False, True, True]
    assert result.smallest_class_counts[True] == 0
    assert result.folds["effective_components"][0] == 0
    assert any("single class" in note for note in result.notes)
    assert (result.importance()["n_folds"] == 2).all()


def test_notes_are_the_warnings_and_follow_the_answer():
    twice = np.r_[X[:18], X[:18]]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = lcv.nested_cv(lcv.PLSRegressor(2), twice, twice[:, 0], n_permutations=9)
    assert list(result.notes) == [str(warning.message) for warning in caught]
    assert {warning.filename for warning in caught} == {__file__}
    text = str(result)
    order = [f"{result.score:.4g}", "p-value", "largest candidate", "duplicate rows"]
    assert sorted(order, key=text.index) == order


def test_the_summary_shows_both_accuracies_and_percentages(classes):
    text = str(classes)
    assert f"{classes.metrics['balanced_accuracy'].median():.4g}" in text
    assert f"baseline {classes.baseline:.4g}" in text
    assert f"{classes.confusion.iloc[0, 0]} ({classes.confusion.iloc[0, 0] / 12:.0%})" in text


@pytest.mark.parametrize("duplicate", [lambda result: result, copy.copy, copy.deepcopy])
def test_results_cannot_be_changed(regression, duplicate):
    result = duplicate(regression)
    for name in ("score", "model", "folds", "y_pred", "anything"):
        with pytest.raises(AttributeError):
            setattr(result, name, 0)
    arrays = (result.scores, result.y_pred, result.y_true, result.permutation.null)
    assert not any(array.flags.writeable for array in (*arrays, result.inner[0].fold_scores))
    folds = result.folds
    folds.loc[0, "params"]["x"] = 1
    folds["score"] = 0.0
    assert result.folds["params"][0] == {}
    assert result.folds["score"].all()
    assert result.model.predict(X).shape == Y.shape


def test_a_result_made_with_lambdas_pickles():
    result = lcv.nested_cv(
        lcv.PLSClassifier(3),
        X,
        labels,
        param_grid={"decision": [lambda scores: scores.argmax(axis=1), "lda"]},
        metric=lcv.Metric(lambda a, b: np.mean(a == b), greater_is_better=True),
        rule=lambda scores: 1,
        sample_weight=lambda train, _: 1 + train % 2,
        n_permutations=3,
    )
    loaded = pickle.loads(pickle.dumps(result))
    assert str(loaded) == str(result)
    assert_frame_equal(loaded.metrics, result.metrics)
    assert_frame_equal(loaded.importance(), result.importance())
    assert_array_equal(loaded.model.predict(X), result.model.predict(X))
    assert not loaded.scores.flags.writeable


def test_select_never_takes_a_failed_candidate():
    result = lcv.cross_validate(lcv.FPCAClassifier(8, penalty=None), X, X[:, 0] > 0)
    assert np.isnan(result.curve["pooled"][7])
    with pytest.raises(lcv.FitError, match=r"candidate 7.*separated"):
        result.select(lambda scores: 7)


def test_the_summary_says_when_its_second_metric_has_another_basis():
    def line(**options):
        text = str(lcv.cross_validate(lcv.PLSClassifier(), X, labels, **options))
        return next(line for line in text.splitlines() if "balanced_accuracy" in line)

    assert "(" not in line()
    assert "most frequent prediction" in line(repeats=3)
    assert "pooled" in line(aggregate="mean")
