"""Simulated data with a known ground truth, for examples, tests and power studies."""

from collections.abc import Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.utils import Bunch

from ._data.axes import Axis

__all__ = ["make_multiway", "make_spectra", "make_trajectories"]

_Floats: TypeAlias = NDArray[np.float64]
_Seed: TypeAlias = int | np.random.Generator | None


def make_spectra(
    n_samples: int = 100,
    n_features: int = 200,
    *,
    n_sources: int = 4,
    n_responses: int = 1,
    n_classes: int = 2,
    n_replicates: int = 1,
    noise: float = 0.02,
    y_noise: float = 0.1,
    random_state: _Seed = 0,
) -> Bunch:
    """Absorbance spectra of mixtures, with a numeric response and a class for each.

    Each spectrum is a baseline plus `n_sources` pure spectra times their concentrations, so the
    centred, noise-free X has rank `n_sources`.

    Parameters
    ----------
    n_samples, n_features : int
        Number of spectra and of wavelengths.
    n_sources : int
        Number of compounds in the mixture.
    n_responses : int
        Number of numeric responses, each a linear function of the concentrations.
    n_classes : int
        Number of classes. They are equally common and differ in mean concentrations.
    n_replicates : int
        Consecutive spectra taken of each specimen. They differ only by `noise`.
    noise, y_noise : float
        Standard deviation of the noise in X (peaks are about 1 high) and in y (its signal has a
        standard deviation of about 1).
    random_state : int, numpy.random.Generator or None

    Returns
    -------
    sklearn.utils.Bunch
        ``X`` (n_samples, n_features); ``y`` (n_samples,) or (n_samples, n_responses); ``labels``
        (0, 1, ...); ``groups``, the specimen of each row; ``wavelengths`` in nm. The ground truth
        is ``X = baseline + concentrations @ sources + noise`` and
        ``y = concentrations @ effects + noise``.

    Examples
    --------
    >>> make_spectra(60, 300).X.shape
    (60, 300)
    """
    _check_counts(
        n_samples=n_samples,
        n_features=n_features,
        n_sources=n_sources,
        n_responses=n_responses,
        n_classes=n_classes,
        n_replicates=n_replicates,
    )
    _check_range(np.inf, noise=noise, y_noise=y_noise)
    rng = np.random.default_rng(random_state)
    groups = np.arange(n_samples) // n_replicates
    n_specimens = int(groups[-1]) + 1
    labels = rng.permutation(n_specimens) % n_classes
    class_means = rng.normal(size=(n_classes, n_sources))
    concentrations = 5 + 0.7 * (class_means[labels] + rng.normal(size=(n_specimens, n_sources)))

    position = np.linspace(0, 1, n_features)
    centres, widths = rng.random((n_sources, 3)), rng.uniform(0.02, 0.08, (n_sources, 3))
    sources = _peaks(position, centres, widths).sum(axis=1)
    baseline = 0.5 + position
    effects = rng.normal(size=(n_sources, n_responses))
    effects /= np.linalg.norm(effects, axis=0)
    y = concentrations @ effects + y_noise * rng.normal(size=(n_specimens, n_responses))
    if n_responses == 1:
        y, effects = y[:, 0], effects[:, 0]

    X = rng.normal(scale=noise, size=(n_samples, n_features))
    X += baseline + concentrations[groups] @ sources
    return Bunch(
        X=X,
        y=y[groups],
        labels=labels[groups],
        groups=groups,
        wavelengths=1100 + 1400 * position,
        baseline=baseline,
        concentrations=concentrations[groups],
        sources=sources,
        effects=effects,
    )


