"""The one cached loop, with which a sweep, a search and the paper's trials resume."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from joblib import parallel_config

from qrc_hw import progress
from qrc_hw.parallel import parallel_map
from qrc_hw.settings.base import Settings, to_table
from qrc_hw.settings.types import Finite
from qrc_hw.storage.arrays import read_arrays, write_arrays
from qrc_hw.storage.documents import digest, intact, package_versions
from qrc_hw.storage.formats import SCORES
from qrc_hw.workflow.experiment import Experiment

Value = TypeVar("Value")
Scores = dict[str, float]
_DAMAGED = "Delete it, and it is computed again."


class SavedRuns(ABC, Generic[Value]):
    """What finished runs gave, each in a file that is named for all that decides it.

    Args:
        folder: None keeps the values in memory.
    """

    suffix: ClassVar[str]

    def __init__(self, folder: Path | None) -> None:
        self.folder, self._versions = folder, package_versions()
        self._in_memory: dict[str, Value] = {}

    def name(self, *parts: Any) -> str:
        """A digest of these plain values, and of the package versions."""
        return digest(*parts, self._versions)[:20]

    def __contains__(self, name: str) -> bool:
        return name in self._in_memory if self.folder is None else self._file(name).exists()

    def __getitem__(self, name: str) -> Value:
        return self._in_memory[name] if self.folder is None else self._read(self._file(name))

    def count(self) -> int:
        """How many runs have finished, of any settings."""
        if self.folder is None:
            return len(self._in_memory)
        return len(list(self.folder.glob(f"*{self.suffix}")))

    def complete(
        self, compute: Callable[..., Value], runs: Mapping[str, tuple[Any, ...]], what: str
    ) -> None:
        """Compute each run that has not finished, and save it at once.

        They run one by one, or side by side on a cluster.

        Args:
            runs: the arguments of `compute`, by the name of each run.
            what: the word for one run, in progress reports.
        """
        missing = {name: arguments for name, arguments in runs.items() if name not in self}
        jobs = [(compute, *arguments) for arguments in missing.values()]
        values = parallel_map(_on_one_worker, jobs, f"{what}s", threaded=False) if jobs else ()
        for done, (name, value) in enumerate(zip(missing, values, strict=True), 1):
            self._save(name, value)
            progress.announce(f"{what} {done:,} of {len(missing):,} done")

    def computed(self, name: str, compute: Callable[[], Value]) -> Value:
        """The value of one run, which is computed here and saved if it has not finished."""
        if name not in self:
            self._save(name, compute())
        return self[name]

    @abstractmethod
    def _read(self, file: Path) -> Value: ...

    @abstractmethod
    def _write(self, file: Path, value: Value) -> None: ...

    def _save(self, name: str, value: Value) -> None:
        if self.folder is None:
            self._in_memory[name] = value
        else:
            self._write(self._file(name), value)

    def _file(self, name: str) -> Path:
        assert self.folder is not None
        return self.folder / f"{name}{self.suffix}"


class _ScoresFile(Settings):
    scores: dict[str, Finite]


class SavedScores(SavedRuns[Scores]):
    """The scores of experiments, in the subfolder `runs` of a result's folder."""

    suffix = ".json"

    def __init__(self, result_folder: Path | None) -> None:
        super().__init__(result_folder and result_folder / "runs")

    def name_of(self, run: Experiment, inputs: Any) -> str:
        """The name of an experiment's scores. `inputs` stands for its data and device."""
        settings = to_table(replace(run, device=None))
        used = {key: value for key, value in settings.items() if key != "data" and run.uses(key)}
        return self.name(used, inputs)

    def _read(self, file: Path) -> Scores:
        return SCORES.read(file, _ScoresFile, _DAMAGED).scores

    def _write(self, file: Path, value: Scores) -> None:
        SCORES.write(file, _ScoresFile(value))


class SavedArrays(SavedRuns[dict[str, np.ndarray]]):
    """Named arrays, such as a trial's features."""

    suffix = ".npz"

    def _read(self, file: Path) -> dict[str, np.ndarray]:
        with intact(file, _DAMAGED):
            return read_arrays(file)

    def _write(self, file: Path, value: dict[str, np.ndarray]) -> None:
        write_arrays(file, value)


def _on_one_worker(compute: Callable[..., Value], *arguments: Any) -> Value:
    with parallel_config(backend="threading"):  # on a cluster, each run stays on its worker
        return compute(*arguments)
