"""A quick stand-in for a rehearsal, with which a search drops its poor settings."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.error_bars import with_plain_error_bars
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import contrast
from qrc_hw.model.feed import Feed
from qrc_hw.model.observables import Observables, all_outcomes
from qrc_hw.model.reservoir import Reservoir

# A linear readout learns around lost contrast, so noise costs it only shots. A mitigated shot is
# worth this power of the contrast in ideal ones: 4.7 to 7.4, for 4 to 14 coarse steps on realistic
# Kingston and Torino, with and without an interaction.
_WORTH_OF_A_SHOT = 6


class RoughEngine(EmulatorEngine):
    """The means of ideal circuits, with Gaussian errors about as large as the rehearsal's."""

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        ideal = EmulatorEngine(self.circuits_for(reservoir), None)
        return ideal.seconds(reservoir, feed, observables)

    def _estimate_chunk(
        self, plan: Plan, feed: Feed, position: int, observables: Observables
    ) -> np.ndarray:
        assert plan.shots is not None
        if self.direct_solver(replace(plan, shots=None), feed, None):
            # A long chain has no list of outcomes, and its rehearsal takes little longer.
            return super()._estimate_chunk(plan, feed, position, observables)
        without_device = replace(self, device=None, tiles=None)  # so that it applies the damping
        ideal = without_device._readings(replace(plan, device=None, tiles=()), feed, position, None)
        probabilities = ideal.probabilities().mean(axis=2)
        table = observables.evaluate(all_outcomes(observables.n_sites).astype(float))
        means, squares = (np.tensordot(probabilities, each, 1) for each in (table, table**2))
        kept = contrast(
            plan, plan.circuits.n_blocks(plan.reservoir, feed.read_at[-1]), feed.n_channels
        )
        shots = max(1e-6, plan.shots * kept**_WORTH_OF_A_SHOT)
        stderr = np.sqrt((squares - means**2).clip(min=0) / shots)
        # Philox can jump to any counter, so the errors do not depend on how feeds are cut.
        per_signal = -(-means[0].size // 4)
        seed = [plan.seed, *feed.basis.encode()]
        rng = np.random.Generator(np.random.Philox(seed, counter=position * per_signal))
        uniform = rng.random((len(means), 4 * per_signal))[:, : means[0].size]
        noise = ndtri(uniform.clip(min=1e-12)).reshape(means.shape)
        return with_plain_error_bars(means + stderr * noise, stderr)
