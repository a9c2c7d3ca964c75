"""An experiment's accuracy, beside the exact engine's and the classical baselines'."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from qrc_hw.errors import InputError
from qrc_hw.learning.evaluation.baselines import baseline_classifier
from qrc_hw.learning.evaluation.intervals import Interval, share_interval
from qrc_hw.learning.evaluation.splits import accuracies_of
from qrc_hw.learning.readouts import require_classes, ridge_classifier
from qrc_hw.workflow.loaded import SignalSet
from qrc_hw.workflow.supervised import Scored, SupervisedProblem, SupervisedResult


class Classification(SupervisedResult):
    """The result of a classification. A method's score is its mean accuracy over the splits."""

    score_name = "accuracy"

    def interval(self, scored: Scored) -> Interval:
        """The 95% interval of an accuracy."""
        return share_interval(scored.score, self.problem.n_independent_tests)

    def accuracies(self, scored: Scored) -> np.ndarray:
        """A method's test accuracy on each split."""
        return accuracies_of(scored.predictions, self.problem.labels, self.problem.scored_splits)

    def own_summary(self) -> dict[str, Any]:
        return {
            "split_accuracies": {k: self.accuracies(run).tolist() for k, run in self.runs.items()},
            "n_classes": len(np.unique(self.problem.labels)),
        }


class ClassificationProblem(SupervisedProblem[Classification]):
    """Signals whose labels are classes."""

    result_type = Classification

    def readout(self) -> BaseEstimator:
        return ridge_classifier(self.experiment.readout)

    def baseline_readout(self, name: str) -> BaseEstimator:
        return baseline_classifier(name, self.experiment.readout)

    def score(self, predictions: Sequence[np.ndarray]) -> float:
        return float(accuracies_of(predictions, self.labels, self.scored_splits).mean())

    def targets(self) -> np.ndarray:
        return (self.labels[:, None] == np.unique(self.labels)).astype(float)

    def _checked_labels(self, data: SignalSet) -> np.ndarray:
        labels = data.required_labels()
        trained = labels[data.splits[0][0]] if len(data.splits) == 1 else labels
        if unseen := np.setdiff1d(labels, trained).tolist():
            raise InputError(
                f"the test set has the label {unseen[0]!r}, which no training signal has; the "
                f"training labels are {', '.join(map(repr, np.unique(trained)[:20].tolist()))}"
            )
        require_classes(labels)
        return labels

    def _strata(self) -> np.ndarray:
        return self.labels
