"""Describes models, their parameters and their grids in words, for the methods paragraph."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._models.base import LatentModel
from .._models.registry import family_class
from .._pipelines.steps import final_step
from .._pipelines.wording import grid_value
from .._results.base import Result
from .._results.configuration import Configuration
from .._results.nested import NestedCVResult
from .._results.permutation import PermutationTest
from .._results.recipes import Recipes
from .._results.settings import Settings, is_functional
from .._support.text import counted, listed
from .recipes import preprocessing_sentences, steps_phrase
from .variables import block_sentences, multilevel_sentences, selection_sentences

# The phrase for each value of a parameter; "" omits it. Any other is written as "name = value".
_PHRASES: dict[str, dict[Any, str]] = {
    "algorithm": {
        "simpls": "the SIMPLS algorithm",
        "nipals": "the NIPALS algorithm",
        "svd": "the SVD algorithm",
        "direct": "the direct algorithm",
    },
    "kernel": {
        "rbf": "a radial basis kernel",
        "poly": "a polynomial kernel",
        "linear": "a linear kernel, which is plain SIMPLS",
    },
    "gamma": {None: "gamma near one over the total variance of the scaled training samples"},
    "multilinear": {True: "multilinear weights", False: "unfolded weights"},
    "orthogonalize_modes": {True: "orthogonalised mode weights", False: ""},
    "center_y": {True: "", False: "uncentred responses"},
    "max_iter": {},
    "tol": {},
    "scaling": {
        "center": "mean centring",
        "autoscale": "autoscaling",
        "pareto": "Pareto scaling",
        "scale": "scaling to unit variance without centring",
        "none": "no centring or scaling of the variables",
        "dimension_sd": "centred curves, each channel scaled to the same integrated variance",
    },
    "block_scaling": {
        True: "block scaling (each block to a total variance of 1)",
        False: "no block scaling",
    },
    "multilevel": {True: "centring within subjects", False: ""},
    "method": {"threshold": "soft thresholding", "eliminate": "recursive elimination"},
    "scale_y": {False: "", True: "responses scaled to unit variance"},
    "smooth": {
        False: "",
        True: "smoothing (a Gaussian model of the curves in a Matérn basis, fitted to the observed "
        "points by penalised likelihood, with conditional expectations as scores)",
    },
    "n_basis": {},
    "penalty": {None: "no penalty", "firth": "Firth's penalty"},
    "decision": {
        "lda": "classes assigned by linear discriminant analysis of the scores",
        "argmax": "classes assigned by the largest predicted indicator",
        "calibrated": "classes assigned by the largest calibrated probability",
    },
    "class_weight": {None: "", "balanced": "balanced class weights"},
}
# The paragraph gives these sentences of their own.
_STATED_APART = ("n_variables", "method", "ratio", "n_ranking", "blocks", "multilevel")


def _counts_text(counts: Sequence[int], noun: str) -> str:
    if len(counts) == 1:
        return counted(counts[0], noun)
    if len(counts) > 2 and counts[-1] - counts[0] + 1 == len(counts):
        return f"{counts[0]} to {counts[-1]} {noun}s"
    return f"{listed(counts, 'or')} {noun}s"


def settings_text(
    family: type[LatentModel], parameters: Mapping[str, Any], unused: Iterable[str] = ()
) -> str:
    """The parameters that have an effect, as a list in words. `unused` names more to leave out."""
    skipped = {"backend", "axes", "grid", "n_components", *unused}
    skipped.update(family._unused_parameters(parameters))
    order = dict.fromkeys(["kernel", "gamma", "degree", "coef0", "n_orthogonal", *_PHRASES])
    keys = [key for key in order | dict(parameters) if key in parameters and key not in skipped]
    return listed(filter(None, (_phrase(family, key, parameters[key]) for key in keys)))


def _default(family: type[LatentModel], key: str) -> Any:
    parameter = inspect.signature(family).parameters.get(key)
    return None if parameter is None else parameter.default


def _phrase(family: type[LatentModel], key: str, value: Any) -> str:
    if key == "n_orthogonal":
        return counted(value, "orthogonal component")
    if key in ("max_iter", "tol") and value == _default(family, key):
        return ""
    if key == "n_basis":
        return f"at most {value} basis functions per channel"
    if key == "gap_blocks":
        return f"held-out curves cut into at most {value} blocks"
    if key == "gap_buffer":
        return f"a buffer of {counted(value, 'block')} on either side of the one predicted"
    if family._is_functional and (key, value) == ("scaling", "none"):
        return "centred, unscaled curves"
    if key == "class_weight" and isinstance(value, dict):
        weights = ", ".join(f"{weight} for class {label}" for label, weight in value.items())
        return f"class weights ({weights})" if value else ""
    if isinstance(value, dict | list):
        return f"{key} = {grid_value(value)}"
    return _PHRASES.get(key, {}).get(value, f"{key} = {value}")


def models_text(settings: Settings) -> str:
    entries = settings.configurations
    names = ", ".join(dict.fromkeys(entry.name for entry in entries))
    return names + (" with preprocessing" if any(entry.steps for entry in entries) else "")


def model_groups(settings: Settings) -> list[list[Configuration]]:
    """The configurations of each model that the paragraph describes.

    A list of pipelines is a search over their steps, so those that end in one class are one model.
    """
    is_search = settings.recipes.differ_in_steps
    models: dict[tuple[int, str], list[Configuration]] = {}
    for entry in settings.configurations:
        models.setdefault((0 if is_search else entry.model, entry.name), []).append(entry)
    return list(models.values())


def model_sentences(settings: Settings) -> Iterator[str]:
    """Describe each model in the user's list, with its preprocessing and its grid."""
    models = model_groups(settings)
    unused = () if settings.metric == "gap_rmse" else ("gap_blocks", "gap_buffer")
    for number, entries in enumerate(models, 1):
        first = entries[0]
        fixed = {
            key: value
            for key, value in first.parameters.items()
            if all(entry.parameters[key] == value for entry in entries)
        }
        subject = "The model" if len(models) == 1 else f"Model {number}"
        family = family_class(first.family)
        sentence = f"{subject} was {family._description or first.name}"
        if details := settings_text(family, fixed, (*unused, *_STATED_APART)):
            sentence += f", with {details}"
        yield f"{sentence}."
        recipes = settings.recipes if len(models) == 1 else Recipes(entries)
        yield from preprocessing_sentences(recipes)
        apart = [*block_sentences(entries), *multilevel_sentences(settings, entries)]
        yield from apart
        grid = _grid_text(recipes.model_settings)
        tried = sorted({count for entry in entries for count in entry.counts})
        counts = _counts_text(tried, family._component_noun)
        it = "The model" if apart else "It"
        if recipes.differ_in_steps:
            also = f", which also differed in its {grid}" if grid else ""
            yield f"The model was tried with {counts} in each of {recipes.count} recipes{also}."
        elif grid:
            yield f"{it} was tried with {counts}, over {recipes.count} settings of {grid}."
        else:
            yield f"{it} {'was tried with' if len(settings.candidates) > 1 else 'had'} {counts}."
        yield from selection_sentences(entries)


