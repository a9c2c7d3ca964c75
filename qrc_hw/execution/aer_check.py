"""Sends a sample of an emulated run through Aer as well."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import rustworkx

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.operations import Operation, relocated
from qrc_hw.circuits.program import Circuits, Program
from qrc_hw.circuits.routing import shape_of
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import with_reading_noise, with_stray_phases
from qrc_hw.errors import QrcError
from qrc_hw.execution.engines.aer import AerEngine
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.plan import Plan
from qrc_hw.model.feed import Feed, opened
from qrc_hw.model.observables import NEIGHBOURS, NO_PAIRS, Moments, Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import BEYOND_A_DRIVEN_FIELD
from qrc_hw.solvers.gaussian.covariance import Covariance
from qrc_hw.solvers.table import Solver

BOUND = 1e-9  # on the largest difference, with ideal gates
DEVICE_BOUND = 0.003  # on the mean difference in ⟨n_j⟩, where the two model gate errors differently
DEVICE_SHARE = 0.05  # of the noise's own effect, which is the bound where that is more
MOST_SITES = 10  # beyond this, Aer would take far longer than the run that it checks
_SCATTERS = 5  # standard errors that are allowed beyond the bound, if the solver only has shots
_SITES_CUT_OUT = 8  # of a model that has more than MOST_SITES
_SAMPLES_PER_CUT = 5


@dataclass(frozen=True)
class AerCheck:
    """How far apart the emulator and Aer were.

    Attributes:
        sites: the lowest and the highest that were compared.
        n_sites: how many were compared. Only on a chain are they all of those in between.
    """

    n_circuits: int
    largest_difference: float
    mean_difference: float
    sites: tuple[int, int]
    n_sites: int


def check_against_aer(
    emulator: EmulatorEngine, reservoir: Reservoir, feeds: Sequence[Feed], observables: Observables
) -> AerCheck | None:
    """Compare the two engines' means on a few signals of each feed, with the solver of the run.

    A large model is checked on the gates among some connected sites around its shortest T1, since
    it is in T1 that the two differ.

    Returns:
        None for a large model that is read as it goes, or is more than a driven Hamiltonian.

    Raises:
        QrcError: if they disagree.
    """
    plan = emulator.plan(reservoir.open_loop)
    feeds = [opened(reservoir, feed)[1] for feed in feeds]
    is_plain = not reservoir.reads_each_step and reservoir.traits.isdisjoint(BEYOND_A_DRIVEN_FIELD)
    if (
        not is_plain
        and reservoir.n_qubits + plan.program(feeds[0].n_channels).n_ancillas > MOST_SITES
    ):
        return None
    tile = plan.chains[0] if plan.chains else None  # the best one
    qubits = _checked_qubits(plan, tile, feeds[0].n_channels)
    compared, n_pieces = [], 0
    for feed in feeds:
        solver = emulator.solver_for(plan, feed, observables)
        circuits, count = _sample_of(plan, feed)
        if tile is not None:
            circuits = replace(circuits, program=with_stray_phases(circuits.program, tile))
        if len(qubits) < reservoir.n_qubits:
            circuits = replace(circuits, program=_cut_out(circuits.program, qubits))
        compared.append(
            _compare(solver, circuits, tile and tile.chain(qubits, tile.shape_of(qubits)))
        )
        n_pieces += count

    largest, mean, effect_of_noise, scatter = np.transpose(compared)
    sites = qubits[0] + 1, qubits[-1] + 1
    check = AerCheck(n_pieces, float(largest.max()), float(mean.mean()), sites, len(qubits))
    found, bound = check.largest_difference, BOUND
    if emulator.device:
        found = check.mean_difference
        bound = max(DEVICE_BOUND, DEVICE_SHARE * effect_of_noise.mean())
    bound += _SCATTERS * scatter.max()
    if not found <= bound:
        raise QrcError(
            f"the emulator and Aer disagree by {found:.2g}, over the bound of {bound:.2g}, so the "
            "emulator's result is withheld; `AerEngine()` runs everything on Aer"
        )
    return check


def _checked_qubits(plan: Plan, tile: Device | None, n_channels: int) -> list[int]:
    """All the qubits or, of many, those that the fewest bonds part from the shortest T1."""
    n_qubits = plan.reservoir.n_qubits
    if n_qubits <= MOST_SITES:
        return list(range(n_qubits))
    shape = plan.shape or shape_of(plan.program(n_channels))
    middle = int(np.argmin([qubit.t1_us for qubit in tile.qubits])) if tile else n_qubits // 2
    distances = rustworkx.distance_matrix(shape.graph(), null_value=np.inf)[middle]
    return sorted(distances.argsort(kind="stable")[:_SITES_CUT_OUT].tolist())


def _cut_out(program: Program, qubits: list[int]) -> Program:
    """The gates among these qubits, from 1010…: their own bits may all be equal, and stay so."""

    def moved(part: Program) -> tuple[Operation, ...]:
        inside = (gate for gate in part.block if all(q in qubits for q in gate.qubits))
        return tuple(relocated(gate, qubits.index) for gate in inside)

    n_qubits = len(qubits)
    return replace(
        program.with_parts(moved), n_qubits=n_qubits, occupied=tuple(range(0, n_qubits, 2))
    )


def _sample_of(plan: Plan, feed: Feed) -> tuple[Circuits, int]:
    """The circuits of a few of the feed's signals, and how many signals those are."""
    compiler, most = plan.circuits, 2
    if isinstance(compiler, Compressed):
        compiler, most = Compressed(realisations=2), _SAMPLES_PER_CUT
        feed = replace(feed, read_at=feed.read_at[-_SAMPLES_PER_CUT:])
    feed = compiler.by_track(plan.reservoir, feed[:: -(-len(feed) // most)])[-1]
    circuits = compiler.compile(plan.reservoir, feed, plan.seeds(feed, 0))
    as_run = replace(plan, circuits=compiler, kicked=False).deepest(replace(feed, change=""))
    return replace(circuits, program=as_run.program), len(feed)


def _compare(
    solver: Solver, circuits: Circuits, chain: Device | None
) -> tuple[float, float, float, float]:
    """The largest difference, the mean one in ⟨n_j⟩, noise's mean effect, and our own scatter."""
    program, noisy, direct = circuits.program, circuits, solver.direct
    if chain:
        noisy = replace(circuits, program=with_reading_noise(program, chain))
    n_read = len(program.read_qubits)
    # That solver only estimates pairs, and their scatter would hide a disagreement.
    moments = Moments(n_read, NO_PAIRS if isinstance(direct, Covariance) else NEIGHBOURS)
    if direct:
        keys = np.zeros((len(circuits), len(circuits.stops)), np.uint64)
        each = direct.moments(noisy, chain, moments.pairs, keys)
        ours, scatter = each.mean(axis=2), each.std(axis=2).max() / each.shape[2] ** 0.5
    else:
        assert solver.run is not None
        ours, scatter = moments.from_probabilities(solver.run(noisy, chain)), 0.0
    theirs = moments.from_probabilities(AerEngine().execute(noisy, chain))
    ideal = moments.from_probabilities(EmulatorEngine().execute(circuits)) if chain else theirs
    apart, effect = np.abs(ours - theirs), np.abs(theirs - ideal)
    return apart.max(), apart[..., :n_read].mean(), effect[..., :n_read].mean(), scatter
