"""Functional PCA, and regression on its scores."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from .. import _core
from .._data.axes import Axis
from .._data.curves import check_curve_shape, read_grid
from .._data.dataset import Dataset
from .._data.numbers import as_finite
from .._scoring.metrics import CLASS_METRICS, PROBABILITY_METRICS, RECONSTRUCTION_METRICS
from .._support import generics
from .._support.checks import check_choice, check_count, show, show_some
from .._support.exceptions import warn
from .._support.types import Array, Floats
from .base import Classifier, Fitted, LatentModel, Predictor, Regressor

_CANDIDATES_FOR_A_SHARE = 5


class FunctionalModel(LatentModel):
    """The decomposition that the three FPCA models share."""

    _is_functional = True
    _max_modes: ClassVar[float] = 2

    grid: Any
    scaling: str

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        model: _core.Model = {"method": "fpca", "counts": list(counts)}
        scaling = check_choice("scaling", self.scaling, ("none", "dimension_sd"))
        model["scaling"] = "none" if scaling == "none" else "dimension_sd"
        if self.grid is not None:
            model["grid"] = read_grid(self.grid).tolist()
        return model

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        check_curve_shape(shape, self.grid)
        if shape[0] < 2:
            raise ValueError(
                "A curve needs at least 2 points, but X has 1 feature(s) along its second axis. "
                "Pass X as (curves, points) or (curves, points, channels)."
            )

    def _reads_coordinates(self) -> bool:
        return self.grid is None

    def _sample_axes(self, shape: tuple[int, ...]) -> tuple[Axis, ...] | None:
        if self.grid is None:
            return None
        channels = [Axis("channel", np.arange(size)) for size in shape[1:]]
        return Axis("time", read_grid(self.grid)), *channels

    def _expose(self, fitted: Fitted) -> None:
        super()._expose(fitted)
        state, shape = fitted.state, fitted.shape
        times = fitted.model.get("grid", range(shape[0]))
        self.grid_ = np.array(
            times if fitted.coordinates is None else fitted.coordinates, dtype=float
        )
        self.quadrature_weights_ = state["quadrature_weights"].ravel()
        self.mean_ = state["x_mean"].reshape(shape)
        self.scale_ = state["channel_scales"].ravel()
        self.components_ = self.x_loadings_.T.reshape(-1, *shape)
        self.explained_variance_ = state["variances"].ravel()
        self.explained_variance_ratio_ = state["x_explained"].ravel()
        self.reconstruction_error_ = state["reconstruction_errors"].ravel()

    def inverse_transform(self, X: Any) -> Floats:
        """The curves that have the scores `X`, in data units.

        Parameters
        ----------
        X : array-like of shape (rows, k)
            Scores on the first k components, for any k up to `n_components_`.

        Returns
        -------
        ndarray of shape (rows, points) or (rows, points, channels)
        """
        fitted, scores = self._fitted, as_finite("X", X)
        if scores.ndim != 2 or scores.shape[1] > self.n_components_:
            raise ValueError(
                f"The scores have shape {scores.shape}, but need one row per curve and at most "
                f"{self.n_components_} columns. Pass the result of transform, or its first columns."
            )
        return _core.inverse_transform(fitted.state, scores).reshape(-1, *fitted.shape)

    def mode_of_variation(self, component: int = 0, multiples: Any = (-2, -1, 0, 1, 2)) -> Floats:
        """The mean curve moved along one component, by `multiples` of its scores' SD.

        Parameters
        ----------
        component : int
            An index into `components_`, from 0.
        multiples : array-like of shape (m,)

        Returns
        -------
        ndarray of shape (m, points) or (m, points, channels)
        """
        variances = self._fitted.state["variances"].ravel()
        index = check_count("component", component, 0, len(variances) - 1)
        steps = as_finite("multiples", np.ravel(multiples))
        scores = np.zeros((len(steps), index + 1))
        scores[:, index] = steps * math.sqrt(variances[index])
        return self.inverse_transform(scores)

    def report(self) -> str:
        """A methods paragraph that states what was fitted, and the variance explained."""
        return generics.report(self)

    def plot(self) -> Any:
        """One matplotlib Figure with the variance, leading modes and any coefficient function."""
        return generics.figure(self)


class FPCA(FunctionalModel):
    """Functional principal components of curves on one grid, with one or several channels.

    Integrals use the trapezoid rule, and nothing is smoothed. X has shape (curves, points) or
    (curves, points, channels), with no missing values: see `fill_gaps`.

    Parameters
    ----------
    n_components : int or float
        A count, or a share of variance between 0 and 1 to reach with the fewest components.
    grid : array-like of shape (points,), optional
        Strictly increasing times. By default X's coordinates or numeric headers, and without
        those 0, 1, 2, ...
    scaling : {"none", "dimension_sd"}
        "dimension_sd" gives every channel the same integrated variance.
    gap_blocks, gap_buffer : int
        The metric "gap_rmse" cuts a held-out curve into `gap_blocks` blocks (or one per point, if
        that is fewer), and predicts each with `gap_buffer` more blocks hidden on either side.
    backend : {"cpu"}, optional

    Attributes
    ----------
    n_components_ : int
        Less than was asked for if the curves span fewer dimensions.
    mean_ : ndarray of shape (points,) or (points, channels)
    components_ : ndarray of shape (components, points) or (components, points, channels)
        Eigenfunctions in data units. Divided by `scale_`, they are orthonormal under
        `quadrature_weights_`.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (components,)
        The variance of each score, and its share of the variance of the scaled curves.
    reconstruction_error_ : ndarray of shape (components,)
        "integrated_rmse" of the training curves with 1, 2, ... components.
    grid_, quadrature_weights_ : ndarray of shape (points,)
    scale_ : ndarray of shape (channels,)
    x_scores_ : ndarray of shape (curves, components)
    x_loadings_, x_weights_ : ndarray of shape (points * channels, components)
        The flattened eigenfunctions, and the unit vectors that they are in the weighted space.

    Examples
    --------
    >>> from latentcv.datasets import make_trajectories
    >>> data = make_trajectories(n_points=50, n_channels=2)
    >>> FPCA(3, grid=data.grid).fit(data.X).components_.shape
    (3, 50, 2)
    """

    _description = "functional principal component analysis (FPCA)"
    _task = "reconstruction"
    _metrics = RECONSTRUCTION_METRICS

    def __init__(
        self,
        n_components: float = 5,
        *,
        grid: Any = None,
        scaling: str = "none",
        gap_blocks: int = 20,
        gap_buffer: int = 2,
        backend: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.grid = grid
        self.scaling = scaling
        self.gap_blocks = gap_blocks
        self.gap_buffer = gap_buffer
        self.backend = backend

    def _share(self) -> float | None:
        if not isinstance(self.n_components, float | np.floating):
            return None
        if not 0 < self.n_components < 1:
            raise ValueError(
                f"n_components={show(self.n_components)} is neither a share of variance, which "
                "lies strictly between 0 and 1, nor a whole count such as 3."
            )
        return float(self.n_components)

    def _largest_count(self, classes: Array | None) -> int:
        return _CANDIDATES_FOR_A_SHARE if self._share() else super()._largest_count(classes)

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        model = super()._core_model(counts, classes)
        model["gap_blocks"] = check_count("gap_blocks", self.gap_blocks, 2)
        model["gap_buffer"] = check_count("gap_buffer", self.gap_buffer, 0)
        if share := self._share():
            model["variance_share"] = share
        return model

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to curves of shape (n, points) or (n, points, channels). `y` is ignored."""
        return self._fit(X, None)


