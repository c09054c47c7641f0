"""The calls of a whole study for the sweep, each with something to hold its time against.

A step alone stands beside NumPy, SciPy or scikit-learn. A run stands beside the plain run of the
same model family, and whatever follows a run stands beside that run.
"""

import io
import tempfile
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import latentcv as lcv
import numpy as np
import pandas as pd
from latentcv import preprocessing as steps
from matplotlib.figure import Figure
from scipy import signal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from study_jobs import sorted_medians
from sweep_cells import table

SHAPES = {"small": (48, 120), "omics": (150, 8000), "long": (30_000, 150), "broad": (90, 120_000)}
COUNT, DRAWS = 6, 19
RUN = {"n_threads": 1, "progress": False}
FOLDER = tempfile.TemporaryDirectory()


@dataclass
class Study:
    """The tables of one shape, as arrays or as frames."""

    n: int
    p: int
    frames: bool

    def given(self, X):
        return pd.DataFrame(X, columns=1000.0 + 2 * np.arange(self.p)) if self.frames else X

    @cached_property
    def positive(self):
        return np.exp(0.3 * table(self.n, self.p)[0] + np.linspace(3, 6, self.p))

    @cached_property
    def gapped(self):
        return np.where(
            np.random.default_rng(3).random((self.n, self.p)) < 0.05, np.nan, self.positive
        )

    @cached_property
    def X(self):
        return self.given(self.positive)

    @cached_property
    def y(self):
        y = table(self.n, self.p)[1][:, :3].sum(axis=1) + np.random.default_rng(1).normal(
            size=self.n
        )
        return pd.Series(y, name="yield") if self.frames else y

    @cached_property
    def labels(self):
        labels = np.where(self.y > np.quantile(self.y, 0.6), "case", "control")
        return pd.Series(labels, name="status") if self.frames else labels

    @cached_property
    def curves(self):
        """Smooth curves, a third of which end early."""
        rng, time = np.random.default_rng(4), np.linspace(0, 1, self.p)
        waves = np.cos(np.pi * np.outer(np.arange(8), time)) / np.arange(1, 9)[:, None]
        X = table(self.n, self.p)[1] @ waves + 0.2 * rng.normal(size=(self.n, self.p))
        X[time > rng.uniform(0.5, 2, (self.n, 1))] = np.nan
        return X

    def nested(self, model, X=None, **options):
        y = self.labels if "Classifier" in repr(model) else self.y
        return partial(lcv.nested_cv, model, self.X if X is None else X, y, **RUN, **options)


def classifier(**options):
    return lcv.PLSClassifier(COUNT, scaling="autoscale", **options)


def snv(X):
    return (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)


def msc(X):
    reference = X.mean(axis=0)
    centred = reference - reference.mean()
    slopes = X @ centred / (centred @ centred)
    return (X - X.mean(axis=1, keepdims=True)) / slopes[:, None] + reference.mean()


def detrend(X):
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, X.shape[1]), 3))[0]
    return X - X @ basis @ basis.T


def pqn(X):
    return X / sorted_medians(X / sorted_medians(X, axis=0), axis=1)[:, None]


def top_variances(X):
    return X[:, np.sort(np.argsort(-np.nanvar(X, axis=0))[:50])]


# Each step, its peer, and whether its table has gaps.
STEPS = {
    "snv": (steps.SNV(), snv, False),
    "msc": (steps.MSC(), msc, False),
    "savgol": (steps.SavitzkyGolay(11, 2, 1), lambda X: signal.savgol_filter(X, 11, 2, 1), False),
    "detrend": (steps.Detrend(), detrend, False),
    "ranges": (steps.Ranges([(0, 1e9)]), lambda X: X[:, np.arange(X.shape[1]) >= 0], False),
    "log": (steps.Log(), np.log10, False),
    "sum": (steps.Normalize("sum"), lambda X: X / X.sum(axis=1, keepdims=True), False),
    "pqn": (steps.Normalize(), pqn, False),
    "filter": (steps.Filter(top=50), top_variances, False),
    "half-min": (steps.Impute(), lambda X: np.where(np.isnan(X), np.nanmin(X, 0) / 2, X), True),
    "median": (steps.Impute("median"), SimpleImputer(strategy="median").fit_transform, True),
    "row-wise": (steps.RowWise(Normalizer()), Normalizer().fit_transform, False),
}


def step_alone(step, peer, gaps, study):
    X = study.gapped if gaps else study.positive
    return partial(step.fit_transform, study.given(X)), "its peer", partial(peer, X)


def step_in_pipeline(step, _, gaps, study):
    X = study.given(study.gapped) if gaps else study.X
    run = study.nested(make_pipeline(step, classifier()), X)
    return run, "no step", study.nested(classifier())


def halves(study):
    return np.arange(study.p) * 2 // study.p


def pairs(study):
    return np.arange(study.n) // 2


