"""Nested cross-validation and permutation tests for PLS, OPLS, kernel PLS, N-CPLS and FPCA.

>>> import latentcv as lcv
>>> from sklearn.datasets import load_wine
>>> X, y = load_wine(return_X_y=True)
>>> result = lcv.nested_cv(lcv.PLSClassifier(8, scaling="autoscale"), X, y)
>>> result.score > 0.9
True
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import datasets
from ._axes import Axis
from ._backends import available_backends
from ._config import show_config
from ._core import __version__
from ._cv_result import Choice, CVResult
from ._distances import Distances
from ._exceptions import BackendError, FitError, LatentCVWarning
from ._fpca import FPCA, FPCAClassifier, FPCARegressor
from ._fpca_curves import fill_gaps
from ._fpca_stability import FPCAStability, fpca_stability
from ._kernel_pls import KernelPLSClassifier, KernelPLSRegressor
from ._metrics import Metric, evaluate, p_value
from ._ncpls import NCPLSClassifier, NCPLSRegressor
from ._nested_result import NestedCVResult
from ._permutation import PermutationTest
from ._pls import OPLSClassifier, OPLSRegressor, PLSClassifier, PLSRegressor
from ._storage import load, save
from ._validation import cross_validate, nested_cv

__all__ = [
    "FPCA",
    "Axis",
    "BackendError",
    "CVResult",
    "Choice",
    "Distances",
    "FPCAClassifier",
    "FPCARegressor",
    "FPCAStability",
    "FitError",
    "KernelPLSClassifier",
    "KernelPLSRegressor",
    "LatentCVWarning",
    "Metric",
    "NCPLSClassifier",
    "NCPLSRegressor",
    "NestedCVResult",
    "OPLSClassifier",
    "OPLSRegressor",
    "PLSClassifier",
    "PLSRegressor",
    "PermutationTest",
    "__version__",
    "available_backends",
    "cross_validate",
    "datasets",
    "evaluate",
    "fill_gaps",
    "fpca_stability",
    "load",
    "nested_cv",
    "p_value",
    "save",
    "show_config",
]


if _TYPE_CHECKING:
    from . import plots as plots
else:

    def __getattr__(name: str) -> object:
        if name == "plots":  # on first use, because matplotlib is optional and slow to import
            return _import_module(".plots", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
