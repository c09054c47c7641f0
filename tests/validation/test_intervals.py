"""The interval for a score, and the comparison of two, against a jackknife by plain deletion."""

import pickle
from dataclasses import FrozenInstanceError, replace

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from saved_cases import FOLDER
from scipy import signal, stats
from sklearn import metrics
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

RNG = np.random.default_rng(3)
N = 48
X = RNG.normal(size=(N, 8))
Y = X[:, :2] * [1, 30] + RNG.normal(size=(N, 2)) * [0.6, 25]
y = Y[:, 0]
TWO, THREE = np.where(y > 0.3, "case", "control"), np.digitize(y, [-0.5, 0.5])
GROUPS = RNG.permutation(np.r_[np.arange(24), RNG.integers(24, size=N - 24)])
WEIGHTS = np.where(np.arange(N) % 7 == 0, 0, RNG.uniform(0.5, 2, N))
DESIGNS = {
    "rows": {},
    "groups and repeats": {"groups": GROUPS, "repeats": 3},
    "weights": {"groups": GROUPS, "sample_weight": WEIGHTS},
    "leave one out": {"outer": "loo"},
}
SHARES = ("accuracy", "balanced_accuracy", "macro_f1", "macro_precision", "auroc", "kappa")


def held_out(result, repeat):
    """One repeat's arrays by row: y, predictions, training means and SDs, and class scores."""
    table = result.predictions.query("repeat == @repeat").sort_values("sample", kind="stable")
    is_regression, scored = result.classes is None, result.settings.scored
    if is_regression:
        observed, values = (table[name].to_numpy().reshape(N, -1) for name in ("y_true", "y_pred"))
    else:
        observed = (result.y_true[:, None] == result.classes).astype(float)
        values = table.filter(like="score_").to_numpy()
    means, factors = np.empty_like(observed), np.ones_like(observed)
    per_repeat = len(result.splits) // result.settings.repeats
    for train, test in result.splits[repeat * per_repeat : (repeat + 1) * per_repeat]:
        train = train if scored is None else train[scored[train]]
        means[test] = observed[train].mean(axis=0)
        if result.settings.scales_errors:
            factors[test] = 1 / observed[train].std(axis=0, ddof=1)
    folds = table["fold"].to_numpy()[:: len(table) // N] + repeat * per_repeat
    ranked = None if is_regression else values - result.arrays["score_offsets"][folds]
    return observed, values, means, factors, ranked, table["y_pred"].to_numpy()


def plain_metric(name, result, arrays, rows):
    observed, values, means, factors, ranked, labels = (
        None if array is None else array[rows] for array in arrays
    )
    errors, true = (values - observed) * factors, result.y_true[rows]
    labels = labels.astype(true.dtype)
    if name == "auroc":
        if len(result.classes) == 2:
            return metrics.roc_auc_score(observed[:, 1], ranked[:, 1] - ranked[:, 0])
        return metrics.roc_auc_score(observed, ranked)
    return {
        "rmse": lambda: np.sqrt(np.mean(errors**2)),
        "mae": lambda: np.abs(errors).mean(),
        "bias": errors.mean,
        "sep": lambda: errors.std(axis=0, ddof=1).mean(),
        "rpd": lambda: np.mean(
            observed.std(axis=0, ddof=1) / np.sqrt(np.mean((values - observed) ** 2, axis=0))
        ),
        "pearson_r": lambda: np.mean(
            [stats.pearsonr(*pair).statistic for pair in zip(observed.T, values.T, strict=True)]
        ),
        "q2y": lambda: 1 - np.sum(errors**2) / np.sum(((observed - means) * factors) ** 2),
        "accuracy": lambda: np.mean(true == labels),
        "balanced_accuracy": lambda: np.mean([np.mean(labels[true == c] == c) for c in set(true)]),
        "macro_f1": lambda: metrics.f1_score(true, labels, average="macro"),
        "kappa": lambda: metrics.cohen_kappa_score(true, labels),
        "log_loss": lambda: -np.log(values[observed == 1]).mean(),
        "brier": lambda: np.mean(errors[:, 1] ** 2),
    }[name]()


def plain_jackknife(name, result):
    """(repeats,) scores, and (repeats, units) scores without each unit."""
    settings = result.settings
    scored = np.ones(N, bool) if settings.scored is None else settings.scored
    units = np.arange(N) if settings.groups is None else settings.groups
    masks = [scored, *(scored & (units != unit) for unit in np.unique(units[scored]))]
    scores = np.array(
        [
            [plain_metric(name, result, arrays, np.flatnonzero(mask)) for mask in masks]
            for arrays in (held_out(result, repeat) for repeat in range(settings.repeats))
        ]
    )
    return scores[:, 0], scores[:, 1:]


def variance(without):
    return without.var(axis=1).mean() * (without.shape[1] - 1)


def most_trials(name, result):
    scored = result.settings.scored
    sizes = np.unique(result.y_true[slice(None) if scored is None else scored], return_counts=True)[
        1
    ]
    return sizes.sum() if name == "accuracy" else len(sizes) ** 2 / np.sum(1 / sizes)


def wilson(share, trials, q):
    reach = q * np.sqrt(trials * share * (1 - share) + q * q / 4)
    return (trials * share + q * q / 2 + reach) / (trials + q * q)


def plain_interval(name, result, level=0.95):
    whole, without = plain_jackknife(name, result)
    score, q = np.median(whole), stats.t.ppf((1 + level) / 2, without.shape[1] - 1)
    assert score == pytest.approx(result.metrics[name].median(), abs=1e-12)
    if name in SHARES:
        if name == "kappa":
            whole, without, score = (whole + 1) / 2, (without + 1) / 2, (score + 1) / 2
        trials = np.mean(whole * (1 - whole)) / variance(without)
        trials = np.clip(trials, 1, most_trials(name, result))
        ends = np.array([wilson(score, trials / 2, -q), wilson(score, trials / 6, q)])
        return 2 * ends - 1 if name == "kappa" else ends
    forward, back, factors = {
        "q2y": (lambda value: -np.log(1 - value), lambda value: 1 - np.exp(-value), [2, 6]),
        "rpd": (np.log, np.exp, [2, 6]),
        "pearson_r": (np.arctanh, np.tanh, [2, 6]),
        "bias": (np.positive, np.positive, [2, 2]),
    }.get(name, (np.log, np.exp, [6, 2]))
    if name == "q2y" and result.classes is not None:
        factors = [6, 6]
    floor = (2 / without.shape[1]) ** 2 if name in ("log_loss", "brier") else 0
    return back(
        forward(score)
        + q * np.sqrt((variance(forward(without)) + floor) * np.array(factors)) * [-1, 1]
    )


def assert_plain(result, names):
    for name in names:
        assert_allclose(
            result.interval(name), plain_interval(name, result), rtol=1e-9, err_msg=name
        )
        assert tuple(result.metrics_summary.loc[name, ["ci_low", "ci_high"]]) == result.interval(
            name
        )


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("response", [y, Y], ids=["one", "two"])
def test_regression_intervals_equal_plain_deletion(design, response):
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, response, **DESIGNS[design])
    assert_plain(result, ["rmse", "mae", "q2y", "rpd", "pearson_r", "bias", "sep"])
    assert_allclose(result.interval(level=0.8), plain_interval("rmse", result, 0.8))


