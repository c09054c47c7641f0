"""Seeded random shapes, options and degenerate data, straight into the bindings.

A call may succeed or raise, but must not crash. `.ci/release` runs more seeds under sanitizers,
which also see stray reads and undefined arithmetic. LATENTCV_FUZZ_SEEDS sets how many.
"""

import math
import os
import random

import numpy as np
import pytest
from latentcv import _core
from numpy.testing import assert_array_equal

SEEDS = range(int(os.environ.get("LATENTCV_FUZZ_SEEDS", "10")))
CASES_PER_SEED = 60
REFUSALS = (ValueError, TypeError, OverflowError, MemoryError, RuntimeError)
ODD_INTEGERS = (0, -1, 1, 2**31 - 1, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63), 2**64)
ODD_FLOATS = (0.0, -1.0, 5e-324, 1e-300, 1e300, math.inf, -math.inf, math.nan)
OPERATORS = (None, *_core.OPERATORS)
REGRESSION = ("rmse", "q2y", "mae", "mape", "pearson_r", "spearman_r", "rpd")
CLASSIFICATION = ("accuracy", "macro_f1", "auroc", "kappa", "q2y", "log_loss", "brier")
RECONSTRUCTION = ("gap_rmse", "integrated_rmse")


class Case(random.Random):
    """One problem. Each of its arguments is spoiled with the probability `risk`."""

    def __init__(self, seed, risk):
        super().__init__(seed)
        self.numpy, self.risk = np.random.default_rng(seed), risk
        self.n = self.choice([1, 2, 3, 4, 5, 7, 9, 12, 16, 17, 25, 33, 50])
        self.shape = [self.choice([1, 2, 3, 5]) for _ in range(self.choice([1, 2, 2, 3]))]
        self.method = self.choice(["simpls", "nipals", "svd", "opls", "ncpls", "fpca", "fpca"])
        if self.method != "ncpls":
            self.shape = [self.choice([1, 2, 3, 8, 13, 24, 49]), *self.shape[1:2]]
        self.p, self.q, self.classes = math.prod(self.shape), self.choice([1, 1, 2, 9]), 0
        if self.random() < 0.45:
            self.classes = self.q = 2 if self.method == "fpca" else self.choice([2, 2, 3, 6])
        elif self.method == "fpca":
            self.q = self.choice([0, 1])

    def spoil(self, value):
        if self.random() >= self.risk:
            return value
        if self.random() < 0.1:
            return self.choice([None, "text", [], {}, 1.5, [[1], [2, 3]]])
        if isinstance(value, np.ndarray) and value.size:
            changed = value.copy()
            odd = ODD_FLOATS if value.dtype.kind == "f" else (-4, -1, value.max() + 1, 2**31 - 1)
            with np.errstate(over="ignore"):
                changed.flat[self.randrange(value.size)] = self.choice(odd)
            shapes = [value[1:], value[:0], value[..., :0], value[..., 1:], value.T, value[None]]
            return self.choice([changed, changed, changed, value.ravel(), *shapes])
        if isinstance(value, list) and value:
            return self.choice([value[::-1], value[1:], [*value, self.choice(ODD_INTEGERS)]])
        return self.choice(ODD_FLOATS if isinstance(value, float) else ODD_INTEGERS)

    def spoil_each(self, settings):
        return {name: self.spoil(value) for name, value in settings.items()}

    def values(self, rows, cols):
        values = self.numpy.normal(size=(rows, cols))
        match self.randrange(16):
            case 0:
                values[:] = self.choice([0, 0.1])
            case 1:
                values = values[:, :1] * values[:1]
            case 2:
                values = values[self.codes(rows, 2) % rows]
            case 3:
                values[:, ::2] = 7
            case 4:
                values *= self.choice([1e-310, 1e-160, 1e-30, 1e30, 1e49])
            case 5:
                values *= 10.0 ** self.numpy.integers(-15, 15, cols)
            case 6:
                values[:1] *= 1e20
            case 7:
                values = 1e12 + (values > 1)
        return values

    def table(self, rows, cols):
        values = self.values(rows, cols)
        wider = np.pad(values, 1)[1:-1, 1:-1]
        unaligned = np.frombuffer(b"\0" + values.tobytes(), offset=1).reshape(rows, cols)
        layouts = [values, np.asfortranarray(values), wider, values[::-1], values[:, ::-1]]
        layouts += [values.clip(-1e30, 1e30).astype("f4", order=self.choice("CF")), unaligned]
        return self.choice([*layouts, np.broadcast_to(values[:1], values.shape)])

    def codes(self, rows, count):
        codes = self.numpy.integers(max(1, count), size=rows, dtype="i4")
        return self.choice([codes, codes, np.sort(codes), codes * (self.numpy.random(rows) < 0.2)])

    def weights(self, rows):
        return self.numpy.random(rows) * self.choice([1, 1, 1e-300, 1e40, self.codes(rows, 2)])

    def some(self, share, **settings):
        return {name: value for name, value in settings.items() if self.random() < share}

    def data(self):
        n = self.n
        given = {"X": self.table(n, self.p), "shape": self.shape}
        if self.classes:
            given |= {"labels": self.codes(n, self.classes), "n_classes": self.classes}
        elif self.q:
            given["y"] = self.values(n, self.q)
        given |= self.some(0.3, groups=self.codes(n, n // 2), strata=self.codes(n, min(n, 3)))
        if self.method != "fpca":
            given |= self.some(0.2, weights=self.weights(n))
            given |= self.some(0.1, weights=lambda rows: self.spoil(self.weights(len(rows))))
        if self.method == "ncpls":
            given |= self.some(0.3, y_extra=self.values(n, 2))
        if self.method == "fpca" and self.q:
            given |= self.some(0.3, covariates=self.values(n, 2))
        self.has_covariates = "covariates" in given
        return _core.Data(**self.spoil_each(given))

    def model(self):
        counts = sorted(self.sample([1, 1, 2, 2, 3, 4, 9, 60], self.choice([1, 2, 3])))
        model = {"method": self.method, "counts": list(dict.fromkeys(counts))}
        if self.method == "fpca":
            model |= self.some(0.3, grid=np.cumsum(self.weights(self.shape[0])), firth=True)
            model |= self.some(0.5, gap_blocks=self.randint(2, 5), gap_buffer=self.randrange(3))
            model |= self.some(0.1, variance_share=0.9)
            return model | {"scaling": self.choice(["none", "dimension_sd"])}
        model["scaling"] = self.choice(["none", "center", "center", "autoscale", "pareto", "scale"])
        if self.method == "ncpls":
            model |= self.some(0.3, multilinear=False, orthogonalize_modes=True, center_y=False)
            model |= self.some(0.3, tol=0.1) | {"max_iter": self.choice([1, 30])}
        if self.method == "opls":
            model["n_orthogonal"] = self.choice([0, 1, 4])
        if self.method in ("simpls", "nipals") and self.random() < 0.5:
            model["kernel"] = self.choice(["rbf", "poly"])
            model |= self.some(0.3, gamma=self.choice([1e-9, 0.5, 1e9]), degree=5, coef0=-1.0)
        if self.classes:
            model["decision"] = self.choice(["lda", "lda", "argmax", self.decide])
            model["class_weight"] = self.choice([None, "balanced", self.weights(self.classes)])
        return model

    def decide(self, indicators):
        return self.spoil(indicators.argmax(axis=1))

    def preprocess(self, train, scored, _):
        return (
            self.spoil(self.table(len(train) + len(scored), self.p)),
            self.spoil(self.shape),
            self.spoil([]),
        )

    def split(self, rows, *_):
        labels = self.codes(len(rows), 3)
        labels[self.numpy.random(len(rows)) < 0.1] = self.choice([_core.TRAIN_ONLY, _core.UNUSED])
        return self.spoil([self.spoil(labels)] * self.choice([1, 2]))

    def options(self):
        metrics = CLASSIFICATION if self.classes else REGRESSION if self.q else RECONSTRUCTION
        options = {
            "outer": self.choice([2, 3, 5, 1000 if self.n < 10 else 2, self.split]),
            "inner": self.choice([2, 3, 1000 if self.n < 10 else 2, self.split]),
            "repeats": self.choice([1, 1, 2]),
            "metric": self.choice(metrics),
            "aggregate": self.choice(["pooled", "mean"]),
            "rule": self.choice(["best", "one_se", "median", lambda _: self.spoil(0)]),
            "seed": self.getrandbits(64),
            "operator": self.choice(OPERATORS),
        }
        custom = {"function": lambda *_: self.spoil(self.random()), "uses_scores": self.classes > 0}
        return options | self.some(0.1, metric=custom, predictions=False)


def attempt(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except REFUSALS:
        return None


def validate(case, threads):
    data = case.data()
    models = [case.model() | case.some(0.1, preprocess=case.preprocess) for _ in range(2)]
    models = [case.spoil_each(model) for model in models[: case.choice([1, 1, 2])]]
    options = case.spoil_each(case.options()) | {"threads": threads}
    scheme = case.choice(["rows", "blocks", "groups", "within_groups"])
    draws = case.choice([False, False, True]), case.spoil(0), 3, case.spoil(case.choice([3, 999]))
    attempt(data.duplicates), attempt(data.fingerprint), attempt(data.suspects)
    flat = attempt(_core.cross_validate, data, models, options)
    nested = attempt(_core.nested_cv, data, models, options)
    null = attempt(_core.null_scores, data, models, options, scheme, *draws)
    return flat and flat["fold_scores"], nested and nested["fold_scores"], null and null[0]


def fit_and_apply(case, threads):
    data, model = case.data(), case.model()
    state = case.spoil_each(_core.fit(data, case.spoil_each(model), threads))
    model, rows = case.spoil_each(model), case.choice([1, 2, 19])
    X = case.spoil(case.table(rows, case.p))
    covariates = case.spoil(case.values(rows, 2) if case.has_covariates else None)
    attempt(_core.coefficients, state, case.spoil(2), case.random() < 0.5)
    attempt(_core.selectivity_ratio, state)
    attempt(_core.distances, state, X, threads)
    attempt(_core.inverse_transform, state, case.spoil(case.table(rows, 1)))
    attempt(_core.fpca_stability, data, model, state, case.spoil(3), 0, threads)
    fit, counts = _core.Fit(model, state), model.get("counts", [1])
    said = [
        attempt(fit.predict, X, counts, output, threads, None, covariates)
        for output in ("values", "scores", "labels")
    ]
    return attempt(fit.transform, X, threads, None), said[0]


def score_and_fill(case, _):
    n, q = case.n, max(case.q, 1)
    given = {"values": case.values(n, q), "aggregate": case.choice(["pooled", "mean"])}
    if case.classes:
        given |= {"labels": case.codes(n, q), "n_classes": q, "predicted": case.codes(n, q)}
        given["scores"] = case.values(n, q)
    else:
        given["y"] = case.values(n, q)
    given |= case.some(0.3, fold_sizes=np.array([1, n - 1]), training_means=case.values(2, q))
    metric = case.choice(CLASSIFICATION if case.classes else (*REGRESSION, "bias", "sep", "mre"))
    curve = [case.values(1, q)[0], case.values(1, q)[0], case.values(n, q)]
    curve += [case.codes(q, 2), case.codes(q, 9)]
    rule = case.choice(["best", "one_se", "median"])
    gappy = np.where(case.numpy.random((n, case.p)) < case.random(), np.nan, 1)
    gaps = gappy, case.shape, np.arange(case.shape[0] + 0.0), case.choice([2.0, math.inf])
    return (
        attempt(_core.evaluate, [metric], **case.spoil_each(given)),
        attempt(_core.select, rule, *map(case.spoil, curve), True),
        attempt(_core.p_value, case.spoil(curve[0]), case.spoil(0.5), True),
        attempt(_core.fill_gaps, *map(case.spoil, gaps)),
    )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ({"scalling": "none"}, {}),
        ({"method": "opls", "gamma": 1.0}, {}),
        ({"method": "fpca", "scale_y": True}, {}),
        ({}, {"outter": 3}),
    ],
)
def test_a_setting_that_nothing_reads_is_refused(model, options):
    data = _core.Data(np.eye(9), y=np.arange(9.0)[:, None])
    with pytest.raises(ValueError, match="does not read the setting"):
        _core.cross_validate(data, [model], options)


def cases_of(seed):
    return range(seed * CASES_PER_SEED, (seed + 1) * CASES_PER_SEED)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("calls", [validate, fit_and_apply, score_and_fill])
def test_degenerate_problems_end_the_same_way_on_one_thread_and_two(calls, seed):
    n_answered = 0
    for number in cases_of(seed):
        one, two = (attempt(calls, Case(number, 0), threads) or () for threads in (1, 2))
        for first, second in zip(one, two, strict=True):
            assert_array_equal(first, second, f"case {number}")
        n_answered += any(answer is not None for answer in one)
    assert n_answered > CASES_PER_SEED / 4, "too few cases get past the checks to test anything"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("calls", [validate, fit_and_apply, score_and_fill])
def test_bad_arguments_raise_and_leave_the_core_usable(calls, seed):
    X = np.random.default_rng(0).normal(size=(12, 5))
    good = _core.Data(X, y=X[:, :1]), [{}], {"threads": 2}
    expected = _core.nested_cv(*good)["score"]
    for number in cases_of(seed):
        attempt(calls, Case(number, risk=(0.02, 0.05, 0.15)[number % 3]), 2)
    assert _core.nested_cv(*good)["score"] == expected


def test_a_class_count_that_would_fill_the_memory_is_refused():
    labels = np.array([0, 1], "i4")
    with pytest.raises(ValueError, match="more classes than rows"):
        _core.Data(np.eye(2), labels=labels, n_classes=2**31 - 1)
    with pytest.raises(ValueError, match="more classes than rows"):
        _core.evaluate(["kappa"], labels=labels, predicted=labels, n_classes=2**31 - 1)


def test_a_shape_whose_size_overflows_is_refused():
    with pytest.raises(ValueError, match="does not match X"):
        _core.fill_gaps(np.ones((2, 4)), [4, 2**62 + 1], [], 1.0)
