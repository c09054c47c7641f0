"""Base classes of the PLS families: scaling, coefficients and diagnostics."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from .. import _core
from .._data.arrays import column_titles
from .._data.dataset import Dataset, FoldWeights
from .._data.numbers import as_finite
from .._support.checks import check_choice, check_flag, check_real, thread_count
from .._support.types import Array, Floats
from .distances import Distances, limits
from .fitted import Fitted
from .supervised import Predictor, Regressor

_SCALINGS: tuple[Literal["center", "autoscale", "pareto", "scale", "none"], ...] = (
    "center",
    "autoscale",
    "pareto",
    "scale",
    "none",
)
_ROUTED_METHODS = ("fit", "predict", "predict_proba", "decision_function", "transform", "score")


class PLSFamily(Predictor):
    _extras: ClassVar[tuple[str, ...]] = ("sample_weight",)

    scaling: str

    def _method(self) -> "_core.Model":
        """The part of the core's model that sets this family apart."""
        raise NotImplementedError

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        model = self._method()
        model["counts"] = counts
        model["scaling"] = check_choice("scaling", self.scaling, _SCALINGS)
        return model

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n, variables)
        y : array-like
            Class labels of shape (n,), or responses of shape (n,) or (n, responses).
        sample_weight : array-like of shape (n,) or callable, optional
            Weight 2 equals a repeated row, and 0 a deleted one. Positive weights that average
            under 1 are scaled to average 1. A function gets (rows, y).
        """
        return self._fit(X, y, sample_weight=sample_weight)

    def _check_groups(self, groups: Any) -> None:
        """Refuse groups that `fit` would ignore."""
        if groups is None or self._is_multilevel() or self._is_calibrated():
            return
        uses = {
            "multilevel": "multilevel=True to compare the rows of each subject",
            "decision": "decision='calibrated' to calibrate on whole groups",
        }
        ways = ", or ".join(use for name, use in uses.items() if hasattr(self, name))
        has = "has multilevel=False" if hasattr(self, "multilevel") else "is not calibrated"
        raise ValueError(
            f"fit got groups, but this {type(self).__name__} {has}. "
            f"Set {ways}, or leave groups out."
        )

    def get_metadata_routing(self) -> Any:
        """scikit-learn's routing. By default a method asks for `groups` only if it uses them."""
        routing = super().get_metadata_routing()
        for method in _ROUTED_METHODS:
            request = getattr(routing, method)
            if request.requests.get("groups", True) is (False if method == "score" else None):
                uses = getattr(self, "multilevel", False) or (
                    method == "fit" and self._is_calibrated()
                )
                request.add_request(param="groups", alias=True if uses else UNUSED)
        return routing

    def _fit_state(self, data: Dataset, model: "_core.Model", threads: int) -> dict[str, Floats]:
        if isinstance(data.weights, FoldWeights):
            data = replace(data, weights=data.weights(np.arange(data.n_rows)))
        state = super()._fit_state(data, model, threads)
        if isinstance(data.weights, np.ndarray):
            state["sample_weight"] = data.weights[:, None]
        return state

    def _set_attributes(self, fitted: Fitted) -> None:
        super()._set_attributes(fitted)
        state = fitted.state
        self.y_loadings_ = state["y_loadings"]
        self.y_explained_ = state["y_explained"].ravel()
        self.y_mean_ = state["y_mean"].ravel()
        self.y_scale_ = state["y_scale"].ravel()
        if "kernel" in fitted.model:
            self.gamma_ = float(state["gamma"].item())
        else:
            self.x_mean_ = state["x_mean"].reshape(fitted.shape)
            self.x_scale_ = state["x_scale"].reshape(fitted.shape)
            self.x_rotations_ = state["x_rotations"]
            self.x_explained_ = state["x_explained"].ravel()
            self.vip_ = state["vip"].reshape(fitted.shape)
            self.t2_ = state["t2"].ravel()
            self.q_residuals_ = state["q_residuals"].ravel()

    def _linear(self, what: str) -> Fitted:
        fitted = self._fitted
        if "kernel" in fitted.model:
            raise AttributeError(
                f"A model with kernel={fitted.model['kernel']!r} is not linear in the variables, "
                f"so it has no {what}. Use kernel='linear' or a plain PLS model."
            )
        return fitted

    def coefficients(self, n_components: int | None = None) -> tuple[Floats, Any]:
        """`coef_` and `intercept_` of the model that stops after `n_components`."""
        fitted = self._linear("coefficients")
        has_own_scores = fitted.model.get("decision") in ("lda", "calibrated")
        coef, intercept = _core.coefficients(
            fitted.state, self._resolve_count(n_components), has_own_scores
        )
        coef, intercept = coef.reshape(-1, *fitted.shape), intercept.ravel()
        if fitted.classes is None:
            return (coef[0], intercept[0]) if fitted.flat_y else (coef, intercept)
        if len(fitted.classes) == 2:
            return coef[1:] - coef[:1], intercept[1:] - intercept[:1]
        return coef, intercept

    @property
    def coef_(self) -> Floats:
        """Coefficients in the units of raw X, shaped as in scikit-learn's linear models.

        ``X @ coef_.T + intercept_`` is `predict` for a regressor and `decision_function` for a
        classifier. For multiway X, the variables' axis has the shape of one sample.
        """
        return self.coefficients()[0]

    @property
    def intercept_(self) -> Any:
        """The constant that goes with `coef_`."""
        return self.coefficients()[1]

    @property
    def selectivity_ratio_(self) -> Floats:
        """Each variable's variance explained along the regression vector, over its residual's.

        One value per variable, with a row per response if y is a table or has over two classes.
        """
        fitted = self._linear("selectivity ratio")
        ratios = _core.selectivity_ratio(fitted.state).reshape(-1, *fitted.shape)
        single = fitted.flat_y if fitted.classes is None else len(fitted.classes) == 2
        return ratios[-1] if single else ratios

    @property
    def r2x_(self) -> float:
        """The share of scaled X's sum of squares that the model explains, in the training rows.

        It is the sum of `x_explained_`, and of the shares of any orthogonal components.
        """
        return _core.explained_x(self._linear("R2X").state)

    @property
    def y_scores_(self) -> Floats:
        """The training rows' Y scores, of shape (n, components), to plot against `x_scores_`.

        Each is what the earlier components leave of the centred y, projected on that component's Y
        loadings, as in scikit-learn's `PLSRegression`. They are worked out from `x_scores_` each
        time they are read, so copy both before you change either.
        """
        state = self._linear("Y scores").state
        if "y_part" not in state:
            raise AttributeError(
                "This model was saved by an earlier latentcv, which kept no Y scores. Fit it again."
            )
        return _core.y_scores(state)

    def inverse_transform(self, X: Any) -> Floats:
        """The samples that have the scores `X`, in the units of raw X.

        Those of a multilevel model are deviations from their subjects' means.

        Parameters
        ----------
        X : array-like of shape (rows, k)
            Scores on the first k components, for any k up to `n_components_`.

        Returns
        -------
        ndarray of shape (rows, variables), or with the shape of a multiway sample
        """
        return self._reconstruct(X, None)

    def _reconstruct(self, X: Any, orthogonal_scores: Floats | None) -> Floats:
        fitted, scores = self._linear("inverse_transform"), as_finite("X", X)
        if scores.ndim != 2 or scores.shape[1] > self.n_components_:
            raise ValueError(
                f"The scores have shape {scores.shape}, but need one row per sample and at most "
                f"{self.n_components_} columns. Pass the result of transform, or its first columns."
            )
        samples = _core.reconstruct_x(fitted.state, scores, orthogonal_scores)
        return samples.reshape(-1, *fitted.shape)

    def distances(self, X: Any = None, *, confidence: float = 0.95) -> Distances:
        """How unusual samples are within the model (Hotelling's T2) and outside it (Q).

        Parameters
        ----------
        X : array-like, optional
            New samples. By default the training samples, which have a tighter limit on T2.
        confidence : float
            The share of ordinary samples that should fall under both limits.
        """
        state = self._linear("T2 or Q residuals").state
        if not 0 < check_real("confidence", confidence) < 1:
            raise ValueError(f"confidence must lie between 0 and 1, but is {confidence}.")
        if X is None:
            t2, q = self.t2_, self.q_residuals_
        else:
            try:
                t2, q = _core.distances(state, self._new_table(X), thread_count())
            except _core.CellError as error:
                raise self._cell_error(X, error) from None
        return Distances(t2.ravel(), q.ravel(), *limits(state, confidence, new=X is not None))

    def _importance(self, positive: int = 1) -> dict[str, Floats]:
        fitted = self._fitted
        if "kernel" in fitted.model:
            return {}
        # Use the 0/1 columns' coefficients, since LDA's change scale between training sets.
        slopes = _core.coefficients(fitted.state, self._resolve_count(None), False)[0]
        if fitted.classes is not None and len(fitted.classes) == 2:
            slopes = slopes[[positive]]
        tables = {"coefficient": slopes}
        if (deviations := fitted.state.get("x_deviations")) is not None:
            tables["coefficient_scaled"] = slopes * deviations.ravel()
        tables["selectivity_ratio"] = self.selectivity_ratio_.reshape(len(slopes), -1)
        names = fitted.response_names if fitted.classes is None else fitted.classes
        ends = column_suffixes(names, len(slopes))
        columns = {"vip": self.vip_.ravel()}
        for title, rows in tables.items():
            columns |= {title + end: row for end, row in zip(ends, rows, strict=True)}
        return columns


def column_suffixes(names: Array | None, count: int) -> list[str]:
    """The suffix of each response's or class's columns in `importance()`."""
    if count == 1:
        return [""]
    return [f"_{title}" for title in column_titles(range(count) if names is None else names)]


class PLSFamilyRegressor(Regressor, PLSFamily):
    scale_y: bool = False  # the default for a subclass whose `__init__` leaves it out

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        model = super()._core_model(counts, classes)
        model["scale_y"] = check_flag("scale_y", self.scale_y)
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
