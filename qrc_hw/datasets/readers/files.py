"""The way into users' files: `read_signals` for a set of signals, `read_series` for series."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from qrc_hw.datasets.choices import OF_SAMPLES, Choices, named
from qrc_hw.datasets.containers import Dataset, Series, summary_line
from qrc_hw.datasets.labels import checked_labels
from qrc_hw.datasets.readers.archives import read_arff, read_arff_table, read_ts, read_tsf
from qrc_hw.datasets.readers.arrays import ARRAY_SUFFIXES, array_signals, array_table
from qrc_hw.datasets.readers.light_curves import FITS_SUFFIXES, read_light_curves
from qrc_hw.datasets.readers.samples import unpadded
from qrc_hw.datasets.readers.series_columns import Channels
from qrc_hw.datasets.readers.series_tables import table_series
from qrc_hw.datasets.readers.signal_tables import table_signals
from qrc_hw.datasets.readers.wav import WAV_SUFFIXES, read_wav
from qrc_hw.errors import InputError
from qrc_hw.learning.recordings import channel_order
from qrc_hw.storage.files import suffix_of
from qrc_hw.storage.tables.cells import plain_name
from qrc_hw.storage.tables.reading import EXCEL_SUFFIXES, PARQUET_SUFFIXES, read_table
from qrc_hw.storage.tables.table import MAX_CELLS

MAX_FILES = 100_000
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".lc")
_RAW_SUFFIXES = (".lvm", *WAV_SUFFIXES, *PARQUET_SUFFIXES)
_WITHOUT_TABLES = (".tsf", *WAV_SUFFIXES, *FITS_SUFFIXES)
_SUFFIXES = (*_TEXT_SUFFIXES, *ARRAY_SUFFIXES, *EXCEL_SUFFIXES, *FITS_SUFFIXES, *_RAW_SUFFIXES)


def read_signals(path: str | Path, choices: Choices | None = None) -> Dataset:
    """Read a UCR file, a table, arrays, or a folder with a sub-folder for each class.

    The result's `source` says what was read, and its `summary()` gives that as numbers. Its
    `labels` are None if there are none, and NaN in a signal marks a gap.

    Args:
        path: the file or folder.
        choices: what settles an ambiguous file, such as its column of labels.

    Raises:
        InputError: for a faulty cell, and, naming the choice that settles it, for an ambiguity.
    """
    path, choices = Path(path), choices or Choices()
    data = _signals_in(path, choices)
    if data.time_step is None:
        choices.refuse(f"{path}, which is read without times", "repeated_times", "spacing")
    return replace(data, source=summary_line(f"{path.name or path}: {data.source}", data.summary()))


def read_series(
    *paths: str | Path, choices: Choices | None = None, channels: Channels = None
) -> list[Series]:
    """Read a series from each file. The FITS files of one star are stitched into one.

    Of a file that holds several series, `choices.series` takes one, or all. Each one's `source`
    says what was read, and its `summary()` gives that as numbers.

    Args:
        *paths: the files.
        choices: what settles an ambiguous file, such as the column that holds the series.
        channels: if `choices` names no columns, the headings to read from a table that has them.
            With `()`, or if it lacks one, every column of samples is a channel. A
            `choices.label_column` is then the series' `target`, and is otherwise read alone.

    Raises:
        InputError: naming the choice that settles it, if a file is ambiguous.
    """
    files, choices = [Path(path) for path in paths], choices or Choices()
    if channels is None or any(suffix_of(file) in _WITHOUT_TABLES for file in files):
        return _series_in(files, _with_target(choices))
    return _series_in(files, choices, channels)


def _signals_in(path: Path, choices: Choices) -> Dataset:
    """Read a set of signals with the reader that suits the file's suffix."""
    suffix = suffix_of(path)
    if path.is_dir():
        return _folder(path, choices)
    if suffix == ".tsf":
        raise InputError(f"{path} is a .tsf file of series, not signals; use forecast or screen")
    choices.refuse("a set of signals", "series")
    if choices.layout == "months":
        raise InputError(
            '`Choices(layout="months")` applies to a series, and not to a set of signals'
        )
    if suffix in (*FITS_SUFFIXES, *WAV_SUFFIXES):
        read = "a sound" if suffix in WAV_SUFFIXES else "a light curve"
        return replace(_one_each([path], choices), source=read)
    if suffix in ARRAY_SUFFIXES:
        return array_signals(path, choices)
    if suffix in (".ts", ".arff"):
        return read_ts(path, choices) if suffix == ".ts" else read_arff(path, choices)
    table = read_table(path, choices.header, choices.sheet, missing=choices.missing_words)
    return table_signals(table, choices)


def _folder(path: Path, choices: Choices) -> Dataset:
    """Read a signal from each file of a folder. Sub-folders give the labels."""
    entries = list(islice(path.rglob("*"), MAX_FILES + 1))
    if len(entries) > MAX_FILES:
        raise InputError(f"{path} holds over {MAX_FILES:,} files")
    hidden = (".", "__MACOSX", "~$")
    files = sorted(
        file
        for file in entries
        if file.is_file()
        and not any(part.startswith(hidden) for part in file.relative_to(path).parts)
    )
    usable = [f for f in files if suffix_of(f) in _SUFFIXES and f.stem.lower() != "readme"]
    # A recording that was also exported as a table would be trained on and tested too.
    exported = {file.with_suffix("") for file in usable if suffix_of(file) not in _RAW_SUFFIXES}
    usable = [
        f for f in usable if suffix_of(f) not in _RAW_SUFFIXES or f.with_suffix("") not in exported
    ]
    in_classes = [file for file in usable if file.parent != path]
    if not (usable := in_classes or usable):
        raise InputError(f"{path} holds no {', '.join(_SUFFIXES)} files")
    data = _one_each(usable, choices)
    data = replace(data, names=[str(file.relative_to(path)) for file in usable])
    if in_classes:
        cells = [file.relative_to(path).parts[0] for file in usable]
        labels = checked_labels(cells, lambda index: str(usable[index]))
        data = replace(data, labels=labels, source=f"{data.source}, labelled by its sub-folder")
    if skipped := sorted(set(files) - set(usable)):
        remark = f"{len(skipped):,} other file(s), such as {skipped[0].name}"
        data = replace(data, left_out=[remark, *data.left_out])
    return data


