"""The methods paragraph says what ran, and nothing that did not."""

import latentcv as lcv
import numpy as np
import pytest
from latentcv._models.registry import MODELS
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
rng = np.random.default_rng(0)
X = rng.normal(size=(36, 8))
y = X[:, 0] - X[:, 1] + 0.3 * rng.normal(size=36)
labels = np.where(y > 0, "case", "control")
rows = np.arange(36)
curves = lcv.datasets.make_trajectories(8, 4, 30, 2)


def check(item, says, omits=()):
    text = item.report()
    assert [part for part in says if part not in text] == [], text
    assert [part for part in omits if part in text] == [], text


def test_a_full_study_states_its_design_and_outcome():
    result = lcv.nested_cv(
        make_pipeline(SimpleImputer(strategy="median"), lcv.PLSClassifier(3, scaling="pareto")),
        X,
        labels,
        groups=rows // 2,
        outer=4,
        inner=3,
        repeats=2,
        rule="one_se",
        n_permutations=9,
        permute="blocks",
        random_state=41,
    )
    scores = result.folds["score"]
    says = [
        "36 samples of 8 variables in 18 groups",
        "control was the positive class",
        "missing values imputed by each variable's median (SimpleImputer from scikit-learn)",
        "every preprocessing step that learns from the data were refitted",
        "Pareto",
        "1 to 3 components",
        "outer loop of 4 stratified grouped folds, repeated 2 times",
        "inner loop of 3 stratified grouped folds.",
        "one-standard-error",
        f"accuracy was {result.score:.4g}",
        f"mean {scores.mean():.4g} and SD {scores.std():.3g}",
        "9 permutations",
        'whole groups of equal size (scheme "blocks")',
        f"p = {result.permutation.p_value:.3g}",
        f"final model: {result.model[-1].n_components} component",
        f"latentcv {lcv.__version__}",
        "seed 41",
    ]
    wins = result.folds["n_components"].value_counts()
    says += [f"{k} component{'s' * (k > 1)} in {n} fold" for k, n in wins.items()]
    check(result, says, ["optimistic", "weights"])


def test_steps_that_did_not_run_are_not_claimed():
    result = lcv.nested_cv(lcv.PLSClassifier(1), X, labels, outer=KFold(3), refit=False)
    omits = ["Nested", "strat", "permutation", "final", "fitted to all", "preprocessing", "rule"]
    check(result, ["no inner loop", "3 folds of consecutive samples", "No groups"], omits)


def test_a_flat_choice_is_called_optimistic():
    result = lcv.cross_validate(lcv.PLSRegressor(4), X, y, cv="loo", aggregate="mean", metric="mae")
    says = ["leave-one-out", "best fold-averaged mean absolute error", "optimistic"]
    check(result, [*says, f"This was {result.n_components} comp"], ["pooled"])


