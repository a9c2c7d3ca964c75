"""Results go to standard output, and everything else to standard error."""

import io
import json
import math
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from qrc_hw.errors import InputError
from qrc_hw.overwriting import Source, check_replaceable, unused_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


def note(message: str) -> None:
    print(message, file=sys.stderr)


def file_stem(name: str) -> str:
    """A name from a user's file, made safe to write under --out."""
    return re.sub(r"[^\w-]+", "_", name)


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", str(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_frame(frame: "DataFrame") -> None:
    def shown(value: object) -> object:
        return (
            value if not isinstance(value, float) else "" if math.isnan(value) else f"{value:.4g}"
        )

    rows = frame.dropna(axis="columns", how="all")
    headings = [str(name).replace("_", " ") for name in rows.columns]
    print_table(headings, [list(map(shown, row)) for row in rows.itertuples(index=False)])


def records(frame: "DataFrame") -> list[dict[str, Any]]:
    """Rows for JSON, with null for what is missing."""
    return json.loads(frame.to_json(orient="records", double_precision=15))


def as_spreadsheet_text(cell: object) -> object:
    """Text that a spreadsheet would run, or turn into a number or date, gets an apostrophe."""
    if not isinstance(cell, str) or re.fullmatch(r"0|-?[1-9]\d{0,14}", cell):
        return cell
    return f"'{cell}" if re.match(r"[\s=+\-@']|[\d.,:/%eE+\- ]*\d[\d.,:/%eE+\- ]*$", cell) else cell


def result_files(
    name: str, summary: bool = False, table: bool = False, figure: bool = False
) -> list[str]:
    """The files that `OutputFolder.save` writes for these parts of a result."""
    wanted = {"json": summary, "csv": table, "png": figure, "pdf": figure}
    return [f"{name}.{suffix}" for suffix, is_wanted in wanted.items() if is_wanted]


class OutputFolder:
    """The folder of --out. It is checked at once, so that a refusal costs no finished work.

    Args:
        path: None if nothing is to be written.
        files: every file that the command will write.
        inputs: what the command reads, which is never replaced.
        force: whether earlier results may be replaced.
        keep: those of the files that stay as they are, if they exist.
    """

    def __init__(
        self,
        path: Path | None,
        files: Iterable[str],
        inputs: Sequence[Source],
        force: bool,
        keep: Collection[str] = (),
    ) -> None:
        self.path, self._files, self._force = path, list(files), force
        if path is None:
            if force:
                raise InputError("--force replaces files in the folder of --out, but none is given")
            return
        self._kept = {name for name in keep if (path / name).is_file()}
        for name in self._files:
            if name not in self._kept:
                check_replaceable(path / name, inputs, force)
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()

    def save(
        self,
        name: str,
        summary: Any = None,
        table: "DataFrame | None" = None,
        figure: "Figure | None" = None,
    ) -> None:
        """Write a summary as JSON, a table as CSV, and a figure as PNG and PDF."""
        contents = {}
        if summary is not None:
            contents["json"] = json.dumps(summary, indent=2).encode() + b"\n"
        if table is not None:
            contents["csv"] = table.map(as_spreadsheet_text).to_csv(index=False).encode()
        if figure is not None:
            for suffix in ("png", "pdf"):
                figure.savefig(picture := io.BytesIO(), format=suffix)
                contents[suffix] = picture.getvalue()
        for suffix, data in contents.items():
            self.write(f"{name}.{suffix}", data)

    def write(self, name: str, data: bytes) -> None:
        """A file that has appeared during the work stays, and ours gets another name."""
        from qrc_hw.storage import write_atomically

        assert self.path is not None and name in self._files, f"{name} was not checked"
        if name in self._kept:
            note(f"kept {self.path / name}")
            return
        target = self.path / name if self._force else unused_path(self.path / name)
        write_atomically(target, data)
        note(f"wrote {target}")

    def __bool__(self) -> bool:
        return self.path is not None
