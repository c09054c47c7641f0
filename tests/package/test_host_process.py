"""Life inside other people's programs: forks, workers, import order, failures and long runs."""

import gc
import os
import subprocess
import sys
import textwrap
import weakref

import joblib
import latentcv as lcv
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PRELUDE = """
import os, warnings
import latentcv as lcv
import numpy as np

warnings.simplefilter("ignore", lcv.LatentCVWarning)
X = np.random.default_rng(0).normal(size=(60, 400))
y = X[:, :40].sum(axis=1)

def null():
    model = lcv.PLSRegressor(4, scaling="autoscale")
    return lcv.nested_cv(model, X, y, n_permutations=20, n_threads=2).permutation.null.tolist()

def mapped_and_resident():
    with open("/proc/self/statm") as sizes:
        return [int(pages) * os.sysconf("SC_PAGE_SIZE") for pages in sizes.read().split()[:2]]
"""


def output_of(*scripts, **environment):
    """What a new interpreter prints. The timeout turns a deadlock into a failure."""
    command = [sys.executable, "-c", "\n".join(map(textwrap.dedent, scripts))]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def null_scores(seed):
    X = np.random.default_rng(0).normal(size=(40, 200))
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, X[:, 0], n_permutations=9, random_state=seed)
    return result.permutation.null


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can fork safely")
def test_a_forked_child_and_grandchild_run_on_threads_after_their_parent_did():
    script = """
        import signal
        expected = null()
        def agrees(generations):
            if generations and (child := os.fork()):
                return os.waitpid(child, 0)[1] == 0 and null() == expected
            if generations:
                signal.alarm(120)
                os._exit(not (null() == expected and agrees(generations - 1)))
            return True
        print(agrees(2))
    """
    assert output_of(PRELUDE, script) == ["True"]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_workers_give_the_callers_result(backend):
    run = joblib.delayed(joblib.wrap_non_picklable_objects(null_scores))
    found = joblib.Parallel(2, backend=backend)(run(seed) for seed in range(4))
    assert_array_equal(found, [null_scores(seed) for seed in range(4)])


def test_the_cores_errors_come_back_from_a_worker():
    X = np.arange(20.0)[:, None] * [1, 2, 3]
    fit = joblib.delayed(lcv.FPCAClassifier(1, penalty=None).fit)
    with pytest.raises(lcv.FitError, match="separat"):
        joblib.Parallel(2)([fit(X, np.arange(20) < 10)])


def test_scikit_learns_threads_and_ours_take_turns_in_either_order():
    ours, theirs = "import latentcv", "from sklearn.cluster import KMeans"
    script = """
        for _ in range(2):
            print(sum(null()), KMeans(3, random_state=0).fit(np.tile(X, (20, 1))).labels_.sum())
    """
    first = output_of(ours, theirs, PRELUDE, script, OMP_NUM_THREADS="2")
    second = output_of(theirs, ours, PRELUDE, script, OMP_NUM_THREADS="2")
    assert first == second == 2 * first[:2]


def test_importing_and_running_change_no_global_state():
    # The dependencies come first, since scikit-learn sets variables and filters of its own.
    script = """
        import locale, logging, os, random, signal, subprocess, sys, threading, warnings
        import numpy as np, pandas as pd, scipy.stats, sklearn.model_selection, sklearn.pipeline
        import threadpoolctl
        pools = threadpoolctl.ThreadpoolController()

        def state():
            child = [sys.executable, "-S", "-c", "import os; print(dict(os.environ))"]
            return {
                "environment": subprocess.check_output(child),  # sees C's setenv too
                "filters": list(warnings.filters),
                "random": (random.getstate(), np.random.get_state()[1].tobytes()),
                "numpy": (np.geterr(), np.get_printoptions()),
                "subnormals": (np.float64(1e-300) * 1e-20).hex(),
                "sklearn": sklearn.get_config(),
                "pools": pools.info(),
                "signals": signal.getsignal(signal.SIGINT),
                "threads": threading.active_count(),
                "affinity": getattr(os, "sched_getaffinity", int)(0),
                "logging": (logging.root.level, list(logging.root.handlers)),
                "locale": locale.setlocale(locale.LC_ALL),
                "path": (list(sys.path), os.getcwd()),
                "matplotlib": "matplotlib" in sys.modules,
            }

        before = state()
        import latentcv as lcv
        imported = state()
        X = np.random.default_rng(0).normal(size=(60, 400))
        lcv.nested_cv(lcv.PLSRegressor(2), X, X[:, 0], n_permutations=20, n_threads=3)
        ran = state()
        print(*(name for name in before if not before[name] == imported[name] == ran[name]))
    """
    assert output_of(script) == []


@pytest.mark.parametrize("limit", ["1", "2"])
def test_the_default_thread_count_follows_the_environment(limit):
    script = "from latentcv import _core; print(_core.max_threads())"
    expected = min(int(limit), joblib.cpu_count())
    assert output_of(script, OMP_NUM_THREADS=limit) == [str(expected)]


