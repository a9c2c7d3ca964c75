"""The rule for files that exist already: an input is never replaced, and a result on request."""

import os
from collections.abc import Collection, Iterable
from itertools import count
from pathlib import Path

from qrc_hw.errors import InputError


def check_replaceable(target: Path, inputs: Iterable[Path], force: bool) -> None:
    """Raise InputError unless a result may be written to this path.

    Args:
        inputs: the files and folders that the work reads.
        force: whether an earlier result may be replaced.
    """
    if not os.path.lexists(target):
        return
    if target.is_dir():
        raise InputError(f"{target} is a folder, so no result can be written there")
    for source in inputs:
        if is_input(target, [source]):
            what = f"part of the input {source}" if source.is_dir() else "an input"
            raise InputError(f"{target} is {what}, and is never replaced; choose another `out`")
    if not force:
        raise InputError(
            f"{target} exists already; choose another `out`, or add `force=True` to replace it"
        )


def is_input(target: Path, inputs: Iterable[Path]) -> bool:
    """Whether it is one of these files, or lies in one of these folders."""
    # By identity and not by name, to see through links and file systems that ignore case.
    real = Path(os.path.realpath(target))
    places = [place for place in (real, *real.parents) if os.path.exists(place)]
    sources = [source for source in inputs if os.path.exists(source)]
    return any(place.samefile(source) for place in places for source in sources)


def unused_names(folder: Path, names: Collection[str]) -> dict[str, str]:
    """For each name the first of NAME, NAME_2, NAME_3, … with which all of them are free."""
    numbers, found = count(2), {name: name for name in names}
    while any(os.path.lexists(folder / name) for name in found.values()):
        number = next(numbers)
        found = {name: f"{Path(name).stem}_{number}{Path(name).suffix}" for name in names}
    return found
