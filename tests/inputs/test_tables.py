"""Tables as people really have them: slips are refused or noted, and each remedy works."""

import re

import latentcv as lcv
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, LeavePOut, check_cv
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(40, 12)), [f"s{i}" for i in range(40)]).add_prefix("v")
y = (X["v0"] - X["v1"] + 0.5 * rng.normal(size=40)).rename("outcome")
labels = pd.Series(np.where(y > 0, "case", "control"), X.index, name="status")
regressor, classifier = lcv.PLSRegressor(6), lcv.PLSClassifier(3)


def notes(*arguments, run=lcv.nested_cv, **options):
    result = run(*arguments, **options)
    assert all(note in result.report() for note in result.notes)
    return " ".join(result.notes)


def refusal(*arguments, **options):
    with pytest.raises((ValueError, TypeError)) as caught:
        lcv.nested_cv(*arguments, **options)
    return str(caught.value)


def follow(message, pattern, **names):
    """The value of the code in the message that `pattern` finds."""
    return eval(re.search(pattern, message)[0], {"pandas": pd, "numpy": np} | names)


@pytest.mark.parametrize(
    "steps",
    [[], [StandardScaler()], [SelectKBest(f_regression, k=3)]],
    ids=["bare", "scaled", "selected"],
)
def test_the_response_among_the_variables_is_refused(steps):
    table, codes = X.assign(outcome=y), (y > 0).astype(int)
    message = refusal(make_pipeline(*steps, regressor), table, y)
    assert follow(message, r"X\.drop\(.*?\)", X=table).equals(X)
    assert "'outcome'" in refusal(make_pipeline(*steps, classifier), X.assign(outcome=codes), codes)
    assert "'outcome'" in refusal(lcv.FPCARegressor(), X, y, covariates=y.to_frame())


@pytest.mark.parametrize("seed", range(12))
def test_the_response_is_refused_however_a_selector_rounds_its_statistic(seed):
    response = pd.Series(np.random.default_rng(seed).normal(size=len(X)), X.index, name="outcome")
    pipeline = make_pipeline(SelectKBest(f_regression, k=3), regressor)
    with np.errstate(divide="ignore"):
        assert "'outcome'" in refusal(pipeline, X.assign(outcome=response), response)


def test_the_advice_for_one_row_of_a_frame_works():
    model = lcv.PLSRegressor(2).fit(X, y)
    with pytest.raises(ValueError, match="single sample") as caught:
        model.predict(X.iloc[0])
    row = follow(str(caught.value), r"X\.to_frame\(\)\.T", X=X.iloc[0])
    assert_allclose(model.predict(row), model.predict(X)[:1])


def test_missing_responses_are_counted():
    assert "the 10 rows" in refusal(regressor, X, y.mask(np.arange(len(y)) % 4 == 0))


def test_a_column_that_the_steps_drop_is_no_leak():
    table = X.assign(outcome=y, **{"Unnamed: 0": np.arange(40)})
    pipeline = make_pipeline(make_column_transformer(("passthrough", list(X))), regressor)
    result = lcv.nested_cv(pipeline, table, y)
    assert_allclose(result.y_pred, lcv.nested_cv(regressor, X, y).y_pred)
    assert not any("copy" in note or "counter" in note for note in result.notes)


@pytest.mark.parametrize(
    "numbers", [np.arange(40), rng.permutation(90)[:40]], ids=["in order", "sampled"]
)
def test_the_row_numbers_of_a_file_are_refused(numbers):
    assert "index_col=0" in refusal(regressor, X.assign(**{"Unnamed: 0": numbers}), y)


def test_other_copies_and_counters_are_named():
    assert "copy of the response, perhaps in other units or codes, in column 'mg'" in notes(
        regressor, X.assign(mg=3 + 1000 * y), y
    )
    assert "in column 'code'" in notes(
        classifier, X.assign(code=np.where(labels == "case", 7, 2)), labels
    )
    assert "counter in column 'id'" in notes(regressor, X.assign(id=rng.permutation(40) + 1), y)
    assert "counter in column 12" in notes(
        regressor, np.c_[X, np.arange(40) ** 2], y, run=lcv.cross_validate
    )
    assert "counter" not in notes(regressor, X.rank(), y)


@pytest.mark.parametrize("response", [0, 1, 150, 299])
@pytest.mark.parametrize("slope", [1e-3, -40])
def test_a_copy_of_one_among_many_responses_is_named(response, slope):
    Y = np.random.default_rng(1).normal(size=(40, 300))
    Y[:20, 0] = 2  # constant in the first rows
    Y[:8, 1] = Y[:8, 2]  # like another in the first rows
    copy = (slope * (Y[:, response] + 0.3)).astype(np.float32)
    assert "codes, in column 'mg', so" in notes(regressor, X.assign(mg=copy), Y)
    copy[25] += slope
    assert "copy" not in notes(regressor, X.assign(mg=copy), Y)


