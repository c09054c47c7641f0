"""Plots draw the right numbers, label them, and keep texts apart and plain."""

import itertools
import runpy
import subprocess
import sys
from pathlib import Path

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from latentcv import plots
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import auc, confusion_matrix, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning", "error:.*layout")
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(48, 12))).add_prefix("peak")
y = (X["peak0"] - X["peak1"]).to_numpy() + rng.normal(size=48)
labels = np.where(y > 0, "case", "control")
rows = np.arange(48)
cube = X.to_numpy().reshape(48, 4, 3)
AXES = [("time", [1, 2, 4, 8], "s"), ("dye", ["red", "green", "blue"])]
curves = lcv.datasets.make_trajectories(8, 4, 30, 2, uneven=True)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def classes():
    return lcv.nested_cv(lcv.PLSClassifier(3), X, labels, n_permutations=49)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def odd_names():
    names = np.array(["_first", "$\\x{$", "<script> " + "long name " * 20])
    frame = X.add_prefix("$\\x{$ " + "long " * 20).add_prefix("$\\x{$ sample " * 5, axis=0)
    grid = {"scaling": ["center", "pareto", "autoscale"], "decision": ["lda", "argmax"]}
    return lcv.nested_cv(lcv.PLSClassifier(2), frame, names[rows % 3], param_grid=grid)


def long_recipes(**options):
    def function(X):
        return X

    function.__name__ = "$\\x{$ " + "long name " * 9
    model = make_pipeline(RobustScaler(), SelectKBest(), lcv.PLSClassifier(2))
    grid = {
        "robustscaler": [RobustScaler(), FunctionTransformer(function)],
        "selectkbest__k": range(3, 10),
    }
    return lcv.nested_cv(model, X, labels, param_grid=grid, outer=2, inner=2, **options)


CASES = {
    "long recipes": long_recipes,
    "recipes of one count, no refit": lambda: long_recipes(components=[2], refit=False),
    "odd names": odd_names,
    "one component, partial folds": lambda: lcv.nested_cv(
        lcv.PLSClassifier(1), X, labels, outer=[(rows[1:], rows[:1])]
    ),
    "100 classes": lambda: lcv.cross_validate(
        lcv.PLSClassifier(2), rng.normal(size=(200, 5)), np.arange(200) % 100, cv=2
    ),
    "a class of one": lambda: lcv.nested_cv(
        lcv.PLSClassifier(2), X, np.minimum(rows, 1 + rows % 2)
    ),
    "calibrated, within strata": lambda: lcv.nested_cv(
        lcv.PLSClassifier(2, decision="calibrated"),
        X,
        labels,
        n_permutations=9,
        permute_within=pd.Series(rows % 2, name="$\\x{$ " * 20),
    ),
    "a spectrum in tiny units": lambda: lcv.nested_cv(
        lcv.PLSRegressor(2), pd.DataFrame(1e-9 * np.tile(X, 3)).add_suffix(" $\\x{$"), 1e-7 * y
    ),
    "many responses": lambda: lcv.nested_cv(lcv.PLSRegressor(), X, rng.normal(size=(48, 300))),
    "leave one out, no refit": lambda: lcv.nested_cv(
        lcv.OPLSRegressor(), X, y, outer="loo", refit=False, param_grid={"n_orthogonal": [0, 1]}
    ),
    "constant y": lambda: lcv.cross_validate(lcv.PLSRegressor(), X, 0 * y, metric="q2y"),
    "kernel": lambda: lcv.cross_validate(lcv.KernelPLSRegressor(), X, y),
    "multiway": lambda: lcv.nested_cv(lcv.NCPLSRegressor(axes=AXES), cube, y, n_permutations=1),
    "failed candidates": lambda: lcv.cross_validate(
        lcv.FPCAClassifier(20), curves.X, curves.labels
    ),
    "reconstruction": lambda: lcv.nested_cv(lcv.FPCA(3), curves.X),
    "FPCA fit": lambda: lcv.FPCARegressor(1).fit(curves.X, curves.y),
    "stability": lambda: lcv.fpca_stability(lcv.FPCA(2), curves.X, n_bootstrap=9),
}


@pytest.mark.parametrize("case", CASES)
def test_every_panel_is_labelled_and_no_texts_collide(case):
    figure = CASES[case]().plot()
    figure.draw_without_rendering()
    boxes = []
    for ax in figure.axes:
        if ax.get_label() == "<colorbar>":
            continue
        assert ax.get_title("left") and ax.get_xlabel() and ax.get_ylabel()
        texts = [ax.xaxis.label, ax.yaxis.label, ax._left_title, *ax.texts]
        texts += [ax.yaxis.offsetText] if ax.yaxis.offsetText.get_text() else []
        texts += ax.get_legend().get_texts() if ax.get_legend() else []
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            texts += [t.label1 for t in axis.get_major_ticks() if low <= t.get_loc() <= high]
        boxes += [(text.get_text(), Text.get_window_extent(text)) for text in texts]
    assert boxes
    pairs = itertools.combinations(boxes, 2)
    assert [(a, b) for (a, one), (b, other) in pairs if one.overlaps(other)] == []
    page = figure.bbox.padded(1)
    assert [text for text, box in boxes if page.count_contains(box.corners()) < 4] == []


