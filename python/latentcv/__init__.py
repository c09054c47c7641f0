"""Nested cross-validation and permutation tests for PLS, OPLS, kernel PLS, N-CPLS and FPCA.

>>> import latentcv as lcv
>>> from sklearn.datasets import load_wine
>>> X, y = load_wine(return_X_y=True)
>>> result = lcv.nested_cv(lcv.PLSClassifier(8, scaling="autoscale"), X, y)
>>> result.score > 0.9
True
"""

from importlib import import_module as _import_module
from threading import RLock as _RLock
from typing import TYPE_CHECKING as _TYPE_CHECKING

# The core loads at once, so that it sees any later fork. All else loads on first use, because
# scikit-learn takes a second to import, and matplotlib is optional.
from ._core import __version__

if _TYPE_CHECKING:
    from . import datasets, preprocessing
    from . import plots as plots
    from ._data.axes import Axis
    from ._data.curves import fill_gaps
    from ._data.long_form import to_curves
    from ._models.distances import Distances
    from ._models.fpca import FPCA
    from ._models.fpca_regression import FPCAClassifier, FPCARegressor
    from ._models.kernel_pls import KernelPLSClassifier, KernelPLSRegressor
    from ._models.multiblock import MultiblockPLSClassifier, MultiblockPLSRegressor
    from ._models.ncpls import NCPLSClassifier, NCPLSRegressor
    from ._models.opls import OPLSClassifier, OPLSRegressor
    from ._models.pls import PLSClassifier, PLSRegressor
    from ._models.sparse import SparsePLSClassifier, SparsePLSRegressor
    from ._results.comparison import Comparison, compare
    from ._results.flat import Choice, CVResult
    from ._results.nested import NestedCVResult
    from ._results.permutation import PermutationTest
    from ._results.stability import FPCAStability
    from ._scoring.custom import Metric
    from ._scoring.evaluation import evaluate, p_value
    from ._storage.archive import load, save
    from ._support.backends import available_backends
    from ._support.config import show_config
    from ._support.exceptions import BackendError, FitError, LatentCVWarning
    from ._validation.run import cross_validate, nested_cv
    from ._validation.stability import fpca_stability

__all__ = [
    "FPCA",
    "Axis",
    "BackendError",
    "CVResult",
    "Choice",
    "Comparison",
    "Distances",
    "FPCAClassifier",
    "FPCARegressor",
    "FPCAStability",
    "FitError",
    "KernelPLSClassifier",
    "KernelPLSRegressor",
    "LatentCVWarning",
    "Metric",
    "MultiblockPLSClassifier",
    "MultiblockPLSRegressor",
    "NCPLSClassifier",
    "NCPLSRegressor",
    "NestedCVResult",
    "OPLSClassifier",
    "OPLSRegressor",
    "PLSClassifier",
    "PLSRegressor",
    "PermutationTest",
    "SparsePLSClassifier",
    "SparsePLSRegressor",
    "__version__",
    "available_backends",
    "compare",
    "cross_validate",
    "datasets",
    "evaluate",
    "fill_gaps",
    "fpca_stability",
    "load",
    "nested_cv",
    "p_value",
    "preprocessing",
    "save",
    "show_config",
    "to_curves",
]

_SUBMODULES = ("datasets", "plots", "preprocessing")
_NAMES_BY_MODULE = {
    "._data.axes": ("Axis",),
    "._data.curves": ("fill_gaps",),
    "._data.long_form": ("to_curves",),
    "._models.distances": ("Distances",),
    "._models.fpca": ("FPCA",),
    "._models.fpca_regression": ("FPCAClassifier", "FPCARegressor"),
    "._models.kernel_pls": ("KernelPLSClassifier", "KernelPLSRegressor"),
    "._models.multiblock": ("MultiblockPLSClassifier", "MultiblockPLSRegressor"),
    "._models.ncpls": ("NCPLSClassifier", "NCPLSRegressor"),
    "._models.opls": ("OPLSClassifier", "OPLSRegressor"),
    "._models.pls": ("PLSClassifier", "PLSRegressor"),
    "._models.sparse": ("SparsePLSClassifier", "SparsePLSRegressor"),
    "._results.comparison": ("Comparison", "compare"),
    "._results.flat": ("Choice", "CVResult"),
    "._results.nested": ("NestedCVResult",),
    "._results.permutation": ("PermutationTest",),
    "._results.stability": ("FPCAStability",),
    "._scoring.custom": ("Metric",),
    "._scoring.evaluation": ("evaluate", "p_value"),
    "._storage.archive": ("load", "save"),
    "._support.backends": ("available_backends",),
    "._support.config": ("show_config",),
    "._support.exceptions": ("BackendError", "FitError", "LatentCVWarning"),
    "._validation.run": ("cross_validate", "nested_cv"),
    "._validation.stability": ("fpca_stability",),
}
_IMPORT_LOCK = _RLock()


def _load(module: str) -> object:
    # Two threads that first import parts of scikit-learn together can each get half a module.
    with _IMPORT_LOCK:
        return _import_module(module, __name__)


if not _TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _load(f".{name}")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                found = globals()[name] = getattr(_load(module), name)
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
