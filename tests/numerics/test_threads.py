"""Threads change no bit, inputs stay as they were, and Ctrl-C stops a run."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import latentcv as lcv
import numpy as np
import pytest
from cases import MODELS, every_score, held_out_values, make_model, make_problem, make_weights
from forcing import forced, operators_for, run_on
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def numbers(result):
    """The floating-point output of both loops, the null and the refit, as one vector."""
    parts = [cv.fold_scores for cv in result.inner]
    parts += [result.y_pred, result.permutation.null, result.model.x_scores_]
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.mark.parametrize("scaling", ["center", "autoscale"])
@pytest.mark.parametrize(
    ("name", "target", "shape"),
    [
        ("simpls", "1y", (40, 700, 1)),
        ("simpls", "3class", (300, 20, 1)),
        ("opls", "2y", (40, 100, 1)),
        ("rbf", "2class", (60, 10, 1)),
        ("ncpls", "2y", (40, 12, 9)),
    ],
    ids=str,
)
def test_any_number_of_threads_gives_the_same_bits(name, target, shape, scaling):
    X, y = make_problem(shape, target, name)
    model = make_model(name, target, 3, scaling=scaling)
    options = {"outer": 4, "inner": 3, "metric": "q2y", "n_permutations": 5}
    for operator in operators_for(model, X, y):
        with forced(operator):
            one, *more = (lcv.nested_cv(model, X, y, n_threads=n, **options) for n in (1, 2, 3))
        for result in more:
            assert_array_equal(numbers(result), numbers(one), operator)


@pytest.mark.parametrize("scaling", ["center", "autoscale"])
@pytest.mark.parametrize("shape", [(30_000, 30, 1), (60, 20_000, 1)], ids=["tall", "wide"])
def test_large_tables_give_the_same_bits_on_two_threads(shape, scaling):
    X, y = make_problem(shape)
    model = lcv.PLSRegressor(3, scaling=scaling)
    one, two = (lcv.nested_cv(model, X, y, n_permutations=3, n_threads=n) for n in (1, 2))
    assert_array_equal(numbers(two), numbers(one))


def test_calls_from_several_python_threads_do_not_interfere():
    X, y = make_problem((60, 300, 1))

    def run(seed):
        result = lcv.nested_cv(lcv.PLSRegressor(4), X, y, n_permutations=30, random_state=seed)
        return numbers(result)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, range(8)))
    for seed, values in enumerate(together):
        assert_array_equal(values, run(seed))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("name", MODELS)
def test_inputs_are_never_modified(name, order):
    X, y = make_problem("wide", "2y", name)
    inputs = [np.asarray(X, order=order), y, make_weights(36), np.arange(36) // 2]
    copies = [array.copy() for array in inputs]
    X, y, weights, groups = inputs
    model = make_model(name, scaling="autoscale")
    for operator in operators_for(model, X, y):
        with forced(operator):
            lcv.nested_cv(model, X, y, sample_weight=weights, groups=groups, n_permutations=2)
    assert not hasattr(model, "n_components_")
    model.fit(X, y, sample_weight=weights).predict(X)
    model.transform(X)
    for array, copy in zip(inputs, copies, strict=True):
        assert_array_equal(array, copy)


INTERRUPTED = """
import signal
import latentcv as lcv
import numpy as np

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
rng = np.random.default_rng(0)
X, model = rng.random({shape}), lcv.PLSRegressor(20, scaling="autoscale")
y = rng.random(len(X))
try:
    print("started", flush=True)
    {call}
except KeyboardInterrupt:
    print("interrupted", flush=True)
print(lcv.cross_validate(model, rng.random((30, 5)), y[:30]).n_components)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one child")
@pytest.mark.parametrize(
    ("shape", "call"),
    [
        ((200, 3000), "lcv.nested_cv(model, X, y, n_permutations=1_000_000, n_threads=1)"),
        ((200, 3000), "lcv.nested_cv(model, X, y, n_permutations=1_000_000, n_threads=2)"),
        ((400, 20_000), "lcv.nested_cv(model, X, y, outer=100, inner=100, n_threads=2)"),
        (
            (30, 9, 9, 9),
            "lcv.nested_cv(lcv.NCPLSRegressor(tol=0, max_iter=10**9), X, y, n_threads=2)",
        ),
        ((1600, 1500), "lcv.NCPLSRegressor(50).fit(X, X[::-1])"),
        ((200_000, 2), "lcv.cross_validate(model, X, y, cv=90_000, groups=np.arange(len(X)) // 2)"),
        ((60, 20), "lcv.nested_cv(model, X, y, repeats=100_000)"),
        (
            (50_000, 3),
            "lcv.cross_validate(lcv.PLSRegressor(), X, y, cv='loo', metric='spearman_r', "
            "groups=np.arange(len(X)) // 2)",
        ),
        ((30_000, 6), "lcv.cross_validate(lcv.FPCAClassifier(), X, y > 0.5, cv='loo')"),
    ],
)
def test_ctrl_c_stops_a_run_within_a_second_and_leaves_the_library_usable(shape, call):
    script = INTERRUPTED.format(shape=shape, call=call)
    child = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)
    with child, ThreadPoolExecutor(1) as pool:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.7)
            child.send_signal(signal.SIGINT)
            assert pool.submit(child.stdout.readline).result(timeout=1) == "interrupted\n"
            assert child.wait(timeout=30) == 0
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("operator", "shape", "target", "scaling"),
    [
        ("raw", (611, 37, 19), "3y", "autoscale"),
        ("panel", (211, 101, 23), "1y", "autoscale"),
        ("gram", (611, 37, 19), "3class", "center"),
        ("gram", (100, 30, 10), "5000y", "center"),
        ("factor", (211, 101, 23), "1y", "center"),
        ("moments", (30_011, 7, 3), "2class", "autoscale"),
    ],
    ids=str,
)
def test_threads_change_no_bit_on_tables_worth_sharing_out(operator, shape, target, scaling):
    X, y = make_problem(shape, target)
    model = make_model("simpls", target, 3, scaling=scaling)
    options = {"outer": 3, "inner": 3, "metric": "q2y", "n_permutations": 2}
    one, *more = (
        run_on(operator, lcv.nested_cv, model, X, y, n_threads=n, **options) for n in (1, 2, 7)
    )
    for result in more:
        assert_array_equal(every_score(result), every_score(one))
        assert_array_equal(held_out_values(result), held_out_values(one))
