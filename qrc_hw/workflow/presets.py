"""Named starting points, each as its changes to the defaults of `Experiment`."""

from typing import Any

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.fitted import Fitted
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.execution.mitigation import DEFAULT_MITIGATION
from qrc_hw.execution.plan import DEVICE_SHOTS
from qrc_hw.learning.protocols.scales import Scales, scales_reservoir
from qrc_hw.learning.protocols.windows import DEFAULT_RESERVOIR, Continuous, Windows
from qrc_hw.model.observables import DEFAULT_OBSERVABLES
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import ENDS

HARDWARE_RESERVOIR = Reservoir.aah(
    delta=0.1, kappa=7.6, hold=0.7, n_nodes=1, dissipation=None, input_sites="spread"
)
HARDWARE_CIRCUITS = Trotter(order=2, dt=None)
STREAMING_RESERVOIR = Reservoir.aah(
    delta=1.9,
    kappa=1.9,
    hold=2.1,
    n_nodes=1,
    dissipation=None,
    input_sites="spread",
    reset_sites=ENDS,
)
STREAMING_CIRCUITS = Trotter(order=1, dt=None, steps=3)
MULTISCALE_SHOTS = 48
FAITHFUL_CIRCUITS = Fitted(span=None, layers=7)
FAITHFUL_SHOTS = 54_000  # of each reading of one signal, until a budget chooses

# The task of each preset that is not for classifying, where a command takes any task.
PRESET_TASKS = {"faithful": "compare", "streaming": "forecast", "free_running": "forecast"}

PRESET_CHANGES: dict[str, dict[str, Any]] = {
    "hardware": {},
    "faithful": {
        "reservoir": Reservoir.aah(n_nodes=1, dissipation=None),
        "circuits": FAITHFUL_CIRCUITS,
        "mitigation": "zne",
        "shots": 384,  # of a window
    },
    "multiscale": {
        "reservoir": scales_reservoir(),
        "protocol": Scales(),
        "readout": "signed",
        "shots": MULTISCALE_SHOTS,
    },
    "streaming": {
        "reservoir": STREAMING_RESERVOIR,
        "protocol": Continuous(washout=10, horizon=100),
        "circuits": STREAMING_CIRCUITS,
        "mitigation": "none",  # a readout that is trained on the same tiles learns their errors
        "shots": 20_000,
    },
    "free_running": {
        # A weak drive keeps the readings smooth in the input, as the rule of a flow or a map is.
        "reservoir": Reservoir.aah(
            delta=0.5, kappa=0.25, hold=2.0, n_nodes=4, dissipation=None, input_sites="spread"
        ),
        "protocol": Windows(),
        "mitigation": DEFAULT_MITIGATION,
        "circuits": Compressed(),
        "shots": DEVICE_SHOTS,
    },
    "compressed": {
        "reservoir": DEFAULT_RESERVOIR,
        "protocol": Windows(),
        "observables": DEFAULT_OBSERVABLES,
        "mitigation": DEFAULT_MITIGATION,
        "circuits": Compressed(),
        "shots": DEVICE_SHOTS,
    },
    "paper": {
        "observables": DEFAULT_OBSERVABLES,
        "mitigation": DEFAULT_MITIGATION,
        "reservoir": Reservoir.aah(),
        "protocol": Continuous(),
        "input_scaling": "per_signal",
        "readout": "paper",
        "circuits": Trotter(),
        "shots": 100_000,
        "device": None,
    },
}
