"""Which rows train and which are tested, in both loops."""

import latentcv as lcv
import numpy as np
import oracle_cv
import pytest
import small_table as small
from cases import assert_same, make_problem, white_noise
from forcing import forced, operators_for, pls_operators
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.model_selection import GroupKFold, LeaveOneOut

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def run(function, y, **options):
    X = np.random.default_rng(0).normal(size=(len(y), 6))
    model = lcv.PLSRegressor(2) if y.dtype.kind == "f" else lcv.PLSClassifier(2)
    return function(model, X, y, refit=False, **options)


def numbers(n):
    return np.linspace(0, 1, n)


def as_sets(splits):
    return [(frozenset(train), frozenset(test)) for train, test in splits]


def both_loops(result):
    """(rows to split, their splits) for the outer loop and each inner one."""
    inner = [(train, splits) for train, _, splits in oracle_cv.folds_of(result)]
    return [(np.arange(len(result.y_pred)), list(result.splits)), *inner]


def assert_partition(rows, splits):
    assert sorted(np.concatenate([test for _, test in splits])) == sorted(rows)
    for train, test in splits:
        assert sorted([*train, *test]) == sorted(rows)


def spread(splits, members):
    """How much the test folds differ in their number of `members`, a mask over the rows."""
    return np.ptp([members[test].sum() for _, test in splits])


@pytest.mark.parametrize(
    ("n", "outer", "inner"), [(53, 5, 4), (30, 10, 10), (101, 7, 3), (9, 2, 3)]
)
def test_folds_partition_the_rows_evenly(n, outer, inner):
    loops = both_loops(run(lcv.nested_cv, numbers(n), outer=outer, inner=inner))
    assert [len(splits) for _, splits in loops] == [outer] + [inner] * outer
    for rows, splits in loops:
        assert_partition(rows, splits)
    everyone = np.ones(n, dtype=bool)
    assert spread(loops[0][1], everyone) <= 1
    # A row keeps its inner label in every outer fold, which can cost one more row of balance.
    assert max(spread(splits, everyone) for _, splits in loops[1:]) <= 2


@pytest.mark.parametrize(
    ("sizes", "k"), [([11] * 4, 10), ([5] * 6, 10), ([11] * 6, 5), ([40, 7, 5], 5), ([57, 3], 3)]
)
def test_stratified_folds_are_even_in_size_and_in_every_class(sizes, k):
    y = np.repeat(np.arange(len(sizes)), sizes)
    outer, *inner = both_loops(run(lcv.nested_cv, y, outer=k, inner=4))
    assert len(outer[1]) == k
    assert spread(outer[1], y >= 0) <= 1
    for label in range(len(sizes)):
        assert spread(outer[1], y == label) <= 1
        assert max(spread(splits, y == label) for _, splits in inner) <= 2


@pytest.mark.parametrize("seed", range(10))
def test_a_class_of_three_is_in_every_training_set(seed):
    y = np.repeat([0, 1], [37, 3])
    for _, splits in both_loops(run(lcv.nested_cv, y, random_state=seed)):
        assert all(y[train].any() for train, _ in splits)


def test_a_users_strata_balance_a_regression():
    strata = np.repeat(["a", "b", "c"], [20, 15, 5])
    splits = run(lcv.cross_validate, numbers(40), stratify=strata).splits
    assert [spread(splits, strata == name) for name in "abc"] == [0, 0, 0]


