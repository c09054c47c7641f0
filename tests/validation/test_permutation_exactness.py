"""The permutation test draws exactly the arrangements of its scheme, and keeps its level."""

from itertools import permutations, product

import latentcv as lcv
import noise
import numpy as np
import oracle_cv
import pytest
from cases import make_problem
from forcing import forced, operators_for, shares_for
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")


def nested_rmse(models, X, y, groups, **rows):
    """A plain nested loop that leaves one group out at both levels."""
    folds = [
        (train, test, oracle_cv.label_splits(groups, train))
        for train, test in oracle_cv.label_splits(groups)
    ]
    held = oracle_cv.nested(models, X, y, folds, "rmse", **rows)[1]
    return oracle_cv.METRICS["rmse"](oracle_cv.join(held))


def assert_uniform_over(null, possible):
    """Every null score belongs to an allowed arrangement, and all of those are equally likely."""
    distances = np.abs(np.subtract.outer(null, possible))
    assert distances.min(axis=1).max() < 1e-7
    # Arrangements with the same score cannot be told apart, and count as the first of them.
    first = (np.abs(np.subtract.outer(possible, possible)) < 1e-7).argmax(axis=1)
    shares = np.bincount(first, minlength=len(possible)) / len(possible)
    counts = np.bincount(first[distances.argmin(axis=1)], minlength=len(possible))[shares > 0]
    assert counts.min() > 0
    assert stats.chisquare(counts, len(null) * shares[shares > 0]).pvalue > 1e-4


def check_scheme(scheme, model, X, y, groups, possible, **options):
    points = ParameterGrid(options.get("param_grid", {}))
    models = [clone(model).set_params(**point) for point in points]
    for operator, share in shares_for(models, X, y, y_extra=options.get("y_extra")).items():
        with forced(operator, share=share):
            record = lcv.nested_cv(
                model, X, y, groups=groups, outer=9, inner=9, n_permutations=299, **options
            ).permutation
        assert record.scheme == scheme
        assert record.observed == pytest.approx(possible[0])
        assert_uniform_over(record.null, possible)
        as_good = np.sum(record.null <= possible[0] + 1e-7)
        assert record.p_value == pytest.approx((1 + as_good) / 300)


def companions(n):
    rng = np.random.default_rng(2)
    return {"sample_weight": rng.uniform(0.2, 3, n), "y_extra": rng.normal(size=n)}


@pytest.mark.parametrize("explicit", [False, True], ids=["our folds", "fold labels"])
@pytest.mark.parametrize("scaling", ["center", "autoscale"])
def test_rows_move_against_the_response_and_its_weights(scaling, explicit):
    X, y = make_problem((4, 3, 1))
    model, weights = lcv.PLSRegressor(1, scaling=scaling), companions(4)["sample_weight"]
    folds = np.array([0, 0, 1, 2]) if explicit else np.arange(4)
    possible = [
        nested_rmse(model, X[list(order)], y, folds, sample_weight=weights)
        for order in permutations(range(4))
    ]
    options = {"outer": folds if explicit else 4, "permute": "rows", "sample_weight": weights}
    for operator in operators_for(model, X, y):
        with forced(operator):
            result = lcv.nested_cv(model, X, y, n_permutations=299, **options)
        assert_uniform_over(result.permutation.null, possible)


def test_blocks_move_whole_and_every_draw_is_tuned_like_the_observed_run():
    groups = np.array([0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 1, 3, 4])
    X, y = make_problem((13, 5, 1))
    members = [np.flatnonzero(groups == group) for group in range(5)]
    grid = {"scaling": ["center", "autoscale", "none"]}
    models = [lcv.PLSRegressor(3, scaling=scaling) for scaling in grid["scaling"]]
    possible = []
    for pairs, triples in product(permutations([0, 2]), permutations([1, 3, 4])):
        order = np.empty(13, dtype=int)
        for receiver, donor in zip([0, 2, 1, 3, 4], pairs + triples, strict=True):
            order[members[receiver]] = members[donor]
        possible.append(nested_rmse(models, X[order], y, groups))
    check_scheme(
        "blocks", lcv.PLSRegressor(3), X, y, groups, possible, permute="blocks", param_grid=grid
    )


def test_groups_of_any_size_swap_responses_weights_and_additional_responses():
    groups = np.repeat(np.arange(4), [2, 3, 4, 5])
    X, y = make_problem((14, 3, 2), "1y", "ncpls")
    model, y, rows = lcv.NCPLSRegressor(2), y[:4], companions(4)

    def expand(order):
        donors = np.array(order)[groups]
        return y[donors], {name: values[donors] for name, values in rows.items()}

    possible = []
    for order in permutations(range(4)):
        moved, moved_rows = expand(order)
        possible.append(nested_rmse(model, X, moved, groups, **moved_rows))
    observed, observed_rows = expand(range(4))
    check_scheme("groups", model, X, observed, groups, possible, **observed_rows)


