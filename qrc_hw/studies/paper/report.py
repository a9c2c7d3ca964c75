"""Runs parts, and writes them up."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from qrc_hw import progress
from qrc_hw.errors import check_choice
from qrc_hw.storage import whole_folders
from qrc_hw.storage.documents import write_atomically
from qrc_hw.storage.overwriting import check_replaceable, unused_names
from qrc_hw.studies.paper import (
    accuracy_parts,
    choice_parts,
    comparison_parts,
    family_parts,
    lead_parts,
    spectral_parts,
)
from qrc_hw.studies.paper.findings import RULES
from qrc_hw.studies.paper.lab import Lab
from qrc_hw.workflow.paper_sizes import DEFAULT, Sizes
from qrc_hw.workflow.results import picture

PARTS = (
    lead_parts.PARTS
    | spectral_parts.PARTS
    | accuracy_parts.PARTS
    | comparison_parts.PARTS
    | choice_parts.PARTS
    | family_parts.PARTS
)
_SHORTER = "To shorten it, name some parts, or take fewer --seeds and --dense-seeds."
_SECONDS_PER_PART = 15
_SECONDS_PER_TRIAL = 0.5  # to make its signals and to score its features


def reproduce(
    folder: str | Path,
    parts: Sequence[str] = (),
    sizes: Sizes = DEFAULT,
    announce: Callable[[str], None] = lambda message: None,
    force: bool = False,
) -> pd.DataFrame:
    """Write `report.md`, `report.csv` and a figure for each part, and return the rows.

    Finished trials are kept in `folder/trials`, so an interrupted run resumes. Without `parts`,
    all run.

    Raises:
        InputError: unless `force` is set, if a file would be replaced that is not this very run's
            own, such as a report of other sizes, or one that has been edited.
    """
    folder = Path(folder)
    table, files = reproduced_files(folder, parts, sizes, announce, force)
    with whole_folders.locked(folder):
        whole_folders.replace_together(folder, files)
    announce(f"wrote {folder / list(files)[-1]}")
    return table


def reproduced_files(
    folder: Path, parts: Sequence[str], sizes: Sizes, announce: Callable[[str], None], force: bool
) -> tuple[pd.DataFrame, dict[str, bytes]]:
    """The rows of `reproduce`, and its files by their names, which may be written to the folder."""
    for name in parts:
        check_choice("the part", name, PARTS)
    chosen = {name: PARTS[name] for name in parts or PARTS}
    stem, own = report_stem(parts), _OwnFiles(folder, sizes, force)
    for file in [f"{stem}.md", f"{stem}.csv", *(f"{name}.png" for name in chosen)]:
        check_replaceable(folder / file, (), own.may_replace(file))
    lab = Lab(folder / "trials")
    lab.folder.mkdir(parents=True, exist_ok=True)
    trials = lab.missing(ensemble for part in chosen.values() for ensemble in part.ensembles(sizes))
    seconds = sum(trial.estimated_seconds() + _SECONDS_PER_TRIAL for trial in trials)
    estimate = progress.in_words(seconds + _SECONDS_PER_PART * len(chosen))
    announce(f"{len(trials)} trial(s) to run: about {estimate}. Interrupt at will; it resumes.")

    rows, files = [], {}
    with progress.job(lambda: 0.0, _SHORTER):  # it has given its own estimate
        lab.run(trials)
        with progress.task("parts", len(chosen)) as advance:
            for name, part in chosen.items():
                findings, figure = part.report(lab, sizes)
                files[f"{name}.png"] = picture(figure, "png")
                rows += [{"part": name, **asdict(finding)} for finding in findings]
                advance(1)
    table = pd.DataFrame(rows)
    files[f"{stem}.csv"] = table.to_csv(index=False).encode()
    files[f"{stem}.md"] = _page(table).encode()
    return table, own.claimed(files)


def _page(table: pd.DataFrame) -> str:
    sections = ["# The paper's numbers beside ours", RULES]
    if len(claims := table[table.claim != ""]):
        sections += [
            "## Verdicts",
            _markdown(claims[["claim", "paper", "ours", "size", "verdict"]]),
        ]
    for name, rows in table.groupby("part", sort=False):
        own = rows.drop(columns=["part", "claim"])
        sections += [f"## {PARTS[name].title}", f"![{name}]({name}.png)", _markdown(own)]
    return "\n\n".join(sections) + "\n"


def _markdown(table: pd.DataFrame) -> str:
    lines = [table.columns, ["---"] * len(table.columns), *table.to_numpy()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def report_stem(parts: Sequence[str]) -> str:
    """The name of the report on these parts, without its suffix."""
    return "_".join(["report", *parts])


@dataclass(frozen=True)
class _OwnFiles:
    """Each file leaves a hash of its bytes and sizes, by which a resumed run knows its own."""

    folder: Path
    sizes: Sizes
    force: bool

    def may_replace(self, name: str) -> bool:
        path = self.folder / name
        return self.force or (path.is_file() and self._mark(path.read_bytes()).exists())

    def claimed(self, files: dict[str, bytes]) -> dict[str, bytes]:
        """The files, marked as its own. If another's has appeared, they all get a number."""
        for data in files.values():
            write_atomically(self._mark(data), b"")
        if all(self.may_replace(name) or not (self.folder / name).exists() for name in files):
            return files
        return {free: files[name] for name, free in unused_names(self.folder, files).items()}

    def _mark(self, data: bytes) -> Path:
        digest = hashlib.sha256(repr(self.sizes).encode() + data)
        return self.folder / ".written" / digest.hexdigest()[:20]
