"""Held-out scores come from models that did not see their sample, and share their axes."""

from pathlib import Path

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from latentcv import plots
from latentcv._planning.candidates import GridPoint
from latentcv.preprocessing import SNV, Impute
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
rng = np.random.default_rng(0)
rows = np.arange(40)
y = rows % 2
X = rng.normal(size=(40, 15)) + np.outer(y, np.linspace(0, 1, 15))
FOLDS = rows // 2 % 5


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def plain_scores(train, y_train, test):
    """scikit-learn's two scores, rising with y, in standard deviations of the training rows."""
    model = PLSRegression(2, scale=False).fit(train, y_train)
    return model.transform(test) / model.x_scores_.std(axis=0) * np.sign(model.y_loadings_)


def class_share(scores, labels):
    """The share of the first two scores' variance that lies between the classes."""
    table = pd.DataFrame(np.asarray(scores)[:, :2])
    return table.groupby(labels).transform("mean").var().sum() / table.var().sum()


def test_they_are_the_mean_of_plain_refits_through_a_pipeline_with_groups_and_repeats():
    model = make_pipeline(StandardScaler(), SelectKBest(k=8), lcv.PLSClassifier(1))
    result = lcv.nested_cv(model, X, y, groups=rows // 2, repeats=3)
    expected = np.zeros((40, 2))
    for train, test in result.splits:
        table = model[:-1].fit(X[train], y[train]).transform(X)
        expected[test] += plain_scores(table[train], y[train], table[test]) / 3
    assert_allclose(result.held_out_scores(), expected, atol=1e-9)


def test_weights_count_as_repeated_rows_and_rows_of_weight_zero_are_not_drawn():
    weights = rows % 3
    result = lcv.nested_cv(lcv.PLSClassifier(1), X, y, outer=FOLDS, sample_weight=weights)
    for train, test in result.splits:
        copies = train.repeat(weights[train])
        expected = plain_scores(X[copies], y[copies], X)
        expected = expected[test] - expected[np.unique(copies)].mean(axis=0)
        assert_allclose(result.held_out_scores().iloc[test], expected, atol=1e-9)
    points = plots.held_out_scores(result).collections[1].get_offsets()
    assert_allclose(np.ma.compress_rows(points), result.held_out_scores()[(y == 1) & (weights > 0)])


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (lcv.PLSClassifier(2), {"scaling": ["center", "autoscale", "none"]}),
        (lcv.SparsePLSClassifier(2), {"n_variables": [1, 2, 4, 8]}),
        (lcv.KernelPLSClassifier(2), {"gamma": [0.01, 0.1, 1]}),
    ],
)
def test_the_labels_of_a_fold_cannot_move_its_scores(model, grid):
    changed = np.where(FOLDS == 0, 1 - y, y)
    first, second = (
        lcv.nested_cv(model, X, labels, outer=FOLDS, param_grid=grid).held_out_scores()[FOLDS == 0]
        for labels in (y, changed)
    )
    assert_allclose(first, second, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "n_classes", "options"),
    [
        (lcv.PLSClassifier(2), 2, {}),
        (lcv.OPLSClassifier(), 2, {"repeats": 2}),
        (make_pipeline(SelectKBest(k=10), lcv.PLSClassifier(2)), 2, {}),
        (lcv.PLSClassifier(), 3, {"components": [2]}),
        (lcv.PLSClassifier(), 10, {"components": [9]}),
    ],
)
def test_the_classes_of_noise_separate_in_training_and_not_when_held_out(model, n_classes, options):
    labels, held_out, training = np.arange(60) % n_classes, [], []
    for seed in range(15):
        noise = np.random.default_rng(seed).normal(size=(60, 200))
        result = lcv.nested_cv(model, noise, labels, **options)
        held_out.append(class_share(result.held_out_scores(), labels))
        training.append(class_share(result.model.transform(noise), labels))
    # Folds share their training rows, which about doubles the chance share of two classes.
    assert np.mean(held_out) < (n_classes - 1) / 59 + 0.05
    assert np.mean(training) > 0.4


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_leaving_out_one_weighted_sample_does_not_give_its_class_away(class_weight):
    labels, correlations = np.arange(20) % 4 == 0, []
    weights = None if class_weight else 1 + 5 * labels
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=(20, 3000))
        model = lcv.PLSClassifier(1, class_weight=class_weight)
        result = lcv.nested_cv(model, noise, labels, outer="loo", sample_weight=weights)
        correlations.append(np.corrcoef(result.held_out_scores()["component_1"], labels)[0, 1])
    assert abs(np.mean(correlations)) < 0.22  # three standard errors


