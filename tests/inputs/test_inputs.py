"""Input as people have it gives the result of clean input, or a clear refusal."""

import tracemalloc

import latentcv as lcv
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import small_table as small
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

rng = np.random.default_rng(0)
# Small whole numbers are exact in every numeric type.
X = rng.integers(0, 100, size=(30, 6)).astype(float)
y = X[:, 0] - X[:, 1] + rng.integers(0, 20, size=30)
codes = (y > np.median(y)).astype(int)
NAMES = list("abcdef")
IDS = [f"s{i}" for i in range(30)]


def read_only(array):
    array = array.copy()
    array.setflags(write=False)
    return array


FORMS_OF_X = {
    "list": X.tolist(),
    "int": X.astype(int),
    "uint8": X.astype(np.uint8),
    "float16": X.astype(np.float16),
    "float32": X.astype(np.float32),
    "big-endian": X.astype(">f8"),
    "object": X.astype(object),
    "fortran": np.asfortranarray(X),
    "strided": X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": np.frombuffer(b"0" + X.tobytes(), offset=1).reshape(X.shape),
    "read-only": read_only(X),
    "masked": np.ma.array(X),
    "pandas": pd.DataFrame(X, columns=NAMES, index=IDS),
    "pandas-mixed": pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "f4", "c": object}),
    "polars": pl.DataFrame(X, schema=NAMES),
    "xarray": xr.DataArray(X, dims=("sample", "variable"), coords={"variable": NAMES}),
}


@pytest.mark.parametrize("form", FORMS_OF_X)
def test_every_form_of_x_gives_the_same_result(form):
    model = lcv.PLSRegressor(3, scaling="autoscale")
    clean, given = lcv.nested_cv(model, X, y), lcv.nested_cv(model, FORMS_OF_X[form], y)
    assert_allclose(given.y_pred, clean.y_pred, atol=1e-9)
    assert_allclose(given.model.predict(FORMS_OF_X[form]), clean.model.predict(X), atol=1e-9)
    assert_allclose(given.importance(), clean.importance(), atol=1e-8)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_memory_map_is_read_in_place(tmp_path, order, dtype):
    large = np.random.default_rng(1).normal(size=(60, 20_000)).astype(dtype, order=order)
    np.save(tmp_path / "X.npy", large)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    result = lcv.nested_cv(lcv.PLSRegressor(2), mapped, large[:, 0], refit=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large.size  # less than even a mask of X
    assert result.score == lcv.nested_cv(lcv.PLSRegressor(2), large, large[:, 0]).score


words = np.array(["case", "control"])[codes]
FORMS_OF_LABELS = {
    "str": words,
    "list": words.tolist(),
    "object": words.astype(object),
    "bytes": words.astype("S"),
    "bool": codes.astype(bool),
    "float": codes + 0.5,
    "negative": (200 * codes - 100).astype(np.int8),
    "far-apart": codes * 10**15,
    "series": pd.Series(words),
    "nullable": pd.Series(codes, dtype="Int64"),
    "categorical": pd.Categorical(words, categories=["control", "spare", "case"]),
    "polars": pl.Series(words),
    "polars-categorical": pl.Series(words).cast(pl.Categorical),
}


@pytest.mark.parametrize("form", FORMS_OF_LABELS)
def test_labels_come_back_as_given(form):
    labels = FORMS_OF_LABELS[form]
    classes = np.array(sorted(set(labels)), dtype=object)
    clean = lcv.nested_cv(lcv.PLSClassifier(3), X, codes)
    given = lcv.nested_cv(lcv.PLSClassifier(3), X, labels)
    assert given.y_pred.tolist() == classes[clean.y_pred].tolist()
    assert given.model.predict(X).tolist() == classes[clean.model.predict(X)].tolist()
    assert given.confusion.index.tolist() == classes.tolist()


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Categorical,
        lambda g: [f"p{i:02}" for i in g],
        lambda g: np.datetime64("2020-01-01") + g,
        lambda g: pl.Series(g / 2),
    ],
)
def test_groups_and_fold_labels_of_any_type(convert):
    groups, folds = np.arange(30) // 2, np.arange(30) // 6
    clean = lcv.nested_cv(lcv.PLSRegressor(), X, y, groups=groups, outer=folds)
    given = lcv.nested_cv(lcv.PLSRegressor(), X, y, groups=convert(groups), outer=convert(folds))
    assert_array_equal(given.y_pred, clean.y_pred)


