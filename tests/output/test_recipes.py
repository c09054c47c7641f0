"""A search over recipes is ranked and stated by what differs, in every form of output."""

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np
import pytest
from latentcv import plots
from latentcv.preprocessing import MSC, SNV, SavitzkyGolay
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from saved_cases import FOLDER
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
rng = np.random.default_rng(0)
X = rng.normal(size=(40, 20))
y = X[:, 0] - X[:, 1] + 0.5 * rng.normal(size=40)
SHIFT = FunctionTransformer(lambda X, blank: X - blank, kw_args={"blank": rng.normal(size=20)})
PIPELINE = Pipeline(
    [
        ("shift", SHIFT),
        ("scale", "passthrough"),
        ("select", SelectKBest(f_regression)),
        ("pls", lcv.PLSRegressor(3)),
    ]
)
GRID = {"scale": ["passthrough", StandardScaler(), Normalizer()], "select__k": [4, 8, 16]}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def nested():
    return lcv.nested_cv(PIPELINE, X, y, param_grid=GRID, outer=3, inner=3)


def flat(model, **options):
    return lcv.cross_validate(model, X, y, cv=3, **options)


def ending_in_pls(*steps):
    return make_pipeline(*steps, lcv.PLSRegressor(2))


@pytest.mark.parametrize(("metric", "ascending"), [("rmse", True), ("q2y", False)])
def test_recipes_are_ranked_by_their_best_count(metric, ascending):
    result = flat(PIPELINE, param_grid=GRID, metric=metric)
    curve = result.curve.sort_values("pooled", ascending=ascending, kind="stable")
    best, table = curve.drop_duplicates("recipe"), result.recipes
    assert table.index.tolist() == list(range(1, 10))
    assert table["candidate"].tolist() == best.index.tolist()
    assert_allclose(table[["n_components", "score", "se"]], best[["n_components", "pooled", "se"]])
    assert table["chosen"].tolist() == [True] + 8 * [False]


def test_recipes_that_tie_to_rounding_keep_their_order_as_in_the_choice():
    factors = [{"factor": factor} for factor in (1, 3, 7, 11, 13, 17)]
    scale = FunctionTransformer(lambda X, factor: X * factor)
    table = flat(ending_in_pls(scale), param_grid={"functiontransformer__kw_args": factors}).recipes
    assert table["candidate"].is_monotonic_increasing and table["chosen"][1]


def test_the_columns_say_what_differs_and_nothing_else(nested):
    table = nested.recipes
    assert list(table)[:3] == ["scale", "select", "candidate"]
    assert set(table["scale"]) == {"none", "standardisation", "normalisation"}
    for row in table.itertuples():
        params = nested.final_selection.curve["params"][row.candidate]
        assert row.select == f"selection (best {params['select__k']} variables)"
        assert (row.scale == "none") == (params["scale"] == "passthrough")


def test_a_nested_result_ranks_by_its_final_selection_and_counts_the_outer_choices(nested):
    table, final = nested.recipes, nested.final_selection
    assert_frame_equal(table.drop(columns="n_outer_folds"), final.recipes)
    chosen = nested.folds["recipe"].tolist()
    names = final.curve["recipe"][table["candidate"]]
    assert table["n_outer_folds"].tolist() == [chosen.count(name) for name in names]


def test_without_a_refit_the_inner_curves_are_averaged():
    result = lcv.nested_cv(PIPELINE, X, y, param_grid=GRID, outer=2, inner=2, refit=False)
    mean = np.mean([inner.curve["pooled"] for inner in result.inner], axis=0)
    assert_allclose(result.recipes["score"], np.sort(mean.reshape(9, 3).min(axis=1)))
    assert "chosen" not in result.recipes
    assert "averaged over the inner loops" in str(result)


def test_one_candidate_has_a_row_but_no_selection_score_or_plot():
    result = lcv.nested_cv(lcv.PLSRegressor(1), X, y)
    assert result.recipes["score"].isna().tolist() == [True]
    with pytest.raises(ValueError, match="one recipe"):
        plots.recipe_ranking(result)


def test_the_paragraph_states_the_options_once_and_the_final_recipe_in_full(nested):
    text, k = nested.report(), nested.final_selection.params["select__k"]
    assert "(1) a custom function (blank = a given array of 20 values); (2) centring" in text
    assert "or none; (3) univariate selection (best 4, 8 or 16 variables;" in text
    assert "9 recipes" in text and "Not every combination" not in text
    final = text.partition("gave the final model")[2]
    assert "a given array" in final and f"best {k} variables, by the regression F" in final


def test_a_list_of_pipelines_is_one_search():
    scalers = [[], [StandardScaler()]]
    models = [
        ending_in_pls(*scaler, SelectKBest(f_regression, k=k))
        for scaler in scalers
        for k in (4, 8, 16)
    ]
    result = flat(models[1:])
    assert "Model 2" not in result.report() and "Not every combination" in result.report()
    assert "standardisation + selection (best 4 variables)" in set(result.recipes["steps"])


