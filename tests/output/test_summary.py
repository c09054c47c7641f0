"""The figures that a reviewer looks for, in the summary and the methods paragraph."""

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

RNG = np.random.default_rng(8)
X = RNG.normal(size=(48, 8))
y = X[:, 0] + 0.5 * RNG.normal(size=48)


def test_a_regression_shows_its_shares_and_errors():
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, y)
    errors, found = result.y_pred - y, result.metrics.iloc[0]
    rest = X - result.model.inverse_transform(result.model.x_scores_)
    r2x = 1 - np.sum(rest**2) / np.sum((X - X.mean(axis=0)) ** 2)
    (line,) = (line for line in str(result).splitlines() if "R2X" in line)
    for name, value in {"R2X": r2x, "R2Y": found["r2y"], "Q2Y": found["q2y"]}.items():
        assert f"{name} {value:.3f}" in line
    rpd = y.std(ddof=1) / result.score
    assert f"bias {errors.mean():.3g}, SEP {errors.std(ddof=1):.4g}, RPD {rpd:.3g}" in str(result)
    assert len(str(result).partition("\n\n")[0].splitlines()) <= 10


@pytest.mark.parametrize(
    ("model", "refit"),
    [
        (lcv.KernelPLSClassifier(2), True),
        (lcv.FPCAClassifier(2), True),
        (lcv.PLSClassifier(2), False),
    ],
)
def test_r2x_needs_a_linear_final_model(model, refit):
    summary = str(lcv.nested_cv(model, X, y > 0, refit=refit))
    assert "R2Y" in summary and "R2X" not in summary and "SEP" not in summary


def test_the_strata_of_a_test_are_named_beside_the_median_of_its_null():
    strata = pd.DataFrame({"sex": np.arange(48) % 2, "site": np.arange(48) // 24})

    def run(within):
        return lcv.nested_cv(lcv.PLSRegressor(3), X, y, n_permutations=9, permute_within=within)

    result = run(strata)
    median = f"{np.median(result.permutation.null):.4g}"
    assert f"median of the null {median}" in str(result).splitlines()[1]
    assert median in result.report()
    for text in (str(result), result.report()):
        assert "4 strata of sex and site" in text
    assert "2 given strata" in str(run(np.arange(48) % 2))
    assert "null" not in str(run(None))


@pytest.mark.parametrize("call", [lcv.nested_cv, lcv.cross_validate])
@pytest.mark.parametrize("components", [[2], [1, 2]])
def test_the_paragraph_says_how_probabilities_were_calibrated(call, components):
    model = lcv.PLSClassifier(decision="calibrated")
    text = call(model, X, y > 0, components=components).report()
    assert "Platt" in text and "decision =" not in text and "1 candidates" not in text
    assert ("selection" in text) == (len(components) > 1)


@pytest.mark.parametrize("call", [lcv.nested_cv, lcv.cross_validate])
def test_the_randomization_rule_is_described(call):
    result = call(lcv.PLSRegressor(3), X, y, rule="randomization", metric="mae")
    assert "van der Voet" in result.report() and "user" not in result.report()
    assert "rule randomization on held-out squared errors" in str(result)


def test_the_quantiles_of_few_repeats_are_not_said_to_hold_them():
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, y, repeats=3)
    low, high = np.quantile(result.scores, [0.025, 0.975])
    for text in (str(result), result.report()):
        assert "97.5% quantiles" in text and f"{low:.4g} and {high:.4g}" in text
        assert "95% of" not in text


def test_curves_are_called_curves():
    assert "48 curves of 8 points" in str(lcv.nested_cv(lcv.FPCARegressor(2), X, y))


def test_the_shares_of_a_weighted_fit_are_marked_as_unweighted():
    balanced = lcv.PLSClassifier(2, class_weight="balanced")
    assert "(held out, unweighted)" in str(lcv.nested_cv(balanced, X, y > 1))
    assert "unweighted" not in str(lcv.nested_cv(lcv.PLSClassifier(2), X, y > 1))
