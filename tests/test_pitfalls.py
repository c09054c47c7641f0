"""Inputs that are known to break latent-variable cross-validation."""

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

rows = np.arange(24)
F, g, c = rows % 4, rows // 3, rows % 2
autoscaled = lcv.PLSRegressor(3, scaling="autoscale")


@pytest.fixture
def r():
    return np.random.default_rng(0)


@pytest.fixture
def X(r):
    return r.normal(size=(24, 8))


@pytest.fixture
def y(r, X):
    return X[:, 0] - X[:, 1] + 0.3 * r.normal(size=24)


def held_out(X, y, model=autoscaled):
    return lcv.cross_validate(model, X, y, cv=F).y_pred


@pytest.mark.parametrize("column", [0.1, np.where(c, 0.3, 0.1 + 0.2)], ids=["exact", "rounding"])
def test_constant_column(X, y, column):
    X[:, 7] = column
    assert_allclose(held_out(X, y), held_out(X[:, :7], y), atol=1e-9)
    result = lcv.nested_cv(autoscaled, X, y)
    assert result.model.coef_[7] == result.model.vip_[7] == result.model.selectivity_ratio_[7] == 0
    assert result.importance()[["vip", "coefficient"]].loc[7].tolist() == [0, 0]


@pytest.mark.parametrize("level", [0.1, 1e6 + 0.1])
def test_column_constant_in_one_training_fold(X, y, level):
    X[:, 7] = level
    X[0, 7] = 5
    predicted = held_out(X, y)[2]
    for fold in range(4):
        used = X[:, :7] if fold == 0 else X
        peer = PLSRegression(3).fit(used[fold != F], y[fold != F])
        assert_allclose(predicted[fold == F], peer.predict(used[fold == F]), atol=1e-7)


def test_rank_runs_out(r, X, y):
    result = lcv.cross_validate(lcv.PLSRegressor(6), X[:, :2] @ r.normal(size=(2, 8)), y, cv=F)
    assert_allclose(result.y_pred[2:], result.y_pred[[1] * 4], atol=1e-12)
    assert set(result.audit["effective_components"]) == {2}
    assert set(result.audit["n_components"]) == {3, 4, 5, 6}


@pytest.mark.parametrize("seed", range(3))
def test_more_components_than_a_fold_supports(r, y, seed):
    result = lcv.nested_cv(lcv.PLSRegressor(20), r.normal(size=(24, 60)), y, random_state=seed)
    assert np.isfinite(result.score)
    assert set(result.audit["status"]) == {"rank_exhausted"}
    assert (result.audit["effective_components"] < result.audit["n_train"]).all()


def test_response_constant_in_one_training_fold(X):
    with pytest.warns(lcv.LatentCVWarning, match="1 of 4 training sets gave no component"):
        result = lcv.cross_validate(autoscaled, X, 1.0 * (rows == 0), cv=F)
    assert_allclose(result.y_pred[:, F == 0], 0, atol=1e-15)
    assert set(result.audit.query("status == 'no_components'")["fold"]) == {0}


def test_first_response_constant(X, y):
    Y = np.c_[np.zeros(24), y]
    assert_allclose(held_out(X, Y)[..., 1], held_out(X, y), atol=1e-9)
    q2 = lcv.nested_cv(autoscaled, X, Y).metrics_by_response["q2y"]
    assert q2.isna().tolist() == [True, False]


def test_class_with_one_member(X):
    with pytest.warns(lcv.LatentCVWarning, match="Class 2 has only one member"):
        result = lcv.nested_cv(lcv.PLSClassifier(), X, np.where(rows == 0, 2, c))
    assert result.outliers()["rate"][0] == 1
    assert result.y_score.shape == (24, 3)
    assert_array_equal(result.y_score.argmax(axis=1), result.y_pred)


