"""The compiled core. It releases the GIL and trusts nothing: bad sizes raise ValueError."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Ints: TypeAlias = NDArray[np.int64]
_Codes: TypeAlias = NDArray[np.int32]
# A sample along the first axis, float64 or float32, any strides. N-way samples are flattened in
# C order. NaN, infinity and magnitudes over 1e100 raise a CellError.
_Table: TypeAlias = NDArray[np.floating[Any]]
# Every array is two-dimensional; a vector is one column.
_State: TypeAlias = Mapping[str, _Floats]

Output: TypeAlias = Literal["values", "scores", "labels"]
# Gives a GPU module's capsule, which itself cannot be pickled.
_Device: TypeAlias = Callable[[], object]
# (rows to split, the row of y that each of the n rows now carries, repeat, outer fold or -1)
#   -> label vectors as long as `rows`. In one vector, 0, 1, ... are folds that are tested in turn,
#   TRAIN_ONLY rows always train and UNUSED rows do nothing. An index pair is one such vector.
# Called before any fit, and again for each draw if its folds have to be made anew.
_Splitter: TypeAlias = Callable[[_Ints, _Ints, int, int], Sequence[_Codes]]
# (fold scores) -> candidate
_Rule: TypeAlias = Literal["best", "one_se", "median", "randomization"] | Callable[[_Floats], int]

# Labels of a plan. Split (partition, fold) tests the rows labelled `fold`, and trains on the other
# rows whose label is TRAIN_ONLY or at least 0. An outer split can have fold == OUTER_TEST.
OUTER_TEST: int
TRAIN_ONLY: int
UNUSED: int
STATUSES: list[str]  # the name of each code in `Outcome["status"]`
FAILURE_ADVICE: dict[str, str]  # the way out of each status that makes a candidate score NaN
# Each metric's traits, in the order of tables: what it scores ("regression", "classes", "curves"),
# and the names of `MetricInfo::Trait` in latentcv/scoring.hpp.
METRICS: dict[str, set[str]]
OPERATORS: list[str]
BUILD: dict[str, str]  # level, instructions, threading, compiler, eigen
__version__: str

class FitError(RuntimeError): ...
class BackendError(RuntimeError): ...
class TooLargeError(MemoryError, ValueError): ...

class CellError(ValueError):
    row: int
    column: int  # in a flattened sample

class StepError(ValueError):
    """A row or value that a step cannot serve. The message is "<problem> <place>. <advice>"."""

    problem: str
    advice: str
    row: int
    column: int  # in a flattened sample of the step's input, or -1 for the whole row
    model: int  # in a cross-validation, the first model that has the step; else -1

class Step(TypedDict, total=False):
    """The options of one step, as in latentcv/preprocessing.hpp. Any other key is refused."""

    step: Literal[
        "snv",
        "msc",
        "savitzky_golay",
        "detrend",
        "ranges",
        "log",
        "normalize",
        "filter",
        "impute",
        "within_groups",  # only in a cross-validation
    ]
    window_length: int
    polyorder: int
    deriv: int
    degree: int
    intervals: Sequence[tuple[float, float]]
    offset: float
    method: str
    max_missing: float
    top: int | None
    missing: float | None  # counts as missing, beside NaN

class _CustomStep(Protocol):
    """A step in Python, as `CustomStep` in latentcv/steps.hpp."""

    reads: Literal["own_row", "training_x", "training_y"]
    def __call__(
        self, before: Any, train: _Ints, others: list[_Ints], y_rows: _Ints, /
    ) -> tuple[Any, _Table | None, Sequence[int], Sequence[float] | _Floats, Sequence[int] | _Ints]:
        """What the next step gets as `before`; then a table, its shape, coordinates and origins."""

class Model(TypedDict, total=False):
    """The options of one method, as in latentcv/model.hpp. Any other key is refused."""

    method: Literal["simpls", "nipals", "svd", "opls", "ncpls", "sparse", "multiblock", "fpca"]
    counts: Sequence[int]  # ascending; `fit` uses the last
    scaling: Literal["none", "center", "autoscale", "pareto", "scale", "dimension_sd"]
    scale_y: bool
    n_orthogonal: int
    # A kernel with "nipals" is Rosipal and Trejo's model, and with "simpls" the direct one.
    kernel: Literal["rbf", "poly"]
    gamma: float  # 0 means about one over the total variance
    degree: int
    coef0: float
    decision: Literal["lda", "argmax", "calibrated"] | Callable[[_Floats], _Codes]
    calibration: _Floats  # for `fit`: that of an `Outcome`, in place of its own cross-validation
    class_weight: Literal["balanced"] | Sequence[float] | None
    multilinear: bool
    orthogonalize_modes: bool
    center_y: bool
    max_iter: int
    tol: float
    selection: Literal["threshold", "eliminate"]
    n_variables: Sequence[int]  # none for all; else one, or one per component or block
    ratio: float
    n_ranking: int
    blocks: Sequence[int] | _Codes  # of each column of X
    n_blocks: int
    block_scaling: bool
    grid: Sequence[float]
    variance_share: float  # FPCA's `fit`: if positive, it sets the count
    firth: bool
    gap_blocks: int
    gap_buffer: int
    n_basis: int  # its presence asks for smoothing, which also reads tol and max_iter
    # Those in Python come first. Models share leading steps that are equal, or the same object.
    steps: Sequence[Step | _CustomStep]
    device: _Device

class Data:
    """Holds references to its arrays, and caches what several runs on them can share."""

    def __init__(
        self,
        X: _Table | None,  # None if every model starts with a step in Python
        *,
        shape: Sequence[int] = (),  # of one sample; by default (columns,)
        coordinates: _Floats | None = None,  # of a sample's first mode
        y: _Floats | None = None,  # (n, q)
        labels: _Codes | None = None,  # 0..n_classes-1
        n_classes: int = 0,
        # A function gets the rows of y that form one training set, and returns their weights.
        weights: _Floats | Callable[[_Ints], _Floats] | None = None,
        y_extra: _Floats | None = None,  # (n, e)
        covariates: _Floats | None = None,  # (n, c)
        groups: _Codes | None = None,  # 0.. in sorted order
        strata: _Codes | None = None,  # 0..; None means unstratified folds
        n_rows: int = 0,  # needed only without X
    ) -> None: ...
    def duplicates(self) -> _Ints:
        """(pairs, 2): each row of X that repeats an earlier one, and that earlier row."""
    def suspects(self) -> tuple[list[int], list[int], list[int]]:
        """Columns that copy a response, columns that count the rows, and rows far from all."""
    def fingerprint(self) -> int:
        """A hash of X's values."""

