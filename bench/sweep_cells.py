"""The cells of the sweep: a feature on a shape, as our call, its peer's time and its floor."""

import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import latentcv as lcv
import numpy as np
import peers
from harness import best_time
from ikpls.numpy import PLS
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

COUNT, FOLDS, DRAWS, FEW_DRAWS, BOOTSTRAPS = 10, 10, 99, 3, 20
SHAPES = {"tiny": (30, 40), "square": (700, 700), "wide": (300, 100_000), "tall": (500_000, 100)}
GRID = ["center", "autoscale", "pareto"]
# The largest array, in numbers, that a cell may ask either side for.
LARGEST = 2e8

# A feature is named call/model/scaling/response. A response is "3y" or "3class", say.
FEATURES = [
    *(f"{call}/pls/center/1y" for call in ("fit", "predict", "cv", "loo", "nested", "perm")),
    *(f"{call}/pls/autoscale/2class" for call in ("fit", "predict", "cv", "loo", "nested", "perm")),
    *(f"{call}/pls/center/1y" for call in ("grid", "weights", "pipeline", "tables")),
    *(f"nested/pls/{scaling}/1y" for scaling in ("autoscale", "pareto", "scale", "none")),
    *(f"nested/pls/center/{y}" for y in ("2class", "10class", "100class", "10y", "5000y")),
    *(f"fit/pls/center/{y}" for y in ("100class", "5000y")),
    *(f"predict/pls/center/{y}" for y in ("10class", "5000y")),
    *(
        f"{call}/{model}"
        for call in ("fit", "nested", "perm")
        for model in ("svd/center/10y", "opls/center/1y", "kernel/center/1y", "ncpls/center/2class")
    ),
    *(f"nested/{model}/autoscale/1y" for model in ("opls", "kernel")),
    *(f"{call}/fpca/none/1y" for call in ("fit", "cv", "nested", "perm", "stability")),
]


def random_shapes(count, seed):
    """Rows and columns spread evenly on a log scale, up to 2e7 cells."""
    rng, shapes = np.random.default_rng(seed), {}
    while len(shapes) < count:
        n, p = np.exp(rng.uniform(np.log([30, 12]), np.log([100_000, 50_000]))).astype(int).tolist()
        if n * p <= 2e7:
            shapes[f"{n}x{p}"] = (n, p)
    return shapes


