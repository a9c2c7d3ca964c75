"""An experiment's data: where it comes from, and how it is held in memory and in a run folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np

from qrc_hw import datasets
from qrc_hw.datasets.calendar import Calendar
from qrc_hw.datasets.choices import named
from qrc_hw.datasets.containers import Dataset, Series
from qrc_hw.datasets.labels import as_classes
from qrc_hw.datasets.readers.series_columns import Channels
from qrc_hw.errors import InputError, check_choice
from qrc_hw.learning.evaluation.splits import Split
from qrc_hw.learning.recordings import Recording
from qrc_hw.learning.signals import (
    Signals,
    longest_run,
    present_steps,
    scale,
    signal_list,
    whole_window_starts,
)
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import NOT_STORED, Count, Flag, Listed, OptionalPath, Positive
from qrc_hw.storage.arrays import checked_array
from qrc_hw.storage.documents import digest

Arrays = dict[str, np.ndarray]
_PADDING = -1  # after the indices of a split that is smaller than the others
OF_TEST_SET = " of the test set"  # ends the name of each signal from a test file


class SignalFacts(Settings):
    """What a set of signals has beside its arrays."""

    names: Listed[str]
    has_labels: Flag
    recording: Recording


class SeriesFacts(Settings):
    """What a series has beside its arrays."""

    recording: Recording
    calendar: Calendar | None
    lyapunov: Positive | None


@dataclass(frozen=True, eq=False)
class LoadedDataset:
    """Signals, with their labels if they have any.

    Attributes:
        splits: which signals are for training and which for testing; empty if that is left open.
        source: what was read or generated, in words.
        names: of the signals, for messages.
        read: what was read, as the JSON's field of that name has it.
        groups: whose signal each is; None if each stands by itself.
        recording: the channels' names and the time step.
    """

    signals: Signals
    labels: np.ndarray | None
    splits: list[Split]
    source: str
    names: Sequence[str]
    read: dict[str, Any]
    groups: np.ndarray | None = None
    recording: Recording = field(default_factory=Recording)

    def __len__(self) -> int:
        return len(self.signals)

    @classmethod
    def of(cls, data: Dataset, test: Dataset | None = None) -> Self:
        """These signals. Those of a test set follow the others, and that is the one split."""
        signals, read, recording = signal_list(data.signals), _read(data), Recording.of(data)
        if test is None:
            labels = None if data.labels is None else np.asarray(data.labels)
            names = data.signal_names()
            return cls(signals, labels, [], data.source, names, read, _groups(data), recording)
        labels = data.required_labels()
        test_labels = as_classes(test.required_labels(), np.unique(labels))
        tested = recording.matched(signal_list(test.signals), Recording.of(test), "the test set")
        both = signal_list([*signals, *tested])
        return cls(
            both,
            np.concatenate([labels, test_labels]),
            [(np.arange(len(signals)), np.arange(len(signals), len(both)))],
            f"{data.source}\ntested on {test.source}",
            [*data.signal_names(), *(name + OF_TEST_SET for name in test.signal_names())],
            read | {"test": _read(test)},
            _separate_groups(_groups(data), _groups(test)),
            recording,
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, source: str, has_labels: bool, is_split: bool) -> Self:
        """The inverse of `arrays`, for use inside `intact`."""
        signals = _signals_from(arrays)
        labels = checked_array(arrays, "labels", "biufU", (len(signals),)) if has_labels else None
        if not is_split:
            return cls.of(Dataset(signals, labels, source))
        train = checked_array(arrays, "train", "iu", (None, None))
        test = checked_array(arrays, "test", "iu", (len(train), None))
        indices = np.hstack([train, test])
        if indices.min() < _PADDING or indices.max() >= len(signals):
            raise ValueError("its splits do not fit its signals")
        splits = [(a[a != _PADDING], b[b != _PADDING]) for a, b in zip(train, test, strict=True)]
        groups = (
            checked_array(arrays, "groups", "U", (len(signals),)) if "groups" in arrays else None
        )
        whole = cls.of(Dataset(signals, labels, source, groups=groups))
        names, n_train = list(whole.names), len(splits[0][0])
        if len(splits) == 1 and np.array_equal(splits[0][1], np.arange(n_train, len(signals))):
            names[n_train:] = [name + OF_TEST_SET for name in names[: len(signals) - n_train]]
        return replace(whole, splits=splits, names=names)

    def arrays(self) -> Arrays:
        """The signals, their labels and, if they have been split, their splits and groups."""
        arrays = _arrays_of(self.signals)
        if self.labels is not None:
            arrays["labels"] = self.labels
        if self.splits:
            train, test = map(_padded, zip(*self.splits, strict=True))
            arrays |= {"train": train, "test": test}
            if self.groups is not None:
                arrays["groups"] = self.groups
        return arrays

    def facts(self) -> SignalFacts:
        """What `arrays` leaves out."""
        return SignalFacts(self.names, self.labels is not None, self.recording)

    def with_facts(self, facts: SignalFacts) -> Self:
        """A copy with these names and this recording, for use inside `intact`."""
        if len(facts.names) != len(self):
            raise ValueError("its names do not fit its signals")
        return replace(self, names=facts.names, recording=facts.recording)

    def digest(self) -> str:
        """A SHA-256 of the samples, labels, groups and test set's size, however they are spelt."""
        labels = None if self.labels is None else self.labels.astype(str).tolist()
        groups = [] if self.groups is None else [self.groups.tolist()]
        return digest(*self.signals, labels, [len(test) for _, test in self.splits], *groups)

    def required_labels(self) -> np.ndarray:
        return Dataset(self.signals, self.labels, self.source).required_labels()


