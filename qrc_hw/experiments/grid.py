"""The settings that a sweep varies."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from qrc_hw.errors import MOST_VALUES, InputError, check_integer

MOST_RUNS = 100_000


@dataclass(frozen=True)
class Grid:
    """Every combination of some settings' values, each with several seeds.

    Args:
        over: the values of each setting, by its dotted key.
        seeds: how many, counting up from the experiment's own.
    """

    over: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    seeds: int = 5

    def __post_init__(self) -> None:
        check_integer("seeds", self.seeds, 1, MOST_RUNS)
        for key, values in self.over.items():
            if key.partition(".")[0] in ("seed", "sweep", "run_folder") or key == "task.kind":
                raise InputError(f"{key} cannot be swept; for several seeds, use --seeds")
            if isinstance(values, str):
                raise InputError(f"the sweep of {key} needs a list of values, got {values!r}")
            check_integer(f"the number of values for {key}", len(values), 1, MOST_VALUES)
        n_runs = self.seeds * math.prod(len(values) for values in self.over.values())
        check_integer("the number of runs in a sweep", n_runs, 1, MOST_RUNS)

    def points(self) -> Iterator[dict[str, Any]]:
        """The combinations, with the last setting changing fastest."""
        for values in product(*self.over.values()):
            yield dict(zip(self.over, values, strict=True))
