"""What travels to the emulated CUDA device, how often the host waits for it, and its memory."""

import gc
from pathlib import Path

import latentcv as lcv
import numpy as np
import pytest
from cases import make_model, make_problem
from device_jobs import JOBS, count_job, run_job
from devices import assert_close, assert_validates_alike, need, on
from forcing import forced
from latentcv.preprocessing import Impute
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def autoscaled_test(X, y, backend="cuda"):
    model = lcv.PLSClassifier(3, scaling="autoscale", backend=backend)
    options = {"outer": 4, "inner": 4, "metric": "q2y", "n_permutations": 19, "refit": False}
    return lcv.nested_cv(model, X, y, **options)


def test_x_goes_once_and_only_sample_vectors_travel(account):
    X, y = make_problem((24, 3000, 1), "2class")
    result = autoscaled_test(X, y)
    counts, lanes = account(), 20 * 4 * 5
    vectors = lanes * 4 * 8 * (len(X) + 1)  # one for the scales, and one per component
    assert result.operators == ("panel",)
    assert X.nbytes < counts["uploaded"] < 1.5 * X.nbytes + vectors
    assert counts["downloaded"] < vectors
    assert counts["widest"] == 19 * 4 * 5 / 2
    assert counts["overlapped"] > 0


@pytest.mark.parametrize("folds", [5, 50])
def test_tall_x_is_summed_on_the_device(account, folds):
    X, y = make_problem((3000, 40, 1), "3class")
    model = lcv.PLSClassifier(4, scaling="autoscale")
    result = assert_validates_alike(model, X, y, "cuda", cv=folds)
    assert result.operators == ("moments",)
    assert X.nbytes < account()["uploaded"] < 1.5 * X.nbytes


def test_fit_and_predict_use_the_device_and_free_it(account):
    X, y = make_problem((200, 300, 1))
    gc.collect()
    before = account()["used"]
    model = lcv.PLSRegressor(backend="cuda").fit(X, y)
    assert X.nbytes < account()["uploaded"] < 1.2 * X.nbytes
    model.predict(X)
    assert X.nbytes < account()["uploaded"] < 1.2 * X.nbytes
    result = lcv.nested_cv(model, X, y)
    assert result.backend == "cuda"
    after = account()
    assert after["used"] == after["pooled"] == before


def test_blocks_shrink_to_the_free_memory(account):
    X, y = make_problem((24, 500, 1), "2class")
    expected = autoscaled_test(X, y, "cpu").permutation.null
    account(7 * X.nbytes)
    assert_close(autoscaled_test(X, y).permutation.null, expected, "cuda")
    assert account()["widest"] < 20


@pytest.mark.parametrize("name", ["simpls", "rbf", "ncpls"])
@pytest.mark.parametrize("scaling", ["center", "autoscale"])
def test_too_little_memory_is_foreseen(account, name, scaling):
    X, y = make_problem("wide", name=name)
    model, refusals = make_model(name, scaling=scaling, backend="cuda"), []
    for copies in np.arange(0.5, 14, 0.25):
        account(copies * X.nbytes)
        try:
            lcv.cross_validate(model, X, y).model.predict(X)
        except lcv.BackendError as error:
            refusals.append(str(error))
    assert 4 < len(refusals) < 50
    assert all("MB of device memory" in text and "backend='cpu'" in text for text in refusals)


def documented_counts(name):
    page = (Path(__file__).parents[2] / "docs" / "gpu-internals.md").read_text("utf-8")
    row = next(line for line in page.splitlines() if line.startswith(f"| {name} |"))
    return [float(cell.replace(",", "")) for cell in row.split("|")[2:-1]]


