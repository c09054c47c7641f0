"""Thread binding, forks and the interpreter's exit, each in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest
from latentcv import _core

PROCESSORS = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
needs_openmp = pytest.mark.skipif(
    len(PROCESSORS) < 2 or _core.BUILD["threading"] != "OpenMP",
    reason="needs OpenMP on two processors under Linux",
)

PRELUDE = """
import os, warnings
import latentcv as lcv
import numpy as np

warnings.simplefilter("ignore", lcv.LatentCVWarning)
X = np.random.default_rng(0).normal(size=(60, 400))
y, model = X[:, :40].sum(axis=1), lcv.PLSRegressor(4, scaling="autoscale")
"""


def run(*scripts, **variables):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, "-c", "\n".join(map(textwrap.dedent, scripts))]
    done = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@needs_openmp
@pytest.mark.parametrize("first", ["", "import sklearn.cluster"])
@pytest.mark.parametrize("variables", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
@pytest.mark.parametrize("given", [1, 2])
def test_bound_threads_use_all_the_processors_of_the_job_and_no_other(first, variables, given):
    script = """
        import joblib, threadpoolctl
        from latentcv._support.checks import thread_count
        before = set(os.listdir("/proc/self/task"))
        lcv.nested_cv(model, X, y, n_permutations=200)
        threads = {os.getpid(), *map(int, set(os.listdir("/proc/self/task")) - before)}
        print(thread_count(), *sorted(core for t in threads for core in os.sched_getaffinity(t)))
        pools = threadpoolctl.ThreadpoolController().select(user_api="openmp").info()
        print(min(pool["num_threads"] for pool in pools))
    """
    job = PROCESSORS[-given:]
    found = run(f"import os; os.sched_setaffinity(0, {job})", first, PRELUDE, script, **variables)
    assert list(map(int, found)) == [given, *job, given]


@needs_openmp
def test_another_user_of_our_openmp_runtime_works_in_a_forked_child():
    script = """
        import ctypes, signal, threadpoolctl
        lcv.nested_cv(model, X, y, n_permutations=200, n_threads=2)
        pools = threadpoolctl.ThreadpoolController().select(prefix="libgomp").lib_controllers
        warnings.simplefilter("ignore", DeprecationWarning)
        if child := os.fork():
            print(os.waitpid(child, 0)[1])
        else:
            signal.alarm(20)
            for pool in pools:
                ctypes.CDLL(pool.filepath).GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
            os._exit(0)
    """
    assert run(PRELUDE, script) == ["0"]


@pytest.mark.parametrize(
    "options",
    [
        "n_threads=1, n_permutations=10**6",
        "n_threads=2, n_permutations=10**6",
        "n_permutations=10**6, metric=lcv.Metric(np.dot, greater_is_better=True)",
        "n_permutations=3",
    ],
)
def test_the_interpreter_exits_cleanly_during_a_run_in_a_daemon_thread(options):
    script = f"""
        import atexit, threading, time
        def work():
            while True:
                lcv.nested_cv(model, X, y, {options})
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.5)
        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)  # lets the thread ask for the GIL during the shutdown
        kept = SlowToGo()
    """
    late = "import atexit; atexit.register(lambda: print(model.fit(X, y).n_components_))"
    assert run(late, PRELUDE, script) == ["4"]