class CustomMetric(TypedDict):
    # (rows of y, then for those rows: (rows, q) predictions, (rows, G) scores or (rows, 1) codes)
    function: Callable[[_Ints, _Floats], float]
    greater_is_better: bool
    uses_scores: bool

class Options(TypedDict, total=False):
    outer: int | _Splitter  # also the folds of `cross_validate`; a count past the groups is LOGO
    inner: int | _Splitter  # by default the other outer folds, or 5; unused with one candidate
    outer_reads_y: bool  # whether that loop's splitter can depend on the response
    inner_reads_y: bool
    splits_by_x: bool  # a splitter reads X's values, so each draw moves y and splits anew
    repeats: int
    metric: str | CustomMetric
    aggregate: Literal["pooled", "mean"]
    rule: _Rule
    seed: int  # 0..2**64-1
    threads: int
    predictions: bool  # False leaves those of `cross_validate` empty
    final_selection: bool  # whether `nested_cv` selects on all rows where its outer fits suffice
    operator: str  # one of OPERATORS, for the models that it can serve
    # Gets the share done, on the calling thread, about ten times a second. Ctrl-C needs no help.
    progress: Callable[[float], None] | None

class Curves(TypedDict):
    """One row per selection. Candidates run over the models, then their counts."""

    pooled: _Floats  # (selections, candidates); the mean over repeats
    mean: _Floats
    sd: _Floats
    se: _Floats  # of the aggregate in use
    n_folds: _Codes  # folds with a finite score
    baseline: _Floats  # (selections,)
    chosen: _Codes  # (selections,)

