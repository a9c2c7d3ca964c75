"""What a run folder is bound to: everything that decides which circuits a signal becomes."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Self

from pydantic import Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.devices.cost import MAX_EXECUTIONS
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError
from qrc_hw.execution.estimation import check_selection
from qrc_hw.execution.mitigation import Mitigation, as_measured
from qrc_hw.execution.plan import Plan, Shots
from qrc_hw.model.paulis import Z_BASIS
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Flag
from qrc_hw.solvers.table import choose_solver


class IBMOptions(Settings, kw_only=True):
    """What IBM does to the circuits. A rehearsal follows all but the fractional gates."""

    twirling: Flag = False
    dynamical_decoupling: Flag = False
    fractional_gates: Flag = False

    def __post_init__(self) -> None:
        if self.twirling and self.fractional_gates:
            raise InputError(
                "twirling and fractional gates cannot be combined: Pauli twirling, which the "
                'mitigation "zne" includes, needs Clifford two-qubit gates, and RZZ is not one'
            )

    @property
    def options(self) -> dict[str, bool]:
        """These options alone, as keyword arguments."""
        return {field.name: getattr(self, field.name) for field in fields(IBMOptions)}


class RunSettings(IBMOptions):
    """The backend, reservoir, circuits and shots that one run folder serves.

    Attributes:
        mitigation: the one whose circuits are run; "none" if it has none of its own.
    """

    backend: str
    reservoir: Reservoir
    circuits: Compiler
    shots: Annotated[Shots, Field(le=MAX_EXECUTIONS // 2)]
    mitigation: Mitigation = "none"

    def __post_init__(self) -> None:
        choose_solver("device", self.reservoir, None, self.circuits)
        check_selection(as_measured(self.mitigation), self.reservoir, [Z_BASIS])
        object.__setattr__(self, "mitigation", as_measured(self.mitigation))
        object.__setattr__(self, "twirling", self.plan().twirled)
        super().__post_init__()
        if self.twirling and self.reservoir.acts_in_mid_circuit:
            raise InputError(
                "IBM's client cannot twirl a circuit with reset_sites, or any other reading or "
                "reset in mid-circuit"
            )
        if self.fractional_gates and self.reservoir.circuit:
            raise InputError(
                "a circuit of your own is written in CZ, so it has no fractional gates"
            )

    def differences(self, other: Self) -> list[str]:
        """The names of the settings in which the other differs."""
        return [f.name for f in fields(self) if getattr(self, f.name) != getattr(other, f.name)]

    def plan(
        self, device: Device | None = None, tiles: Sequence[Sequence[int]] = (), seed: int = 0
    ) -> Plan:
        """The plan on these tiles. Without a device, it still gives the shots of each circuit."""
        chains = tuple(map(tuple, tiles))
        plan = Plan(
            self.reservoir,
            self.circuits,
            self.shots,
            seed,
            device,
            chains,
            self.twirling,
            self.fractional_gates,
            tiles_are_fixed=bool(chains),
            mitigation=self.mitigation,
            decoupled=self.dynamical_decoupling,
        )
        return plan.with_random_phases()