def test_rows_move_within_groups_against_weights_and_additional_responses():
    groups = np.array([0, 1, 2, 0, 1, 2, 2])
    X, y = make_problem((7, 3, 2), "1y", "ncpls")
    model, rows, possible = lcv.NCPLSRegressor(2), companions(7), []
    for parts in product(*(permutations(np.flatnonzero(groups == group)) for group in range(3))):
        order = np.empty(7, dtype=int)
        order[np.argsort(groups, kind="stable")] = np.concatenate(parts)
        possible.append(nested_rmse(model, X[order], y, groups, **rows))
    check_scheme("within_groups", model, X, y, groups, possible, permute="within_groups", **rows)


def test_three_groups_cannot_look_significant():
    groups = np.arange(12) // 4
    X, _ = make_problem((12, 5, 1))
    options = {"groups": groups, "permute": "blocks", "n_permutations": 999}
    result = lcv.nested_cv(lcv.PLSRegressor(2), X, X[:, 0] + X[:, 1], **options)
    assert result.permutation.p_value > 0.12
    assert result.notes


@pytest.mark.parametrize(
    ("sizes", "y", "scheme"),
    [
        (None, np.arange(24) % 2, "rows"),
        ([3] * 8, np.arange(24) // 3 % 2, "blocks"),
        ([2, 4] * 4, np.arange(24) // 6 % 2, "groups"),
        ([2, 4] * 4, np.arange(24) % 2, "within_groups"),
        ([3] * 8, (np.arange(24) % 5 == 0).astype(int), "within_groups"),
        ([3] * 8, np.arange(24) // 3 % 2 | (np.arange(24) == 0), "blocks"),
    ],
)
def test_the_default_scheme_follows_the_design(sizes, y, scheme):
    X, _ = make_problem((24, 8, 1))
    groups = sizes and np.repeat(np.arange(8), sizes)
    result = lcv.nested_cv(lcv.PLSClassifier(2), X, y, groups=groups, n_permutations=19)
    record = result.permutation
    assert record.scheme == scheme
    assert (record.n_requested, record.n_completed, record.n_failed) == (19, 19, 0)


@pytest.mark.parametrize("scaling", ["center", "autoscale"])
@pytest.mark.parametrize("target", ["1y", "2class"])
def test_draws_have_their_own_seeds_and_leave_the_observed_run_alone(target, scaling):
    X, y = make_problem((60, 400, 1), target)
    model = (lcv.PLSRegressor if target == "1y" else lcv.PLSClassifier)(4, scaling=scaling)
    none, few, many, other = (
        lcv.nested_cv(model, X, y, metric="q2y", n_permutations=draws, random_state=seed)
        for draws, seed in [(0, 0), (3, 0), (150, 0), (3, 1)]
    )
    for result in (few, many):
        assert result.score == result.permutation.observed == none.score
        assert_array_equal(result.y_pred, none.y_pred)
    # The number of draws may change the operator, and with it the last bits.
    assert few.permutation.null == pytest.approx(many.permutation.null[:3], abs=1e-9)
    assert not np.isclose(few.permutation.null, other.permutation.null).any()


def test_a_draw_reruns_every_repeat():
    X, y = make_problem((30, 20, 1))
    once, often = (
        lcv.nested_cv(lcv.PLSRegressor(2), X, y, outer=2, repeats=repeats, n_permutations=199)
        for repeats in (1, 15)
    )
    # The median of many splits has less of the scatter that comes from splitting.
    assert often.permutation.null.std() < 0.8 * once.permutation.null.std()


@pytest.mark.parametrize(
    ("null", "observed", "tail", "expected"),
    [
        ([1, 2, 3, 4], 3, "upper", 3 / 5),
        ([1, 2, 3, 4], 3, "lower", 4 / 5),
        ([1, 2, 3, 4], 9, "upper", 1 / 5),
        ([1 - 1e-8, 1 - 1e-7], 1, "upper", 2 / 3),
        ([-1e6 + 1e-2, -1e6 + 1e-1], -1e6, "lower", 2 / 3),
    ],
)
def test_p_value_counts_near_ties_against_significance(null, observed, tail, expected):
    assert lcv.p_value(null, observed, tail=tail) == pytest.approx(expected)


def test_an_undefined_observed_score_has_no_p_value():
    with pytest.raises(ValueError, match=r"(?i)observed"):
        lcv.p_value([1.0, 2.0], np.nan, tail="upper")


@pytest.mark.parametrize("metric", ["accuracy", "q2y"])
@pytest.mark.parametrize("design", noise.DESIGNS)
def test_noise_is_rejected_at_the_nominal_rate(design, metric):
    n_sets = 200
    p = noise.p_values(design, metric, n_sets, draws=19, n_columns=200)
    # Folds that fail to travel with the labels shift all p-values, which the wider levels detect.
    for level in (0.05, 0.2, 0.5):
        low, high = stats.binom.interval(0.999, n_sets, level)
        rejections = np.sum(p <= level + 1e-9)
        assert rejections <= high
        # Accuracy has ties, which make the test conservative.
        assert rejections >= low or metric == "accuracy"
