"""Writes the text of `print(result)`: the score and the choice first, then the warnings."""

import textwrap
from collections import Counter
from typing import Any

import numpy as np

from .. import _core
from .._pipelines.steps import final_step
from .._results.flat import Choice, CVResult
from .._results.nested import NestedCVResult
from .._results.settings import Settings, is_multilevel, missing_share
from .._results.sizes import size_of, size_text, sizes_tried
from .._scoring.evaluation import evaluate
from .._support import generics
from .._support.text import counted
from .._support.types import Array
from .recipes import ranking_lines
from .uncertainty import interval_line
from .variables import blocks_text, used_text
from .wording import data_text, explained_shares, is_masked, models_text, strata_text

_WIDTH = 100
_MAX_CLASSES = 8
_MAX_RESPONSES = 6
_NEGLIGIBLE = 1e-9
_SECONDARY_METRICS = {
    "regression": ("rmse",),
    "classification": ("accuracy", "balanced_accuracy", "log_loss"),
    "reconstruction": (),
}


@generics.summary.register
def _flat_summary(result: CVResult) -> str:
    settings = result.settings
    lines = {
        "chosen": _choice_text(result.choice, settings),
        result.metric: _score_text(result),
    }
    if len(settings.candidates) > 1:
        lines[result.metric] += "; optimistic, since these folds also chose"
    if result.classes is not None and result.y_pred is not None and result.y_true is not None:
        predicted = result.y_pred[result.choice.index]
        tested = _scored(predicted, settings)
        scores = evaluate(
            result.y_true[tested], np.ma.getdata(predicted)[tested], task="classification"
        )
        basis = ""
        if result._outcome.n_tested.max() > 1:
            basis = " (of each sample's most frequent prediction)"
        elif settings.aggregate == "mean":
            basis = " (pooled)"
        lines |= {name: text + basis for name, text in _secondary_metrics(settings, scores).items()}
    if settings.y is not None and settings.y[0].size > 1 and result.y_pred is not None:
        predicted = result.y_pred[result.choice.index]
        tested = _scored(predicted, settings)
        pairs = zip(settings.y[tested].T, np.ma.getdata(predicted)[tested].T, strict=True)
        each = [
            _core.evaluate(["q2y"], y=y[:, None].copy(), values=held[:, None].copy())[0]
            for y, held in pairs
        ]
        lines["held-out R2 by response"] = _by_response(each, settings)
    return _assemble("Cross-validation", result, lines | _used(result) | _design(settings), [])


@generics.summary.register
def _nested_summary(result: NestedCVResult) -> str:
    settings, test = result.settings, result.permutation
    lines = {result.metric: _score_text(result), "95% interval": interval_line(result)}
    if settings.repeats > 1:
        lines[result.metric] += f"; median of {settings.repeats} repeats"
        low, high = result._repeat_range
        lines["repeats"] = f"2.5% and 97.5% quantiles {low:.4g} and {high:.4g}"
    medians = result.metrics.median().to_dict()
    lines |= _secondary_metrics(settings, medians)
    if shares := explained_shares(result):
        r2x = None if result.model is None else getattr(final_step(result.model), "r2x_", None)
        if r2x is not None and np.isfinite(r2x):
            shares.insert(0, f"R2X {r2x:.3f} (final model)")
        lines["explained"] = ", ".join(shares)
    if settings.task == "regression":
        lines["errors"] = _error_text(settings, medians)
    if settings.y is not None and settings.y[0].size > 1:
        lines["q2y by response"] = _by_response(
            result._held_out.by_response(["q2y"])["q2y"].tolist(), settings
        )
    if test is not None:
        scheme = test.scheme + ("" if test.within is None else f", within {strata_text(test)}")
        lines["p-value"] = (
            f"{test.p_value:.4g} from {test.n_completed} permutations (scheme: {scheme})"
        )
    counts = Counter(result.folds["n_components"].tolist())
    if len({count for _, count in settings.candidates}) == 1:
        lines["components"] = f"{result.n_components} (fixed)"
    else:
        lines["components"] = (
            f"{result.n_components}, chosen in {counts[result.n_components]} of {counts.total()} "
            "outer folds"
        )
        if len(counts) > 1:
            lines["components"] += f" (range {min(counts)} to {max(counts)})"
    if settings.sizes:
        lines["size"] = _sizes_chosen(result)
    if settings.recipes.count > 1:
        numbers = settings.recipes.numbers
        chosen = result._candidates[result._chosen, 0]
        positions = Counter(numbers.index(numbers[position]) for position in chosen)
        position = max(sorted(positions), key=positions.__getitem__)
        lines["recipe" if settings.recipes.differ_in_steps else "settings"] = (
            f"{', '.join(_configuration_text(position, settings)) or 'as given'}, chosen in "
            f"{positions[position]} of {positions.total()} outer folds"
        )
    if result.final_selection is not None and len(settings.candidates) > 1:
        lines["final model"] = _choice_text(result.final_selection.choice, settings)
    lines |= _used(result) | _design(settings)
    return _assemble("Nested cross-validation", result, lines, _confusion(result))


