"""Multilevel models, which compare the rows of each subject."""

from concurrent.futures import ThreadPoolExecutor

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
import selection_oracle
import sklearn
from cases import assert_same, every_score, held_out_values, make_problem, white_noise
from latentcv import preprocessing as pre
from numpy.testing import assert_array_equal
from packaging.version import parse as parse_version
from selection_checks import (
    OPERATORS,
    assert_folds_equal,
    assert_folds_equal_oracle,
    assert_level_holds,
    outputs,
)
from selection_oracle import within
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

GROUPS = np.random.default_rng(0).permutation(np.arange(12).repeat([2, 3, 4] * 4))
SUBJECTS = np.array([f"p{code}" for code in GROUPS])
FOLDS = GROUPS % 4
X, Y = make_problem()
X = X + 3 * white_noise(12, 60, seed=1)[GROUPS]
CLASSES = make_problem(target="3class")[1]
X_NEW, NEW_GROUPS = white_noise(7, 60, seed=5), np.array([*"abaabcc"])
BLOCKS = np.arange(60) // 25
PLAIN = [
    getattr(lcv, family + task)(2, scaling="autoscale", **options)
    for family, options in {
        "PLS": {},
        "OPLS": {},
        "SparsePLS": {"n_variables": 8},
        "MultiblockPLS": {"blocks": BLOCKS},
    }.items()
    for task in ("Regressor", "Classifier")
]
every_model = pytest.mark.parametrize("plain", PLAIN, ids=lambda model: type(model).__name__)


def multilevel(model):
    return clone(model).set_params(multilevel=True)


def responses(model):
    """y as given, and as a multilevel model predicts it."""
    return (CLASSES, CLASSES) if is_classifier(model) else (Y, within(Y, GROUPS))


@every_model
def test_a_fit_is_the_plain_fit_to_centred_rows(plain):
    y, deviations = responses(plain)
    model = multilevel(plain).fit(X, y, groups=SUBJECTS)
    expected, centred = clone(plain).fit(within(X, GROUPS), deviations), within(X_NEW, NEW_GROUPS)
    assert_same(outputs(model, X_NEW, groups=NEW_GROUPS), outputs(expected, centred))
    for method in ("predict", "predict_path", "transform"):
        found = getattr(model, method)(X_NEW, groups=NEW_GROUPS)
        assert_same(found, getattr(expected, method)(centred), note=method)
    assert_same(model.distances(X_NEW, groups=NEW_GROUPS).q, expected.distances(centred).q)
    assert_same(model.distances().t2, expected.t2_)
    assert_same(multilevel(plain).fit_transform(X, y, groups=SUBJECTS), expected.x_scores_)
    score = expected.score(within(X, GROUPS), deviations)
    assert model.score(X, y, groups=SUBJECTS) == pytest.approx(score)


@every_model
def test_cross_validation_is_the_plain_run_on_centred_rows(plain):
    y, deviations = responses(plain)
    result = lcv.nested_cv(multilevel(plain), X, y, groups=SUBJECTS, outer=FOLDS)
    expected = lcv.nested_cv(plain, within(X, GROUPS), deviations, groups=SUBJECTS, outer=FOLDS)
    assert_same(result.y_true, deviations)
    assert_same(held_out_values(result), held_out_values(expected))
    assert_same(result.importance()["vip"], expected.importance()["vip"].to_numpy())
    assert_same(outputs(result.model, X, groups=GROUPS), outputs(expected.model, within(X, GROUPS)))


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("method", ["threshold", "eliminate"])
def test_cross_validation_equals_refits(operator, method):
    weights = 1 + np.arange(len(Y)) % 3 / 2
    for model, y in [
        (lcv.SparsePLSRegressor(), Y),
        (lcv.SparsePLSClassifier(class_weight="balanced"), CLASSES),
    ]:
        model.set_params(method=method, multilevel=True)
        options = {"groups": GROUPS, "sample_weight": weights}
        assert_folds_equal_oracle(model, X, y, FOLDS, operator, **options)


