"""The continuous protocol at many horizons from one run, and a reservoir's linear memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedKFold

from qrc_hw.errors import check_integer, checked_sweep
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.trace import Trace
from qrc_hw.learning.evaluation.splits import Split, split_accuracies
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.protocols.cuts import pool
from qrc_hw.learning.protocols.windows import Continuous
from qrc_hw.learning.readouts import ridge_classifier, ridge_regressor
from qrc_hw.learning.signals import signal_list
from qrc_hw.model.reservoir import Reservoir


def horizon_features(
    reservoir: Reservoir,
    signals: ArrayLike,
    horizons: Sequence[int],
    washout: int = 200,
    shots: Sequence[int] = (),
    seed: int = 0,
) -> np.ndarray:
    """Features of signals used as given, (len(horizons) + len(shots), n_signals, n_features).

    First the exact ones at each horizon, ascending; then those at the shortest horizon with each
    number of shots. Each observable gets binomial noise of its own, which serves reservoirs that
    no circuit runs, but leaves out the correlation between observables that share their shots.

    Args:
        reservoir: the model.
        signals: (n_signals, n_steps[, n_channels]), long enough for the washout and every horizon.
        horizons: the numbers of input values that are read.
        washout: how many input values are fed before those.
        shots: the numbers of shots for each reading.
        seed: of the shots.
    """
    horizons = checked_sweep("horizon", horizons, lambda horizon: Continuous(washout, horizon))
    listed, rng = signal_list(signals), np.random.default_rng(seed)
    feature_map = FeatureMap.fit(reservoir, Continuous(washout, horizons[-1]), None, listed)
    feature_map.check(listed)

    def pooled(trace: Trace) -> list[list[np.ndarray]]:
        rows = []
        for values in trace.values.reshape(len(trace.values), horizons[-1], -1):
            rows.append([pool(values[:steps], np.zeros((1, 1))) for steps in horizons])
            for count in shots:
                drawn = rng.binomial(count, values[: horizons[0]].clip(0, 1)) / count
                rows[-1].append(pool(drawn, drawn * (1 - drawn) / (count - 1)))
        return rows

    traces = ExactEngine().stream(reservoir, feature_map.feeds(listed), feature_map.observables)
    return np.concatenate([pooled(trace) for trace in traces]).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class HorizonScan:
    """Labelled features at several horizons.

    Attributes:
        features: (n_horizons, n_signals, n_features), as `horizon_features` gives them.
        labels: each signal's class.
        splits: pairs of the training signals' indices and the test signals'.
        readout: "paper", "cv", "signed" or a scikit-learn classifier.
    """

    features: np.ndarray
    labels: np.ndarray
    splits: list[Split]
    readout: str | BaseEstimator = "paper"

    def accuracies(self) -> np.ndarray:
        """The test accuracy at each horizon on each split, (n_horizons, n_splits)."""
        model = self._model()
        return np.array(
            [split_accuracies([x], self.labels, self.splits, model) for x in self.features]
        )

    def chosen_on_training(self) -> np.ndarray:
        """Each split's accuracy at the horizon that cross-validates best on its training part."""
        model, chosen = self._model(), []
        if len(self.features) == 1:
            return split_accuracies(list(self.features), self.labels, self.splits, model)
        for train, _ in self.splits:
            folds = list(StratifiedKFold(3).split(train, labels := self.labels[train]))
            scores = [
                split_accuracies([x[train]], labels, folds, model).mean() for x in self.features
            ]
            chosen.append(self.features[np.argmax(scores)])
        return split_accuracies(chosen, self.labels, self.splits, model)

    def _model(self) -> BaseEstimator:
        return ridge_classifier(self.readout) if isinstance(self.readout, str) else self.readout


def memory_capacity(
    reservoir: Reservoir, delays: int = 30, washout: int = 200, n_runs: int = 1000, seed: int = 0
) -> np.ndarray:
    """R² between uniform white input and its reconstruction, 0 … `delays` steps later.

    The samples are independent runs, read right after the washout, and 30% are held out. Along
    one long run, a dissipative chain reaches a steady state that ignores its input.

    Args:
        reservoir: the model.
        delays: the longest delay, in input values.
        washout: how many input values come before the one that is read; at least `delays`.
        n_runs: how many inputs are drawn; at least 20.
        seed: of the inputs.
    """
    check_integer("washout", washout, check_integer("delays", delays, 0))
    shape = check_integer("n_runs", n_runs, 20), washout + 1
    noise = np.random.default_rng(seed).uniform(-1, 1, shape)
    last_step = range(-reservoir.n_nodes, 0)
    states = ExactEngine().run(reservoir, noise, last_step).values.reshape(n_runs, -1)
    past, cut = noise[:, ::-1][:, : delays + 1], int(0.7 * n_runs)
    guessed = ridge_regressor().fit(states[:cut], past[:cut]).predict(states[cut:])
    pairs = zip(guessed.reshape(-1, delays + 1).T, past[cut:].T, strict=True)
    return np.array([np.corrcoef(a, b)[0, 1] ** 2 if a.std() else 0.0 for a, b in pairs])
