"""Coefficients, VIP, selectivity ratios, distances and importance."""

import gc
import pickle
import weakref

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from cases import make_problem, white_noise
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 12)) * np.arange(1, 13) + 5
Y = X[:, :3] @ rng.normal(size=(3, 2)) + rng.normal(size=(40, 2))
y = Y[:, 0]
thirds = y.argsort().argsort() % 3
cube = X.reshape(40, 4, 3)
LINEAR = [("PLS", {}), ("OPLS", {}), ("NCPLS", {}), ("KernelPLS", {"kernel": "linear"})]


@pytest.mark.parametrize(("family", "options"), LINEAR)
@pytest.mark.parametrize("response", [y, Y[:, :1], Y], ids=["vector", "column", "table"])
def test_coefficients_reproduce_predictions_for_every_prefix(family, options, response):
    model = getattr(lcv, f"{family}Regressor")(3, scaling="pareto", **options).fit(X, response)
    assert model.coef_.shape == (*response.shape[1:], 12)
    assert_allclose(X @ model.coef_.T + model.intercept_, model.predict(X), atol=1e-9)
    for count, predicted in enumerate(model.predict_path(X), start=1):
        coef, intercept = model.coefficients(count)
        shorter = clone(model).set_params(n_components=count).fit(X, response)
        assert_allclose(X @ coef.T + intercept, predicted, atol=1e-9)
        assert_allclose(shorter.predict(X), model.predict(X, n_components=count), atol=1e-9)
    with pytest.raises(ValueError, match="more than the 3"):
        model.predict(X, n_components=4)


@pytest.mark.parametrize(("family", "options"), LINEAR)
@pytest.mark.parametrize("decision", ["lda", "argmax"])
@pytest.mark.parametrize(("labels", "n_rows"), [(y > y.mean(), 1), (thirds, 3)])
def test_coefficients_reproduce_class_scores(family, options, decision, labels, n_rows):
    model = getattr(lcv, f"{family}Classifier")(3, decision=decision, **options).fit(X, labels)
    assert model.coef_.shape == (n_rows, 12)
    linear = (X @ model.coef_.T + model.intercept_).squeeze()
    assert_allclose(linear, model.decision_function(X), atol=1e-9)
    shorter = clone(model).set_params(n_components=2).fit(X, labels)
    assert_array_equal(model.predict_path(X)[1], shorter.predict(X))


def test_vip_is_wolds():
    peer = PLSRegression(3).fit(X, y)
    explained = (peer.x_scores_**2).sum(axis=0) * peer.y_loadings_[0] ** 2
    expected = np.sqrt(12 * peer.x_weights_**2 @ explained / explained.sum())
    for algorithm in ("simpls", "nipals"):
        model = lcv.PLSRegressor(3, scaling="autoscale", algorithm=algorithm).fit(X, y)
        assert_allclose(model.vip_, expected, rtol=1e-8)


def test_selectivity_ratio_follows_the_target_projection():
    model, centred = lcv.PLSRegressor(3).fit(X, y), X - X.mean(axis=0)
    target = centred @ model.coef_
    explained = np.outer(target, target @ centred / (target @ target))
    expected = (explained**2).sum(axis=0) / ((centred - explained) ** 2).sum(axis=0)
    assert_allclose(model.selectivity_ratio_, expected, rtol=1e-8)


def test_distances_follow_from_scores_and_loadings():
    peer, model = PLSRegression(3, scale=False).fit(X[:30], y[:30]), lcv.PLSRegressor(3)
    model.fit(X[:30], y[:30])
    scores = peer.transform(X)
    t2 = (scores**2 / peer.x_scores_.var(axis=0, ddof=1)).sum(axis=1)
    q = ((X - peer.inverse_transform(scores)) ** 2).sum(axis=1)
    assert_allclose(model.distances()[:2], [t2[:30], q[:30]], rtol=1e-8)
    assert_allclose(model.distances(X[30:])[:2], [t2[30:], q[30:]], rtol=1e-8)