@pytest.mark.parametrize("argument", ["y", "groups"])
@pytest.mark.parametrize(
    ("usual", "slip"), [("case", "case "), ("a b", "a\N{NO-BREAK SPACE}b"), (1, "1"), (1.0, "1")]
)
def test_labels_that_read_alike_are_refused_with_a_remedy(argument, usual, slip):
    values = [usual] * 14 + [slip] * 6 + ([2, 3] if usual == 1 else ["x", "y"]) * 10
    message = refusal(classifier, X, **{"y": labels} | {argument: values})
    assert repr(usual) in message and repr(slip) in message
    assert len(set(follow(message, r"pandas\..*\)(?= does)", **{argument: values}))) == 3


@pytest.mark.parametrize("blank", ["", " ", "nan", "<NA>"])
def test_blank_labels_are_missing(blank):
    assert re.search(
        "missing label.*row 's3'", refusal(classifier, X, labels.mask(X.index == "s3", blank))
    )


def test_labels_that_differ_in_case_are_named():
    assert "'Case' and 'case' in y" in notes(classifier, X, labels.mask(y > 1.5, "Case"))
    assert "in groups" in notes(regressor, X, y, groups=list("abcdefgA") * 5)


def test_a_score_no_better_than_the_baseline_is_named_in_place_of_advice_on_counts():
    text = notes(lcv.PLSRegressor(2), X, np.random.default_rng(5).normal(size=40))
    assert "no better than the baseline" in text and "n_components" not in text


@pytest.mark.parametrize("run", [lcv.nested_cv, lcv.cross_validate])
def test_a_sample_that_makes_most_of_the_error_is_named(run):
    slipped = y.mask(X.index == "s7", 100)
    assert re.search(r"row 's7', makes \d\d% of", notes(regressor, X, slipped, run=run))
    assert "s7" not in notes(regressor, X, slipped, sample_weight=X.index != "s7", run=run)


@pytest.mark.parametrize("steps", [[], [SimpleImputer()]], ids=str)
def test_a_second_header_row_is_named(steps):
    table = X.mask(rng.random(X.shape) < 0.05 * len(steps))
    table.iloc[0] = np.linspace(1100, 2500, 12)
    assert "row 's0' lies" in notes(make_pipeline(*steps, classifier), table, labels)


def test_errors_give_labels_and_the_offending_value():
    gappy = X.copy()
    gappy.loc["s17", "v5"] = np.nan
    fitted = lcv.PLSRegressor().fit(X, y)
    for call in (
        fitted.predict,
        fitted.transform,
        fitted.distances,
        lambda table: fitted.fit(table, y[4:]),
    ):
        with pytest.raises(ValueError, match="NaN at row 's17', column 'v5'"):
            call(gappy[4:])
    assert "row 's17' of X, in column 'v5'" in refusal(
        make_pipeline(StandardScaler(), regressor), gappy, y
    )
    assert "NaN in row 's17'" in refusal(regressor, X, gappy["v5"])
    cube = xr.DataArray(
        gappy.to_numpy().reshape(40, 4, 3),
        {"dye": list("rgb"), "time": [1, 2, 4, 8]},
        ("sample", "time", "dye"),
    )
    assert "row 17, time 2, dye 'b'" in refusal(lcv.NCPLSRegressor(), cube, y)
    text = X.astype(str)
    text.loc["s9", "v3"] = "<LOD"
    assert "'<LOD', in row 's9', column 'v3'" in refusal(regressor, text, y)
    assert "'<LOD', in row 's9'" in refusal(regressor, X, text["v3"])


def test_each_common_slip_gets_a_remedy_that_works():
    for table in (X.T, X.T.to_numpy()):
        assert follow(refusal(regressor, table, y), r"X\.T", X=table).shape == X.shape
    assert "X.T" in refusal(regressor, X[:12].T, y[:12])
    one_hot = pd.get_dummies(labels)
    assert (
        follow(refusal(classifier, X, one_hot), r"y\.idxmax\(.*\)", y=one_hot).tolist()
        == labels.tolist()
    )
    lazy = pl.DataFrame(X.to_dict("list")).lazy()
    for model in (regressor, make_pipeline(StandardScaler(), regressor)):
        assert follow(refusal(model, lazy, y), r"X\.collect\(\)", X=lazy).shape == X.shape
    dated = X.assign(day=pd.date_range("2020-01-01", periods=40))
    for table in (dated, pl.DataFrame({name: dated[name].to_numpy() for name in dated})):
        assert follow(refusal(regressor, table, y), r"X\.drop\(.*\)", X=table).shape == X.shape
    blocks = {"a": X.iloc[:, :5], "b": X.iloc[:, 5:]}
    assert (
        follow(refusal(regressor, blocks, y), r"pandas\.concat\(.*?\)", X=blocks).shape == X.shape
    )
    assert "set_index" in refusal(regressor, X, y.reset_index(drop=True))
    assert follow(refusal(regressor, X[:30], y), r"y\.loc\[.*\]", X=X[:30], y=y).equals(y[:30])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("later", [[], [StandardScaler()]], ids=str)
