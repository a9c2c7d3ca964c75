"""Result folders: a task's files, and the experiment file that repeats them."""

import io
import json
import re
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qrc_hw.errors import InputError
from qrc_hw.learning.saved_model import model_file
from qrc_hw.settings.base import SettingsTable, paths_in, to_table
from qrc_hw.storage import whole_folders
from qrc_hw.storage.documents import digest, naming, package_versions
from qrc_hw.storage.overwriting import check_replaceable, is_input, unused_names
from qrc_hw.workflow.experiment_file import ExperimentFile, Record, read_toml, toml_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qrc_hw.workflow.experiment import Experiment

EXPERIMENT_FILE = "experiment.toml"


class ResultFolder:
    """The folder for a result, which gets a task's files all at once or not at all.

    A task reserves its files first, so that a refusal costs no work. It then adds them, and
    `finish` writes them together with the experiment file that lists them. A result that loses one
    of its files to the new one goes whole.

    Args:
        path: None if nothing is to be written.
        experiment: the one that gives the results. Its inputs are never replaced.
        force: whether earlier results may be replaced.
        inputs: further files that are never replaced.
        announce: is told of each file that is written, kept or removed.
        is_repeatable: whether the experiment gives these results; if not, it is not written.

    Attributes:
        keeps_results: whether results that exist stay as they are, instead of being refused.
    """

    def __init__(
        self,
        path: Path | None,
        experiment: "Experiment",
        force: bool = False,
        inputs: Sequence[Path] = (),
        announce: Callable[[str], None] = lambda message: None,
        is_repeatable: bool = True,
    ) -> None:
        if path is None and force:
            raise InputError("`force` replaces files in the folder of `out`, but none is given")
        self.path, self.force, self._announce = path, force, announce
        self.keeps_results = False
        self._inputs = [*experiment.input_files(), *inputs]
        self._settings = experiment.settings_in(path) if path and is_repeatable else {}
        self._reserved: list[str] = []
        self._keep: Collection[str] = ()
        self._added: dict[str, bytes] = {}
        self._shared: set[str] = set()
        self._written_ahead: list[str] = []  # an experiment file, before its results

    def __bool__(self) -> bool:
        return self.path is not None

    def required_path(self) -> Path:
        """The folder, for a task whose product is its files. Raises InputError if there is none."""
        if self.path is None:
            raise InputError("this experiment writes files, so it needs `out=DIR`")
        return self.path

    def holds_same_experiment(self, digests: dict[str, str]) -> bool:
        """Whether it has an experiment file with these very settings, inputs and versions."""
        ours = (digest(self._settings), digests, package_versions())
        records = (file.record for file in self._experiment_files().values() if file.record)
        return any((r.settings, r.digests, r.versions) == ours for r in records)

    def reserve(self, files: Iterable[str], keep: Collection[str] = ()) -> None:
        """Raise InputError unless these files can be written.

        Args:
            files: they include EXPERIMENT_FILE if the task writes that itself.
            keep: those of them that stay as they are, if they exist.
        """
        self._reserved = list(files)
        if self.path is None:
            return
        if self.path.is_dir():
            with whole_folders.locked(self.path):  # which tidies up after a crash
                pass
        keep = self._reserved if self.keeps_results else keep
        self._keep = {name for name in keep if (self.path / name).is_file()}
        self._check_replaceable()
        with naming(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()

    def add(self, name: str, contents: Any) -> None:
        """Take one of the reserved files, which `finish` writes.

        Args:
            contents: bytes, or else what suits the name: plain data for .json, a data frame for
                .csv, and a figure for .png and .pdf.
        """
        assert name in self._reserved, f"{name} was not reserved"
        self._added[name] = contents if isinstance(contents, bytes) else _written(name, contents)

    def add_shared(self, name: str, data: bytes) -> None:
        """Take a file that other results here may show too, and that the task may replace."""
        self._added[name] = data
        self._shared.add(name)

    def finish(self, digests: dict[str, str], experiment: "Experiment | None" = None) -> None:
        """Write what was added, and the experiment file with these digests of its inputs.

        Where the folder holds other results with their own, ours is experiment_2.toml, and so on.
        If a file has appeared during the work, it stays, and all of ours get such a number.

        Args:
            experiment: the one to write, if it is the task's product.
        """
        assert self.path is not None
        settings = experiment.settings_in(self.path) if experiment else self._settings
        with whole_folders.locked(self.path):
            try:
                self._check_replaceable()
            except InputError:
                files, removed = self._beside_others(settings, digests), self._written_ahead
            else:
                files, removed = self._in_place_of_others(settings, digests)
            whole_folders.replace_together(self.path, files, removed)
        if not self._added:
            self._written_ahead = list(files)
        for verb, names in (("removed", removed), ("wrote", files)):
            for name in names:
                self._announce(f"{verb} {self.path / name}")
        for name in sorted(self._added.keys() & self._keep - files.keys()):
            self._announce(f"kept {self.path / name}")

    @property
    def _results(self) -> list[str]:
        """The reserved files, except any that the finished result turns out not to have."""
        had = {*self._added, *self._keep} if self._added else self._reserved
        return [name for name in self._reserved if name != EXPERIMENT_FILE and name in had]

    def _check_replaceable(self) -> None:
        assert self.path is not None
        for name in self._reserved:
            if name not in self._keep:
                check_replaceable(self.path / name, self._inputs, self.force)
        for name, file in self._outdated().items():
            if file.record and file.record.settings != digest(self._settings):
                check_replaceable(self.path / name, self._inputs, self.force)
        path, there = self.path / EXPERIMENT_FILE, self._experiment_files().get(EXPERIMENT_FILE)
        is_wanted = EXPERIMENT_FILE in self._reserved and EXPERIMENT_FILE not in self._keep
        if is_wanted and path.exists() and not (there and there.record):
            raise InputError(
                f"{path} was written or edited by hand, and is never replaced; move it, or choose "
                "another `out`"
            )

    def _in_place_of_others(
        self, settings: SettingsTable, digests: dict[str, str]
    ) -> tuple[dict[str, bytes], list[str]]:
        """The files to write, and those of the earlier results that are to go."""
        assert self.path is not None
        kept = set(self._keep) - self._shared
        files = {name: data for name, data in self._added.items() if name not in kept}
        earlier, outdated = self._experiment_files(), self._outdated()
        # An experiment file of these settings may have been written ahead of its results.
        ours = [
            name
            for name, file in earlier.items()
            if file.record
            and file.record.settings == digest(settings)
            and set(file.results) <= set(self._results)
        ]
        taken = [*(name for name, file in outdated.items() if file.record), *ours]
        if EXPERIMENT_FILE in self._reserved:
            taken.insert(0, EXPERIMENT_FILE)
        target = taken[0] if taken else unused_names(self.path, [EXPERIMENT_FILE])[EXPERIMENT_FILE]
        is_unchanged = bool(taken) and not files and set(self._results) <= set(self._keep)
        if settings and not (is_unchanged or is_input(self.path / target, self._inputs)):
            files[target] = recorded_text(settings, digests, self._results).encode()
        if not self.force:
            return files, []

        going = {*taken, *(name for file in outdated.values() for name in file.results)}
        staying = {*self._reserved, target} if settings else set(self._reserved)
        for name, file in earlier.items():
            if name not in outdated:
                staying.update(file.results)
        # By the folder's own listing, so that a name in a file cannot lead out of it.
        paths = (path for path in sorted(self.path.iterdir()) if path.name in going - staying)
        return files, [p.name for p in paths if p.is_file() and not is_input(p, self._inputs)]

    def _beside_others(self, settings: SettingsTable, digests: dict[str, str]) -> dict[str, bytes]:
        """The files to write, under names that are all free."""
        assert self.path is not None
        free = unused_names(self.path, [*self._results, *self._shared, EXPERIMENT_FILE])
        record = recorded_text(settings, digests, [free[name] for name in self._results])
        files = self._added | ({EXPERIMENT_FILE: record.encode()} if settings else {})
        return {free[name]: data for name, data in files.items()}

    def _outdated(self) -> dict[str, ExperimentFile]:
        """The experiment files of the results that lose a file, or their model, to ours."""
        assert self.path is not None
        replaced = {n for n in self._reserved if n not in self._keep and (self.path / n).exists()}
        return {
            name: file
            for name, file in self._experiment_files().items()
            if replaced & {name, *file.results, _model_beside(file, self.path)}
        }

    def _experiment_files(self) -> dict[str, ExperimentFile]:
        """Those here that have the names that a result gives them."""
        found = {}
        for path in sorted(self.path.glob("experiment*.toml")) if self.path else []:
            if re.fullmatch(r"experiment(_\d+)?", path.stem):
                with suppress(InputError):
                    found[path.name] = read_toml(path)
        return found


def _model_beside(file: ExperimentFile, folder: Path) -> str | None:
    """The name of the model that a result has predicted with, if both are in this folder."""
    if file.record is None or "model" not in file.record.digests:
        return None
    model = model_file(folder / file.settings["task"]["model"])
    return model.name if model.parent.resolve() == folder.resolve() else None


def recorded_text(settings: SettingsTable, digests: dict[str, str], results: list[str]) -> str:
    """An experiment file with its record."""
    record = Record(
        settings=digest(settings), results=results, digests=digests, versions=package_versions()
    )
    return toml_text(settings, record)


def check_record(path: Path, experiment: "Experiment", digests: dict[str, str]) -> None:
    """Compare what a result's file recorded with what is here now.

    Args:
        experiment: as it is about to run. An input whose settings have been changed is left out.
        digests: of its inputs.

    Raises:
        InputError: if a file's contents have changed, so that the result would not be repeated.
    """
    record = read_toml(path).record
    if record is None:
        return
    installed = package_versions()
    if others := [f"{k} {v}" for k, v in record.versions.items() if installed.get(k, v) != v]:
        message = f"{path} was run with {', '.join(others)}, so the numbers may differ"
        warnings.warn(message, stacklevel=1)
    before, now = _input_settings(experiment.load(path)), _input_settings(experiment)
    for name, found in digests.items():
        if before[name] != now[name] or record.digests.get(name, found) == found:
            continue
        message = f"the {name} is no longer what {path} was run on"
        if paths_in(now[name]):
            raise InputError(
                f"{message}. To run on it as it is now, delete the line `{name} = …` under "
                "[record.digests]"
            )
        warnings.warn(f"{message}: this installation has or computes another", stacklevel=1)


def _input_settings(experiment: "Experiment") -> dict[str, Any]:
    """For each input, the settings that decide its digest."""
    table = to_table(experiment)
    seed = table["seed"] if experiment.data.is_built_in else None
    run = [table["task"]["kind"], table["sweep"], table["run_folder"]]
    return {
        "data": [table["data"], seed, *run],
        "device": [table["device"], *run],
        "model": [table["task"].get("model")],
    }


def result_files(stem: str, suffixes: Iterable[str] = ("json", "csv", "png", "pdf")) -> list[str]:
    """The usual files of a result: its summary, its table, and its figure in two forms."""
    return [f"{stem}.{suffix}" for suffix in suffixes]


def _written(name: str, contents: Any) -> bytes:
    suffix = name.rpartition(".")[2]
    if suffix == "json":
        return json.dumps(contents, indent=2).encode() + b"\n"
    if suffix == "csv":
        return contents.map(as_spreadsheet_text).to_csv(index=False).encode()
    return picture(contents, suffix)


def picture(figure: "Figure", suffix: str) -> bytes:
    """The contents of a figure's file."""
    figure.savefig(written := io.BytesIO(), format=suffix)
    figure.set_layout_engine("none")  # its next file keeps this layout, which is slow to find
    return written.getvalue()


def safe_name(name: str) -> str:
    """A name from a user's file, made safe to write into a result's folder."""
    return re.sub(r"[^\w-]+", "_", name)


def as_spreadsheet_text(cell: object) -> object:
    """Text that a spreadsheet would run, or turn into a number or date, gets an apostrophe."""
    if not isinstance(cell, str) or re.fullmatch(r"0|-?[1-9]\d{0,14}", cell):
        return cell
    return f"'{cell}" if re.match(r"[\s=+\-@']|[\d.,:/%eE+\- ]*\d[\d.,:/%eE+\- ]*$", cell) else cell