def test_scaled_responses_count_in_their_training_deviation():
    result = lcv.nested_cv(lcv.PLSRegressor(3, scale_y=True), X, Y, groups=GROUPS)
    assert_plain(result, ["rmse", "mae", "q2y", "rpd", "sep"])


def test_a_multilevel_regression_is_scored_on_deviations():
    result = lcv.nested_cv(lcv.PLSRegressor(3, multilevel=True), X, y, groups=np.arange(N) // 2)
    assert_plain(result, ["rmse", "q2y"])
    assert "bias 0," in str(result)
    with pytest.raises(ValueError, match="0 by construction"):
        result.interval("bias")


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("labels", [TWO, THREE], ids=["two", "three"])
def test_class_intervals_equal_plain_deletion(design, labels):
    result = lcv.nested_cv(lcv.PLSClassifier(3), X, labels, **DESIGNS[design])
    names = ["accuracy", "balanced_accuracy", "macro_f1", "kappa", "q2y", "auroc"]
    assert_plain(result, [name for name in names if name in result.metrics])


def test_tied_scores_count_half_within_groups_too():
    coarse = np.sign(X[:, :1])
    result = lcv.nested_cv(lcv.PLSClassifier(1), coarse, TWO, groups=GROUPS)
    assert len(np.unique(result.y_score[:, 1])) <= 10
    assert_plain(result, ["auroc"])


@pytest.mark.parametrize(
    "model", [lcv.FPCAClassifier(3), lcv.PLSClassifier(3, decision="calibrated")]
)
def test_intervals_of_probabilities(model):
    result = lcv.nested_cv(model, X, TWO, groups=GROUPS, repeats=2)
    assert_plain(result, ["log_loss", "brier", "auroc"])


def test_more_units_than_one_block_of_sums_and_a_wild_one():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(700, 3))
    response = table[:, 0] + rng.normal(size=700)
    table[300, 0] = 1e10
    folds = np.r_[np.arange(300) % 4, 4, np.arange(399) % 4]
    result = lcv.nested_cv(lcv.PLSRegressor(1), table, response, outer=folds)
    squares = (result.y_pred - response) ** 2
    without = np.log([np.delete(squares, i).mean() for i in range(700)])[None] / 2
    reach = stats.t.ppf(0.975, 699) * np.sqrt(2 * variance(without))
    assert np.log(result.interval()[1] / result.score) == pytest.approx(reach)


