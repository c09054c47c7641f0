"""What a run tells its user: weak schemes, failed draws, tuned settings and slips."""

import latentcv as lcv
import numpy as np
import pandas as pd
import pytest
import small_table as small

pytestmark = pytest.mark.filterwarnings("ignore::latentcv.LatentCVWarning")

rng = np.random.default_rng(0)
subject, visit = np.divmod(np.arange(60), 4)
noise = rng.normal(size=(60, 6))


def advice(result):
    return [note for note in result.notes if "within_groups" in note]


def run(model, y, groups, **options):
    X = noise[: len(y)] + 3 * (y / y.std())[:, None]
    return lcv.nested_cv(model, X, y, groups=groups, n_permutations=39, **options)


@pytest.mark.parametrize("order", [np.arange(57), np.argsort(visit[:57], kind="stable")])
def test_classes_in_one_order_draw_advice_that_restores_power(order):
    # The last subject has one row, so not every group holds every class.
    y, groups = visit[:57].copy(), subject[:57]
    y[:2] = 1, 0
    y, groups = y[order], groups[order]
    weak = run(lcv.PLSClassifier(1), y, groups, permute="blocks")
    assert weak.permutation.scheme == "blocks" and np.median(weak.permutation.null) > 0.8
    assert len(advice(weak)) == 1
    strong = run(lcv.PLSClassifier(1), y, groups)
    assert strong.permutation.scheme == "within_groups"
    assert strong.permutation.null.max() < 0.6 and not advice(strong)


def test_the_share_left_in_place_is_the_mean_correlation_with_a_draw():
    y = visit + rng.normal(size=60)
    draws = [y.reshape(15, 4)[rng.permutation(15)].ravel() for _ in range(4000)]
    expected = np.corrcoef(y, np.mean(draws, axis=0))[0, 1] ** 2
    (note,) = advice(run(lcv.PLSRegressor(1), y + 1e6, subject, permute="blocks"))
    assert float(note.split("leaves ")[1].split("%")[0]) == pytest.approx(100 * expected, abs=1)


@pytest.mark.parametrize("y", [noise[:, 0], noise[subject, 0], noise[subject, 0] + visit / 9])
def test_block_swaps_that_mix_the_response_draw_no_advice(y):
    result = run(lcv.PLSRegressor(1), y, subject, permute="blocks")
    assert not advice(result)


@pytest.mark.parametrize("name", ["vac18", "word_recognition"])
def test_real_paired_designs_are_permuted_within_subjects(real_data, name):
    data = real_data(name)
    X, options = lcv.fill_gaps(data["X"]), {"groups": data["groups"], "n_permutations": 1}
    result = lcv.nested_cv(lcv.PLSClassifier(1), X, data["y"], **options)
    assert result.permutation.scheme == "within_groups"
    assert advice(lcv.nested_cv(lcv.PLSClassifier(1), X, data["y"], permute="blocks", **options))


def test_the_median_rule_is_refused_afterwards_too_when_most_folds_have_one_row():
    folds = np.minimum(np.arange(60), 40)
    with pytest.raises(ValueError, match="median"):
        lcv.cross_validate(lcv.PLSRegressor(), noise, visit, cv=folds, rule="median")
    with pytest.raises(ValueError, match="median"):
        lcv.cross_validate(lcv.PLSRegressor(), noise, visit, cv=folds).select("median")


def test_a_misspelt_operator_is_refused(monkeypatch):
    monkeypatch.setenv("LATENTCV_OPERATOR", "gramm")
    with pytest.raises(ValueError, match=r"LATENTCV_OPERATOR='gramm'.*'gram'"):
        lcv.cross_validate(lcv.PLSRegressor(), noise, visit)


