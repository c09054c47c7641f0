"""The default permutation scheme suits the design, and the p-value follows from the null."""

import latentcv as lcv
import numpy as np
import pytest
import small_table as small
from cases import white_noise

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def test_permutation_with_one_label_per_subject():
    X, _ = small.make_table()
    run = {
        "model": lcv.PLSClassifier(),
        "X": X,
        "y": small.GROUPS % 2,
        "groups": small.GROUPS,
        "n_permutations": 19,
    }
    test = lcv.nested_cv(**run).permutation
    assert test.scheme == "blocks"
    assert np.ptp(test.null) > 0
    with pytest.raises(ValueError, match=r"cannot change.*'blocks'"):
        lcv.nested_cv(**run, permute="within_groups")


def test_permutation_with_labels_that_vary_within_subjects():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24, 8))
    pairs = small.ROWS // 2
    X += 5 * rng.normal(size=(12, 8))[pairs]
    test = lcv.nested_cv(
        lcv.PLSClassifier(), X, small.CLASSES, groups=pairs, n_permutations=19
    ).permutation
    assert test.scheme == "within_groups"
    assert np.ptp(test.null) > 0


def test_a_dose_series_is_permuted_within_subjects_in_any_row_order():
    subject, y = np.arange(48) // 4, np.tile([0, 1, 2, 3.0], 12) + 0.1 * white_noise(48, seed=1)
    X = white_noise(48, 12) + y[:, None]
    for rows in (np.arange(47), np.random.default_rng(0).permutation(47)):
        test = lcv.nested_cv(
            lcv.PLSRegressor(3), X[rows], y[rows], groups=subject[rows], n_permutations=39
        ).permutation
        assert (test.scheme, test.p_value) == ("within_groups", 1 / 40)


def test_no_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24, 8))
    result = lcv.nested_cv(
        small.AUTOSCALED, X, rng.normal(size=24), metric="q2y", n_permutations=39
    )
    assert result.score < result.baseline == pytest.approx(0)
    assert result.permutation.p_value == (1 + np.sum(result.permutation.null >= result.score)) / 40