@pytest.mark.parametrize("name", JOBS)
def test_a_draw_asks_no_more_of_the_device_than_the_manual_says(account, name):
    result, counts = count_job(name)
    assert_close(result.permutation.null, run_job(name, "cpu").permutation.null, "cuda")
    assert counts["waits"] + counts["synchronisations"] < 30
    # The manual rounds to two digits.
    for count, stated in zip(counts.values(), documented_counts(name), strict=True):
        assert count <= 1.05 * stated + 0.05, counts


def many_batches(kind, backend):
    """More draws than one batch holds, on 15 training sets that stay in place."""
    (X, y), step = make_problem((30, 1000, 1)), Impute("mean")
    model = {
        "kernel": lcv.KernelPLSRegressor(2, scaling="autoscale", backend=backend),
        "steps": make_pipeline(step, lcv.PLSRegressor(2, scaling="autoscale", backend=backend)),
        "centred steps": make_pipeline(step, lcv.PLSRegressor(2, backend=backend)),
    }[kind]
    return X, lcv.nested_cv(model, X, y, n_permutations=9999, refit=False).permutation.null


@pytest.mark.parametrize("kind", ["kernel", "steps", "centred steps"])
def test_matrices_are_kept_from_batch_to_batch(kind):
    assert_close(many_batches(kind, need("cuda"))[1], many_batches(kind, "cpu")[1], "cuda")


@pytest.mark.parametrize(("kind", "tables"), [("kernel", 1), ("steps", 15), ("centred steps", 15)])
def test_a_training_set_is_sent_once_for_all_batches(account, kind, tables):
    gc.collect()
    before = account()["used"]
    X = many_batches(kind, "cuda")[0]
    counts = account()
    # As many sample vectors come back as go. The observed run and the draws each send the tables,
    # and a few vectors of variables for each training set.
    once = tables * (X.nbytes + 4 * X[0].nbytes) + 15 * X[0].nbytes
    assert counts["uploaded"] - counts["downloaded"] < 2.2 * once
    assert counts["peak"] - before < 60 * X.nbytes
    assert counts["used"] == before


@pytest.mark.parametrize("copies", [8, 12, 1000])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_blocks_of_matrices_shrink_to_the_free_memory(account, class_weight, copies):
    X, y = make_problem((30, 100, 1), "2class")
    model = lcv.KernelPLSClassifier(3, scaling="autoscale", class_weight=class_weight)
    options = {"metric": "q2y", "n_permutations": 29, "refit": False}
    expected = lcv.nested_cv(model, X, y, **options).permutation.null
    account(copies * X.nbytes)
    result = lcv.nested_cv(on("cuda", model), X, y, **options)
    assert_close(result.permutation.null, expected, "cuda")


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_draws_on_moments_equal_the_cpu_with_any_threads(class_weight):
    X, y = make_problem((300, 4, 3), "3class")
    model = lcv.PLSClassifier(3, scaling="autoscale", class_weight=class_weight)
    options = {"inner": 3, "metric": "q2y", "n_permutations": 9, "refit": False}
    expected = lcv.nested_cv(model, X, y, **options).permutation.null
    with forced("moments"):
        result = lcv.nested_cv(on(need("cuda"), model), X, y, n_threads=3, **options)
    assert_close(result.permutation.null, expected, "cuda")


@pytest.mark.parametrize("cv", ["loo", 70])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 0, 2: 4}], ids=str)
def test_moments_weigh_the_classes_of_many_folds_as_plain_products_do(class_weight, cv):
    X, y = make_problem((150, 4, 3), "3class")
    y[5] = 3  # One training set lacks this class.
    model = lcv.PLSClassifier(3, scaling="autoscale", class_weight=class_weight)
    options = {"cv": cv, "stratify": False, "sample_weight": np.arange(150) % 4, "refit": False}
    with forced("raw"):
        expected = lcv.cross_validate(model, X, y, **options).y_score
    with forced("moments"):
        result = lcv.cross_validate(on(need("cuda"), model), X, y, n_threads=2, **options)
    assert result.backend == "cuda"
    assert_close(result.y_score, expected, "cuda")
