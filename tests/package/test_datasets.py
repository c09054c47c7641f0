"""Each generator's data agree with the ground truth that it returns."""

import latentcv as lcv
import numpy as np
import pytest
from latentcv.datasets import make_multiway, make_spectra, make_trajectories
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import trapezoid


@pytest.mark.parametrize("make", [make_spectra, make_multiway, make_trajectories])
def test_the_seed_decides_the_data(make):
    assert_array_equal(make(random_state=3).X, make(random_state=3).X)
    assert not np.allclose(make(random_state=3).X, make(random_state=4).X)


@pytest.mark.parametrize(("n_responses", "shape"), [(1, (50,)), (3, (50, 3))])
def test_spectra_are_mixtures_of_their_sources(n_responses, shape):
    data = make_spectra(50, 80, n_sources=5, n_responses=n_responses, noise=0, y_noise=0)
    assert data.y.shape == shape
    assert_allclose(data.X, data.baseline + data.concentrations @ data.sources)
    assert_allclose(data.y, data.concentrations @ data.effects)
    assert np.linalg.matrix_rank(data.X - data.X.mean(axis=0), tol=1e-9) == 5


def test_replicate_spectra_differ_only_by_noise():
    data = make_spectra(90, n_replicates=3, n_classes=3, noise=0.05)
    assert_array_equal(data.groups, np.arange(90) // 3)
    assert_array_equal(data.y[::3], data.y[2::3])
    assert_array_equal(np.bincount(data.labels[::3]), [10, 10, 10])
    assert np.std(data.X[::3] - data.X[1::3]) == pytest.approx(0.05 * np.sqrt(2), rel=0.05)


@pytest.mark.parametrize("shape", [(40, 30), (15, 4, 20)])
def test_multiway_noise_follows_each_rows_quality(shape):
    data = make_multiway((50, 30, 20), shape)
    residual = data.X - 0.5 - np.tensordot(data.amounts, data.sources, 1)
    assert data.X.shape == (100, *shape)
    assert data.noisy.sum() == 25
    assert residual[~data.noisy].std() == pytest.approx(0.04, rel=0.02)
    assert residual[data.noisy].std() == pytest.approx(0.2, rel=0.02)
    assert_array_equal(data.sample_weight, np.where(data.noisy, 0.25, 1))
    assert_array_equal(data.y_mixed[:, :3].sum(axis=0), [50, 30, 20])
    assert_array_equal(data.y_mixed[:, 3:], data.y)
    assert np.std(data.y_extra - data.amounts) == pytest.approx(0.03, rel=0.15)


def test_multiway_sources_are_outer_products_of_a_peak_and_sparse_channels():
    data = make_multiway(shape=(20, 35), peak_mode=1, channel_mode=0, n_channels=5)
    assert_allclose(data.sources, np.einsum("s,is,js->sij", [4.5, 5, 7], *data.profiles))
    assert_array_equal(np.count_nonzero(data.profiles[0], axis=0), [5, 5, 5])


def test_multiway_sources_overlap_only_on_request():
    def cosine(data):
        first, second = data.sources[:2]
        return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)

    assert cosine(make_multiway()) < 1e-3
    assert cosine(make_multiway(overlap=True)) > 0.1


def test_only_the_first_multiway_source_carries_the_class():
    data = make_multiway((600, 400), (6, 12))
    correlations = np.corrcoef(data.labels, data.amounts.T)[0, 1:]
    assert correlations[0] > 0.8
    assert np.abs(correlations[1:]).max() < 0.1


def test_poisson_cells_are_counts_with_the_same_mean():
    counts = make_multiway(poisson=True).X
    assert_array_equal(counts, counts.round().clip(min=0))
    assert counts.mean() == pytest.approx(make_multiway().X.mean(), rel=0.02)


@pytest.mark.parametrize("uneven", [False, True])
def test_trajectory_components_are_orthonormal_on_the_grid(uneven):
    data = make_trajectories(6, 3, 40, 2, rank=4, uneven=uneven, noise=0, y_noise=0)
    products = np.einsum("atc,btc->abt", data.components, data.components)
    assert_allclose(trapezoid(products, data.grid), np.eye(4), atol=1e-12)
    assert_allclose(data.X, data.mean + np.tensordot(data.scores, data.components, 1))
    assert_allclose(data.y, data.scores @ data.effects)
    assert (np.ptp(np.diff(data.grid)) > 1e-6) == uneven


def test_trajectory_noise_and_scores_have_the_requested_correlations():
    data = make_trajectories(1000, 2, 50, noise=0.3, autocorrelation=0.8, group_share=0.6)
    errors = data.X - data.mean - data.scores @ data.components
    assert errors.std() == pytest.approx(0.3, rel=0.03)
    lag_one = np.corrcoef(errors[:, 1:].ravel(), errors[:, :-1].ravel())[0, 1]
    assert lag_one == pytest.approx(0.8, abs=0.02)
    between_trials = np.corrcoef(data.scores[::2, 0], data.scores[1::2, 0])[0, 1]
    assert between_trials == pytest.approx(0.6, abs=0.06)
    likely = data.probability > 0.7
    assert data.labels[likely].mean() == pytest.approx(data.probability[likely].mean(), abs=0.05)


def test_track_loss_hides_points_and_changes_nothing_else():
    whole, gappy = (make_trajectories(n_channels=2, track_loss=share) for share in (0, 0.1))
    lost = np.isnan(gappy.X)
    assert_array_equal(lost.sum(axis=1), 10)
    assert_array_equal(lost[..., 0], lost[..., 1])
    assert_array_equal(gappy.X[~lost], whole.X[~lost])


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make_spectra, "n_samples", 0),
        (make_spectra, "noise", -1),
        (make_multiway, "shape", (40,)),
        (make_multiway, "n_channels", 31),
        (make_multiway, "noisy_share", 2),
        (make_multiway, "strengths", (1, 2)),
        (make_trajectories, "rank", 99),
        (make_trajectories, "n_trials", 2.5),
        (make_trajectories, "track_loss", 1.5),
    ],
)
def test_a_bad_argument_is_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value})


def test_multiway_data_come_with_labels_and_axes():
    data = lcv.datasets.make_multiway((12, 8), (9, 4, 6))
    model = lcv.NCPLSClassifier(axes=data.axes).fit(data.X, data.class_names[data.labels])
    assert [axis.name for axis in model.axes_] == ["retention time", "mode 2", "m/z"]
    assert model.classes_.tolist() == ["class 0", "class 1"]
    assert len(set(data.sample_names)) == 20 and len(data.response_names) == data.y.shape[1]