def test_the_default_metric_of_fpca_has_an_interval():
    result = lcv.nested_cv(lcv.FPCA(3), np.cumsum(RNG.normal(size=(N, 30)), axis=1))
    errors = result.curve_errors
    without = np.log((errors.sum() - errors) / (N - 1))[None]
    reach = stats.t.ppf(0.975, N - 1) * np.sqrt(variance(without) * np.array([6, 2]))
    assert_allclose(result.interval(), result.score * np.exp(reach * [-1, 1]))
    with pytest.raises(ValueError, match="kept only each curve's gap_rmse"):
        result.interval("integrated_rmse")


def test_a_perfect_score_counts_groups_as_its_trials():
    groups, labels = np.arange(N) // 3, np.arange(N) // 3 % 2
    result = lcv.nested_cv(lcv.PLSClassifier(2), X + 20 * labels[:, None], labels, groups=groups)
    for name in ("accuracy", "auroc"):
        assert_allclose(result.interval(name), [wilson(1, 8, -stats.t.ppf(0.975, 15)), 1])


def test_published_values(real_data):
    data = real_data("gasoline")
    run = lambda count: lcv.nested_cv(  # noqa: E731
        lcv.PLSRegressor(count), data["X"], data["y"], outer=np.arange(60) % 5
    )
    result = run(10)
    assert_allclose(result.interval(), [0.157451, 0.320479], atol=1e-6)
    assert_allclose(result.interval("q2y"), [0.950528, 0.991571], atol=1e-6)
    table = result.predict(data["X"][:2])
    assert_allclose(table["high"] - table["prediction"], 0.538933, atol=1e-6)
    found = lcv.compare(result, run(2))
    error = (found.high - found.difference) / stats.t.ppf(0.975, 59)
    assert_allclose(
        [found.difference, error, found.p_value], [-0.165316, 0.060186, 0.007969], atol=1e-6
    )

    data = real_data("sacurine")
    model = lcv.PLSClassifier(5, scaling="autoscale")
    result = lcv.nested_cv(model, data["X"], data["gender"], outer=np.arange(183) % 5)
    assert_allclose(result.interval(), [0.796511, 0.954466], atol=1e-6)
    assert_allclose(result.interval("balanced_accuracy"), [0.790118, 0.952813], atol=1e-6)


def test_the_summary_and_the_paragraph_show_the_interval():
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, y, groups=GROUPS)
    ends = "{:.4g} to {:.4g}".format(*result.interval())
    for text in (str(result), result.report()):
        assert ends in text and "approximate" in text and "conservative" in text
    assert "over the 24 groups" in result.report()
    assert pickle.loads(pickle.dumps(result)).interval() == result.interval()


WORST = lcv.Metric(lambda a, b: np.abs(a - b).max(), greater_is_better=False)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"aggregate": "mean"}, "averaged over folds"),
        ({"outer": ShuffleSplit(4, test_size=0.25)}, "test every sample once"),
        ({"outer": TimeSeriesSplit(4)}, "test every sample once"),
        ({"outer": [(np.arange(30), np.arange(30, N))]}, "test every sample once"),
        ({"outer": [(a[2:], b) for a, b in KFold(4).split(X)]}, "train on all the others"),
        ({"outer": 2}, "half of the samples"),
        ({"groups": np.arange(N) % 6}, "fewer than 10 groups"),
        ({"groups": np.arange(N) % 16, "metric": "q2y"}, "fewer than 20 groups"),
        ({"metric": "spearman_r"}, "not been measured for this metric"),
        ({"metric": WORST}, "not been measured for this metric"),
        ({"metric": "r2y"}, "measures fit"),
    ],
)
def test_what_was_not_measured_gets_a_reason_and_no_interval(options, reason):
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, y, **options)
    with pytest.raises(ValueError, match=reason):
        result.interval()
    with pytest.raises(ValueError, match=reason):
        lcv.compare(result, result)
    assert reason in str(result) and reason in result.report()
    assert result.metrics_summary.loc[result.metric, ["ci_low", "ci_high"]].isna().all()


