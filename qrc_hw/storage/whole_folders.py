"""Replaces several files of a folder in one step, so that a crash leaves all old or all new.

A file system renames only one file at a time. So for a moment each name becomes a link that leads,
through one shared link, to a copy of the old file. One rename turns the shared link to the new
files, and then each name gets its real file back:

    NAME → .qrc-hw/current/NAME        .qrc-hw/current → old, and then → new

The next writer finishes what a crash has left of that.
"""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from qrc_hw.storage.documents import naming, write_atomically

_WORK, _LOCK = Path(".qrc-hw"), ".qrc-hw.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers out of the folder. The system frees the lock if its process dies."""
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK).acquire()
    with lock:
        try:
            _restore_real_files(folder)
            yield
        finally:
            # filelock notices if the file that it waited for is gone. Windows removes it itself.
            with suppress(OSError):
                (folder / _LOCK).unlink()


def replace_together(
    folder: Path, files: Mapping[str, bytes], removed: Collection[str] = ()
) -> None:
    """Write these files and remove those others, all at once. The folder has to be `locked`."""
    work, names = folder / _WORK, [*removed, *files]
    try:
        for part in ("old", "new"):
            (work / part).mkdir(parents=True)
        for name, data in files.items():
            with naming(folder / name):
                write_atomically(work / "new" / name, data)
        if not _can_link(work):
            _replace_one_by_one(folder, files, removed)
            return
        for name in names:
            with naming(folder / name):
                if (folder / name).exists():
                    shutil.copy2(folder / name, work / "old" / name)
                _point(folder / name, _WORK / "current" / name, work)
        with naming(folder):
            _point(work / "current", Path("new"), work)
    finally:
        _restore_real_files(folder)


def _can_link(work: Path) -> bool:
    """Makes the shared link. Memory sticks have no links, and Windows cannot replace one."""
    try:
        (work / "current").symlink_to("old")
    except OSError:
        return False
    return os.name == "posix"


def _replace_one_by_one(folder: Path, files: Collection[str], removed: Collection[str]) -> None:
    """Replace files without links. The old go first, so a crash never mixes two results."""
    for name in [*removed, *files]:
        (folder / name).unlink(missing_ok=True)
    for name in files:
        (folder / _WORK / "new" / name).replace(folder / name)


def _point(link: Path, target: Path, work: Path) -> None:
    (work / "link").symlink_to(target)
    (work / "link").replace(link)


def _restore_real_files(folder: Path) -> None:
    """Each of our links becomes the file that it leads to, or goes if it leads to none."""
    if not (work := folder / _WORK).is_dir():
        return
    for path in list(folder.iterdir()):
        if path.is_symlink() and path.readlink() == _WORK / "current" / path.name:
            if path.exists():
                (work / "current" / path.name).replace(path)
            else:
                path.unlink()
    shutil.rmtree(work)