@lru_cache(maxsize=1)
def table(n, p, dtype="float64", order="C"):
    """Noise plus eight factors, and the factors. No temporary is large enough to hide a peak."""
    rng = np.random.default_rng(0)
    factors, loadings = rng.normal(size=(n, 8)), 0.3 * rng.normal(size=(8, p))
    X = np.empty((n, p), dtype, order)
    step = max(1, 100_000 // p)
    for start in range(0, n, step):
        block = factors[start : start + step] @ loadings
        X[start : start + step] = block + rng.normal(size=block.shape)
    return X, factors


@cache
def machine_rates():
    """Operations per second in a large product, and bytes per second read from memory."""
    square, long = np.ones((1000, 1000)), np.ones(30_000_000)
    other = square.copy()
    return (
        2e9 / best_time(lambda: square @ other, 0.3)[0],
        long.nbytes / best_time(lambda: long @ long, 0.3)[0],
    )


@dataclass
class Cell:
    feature: str
    n: int
    p: int
    draws: int = 0

    def __post_init__(self):
        self.call, self.family, self.scaling, response = self.feature.split("/")
        self.draws = self.draws or (DRAWS if self.n * self.p < 1e7 else FEW_DRAWS)
        self.classes = response.endswith("class")
        self.q = int(response.removesuffix("class" if self.classes else "y"))

    @property
    def is_possible(self):
        """Whether its classes have rows enough, and its input and output fit in memory."""
        sizes = [self.n * self.q * COUNT, self.n**2 * 8 * (self.family == "kernel")]
        sizes.append(self.p * self.q * (self.call == "fit"))
        return max(sizes) <= LARGEST and not (self.classes and self.n < 5 * self.q)

    @property
    def n_fits(self):
        nested = FOLDS * (FOLDS + 1)
        counts = {"fit": 1, "predict": 1, "cv": FOLDS, "loo": self.n, "stability": 1 + BOOTSTRAPS}
        counts |= {"perm": nested * (1 + self.draws), "grid": FOLDS * (FOLDS * len(GRID) + 1)}
        return counts.get(self.call, nested)

    def data(self, **layout):
        X, factors = table(self.n, self.p, **layout)
        rng = np.random.default_rng(1)
        columns = 1 if self.classes else self.q
        y = rng.normal(size=(self.n, columns))
        y += factors @ rng.normal(size=(8, columns))
        y = y[:, 0] if columns == 1 else y
        if self.classes:
            y = y.argsort().argsort() * self.q // self.n
        if self.family == "ncpls":
            rows = max(size for size in range(1, int(self.p**0.5) + 1) if self.p % size == 0)
            X = X.reshape(self.n, rows, -1, order="A")
        return X, y

    def weights(self):
        return np.random.default_rng(2).uniform(0.5, 2, self.n) if self.call == "weights" else None

    def model(self):
        name, options = {
            # NIPALS is what ikpls computes; for one response or two classes it equals SIMPLS.
            "pls": ("PLS", {"algorithm": "nipals" if self.q > 1 + self.classes else "simpls"}),
            "svd": ("PLS", {"algorithm": "svd"}),
            "opls": ("OPLS", {"n_orthogonal": 2}),
            "kernel": ("KernelPLS", {}),
            "ncpls": ("NCPLS", {}),
            "fpca": ("FPCA", {}),
        }[self.family]
        estimator = getattr(lcv, name + ("Classifier" if self.classes else "Regressor"))
        model = estimator(COUNT - options.get("n_orthogonal", 0), scaling=self.scaling, **options)
        scaler = StandardScaler(copy=False)  # as the peer has it
        return make_pipeline(scaler, model) if self.call == "pipeline" else model

    def ours(self, X, y, n_threads=1):
        """Our public call, with its set-up done."""
        model, run = self.model(), {"refit": False, "progress": False, "n_threads": n_threads}
        if self.call == "fit":
            return partial(model.fit, X, y)
        if self.call == "predict":
            return partial(model.fit(X, y).predict, X)
        if self.call == "stability":
            return partial(lcv.fpca_stability, lcv.FPCA(COUNT), X, n_bootstrap=BOOTSTRAPS)
        if self.call in ("cv", "loo"):
            folds = FOLDS if self.call == "cv" else "loo"
            return partial(lcv.cross_validate, model, X, y, cv=folds, **run)
        run |= {
            "n_permutations": self.draws if self.call == "perm" else 0,
            "param_grid": {"scaling": GRID} if self.call == "grid" else None,
            "sample_weight": self.weights(),
        }
        nested = partial(lcv.nested_cv, model, X, y, outer=FOLDS, inner=FOLDS, **run)
        if self.call != "tables":
            return nested

        def with_tables():
            result = nested()
            _ = str(result), result.folds, result.metrics, result.predictions
            return result

        return with_tables

    def peer_time(self, X, y, budget):
        """Seconds for the fastest peer, from one fit or one loop of fits; None if it cannot run."""
        if COUNT * self.p * self.q > LARGEST:  # ikpls stores the coefficients of every count.
            return None
        if self.call == "grid":
            loops = [replace(self, feature=f"nested/pls/{scaling}/1y") for scaling in GRID]
            share = self.n_fits / sum(loop.n_fits for loop in loops)
            return share * sum(loop.peer_time(X, y, budget) for loop in loops)
        algorithms = [1, 2] if self.family in ("pls", "opls") and self.n >= self.p else [1]
        if self.family == "pls" and self.call in ("fit", "predict") and not self.classes:
            return min(self.direct_time(X, y, algorithm, budget) for algorithm in algorithms)
        times = [self.refit_time(X, y, algorithm, budget) for algorithm in algorithms]
        plain = self.call in ("cv", "loo", "nested", "perm", "tables") and self.scaling != "pareto"
        if 2 in algorithms and plain and not self.classes:
            times.append(self.fast_time(X, y, budget))
        return min(times)

    def direct_time(self, X, y, algorithm, budget):
        model = PLS(algorithm, **peers.ikpls_options(self.scaling))
        seconds, _ = best_time(lambda: model.fit(X, y, COUNT), budget)
        return (
            seconds if self.call == "fit" else best_time(lambda: model.predict(X, COUNT), budget)[0]
        )

    def refit_time(self, X, y, algorithm, budget):
        if self.call == "predict":
            model = PLS(algorithm, **peers.ikpls_options(self.scaling))
            model.fit(X, peers.targets(y), COUNT)
            return best_time(lambda: model.predict(X, COUNT), budget)[0]
        held = {"fit": 0, "loo": 0, "stability": 0, "cv": 0.1}.get(self.call, 0.18)
        order = np.random.default_rng(0).permutation(self.n)
        test, train = map(np.sort, np.split(order, [max(1, round(held * self.n))]))
        weights = self.weights()
        refit = {
            "svd": peers.pls_svd,
            "kernel": peers.kernel_pls,
            "ncpls": peers.ncpls,
            "fpca": peers.fpca_regression,
        }.get(self.family) or partial(
            peers.pls,
            scaling="autoscale" if self.call == "pipeline" else self.scaling,
            algorithm=algorithm,
            weights=None if weights is None else weights[train],
        )

        def one_fold():
            if self.call == "pipeline" or (self.family, self.scaling) == ("kernel", "autoscale"):
                scaler = StandardScaler(copy=False)
                tables = scaler.fit_transform(X[train]), scaler.transform(X[test])
            else:
                tables = X[train], X[test]
            return refit(tables[0], y[train], tables[1], COUNT)

        return self.n_fits * best_time(one_fold, budget)[0]

    def fast_time(self, X, y, budget):
        """ikpls's fast cross-validation. Its time per fold hardly depends on the other folds."""
        if self.call == "loo":
            rows = folds = min(self.n, 50)
        else:
            rows, folds = self.n if self.call == "cv" else self.n * 9 // 10, FOLDS
        splits = list(KFold(folds, shuffle=True, random_state=0).split(np.arange(rows)))
        seconds, _ = best_time(
            lambda: peers.fast_held_out(X, y, splits, COUNT, self.scaling), budget
        )
        return seconds * self.n_fits / folds

    def floor(self):
        """Seconds to read the data once, or for the fewest operations of any exact route we know.

        Only the products with X or a matrix made from it are counted, at the rate of a large one.
        """
        n, p, fits = self.n, self.p, self.n_fits
        steps = fits * COUNT
        responses = 2 * n * min(n, p) * (self.q - 1)
        if self.call == "predict":
            routes = [2 * n * p * self.q]
        elif self.family == "kernel":
            kernels = 1 if self.scaling == "center" else min(fits, FOLDS * (FOLDS + 1))
            routes = [kernels * n * n * p + steps * 2 * n * n]
        else:
            routes = [steps * 4 * n * p, n * p * p + steps * 2 * p * p + 2 * n * p * steps / FOLDS]
            if self.call == "loo":
                routes[1] = n * p * p + steps * 2 * p * p
            if self.family != "ncpls":
                shares = self.scaling in ("center", "none") and self.call not in (
                    "grid",
                    "pipeline",
                )
                # Draws share each fold's matrix unless stratified folds move with the labels.
                grams = (
                    1
                    if shares
                    else fits / (1 + self.draws * (self.call == "perm" and not self.classes))
                )
                routes.append(grams * n * n * p + steps * 2 * n * n)
        operations, bandwidth = machine_rates()
        return max((min(routes) + responses) / operations, 8 * n * (p + self.q) / bandwidth)


def import_times(budget):
    """Seconds for a new interpreter to import us, and to import scikit-learn's PLS."""
    return [
        best_time(
            partial(subprocess.run, [sys.executable, "-c", f"import {name}"], check=True), budget
        )[0]
        for name in ("latentcv", "sklearn.cross_decomposition")
    ]
