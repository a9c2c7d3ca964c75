"""The kinds of windows that `Scales` feeds.

A *view* is a way in which a window becomes input values. A *pick* is one view at one time scale, in
one *part* of a signal.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from qrc_hw.errors import InputError, check_choice

_PICK_NAME = re.compile(r"stride([1-9]\d{0,8})_([a-z_]+)(?:_(\d{1,2})to(\d{1,3}))?")


@dataclass(frozen=True)
class View:
    """What a window's input values are, and how large. Each channel is treated by itself.

    Attributes:
        values: for each block of `stride` samples, its "mean", its middle "sample", or the
            "difference" across it.
        is_centred: whether the window's mean is taken off.
        sizing: what the window is divided by: its rms ("window"), the root of that ("root"), which
            keeps the order of sizes but narrows their range, or the rms of all the signal's
            windows ("signal").
        gain: the factor after that. Stronger input stands out from shot noise, but wraps around.
        alternates: whether every other value changes its sign. A chain responds most to slow
            input, and this makes the fastest oscillations the slowest.
        is_deviation: whether the mean training signal is taken off the signal first.
    """

    values: Literal["mean", "sample", "difference"]
    is_centred: bool
    sizing: Literal["window", "root", "signal"]
    gain: float
    alternates: bool = False
    is_deviation: bool = False


VIEWS = {
    "contrast": View("mean", True, "root", 1.2),
    "relative": View("mean", True, "signal", 0.7),
    "shape": View("mean", True, "window", 0.55),
    "slope": View("difference", True, "signal", 0.5),
    "level": View("mean", False, "root", 0.7),
    "dilated": View("sample", True, "window", 0.5),
    # In a weak drive, each frequency acts by itself, so that a strong one hides no weak one.
    "ripple": View("difference", False, "root", 0.6, alternates=True),
    "faint": View("difference", True, "signal", 0.15),
    "deviation": View("mean", True, "signal", 0.7, is_deviation=True),
}
USUAL_VIEWS = tuple(name for name, view in VIEWS.items() if not view.is_deviation)
SAMPLED_VIEWS = tuple(name for name in USUAL_VIEWS if name != "faint")  # shot noise drowns it
# Twins that a QPU budget may pick: where shots are few, more drive is sometimes worth its wrapping.
VIEWS |= {f"strong_{name}": replace(view, gain=1.5 * view.gain) for name, view in VIEWS.items()}


class Part(NamedTuple):
    """A stretch of a signal, in percent of the places where a window could lie."""

    start: int
    stop: int

    def among(self, n_places: int) -> range:
        """The places that this part covers, of so many in a signal; at least one."""
        first = self.start * n_places // 100
        return range(first, max(first + 1, self.stop * n_places // 100))


WHOLE = Part(0, 100)


class Pick(NamedTuple):
    """The windows of one stride in one view, within one part of a signal."""

    stride: int
    view: str
    part: Part = WHOLE

    @classmethod
    def named(cls, name: object) -> Self:
        """The pick that has this `name`. Raises InputError if it is no pick's name."""
        match = _PICK_NAME.fullmatch(name) if isinstance(name, str) else None
        part = Part(int(match[3]), int(match[4])) if match and match[3] else WHOLE
        if not (match and part.start < part.stop <= 100):
            raise InputError(
                'each of the picks must be like "stride4_slope" or, for a part of a signal in '
                f'percent, "stride4_slope_25to75"; got {name!r}'
            )
        check_choice("a view", match[2], VIEWS)
        return cls(int(match[1]), match[2], part)

    def overlaps(self, other: "Pick") -> bool:
        """Whether a window could belong to both this pick and the other."""
        is_alike = (self.stride, self.view) == (other.stride, other.view)
        return is_alike and self.part.start < other.part.stop and other.part.start < self.part.stop

    @property
    def name(self) -> str:
        """The pick as settings and features spell it, such as "stride4_slope_25to75"."""
        part = "" if self.part == WHOLE else f"_{self.part.start}to{self.part.stop}"
        return f"stride{self.stride}_{self.view}{part}"
