"""What every task gives: scores, tables, a figure and perhaps a model."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import pandas as pd

from qrc_hw.devices.cost import JOB_SECONDS
from qrc_hw.devices.noise import LOST_CONTRAST
from qrc_hw.workflow.result_folder import ResultFolder, result_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qrc_hw.workflow.experiment import Experiment

Cost = dict[str, Any]  # what a device runs, as the JSON has it


class Rows(NamedTuple):
    """A table in a report, whose cells are printed as they are.

    Attributes:
        headings: one for each column.
        rows: the cells of each row.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """A data frame with four digits for each number, and without its empty columns.

        Args:
            frame: the table to show.
        """

        def shown(value: object) -> object:
            if not isinstance(value, float):
                return value
            return "" if math.isnan(value) else f"{value:.4g}"

        filled = frame.dropna(axis="columns", how="all")
        headings = [str(name).replace("_", " ") for name in filled.columns]
        return cls(headings, [list(map(shown, row)) for row in filled.itertuples(index=False)])


Report = Iterable[str | Rows]


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(ABC):
    """The result of a task, a sweep or a search.

    Attributes:
        experiment: the one that was run, with whatever a QPU budget has chosen for it.
        cost: the circuits, tiles and QPU time of a device or its rehearsal; otherwise empty.
        left_out: for each reference engine that could not run the model, the reason.
        digests: a SHA-256 of each of the experiment's inputs. None if no experiment file could
            repeat the result, since its data or its engine was given in Python.
    """

    experiment: "Experiment" = field(default=None, repr=False)  # type: ignore[assignment]
    cost: Cost = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    digests: dict[str, str] | None = None

    @abstractmethod
    def summary(self) -> Any:
        """The result as the command prints it with --json."""

    @abstractmethod
    def report(self) -> Report:
        """The lines and tables that the command prints."""

    def scores(self) -> dict[str, Any]:
        """Its row in a sweep's table, with the main score first."""
        return {}

    def frame(self) -> pd.DataFrame | None:
        """Its main table, if it has one."""
        return None

    def figure(self) -> "Figure | None":
        """Its figure, if it has one."""
        return None

    def document(self) -> Any:
        """Its JSON: the summary, and the references that were left out."""
        summary = self.summary()
        has_room = self.left_out and isinstance(summary, dict)
        return summary | {"left_out": dict(self.left_out)} if has_room else summary

    def files(self) -> dict[str, Any]:
        """The contents of each of its files, by name, as `ResultFolder.add` takes them."""
        stem, figure = self.file_stem, self.figure()
        parts = zip(
            result_files(stem), [self.document(), self.frame(), figure, figure], strict=True
        )
        return {name: contents for name, contents in parts if contents is not None}

    @property
    def file_stem(self) -> str:
        """The name of its files, without their suffixes."""
        return self.experiment.task.file_stem

    def add_to(self, folder: ResultFolder) -> None:
        """Hand its files to a folder that has reserved them.

        Args:
            folder: the one that is to write them.
        """
        for name, contents in self.files().items():
            folder.add(name, contents)

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write its files all at once, as a command does.

        They include experiment.toml, unless the data or the engine was given in Python.

        Args:
            folder: where to write them. It is made if it is missing.
            force: whether an earlier result there may be replaced.

        Raises:
            InputError: if one of its files exists already, or is an input.
        """
        files, is_repeatable = self.files(), self.digests is not None
        target = ResultFolder(Path(folder), self.experiment, force, is_repeatable=is_repeatable)
        target.reserve(files)
        for name, contents in files.items():
            target.add(name, contents)
        target.finish(self.digests or {})


@dataclass(frozen=True, eq=False)
class TableResult(Result):
    """A result that is one table, and what follows from it.

    Attributes:
        table: all its rows, as the CSV has them.
        main_scores: its row in a sweep's table, with the main score first.
        findings: the further entries of its summary; by default the main scores.
        lines: the findings in words.
        shown: the rows to print, if those are not the whole table.
        draw: gives its figure.
    """

    table: pd.DataFrame
    main_scores: Mapping[str, float]
    findings: Mapping[str, Any] | None = None
    lines: Sequence[str] = ()
    shown: pd.DataFrame | None = None
    draw: "Callable[[], Figure] | None" = None

    def summary(self) -> dict[str, Any]:
        findings = self.main_scores if self.findings is None else self.findings
        return {**findings, "rows": records(self._shown)}

    def report(self) -> Report:
        return [Rows.of(self._shown), *self.lines]

    def scores(self) -> dict[str, float]:
        return dict(self.main_scores)

    def frame(self) -> pd.DataFrame:
        return self.table

    def figure(self) -> "Figure | None":
        return self.draw() if self.draw else None

    @property
    def _shown(self) -> pd.DataFrame:
        return self.table if self.shown is None else self.shown


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """A data frame's rows for JSON, with null for what is missing."""
    return json.loads(frame.to_json(orient="records", double_precision=15))