SIZES = {"param_grid": {"n_variables": [5, 20, 80]}}
# Each gives a model and the options of its run.
VARIANTS = {
    "sparse": lambda s: (lcv.SparsePLSClassifier(COUNT, scaling="autoscale"), SIZES),
    "eliminate": lambda s: (
        lcv.SparsePLSClassifier(COUNT, scaling="autoscale", method="eliminate"),
        SIZES,
    ),
    "blocks": lambda s: (
        lcv.MultiblockPLSClassifier(COUNT, scaling="autoscale", blocks=halves(s)),
        {},
    ),
    "multilevel": lambda s: (classifier(multilevel=True), {"groups": pairs(s)}),
    "calibrated": lambda s: (classifier(decision="calibrated"), {}),
    "balanced": lambda s: (classifier(class_weight="balanced"), {}),
    "weights": lambda s: (classifier(), {"sample_weight": np.linspace(0.5, 2, s.n)}),
    "groups": lambda s: (classifier(), {"groups": pairs(s)}),
    "auroc": lambda s: (classifier(), {"metric": "auroc"}),
}


def variant(build, draws, study):
    model, options = build(study)
    run = study.nested(model, n_permutations=draws, **options)
    return run, "plain PLS-DA", study.nested(classifier(), n_permutations=draws)


def within_sites(study):
    run = partial(study.nested, classifier(), n_permutations=DRAWS)
    return run(permute_within=np.arange(study.n) % 3), "plain PLS-DA", run()


def randomization(study):
    run = partial(study.nested, lcv.PLSRegressor(COUNT))
    return run(rule="randomization"), "the default rule", run()


def smoothed(use, study):
    calls = [
        use(study, lcv.FPCARegressor(COUNT, smooth=smooth), study.given(X))
        for smooth, X in ((True, study.curves), (False, np.nan_to_num(study.curves)))
    ]
    return calls[0], "complete curves", calls[1]


def long_table(study):
    curve, time = np.nonzero(~np.isnan(study.curves))
    rows = pd.DataFrame({"curve": curve, "time": time, "value": study.curves[curve, time]})
    ours = partial(lcv.to_curves, rows, curve="curve", time="time", values="value")
    return ours, "its peer", partial(rows.pivot, index="curve", columns="time", values="value")


def draw(plot, result):
    figure = Figure(layout="constrained")
    plot(result, ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def saved(result):
    path = Path(FOLDER.name, "result.lcv")
    result.save(path)
    return path


RUNS = {
    "regression": lambda s: s.nested(lcv.PLSRegressor(COUNT), n_permutations=DRAWS),
    "pipeline": lambda s: s.nested(
        make_pipeline(steps.Normalize(), steps.Impute(), steps.Log(), classifier()),
        s.given(s.gapped),
    ),
    "sparse": lambda s: s.nested(lcv.SparsePLSClassifier(3, scaling="autoscale"), **SIZES),
}
# Each takes a study and a result.
USES = {
    "print": lambda _, result: str(result),
    "tables": lambda _, result: (result.folds, result.metrics_summary, result.predictions),
    "interval": lambda _, result: result.interval(),
    "compare": lambda _, result: lcv.compare(result, result),
    "predict": lambda study, result: result.predict(study.X),
    "outliers": lambda _, result: result.outliers(),
    "importance": lambda _, result: result.importance(),
    "scores": lambda _, result: result.held_out_scores(),
    "report": lambda _, result: result.report(),
    "plot": lambda _, result: result.plot().savefig(io.BytesIO(), format="png"),
    "html": lambda _, result: result.to_html(Path(FOLDER.name, "result.html")),
    "save": lambda _, result: saved(result),
    **{
        name: lambda _, result, name=name: draw(getattr(lcv.plots, name), result)
        for name in ("vip", "coefficients", "loadings", "distances")
    },
}


def after_run(kind, use, study):
    run = RUNS[kind](study)
    return partial(use, study, run()), "the run", run


def loading(kind, study):
    run = RUNS[kind](study)
    return partial(lcv.load, saved(run())), "the run", run


# Each takes a study, and gives our call, the name of what it stands beside, and that call.
CALLS = {
    **{f"step/{name}": partial(step_alone, *parts) for name, parts in STEPS.items()},
    **{f"pipeline/{name}": partial(step_in_pipeline, *parts) for name, parts in STEPS.items()},
    **{f"nested/{name}": partial(variant, build, 0) for name, build in VARIANTS.items()},
    "nested/randomization": randomization,
    **{f"perm/{name}": partial(variant, build, DRAWS) for name, build in VARIANTS.items()},
    "perm/within": within_sites,
    "gaps/to_curves": long_table,
    "gaps/fit": partial(smoothed, lambda study, model, X: partial(model.fit, X, study.y)),
    "gaps/predict": partial(
        smoothed, lambda study, model, X: partial(model.fit(X, study.y).predict, X)
    ),
    "gaps/nested": partial(smoothed, Study.nested),
}
for kind in RUNS:
    CALLS |= {f"{name}/{kind}": partial(after_run, kind, use) for name, use in USES.items()}
    CALLS[f"load/{kind}"] = partial(loading, kind)
