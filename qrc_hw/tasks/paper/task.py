"""The task reproduce: the paper's numbers beside ours."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from qrc_hw.execution.engines.base import Engine
from qrc_hw.settings.types import Listed
from qrc_hw.tasks.paper.sizes import DEFAULT, Sizes, report_stem
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Report, Result, Rows, records
from qrc_hw.workflow.result_folder import ResultFolder, result_files
from qrc_hw.workflow.task import (
    ENGINE_KEYS,
    LEARNING_KEYS,
    MODEL_KEYS,
    Evaluation,
    PreparedTask,
    Task,
)


class Reproduce(Task):
    """Recompute parts of the paper, and set each of its numbers beside ours.

    Attributes:
        parts: their names, such as "spectra"; by default all.
        sizes: the numbers of sites, signals and seeds, and the longest horizon.
    """

    parts: Listed[str] = ()
    sizes: Sizes = DEFAULT

    kind = "reproduce"
    ignores = MODEL_KEYS | LEARNING_KEYS | ENGINE_KEYS | {"sweep"}

    def files(self) -> list[str]:
        return []  # it may find its own there, and go on

    def prepare(self, experiment: Experiment, data: None) -> "PreparedReproduce":
        return PreparedReproduce(experiment, data)


@dataclass(frozen=True, eq=False)
class Reproduction(Result):
    """The paper's numbers beside ours.

    Attributes:
        table: a row for each finding.
        contents: the report and each part's figure, by the names of their files.
    """

    table: pd.DataFrame
    contents: dict[str, bytes]

    def summary(self) -> list[dict[str, Any]]:
        return records(self.table)

    def report(self) -> Report:
        yield Rows.of(self.table.drop(columns="claim"))

    def frame(self) -> pd.DataFrame:
        return self.table

    def files(self) -> dict[str, bytes]:
        return self.contents

    def add_to(self, folder: ResultFolder) -> None:
        """Hand its files to a folder, as shared ones: reports on different parts share figures."""
        for name, data in self.contents.items():
            folder.add_shared(name, data)


class PreparedReproduce(PreparedTask):
    """The task reproduce. Its trials are kept in the result's folder, so that it can resume."""

    _folder: Path | None = None
    _force = False

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        return {}

    def reserve(self, folder: ResultFolder) -> None:
        """Claim the report. A reproduction knows its own files, and refuses to replace others."""
        self._folder, self._force = folder.required_path(), folder.force
        files = result_files(report_stem(self._task.parts), ("md", "csv"))
        folder.reserve(files, keep=() if folder.force else files)

    def result(self, evaluated: Mapping[Any, Any]) -> Reproduction:
        from qrc_hw.tasks.paper.report import reproduced_files  # only here: it loads Matplotlib

        task = self._task
        return Reproduction(*reproduced_files(self._folder, task.parts, task.sizes, self._force))

    @property
    def _task(self) -> Reproduce:
        assert isinstance(self.experiment.task, Reproduce)
        return self.experiment.task