class Outcome(TypedDict):
    partitions: _Codes  # (partitions, n)
    # One row per split. Nested: each outer split, followed by its inner splits.
    # Columns: partition, fold, repeat, outer (the outer split's number, from 0 over all repeats),
    # inner (its number within that outer split; -1 on the outer split, and in `cross_validate`).
    splits: _Codes
    n_train: _Ints  # (splits,)
    n_test: _Ints
    class_counts: _Ints  # (splits, G): training rows with positive weight
    fold_scores: _Floats  # (splits, candidates); an outer split has only its choice, else NaN
    effective: _Codes  # (splits, candidates); an outer split has only its choice, else 0
    status: _Codes  # (splits, candidates), likewise
    # `cross_validate`: one selection. `nested_cv`: one per outer split, none with one candidate.
    curves: Curves
    paths: _Codes  # (candidates,) equal for those that differ only in n_variables and count
    sizes: _Codes  # (candidates,) the sum of n_variables; 2**31 - 1 for all; 0 without any
    # If a flat selection chose a calibrated model: (counts from 1, 1 + G) slopes and intercepts.
    calibration: _Floats | None
    operators: dict[str, int]  # each that ran, with the number of fits that it finished

class Flat(Outcome):
    n_tested: _Codes  # (n,)
    # (candidates, n), summed over responses and repeats. Empty if they follow from those below.
    squared_errors: _Floats
    # Averaged or voted over the times a row was tested; NaN or -1 where it never was.
    # Responses; predicted indicators (empty for classes); FPCA: each curve's error, with q = 1.
    values: _Floats  # (candidates, n, q)
    scores: _Floats  # (candidates, n, G)
    labels: _Codes  # (candidates, n)
    score_offsets: _Floats  # (candidates, splits, G): what auroc subtracts from the scores

class Nested(Outcome):
    fold_cells: int  # the fixed cells that every repeat's outer folds were made of, or 0
    inner_is_outer: bool  # the inner folds were the other outer folds
    final_selection: Outcome | None  # if so, the selection on the outer folds
    repeat_scores: _Floats  # (repeats,)
    score: float
    baseline: float
    # Every held-out prediction, by outer split and then by row.
    rows: _Ints  # (N,)
    values: _Floats  # (N, q): responses, predicted indicators, or FPCA's errors
    scores: _Floats  # (N, G)
    labels: _Codes  # (N,)
    training_means: _Floats  # (outer splits, q): the reference of q2y
    score_offsets: _Floats  # (outer splits, G): what auroc subtracts from the scores
    error_factors: _Floats  # (outer splits, q): one over each training SD; empty without scale_y
    voted: _Codes  # (n,): each row's commonest label, or -1
    r2y: _Floats  # (outer splits,)

def cross_validate(data: Data, models: Sequence[Model], options: Options) -> Flat: ...
def nested_cv(data: Data, models: Sequence[Model], options: Options) -> Nested: ...
def null_scores(
    data: Data,
    models: Sequence[Model],
    options: Options,
    scheme: Literal["rows", "blocks", "groups", "within_groups"],
    circular: bool,  # shift the units in place of shuffling them
    first: int,
    count: int,
    total: int,
    within: _Codes | None = None,  # units are exchanged only within these levels
) -> tuple[_Floats, _Floats, list[tuple[int, str]], bool, bool, dict[str, int]]:
    """Draws first..first+count-1 of `total`.

    Their scores; their (3, count) q2y, r2y and similarity; (draw, error) where the score is NaN;
    whether each made its folds anew; whether they shuffled within cells; and the splits that each
    operator finished.
    """