class FunctionalRegression(FunctionalModel, Predictor):
    """A regression on an intercept, the scores and any covariates."""

    _extras = ("covariates",)

    def _check_responses(self, data: Dataset) -> None:
        if data.covariate_names is None:
            return
        names = [str(name) for name in data.covariate_names]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(
                f"The names of covariates must be unique, but {show_some(repeated)} is repeated. "
                "Rename or drop the copies."
            )
        if taken := [name for name in names if re.fullmatch(r"const|FPC\d+", name)]:
            raise ValueError(
                f"The covariate name {show_some(taken)} collides with the model's own terms, which "
                "are called 'const', 'FPC1', 'FPC2', ... Rename that column."
            )

    def fit(self, X: Any, y: Any, *, covariates: Any = None) -> Self:
        """Fit the components, then the regression.

        Parameters
        ----------
        X : array-like of shape (n, points) or (n, points, channels)
        y : array-like of shape (n,)
        covariates : array-like of shape (n,) or (n, covariates), optional
            Numeric predictors that enter beside the scores, as given.

        Raises
        ------
        FitError
            If the design is rank deficient, or a logistic fit is separated or does not converge.
        """
        return self._fit(X, y, covariates=covariates)

    def _expose(self, fitted: Fitted) -> None:
        super()._expose(fitted)
        state, last = fitted.state, fitted.state["coefficient_path"][:, -1]
        self.coef_function_ = state["coef_function"].reshape(fitted.shape)
        self.intercept_ = float(state["intercept"].item())
        self.covariate_coef_ = last[1 : 1 + fitted.n_covariates]
        self.score_coef_ = last[1 + fitted.n_covariates :]
        names = fitted.covariate_names
        self.terms_ = {"const": float(last[0])}
        self.terms_ |= {f"FPC{k}": float(b) for k, b in enumerate(self.score_coef_, 1)}
        for j, slope in enumerate(self.covariate_coef_):
            self.terms_[f"x{j}" if names is None else str(names[j])] = float(slope)

    def _importance(self, positive: int = 1) -> dict[str, Floats]:
        columns = {"coefficient": self.coef_function_.ravel() * (1 if positive else -1)}
        if (deviations := self._fitted.state.get("x_deviations")) is not None:
            columns["coefficient_scaled"] = columns["coefficient"] * deviations.ravel()
        return columns

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, covariates: Any = None) -> float:
        """R2 of the predictions for these curves, or the share that get the right class."""
        return self._score(X, y, sample_weight, covariates)

    def predict(self, X: Any, n_components: int | None = None, *, covariates: Any = None) -> Array:
        """Predict the response or the class of new curves.

        Parameters
        ----------
        X : array-like
            Curves on the grid, and with the channels, of the training data.
        n_components : int, optional
            Use only the first components. This equals a fit with that count.
        covariates : array-like, optional
            Needed if the model was fitted with them.
        """
        return self._predictions(X, self._prefix(n_components), covariates)

    def predict_path(self, X: Any, *, covariates: Any = None) -> Array:
        """`predict` for 1, 2, ..., `n_components` components, stacked along a new first axis."""
        return self._predictions(X, self._every_prefix(), covariates)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # The components ignore y, so a few of them need not predict it.
        (tags.regressor_tags or tags.classifier_tags).poor_score = True
        return tags


