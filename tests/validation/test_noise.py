"""On pure noise every held-out number is at chance, whichever options meet, and all views agree."""

import itertools
import random
import re

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from latentcv import plots
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.model_selection import GroupShuffleSplit, RepeatedKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
N, SETS = 48, 10
OPTIONS = {
    "model": ["PLS", "OPLS", "KernelPLS", "NCPLS", "FPCA"],
    "target": ["one response", "scaled responses", "classes", "balanced classes", "class weights"],
    "weights": ["none", "by response", "some zero", "function"],
    "groups": [False, True],
    "repeats": [1, 2],
    "splitter": ["count", "repeated", "hold-out", "loo"],
    "pipeline": [False, True],
}


def is_possible(case):
    is_plain = case["weights"] == "none" and case["target"] in ("one response", "classes")
    return (case["model"] != "FPCA" or is_plain) and not (
        case["groups"] and case["splitter"] == "repeated"
    )


def covering_cases():
    """Few cases, in which every two values of two options that can meet do meet."""
    cases = [
        dict(zip(OPTIONS, values, strict=True)) for values in itertools.product(*OPTIONS.values())
    ]
    cases = list(filter(is_possible, cases))
    random.Random(0).shuffle(cases)
    pairs = [set(itertools.combinations(case.items(), 2)) for case in cases]
    missing = set().union(*pairs)
    while missing:
        best = max(range(len(cases)), key=lambda place: len(pairs[place] & missing))
        missing -= pairs[best]
        yield cases[best]


def run_on_noise(case, seed):
    """A rare class, weights that follow the response and subjects that stand out invite a leak."""
    rng, is_classes = np.random.default_rng(seed), "class" in case["target"]
    units = np.arange(N) // 2 if case["groups"] else np.arange(N)
    X = rng.normal(size=(N, 120))[units] + 0.3 * rng.normal(size=(N, 120))
    y, settings = rng.normal(size=N)[units], {}
    if is_classes:
        y = (rng.permutation(units.max() + 1) % 4 == 0)[units] * 1
        weights = {"balanced classes": "balanced", "class weights": {1: 6}}.get(case["target"])
        settings = {} if case["model"] == "FPCA" else {"class_weight": weights}
    first = y
    if case["target"] == "scaled responses":
        y, settings = np.c_[y, 1000 * rng.normal(size=N)[units]], {"scale_y": True}
    model = getattr(lcv, case["model"] + ("Classifier" if is_classes else "Regressor"))(
        2, **settings
    )
    if case["pipeline"]:
        select = (
            f_classif if is_classes else lambda X, y: f_regression(X, y.reshape(len(y), -1)[:, 0])
        )
        model = make_pipeline(SelectKBest(select, k=15), model)
    hold_out = GroupShuffleSplit if case["groups"] else ShuffleSplit
    outer = {
        "count": 4,
        "repeated": RepeatedKFold(n_splits=3, n_repeats=2),
        "hold-out": hold_out(6, test_size=0.3),
        "loo": "loo",
    }
    weights = {
        "none": None,
        "by response": np.exp(1.5 * first) / 1000,
        "some zero": np.where(np.arange(N) % 7 == 3, 0, 1 + 3 * (first > 0)),
        "function": lambda rows, _: 1 + 5 * (first[rows] > 0),
    }[case["weights"]]
    if case["weights"] == "some zero" and not is_classes:
        y[weights == 0] = 1e6
    return lcv.nested_cv(
        model,
        X,
        y,
        outer=outer[case["splitter"]],
        inner=2,
        groups=units if case["groups"] else None,
        repeats=case["repeats"],
        sample_weight=weights,
        random_state=seed,
        n_threads=1,
    )