def select(
    rule: _Rule,
    aggregate: _Floats,
    se: _Floats,
    fold_scores: _Floats,
    models: _Codes,  # each candidate's configuration
    counts: _Codes,
    greater_is_better: bool,
    paths: _Codes | None = None,
    sizes: _Codes | None = None,
    # For "randomization": from a configuration to its candidates' (counts, n) squared errors.
    squared_errors: Callable[[int], _Floats] | None = None,
    groups: _Codes | None = None,
    seed: int = 0,
) -> int: ...
def check_rule(rule: _Rule, n_test: _Ints, repeats: int, aggregate: str) -> None:
    """Raises ValueError if the rule cannot select on folds with these numbers of test rows."""

def class_rates(labels: _Codes, predicted: _Codes, n_classes: int) -> _Floats:
    """(G, 3): each class's sensitivity, specificity and precision; NaN where undefined."""

def evaluate(
    metrics: Sequence[str],  # those of `Options`, and "bias", "sep" and "mre"
    *,
    y: _Floats | None = None,  # (N, q)
    labels: _Codes | None = None,
    n_classes: int = 0,
    values: _Floats | None = None,
    scores: _Floats | None = None,
    predicted: _Codes | None = None,
    # Rows of one fold are adjacent; by default all rows form one fold.
    fold_sizes: _Ints | None = None,
    training_means: _Floats | None = None,  # (folds, q); by default the mean of y, which gives R2
    score_offsets: _Floats | None = None,  # (folds, G); by default 0
    error_factors: _Floats | None = None,  # (folds, q); by default 1
    aggregate: Literal["pooled", "mean"] = "pooled",
) -> list[float]:
    """Scores given predictions. "r2y" is taken as "q2y" is."""

def p_value(null: _Floats, observed: float, upper: bool) -> float: ...
def fit(data: Data, model: Model, threads: int) -> dict[str, _Floats]:
    """Fit to all rows. With e components reached and Z = (X - x_mean) / x_scale, PLS models give

    x_mean, x_scale (p); x_scores (n, e); y_loadings (q, e); y_mean, y_scale (q); y_explained (e,
    shares); class_totals (G); status (1); and arrays that only `predict` reads.
    Without a kernel: x_weights, x_loadings, x_rotations (p, e; scores are Z @ x_rotations); vip,
    x_deviations (p); x_explained (e); t2, q_residuals (n, for the training rows); weight_total (1).
    `y_scores` reads y_part. A calibrated classifier has calibration, as in `Outcome`.
    With a kernel: x_weights and x_loadings are (n, e), on the training rows' kernel columns;
    gamma (1).
    OPLS: orthogonal_weights, orthogonal_loadings (p, k); orthogonal_scores (n, k).
    N-CPLS: mode_weights_0, mode_weights_1, ... (pj, e; if multilinear); canonical_correlations,
    rank_one_errors, sweeps, converged (e).
    """

class Fit:
    """A fitted model, translated once for many calls. It holds references to its arrays."""

    def __init__(self, model: Model, state: _State) -> None: ...
    def transform(self, X: _Table, threads: int, device: _Device | None, /) -> _Floats:
        """(rows, e) scores."""

    def predict(
        self,
        X: _Table,
        counts: Sequence[int],
        output: Output,
        threads: int,
        device: _Device | None,
        covariates: _Floats | None,
        /,
    ) -> NDArray[Any]:
        """For each count: values (counts, rows, q), class scores, or labels (counts, rows)."""

def coefficients(state: _State, count: int, discriminant: bool = False) -> tuple[_Floats, _Floats]:
    """Linear PLS models, in raw units: (q, p) coefficients and (q,) intercepts, or those of LDA."""

def selectivity_ratio(state: _State) -> _Floats:
    """Linear PLS models: (q, p)."""

def y_scores(state: _State) -> _Floats:
    """Linear PLS models: the (n, e) Y scores of the training rows."""

def explained_x(state: _State) -> float:
    """Linear PLS models: the share of scaled X that all the components explain."""

