"""Measures the coverage of `interval` and `predict`, and the false positives of `compare`.

    python bench/coverage.py [--replicates 250] [--seed 2027] [--cells FILE] [part of a name ...]

Every case runs at three strengths of signal. The truth is the score of `result.model` on many new
units. `compare` gets two exchangeable tables with the same signal, so each rejection is false.
The exit status is 1 if a case, over all three signals, misses a bound.
docs/simulations.md has the table.
"""

import argparse
import sys
import time
import warnings
import zlib
from collections import defaultdict

import latentcv as lcv
import numpy as np
import pandas as pd
from coverage_cases import CASES, Population

N_NEW = 2000  # units
FEWEST_STUDIES = 20  # a rate over fewer is left blank
LEAST_COVERAGE, MOST_REJECTIONS, PREDICTION_COVERAGE = 92, 7, (94, 99)


def true_scores(result, population, study, new):
    """The final model's scores on new units, and the share of them in its prediction intervals."""
    if study.y is None:
        # A split that trains on the whole study is the final model.
        n, stacked = len(study.X), np.concatenate([study.X, new.X])
        split = [(np.arange(n), np.arange(n, len(stacked)))]
        count = [result.model.n_components]
        tested = lcv.cross_validate(
            result.model, stacked, cv=split, components=count, metric=result.metric, refit=False
        )
        return {result.metric: tested.score}, None
    try:
        table = result.predict(new.X, **new.predict_options)
    except ValueError:  # too few units
        table = result.predict(new.X, None, **new.predict_options)
    trained = study.y if study.weights is None else study.y[study.weights > 0]
    if result.classes is not None:
        scores = table.filter(like="score_").to_numpy()
        found = lcv.evaluate(new.y, table["prediction"], task="classification", y_score=scores)
        observed, trained = (y[:, None] == result.classes for y in (new.y, trained))
        if getattr(result.model, "decision", None) == "calibrated":  # Q2 is of the 0/1 columns
            scores = (
                lcv.PLSRegressor(result.model.n_components)
                .fit(study.X, 1.0 * trained)
                .predict(new.X)
            )
        return found | {"q2y": q2(observed, scores, trained.mean(axis=0))}, None
    observed = population.as_predicted(new).reshape(len(table), -1)
    if population.case.is_paired:
        trained = population.as_predicted(study)
    predicted, low, high = (table.filter(like=name).to_numpy() for name in ("pred", "low", "high"))
    inside = np.mean((low <= observed) & (observed <= high)) if np.isfinite(low).any() else None
    if getattr(result.model, "scale_y", False):
        scale = trained.std(axis=0, ddof=1)
        observed, predicted, trained = observed / scale, predicted / scale, trained / scale
    found = lcv.evaluate(observed, predicted, task="regression")
    return found | {"q2y": q2(observed, predicted, trained.mean(axis=0))}, inside


def q2(observed, predicted, training_mean):
    return 1 - np.sum((observed - predicted) ** 2) / np.sum((observed - training_mean) ** 2)


def simulate(case, signal, replicates, seed):
    """Yield (what, metric, outcome) for each check of each study."""
    rng = np.random.default_rng([seed, zlib.crc32(case.name.encode()), signal])
    population = Population(case, signal, rng)
    new = population.draw(N_NEW if case.classes is not None else N_NEW // 2, is_new=True)
    for replicate in range(replicates):
        study = population.draw(case.units, shared_noise=0.9 * (replicate % 2))
        options = study.fit_options | case.options | {"random_state": replicate}
        result = lcv.nested_cv(case.model, study.X, study.y, **options)
        twin = lcv.nested_cv(case.model, study.twin, study.y, refit=False, **options)
        truth, inside = true_scores(result, population, study, new)
        if inside is not None:
            yield "predict", "", inside
        for metric, value in truth.items():
            try:
                low, high = result.interval(metric)
            except ValueError:
                low = None
            if metric == result.metric:
                yield "given", "", low is not None
            if low is None:
                continue
            yield "interval", metric, low <= value <= high
            if metric == result.metric:
                yield "default", "", low <= value <= high
            try:
                rejects = lcv.compare(result, twin, metric).p_value <= 0.05
            except ValueError:
                continue
            yield "compare", metric, rejects


def measure(cases, replicates, seed):
    """Percentages, indexed by case, signal, check and metric, with the number of studies."""
    outcomes = defaultdict(list)
    for case in cases:
        start = time.process_time()
        for signal in range(3):
            for what, metric, outcome in simulate(case, signal, replicates, seed):
                outcomes[case.name, signal, what, metric].append(outcome)
        print(f"{case.name}: {time.process_time() - start:.1f} s", file=sys.stderr, flush=True)
    rows = [(*key, 100 * np.sum(values), len(values)) for key, values in outcomes.items()]
    return pd.DataFrame(rows, columns=["case", "signal", "what", "metric", "total", "count"])


def rates(cells, *keys):
    sums = cells.groupby(list(keys), sort=False)[["total", "count"]].sum()
    return sums["total"] / sums["count"].where(sums["count"] >= FEWEST_STUDIES)


def by_case(cells):
    each = rates(cells, "what", "case", "metric")
    columns = {
        "given": each["given"].droplevel("metric"),
        "default metric": each["default"].droplevel("metric"),
        "worst metric": each["interval"].groupby("case").min(),
        "worst metric and signal": rates(
            cells[cells["what"] == "interval"], "case", "signal", "metric"
        )
        .groupby("case")
        .min(),
        "compare": each["compare"].groupby("case").max(),
    }
    columns["predict"] = each["predict"].droplevel("metric") if "predict" in each else np.nan
    return pd.DataFrame(columns).reindex(cells["case"].unique())


def markdown(table):
    lines = [["case", *table.columns], ["---"] * (table.shape[1] + 1)]
    for name, row in table.iterrows():
        lines.append([name, *("" if np.isnan(value) else f"{value:.1f}" for value in row)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--replicates", type=int, default=250, help="studies for each signal")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--cells", help="a CSV file for the counts by signal and metric")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lcv.LatentCVWarning)
    cases = [c for c in CASES if any(part in c.name for part in arguments.names or [""])]
    cells = measure(cases, arguments.replicates, arguments.seed)
    if arguments.cells:
        cells.to_csv(arguments.cells, index=False)
    table = by_case(cells)
    print(markdown(table))
    misses = (
        (table["worst metric"] < LEAST_COVERAGE)
        | (table["compare"] > MOST_REJECTIONS)
        | (table["predict"] < PREDICTION_COVERAGE[0])
        | (table["predict"] > PREDICTION_COVERAGE[1])
    )
    if misses.any():
        sys.exit(f"Outside the bounds: {'; '.join(table.index[misses])}")


if __name__ == "__main__":
    main()