def test_untested_rows_and_shrunken_inner_loops_are_admitted():
    check(lcv.nested_cv(lcv.PLSRegressor(), X, y, outer=[(rows[9:], rows[:9])]), ["Only 9 of"])
    result = lcv.nested_cv(lcv.PLSRegressor(), X, y, groups=rows // 6, outer=2, inner=5)
    check(result, ["(3 in each outer training set)"])


def test_a_grid_is_stated_and_unused_parameters_are_not():
    models = [lcv.OPLSRegressor(), lcv.KernelPLSRegressor(degree=7)]
    result = lcv.cross_validate(models, X, y, param_grid={"n_orthogonal": [0, 2], "gamma": [0.5]})
    says = ["Model 1 was orthogonal", "n_orthogonal (0 or 2)", "gamma = 0.5", "Of the 4 candidates"]
    check(result, says, ["degree", "1 orthogonal component"])


def test_functions_and_extras_are_named():
    def worst(y, predicted):
        return abs(y - predicted).max()

    def first(fold_scores):
        return 0

    result = lcv.cross_validate(
        lcv.NCPLSRegressor(),
        X.reshape(36, 4, 2),
        y,
        metric=lcv.Metric(worst, greater_is_better=False),
        rule=first,
        y_extra=X[:, :2],
        sample_weight=1.0 + rows,
        stratify=labels,
    )
    says = ["4 x 2", "worst; lower is better", "function first", "2 additional", "sample weights"]
    check(result, [*says, "labels given"])


def test_the_best_count_and_the_one_se_count_stand_together():
    X = np.random.default_rng(0).normal(size=(60, 9)) * 0.7 ** np.arange(9)
    y = X.sum(axis=1) + 0.5 * np.random.default_rng(1).normal(size=60)
    best, small = (
        lcv.cross_validate(lcv.PLSRegressor(9), X, y, rule=rule) for rule in ("best", "one_se")
    )
    assert best.n_components > small.n_components > 1
    check(best, [f"one-standard-error rule would have taken {small.n_components} components"], [])
    check(
        small, [f"The best score, {best.score:.4g}, was that of {best.n_components} components"], []
    )


def test_training_fit_is_not_called_held_out():
    check(lcv.nested_cv(lcv.PLSRegressor(), X, y, metric="r2y"), ["training R²Y"], ["held-out"])


def test_exhausted_ranks_are_counted():
    result = lcv.cross_validate(lcv.PLSRegressor(3), X[:, [0, 1, 0, 1]], y)
    check(result, ["rank exhausted in 5 fits"])


def test_fpca_runs_name_the_family_the_loss_and_what_was_refitted():
    result = lcv.cross_validate(lcv.FPCA(4, gap_blocks=10), curves.X)
    se = result.curve["se"][result.choice.index]
    says = ["by curve", "10 blocks", "heuristic", "eigenfunctions) was", f"error {se:.3g}"]
    check(result, says, ["regression"])
    model = lcv.FPCAClassifier(2, penalty="firth")
    result = lcv.nested_cv(model, curves.X, curves.labels, groups=curves.groups, covariates=y[:32])
    says = ["binomial", "Firth", "log loss", "by group", "regression were refitted", "1 covariate"]
    check(result, [*says, "curves that neither had seen"], ["blocks"])


def test_an_fpca_fit_and_its_stability_state_their_figures():
    model = lcv.FPCA(5, scaling="dimension_sd").fit(curves.X)
    shares = model.explained_variance_ratio_
    says = ["5 components", f"{shares.sum():.1%}", f"and {shares[3]:.1%})", "same integrated"]
    check(model, says)
    stability = lcv.fpca_stability(model, curves.X, groups=curves.groups, n_bootstrap=12)
    last = stability.similarities[:, 4]
    figure = f"{np.median(last):.3f} ({np.mean(last >= 0.8):.0%}) for component 5"
    check(stability, ["12 bootstrap resamples of whole groups", figure, "not probabilities"])


@pytest.mark.parametrize("function", [lcv.cross_validate, lcv.nested_cv])
@pytest.mark.parametrize("name", MODELS)
def test_a_users_subclass_is_reported_as_its_parent(name, function):
    parent, response = MODELS[name], labels if name.endswith("Classifier") else y
    table = {"all": X} if name.startswith("Multiblock") else X
    ours, theirs = (
        function(kind(2), table, response) for kind in (parent, type("Mine", (parent,), {}))
    )
    assert theirs.report() == ours.report()
    if name.startswith("FPCA"):
        assert theirs.model.report() == ours.model.report()


def test_the_paragraph_gives_r2y_and_q2y():
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, y)
    total = sum(np.sum((y[test] - y[train].mean()) ** 2) for train, test in result.splits)
    q2y = 1 - np.sum((y - result.y_pred) ** 2) / total
    check(result, [f"R2Y {result.metrics['r2y'][0]:.3f}", f"Q2Y {q2y:.3f} (held out)"])


def test_a_choice_on_which_both_rules_agree_is_stated_once():
    line = np.outer(y, np.arange(1, 9)) + 0.01 * X
    result = lcv.cross_validate(lcv.PLSRegressor(), line, y + X[::-1, 3], components=[1, 8])
    assert result.n_components == 1
    check(result, ["led to the same choice"], ["would have taken"])


def test_consecutive_folds_are_described_in_words():
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, y, outer=KFold(4))
    check(result, ["outer loop of 4 folds of consecutive samples, and"], ["KFold"])
    shuffled = lcv.nested_cv(lcv.PLSRegressor(3), X, y, outer=KFold(4, shuffle=True))
    check(shuffled, ["KFold", "(4 splits)"], ["consecutive"])


@pytest.mark.parametrize("refit", [True, False])
def test_masked_cells_are_not_called_missing(refit):
    cube = X.reshape(36, 4, 2).copy()
    cube[:, 0, 0] = np.nan
    masked = lcv.nested_cv(lcv.NCPLSRegressor(2), cube, y, refit=refit)
    check(masked, ["12.5% of all, were masked in every sample"], ["missing"])
    assert "12.5% masked" in str(masked)
    filling = make_pipeline(lcv.preprocessing.Impute("mean"), lcv.NCPLSRegressor(2))
    check(lcv.nested_cv(filling, cube, y, refit=refit), ["12.5% were missing"], ["masked"])
