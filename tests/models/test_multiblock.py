"""Multiblock PLS, and the forms in which it takes its blocks."""

from concurrent.futures import ThreadPoolExecutor

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
import selection_oracle
from cases import TARGETS, assert_same, every_score, make_problem, make_weights, white_noise
from latentcv import preprocessing as pre
from numpy.testing import assert_allclose, assert_array_equal
from selection_checks import (
    OPERATORS,
    assert_fit_equals_oracle,
    assert_folds_equal,
    assert_folds_equal_oracle,
    assert_level_holds,
    outputs,
)
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
every_target = pytest.mark.parametrize("target", TARGETS)
every_size = pytest.mark.parametrize("size", [None, 8, (6, 3, 2)], ids=str)

NAMES = ["rna", "lipid", "clinic"]  # not in sorted order
CODES = np.arange(3).repeat([40, 15, 5])
LABELS = np.take(NAMES, CODES)
X, Y = make_problem()
X_NEW = white_noise(7, 60, seed=5)
FOLDS = np.arange(len(Y)) % 3
FRAME = pd.DataFrame(X, [f"s{i}" for i in range(len(Y))], [f"v{j}" for j in range(60)])
FRAMES = {name: FRAME.loc[:, name == LABELS] for name in NAMES}
ARRAYS = {name: table.to_numpy() for name, table in FRAMES.items()}


def multiblock(target="1y", count=3, **options):
    is_classifier = target.endswith("class")
    kind = lcv.MultiblockPLSClassifier if is_classifier else lcv.MultiblockPLSRegressor
    return kind(count, **options)


@every_target
@every_size
@pytest.mark.parametrize("block_scaling", [True, False])
def test_a_fit_equals_the_oracle(target, size, block_scaling):
    X, y = make_problem(target=target)
    options = {"class_weight": "balanced"} if target == "3class" else {"scaling": "pareto"}
    model = multiblock(
        target, blocks=CODES, n_variables=size, block_scaling=block_scaling, **options
    )
    assert_fit_equals_oracle(model, X, y, X_NEW, make_weights(len(y)))


@every_target
@every_size
@pytest.mark.parametrize("operator", OPERATORS)
def test_cross_validation_equals_refits(target, size, operator):
    X, y = make_problem(target=target)
    model = multiblock(target, blocks=CODES, n_variables=size)
    result = assert_folds_equal_oracle(
        model, X, y, FOLDS, operator, sample_weight=make_weights(len(y))
    )
    assert result.grid == ({},)


@pytest.mark.parametrize("size", [None, 60, (40, 15, 5)], ids=str)
def test_with_nothing_dropped_it_is_nipals_on_the_scaled_blocks(size):
    X, y = make_problem(target="3y")
    scales = np.sqrt(np.bincount(CODES, X.var(axis=0, ddof=1)))[CODES]
    dense = lcv.PLSRegressor(3, algorithm="nipals").fit(X / scales, y)
    model = multiblock(blocks=CODES, n_variables=size).fit(X, y)
    assert_same(model.predict(X_NEW), dense.predict(X_NEW / scales))
    assert_allclose(model.x_scale_, scales)
    assert_allclose(model.block_totals_, np.bincount(CODES, dense.vip_**2) / 60)


@every_size
def test_the_block_scores_add_up_to_the_scores(size):
    model = multiblock(n_variables=size).fit(FRAMES, Y)
    joined = np.einsum("ba,bna->na", np.sqrt(model.block_importance_), model.block_scores_)
    assert_same(joined, model.x_scores_)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_fit_from_moments_has_the_block_scores_of_one_from_rows(class_weight, monkeypatch):
    tall = white_noise(3000, 6, seed=1)
    labels = tall[:, 0] + tall[:, 4] + tall[:, 5] ** 2 > 2
    model = multiblock("2class", blocks=[0, 0, 0, 1, 1, 1], class_weight=class_weight)
    monkeypatch.setenv("LATENTCV_OPERATOR", "raw")
    expected = model.fit(tall, labels).block_scores_
    monkeypatch.setenv("LATENTCV_OPERATOR", "moments")
    assert_same(model.fit(tall, labels).block_scores_, expected)


def test_one_block_without_scaling_is_sparse_pls():
    model = multiblock(n_variables=[7], block_scaling=False).fit({"all": X}, Y)
    assert_same(
        model.predict(X_NEW), lcv.SparsePLSRegressor(3, n_variables=7).fit(X, Y).predict(X_NEW)
    )