@pytest.mark.parametrize("outer", [KFold(4), RepeatedKFold(n_splits=4, n_repeats=2), 3])
def test_any_partition_of_independent_rows_gets_an_interval(outer):
    assert_plain(lcv.nested_cv(lcv.PLSRegressor(3), X, y, outer=outer), ["rmse"])


@pytest.mark.parametrize("outer", [KFold(5), 5, "loo"])
def test_a_series_gets_no_interval(outer):
    series = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(120, 9)), axis=0)
    result = lcv.nested_cv(
        lcv.PLSRegressor(3), series[:, 1:], series[:, :2].sum(axis=1), outer=outer
    )
    with pytest.raises(ValueError, match="neighbouring samples are alike"):
        result.interval()
    with pytest.warns(lcv.LatentCVWarning, match=r"samples are alike.*level=None"):
        table = result.predict(series[:3, 1:])
    assert table[["low", "high"]].isna().all(axis=None) and table["prediction"].notna().all()


def test_alike_neighbours_are_remembered_whatever_the_notes_say(tmp_path):
    series = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(120, 9)), axis=0)
    result = lcv.nested_cv(lcv.PLSRegressor(3), series[:, 1:], series[:, :2].sum(axis=1))
    replace(result, notes=()).save(tmp_path / "series.lcv")
    with pytest.raises(ValueError, match="neighbouring samples are alike"):
        lcv.load(tmp_path / "series.lcv").interval()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lcv.PLSClassifier(2, decision="calibrated"), {"outer": "loo"}),
        (lcv.PLSClassifier(2, decision="calibrated"), {"outer": 12, "stratify": False}),
        (lcv.PLSClassifier(2, decision="calibrated"), {"outer": 10, "groups": np.arange(N) % 10}),
        (lcv.PLSClassifier(2), {"outer": "loo", "param_grid": {"decision": ["lda", "calibrated"]}}),
        (lcv.FPCAClassifier(2), {"outer": "loo"}),
    ],
)
def test_likeliest_classes_get_no_interval_on_very_small_folds(model, options):
    """On noise, the larger class of each training set is the one that was not left out."""
    result = lcv.nested_cv(model, X, np.arange(N) % 2, **options)
    with pytest.raises(ValueError, match=r"move the class shares.*stratified folds"):
        result.interval("accuracy")
    with pytest.raises(ValueError, match="move the class shares"):
        lcv.compare(result, result, "kappa")
    low, high = result.interval("auroc")
    assert low < 0.5 < high


def test_metrics_that_the_choice_can_upset_get_no_interval():
    result = lcv.nested_cv(lcv.PLSRegressor(3), X, y, metric="pearson_r")
    assert_plain(result, ["pearson_r", "bias"])
    with pytest.raises(ValueError, match="chosen by pearson_r"):
        result.interval("rmse")
    with pytest.raises(ValueError, match="may never predict a class"):
        lcv.nested_cv(lcv.PLSClassifier(2, decision="calibrated"), X, TWO).interval("macro_f1")


def test_a_class_in_one_unit_leaves_only_accuracy():
    result = lcv.nested_cv(lcv.PLSClassifier(2), X, ["other", *TWO[1:]])
    assert result.interval()[0] < result.score
    with pytest.raises(ValueError, match="only one sample or group"):
        result.interval("balanced_accuracy")