@dataclass(frozen=True, eq=False)
class LoadedSeries:
    """One or more series, each by itself."""

    series: list[Series]

    def __len__(self) -> int:
        return len(self.series)

    @property
    def source(self) -> str:
        """A line for each series."""
        return "\n".join(series.source for series in self.series)

    @property
    def read(self) -> list[dict[str, Any]]:
        """What was read for each series, as the JSON's field of that name has it."""
        return [_read(series) for series in self.series]

    @classmethod
    def from_arrays(cls, arrays: Arrays, source: str) -> Self:
        """The inverse of `arrays`, for use inside `intact`."""
        values = _signals_from(arrays)
        names = checked_array(arrays, "names", "U", (len(values),)).tolist()
        cadences = checked_array(arrays, "cadences", "f", (len(values),)).tolist()
        drives: list[np.ndarray | None] = [None] * len(values)
        if checked_array(arrays, "is_driven", "b", ()):
            shape = (len(values[0]), *arrays["drive"].shape[1:2])
            drives = [checked_array(arrays, "drive", "f", shape)]
        parts = zip(values, names, source.split("\n"), cadences, drives, strict=True)
        series = [Series(*part) for part in parts]
        if "target" in arrays:
            target = int(checked_array(arrays, "target", "iu", ()))
            series = [replace(series[0], target=range(values[0].shape[1])[target])]
        if "tail" in arrays:
            tail = checked_array(arrays, "tail", "f", (None, values[0].shape[1]))
            tail[checked_array(arrays, "tail_gaps", "b", tail.shape)] = np.nan
            series = [replace(series[0], tail=tail)]
        return cls(series)

    def facts(self) -> SeriesFacts | None:
        """What `arrays` leaves out of a single series; None for several."""
        series, *others = self.series
        recording = Recording(series.channels, series.time_step)
        return None if others else SeriesFacts(recording, series.calendar, series.lyapunov)

    def with_facts(self, facts: SeriesFacts) -> Self:
        """A copy whose one series has these, for use inside `intact`."""
        (series,), recording = self.series, facts.recording
        if len(recording.channels or ()) not in (0, series.values.shape[1]):
            raise ValueError("its names do not fit its channels")
        known = {"calendar": facts.calendar, "lyapunov": facts.lyapunov, **vars(recording)}
        return type(self)([replace(series, **known)])

    def arrays(self) -> Arrays:
        """The series as the arrays of a run folder. Only a single one keeps a drive or a target."""
        first, *others = self.series
        drive, target = (None, None) if others else (first.drive, first.target)
        arrays = _arrays_of([series.values for series in self.series]) | {
            "names": np.array([series.name for series in self.series]),
            "cadences": np.array([series.cadence for series in self.series], float),
            "is_driven": np.array(drive is not None),
        }
        optional = {"drive": drive, "target": target}
        if not others and first.tail is not None:
            optional |= {"tail": np.nan_to_num(first.tail), "tail_gaps": np.isnan(first.tail)}
        return arrays | {name: np.array(a) for name, a in optional.items() if a is not None}

    def digest(self) -> str:
        """A SHA-256 of the samples, however a file spells them."""
        tails = [series.tail for series in self.series if series.tail is not None]
        return digest(*(part for each in self.series for part in (each.values, each.drive)), *tails)


LoadedData = LoadedDataset | LoadedSeries


def _read(data: Dataset | Series) -> dict[str, Any]:
    return {"source": data.source, **data.summary()}


def _groups(data: Dataset) -> np.ndarray | None:
    if data.groups is None:
        return None
    groups = np.asarray(data.groups).astype(str)
    if groups.shape != (len(data.signals),):
        raise InputError(f"there are {len(data.signals)} signals, but groups is {groups.shape}")
    return groups