def test_a_constant_block_has_no_importance_and_no_effect():
    model = multiblock(scaling="autoscale").fit(ARRAYS | {"flat": np.ones((len(Y), 2))}, Y)
    assert model.block_totals_[3] == 0 and not model.block_scores_[3].any()
    assert_same(model.x_scores_, multiblock(scaling="autoscale").fit(ARRAYS, Y).x_scores_)


@every_size
def test_weight_2_repeats_a_row_and_0_deletes_it(size):
    weights, model = np.arange(len(Y)) % 3, multiblock(blocks=CODES, n_variables=size)
    weighted = clone(model).fit(X, Y, sample_weight=weights)
    repeated = clone(model).fit(X.repeat(weights, axis=0), Y.repeat(weights))
    assert_same(outputs(weighted, X_NEW), outputs(repeated, X_NEW))
    assert_same(weighted.block_importance_, repeated.block_importance_)


FORMS = {
    "list": (X, LABELS.tolist()),
    "array": (FRAME, LABELS),
    "series": (X, pd.Series(LABELS, dtype="category")),
    "series by name": (FRAME, pd.Series(LABELS, FRAME.columns)[::-1]),
    "frames": (FRAMES, None),
    "arrays": (ARRAYS, None),
    "frames and arrays": (ARRAYS | {"lipid": FRAMES["lipid"]}, None),
    "two levels": (pd.concat(FRAMES, axis=1), None),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "steps", [[], [pre.Impute("median"), pre.Filter(top=45)]], ids=["bare", "steps"]
)
def test_every_form_of_blocks_gives_the_same_run(form, steps, tmp_path):
    table, blocks = FORMS[form]
    y = pd.Series(Y, FRAME.index)

    def run(table, **options):
        model = multiblock(**options)
        return lcv.nested_cv(make_pipeline(*steps, model) if steps else model, table, y)

    expected = run(X, blocks=CODES, n_variables=[6, 3, 2])
    result = run(table, blocks=blocks, n_variables={"clinic": 2, "rna": 6, "lipid": 3})
    assert_same(result.y_pred, expected.y_pred)
    assert_same(result.importance()["vip"], expected.importance()["vip"].to_numpy())
    result.save(tmp_path / "result.lcv")
    loaded = lcv.load(tmp_path / "result.lcv").model
    for model in (result.model, loaded):
        assert (model[-1] if steps else model).blocks_.tolist() == NAMES
        assert_same(model.predict(table), expected.model.predict(X))
        assert_same(model.transform(table), expected.model.transform(X))
        assert model.score(table, y) == pytest.approx(expected.model.score(X, Y))
    if blocks is None or not steps:
        assert_same(clone(loaded).fit(table, Y).predict(table), expected.model.predict(X))


def test_blocks_need_not_be_contiguous():
    order = np.argsort(np.r_[:40, :15, :5], kind="stable")  # a column of each block in turn
    mixed = multiblock(n_variables=dict.fromkeys(NAMES, 3))
    mixed.fit(pd.concat(FRAMES, axis=1).iloc[:, order], Y)
    assert_array_equal(mixed.blocks_[mixed.block_of_], LABELS[order])
    assert_same(mixed.predict(FRAMES), clone(mixed).fit(FRAMES, Y).predict(FRAMES))


@pytest.mark.parametrize("container", ["default", "pandas"])
@pytest.mark.parametrize("first", [pre.Impute("median"), pre.RowWise(Normalizer())], ids=repr)
def test_a_dict_passes_through_our_steps_in_a_plain_pipeline(container, first):
    pipeline = make_pipeline(clone(first), pre.Filter(top=45), multiblock())
    pipeline.set_output(transform=container).fit(FRAMES, Y)
    table = clone(first).fit_transform(X)
    kept = np.sort(np.argsort(-table.var(axis=0))[:45])
    expected = multiblock(blocks=CODES[kept]).fit(table[:, kept], Y).predict(table[:, kept])
    assert_same(pipeline.predict(dict(reversed(FRAMES.items()))), expected)


def reverse_columns(table):
    return np.asarray(table)[:, ::-1]


