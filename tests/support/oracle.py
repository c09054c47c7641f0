"""Every PLS model as a plain NumPy fit of one training set, written from the published formulas.

Nothing here calls latentcv: an estimator is read only for its class name and parameters. Weights
enter by multiplying each centred row by the root of its weight, which equals repeating rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.linalg import norm
from scipy.spatial.distance import cdist

EPS = np.finfo(float).eps


@dataclass
class Fit:
    """Predictions for new rows with 1, 2, ... components."""

    values: np.ndarray  # (counts, rows, q): responses or class indicators
    y_mean: np.ndarray  # weighted
    reached: int
    scores: np.ndarray | None = None  # (counts, rows, G): centred LDA scores, or the indicators
    labels: np.ndarray | None = None  # (counts, rows)


def refit(model, X, y, X_new, *, weights=None, y_extra=None, n_classes=None):
    """Fit `model`'s method to (X, y). Classes are coded 0, 1, ..."""
    family, options = type(model).__name__, model.get_params()
    weights = np.ones(len(y)) if weights is None else at_least_one_each(weights)
    is_classifier = family.endswith("Classifier")
    if is_classifier:
        Y = np.eye(n_classes or y.max() + 1)[y]
        weights = at_least_one_each(
            weights * class_factors(options["class_weight"], y, weights @ Y)
        )
    else:
        Y = y.reshape(len(y), -1)
    root = np.sqrt(weights)[:, None]
    y_mean = weights @ Y / weights.sum()
    origin = y_mean * options.get("center_y", True)
    y_scale = np.sqrt(weights @ (Y - y_mean) ** 2) if options.get("scale_y") else 1
    F = root * (Y - origin) / y_scale
    Z, Z_new = standardise(X, X_new, weights, options["scaling"])
    count = options["n_components"] = options["n_components"] or Y.shape[1] - 1

    if family.startswith("Kernel") and options["kernel"] != "linear":
        K, K_new = centred_kernels(Z, Z_new, weights, options)
        Z, Z_new = root * K * root.T, K_new * root.T
        R = (simpls if options["algorithm"] == "direct" else rosipal_trejo)(Z, F, count)
    elif family.startswith("NCPLS"):
        Z = root * Z
        if y_extra is not None:
            y_extra = y_extra.reshape(len(y), -1)
            y_extra = root * (y_extra - weights @ y_extra / weights.sum())
        R = ncpls(Z, F, y_extra, X.shape[1:], options)
    elif family.startswith("OPLS"):
        Z, Z_new = orthogonal_filter(root * Z, Z_new, F, options["n_orthogonal"])
        R = simpls(Z, F, count)
    else:
        Z = root * Z
        algorithm = options["algorithm"] if family.startswith("PLS") else "simpls"
        R = {"simpls": simpls, "nipals": nipals, "svd": pls_svd}[algorithm](Z, F, count)

    is_centred = options["scaling"] not in ("none", "scale") or options.get("kernel") in (
        "rbf",
        "poly",
    )
    R = R[:, : max(np.count_nonzero(weights) - is_centred - options.get("n_orthogonal", 0), 1)]
    T, T_new = Z @ R, Z_new @ R
    prefixes = [(T[:, :a], T_new[:, :a]) for a in range(1, count + 1)]
    values = np.array([origin + new @ least_squares(old, F) * y_scale for old, new in prefixes])
    fit = Fit(values, y_mean, R.shape[1])
    if is_classifier:
        fit.scores = values
        if options["decision"] == "lda":
            fit.scores = np.array([lda(old, new, root * Y, weights @ Y) for old, new in prefixes])
        fit.labels = fit.scores.argmax(axis=2)
    return fit


def at_least_one_each(weights):
    weights = np.asarray(weights, dtype=float)
    return weights / min(1, weights[weights > 0].mean())


def class_factors(class_weight, y, totals):
    if class_weight == "balanced":
        return totals.sum() / (np.count_nonzero(totals) * totals[y])
    return np.array([(class_weight or {}).get(label, 1.0) for label in y])