def make_multiway(
    class_sizes: Sequence[int] = (70, 30),
    shape: Sequence[int] = (40, 30),
    *,
    peak_mode: int = 0,
    channel_mode: int = -1,
    n_channels: int = 4,
    overlap: bool = False,
    strengths: Sequence[float] = (4.5, 5.0, 7.0),
    baseline: float = 0.5,
    poisson: bool = False,
    noisy_share: float = 0.25,
    weights: tuple[float, float] = (1.0, 0.25),
    x_noise: tuple[float, float] = (0.04, 0.2),
    y_noise: tuple[float, float] = (0.05, 0.2),
    extra_noise: float = 0.03,
    random_state: _Seed = 0,
) -> Bunch:
    """Chromatograms (samples x retention time x mass) made of three rank-one sources.

    The first source carries the class, the second the numeric traits, and the third, the
    strongest, is a nuisance that is unrelated to both.

    Parameters
    ----------
    class_sizes : sequence of int
        Number of samples in each class. Rows come shuffled.
    shape : sequence of int
        Size of each mode of one sample; two or more modes.
    peak_mode, channel_mode : int
        The mode on which each source is one Gaussian peak, and the one on which it has
        `n_channels` non-zero entries. Any other mode has a smooth positive profile.
    n_channels : int
        Non-zero channels per source.
    overlap : bool
        False keeps the sources nearly orthogonal. True makes peaks coelute and share channels.
    strengths : three floats
        Size of the class, regression and nuisance sources, whose profiles have unit length.
    baseline : float
        Added to every cell.
    poisson : bool
        Replace each cell by a Poisson count with its value (at least 0) as the mean.
    noisy_share : float
        Share of the rows that are measured badly.
    weights, x_noise, y_noise : two floats
        Sample weight, and standard deviation of the noise in X and y, for clean and noisy rows.
    extra_noise : float
        Standard deviation of the noise in the additional responses.
    random_state : int, numpy.random.Generator or None

    Returns
    -------
    sklearn.utils.Bunch
        ``X`` (n, *shape); ``labels`` (0, 1, ...); ``y`` (n, 2), a trait of the regression source
        and one of the class and regression sources; ``y_mixed``, the class indicators followed by
        ``y``; ``y_extra`` (n, 3), a noisy reading of each source; ``sample_weight``. For
        labelled tables and plots there are ``sample_names``, ``class_names`` (which ``labels``
        index), ``response_names``, and ``axes`` in the form that N-CPLS takes. The ground truth
        is ``noisy`` (n,) booleans; ``amounts`` (n, 3) of each source; ``profiles``, one
        (mode size, 3) array per mode; and ``sources`` (3, *shape), their outer products times
        `strengths`, so that ``X = baseline + tensordot(amounts, sources, 1) + noise``.

    Examples
    --------
    >>> make_multiway((20, 10), (12, 15)).X.shape
    (30, 12, 15)
    """
    _check_counts(**{f"class_sizes[{i}]": size for i, size in enumerate(class_sizes)})
    _check_counts(n_channels=n_channels, **{f"shape[{i}]": size for i, size in enumerate(shape)})
    _check_range(1, noisy_share=noisy_share)
    _check_range(np.inf, x_noise=min(x_noise), y_noise=min(y_noise), extra_noise=extra_noise)
    modes = range(len(shape))
    named = all(-len(shape) <= mode < len(shape) for mode in (peak_mode, channel_mode))
    if not named or modes[peak_mode] == modes[channel_mode]:
        raise ValueError(
            f"peak_mode={peak_mode} and channel_mode={channel_mode} must be two different modes "
            f"of shape={tuple(shape)}."
        )
    if len(class_sizes) == 0 or len(strengths) != 3:
        raise ValueError(
            f"Give at least one class size and exactly three strengths, not "
            f"class_sizes={tuple(class_sizes)} and strengths={tuple(strengths)}."
        )
    rng = np.random.default_rng(random_state)
    profiles, axes = [], []
    for mode, size in enumerate(shape):
        position = np.linspace(0, 1, size)
        if mode == modes[peak_mode]:
            centres = 0.5 + (0.06 if overlap else 0.28) * np.array([-1.0, 0.0, 1.0])
            profile = _peaks(position, centres, np.full(3, max(0.06, 0.5 / size))).T
            axes.append(Axis("retention time", 2 + 10 * position, "min"))
        elif mode == modes[channel_mode]:
            profile = _channels(rng, size, n_channels, overlap)
            axes.append(Axis("m/z", 50 + np.arange(size)))
        else:
            profile = 0.2 + _peaks(position, rng.random(3), np.full(3, 0.3)).T
            axes.append(Axis(f"mode {mode + 1}", np.arange(size)))
        profiles.append(profile / np.linalg.norm(profile, axis=0))
    sources = np.asarray(strengths, dtype=np.float64)
    for profile in profiles:
        sources = np.einsum("s...,js->s...j", sources, profile)

    n_classes, n = len(class_sizes), sum(class_sizes)
    labels = rng.permutation(np.repeat(np.arange(n_classes), class_sizes))
    amounts = 1 + rng.normal(size=(n, 3)) * [0.1, 0.3, 0.3]
    amounts[:, 0] += 0.5 * labels
    noisy = rng.permutation(n) < round(noisy_share * n)
    quality = noisy.astype(np.intp)

    X = baseline + np.tensordot(amounts, sources, axes=1)
    X += np.einsum("i,i...->i...", np.take(x_noise, quality), rng.normal(size=X.shape))
    if poisson:
        X = rng.poisson(X.clip(min=0)).astype(np.float64)
    y = amounts[:, :2] @ np.array([[0.0, 1.5], [3.0, -2.0]])
    y += np.take(y_noise, quality)[:, None] * rng.normal(size=y.shape)
    return Bunch(
        X=X,
        labels=labels,
        y=y,
        y_mixed=np.hstack([np.eye(n_classes)[labels], y]),
        y_extra=amounts + extra_noise * rng.normal(size=amounts.shape),
        sample_weight=np.take(weights, quality).astype(np.float64),
        sample_names=np.array([f"sample {row + 1}" for row in range(n)]),
        class_names=np.array([f"class {label}" for label in range(n_classes)]),
        response_names=np.array(["trait 1", "trait 2"]),
        axes=tuple(axes),
        noisy=noisy,
        amounts=amounts,
        profiles=profiles,
        sources=sources,
    )