def gains_over_chance(result):
    """Each held-out number, less what guessing gives, so that a positive value claims a signal."""
    sign = 1 if result.settings.greater_is_better else -1
    gains = {"score": sign * (result.score / result.baseline - 1)}
    chance = {"q2y": 0, "pearson_r": 0, "spearman_r": 0, "rpd": 1, "kappa": 0, "lift_accuracy": 1}
    chance |= dict.fromkeys(["auroc", "balanced_accuracy", "macro_recall", "macro_f1"], 0.5)
    summary, each = result.metrics_summary, result.metrics_by_response
    for name in summary.index.intersection(chance):
        gains |= {
            f"{name} {kind}": summary.loc[name, kind] - chance[name]
            for kind in ("median", "y_pred")
        }
    gains |= {f"q2y of {name}": value for name, value in each["q2y"].items()}
    if result.classes is not None:
        gains["by class"] = each["sensitivity"].mean() - 0.5
        gains["confusion"] = np.mean(np.diag(result.confusion) / result.confusion.sum(axis=1)) - 0.5
    return gains


def numbers_in(pattern, text):
    return [float(number) for number in re.findall(pattern + r"\s*(-?\d[\d.]*(?:e[-+]\d+)?)", text)]


def legend(plot, result):
    return " ".join(
        text.get_text() for text in plot(result, ax=Figure().add_subplot()).get_legend().get_texts()
    )


def check_that_the_views_agree(result):
    summary, paragraph, table = str(result), result.report(), result.metrics_summary
    assert table.loc[result.metric, "median"] == pytest.approx(result.score)
    for name in table.index:
        for printed in numbers_in(rf"\n  {name}  ", summary):
            assert printed == pytest.approx(table.loc[name, "median"], rel=1e-3)
    for text, pattern in (
        (summary, rf"\n  {result.metric}  "),
        (paragraph, r"The held-out [\w ]+? was"),
    ):
        assert numbers_in(pattern, text)[0] == pytest.approx(result.score, rel=1e-3)
        assert numbers_in("baseline", text)[0] == pytest.approx(result.baseline, rel=1e-3)
    assert numbers_in("overall", legend(plots.fold_scores, result)) == pytest.approx(
        [result.score], rel=1e-2
    )
    assert all(note in paragraph for note in result.notes if not note.startswith("Degenerate"))
    if result.classes is None:
        if result.y_true.ndim == 1:
            shown = numbers_in("RMSE", legend(plots.predicted_observed, result))
            assert shown == pytest.approx([table.loc["rmse", "y_pred"]], rel=1e-2)
        return
    roc = legend(plots.roc, result)
    assert numbers_in("AUC(?: of mean scores)?", roc) == pytest.approx(
        [table.loc["auroc", "y_pred"]], abs=1e-3
    )
    if result.settings.repeats > 1:
        assert numbers_in("median", roc) == pytest.approx([table.loc["auroc", "median"]], abs=1e-3)
    counts = result.confusion.to_numpy()
    assert np.trace(counts) / counts.sum() == pytest.approx(table.loc["accuracy", "y_pred"])
    cells = plots.confusion(result, ax=Figure().add_subplot()).texts
    assert_allclose([int(cell.get_text()) for cell in cells], counts.ravel())


@pytest.mark.parametrize(
    "case", list(covering_cases()), ids=lambda case: "-".join(map(str, case.values()))
)
def test_noise_is_at_chance_and_every_view_says_the_same(case):
    sets = SETS // 2 if case["pipeline"] and case["splitter"] == "loo" else SETS
    results = [run_on_noise(case, seed) for seed in range(sets)]
    gains = pd.DataFrame(map(gains_over_chance, results)).dropna(axis=1, how="all")
    # One-sided, since a model of noise predicts worse than the mean does. Four standard errors
    # allow for the hundreds of numbers that this file looks at.
    excess = gains.mean() - 4 * gains.sem()
    assert excess.max() < 0.01, excess[excess > 0]
    assert gains.filter(like="auroc").mean().abs().le(0.2).all()
    check_that_the_views_agree(results[0])