def standardise(X, X_new, weights, scaling):
    X, X_new = X.reshape(len(X), -1), X_new.reshape(len(X_new), -1)
    mean = weights @ X / weights.sum()
    constant = np.ptp(X[weights > 0], axis=0) <= 4 * EPS * np.abs(mean)
    deviations = np.where(constant, 0, X - mean)
    sd = np.where(constant, 1, np.sqrt(weights @ deviations**2 / max(weights.sum() - 1, 1)))
    scale = sd ** {"autoscale": 1, "scale": 1, "pareto": 0.5, "center": 0, "none": 0}[scaling]
    if scaling in ("none", "scale"):
        return X / scale, X_new / scale
    return deviations / scale, (X_new - mean) / scale


def centred_kernels(Z, Z_new, weights, options):
    variances = np.diag(np.atleast_2d(np.cov(Z.T, aweights=weights, ddof=0)))
    variance = variances.mean() * weights.sum() / max(weights.sum() - 1, 1)
    gamma = options["gamma"] or 4.0 ** -np.round(np.log(variance or 1) / np.log(4)) / Z.shape[1]
    rows = np.vstack([Z, Z_new])
    if options["kernel"] == "rbf":
        K = np.exp(-gamma * cdist(rows, Z, "sqeuclidean"))
    else:
        K = (gamma * rows @ Z.T + options["coef0"]) ** options["degree"]
    shares = weights / weights.sum()
    K = K - (K @ shares)[:, None]
    K = K - shares @ K[: len(Z)]
    return K[: len(Z)], K[len(Z) :]


def least_squares(T, F):
    lengths = norm(T, axis=0)
    return np.linalg.pinv(T / lengths) @ F / lengths[:, None]


def lead(S):
    direction = S @ np.linalg.svd(S, full_matrices=False)[2][0]
    return direction / norm(direction)


def reject(v, basis):
    """`v` less its projection on an orthonormal basis; twice, since once leaves rounding behind."""
    for _ in range(2):
        v = v - basis @ (basis.T @ v)
    return v


def span(A, floor):
    left, values, _ = np.linalg.svd(A, full_matrices=False)
    return left[:, values > floor]


def rotations(Z, count, next_direction):
    """R such that Z R is orthonormal. `next_direction(T)` gives a unit vector, or None to stop."""
    R, T = np.empty((Z.shape[1], 0)), np.empty((len(Z), 0))
    for _ in range(count):
        r = next_direction(T)
        if r is None:
            break
        t = Z @ r
        for _ in range(2):
            overlap = T.T @ t
            t, r = t - T @ overlap, r - R @ overlap
        if norm(t) <= 1e-10 * norm(Z):
            break
        R, T = np.c_[R, r / norm(t)], np.c_[T, t / norm(t)]
    return R


def lead_unless_spent(S, Z, F):
    return lead(S) if norm(S) > 16 * EPS * norm(Z) * norm(F) else None


def simpls(Z, F, count):
    """de Jong (1993): the covariance less its part in the span of the loadings."""

    def direction(T):
        return lead_unless_spent(reject(Z.T @ F, np.linalg.qr(Z.T @ T)[0]), Z, F)

    return rotations(Z, count, direction)


def nipals(Z, F, count):
    """Wold's PLS2: the covariance with what is left of the response."""
    return rotations(Z, count, lambda T: lead_unless_spent(Z.T @ reject(F, T), Z, F))


def pls_svd(Z, F, count):
    return span(Z.T @ F, 1e-10 * norm(Z) * norm(F))[:, :count]


def rosipal_trejo(K, F, count):
    """Rosipal and Trejo (2001): NIPALS in the kernel's feature space."""

    def direction(T):
        E = reject(F, T)
        if norm(E) <= 16 * EPS * norm(F):
            return None
        u = E @ np.linalg.eigh(E.T @ K @ E)[1][:, -1]
        return u / norm(u)

    return rotations(K, count, direction)