def _grid_text(points: list[dict[str, Any]]) -> str:
    return listed(
        f"{key} ({listed(_distinct(point[key] for point in points if key in point), 'or')})"
        for key in _distinct(key for point in points for key in point)
    )


def recipe_text(settings: Settings, position: int) -> str:
    """One recipe in full: its steps, and the settings of its model that the search varied."""
    recipes, entry = settings.recipes, settings.configurations[position]
    parts = [steps_phrase(recipes, position) or "no preprocessing"]
    family = family_class(entry.family)
    if len(model_groups(settings)) > 1:
        parts.append(f"followed by {family._description or entry.name}")
    varied = (
        _phrase(family, key, value) for key, value in recipes.model_settings[position].items()
    )
    if details := listed(filter(None, varied)):
        parts.append(f"with {details}")
    if number := recipes.variants[position]:
        parts.append(f"variant {number}")
    return ", ".join(parts)


def _distinct(values: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(map(str, values)))


def strata_text(test: PermutationTest) -> str:
    """The strata of `permute_within`, as in "4 strata of sex and site"."""
    noun = "stratum" if test.n_strata == 1 else "strata"
    if not test.within:
        return f"{test.n_strata} given {noun}"
    return f"{test.n_strata} {noun} of {listed(test.within)}"


def data_text(settings: Settings) -> str:
    """The size of X, as in "60 samples of 200 variables in 30 groups"."""
    sizes = " x ".join(map(str, settings.shape))
    text = f"{settings.n_rows} samples of {sizes} {'variable' if sizes == '1' else 'variables'}"
    if is_functional(settings) and settings.shape:
        text = curves_text(settings.n_rows, settings.shape)
    groups = settings.group_names
    return text if groups is None else f"{text} in {len(groups)} groups"


def is_masked(result: Result) -> bool:
    """Whether the NaN in X are N-CPLS's mask, and not gaps that were filled."""
    if result.model is not None:
        return bool(np.any(getattr(final_step(result.model), "mask_", False)))
    entries = result.settings.configurations
    return all("multilinear" in entry.parameters and not entry.steps for entry in entries)


def explained_shares(result: NestedCVResult) -> list[str]:
    """R2Y and Q2Y, each with the samples that it describes; empty without a response."""
    medians = result.metrics.median()
    if "q2y" not in medians:
        return []
    # A weighted fit does not minimise the unweighted errors, so its R2Y can even be negative.
    is_weighted = result.settings.weights != "none" or any(
        entry.parameters.get("class_weight") for entry in result.settings.configurations
    )
    basis = ", unweighted" if is_weighted else ""
    return [
        f"R2Y {medians['r2y']:.3f} (training sets{basis})",
        f"Q2Y {medians['q2y']:.3f} (held out{basis})",
    ]


def curves_text(n_rows: int, shape: tuple[int, ...]) -> str:
    channels = f" and {counted(shape[1], 'channel')}" if len(shape) > 1 else ""
    return f"{n_rows} curves of {shape[0]} points{channels}"