@pytest.mark.parametrize(
    "steps",
    [
        [pre.Filter(top=30)],
        [pre.Ranges([(10, 50)])],
        [StandardScaler()],
        [SelectKBest(f_regression, k=30)],
        [SelectKBest(f_regression, k=40), pre.Filter(top=25)],
        [pre.Filter(top=40), FunctionTransformer(reverse_columns)],
    ],
    ids=repr,
)
def test_blocks_follow_the_columns_that_each_fold_keeps(steps):
    model = multiblock(n_variables=(6, 3, 2))

    def refit(params, train, test):
        fitted, columns = make_pipeline(*clone(steps)).fit(X[train], Y[train]), np.arange(60)
        table = fitted.transform(X)
        if not isinstance(steps[0], StandardScaler):
            columns = fitted.transform(columns[None]).ravel().astype(int)
        point = clone(model).set_params(blocks=CODES[columns])
        return selection_oracle.refit(point, table[train], Y[train], table[test])

    pipeline = make_pipeline(*steps, model)
    assert_folds_equal(refit, pipeline, FRAMES, Y, FOLDS)
    final = lcv.cross_validate(pipeline, FRAMES, Y, components=[3]).model
    assert_same(final.predict(FRAMES), refit({}, FOLDS >= 0, FOLDS >= 0).values[-1, :, 0])
    assert final[-1].blocks_.tolist() == NAMES


def test_a_step_that_mixes_columns_is_refused():
    with pytest.raises(ValueError, match=r"'pca0', which cannot be traced .* block is unknown"):
        lcv.cross_validate(make_pipeline(PCA(5), multiblock()), FRAMES, Y)


def test_a_table_without_blocks_is_one_block_with_a_warning():
    with pytest.warns(lcv.LatentCVWarning, match="without blocks"):
        assert len(multiblock().fit(X, Y).blocks_) == 1


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("run", [lcv.cross_validate, lcv.nested_cv])
def test_a_run_says_once_that_a_table_has_no_blocks(run, refit):
    model = make_pipeline(StandardScaler(), multiblock())
    grid = {"multiblockplsregressor__block_scaling": [True, False]}
    for table, times in ((X, 1), (FRAMES, 0)):
        notes = run(model, table, Y, param_grid=grid, refit=refit).notes
        assert sum("without blocks" in note for note in notes) == times


def test_other_models_take_a_dict_only_beside_a_multiblock_model():
    for call in (lcv.PLSRegressor.fit, lcv.cross_validate):
        with pytest.raises(TypeError, match="X is a dict"):
            call(lcv.PLSRegressor(), FRAMES, Y)
    both = lcv.cross_validate([lcv.PLSRegressor(), multiblock()], FRAMES, Y)
    assert_same(both.y_pred[:2], lcv.cross_validate(lcv.PLSRegressor(), X, Y).y_pred)


def test_another_model_that_wins_on_a_dict_predicts_from_one():
    result = lcv.cross_validate([lcv.PLSRegressor(), multiblock()], FRAMES, Y, rule=lambda _: 1)
    assert_same(result.model.predict(FRAMES), lcv.PLSRegressor().fit(X, Y).predict(X))


LIPID = FRAMES["lipid"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (FRAMES | {"lipid": LIPID[1:]}, {}, r"X\['lipid'\] has 35 rows.*X\['rna'\] has 36.*'s0'"),
        (FRAMES | {"lipid": LIPID[::-1]}, {}, r"X\['lipid'\] differs .* X\['rna'\].*'s35'.*'s0'"),
        (FRAMES | {"lipid": LIPID.rename({"s4": "t4"})}, {}, r"'lipid'.*'rna'.*'t4'.*'s4'"),
        (ARRAYS | {"lipid": X[1:]}, {}, r"X\['lipid'\] has 35 rows"),
        (ARRAYS | {"lipid": X[:, :0]}, {}, r"X\['lipid'\] has shape \(36, 0\)"),
        (FRAMES | {"lipid": LIPID.assign(v41=np.nan)}, {}, r"NaN at row 's0'.*'lipid', 'v41'"),
        ({}, {}, "empty dict"),
        (X, {"blocks": CODES[1:]}, "blocks has 59 labels, but X has 60 columns"),
        (X, {"blocks": "rna"}, "one label per column"),
        (X, {"blocks": {"rna": [0, 1]}}, "one label per column"),
        (X, {"blocks": [None, *LABELS[1:]]}, "no label for column 0"),
        (FRAME, {"blocks": pd.Series(LABELS, FRAME.columns)[1:]}, "lacks the columns 'v0'"),
        (FRAMES, {"n_variables": 61}, "asks for 61 variables"),
        (FRAMES, {"n_variables": [5, 5, 6]}, "6 variables of the block 'clinic', which has 5"),
        (FRAMES, {"n_variables": [5, 5]}, "2 sizes, but the blocks are 'rna', 'lipid', 'clinic'"),
        (FRAMES, {"n_variables": {"rna": 5}}, "names 'rna', but the blocks are"),
        (FRAMES, {"n_variables": [5, 0, 5]}, "must be at least 1"),
        (FRAMES, {"block_scaling": "yes"}, "block_scaling must be True or False"),
    ],
)
def test_bad_blocks_and_options_are_refused(table, options, message):
    model = multiblock(**options)
    for call in (type(model).fit, lcv.cross_validate, lcv.nested_cv):
        with pytest.raises((TypeError, ValueError), match=message):
            call(model, table, Y)


