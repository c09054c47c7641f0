"""What sample weights of zero, and weights that sum to one, mean for fits and scores."""

import latentcv as lcv
import numpy as np
import pytest
from cases import make_problem
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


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
