"""Which solver runs which model. Each engine takes the first of its rows that can."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field
from functools import partial
from math import comb, inf

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.circuits.verbatim import Verbatim
from qrc_hw.errors import InputError
from qrc_hw.memory import fits_in_memory, require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait, first_trait
from qrc_hw.solvers.continuous import evolutions, interrupted
from qrc_hw.solvers.continuous.state_vector import vector_bytes
from qrc_hw.solvers.continuous.written_state import written_evolution
from qrc_hw.solvers.gates import amplitudes, blocks, general, lone_qubits, passes, readings
from qrc_hw.solvers.gates.direct import DirectSolver
from qrc_hw.solvers.gates.propagation import Propagation
from qrc_hw.solvers.gates.shot_trees import MOST_HELD, ShotTrees
from qrc_hw.solvers.gaussian import slater
from qrc_hw.solvers.gaussian.covariance import Covariance
from qrc_hw.solvers.ideal_circuit import IdealCircuit


@dataclass(frozen=True)
class Solver:
    """One way to simulate.

    Attributes:
        engine: the name of the engine that uses it.
        state: what it holds in memory, in words.
        handles: the traits that a model may have. For an engine that runs circuits, they are
            those of the program, and those that a compiler leaves of a model's.
        size: its bytes, from the number of sites and of particles.
        run: what its engine calls. For the continuous model, `run(reservoir, observables)` gives
            an `Evolution`. For circuits, `run(circuits, chain)` gives the probability of each
            outcome at each stop, (n_circuits, n_stops, 2^n_bits), with the gate and idle noise of
            the chain, if there is one, but not its readout errors.
        record: for a program that reads in each block, `record(circuit, chain, shots, rng)` gives
            each shot's outcome at each stop of one circuit, (n_stops, shots). Without it, the
            stops are drawn apart.
        direct: what takes the place of `run`, if this solver lists no outcomes.
        is_worthwhile: whether a direct solver should be taken before the rows below it, from
            the number of sites and of shots. Mean values count as infinitely many shots.
        pace: the seconds that one gate, or one term of the Hamiltonian, takes on one core, from the
            same two numbers as `size`.
        takes_whole_steps: whether `pace` is for all the terms of one input value.
    """

    engine: str
    state: str
    handles: Set[Trait]
    size: Callable[[int, int], int]
    run: Callable | None = None
    record: Callable | None = None
    direct: DirectSolver | None = None
    is_worthwhile: Callable[[int, float], bool] = lambda n_sites, n_shots: True
    pace: Callable[[int, int], float] = field(kw_only=True)
    takes_whole_steps: bool = field(default=False, kw_only=True)


# Up to so many sites, the emulator can list every outcome in reasonable time.
_MOST_LISTED, _MOST_LISTED_NOISY = 14, 12
_MOST_IN_A_MATRIX, _MOST_IN_ONE_BLOCK = 13, 16
_SHOTS_TO_UNRAVEL = 400  # which take as long as finding the Kraus operators of a short circuit
_ELEMENTS_PER_SHOT = 64  # of a density matrix's blocks, which take far longer than one noisy shot


def _beats_all_blocks(n_sites: int, n_shots: float) -> bool:
    return n_sites > _MOST_LISTED_NOISY or n_shots * _ELEMENTS_PER_SHOT < comb(2 * n_sites, n_sites)


def _vectors_beat(n_elements: int, n_sites: int, n_shots: float) -> bool:
    """Whether shots on state vectors are faster than a density matrix of this size."""
    return (
        n_sites > _MOST_IN_A_MATRIX or (n_shots + _SHOTS_TO_UNRAVEL) * 2**n_sites < 4 * n_elements
    )


def _listing_bytes(n_sites: int) -> int:
    return 64 * n_sites * 2**n_sites


def _shot_trees(handles: Set[Trait], is_worthwhile: Callable[[int, float], bool]) -> "Solver":
    return Solver(
        "emulator",
        "the state vector of each shot",
        handles - _KEPT - {Trait.MANY_SITES, Trait.RESETS, Trait.ANCILLAS},
        lambda n, k: 32 * 2 ** min(n, MOST_HELD),
        direct=ShotTrees(),
        is_worthwhile=is_worthwhile,
        pace=lambda n, k: 0.0,
    )


_KEPT = {Trait.KEPT_STATE}
_FREE = _KEPT | {Trait.GROUND_STATE, Trait.READOUT_LOSS}
_OUTCOMES = {Trait.TWO_SITES, Trait.MANY_SITES}
_ANY_OBSERVABLE = _OUTCOMES | {Trait.OTHER_BASIS}
_CLOSED = _ANY_OBSERVABLE | _KEPT | {Trait.GROUND_STATE, Trait.INTERACTION, Trait.PAULI_TERMS}
_ANY_CLOSED = _CLOSED | {Trait.NUMBER_CHANGE, Trait.PREPARED_STATE}
_FIXED_NUMBER = _CLOSED | {Trait.READOUT_LOSS, Trait.DEPHASING}
_ANY_JUMPS = _FIXED_NUMBER | {Trait.QUBIT_JUMPS, Trait.UNEVEN_LOSS, Trait.STRING_JUMPS}
_OWN_JUMPS = {Trait.OWN_JUMPS, Trait.WIDE_JUMPS}
_ANY_MODEL = _ANY_JUMPS | _ANY_CLOSED | _OWN_JUMPS | {Trait.SCRAMBLE, Trait.MIXED_STATE}
_HOP_GATES = _OUTCOMES | {Trait.INTERACTION}
_NOISE = {Trait.DEPHASING, Trait.QUBIT_JUMPS, Trait.GATE_NOISE}
_READ = {Trait.RESETS, Trait.INNER_RESETS, Trait.ANCILLAS}
_ANY_GATES = _ANY_CLOSED | {Trait.GENERAL_GATES, Trait.OWN_CIRCUIT}
_PAUSES = {Trait.MID_STEP, Trait.RESETS, Trait.STATE_ENCODING, Trait.ANCILLAS}
_ANY_PROGRAM = _ANY_GATES | _NOISE | _PAUSES | {Trait.OWN_JUMPS}
_VECTOR = "a state vector"
_FIXED_VECTOR = "a state vector at a fixed number of particles"
_ONE_BLOCK = "the density matrix at a fixed number of particles"
_ALL_BLOCKS = "the density matrix's blocks of equal particle number"
_WHOLE_MATRIX = "the whole density matrix"
_COVARIANCE = "the covariance matrix of each shot"

SOLVERS = (
    Solver(
        "exact",
        "the orbitals",
        _FREE | {Trait.TWO_SITES},
        lambda n, k: 16 * n * n,
        evolutions.OrbitalMoments,
        pace=lambda n, k: 1e-10 * n,
    ),
    Solver(
        "exact",
        "the probability of each outcome",
        _FREE | _OUTCOMES,
        lambda n, k: 32 * n * 2**n,
        evolutions.OrbitalOutcomes,
        pace=lambda n, k: 3e-13 * n * 2**n,
    ),
    Solver(
        "exact",
        "the one-body density matrix",
        _FREE | {Trait.DEPHASING, Trait.UNEVEN_LOSS},
        lambda n, k: 80 * n * n,
        evolutions.ReducedMatrices,
        pace=lambda n, k: 4e-10 * n,
    ),
    Solver(
        "exact",
        'the two-body density matrix, which `observables="occupations"` does without,',
        _FREE | {Trait.DEPHASING, Trait.UNEVEN_LOSS, Trait.TWO_SITES},
        lambda n, k: 80 * comb(n, 2) ** 2,
        evolutions.ReducedMatrices,
        pace=lambda n, k: 3e-11 * comb(n, 2) ** 2,
    ),
    Solver(
        "exact",
        _FIXED_VECTOR,
        _CLOSED,
        lambda n, k: vector_bytes(n, comb(n, k)),
        evolutions.Amplitudes,
        pace=lambda n, k: 2e-10 * comb(n, k),
    ),
    Solver(
        "exact",
        _ONE_BLOCK,
        _FIXED_NUMBER,
        lambda n, k: 80 * comb(n, k) ** 2,
        evolutions.OneBlock,
        pace=lambda n, k: 8e-11 * comb(n, k) ** 2,
    ),
    Solver(
        "exact",
        _VECTOR,
        _ANY_CLOSED,
        lambda n, k: vector_bytes(n, 2**n),
        evolutions.Amplitudes,
        pace=lambda n, k: 1.5e-10 * 2**n,
    ),
    Solver(
        "exact",
        _ALL_BLOCKS,
        _ANY_JUMPS,
        lambda n, k: 80 * comb(2 * n, n),
        evolutions.AllBlocks,
        pace=lambda n, k: 2.4e-10 * comb(2 * n, n),
    ),
    Solver(
        "exact",
        _WHOLE_MATRIX,
        _ANY_MODEL - {Trait.SCRAMBLE},
        lambda n, k: 88 * 4**n,
        evolutions.AllBlocks,
        pace=lambda n, k: 2e-10 * 4**n,
    ),
    Solver(
        "exact",
        _WHOLE_MATRIX,
        _ANY_MODEL - _OWN_JUMPS - _KEPT - {Trait.MIXED_STATE},
        lambda n, k: 1500 * 4**n,
        evolutions.ScrambledMatrix,
        pace=lambda n, k: 3e-11 * 4**n,
    ),
    Solver(
        "exact",
        _WHOLE_MATRIX,
        _ANY_MODEL,
        lambda n, k: 1500 * 4**n,
        evolutions.AllBlocks,
        pace=lambda n, k: 2e-10 * 4**n,
    ),
    Solver(
        "exact",
        _VECTOR,
        _ANY_GATES,
        lambda n, k: passes.state_bytes(2 * 2**n) + 64 * 2**n,
        IdealCircuit,
        pace=lambda n, k: 4e-10 * 2**n,
    ),
    Solver(
        "exact",
        _WHOLE_MATRIX,
        _ANY_PROGRAM,
        lambda n, k: passes.state_bytes(4**n),
        IdealCircuit,
        pace=lambda n, k: 3e-10 * 4**n,
    ),
    Solver(
        "exact",
        "the evolution as a matrix",
        _ANY_CLOSED | {Trait.STATE_ENCODING, Trait.SCRAMBLE, Trait.MIXED_STATE},
        lambda n, k: 200 * 4**n,
        written_evolution,
        pace=lambda n, k: 5e-6 + 1.2e-10 * 8**n,
        takes_whole_steps=True,
    ),
    Solver(
        "exact",
        "the correlation matrix",
        _KEPT | {Trait.RESETS, Trait.TWO_SITES},
        lambda n, k: 200 * n * n,
        interrupted.Correlations,
        pace=lambda n, k: 1e-9 * n,
    ),
    Solver(
        "exact",
        _ALL_BLOCKS,
        _ANY_JUMPS | _READ,
        lambda n, k: 120 * comb(2 * n, n),
        interrupted.MemoryMatrix,
        pace=lambda n, k: 2e-10 * comb(2 * n, n),
    ),
    Solver(
        "exact",
        _WHOLE_MATRIX,
        _ANY_MODEL | _READ | {Trait.STATE_ENCODING},
        lambda n, k: 200 * 4**n,
        interrupted.MemoryMatrix,
        pace=lambda n, k: 5e-10 * 4**n,
    ),
    Solver(
        "emulator",
        "the orbitals",
        {Trait.TWO_SITES},
        lambda n, k: 16 * n * n,
        direct=slater.Orbitals(),
        is_worthwhile=lambda n_sites, n_shots: n_sites > _MOST_LISTED or n_shots == inf,
        pace=lambda n, k: 2e-10 * n,
    ),
    Solver(
        "emulator",
        "the orbitals",
        _OUTCOMES,
        lambda n, k: 16 * n * n,
        slater.orbital_probabilities,
        pace=lambda n, k: 2e-10 * n,
    ),
    Solver(
        "emulator",
        _FIXED_VECTOR,
        _HOP_GATES,
        lambda n, k: _listing_bytes(n) + 16 * n * comb(n, k),
        amplitudes.amplitude_probabilities,
        pace=lambda n, k: 5e-11 * 2**n,
    ),
    Solver(
        "emulator",
        _COVARIANCE,
        {Trait.TWO_SITES, Trait.DEPHASING},
        lambda n, k: 64 * n * n,
        direct=Covariance(),
        is_worthwhile=lambda n_sites, n_shots: n_sites > _MOST_LISTED,
        pace=lambda n, k: 3e-10 * n,
    ),
    Solver(
        "emulator",
        _ONE_BLOCK,
        _HOP_GATES | {Trait.DEPHASING},
        lambda n, k: blocks.state_bytes(comb(n, k) ** 2),
        blocks.block_probabilities,
        is_worthwhile=lambda n_sites, n_shots: n_sites <= _MOST_IN_ONE_BLOCK,
        pace=lambda n, k: 1.5e-10 * comb(n, k) ** 2,
    ),
    Solver(
        "emulator",
        _COVARIANCE,
        {Trait.TWO_SITES, Trait.DEPHASING, Trait.GATE_NOISE},
        lambda n, k: 64 * n * n,
        direct=Covariance(),
        is_worthwhile=_beats_all_blocks,
        pace=lambda n, k: 3e-10 * n,
    ),
    _shot_trees(_HOP_GATES | _NOISE, lambda n, shots: _vectors_beat(comb(2 * n, n), n, shots)),
    Solver(
        "emulator",
        _ALL_BLOCKS,
        _HOP_GATES | _NOISE,
        lambda n, k: blocks.state_bytes(comb(2 * n, n)),
        blocks.block_probabilities,
        pace=lambda n, k: 4e-10 * comb(2 * n, n),
    ),
    Solver(
        "emulator",
        _VECTOR,
        _ANY_GATES,
        lambda n, k: passes.state_bytes(2 * 2**n) + _listing_bytes(n),
        general.vector_probabilities,
        pace=lambda n, k: 8e-10 * 2**n,
    ),
    _shot_trees(_ANY_PROGRAM, lambda n, shots: _vectors_beat(4**n, n, shots)),
    Solver(
        "emulator",
        _WHOLE_MATRIX,
        _ANY_PROGRAM - {Trait.RESETS},
        lambda n, k: passes.state_bytes(4**n),
        general.matrix_probabilities,
        pace=lambda n, k: 7e-10 * 4**n,
    ),
    Solver(
        "emulator",
        _ALL_BLOCKS,
        _HOP_GATES | _NOISE | {Trait.RESETS},
        lambda n, k: 2 * blocks.state_bytes(comb(2 * n, n)),
        partial(readings.probabilities, readings.on_number_blocks),
        partial(readings.records, readings.on_number_blocks),
        pace=lambda n, k: 8e-10 * comb(2 * n, n),
    ),
    Solver(
        "emulator",
        _WHOLE_MATRIX,
        _ANY_PROGRAM,
        lambda n, k: 2 * passes.state_bytes(4**n),
        partial(readings.probabilities, readings.on_pauli_strings),
        partial(readings.records, readings.on_pauli_strings),
        pace=lambda n, k: 1.4e-9 * 4**n,
    ),
    Solver(
        "emulator",
        "each observable's Pauli strings",
        _ANY_PROGRAM - _KEPT - {Trait.RESETS, Trait.ANCILLAS} | {Trait.WIDE_CONES},
        lambda n, k: 0,
        direct=Propagation(),
        pace=lambda n, k: 0.0,
    ),
    Solver(
        "uncoupled",
        "each qubit's own state",
        _ANY_PROGRAM - _KEPT - {Trait.RESETS, Trait.ANCILLAS, Trait.MANY_SITES},
        lambda n, k: 32 * n,
        direct=lone_qubits.LoneQubits(),
        is_worthwhile=lambda n_sites, n_shots: n_shots == inf or n_shots < 2**n_sites,
        pace=lambda n, k: 0.0,
    ),
    Solver(
        "uncoupled",
        "each qubit's own state",
        _ANY_PROGRAM - _KEPT,
        lambda n, k: 32 * n,
        lone_qubits.lone_probabilities,
        pace=lambda n, k: 0.0,
    ),
    Solver(
        "aer", _VECTOR, _ANY_GATES - _KEPT, lambda n, k: 32 * 2**n, pace=lambda n, k: 2.5e-9 * 2**n
    ),
    Solver(
        "aer",
        _WHOLE_MATRIX,
        _ANY_PROGRAM,
        lambda n, k: 32 * 4**n,
        pace=lambda n, k: 1e-8 * 4**n,
    ),
    Solver(
        "dynamics",
        "the operators on a state vector",
        _ANY_CLOSED,
        lambda n, k: 200 * n * 2**n,
        pace=lambda n, k: 0.0,
    ),
    Solver(
        "dynamics",
        "the operators on a density matrix",
        _ANY_MODEL,
        lambda n, k: 200 * n * 4**n,
        pace=lambda n, k: 0.0,
    ),
    # Its size and pace depend on the levels and the excitations that the engine keeps.
    Solver(
        "transmon",
        "the states that the excitations reach",
        _ANY_CLOSED - {Trait.NUMBER_CHANGE}
        | {Trait.MIXED_STATE, Trait.DEPHASING, Trait.QUBIT_JUMPS},
        lambda n, k: 0,
        pace=lambda n, k: 0.0,
    ),
    # A device has no T1 of our choosing, so it cannot carry qubit jumps.
    Solver(
        "device",
        "its qubits",
        _ANY_GATES - _KEPT | _PAUSES | {Trait.DEPHASING},
        lambda n, k: 0,
        pace=lambda n, k: 0.0,
    ),
)

WHO_CAN = "This model can be run by"  # how the advice in a refusal starts
# The engines that a refusal can name.
_SIMULATORS: dict[str, tuple[str, Compiler | None]] = {
    "`ExactEngine()`": ("exact", None),
    "`EmulatorEngine(Compressed())`": ("emulator", Compressed()),
    "`EmulatorEngine(Trotter())`": ("emulator", Trotter()),
    "`EmulatorEngine()`": ("emulator", Verbatim()),
    "`DynamicsEngine()`": ("dynamics", None),
}


def choose_solver(
    engine: str,
    reservoir: Reservoir,
    wanted: Observables | Feed | None = None,
    circuits: Compiler | None = None,
    has_gate_noise: bool = False,
    n_shots: float = inf,
    keeps_state: bool = False,
) -> Solver:
    """This engine's fastest solver for a model, run through these circuits if there are any.

    It goes by the model's traits, so it can refuse a model before any gate has been built.

    Args:
        n_shots: how many are drawn from one circuit.
        keeps_state: whether it will get feeds with a past.

    Raises:
        InputError: if it has none, or its state would not fit. The message names the engines that
            can run the model, if there are any.
    """
    traits = set(reservoir.traits) | (_KEPT if keeps_state else set())
    if wanted is not None:
        traits |= wanted.traits
    try:
        left = _left(traits, circuits, has_gate_noise)
        n_qubits = reservoir.n_qubits if circuits else reservoir.n_sites
        return _fitting_solver(engine, left, n_qubits, reservoir.n_particles, n_shots)
    except InputError as error:
        advice = _who_can(reservoir, traits, has_gate_noise)
        raise InputError(f"{str(error).rstrip('.')}. {advice}") from None


def solver_of_program(
    engine: str, program: Program, wanted: Set[Trait], n_shots: float = inf
) -> Solver:
    """This engine's fastest solver for a program.

    Args:
        wanted: the traits that are needed beside the program's own: those of the observables, and
            gate noise.
        n_shots: how many are drawn from one circuit.

    Raises:
        InputError: if it has none, or its state would not fit.
    """
    size = program.n_qubits + program.n_ancillas, len(program.occupied)
    return _fitting_solver(engine, program.traits | wanted, *size, n_shots)


def _fitting_solver(
    engine: str, traits: Set[Trait], n_sites: int, n_particles: int, n_shots: float = inf
) -> Solver:
    """The engine's first row that handles these traits, is worthwhile, and fits in memory.

    A slower solver can take less memory, as when there are few particles on many sites.
    """
    own = [solver for solver in SOLVERS if solver.engine == engine]
    if engine == "exact":
        own = [each for each in own if (each.run is IdealCircuit) == (Trait.OWN_CIRCUIT in traits)]
    able = [solver for solver in own if traits <= solver.handles]
    if not able:
        who = {"device": "a device", "transmon": "transmons"}.get(engine, f"the {engine} engine")
        widest = max(own, key=lambda solver: len(solver.handles))
        raise InputError(f"{who} cannot carry {first_trait(traits - widest.handles).value}")
    for solver in able:
        is_worthwhile = solver.is_worthwhile(n_sites, n_shots)
        if is_worthwhile and fits_in_memory(solver.size(n_sites, n_particles)):
            return solver
    fastest = next(solver for solver in able if not solver.direct)
    require_memory(
        f"in the {engine} engine, {fastest.state}",
        lambda n: fastest.size(n, n_particles * n // n_sites),  # at the same filling
        n_sites,
        "sites",
    )
    return fastest


def _left(traits: Set[Trait], circuits: Compiler | None, has_gate_noise: bool) -> Set[Trait]:
    """The traits that a solver has to handle."""
    if circuits is not None:
        left = circuits.gate_traits(traits)
        return left | {Trait.GATE_NOISE} if has_gate_noise else left
    if {Trait.READOUT_LOSS, Trait.OTHER_BASIS} <= traits:  # flips of bits would miss the coherences
        return traits | {Trait.STRING_JUMPS}
    return traits


def _who_can(reservoir: Reservoir, traits: Set[Trait], has_gate_noise: bool) -> str:
    def solver_of(engine: str, circuits: Compiler | None, noisy: bool) -> Solver | None:
        if circuits and not circuits.carries(reservoir):
            return None
        size = reservoir.n_qubits if circuits else reservoir.n_sites, reservoir.n_particles
        try:
            return _fitting_solver(engine, _left(traits, circuits, noisy), *size)
        except InputError:
            return None

    able = []
    for description, (engine, circuits) in _SIMULATORS.items():
        if not (solver := solver_of(engine, circuits, has_gate_noise)):
            solver = solver_of(engine, circuits, False)
            description += " with ideal gates (`device=None`)"
        if solver:
            by_cones = isinstance(solver.direct, ShotTrees | Propagation)
            needs_few = by_cones and reservoir.n_qubits > MOST_HELD
            able.append(f"{description} for a few input values" if needs_few else description)
    if not able:
        return "No simulator can run this model at this size."
    return f"{WHO_CAN} {', or by '.join(able)}."
