"""The speed targets of functional PCA, beside eyetrajectoriespy and beside PLS-DA."""

import os
from functools import partial
from pathlib import Path

import eyetrajectoriespy as peer
import latentcv as lcv
import numpy as np
import pandas as pd
from harness import Case, job, relative_difference
from latentcv.datasets import make_trajectories
from pls_jobs import COUNT, RUN, size

PEER = "eyetrajectoriespy"
GROUPED = {"scaling": "dimension_sd", "cv_unit": "group", "group_column": "participant"}
COUNTS = tuple(range(1, COUNT + 1))


def study(settings):
    """Ten two-channel trials from each participant, in our form and in the peer's."""
    participants, points = settings.shape(60, 500)
    data = make_trajectories(participants, 10, points, 2)
    if settings.data == "gaussian":
        data.X = np.random.default_rng(0).normal(size=data.X.shape)
    curves = peer.TrajectorySet(
        time=data.grid,
        values=data.X,
        curve_ids=tuple(map(str, range(len(data.X)))),
        dimension_names=("x", "y"),
        metadata=pd.DataFrame({"participant": data.groups}),
    )
    return data, curves


def by_curve(table, column):
    return table[column].to_numpy()[np.argsort(table["curve_id"].astype(int).to_numpy())]


def peer_folds(curves, count):
    """The peer takes no folds, so we take its own."""
    flat = peer.cross_validate_fpca_reconstruction(
        curves, candidate_components=(1,), n_splits=count, **GROUPED
    )
    return by_curve(flat.assignments, "fold")


@job("fpca-reconstruction", target=12)
def reconstruction(settings):
    data, curves = study(settings)
    model = lcv.FPCA(COUNT, grid=data.grid, scaling="dimension_sd")
    options = {"cv": peer_folds(curves, 5), "metric": "integrated_rmse", "aggregate": "mean"}
    return Case(
        f"{size(data.X)}, FPCA reconstruction, 5 folds",
        ours=lambda: lcv.cross_validate(model, data.X, groups=data.groups, **options, **RUN),
        peer=lambda _: peer.cross_validate_fpca_reconstruction(
            curves, candidate_components=COUNTS, **GROUPED
        ),
        peer_name=PEER,
        difference=lambda ours, theirs: relative_difference(
            ours.fold_scores, theirs.fold_errors["mean_integrated_rmse"].to_numpy()
        ),
        tolerance=1e-8,
    )


def nested(settings, family):
    data, curves = study(settings)
    gaussian = family == "gaussian"
    unpenalised = partial(lcv.FPCAClassifier, penalty=None)  # as the peer's is
    kind, y = (lcv.FPCARegressor, data.y) if gaussian else (unpenalised, data.labels)
    model = kind(COUNT, grid=data.grid, scaling="dimension_sd")
    outer, inner = peer_folds(curves, 5), np.full((5, len(y)), -1)
    for fold in range(5):
        train = np.flatnonzero(outer != fold)
        inner[fold, train] = peer_folds(curves.subset(train), 4)
    options = {"outer": outer, "inner": inner, "groups": data.groups, "aggregate": "mean"}
    return Case(
        f"{size(data.X)}, FPCA {family} regression, 5 x 4 folds",
        ours=lambda: lcv.nested_cv(model, data.X, y, **options, **RUN),
        peer=lambda _: peer.nested_cross_validate_fpca_regression(
            curves, y, candidate_components=COUNTS, family=family, **GROUPED
        ),
        peer_name=PEER,
        difference=lambda ours, theirs: relative_difference(
            ours.y_pred if gaussian else ours.y_score[:, 1],
            by_curve(theirs.predictions, "prediction"),
        ),
        tolerance=1e-8 if gaussian else 1e-6,
    )


@job("fpca-gaussian", target=25)
def gaussian(settings):
    return nested(settings, "gaussian")


@job("fpca-binomial", target=20)
def binomial(settings):
    return nested(settings, "binomial")


@job("fpca-stability", target=1)
def stability(settings):
    data, curves = study(settings)
    model, replicates = lcv.FPCA(3, grid=data.grid, scaling="dimension_sd"), 20
    resampling = {"resample_unit": "participant", "participant_column": "participant"}
    return Case(
        f"{size(data.X)}, FPCA stability, {replicates} resamples",
        ours=lambda: lcv.fpca_stability(
            model, data.X, groups=data.groups, n_bootstrap=replicates, n_threads=1
        ),
        peer=lambda _: peer.bootstrap_fpca_stability(
            curves, n_bootstrap=replicates, scaling="dimension_sd", **resampling
        ),
        peer_name=PEER,
        difference=None,
    )


def gaze_draws(settings):
    """A draw may take five times as long as one of PLS-DA with as many components."""
    data = np.load(Path(os.environ["LATENTCV_DATA"]) / "word_recognition.npz")
    grid, draws = data["time_ms"], settings.draws or 999
    X, model = lcv.fill_gaps(data["X"], grid), lcv.FPCAClassifier(grid=grid)
    run = partial(lcv.nested_cv, X=X, y=data["y"], groups=data["groups"], **RUN)
    return Case(
        f"word_recognition, default FPCA classifier and folds, {draws} permutations",
        ours=lambda: run(model, n_permutations=draws),
        peer=lambda _: run(lcv.PLSClassifier(model.n_components), n_permutations=draws),
        peer_name="our PLS-DA",
        difference=None,
    )


if os.environ.get("LATENTCV_DATA"):
    job("fpca-gaze-draws", target=0.2)(gaze_draws)
