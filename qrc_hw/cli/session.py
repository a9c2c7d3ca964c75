"""One experiment, run from the command line: where its result goes, and who reports it."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from qrc_hw import progress
from qrc_hw.cli.options import Given
from qrc_hw.cli.output import note, print_json
from qrc_hw.cli.request import budgeted, changes_of
from qrc_hw.devices.cost import BY_FORMULA, Pricing
from qrc_hw.errors import InputError
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.results import ResultFolder, check_record


class Session:
    """What a task's report works with.

    Args:
        out: the folder for results; None if nothing is to be written.
        file: the experiment file that was named, if any.

    Attributes:
        keeps_results: whether results that exist stay as they are, instead of being refused.
    """

    def __init__(
        self, experiment: Experiment, given: Given, out: Path | None, file: Path | None = None
    ) -> None:
        self.experiment, self._given, self._file = experiment, given, file
        inputs = [file] if file else []
        self.folder = ResultFolder(out, experiment, bool(given.get("force")), inputs, note)
        self.keeps_results = False
        self._fitted: Experiment | None = None  # which the experiment file then holds
        self._digests: dict[str, str] | None = None

    def perform(self) -> None:
        """Run the experiment and report it. Each kind of task has a module of its own for that."""
        name = "sweep" if self.experiment.sweep else self.experiment.task.kind
        import_module(f"qrc_hw.cli.reports.{name}").report(self)
        self.finish()

    def reserve(self, files: list[str]) -> None:
        """Raise InputError unless these results can be written."""
        self.folder.reserve(files, files if self.keeps_results else ())

    def load(self, says_notes: bool = True) -> Experiment:
        """The experiment with its data in memory. Says what was read, and checks it if recorded.

        Args:
            says_notes: whether to list the faults of a device that was named.
        """
        experiment = self.experiment
        if experiment.run_folder is not None:
            from qrc_hw.workflow.stored_run import with_stored_data

            experiment = with_stored_data(experiment)
        elif experiment.uses("data"):
            from qrc_hw.workflow.sites import with_enough_sites

            typed = changes_of(experiment, self._given)
            experiment = with_enough_sites(experiment.with_data(), typed)
        if experiment.uses("data"):
            note(experiment.load_data().source)
        self.experiment = experiment
        is_named = self._given.get("device") and experiment.run_folder is None
        if says_notes and is_named and experiment.uses("device") and experiment.loaded_device:
            for remark in experiment.loaded_device.notes:
                note(f"{experiment.device}: {remark}")
        if experiment.run_folder is None:
            self.check_inputs(experiment.digests)
        return experiment

    def fit_to_budget(self, pricing: Pricing = BY_FORMULA) -> None:
        """Give the experiment what its QPU budget buys, if it has one. Call `load` first."""
        self.experiment = self._fitted = budgeted(self.experiment, self._given, pricing)

    def check_inputs(self, digests: Callable[[], dict[str, str]]) -> None:
        """Note the digests of the inputs, and compare them with those that the file recorded."""
        if self._file or self.folder:
            self._digests = digests()
        if self._file and self._digests is not None:
            check_record(self._file, self.experiment, self._digests)

    def run(self) -> Any:
        """The result of a task that an engine runs, or that a device has run. Call `load` first."""
        from qrc_hw.workflow.running import run

        with progress.shown():
            return run(self.experiment, wait=bool(self._given.get("wait")))

    def show(self, summary: Any, print_text: Callable[[], None]) -> None:
        """Print the summary as JSON if that was asked for, and otherwise the text."""
        if self._given.get("json"):
            print_json(summary)
        else:
            print_text()

    def required_folder(self) -> Path:
        """For a task whose product is its files."""
        if self.folder.path is None:
            raise InputError("this experiment writes files, so it needs --out DIR")
        return self.folder.path

    def finish(self) -> None:
        """Write the results that were added, with experiment.toml, if there is a folder."""
        if self.folder:
            self.folder.finish(self._digests or self.experiment.digests(), self._fitted)
