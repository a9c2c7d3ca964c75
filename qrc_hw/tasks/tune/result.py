"""What a search found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qrc_hw.learning.evaluation.baselines import DESCRIPTIONS
from qrc_hw.learning.evaluation.intervals import share_interval
from qrc_hw.settings.base import to_table
from qrc_hw.tasks.forecast.result import BASELINES
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Report, Result, Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = {
    "protocol": ("stride", "lengths", "n_windows"),
    "reservoir": ("hold", "kappa", "input_sites", "delta", "coupling", "field", "interaction"),
    "circuits": ("steps",),
    "task": ("remedy",),
}


@dataclass(frozen=True, eq=False)
class Tuning(Result):
    """What a search found.

    Attributes:
        experiment: the best one, to be scored on data that the search never saw.
        score: "accuracy" for a classification, and "nmse" for a forecast.
        table: a row for each run, with its settings, its `qpu_seconds`, and its score and `loss`
            as validated on the training data. Its `stage` is "rough", "rehearsal" for a finalist,
            or "budget" for the winner with fresh shots at several budgets.
        baselines: the score of each classical baseline on the same folds.
        n_signals: how many training signals, or steps of a series, were validated on.
        n_tests: how many independent tests those are worth.
        origin: the summary's entries on what was read, and on which search this was.
    """

    score: str
    table: pd.DataFrame
    baselines: dict[str, float]
    n_signals: int
    n_tests: float
    origin: Mapping[str, Any] = field(default_factory=dict)

    def curve(self) -> pd.DataFrame:
        """The winner's score against QPU seconds. Accuracies have 95% intervals: `low`, `high`.

        Those allow for the winner having been chosen among all the trials on the same signals.
        """
        rows = self.table[self.table.stage == "budget"].reset_index(drop=True)
        rows = rows.filter(["qpu_seconds", "max_qpu_seconds", "n_windows", "shots", self.score])
        if self.score != "accuracy":
            return rows
        n_tried = int((self.table.stage != "budget").sum())
        low, high = np.transpose([share_interval(a, self.n_tests, n_tried) for a in rows.accuracy])
        return rows.assign(low=low, high=high)

    def summary(self) -> dict[str, Any]:
        curve = self.curve().to_dict("records")
        best = curve[-1]
        return {
            "settings": shown_settings(self.experiment),
            f"validation_{self.score}": best[self.score],
            **({"validation_interval": [best["low"], best["high"]]} if "low" in best else {}),
            "baselines": self.baselines,
            "n_training_signals": self.n_signals,
            "qpu_seconds": best["qpu_seconds"],
            "max_qpu_seconds": best["max_qpu_seconds"],
            "compiler": repr(self.experiment.circuits),
            "noise": self.experiment.noise,
            "curve": curve,
            **self.origin,
        }

    @property
    def file_stem(self) -> str:
        return "tune"

    @property
    def baseline_names(self) -> Mapping[str, str]:
        """Each baseline in words, by its key in `baselines`."""
        return DESCRIPTIONS if self.score == "accuracy" else BASELINES

    def frame(self) -> pd.DataFrame:
        return self.table

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.tuning import draw_tuning

        return draw_tuning(self)

    def report(self) -> Report:
        summary, is_accuracy = self.summary(), self.score == "accuracy"
        yield ", ".join(f"{name} {value}" for name, value in summary["settings"].items())
        yield self._curve_rows(summary["curve"])
        rows = [[self.baseline_names[name], self._shown(s)] for name, s in self.baselines.items()]
        yield Rows(["baseline", "accuracy" if is_accuracy else "NMSE"], rows)
        allowed = "; the intervals allow for that" if is_accuracy else ""
        yield (
            f"These are validated under {summary['noise']} noise, on the training data that chose "
            f"the settings, so they are optimistic{allowed}."
        )

    def _curve_rows(self, curve: list[dict[str, Any]]) -> Rows:
        cells = {
            "QPU seconds": [f"{row['qpu_seconds']:,.0f}" for row in curve],
            "budget": [f"{row['max_qpu_seconds']:,}" for row in curve],
        }
        shots = [f"{row['shots']:,}" for row in curve]
        scores = [self._shown(row[self.score]) for row in curve]
        if self.score == "accuracy":
            cells |= {
                "windows": [f"{row['n_windows']:,}" for row in curve],
                "shots": shots,
                "accuracy": scores,
                "95% interval": [f"{100 * row['low']:.1f} to {row['high']:.1%}" for row in curve],
            }
        else:
            cells |= {"shots": shots, "NMSE": scores}
        return Rows(list(cells), list(zip(*cells.values(), strict=True)))

    def _shown(self, score: float) -> str:
        return f"{score:.1%}" if self.score == "accuracy" else f"{score:.3g}"


def shown_settings(experiment: Experiment) -> dict[str, Any]:
    """The settings that a search varies."""
    table = to_table(replace(experiment, device=None))
    parts = {part: names for part, names in _SHOWN.items() if experiment.uses(part)}
    found = {
        name: table[p][name] for p, names in parts.items() for name in names if name in table[p]
    }
    return found | {"shots": experiment.shots}
