"""Each model's default settings give sound results on ordinary data."""

import latentcv as lcv
import numpy as np
import pytest
from cases import white_noise
from sklearn.datasets import load_breast_cancer, load_digits

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_the_default_kernel_suits_unscaled_data(unit):
    X, y = load_breast_cancer(return_X_y=True)
    result = lcv.nested_cv(lcv.KernelPLSClassifier(8), unit * X, y)
    assert result.score > 0.85
    assert 0.5 <= result.model.gamma_ * np.var(unit * X, axis=0, ddof=1).sum() <= 2
    assert lcv.KernelPLSClassifier(scaling="autoscale").fit(unit * X, y).gamma_ == 1 / 30


def test_the_default_fpca_classifier_takes_separable_curves():
    y = np.arange(40) % 2
    X = (white_noise(40, 1) + 6 * y[:, None]) * np.sin(
        np.linspace(0, np.pi, 30)
    ) + 0.3 * white_noise(40, 30, seed=1)
    assert lcv.nested_cv(lcv.FPCAClassifier(), X, y).score < 0.3


def test_the_default_opls_has_enough_components_for_its_classes_and_asks_for_no_more():
    X, y = load_digits(return_X_y=True)
    result = lcv.nested_cv(lcv.OPLSClassifier(), X, y)
    assert result.score > 0.85 and not result.notes
    assert lcv.OPLSClassifier().fit(X, y).n_components_ == 9