def test_labels_reach_the_legend_as_they_are():
    assert legend(plots.scores(odd_names()))[:3:2] == ["$\\x{$", "_first"]


def test_a_given_axes_is_used_and_returned(classes):
    ax = plt.subplots()[1]
    assert plots.vip(classes, ax=ax) is ax
    assert len(plt.get_fignums()) == 1
    with pytest.raises(TypeError, match="one matplotlib Axes"):
        plots.vip(classes, ax=plt.subplots(2)[1])


@pytest.mark.parametrize(("metric", "sign"), [("rmse", 1), ("q2y", -1)])
def test_the_selection_curve_shows_scores_errors_choice_and_limit(metric, sign):
    result = lcv.cross_validate(lcv.PLSRegressor(5), X, y, metric=metric, rule="one_se")
    ax, curve = plots.selection_curve(result), result.curve
    line, _, (bars,) = ax.containers[0]
    assert_allclose(line.get_xydata(), curve[["n_components", "pooled"]].to_numpy())
    assert_allclose(np.ptp(np.array(bars.get_segments())[..., 1], axis=1), 2 * curve["se"])
    assert_allclose(ax.collections[-1].get_offsets(), [[result.n_components, result.score]])
    best = curve.loc[(sign * curve["pooled"]).idxmin()]
    (limit,) = [line for line in ax.lines if line.get_linestyle() == "--"]
    assert_allclose(limit.get_ydata(), best["pooled"] + sign * best["se"])


def test_folds_and_null_scores_are_all_drawn(classes):
    points = plots.fold_scores(classes).collections[0].get_offsets()
    assert_allclose(points, np.c_[1:6, classes.folds["score"]])
    assert sum(bar.get_height() for bar in plots.chosen_counts(classes).patches) == 5
    ax = plots.null_histogram(classes)
    assert sum(bar.get_height() for bar in ax.patches) == 49
    assert ax.lines[0].get_xdata()[0] == classes.score < ax.get_xlim()[1]


@pytest.mark.parametrize("positive", ["case", "control"])
def test_roc_takes_either_class(classes, positive):
    margin = classes.y_score[:, int(positive == "control")].copy()
    for train, test in classes.splits:
        margin[test] -= np.mean(labels[train] == positive)
    ax = plots.roc(classes, positive)
    assert legend(ax) == [
        f"positive: {positive}, AUC {roc_auc_score(labels == positive, margin):.3f}"
    ]
    first_miss = margin[labels != positive].max()
    false, true = ax.lines[0].get_data()
    assert_allclose(true[false == 0].max(), np.mean(margin[labels == positive] > first_miss))


@pytest.mark.parametrize("decision", ["lda", "calibrated"])
def test_the_areas_of_several_classes_average_to_auroc(decision):
    three = np.array(["a", "b", "c"])[rows % 3]
    result = lcv.nested_cv(
        lcv.PLSClassifier(2, decision=decision), X + np.eye(3, 12)[rows % 3], three
    )
    ax = plots.roc(result)
    areas = [auc(*line.get_data()) for line in ax.lines[:3]]
    assert_allclose(np.mean(areas), result.metrics["auroc"][0])
    assert legend(ax)[1::2] == [f"b ({areas[1]:.3f})", f"mean AUC {np.mean(areas):.3f}"]


def test_confusion_and_predictions_use_the_chosen_candidate_and_tested_rows():
    cv = [(rows[20:], rows[:20])]
    result = lcv.cross_validate(lcv.PLSClassifier(3), X, labels, cv=cv)
    expected = confusion_matrix(labels[:20], result.y_pred[result.choice.index, :20].data)
    assert [int(text.get_text()) for text in plots.confusion(result).texts] == list(expected.flat)
    result = lcv.cross_validate(lcv.PLSRegressor(3), X, pd.DataFrame({"a": -y, "b": y}), cv=cv)
    points = plots.predicted_observed(result, "b").collections[0].get_offsets()
    assert_allclose(points, np.c_[y[:20], result.y_pred[result.choice.index, :20, 1]])