class FPCARegressor(FunctionalRegression, Regressor):
    """Least-squares regression of one response on functional principal component scores.

    Parameters
    ----------
    n_components : int
    grid, scaling, backend
        As in `FPCA`, whose attributes this model has too.

    Attributes
    ----------
    coef_function_ : ndarray of shape (points,) or (points, channels)
    intercept_ : float
    covariate_coef_ : ndarray of shape (covariates,)
        A prediction is `intercept_`, plus the integral of the raw curve times `coef_function_`
        under `quadrature_weights_`, plus the covariates times `covariate_coef_`.
    score_coef_ : ndarray of shape (components,)
    terms_ : dict
        The regression's coefficients by name: "const" (for the mean curve), "FPC1", "FPC2", ...,
        then the covariates.
    """

    _description = "Gaussian linear regression on functional principal component (FPCA) scores"

    def __init__(
        self,
        n_components: int = 5,
        *,
        grid: Any = None,
        scaling: str = "none",
        backend: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.grid = grid
        self.scaling = scaling
        self.backend = backend

    def _check_responses(self, data: Dataset) -> None:
        super()._check_responses(data)
        if data.y is not None and data.y.size != len(data.y):
            raise ValueError(
                f"FPCARegressor takes one response, but y has shape {data.y.shape}. Fit one model "
                "per column, or use PLSRegressor."
            )

    def _fit(self, X: Any, y: Any, **extras: Any) -> Self:
        if not super()._fit(X, y, **extras)._fitted.flat_y:
            warn(
                "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
                DataConversionWarning,
            )
        return self


class FPCAClassifier(FunctionalRegression, Classifier):
    """Logistic regression of two classes on functional principal component scores.

    Parameters
    ----------
    n_components : int
    grid, scaling, backend
        As in `FPCA`.
    penalty : {"firth", None}
        Firth's penalty always gives an estimate, and shrinks probabilities towards 1/2. Without
        it, classes that the scores separate have none, and the fit fails.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    coef_function_, intercept_, covariate_coef_, score_coef_, terms_
        As in `FPCARegressor`, for the log odds of the second class.
    """

    _description = "binomial logistic regression on functional principal component (FPCA) scores"
    _metrics = (*PROBABILITY_METRICS, *CLASS_METRICS)

    def __init__(
        self,
        n_components: int = 5,
        *,
        grid: Any = None,
        scaling: str = "none",
        penalty: str | None = "firth",
        backend: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.grid = grid
        self.scaling = scaling
        self.penalty = penalty
        self.backend = backend

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        model = super()._core_model(counts, classes)
        model["firth"] = check_choice("penalty", self.penalty, ("firth", None)) == "firth"
        return model

    def _check_responses(self, data: Dataset) -> None:
        super()._check_responses(data)
        if data.classes is not None and len(data.classes) != 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(data.classes)} classes "
                f"({show_some(data.classes)}), but FPCAClassifier takes two. Merge or drop some, "
                "or use PLSClassifier."
            )

    def predict_proba(
        self, X: Any, n_components: int | None = None, *, covariates: Any = None
    ) -> Floats:
        """The probability of each of `classes_`, of shape (rows, 2)."""
        counts = [self._prefix(n_components)]
        probabilities: Floats = self._predict(X, counts, "values", covariates)[0]
        return probabilities

    def decision_function(
        self, X: Any, n_components: int | None = None, *, covariates: Any = None
    ) -> Floats:
        """The log odds of the second class, of shape (rows,)."""
        scores = self._predict(X, [self._prefix(n_components)], "scores", covariates)[0]
        log_odds: Floats = scores[:, 1] - scores[:, 0]
        return log_odds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
