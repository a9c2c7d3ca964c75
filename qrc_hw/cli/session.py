"""One experiment, run from the command line: load it, run it, print its result and save it."""

from pathlib import Path
from typing import Any

from qrc_hw import progress
from qrc_hw.cli.options import Given
from qrc_hw.cli.output import note, print_json, print_report
from qrc_hw.cli.request import changes_of, within_typed_budget
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.preparation import load
from qrc_hw.workflow.result import Result
from qrc_hw.workflow.result_folder import ResultFolder, check_record, result_files
from qrc_hw.workflow.runner import run_prepared


class Session:
    """An experiment, with what was typed and the folder for its result.

    Args:
        out: the folder for results; None if nothing is to be written.
        file: the experiment file that was named, if any.

    Attributes:
        fixed: the dotted keys of the settings that were typed.
    """

    def __init__(
        self, experiment: Experiment, given: Given, out: Path | None, file: Path | None = None
    ) -> None:
        self.experiment, self._given, self._file = experiment, given, file
        inputs = [file] if file else []
        self.folder = ResultFolder(out, experiment, bool(given.get("force")), inputs, note)
        self.fixed = list(changes_of(experiment, given))
        self.digests: dict[str, str] = {}

    def perform(self) -> None:
        """Run the experiment, or its sweep, and report it."""
        if self.experiment.sweep:
            self.finish(self._swept())
            return
        if files := self.experiment.task.files():  # before any large file is read
            self.folder.reserve(files)
        experiment, data = self.load(says_notes=self.experiment.uses("reservoir"))
        task = experiment.task.prepare(experiment, data)
        task.reserve(self.folder)
        with progress.shown(note):
            task = within_typed_budget(task, self._given, self.fixed, is_new=self._file is None)
            result = run_prepared(task, wait=bool(self._given.get("wait")), fixed=self.fixed)
        self.finish(result)

    def load(self, says_notes: bool = True) -> tuple[Experiment, Any]:
        """The experiment and its data. Says what was read, and checks it against any record.

        Args:
            says_notes: whether to list the faults of a device that was named.
        """
        experiment, data = load(self.experiment, self.fixed)
        if data is not None:
            note(data.source)
        is_named = self._given.get("device") and experiment.run_folder is None
        if says_notes and is_named and experiment.uses("device") and experiment.loaded_device:
            for remark in experiment.loaded_device.notes:
                note(f"{experiment.device}: {remark}")
        if self._file or self.folder:
            self.digests = experiment.digests(data)
        if self._file and experiment.run_folder is None:
            check_record(self._file, experiment, self.digests)
        return experiment, data

    def finish(self, result: Result) -> None:
        """Print the result and, if there is a folder, write it with its experiment file."""
        if self._given.get("json"):
            print_json(result.document())
        else:
            print_report(result.report())
        if self.folder:
            result.add_to(self.folder)
            self.folder.finish(self.digests, result.experiment)

    def _swept(self) -> Result:
        from qrc_hw.workflow.sweep import Sweep

        folder, files = self.folder, result_files("sweep")
        with progress.shown(note):
            sweep = Sweep(self.experiment, folder.path)
        if (data := sweep.runs[0].data) is not None:
            note(data.source)
        self.digests = sweep.digests()
        if self._file:
            check_record(self._file, self.experiment, self.digests)
        # Going on with the same sweep needs no --force, even if it has finished.
        folder.keeps_results = folder.holds_same_experiment(self.digests) and not folder.force
        folder.reserve(files)
        if folder.path and not any((folder.path / file).exists() for file in files):
            folder.finish(self.digests)  # now, so that a sweep that is cut short can go on from it
        with progress.shown(note):
            return sweep.run()
