"""The settings that a sweep varies."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import field
from itertools import product
from typing import Annotated, Any

from pydantic import Field

from qrc_hw.errors import MOST_VALUES, InputError, check_integer
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Count, Listed

MOST_RUNS = 100_000


class Grid(Settings):
    """Every combination of some settings' values, each with several seeds.

    Args:
        over: the values of each setting, by its dotted key.
        seeds: how many, counting up from the experiment's own.
    """

    over: Mapping[str, Annotated[Listed[Any], Field(min_length=1, max_length=MOST_VALUES)]] = field(
        default_factory=dict
    )
    seeds: Count = 5

    def __post_init__(self) -> None:
        for key in self.over:
            if key.partition(".")[0] in ("seed", "sweep", "run_folder") or key == "task.kind":
                raise InputError(f"{key} cannot be swept; for several seeds, use --seeds")
        n_runs = self.seeds * math.prod(len(values) for values in self.over.values())
        check_integer("the number of runs in a sweep", n_runs, 1, MOST_RUNS)

    def points(self) -> Iterator[dict[str, Any]]:
        """The combinations, with the last setting changing fastest."""
        for values in product(*self.over.values()):
            yield dict(zip(self.over, values, strict=True))
