"""The GPU modules load and start, or say why not, and hand their memory back."""

import importlib
import os
import subprocess
import sys
import tomllib
import types
from pathlib import Path

import latentcv as lcv
import numpy as np
import pytest
from cases import make_problem
from devices import ON_HOST, need
from latentcv._support import backends

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
# A fit on a second thread, through cuda.cu on the stand-ins of cpp/backends/cuda/stand_in.cpp.
ON_STAND_IN = """
import sys, numpy as np, latentcv as lcv, latentcv._cuda_stand_in as stand_in
from concurrent.futures import ThreadPoolExecutor
sys.modules["latentcv._cuda"] = stand_in
from latentcv._support.backends import resolve_backend
resolve_backend("cuda")
X = np.random.default_rng(0).normal(size=(9, 20))
def predict(backend):
    return lcv.KernelPLSRegressor(2, backend=backend).fit(X, X[:, 0]).predict(X)
np.testing.assert_allclose(*ThreadPoolExecutor(1).map(predict, ["cpu", "cuda"]), atol=1e-9)
"""
# The callback runs while its thread has the device, and the inner call's workers need it too.
IN_A_CALLBACK = """
import numpy as np, latentcv as lcv
rng = np.random.default_rng(0)
wide, tall = rng.normal(size=(20, 60)), rng.normal(size=(3000, 20))
def decide(indicators):
    model, y = lcv.PLSRegressor(2, backend="cuda"), tall[:, 0] + tall[:, 1] ** 2
    print(*lcv.nested_cv(model, tall, y, outer=8, inner=40, n_threads=2, refit=False).operators)
    return indicators.argmax(axis=1)
model = lcv.PLSClassifier(1, decision=decide, backend="cuda")
lcv.cross_validate(model, wide, wide[:, 0] > 0, cv=2, refit=False)
"""


def built(name):
    spec = importlib.util.find_spec(f"latentcv.{name}")
    if not spec and not ON_HOST:
        pytest.skip(f"needs the module {name}")
    return Path(spec.origin)


def run_python(code, **variables):
    environment = {**os.environ, "LATENTCV_TEST_ON_HOST": "0", **variables}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300
    )


@pytest.fixture
def cuda_module(monkeypatch):
    """Puts a stand-in, or None for a missing one, in the place of the CUDA module."""
    monkeypatch.delenv("LATENTCV_TEST_ON_HOST", raising=False)
    backends._open_module.cache_clear()
    yield lambda module: monkeypatch.setitem(sys.modules, "latentcv._cuda", module)
    backends._open_module.cache_clear()


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (None, "no cuda back end.*LATENTCV_CUDA=1 pip install"),
        (types.SimpleNamespace(__version__="0.0.1"), "from latentcv 0.0.1.*pip install"),
    ],
)
def test_a_missing_or_stale_module_names_the_remedy(cuda_module, module, message):
    cuda_module(module)
    assert "cuda" not in lcv.available_backends()
    with pytest.raises(lcv.BackendError, match=message):
        lcv.PLSRegressor(backend="cuda").fit(*make_problem())


@pytest.mark.parametrize(("name", "cause"), [("cuda", "nvidia-smi"), ("metal", "no Metal GPU")])
def test_a_module_without_its_device_says_so(monkeypatch, name, cause):
    monkeypatch.delenv("LATENTCV_TEST_ON_HOST", raising=False)
    if not importlib.util.find_spec(f"latentcv._{name}") or name in lcv.available_backends():
        pytest.skip("needs the module and no device")
    with pytest.raises(lcv.BackendError, match=f"did not start.*{cause}"):
        lcv.PLSRegressor(backend=name).fit(*make_problem())


def test_a_library_of_another_version_names_the_right_one(monkeypatch):
    def fail(name):
        raise ImportError("undefined symbol")

    monkeypatch.setattr(backends, "_LIBRARIES", {"metal": "no such library"})
    monkeypatch.setattr(importlib, "import_module", fail)
    with pytest.raises(
        lcv.BackendError, match=r'undefined symbol.*pip install "mlx==\d+\.\d+\.\d+"'
    ):
        backends._open_module.__wrapped__("metal", False)


@pytest.mark.parametrize("name", ["cuda", "metal"])
def test_the_build_and_the_extra_ask_for_the_same_library(name):
    project = tomllib.loads(PYPROJECT.read_text("utf-8"))
    extra = project["project"]["optional-dependencies"][name]
    overrides = project["tool"]["scikit-build"]["overrides"]
    assert extra[0] == backends._REQUIREMENTS[name]
    assert extra in [override.get("build", {}).get("requires") for override in overrides]


@pytest.mark.parametrize(
    ("name", "library"), [("cuda", b"/nvidia/cu13/lib"), ("metal", b"/mlx/lib")]
)
def test_a_library_is_found_in_any_folder_of_the_path(tmp_path, name, library):
    module = built(f"_{name}")
    if sys.platform != "linux":
        pytest.skip("a changed module would have to be signed again")
    # The copy's run path leads nowhere, as when pip has put the library in another folder.
    (tmp_path / module.name).write_bytes(module.read_bytes().replace(library, library.upper()))
    done = run_python(
        f"import sys; sys.path.append({str(tmp_path)!r})\n"
        "from latentcv._support.backends import _LIBRARIES, _import\n"
        f"_import('_{name}', _LIBRARIES['{name}'])"
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("pools", [True, False])
def test_cuda_keeps_to_its_gpu_and_needs_no_memory_pool(pools):
    built("_cuda_stand_in")
    done = run_python(ON_STAND_IN, **({} if pools else {"NO_POOLS": "1"}))
    assert done.returncode == 0, done.stderr
    calls = done.stdout.split()
    assert {call for call in calls if call.startswith("GPU")} == {"GPU1"}
    assert calls.index("GPU1") < calls.index("cudaStreamCreateWithFlags")
    pooled = ("cudaMallocFromPoolAsync", "cudaFreeAsync")
    plain = ("cudaMalloc", "cudaFree")
    (allocate, free), unused = (pooled, plain) if pools else (plain, pooled)
    assert calls.count(allocate) == calls.count(free) > 0
    assert not set(unused) & set(calls)
    assert (calls[-1] == "cudaMemPoolTrimTo") == pools


@pytest.mark.parametrize(("status", "remedy"), [("3", "Stop other programs"), ("8", "nvidia-smi")])
def test_cublas_blames_memory_only_if_that_ran_out(status, remedy):
    built("_cuda_stand_in")
    assert remedy in run_python(ON_STAND_IN, BLAS_STATUS=status).stderr


def test_a_callback_may_run_threads_of_its_own_on_the_device():
    need("cuda")
    done = run_python(IN_A_CALLBACK, LATENTCV_TEST_ON_HOST=str(int(ON_HOST)))
    assert set(done.stdout.split()) == {"moments"}, done.stderr
    assert done.returncode == 0, done.stderr


def test_metal_hands_its_memory_back():
    model = lcv.PLSRegressor(3, scaling="autoscale", backend=need("metal"))
    mlx = importlib.import_module("mlx.core")
    X, y = make_problem()
    lcv.nested_cv(model, X.astype(np.float32), y, n_permutations=9)
    assert mlx.get_cache_memory() < X.nbytes
