"""Names, coordinates and the positive class are checked or used by every public call."""

import pickle

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from latentcv import plots
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OrdinalEncoder, StandardScaler

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::latentcv.LatentCVWarning")
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 9, size=(48, 12)), [f"s{i}" for i in range(48)]).add_prefix("v")
y = (X["v2"] + 0.3 * X["v7"] + rng.normal(size=48)).rename("y")
status = pd.Series(
    pd.Categorical(np.where(y > y.median(), "case", "control"), ["control", "case"]), X.index
)
WAVELENGTHS = np.arange(1100, 1124, 2)
TIMES = np.r_[np.linspace(0, 1, 8), 2, 4, 7, 10]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def ending_in_pls(*steps):
    return make_pipeline(*steps, lcv.PLSRegressor(2))


@pytest.mark.parametrize("kind", [int, float, str])
def test_a_pipeline_checks_numeric_headers_in_every_call(kind):
    table = X.set_axis(WAVELENGTHS.astype(kind), axis=1)
    result = lcv.nested_cv(ending_in_pls(Normalizer()), table, y)
    for model in (
        result.model,
        pickle.loads(pickle.dumps(result.model)),
        clone(result.model).fit(table, y),
    ):
        assert isinstance(model, Pipeline)
        for wrong in (table.iloc[:, ::-1], table.set_axis(WAVELENGTHS + 2, axis=1)):
            for call in (model.predict, model.transform, model[:-1].transform):
                with pytest.raises(ValueError, match="feature names"):
                    call(wrong)
            with pytest.raises(ValueError, match="feature names"):
                plots.distances(model, wrong)
        for other in (int, float, str):
            assert_array_equal(
                model.predict(X.set_axis(WAVELENGTHS.astype(other), axis=1)), model.predict(table)
            )


def test_a_saved_pipeline_checks_the_modes_of_an_xarray(tmp_path):
    coords = {"time": [0.0, 1, 3, 9], "channel": list("abcd")}
    cube = xr.DataArray(rng.normal(size=(48, 4, 4)), coords, ("sample", *coords))
    result = lcv.nested_cv(ending_in_pls(lcv.FPCA(5)), cube, y.to_numpy())
    assert_array_equal(result.model[0].grid_, coords["time"])
    result.save(tmp_path / "result.lcv")
    for model in (result.model, lcv.load(tmp_path / "result.lcv").model):
        with pytest.raises(ValueError, match="transpose"):
            model.predict(cube.transpose("sample", "channel", "time"))
        with pytest.raises(ValueError, match="coordinates"):
            model.predict(cube.sortby("time", ascending=False))


def test_headers_as_text_equal_headers_as_numbers():
    table = X.set_axis([np.nan, *(WAVELENGTHS[1:] / 3)], axis=1)
    model = lcv.PLSRegressor().fit(table.rename(columns=str), y)
    assert_array_equal(model.predict(table), model.predict(X.to_numpy()))


@pytest.mark.parametrize(
    "table",
    [
        X.set_axis(TIMES, axis=1),
        X.set_axis(TIMES.astype(str), axis=1),
        X.set_axis(pd.to_timedelta(TIMES, "s"), axis=1),
        xr.DataArray(X.to_numpy(), {"time": TIMES}, ("trial", "time")),
    ],
    ids=["numbers", "text", "durations", "xarray"],
)
def test_fpca_takes_its_grid_from_the_data(table):
    values, response = X.to_numpy(), y.to_numpy()
    assert_allclose(lcv.FPCA(2).fit(table).grid_, TIMES)
    assert_allclose(lcv.fpca_stability(lcv.FPCA(2), table, n_bootstrap=2).model.grid_, TIMES)
    expected = lcv.nested_cv(lcv.FPCARegressor(3, grid=TIMES), values, response)
    for steps in ([], [SimpleImputer()], [FunctionTransformer(np.array)]):
        result = lcv.nested_cv(make_pipeline(*steps, lcv.FPCARegressor(3)), table, response)
        assert_allclose(result.y_pred, expected.y_pred)
        assert_allclose(result.model.predict(table), expected.model.predict(values))


def test_falling_headers_are_a_grid_but_unsorted_ones_are_refused():
    table = X.set_axis(TIMES, axis=1)
    falling = lcv.FPCA(2).fit(table.iloc[:, ::-1])
    assert_array_equal(falling.grid_, TIMES[::-1])
    assert_allclose(falling.explained_variance_, lcv.FPCA(2).fit(table).explained_variance_)
    with pytest.raises(ValueError, match=r"from '10\.0' to '2\.0'.*key=float"):
        lcv.FPCA(2).fit(table.rename(columns=str).sort_index(axis=1))


def test_fill_gaps_takes_its_grid_from_the_headers():
    curve = pd.DataFrame([[0, np.nan, 10, np.nan, 0]], columns=[0.0, 10, 100, 150, 2800])
    assert_allclose(lcv.fill_gaps(curve, max_gap=200), [[0, 1, 10, np.nan, 0]])