def test_variables_are_ranked_under_their_names_after_a_selecting_step():
    model = make_pipeline(SelectKBest(k=4), lcv.PLSClassifier()).fit(X, labels)
    vip = pd.Series(model[-1].vip_, model[0].get_feature_names_out()).nlargest(3)
    ax = plots.vip(model, top=3)
    assert [text.get_text() for text in ax.get_yticklabels()] == list(vip.index)
    assert_allclose([bar.get_width() for bar in ax.patches], vip)
    widths = [bar.get_width() for bar in plots.coefficients(model, "case").patches]
    kept = X[model[0].get_feature_names_out()]
    scaled = lcv.PLSRegressor().fit(kept, 1.0 * (labels == "case")).coef_ * kept.std()
    assert_allclose(widths, scaled.sort_values(key=abs, ascending=False))


def test_a_spectrum_is_drawn_along_its_wavelengths():
    data = lcv.datasets.make_spectra(30, 40, n_responses=2)
    result = lcv.nested_cv(
        lcv.PLSRegressor(), pd.DataFrame(data.X, columns=data.wavelengths), data.y
    )
    expected = np.c_[data.wavelengths, result.importance()["coefficient_1"]]
    assert_allclose(plots.coefficients(result, 1).lines[0].get_xydata(), expected)


def test_the_s_plot_shows_covariance_and_correlation():
    model = lcv.OPLSClassifier(scaling="pareto").fit(X, labels)
    score = pd.Series(model.x_scores_[:, 0])
    score *= np.sign(np.corrcoef(score, labels == "control")[0, 1])
    expected = np.c_[(X / X.std() ** 0.5).apply(score.cov), X.corrwith(score)]
    assert_allclose(plots.s_plot(model, X).collections[0].get_offsets(), expected)


def test_the_score_plot_takes_an_order_colours_and_markers():
    three = np.array(["low", "mid", "high"])[rows % 3]
    model = lcv.PLSClassifier().fit(X, three)
    ax = plots.scores(model, three, order=["mid", "low"], colors={"low": "red"}, markers=["x", "^"])
    assert legend(ax) == ["mid", "low", "1 more", "95% Hotelling's T²"]
    assert_allclose(ax.collections[1].get_offsets(), model.x_scores_[three == "low"])
    assert tuple(ax.collections[1].get_facecolor()[0, :3]) == (1, 0, 0)
    assert len(ax.collections[1].get_paths()[0]) == 4  # a closed triangle
    assert legend(plots.scores(model, pd.Categorical(three, ["low", "mid", "high"])))[:3] == [
        "low",
        "mid",
        "high",
    ]
    with pytest.raises(ValueError, match="order='top'"):
        plots.scores(model, three, order=["top"])


def test_coefficient_bars_rank_by_effect_and_not_by_units():
    faint = X.assign(peak5=X["peak5"] / 1e4)
    result = lcv.nested_cv(lcv.PLSRegressor(3, scaling="autoscale"), faint, y)
    assert result.importance()["coefficient"].abs().idxmax() == "peak5"
    assert {text.get_text() for text in plots.coefficients(result, top=2).get_yticklabels()} == {
        "peak0",
        "peak1",
    }


def test_a_far_new_sample_is_named(classes):
    new = X[:2].mul([0, 50], axis=0).set_axis(["usual", "far"])
    ax, found = plots.distances(classes, new), classes.model.distances(new)
    assert [(text.get_text(), text.xy) for text in ax.texts] == [("far", (found.q[1], found.t2[1]))]


def test_multiway_plots_follow_the_axes():
    model = lcv.NCPLSClassifier(2, axes=AXES).fit(cube, rows % 3)
    ax = plots.mode_weights(model, "time")
    assert ax.get_xlabel() == "time (s)"
    assert_allclose(ax.lines[1].get_xydata(), np.c_[AXES[0][1], model.mode_weights_[0][:, 1]])
    ax = plots.coefficient_surface(model, 2, against=0, cumulative=False)
    added = model.coef_ - model.coefficients(1)[0]
    assert_allclose(ax.collections[0].get_array(), (added[2] - added[0]).T)
    assert [text.get_text() for text in ax.get_yticklabels()] == AXES[1][1]
    outer = np.outer(*(weights[:, 1] for weights in model.mode_weights_))
    assert_allclose(plots.weight_surface(model, 1).collections[0].get_array(), outer.T)


def test_functional_plots_show_the_fit():
    model = lcv.FPCARegressor(3, grid=curves.grid).fit(curves.X, curves.y)
    above = model.mean_ + 2 * model.explained_variance_[1] ** 0.5 * model.components_[1]
    line = plots.modes_of_variation(model, 1, channel=1).lines[1]
    assert_allclose(line.get_xydata(), np.c_[curves.grid, above[:, 1]])
    lines = plots.coefficient_function(model).lines[:2]
    assert_array_equal([line.get_ydata() for line in lines], model.coef_function_.T)
    heights = [bar.get_height() for bar in plots.explained_variance(model).patches]
    assert_allclose(heights, 100 * model.explained_variance_ratio_)
    errors = plots.reconstruction_error(model).lines[0].get_ydata()
    assert_array_equal(errors, model.reconstruction_error_)


