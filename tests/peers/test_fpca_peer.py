"""On the same folds, losses, choices and predictions equal those of eyetrajectoriespy."""

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from latentcv.datasets import make_trajectories
from numpy.testing import assert_allclose, assert_array_equal

peer = pytest.importorskip("eyetrajectoriespy")

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

COUNTS = (1, 2, 3, 5)
RULES = {"best": "minimum", "one_se": "one_se"}


class Study:
    def __init__(self, scaling, channels, grouped):
        self.data = data = make_trajectories(30, 4, 25, channels, uneven=True)
        self.X = np.atleast_3d(data.X) * [1, 20][:channels]
        self.curves = peer.TrajectorySet(
            time=data.grid,
            values=self.X,
            curve_ids=tuple(map(str, range(120))),
            dimension_names=("x", "y")[:channels],
            metadata=pd.DataFrame({"who": data.groups}),
        )
        self.settings = {"grid": data.grid, "scaling": scaling}
        self.ours = {"components": COUNTS, "aggregate": "mean"}
        self.theirs = {"candidate_components": COUNTS, "scaling": scaling}
        if grouped:
            self.ours["groups"] = data.groups
            self.theirs |= {"cv_unit": "group", "group_column": "who"}

    def regression(self, loss, covariates):
        """Our model, the response, and the tolerance that the peer's solver allows."""
        table = pd.DataFrame({"age": np.random.default_rng(0).normal(30, 5, 120)})
        self.ours |= {"metric": loss, "covariates": table if covariates else None}
        self.theirs |= {"loss": loss, "covariates": table if covariates else None}
        if loss in ("rmse", "mae"):
            return lcv.FPCARegressor(**self.settings), self.data.y, 1e-8
        self.theirs["family"] = "binomial"
        return lcv.FPCAClassifier(penalty=None, **self.settings), self.data.labels, 1e-6


@pytest.fixture(
    params=[
        ("none", 1, False),
        ("none", 2, True),
        ("dimension_sd", 1, True),
        ("dimension_sd", 2, False),
    ],
    ids=str,
)
def study(request):
    return Study(*request.param)


def by_curve(table, column):
    return table[column].to_numpy()[
        np.argsort(table["curve_id"].astype(int).to_numpy(), kind="stable")
    ]


def predicted(result):
    return result.y_pred if result.classes is None else result.y_score[..., 1]


def test_fit(study):
    theirs = peer.fit_fpca if study.X.shape[2] == 1 else peer.fit_mfpca
    theirs = theirs(study.curves, n_components=0.9, scaling=study.settings["scaling"])
    ours = lcv.FPCA(0.9, **study.settings).fit(study.X)
    assert_allclose(ours.components_, theirs.components, atol=1e-8)
    assert_allclose(ours.x_scores_, theirs.scores, atol=1e-8)
    assert_allclose(ours.explained_variance_, theirs.explained_variance, rtol=1e-8)


def test_reconstruction(study):
    theirs = peer.cross_validate_fpca_reconstruction(study.curves, **study.theirs)
    folds = by_curve(theirs.assignments, "fold")
    model = lcv.FPCA(**study.settings)
    ours = lcv.cross_validate(model, study.X, cv=folds, metric="integrated_rmse", **study.ours)
    assert_allclose(ours.fold_scores.ravel(), theirs.fold_errors["mean_integrated_rmse"], rtol=1e-8)
    for rule, name in RULES.items():
        assert ours.select(rule).n_components == peer.select_fpca_components_cv(theirs, rule=name)


LOSSES = [("rmse", True), ("mae", False), ("log_loss", False), ("brier", True)]


@pytest.mark.parametrize(("loss", "covariates"), LOSSES)
def test_regression(study, loss, covariates):
    model, y, tolerance = study.regression(loss, covariates)
    theirs = peer.cross_validate_fpca_regression(study.curves, y, **study.theirs)
    ours = lcv.cross_validate(
        model, study.X, y, cv=by_curve(theirs.assignments, "fold"), **study.ours
    )
    assert_allclose(ours.fold_scores.ravel(), theirs.fold_losses["loss"], rtol=tolerance)
    assert_allclose(
        predicted(ours).T.ravel(), by_curve(theirs.predictions, "prediction"), atol=tolerance
    )
    assert_allclose(
        ours.curve["se"], peer.summarise_fpca_regression_cv(theirs)["se_loss"], atol=tolerance
    )
    for rule, name in RULES.items():
        assert ours.select(rule).n_components == peer.select_fpca_regression_components(
            theirs, rule=name
        )


@pytest.mark.parametrize(
    ("loss", "covariates", "rule"), [("rmse", True, "one_se"), ("log_loss", False, "best")]
)
def test_nested_regression(study, loss, covariates, rule):
    splitting = dict(study.theirs)
    model, y, tolerance = study.regression(loss, covariates)
    theirs = peer.nested_cross_validate_fpca_regression(
        study.curves, y, selection_rule=RULES[rule], **study.theirs
    )
    outer, inner = by_curve(theirs.predictions, "outer_fold"), np.full((5, 120), -1)
    for fold in range(5):
        # The peer drops its inner folds, but they are those of a flat run with this seed.
        train = np.flatnonzero(outer != fold)
        flat = peer.cross_validate_fpca_reconstruction(
            study.curves.subset(train), n_splits=4, random_state=fold + 1, **splitting
        )
        inner[fold, train] = by_curve(flat.assignments, "fold")
    ours = lcv.nested_cv(model, study.X, y, outer=outer, inner=inner, rule=rule, **study.ours)
    assert_array_equal(ours.folds["n_components"], theirs.outer_folds["selected_n_components"])
    assert_allclose(ours.folds["score"], theirs.outer_folds["loss"], rtol=tolerance)
    assert_allclose(predicted(ours), by_curve(theirs.predictions, "prediction"), atol=tolerance)
    means = np.concatenate([result.curve["mean"] for result in ours.inner])
    assert_allclose(means, theirs.inner_summaries["mean_loss"], rtol=tolerance)