def qpu_score(cost: Cost) -> dict[str, float]:
    """The part of a cost that a sweep's table shows."""
    return {"qpu_seconds": cost["qpu_seconds"]} if "qpu_seconds" in cost else {}


def cost_lines(cost: Cost) -> Iterator[str]:
    """What a device would run, in words. An engine that runs no circuits has none."""
    if not cost:
        return
    shots = f"{cost['shots']:,} shots each" if cost["shots"] else "no sampling"
    folded = f" ({cost['folded_gates']:,} folded)" if "folded_gates" in cost else ""
    if folded and cost["shots"]:
        shots = f"{cost['shots']:,} shots among the {cost['parts']} circuits of a reading"
    bases = f" in {cost['bases']} bases" if cost["bases"] > 1 else ""
    yield (
        f"{cost['circuits']:,} circuits{bases}, {cost['compiler']}: up to "
        f"{cost['two_qubit_gates']:,} two-qubit gates per tile{folded}, {shots}"
    )
    if "propagated" in cost:
        yield (
            "No state vector holds these circuits. Their means come from Pauli propagation, whose "
            "error is in the error bars, and any shot noise is modelled."
        )
    if "rewind" in cost:
        error = cost["rewind_error"]
        left = "is not known" if error is None else f"is {error:.1g} of an observable's range"
        yield (
            f"Each reading restarts from {cost['rewind']} input values back. On random or constant "
            f"input, the error that this leaves {left}."
        )
    if "no_device" in cost:
        yield f"This cannot be submitted: {cost['no_device']}."
    if "device" in cost:
        line = f"{cost['device']}: {cost['tiles']} tile(s) on {cost['qubits']} qubits"
        if "jobs" in cost:
            line += f"; about {cost['qpu_seconds']:,.0f} s of QPU time in {cost['jobs']:,} job(s)"
        if is_corrected := cost.get("estimated_from", "formula") != "formula":
            line += f", as corrected by the {cost['estimated_from']}"
        yield line
        if cost["noise"]:
            yield f"Noise: {cost['noise']}. Not rehearsed: {', '.join(cost['not_rehearsed'])}."
        if "no_rehearsal" in cost:
            yield f"No rehearsal will say what to expect: {cost['no_rehearsal']}"
        if (longest := cost.get("longest_job_seconds", 0)) > JOB_SECONDS and not is_corrected:
            yield (
                f"With so many shots, a job of one reading takes {longest:,.0f} s, all of which is "
                "lost if it fails. Fewer shots give jobs of a minute."
            )
        if cost["contrast"] < LOST_CONTRAST:
            yield (
                "Under this noise the circuits are too deep for any signal to survive: "
                f"{cost['contrast']:.1%} of the contrast is left. Use fewer steps, fewer sites or "
                "compressed circuits."
            )
