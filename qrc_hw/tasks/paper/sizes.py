"""How much of the paper a reproduction covers, and at which sizes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field

from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Whole

# The paper's last horizon is 1,500, but its signals have only 1,300 samples after the washout.
HORIZONS = (50, 100, 200, 400, 700, 1000, 1300)


class Size(Settings):
    """The size of some trials. A seed draws the signals and any random Hamiltonian."""

    n_sites: Annotated[Whole, Field(ge=4, le=10)]
    n_per_class: Annotated[Whole, Field(ge=5, le=10_000)]
    n_seeds: Annotated[Whole, Field(ge=2, le=1000)]
    horizon: Annotated[Whole, Field(ge=HORIZONS[0], le=HORIZONS[-1])]

    def __str__(self) -> str:
        signals = f"{2 * self.n_per_class} signals"
        return f"N={self.n_sites}, {signals}, T≤{self.horizon}, {self.n_seeds} seeds"

    @property
    def horizons(self) -> tuple[int, ...]:
        return tuple(horizon for horizon in HORIZONS if horizon <= self.horizon)

    def up_to(self, horizon: int) -> Self:
        """A copy without the horizons beyond this one."""
        return replace(self, horizon=min(horizon, self.horizon))


class Sizes(Settings):
    """The sizes for `free` fermions alone, and for `mixed` comparisons with other reservoirs."""

    free: Size
    mixed: Size


DEFAULT = Sizes(Size(8, 100, 3, 400), Size(6, 100, 4, 100))
# In a pilot at N = 6, a lead over GUE had a standard deviation of 5.3 points between seeds, so 16
# seeds give an interval within ± 3. The paper's dense reservoirs are at their best by T = 400.
FULL = Sizes(Size(8, 100, 16, 1300), Size(8, 100, 16, 400))


def report_stem(parts: Sequence[str]) -> str:
    """The name of the report on these parts, without its suffix."""
    return "_".join(["report", *parts])
