"""The result of nested cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import column_titles, read_only
from .._support.types import Array, Floats, Rows
from .base import cached_table, masked
from .flat import CVResult
from .held_out_scores import HeldOutScores, HeldOutScoresSource, OuterFold
from .importance import Importance, ImportanceSource
from .new_samples import predict_table
from .null_stability import NullStability, NullStabilitySource
from .outcome import NestedOutcome, inner_selection
from .outliers import misclassified, unusual_samples
from .permutation import PermutationTest
from .predictions import HeldOutPredictions, cross_count, response_index
from .ranking import Ranking, rank_recipes
from .refits import ResultWithRefits
from .sizes import size_of
from .statuses import NO_MODEL
from .uncertainty import NoIntervalError, Uncertainty, check_level


@dataclass(frozen=True, eq=False, repr=False)
class NestedCVResult(ResultWithRefits):
    """How well choosing and fitting a model, taken together, predict samples that neither saw.

    The object is immutable.

    Attributes
    ----------
    model : estimator or None
        The same selection applied to all rows, then fitted. `score` estimates how it will do.
    permutation : PermutationTest or None
    final_selection : CVResult or None
        The cross-validation on all rows that chose `model`, without predictions.
    notes : tuple of str
        The text of each `LatentCVWarning` that the run raised.
    settings : Settings
        What was run: candidates, folds, metric, rule, seed, version and names.
    """

    permutation: PermutationTest | None = None
    final_selection: CVResult | None = None
    _importance: Importance | ImportanceSource | None = None
    _null_stability: NullStability | NullStabilitySource | None = None
    _held_out_scores: HeldOutScores | HeldOutScoresSource | None = None
    _has_alike_neighbours: bool = False  # on both sides of the splits

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.permutation is not None:
            read_only(self.permutation.null)
        if self._null_stability is not None and not self._selects_variables:
            object.__setattr__(self, "_null_stability", None)  # it would only keep X alive

    @cached_property
    def _outcome(self) -> NestedOutcome:
        return NestedOutcome(self.arrays)

    # Scores

    @property
    def score(self) -> float:
        """The held-out metric: the median of `scores`."""
        return float(self._outcome.score)

    @property
    def scores(self) -> Floats:
        """The held-out metric of each repeat."""
        return self._outcome.repeat_scores

    @property
    def _repeat_range(self) -> tuple[float, float]:
        """The 2.5% and 97.5% quantiles of the finite `scores`."""
        low, high = pd.Series(self.scores[np.isfinite(self.scores)]).quantile([0.025, 0.975])
        return low, high

    @property
    def baseline(self) -> float:
        """The score with no components; the chance level for class and correlation metrics."""
        return float(self._outcome.baseline)

    @property
    def n_components(self) -> int:
        """The count chosen most often, the lowest on ties."""
        counts, times = np.unique(self._candidates[self._chosen, 1], return_counts=True)
        return int(counts[times.argmax()])

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return Uncertainty(self._held_out, self._has_alike_neighbours)

    def interval(self, metric: str | None = None, level: float = 0.95) -> tuple[float, float]:
        """An approximate, conservative interval for the final model's score on new samples.

        It comes from a jackknife of the held-out predictions over the groups, or without any over
        the samples, and refits nothing. It is no test, and may hold the baseline when the
        permutation p-value is small.

        Parameters
        ----------
        metric : str, optional
            A column of `metrics`. By default the metric of `score`.
        level : float
            The coverage was measured at 0.95.

        Returns
        -------
        (low, high)

        Raises
        ------
        ValueError
            With the reason, for a metric or design whose coverage has not been measured.
        """
        name = self._uncertainty.read_metric(metric)
        try:
            return self._uncertainty.interval(name, check_level(level))[:2]
        except NoIntervalError as error:
            raise ValueError(error.as_message(f"interval for {name}")) from None

    @property
    def _default_interval(self) -> tuple[float, float] | None:
        return self._uncertainty.interval_or_none(self.metric)

    # Folds

    @cached_property
    def _outer(self) -> Rows:
        return np.flatnonzero(self._outcome.splits.inner < 0)

    @cached_property
    def _chosen(self) -> Array:
        chosen = self._outcome.chosen
        return chosen if len(chosen) else np.zeros(len(self._outer), dtype=np.int32)

    @property
    def _refitted(self) -> int:
        """The final model's candidate, or without one the candidate chosen most often."""
        if self.final_selection is not None:
            return self.final_selection.choice.index
        return int(np.bincount(self._chosen).argmax())

    def _was_fitted(self) -> Array:
        fitted = super()._was_fitted()
        fitted[self._outer] = False
        fitted[self._outer, self._chosen] = True
        return fitted

    def _locate(self, splits: Rows) -> dict[str, Any]:
        """The table columns that identify splits. `inner` is -1 for an outer split."""
        all_splits = self._outcome.splits
        return {
            "repeat": all_splits.repeat[splits].astype(np.int64),
            "fold": self._fold_numbers[all_splits.outer[splits]],
            "inner": all_splits.inner[splits].astype(np.int64),
        }

    @cached_table
    def folds(self) -> pd.DataFrame:
        """One row per outer fold: its sizes, the candidate it chose, and its held-out score."""
        position, choice = self._locate(self._outer), self._describe(self._chosen)
        size: dict[str, Any] = {"n_variables": choice["n_variables"]} if self.settings.sizes else {}
        return pd.DataFrame(
            {
                "repeat": position["repeat"],
                "fold": position["fold"],
                "n_train": self._outcome.n_train[self._outer],
                "n_test": self._outcome.n_test[self._outer],
                "model": choice["model"],
                "n_components": choice["n_components"],
                **size,
                "effective_components": self._outcome.effective[self._outer, self._chosen].astype(
                    np.int64
                ),
                "params": choice["params"],
                "score": self._outcome.fold_scores[self._outer, self._chosen],
            }
            | ({"recipe": choice["recipe"]} if "recipe" in choice else {})
        )

    @property
    def _ranking(self) -> Ranking:
        final = self.final_selection
        outcome = self._outcome if final is None else final._outcome
        # pandas passes over a loop without a score, and gives NaN quietly if none has one.
        scores, errors = (
            pd.DataFrame(values.reshape(-1, len(self._candidates))).mean().to_numpy()
            for values in (outcome.aggregated(self.settings.aggregate), outcome.se)
        )
        chosen = None if final is None else final.choice.index
        return rank_recipes(self.settings, scores, errors, chosen, self._chosen)

    def _inner_spans(self) -> list[slice]:
        ends = [*self._outer[1:], len(self._outcome.n_test)]
        return [slice(start + 1, end) for start, end in zip(self._outer, ends, strict=True)]

    @cached_property
    def inner(self) -> tuple[CVResult, ...]:
        """Each outer fold's inner loop, with splits in original rows. Empty if there was none."""
        if self.settings.inner is None:
            return ()
        settings = replace(self.settings, outer=self.settings.inner, inner=None, repeats=1)
        return tuple(
            CVResult(settings, inner_selection(self.arrays, fold, span), grid=self.grid)
            for fold, span in enumerate(self._inner_spans())
        )

    @cached_property
    def selection_informative(self) -> Array:
        """For each outer fold, whether its choice depended on the data.

        It did not with one candidate, if no inner score was finite, or if the outer training set
        or all the inner ones gave no model, as with a single class.
        """
        if len(self.settings.candidates) == 1:
            return read_only(np.zeros(len(self._outer), dtype=bool))
        has_model = ~np.isin(self._outcome.status, NO_MODEL)
        inner_has = np.array([has_model[span].any() for span in self._inner_spans()])
        is_scored = np.isfinite(self._outcome.aggregated(self.settings.aggregate)).any(axis=1)
        return read_only(has_model[self._outer, self._chosen] & inner_has & is_scored)

    # Predictions

    @cached_property
    def _held_out(self) -> HeldOutPredictions:
        return HeldOutPredictions(self.settings, self._outcome, self._outer)

    def _per_sample(self, array: Array) -> Array:
        return masked(array, self._held_out.n_tested == 0)

    @cached_property
    def y_pred(self) -> Array | None:
        """Held-out predictions in the form of y; None for a reconstruction.

        They are averaged or voted over the times a row was tested, and masked where it never was.
        The mean score breaks tied votes.
        """
        if self.classes is not None:
            return self._per_sample(self.classes[self._outcome.voted])
        y = self.settings.y
        if y is None:
            return None
        return self._per_sample(self._held_out.average(self._outcome.values).reshape(y.shape))

    @cached_property
    def y_score(self) -> Array | None:
        """Mean held-out class scores, of shape (n, classes); None but for classifiers.

        They are the predicted 0/1 columns, or a calibrated or FPCA model's probabilities.
        """
        if self.classes is None:
            return None
        return self._per_sample(self._held_out.average(self._outcome.scores))

    def _held_out_values(self) -> tuple[Rows, Floats]:
        """The row of each held-out prediction, and its predicted responses or curve error."""
        return self._outcome.rows, self._outcome.values

    def _mean_offsets(self) -> Array | None:
        """The (n, classes) offsets that AUROC subtracts from `y_score`."""
        offsets = self._held_out.offsets()
        return None if offsets is None else self._held_out.average(offsets)

    @cached_property
    def curve_errors(self) -> Array | None:
        """For `FPCA`, each curve's mean held-out error, of shape (n,); else None."""
        if self.settings.task != "reconstruction":
            return None
        return self._per_sample(self._held_out.average(self._outcome.values)[:, 0])

    @property
    def votes(self) -> Array | None:
        """How often each sample was given each class, of shape (n, classes); else None."""
        return None if self.classes is None else self._held_out.votes

    @cached_table
    def predictions(self) -> pd.DataFrame:
        """One row per held-out prediction, and per `response` if there are several.

        `sample` is the row's number. `name` and `group` are there if the data had them.
        """
        settings, held_out = self.settings, self._held_out
        rows, values = held_out.rows, self._outcome.values
        columns: dict[str, Any] = {
            "repeat": held_out.repeats.astype(np.int64).repeat(held_out.sizes),
            "fold": self._fold_numbers.repeat(held_out.sizes),
            "sample": rows,
        }
        if settings.sample_names is not None:
            columns["name"] = settings.sample_names[rows]
        if settings.groups is not None and settings.group_names is not None:
            columns["group"] = settings.group_names[settings.groups[rows]]
        if settings.classes is not None and settings.labels is not None:
            columns["y_true"] = settings.classes[settings.labels[rows]]
            columns["y_pred"] = settings.classes[self._outcome.labels]
            titles = column_titles(settings.classes)
            for title, scores in zip(titles, self._outcome.scores.T, strict=True):
                columns[f"score_{title}"] = scores
        elif settings.y is None:
            columns["error"] = values[:, 0]
        else:
            if values.shape[1] > 1:
                columns = {name: column.repeat(values.shape[1]) for name, column in columns.items()}
                columns["response"] = np.tile(response_index(settings), len(rows))
            columns |= {"y_true": settings.y[rows].ravel(), "y_pred": values.ravel()}
        return pd.DataFrame(columns)

    # Metrics

    @cached_table
    def metrics(self) -> pd.DataFrame:
        """One row per repeat, and one column per metric that suits the task."""
        return self._held_out.by_repeat()

    @cached_table
    def metrics_summary(self) -> pd.DataFrame:
        """One row per metric: its `median`, `low` and `high` over repeats, and that of `y_pred`.

        `low` and `high` are the 2.5% and 97.5% quantiles of the repeats. They show the effect of
        splitting, and are not a confidence interval. `ci_low` and `ci_high` are the 95%
        `interval`, or NaN if there is none.
        """
        metrics = self.metrics.replace([np.inf, -np.inf], np.nan)
        summary = metrics.quantile([0.5, 0.025, 0.975]).T.set_axis(
            ["median", "low", "high"], axis=1
        )
        summary["y_pred"] = pd.Series(self._held_out.combined(), dtype=float)
        ends = [self._uncertainty.interval_or_none(name) for name in summary.index]
        summary[["ci_low", "ci_high"]] = [pair or (np.nan, np.nan) for pair in ends]
        return summary.rename_axis("metric")

    @cached_table
    def metrics_by_response(self) -> pd.DataFrame:
        """One row per response, or per class against the rest: medians over the repeats."""
        return self._held_out.by_response()

    @property
    def confusion(self) -> pd.DataFrame | None:
        """Samples by observed class (rows) and by class in `y_pred`; None but for classifiers."""
        classes, labels = self.classes, self.settings.labels
        if classes is None or labels is None:
            return None
        scored = self._held_out.is_scored
        return pd.DataFrame(
            cross_count(labels[scored], self._outcome.voted[scored], (len(classes), len(classes))),
            index=pd.Index(classes, name="observed"),
            columns=pd.Index(classes, name="predicted"),
        )

    def outliers(self) -> pd.DataFrame:
        """The samples that were predicted badly when held out, or that have an unusual X.

        A flag invites a look at the sample; it does not prove that the sample is wrong.

        Returns
        -------
        DataFrame
            One row per sample. For a classifier, which needs several repeats: `n_tested`;
            `n_flagged`, the times it was misclassified; `rate` (0 if never tested);
            `mistaken_for`, the commonest wrong label (None if there is none); and `tied_with`, a
            tuple of any later classes that were as common.

            For a regression: `residual`, observed less `y_pred`; `standardised`, the residual over
            a robust standard deviation; the final model's `t2` and `q`, or NaN if it has none; and
            `flagged`, if `standardised` is beyond 3, or `t2` or `q` beyond its 99% limit. Several
            responses get the first two columns each, and a limit above 3.
        """
        if self.settings.task == "reconstruction":
            raise ValueError(
                "outliers() needs a model that predicts a response. For FPCA, see curve_errors."
            )
        if self.classes is None:
            return unusual_samples(self._held_out, self.model).set_axis(self._sample_index())
        return misclassified(self._held_out).set_axis(self._sample_index())

    # New samples

    def predict(
        self, X_new: Any, level: float | None = 0.95, *, groups: Any = None, covariates: Any = None
    ) -> pd.DataFrame:
        """Predict new samples with `model`, and say how far each prediction can be trusted.

        Parameters
        ----------
        X_new : array-like
            Raw samples, in any form that `model` takes.
        level : float or None
            The share of new observations that `low` and `high` should hold, and of ordinary samples
            that should not be `outside`. None leaves out the interval, and keeps 0.95 for the rest.
        groups : array-like of shape (rows,), optional
            The subject of each row, for a multilevel model. It predicts a response as the deviation
            from the subject's mean. Other models ignore it.
        covariates : array-like, optional
            Needed if an FPCA regression was fitted with them.

        Returns
        -------
        DataFrame
            One row per sample, with the index of `X_new`, and `prediction`. A regression adds `low`
            and `high`, from the held-out residuals; several responses get these three each, as in
            `prediction_<name>`. A classifier adds `score_<class>`, as in `y_score`. A linear PLS
            model adds `t2`, `q` and `outside`. The interval does not hold for a sample outside.
            Its ends are NaN, with a warning, if the training samples do not seem independent.

        Raises
        ------
        ValueError
            If there are too few held-out samples or groups for the level: 0.95 needs 19.
        """
        if self.settings.task == "reconstruction":
            raise ValueError("FPCA predicts no response. Use result.model.transform(X_new).")
        if self.model is None:
            raise ValueError(
                "This result has no final model, since it was run with refit=False or saved with "
                "partial=True. Run nested_cv with refit=True."
            )
        return predict_table(
            self.settings, self.model, self._uncertainty, X_new, level, groups, covariates
        )

    # Interpretation

    def importance(self) -> pd.DataFrame:
        """Each variable's VIP, coefficient and selectivity ratio over the outer training sets.

        The first call refits the final model's candidate on each of them, so a large X must not
        have changed since. Without a final model, it is the candidate chosen most often.

        Returns
        -------
        DataFrame
            Indexed by the variables that reach the model. `vip`, `coefficient`,
            `coefficient_scaled` (per standard deviation) and `selectivity_ratio` are means over the
            training sets, each with its standard deviation as `..._sd`. A variable that a step
            drops counts as 0, and `n_folds` counts the sets that kept it. Training sets overlap,
            so the spread understates the uncertainty.

            `frequency` is the share of the training sets whose model uses the variable: the steps
            kept it, and a sparse model selected it. A multiblock model adds each one's `block`.

            A classifier's coefficients are those of its 0/1 columns, and of two classes the
            positive one's. With several responses or more classes, all but `vip` have a column for
            each, numbered if their names collide.

            If the steps make other variables in each training set, as unstable principal
            components are, the values are those of one fit to all rows, `n_folds` is 0, and
            `frequency` is NaN.
        """
        return self._resolve_importance().table(self.settings)

    def held_out_scores(self) -> pd.DataFrame:
        """Each sample's component scores from the outer training sets that left it out.

        The first call refits each outer fold's own choice, so a large X must not have changed
        since. The folds' components are aligned with the final model's, and scaled to a standard
        deviation of 1 in their training rows.

        Returns
        -------
        DataFrame
            One row per sample, averaged over its tests, and NaN if it had none. The columns are
            `component_1`, `component_2`, ... up to the final model's count, but at least two if
            the model allows. OPLS adds `orthogonal_1`.
        """
        return self._resolve_held_out_scores().table(self._sample_index())

    @property
    def stability(self) -> float | None:
        """How alike the selections behind `importance()` are, by the index of Nogueira et al.

        It is 1 if every outer training set selects the same variables. Training sets overlap, so
        chance gives more than 0: compare it with `stability_null`.

        It is None if no candidate selects variables. It is NaN if the final model's candidate
        keeps them all, or if there are not two selections to compare.
        """
        if not self._selects_variables:
            return np.nan if self.settings.sizes else None
        return self._resolve_importance().stability

    @property
    def stability_null(self) -> float | None:
        """The mean of `stability` over 20 shuffles of the response; None or NaN as `stability` is.

        The first use refits the same candidate on the same training sets for each shuffle. The
        shuffles follow the permutation test's scheme, or without a test the default for the design.
        """
        return self._resolve_null_stability().index if self.settings.sizes else None

    @property
    def _selects_variables(self) -> bool:
        if not self.settings.sizes:
            return False
        position = self._candidates[self._refitted, 0]
        return size_of(self.settings.configurations[position]) != "all"

    def _folds_with_model(self) -> Iterator[OuterFold]:
        has_model = ~np.isin(self._outcome.status[self._outer, self._chosen], NO_MODEL)
        positions, splits = self._candidates[self._chosen, 0].tolist(), self.splits
        for fold in np.flatnonzero(has_model).tolist():
            yield OuterFold(*splits[fold], positions[fold])
