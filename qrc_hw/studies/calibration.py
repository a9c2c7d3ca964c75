"""What a device's noise means for a reservoir."""

import math
from dataclasses import dataclass

import numpy as np

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import LOST_CONTRAST, block_ns, contrast_loss, hop_error
from qrc_hw.devices.tiling import Tile, TileChoice, choose_tiles, expected_errors
from qrc_hw.model.reservoir import Reservoir


@dataclass(frozen=True)
class NoiseSummary:
    """Medians over the tiles. Rates are in units of J, so that one Trotter step lasts dt.

    Attributes:
        damping, dephasing: the γ that T1 and T2 amount to.
        gate_rate: the rate at which gate errors depolarise a qubit.
        steps_until_lost: Trotter steps until a tenth of the contrast is left; None without noise.
        compressed_contrast: what a compressed circuit keeps, before readout and mitigation.
    """

    tiles: tuple[Tile, ...]
    errors_per_shot: tuple[float, ...]
    dt: float
    step_ns: float
    gates_per_step: int
    damping: float
    dephasing: float
    gate_rate: float
    steps_until_lost: int | None
    compressed_contrast: float


def calibrate(
    device: Device, n_sites: int = 8, trotter: Trotter | None = None, tiles: TileChoice = None
) -> NoiseSummary:
    trotter, chosen = trotter or Trotter(), choose_tiles(device, n_sites, tiles)
    closed = Reservoir.aah(n_sites, dissipation=None)
    step, compressed = trotter.program(closed), Compressed().program(closed)
    bonds = [gate.qubits[0] for gate in step.entangling_gates]
    dt, rows = trotter.step(closed), []
    for chain in map(device.chain, chosen):
        ns = block_ns(step, chain)
        microseconds = ns / 1000 / dt  # in one unit of the model's time
        rows.append(
            [
                ns,
                microseconds * np.mean([1 / q.t1_us for q in chain.qubits]),
                microseconds * np.mean([2 / q.t2_us - 1 / q.t1_us for q in chain.qubits]),
                sum(2 * hop_error(chain, q, q + 1) for q in bonds) / n_sites / dt,
                contrast_loss(step, chain),
                contrast_loss(compressed, chain),
            ]
        )
    ns, damping, dephasing, gate_rate, loss, compressed_loss = np.median(rows, axis=0).tolist()
    return NoiseSummary(
        tiles=chosen,
        errors_per_shot=tuple(expected_errors(device, tile) for tile in chosen),
        dt=dt,
        step_ns=ns,
        gates_per_step=step.gates_per_block,
        damping=damping,
        dephasing=dephasing,
        gate_rate=gate_rate,
        steps_until_lost=round(-math.log(LOST_CONTRAST) / loss) if loss else None,
        compressed_contrast=math.exp(-compressed_loss),
    )