def test_predictions_have_the_shape_of_y():
    for response in (y, y[:, None], np.c_[y, -y]):
        result = lcv.nested_cv(lcv.PLSRegressor(3), X, response)
        assert result.y_pred.shape == result.model.predict(X).shape == response.shape
        assert lcv.cross_validate(lcv.PLSRegressor(3), X, response).y_pred.shape[1:] == (
            response.shape
        )


def test_inputs_are_not_modified():
    arrays = {"X": X, "y": y, "sample_weight": np.ones(30), "groups": np.arange(30) // 2}
    given = {name: array.copy() for name, array in arrays.items()}
    model = lcv.PLSRegressor(3, scaling="autoscale")
    lcv.nested_cv(model, **given, n_permutations=3).importance()
    for name, array in arrays.items():
        assert_array_equal(given[name], array)
        assert given[name].flags.writeable
    assert vars(model) == vars(lcv.PLSRegressor(3, scaling="autoscale"))


def test_names_flow_into_tables():
    frame = FORMS_OF_X["pandas"]
    responses = pd.DataFrame({"fat": y, "water": X[:, 2]}, index=IDS)
    result = lcv.nested_cv(lcv.PLSRegressor(3), frame, responses)
    assert result.importance().index.tolist() == NAMES
    assert "coefficient_water" in result.importance()
    assert result.metrics_by_response.index.tolist() == ["fat", "water"]
    assert result.split_table().index.tolist() == IDS
    assert result.predictions["name"].tolist() == [IDS[i] for i in result.predictions["sample"]]


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight", "stratify", "outer", "y_extra"])
def test_an_index_that_disagrees_is_refused(name):
    arguments = {"y": y, name: pd.Series(1 + np.arange(30) % 5, index=IDS[::-1])}
    with pytest.raises(ValueError, match=rf"index of {name} differs.*{name}\.loc\[X\.index\]"):
        lcv.nested_cv(lcv.NCPLSRegressor(), FORMS_OF_X["pandas"], **arguments)


def test_indexes_are_compared_with_each_other_when_x_has_none():
    groups = pd.Series(np.arange(30) // 2, index=IDS[::-1])
    with pytest.raises(ValueError, match="index of groups differs from that of y"):
        lcv.nested_cv(lcv.PLSRegressor(), X, pd.Series(y, index=IDS), groups=groups)


@pytest.mark.parametrize(
    ("table", "reordered"),
    [
        (FORMS_OF_X["pandas"], FORMS_OF_X["pandas"].iloc[:, ::-1]),
        (pd.DataFrame(X), pd.DataFrame(X).iloc[:, ::-1]),
        (pd.DataFrame(X, columns=X[0] + 0.5), pd.DataFrame(X, columns=X[0, ::-1] + 0.5)),
        (FORMS_OF_X["polars"], FORMS_OF_X["polars"].select(NAMES[::-1])),
        (FORMS_OF_X["xarray"], FORMS_OF_X["xarray"][:, ::-1]),
    ],
)
def test_reordered_columns_are_refused(table, reordered):
    model = lcv.nested_cv(lcv.PLSRegressor(), table, y).model
    assert_allclose(model.predict(X), model.predict(table))
    for method in (model.predict, model.predict_path, model.transform, model.distances):
        with pytest.raises(ValueError, match="same order"):
            method(reordered)


def test_multiway_samples_must_match_the_fit():
    cube = xr.DataArray(rng.normal(size=(30, 4, 4)), dims=("sample", "time", "mass"))
    cube = cube.assign_coords(time=[0.5, 1, 2, 4])
    model = lcv.NCPLSRegressor().fit(cube, y)
    with pytest.raises(ValueError, match="transpose"):
        model.predict(cube.transpose("sample", "mass", "time"))
    with pytest.raises(ValueError, match="along 'time'"):
        model.predict(cube[:, ::-1])
    with pytest.raises(ValueError, match=r"\(2, 8\).*\(4, 4\)"):
        model.predict(cube.values.reshape(30, 2, 8))
    with pytest.raises(ValueError, match=r"\(29, 2\).*\(30, 2\)"):
        lcv.NCPLSRegressor().fit(cube, y, y_extra=np.ones((29, 2)))
    assert_allclose(model.predict(np.asfortranarray(cube)), model.predict(cube))


def with_gap(values, gap):
    return [*values[:5], gap, *values[6:]]


@pytest.mark.parametrize(
    "labels",
    [
        with_gap(words.tolist(), np.nan),
        with_gap(words.tolist(), None),
        with_gap(codes.tolist(), np.nan),
        pd.Series(with_gap(codes.tolist(), pd.NA), dtype="Int64"),
        pd.Categorical(with_gap(words.tolist(), None)),
        pl.Series(with_gap(words.tolist(), None)),
        np.ma.array(codes, mask=np.arange(30) == 5),
    ],
)
def test_a_missing_label_is_named(labels):
    with pytest.raises(ValueError, match=r"y has a m\w+ .* row 5"):
        lcv.PLSClassifier().fit(X, labels)
    with pytest.raises(ValueError, match=r"groups has a m\w+ .* row 5"):
        lcv.cross_validate(lcv.PLSRegressor(), X, y, groups=labels)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame(X).assign(batch="x"), "text such as 'x' in columns 'batch'"),
        (pl.DataFrame(X).with_columns(batch=pl.lit("x")), "in columns 'batch'"),
        (pd.DataFrame(X).assign(day=pd.Timestamp("2020")), "must hold numbers"),
        (pd.DataFrame(X).astype("Int64").mask(X[3, 2] == X), r"row \d+, column \d"),
        (X.astype(str), "text"),
        (X + 1j, "Complex"),
        (X[:, 0], "Reshape"),
        (X[:, :0], "0 feature"),
        (X[:29], "y has 30 rows.*X has 29"),
        (X.reshape(30, 3, 2), "NCPLSRegressor"),
        ([[1.0, 2.0], [3.0]], "rectangular"),
        (scipy.sparse.csr_array(X), "toarray"),
        (None, "one row per sample"),
    ],
)
def test_unusable_x_is_refused(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        lcv.nested_cv(lcv.PLSRegressor(), table, y)


def test_a_response_of_the_other_task_points_to_the_other_model():
    with pytest.raises(ValueError, match="PLSClassifier"):
        lcv.PLSRegressor().fit(X, words)
    with pytest.raises(ValueError, match="PLSRegressor"):
        lcv.PLSClassifier().fit(X, y + 0.1)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_x(value):
    X, y = small.make_table()
    X[3, 2] = value
    with pytest.raises(ValueError, match="row 3, column 2"):
        lcv.nested_cv(small.AUTOSCALED, X, y)


@pytest.mark.parametrize("model", [lcv.PLSRegressor(), lcv.PLSClassifier()], ids=repr)
def test_missing_response(model):
    X, _ = small.make_table()
    with pytest.raises(ValueError, match="row 5"):
        lcv.nested_cv(model, X, np.where(small.ROWS == 5, np.nan, small.CLASSES))


def test_integer_labels():
    X, _ = small.make_table()
    labels = np.array([10, 2, 7])[small.ROWS % 3]
    renamed = lcv.nested_cv(lcv.PLSClassifier(), X, np.array([2, 0, 1])[small.ROWS % 3])
    given = lcv.nested_cv(lcv.PLSClassifier(), X, labels)
    assert_array_equal(given.y_pred, np.array([2, 7, 10])[renamed.y_pred])
    assert lcv.nested_cv(lcv.PLSRegressor(), X, labels).metric == "rmse"


def test_string_labels():
    X, _ = small.make_table()
    result = lcv.nested_cv(lcv.PLSClassifier(), X, np.where(small.CLASSES, "case", "control"))
    assert set(result.y_pred) == {"case", "control"}
    assert "positive class control" in " ".join(str(result).split())


def test_columns_reordered_at_prediction():
    X, y = small.make_table()
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    with pytest.raises(ValueError, match="same order"):
        lcv.PLSRegressor().fit(frame, y).predict(frame.iloc[:, ::-1])


def test_index_of_y_differs():
    X, y = small.make_table()
    shuffled = pd.Series(y).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        lcv.PLSRegressor().fit(pd.DataFrame(X), shuffled)
