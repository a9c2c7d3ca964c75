"""How signals were recorded, and whether new ones were recorded as the training signals were."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, Self

from qrc_hw.errors import InputError
from qrc_hw.learning.signals import Signals
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Listed

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "month": 86_400 * 365.2425 / 12}
_STEP = re.compile(rf"(\d[\d.]*(?:e[+-]?\d+)?) ?({'|'.join(_SECONDS)})?")
_SAME_STEP = 1.02  # times that were rounded give slightly different steps


class Recording(Settings):
    """What the samples of some signals stand for. Each part is None if it is not known.

    Attributes:
        channels: the name of each channel.
        time_step: the time between samples, in words, as a `Dataset` has it.
    """

    channels: Listed[str] | None = None
    time_step: str | None = None

    @classmethod
    def of(cls, data: Any) -> Self:
        """The recording of a `Dataset`, or of a list of data frames whose columns are channels."""
        if hasattr(data, "time_step") and hasattr(data, "signals"):
            channels = None if data.channels is None else tuple(map(str, data.channels))
            return cls(channels, None if data.time_step is None else str(data.time_step))
        if not isinstance(data, list | tuple):
            return cls()
        headings = list(dict.fromkeys(tuple(getattr(signal, "columns", ())) for signal in data))
        named = [own for own in headings if own and all(isinstance(name, str) for name in own)]
        if len(named) > 1 and max(map(len, named)) > 1:
            raise InputError(
                f"some signals have the columns {_listed(named[0])}, and others "
                f"{_listed(named[1])}; give them all the same, in the same order"
            )
        return cls(named[0] if len(headings) == len(named) == 1 else None)

    def matched(self, signals: Signals, theirs: "Recording", whose: str) -> Signals:
        """Other signals, with this recording's channels in this recording's order.

        Args:
            theirs: how those were recorded.
            whose: what to call them in a message, such as "the test set".

        Raises:
            InputError: if they lack a channel, or have another time step.
        """
        self._require_same_step(theirs.time_step, whose)
        if self.channels is None or theirs.channels is None:
            if len(named := self.channels or theirs.channels or ()) > 1:
                warnings.warn(
                    f"only one of the training signals and {whose} name their channels "
                    f"({_listed(named)}), so channels are matched by their order",
                    stacklevel=1,
                )
            return signals
        order = channel_order(self.channels, theirs.channels, "the training signals", whose)
        if unused := [name for index, name in enumerate(theirs.channels) if index not in order]:
            message = f"{_listed(unused)} of {whose} is left out: the training signals lacked it"
            warnings.warn(message, stacklevel=1)
        return [signal.take(order, axis=1) for signal in signals]

    def _require_same_step(self, step: str | None, whose: str) -> None:
        ours, theirs = _steps_in(self.time_step), _steps_in(step)
        if not (ours and theirs):
            return
        shortest, longest = min(size for size, _ in ours), max(size for size, _ in ours)
        are_alike = len({has_unit for _, has_unit in [*ours, *theirs]}) == 1
        fit = (shortest / _SAME_STEP <= size <= longest * _SAME_STEP for size, _ in theirs)
        if not (are_alike and all(fit)):
            raise InputError(
                f"the time step of {whose} is {step}, and that of the training signals "
                f"{self.time_step}, so the same window would cover another time. Resample to the "
                "training signals' step, or train again. If only the unit of the times differs, "
                'go by the order of the samples with `Choices(time_column="none")`, and with '
                '`Choices(layout="long")` if each row is one sample'
            )


def channel_order(wanted: Sequence[str], found: Sequence[str], ours: str, theirs: str) -> list[int]:
    """Where each wanted channel is among those found. Letter case and spacing do not matter.

    Args:
        ours, theirs: what has the wanted channels, and what has the others, for a message.

    Raises:
        InputError: unless each is there exactly once.
    """
    plain_wanted, plain_found = (list(map(_plain, names)) for names in (wanted, found))
    if plain_wanted == plain_found:
        return list(range(len(wanted)))
    if any(plain_found.count(name) != 1 or plain_wanted.count(name) > 1 for name in plain_wanted):
        raise InputError(
            f"the channels of {theirs} are {_listed(found)}, and those of {ours} "
            f"{_listed(wanted)}. Channels are matched by name, so rename the headings that mean "
            "the same"
        )
    return [plain_found.index(name) for name in plain_wanted]


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", name.casefold())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))


def _steps_in(words: str | None) -> list[tuple[float, bool]]:
    """Each step that the words name, in seconds if it has a unit, and whether it has one."""
    found = _STEP.findall(words or "")
    return [(float(number) * _SECONDS.get(unit, 1), bool(unit)) for number, unit in found]
