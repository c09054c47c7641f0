"""How well functional principal components survive resampling."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _core
from ._arrays import read_only
from ._checks import check_count, check_real, check_seed, show, thread_count
from ._dataset import read_dataset
from ._exceptions import warn
from ._fpca import FPCA, FunctionalModel
from ._inputs import read_predictors
from ._types import Codes, Floats, Rows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class FPCAStability:
    """Bootstrap refits, with their components matched to those of the fit to all curves.

    The figures describe robustness to resampling. They are not probabilities.

    Attributes
    ----------
    model : FPCA
        The fit to all curves.
    similarities, signed_similarities : ndarray of shape (replicates, components)
        The cosine of each component with its match: 1 is the same shape, 0 an unrelated one.
    assignments : ndarray of shape (replicates, components)
        The index of the match among the replicate's components. A replicate that spans too few
        dimensions leaves some at -1, with a similarity of 0.
    explained_variance_ratio : ndarray of shape (replicates, components)
        Of each match, in its own replicate.
    components : ndarray of shape (replicates, components, points[, channels])
        The matched eigenfunctions, with signs aligned; NaN where there is no match.
    n_curves : ndarray of shape (replicates,)
    unit : {"curve", "group"}
        What was resampled.
    random_state : int
    notes : tuple of str
        The warnings raised.
    """

    model: FPCA
    similarities: Floats
    signed_similarities: Floats
    assignments: Codes
    explained_variance_ratio: Floats
    components: Floats
    n_curves: Rows
    unit: Literal["curve", "group"]
    random_state: int
    notes: tuple[str, ...]

    @property
    def n_bootstrap(self) -> int:
        return len(self.similarities)

    def summary(self, threshold: float = 0.8, level: float = 0.95) -> "pd.DataFrame":
        """One row per component, numbered from 1.

        `median`, `lower` and `upper` are the median similarity and the range that holds the
        central `level` of replicates; `share_above` is the share of replicates that reach
        `threshold`; `explained_variance_ratio` is a median.
        """
        import pandas as pd

        reached = self.similarities >= _check_share("threshold", threshold)
        lower, median, upper = np.quantile(self.similarities, _central(level), axis=0)
        return pd.DataFrame(
            {
                "component": np.arange(1, len(median) + 1),
                "median": median,
                "lower": lower,
                "upper": upper,
                "share_above": reached.mean(axis=0),
                "explained_variance_ratio": np.median(self.explained_variance_ratio, axis=0),
            }
        )

    def envelope(self, level: float = 0.95) -> tuple[Floats, Floats, Floats]:
        """Pointwise lower, median and upper quantiles of the matched eigenfunctions.

        Each is shaped as `model.components_`. They describe the replicates, and are not
        confidence bands.
        """
        quantile = np.nanquantile if (self.assignments < 0).any() else np.quantile
        lower, median, upper = quantile(self.components, _central(level), axis=0)
        return lower, median, upper

    def report(self) -> str:
        """A methods paragraph that states how the curves were resampled, and the outcome."""
        from . import _report

        return _report.report(self)

    def plot(self) -> Any:
        """One matplotlib Figure with the similarities and the leading components' envelopes."""
        from . import plots

        return plots.overview(self)

    def __repr__(self) -> str:
        title = f"Similarity of FPCA components over {self.n_bootstrap} resamples by {self.unit}"
        table = self.summary().rename(columns={"share_above": "share >= 0.8"})
        text = table.to_string(index=False, float_format="{:.3f}".format)
        return "\n".join([title, text, *self.notes])


def _check_share(name: str, value: Any) -> float:
    share = check_real(name, value, 0)
    if share > 1:
        raise ValueError(f"{name} must be at most 1, but is {share}.")
    return share


def _central(level: Any) -> list[float]:
    tail = (1 - _check_share("level", level)) / 2
    return [tail, 0.5, 1 - tail]


def fpca_stability(
    model: FunctionalModel,
    X: Any,
    *,
    groups: Any = None,
    n_bootstrap: int = 200,
    random_state: Any = 0,
    n_threads: int | None = None,
) -> FPCAStability:
    """Refit FPCA to bootstrap resamples, and see how far each component keeps its shape.

    Every replicate refits the mean, the scaling and the components. Those are then matched one to
    one with the components of all curves, so that the absolute cosines have the largest sum.

    Parameters
    ----------
    model : FPCA, FPCARegressor or FPCAClassifier
        Supplies `n_components`, `grid` and `scaling`; it is not changed.
    X : array-like of shape (curves, points) or (curves, points, channels)
    groups : array-like of shape (curves,), optional
        Resample whole groups, such as participants, instead of single curves.
    n_bootstrap : int
    random_state : int, numpy.random.Generator or None
    n_threads : int, optional
        Never changes the answer.
    """
    if not isinstance(model, FunctionalModel):
        raise TypeError(f"model must be an FPCA model, such as FPCA(3), but is {show(model)}.")
    replicates = check_count("n_bootstrap", n_bootstrap, 2)
    seed, threads = check_seed(random_state), thread_count(n_threads)
    data = read_dataset(X, read_predictors(X), None, "reconstruction", groups=groups)
    if data.n_units < 2:
        raise ValueError("groups holds a single group, but resampling needs 2. Leave groups out.")
    shared = ("n_components", "grid", "scaling", "backend")
    reference = FPCA(**{name: getattr(model, name) for name in shared})._unfitted()
    fitted = reference._fit_dataset(data, threads)._fitted
    signed, assignments, shares, components, n_curves = _core.fpca_stability(
        data.core, fitted.model, fitted.state, replicates, seed, threads
    )
    notes = []
    if short := int((assignments < 0).any(axis=1).sum()):
        notes.append(
            f"{short} of {replicates} resamples span fewer than {reference.n_components_} "
            "dimensions; their unmatched components count as similarity 0. Lower n_components."
        )
        warn(notes[-1])
    return FPCAStability(
        model=reference,
        similarities=read_only(np.abs(signed)),
        signed_similarities=read_only(signed),
        assignments=read_only(assignments),
        explained_variance_ratio=read_only(shares),
        components=read_only(components.reshape(replicates, -1, *fitted.shape)),
        n_curves=read_only(n_curves),
        unit="curve" if groups is None else "group",
        random_state=seed,
        notes=tuple(notes),
    )
