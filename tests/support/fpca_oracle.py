"""Functional PCA written plainly: one SVD per training set, one solve per count and block."""

import numpy as np
from scipy.special import expit


class Refit:
    def __init__(self, X, grid=None, scaling="none"):
        X = np.atleast_3d(X).astype(float)
        n, self.points, self.channels = X.shape
        grid = np.arange(self.points) if grid is None else np.asarray(grid)
        self.weights = (np.r_[grid[1:], grid[-1]] - np.r_[grid[0], grid[:-1]]) / 2
        self.shift = X[0]  # Subtracted first, so that an offset costs the mean no digits.
        self.rest = (X - self.shift).mean(axis=0)
        self.scale = np.ones(self.channels)
        if scaling == "dimension_sd":
            self.scale = np.sqrt(self.weights @ (X - self.shift).var(axis=0))
        self.factors = np.sqrt(self.weights)[:, None] / self.scale
        _, values, rows = np.linalg.svd(self.working(X), full_matrices=False)
        self.V = rows.T * np.sign(rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)])
        self.variances = values**2 / (n - 1)

    def working(self, X):
        return ((np.atleast_3d(X) - self.shift - self.rest) * self.factors).reshape(len(X), -1)

    def scores(self, X, count):
        return self.working(X) @ self.V[:, :count]

    def _rmse(self, residuals):
        return np.sqrt((residuals**2).sum(axis=1) / (self.weights.sum() * self.channels))

    def integrated_rmse(self, X, count):
        residuals = self.working(X) - self.scores(X, count) @ self.V[:, :count].T
        return self._rmse(residuals * np.tile(self.scale, self.points))

    def gap_rmse(self, X, count, blocks=20, buffer=2):
        blocks = min(blocks, self.points)
        block = np.repeat(np.arange(self.points) * blocks // self.points, self.channels)
        Z, V = self.working(X), self.V[:, :count]
        residuals = np.empty_like(Z)
        for b in range(blocks):
            visible = np.abs(block - b) > buffer
            scores = np.linalg.lstsq(V[visible], Z[:, visible].T, rcond=None)[0]
            residuals[:, block == b] = Z[:, block == b] - (V[block == b] @ scores).T
        return self._rmse(residuals)


def logistic(A, y, firth=False):
    """Fisher scoring, which is slow for Firth's penalty but needs only its modified score."""
    b = np.zeros(A.shape[1])
    for _ in range(2000):
        p = expit(A @ b)
        information = A.T * (p * (1 - p)) @ A
        leverage = p * (1 - p) * (A * np.linalg.solve(information, A.T).T).sum(axis=1)
        step = np.linalg.solve(information, A.T @ (y - p + firth * leverage * (0.5 - p)))
        b += step / max(1, np.abs(A @ step).max())
        if np.abs(A @ step).max() < 1e-11:
            return b
    raise AssertionError("The oracle did not converge.")


def held_out(model, X, folds, y=None, covariates=None, metric="gap_rmse"):
    """(counts, n): each curve's held-out error, prediction or probability of class 1."""
    out = np.empty((model.n_components, len(X)))
    covariates = np.empty((len(X), 0)) if covariates is None else covariates
    for fold in np.unique(folds):
        test = folds == fold
        refit = Refit(X[~test], model.grid, model.scaling)
        for count in range(1, model.n_components + 1):
            if y is None:
                gaps = (model.gap_blocks, model.gap_buffer) if metric == "gap_rmse" else ()
                out[count - 1, test] = getattr(refit, metric)(X[test], count, *gaps)
                continue
            A = np.c_[np.ones(len(X)), refit.scores(X, count), covariates]
            A /= np.linalg.norm(A[~test], axis=0)
            if hasattr(model, "penalty"):
                b = logistic(A[~test], y[~test], model.penalty == "firth")
                out[count - 1, test] = expit(A[test] @ b)
            else:
                out[count - 1, test] = A[test] @ np.linalg.lstsq(A[~test], y[~test], rcond=None)[0]
    return out
