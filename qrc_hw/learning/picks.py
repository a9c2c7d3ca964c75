"""One kind of window: a time scale and a view, in one part of a signal."""

import re
from typing import NamedTuple, Self

from qrc_hw.errors import InputError, check_choice
from qrc_hw.learning.views import VIEWS

_NAME = re.compile(r"stride([1-9]\d{0,8})_([a-z_]+)(?:_(\d{1,2})to(\d{1,3}))?")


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
        match = _NAME.fullmatch(name) if isinstance(name, str) else None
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
