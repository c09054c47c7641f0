"""The result of the bootstrap of functional principal components."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._models.fpca import FPCA
from .._support import generics
from .._support.checks import check_real
from .._support.types import Codes, Floats, Rows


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

    def summary(self, threshold: float = 0.8, level: float = 0.95) -> pd.DataFrame:
        """One row per component, numbered from 1.

        `median`, `lower` and `upper` are the median similarity and the range that holds the
        central `level` of replicates; `share_above` is the share of replicates that reach
        `threshold`; `explained_variance_ratio` is a median.
        """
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
        return generics.report(self)

    def plot(self) -> Any:
        """One matplotlib Figure with the similarities and the leading components' envelopes."""
        return generics.figure(self)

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