def _sizes_chosen(result: NestedCVResult) -> str:
    settings = result.settings
    entries = [settings.configurations[k] for k in result._candidates[result._chosen, 0]]
    if len(settings.sizes) == 1:
        return f"{size_text(entries[0])} (fixed)"
    sizes, times = sizes_tried(entries), Counter(map(size_of, entries))
    commonest = max(sizes, key=times.__getitem__)
    entry = next(entry for entry in entries if size_of(entry) == commonest)
    text = f"{size_text(entry)}, chosen in {times[commonest]} of {len(entries)} outer folds"
    has_range = len(sizes) > 1 and not any(isinstance(size, tuple) for size in sizes)
    return text + (f" (range {sizes[0]} to {sizes[-1]})" if has_range else "")


def _used(result: CVResult | NestedCVResult) -> dict[str, str]:
    text = used_text(result)
    return {"final model uses": text} if text else {}


def _scored(predicted: Array, settings: Settings) -> Array:
    tested: Array = ~np.ma.getmaskarray(predicted).reshape(settings.n_rows, -1)[:, 0]
    return tested if settings.scored is None else tested & settings.scored


def _by_response(scores: list[float], settings: Settings) -> str:
    """List each response's score, since a pooled one can hide a response that is not predicted."""
    names = range(len(scores)) if settings.response_names is None else settings.response_names
    if len(scores) <= _MAX_RESPONSES or np.isnan(scores).all():
        return ", ".join(
            f"{name}: {score:.3g}"
            for name, score in zip(names, scores[:_MAX_RESPONSES], strict=False)
        )
    low, high = int(np.nanargmin(scores)), int(np.nanargmax(scores))
    return (
        f"{scores[low]:.3g} ({names[low]}) to {scores[high]:.3g} ({names[high]}), mean "
        f"{np.nanmean(scores):.3g}"
    )


def _score_text(result: CVResult | NestedCVResult) -> str:
    rows = "on the training rows" if result.metric == "r2y" else "held out"
    if result.settings.scales_errors and result.metric in ("rmse", "mae"):
        rows += ", in standard deviations"
    references = f"baseline {result.baseline:.4g}"
    test = result.permutation if isinstance(result, NestedCVResult) else None
    if test is not None and test.within is not None:
        references += f"; median of the null {test.null_median:.4g}"
    return f"{result.score:.4g} {rows} ({references})"


def _error_text(settings: Settings, medians: dict[Any, float]) -> str:
    # The bias of a multilevel model is rounding error.
    bias = 0 if abs(medians["bias"]) < _NEGLIGIBLE * medians["sep"] else medians["bias"]
    text = f"bias {bias:.3g}, SEP {medians['sep']:.4g}, RPD {medians['rpd']:.3g}"
    is_single = settings.y is None or settings.y[0].size == 1
    remarks = [] if is_single else ["means over the responses"]
    if settings.scales_errors:
        remarks.append("bias and SEP in standard deviations")
    return f"{text} ({'; '.join(remarks)})" if remarks else text


