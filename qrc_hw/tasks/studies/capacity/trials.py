"""The random input of the study of capacity, and what a readout is asked to give of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from qrc_hw.datasets.built_in import narma_response
from qrc_hw.model.feed import Feed
from qrc_hw.studies.capacity import capacities_of, held_out_errors, legendre_product


@dataclass(frozen=True, eq=False)
class Trials:
    """Runs of uniform input, each of which is read at its last steps. Readings have a row for each.

    Attributes:
        inputs: (n_runs, n_steps).
        in_a_row: how many steps of a run are read.
        reach: how many inputs up to a step any target depends on directly.
        functions: the products of Legendre polynomials that are asked for.
        parity, narma: the orders that are asked for.
    """

    inputs: np.ndarray
    in_a_row: int
    reach: int
    functions: Sequence[tuple[int, ...]]
    parity: Sequence[int]
    narma: Sequence[int]

    def feeds(self, n_nodes: int) -> list[Feed]:
        """The runs and then, if parities are asked for, their signs."""
        end = self.inputs.shape[1] * n_nodes
        read_at = np.arange(end - self.in_a_row * n_nodes, end)
        kinds = [self.inputs, np.sign(self.inputs)] if self.parity else [self.inputs]
        return [Feed(inputs[..., None], read_at) for inputs in kinds]

    def capacities(self, readings: np.ndarray) -> tuple[pd.DataFrame, int]:
        """A row for each function, and the rank of the readings."""
        capacities, threshold, rank = capacities_of(readings, self._targets)
        columns = {
            "degree": list(map(len, self.functions)),
            "delays": [" ".join(map(str, function)) for function in self.functions],
        }
        return pd.DataFrame(columns | {"capacity": capacities, "threshold": threshold}), rank

    def parities(self, readings: np.ndarray) -> dict[int, float]:
        """The capacity for each order of parity, from the readings of the signs."""
        products = np.sign(self.past).cumprod(axis=1)
        capacities, _, _ = capacities_of(readings, products[:, np.subtract(self.parity, 1)])
        return dict(zip(self.parity, capacities.tolist(), strict=True))

    def narma_errors(self, readings: np.ndarray) -> dict[int, float]:
        """The NMSE for each order of NARMA."""
        if not self.narma:
            return {}
        errors = held_out_errors(readings, self._narma_targets).tolist()
        return dict(zip(self.narma, errors, strict=True))

    @cached_property
    def past(self) -> np.ndarray:
        """For each step that is read, its input and the earlier ones, the latest first."""
        windows = sliding_window_view(self.inputs, self.reach, axis=1)[:, -self.in_a_row :, ::-1]
        return windows.reshape(-1, self.reach)

    @cached_property
    def _targets(self) -> np.ndarray:
        return np.column_stack([legendre_product(self.past, each) for each in self.functions])

    @cached_property
    def _narma_targets(self) -> np.ndarray:
        drive = (self.inputs.T + 1) / 4
        responses = (narma_response(drive, order)[-self.in_a_row :] for order in self.narma)
        return np.column_stack([response.T.ravel() for response in responses])
