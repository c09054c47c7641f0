"""A training set that supports no model, or lacks a class, is recorded and never ends a run."""

import latentcv as lcv
import numpy as np
import oracle_cv
import pytest
import small_table as small
from cases import MODELS, assert_equals_refits, assert_same, make_model, make_problem
from forcing import DEFAULT, forced, operators_for, pls_operators
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
every_model = pytest.mark.parametrize("name", MODELS)
FOLDS = np.arange(36) % 3


@every_model
def test_a_constant_training_response_is_predicted_and_audited(name):
    X, y = make_problem("wide", "1y", name)
    y[FOLDS != 0] = 0.1
    model = make_model(name)
    for operator in operators_for(model, X, y):
        with forced(operator):
            result = lcv.cross_validate(model, X, y, cv=FOLDS)
        assert_allclose(result.y_pred[:, FOLDS == 0], 0.1, rtol=1e-12, err_msg=operator)
        assert len(result.audit) > 0


@every_model
@pytest.mark.parametrize("scaling", ["center", "autoscale"])
def test_constant_training_rows_predict_the_mean_or_the_commonest_class(name, scaling):
    X, y = make_problem("wide", "1y", name)
    X[FOLDS != 0] = X[1]
    labels = np.arange(36) // 3 % 4 % 3
    labels[labels < 2] = 1 - labels[labels < 2]
    regressor = make_model(name, scaling=scaling)
    for operator in operators_for(regressor, X, y):
        with forced(operator, may_hand_on=1):
            numbers = lcv.cross_validate(regressor, X, y, cv=FOLDS)
        assert_allclose(numbers.y_pred[:, FOLDS == 0], y[FOLDS != 0].mean(), err_msg=operator)
    classifier = make_model(name, "3class", scaling=scaling, class_weight=None)
    for operator in operators_for(classifier, X, labels):
        with forced(operator, may_hand_on=1):
            classes = lcv.cross_validate(classifier, X, labels, cv=FOLDS)
        assert_array_equal(classes.y_pred[:, FOLDS == 0], 1, operator)


@pytest.mark.parametrize("name", ["simpls", "svd", "opls", "rbf", "ncpls"])
def test_a_constant_response_column_does_not_disturb_the_other(name):
    X, y = make_problem("wide", "1y", name)
    both = assert_equals_refits(make_model(name), X, np.c_[np.zeros(36), y], FOLDS)[DEFAULT]
    assert_same(both.y_pred[..., 1], lcv.cross_validate(make_model(name), X, y, cv=FOLDS).y_pred, y)


@every_model
@pytest.mark.parametrize("decision", ["lda", "argmax"])
@pytest.mark.parametrize("missing", [0, 1, 2])
def test_a_missing_class_leaves_the_others_fitted_as_if_alone(name, decision, missing):
    X, y = make_problem("wide", "2class", name)
    model = make_model(name, "2class", decision=decision, class_weight=None)
    others = np.delete(np.arange(3), missing)
    alone = lcv.cross_validate(model, X, y, cv=FOLDS)
    labels = others[y]
    labels[[0, 3]] = missing
    for operator in operators_for(model, X, labels):
        with forced(operator):
            result = lcv.cross_validate(model, X, labels, cv=FOLDS)
        assert_array_equal(result.y_pred[:, FOLDS == 0], others[alone.y_pred[:, FOLDS == 0]])
        margins = np.diff(result.y_score[:, FOLDS == 0][..., others])
        assert_same(margins, np.diff(alone.y_score[:, FOLDS == 0]), note=operator)
        # The rows of the missing class count, as errors.
        assert_allclose(result.curve["pooled"], (result.y_pred == labels).mean(axis=1))
        assert len(result.audit) > 0


def one_class_problem(rare):
    """The rare class lies wholly in fold 0, which therefore trains on the other."""
    X, _ = make_problem("wide")
    y = np.full(36, 1 - rare)
    y[[0, 3, 6, 9]] = rare
    X[y == rare] += 1
    return X, y


@pytest.mark.parametrize("operator", pls_operators())
@pytest.mark.parametrize("decision", ["lda", "argmax"])
@pytest.mark.parametrize("rare", [0, 1])
def test_a_one_class_training_set_predicts_that_class(rare, decision, operator):
    X, y = one_class_problem(rare)
    model = lcv.PLSClassifier(4, decision=decision)
    # Sums leave rounding where the response is constant: in one outer fit and its three inner ones.
    with forced(operator, may_hand_on=4 if operator == "moments" else 0):
        result = lcv.nested_cv(model, X, y, outer=FOLDS, inner=3, components=[2, 3, 4])
    assert_array_equal(result.y_pred[FOLDS == 0], 1 - rare)
    assert result.folds.loc[0, ["n_components", "effective_components"]].tolist() == [2, 0]
    assert result.score == pytest.approx(np.mean(result.y_pred == y))
    assert len(result.audit) > 0
    assert result.notes


def test_q2y_counts_a_one_class_fold_by_its_real_errors():
    X, y = one_class_problem(1)
    model = lcv.PLSClassifier(2, decision="argmax")
    held = oracle_cv.cross_validate(model, X, y, oracle_cv.label_splits(FOLDS))[-1]
    assert np.sum(held[0].residuals ** 2) == pytest.approx(2 * 4)
    expected = oracle_cv.q2y(oracle_cv.join(held))
    options = {"components": [2], "metric": "q2y"}
    assert lcv.nested_cv(model, X, y, outer=FOLDS, **options).score == pytest.approx(expected)
    flat = lcv.cross_validate(model, X, y, cv=FOLDS, **options)
    assert flat.curve["pooled"][0] == pytest.approx(expected)


