"""How many shots or windows a QPU budget buys for a classification."""

from bisect import bisect_right
from dataclasses import dataclass, replace

from qrc_hw.devices.cost import allowance
from qrc_hw.devices.tiling import Tile
from qrc_hw.experiments.experiment import Experiment
from qrc_hw.learning.protocols import Windows
from qrc_hw.sampling.plan import Plan
from qrc_hw.sampling.schedule import job_shares

FEWEST_SHOTS, MOST_SHOTS = 8, 10_000


@dataclass(frozen=True)
class Budget:
    """A limit on what `ibm plan` asks for. It needs only the sizes of the data, not its samples.

    Attributes:
        stream_sizes: the numbers of training and of test signals, which fill rounds of their own.
    """

    seconds: float
    stream_sizes: tuple[int, ...]
    n_channels: int
    tiles: tuple[Tile, ...]

    def job_seconds(self, experiment: Experiment) -> list[float]:
        """The estimate for each job, if every signal has room for all its windows."""
        reservoir, windows = experiment.reservoir, experiment.protocol
        assert isinstance(windows, Windows)
        plan = Plan(reservoir, experiment.circuits, experiment.shots).with_random_phases()
        plan = replace(
            plan, device=experiment.loaded_device, tiles=self.tiles, twirled=experiment.ibm.twirling
        )
        counts = []
        for cut in windows.cuts(reservoir.n_nodes):
            rounds = sum(-(-size * cut.n_pieces // len(self.tiles)) for size in self.stream_sizes)
            depth = plan.circuits.n_blocks(reservoir, cut.read_at[-1])
            counts += [(depth, rounds)] * len(experiment.bases)
        return [share.qpu_seconds for share in job_shares(plan, sorted(counts), self.n_channels)]

    def needed(self, experiment: Experiment) -> int:
        """The budget that it needs."""
        return sum(map(allowance, self.job_seconds(experiment)))

    def with_most_shots(self, experiment: Experiment) -> Experiment | None:
        """With as many shots as fit; None if that is too few to be of use."""
        choices = range(FEWEST_SHOTS, MOST_SHOTS + 1)
        fit = bisect_right(
            choices, self.seconds, key=lambda shots: self.needed(replace(experiment, shots=shots))
        )
        return replace(experiment, shots=choices[fit - 1]) if fit else None

    def with_most_windows(self, experiment: Experiment, most: int) -> Experiment | None:
        """With as many windows as fit, up to `most`; None if that is under two for each segment."""
        windows = experiment.protocol
        assert isinstance(windows, Windows) and windows.n_segments

        def with_windows(count: int) -> Experiment:
            return replace(experiment, protocol=replace(windows, n_windows=count))

        choices = range(min(most, 2 * windows.n_segments), most + 1)
        fit = bisect_right(choices, self.seconds, key=lambda n: self.needed(with_windows(n)))
        return with_windows(choices[fit - 1]) if fit else None
