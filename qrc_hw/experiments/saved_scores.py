"""The scores of finished runs, kept so that a sweep or a search can resume."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qrc_hw.experiments.experiment import Experiment
from qrc_hw.formats import StoredScores
from qrc_hw.settings import to_plain
from qrc_hw.storage import digest, intact, package_versions, read_document, write_document

FORMAT, VERSION = "qrc-hw scores", 1

Scores = dict[str, float]


class SavedScores:
    """Files in the subfolder `runs` of this folder; for None, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self._versions = folder, package_versions()

    def name(self, run: Experiment, inputs: Any) -> str:
        """A digest of its settings and the package versions.

        Args:
            inputs: stands for the data and the device, which count by their contents.
        """
        settings = to_plain(replace(run, device=None))
        used = {key: value for key, value in settings.items() if key != "data" and run.uses(key)}
        return digest(used, inputs, self._versions)[:20]

    def get(self, name: str) -> Scores:
        """Empty if that run has not finished."""
        if self.folder is None or not (file := self.folder / "runs" / f"{name}.json").exists():
            return {}
        with intact(file, "Delete it, and it is computed again."):
            return read_document(file, FORMAT, {VERSION: StoredScores})[0]["scores"]

    def count(self) -> int:
        """How many runs have finished, of any settings."""
        return len(list(self.folder.glob("runs/*.json"))) if self.folder else 0

    def save(self, name: str, scores: Scores) -> None:
        if self.folder is not None:
            file = self.folder / "runs" / f"{name}.json"
            write_document(file, FORMAT, VERSION, {"scores": scores})