def test_test_folds_with_one_class(X):
    result = lcv.nested_cv(lcv.PLSClassifier(), X, c, outer=rows, metric="auroc")
    training_means = (c.sum() - c) / (len(c) - 1)
    assert result.score == pytest.approx(roc_auc_score(c, result.y_score[:, 1] - training_means))
    balanced = balanced_accuracy_score(c, result.y_pred)
    assert result.metrics["balanced_accuracy"][0] == pytest.approx(balanced)


@pytest.mark.parametrize("model", [lcv.PLSRegressor(3), autoscaled], ids=repr)
def test_huge_offset(X, y, model):
    assert_allclose(held_out(X + 1e8, y, model), held_out(X, y, model), atol=1e-6)


def test_float32(X, y):
    single = (X + 1e4).astype("f4")
    assert_allclose(held_out(single, y), held_out(single.astype(float), y), atol=1e-10)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_x(X, y, value):
    X[3, 2] = value
    with pytest.raises(ValueError, match="row 3, column 2"):
        lcv.nested_cv(autoscaled, X, y)


def test_imputation_on_request(X, y):
    X[3, 2] = np.nan
    imputed = held_out(X, y, make_pipeline(SimpleImputer(), autoscaled))
    X[3, 2] = X[F != 3, 2].mean()
    assert_allclose(imputed[:, F == 3], held_out(X, y)[:, F == 3], atol=1e-9)


@pytest.mark.parametrize("model", [lcv.PLSRegressor(), lcv.PLSClassifier()], ids=repr)
def test_missing_response(X, model):
    with pytest.raises(ValueError, match="row 5"):
        lcv.nested_cv(model, X, np.where(rows == 5, np.nan, c))


def test_integer_labels(X):
    labels = np.array([10, 2, 7])[rows % 3]
    renamed = lcv.nested_cv(lcv.PLSClassifier(), X, np.array([2, 0, 1])[rows % 3])
    given = lcv.nested_cv(lcv.PLSClassifier(), X, labels)
    assert_array_equal(given.y_pred, np.array([2, 7, 10])[renamed.y_pred])
    assert lcv.nested_cv(lcv.PLSRegressor(), X, labels).metric == "rmse"


def test_string_labels(X):
    result = lcv.nested_cv(lcv.PLSClassifier(), X, np.where(c, "case", "control"))
    assert set(result.y_pred) == {"case", "control"}
    assert "positive class control" in " ".join(str(result).split())


def test_columns_reordered_at_prediction(X, y):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    with pytest.raises(ValueError, match="same order"):
        lcv.PLSRegressor().fit(frame, y).predict(frame.iloc[:, ::-1])


def test_index_of_y_differs(X, y):
    shuffled = pd.Series(y).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        lcv.PLSRegressor().fit(pd.DataFrame(X), shuffled)


def test_more_folds_than_samples(X, y):
    result = lcv.nested_cv(autoscaled, X[:8], y[:8], outer=10, inner=10)
    assert [test.tolist() for _, test in result.splits] == [[row] for row in range(8)]
    assert {len(inner.splits) for inner in result.inner} == {7}
    assert np.isfinite(lcv.nested_cv(autoscaled, X[:4], y[:4]).score)


def test_replicates_of_one_specimen(r):
    scores = []
    for _ in range(20):
        X = r.normal(size=(8, 8))[g] + 0.01 * r.normal(size=(24, 8))
        result = lcv.nested_cv(autoscaled, X, r.normal(size=8)[g], groups=g, metric="q2y")
        scores.append(result.score)
    for train, test in [
        *result.splits,
        *(split for inner in result.inner for split in inner.splits),
    ]:
        assert not set(g[train]) & set(g[test])
    assert np.mean(scores) < 0


def test_permutation_with_one_label_per_subject(X):
    run = {"model": lcv.PLSClassifier(), "X": X, "y": g % 2, "groups": g, "n_permutations": 19}
    test = lcv.nested_cv(**run).permutation
    assert test.scheme == "blocks"
    assert np.ptp(test.null) > 0
    with pytest.raises(ValueError, match=r"cannot change.*'blocks'"):
        lcv.nested_cv(**run, permute="within_groups")


