"""The page stands alone and holds the results; users' text in it stays text."""

import base64
from html.parser import HTMLParser

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
rng = np.random.default_rng(0)
X = rng.normal(size=(30, 6))
y = X[:, 0] + 0.5 * rng.normal(size=30)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def page_of(tmp_path):
    def read(result):
        result.to_html(tmp_path / "page.html")
        assert [file.name for file in tmp_path.iterdir()] == ["page.html"]
        return Page((tmp_path / "page.html").read_text(encoding="utf-8"))

    return read


@pytest.mark.parametrize("run", [lcv.cross_validate, lcv.nested_cv])
def test_the_page_holds_figure_paragraph_and_importance_and_links_to_nothing(run, page_of):
    result = run(lcv.PLSRegressor(3), pd.DataFrame(X).add_prefix("peak"), y)
    figures = plt.get_fignums()
    page = page_of(result)
    assert plt.get_fignums() == figures
    sources = [attrs[key] for _, attrs in page.tags for key in ("src", "href") if key in attrs]
    assert len(sources) == 7
    for source in sources:
        image = base64.b64decode(source.removeprefix("data:image/png;base64,"))
        assert image.startswith(b"\x89PNG")
    assert {str(result), result.report()} <= set(page.texts)
    vip = result.model.vip_[0] if run is lcv.cross_validate else result.importance()["vip"].iloc[0]
    assert page.texts[page.texts.index("peak0") + 1] == f"{vip:.4g}"


def test_names_and_labels_stay_text(page_of):
    odd = '<script>"é" & $\\x{$</script>'
    frame = pd.DataFrame(X).add_prefix(odd).add_prefix(odd, axis=0)
    labels = np.where(y > 0, odd, "observed")
    result = lcv.nested_cv(lcv.PLSClassifier(2), frame, labels, repeats=2)
    page, view = page_of(result), Page(result._repr_html_())
    assert {odd, f"{odd}0"} <= set(page.texts)
    assert odd in view.texts
    assert "script" not in [tag for tag, _ in page.tags + view.tags]


def test_a_regression_page_gives_the_interval_and_the_unusual_samples(page_of):
    frame = pd.DataFrame(X).add_prefix("tube", axis=0)
    result = lcv.nested_cv(lcv.PLSRegressor(2), frame, y + 12 * (np.arange(30) == 7))
    texts = page_of(result).texts
    assert texts[texts.index("rmse") + 1 :][:3] == [
        f"{value:.4g}" for value in (result.score, *result.interval())
    ]
    table = texts[texts.index("Unusual samples") :]
    assert table[table.index("q") + 1 :][:2] == ["tube7", f"{y[7] + 12 - result.y_pred[7]:.4g}"]


def test_the_notebook_view_starts_with_the_summary_and_stays_small():
    result = lcv.nested_cv(lcv.PLSRegressor(2), X, y[:, None] + rng.normal(size=(30, 500)))
    view = result._repr_html_()
    assert Page(view.split("</style>")[1]).texts[0] == str(result)
    assert "Showing 30 of 500 rows" in view


@pytest.mark.parametrize(
    ("model", "refit", "reason"),
    [
        (lcv.KernelPLSRegressor(), True, "no importance"),
        (lcv.FPCA(2, gap_buffer=0), True, "no importance"),
        (lcv.PLSRegressor(), False, "refit=True"),
    ],
)
def test_a_page_without_importance_says_why(model, refit, reason, page_of):
    assert reason in "".join(page_of(lcv.cross_validate(model, X, y, refit=refit)).texts)


def test_a_loaded_result_writes_the_same_page(page_of, tmp_path_factory):
    result = lcv.nested_cv(lcv.FPCARegressor(2), X, y, n_permutations=9)
    path = tmp_path_factory.mktemp("saved") / "result.lcv"
    result.save(path)
    first, second = page_of(result), page_of(lcv.load(path))
    assert (first.texts, first.tags) == (second.texts, second.tags)


def test_a_sample_named_by_several_levels_is_not_shown_as_a_tuple(page_of):
    index = pd.MultiIndex.from_product([list("abcdefghij"), [1, 2, 3]])
    result = lcv.nested_cv(lcv.PLSRegressor(2), pd.DataFrame(X, index), y + 30 * np.eye(30)[4])
    assert "b, 2" in page_of(result).texts
    assert "b, 2" in [text.get_text() for text in lcv.plots.residuals(result).texts]
    plt.close("all")