def test_unstratified_folds_ignore_the_response():
    first, second = (
        as_sets(run(lcv.cross_validate, y, stratify=False).splits)
        for y in (np.arange(40) % 2, np.arange(40) // 25)
    )
    assert first == second


def test_folds_are_shuffled_by_the_seed():
    plans = [
        as_sets(run(lcv.cross_validate, numbers(40), random_state=seed).splits)
        for seed in (1, 1, 2)
    ]
    assert plans[0] == plans[1]
    assert not set(plans[0]) & set(plans[2])
    assert all(len(set(np.diff(sorted(test)))) > 1 for _, test in plans[0])


@pytest.mark.parametrize("groups", [None, np.arange(60) // 2], ids=["rows", "groups"])
def test_each_repeat_is_a_new_partition(groups):
    result = run(lcv.nested_cv, np.arange(60) // 30, outer=4, repeats=3, groups=groups)
    splits = list(result.splits)
    assert len(set(as_sets(splits))) == 12
    for repeat in range(3):
        assert_partition(range(60), splits[4 * repeat : 4 * repeat + 4])
    assert result.folds.groupby("repeat").size().tolist() == [4, 4, 4]
    assert_array_equal(result.folds["n_test"], [len(test) for _, test in splits])
    assert_array_equal(result.folds["n_train"], [len(train) for train, _ in splits])


@pytest.mark.parametrize("task", ["regression", "class per group", "classes within groups"])
@pytest.mark.parametrize("seed", range(4))
def test_groups_bind_both_loops_and_stay_balanced(task, seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(24), rng.integers(1, 6, 24)))
    n = len(groups)
    y = {"regression": numbers(n), "class per group": groups % 2}.get(task, np.arange(n) % 3)
    loops = both_loops(run(lcv.nested_cv, y, groups=groups, outer=4, inner=3, random_state=seed))
    assert [len(splits) for _, splits in loops] == [4, 3, 3, 3, 3]
    for rows, splits in loops:
        assert_partition(rows, splits)
        assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)
    # Whole groups of up to five rows, dealt separately for two classes.
    assert spread(loops[0][1], groups >= 0) <= 10
    if task == "class per group":
        assert all(len(set(y[test])) == 2 for _, test in loops[0][1])


@pytest.mark.parametrize("folds", [6, 50, "loo"])
def test_enough_folds_leave_one_group_out(folds):
    groups = np.array(list("fbdace"))[np.arange(20) % 6]
    result = run(lcv.nested_cv, numbers(20), groups=groups, outer=folds, inner=folds)
    for rows, splits in both_loops(result):
        assert set(as_sets(splits)) == set(as_sets(oracle_cv.label_splits(groups, rows)))


@pytest.mark.parametrize("names", [[30, -2, 7], ["z", "a", "m"]])
def test_labelled_folds_run_in_sorted_order(names):
    labels = np.array(names)[np.arange(20) % 3]
    if labels.dtype.kind == "i":
        labels += 2
    expected = as_sets(oracle_cv.label_splits(labels))
    assert as_sets(run(lcv.cross_validate, numbers(20), cv=labels).splits) == expected
    assert as_sets(run(lcv.nested_cv, numbers(20), outer=labels).splits) == expected


def test_an_inner_array_can_keep_rows_in_training():
    outer = np.arange(30) % 3
    inner = np.where(outer == np.arange(3)[:, None], -1, np.arange(30) // 3 % 4)
    inner[inner == 3] = -2
    result = run(lcv.nested_cv, numbers(30), outer=outer, inner=inner)
    for (train, _, splits), labels in zip(oracle_cv.folds_of(result), inner, strict=True):
        assert as_sets(splits) == as_sets(oracle_cv.label_splits(labels, train)[1:])


SPLITTERS = [
    model_selection.KFold(3),
    model_selection.StratifiedKFold(3, shuffle=True, random_state=0),
    model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    model_selection.ShuffleSplit(4, test_size=0.25, train_size=0.6, random_state=0),
    model_selection.TimeSeriesSplit(3, test_size=5),
    model_selection.GroupKFold(3),
    model_selection.GroupShuffleSplit(3, test_size=0.3, random_state=0),
]


@pytest.mark.parametrize("shape", [(48, 60, 1), (96, 6, 1)], ids=["wide", "tall"])
@pytest.mark.parametrize("splitter", SPLITTERS, ids=lambda splitter: type(splitter).__name__)
def test_a_splitter_serves_both_loops(splitter, shape):
    X, y = make_problem(shape, "2class")
    groups = np.arange(len(y)) // 3 if "Group" in type(splitter).__name__ else None

    def split(rows):
        pairs = splitter.split(X[rows], y[rows], None if groups is None else groups[rows])
        return [(rows[train], rows[test]) for train, test in pairs]

    folds = [(train, test, split(np.sort(train))) for train, test in split(np.arange(len(y)))]
    model = lcv.PLSClassifier(3)
    choices, held = oracle_cv.nested(model, X, y, folds, "q2y")
    for operator in operators_for(model, X, y):
        with forced(operator):
            result = lcv.nested_cv(
                model, X, y, outer=splitter, inner=splitter, groups=groups, metric="q2y"
            )
        assert as_sets(result.splits) == as_sets(fold[:2] for fold in folds)
        assert [as_sets(cv.splits) for cv in result.inner] == [as_sets(fold[2]) for fold in folds]
        assert_array_equal(result.folds["n_components"], choices + 1)
        assert_same(result.folds["score"], [oracle_cv.q2y(fold) for fold in held], y, operator)


@pytest.mark.parametrize("operator", pls_operators())
def test_index_pairs_may_skip_rows_and_test_others_twice(operator):
    X, y = make_problem("tall")
    pairs = [(np.arange(40), np.arange(50, 65)), (np.arange(10, 55), np.arange(60, 70))]
    model = lcv.PLSRegressor(3)
    with forced(operator):
        result = lcv.nested_cv(model, X, y, outer=pairs, inner=3)
    assert as_sets(result.splits) == as_sets(pairs)
    for rows, splits in both_loops(result)[1:]:
        assert_partition(rows, splits)
    held = oracle_cv.join(oracle_cv.nested(model, X, y, oracle_cv.folds_of(result), "rmse")[1])
    assert_array_equal(np.flatnonzero(~np.ma.getmaskarray(result.y_pred)), np.arange(50, 70))
    averaged = [held.y_pred[held.rows == row].mean() for row in range(50, 70)]
    assert_same(result.y_pred[50:70], averaged, y)
    assert result.score == pytest.approx(oracle_cv.METRICS["rmse"](held))


def test_more_folds_than_samples():
    X, y = small.make_table()
    result = lcv.nested_cv(small.AUTOSCALED, X[:8], y[:8], outer=10, inner=10)
    assert [test.tolist() for _, test in result.splits] == [[row] for row in range(8)]
    assert {len(inner.splits) for inner in result.inner} == {7}
    assert np.isfinite(lcv.nested_cv(small.AUTOSCALED, X[:4], y[:4]).score)


def test_replicates_of_one_specimen():
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(20):
        X = rng.normal(size=(8, 8))[small.GROUPS] + 0.01 * rng.normal(size=(24, 8))
        result = lcv.nested_cv(
            small.AUTOSCALED, X, rng.normal(size=8)[small.GROUPS], groups=small.GROUPS, metric="q2y"
        )
        scores.append(result.score)
    for train, test in [
        *result.splits,
        *(split for inner in result.inner for split in inner.splits),
    ]:
        assert not set(small.GROUPS[train]) & set(small.GROUPS[test])
    assert np.mean(scores) < 0


def test_rows_sorted_by_response():
    X, y = small.make_table()
    o = np.argsort(y)
    reordered = lcv.cross_validate(small.AUTOSCALED, X[o], y[o], cv=small.FOLDS[o])
    assert_allclose(reordered.y_pred, small.held_out(X, y)[:, o], atol=1e-9)
    result = lcv.nested_cv(small.AUTOSCALED, X[o], y[o], repeats=3)
    assert len(set(result.scores)) == 3
    assert max(np.diff(test).max() for _, test in result.splits) > 1


@pytest.mark.parametrize("family", ["PLS", "OPLS", "KernelPLS", "NCPLS"])
def test_own_folds(family):
    X, y = small.make_table()
    model = getattr(lcv, f"{family}Regressor")(2)
    with pytest.raises(ValueError, match="row 14, 15 in both"):
        lcv.nested_cv(model, X, y, outer=[(small.ROWS[:16], small.ROWS[14:])])
    with pytest.raises(ValueError, match="splits group 5"):
        lcv.nested_cv(model, X, y, outer=[(small.ROWS[:16], small.ROWS[16:])], groups=small.GROUPS)
    result = lcv.nested_cv(
        model,
        X,
        y,
        outer=[(small.ROWS[:18], small.ROWS[18:])],
        inner=GroupKFold(3),
        groups=small.GROUPS,
    )
    refit = model.set_params(n_components=result.n_components).fit(X[:18], y[:18])
    assert_allclose(result.y_pred[18:], refit.predict(X[18:]), atol=1e-8)


@pytest.mark.parametrize("outer", ["loo", LeaveOneOut()], ids=str)
def test_leave_one_out_can_be_repeated_on_other_inner_folds(outer):
    X, y = make_problem()
    assert np.ptp(lcv.nested_cv(lcv.PLSRegressor(6), X, y, outer=outer, repeats=4).scores) > 0


@pytest.mark.parametrize("size", [1, 3])
def test_neighbours_in_a_continuous_stratifier_go_to_different_folds_at_random(size):
    units = np.arange(40 * size) // size
    X, y = white_noise(len(units), 8), white_noise(40, seed=1)[units]
    result = lcv.nested_cv(
        lcv.PLSRegressor(3), X, y, groups=units if size > 1 else None, stratify=y, repeats=6
    )
    folds = result.predictions.pivot(index="sample", columns="repeat", values="fold").to_numpy()
    by_rank = folds[np.argsort(y)[::size]].T
    assert (np.sort(by_rank.reshape(6, 8, 5), axis=2) == np.arange(5)).all()
    assert len(set(result.scores)) == 6
