"""The rule for files that exist already: an input is never replaced, and a result on request."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from qrc_hw.errors import InputError

Source = str | Path | None  # what a user named as input; it need not be a file


def check_replaceable(target: Path, inputs: Iterable[Source], force: bool) -> None:
    """Raise InputError unless a result may be written to this path.

    Args:
        inputs: the files and folders that the work reads.
        force: whether an earlier result may be replaced.
    """
    if not os.path.lexists(target):
        return
    if target.is_dir():
        raise InputError(f"{target} is a folder, so no result can be written there")
    # By identity and not by name, to see through links and file systems that ignore case.
    real = Path(os.path.realpath(target))
    places = [place for place in (real, *real.parents) if os.path.exists(place)]
    for source in inputs:
        if source and os.path.exists(source) and any(place.samefile(source) for place in places):
            what = f"part of the input {source}" if os.path.isdir(source) else "an input"
            raise InputError(f"{target} is {what}, and is never replaced; choose another --out")
    if not force:
        raise InputError(
            f"{target} exists already; choose another --out, or add --force to replace it"
        )


def unused_path(target: Path) -> Path:
    """The path itself if nothing is there, and otherwise the first free one of NAME_2, NAME_3, …"""
    numbers, path = count(2), target
    while os.path.lexists(path):
        path = target.with_stem(f"{target.stem}_{next(numbers)}")
    return path