@pytest.mark.parametrize(
    "step", [pre.SNV(), pre.Filter(top=30), QuantileTransformer(n_quantiles=9)], ids=repr
)
def test_rows_are_centred_after_the_steps(step, tmp_path):
    model = lcv.SparsePLSClassifier(n_variables=8, multilevel=True)

    def refit(params, train, test):
        table = clone(step).fit(X[train]).transform(X)
        groups = {"groups": GROUPS[train], "groups_new": GROUPS[test]}
        return selection_oracle.refit(model, table[train], CLASSES[train], table[test], **groups)

    pipeline = make_pipeline(step, model)
    assert_folds_equal(refit, pipeline, X, CLASSES, FOLDS, groups=GROUPS)
    result = lcv.cross_validate(pipeline, X, CLASSES, groups=GROUPS, components=[2])
    expected, fitted = refit({}, FOLDS >= 0, FOLDS == 0).scores[-1], [result.model]
    if not isinstance(step, QuantileTransformer):
        result.save(tmp_path / "result.lcv")
        fitted.append(lcv.load(tmp_path / "result.lcv").model)
    rows, y, groups = X[FOLDS == 0], CLASSES[FOLDS == 0], SUBJECTS[FOLDS == 0]
    for final in fitted:
        assert_same(final.decision_function(rows, groups=groups), expected)
        assert_array_equal(final.predict(rows, groups=groups), expected.argmax(axis=1))
        assert final.score(rows, y, groups=groups) == np.mean(expected.argmax(axis=1) == y)
        assert_same(final.transform(rows, groups=groups), final[-1].x_scores_[FOLDS == 0])
        with pytest.raises(ValueError, match="needs groups"):
            final.predict(rows)


def test_a_row_of_weight_0_is_deleted_from_its_subject():
    kept = np.arange(len(Y)) != np.argmax(GROUPS == 2)
    model = multilevel(PLAIN[0])
    weighted, deleted = (
        lcv.cross_validate(model, X[rows], Y[rows], cv=FOLDS[rows], groups=GROUPS[rows], **options)
        for rows, options in [(slice(None), {"sample_weight": kept * 1.0}), (kept, {})]
    )
    assert_same(weighted.y_pred[:, kept], deleted.y_pred)
    assert_same(weighted.model.coef_, deleted.model.coef_)


LONE = np.where(np.arange(len(Y)) == np.argmax(GROUPS == 2), "solo", SUBJECTS)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {}, "multilevel=True .* needs groups"),
        (Y, {"groups": LONE}, r"subject 'solo' of groups has only one row \(row \d+\)"),
        (
            Y,
            {"groups": SUBJECTS, "sample_weight": np.arange(len(Y)) != np.argmax(GROUPS == 0)},
            "'p0' of groups has only one row with a positive weight",
        ),
        (0.1 * GROUPS, {"groups": GROUPS}, "y is constant within every subject"),
        (
            np.where(np.arange(len(Y)) % 2, 0.1 * GROUPS + 0.2, 0.1 * (GROUPS + 2)),
            {"groups": GROUPS},
            "y is constant within every subject",
        ),
        (GROUPS % 2, {"groups": GROUPS}, "y is constant within every subject"),
        (pd.DataFrame({"dose": Y, "age": GROUPS}), {"groups": GROUPS}, "'age' of y is constant"),
    ],
)
def test_designs_with_nothing_to_compare_are_refused(y, options, message):
    model = multilevel(PLAIN[np.asarray(y).dtype.kind == "i"])
    for call in (type(model).fit, lcv.cross_validate, lcv.nested_cv):
        with pytest.raises(ValueError, match=message):
            call(model, X, y, **options)


def test_a_column_that_differs_within_subjects_only_by_rounding_is_constant():
    rng, groups = np.random.default_rng(0), np.arange(40) // 5
    X, y = rng.normal(size=(40, 4)), rng.normal(size=40)
    X[:, 3] = (1 + groups) * np.where(np.arange(40) % 2, 0.3, 0.1 + 0.2)
    model = lcv.PLSRegressor(2, scaling="autoscale", multilevel=True)
    assert model.fit(X, y, groups=groups).coef_[3] == 0
    with_it, without = (lcv.nested_cv(model, part, y, groups=groups) for part in (X, X[:, :3]))
    assert with_it.score == pytest.approx(without.score, rel=1e-12)


def test_a_missing_value_is_named():
    table = pd.DataFrame(X).add_prefix("v")
    table.loc[4, "v7"] = np.nan
    model = multilevel(PLAIN[0])
    for call in (type(model).fit, lcv.nested_cv):
        with pytest.raises(ValueError, match="NaN at row 4, column 'v7'"):
            call(model, table, Y, groups=GROUPS)
    with pytest.raises(ValueError, match="NaN at row 4, column 'v7'"):
        model.fit(X, Y, groups=GROUPS).predict(table, groups=GROUPS)


@pytest.mark.parametrize(
    "method", ["predict", "predict_path", "decision_function", "transform", "distances"]
)
def test_new_rows_need_their_subjects(method):
    model = multilevel(PLAIN[1]).fit(X, CLASSES, groups=GROUPS).set_params(multilevel=False)
    for groups, message in [(None, "needs groups"), (LONE, "'solo'"), (GROUPS[1:], "has 35 rows")]:
        with pytest.raises(ValueError, match=message):
            getattr(model, method)(X, groups=groups)


