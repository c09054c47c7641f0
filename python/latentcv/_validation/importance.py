"""Refits the chosen candidate on each outer training set, for its importance and stability."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._data.dataset import Dataset
from .._data.predictors import Predictors, finite_table
from .._models.base import LatentModel
from .._pipelines.steps import final_step, real_steps
from .._pipelines.variables import labels_of, trace_variables
from .._planning.candidates import GridPoint
from .._planning.permutations import PermutationPlan, Scheme, Unit, default_scheme
from .._planning.plan import ValidationPlan
from .._results.held_out_scores import HeldOutScores, OuterFold
from .._results.importance import Importance, block_column
from .._results.null_stability import NullStability
from .._support.types import Array, Floats, Rows
from .frequencies import Frequencies
from .matching import VariableMatcher
from .projection import Projector
from .shuffles import changes_response, draw_sources, with_responses

_LARGEST_COPY_BYTES = 4_000_000
_N_SHUFFLES = 20  # each costs one fit per outer fold


class Refitter:
    """Keeps the data for later refits. A small X is copied; a large one is checked by its hash."""

    def __init__(
        self, plan: ValidationPlan, position: int, count: int, test: PermutationPlan | None
    ) -> None:
        """`position` is the position of the grid point to refit, with `count` components."""
        X, self._fingerprint = plan.data.X, None
        if X.table is None or X.table.nbytes < _LARGEST_COPY_BYTES:
            X = replace(X, table=copy.copy(X.table), source=copy.deepcopy(X.source))
        else:
            was_screened = X.source is None or not plan.data.is_complete
            self._fingerprint = plan.data.screening.fingerprint if was_screened else _fingerprint(X)
        # Importance reads no probabilities, so a flat map spares each refit its calibration.
        classes = plan.data.classes
        flat = None if classes is None else np.zeros((1, 1 + len(classes)))
        within = None if test is None else plan.data.within
        self._data: Dataset = replace(plan.data, X=X, calibration=flat, within=within)
        self._point: GridPoint = plan.points[position]
        self._points, self._position = plan.points, position
        self._count, self._positive, self._threads = count, plan.positive, plan.options["threads"]
        self._seed = plan.options["seed"]
        self._test, self._is_multilevel = test, plan.is_multilevel

    def importance(self, training_sets: Iterable[Rows]) -> Importance:
        self._check_unchanged()
        return self._importance((rows, self._fit(self._data.take(rows))) for rows in training_sets)

    def importance_and_scores(self, folds: Iterable[OuterFold]) -> tuple[Importance, HeldOutScores]:
        """Both from one pass, in which a fold that chose the final grid point is fitted once."""
        projector, remaining = self._projector(), iter(folds)

        def fits() -> Iterator[tuple[Rows, Any]]:
            for fold in remaining:
                fitted = self._fit(self._data.take(fold.train))
                projector.add(fold, fitted)
                yield fold.train, fitted

        importance = self._importance(fits())
        for fold in remaining:  # the importance ends early if the folds' variables differ
            projector.add(fold)
        return importance, projector.scores()

    def _importance(self, fits: Iterable[tuple[Rows, Any]]) -> Importance:
        variables, spread = VariableMatcher(self._data.X), _RunningMoments()
        frequencies = Frequencies()
        blocks: dict[int, Any] = {}
        for rows, fitted in fits:
            steps, model = self._parts(fitted)
            if model is None or not (columns := model._importance(self._positive)):
                continue
            if (matched := variables.match(steps, rows)) is None:
                return self._fit_to_all_rows()
            positions, signs = matched
            spread.add(
                positions,
                {
                    title: values * signs if title.startswith("coefficient") else values
                    for title, values in columns.items()
                },
            )
            frequencies.add(positions, model)
            if (labels := block_column(model).get("block")) is not None:
                blocks.update(zip(positions.tolist(), labels, strict=True))
        if not spread.titles:
            return _NONE
        table = spread.columns() | {"frequency": frequencies.shares()}
        if blocks:
            in_order: Array = np.fromiter(map(blocks.get, sorted(blocks)), dtype=object)
            table = {"block": in_order} | table
        names = variables.names(spread.n_folds > 0)
        return Importance(table, names, stability=frequencies.stability())

    def null_stability(self, training_sets: Iterable[Rows]) -> NullStability:
        self._check_unchanged()
        data = self._data
        scheme, unit = self._shuffling()
        draws = draw_sources(data, scheme, unit, self._seed, _N_SHUFFLES)
        if not any(changes_response(data, sources) for sources in draws):
            return NullStability(scheme=scheme)
        tallies = [(sources, VariableMatcher(data.X), Frequencies()) for sources in draws]
        for rows in training_sets:
            training = data.take(rows)
            for sources, variables, frequencies in tallies:
                steps, model = self._parts(self._fit(with_responses(training, data, sources[rows])))
                if model is None:
                    continue
                if (matched := variables.match(steps, rows)) is None:
                    return NullStability(scheme=scheme)
                frequencies.add(matched[0], model)
        indices = np.array([frequencies.stability() for *_, frequencies in tallies])
        indices = indices[np.isfinite(indices)]
        return NullStability(
            float(indices.mean()) if len(indices) else np.nan, len(indices), scheme
        )

    def held_out_scores(self, folds: Iterable[OuterFold]) -> HeldOutScores:
        projector = self._projector()
        for fold in folds:
            projector.add(fold)
        return projector.scores()

    def _projector(self) -> Projector:
        self._check_unchanged()
        final = self._position, self._count
        return Projector(self._data, self._points, final, self._positive, self._threads)

    def _shuffling(self) -> tuple[Scheme, Unit]:
        """The permutation test's scheme, or else the one that a test would take by default."""
        if self._test is not None:
            return self._test.scheme, self._test.unit
        unit = "within_groups" if self._is_multilevel else default_scheme(self._data.scored_part())
        return unit, unit

    def _check_unchanged(self) -> None:
        if self._fingerprint is not None and _fingerprint(self._data.X) != self._fingerprint:
            raise ValueError(
                "X has changed since nested_cv ran, and importance(), held_out_scores() and the "
                "stability have to refit on it. Use them before changing X, or pass nested_cv a "
                "copy."
            )

    def _fit(self, training: Dataset) -> Any:
        try:
            return self._point.fit(self._count, training, self._threads)
        except _core.FitError:  # the candidate can fail on a fold that chose another
            return None

    def _parts(self, fitted: Any) -> tuple[Any, LatentModel | None]:
        """Any fitted steps and the fitted model, which is None if it has no components."""
        if fitted is None:
            return None, None
        steps, model = fitted[:-1] if self._point.steps_key else None, final_step(fitted)
        return steps, model if model.n_components_ else None

    def _fit_to_all_rows(self) -> Importance:
        X, rows = self._data.X, np.arange(self._data.n_rows)
        steps, model = self._parts(self._fit(self._data.take(rows)))
        if model is None or not (columns := model._importance(self._positive)):
            return _NONE
        spread, width = _RunningMoments(), len(next(iter(columns.values())))
        spread.add(np.arange(width), columns)
        unknown = {"n_folds": np.zeros_like(spread.n_folds), "frequency": np.full(width, np.nan)}
        variables = trace_variables(real_steps(steps), X, rows)
        table = block_column(model) | spread.columns() | unknown
        return Importance(table, labels_of(variables, X.columns))


