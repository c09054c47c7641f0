"""The manual's code runs, its links lead somewhere, and it names all that is public."""

import re
import runpy
import sys
from pathlib import Path

import latentcv as lcv
import pytest
from latentcv._core import METRICS
from matplotlib import pyplot

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(read(p))], ids=lambda p: p.name)
def test_a_page_runs_from_top_to_bottom(page):
    text, names = read(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]  # keeps the line numbers
        try:
            exec(compile(code, page, "exec"), names)
        except lcv.BackendError as error:
            if page.name != "gpu.md":
                raise
            pytest.skip(str(error))


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("bench/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)\s]*\)", BLOCK.sub("", read(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/reference.md", [name for name in lcv.__all__ if name != "__version__"]),
        ("docs/numbers.md", list(METRICS)),
        ("docs/output.md", [name for name in lcv.plots.__all__ if name != "overview"]),
    ],
    ids=["interface", "metrics", "plots"],
)
def test_nothing_is_left_out(page, names):
    text = read(ROOT / page)
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []


def test_the_navigation_lists_every_page():
    navigation = read(ROOT / "mkdocs.yml").partition("\nnav:\n")[2]
    assert set(re.findall(r"\S+\.md", navigation)) == {page.name for page in PAGES[1:]}


def test_the_script_of_the_readme_figure_draws_it(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["wine_figure.py"])
    runpy.run_path(str(ROOT / "examples" / "wine_figure.py"))
    assert pyplot.imread("wine.png").shape == pyplot.imread(ROOT / "docs/images/wine.png").shape
