"""Where an experiment's data comes from."""

import re
from dataclasses import field, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from qrc_hw import datasets
from qrc_hw.datasets.choices import is_none
from qrc_hw.errors import InputError, check_choice
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import NOT_STORED, Count, Flag, Listed, OptionalPath
from qrc_hw.workflow.loaded import LoadedData, SeriesSet, SignalSet

_SIGNALS: dict[str, Any] = {"duffing": datasets.duffing, "logistic": datasets.logistic}
_SERIES: dict[str, Any] = {
    "narma": datasets.narma,
    "narma10": datasets.narma,
    "mackeyglass": datasets.mackey_glass,
    "equalisation": datasets.equalisation,
    "equalization": datasets.equalisation,
}


class Kept(NamedTuple):
    """Data in memory, and the settings that decided it. Under any others it is not used."""

    data: LoadedData
    settings: tuple[Any, ...]


class Data(Settings):
    """Built-in signals, or a user's files and how to read them.

    Args:
        source: "duffing" or "logistic" for a set of signals, "narma", "mackey-glass" or
            "equalisation" for a series, or a file or folder. A screen, or one star's light curve,
            may list several.
        test: a file to score on, in place of random splits.
        n_per_class: how many built-in signals to draw.
        random_phase: start each Duffing signal at a random time.
        length: use only the first so many samples of a series.
        choices: what settles an ambiguous file. For built-in signals, its `label_column` may be
            "lyapunov" or "forcing", which are numbers to regress on.
        kept: the data itself, if it is in memory already.

    Raises:
        InputError: when the data is loaded, for a setting that does not apply to it.
    """

    source: str | Path | Listed[str | Path] = "duffing"
    test: OptionalPath = None
    n_per_class: Count | None = None
    random_phase: Flag = False
    length: Count | None = None
    choices: datasets.Choices = datasets.Choices()
    kept: Annotated[Any, NOT_STORED] = field(default=None, compare=False, repr=False)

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
    ) -> SignalSet:
        """Generate or read a set of signals.

        Args:
            default_per_class: a task's own default size for built-in signals.
            wants_numbers: whether those are labelled by their Lyapunov exponents, and not by their
                classes, if `choices.label_column` does not say.
        """
        self._refuse("a set of signals", "length")
        if not isinstance(self.source, str | Path):
            raise InputError("data.source must be one name, file or folder of signals")
        if self.source != "duffing":
            self._refuse(f"{self.source}; it is for duffing only", "random_phase")
        if self.source in _SIGNALS:
            if self.test is None:
                self.choices.require_only(self.source, "label_column")
            options: dict[str, Any] = {"random_phase": True} if self.random_phase else {}
            if (
                size := default_per_class if self.n_per_class is None else self.n_per_class
            ) is not None:
                options["n_per_class"] = size
            data = _SIGNALS[str(self.source)](seed=seed, **options)
            target = self.choices.label_column
            if self.test is None and target is not None and not is_none(target):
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
        return SignalSet.of(data, test)

    def load_series(self, seed: int) -> SeriesSet:
        """Generate or read one or more series."""
        self._refuse("a series", "test", "n_per_class", "random_phase")
        if self.source in _SIGNALS or not self.sources:
            raise InputError(
                "this task needs a series: narma, mackey-glass, equalisation or a file"
            )
        if isinstance(self.source, str):
            self.choices.require_only(self.source)
            size = {} if self.length is None else {"length": self.length}
            return SeriesSet([_SERIES[_plain_name(self.source)](seed=seed, **size)])
        found = datasets.read_series(*self.sources, choices=self.choices)
        return SeriesSet([self._shortened(series) for series in found])

    def _shortened(self, series: datasets.Series) -> datasets.Series:
        if self.length is None:
            return series
        source = f"{series.source}; first {self.length:,} used"
        return replace(series, values=series.values[: self.length], source=source)

    def _refuse(self, what: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not getattr(Data, name):
                option = name.replace("_", "-")
                raise InputError(f"data.{name} (--{option}) does not apply to {what}")


def _labelled_by(data: datasets.Dataset, name: str) -> datasets.Dataset:
    numbers = {"lyapunov": data.lyapunov, "forcing": data.forcing}
    check_choice("`Choices.label_column` of built-in signals", name, numbers)
    return replace(data, labels=numbers[name], source=f"{data.source}, labelled by {name}")


def _is_built_in(source: str | Path) -> bool:
    return isinstance(source, str) and (source in _SIGNALS or _plain_name(source) in _SERIES)


def _plain_name(name: str) -> str:
    return re.sub("[-_]", "", name)
