"""Reads the `rule` argument, which chooses a candidate from the fold scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from .._support.checks import check_choice, is_integer, show
from .._support.types import Floats

_RULES: tuple[Literal["best", "one_se", "median"], ...] = ("best", "one_se", "median")


@dataclass(frozen=True)
class RuleCall:
    """A user's selection rule, in the form that the core calls."""

    function: Callable[[Floats], Any]

    def __call__(self, fold_scores: Floats) -> int:
        choice, n_candidates = self.function(fold_scores), fold_scores.shape[1]
        if not is_integer(choice) or not 0 <= choice < n_candidates:
            raise ValueError(
                f"The rule function must return a candidate's index, 0 to {n_candidates - 1}, "
                f"but returned {show(choice)}."
            )
        return int(choice)


def read_rule(
    rule: Any, metric: str, *, has_error: bool = True
) -> Literal["best", "one_se", "median"] | RuleCall:
    """The rule in the core's form. `has_error` says if the folds can give a standard error."""
    if rule is None:
        return "one_se" if metric == "gap_rmse" and has_error else "best"
    return RuleCall(rule) if callable(rule) else check_choice("rule", rule, _RULES, "a function")
