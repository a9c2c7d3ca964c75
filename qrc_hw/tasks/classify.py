"""The task classify: an accuracy, beside the exact engine's and the classical baselines'."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.learning.evaluation.baselines import baseline_classifier
from qrc_hw.learning.evaluation.intervals import Interval, share_interval
from qrc_hw.learning.evaluation.splits import accuracies_of
from qrc_hw.learning.readouts import require_classes, ridge_classifier
from qrc_hw.tasks.compare.task import Compare
from qrc_hw.tasks.forecast.task import FREE_RUNNING, Forecast
from qrc_hw.tasks.supervised.result import Scored, SupervisedResult
from qrc_hw.tasks.supervised.task import PreparedSupervised, Supervised
from qrc_hw.workflow.data import LoadedDataset
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.presets import PRESET_CHANGES
from qrc_hw.workflow.result import Report, Rows
from qrc_hw.workflow.runner import run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Classify(Supervised):
    """Tell classes of signals apart, beside the exact engine and classical baselines.

    Attributes:
        n_splits: how many random 70/30 splits to score on, unless there is a test file.
    """

    kind = "classify"

    def prepare(self, experiment: Experiment, data: LoadedDataset) -> "PreparedClassify":
        return PreparedClassify(experiment, data)


class Classification(SupervisedResult):
    """The result of a classification. A method's score is its mean accuracy over the splits."""

    task: "PreparedClassify"
    score_name = "accuracy"

    def interval(self, scored: Scored) -> Interval:
        """The 95% interval of an accuracy."""
        return self.task.interval(scored.score)

    def accuracies(self, scored: Scored) -> np.ndarray:
        """A method's test accuracy on each split."""
        return accuracies_of(scored.predictions, self.task.labels, self.task.scored_splits)

    def score_report(self) -> Report:
        rows = []
        for method, scored in self.methods().items():
            low, high = self.interval(scored)
            rows.append([method, f"{scored.score:.1%}", f"{100 * low:.1f} to {high:.1%}"])
        yield Rows(["method", "accuracy", "95% interval"], rows)

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.classification import draw_classification

        return draw_classification(self)

    def own_summary(self) -> dict[str, Any]:
        return {
            "split_accuracies": {k: self.accuracies(run).tolist() for k, run in self.runs.items()},
            "n_classes": len(np.unique(self.task.labels)),
        }


class PreparedClassify(PreparedSupervised):
    """Signals whose labels are classes."""

    result_type = Classification

    def __init__(self, experiment: Experiment, data: LoadedDataset) -> None:
        super().__init__(experiment, data)
        self.n_accuracy_tests = self.n_independent_tests

    def readout(self) -> BaseEstimator:
        return ridge_classifier(self.experiment.readout)

    def baseline_readout(self, name: str) -> BaseEstimator:
        return baseline_classifier(name, self.experiment.readout)

    def score(self, predictions: Sequence[np.ndarray]) -> float:
        return float(accuracies_of(predictions, self.labels, self.scored_splits).mean())

    def interval(self, accuracy: float) -> Interval:
        """The 95% interval of an accuracy on its splits."""
        return share_interval(accuracy, self.n_independent_tests)

    def targets(self) -> np.ndarray:
        return (self.labels[:, None] == np.unique(self.labels)).astype(float)

    def _checked_labels(self, data: LoadedDataset) -> np.ndarray:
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


def classification_of(experiment: Experiment) -> PreparedClassify:
    """The classification of an experiment's signals, whatever its task."""
    data = experiment.load_data()
    if not isinstance(data, LoadedDataset):
        raise InputError(f"the task {experiment.task.kind} has no set of signals to classify")
    return PreparedClassify(experiment, data)


def classify(experiment: Experiment, engine: Engine | None = None) -> Classification:
    """Train and score a classifier on this engine, beside the exact one and classical baselines.

    It is `run` with the task "classify". A sample of an emulated run is checked against Aer.

    Args:
        experiment: the signals and the settings. Its own task is replaced.
        engine: in place of the experiment's own, which supplies what this one leaves unset.

    Raises:
        InputError: for signals without labels or too short for the protocol, or a model that the
            engine cannot run, or that no input can change.
        QrcError: if the emulator and Aer disagree.
    """
    return run(experiment.changed({"task.kind": Classify.kind}), engine)


PRESETS = {name: Experiment.preset(name) for name in PRESET_CHANGES}
PRESETS["faithful"] = Experiment.preset("faithful", Compare.kind)
PRESETS[FREE_RUNNING] = Experiment.preset(FREE_RUNNING, Forecast.kind)
