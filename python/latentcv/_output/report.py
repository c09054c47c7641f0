"""Writes the methods paragraph of a cross-validation, from the record of what ran."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from .._models.registry import family_class
from .._pipelines.wording import is_frozen
from .._results.base import Result
from .._results.flat import CVResult
from .._results.nested import NestedCVResult
from .._results.permutation import PermutationTest
from .._results.settings import Settings, is_calibrated, is_functional, metric_name, missing_share
from .._results.sizes import size_of, size_text, sizes_tried
from .._scoring.metrics import POOLED_OVER_RESPONSES
from .._support import generics
from .._support.text import counted, listed
from .uncertainty import interval_sentences
from .variables import stability_sentences, used_text
from .wording import (
    data_text,
    explained_shares,
    is_masked,
    model_sentences,
    recipe_text,
    strata_text,
)

_RULES = {
    "best": "the candidate with the best {score}",
    "one_se": "the smallest count{within} whose {score} lay within one standard error of the best "
    "(the one-standard-error rule, a heuristic that favours small models)",
    "median": "the median of the folds' own best counts{within} by {metric}, rounded down to a "
    "candidate (the median rule)",
    "randomization": "the smallest count{within} whose held-out squared errors were not "
    "significantly above the least, by the randomization test of van der Voet (1994) with 999 sets "
    "of random signs and a one-sided level of 0.01",
}
_ONE_SE_OF_SIZES = (
    "the smallest size{within} at which any count's {score} lay within one standard error of the "
    "best, and then that size's best count (the one-standard-error rule, a heuristic that favours "
    "short lists)"
)
_SCHEMES = {
    "rows": "exchanged the responses of single samples",
    "blocks": "exchanged the responses of whole groups of equal size",
    "groups": "exchanged the responses of whole groups",
    "within_groups": "exchanged the responses of samples within each group",
    "shift": "shifted the responses round a circle, in the order of the samples",
}


@generics.report.register
def _validation_report(result: CVResult | NestedCVResult) -> str:
    settings = result.settings
    backend = "" if settings.backend == "cpu" else f" on the {settings.backend} back end"
    return " ".join(
        [
            *_data(result),
            *model_sentences(settings),
            *(_flat(result) if isinstance(result, CVResult) else _nested(result)),
            *_audit(result),
            *_notes(result),
            f"The software was latentcv {settings.version}{backend}, with random seed "
            f"{settings.seed}.",
        ]
    )


def _unit(settings: Settings) -> str:
    return "curve" if is_functional(settings) else "sample"


def _data(result: Result) -> Iterator[str]:
    settings = result.settings
    text = data_text(settings)
    if settings.classes is not None and settings.labels is not None:
        members = zip(settings.classes, np.bincount(settings.labels), strict=True)
        text += f", with {len(settings.classes)} classes: "
        text += listed(f"{label} (n = {size})" for label, size in members)
        if len(settings.classes) == 2:
            text += f"; {settings.classes[settings.positive]} was the positive class"
    elif settings.y is not None:
        text += f", with {counted(settings.y.size // settings.n_rows, 'response')}"
        if settings.response_names is not None:
            text += f" ({listed(settings.response_names)})"
    yield f"The data were {text}."
    if settings.n_missing and is_masked(result):
        yield f"The same cells, {missing_share(settings)} of all, were masked in every sample."
    elif settings.n_missing:
        yield f"Of the values of X, {missing_share(settings)} were missing."
    extras = {
        "none": [],
        "given": ["given sample weights (the metrics were unweighted)"],
        "function": ["sample weights computed for each training set (the metrics were unweighted)"],
    }[settings.weights]
    if settings.n_extra_responses:
        extras.append(counted(settings.n_extra_responses, "additional response"))
    if settings.n_covariates:
        names = "" if settings.covariate_names is None else f" ({listed(settings.covariate_names)})"
        extras.append(counted(settings.n_covariates, "covariate") + names)
    if extras:
        yield f"Fitting also used {listed(extras)}."
    if settings.scored is not None:
        count = int(np.count_nonzero(~settings.scored))
        yield (
            f"{counted(count, 'sample')} of weight 0 {'were' if count > 1 else 'was'} predicted "
            "but not scored."
        )


def _folds(result: Result) -> str:
    settings, text = result.settings, result.settings.outer.text
    if settings.outer.kind in ("splitter", "leave-one-out") and not text[0].isdigit():
        text += f" ({counted(len(result.splits) // settings.repeats, 'split')})"
    return text + (f", repeated {settings.repeats} times" if settings.repeats > 1 else "")


def _inner_folds(result: NestedCVResult) -> str:
    scheme, splits = result.settings.inner, result._outcome.splits
    assert scheme is not None
    sizes = np.bincount(splits.outer[splits.inner >= 0])
    span = f"{sizes.min()}" + (f" to {sizes.max()}" if sizes.max() > sizes.min() else "")
    if scheme.kind == "other outer folds":
        return f"the other {span} outer folds"
    # A small outer training set has fewer folds than were asked for.
    is_stated = scheme.text.startswith(f"{span} ")
    return scheme.text if is_stated else f"{scheme.text} ({span} in each outer training set)"


def _design(result: Result) -> Iterator[str]:
    settings = result.settings
    kinds = {scheme.kind for scheme in (settings.outer, settings.inner) if scheme is not None}
    if settings.stratify != "none" and "k-fold" in kinds:
        strata = "the classes" if settings.stratify == "classes" else "labels given for the purpose"
        yield f"The folds' strata were {strata}."
    if settings.groups is None:
        yield f"No groups were given, so folds were formed by {_unit(settings)}."
    else:
        yield "Folds were formed by group: no group was on both sides of any split."
    tested = np.zeros(settings.n_rows, dtype=bool)
    for _, test in result.splits:
        tested[test] = True
    if not tested.all():
        yield f"Only {tested.sum()} of the {settings.n_rows} {_unit(settings)}s were ever tested."
    parts = []
    if is_functional(settings):
        parts.append("the FPCA (mean, scaling and eigenfunctions)")
        if settings.task != "reconstruction":
            parts.append("the regression")
    else:
        parts.append("the model, including any centring and scaling,")
    if steps := [step for entry in settings.configurations for step in entry.steps]:
        exception = " (except any fitted beforehand)" if is_frozen(steps) else ""
        parts.append(f"every preprocessing step that learns from the data{exception}")
    verb = "were" if len(parts) > 1 else "was"
    yield f"In every split, {listed(parts)} {verb} refitted on the training {_unit(settings)}s."


def _calibration(result: Result) -> Iterator[str]:
    if not is_calibrated(result.settings):
        return
    subject = "Class probabilities"
    if len({entry.parameters.get("decision") for entry in result.settings.configurations}) > 1:
        subject = "For the candidates that asked for it, class probabilities"
    yield (
        f"{subject} were calibrated as a softmax of the predicted 0/1 columns, with one "
        "slope and an intercept per class (Platt scaling with smoothed targets). That map was "
        "fitted to the held-out predictions of an inner loop in each training set, so no sample "
        "took part in the map that scored it."
    )
    if any(entry.parameters.get("class_weight") for entry in result.settings.configurations):
        yield (
            "The map ignored the class weights, so the probabilities and the classes that they "
            "assigned follow the observed class shares."
        )


def _metric(settings: Settings) -> str:
    name = metric_name(settings)
    if settings.custom_metric:
        better = "higher" if settings.greater_is_better else "lower"
        name = f"a user-defined function ({name}; {better} is better)"
    if settings.metric == "r2y":
        return f"The metric was {name}, which measures fit to the training sets, not prediction."
    if settings.scales_errors and settings.metric in POOLED_OVER_RESPONSES:
        name += ", with each response in units of its training standard deviation"
    how = "averaged over the folds"
    if settings.aggregate == "pooled":
        how = "computed from the pooled held-out predictions"
    if settings.repeats > 1:
        how += " of each repeat"
    return f"The metric was {name}, {how}."


def _rule(settings: Settings, subject: str) -> str:
    metric = metric_name(settings)
    template = _RULES.get(settings.rule, "the candidate that the user's {rule} returned")
    noun = "recipe" if settings.recipes.differ_in_steps else "configuration"
    within = f" of the best {noun}" if len(settings.configurations) > 1 else ""
    if len(settings.sizes) > 1 and settings.rule == "one_se":
        template, within = _ONE_SE_OF_SIZES, within if settings.recipes.count > 1 else ""
    elif len(settings.sizes) > 1:
        within = " at the best size" if settings.recipes.count == 1 else f"{within} and size"
    score = f"{'pooled' if settings.aggregate == 'pooled' else 'fold-averaged'} {metric}"
    choice = template.format(score=score, metric=metric, within=within, rule=settings.rule)
    return f"Of the {len(settings.candidates)} candidates, {subject} took {choice}."


def _count_and_size(settings: Settings, index: int) -> str:
    position, count = settings.candidates[index]
    entry = settings.configurations[position]
    text = counted(count, family_class(entry.family)._component_noun)
    return f"{text} and {size_text(entry)}" if len(settings.sizes) > 1 else text


def _candidate(settings: Settings, index: int) -> str:
    position, text = settings.candidates[index][0], _count_and_size(settings, index)
    entry = settings.configurations[position]
    if settings.recipes.differ_in_steps:
        return f"{text} with this recipe: {recipe_text(settings, position)}"
    varied = settings.recipes.model_settings[position]
    details = [f"{name} = {value}" for name, value in varied.items()]
    models = list(dict.fromkeys((other.model, other.name) for other in settings.configurations))
    if len(models) > 1:
        details.insert(0, f"model {models.index((entry.model, entry.name)) + 1}")
    return f"{text} ({', '.join(details)})" if details else text


def _other_candidate(result: CVResult, index: int) -> str:
    """A candidate that follows the chosen one in the text, without repeating a long recipe."""
    settings = result.settings
    recipes = {
        settings.recipes.numbers[settings.candidates[k][0]] for k in (index, result.choice.index)
    }
    if settings.recipes.differ_in_steps and len(recipes) == 1:
        return f"{_count_and_size(settings, index)} with the same recipe"
    return _candidate(settings, index)


def _outer_choices(result: NestedCVResult) -> str:
    settings, chosen = result.settings, result._outcome.chosen
    opening = f"Over the {counted(len(chosen), 'outer fold')}, the choice was"
    if not settings.recipes.differ_in_steps and len(settings.sizes) < 2:
        wins = sorted(Counter(chosen.tolist()).items())
        times = listed(f"{_candidate(settings, k)} in {counted(n, 'fold')}" for k, n in wins)
        return f"{opening} {times}."
    positions, counts = result._candidates[chosen].T
    recipes = np.array(settings.recipes.numbers)[positions]
    votes = np.bincount(recipes)
    span = counted(counts.max(), "component")
    if counts.min() < counts.max():
        span = f"{counts.min()} to {span}"
    if len(settings.sizes) > 1:
        entries = [settings.configurations[position] for position in positions]
        by_size = Counter(map(size_of, entries))
        sizes = listed(
            f"{'all variables' if size == 'all' else size} in {counted(by_size[size], 'fold')}"
            for size in sizes_tried(entries)
        )
        span += f" (the size was {sizes})"
    if settings.recipes.count == 1:
        return f"{opening} {span}."
    n_recipes = np.count_nonzero(votes)
    noun = "recipe" if settings.recipes.differ_in_steps else "configuration"
    position = positions[recipes == votes.argmax()][0]
    commonest = settings.recipes.labels[position]
    if settings.recipes.differ_in_steps:
        commonest = recipe_text(settings, position)
    if n_recipes == 1:
        return f"{opening} {span}, always with this {noun}: {commonest}."
    text = f"{opening} spread over {n_recipes} {noun}s, with {span}"
    if np.count_nonzero(votes == votes.max()) > 1:
        return f"{text}; no {noun} was chosen in more than {counted(votes.max(), 'fold')}."
    return f"{text}; the commonest, in {votes.max()} folds, was this: {commonest}."


def _number(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.4g}"


def _score(result: CVResult | NestedCVResult, details: list[str]) -> str:
    rows = "training" if result.metric == "r2y" else "held-out"
    if math.isfinite(result.baseline):
        details = [*details, f"baseline {result.baseline:.4g}"]
    brackets = f" ({'; '.join(details)})" if details else ""
    return f"{rows} {metric_name(result.settings)} was {_number(result.score)}{brackets}"


def _flat(result: CVResult) -> Iterator[str]:
    settings, se = result.settings, result._outcome.se[0, result.choice.index]
    yield f"Cross-validation used {_folds(result)}."
    yield from _design(result)
    yield from _calibration(result)
    yield _metric(settings)
    details = [f"standard error {se:.3g}"] if math.isfinite(se) else []
    if settings.repeats > 1:
        details.append("mean over the repeats")
    if len(settings.candidates) == 1:
        yield f"The {_score(result, details)}."
    else:
        yield _rule(settings, "selection")
        choice = _candidate(settings, result.choice.index)
        link = ". Its" if settings.recipes.differ_in_steps else ", whose"
        yield f"This was {choice}{link} {_score(result, details)}."
        yield "That figure is optimistic, because the same folds made the choice."
        yield from _other_rule(result)
    if result.model is not None:
        which = "The chosen" if len(settings.candidates) > 1 else "This"
        yield f"{which} model was then fitted to all {_unit(settings)}s."
        yield from _variables_used(result)


def _variables_used(result: Result) -> Iterator[str]:
    if text := used_text(result):
        yield f"Over all its components, it used {text}."


def _other_rule(result: CVResult) -> Iterator[str]:
    """State what the best-score rule would choose if one_se was used, and the reverse."""
    settings = result.settings
    if settings.rule not in ("best", "one_se") or not np.isfinite(result._outcome.se).any():
        return
    best, smallest = result.select("best").index, result.select("one_se").index
    if best == smallest:
        yield "The best score and the one-standard-error rule led to the same choice."
    elif settings.rule == "one_se":
        score = _number(result._outcome.aggregated(settings.aggregate)[0, best])
        yield f"The best score, {score}, was that of {_other_candidate(result, best)}."
    else:
        yield f"The one-standard-error rule would have taken {_other_candidate(result, smallest)}."


def _nested(result: NestedCVResult) -> Iterator[str]:
    settings, folds, unit = result.settings, result.folds, _unit(result.settings)
    if settings.inner is None:
        yield f"Cross-validation used {_folds(result)}; one candidate needed no inner loop."
    else:
        yield (
            f"Nested cross-validation used an outer loop of {_folds(result)}, and an inner loop "
            f"of {_inner_folds(result)}."
        )
        if len(settings.candidates) == 1:
            yield "With one candidate, the inner loop chose nothing and served only to calibrate."
    if n_cells := int(result._outcome.fold_cells):
        yield (
            f"The {unit}s were first dealt into {n_cells} stratified cells, and each repeat's "
            "outer folds were made of whole cells."
        )
    yield from _design(result)
    yield from _calibration(result)
    yield _metric(settings)
    if len(settings.candidates) > 1:
        yield _rule(settings, "each inner loop")
        yield _outer_choices(result)
    details = []
    if settings.repeats > 1:
        low, high = result._repeat_range
        details.append(
            f"median of the repeats, whose 2.5% and 97.5% quantiles were {low:.4g} and {high:.4g}"
        )
    scores = folds["score"][np.isfinite(folds["score"])]
    if len(scores) > 1 and folds["n_test"].max() > 1:
        which = "folds" if len(scores) == len(folds) else f"{len(scores)} folds with a score"
        details.append(f"mean {scores.mean():.4g} and SD {scores.std():.3g} over the {which}")
    yield f"The {_score(result, details)}."
    if len(settings.candidates) > 1 and result.metric != "r2y":
        yield f"It assesses selection and fitting together, on {unit}s that neither had seen."
    yield from interval_sentences(result)
    if not is_functional(settings) and (shares := explained_shares(result)):
        yield f"The shares of the response's variation explained were {listed(shares)}."
    if result.permutation is not None:
        yield from _permutation(result.permutation, settings)
    if (final := result.final_selection) is not None and len(settings.candidates) > 1:
        repeats = f", repeated {final.settings.repeats} times" if final.settings.repeats > 1 else ""
        yield (
            f"The same selection on all {unit}s, with {final.settings.outer.text}{repeats}, gave "
            f"the final model: {_candidate(settings, final.choice.index)}."
        )
        yield from _variables_used(result)
        yield from _other_rule(final)
    elif result.model is not None:
        yield f"The model was then fitted to all {unit}s."
        yield from _variables_used(result)
    yield from stability_sentences(result)


def _permutation(test: PermutationTest, settings: Settings) -> Iterator[str]:
    selection = ", selection included," if len(settings.candidates) > 1 else ""
    folds = "the same folds" if test.folds_preserved else "folds rebuilt for each"
    yield (
        f"For the permutation test, the whole procedure{selection} was rerun on "
        f"{counted(test.n_requested, 'permutation')} that {_SCHEMES[test.scheme]} (scheme "
        f'"{test.scheme}"), with {folds}.'
    )
    if test.within is not None:
        yield (
            f"Exchanges were confined to {strata_text(test)}, so the test asks whether X predicts "
            "beyond them. The score itself includes their effect, and the median score of the "
            f"permutations was {_number(test.null_median)}."
        )
    if test.within_cells:
        cells = "each outer fold" if _cells_are_folds(settings) else "sets that no split divides"
        yield (
            f"Responses were exchanged only within {cells}, which keeps the test exact and every "
            "fold's responses as they were."
        )
    elif test.folds_preserved and test.scheme in ("rows", "blocks"):
        yield "Responses were exchanged across the folds."
    if test.n_failed:
        yield f"Of these, {test.n_failed} failed and {test.n_completed} were used."
    if math.isnan(test.p_value):
        yield "The p-value was undefined."
    else:
        yield (
            f"This gave p = {test.p_value:.3g}, computed as (b + 1) / ({test.n_completed} + 1), "
            "where b permutations scored at least as well as the data."
        )


def _cells_are_folds(settings: Settings) -> bool:
    is_one_partition = settings.repeats == 1 and settings.outer.kind in ("k-fold", "labels")
    return is_one_partition and (
        settings.inner is None or settings.inner.kind == "other outer folds"
    )


def _audit(result: Result) -> Iterator[str]:
    if statuses := Counter(result.audit["status"]):
        kinds = listed(
            f"{name.replace('_', ' ')} in {counted(n, 'fit')}" for name, n in statuses.items()
        )
        yield f"Some fits were degenerate, ran out of rank or failed: {kinds}."


def _notes(result: Result) -> Iterator[str]:
    """Quote the warnings, except those already stated or that concern only a saved file."""
    stated = ("Degenerate folds", "Some candidates failed", "This result was saved")
    if notes := [note for note in result.notes if not note.startswith(stated)]:
        yield f"The run drew {counted(len(notes), 'warning')}."
        yield from notes
