"""Tables, words and plots of sparse, multiblock and multilevel runs state what was done."""

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from latentcv import plots
from latentcv.preprocessing import SNV, Detrend
from numpy.testing import assert_allclose
from sklearn.pipeline import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning", "error:.*layout")
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 30))).add_prefix("m")
y = (X.iloc[:, :6] @ np.linspace(1, 0.3, 6) + rng.normal(size=60)).to_numpy()
subjects = np.arange(60) // 2
ODD = "$\\x{$ <b>"
BLOCKS = {ODD: X.iloc[:, :4], "lipids": X.iloc[:, 4:]}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def sparse():
    return lcv.nested_cv(lcv.SparsePLSRegressor(3), X, y, rule="one_se")


@pytest.fixture(scope="module")
def multiblock():
    grid = {"n_variables": [(2, 2), (3, 5)]}
    return lcv.nested_cv(lcv.MultiblockPLSRegressor(2), BLOCKS, y, param_grid=grid)


def ticks(labels):
    return [label.get_text() for label in labels]


def titles(figure):
    return " | ".join(ax.get_title("left") for ax in figure.axes)


def smallest_within_one_se(curve):
    best = curve.loc[curve["pooled"].idxmin()]
    near = curve[curve["pooled"] <= best["pooled"] + best["se"]]
    sizes = near["n_variables"].map(lambda size: np.inf if size == "all" else size)
    return near.loc[sizes == sizes.min(), "pooled"].idxmin()


def test_the_one_se_rule_applied_again_takes_the_fewest_variables(sparse, tmp_path):
    sparse.save(tmp_path / "result.lcv")
    loaded = lcv.load(tmp_path / "result.lcv")
    for selection in (sparse.final_selection, *sparse.inner, loaded.final_selection, *loaded.inner):
        assert selection.select("one_se") == selection.choice
        assert selection.choice.index == smallest_within_one_se(selection.curve)


def test_tables_show_sizes_as_whole_numbers_or_all(sparse):
    curve, choice = sparse.final_selection.curve, sparse.final_selection.choice
    assert curve["n_variables"].unique().tolist() == [5, 10, 20, "all"]
    assert choice.n_variables == sparse.model.n_variables
    assert sparse.folds["n_variables"].tolist() == [one.choice.n_variables for one in sparse.inner]
    plain = lcv.cross_validate(lcv.PLSRegressor(2), X, y)
    assert "n_variables" not in plain.curve
    assert plain.choice.n_variables is None


def test_a_search_over_sizes_is_not_a_search_over_recipes(tmp_path):
    result = lcv.nested_cv(Pipeline([("snv", SNV()), ("pls", lcv.SparsePLSRegressor(2))]), X, y)
    result.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert len(result.recipes) == 1
    for text in (str(result), result.report(), page.split("base64")[0], titles(result.plot())):
        assert "recipe" not in text.lower()
    assert "n_variables=None" not in page


def test_each_recipe_is_ranked_once_at_its_best_size():
    pipeline = Pipeline([("step", SNV()), ("pls", lcv.SparsePLSRegressor(2))])
    result = lcv.cross_validate(pipeline, X, y, param_grid={"step": [SNV(), Detrend(), None]})
    curve = result.curve
    best = curve.loc[curve.groupby("recipe")["pooled"].idxmin()].sort_values("pooled")
    assert result.recipes["candidate"].tolist() == best.index.tolist()
    assert result.recipes["n_variables"].tolist() == best["n_variables"].tolist()
    assert result.recipes["chosen"].tolist() == [True, False, False]
    assert "each of 3 recipes" in result.report()
    assert "variant" not in result.report()
    plots.recipe_ranking(result).figure.canvas.draw()


@pytest.mark.parametrize(
    ("sizes", "word"), [([1, 2, 3], "largest"), ([20, 25, 29], "smallest"), ([1, 2, None], None)]
)
def test_a_size_at_the_edge_gets_a_note_unless_it_is_all(sizes, word):
    exact = X.iloc[:, :8].sum(axis=1)
    model = lcv.SparsePLSRegressor(2, method="eliminate")
    result = lcv.cross_validate(model, X, exact, param_grid={"n_variables": sizes})
    notes = [note for note in result.notes if "n_variables" in note]
    assert [word in note for note in notes] == ([True] if word else [])


def test_fewer_variables_than_components_is_not_worth_an_audit():
    model = lcv.SparsePLSRegressor(4, n_variables=2, method="eliminate")
    assert lcv.cross_validate(model, X, y).audit.empty


def test_the_words_count_the_union_of_the_components_variables():
    result = lcv.nested_cv(lcv.SparsePLSRegressor(3, n_variables=4), X, y, components=[3])
    used = np.count_nonzero(result.model.coef_)
    assert used > 4
    assert f"{used} of 30 variables" in str(result)
    assert f"it used {used} of 30 variables" in result.report()
    assert "fixed at 4 variables per component" in result.report()


