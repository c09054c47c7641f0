"""Splits and data whose regularities defeat a careless fold plan or shift."""

from itertools import permutations

import latentcv as lcv
import numpy as np
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


class ExtremesTrain:
    """Like Kennard-Stone, it looks at X and trains on the most outlying rows."""

    def split(self, X, y=None, groups=None):
        order = np.argsort(np.linalg.norm(X, axis=1))
        yield order[3:], order[:3]


def test_a_null_score_is_a_real_run_when_the_splitter_reads_x():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6, 3)), np.array([0.0, 0, 0, 1, 1, 5])

    def run(y, **options):
        model = lcv.PLSRegressor(1)
        return lcv.nested_cv(model, X, y, outer=ExtremesTrain(), refit=False, **options)

    possible = np.array([run(np.array(order)).score for order in set(permutations(y))])
    null = run(y, n_permutations=50).permutation.null
    assert np.abs(null[:, None] - possible).min(axis=1).max() < 1e-12


def test_repeats_differ_with_few_groups_of_unequal_size():
    groups = np.repeat(np.arange(8), [2, 4, 10, 11, 14, 6, 16, 12])
    X, y = np.random.default_rng(0).normal(size=(2, len(groups), 2))
    result = lcv.cross_validate(lcv.PLSRegressor(1), X, y, groups=groups, repeats=10)
    tests = [frozenset(test) for _, test in result.splits]
    assert len({frozenset(tests[i : i + 5]) for i in range(0, 50, 5)}) == 10


@pytest.mark.parametrize("seed", range(5))
def test_inner_training_sets_keep_a_class_of_three_among_many_groups(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(300), rng.integers(1, 5, 300))
    y = np.r_[np.repeat([1, 2, 3], 3), np.zeros(291, int)][groups]
    X = rng.normal(size=(len(y), 3))
    result = lcv.nested_cv(lcv.PLSClassifier(2), X, y, groups=groups, random_state=seed)
    assert min(result.smallest_class_counts.values()) > 0


@pytest.mark.parametrize(("rows", "folds", "wild"), [(45, 5, 2), (90, 10, 5), (40, 2, 0)])
@pytest.mark.parametrize(
    "model",
    [lcv.PLSRegressor(2), lcv.KernelPLSRegressor(2), lcv.KernelPLSRegressor(2, kernel="poly")],
    ids=["linear", "rbf", "poly"],
)
def test_a_whole_wild_fold_leaves_its_own_inner_loop_alone(model, rows, folds, wild):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, 8)), rng.normal(size=rows)
    test = np.arange(rows) % folds == wild
    outer = [(np.flatnonzero(~test), np.flatnonzero(test))]

    def inner_scores(X, y):
        return lcv.nested_cv(model, X, y, outer=outer, inner=3, refit=False).inner[0].fold_scores

    expected = inner_scores(X, y)
    assert_allclose(inner_scores(X, y + 1e12 * test), expected, rtol=0, atol=1e-7)
    assert_allclose(inner_scores(X + 1e8 * test[:, None], y), expected, rtol=0, atol=1e-7)


def test_a_constant_among_more_responses_than_rows_has_no_q2():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(20, 10)), rng.normal(size=(20, 60))
    Y[:, 0] = 0.1
    q2 = lcv.nested_cv(lcv.PLSRegressor(2), X, Y).metrics_by_response["q2y"].to_numpy()
    assert np.isnan(q2[0]) and np.isfinite(q2[1:]).all()