def test_a_constant_response_has_no_interval():
    result = lcv.nested_cv(lcv.PLSRegressor(2), X, np.r_[1.0, np.zeros(N - 1)], outer="loo")
    with pytest.raises(ValueError, match="undefined"):
        result.interval("rpd")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"level": 95}, ValueError, "between 0 and 1"),
        ({"level": "high"}, TypeError, "level must be a number"),
        ({"metric": "accuracy"}, ValueError, "Use one of 'rmse'"),
        ({"metric": 0.9}, TypeError, "metric=0.9"),
    ],
)
def test_bad_arguments(arguments, error, message):
    result = lcv.nested_cv(lcv.PLSRegressor(2), X, y)
    for call in (result.interval, lambda **given: lcv.compare(result, result, **given)):
        with pytest.raises(error, match=message):
            call(**arguments)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/nested*.lcv")), ids=lambda p: p.parent.name + p.stem
)
def test_saved_results_give_an_interval_or_a_reason(path):
    result = lcv.load(path)
    for name, row in result.metrics_summary.iterrows():
        if np.isnan(row["ci_low"]):
            with pytest.raises(ValueError, match="because"):
                result.interval(name)
        else:
            assert row["ci_low"] <= row["median"] <= row["ci_high"]
            assert (path.parent.name, name) != ("format1", "auroc")


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("kind", "response", "names"),
    [(lcv.PLSRegressor, Y, ["rmse", "q2y"]), (lcv.PLSClassifier, TWO, ["accuracy", "auroc"])],
)
def test_a_comparison_equals_plain_deletion(design, kind, response, names):
    a, b = (lcv.nested_cv(kind(3), table, response, **DESIGNS[design]) for table in (X, X[:, 2:]))
    for name in names:
        (whole_a, without_a), (whole_b, without_b) = (plain_jackknife(name, r) for r in (a, b))
        difference, df = np.median(whole_a) - np.median(whole_b), without_a.shape[1] - 1
        floor = most_trials(name, a) ** -2.0 if name in SHARES else 0
        error = np.sqrt(3 * (variance(without_a - without_b) + floor))
        found = lcv.compare(a, b, name)
        assert found.difference == pytest.approx(difference)
        assert_allclose([found.low, found.high], stats.t.interval(0.95, df, difference, error))
        assert found.p_value == pytest.approx(2 * stats.t.sf(abs(difference) / error, df))
        assert lcv.compare(b, a, name).high == pytest.approx(-found.low)


def test_equivalent_models_do_not_differ():
    a, b = (
        lcv.nested_cv(lcv.PLSRegressor(3, algorithm=name), X, y) for name in ("simpls", "nipals")
    )
    found = lcv.compare(a, b)
    assert (found.difference, found.p_value) == (0, 1)
    assert "neither is clearly better" in str(found)


def test_a_comparison_reads_well_and_is_immutable():
    clean = X[:, 0] + 0.1 * X[:, 1]
    a, b = (lcv.nested_cv(lcv.PLSRegressor(3), table, clean) for table in (X[:, 2:], X))
    found = lcv.compare(a, b)
    assert found.results == (a, b) and found.scores == (a.score, b.score)
    assert "b is better" in str(found) and "b is better" in str(lcv.compare(a, b, "q2y"))
    assert f"p = {found.p_value:.3g}" in found.report()
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    with pytest.raises(FrozenInstanceError):
        found.p_value = 0


def test_the_names_and_order_of_folds_and_groups_do_not_matter():
    run = lambda **options: lcv.nested_cv(lcv.PLSRegressor(3), X, y, **options)  # noqa: E731
    a, b = run(outer=GROUPS % 4, groups=GROUPS), run(outer=-(GROUPS % 4), groups=-GROUPS)
    assert lcv.compare(a, b).p_value == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"random_state": 1}, "different outer folds"),
        ({"repeats": 2}, "different outer folds"),
        ({"y": Y + 1}, "different y"),
        ({"X": X[1:], "y": Y[1:]}, "48 samples and b 47"),
        ({"groups": GROUPS}, "different groups"),
        ({"sample_weight": WEIGHTS}, "score different samples"),
        ({"metric": "mae"}, "Say which to compare"),
        ({"model": lcv.PLSRegressor(2, scale_y=True)}, "scale_y"),
        ({"model": lcv.PLSClassifier(2), "y": TWO}, "of one kind"),
        ({"X": pd.DataFrame(X, index=np.arange(N) + 2)}, "sample names"),
    ],
)
def test_results_that_cannot_be_paired_are_refused(changes, message):
    given = {"model": lcv.PLSRegressor(2), "X": pd.DataFrame(X, index=np.arange(N) + 1), "y": Y}
    with pytest.raises(ValueError, match=message):
        lcv.compare(lcv.nested_cv(**given), lcv.nested_cv(**given | changes))


def test_only_nested_results_are_compared():
    model = lcv.PLSRegressor(2)
    with pytest.raises(TypeError, match="optimistic"):
        lcv.compare(lcv.nested_cv(model, X, y), lcv.cross_validate(model, X, y))
    with pytest.raises(TypeError, match="a must be a result"):
        lcv.compare(model, model)


def test_compare_names_the_result_that_lacks_the_metric():
    calibrated = lcv.nested_cv(lcv.PLSClassifier(2, decision="calibrated"), X, TWO)
    plain = lcv.nested_cv(lcv.PLSClassifier(2), X, TWO)
    for pair, name in (((calibrated, plain), "b"), ((plain, calibrated), "a")):
        with pytest.raises(ValueError, match=f"one of {name}'s metrics"):
            lcv.compare(*pair, "log_loss")