@pytest.mark.parametrize("rare", [0, 1])
def test_one_class_folds_score_on_the_scale_of_the_others(rare):
    X, y = one_class_problem(rare)
    result = lcv.nested_cv(lcv.PLSClassifier(1), X, y, outer=FOLDS, metric="auroc")
    assert_array_equal(result.y_score[FOLDS == 0, rare], 0)
    # Less its training mean, such a fold says nothing either way.
    shares = np.array([y[fold != FOLDS].mean() for fold in FOLDS])
    assert result.score == pytest.approx(roc_auc_score(y, result.y_score[:, 1] - shares))


def test_a_fold_without_components_scores_the_class_shares():
    X, y = make_problem("wide", "2class")
    X[FOLDS != 0] = 1
    result = lcv.cross_validate(lcv.PLSClassifier(2), X, y, cv=FOLDS, metric="auroc")
    assert_allclose(result.y_score[:, FOLDS == 0, 1], y[FOLDS != 0].mean())


def test_effective_counts_are_reported_by_fold():
    X, y = make_problem("wide")
    X = X[:, :2] @ X[:2]
    X[0] = np.random.default_rng(0).normal(size=X.shape[1])
    result = lcv.nested_cv(lcv.PLSRegressor(5), X, y, outer=FOLDS, components=[5])
    assert result.folds["n_components"].tolist() == [5, 5, 5]
    assert result.folds["effective_components"].tolist() == [2, 3, 3]


def test_undefined_fold_scores_are_left_out_of_the_mean():
    X, y = make_problem("tall", "2class")
    folds = np.arange(90) % 4
    folds[np.flatnonzero(y == 0)[:5]] = 4
    result = lcv.cross_validate(
        lcv.PLSClassifier(2), X, y, cv=folds, metric="auroc", aggregate="mean"
    )
    assert np.isnan(result.fold_scores[4]).all()
    assert_array_equal(result.curve["n_folds"], 4)
    assert_allclose(result.curve["mean"], result.fold_scores[:4].mean(axis=0))


@every_model
def test_training_sets_of_one_row(name):
    X, y = make_problem((4, 3, 2), "1y", name)
    result = lcv.nested_cv(make_model(name), X, y, outer=2, inner=2, n_permutations=5)
    assert np.isfinite(result.y_pred).all()
    assert result.permutation.n_completed == 5


def test_rank_runs_out():
    rng = np.random.default_rng(0)
    X, y = small.make_table(rng)
    result = lcv.cross_validate(
        lcv.PLSRegressor(6), X[:, :2] @ rng.normal(size=(2, 8)), y, cv=small.FOLDS
    )
    assert_allclose(result.y_pred[2:], result.y_pred[[1] * 4], atol=1e-12)
    assert set(result.audit["effective_components"]) == {2}
    assert set(result.audit["n_components"]) == {3, 4, 5, 6}


@pytest.mark.parametrize("seed", range(3))
def test_more_components_than_a_fold_supports(seed):
    rng = np.random.default_rng(0)
    _, y = small.make_table(rng)
    result = lcv.nested_cv(lcv.PLSRegressor(20), rng.normal(size=(24, 60)), y, random_state=seed)
    assert np.isfinite(result.score)
    assert set(result.audit["status"]) == {"rank_exhausted"}
    assert (result.audit["effective_components"] < result.audit["n_train"]).all()


def test_response_constant_in_one_training_fold():
    X, _ = small.make_table()
    with pytest.warns(lcv.LatentCVWarning, match="1 of 4 training sets gave no component"):
        result = lcv.cross_validate(small.AUTOSCALED, X, 1.0 * (small.ROWS == 0), cv=small.FOLDS)
    assert_allclose(result.y_pred[:, small.FOLDS == 0], 0, atol=1e-15)
    assert set(result.audit.query("status == 'no_components'")["fold"]) == {0}


def test_first_response_constant():
    X, y = small.make_table()
    Y = np.c_[np.zeros(24), y]
    assert_allclose(small.held_out(X, Y)[..., 1], small.held_out(X, y), atol=1e-9)
    q2 = lcv.nested_cv(small.AUTOSCALED, X, Y).metrics_by_response["q2y"]
    assert q2.isna().tolist() == [True, False]


def test_class_with_one_member():
    X, _ = small.make_table()
    with pytest.warns(lcv.LatentCVWarning, match="Class 2 has only one member"):
        result = lcv.nested_cv(lcv.PLSClassifier(), X, np.where(small.ROWS == 0, 2, small.CLASSES))
    assert result.outliers()["rate"][0] == 1
    assert result.y_score.shape == (24, 3)
    assert_array_equal(result.y_score.argmax(axis=1), result.y_pred)


def test_test_folds_with_one_class():
    X, _ = small.make_table()
    result = lcv.nested_cv(lcv.PLSClassifier(), X, small.CLASSES, outer=small.ROWS, metric="auroc")
    training_means = (small.CLASSES.sum() - small.CLASSES) / (len(small.CLASSES) - 1)
    assert result.score == pytest.approx(
        roc_auc_score(small.CLASSES, result.y_score[:, 1] - training_means)
    )
    balanced = balanced_accuracy_score(small.CLASSES, result.y_pred)
    assert result.metrics["balanced_accuracy"][0] == pytest.approx(balanced)