def test_permutation_with_labels_that_vary_within_subjects(r, X):
    pairs = rows // 2
    X += 5 * r.normal(size=(12, 8))[pairs]
    test = lcv.nested_cv(lcv.PLSClassifier(), X, c, groups=pairs, n_permutations=19).permutation
    assert test.scheme == "within_groups"
    assert np.ptp(test.null) > 0


@pytest.mark.parametrize("n_threads", [1, 2])
def test_counts_tie(X, n_threads):
    X[:, :4] += 50 * c[:, None]
    result = lcv.nested_cv(lcv.PLSClassifier(5), X, c, n_threads=n_threads)
    assert set(result.folds["n_components"]) == {result.model.n_components} == {1}


def test_no_signal(r, X):
    result = lcv.nested_cv(autoscaled, X, r.normal(size=24), metric="q2y", n_permutations=39)
    assert result.score < result.baseline == pytest.approx(0)
    assert result.permutation.p_value == (1 + np.sum(result.permutation.null >= result.score)) / 40


def test_rows_sorted_by_response(X, y):
    o = np.argsort(y)
    reordered = lcv.cross_validate(autoscaled, X[o], y[o], cv=F[o])
    assert_allclose(reordered.y_pred, held_out(X, y)[:, o], atol=1e-9)
    result = lcv.nested_cv(autoscaled, X[o], y[o], repeats=3)
    assert len(set(result.scores)) == 3
    assert max(np.diff(test).max() for _, test in result.splits) > 1


def test_supervised_filter(r):
    pipeline = make_pipeline(SelectKBest(f_regression, k=20), lcv.PLSRegressor())
    scores = [
        lcv.nested_cv(pipeline, r.normal(size=(24, 2000)), r.normal(size=24), metric="q2y").score
        for _ in range(6)
    ]
    assert np.mean(scores) < 0


def test_columns_in_very_different_units(X, y):
    scaled = X * 10.0 ** np.arange(-4, 4)
    assert_allclose(held_out(scaled, y), held_out(X, y), atol=1e-9)
    model = lcv.nested_cv(autoscaled, scaled, y).model
    assert_allclose(scaled @ model.coef_ + model.intercept_, model.predict(scaled), atol=1e-9)


@pytest.mark.parametrize("family", ["PLS", "OPLS", "KernelPLS", "NCPLS"])
def test_own_folds(X, y, family):
    model = getattr(lcv, f"{family}Regressor")(2)
    with pytest.raises(ValueError, match="row 14, 15 in both"):
        lcv.nested_cv(model, X, y, outer=[(rows[:16], rows[14:])])
    with pytest.raises(ValueError, match="splits group 5"):
        lcv.nested_cv(model, X, y, outer=[(rows[:16], rows[16:])], groups=g)
    result = lcv.nested_cv(
        model, X, y, outer=[(rows[:18], rows[18:])], inner=GroupKFold(3), groups=g
    )
    refit = model.set_params(n_components=result.n_components).fit(X[:18], y[:18])
    assert_allclose(result.y_pred[18:], refit.predict(X[18:]), atol=1e-8)


def test_duplicate_rows(X, y):
    X[12:], y[12:] = X[:12], y[:12]
    with pytest.warns(lcv.LatentCVWarning, match="both sides of a split"):
        lcv.nested_cv(autoscaled, X, y)
    assert "duplicate" not in str(lcv.nested_cv(autoscaled, X, y, groups=rows % 12))


def test_reconstruction_error_of_pure_noise(X):
    with pytest.warns(lcv.LatentCVWarning, match="largest candidate"):
        projected = lcv.cross_validate(lcv.FPCA(4), X, metric="integrated_rmse")
    assert projected.n_components == 4
    assert any("gap_rmse" in note for note in projected.notes)
    assert lcv.cross_validate(lcv.FPCA(3), X).n_components == 1