_NONE = Importance(
    unavailable="There is no importance: no outer fold gave a model that relates single variables "
    "to y. Kernel models, FPCA without a response and degenerate folds do not."
)


def _fingerprint(X: Predictors) -> int | None:
    try:
        return _core.Data(finite_table(X)).fingerprint()
    except ValueError:  # X is no longer finite
        return None


class _RunningMoments:
    """Running means and standard deviations (Welford), so that memory does not grow with folds.

    A variable counts as 0 in the fits that lack it.
    """

    def __init__(self) -> None:
        self.titles: list[str] = []
        self.n_folds = np.zeros(0, dtype=np.int64)
        self._n_fits = 0
        self._moments: Floats = np.zeros(0)  # means and sums of squares, by title and variable

    def add(self, positions: Rows, columns: dict[str, Floats]) -> None:
        if not self.titles:
            self.titles = list(columns)
            self._moments = np.zeros((2, len(columns), 0))
        if (more := int(positions.max()) + 1 - len(self.n_folds)) > 0:
            self.n_folds = np.pad(self.n_folds, (0, more))
            self._moments = np.pad(self._moments, ((0, 0), (0, 0), (0, more)))
        means, squares = self._moments
        values = np.zeros_like(means)
        values[:, positions] = [columns[title] for title in self.titles]
        self.n_folds[positions] += 1
        self._n_fits += 1
        with np.errstate(invalid="ignore", over="ignore"):  # a selectivity ratio can be infinite
            step = values - means
            means += step / self._n_fits
            squares += step * (values - means)

    def columns(self) -> dict[str, Array]:
        used = self.n_folds > 0
        means, squares = self._moments[:, :, used]
        sds = np.sqrt(np.maximum(squares, 0) / (self._n_fits - 1 or np.nan))
        columns: dict[str, Array] = {}
        for title, mean, sd in zip(self.titles, means, sds, strict=True):
            columns[title], columns[f"{title}_sd"] = mean, sd
        return columns | {"n_folds": self.n_folds[used]}