def test_a_logarithm_of_zero_is_traced_to_its_step_and_cell(later):
    table = np.exp(X)
    table.loc["s8", "v4"] = 0
    message = refusal(make_pipeline(FunctionTransformer(np.log), *later, regressor), table, y)
    assert re.search(
        r"FunctionTransformer .*log.* infinity for row 's8' of X, in column 'v4', from 0.*log1p",
        message,
    )


def test_an_error_in_a_step_names_its_grid_point():
    pipeline = make_pipeline(SelectKBest(f_regression), regressor)
    assert "selectkbest__k=-3" in refusal(pipeline, X, y, param_grid={"selectkbest__k": [4, -3]})


def test_integer_categories_are_not_used_as_numbers():
    site = pd.Series(np.arange(40) % 3 + 1, X.index, dtype="category", name="site")
    for covariates in (site, site.to_frame()):
        assert "categories" in refusal(lcv.FPCARegressor(), X, y, covariates=covariates)
    assert "'site'" in refusal(regressor, X.assign(site=site), y)


@pytest.mark.parametrize(
    ("model", "table", "response"),
    [
        (lcv.PLSClassifier(class_weight={"case": 2}), X, labels),
        (classifier, X, (y > 0).to_numpy(np.float16)),
        (classifier, X.set_axis([np.nan, *X.columns[1:]], axis=1), labels),
        (classifier, X, np.array(["params", "n_components", "model", "repeat"])[np.arange(40) % 4]),
    ],
    ids=["class weights", "float16 labels", "NaN column", "names of our columns"],
)
def test_odd_inputs_reach_the_page(model, table, response, tmp_path):
    result = lcv.nested_cv(model, table, response)
    result.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(f"<th>{label}</th>" in page for label in result.classes)
    assert len(result.model.predict(table)) == 40


@pytest.mark.parametrize(
    "options",
    [
        {"outer": LeavePOut(10)},
        {"inner": LeavePOut(10)},
        {"outer": KFold(shuffle=True), "repeats": 10**9},
    ],
    ids=str,
)
def test_too_many_splits_are_refused_without_listing_them(options):
    assert "too many to list" in refusal(regressor, X, y, **options)


def test_a_path_of_billions_of_counts_is_refused():
    with pytest.raises(MemoryError, match="n_components=12"):
        lcv.PLSRegressor(2 * 10**9).fit(X, y).predict_path(X)


def test_wrapped_pairs_may_hide_subjects_too():
    assert "Pass groups" in refusal(
        regressor, X, y, outer=check_cv(list(KFold(4).split(X))), n_permutations=9
    )


@pytest.mark.filterwarnings("error:The groups parameter")
@pytest.mark.parametrize("overrides", [False, True])
def test_a_subclass_of_a_splitter_does_not_warn_of_unused_groups(overrides):
    class Blocks(KFold):
        if overrides:

            def split(self, X, y=None, groups=None):
                return super().split(X, y, groups)

    options = {"groups": np.arange(40) // 2, "n_permutations": 5, "permute": "blocks"}
    assert lcv.nested_cv(regressor, X, y, outer=Blocks(4), **options).permutation.n_completed == 5


def test_a_text_column_does_not_hide_the_others_from_the_notes():
    encode = make_column_transformer((OrdinalEncoder(), ["site"]), remainder="passthrough")
    table = X.assign(site=["a", "b"] * 20, copy=2 * y, run=range(40))
    said = notes(make_pipeline(encode, regressor), table, y)
    assert "in column 'copy'" in said and "counter in column 'run'" in said


def test_the_response_is_refused_in_x_under_any_monotone_transform():
    assert "holds the response" in refusal(regressor, X.assign(outcome=np.exp(y)), y)


@pytest.mark.parametrize("odd", ["<LOD", pd.Timestamp("2020-01-01")], ids=str)
def test_a_step_that_needs_numbers_gets_the_column_named(odd):
    message = refusal(make_pipeline(StandardScaler(), regressor), X.assign(odd=odd), y)
    assert "needs numbers" in message and "'odd'" in message


def test_errors_follow_a_column_through_the_steps():
    log = make_column_transformer((FunctionTransformer(np.log), ["v3"]), remainder="passthrough")
    pipeline, table = make_pipeline(log, regressor), X.abs()
    spoilt = table.assign(v3=table["v3"].mask(X.index == "s4", 0))
    where = "infinity for row 's4' of X, in column 'v3', from 0."
    with np.errstate(divide="ignore"):
        assert where in refusal(pipeline, spoilt, y)
        with pytest.raises(ValueError, match=where):
            lcv.cross_validate(pipeline, table, y).model.predict(spoilt)


def test_score_refuses_labels_that_only_read_like_the_classes():
    with pytest.raises(ValueError, match="read alike"):
        lcv.PLSClassifier().fit(X, labels).score(X, labels + " ")


def test_the_way_to_drop_the_response_works_on_a_polars_frame():
    table = pl.DataFrame(X.assign(outcome=y).to_dict("list"))
    message = refusal(regressor, table, table["outcome"])
    assert follow(message, r"X\.drop\(.*\)", X=table).columns == list(X)