@pytest.mark.parametrize("model", [lcv.PLSRegressor(2), lcv.OPLSRegressor(1)], ids=repr)
def test_limits_hold_their_share_of_ordinary_samples(model):
    rng = np.random.default_rng(1)
    latent = rng.normal(size=(8000, 2))
    samples = latent @ rng.normal(size=(2, 20)) + 0.2 * rng.normal(size=(8000, 20))
    model.fit(samples[:4000], latent[:4000, 0])
    for found in (model.distances(confidence=0.9), model.distances(samples[4000:], confidence=0.9)):
        # Four standard errors of a share of 4000.
        assert np.mean(found.outside) == pytest.approx(0.1, abs=0.02)
        assert np.mean(found.t2 > found.t2_limit) == pytest.approx(0.051, abs=0.014)
        assert np.mean(found.q > found.q_limit) == pytest.approx(0.051, abs=0.014)
    assert model.distances(samples[:1] + 5 * np.eye(1, 20)).outside.all()


def test_limits_treat_weights_as_repeated_rows():
    weights = np.arange(40) % 3
    weighted = lcv.PLSRegressor().fit(X, y, sample_weight=weights).distances(X)
    repeated = lcv.PLSRegressor().fit(X.repeat(weights, axis=0), y.repeat(weights)).distances(X)
    for ours, expected in zip(weighted, repeated, strict=True):
        assert_allclose(ours, expected, rtol=1e-8)


def test_opls_exposes_scores_that_are_orthogonal_to_y():
    model = lcv.OPLSRegressor(2, n_orthogonal=3).fit(X, Y)
    assert model.orthogonal_loadings_.shape == (12, model.n_orthogonal_) == (12, 3)
    assert_allclose(np.corrcoef(model.orthogonal_scores_.T, Y.T)[:3, 3:], 0, atol=1e-10)
    assert_allclose(model.transform(X), model.x_scores_, atol=1e-10)


def test_ncpls_reports_in_the_shape_and_on_the_axes_of_a_sample():
    array = xr.DataArray(cube, dims=("sample", "time", "mass"), coords={"time": [2, 4, 6, 8]})
    array["time"].attrs["units"] = "s"
    result = lcv.nested_cv(lcv.NCPLSRegressor(), array, y, components=[2])
    model = result.model
    assert_allclose(np.tensordot(cube, model.coef_) + model.intercept_, model.predict(cube))
    assert [weights.shape for weights in model.mode_weights_] == [(4, 2), (3, 2)]
    assert model.canonical_correlations_.shape == model.rank_one_errors_.shape == (2,)
    assert [(axis.name, axis.unit) for axis in model.axes_] == [("time", "s"), ("mass", "")]
    assert result.importance().index[4] == (4, 1)
    named = lcv.NCPLSRegressor(axes=[("time", [2, 4, 6, 8], "s"), {"name": "mass"}]).fit(cube, y)
    np.testing.assert_equal(named.axes_, model.axes_)


def test_mode_weights_that_do_not_converge_warn():
    model = lcv.NCPLSRegressor(1, max_iter=1)
    with pytest.warns(lcv.LatentCVWarning, match="max_iter=1"):
        model.fit(X.reshape(40, 2, 3, 2), y)
    assert (model.n_iter_, model.converged_.tolist()) == (1, [False])


@pytest.mark.parametrize(
    ("model", "response"), [(lcv.PLSRegressor(4), y), (lcv.OPLSClassifier(2), y > y.mean())]
)
@pytest.mark.parametrize("refit", [True, False])
def test_importance_is_the_spread_of_one_candidate_over_the_outer_folds(model, response, refit):
    result = lcv.nested_cv(model, X, response, repeats=2, refit=refit)
    count = result.model.n_components if refit else result.n_components
    # A classifier's coefficients are those of a regression on its positive class's 0/1 column.
    regressor = lcv.OPLSRegressor if response.dtype == bool else lcv.PLSRegressor
    fits = [regressor(count).fit(X[train], 1.0 * response[train]) for train, _ in result.splits]
    spreads = [X[train].std(axis=0, ddof=1) for train, _ in result.splits]
    importance = result.importance()
    for title, values in {
        "vip": [fit.vip_ for fit in fits],
        "coefficient": [fit.coef_ for fit in fits],
        "coefficient_scaled": [fit.coef_ * sd for fit, sd in zip(fits, spreads, strict=True)],
    }.items():
        assert_allclose(importance[title], np.mean(values, axis=0))
        assert_allclose(importance[f"{title}_sd"], np.std(values, axis=0, ddof=1))