def test_recipes_that_differ_only_in_order_or_in_a_lambda_are_told_apart():
    steps = StandardScaler(), Normalizer()
    result = flat([ending_in_pls(*steps), ending_in_pls(*steps[::-1])])
    assert result.recipes["steps"].nunique() == 2
    functions = [FunctionTransformer(lambda X: X**3), FunctionTransformer(lambda X: X)]
    result = flat(list(map(ending_in_pls, functions)))
    assert result.recipes["variant"].tolist() == [2, 1]
    assert "this recipe: a custom function, variant 2" in result.report()


def test_the_models_settings_are_part_of_a_recipe_and_names_do_not_collide():
    model = Pipeline([("scaling", "passthrough"), ("pls", lcv.PLSRegressor(2))])
    grid = {"scaling": ["passthrough", Normalizer()], "pls__scaling": ["center", "pareto"]}
    result = flat(model, param_grid=grid)
    assert list(result.recipes)[:2] == ["scaling_step", "scaling"]
    assert "normalisation, Pareto-scaled" in set(result.curve["recipe"])
    assert "scaling (center or pareto)" in result.report()


def test_a_frozen_step_is_not_said_to_be_refitted():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(StandardScaler().fit(X))
    assert "except any fitted beforehand" in flat(ending_in_pls(frozen)).report()


def test_no_output_prints_a_step(monkeypatch, tmp_path):
    def refuse(self):
        raise AssertionError(f"{type(self).__name__} was printed.")

    monkeypatch.setattr(BaseEstimator, "__repr__", refuse)
    result = lcv.nested_cv(PIPELINE, X, y, param_grid=GRID, outer=2, inner=2)
    result.to_html(tmp_path / "page.html")
    result.save(tmp_path / "result.lcv", partial=True)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<summary>Recipes</summary>" in page
    for text in (page, str(lcv.load(tmp_path / "result.lcv"))):
        assert "array(" not in text and "lambda" not in text and "optimistic" in text


def test_a_saved_search_reads_as_before(nested, tmp_path):
    nested.save(tmp_path / "result.lcv", partial=True)
    loaded = lcv.load(tmp_path / "result.lcv")
    assert_frame_equal(loaded.recipes, nested.recipes)
    assert loaded.report().startswith(nested.report().partition("The software")[0])


def test_a_search_of_our_steps_is_stated_compactly_and_saved_whole(tmp_path):
    model = Pipeline([("scatter", SNV()), ("sg", SavitzkyGolay(5)), ("pls", lcv.PLSRegressor(2))])
    grid = {"scatter": [SNV(), MSC()], "sg__window_length": [5, 7, 11], "sg__deriv": [1, 2]}
    result = flat(model, param_grid=grid)
    assert "second derivative (each: 5, 7 or 11 points; quadratic)." in result.report()
    assert "MSC + SG 2nd deriv. (7 points)" in set(result.curve["recipe"])
    result.save(tmp_path / "result.lcv")
    loaded = lcv.load(tmp_path / "result.lcv")
    assert (loaded.report(), str(loaded)) == (result.report(), str(result))


def test_the_steps_of_a_format_1_file_are_in_words():
    result = lcv.load(FOLDER / "format1" / "nested_pipeline.lcv")
    assert "preprocessing was functional principal component analysis." in result.report()
    assert len(result.recipes) == 1


def test_the_ranking_plot_draws_the_table(nested):
    ax, table = plots.recipe_ranking(nested, top=4), nested.recipes
    points, _, (bars,) = ax.containers[0]
    assert_allclose(points.get_xdata().astype(float), table["score"][:4])
    assert_allclose(np.ptp(np.array(bars.get_segments())[..., 0], axis=1), 2 * table["se"][:4])
    names = [" ".join(tick.get_text().split()) for tick in ax.get_yticklabels()]
    assert names[0] == f"1. {nested.final_selection.curve['recipe'][table['candidate'][1]]}"
    assert len(names) == 5 and names[4].startswith("5 others")
    assert sum(int(text.get_text()) for text in ax.texts[-5:]) == 3  # every outer fold


def test_the_ranking_plot_names_the_choice_however_low_it_ranks():
    result = flat(PIPELINE, param_grid=GRID, rule=lambda scores: int(scores.mean(axis=0).argmax()))
    (rank,) = result.recipes.query("chosen").index
    assert plots.recipe_ranking(result, top=1).get_yticklabels()[1].get_text()[:2] == f"{rank}."


def test_the_overview_ranks_many_recipes_and_draws_the_curves_of_a_few(nested):
    ranking, curves = nested.plot().axes[:2]
    assert ranking.get_title("left") == "Recipes, best first" and len(curves.containers) == 4
    few = flat(PIPELINE, param_grid={"select__k": [4, 8]}).plot().axes[0]
    names = [text.get_text() for text in few.get_legend().get_texts()]
    assert names[:2] == ["selection (best 4 variables)", "selection (best 8 variables)"]
