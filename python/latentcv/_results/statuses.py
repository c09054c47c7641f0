"""What the core's status codes mean for a result, and the advice for each."""

from .. import _core

FIRST_FAILURE = _core.STATUSES.index("separated")  # a fit with a lower code still predicts
NO_MODEL = [_core.STATUSES.index(status) for status in ("no_components", "one_class")]
# Each completes the sentence "2 of 5 training sets ...".
DEGENERATE = {
    "no_components": "gave no component (X or y is constant there) and predict their mean or "
    "commonest class",
    "one_class": "hold a single class and predict it",
    "missing_class": "lack a class, which they then never predict",
    "not_converged": "gave mode weights that did not converge (raise max_iter or tol)",
}
ADVICE = {
    "separated": "Use penalty='firth', or fewer components.",
    "diverged": "Use penalty='firth', or fewer components.",
    "rank_deficient": "Use fewer components, or drop covariates that are constant or redundant.",
    "single_class": "Use stratified folds.",
    "hidden_window": "Use fewer components, more gap_blocks or a smaller gap_buffer.",
}
