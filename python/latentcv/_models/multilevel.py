"""Base classes of the models that can centre each subject's rows on their own mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from sklearn.utils.metaestimators import available_if

from .. import _core
from .._data.alignment import Alignment
from .._data.dataset import Dataset
from .._data.subjects import centre_within, read_subjects, with_centred_response
from .._support.backends import resolve_backend
from .._support.checks import check_flag, thread_count
from .._support.exceptions import BackendError
from .._support.types import Array, Floats
from .calibration import has_probabilities
from .distances import Distances
from .fitted import Fitted, check_observed
from .pls_base import PLSFamily, PLSFamilyRegressor
from .pls_classifier import PLSFamilyClassifier


class Multilevel(PLSFamily):
    multilevel: bool = False  # the default for a subclass whose `__init__` leaves it out

    # Before scikit-learn 1.8, a scorer reads this and not `get_metadata_routing`.
    __metadata_request__score = {"groups": False}  # noqa: RUF012

    def _is_multilevel(self) -> bool:
        return check_flag("multilevel", self.multilevel)

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        if self._is_multilevel() and resolve_backend(self.backend) == "metal":
            raise BackendError(
                "The metal back end cannot run multilevel=True. Its GPUs have only single "
                "precision, and rows are centred within subjects in double. Use backend='cpu'."
            )
        return super()._core_model(counts, classes)

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n, variables)
        y : array-like
            Class labels of shape (n,), or responses of shape (n,) or (n, responses).
        sample_weight : array-like of shape (n,) or callable, optional
            Weight 2 equals a repeated row, and 0 a deleted one. Positive weights that average
            under 1 are scaled to average 1. A function gets (rows, y). A subject's mean is
            unweighted, but leaves out an array's zeros.
        groups : array-like of shape (n,), optional
            The subject of each row. Needed with ``multilevel=True``. A classifier with
            ``decision="calibrated"`` keeps each whole in its folds. Otherwise they are refused.
        """
        self._check_groups(groups)
        return self._fit(X, y, sample_weight=sample_weight, groups=groups)

    def _fit_record(self, data: Dataset, threads: int) -> Fitted:
        if not self._is_multilevel():
            return super()._fit_record(data, threads)
        assert data.X.table is not None and data.groups is not None
        self._check_shape(data.X.shape)
        with data.X.naming_cells():
            table = centre_within(data.X.table, data.groups, data.given_weights, threads)
        within = replace(with_centred_response(data), X=replace(data.X, table=table))
        return replace(super()._fit_record(within, threads), multilevel=True)

    def _within_subjects(self, X: Any, groups: Any) -> Any:
        """New rows less their subjects' means, if the fit was multilevel; else X itself."""
        if not self._fitted.multilevel:
            return X
        table = self._new_table(X)
        subjects = read_subjects(Alignment(X, len(table)), groups)
        try:
            return centre_within(table, subjects, threads=thread_count())
        except _core.CellError as error:
            raise self._cell_error(X, error) from None

    def predict(self, X: Any, n_components: int | None = None, *, groups: Any = None) -> Array:
        """Predict responses or class labels.

        Parameters
        ----------
        X : array-like
            New samples, with the variables of the training data in the same order.
        n_components : int, optional
            Use only the first components. This equals a fit with that count.
        groups : array-like of shape (rows,), optional
            The subject of each row. A multilevel model needs two or more rows of each, and predicts
            a response as its deviation from the subject's mean. Other models ignore it.

        Returns
        -------
        ndarray of shape (rows,), or (rows, responses) if y was a table
        """
        return self._predictions(
            self._within_subjects(X, groups), self._resolve_count(n_components)
        )

    def predict_path(self, X: Any, *, groups: Any = None) -> Array:
        """`predict` for 1, 2, ..., `n_components` components, stacked along a new first axis."""
        return super().predict_path(self._within_subjects(X, groups))

    def transform(self, X: Any, *, groups: Any = None) -> Floats:
        """Scores of new samples, of shape (rows, `n_components_`). `groups` is as in `predict`."""
        return self._scores(self._within_subjects(X, groups))

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Floats:
        """Fit the model, with the options of `fit`, and give the scores of the same samples."""
        self.fit(X, y, **options)
        return self._scores(self._within_subjects(X, options.get("groups")))

    def distances(
        self, X: Any = None, *, confidence: float = 0.95, groups: Any = None
    ) -> Distances:
        """How unusual samples are within the model (Hotelling's T2) and outside it (Q).

        Parameters
        ----------
        X : array-like, optional
            New samples. By default the training samples, which have a tighter limit on T2.
        confidence : float
            The share of ordinary samples that should fall under both limits.
        groups : array-like of shape (rows,), optional
            The subjects of new samples, as in `predict`.
        """
        table = None if X is None else self._within_subjects(X, groups)
        return super().distances(table, confidence=confidence)

    def _score_within(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> float:
        fitted = self._fitted
        if not fitted.multilevel:
            return self._score(X, y, sample_weight)
        table = self._within_subjects(X, groups)
        check_observed(fitted, X, len(table), y, sample_weight)
        rows = Alignment(X, len(table))
        if fitted.classes is None:
            y = centre_within(rows.numbers("y", y), read_subjects(rows, groups))
        else:
            rows.labels("y", y)
            rows.labels("groups", groups)
        return self._score(table, y, sample_weight)


class MultilevelRegressor(PLSFamilyRegressor, Multilevel):
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> float:
        """R2 of the predictions for these samples; the mean over responses.

        A multilevel model is scored on the deviations of y from each subject's mean.
        """
        return self._score_within(X, y, sample_weight, groups)


class MultilevelClassifier(PLSFamilyClassifier, Multilevel):
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> float:
        """The share of these samples that get the right class. `groups` is as in `predict`."""
        return self._score_within(X, y, sample_weight, groups)

    def decision_function(
        self, X: Any, n_components: int | None = None, *, groups: Any = None
    ) -> Floats:
        """Class scores, or if calibrated logits; the largest wins. `groups` is as in `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            With two classes, shape (rows,): the second class's score minus the first's.
        """
        return super().decision_function(self._within_subjects(X, groups), n_components)

    @available_if(has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(
        self, X: Any, n_components: int | None = None, *, groups: Any = None
    ) -> Floats:
        """The probability of each of `classes_`, of shape (rows, classes).

        Only ``decision="calibrated"`` has them. They hold at the class shares of the training rows.
        `groups` is as in `predict`.
        """
        return self._probabilities(self._within_subjects(X, groups), n_components)
