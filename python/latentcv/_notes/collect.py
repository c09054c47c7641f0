"""Collects the warnings about a finished run, in the order in which the user sees them."""

from collections.abc import Iterator

import numpy as np

from .._planning.plan import ValidationPlan
from .._results.flat import CVResult
from .._results.nested import NestedCVResult
from .._results.settings import metric_name
from .._scoring.rules import few_units_notes
from .fits import status_notes
from .scores import error_notes, is_at_baseline, leave_one_out_notes, neighbour_notes
from .screening import duplicate_notes, table_notes
from .selection import edge_notes, grid_edge_notes, size_edge_notes


def run_notes(
    plan: ValidationPlan, result: CVResult | NestedCVResult, chosen: list[int], scheme: str | None
) -> Iterator[str]:
    """`chosen` holds each selection's candidate, and `scheme` is the permutation test's, if any."""
    settings, outcome = result.settings, result._outcome
    yield from table_notes(plan.data, plan.points)
    yield from neighbour_notes(plan, result, scheme)
    if is_at_baseline(result):
        yield (
            f"The held-out {metric_name(settings)}, {result.score:.4g}, is no better than the "
            f"baseline, {result.baseline:.4g}, so there is no sign that the model predicts."
        )
    yield from error_notes(plan, result)
    subject = "The count chosen most often" if len(chosen) > 1 else "The chosen count"
    yield from edge_notes(plan, result, chosen, subject)
    if not is_at_baseline(result):
        yield from grid_edge_notes(settings, chosen)
        yield from size_edge_notes(settings, chosen)
    yield from duplicate_notes(plan.data)
    yield from leave_one_out_notes(plan, settings, outcome)
    yield from status_notes(outcome, settings, chosen)
    if settings.rule == "randomization":
        n_units = outcome.fewest_tested_units(settings.groups, settings.scored)
        yield from few_units_notes(n_units, settings.groups is not None)
    curves = outcome.aggregated(settings.aggregate)
    if len(settings.candidates) > 1 and not (is_scored := np.isfinite(curves).any(axis=1)).all():
        yield (
            f"{settings.metric} is undefined for every candidate in {np.sum(~is_scored)} of "
            f"{len(curves)} selections, which took the first. Use another metric or larger folds."
        )