def reconstruct_x(state: _State, scores: _Floats, orthogonal_scores: _Floats | None) -> _Floats:
    """Linear PLS models: (rows, p) samples from their scores on the first components."""

def distances(state: _State, X: _Table, threads: int) -> tuple[_Floats, _Floats]:
    """Linear PLS models: Hotelling's T2 and the Q residual of each row."""

def check_step(step: Step) -> None:
    """Raises ValueError at options that no data could serve."""

def learns_from_rows(step: Step) -> bool:
    """Whether the fit reads the training rows. If not, a row's output depends on it alone."""

def fit_step(
    step: Step,
    X: _Table,
    shape: Sequence[int],
    coordinates: _Floats | None,
    threads: int,
    apply: bool,
) -> tuple[dict[str, _Floats], _Floats | None]:
    """The state, and with `apply` the transformed X, of shape (rows, *one sample's new shape).

    The state has kept (k, ascending) if columns are dropped, reference (p) for MSC and PQN, and
    fills (p) for Impute. NaN marks a column without training values.
    """

class StepFit:
    """A fitted step for samples of `shape`, translated once. It refuses a damaged state."""

    def __init__(self, step: Step, state: _State, shape: Sequence[int]) -> None: ...
    def apply(self, X: _Table, threads: int) -> _Floats: ...

def centre_within(X: _Table, groups: _Codes, weights: _Floats | None, threads: int) -> _Floats:
    """(rows, p): each row less its group's mean, which leaves out rows of weight 0."""

METRICS_WITH_INTERVALS: list[str]

class OuterPredictions:
    """The outer predictions of a nested run, as in latentcv/uncertainty.hpp."""

    def __init__(
        self,
        n_samples: int,
        *,
        y: _Floats | None,
        labels: _Codes | None,
        n_classes: int,
        groups: _Codes | None,
        weights: NDArray[Any] | None,
        rows: _Ints,
        values: _Floats,
        scores: _Floats,
        predicted: _Codes,
        fold_sizes: _Ints,
        fold_repeats: _Codes,
        training_means: _Floats,
        score_offsets: _Floats | None,
        error_factors: _Floats | None,
    ) -> None: ...
    def count_units(self) -> int: ...
    def interval(self, metric: str, quantile: float) -> tuple[float, float, float, float, str]:
        """Low, high, the worse and better ends' variance factors, and why the ends are NaN."""

    def difference(self, metric: str, other: OuterPredictions) -> tuple[float, float, str]:
        """This score less the other's, its standard error, and why those are NaN if they are."""

    def half_widths(self, level: float) -> _Floats:
        """(q,): infinite if there are too few units for the level."""

def residual_scales(residuals: _Floats, n_responses: int) -> _Floats: ...
def stability_index(frequencies: _Floats, n_fits: int) -> float: ...
def shuffled_rows(
    data: Data,
    scheme: Literal["rows", "blocks", "groups", "within_groups"],
    seed: int,
    draw: int,
    within: _Codes | None = None,
) -> _Codes:
    """For each row, the row whose response it gets in one free shuffle."""

def max_threads() -> int:
    """OpenMP's current limit, which follows OMP_NUM_THREADS, affinity and threadpoolctl."""

def has_backend_variable() -> bool:
    """Whether LATENTCV_BACKEND is set."""

def inverse_transform(state: _State, scores: _Floats) -> _Floats:
    """FPCA: (rows, p) curves from their scores on the first components."""

def smooth_curves(state: _State, X: _Table, threads: int) -> _Floats:
    """Smoothed FPCA: the (rows, p) expected curves, given the observed values of X."""

def fill_gaps(X: _Table, shape: Sequence[int], grid: Sequence[float], max_gap: float) -> _Floats:
    """(rows, p). An empty grid is 0, 1, ..."""

def fpca_stability(
    data: Data, model: Model, state: _State, replicates: int, seed: int, threads: int
) -> tuple[_Floats, _Codes, _Floats, _Floats, _Ints]:
    """Signed similarities, matches and shares (B, e); eigenfunctions (B, e, p); curves (B,)."""
