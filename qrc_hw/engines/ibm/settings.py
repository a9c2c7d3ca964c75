"""What a run folder is bound to: everything that decides which circuits a signal becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.devices.cost import MAX_EXECUTIONS
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.sampling.plan import Plan
from qrc_hw.solvers.table import choose_solver


@dataclass(frozen=True, kw_only=True)
class IBMOptions:
    """What IBM does to the circuits. A rehearsal counts only the cost of twirling."""

    twirling: bool = False
    dynamical_decoupling: bool = False
    fractional_gates: bool = False

    def __post_init__(self) -> None:
        if self.twirling and self.fractional_gates:
            raise InputError(
                "twirling and fractional gates cannot be combined: Pauli twirling needs Clifford "
                "two-qubit gates, and RZZ is not one"
            )

    @property
    def options(self) -> dict[str, bool]:
        """These options alone, as keyword arguments."""
        return {field.name: getattr(self, field.name) for field in fields(IBMOptions)}


@dataclass(frozen=True)
class RunSettings(IBMOptions):
    """The contents of run.json."""

    backend: str
    reservoir: Reservoir
    circuits: Compiler
    shots: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("shots on a device", self.shots, 2, MAX_EXECUTIONS // 2)
        choose_solver("device", self.reservoir, None, self.circuits)
        self.circuits.check(self.reservoir)
        if self.twirling and self.reservoir.reset_sites:
            raise InputError("IBM's client cannot twirl a circuit with reset_sites")

    def differences(self, other: Self) -> list[str]:
        return [f.name for f in fields(self) if getattr(self, f.name) != getattr(other, f.name)]

    def plan(
        self, device: Device | None = None, tiles: Sequence[Sequence[int]] = (), seed: int = 0
    ) -> Plan:
        """Without a device, the plan still gives the shots of each circuit on these tiles."""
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
            tiles_are_listed=bool(chains),
        )
        return plan.with_random_phases()
