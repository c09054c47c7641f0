"""The scores of folds of one row, and their jackknife, from the predictions by plain formulas."""

import latentcv as lcv
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import RepeatedKFold, ShuffleSplit

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

FORMULAS = {
    "rmse": lambda y, fit: np.sqrt(np.mean((y - fit) ** 2)),
    "mae": lambda y, fit: np.mean(np.abs(y - fit)),
    "pearson_r": lambda y, fit: np.corrcoef(y, fit)[0, 1],
    "spearman_r": lambda y, fit: stats.spearmanr(y, fit).statistic,
    "accuracy": lambda y, fit: np.mean(y == fit),
    "kappa": metrics.cohen_kappa_score,
}
OF_CLASSES = ("accuracy", "kappa")


def tied_problem(n_classes=0):
    """Few distinct rows and responses, so that both the responses and the predictions tie."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (36, 3)).astype(float)
    y = X[:, 0] + X[:, 1] + rng.integers(0, 2, 36)
    return X, y.astype(int) % n_classes if n_classes else y


def jackknife(score, count):
    scores = np.array([score(np.arange(count) != i) for i in range(count)])
    return np.sqrt((count - 1) * scores.var())


@pytest.mark.parametrize("unscored", [[], [0, 17, 35]])
@pytest.mark.parametrize("metric", FORMULAS)
def test_scores_and_standard_errors(metric, unscored):
    X, y = tied_problem(3 if metric in OF_CLASSES else 0)
    model = lcv.PLSClassifier(2) if metric in OF_CLASSES else lcv.PLSRegressor(2)
    scored, formula = ~np.isin(np.arange(len(y)), unscored), FORMULAS[metric]
    weights = scored * 1.0 if unscored else None
    result = lcv.cross_validate(model, X, y, cv="loo", metric=metric, sample_weight=weights)
    assert np.isnan(result.fold_scores[unscored]).all()
    y = y[scored]
    for candidate, fit in enumerate(np.asarray(result.y_pred)[:, scored]):
        row = result.curve.iloc[candidate]
        assert row["pooled"] == pytest.approx(formula(y, fit))
        error = jackknife(lambda kept, fit=fit: formula(y[kept], fit[kept]), len(y))
        assert row["se"] == pytest.approx(error)
        if metric in ("rmse", "mae", "accuracy"):
            expected = fit == y if metric == "accuracy" else np.abs(fit - y)
            assert_allclose(result.fold_scores[scored, candidate], expected, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("fold_size", [1, 3])
def test_the_jackknife_of_auroc(n_classes, fold_size):
    X, y = tied_problem(n_classes)
    X = X + np.random.default_rng(1).normal(size=X.shape)
    folds = np.arange(len(y)) // fold_size
    result = lcv.cross_validate(lcv.PLSClassifier(2), X, y, cv=folds, metric="auroc")
    for candidate, scores in enumerate(result.y_score):
        ranked = scores - result.arrays["score_offsets"][candidate, folds]

        def area(kept_folds, ranked=ranked):
            kept = kept_folds[folds]
            areas = [metrics.roc_auc_score(y[kept] == g, ranked[kept, g]) for g in range(n_classes)]
            return np.mean(areas)

        assert result.curve["se"][candidate] == pytest.approx(jackknife(area, folds.max() + 1))


@pytest.mark.parametrize(
    "cv",
    [
        "loo",
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        ShuffleSplit(3, random_state=0),
    ],
)
def test_each_row_gets_the_mean_offset_of_its_folds(cv):
    result = lcv.cross_validate(lcv.PLSClassifier(2), *tied_problem(2), cv=cv)
    tested = np.array([np.isin(np.arange(36), test) for _, test in result.splits])
    totals = tested.T @ result.arrays["score_offsets"][result.choice.index]
    assert_allclose(result._mean_offsets(), totals / np.maximum(tested.sum(axis=0), 1)[:, None])


def test_a_failed_fold_has_its_status_and_no_score():
    X = np.random.default_rng(0).normal(size=(20, 2)) @ np.ones((2, 6))
    result = lcv.cross_validate(lcv.FPCARegressor(2), X, X[:, 0] ** 2, cv="loo")
    assert_array_equal(np.isnan(result.fold_scores), np.tile([False, True], (20, 1)))
    assert_array_equal(result.arrays["status"] > 0, np.isnan(result.fold_scores))
