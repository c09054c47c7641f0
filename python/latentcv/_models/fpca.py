"""Functional PCA, and the base class of the models that are built on it."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._data.arrays import is_xarray
from .._data.axes import Axis
from .._data.curves import check_curve_shape, like_curves, read_grid
from .._data.numbers import as_finite
from .._scoring.metrics import RECONSTRUCTION_METRICS
from .._support import generics
from .._support.checks import (
    check_choice,
    check_count,
    check_flag,
    check_real,
    show,
    show_some,
    thread_count,
)
from .._support.types import Array, Floats
from .base import LatentModel
from .fitted import Fitted

_CANDIDATES_FOR_A_SHARE = 5


class FunctionalModel(LatentModel):
    """Base of the three FPCA models, which share the decomposition."""

    _is_functional = True
    _max_modes: ClassVar[float] = 2

    grid: Any
    scaling: str
    smooth: bool
    n_basis: int
    tol: float
    max_iter: int

    @staticmethod
    def _unused_parameters(parameters: Mapping[str, Any]) -> Collection[str]:
        return () if parameters.get("smooth", True) else ("n_basis", "tol", "max_iter")

    def _takes_nan(self) -> bool:
        return check_flag("smooth", self.smooth)

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        model: _core.Model = {"method": "fpca", "counts": list(counts)}
        scaling = check_choice("scaling", self.scaling, ("none", "dimension_sd"))
        model["scaling"] = "none" if scaling == "none" else "dimension_sd"
        if self.grid is not None:
            model["grid"] = read_grid(self.grid).tolist()
        if check_flag("smooth", self.smooth):
            model["n_basis"] = check_count("n_basis", self.n_basis, 2)
            model["tol"] = check_real("tol", self.tol, 0)
            model["max_iter"] = check_count("max_iter", self.max_iter)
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

    def _new_table(self, X: Any) -> Array:
        axes = self._fitted.axes
        try:
            return super()._new_table(X)
        except ValueError as error:
            name = axes[0].name if axes and self.smooth and is_xarray(X) else None
            if axes and name in getattr(X, "dims", ()) and set(X[name].data) != set(axes[0].values):
                raise ValueError(
                    f"X has other values of {name!r} ({show_some(X[name].data)}) than the training "
                    f"curves ({show_some(axes[0].values)}). Pass those to to_curves as grid."
                ) from error
            raise

    def _set_attributes(self, fitted: Fitted) -> None:
        super()._set_attributes(fitted)
        state, shape = fitted.state, fitted.shape
        times = fitted.model.get("grid", np.arange(shape[0]))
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
        self.n_iter_ = 1
        if "objective" in state:
            self.noise_variance_ = state["noise_variances"].ravel()
            self.objective_ = state["objective"].ravel()
            self.n_iter_ = len(self.objective_) - 1

    def impute(self, X: Any) -> Any:
        """The expected smooth curves, given the observed values of X. It needs `smooth=True`.

        Observed points are smoothed too, and the result does not depend on `n_components`.

        Returns
        -------
        ndarray, or a DataFrame or DataArray like X
        """
        fitted = self._fitted
        if "objective" not in fitted.state:
            raise ValueError(
                "impute needs a model that was fitted with smooth=True. Refit it so, or "
                "interpolate with fill_gaps."
            )
        try:
            curves = _core.smooth_curves(fitted.state, self._new_table(X), thread_count())
        except _core.CellError as error:
            raise self._cell_error(X, error) from None
        return like_curves(X, curves.reshape(-1, *fitted.shape))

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.smooth is True
        return tags


class FPCA(FunctionalModel):
    """Functional principal components of curves on one grid, with one or several channels.

    Integrals use the trapezoid rule. X has shape (curves, points) or (curves, points, channels).
    Missing values need `smooth=True`.

    Parameters
    ----------
    n_components : int or float
        A count, or a share of variance between 0 and 1 to reach with the fewest components.
    grid : array-like of shape (points,), optional
        Strictly increasing times. By default X's coordinates or numeric headers, and without
        those 0, 1, 2, ...
    scaling : {"none", "dimension_sd"}
        "dimension_sd" gives every channel the same integrated variance.
    smooth : bool
        Fit a smooth mean and covariance and a noise variance to the observed values, and give each
        curve its expected scores. X may then have NaN anywhere, if every curve has a value.
    n_basis : int
        The most basis functions per channel. Detail finer than they can follow counts as noise.
    tol : float
    max_iter : int
        Smoothing stops at a step that gains less than `tol` per curve, or after `max_iter` steps.
        The second is common with narrow features or several channels, and is no failure.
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
        The variance of each score, and its share of the variance of the scaled curves. With
        `smooth=True` that leaves out the noise.
    reconstruction_error_ : ndarray of shape (components,)
        "integrated_rmse" of the training curves with 1, 2, ... components, over their observed
        points.
    noise_variance_ : ndarray of shape (channels,)
    objective_ : ndarray of shape (`n_iter_` + 1,)
        These two need `smooth=True`. The second is the penalised deviance, which never rises.
    n_iter_ : int
        The steps of the smoothing, or 1 without it.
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
        smooth: bool = False,
        n_basis: int = 24,
        tol: float = 1e-3,
        max_iter: int = 200,
        gap_blocks: int = 20,
        gap_buffer: int = 2,
        backend: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.grid = grid
        self.scaling = scaling
        self.smooth, self.n_basis, self.tol, self.max_iter = smooth, n_basis, tol, max_iter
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
