"""The speed targets of the PLS families and N-CPLS."""

from functools import cache, partial

import latentcv as lcv
import numpy as np
import peers
from harness import Case, job, relative_difference
from ikpls.numpy import PLS
from latentcv.datasets import make_multiway, make_spectra

COUNT = 10
RUN = {"refit": False, "n_threads": 1, "progress": False}


def table(settings, n, p, classes=False):
    """X with a response that it predicts well, but not perfectly."""
    n, p = settings.shape(n, p)
    if settings.data == "spectra":
        data = make_spectra(n, p, n_sources=8, noise=0.5, y_noise=0.3)
        X, y = data.X, data.y
    else:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, p))
        y = X[:, :10].sum(axis=1) + rng.normal(size=n)
    return X, (y > np.median(y)).astype(int) if classes else y


def size(X):
    return " x ".join(map(str, X.shape))


def folds_of(result):
    return [
        (train, test, list(inner.splits))
        for (train, test), inner in zip(result.splits, result.inner, strict=True)
    ]


def nested_case(title, model, X, y, peer, peer_name, *, draws=0, same_model=True, **options):
    """`peer` is a function of (X, y, folds), and gets our folds without paying for them."""
    options = {"outer": 10, "inner": 10, "n_permutations": draws, **RUN, **options}
    folds = []

    def run_peer(result):
        if not folds:
            folds.extend(folds_of(result))
        return peer(X, y, folds)

    def difference(result, predictions):
        return relative_difference(result.y_pred, predictions)

    return Case(
        f"{size(X)}, {title}" + (f", {draws} permutations" if draws else ""),
        ours=lambda: lcv.nested_cv(model, X, y, **options),
        peer=run_peer,
        peer_name=peer_name,
        difference=difference if same_model else None,
        peer_runs=1 + draws,
    )


def pls_loop(scaling="center", **selection):
    return partial(peers.nested, partial(peers.pls, scaling=scaling), count=COUNT, **selection)


def wide(settings, scaling, classes, permute=False, **options):
    X, y = table(settings, 200, 5000, classes)
    model = (lcv.PLSClassifier if classes else lcv.PLSRegressor)(COUNT, scaling=scaling)
    words = ["centred" if scaling == "center" else "autoscaled"]
    words += ["two-class LDA" if classes else "regression"]
    words += [f"{name}={value}" for name, value in options.items()]
    draws = (settings.draws or 999) if permute else 0
    peer = pls_loop(scaling)
    return nested_case(", ".join(words), model, X, y, peer, "ikpls", draws=draws, **options)


@job("tall", target=10)
def tall(settings):
    X, y = table(settings, 20000, 200)
    peer = partial(peers.fast_nested, count=COUNT)
    return nested_case("centred, regression", lcv.PLSRegressor(COUNT), X, y, peer, "ikpls fast CV")


job("wide", 40)(partial(wide, scaling="center", classes=False))
job("wide-auto", 7)(partial(wide, scaling="autoscale", classes=True))
permuted = partial(wide, permute=True)
job("perm", 300)(partial(permuted, scaling="center", classes=False))
job("perm-lda", 150)(partial(permuted, scaling="center", classes=True))
job("perm-auto", 7)(partial(permuted, scaling="autoscale", classes=True))
job("perm-auto-fixed", 200)(partial(permuted, scaling="autoscale", classes=True, stratify=False))


def kernel(settings, algorithm):
    X, y = table(settings, 500, 100)
    return nested_case(
        f"rbf kernel, {algorithm}",
        lcv.KernelPLSRegressor(COUNT, algorithm=algorithm),
        X,
        y,
        partial(peers.nested, peers.kernel_pls, count=COUNT),
        "scikit-learn + ikpls",
        # ikpls on a kernel's columns is the direct model.
        same_model=algorithm == "direct",
    )


job("kernel", 15)(partial(kernel, algorithm="nipals"))
job("kernel-direct", 15)(partial(kernel, algorithm="direct"))


@job("opls", target=25)
def opls(settings):
    X, y = table(settings, 200, 5000)
    grid = {"n_orthogonal": list(range(1, COUNT))}
    # With one response, k orthogonal components predict as PLS with k + 1 components.
    peer = pls_loop(smallest=2)
    title = "OPLS with 1 to 9 orthogonal components"
    return nested_case(title, lcv.OPLSRegressor(1), X, y, peer, "ikpls", param_grid=grid)


def ncpls(settings, permute):
    n, *shape = settings.shape(120, 40, 30)
    data = make_multiway((n - n // 3, n // 3), shape)
    return nested_case(
        "N-CPLS, two classes, 8 x 7 folds",
        lcv.NCPLSClassifier(5),
        data.X,
        data.labels,
        partial(peers.nested, peers.ncpls, count=5, balanced=True),
        "NumPy refit",
        draws=(settings.draws or 199) if permute else 0,
        outer=8,
        inner=7,
    )


job("ncpls", 15)(partial(ncpls, permute=False))
job("ncpls-perm", 15)(partial(ncpls, permute=True))


def fit(settings, n, p):
    X, y = table(settings, n, p)
    return Case(
        f"{size(X)}, one centred fit",
        ours=lambda: lcv.PLSRegressor(COUNT).fit(X, y),
        # ikpls must copy here, or it would overwrite the caller's X. Its algorithm 2, which forms
        # X'X, is the faster one for tall X.
        peer=lambda _: PLS(2 if n > p else 1, **peers.ikpls_options("center")).fit(X, y, COUNT),
        peer_name="ikpls",
        difference=lambda ours, peer: relative_difference(ours.predict(X), peer.predict(X, COUNT)),
    )


job("fit-wide", 1.5)(partial(fit, n=200, p=5000))
job("fit-tall", 1.5)(partial(fit, n=20000, p=200))

cached_table = cache(table)


def against_default(settings, classes, **option):
    """No metric or rule may make a permutation test over twice as slow as the default."""
    X, y = cached_table(settings, 200, 5000, classes)
    model = (lcv.PLSClassifier if classes else lcv.PLSRegressor)(COUNT)
    draws = settings.draws or 199
    run = partial(lcv.nested_cv, model, X, y, outer=10, inner=10, n_permutations=draws, **RUN)
    [(name, value)] = option.items()
    title = f"{size(X)}, {'LDA' if classes else 'regression'}, {draws} permutations, {name}={value}"
    return Case(title, lambda: run(**option), lambda _: run(), "our default", difference=None)


METRICS = {
    "reg": "mae mape rpd pearson_r spearman_r q2y r2y",
    "lda": "balanced_accuracy lift_accuracy macro_precision macro_recall macro_f1 kappa auroc "
    "q2y r2y",
}
for task, metrics in METRICS.items():
    options = [("metric", metric) for metric in metrics.split()]
    for name, value in [*options, ("rule", "one_se"), ("rule", "median"), ("aggregate", "mean")]:
        build = partial(against_default, classes=task == "lda", **{name: value})
        job(f"option-{task}-{value}", target=0.5)(build)