def _separate_groups(train: np.ndarray | None, test: np.ndarray | None) -> np.ndarray | None:
    """The groups of both sets' signals. Raises InputError if one group is in both sets."""
    if train is None and test is None:
        return None
    if train is None or test is None:
        raise InputError("the training set and the test set must both have groups, or neither")
    if shared := np.intersect1d(train, as_classes(test, np.unique(train))).tolist():
        raise InputError(
            f"the group {shared[0]!r} has signals in both the training set and the test set, "
            "which would flatter the score; move it to one of them"
        )
    return np.concatenate([train, test])


def _padded(parts: Sequence[np.ndarray]) -> np.ndarray:
    longest = max(map(len, parts))
    return np.array([np.pad(p, (0, longest - len(p)), constant_values=_PADDING) for p in parts])


def _arrays_of(signals: Signals) -> Arrays:
    samples = np.concatenate(signals)
    return {
        "samples": np.nan_to_num(samples),  # so that a NaN in a file can only be damage
        "gaps": np.isnan(samples),
        "lengths": np.array([len(signal) for signal in signals]),
    }


def _signals_from(arrays: Arrays) -> Signals:
    lengths = checked_array(arrays, "lengths", "iu", (None,))
    if lengths.min() < 1:
        raise ValueError("its lengths do not fit its signals")
    samples = checked_array(arrays, "samples", "f", (int(lengths.sum()), None))
    samples[checked_array(arrays, "gaps", "b", samples.shape)] = np.nan
    return np.split(samples, np.cumsum(lengths)[:-1])


_SIGNALS: dict[str, Any] = {"duffing": datasets.duffing, "logistic": datasets.logistic}
_SERIES: dict[str, Any] = {
    "narma": datasets.narma,
    "parity": datasets.parity,
    "mackeyglass": datasets.mackey_glass,
    "lorenz": datasets.lorenz,
    "lorenz63": datasets.lorenz,
    "rossler": datasets.rossler,
    "rössler": datasets.rossler,
    "roessler": datasets.rossler,
    "henon": datasets.henon,
    "hénon": datasets.henon,
    "equalisation": datasets.equalisation,
    "equalization": datasets.equalisation,
}


Loaded = TypeVar("Loaded", LoadedDataset, LoadedSeries)


