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
from qrc_hw.tasks.paper.findings import RULES
from qrc_hw.tasks.paper.lab import Lab
from qrc_hw.tasks.paper.parts import accuracy, choice, comparison, family, lead, spectral
from qrc_hw.tasks.paper.sizes import DEFAULT, Sizes, report_stem
from qrc_hw.workflow.result_folder import picture

PARTS = (
    lead.PARTS | spectral.PARTS | accuracy.PARTS | comparison.PARTS | choice.PARTS | family.PARTS
)
_SHORTER = "To shorten it, name some parts, or take fewer `seeds` and `dense_seeds`."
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

    Finished trials are kept in `folder/trials`, so an interrupted run resumes.

    Args:
        folder: where to write the files.
        parts: their names, such as "spectra"; by default all.
        sizes: the numbers of sites, signals and seeds, and the longest horizon.
        announce: is given each line of progress.
        force: whether other files of the same names may be replaced.

    Raises:
        InputError: unless `force` is set, if a file would be replaced that is not this very run's
            own, such as a report of other sizes, or one that has been edited.
    """
    folder = Path(folder)
    with progress.announcing(announce):
        table, files = reproduced_files(folder, parts, sizes, force)
    with whole_folders.locked(folder):
        whole_folders.replace_together(folder, files)
    announce(f"wrote {folder / list(files)[-1]}")
    return table


def reproduced_files(
    folder: Path | None, parts: Sequence[str], sizes: Sizes, force: bool
) -> tuple[pd.DataFrame, dict[str, bytes]]:
    """The rows of `reproduce`, and its files by their names, which may be written to the folder."""
    for name in parts:
        check_choice("the part", name, PARTS)
    chosen = {name: PARTS[name] for name in parts or PARTS}
    stem, own = report_stem(parts), _OwnFiles(folder, sizes, force) if folder else None
    if own:
        own.check([f"{stem}.md", f"{stem}.csv", *(f"{name}.png" for name in chosen)])
    lab = Lab(folder and folder / "trials")
    trials = lab.missing(ensemble for part in chosen.values() for ensemble in part.ensembles(sizes))
    seconds = sum(trial.estimated_seconds() + _SECONDS_PER_TRIAL for trial in trials)
    estimate = progress.in_words(seconds + _SECONDS_PER_PART * len(chosen))
    promise = " Interrupt at will; it resumes." if folder else ""
    progress.announce(f"{len(trials)} trial(s) to run: about {estimate}.{promise}")

    rows, files = [], {}
    with progress.job(None, _SHORTER):  # it has given its own estimate
        lab.run(trials)
        with progress.bar("parts", len(chosen)) as advance:
            for name, part in chosen.items():
                findings, figure = part.report(lab, sizes)
                files[f"{name}.png"] = picture(figure, "png")
                rows += [{"part": name, **asdict(finding)} for finding in findings]
                advance(1)
    table = pd.DataFrame(rows)
    files[f"{stem}.csv"] = table.to_csv(index=False).encode()
    files[f"{stem}.md"] = _page(table).encode()
    return table, own.claimed(files) if own else files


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


@dataclass(frozen=True)
class _OwnFiles:
    """The files of a reproduction, which it knows by a hash of their bytes and its sizes."""

    folder: Path
    sizes: Sizes
    force: bool

    def check(self, names: Sequence[str]) -> None:
        """Raise InputError if one of these files exists, and may not be replaced."""
        for name in names:
            check_replaceable(self.folder / name, (), self.may_replace(name))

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