def test_a_plot_that_does_not_apply_says_why_and_opens_no_figure(classes):
    bare = lcv.nested_cv(lcv.KernelPLSRegressor(1), X, y, refit=False)
    for draw, reason in [
        (lambda: plots.null_histogram(bare), "n_permutations"),
        (lambda: plots.selection_curve(bare), "one candidate"),
        (lambda: plots.scores(bare), "refit=True"),
        (lambda: plots.vip(bare), "no importance"),
        (lambda: plots.confusion(bare), "needs a classifier"),
        (lambda: plots.predicted_observed(classes), "needs a regressor"),
        (lambda: plots.roc(classes, "other"), "'case', 'control'"),
        (lambda: plots.roc(classes.inner[0]), "no predictions"),
        (lambda: plots.roc(classes.model), "needs a result"),
        (lambda: plots.scores(classes, y[:5]), "48 samples"),
        (lambda: plots.scores(classes, components=(0, 9)), "at most"),
        (lambda: plots.scores(classes, ellipses="class"), "ellipses='class'"),
        (lambda: plots.scores(classes, confidence=95), "between 0 and 1"),
        (lambda: plots.scores(classes, callouts=-1), "callouts"),
        (lambda: plots.held_out_scores(bare, ellipses="classes"), "needs classes"),
        (lambda: plots.held_out_scores(classes.model), "nested_cv"),
        (lambda: plots.residuals(classes), "needs a regressor"),
        (lambda: plots.residuals(bare, against="time"), "against"),
        (lambda: plots.reliability(classes), "decision='calibrated'"),
        (lambda: plots.permutation_r2_q2(bare), "n_permutations"),
        (lambda: plots.comparison(classes), "compare"),
        (lambda: plots.loadings(classes, []), "empty"),
        (lambda: plots.vip(classes, axis=("Mass", [1, 2])), "each of the 12 variables"),
        (lambda: plots.vip(classes, axis="Mass", top=3), "only one"),
        (lambda: plots.mode_weights(classes), "N-CPLS"),
        (lambda: plots.weight_surface(classes), "two modes"),
        (lambda: plots.explained_variance(classes), "FPCA"),
    ]:
        with pytest.raises((ValueError, TypeError), match=reason):
            draw()
    assert not plt.get_fignums()


def test_matplotlib_is_optional_and_its_absence_names_the_extra():
    script = """
import sys, numpy as np, latentcv as lcv
assert "matplotlib" not in sys.modules
sys.modules["matplotlib"] = None
result = lcv.cross_validate(lcv.PLSRegressor(1), np.eye(6), np.arange(6))
assert result._repr_html_()
result.plot()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "latentcv[plot]" in run.stderr.splitlines()[-1]


def test_responses_that_share_a_name_each_get_their_own_panel():
    Y = pd.DataFrame(np.column_stack([y, -y]), columns=["fat", "fat"])
    figure = lcv.cross_validate(lcv.PLSRegressor(2), X, Y).plot()
    panels = [ax for ax in figure.axes if ax.get_xlabel() == "Observed fat"]
    assert_allclose([ax.collections[0].get_offsets()[:, 0] for ax in panels], Y.T)


def test_the_multiway_example_finds_and_marks_its_planted_label(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["multiway.py", str(tmp_path)])
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "multiway.py"))
    assert names["regression"].permutation.p_value == 0.01
    assert names["discrimination"].permutation.p_value == 0.01
    assert names["suspects"].loc[names["planted"], "rate"] == 1
    texts = [text.get_text() for text in names["panels"][1, 2].texts]
    assert f"{names['planted']} → cultivated" in texts
    assert (tmp_path / "multiway.png").stat().st_size


@pytest.mark.parametrize(
    ("factor", "power"), [(1, ""), (1e-7, "10^{-7}"), (1e9, "10^{9}")], ids=["1", "small", "large"]
)
def test_ticks_are_plain_numbers_beside_any_power_of_ten(factor, power):
    X = np.random.default_rng(0).normal(size=(30, 5))
    result = lcv.cross_validate(lcv.PLSRegressor(2), X, factor * X[:, 0])
    ax = plots.predicted_observed(result)
    ax.figure.draw_without_rendering()
    assert not any("$" in label.get_text() for label in ax.get_yticklabels())
    offset = ax.yaxis.get_offset_text().get_text()
    assert power in offset if power else offset == ""