def test_a_callback_that_fails_in_some_draws_costs_only_those():
    def loss(y_true, y_pred):
        return np.mean((y_true - y_pred) ** 2)

    def null(func):
        metric = lcv.Metric(func, greater_is_better=False)
        X, y = noise, noise[:, 0]
        return lcv.nested_cv(lcv.PLSRegressor(1), X, y, metric=metric, n_permutations=10)

    complete = null(loss).permutation.null
    worst = complete.max()

    def fragile(y_true, y_pred):
        if len(y_true) == 60 and loss(y_true, y_pred) >= worst * (1 - 1e-9):
            raise RuntimeError("too poor")
        return loss(y_true, y_pred)

    result = null(fragile)
    assert result.permutation.null == pytest.approx(complete[complete < worst])
    assert any("1 of 10 permutations failed" in n and "too poor" in n for n in result.notes)


def test_a_tuned_setting_is_printed_and_its_edge_is_noted():
    data = lcv.datasets.make_spectra(60, 40, n_sources=6, noise=0.001, y_noise=0.001)
    short = lcv.nested_cv(
        lcv.OPLSRegressor(), data.X, data.y, inner=5, param_grid={"n_orthogonal": [0, 1, 2]}
    )
    assert "n_orthogonal=2, chosen in 5 of 5 outer folds" in str(short)
    assert "1 (fixed)" in str(short)
    assert any("n_orthogonal, 2, is the largest" in note for note in short.notes)


@pytest.mark.parametrize(
    ("gammas", "edge"), [([0.5, 50, 5000], "smallest"), ([1e-9, 0.5, 5000], None)]
)
def test_gamma_is_noted_only_at_an_edge(gammas, edge):
    X = noise[:, :2]
    y = np.exp(-(X**2).sum(axis=1))
    result = lcv.cross_validate(lcv.KernelPLSRegressor(4), X, y, param_grid={"gamma": gammas})
    assert result.params == {"gamma": 0.5}
    assert [edge in note for note in result.notes if "gamma" in note] == [True] * bool(edge)


def test_duplicate_rows():
    X, y = small.make_table()
    X[12:], y[12:] = X[:12], y[:12]
    with pytest.warns(lcv.LatentCVWarning, match="both sides of a split"):
        lcv.nested_cv(small.AUTOSCALED, X, y)
    assert "duplicate" not in str(lcv.nested_cv(small.AUTOSCALED, X, y, groups=small.ROWS % 12))


@pytest.mark.parametrize(
    ("name", "response", "model"),
    [
        ("gasoline", "y", lcv.PLSRegressor(15)),
        ("sacurine", "gender", lcv.PLSClassifier(10, scaling="autoscale")),
        ("sacurine", "age", lcv.PLSRegressor(10, scaling="autoscale")),
        ("srbct", "y", lcv.OPLSClassifier()),
    ],
)
def test_a_clean_study_draws_no_note(real_data, name, response, model):
    data = real_data(name)
    assert (
        lcv.nested_cv(model, pd.DataFrame(data["X"]), data[response], n_permutations=9).notes == ()
    )


def test_an_fpca_classifier_warns_of_leave_one_out_unless_the_class_shares_stay():
    def warns(**options):
        result = lcv.nested_cv(lcv.FPCAClassifier(1), noise, visit % 2, **options)
        return any("moves the class shares" in note for note in result.notes)

    assert warns(outer="loo")
    assert not warns(outer=5) and not warns(outer="loo", groups=subject)


def test_a_nested_run_says_whose_count_is_at_the_edge():
    X, y = noise * np.arange(1, 7), noise.sum(axis=1)
    assert "The count chosen most often, 2," in lcv.nested_cv(lcv.PLSRegressor(2), X, y).notes[0]
    assert "The chosen count, 2," in lcv.cross_validate(lcv.PLSRegressor(2), X, y).notes[0]


def test_the_name_of_a_column_as_groups_is_explained():
    with pytest.raises(ValueError, match=r"groups .* text 'subject'.*table\['subject'\]"):
        lcv.nested_cv(lcv.PLSRegressor(2), noise, visit, groups="subject")