def test_the_paragraph_and_page_give_the_search_and_the_stability(sparse, tmp_path):
    sparse.to_html(tmp_path / "page.html")
    for text in (sparse.report(), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "soft thresholding" in text
        assert "5, 10 and 20 variables per component, and all variables" in text
        assert f"was {sparse.stability:.2f}; 20 shuffles" in text
        assert f"a mean of {sparse.stability_null:.2f}" in text
    assert "elimination" not in sparse.report()


def test_the_paragraph_gives_the_settings_of_elimination():
    model = lcv.SparsePLSRegressor(2, method="eliminate", ratio=0.6, n_ranking=3)
    text = lcv.cross_validate(model, X, y).report()
    for words in ("recursive elimination", "model of 3 components", "best 60%", "in the model"):
        assert words in text


def test_blocks_are_named_with_their_sizes_and_stay_text(multiblock, tmp_path):
    for text in (str(multiblock), multiblock.report()):
        assert f"{ODD} (4 variables) and lipids (26 variables)" in text
    assert "each block to a total variance of 1" in multiblock.report()
    multiblock.to_html(tmp_path / "page.html")
    assert "<b>" not in (tmp_path / "page.html").read_text(encoding="utf-8")
    model = lcv.MultiblockPLSRegressor(2, blocks=["a"] * 20 + ["b"] * 10, block_scaling=False)
    text = lcv.cross_validate(model, X.to_numpy(), y, refit=False).report()
    assert "a (20 variables) and b (10 variables)" in text
    assert "no block scaling" in text


def test_only_a_multilevel_run_says_that_it_cannot_diagnose_one_sample():
    result = lcv.nested_cv(lcv.PLSRegressor(2, multilevel=True), X, y, groups=subjects)
    assert "cannot diagnose a single sample" in str(result)
    assert "cannot diagnose a single sample" in result.report()
    assert "scored as that deviation" in result.report()
    plain = lcv.nested_cv(lcv.PLSRegressor(2), X, y, groups=subjects)
    assert "multilevel" not in str(plain) + plain.report()


def test_the_size_curve_draws_each_size_at_its_best_count(sparse):
    ax = plots.size_curve(sparse)
    best = sparse.final_selection.curve.groupby("n_variables", sort=False)["pooled"].min()
    assert ticks(ax.get_xticklabels()) == ["5", "10", "20", "all"]
    assert_allclose(ax.containers[0].lines[0].get_ydata().astype(float), best)


def test_the_frequency_plot_draws_the_most_frequent_variables(sparse):
    ax, frequency = plots.selection_frequency(sparse, top=6), sparse.importance()["frequency"]
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths, frequency.nlargest(6))
    assert_allclose(widths, frequency[ticks(ax.get_yticklabels())])


def test_a_long_stable_list_is_drawn_as_a_profile():
    model = lcv.SparsePLSRegressor(1, n_variables=29)
    result = lcv.nested_cv(model, X.add_prefix(ODD), y)
    ax, frequency = plots.selection_frequency(result), result.importance()["frequency"]
    ax.figure.canvas.draw()
    assert_allclose(ax.patches[0].get_data().values, np.sort(frequency[frequency > 0])[::-1])
    assert ax.texts[0].get_text().startswith(f"1. {ODD}m0")


def test_the_block_plot_draws_each_blocks_share_of_the_squared_weights(multiblock):
    model, ax = multiblock.model, plots.block_importance(multiblock)
    weights, vips = model.x_weights_**2, model.vip_**2
    shares = [*(weights[:4].sum(axis=0) / weights.sum(axis=0)), vips[:4].sum() / vips.sum()]
    assert_allclose([bar.get_height() for bar in ax.containers[0]], shares)
    assert ticks(ax.get_legend().get_texts()) == [ODD, "lipids"]


def test_the_overview_has_the_panels_that_apply(sparse, multiblock):
    assert "Block" not in titles(sparse.plot())
    figure = multiblock.plot()
    figure.canvas.draw()
    for title in ("Score by size", "Most often used", "Block importance"):
        assert title in titles(figure)


def test_bars_leave_out_the_variables_that_a_model_does_not_use():
    model = lcv.SparsePLSRegressor(1, n_variables=3).fit(X, y)
    for plot in (plots.vip, plots.coefficients):
        assert set(ticks(plot(model).get_yticklabels())) == set(X.columns[model.support_])


def test_plots_of_new_samples_take_the_blocks(multiblock):
    plots.s_plot(multiblock, BLOCKS).figure.canvas.draw()
    plots.distances(multiblock, BLOCKS).figure.canvas.draw()


def test_plots_of_a_multilevel_model_centre_new_samples_within_their_subjects():
    model = lcv.PLSRegressor(2, multilevel=True).fit(X, y, groups=subjects)
    centred = X - X.groupby(subjects).transform("mean")
    plain = lcv.PLSRegressor(2).fit(centred, y)
    for plot in (plots.s_plot, plots.distances):
        drawn, expected = plot(model, X, groups=subjects), plot(plain, centred)
        assert_allclose(drawn.collections[0].get_offsets(), expected.collections[0].get_offsets())
        with pytest.raises(ValueError, match="groups"):
            plot(model, X)


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (plots.size_curve, "did not search over n_variables"),
        (plots.selection_frequency, "no selection to show"),
        (plots.block_importance, "has no blocks"),
    ],
)
def test_the_new_plots_refuse_a_model_that_they_do_not_suit(plot, message):
    with pytest.raises(ValueError, match=message):
        plot(lcv.nested_cv(lcv.PLSRegressor(2), X, y))


def test_long_names_leave_room_for_the_stability():
    named = X.add_prefix("Dehydroepiandrosterone 3-glucuronide ")
    result = lcv.nested_cv(lcv.SparsePLSRegressor(2, n_variables=5), named, y)
    ax = plots.selection_frequency(result)
    ax.figure.draw_without_rendering()
    assert f"stability {result.stability:.2f}, shuffled" in ticks(ax.get_legend().get_texts())[1]
    box = ax.get_tightbbox()
    assert box.x0 >= 0 and box.x1 <= ax.figure.bbox.x1


def test_mode_weights_say_if_components_are_left_out():
    model = lcv.NCPLSRegressor(6).fit(X.to_numpy().reshape(60, 6, 5), y)
    assert plots.mode_weights(model).get_title("left") == "Mode weights, first 4 of 6"
    assert plots.mode_weights(model, components=[5]).get_title("left") == "Mode weights"