def test_components_of_equal_strength_line_up_across_folds():
    labels, folds = np.arange(60) % 3, np.arange(60) // 3 % 5
    # Each fold holds the far samples of one class, so every training set has another first axis.
    table = np.eye(3, 6)[labels] * np.where(folds == labels, 12, 8)[:, None]
    table += 0.3 * np.random.default_rng(1).normal(size=(60, 6))
    result = lcv.nested_cv(lcv.PLSClassifier(), table, labels, outer=folds, components=[2])
    for own, final in zip(
        result.held_out_scores().T.to_numpy(), result.model.x_scores_.T, strict=True
    ):
        assert np.corrcoef(own, final)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (lcv.PLSRegressor(), X),
        (lcv.OPLSRegressor(scaling="autoscale"), X),
        (lcv.PLSRegressor(multilevel=True), X),
        (lcv.KernelPLSRegressor(), X),
        (lcv.NCPLSRegressor(), X.reshape(40, 5, 3)),
        (lcv.FPCARegressor(2), X),
        (lcv.MultiblockPLSRegressor(), {"a": X[:, :5], "b": X[:, 5:]}),
        (make_pipeline(Impute("mean"), SNV(), lcv.PLSRegressor()), np.where(X > 2.5, np.nan, X)),
    ],
)
def test_a_test_row_that_copies_a_training_row_gets_its_score(model, table):
    def twice(part):
        return np.concatenate([part, part])

    doubled = {k: twice(v) for k, v in table.items()} if isinstance(table, dict) else twice(table)
    result = lcv.nested_cv(
        model,
        doubled,
        twice(X[:, 0] + y),
        groups=np.arange(80) // 2,
        outer=[(rows, rows + 40)],
        components=[1 if isinstance(model, lcv.OPLSRegressor) else 2],
    )
    final = result.model[-1] if hasattr(model, "steps") else result.model
    expected = np.column_stack(
        [final.x_scores_, getattr(final, "orthogonal_scores_", np.empty((80, 0)))]
    )
    found = result.held_out_scores().to_numpy()
    assert np.isnan(found[:40]).all()
    assert_allclose(found[40:], (expected / expected.std(axis=0))[40:], atol=1e-7)


def test_they_rise_towards_the_positive_class_and_are_saved(tmp_path):
    frame, labels = pd.DataFrame(X).add_prefix("tube", axis=0), np.array(["case", "control"])[y]
    result = lcv.nested_cv(lcv.OPLSClassifier(), frame, labels, positive="case", refit=False)
    result.save(tmp_path / "result.lcv")
    table = lcv.load(tmp_path / "result.lcv").held_out_scores()
    assert_frame_equal(table, result.held_out_scores())
    assert list(table) == ["component_1", "orthogonal_1"]
    assert_array_equal(table.index, frame.index)
    assert table["component_1"][labels == "case"].mean() > 0.3
    assert plots.held_out_scores(result).get_xlabel().endswith("towards case")


def titles(result):
    return [ax.get_title("left") for ax in result.plot().axes]


def test_the_overview_falls_back_on_training_scores_if_x_has_changed():
    large = np.random.default_rng(2).normal(size=(40, 20_000))
    kept, lost = (lcv.nested_cv(lcv.PLSClassifier(1), large, y) for _ in range(2))
    assert "Scores (held out)" in titles(kept)
    large[0] += 1
    with pytest.raises(ValueError, match="X has changed"):
        plots.held_out_scores(lost)
    assert "Scores of the training samples" in titles(lost)


@pytest.mark.parametrize(
    "path",
    sorted((Path(__file__).parents[1] / "saved" / "format1").glob("nested_*.lcv")),
    ids=lambda path: path.stem,
)
def test_a_format_1_result_has_an_overview_without_them(path):
    result = lcv.load(path)
    with pytest.raises(ValueError, match="earlier version"):
        result.held_out_scores()
    assert "Scores of the training samples" in titles(result)


@pytest.mark.parametrize(
    ("values", "has_scale"),
    [(20 + rows, True), (20.0 + rows, True), (rows % 3.0, False), (pd.Categorical(rows), False)],
)
def test_a_quantity_such_as_age_gets_a_colour_scale(values, has_scale):
    ax = plots.held_out_scores(lcv.nested_cv(lcv.PLSClassifier(2), X, y), values)
    assert len(ax.figure.axes) == 1 + has_scale


def test_many_numbered_classes_get_no_colour_scale():
    model = lcv.PLSClassifier(2).fit(X, rows % 13)
    assert len(plots.scores(model, rows % 13).figure.axes) == 1


@pytest.mark.parametrize("output", ["plot", "save"])
def test_one_refit_per_fold_serves_the_importance_and_the_scores(output, tmp_path, monkeypatch):
    model = make_pipeline(SNV(), lcv.PLSClassifier(2))
    result, fits = lcv.nested_cv(model, X, y, components=[2]), []
    fit = GridPoint.fit
    monkeypatch.setattr(GridPoint, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    result.plot() if output == "plot" else result.save(tmp_path / "result.lcv")
    assert len(fits) == 5 + 1  # the last gives the shared axes


@pytest.mark.parametrize(
    ("step", "grid"),
    [(SNV(), {"plsclassifier__scaling": ["center", "autoscale"]}), (PCA(8, whiten=True), None)],
)
def test_shared_refits_give_the_tables_of_separate_ones(step, grid):
    model = make_pipeline(step, lcv.PLSClassifier(4))
    apart, together = (lcv.nested_cv(model, X, y, param_grid=grid, repeats=2) for _ in range(2))
    together.plot()
    assert_frame_equal(together.importance(), apart.importance(), check_exact=True)
    assert_frame_equal(together.held_out_scores(), apart.held_out_scores(), check_exact=True)
