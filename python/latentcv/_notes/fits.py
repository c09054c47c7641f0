"""Warnings about fits and permutations that were degenerate or failed."""

import math
from collections.abc import Iterator

from .._results.permutation import PermutationTest


def permutation_notes(test: PermutationTest) -> Iterator[str]:
    if test.n_failed:
        yield (
            f"{test.n_failed} of {test.n_requested} permutations failed and are left out of the "
            f"p-value. The first was {test.errors[0]}"
        )
    if not math.isfinite(test.observed):
        yield "The observed score is undefined, so there is no p-value. Use another metric."
