"""A forced operator runs exactly where it can, and `forced` notices when it does not."""

import latentcv as lcv
import numpy as np
import pytest
from cases import (
    MODELS,
    SCALINGS,
    SHAPES,
    TARGETS,
    make_curves,
    make_model,
    make_problem,
    make_weights,
)
from forcing import ANY, assert_eligibility, forced, run_on

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("name", MODELS)
def test_every_model_scaling_and_response(name, scaling, target, shape):
    X, y = make_problem(shape, target, name)
    assert_eligibility(make_model(name, target, 2, scaling=scaling), X, y)


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("gamma", [None, 0.01])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_kernels(kernel, gamma, scaling):
    model = lcv.KernelPLSRegressor(2, kernel=kernel, gamma=gamma, scaling=scaling)
    assert_eligibility(model, *make_problem())


@pytest.mark.parametrize("target", ["1y", "2class"])
@pytest.mark.parametrize("with_extra", [False, True])
@pytest.mark.parametrize("modes", [(12,), (4, 3)], ids=str)
@pytest.mark.parametrize(
    "options", [{}, {"orthogonalize_modes": True}, {"center_y": False}], ids=str
)
@pytest.mark.parametrize("name", ["ncpls", "unfolded"])
def test_ncpls_options(name, options, modes, with_extra, target):
    X, y = make_problem((36, *modes), target, name)
    extra = np.sin(np.arange(36)) if with_extra else None
    assert_eligibility(make_model(name, target, 2, **options), X, y, y_extra=extra)


@pytest.mark.parametrize("n_folds", [32, 33])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 2}], ids=str)
@pytest.mark.parametrize(
    "weights", [None, make_weights(90), lambda rows, y: 1.0 + y], ids=["none", "array", "function"]
)
def test_weights(weights, class_weight, n_folds):
    model = lcv.PLSClassifier(2, class_weight=class_weight)
    X, y = make_problem("tall", "3class")
    assert_eligibility(model, X, y, n_folds=n_folds, sample_weight=weights)


@pytest.mark.parametrize("scaling", ["none", "dimension_sd"])
@pytest.mark.parametrize("kind", [lcv.FPCA, lcv.FPCARegressor, lcv.FPCAClassifier])
def test_fpca(kind, scaling):
    X, y, _ = make_curves(60)
    response = {lcv.FPCARegressor: y, lcv.FPCAClassifier: y > 0}.get(kind)
    assert_eligibility(kind(2, scaling=scaling), X, response)


@pytest.mark.parametrize("function", [lcv.cross_validate, lcv.nested_cv])
def test_forcing_fails_if_the_operator_is_ignored(function):
    with pytest.raises(AssertionError, match="'panel' was not tried"):
        run_on("panel", function, lcv.PLSRegressor(2), *make_problem(), may_hand_on=ANY)


def test_forcing_fails_if_the_operator_hands_on_more_than_it_may():
    X, y = make_problem()
    X[:, 3] *= 1e9
    with pytest.raises(AssertionError, match="'gram' handed on 3"):
        run_on("gram", lcv.cross_validate, lcv.PLSRegressor(4), X, y, cv=3, may_hand_on=2)


@pytest.mark.parametrize("operator", ["gram", "moments"])
def test_forcing_fails_if_fpca_redoes_its_decompositions(operator):
    X, y, _ = make_curves(60)
    X[:, 0, 0] *= 1e9
    with pytest.raises(AssertionError, match=f"'{operator}' handed on 3"):
        run_on(operator, lcv.cross_validate, lcv.FPCARegressor(4), X, y, cv=3)


def test_forcing_fails_if_nothing_is_cross_validated():
    with pytest.raises(AssertionError, match="nothing was"), forced("raw"):
        lcv.PLSRegressor(2).fit(*make_problem())