def make_trajectories(
    n_groups: int = 20,
    n_trials: int = 5,
    n_points: int = 100,
    n_channels: int = 1,
    *,
    rank: int = 3,
    uneven: bool = False,
    noise: float = 0.5,
    autocorrelation: float = 0.5,
    group_share: float = 0.3,
    y_noise: float = 0.5,
    track_loss: float = 0.0,
    random_state: _Seed = 0,
) -> Bunch:
    """Curves from repeated trials of several participants, with a planted rank and outcomes.

    Parameters
    ----------
    n_groups, n_trials : int
        Number of participants, and of consecutive curves from each.
    n_points, n_channels : int
        Time points per curve, and coordinates recorded at each.
    rank : int
        Number of smooth components. Their scores' standard deviations fall from 2 to 1.
    uneven : bool
        Space the time points at random instead of evenly over [0, 1].
    noise, autocorrelation : float
        Standard deviation of the AR(1) noise, and its correlation between neighbouring points.
    group_share : float
        Share of each score's variance that is common to a participant's trials.
    y_noise : float
        Standard deviation of the noise in y, whose signal has a standard deviation of 1.
    track_loss : float
        Share of each curve's points that are NaN, as one gap in all channels at once.
        `latentcv.fill_gaps` fills it.
    random_state : int, numpy.random.Generator or None

    Returns
    -------
    sklearn.utils.Bunch
        ``X``, (n, n_points) with one channel and (n, n_points, n_channels) otherwise; ``grid``;
        ``groups``; ``y``, numeric; ``labels``, 0 or 1. The ground truth is ``rank``; ``mean``;
        ``components``, orthonormal under the trapezoid rule on ``grid``; ``scores`` (n, rank), so
        that ``X = mean + tensordot(scores, components, 1) + noise``; ``effects``, non-zero for
        the first two scores, so that ``y = scores @ effects + noise``; and ``probability``, the
        logistic function of ``1.5 * scores @ effects``, from which ``labels`` were drawn.

    Examples
    --------
    >>> make_trajectories(10, 4, 50, 2).X.shape
    (40, 50, 2)
    """
    _check_counts(
        n_groups=n_groups, n_trials=n_trials, n_points=n_points, n_channels=n_channels, rank=rank
    )
    _check_range(np.inf, noise=noise, y_noise=y_noise)
    _check_range(1, autocorrelation=autocorrelation, group_share=group_share, track_loss=track_loss)
    if rank > n_points - 2:
        raise ValueError(f"rank={rank} needs n_points of at least {rank + 2}, not {n_points}.")
    rng = np.random.default_rng(random_state)
    n = n_groups * n_trials
    steps = rng.uniform(0.3, 1.7, n_points - 1) if uneven else np.ones(n_points - 1)
    grid = np.concatenate([[0.0], steps.cumsum()])
    grid /= grid[-1]
    components = _orthonormal_waves(rng, grid, rank, n_channels)
    mean = np.cos(np.pi * np.outer(grid, 1 + np.arange(n_channels)))

    groups = np.arange(n) // n_trials
    spread = np.geomspace(2, 1, rank)
    scores = spread * (
        np.sqrt(group_share) * rng.normal(size=(n_groups, rank))[groups]
        + np.sqrt(1 - group_share) * rng.normal(size=(n, rank))
    )
    errors = rng.normal(size=(n, n_points, n_channels))
    for point in range(1, n_points):
        errors[:, point] *= np.sqrt(1 - autocorrelation**2)
        errors[:, point] += autocorrelation * errors[:, point - 1]
    X = mean + np.tensordot(scores, components, axes=1) + noise * errors

    effects = np.where(np.arange(rank) < 2, (-1.0) ** np.arange(rank), 0.0)
    effects /= np.linalg.norm(effects) * spread
    y = scores @ effects + y_noise * rng.normal(size=n)
    probability = expit(1.5 * scores @ effects)
    labels = (rng.random(n) < probability).astype(np.int64)

    gap = round(track_loss * n_points)
    since_start = np.arange(n_points) - rng.integers(n_points - gap + 1, size=(n, 1))
    X[(since_start >= 0) & (since_start < gap)] = np.nan
    if n_channels == 1:
        X, mean, components = X[..., 0], mean[..., 0], components[..., 0]
    return Bunch(
        X=X,
        grid=grid,
        groups=groups,
        y=y,
        labels=labels,
        rank=rank,
        mean=mean,
        components=components,
        scores=scores,
        effects=effects,
        probability=probability,
    )


