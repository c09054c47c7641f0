"""Forces an operator on the core, and proves that it did the work.

The core ignores a forced operator that cannot serve the model, and hands a fit that loses
precision to a stabler one. Unchecked, a test of an operator would often test another.
"""

import math
import os
from collections import Counter
from contextlib import contextmanager
from fractions import Fraction
from unittest import mock

import latentcv as lcv
import numpy as np
from latentcv import _core

DEFAULT = ""  # leaves the choice to the cost estimate
ANY = math.inf  # as `may_hand_on`, any number of fits
FPCA_OPERATORS = ("raw", "gram", "moments")


def operators_for(model, X, y=None, *, sample_weight=None, y_extra=None, backend="cpu"):
    """DEFAULT and the operators that can cross-validate this model, judged without the core."""
    if isinstance(model, (lcv.FPCA, lcv.FPCARegressor, lcv.FPCAClassifier)):
        return (DEFAULT, *FPCA_OPERATORS)
    settings = model.get_params()
    kernel = settings.get("kernel", "linear")
    linear = kernel == "linear"
    scaled = model.scaling not in ("center", "none")

    # N-CPLS reads the rows to weigh several responses, and the columns to split a weight by mode.
    needs_rows = needs_columns = False
    if "multilinear" in settings:
        if isinstance(model, lcv.NCPLSClassifier):
            responses = len(np.unique(y)) - model.center_y
        else:
            responses = np.size(y) // len(y)
        needs_rows = responses > 1 or y_extra is not None
        needs_columns = model.multilinear and (X.ndim > 2 or model.orthogonalize_modes)
    squares = not (needs_rows or needs_columns)
    weighs_cells = not callable(sample_weight)

    able = {
        "raw": linear,
        "factor": linear and not scaled and not needs_columns,
        "gram": squares and not scaled and (kernel, model.scaling) != ("poly", "center"),
        "panel": squares and scaled and linear,
        "fold": squares,
        "basis": squares,
        "moments": linear and not needs_rows and weighs_cells,
    }
    if backend != "cpu":
        able["factor"] = able["basis"] = False
        able["gram"] &= linear or model.gamma is not None
        able["moments"] &= backend != "metal"
    return (DEFAULT, *(operator for operator in _core.OPERATORS if able[operator]))


def shares_for(models, X, y, **rows):
    """For each operator that can serve any of a grid's models, the share of those that it can."""
    served = Counter(name for model in models for name in operators_for(model, X, y, **rows))
    return {operator: Fraction(count, len(models)) for operator, count in served.items()}


def pls_operators(scaling="center"):
    """`operators_for` plain PLS and OPLS, where the data make no difference."""
    return operators_for(lcv.PLSRegressor(scaling=scaling), X=None)


@contextmanager
def _requested(operator):
    """Ask for this operator, and yield a list of each cross-validation's fits by operator.

    Each block of permutation draws that runs in this process is listed too, per draw.
    """
    runs = []

    def spy(function):
        def call(*arguments):
            outcome = function(*arguments)
            fits = Counter(outcome["operators"])
            # FPCA credits no operator with a decomposition that it had to redo.
            if (redone := len(outcome["splits"]) - fits.total()) > 0:
                fits["redone"] = redone
            runs.append(fits)
            return outcome

        return call

    def null_scores(*arguments, run=_core.null_scores):
        scores, *_, operators = null = run(*arguments)
        runs.append(Counter({name: Fraction(n, len(scores)) for name, n in operators.items()}))
        return null

    spies = {name: spy(getattr(_core, name)) for name in ("cross_validate", "nested_cv")}
    environment = mock.patch.dict(os.environ, LATENTCV_OPERATOR=operator)
    with environment, mock.patch.multiple(_core, null_scores=null_scores, **spies):
        yield runs


@contextmanager
def forced(operator, *, may_hand_on=0, share=1):
    """Ask for this operator, and fail unless it finishes every fit of every cross-validation.

    On hard data it may hand on up to `may_hand_on` fits in each, but must still be tried.
    In a grid it answers for the `share` of the fits that `shares_for` gives.
    """
    with _requested(operator) as runs:
        try:
            yield
        except AssertionError as error:
            error.add_note(f"with operator {operator!r}")
            raise
    assert runs, "nothing was cross-validated"
    for fits in runs if operator != DEFAULT else ():
        assert operator in fits, f"{operator!r} was not tried: {fits}"
        handed_on = share * fits.total() - fits[operator]
        assert 0 <= handed_on <= may_hand_on, f"{operator!r} handed on {handed_on}: {fits}"


def run_on(operator, function, *arguments, may_hand_on=0, **options):
    """The result of a cross-validation on that operator, without a refit."""
    with forced(operator, may_hand_on=may_hand_on):
        return function(*arguments, refit=False, **options)


def assert_eligibility(model, X, y, *, n_folds=3, backend="cpu", **rows):
    """The core tries each operator that `operators_for` names, and ignores every other."""
    tried = [DEFAULT]
    for operator in _core.OPERATORS:
        with _requested(operator) as runs:
            lcv.cross_validate(model, X, y, cv=np.arange(len(X)) % n_folds, refit=False, **rows)
        if operator in runs[0]:
            tried.append(operator)
    expected = operators_for(model, X, y, backend=backend, **rows)
    assert tuple(tried) == expected, f"the core tried {tried}, not {expected}"
