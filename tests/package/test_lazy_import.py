"""`import latentcv` loads only the core, and every public name loads on first use."""

import ast
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import latentcv as lcv
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def output_of(script, *arguments):
    command = [sys.executable, "-X", "utf8", "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_import_loads_the_core_and_lists_every_name_without_loading_it(monkeypatch):
    for name in ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"):
        monkeypatch.delenv(name, raising=False)  # under these, scikit-learn must load first
    script = """if True:
        import sys, latentcv
        assert set(latentcv.__all__) <= set(dir(latentcv))
        print(*(name for name in ("latentcv._core", "sklearn", "pandas") if name in sys.modules))
    """
    assert output_of(script).split() == ["latentcv._core"]


def test_threads_that_use_their_first_names_together_load_them_in_turn():
    script = """if True:
        import sys, threading, latentcv
        from concurrent.futures import ThreadPoolExecutor

        names = ["datasets", "preprocessing", "PLSRegressor", "load", "evaluate"]
        start, loaders = threading.Barrier(len(names)), []

        class Witness:
            def find_spec(self, name, *_):
                if name.startswith(("latentcv.", "sklearn")):
                    loaders.append(threading.get_ident())

        def use(name):
            start.wait()
            return getattr(latentcv, name)

        sys.meta_path.insert(0, Witness())
        with ThreadPoolExecutor(len(names)) as pool:
            list(pool.map(use, names))
        turns = 1 + sum(a != b for a, b in zip(loaders, loaders[1:]))
        print(turns == len(set(loaders)))
    """
    assert output_of(script).split() == ["True"]


def test_type_checkers_see_the_same_names_as_programs():
    tree = ast.parse(Path(lcv.__file__).read_text(encoding="utf-8"))
    block = next(node for node in tree.body if isinstance(node, ast.If))
    typed = {alias.name: node.module for node in block.body for alias in node.names}
    assert set(typed) == {*lcv.__all__, "plots"} - {"__version__"}
    for name, module in typed.items():
        if module is not None:
            assert getattr(lcv, name) is getattr(import_module(f"latentcv.{module}"), name)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="has no attribute 'PLSRegresor'"):
        _ = lcv.PLSRegresor


def test_a_result_that_is_unpickled_before_any_import_can_be_saved_and_printed(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 6))
    result = lcv.nested_cv(lcv.PLSRegressor(2), X, X[:, 0] + X[:, 1])
    (tmp_path / "result.pkl").write_bytes(pickle.dumps(result))
    script = """if True:
        import pickle, sys
        with open(sys.argv[1], "rb") as file:
            result = pickle.load(file)
        result.save(sys.argv[2])
        print(result, result.report(), sep="\\n")
    """
    printed = output_of(script, tmp_path / "result.pkl", tmp_path / "result.lcv")
    assert printed == f"{result}\n{result.report()}\n"
    assert lcv.load(tmp_path / "result.lcv").score == result.score