def _peaks(position: _Floats, centres: _Floats, widths: _Floats) -> _Floats:
    return np.exp(-0.5 * ((position - centres[..., None]) / widths[..., None]) ** 2)


def _channels(rng: np.random.Generator, size: int, n_channels: int, overlap: bool) -> _Floats:
    """(size, 3) sparse profiles. Without overlap they share no channel unless there are too few."""
    if n_channels > size:
        raise ValueError(
            f"n_channels={n_channels} is more than the {size} entries of channel_mode; lower it."
        )
    order = rng.permutation(size)
    stride = n_channels // 2 if overlap else n_channels
    profile = np.zeros((size, 3))
    for source in range(3):
        chosen = order.take(source * stride + np.arange(n_channels), mode="wrap")
        profile[chosen, source] = rng.uniform(0.4, 1.0, n_channels)
    return profile


def _orthonormal_waves(
    rng: np.random.Generator, grid: _Floats, rank: int, n_channels: int
) -> _Floats:
    """(rank, points, channels) sine waves of rising frequency, each present in every channel."""
    waves = np.sin(np.pi * np.outer(1 + np.arange(rank), grid))
    mixing = rng.uniform(0.5, 1.0, (rank, n_channels)) * rng.choice([-1, 1], (rank, n_channels))
    padded = np.pad(grid, 1, mode="edge")
    root_weights = np.sqrt((padded[2:] - padded[:-2]) / 2)[:, None]
    weighted = waves[:, :, None] * mixing[:, None, :] * root_weights
    basis = np.linalg.qr(weighted.reshape(rank, -1).T)[0]
    return np.asarray(basis.T.reshape(weighted.shape) / root_weights, dtype=np.float64)


def _check_counts(**counts: object) -> None:
    for name, value in counts.items():
        if not isinstance(value, Integral) or int(value) < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")


def _check_range(limit: float, /, **values: float) -> None:
    for name, value in values.items():
        if not 0 <= value <= limit:
            raise ValueError(f"{name} must lie between 0 and {limit}, not {value!r}.")
