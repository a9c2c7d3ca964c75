"""The engines that run circuits on our own kernels: the emulator, and two variations of it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.execution.engines.chunks import Chunk, ReadingsChunk
from qrc_hw.execution.engines.simulator import Simulator
from qrc_hw.execution.estimation import Averaging, with_plain_error_bars
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import contrast
from qrc_hw.model.feed import Feed
from qrc_hw.model.hamiltonians import PauliModel
from qrc_hw.model.observables import Observables, all_outcomes
from qrc_hw.model.paulis import Z_BASIS, PauliTerms, qubits_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait
from qrc_hw.solvers.gates import blocks
from qrc_hw.solvers.table import Solver

# A linear readout learns around lost contrast, so noise costs it only shots. A mitigated shot is
# worth this power of the contrast in ideal ones: 3.2 to 5.5, for 4 to 14 coarse steps on realistic
# Kingston and Torino, with and without an interaction.
_WORTH_OF_A_SHOT = 4.4
_FINE_STEPS = Trotter(dt=None, steps=10)


class EmulatorEngine(Simulator):
    """Simulates the circuits with our own kernels. It gives AerEngine's results, far faster.

    Without a device the two agree to rounding. On one, fermions that are measured in Z get only
    the main part of T1's pull, and the two agree to about 0.001. Free fermions without resets can
    then have as many sites as fit on the device. docs/long_chains.md has the methods.

    In `qrc.run` and `Model.predict`, what you leave out is the experiment's or the model's.

    Args:
        circuits: by default `Compressed()` on a device, and `Trotter()` without one, for Pauli
            terms or with resets. A reservoir whose step is a circuit takes none.
        shots: for each reading, by default 4,096; None for the probabilities themselves.
        seed: by default None, for fresh randomness on every run.
        device: whose noise to add; by default None, for ideal gates.
        mitigation: on a device, "readout" correction, "postselect" on particle number, "none",
            or by default "auto", for both where they are valid. "zne" also twirls, and
            extrapolates to zero noise from folded circuits, which share the shots.
        tiles: on a device, at most this many tiles, or the tiles themselves as lists of qubits.
            By default, as many good ones as fit.
        twirling: on a device, rehearse IBM's Pauli twirling, as the average over all twirls.
        dynamical_decoupling: on a device, rehearse IBM's pulses on waiting qubits.

    Raises:
        InputError: for a setting that is out of range, or tiles without a device.
    """

    name = "emulator"
    circuits_at_once = blocks.WIDTH

    def _plan_without_tiles(self, reservoir: Reservoir) -> Plan:
        plan = super()._plan_without_tiles(reservoir)
        # After an extrapolation, the scatter of a device's random phases is a main error.
        return plan.with_random_phases() if plan.shots and plan.extrapolates else plan


class RoughEngine(EmulatorEngine):
    """A quick stand-in for a rehearsal, with which a search drops its poor settings.

    It gives the means of ideal circuits, with Gaussian errors about as large as the rehearsal's.
    """

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        ideal = EmulatorEngine(self.circuits_for(reservoir), None)
        return ideal.seconds(reservoir, feed, observables)

    def solver_for(self, plan: Plan, feed: Feed, observables: Observables | None) -> Solver:
        # A long chain has no list of outcomes, and its rehearsal takes little longer.
        if observables is None or super().solver_for(replace(plan, shots=None), feed, None).direct:
            return super().solver_for(plan, feed, observables)
        wanted = {Trait.MANY_SITES} | feed.traits & {Trait.KEPT_STATE}
        return self._solver(replace(plan, tiles=()).deepest(feed).program, wanted)

    def _estimate_chunk(self, chunk: Chunk, observables: Observables) -> np.ndarray:
        plan, feed, position = chunk.plan, chunk.feed, chunk.position
        assert plan.shots is not None
        if chunk.solver.direct:
            return super()._estimate_chunk(chunk, observables)
        damped = Averaging(plan.reservoir, "none", feed.basis == Z_BASIS, feed.basis)
        ideal = ReadingsChunk(
            replace(plan, device=None, tiles=()), feed, position, chunk.solver, damped
        )
        probabilities = ideal.probabilities().mean(axis=2)
        bits, weak = 1.0 * all_outcomes(observables.n_sites), damped.undone(None)
        table = observables.evaluate(weak.corrected(bits) if weak else bits)
        means, squares = (np.tensordot(probabilities, each, 1) for each in (table, table**2))
        kept = contrast(plan, plan.deepest(feed))
        shots = max(1e-6, plan.shots / plan.n_parts * kept**_WORTH_OF_A_SHOT)
        stderr = np.sqrt((squares - means**2).clip(min=0) / shots)
        # Philox can jump to any counter, so the errors do not depend on how feeds are cut.
        per_signal = -(-means[0].size // 4)
        seed = [plan.seed, *feed.variant.encode(), *([feed.past.n_readings] if feed.past else [])]
        rng = np.random.Generator(np.random.Philox(seed, counter=position * per_signal))
        uniform = rng.random((len(means), 4 * per_signal))[:, : means[0].size]
        noise = ndtri(uniform.clip(min=1e-12)).reshape(means.shape)
        found = with_plain_error_bars(means + stderr * noise, stderr)
        # Ideal shots all pass a post-selection, so every selection has the same estimates.
        return np.concatenate([found] * len(chunk.averaging.selections))


class UncoupledEngine(Simulator):
    """A control in which each qubit evolves alone, and without a device's noise.

    It runs the circuits without their two-qubit gates. What remains of a hop turns each of its
    qubits, so a driven one still responds to the input. What would remain of any other bond depends
    on how its gate happens to be written, and may not respond at all. Such bonds are therefore
    taken out of the model: an interaction is dropped, and Pauli terms become fields like a hop's.
    """

    name = "uncoupled"

    def circuits_for(self, reservoir: Reservoir) -> Compiler:
        circuits = super().circuits_for(reservoir)
        # A fit would write the fields of Pauli terms as gates on two qubits again.
        return _FINE_STEPS if reservoir.paulis and not isinstance(circuits, Trotter) else circuits

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        return 0.0  # next to nothing, beside the run that it is a control for

    def _plan_without_tiles(self, reservoir: Reservoir) -> Plan:
        return super()._plan_without_tiles(_with_hops_alone(reservoir))


@lru_cache(maxsize=16)
def _with_hops_alone(reservoir: Reservoir) -> Reservoir:
    """The reservoir without its interaction, and with fields in place of Pauli terms' bonds."""
    if not reservoir.paulis:
        return replace(reservoir, interaction=0.0)
    h0, *drives = reservoir.paulis.operators
    # In a bond Z is an interaction, but a drive needs every letter to bring the input in.
    fields = PauliModel(_as_fields(h0, "XY"), [_as_fields(each, "XYZ") for each in drives])
    return replace(reservoir, couplings=fields, interaction=0.0)


def _as_fields(terms: PauliTerms, letters: str) -> list[tuple[str, float]]:
    """The terms, with each that joins qubits shared among them as fields along these letters.

    Inside a chain, XX + YY then turns a qubit as fast as the remains of its two hops do. The fields
    take no sign from their terms, so that those of two bonds cannot cancel.
    """
    n_qubits = len(next(iter(terms)))
    fields = [("I" * n_qubits, 0.0)]  # so that some term is left
    for label, weight in terms.items():
        if (n_joined := len(qubits_of(label))) < 2:
            fields.append((label, weight))
            continue
        for qubit in qubits_of(label, letters):
            alone = (label[-1 - qubit] + "I" * qubit).rjust(n_qubits, "I")
            fields.append((alone, abs(weight) / n_joined))
    return fields
