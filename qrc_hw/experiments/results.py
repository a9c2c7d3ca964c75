"""Result folders: a task's files, and the experiment file that repeats them."""

import io
import json
import re
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qrc_hw.errors import InputError
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.experiments.toml_files import Table, read_toml, toml_text
from qrc_hw.formats import StoredRecord
from qrc_hw.overwriting import check_replaceable, is_input, unused_path
from qrc_hw.settings import paths_in, to_plain
from qrc_hw.storage import digest, package_versions, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

EXPERIMENT_FILE = "experiment.toml"


class ResultFolder:
    """The folder of --out. A task reserves its files first, so that a refusal costs no work.

    Args:
        path: None if nothing is to be written.
        experiment: the one that gives the results. Its inputs are never replaced.
        force: whether earlier results may be replaced.
        inputs: further files that are never replaced.
        announce: is told of each file that is written or kept.
    """

    def __init__(
        self,
        path: Path | None,
        experiment: Experiment,
        force: bool = False,
        inputs: Sequence[Path] = (),
        announce: Callable[[str], None] = lambda message: None,
    ) -> None:
        if path is None and force:
            raise InputError("--force replaces files in the folder of --out, but none is given")
        self.path, self.force, self._announce = path, force, announce
        self._inputs = [*experiment.input_files(), *inputs]
        self._settings = experiment.settings_in(path) if path else {}
        self._files: list[str] = []
        self._kept: set[str] = set()
        self._is_recorded = False
        self._earlier: Path | None = None  # the experiment file that ours takes the place of

    def __bool__(self) -> bool:
        return self.path is not None

    def holds_same_experiment(self, digests: dict[str, str]) -> bool:
        """Whether it has an experiment file with these very settings, inputs and versions."""
        ours = (digest(self._settings), digests, package_versions())
        return any((r.settings, r.digests, r.versions) == ours for r in self._records().values())

    def reserve(self, files: Iterable[str], keep: Collection[str] = ()) -> None:
        """Raise InputError unless these files can be written.

        Args:
            keep: those of them that stay as they are, if they exist.
        """
        self._files = list(files)
        if self.path is None:
            return
        self._kept = {name for name in keep if (self.path / name).is_file()}
        replaced = {name for name in self._files if (self.path / name).exists()} - self._kept
        for name in self._files:
            if name not in self._kept:
                check_replaceable(self.path / name, self._inputs, self.force)
        records = self._records()
        same = [
            file for file, record in records.items() if record.settings == digest(self._settings)
        ]
        outdated = [file for file, record in records.items() if replaced & set(record.results)]
        if outdated and outdated[0] not in same:
            check_replaceable(outdated[0], self._inputs, self.force)
        self._earlier = next(iter([*outdated, *same]), None)
        self.path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path).close()

    def save(
        self,
        name: str,
        summary: Any = None,
        table: "DataFrame | None" = None,
        figure: "Figure | None" = None,
    ) -> None:
        """Write a summary as JSON, a table as CSV, and a figure as PNG and PDF."""
        if summary is not None:
            self.write(f"{name}.json", json.dumps(summary, indent=2).encode() + b"\n")
        if table is not None:
            self.write(f"{name}.csv", table.map(as_spreadsheet_text).to_csv(index=False).encode())
        if figure is not None:
            for suffix in ("png", "pdf"):
                self.write(f"{name}.{suffix}", picture(figure, suffix))

    def write(self, name: str, data: bytes) -> None:
        """A file that has appeared during the work stays, and ours gets another name."""
        assert self.path is not None and name in self._files, f"{name} was not reserved"
        if name in self._kept:
            self._announce(f"kept {self.path / name}")
            return
        target = self.path / name if self.force else unused_path(self.path / name)
        write_atomically(target, data)
        self._announce(f"wrote {target}")

    def record(self, digests: dict[str, str]) -> None:
        """Write the experiment file, with the package versions and these digests of its inputs.

        Where the folder holds other results with their own, ours is experiment_2.toml, and so on.
        """
        assert self.path is not None
        is_unchanged = self._kept.issuperset(self._files)
        if self._earlier and (is_unchanged or is_input(self._earlier, self._inputs)):
            return
        if self._is_recorded:
            return
        self._is_recorded = True
        target = self._earlier or unused_path(self.path / EXPERIMENT_FILE)
        write_atomically(target, recorded_text(self._settings, digests, self._files).encode())
        self._announce(f"wrote {target}")

    def _records(self) -> dict[Path, StoredRecord]:
        """Of the experiment files here that a result wrote, and that nobody has edited."""
        found = {}
        for file in sorted(self.path.glob("experiment*.toml")) if self.path else []:
            try:
                record = read_toml(file).record
            except InputError:
                continue
            if record and re.fullmatch(r"experiment(_\d+)?", file.stem):
                found[file] = record
        return found


def recorded_text(settings: Table, digests: dict[str, str], results: list[str]) -> str:
    """An experiment file with its record."""
    record = StoredRecord(
        settings=digest(settings), results=results, digests=digests, versions=package_versions()
    )
    return toml_text(settings, record)


def check_record(path: Path, experiment: Experiment, digests: dict[str, str]) -> None:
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
    before, now = _input_settings(Experiment.load(path)), _input_settings(experiment)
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


def _input_settings(experiment: Experiment) -> dict[str, Any]:
    """For each input, the settings that decide its digest."""
    table = to_plain(experiment)
    seed = table["seed"] if experiment.data.is_built_in else None
    run = [table["task"]["kind"], table["sweep"], table["run_folder"]]
    return {
        "data": [table["data"], seed, *run],
        "device": [table["device"], *run],
        "model": [table["task"].get("model")],
    }


def result_files(
    name: str, summary: bool = False, table: bool = False, figure: bool = False
) -> list[str]:
    """The files that `ResultFolder.save` writes for these parts of a result."""
    wanted = {"json": summary, "csv": table, "png": figure, "pdf": figure}
    return [f"{name}.{suffix}" for suffix, is_wanted in wanted.items() if is_wanted]


def picture(figure: "Figure", suffix: str) -> bytes:
    """The contents of a figure's file."""
    figure.savefig(written := io.BytesIO(), format=suffix)
    return written.getvalue()


def file_stem(name: str) -> str:
    """A name from a user's file, made safe to write under --out."""
    return re.sub(r"[^\w-]+", "_", name)


def as_spreadsheet_text(cell: object) -> object:
    """Text that a spreadsheet would run, or turn into a number or date, gets an apostrophe."""
    if not isinstance(cell, str) or re.fullmatch(r"0|-?[1-9]\d{0,14}", cell):
        return cell
    return f"'{cell}" if re.match(r"[\s=+\-@']|[\d.,:/%eE+\- ]*\d[\d.,:/%eE+\- ]*$", cell) else cell
