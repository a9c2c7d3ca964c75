"""The scores of finished runs, kept so that a sweep or a search can resume."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qrc_hw.settings.base import Settings, to_table
from qrc_hw.settings.types import Finite
from qrc_hw.storage.documents import digest, package_versions
from qrc_hw.storage.formats import SCORES
from qrc_hw.workflow.experiment import Experiment

Scores = dict[str, float]


class _ScoresFile(Settings):
    scores: dict[str, Finite]


class SavedScores:
    """Files in the subfolder `runs` of this folder; for None, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self._versions = folder, package_versions()

    def name(self, run: Experiment, inputs: Any) -> str:
        """A digest of its settings and the package versions.

        Args:
            inputs: stands for the data and the device, which count by their contents.
        """
        settings = to_table(replace(run, device=None))
        used = {key: value for key, value in settings.items() if key != "data" and run.uses(key)}
        return digest(used, inputs, self._versions)[:20]

    def get(self, name: str) -> Scores:
        """Empty if that run has not finished."""
        if self.folder is None or not (file := self.folder / "runs" / f"{name}.json").exists():
            return {}
        return SCORES.read(file, _ScoresFile, "Delete it, and it is computed again.").scores

    def count(self) -> int:
        """How many runs have finished, of any settings."""
        return len(list(self.folder.glob("runs/*.json"))) if self.folder else 0

    def save(self, name: str, scores: Scores) -> None:
        if self.folder is not None:
            file = self.folder / "runs" / f"{name}.json"
            SCORES.write(file, _ScoresFile(scores))