def test_a_block_that_holds_the_response_is_refused():
    table, y = FRAMES | {"lipid": LIPID.assign(dose=Y)}, pd.Series(Y, FRAME.index, name="dose")
    with pytest.raises(ValueError, match=r"holds the response.*Drop it from the block 'lipid'"):
        lcv.nested_cv(multiblock(), table, y)


def test_a_block_that_the_steps_empty_keeps_its_place():
    pipeline = make_pipeline(pre.Filter(top=10), multiblock(n_variables=[3, 3]))
    model = lcv.nested_cv(pipeline, {"loud": 100 * X[:, :20], "quiet": X[:, 20:]}, Y).model[-1]
    assert_allclose(model.block_totals_, [1, 0])


def test_y_must_line_up_with_the_blocks():
    with pytest.raises(ValueError, match="index of y differs"):
        lcv.nested_cv(multiblock(), FRAMES, pd.Series(Y, FRAME.index)[::-1])


@pytest.mark.parametrize("steps", [[], [pre.SNV()], [StandardScaler()]], ids=repr)
def test_new_blocks_are_matched_by_name_or_refused(steps):
    model = make_pipeline(*steps, multiblock()) if steps else multiblock()
    model = lcv.cross_validate(model, FRAMES, Y).model
    for table in (dict(reversed(FRAMES.items())), ARRAYS):
        assert_same(model.predict(table), model.predict(FRAMES))
    for table, message in [
        ({"rna": FRAMES["rna"], "lipid": LIPID}, "lacks the block 'clinic'"),
        (FRAMES | {"gut": LIPID}, "unknown block 'gut'"),
        (FRAMES | {"lipid": LIPID.iloc[:, ::-1]}, r"same order(.|\n)*X\['lipid'\]"),
        (ARRAYS | {"lipid": X}, r"X\['lipid'\] has 60 columns, but had 15"),
        (FRAMES | {"lipid": LIPID[::-1]}, r"index of X\['lipid'\] differs"),
        (pd.concat(dict(reversed(FRAMES.items())), axis=1), "same order"),
        (FRAMES | {"lipid": LIPID.assign(v41=np.inf)}, r"infinity .*'s0'.*'lipid', 'v41'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(table)


def test_threads_and_executors_change_no_bit():
    def run(**options):
        model = make_pipeline(pre.Filter(top=50), multiblock())
        grid = {"multiblockplsregressor__n_variables": [(3, 2, 1), 10, None]}
        return every_score(
            lcv.nested_cv(model, FRAMES, Y, param_grid=grid, n_permutations=12, **options)
        )

    expected = run(n_threads=1)
    assert_array_equal(run(n_threads=3), expected)
    with ThreadPoolExecutor(2) as executor:
        assert_array_equal(run(executor=executor), expected)


def test_noise_scores_at_chance_and_the_permutation_test_holds_its_level():
    y, model = np.arange(24) % 2, multiblock("2class", 2, blocks=CODES, n_variables=(4, 3, 2))
    options = {"outer": 4, "metric": "auroc", "n_permutations": 19, "refit": False, "n_threads": 1}
    results = [
        lcv.nested_cv(model, white_noise(24, 60, seed=seed), y, random_state=seed, **options)
        for seed in range(200)
    ]
    scores = [result.score for result in results]
    assert abs(np.mean(scores) - 0.5) < 3 * np.std(scores) / np.sqrt(len(scores))
    assert_level_holds([result.permutation.p_value for result in results])


def test_a_block_that_the_steps_cut_below_its_size_draws_a_note():
    first, second = np.random.default_rng(0).normal(size=(2, 30, 6))
    second[2:, :4] = np.nan
    model = make_pipeline(
        pre.Filter(max_missing=0.2), lcv.MultiblockPLSRegressor(n_variables=(3, 3))
    )
    notes = lcv.nested_cv(model, {"a": first, "b": second}, first[:, :2].sum(axis=1)).notes
    [note] = [note for note in notes if "the steps leave" in note]
    assert "3 variables of the block 'b', but the steps leave 2" in note


def test_a_list_of_tables_is_told_to_be_a_dict():
    for call in (lcv.MultiblockPLSRegressor.fit, lcv.cross_validate):
        with pytest.raises(TypeError, match=r"X is a list of tables.*Pass a dict"):
            call(lcv.MultiblockPLSRegressor(), list(FRAMES.values()), Y)
