"""Plots of intervals, comparisons, probabilities, residuals and draws, and who gets a name."""

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from latentcv import plots
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(80, 6))).add_prefix("tube", axis=0)
noise, rows = rng.normal(size=80), np.arange(80)
y = X[0].to_numpy() + 0.1 * noise
labels = np.where(X[0] + noise > 0, "case", "control")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def names(ax):
    return [text.get_text() for text in ax.texts]


def ends(bar):
    return bar.lines[2][0].get_segments()[0][:, 1]


def test_the_fold_scores_have_the_interval_beside_them_if_there_is_one():
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, y)
    assert_allclose(ends(plots.fold_scores(result).containers[0]), result.interval())
    custom = lcv.Metric(lambda truth, guess: np.abs(truth - guess).max(), greater_is_better=False)
    assert not plots.fold_scores(lcv.nested_cv(lcv.PLSRegressor(3), X, y, metric=custom)).containers


@pytest.mark.parametrize("plot", [plots.fold_scores, plots.selection_curve])
def test_a_far_baseline_is_stated_and_a_near_one_drawn(plot):
    for response, is_drawn in ((y, False), (noise, True)):
        result = lcv.cross_validate(lcv.PLSRegressor(), X, response, components=[3, 4, 5])
        ax = plot(result)
        assert (ax.get_ylim()[0] < result.baseline < ax.get_ylim()[1]) == is_drawn
        assert legend(ax)[-1] == f"baseline {result.baseline:.3g}" + " (above)" * (not is_drawn)


def test_a_comparison_shows_both_scores_and_the_difference_from_the_second():
    a, b = (lcv.nested_cv(lcv.PLSRegressor(count), X, y) for count in (4, 1))
    found = lcv.compare(a, b, "q2y")
    ax = plots.comparison(found, names=["$\\x{$", "_one"])
    ax.figure.draw_without_rendering()
    difference = np.add([found.low, found.high], b.metrics["q2y"][0])
    assert_allclose(
        list(map(ends, ax.containers)), [a.interval("q2y"), b.interval("q2y"), difference]
    )
    assert_allclose(ax.child_axes[0].get_ylim(), np.subtract(ax.get_ylim(), found.scores[1]))
    assert ax.get_ylabel() == "Q²Y" and "positive favours a" in ax.child_axes[0].get_ylabel()
    assert found.plot().get_title("left") == ax.get_title("left")


@pytest.mark.parametrize("positive", ["case", "control"])
def test_reliability_equals_scikit_learn_and_joins_the_overview(positive):
    result = lcv.nested_cv(
        lcv.PLSClassifier(2, decision="calibrated"), X, labels, positive=positive
    )
    chances = result.y_score[:, int(positive == "control")]
    shares, means = calibration_curve(labels == positive, chances, n_bins=4, strategy="quantile")
    assert_allclose(plots.reliability(result).lines[0].get_xydata(), np.c_[means, shares])
    assert "Reliability (held out)" in [ax.get_title("left") for ax in result.plot().axes]


def test_the_permutation_plots_show_every_draw_and_the_median():
    site = pd.Series(rows % 2, X.index, name="site")
    result = lcv.nested_cv(lcv.PLSRegressor(2), X, y, n_permutations=19, permute_within=site)
    ax, table = plots.null_histogram(result), result.permutation.table
    assert ax.lines[1].get_xdata()[0] == np.median(result.permutation.null)
    assert ax.get_title("left").endswith("within site")
    ax = plots.permutation_r2_q2(result)
    for number, name in enumerate(["r2y", "q2y"]):
        draws, observed = (c.get_offsets() for c in ax.collections[2 * number :][:2])
        assert_allclose(draws, np.c_[table["similarity"].abs(), table[name]])
        assert_allclose(observed, [[1, result.metrics[name][0]]])
        x, height = draws.mean(axis=0)
        assert_allclose(np.interp(x, *ax.lines[number].get_data()), height)


def test_residuals_name_a_few_far_samples_and_no_others():
    assert names(plots.residuals(lcv.nested_cv(lcv.PLSRegressor(3), X, y))) == []
    wrong = y + 2 * (rows == 7)
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, wrong, sample_weight=1.0 * (rows > 0))
    ax, kept = plots.residuals(result), np.asarray(result.y_pred)[1:]
    assert_allclose(ax.collections[0].get_offsets(), np.c_[kept, wrong[1:] - kept])
    assert names(ax) == ["tube7"]
    far = result.outliers().loc["tube7"]
    assert_allclose(ax.lines[1].get_ydata(), 3 * far["residual"] / far["standardised"])
    assert_allclose(
        plots.residuals(result, against="row").collections[0].get_offsets()[:, 0], rows[1:]
    )
    assert len(names(plots.residuals(result, callouts=12))) == 12


def test_distances_name_nobody_for_the_usual_excess_or_for_a_crowd():
    model = lcv.PLSRegressor(2).fit(X, y)
    assert model.distances().outside.any() and names(plots.distances(model)) == []
    assert names(plots.distances(model, 30 * X)) == []
    assert len(names(plots.distances(model, 30 * X, callouts=3))) == 3


def test_a_misclassified_sample_is_marked_only_on_repeated_evidence_and_among_few():
    clear = np.where(X[0] > 0, "case", "control")
    table, wrong = X.assign(marker=5.0 * (X[0] > 0)).to_numpy(), clear.copy()
    wrong[3] = "control" if clear[3] == "case" else "case"
    once, often = (lcv.nested_cv(lcv.PLSClassifier(1), table, wrong, repeats=k) for k in (1, 3))
    assert names(plots.held_out_scores(often)) == [f"3 → {clear[3]}"]
    assert names(plots.held_out_scores(once)) == []
    assert names(plots.held_out_scores(once, flag_rate=0.5)) == [f"3 → {clear[3]}"]
    crowd = plots.scores(lcv.nested_cv(lcv.PLSClassifier(1), X, labels, repeats=3))
    assert names(crowd) == [] and len(crowd.collections) == 2


def outside(ellipse, points):
    return np.linalg.norm(ellipse.get_patch_transform().inverted().transform(points), axis=1) > 1


def test_the_ellipse_of_all_samples_is_the_models_limit_on_t2():
    model = lcv.PLSRegressor(2).fit(X, y)
    (ellipse,) = plots.scores(model, confidence=0.8).patches
    found = model.distances(confidence=0.8**2)  # which shares its confidence between T2 and Q
    assert (outside(ellipse, model.x_scores_) == (found.t2 > found.t2_limit)).all()
    assert not plots.scores(model, ellipses=None).patches


def test_the_ellipse_of_a_class_holds_its_share_of_it():
    rng, codes = np.random.default_rng(1), np.arange(8003) // 4000
    table = rng.normal(size=(8003, 2))
    table[codes == 1] = table[codes == 1] @ [[3, 2], [0, 0.5]] + 4
    ax = plots.scores(lcv.PLSClassifier(2).fit(table, codes), codes, ellipses="classes")
    assert len(ax.patches) == 2  # three samples give none
    for ellipse, points in zip(ax.patches, ax.collections, strict=False):
        assert abs(outside(ellipse, points.get_offsets()).mean() - 0.05) < 0.01  # 3 SE
