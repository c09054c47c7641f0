"""Control limits for Hotelling's T2 and the Q residual."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from ._types import Floats


class Distances(NamedTuple):
    """Two ways in which a sample can be unusual, with their limits.

    Attributes
    ----------
    t2 : ndarray of shape (rows,)
        Hotelling's T2: the squared Mahalanobis distance of the scores from the model's centre.
    q : ndarray of shape (rows,)
        The sum of squares of the scaled sample that the components leave unexplained.
    t2_limit : float
        From the beta distribution for training samples and the F distribution for new ones. It
        assumes normal scores, and is NaN if there are too few samples for the components.
    q_limit : float
        From a scaled chi-squared distribution with the mean and variance of the training
        samples' Q. With few samples and many variables, new samples exceed it too often.
    """

    t2: Floats
    q: Floats
    t2_limit: float
    q_limit: float

    @property
    def outside(self) -> NDArray[np.bool_]:
        """Whether each sample is past either limit."""
        return (self.t2 > self.t2_limit) | (self.q > self.q_limit)


def t2_limit(n: float, n_scores: int, confidence: float, *, new: bool) -> float:
    """Tracy, Young and Mason (1992), for a model of `n` samples."""
    if n_scores == 0 or n <= n_scores + 1:
        return math.nan
    if new:
        scale = n_scores * (n * n - 1) / (n * (n - n_scores))
        return scale * float(stats.f.ppf(confidence, n_scores, n - n_scores))
    quantile = stats.beta.ppf(confidence, n_scores / 2, (n - n_scores - 1) / 2)
    return (n - 1) ** 2 / n * float(quantile)


def q_limit(training_q: Floats, weights: Floats | None, confidence: float) -> float:
    """Box's approximation, matched by moments as in Nomikos and MacGregor (1995)."""
    if weights is not None:
        training_q, weights = training_q[weights > 0], weights[weights > 0]
    mean = float(np.average(training_q, weights=weights))
    if mean == 0:
        return 0.0
    # Relative to the mean, so that squares of very large or small residuals stay in range.
    spread = float(np.average((training_q / mean - 1) ** 2, weights=weights))
    if spread == 0:
        return mean
    return mean * spread / 2 * float(stats.chi2.ppf(confidence, 2 / spread))