def _one_each(files: list[Path], choices: Choices) -> Dataset:
    """Read each file as one series, and make a set of signals of those."""
    found: list[Series] = []
    light_curves, size = dict[bytes, Path](), 0
    for file in files:
        series, *others = _series_in([file], choices)
        if others:
            raise InputError(
                f"{file} must give one signal, so name one series with `Choices.series`"
            )
        if (size := size + series.values.size) > MAX_CELLS:
            raise InputError(f"the files up to {file} hold over {MAX_CELLS:,} samples")
        if suffix_of(file) in FITS_SUFFIXES:  # a copy would be trained on and tested too
            digest = hashlib.sha256(series.name.encode() + series.values.tobytes()).digest()
            if (first := light_curves.setdefault(digest, file)) != file:
                raise InputError(
                    f"{file} repeats the light curve in {first}; leave one of them out"
                )
        found.append(series)
    slowest, fastest = (pick(found, key=lambda series: series.cadence) for pick in (max, min))
    step = fastest.time_step
    if slowest.cadence > 1.01 * fastest.cadence:
        step = f"from {fastest.time_step or 1} to {slowest.time_step or 1}"
    values, channels = _in_one_order(found, files)
    signals = unpadded(values, lambda index: str(files[index]))
    read = "a signal in each file"
    left_out = _commonest([series.left_out for series in found], "such parts")
    notes = _commonest([series.notes for series in found], "such notes")
    return Dataset(
        signals, None, read, time_step=step, left_out=left_out, channels=channels, notes=notes
    )


def _commonest(of_each_file: list[Sequence[str]], what: str) -> list[str]:
    """The three remarks that most files have, and a count of the others."""
    remarks = Counter(remark for own in of_each_file for remark in own)
    listed = [f"{remark}, in {count:,} file(s)" for remark, count in remarks.most_common(3)]
    return [*listed, f"{len(remarks) - 3:,} more {what}"] if len(remarks) > 3 else listed


def _in_one_order(
    found: list[Series], files: list[Path]
) -> tuple[list[np.ndarray], Sequence[str] | None]:
    """Each file's samples, with the channels in the first file's order, and their names."""
    wanted, values = found[0].channels, [series.values for series in found]
    for series, file in zip(found, files, strict=True):
        if (n_channels := series.values.shape[1]) != values[0].shape[1]:
            raise InputError(
                f"{file} has {n_channels} channel(s), and {files[0]} has {values[0].shape[1]}; "
                'take the same of each, as with `Choices(columns="1")`'
            )
    if wanted is None or any(series.channels is None for series in found):
        return values, None
    if len(wanted) == 1:  # a lone heading may name the file's subject, and not what was measured
        return values, wanted if len({series.channels for series in found}) == 1 else None
    for index, (series, file) in enumerate(zip(found, files, strict=True)):
        order = channel_order(wanted, series.channels or (), str(files[0]), str(file))
        values[index] = series.values[:, order]
    return values, wanted


def _series_in(files: list[Path], choices: Choices, channels: Channels = None) -> list[Series]:
    """The series in these files. Unlike `read_series`, this leaves a column of labels out."""
    if named(choices.group_column) is not None:
        raise InputError("`Choices.group_column` applies to a table or arrays of labelled signals")
    fits = [file for file in files if suffix_of(file) in FITS_SUFFIXES]
    if fits == files:
        choices.require_only("FITS files", "columns", *OF_SAMPLES)
        choices.refuse_words("a FITS file")
    others = [
        series
        for file in files
        if file not in fits
        for series in _series_in_file(file, choices, channels)
    ]
    return [*others, *read_light_curves(fits, choices)]


def _with_target(choices: Choices) -> Choices:
    """The choices with a target as the column to read, since a series is its own target."""
    if (target := named(choices.label_column)) is None:
        return choices
    if any(plain_name(column) != plain_name(target) for column in choices.columns):
        raise InputError(
            "for a series, the target (`Choices.label_column`) and `Choices.columns` both name the "
            "column that holds it, and here they differ; give only one of them"
        )
    return replace(choices, columns=[target], label_column=None)


def _series_in_file(path: Path, choices: Choices, channels: Channels) -> list[Series]:
    """Read the series in one file, with the reader that suits its suffix."""
    suffix = suffix_of(path)
    if suffix == ".ts":
        raise InputError(f"{path} holds a set of labelled signals, not one series; use classify")
    if suffix == ".tsf":
        return read_tsf(path, choices)
    if suffix in WAV_SUFFIXES:
        return [read_wav(path, choices)]
    if suffix in (*ARRAY_SUFFIXES, ".arff"):
        choices.refuse(path, "header", "sheet")
        table = read_arff_table(path, choices) if suffix == ".arff" else array_table(path, choices)
    else:
        table = read_table(path, choices.header, choices.sheet, missing=choices.missing_words)
    return table_series(table, choices, channels)
