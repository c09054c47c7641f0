"""Permutations on an executor give the null of a local run."""

import multiprocessing
import os
import pickle
import platform
import threading
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor, ThreadPoolExecutor

import latentcv as lcv
import numpy as np
import pytest
from distributed import Client, LocalCluster
from latentcv._validation import executors
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 200))
y = X[:, 0] + rng.normal(size=30)
groups = np.repeat(np.arange(12), [2, 3] * 6)
BASE = {"model": lcv.PLSRegressor(3), "X": X, "y": y, "outer": 3, "inner": 3, "refit": False}


def null(n_permutations=10, **arguments):
    test = lcv.nested_cv(**BASE | arguments, n_permutations=n_permutations).permutation
    assert test.errors == ()
    return test.null


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"model": lcv.PLSRegressor(3, scaling="autoscale"), "X": rng.normal(size=(80, 99)).T[:30]},
        {"model": lcv.NCPLSRegressor(2), "X": np.moveaxis(rng.normal(size=(9, 7, 30)), -1, 0)},
        {"model": lcv.PLSClassifier(3, scaling="autoscale"), "y": y > 0, "repeats": 2},
        {"model": lcv.PLSClassifier(3), "y": groups % 3, "groups": groups, "inner": GroupKFold(3)},
        {
            "metric": lcv.Metric(lambda a, b: np.abs(a - b).max(), greater_is_better=False),
            "sample_weight": lambda rows, _: 1 + rows % 2,
        },
    ],
    ids=["rows", "view", "samples last", "stratified", "groups", "lambdas"],
)
def test_pools_give_the_local_null(processes, arguments):
    local = null(**arguments)
    assert_array_equal(null(**arguments, executor=processes), local)
    with ThreadPoolExecutor(2) as threads:
        assert_array_equal(null(**arguments, executor=threads), local)


def test_a_workers_steps_run_on_one_thread(processes):
    parent = os.getpid()

    def check_threads(X):
        assert os.getpid() == parent or {pool["num_threads"] for pool in threadpool_info()} == {1}
        return X

    pipeline = make_pipeline(FunctionTransformer(check_threads), lcv.PLSRegressor(1))
    assert len(null(2, model=pipeline, executor=processes)) == 2


def test_a_worker_with_the_callers_host_name_and_process_id_is_not_taken_for_it():
    """Containers on one host can share both."""
    job = executors._Job(max)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pose = f"import os, platform; os.getpid = lambda: {os.getpid()}"
        pool.submit(exec, f"{pose}; platform.node = lambda: {platform.node()!r}", {}).result()
        assert pool.submit(executors._process).result() != job.process


class Forwarding(Executor):
    """An executor that does not tell its size, and records what it would send."""

    def __init__(self, pool):
        self.pool, self.sent = pool, []

    def submit(self, *task):
        self.sent.append(len(pickle.dumps(task)))
        return self.pool.submit(*task)


def test_each_worker_gets_x_once_and_an_unknown_executor_gets_it_seldom():
    with ThreadPoolExecutor(3) as pool:
        unknown, known = Forwarding(pool), Forwarding(pool)
        known._max_workers = 3
        assert_array_equal(null(400, executor=unknown), null(400, executor=known))
    assert len(known.sent) == 3
    assert sum(known.sent) < 4 * X.nbytes
    assert sum(unknown.sent) < 25 * X.nbytes


def test_progress_follows_the_blocks(processes):
    shares = []
    null(50, executor=processes, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert len(shares) > 1


def test_ctrl_c_cancels_the_waiting_blocks_and_stops_those_on_threads():
    release, blocks = threading.Event(), []

    class Recording(ThreadPoolExecutor):
        def submit(self, *task):
            blocks.append(super().submit(*task))
            return blocks[-1]

    def interrupt(share):
        if blocks and blocks[0].running():
            raise KeyboardInterrupt

    with Recording(2) as executor:
        ThreadPoolExecutor.submit(executor, release.wait, 60)  # keeps one worker busy
        with pytest.raises(KeyboardInterrupt):
            null(20_000_000, executor=executor, progress=interrupt)
        release.set()
    assert isinstance(blocks[0].exception(), CancelledError)
    assert blocks[1].cancelled()


def dask_cluster(folder, n_workers=2):
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=folder,
    )


def test_each_dask_worker_prepares_each_training_set_once(tmp_path):
    def record(X):
        with open(tmp_path / f"{os.getpid()}.rows", "a") as file:
            print(len(X), file=file)
        return X

    options = {"model": make_pipeline(FunctionTransformer(record), lcv.PLSRegressor(3))}
    with dask_cluster(tmp_path) as cluster, Client(cluster) as client:
        remote = null(200, **options, outer=5, inner=None, executor=client.get_executor())
    (tmp_path / f"{os.getpid()}.rows").unlink()
    sizes = [np.loadtxt(path) for path in tmp_path.glob("*.rows")]
    # Five outer sets of 24 rows, and ten inner ones of 18, on each of the two workers.
    assert [(sum(own == 24), sum(own == 18)) for own in sizes] == [(5, 10)] * 2
    assert_array_equal(remote, null(200, **options, outer=5, inner=None))


def test_dask_workers_that_the_executor_excludes_get_no_data(tmp_path):
    held = []

    def look(_):
        held.extend(client.run(lambda dask_worker: list(dask_worker.data))[excluded])

    with dask_cluster(tmp_path) as cluster, Client(cluster) as client:
        chosen, excluded = client.nthreads()
        remote = null(executor=client.get_executor(workers=[chosen]), progress=look)
    assert held == []
    assert_array_equal(remote, null())


@pytest.mark.parametrize("n_workers", [1, 2])
def test_killing_a_dask_worker_loses_no_draw(tmp_path, n_workers):
    parent, marker = os.getpid(), tmp_path / "killed"

    def die_once(observed, predicted):
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(1)
        return np.abs(observed - predicted).mean()

    metric = lcv.Metric(die_once, greater_is_better=False)
    with dask_cluster(tmp_path, n_workers) as cluster, Client(cluster) as client:
        remote = null(30, metric=metric, executor=client.get_executor())
    assert marker.exists()
    assert_array_equal(remote, null(30, metric=metric))