def test_importance_ignores_later_changes_to_small_inputs():
    model, table, response = lcv.PLSRegressor(3), X.copy(), y.copy()
    result = lcv.nested_cv(model, table, response)
    table[:], response[:], model.scaling = 0, 0, "none"
    assert result.importance().equals(lcv.nested_cv(lcv.PLSRegressor(3), X, y).importance())


@pytest.mark.parametrize("change", [1.0, np.nan])
def test_importance_refuses_a_large_x_that_has_changed(change):
    large = np.random.default_rng(2).normal(size=(40, 20_000))
    result = lcv.nested_cv(lcv.PLSRegressor(), large, y, refit=False)
    large[7, 123] += change
    for holder in (result, pickle.loads(pickle.dumps(result))):
        with pytest.raises(ValueError, match="X has changed"):
            holder.importance()


def test_a_result_lets_go_of_x_once_it_has_the_importance():
    large = np.random.default_rng(2).normal(size=(40, 20_000))
    result = lcv.nested_cv(lcv.PLSRegressor(), large, y, sample_weight=lambda rows, _: 1 + rows)
    assert len(pickle.dumps(result)) < large.nbytes
    watched = weakref.ref(large)
    del large
    gc.collect()
    assert watched() is None
    assert len(result.importance()) == 20_000


def test_a_kernel_model_says_that_it_has_no_importance():
    result = pickle.loads(pickle.dumps(lcv.nested_cv(lcv.KernelPLSRegressor(), X, y)))
    with pytest.raises(ValueError, match="Kernel models"):
        result.importance()
    with pytest.raises(AttributeError, match="kernel='linear'"):
        result.model.coefficients()


@pytest.mark.parametrize("names", [["a", "a_sd"], ["a", "a"], [1, "1"]])
def test_responses_whose_names_collide_keep_their_own_columns(names):
    named = lcv.nested_cv(lcv.PLSRegressor(3), X, pd.DataFrame(Y, columns=names)).importance()
    assert named.columns.is_unique
    assert_allclose(named, lcv.nested_cv(lcv.PLSRegressor(3), X, Y).importance(), rtol=1e-12)


@pytest.mark.parametrize("scaling", ["center", "autoscale", "pareto", "scale", "none"])
def test_means_and_scales_lead_from_x_to_the_predictions(scaling):
    model = lcv.NCPLSRegressor(3, scaling=scaling).fit(cube, Y)
    scores = ((cube - model.x_mean_) / model.x_scale_).reshape(40, -1) @ model.x_rotations_
    assert_allclose(scores, model.x_scores_, atol=1e-9)
    assert_allclose(model.y_mean_ + scores @ model.y_loadings_.T, model.predict(cube), atol=1e-9)


@pytest.mark.parametrize("count", [4, 8])
def test_ordinary_new_spectra_are_inside_the_limits(count):
    data, rows = lcv.datasets.make_spectra(450, 700), np.random.default_rng(0).permutation(450)
    model = lcv.PLSRegressor(count).fit(data.X[rows[:50]], data.y[rows[:50]])
    new = data.X[rows[50:]]
    assert model.distances(new).outside.mean() < 0.08
    assert model.distances(new + 0.1 * white_noise(*new.shape)).outside.all()


def test_q_flags_nothing_where_the_components_span_x():
    X = white_noise(2000, 3)
    model = lcv.PLSRegressor(3).fit(X[:500], X[:500] @ [1, 2, 3] + white_noise(500, seed=1))
    found = model.distances(X[500:])
    assert not (found.q > found.q_limit).any()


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