def orthogonal_filter(Z, Z_new, F, n_orthogonal):
    """Trygg and Wold (2002), with the filter kept orthogonal to every response."""
    size = norm(Z)
    predictive = span(Z.T @ F, 1e-10 * size * norm(F))
    for _ in range(n_orthogonal if predictive.size else 0):
        t = Z @ lead(Z.T @ F)
        loading = Z.T @ t / (t @ t)
        w = reject(loading, predictive)
        if norm(w) <= 1e-10 * norm(loading):
            break
        t = Z @ w
        loading = Z.T @ t / (t @ t)
        Z, Z_new = Z - np.outer(t, loading), Z_new - np.outer(Z_new @ w, loading)
    return Z, Z_new


def ncpls(Z, F, extra, shape, options):
    """Liland, Indahl, Skogholt and Mishra (2022)."""
    earlier = [np.empty((size, 0)) for size in shape]

    def direction(T):
        residual = reject(F, T)
        if norm(Z.T @ residual) <= 1e-13 * norm(Z) * norm(F):
            return None
        candidates = Z.T @ (residual if extra is None else np.c_[residual, extra])
        scores = Z @ candidates if extra is None else reject(Z @ candidates, T)
        v = candidates @ canonical_coefficients(scores, residual)
        if not options["multilinear"]:
            return v / norm(v)
        modes = rank_one(v.reshape(shape))
        if options["orthogonalize_modes"]:
            modes = [reject(g, basis) for g, basis in zip(modes, earlier, strict=True)]
            if min(map(norm, modes)) < 1e-10:
                return None
        v = np.ones(1)
        for j, g in enumerate(modes):
            earlier[j] = np.c_[earlier[j], g / norm(g)]
            v = np.kron(v, g / norm(g))
        return v

    return rotations(Z, options["n_components"], direction)


def canonical_coefficients(scores, targets):
    """The combination of the score columns that is closest in angle to the span of the targets."""

    def unit_factors(A):
        lengths = norm(A, axis=0)
        return 1 / np.where(lengths > 1e-13 * lengths.max(), lengths, np.inf)

    factors = unit_factors(scores)
    basis, target_basis = (
        span(scores * factors, 1e-10),
        span(targets * unit_factors(targets), 1e-10),
    )
    best = basis @ lead(basis.T @ target_basis)
    return factors * np.linalg.lstsq(scores * factors, best, rcond=1e-10)[0]


def rank_one(V):
    """One unit vector per mode, by alternating least squares from the leading singular vectors."""
    modes = [lead(np.moveaxis(V, j, 0).reshape(size, -1)) for j, size in enumerate(V.shape)]
    for _ in range(5000 if V.ndim > 2 else 0):
        before = np.concatenate(modes)
        for j in range(V.ndim):
            others = [item for k in range(V.ndim) if k != j for item in (modes[k], [k])]
            g = np.einsum(V, range(V.ndim), *others, [j])
            modes[j] = g / norm(g)
        if norm(np.concatenate(modes) - before) < 1e-14:
            break
    return modes


def lda(T, T_new, indicators, totals):
    """Discriminant scores less their mean over classes. T and indicators carry root weights."""
    present = totals > 0
    indicators, totals = indicators[:, present], totals[present]
    means = indicators.T @ T / totals[:, None]
    within = T - indicators @ means
    covariance = within.T @ within / max(1, totals.sum() - len(totals))
    ridge = 1e-8 * (np.trace(covariance) / max(len(covariance), 1) or 1)
    directions = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T)
    offsets = np.log(totals / totals.sum()) - 0.5 * (means.T * directions).sum(axis=0)
    scores = np.full((len(T_new), len(present)), np.log(np.finfo(float).tiny))
    scores[:, present] = T_new @ directions + offsets
    return scores - scores.mean(axis=1, keepdims=True)
