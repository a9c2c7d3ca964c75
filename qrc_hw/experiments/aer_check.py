"""Sends a sample of an emulated run through Aer as well."""

from dataclasses import dataclass, replace

import numpy as np

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.engines.aer import AerEngine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.engines.simulator import Simulator
from qrc_hw.errors import QrcError
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.scaling import scale
from qrc_hw.model.feed import Feed
from qrc_hw.model.observable_choice import observables_of

BOUND = 1e-9  # on the largest difference, with ideal gates
DEVICE_BOUND = 0.003  # on the mean difference in ⟨n_j⟩, where the two model gate errors differently
DEVICE_SHARE = 0.05  # of the noise's own effect, which is the bound where that is more
MOST_SITES = 10  # beyond this, Aer would take far longer than the run that it checks
_SAMPLES_PER_CUT = 5


@dataclass(frozen=True)
class AerCheck:
    n_circuits: int
    largest_difference: float
    mean_difference: float


def check_against_aer(
    feature_map: FeatureMap, signal: np.ndarray, emulator: EmulatorEngine
) -> AerCheck | None:
    """Compare both on pieces of one signal, without sampling or mitigation.

    Returns:
        None for a chain too long for Aer.

    Raises:
        QrcError: if they disagree.
    """
    reservoir = feature_map.reservoir
    if reservoir.n_sites > MOST_SITES:
        return None
    signal = scale(signal, feature_map.input_range)
    circuits, feeds = emulator.plan(reservoir).circuits, []
    if isinstance(circuits, Compressed):
        circuits = Compressed(realisations=2)
    for cut in feature_map.cuts:
        pieces = cut.pieces(signal)
        readings = cut.read_at if circuits.one_pass else cut.read_at[-_SAMPLES_PER_CUT:]
        every = -(-len(pieces) // (2 if circuits.one_pass else _SAMPLES_PER_CUT))
        feeds.append(Feed(np.ascontiguousarray(pieces[::every]), np.array(readings)))

    settings = vars(
        replace(emulator, circuits=circuits, shots=None, seed=emulator.seed or 0, mitigation="none")
    )
    moments = observables_of(reservoir, "all")

    def values(engine: Simulator) -> np.ndarray:
        traces = engine.stream(reservoir, feeds, moments)
        return np.concatenate([np.vstack(list(trace.values)) for trace in traces])

    ours, theirs = values(EmulatorEngine(**settings)), values(AerEngine(**settings))
    apart, sites = np.abs(ours - theirs), slice(reservoir.n_read)
    largest, mean = float(apart.max()), float(apart[:, sites].mean())
    if emulator.device:
        ideal = values(EmulatorEngine(circuits, None, settings["seed"]))
        effect_of_noise = np.abs(theirs - ideal)[:, sites].mean()
        found, bound = mean, max(DEVICE_BOUND, DEVICE_SHARE * effect_of_noise)
    else:
        found, bound = largest, BOUND
    if not found <= bound:
        raise QrcError(
            f"the emulator and Aer disagree by {found:.2g}, over the bound of {bound:.2g}, so the "
            "emulator's result is withheld; --engine aer runs everything on Aer"
        )
    return AerCheck(sum(map(len, feeds)), largest, mean)
