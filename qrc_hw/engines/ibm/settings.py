"""What a run folder is bound to: everything that decides which circuits a signal becomes."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.stored import circuits_from_dict, circuits_to_dict
from qrc_hw.circuits.trotter import KickedTrotter, Trotter
from qrc_hw.devices.cost import MAX_EXECUTIONS
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import Tile
from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.sampling.plan import Plan


@dataclass(frozen=True)
class RunSettings:
    backend: str
    reservoir: Reservoir
    circuits: Compiler
    shots: int
    twirling: bool = False
    dynamical_decoupling: bool = False
    fractional_gates: bool = False

    def __post_init__(self) -> None:
        check_integer("shots on a device", self.shots, 2, MAX_EXECUTIONS // 2)
        check_combination(self.twirling, self.fractional_gates)
        self.circuits.program(self.reservoir, len(self.reservoir.input_sites or [1]))
        if not self.reservoir.loss_commutes:
            raise InputError(
                "a device cannot carry damping by qubit jumps, which needs a T1 of our choosing in "
                'every step. It can carry dephasing and jumps="fermionic"'
            )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "reservoir": Reservoir.from_dict(stored["reservoir"]),
            "circuits": circuits_from_dict(stored["circuits"]),
        }
        return cls(**stored | parts)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"circuits": circuits_to_dict(self.circuits)}

    def differences(self, other: Self) -> list[str]:
        return [f.name for f in fields(self) if getattr(self, f.name) != getattr(other, f.name)]

    def plan(self, device: Device | None = None, tiles: tuple[Tile, ...] = ()) -> Plan:
        """Without a device, the plan still gives the shots and the estimator."""
        circuits = self.circuits
        if isinstance(circuits, Trotter) and self.reservoir.rates.dephasing:
            circuits = KickedTrotter(circuits.order, circuits.dt)
        if self.twirling and device:  # a twirled readout errs alike in both directions
            errors = [(qubit.read_up + qubit.read_down) / 2 for qubit in device.qubits]
            pairs = zip(device.qubits, errors, strict=True)
            device = replace(
                device, qubits=tuple(replace(q, read_up=e, read_down=e) for q, e in pairs)
            )
        return Plan(self.reservoir, circuits, self.shots, device, tiles, self.twirling)


def check_combination(twirling: bool, fractional_gates: bool) -> None:
    if twirling and fractional_gates:
        raise InputError(
            "twirling and fractional gates cannot be combined: Pauli twirling needs Clifford "
            "two-qubit gates, and RZZ is not one"
        )
