"""Base class of the PLS classifiers, with their decision rules and class weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .. import _core
from .._data.dataset import Dataset
from .._support.checks import check_choice, check_real, show, show_some
from .._support.types import Array, Codes, Floats
from .pls_base import PLSFamily
from .supervised import Classifier

_DECISIONS: tuple[Literal["lda", "argmax"], ...] = ("lda", "argmax")


@dataclass(frozen=True)
class Decision:
    """A user's decision rule, in the form that the core calls."""

    function: Callable[[Floats], Any]

    def __call__(self, indicators: Floats) -> Codes:
        n_rows, n_classes = indicators.shape
        codes = np.asarray(self.function(indicators))
        is_index = codes.shape == (n_rows,) and codes.dtype.kind in "biu"
        if not is_index or ((codes < 0) | (codes >= n_classes)).any():
            raise ValueError(
                f"The decision function must return {n_rows} class indices from 0 to "
                f"{n_classes - 1}, but returned {show(codes)}."
            )
        return codes.astype(np.int32)


class PLSFamilyClassifier(Classifier, PLSFamily):
    decision: str | Callable[[Floats], Any]
    class_weight: str | Mapping[Any, float] | None

    def _default_metric(self) -> str:
        return "balanced_accuracy" if self.class_weight == "balanced" else "accuracy"

    def _core_model(self, counts: Sequence[int], classes: Array | None) -> "_core.Model":
        assert classes is not None
        model = super()._core_model(counts, classes)
        if callable(self.decision):
            model["decision"] = Decision(self.decision)
        else:
            model["decision"] = check_choice("decision", self.decision, _DECISIONS, "a function")
        if isinstance(self.class_weight, Mapping):
            model["class_weight"] = _class_weights(self.class_weight, classes.tolist())
        elif check_choice("class_weight", self.class_weight, (None, "balanced"), "a dict"):
            model["class_weight"] = "balanced"
        return model

    def _check_responses(self, data: Dataset) -> None:
        if isinstance(data.weights, np.ndarray):
            assert data.labels is not None
            if np.count_nonzero(np.bincount(data.labels, data.weights)) < 2:
                raise ValueError(
                    "sample_weight leaves only one class with a positive weight; "
                    "a classifier needs two."
                )


def _class_weights(given: Mapping[Any, float], classes: list[Any]) -> list[float]:
    unknown = [label for label in given if label not in classes]
    # Spare keys are harmless when every class has its own: a training set may lack a class.
    if unknown and any(label not in given for label in classes):
        raise ValueError(
            f"class_weight names {show_some(unknown)}, which y does not hold. "
            f"Its classes are {show_some(classes)}."
        )
    weights = [
        check_real(f"class_weight[{show(label)}]", given.get(label, 1.0), 0) for label in classes
    ]
    if np.count_nonzero(weights) < 2:
        raise ValueError(f"class_weight={show(given)} must leave two classes a positive weight.")
    return weights
