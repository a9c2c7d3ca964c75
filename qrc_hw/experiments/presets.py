"""Named starting points, each as its changes to the defaults of `Experiment`."""

from typing import Any

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.learning.protocols import Continuous
from qrc_hw.model.reservoir import Reservoir

PRESET_CHANGES: dict[str, dict[str, Any]] = {
    "hardware": {},
    "paper": {
        "reservoir": Reservoir.aah(),
        "protocol": Continuous(),
        "input_scaling": "per_signal",
        "readout": "paper",
        "circuits": Trotter(),
        "shots": 100_000,
        "device": None,
    },
}