def _secondary_metrics(settings: Settings, scores: dict[Any, float]) -> dict[str, str]:
    names = [name for name in _SECONDARY_METRICS[settings.task] if name != settings.metric]
    return {name: f"{scores[name]:.4g}" for name in names if name in scores}


def _choice_text(choice: Choice, settings: Settings) -> str:
    position = settings.candidates[choice.index][0]
    parts = [counted(choice.n_components, "component")]
    if settings.sizes:
        parts.append(size_text(settings.configurations[position]))
    return ", ".join([*parts, *_configuration_text(position, settings)])


def _configuration_text(position: int, settings: Settings) -> list[str]:
    if settings.recipes.differ_in_steps:
        return [settings.recipes.labels[position]]
    entry, varied = settings.configurations[position], settings.recipes.model_settings[position]
    parts = [f"{name}={value}" for name, value in varied.items()]
    if settings.configurations[-1].model > 0:
        return [f"{entry.name} (model {entry.model})", *parts]
    return parts


def _design(settings: Settings) -> dict[str, str]:
    folds = settings.outer.text
    if settings.inner is not None:
        folds = f"outer: {folds}; inner: {settings.inner.text}"
    lines = {"folds": folds + (f"; {settings.repeats} repeats" if settings.repeats > 1 else "")}
    if len(settings.candidates) > 1:
        basis = f"{settings.aggregate} {settings.metric}"
        if settings.rule == "randomization":
            basis = "held-out squared errors"
        lines["selection"] = (
            f"rule {settings.rule} on {basis}, among {len(settings.candidates)} candidates"
        )
    if entries := [entry for entry in settings.configurations if entry.blocks]:
        blocks = "; or ".join(dict.fromkeys(map(blocks_text, entries)))
        scalings = {entry.parameters["block_scaling"] for entry in entries}
        if len(scalings) == 1:
            blocks += "; block-scaled" if True in scalings else "; not block-scaled"
        lines["blocks"] = blocks
    if is_multilevel(settings):
        centred = "X is" if settings.y is None else "X and y are"
        if not all(entry.parameters.get("multilevel") for entry in settings.configurations):
            centred = f"in some candidates, {centred}"
        lines["multilevel"] = f"{centred} centred within subjects; cannot diagnose a single sample"
    if settings.classes is not None and len(settings.classes) == 2:
        lines["positive class"] = str(settings.classes[settings.positive])
    return lines


def _confusion(result: NestedCVResult) -> list[str]:
    counts = result.confusion
    if counts is None or len(counts) > _MAX_CLASSES:
        return []
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    cells = counts.astype(str) + shares.map(" ({:.0%})".format)
    voted = " (each sample's most frequent)" if result._held_out.n_tested.max() > 1 else ""
    heading = f"Held-out classes{voted}, with percentages of each observed class:"
    return ["", heading, *textwrap.indent(cells.to_string(), "  ").splitlines()]


def _assemble(
    title: str, result: CVResult | NestedCVResult, lines: dict[str, str], extra: list[str]
) -> str:
    settings = result.settings
    data = data_text(settings)
    if settings.n_missing:
        data += f", {missing_share(settings)} {'masked' if is_masked(result) else 'missing'}"
    width = max(map(len, lines))
    text = [f"{title} of {models_text(settings)}: {data}"]
    text += [f"  {name:<{width}}  {value}" for name, value in lines.items()]
    if settings.recipes.differ_in_steps:
        text += ranking_lines(result)
    text += extra
    notes = list(result.notes)
    if n_exhausted := (result.audit["status"] == "rank_exhausted").sum():
        notes.append(
            f"The rank ran out in {n_exhausted} fits, which repeat a smaller count. See audit."
        )
    if notes:
        text += ["", "Worth a look:"]
        text += [
            textwrap.fill(note, _WIDTH, initial_indent="  - ", subsequent_indent="    ")
            for note in notes
        ]
    return "\n".join(text)
