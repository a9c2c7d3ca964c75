"""Named starting points for an experiment."""

from dataclasses import dataclass, field
from pathlib import Path

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.device import DEFAULT_DEVICE, Device
from qrc_hw.devices.tiling import TileChoice
from qrc_hw.engines.aer import AerEngine
from qrc_hw.engines.base import Engine
from qrc_hw.engines.dynamics.engine import DynamicsEngine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.exact import ExactEngine
from qrc_hw.errors import check_choice
from qrc_hw.learning.estimators import HARDWARE_DELTA, HARDWARE_RESERVOIR
from qrc_hw.learning.protocols import Continuous, Protocol, Windows
from qrc_hw.learning.scaling import InputScaling
from qrc_hw.model.pulse import ControlLine
from qrc_hw.model.reservoir import Reservoir

ENGINES = ("exact", "emulator", "aer", "dynamics")


@dataclass(frozen=True)
class Setup:
    """Every setting of an experiment, apart from its data and its engine."""

    reservoir: Reservoir
    protocol: Protocol
    input_scaling: InputScaling
    readout: str
    circuits: Compiler
    shots: int | None
    device: Device | None = None
    mitigation: str = "auto"
    tiles: TileChoice = None
    line: ControlLine = field(default_factory=ControlLine)
    dynamics_python: Path | None = None

    def engine(self, name: str, seed: int) -> Engine:
        check_choice("engine", name, ENGINES)
        if name == "exact":
            return ExactEngine()
        if name == "dynamics":
            return DynamicsEngine(self.line, self.shots, seed, self.dynamics_python)
        simulator = AerEngine if name == "aer" else EmulatorEngine
        return simulator(self.circuits, self.shots, seed, self.device, self.mitigation, self.tiles)


# Loading a device takes seconds, so a preset only names its own.
DEVICES = {"hardware": DEFAULT_DEVICE, "paper": None}
DELTAS = {"hardware": HARDWARE_DELTA, "paper": 2.0}
PRESETS = {
    "hardware": Setup(HARDWARE_RESERVOIR, Windows(), "auto", "cv", Compressed(), 256),
    "paper": Setup(Reservoir.aah(), Continuous(), "per_signal", "paper", Trotter(), 100_000),
}