@pytest.mark.skipif(sys.platform != "linux" or joblib.cpu_count() < 2, reason="needs two cores")
def test_the_default_thread_count_follows_a_change_of_affinity():
    script = """
        import os
        from latentcv import _core
        print(_core.max_threads())
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(_core.max_threads())
    """
    assert output_of(script, OMP_NUM_THREADS="2") == ["2", "1"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_wait_at_exit_for_its_parents_threads():
    # The child would wait for ten seconds, and its alarm would end it first.
    script = """
        import os, signal, threading, warnings
        warnings.simplefilter("ignore")
        inside, done = threading.Event(), threading.Event()

        def hold(observed, predicted):
            inside.set()
            return float(done.wait())

        options = {"metric": lcv.Metric(hold, greater_is_better=True), "n_threads": 1}
        arguments = lcv.PLSRegressor(1), X, X[:, 0]
        threading.Thread(target=lcv.cross_validate, args=arguments, kwargs=options).start()
        inside.wait()
        if child := os.fork():
            print(os.waitpid(child, 0)[1])
            done.set()
        else:
            signal.alarm(9)
    """
    assert output_of(PRELUDE, script) == ["0"]


def test_an_error_found_by_a_worker_thread_is_raised_and_the_next_call_works():
    X = np.random.default_rng(0).normal(size=(4000, 500))
    y, model = X[:, 0].copy(), lcv.PLSRegressor(2)
    expected = lcv.nested_cv(model, X, y, n_threads=2).y_pred
    spoiled = X.copy()
    spoiled[1000::500, 7] = np.nan
    with pytest.raises(ValueError, match="row 1000"):
        lcv.nested_cv(model, spoiled, y, n_threads=2)
    assert_array_equal(lcv.nested_cv(model, X, y, n_threads=2).y_pred, expected)


@linux_only
def test_running_out_of_memory_raises_and_the_next_call_works():
    script = """
        import resource
        from latentcv import _core
        wide = np.random.default_rng(1).normal(size=(1500, 600))
        models = [{"counts": [1, 2], "method": "nipals", "kernel": "rbf", "scaling": "autoscale"}]
        def score():
            return _core.nested_cv(_core.Data(wide, y=wide[:, :1]), models, {"threads": 2})["score"]

        expected, unlimited = score(), resource.getrlimit(resource.RLIMIT_AS)
        for spare in (0, 1, 2, 4, 8, 16):
            limit = mapped_and_resident()[0] + (spare << 20)
            resource.setrlimit(resource.RLIMIT_AS, (limit, unlimited[1]))
            try:
                outcome = score() == expected
            except MemoryError:
                outcome = "refused"
            resource.setrlimit(resource.RLIMIT_AS, unlimited)
            print(outcome)
        print(score() == expected)
    """
    # Otherwise malloc serves the later calls from what it kept of the first.
    *limited, last = output_of(
        PRELUDE, script, MALLOC_MMAP_THRESHOLD_="65536", MALLOC_ARENA_MAX="1"
    )
    assert "refused" in limited
    assert "False" not in limited
    assert last == "True"


@linux_only
@pytest.mark.parametrize("n_threads", [2, 100_000])
def test_a_run_goes_on_when_no_thread_can_be_started(n_threads):
    script = f"""
        import resource
        X = np.tile(X, 20)
        model = lcv.PLSRegressor(4, scaling="autoscale")
        def scores(n_threads):
            return lcv.cross_validate(model, X, y, refit=False, n_threads=n_threads).fold_scores

        expected = scores(1)
        limit = mapped_and_resident()[0] + (128 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        print((scores({n_threads}) == expected).all())
    """
    # The child inherits stacks too large for its limit, which leaves the run itself ample room.
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 20, usual[1]))
    try:
        assert output_of(PRELUDE, script) == ["True"]
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, usual)


@linux_only
def test_memory_stays_flat_over_ten_thousand_calls():
    script = """
        import contextlib, gc, sys
        from latentcv import _core
        X, y = X[:12, :6].copy(), y[:12].copy()
        labels, spoiled = y > np.median(y), np.where(X > 1, np.nan, X)
        fitted = lcv.PLSRegressor(2).fit(X, y)
        custom = lcv.Metric(lambda *_: 1 / 0, greater_is_better=True)
        options = {"outer": 2, "inner": 2, "n_threads": 2}
        calls = [
            lambda: lcv.nested_cv(lcv.PLSRegressor(2), X, y, n_permutations=2, **options),
            lambda: lcv.cross_validate(lcv.OPLSClassifier(), X, labels, cv=2, rule=lambda _: 0),
            lambda: lcv.nested_cv(lcv.PLSRegressor(2), X, y, metric=custom, **options),
            lambda: lcv.nested_cv(lcv.PLSRegressor(2), spoiled, y, **options),
            lambda: lcv.KernelPLSRegressor(2).fit(X, y).predict(X),
            lambda: lcv.NCPLSRegressor(2).fit(X.reshape(12, 2, 3), y),
            lambda: lcv.FPCA(2).fit(X).transform(X),
            lambda: fitted.predict_path(X),
        ]

        def sizes_after(count):
            for number in range(count):
                with contextlib.suppress(ZeroDivisionError, ValueError):
                    calls[number % len(calls)]()
            gc.collect()
            return np.array([mapped_and_resident()[1], sys.getallocatedblocks()])

        before = sizes_after(1000)
        print(*(sizes_after(10_000) - before))
    """
    grown_bytes, grown_objects = map(int, output_of(PRELUDE, script))
    assert grown_bytes < 500_000
    assert grown_objects < 1000  # one object lost by one of the eight calls would make 1250


def test_a_model_that_has_predicted_does_not_keep_its_decision_function_alive():
    class Owner:
        def decide(self, indicators):
            return indicators.argmax(axis=1)

    X, owner = np.random.default_rng(0).normal(size=(20, 3)), Owner()
    owner.model = lcv.PLSClassifier(3, decision=owner.decide).fit(X, X[:, 0] > 0)
    assert (owner.model.predict(X) == (X[:, 0] > 0)).mean() > 0.7
    watched = weakref.ref(owner)
    del owner
    gc.collect()
    assert watched() is None