@pytest.mark.parametrize(
    "table", [X, X.to_numpy(), X.set_axis(WAVELENGTHS, axis=1)], ids=["text", "none", "numbers"]
)
@pytest.mark.parametrize(
    "function",
    [
        lambda table: pd.DataFrame(table).iloc[:, ::-1],
        lambda table: np.log(np.asarray(table))[:, ::-1],
        lambda table: np.asarray(table)[:, [7, 2, 4]],
        lambda table: np.asarray(table) / np.asarray(table).std(axis=1, keepdims=True),
        lambda table: savgol_filter(table, 5, 4),
    ],
    ids=["frame", "reversed logs", "selection", "row scaling", "smoothing"],
)
def test_importance_names_what_the_last_step_saw(function, table):
    result = lcv.nested_cv(ending_in_pls(FunctionTransformer(function)), table, y.to_numpy())
    name = pd.DataFrame(table).columns[2]
    assert result.importance()["vip"].idxmax() == name
    assert plots.vip(result.model, top=1).get_yticklabels()[0].get_text() == str(name)


def test_mixed_columns_do_not_get_the_names_of_x():
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(12, 12)))[0]
    result = lcv.nested_cv(
        ending_in_pls(FunctionTransformer(lambda table: np.dot(table, rotation))), X, y
    )
    assert result.importance().index.tolist() == [f"output{place}" for place in range(12)]


def test_variables_that_differ_between_training_sets_are_not_averaged():
    result = lcv.nested_cv(ending_in_pls(PCA(8)), X, y)
    table = result.importance()
    assert_allclose(table["coefficient"], result.model[-1].coef_)
    assert not table["n_folds"].any() and table["vip_sd"].isna().all()


def test_importance_after_a_column_transformer_with_a_nameless_step():
    logs = make_column_transformer(
        (FunctionTransformer(np.log), ["v7", "v2"]), remainder="passthrough"
    )
    result = lcv.nested_cv(Pipeline((("logs", logs), ("pls", lcv.PLSRegressor(2)))), X, y)
    assert result.importance().index.tolist() == X.columns.tolist()
    assert result.importance()["coefficient"].idxmax() == "v2"
    assert result.plot().axes


@pytest.mark.parametrize(
    "model", [lcv.PLSRegressor(), lcv.FPCARegressor(2), ending_in_pls(StandardScaler())], ids=repr
)
def test_score_checks_the_index(model):
    fitted = lcv.cross_validate(model, X, y).model
    assert fitted.score(X, y) == fitted.score(X, y.to_numpy())
    for arguments in ((y[::-1],), (y, y[::-1])):
        with pytest.raises(ValueError, match="index of"):
            fitted.score(X, *arguments)


def test_responses_and_class_scores_are_checked_by_name():
    Y = X[["v0", "v1"]] * [1, 100]
    with pytest.raises(ValueError, match=r"y_pred\[y_true.columns\]"):
        lcv.evaluate(Y, Y[["v1", "v0"]], task="regression")
    with pytest.raises(ValueError, match="same order"):
        lcv.PLSRegressor().fit(X, Y).score(X, Y[["v1", "v0"]])
    with pytest.raises(ValueError, match="sorted classes"):
        lcv.evaluate(status, status, task="classification", y_score=pd.get_dummies(status))


def test_masks_and_colours_are_checked_by_index():
    is_test = (y > 7).sort_values()
    with pytest.raises(ValueError, match="index of train_mask"):
        lcv.cross_validate(lcv.PLSRegressor(), X, y, cv=[(~is_test, is_test)])
    with pytest.raises(ValueError, match="index of y"):
        plots.scores(lcv.cross_validate(lcv.PLSRegressor(), X, y), status[::-1])


def test_the_positive_class_is_the_last_category_or_else_the_last_in_order():
    run = lcv.cross_validate
    assert run(lcv.PLSClassifier(), X, status).positive == "case"
    assert run(lcv.PLSClassifier(), X, status.astype(str)).positive == "control"
    assert run(lcv.PLSClassifier(), X, status).model.classes_.tolist() == ["case", "control"]
    assert run(lcv.PLSRegressor(), X, y).positive is None
    for model, response, message in (
        (lcv.PLSClassifier(), status, "not a class of y"),
        (lcv.PLSClassifier(), np.arange(48) % 3, "needs two classes"),
        (lcv.PLSRegressor(), y, "not a classifier"),
    ):
        with pytest.raises(ValueError, match=message):
            run(model, X, response, positive="ill")


