"""Defaults give sound answers on data as studies have them, with no option set."""

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from cases import make_problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.impute import SimpleImputer
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_a_dose_series_is_permuted_within_subjects_in_any_row_order():
    subject, y = np.arange(48) // 4, np.tile([0, 1, 2, 3.0], 12) + 0.1 * noise(48, seed=1)
    X = noise(48, 12) + y[:, None]
    for rows in (np.arange(47), np.random.default_rng(0).permutation(47)):
        test = lcv.nested_cv(
            lcv.PLSRegressor(3), X[rows], y[rows], groups=subject[rows], n_permutations=39
        ).permutation
        assert (test.scheme, test.p_value) == ("within_groups", 1 / 40)


@pytest.mark.parametrize("count", [4, 8])
def test_ordinary_new_spectra_are_inside_the_limits(count):
    data, rows = lcv.datasets.make_spectra(450, 700), np.random.default_rng(0).permutation(450)
    model = lcv.PLSRegressor(count).fit(data.X[rows[:50]], data.y[rows[:50]])
    new = data.X[rows[50:]]
    assert model.distances(new).outside.mean() < 0.08
    assert model.distances(new + 0.1 * noise(*new.shape)).outside.all()


def test_q_flags_nothing_where_the_components_span_x():
    X = noise(2000, 3)
    model = lcv.PLSRegressor(3).fit(X[:500], X[:500] @ [1, 2, 3] + noise(500, seed=1))
    found = model.distances(X[500:])
    assert not (found.q > found.q_limit).any()


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_the_default_kernel_suits_unscaled_data(unit):
    X, y = load_breast_cancer(return_X_y=True)
    result = lcv.nested_cv(lcv.KernelPLSClassifier(8), unit * X, y)
    assert result.score > 0.85
    assert 0.5 <= result.model.gamma_ * np.var(unit * X, axis=0, ddof=1).sum() <= 2
    assert lcv.KernelPLSClassifier(scaling="autoscale").fit(unit * X, y).gamma_ == 1 / 30


def test_the_default_fpca_classifier_takes_separable_curves():
    y = np.arange(40) % 2
    X = (noise(40, 1) + 6 * y[:, None]) * np.sin(np.linspace(0, np.pi, 30)) + 0.3 * noise(
        40, 30, seed=1
    )
    assert lcv.nested_cv(lcv.FPCAClassifier(), X, y).score < 0.3


def test_the_default_opls_has_enough_components_for_its_classes_and_asks_for_no_more():
    X, y = load_digits(return_X_y=True)
    result = lcv.nested_cv(lcv.OPLSClassifier(), X, y)
    assert result.score > 0.85 and not result.notes
    assert lcv.OPLSClassifier().fit(X, y).n_components_ == 9


def test_the_default_metric_does_not_depend_on_the_order_of_the_models():
    X, y = make_problem("wide", "2class")
    models = [lcv.PLSClassifier(), lcv.NCPLSClassifier(), lcv.FPCAClassifier(2)]
    assert {lcv.cross_validate(order, X, y).metric for order in (models, models[::-1])} == {
        "balanced_accuracy"
    }


def test_the_final_selection_uses_the_repeats():
    X, y = load_wine(return_X_y=True)
    result = lcv.nested_cv(lcv.PLSClassifier(8), X, y, repeats=6)
    assert result.final_selection.curve.equals(
        lcv.cross_validate(lcv.PLSClassifier(8), X, y, repeats=6).curve
    )
    assert "with 5 stratified folds, repeated 6 times, gave the final model" in result.report()


@pytest.mark.parametrize("outer", ["loo", LeaveOneOut()], ids=str)
def test_leave_one_out_can_be_repeated_on_other_inner_folds(outer):
    X, y = make_problem()
    assert np.ptp(lcv.nested_cv(lcv.PLSRegressor(6), X, y, outer=outer, repeats=4).scores) > 0


@pytest.mark.parametrize("metric", ["rmse", "mae", "spearman_r", "q2y", "r2y"])
@pytest.mark.parametrize("folds", [np.arange(36) % 4, np.arange(36)], ids=["four", "loo"])
def test_a_row_of_weight_0_is_predicted_but_otherwise_deleted(folds, metric):
    X, y = make_problem()
    kept, model = np.arange(36) % 7 > 0, lcv.PLSRegressor(4)
    y[~kept] = 999
    weighted = lcv.cross_validate(model, X, y, cv=folds, sample_weight=kept, metric=metric)
    deleted = lcv.cross_validate(model, X[kept], y[kept], cv=folds[kept], metric=metric)
    assert_allclose(weighted.y_pred[:, kept], deleted.y_pred)
    assert_allclose(weighted.curve[["pooled", "se"]], deleted.curve[["pooled", "se"]])
    assert weighted.baseline == pytest.approx(deleted.baseline)
    assert np.abs(weighted.y_pred[:, ~kept] - 10).max() < 10