class Data(Settings):
    """Built-in signals, or a user's files and how to read them.

    Attributes:
        source: "duffing" or "logistic" for a set of signals, "narma", "parity", "mackey-glass",
            "equalisation", "lorenz", "rossler" or "henon" for a series, or a file or folder. The
            first two of those series take an order, as in "narma20". A screen, or one star's light
            curve, may list several files.
        test: a file to score on, in place of random splits.
        n_per_class: how many built-in signals to draw.
        random_phase: start each Duffing signal at a random time.
        length: use only the first so many samples of a series.
        choices: what settles an ambiguous file. For built-in signals, its `label_column` may be
            "lyapunov" or "forcing", which are numbers to regress on.
        in_memory: the data itself, in place of a `source`. `Experiment.of` sets it.

    Raises:
        InputError: when the data is loaded, for a setting that does not apply to it.
    """

    source: str | Path | Listed[str | Path] = "duffing"
    test: OptionalPath = None
    n_per_class: Count | None = None
    random_phase: Flag = False
    length: Count | None = None
    choices: datasets.Choices = datasets.Choices()
    in_memory: Annotated[Any, NOT_STORED] = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        sources = tuple(each if _is_built_in(each) else Path(each) for each in self.sources)
        object.__setattr__(self, "source", sources[0] if len(sources) == 1 else sources)

    @property
    def sources(self) -> tuple[str | Path, ...]:
        """`source` as a tuple, in which a name is text and a file is a Path."""
        return (self.source,) if isinstance(self.source, str | Path) else tuple(self.source)

    @property
    def is_built_in(self) -> bool:
        """Whether it is generated, and so depends on the seed."""
        return isinstance(self.source, str)

    def load_signals(
        self, seed: int, default_per_class: int | None = None, wants_numbers: bool = False
    ) -> LoadedDataset:
        """Generate or read a set of signals.

        Args:
            seed: of built-in signals.
            default_per_class: a task's own default size for built-in signals.
            wants_numbers: whether those are labelled by their Lyapunov exponents, and not by their
                classes, if `choices.label_column` does not say.
        """
        if not self.sources:
            return self._from_memory(LoadedDataset)
        self._refuse("a set of signals", "length")
        if not isinstance(self.source, str | Path):
            raise InputError("data.source must be one name, file or folder of signals")
        if self.source != "duffing":
            self._refuse(f"{self.source}; it is for duffing only", "random_phase")
        if self.source in _SIGNALS:
            if self.test is None:
                self.choices.require_only(self.source, "label_column")
            options: dict[str, Any] = {"random_phase": True} if self.random_phase else {}
            if size := self.n_per_class or default_per_class:
                options["n_per_class"] = size
            data = _SIGNALS[str(self.source)](seed=seed, **options)
            target = named(self.choices.label_column)
            if self.test is None and target is not None:
                data = _labelled_by(data, target)
            elif wants_numbers:
                data = _labelled_by(data, "lyapunov")
        elif not Path(self.source).exists():
            hint = "" if str(self.source) in _SIGNALS else "; DATA is duffing, logistic or a file"
            raise InputError(f"{self.source} does not exist{hint}")
        else:
            self._refuse("a file; it is for duffing and logistic only", "n_per_class")
            data = datasets.read_signals(self.source, self.choices)
        test = None if self.test is None else datasets.read_signals(self.test, self.choices)
        return LoadedDataset.of(data, test)

    def load_series(self, seed: int, channels: Channels = None) -> LoadedSeries:
        """Generate or read one or more series.

        Args:
            seed: of a built-in series.
            channels: which of a file's channels to read, as for `qrc.datasets.read_series`.
        """
        if not self.sources:
            return self._from_memory(LoadedSeries)
        self._refuse("a series", "test", "n_per_class", "random_phase")
        if self.source in _SIGNALS:
            raise InputError(
                "this task needs a series: narma, parity, mackey-glass, equalisation, lorenz, "
                "rossler, henon or a file"
            )
        if isinstance(self.source, str):
            size = {} if self.length is None else {"length": self.length}
            name, order = _name_and_order(self.source)
            return LoadedSeries([self._as_chosen(_SERIES[name](seed=seed, **size, **order))])
        found = datasets.read_series(*self.sources, choices=self.choices, channels=channels)
        return LoadedSeries([self._shortened(series) for series in found])

    def _from_memory(self, wanted: type[Loaded]) -> Loaded:
        if not isinstance(self.in_memory, wanted):
            what = "a series" if wanted is LoadedSeries else "a set of signals"
            raise InputError(f"this task needs {what}, so data.source must name one")
        self._refuse("data in memory", "test", "n_per_class", "random_phase", "length")
        self.choices.require_only("data in memory")
        return self.in_memory

    def _as_chosen(self, series: datasets.Series) -> datasets.Series:
        """A built-in series, with the chosen channels and target if it has several."""
        choices, has_several = self.choices, series.values.shape[1] > 1
        choices.require_only(self.source, *(["columns", "label_column"] if has_several else []))
        wanted = [*choices.columns]
        if target := named(choices.label_column):
            series = replace(series, target=series.find_channel(target))
            wanted += [target] if wanted else []
        kept = dict.fromkeys(map(series.find_channel, wanted))
        return series.with_channels(list(kept)) if kept else series

    def _shortened(self, series: datasets.Series) -> datasets.Series:
        if self.length is None:
            return series
        source = f"{series.source}; first {self.length:,} used"
        values, tail = np.split(series.values, [self.length])
        if len(tail) and values.shape[1] > 1:  # some of its channels may be known
            series = replace(series, tail=tail)
        return replace(series, values=values, source=source)

    def _refuse(self, what: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not getattr(Data, name):
                raise InputError(f"`data.{name}` does not apply to {what}")


def _labelled_by(data: datasets.Dataset, name: str) -> datasets.Dataset:
    numbers = {"lyapunov": data.lyapunov, "forcing": data.forcing}
    check_choice("`Choices.label_column` of built-in signals", name, numbers)
    return replace(data, labels=numbers[name], source=f"{data.source}, labelled by {name}")


def _is_built_in(source: str | Path) -> bool:
    return isinstance(source, str) and (source in _SIGNALS or _name_and_order(source)[0] in _SERIES)


def _name_and_order(source: str) -> tuple[str, dict[str, int]]:
    """A built-in series's name without any dashes, and the order that it may end with."""
    name = re.sub("[-_]", "", source)
    if found := re.fullmatch(r"(narma|parity)(\d{1,9})", name):
        return found[1], {"order": int(found[2])}
    return name, {}


def chosen_signal(data: LoadedDataset, number: int, steps: int | None, usual: int) -> np.ndarray:
    """The `first_steps` of a signal, counted from 1, after scaling all of it to [−1, 1]."""
    if number > len(data.signals):
        raise InputError(f"`signal` is {number}, but there are {len(data.signals)} signals")
    return first_steps(scale(data.signals[number - 1], None), steps, usual)


def first_steps(signal: np.ndarray, steps: int | None, usual: int) -> np.ndarray:
    """The first stretch without a gap: of so many steps, or else of at most the usual number."""
    present = present_steps(signal)
    longest = longest_run(present)
    if steps is not None and steps > longest:
        raise InputError(f"`steps` is {steps:,}, but the signal has {longest:,} samples in a row")
    length = steps or min(usual, longest)
    start = whole_window_starts(present, length)[0]
    return signal[start : start + length]
