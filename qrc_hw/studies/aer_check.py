"""Sends a sample of an emulated run through Aer as well."""

from dataclasses import dataclass, replace

import numpy as np

from qrc_hw.engines.aer import AerEngine
from qrc_hw.engines.emulator import EmulatorEngine
from qrc_hw.errors import QrcError
from qrc_hw.learning.scaling import scale
from qrc_hw.model.feed import Feed
from qrc_hw.studies.experiment import Experiment

BOUND = 1e-9
MOST_SITES = 10  # beyond this, Aer would take far longer than the run that it checks
_PIECES_PER_CUT = 2


@dataclass(frozen=True)
class AerCheck:
    n_circuits: int
    largest_difference: float


def check_against_aer(experiment: Experiment, emulator: EmulatorEngine) -> AerCheck | None:
    """Compare both without sampling. Returns None for a chain too long for Aer.

    Raises:
        QrcError: if they disagree.
    """
    feature_map = experiment.feature_maps[0]
    reservoir = feature_map.reservoir
    if reservoir.n_sites > MOST_SITES:
        return None
    signal = scale(experiment.signals[0], feature_map.input_range)
    feeds = []
    for cut in feature_map.cuts:
        pieces = cut.pieces(signal)
        every = -(-len(pieces) // _PIECES_PER_CUT)
        feeds.append(Feed(np.ascontiguousarray(pieces[::every]), np.array(cut.read_at)))

    settings = vars(replace(emulator, shots=None))
    ours, theirs = (
        np.concatenate([np.vstack(list(t.values)) for t in engine.stream(reservoir, feeds)])
        for engine in (EmulatorEngine(**settings), AerEngine(**settings))
    )
    largest = float(np.abs(ours - theirs).max())
    if not largest <= BOUND:
        raise QrcError(
            f"the emulator and Aer disagree by {largest:.2g}, over the bound of {BOUND:g}, so the "
            "emulator's result is withheld; --engine aer runs everything on Aer"
        )
    return AerCheck(sum(map(len, feeds)), largest)
