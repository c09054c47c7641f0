"""A multiway X in any memory order is read in place, and gives what C order gives."""

import pickle
import tracemalloc

import latentcv as lcv
import numpy as np
import pytest
from forcing import forced, operators_for
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

LAYOUTS = {
    "fortran": np.asfortranarray,
    "float32": lambda X: np.asfortranarray(X, dtype="f4"),
    "samples last": lambda X: np.moveaxis(np.moveaxis(X, 0, -1).copy(), -1, 0),
    "reversed mode": lambda X: np.asfortranarray(X[:, ::-1])[:, ::-1],
    "sliced": lambda X: np.asfortranarray(np.r_[X, X].repeat(2, axis=1))[: len(X), ::2],
}
MODELS = {
    "ncpls": lcv.NCPLSRegressor(2, scaling="autoscale"),
    "unfolded": lcv.NCPLSRegressor(2, multilinear=False),
    "fpca": lcv.FPCARegressor(2, scaling="dimension_sd"),
}
every_layout = pytest.mark.parametrize("arrange", LAYOUTS.values(), ids=LAYOUTS)
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def make_data(shape=(41, 25, 3)):
    """Random walks whose values float32 holds exactly."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape).cumsum(axis=1).astype("f4").astype("f8")
    return X, X.reshape(len(X), -1)[:, 7] + rng.normal(size=len(X))


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-8, atol=1e-9)


@every_layout
@every_model
def test_fits_and_predictions(model, arrange):
    X, y = make_data()
    given, plain = clone(model).fit(arrange(X), y), clone(model).fit(X, y)
    assert_close(given.x_weights_, plain.x_weights_)
    assert_close(given.x_scores_, plain.x_scores_)
    for rows in (slice(None), slice(3, 4)):
        assert_close(plain.predict_path(arrange(X)[rows]), plain.predict_path(X[rows]))
        assert_close(plain.transform(arrange(X)[rows]), plain.transform(X[rows]))


@every_layout
def test_three_modes(arrange):
    X, y = make_data((30, 4, 3, 2))
    given, plain = (lcv.NCPLSRegressor(2).fit(table, y) for table in (arrange(X), X))
    assert_close(given.coef_, plain.coef_)
    assert_close(given.distances(arrange(X))[:2], plain.distances(X)[:2])


@every_layout
@pytest.mark.parametrize(
    ("name", "operator"),
    [(name, operator) for name in MODELS for operator in operators_for(MODELS[name], *make_data())],
)
def test_cross_validation(name, operator, arrange):
    model, (X, y) = MODELS[name], make_data()
    with forced(operator):
        given, plain = (lcv.cross_validate(model, table, y, cv=3) for table in (arrange(X), X))
    assert_close(given.y_pred, plain.y_pred)


@every_layout
@pytest.mark.parametrize("piped", [False, True], ids=["bare", "pipeline"])
def test_a_nested_result_survives_saving(tmp_path, piped, arrange):
    X, y = make_data()
    model = make_pipeline(FunctionTransformer(), MODELS["ncpls"]) if piped else MODELS["ncpls"]
    options = {"outer": 3, "inner": 3, "n_permutations": 3}
    given, plain = (lcv.nested_cv(model, table, y, **options) for table in (arrange(X), X))
    assert_close(given.permutation.null, plain.permutation.null)
    assert_close(pickle.loads(pickle.dumps(given)).importance(), plain.importance())
    if not piped:
        given.save(tmp_path / "result")
        assert_close(lcv.load(tmp_path / "result").model.predict(X), plain.model.predict(X))


@every_layout
def test_tools_for_curves(arrange):
    X, _ = make_data()
    model = lcv.FPCA(2, scaling="dimension_sd")
    given, plain = (lcv.cross_validate(model, table) for table in (arrange(X), X))
    assert_close(given.fold_scores, plain.fold_scores)
    given, plain = (lcv.fpca_stability(model, table, n_bootstrap=5) for table in (arrange(X), X))
    assert_close(given.similarities, plain.similarities)
    X[3, 4:6, 1] = np.nan
    assert_allclose(lcv.fill_gaps(arrange(X)), lcv.fill_gaps(X), rtol=1e-6)


@every_layout
@every_model
def test_a_missing_value_is_named_by_its_place_in_each_mode(model, arrange):
    X, y = make_data()
    fitted = clone(model).fit(X, y)
    X[5, 12, 2] = np.nan
    for call in (
        lambda table: clone(model).fit(table, y),
        lambda table: lcv.cross_validate(model, table, y),
        fitted.predict,
    ):
        with pytest.raises(ValueError, match=r"NaN at row 5, cell \(12, 2\)"):
            call(arrange(X))


@every_layout
@every_model
def test_nothing_is_copied(model, arrange):
    X, y = make_data((400, 60, 5))
    X = arrange(X)
    tracemalloc.start()
    lcv.cross_validate(model, X, y, cv=2, refit=False)
    clone(model).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@every_model
def test_a_model_that_has_predicted_pickles_and_refits(model):
    X, y = make_data()
    fitted = clone(model).fit(X, y)
    before = fitted.predict(X)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), before)
    assert_close(fitted.fit(X, -y).predict(X), -before)