@pytest.mark.parametrize("run", [lcv.nested_cv, lcv.cross_validate])
@pytest.mark.parametrize("positive", ["case", "control"])
def test_figures_and_tables_point_towards_the_positive_class(run, positive):
    result = run(lcv.OPLSClassifier(), X, status.astype(str), positive=positive)
    sign = 1 if positive == "case" else -1  # v2 is higher in cases
    assert f"{positive} was the positive class" in result.report()
    assert f"positive class {positive}" in " ".join(str(result).split())
    bars, s_plot, scores = plots.coefficients(result), plots.s_plot(result, X), plots.scores(result)
    assert sign * bars.patches[0].get_width() > 0 and positive in bars.get_xlabel()
    assert (
        sign * s_plot.collections[0].get_offsets()[2] > 0
    ).all() and positive in s_plot.get_title("left")
    cases, controls = (points.get_offsets()[:, 0].mean() for points in scores.collections[:2])
    assert sign * (cases - controls) > 0 and positive in scores.get_xlabel()
    assert f"positive: {positive}" in plots.roc(result).get_legend().get_texts()[0].get_text()
    curves = run(lcv.FPCAClassifier(8), X, status.astype(str), positive=positive)
    assert sign * plots.coefficient_function(curves).lines[0].get_ydata()[2] > 0
    for table in (result.importance(), curves.importance()) if run is lcv.nested_cv else ():
        assert sign * table.loc["v2", "coefficient"] > 0 and positive in table.columns.name


@pytest.mark.parametrize(
    ("classes", "options", "preserved"),
    [
        (False, {}, True),
        (True, {}, False),
        (True, {"stratify": False}, True),
        (False, {"outer": KFold(4)}, True),
    ],
)
def test_the_record_says_whether_the_draws_kept_their_folds(classes, options, preserved):
    seen = []
    spy = FunctionTransformer(lambda table: seen.append(tuple(table.index)) or table)
    groups = np.repeat(np.arange(12), [3, 5, 4] * 4)
    model, response = (
        (lcv.PLSClassifier(1), groups % 2) if classes else (lcv.PLSRegressor(1), groups % 5)
    )
    result = lcv.nested_cv(
        make_pipeline(spy, model),
        X,
        response,
        groups=groups,
        n_permutations=9,
        refit=False,
        **options,
    )
    assert (
        (len(set(seen)) == 2 * len(result.splits))
        == result.permutation.folds_preserved
        == preserved
    )
    assert ("with the same folds" in result.report()) == preserved


def snv(rows):
    rows = np.asarray(rows)
    return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("function", "columns"), [(lambda a: -np.log10(a), ["v2"]), (snv, list(X)[1:])]
)
def test_names_follow_each_part_of_a_column_transformer(function, columns):
    parts = (FunctionTransformer(function), columns), (OrdinalEncoder(), ["site"])
    step = make_column_transformer(*parts, remainder="passthrough")
    pipeline = make_pipeline(step, lcv.PLSRegressor(3, scaling="autoscale"))
    table = lcv.nested_cv(pipeline, X.assign(site=["a", "b"] * 24), y).importance()
    assert table["vip"].idxmax() == "v2" and set(table.index) == {*X, "site"}


def test_a_step_that_mixes_and_moves_variables_lends_them_no_wrong_name():
    step = FunctionTransformer(lambda a: snv(np.roll(a, 2, axis=1)))
    table = lcv.nested_cv(make_pipeline(step, lcv.PLSRegressor(3)), X, y).importance()
    assert table["vip"].idxmax() in ("v2", "output4")


@pytest.mark.parametrize(
    "step",
    [
        make_column_transformer((StandardScaler(), list(X))),
        FunctionTransformer(lambda table: table[list(X)]),
    ],
    ids=["transformer", "function"],
)
def test_steps_that_pick_columns_by_name_need_only_those(step):
    model = lcv.cross_validate(make_pipeline(step, lcv.PLSRegressor(3)), X.assign(y=y), y).model
    assert_allclose(model.predict(X.iloc[:, ::-1]), model.predict(X.assign(y=y)))
    with pytest.raises(ValueError, match="v3"):
        model.predict(X.drop(columns="v3"))


@pytest.mark.parametrize("form", [pd.DatetimeIndex, lambda d: d.date, lambda d: d.astype(str)])
def test_dates_as_headers_give_seconds(form):
    days = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-05"]).as_unit("ns")
    curves = X.iloc[:, :3].set_axis(form(days), axis=1)
    assert_array_equal(lcv.FPCA(1).fit(curves).grid_, [0, 86400, 4 * 86400])


def test_a_profile_breaks_where_variables_were_left_out():
    spectra = pd.DataFrame(rng.normal(size=(48, 60)), X.index, range(1100, 1160))
    step = FunctionTransformer(lambda table: table.drop(columns=range(1120, 1130)))
    result = lcv.cross_validate(make_pipeline(step, lcv.PLSRegressor(2)), spectra, y)
    assert np.isnan(plots.coefficients(result).lines[0].get_xdata()).nonzero()[0].tolist() == [20]