def test_a_pipeline_checks_the_index_of_groups():
    table = pd.DataFrame(X, [f"s{i}" for i in range(len(Y))])
    groups = pd.Series(GROUPS, table.index)
    pipeline = make_pipeline(StandardScaler(), multilevel(PLAIN[0]))
    model = lcv.cross_validate(pipeline, table, Y, groups=groups).model
    assert_same(model.predict(table, groups=groups), model.predict(X, groups=GROUPS))
    with pytest.raises(ValueError, match="index of groups differs"):
        model.predict(table, groups=groups[::-1])


def test_pandas_scores_keep_the_index():
    table = pd.DataFrame(X, [f"s{i}" for i in range(len(Y))])
    model = multilevel(PLAIN[0]).set_output(transform="pandas")
    assert model.fit_transform(table, Y, groups=GROUPS).index.equals(table.index)
    assert model.transform(table, groups=GROUPS).index.equals(table.index)


def test_a_plain_model_refuses_groups_in_fit_and_ignores_them_afterwards():
    with pytest.raises(ValueError, match="Set multilevel=True"):
        clone(PLAIN[0]).fit(X, Y, groups=GROUPS)
    model = clone(PLAIN[0]).fit(X, Y)
    assert_array_equal(model.predict(X, groups=GROUPS), model.predict(X))


def test_metadata_routing_gives_groups_only_to_a_multilevel_model():
    plain, folds = PLAIN[0], GroupKFold(3)
    expected = [
        cross_val_score(plain, *data, groups=GROUPS, cv=folds)
        for data in [(X, Y), (within(X, GROUPS), within(Y, GROUPS))]
    ]
    with config_context(enable_metadata_routing=True):
        paired = multilevel(plain)
        if parse_version(sklearn.__version__) < parse_version("1.8"):
            paired.set_score_request(groups=True)
        found = [
            cross_val_score(model, X, Y, params={"groups": GROUPS}, cv=folds)
            for model in (plain, paired)
        ]
    assert_same(found, expected)


def test_only_classifiers_can_be_compared_with_their_plain_form():
    grid = {"multilevel": [False, True]}
    with pytest.raises(ValueError, match="scores cannot be compared"):
        lcv.nested_cv(PLAIN[0], X, Y, groups=GROUPS, param_grid=grid)
    with pytest.raises(ValueError, match="scores cannot be compared"):
        lcv.nested_cv([PLAIN[0], multilevel(PLAIN[2])], X, Y, groups=GROUPS)
    both, *alone = (
        lcv.cross_validate(PLAIN[1], X, CLASSES, groups=GROUPS, param_grid={"multilevel": values})
        for values in ([False, True], [False], [True])
    )
    assert_same(both.y_score, np.concatenate([result.y_score for result in alone]))


def test_folds_must_keep_subjects_whole():
    with pytest.raises(ValueError, match="group"):
        lcv.nested_cv(multilevel(PLAIN[0]), X, Y, groups=GROUPS, outer=np.arange(len(Y)) % 3)


def test_permutations_stay_within_subjects_even_if_some_lack_a_class():
    y = np.where(GROUPS < 8, GROUPS % 2, CLASSES > 0)
    model, options = multilevel(PLAIN[1]), {"groups": GROUPS, "n_permutations": 5}
    assert lcv.nested_cv(model, X, y, **options).permutation.scheme == "within_groups"
    for scheme in ("rows", "blocks", "groups", "shift"):
        with pytest.raises(ValueError, match=f"{scheme!r} does not suit multilevel"):
            lcv.nested_cv(model, X, y, permute=scheme, **options)


def test_threads_and_executors_change_no_bit():
    def run(**options):
        model = make_pipeline(pre.Filter(top=50), multilevel(PLAIN[4]))
        return every_score(lcv.nested_cv(model, X, Y, groups=GROUPS, n_permutations=12, **options))

    expected = run(n_threads=1)
    assert_array_equal(run(n_threads=3), expected)
    with ThreadPoolExecutor(2) as executor:
        assert_array_equal(run(executor=executor), expected)


def test_noise_scores_at_chance_and_the_permutation_test_holds_its_level():
    groups, y = np.divmod(np.arange(40), 2)
    options = {"groups": groups, "outer": 4, "metric": "auroc", "refit": False, "n_threads": 1}
    results = []
    for seed in range(200):
        noise = white_noise(60, 30, seed=seed)
        table = noise[:40] + 3 * noise[40:][groups]
        model = multilevel(PLAIN[1])
        results.append(
            lcv.nested_cv(model, table, y, n_permutations=19, random_state=seed, **options)
        )
    scores = [result.score for result in results]
    assert abs(np.mean(scores) - 0.5) < 3 * np.std(scores) / np.sqrt(len(scores))
    assert_level_holds([result.permutation.p_value for result in results])
