"""Variables are drawn as a line, a surface, points or bars, as the data warrant."""

import latentcv as lcv
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from latentcv import plots
from latentcv.preprocessing import SNV, Ranges
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
rng = np.random.default_rng(0)
GENES = rng.normal(size=(30, 60))
SPECTRA = rng.normal(size=(30, 3)) @ np.sin(np.outer([1, 2, 3], np.linspace(0, 6, 60)))
SPECTRA += 0.05 * GENES
y = SPECTRA[:, 10] + 0.1 * rng.normal(size=30)
NM = np.arange(900, 1020, 2)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def sources(model, X):
    result = lcv.nested_cv(model, X, y)
    return [result, result.model, lcv.nested_cv(model, X, y, refit=False)]


@pytest.mark.parametrize("model", [lcv.PLSRegressor(), make_pipeline(SNV(), lcv.PLSRegressor())])
@pytest.mark.parametrize(
    ("X", "label"),
    [
        (pd.DataFrame(GENES, columns=NM), "Variable"),
        (pd.DataFrame(GENES, columns=NM).add_suffix(" nm", axis=1), "Variable (nm)"),
        (pd.DataFrame(GENES, columns=NM).add_suffix("cm-1", axis=1), "Variable (cm-1)"),
        (pd.DataFrame(GENES, columns=pd.Index(NM, name="$_λ$ (nm)")), "$_λ$ (nm)"),
        (
            xr.DataArray(GENES, {"mass": ("mass", NM, {"units": "Da"})}, ["row", "mass"]),
            "mass (Da)",
        ),
    ],
)
def test_a_scale_and_its_unit_come_from_the_data(model, X, label):
    for source in sources(model, X):
        ax = plots.vip(source)
        assert_array_equal(ax.lines[0].get_xdata(), NM)
        assert ax.get_xlabel() == label


def test_the_scale_keeps_its_name_and_gaps_after_a_step_drops_variables():
    X = pd.DataFrame(GENES, columns=pd.Index(NM, name="Wavelength"))
    model = make_pipeline(Ranges([(900, 940), (980, 1018)]), lcv.PLSRegressor())
    for source in sources(model, X):
        ax = plots.coefficients(source)
        assert np.isnan(ax.lines[0].get_xdata()).nonzero()[0].tolist() == [21]
        assert ax.get_xlabel() == "Wavelength"


@pytest.mark.parametrize("headers", [None, range(1, 61), "V{}", "{}_at"])
def test_variables_that_are_only_counted_are_joined_only_if_neighbours_vary_together(headers):
    columns = [headers.format(k) for k in range(60)] if isinstance(headers, str) else headers
    for table, is_line in (
        (GENES, False),
        (GENES * np.geomspace(1, 3, 60), False),
        (SPECTRA, True),
    ):
        X = table if headers is None else pd.DataFrame(table, columns=columns)
        for source in sources(lcv.PLSRegressor(), X)[: 2 if is_line else 3]:
            ax = plots.vip(source)
            assert len(ax.patches) == (0 if is_line else 15)
            assert ax.get_xlabel() == ("Variable number" if is_line else "VIP")


@pytest.mark.parametrize(
    ("name", "is_line"),
    [("gasoline", True), ("mayonnaise", True), ("srbct", False), ("freelive", False)],
)
def test_real_spectra_are_told_from_omics_tables_without_names(real_data, name, is_line):
    data = real_data(name)
    kind = lcv.PLSRegressor if data["y"].dtype.kind == "f" else lcv.PLSClassifier
    for scaling in ("center", "autoscale"):
        assert (
            bool(plots.vip(kind(5, scaling=scaling).fit(data["X"], data["y"])).patches) != is_line
        )


@pytest.mark.parametrize("plot", [plots.vip, plots.coefficients, plots.loadings])
def test_the_user_can_give_the_scale(plot):
    model = lcv.PLSRegressor().fit(GENES, y)
    ax = plot(model, axis=("Wavenumber", NM[::-1], "1/cm"))
    assert_array_equal(ax.lines[0].get_xdata(), NM[::-1])
    assert ax.get_xlabel() == "Wavenumber (1/cm)" and ax.xaxis_inverted()
    named = lcv.PLSRegressor().fit(pd.DataFrame(GENES, columns=NM).add_suffix(" nm", axis=1), y)
    assert plot(named, axis="Wavelength").get_xlabel() == "Wavelength (nm)"
    cut = make_pipeline(Ranges([(10, 19)]), lcv.PLSRegressor()).fit(GENES, y)
    assert_array_equal(plot(cut, axis=NM).lines[0].get_xdata(), NM[10:20])


def test_an_array_gets_a_surface():
    axes = [("time", range(10), "s"), ("dye", list("abcdef"))]
    result = lcv.nested_cv(lcv.NCPLSRegressor(axes=axes), GENES.reshape(30, 10, 6), y)
    table, model = result.importance(), result.model
    for ax, values in [
        (plots.vip(result), table["vip"]),
        (plots.vip(model), model.vip_),
        (plots.coefficients(result), table["coefficient"]),
        (plots.loadings(result), model.x_loadings_[:, 0]),
    ]:
        assert_allclose(ax.collections[0].get_array().T.ravel(), np.ravel(values))
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("time (s)", "dye")
    assert len(plots.vip(result, top=4).patches) == 4
    model = lcv.NCPLSRegressor().fit(GENES.reshape(30, 5, 2, 6), y)
    pooled = np.sqrt(np.mean(model.vip_**2, axis=1))
    assert_allclose(plots.vip(model).collections[0].get_array().T, pooled)


@pytest.mark.parametrize("model", [lcv.PLSClassifier(2), lcv.OPLSClassifier()])
def test_loadings_point_the_same_way_as_the_scores(model):
    X = pd.DataFrame(GENES[:, :12]).add_prefix("$_")
    model.fit(X, y > 0)
    scores = np.asarray(plots.scores(model).collections[0].get_offsets())
    ax = plots.loadings(model, callouts=2)
    points = np.asarray(ax.collections[0].get_offsets())
    assert_allclose(points, np.linalg.lstsq(scores, X - X.mean(), rcond=None)[0].T)
    assert len(ax.texts) == 2
    for text in ax.texts:
        assert_allclose(text.xy, points[X.columns.get_loc(text.get_text())])
    widths = [bar.get_width() for bar in plots.loadings(model, top=3).patches]
    assert_allclose(widths, sorted(points[:, 0], key=abs)[:-4:-1])
