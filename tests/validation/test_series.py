"""Samples whose neighbours are alike: the note, the guard, and permutation by shifts."""

import re
from itertools import product

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, StratifiedKFold

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")
BLOCKS = {"outer": KFold(5), "inner": KFold(4)}
model = lcv.PLSRegressor(3)


def drifting(seed=0, n=60, memory=0.9):
    """Unrelated series that remember their last few values."""
    rng = np.random.default_rng(seed)
    series = rng.normal(size=(n + 40, 11))
    for row in range(1, len(series)):
        series[row] += memory * series[row - 1]
    return series[40:, 1:], series[40:, 0]


def neighbour_notes(result):
    return [note for note in result.notes if note.startswith("Neighbouring")]


def test_a_test_on_drifting_data_needs_an_explicit_scheme():
    X, y = drifting()
    for estimator, response in ((model, y), (lcv.PLSClassifier(), y > np.median(y))):
        with pytest.raises(ValueError, match=r"groups.*KFold.*permute='shift'"):
            lcv.nested_cv(estimator, X, response, n_permutations=9)


def test_the_note_says_what_is_flattered_until_the_remedy_is_taken():
    X, y = drifting()
    (note,) = neighbour_notes(shuffled := lcv.cross_validate(model, X, y))
    assert "flatters the score." in note and "cv=KFold(5)" in note and note in shuffled.report()
    (note,) = neighbour_notes(
        lcv.nested_cv(model, X, y, n_permutations=1, permute="rows", **BLOCKS)
    )
    assert "flatters the p-value" in note
    assert not neighbour_notes(
        lcv.nested_cv(model, X, y, n_permutations=1, permute="shift", **BLOCKS)
    )


def test_replicates_draw_the_note_until_they_are_grouped():
    rng, specimen = np.random.default_rng(0), np.arange(90) // 3
    X, y = (
        rng.normal(size=(30, 40))[specimen] + 0.1 * rng.normal(size=(90, 40)),
        rng.normal(size=30)[specimen],
    )
    assert neighbour_notes(lcv.nested_cv(model, X, y))
    assert not neighbour_notes(lcv.nested_cv(model, X, y, groups=specimen, n_permutations=1))


def test_a_table_sorted_by_its_response_draws_no_note():
    X, y = drifting()
    assert not neighbour_notes(lcv.nested_cv(model, X, np.sort(y)))
    assert not neighbour_notes(
        lcv.nested_cv(lcv.PLSClassifier(), X, np.array([2, 0, 1]).repeat(20))
    )


@pytest.mark.parametrize("classes", [False, True])
def test_a_draw_is_the_whole_run_on_a_shifted_response(classes):
    X, y = drifting(n=24)
    estimator, options = model, BLOCKS
    if classes:
        estimator, y = lcv.PLSClassifier(2), y > np.median(y)
        options = {"outer": StratifiedKFold(3), "inner": 3, "metric": "q2y"}
    test = lcv.nested_cv(estimator, X, y, n_permutations=23, permute="shift", **options).permutation
    expected = [
        lcv.nested_cv(estimator, X, np.roll(y, step), **options).score for step in range(1, 24)
    ]
    assert_allclose(np.sort(test.null), np.sort(expected))
    assert (test.scheme, test.folds_preserved) == ("shift", not classes)


@pytest.mark.parametrize("sizes", [[3] * 8, [2, 4] * 4])
def test_whole_groups_are_shifted_in_order_of_appearance(sizes):
    X, y = drifting(n=24)
    groups, y = np.repeat([5, 2, 7, 0, 1, 6, 3, 4], sizes), y[:8]
    test = lcv.nested_cv(
        model, X, y.repeat(sizes), groups=groups, n_permutations=7, permute="shift"
    ).permutation
    expected = [
        lcv.nested_cv(model, X, np.roll(y, step).repeat(sizes), groups=groups).score
        for step in range(1, 8)
    ]
    assert_allclose(np.sort(test.null), np.sort(expected))


def test_n_rows_give_n_arrangements():
    X, _ = drifting(n=30)
    result = lcv.nested_cv(
        model, X, X[:, 0] + X[:, 1], n_permutations=299, permute="shift", **BLOCKS
    )
    assert result.permutation.p_value == pytest.approx(1 / 30)
    assert any("only 30 distinct arrangements" in note for note in result.notes)
    assert "shifted the responses" in result.report()


def test_shifts_hold_their_level_where_shuffles_do_not():
    rejections = {"shift": 0, "rows": 0}
    for seed in range(200):
        for scheme, folds in (("shift", BLOCKS), ("rows", {})):
            options = {"n_permutations": 19, "permute": scheme, "refit": False} | folds
            test = lcv.nested_cv(model, *drifting(seed), **options).permutation
            rejections[scheme] += test.p_value <= 0.05
    assert rejections["shift"] <= 19  # three standard errors above 5%
    assert rejections["rows"] > 100


def test_a_shift_is_not_trusted_with_shuffled_folds_or_a_trend():
    options = {"n_permutations": 1, "permute": "shift"}
    (note,) = neighbour_notes(lcv.nested_cv(model, *drifting(), **options))
    assert "flatters the score and the p-value" in note
    noted = {1: 0, 0.6: 0}
    for memory, seed in product(noted, range(100)):
        notes = lcv.nested_cv(model, *drifting(seed, 80, memory), **options, **BLOCKS).notes
        noted[memory] += any("changes so slowly" in note for note in notes)
    assert noted[1] >= 80 and noted[0.6] == 0


@pytest.mark.parametrize(("memory", "scheme"), [(0, "within_groups"), (0.9, "blocks")])
def test_time_courses_within_subjects_are_swapped_whole(memory, scheme):
    X, y = drifting(n=240, memory=memory)
    y = (y.reshape(12, 20) - y.reshape(12, 20).mean(axis=1, keepdims=True)).ravel()
    result = lcv.nested_cv(model, X, y, groups=np.arange(240) // 20, n_permutations=1)
    assert result.permutation.scheme == scheme


def test_sugar_drifts_and_mayonnaise_has_replicates(real_data):
    sugar, oils = real_data("sugar"), real_data("mayonnaise")
    assert neighbour_notes(lcv.cross_validate(lcv.NCPLSRegressor(), sugar["X"], sugar["Y"][:, 1]))
    assert neighbour_notes(lcv.cross_validate(lcv.PLSClassifier(), oils["X"], oils["y"]))
    assert not neighbour_notes(
        lcv.cross_validate(lcv.PLSClassifier(), oils["X"], oils["y"], groups=oils["groups"])
    )


def test_the_advice_for_drifting_groups_can_be_followed():
    X, y = (np.repeat(part, [2, 3, 1] * 20, axis=0) for part in drifting())
    groups = np.repeat([f"day {day}" for day in range(60)], [2, 3, 1] * 20)
    advice = r"outer=pandas.factorize\(groups\)\[0\] \* 5 // 60,"
    with pytest.raises(ValueError, match=advice):
        lcv.nested_cv(model, X, y, groups=groups, n_permutations=9)
    assert re.search(advice, *neighbour_notes(lcv.nested_cv(model, X, y, groups=groups)))
    outer = pd.factorize(groups)[0] * 5 // 60
    assert not neighbour_notes(
        lcv.nested_cv(model, X, y, groups=groups, outer=outer, n_permutations=9, permute="shift")
    )
