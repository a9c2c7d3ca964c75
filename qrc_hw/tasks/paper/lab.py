"""The folder that keeps finished trials, and the accuracies that they give."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qrc_hw.learning.evaluation.splits import random_splits
from qrc_hw.learning.readouts import ridge_classifier
from qrc_hw.settings.base import to_table
from qrc_hw.studies.horizons import HorizonScan
from qrc_hw.tasks.paper.trials import SHOTS, Ensemble, Trial, load_signals
from qrc_hw.workflow.saved_runs import SavedArrays

_READOUTS: dict[str, BaseEstimator] = {
    "paper": ridge_classifier("paper"),
    "paper, standardised": make_pipeline(StandardScaler(), ridge_classifier("paper")),
    "paper, no intercept": ridge_classifier("paper").set_params(fit_intercept=False),
    "cv": ridge_classifier("cv"),
}


class Lab:
    """Runs trials, and saves each one's features under a hash of its settings."""

    def __init__(self, folder: Path | None) -> None:
        self._saved = SavedArrays(folder)

    def missing(self, ensembles: Iterable[Ensemble]) -> list[Trial]:
        """The trials to run, low seeds first, so that a run that is cut short has comparisons."""
        trials = dict.fromkeys(trial for one in ensembles for trial in one.trials())
        unsaved = [trial for trial in trials if self._name(trial) not in self._saved]
        return sorted(unsaved, key=lambda trial: trial.signals.seed)

    def run(self, trials: list[Trial]) -> None:
        """Run these trials, and save each as soon as it is done."""
        self._saved.complete(_arrays_of, {self._name(each): (each,) for each in trials}, "trial")

    def scans(
        self, ensemble: Ensemble, readout: str = "paper", shots: int | None = None
    ) -> list[HorizonScan]:
        """The saved features of each seed. With shots, they are at the shortest horizon only."""
        scans = []
        for trial in ensemble.trials():
            saved = self._saved[self._name(trial)]
            features, labels = saved["features"][trial.rows(shots)], saved["labels"]
            splits = random_splits(labels, trial.signals.seed)
            scans.append(HorizonScan(features, labels, splits, _READOUTS[readout]))
        return scans

    def _name(self, trial: Trial) -> str:
        return self._saved.name(SHOTS, to_table(trial))


def _arrays_of(trial: Trial) -> dict[str, np.ndarray]:
    return {"features": trial.features(), "labels": load_signals(trial.signals).required_labels()}


def curves(
    lab: Lab, ensemble: Ensemble, readout: str = "paper", shots: int | None = None
) -> np.ndarray:
    """Test accuracies, (n_seeds, n_horizons, n_splits)."""
    return _curves(lab, ensemble, readout, shots)  # so that defaults share their cache entry


def best(lab: Lab, ensemble: Ensemble, readout: str = "paper") -> np.ndarray:
    """Each seed's accuracy at the horizon that tests best, as the paper chooses it."""
    return curves(lab, ensemble, readout).mean(axis=2).max(axis=1)


def earliest(lab: Lab, ensemble: Ensemble, shots: int | None = None) -> np.ndarray:
    """Each seed's accuracy at the shortest horizon, with the readout for noisy features."""
    return curves(lab, ensemble, "cv", shots)[:, 0].mean(axis=1)


@cache
def fair(lab: Lab, ensemble: Ensemble, readout: str) -> np.ndarray:
    """Each seed's accuracy, with the horizon chosen on training data."""
    return np.array([scan.chosen_on_training().mean() for scan in lab.scans(ensemble, readout)])


@cache
def _curves(lab: Lab, ensemble: Ensemble, readout: str, shots: int | None) -> np.ndarray:
    return np.array([scan.accuracies() for scan in lab.scans(ensemble, readout, shots)])