def test_a_row_of_weight_0_is_in_no_table_of_scores_and_in_no_draw():
    X, y = make_problem("wide", "2class")
    kept, folds = np.arange(36) % 7 > 0, np.arange(36) % 4
    X[~kept] *= 1000
    options = {"components": [2], "n_permutations": 9, "permute": "rows"}
    weighted = lcv.nested_cv(lcv.PLSClassifier(), X, y, outer=folds, sample_weight=kept, **options)
    deleted = lcv.nested_cv(lcv.PLSClassifier(), X[kept], y[kept], outer=folds[kept], **options)
    for table in ("metrics_summary", "metrics_by_response", "confusion"):
        assert_allclose(getattr(weighted, table), getattr(deleted, table), err_msg=table)
    assert_array_equal(weighted.permutation.null, deleted.permutation.null)
    assert weighted.baseline == deleted.baseline and len(weighted.predictions) == 36
    assert "6 samples of weight 0 were predicted but not scored" in weighted.report()


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}], ids=str)
def test_weights_that_sum_to_one_are_no_weights(class_weight):
    X, y = make_problem("wide", "3class")
    plain, shares = (
        lcv.PLSClassifier(3, class_weight=class_weight).fit(X, y, sample_weight=weights)
        for weights in (None, np.full(36, 1 / 36))
    )
    assert_allclose(shares.decision_function(X), plain.decision_function(X))
    assert_allclose(shares.distances(X)[2:], plain.distances(X)[2:])


@pytest.mark.parametrize("size", [1, 3])
def test_neighbours_in_a_continuous_stratifier_go_to_different_folds_at_random(size):
    units = np.arange(40 * size) // size
    X, y = noise(len(units), 8), noise(40, seed=1)[units]
    result = lcv.nested_cv(
        lcv.PLSRegressor(3), X, y, groups=units if size > 1 else None, stratify=y, repeats=6
    )
    folds = result.predictions.pivot(index="sample", columns="repeat", values="fold").to_numpy()
    by_rank = folds[np.argsort(y)[::size]].T
    assert (np.sort(by_rank.reshape(6, 8, 5), axis=2) == np.arange(5)).all()
    assert len(set(result.scores)) == 6


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [100, 3000])
def test_an_imputed_constant_column_is_constant(n, dtype):
    X = noise(n, 8, seed=2)
    y = 2 * X[:, 0] + 0.5 * noise(n, seed=3)
    X[:, 5] = np.where(noise(n, seed=4) > 0.8, np.nan, 3.3)
    X[0, 5] = 3.4
    own = make_pipeline(SimpleImputer(), lcv.PLSRegressor(3, scaling="autoscale"))
    theirs = make_pipeline(SimpleImputer(), StandardScaler(), lcv.PLSRegressor(3))
    score = lcv.nested_cv(own, X.astype(dtype), y).score
    assert score == pytest.approx(lcv.nested_cv(theirs, X, y).score, rel=1e-3)


def test_opls_vip_is_that_of_ropls():
    X, y = make_problem("wide", "2y")
    one = lcv.OPLSRegressor(1, n_orthogonal=2).fit(X, y[:, 0])
    loading = one.x_loadings_[:, 0]
    assert_allclose(one.vip_, np.sqrt(60) * np.abs(loading) / np.linalg.norm(loading))
    two = lcv.OPLSRegressor(2, n_orthogonal=2).fit(X, y)

    def squares(scores, loadings):
        return np.square(scores).sum(axis=0) * np.square(loadings).sum(axis=0)

    of_x, of_y = squares(two.x_scores_, two.x_loadings_), squares(two.x_scores_, two.y_loadings_)
    orthogonal = squares(two.orthogonal_scores_, two.orthogonal_loadings_).sum()
    shares = of_x / (of_x.sum() + orthogonal) + of_y / of_y.sum()
    units = two.x_loadings_ / np.linalg.norm(two.x_loadings_, axis=0)
    assert_allclose(two.vip_**2, 60 * units**2 @ shares / shares.sum())


@pytest.mark.parametrize(
    ("name", "response", "model"),
    [
        ("gasoline", "y", lcv.PLSRegressor(15)),
        ("sacurine", "gender", lcv.PLSClassifier(10, scaling="autoscale")),
        ("sacurine", "age", lcv.PLSRegressor(10, scaling="autoscale")),
        ("srbct", "y", lcv.OPLSClassifier()),
    ],
)
def test_a_clean_study_draws_no_note(real_data, name, response, model):
    data = real_data(name)
    assert (
        lcv.nested_cv(model, pd.DataFrame(data["X"]), data[response], n_permutations=9).notes == ()
    )
