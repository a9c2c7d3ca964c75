"""Results go to standard output, and everything else to standard error."""

import io
import json
import math
import re
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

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


class OutputFolder:
    """The folder of --out. It is tried at once, so that a bad path costs no finished work."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        if path is not None:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()

    def save(
        self,
        name: str,
        summary: Any = None,
        table: "DataFrame | None" = None,
        figure: "Figure | None" = None,
    ) -> None:
        from qrc_hw.storage import write_atomically

        assert self.path is not None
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
            write_atomically(self.path / f"{name}.{suffix}", data)
        note(f"wrote {self.path / name}.{', .'.join(contents)}")

    def __bool__(self) -> bool:
        return self.path is not None
