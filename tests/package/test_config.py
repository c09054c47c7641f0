"""Import picks a core that the processor runs, and says which."""

import os
import pickle
import pkgutil
import platform
import subprocess
import sys
from pathlib import Path

import latentcv as lcv
import pytest
from latentcv import _core
from latentcv._levels import LEVELS, PROCESSOR_LEVEL, choose_level, installed_cores

RUNNABLE = [
    name for name in LEVELS[: LEVELS.index(PROCESSOR_LEVEL) + 1] if name in installed_cores()
]


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def fields(text):
    return {name: value.strip() for name, value in (x.split(":", 1) for x in text.splitlines())}


@pytest.mark.parametrize(
    ("installed", "processor", "limit", "expected"),
    [
        (LEVELS, "v4", None, "v4"),
        (LEVELS, "v3", "", "v3"),
        (LEVELS, "baseline", None, "baseline"),
        (LEVELS, "v4", "baseline", "baseline"),
        (LEVELS, "v3", "v4", "v3"),
        (["v3"], "v4", None, "v3"),
        (["baseline", "v4"], "v3", None, "baseline"),
    ],
)
def test_the_level_is_the_best_that_runs_and_is_allowed(installed, processor, limit, expected):
    assert choose_level(installed, processor, limit) == expected


@pytest.mark.parametrize(
    ("processor", "limit", "message"),
    [
        ("baseline", None, "this processor runs at most 'baseline'. Reinstall"),
        ("v4", "baseline", "LATENTCV_LEVEL allows at most 'baseline'. Reinstall"),
        ("v4", "avx2", "LATENTCV_LEVEL='avx2' is unknown. Use one of"),
    ],
)
def test_a_core_that_may_not_run_is_never_loaded(processor, limit, message):
    with pytest.raises(ImportError, match=message):
        choose_level(["v3"], processor, limit)


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="cpuinfo")
def test_the_processors_level_agrees_with_the_kernel():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    v3 = flags >= {"avx2", "fma", "bmi1", "bmi2", "f16c", "movbe", "abm"}
    v4 = v3 and flags >= {"avx512f", "avx512dq", "avx512cd", "avx512bw", "avx512vl"}
    assert LEVELS[v3 + v4] == PROCESSOR_LEVEL


@pytest.mark.parametrize("level", RUNNABLE)
def test_the_environment_forces_a_level(level):
    shown = fields(python("-m", "latentcv", LATENTCV_LEVEL=level).stdout)
    assert shown["level"] == level
    assert ("AVX" in shown["instructions"]) == (level != "baseline")
    assert ("AVX512" in shown["instructions"]) == (level == "v4")


def test_show_config_names_the_core_in_use(capsys):
    lcv.show_config()
    shown = fields(capsys.readouterr().out)
    assert shown["latentcv"] == lcv.__version__
    assert installed_cores()[shown["level"]] == Path(_core.__file__)


def test_tools_that_import_every_module_cannot_reach_another_level():
    names = [module.name for module in pkgutil.iter_modules(lcv.__path__)]
    assert [name for name in names if name.startswith("_core")] == ["_core"]


@pytest.mark.parametrize("kind", [lcv.FitError, lcv.BackendError, _core.TooLargeError])
def test_errors_pickle_under_a_name_that_every_level_shares(kind):
    copy = pickle.loads(pickle.dumps(kind("why")))
    assert (type(copy), copy.args, kind.__module__) == (kind, ("why",), "latentcv._core")


def test_the_package_ships_its_types():
    folder = Path(lcv.__file__).parent
    assert (folder / "py.typed").is_file()
    assert (folder / "_core.pyi").is_file()


def test_the_stub_matches_the_extension(tmp_path, monkeypatch):
    """Names and class members are compared. pybind11 exposes no signatures to compare."""
    pytest.importorskip("mypy")
    monkeypatch.chdir(tmp_path)  # for mypy's cache
    allowlist = Path(__file__).with_name("stubtest_allowlist.txt")
    done = python("-m", "mypy.stubtest", "latentcv._core", "--allowlist", allowlist)
    assert done.returncode == 0, done.stdout + done.stderr
