"""The settings of the wheel job, and what a user meets on another platform or Python."""

import os
import platform
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import latentcv as lcv
import pytest
from latentcv import _core
from latentcv._levels import LEVELS, installed_cores

ROOT = Path(__file__).parents[2]
WHEEL_JOB = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["cibuildwheel"]
on_x86_64 = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="only x86-64 has several levels"
)


@pytest.mark.parametrize("system", ["linux", "macos", "windows"])
def test_no_platform_replaces_a_shared_setting_of_the_wheel_job(system):
    assert not WHEEL_JOB[system].keys() & WHEEL_JOB.keys()


@on_x86_64
@pytest.mark.skipif(not os.environ.get("CIBUILDWHEEL"), reason="needs the wheel job")
def test_a_wheel_has_every_level():
    assert tuple(installed_cores()) == LEVELS


@on_x86_64
@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cmake") or not (ROOT / "cmake").is_dir(),
    reason="needs CMake and the source, on Linux",
)
def test_a_compiler_whose_default_is_cxx14_gets_every_level(tmp_path):
    """These flags refuse what MSVC does until it is given a standard."""
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.24)\n"
        "project(levels CXX)\n"
        f'set(PROJECT_SOURCE_DIR "{ROOT}")\n'
        "include(${PROJECT_SOURCE_DIR}/cmake/levels.cmake)\n",
        "utf-8",
    )
    options = ["-DLATENTCV_LEVELS=all", "-DCMAKE_CXX_FLAGS=-std=c++14 -pedantic-errors"]
    shown = subprocess.check_output(["cmake", "-B", "build", *options], cwd=tmp_path, text=True)
    assert f"vector levels {';'.join(LEVELS)}," in shown


def test_the_wheel_job_copies_every_file_that_the_manual_links_to():
    linked = {
        (page.parent / target).resolve().relative_to(ROOT.resolve()).parts[0]
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("bench/*.md")]
        for target in re.findall(r"\]\((?!https?:)([\w./-]+)[^)\s]*\)", page.read_text("utf-8"))
        if (page.parent / target).exists()
    }
    assert linked <= set(WHEEL_JOB["test-sources"])


@pytest.mark.skipif(not (ROOT / ".github").is_dir(), reason="needs the workflows")
def test_the_workflows_pin_their_actions_and_tools():
    text = "".join(path.read_text("utf-8") for path in ROOT.glob(".github/workflows/*.yml"))
    assert not re.findall(r"uses: (?!\S+@[0-9a-f]{40}\b).*", text)
    assert not re.findall(r"(?:pip install|pipx run) (?!\S+==).*", text)


def test_the_hint_for_matplotlib_is_quoted_for_every_shell(monkeypatch):
    """cmd.exe would pass single quotes on to pip."""
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=re.escape('pip install "latentcv[plot]"')):
        runpy.run_path(str(Path(lcv.__file__).parent / "plots" / "__init__.py"))


@pytest.mark.skipif(sys.platform == "linux", reason="Linux has OpenMP by default")
def test_windows_and_macos_use_plain_threads():
    assert _core.BUILD["threading"] == "std::thread"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_a_free_threaded_python_turns_the_gil_on():
    assert sys._is_gil_enabled()
