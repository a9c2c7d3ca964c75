"""A plan applied to some input: the rounds and jobs that a device would run, and their cost."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from qrc_hw.circuits.operations import Reset
from qrc_hw.circuits.program import Outline
from qrc_hw.devices import cost as limits
from qrc_hw.devices.calibration import RESET
from qrc_hw.devices.cost import BY_FORMULA, JobShare, Pricing, Rounds, split_into_jobs
from qrc_hw.devices.native import fractional_gates
from qrc_hw.devices.noise import LOST_CONTRAST, contrast_loss
from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.jobs import KEY_BYTES, Job, Pub, circuit_readings, reading_keys, shot_bytes
from qrc_hw.execution.mitigation import mitigator_named
from qrc_hw.execution.plan import Plan
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed, with_positions

MAX_READINGS = 5_000_000  # in one schedule; the paper's whole protocol has 50,000
NOT_REHEARSED = ("fractional gates", "crosstalk", "leakage")

Streams = Iterable[Iterable[Feed]]  # each is what one call of `Engine.stream` is given
Circuit = tuple[Outline, str]  # with the basis that it is measured in

_ENTRY = np.dtype(
    [
        ("key", np.uint8, KEY_BYTES),
        ("feed", np.int64),
        ("signal", np.int64),
        ("reading", np.int64),
        ("depth", np.int64),  # in blocks of the program
        ("variant", np.int64),  # its index among the schedule's
        ("tile", np.int64),
        ("moment", float),
    ]
)


class Schedule:
    """Every reading of some streams, on the tile and at the moment that the plan gives it.

    A reading is named by its input, and is run only once. Where the tiles' loads come out uneven,
    a few readings change tiles, since the fullest tile sets the cost. With resets, a
    signal's readings are one circuit, which runs on as many tiles as its size allows.

    Args:
        known: the names of readings that have been measured before.

    Attributes:
        plan: as the device runs it, without the tiles that get no reading.
        n_readings: how many are to be run. A reading counts once for each variant.
        shares: for each job, the rounds that it holds and its estimated time.
    """

    def __init__(self, plan: Plan, streams: Streams, known: Container[bytes] = ()) -> None:
        self._positions: list[int] = []  # of each feed in its stream
        self._variants: dict[tuple[str, str], int] = {}  # by their basis and change
        self._n_channels = 1
        entries, is_new = self._list_entries(plan, streams, known)
        entries = entries[is_new]
        circuits = self._circuit_numbers(plan.with_random_phases(), entries)
        order = np.lexsort([entries["moment"], circuits])
        entries, (_, starts) = entries[order], np.unique(circuits[order], return_index=True)
        groups = np.split(entries, starts)[1:]
        self.plan, self.n_readings = plan.with_random_phases(), len(entries)
        if plan.reservoir.reads_each_step:
            self.plan = self.plan.sized_for(entries["depth"].max(initial=0), self._n_channels)
            n_tiles = len(self.plan.tiles)
            self._rounds = [np.repeat(group[:, None], n_tiles, axis=1) for group in groups]
        else:
            for group in () if plan.extrapolates else groups:  # all gains need the same tiles
                _level(group["tile"], len(plan.tiles))
            used, entries["tile"] = np.unique(entries["tile"], return_inverse=True)
            tiles = tuple(plan.tiles[tile] for tile in used) or plan.tiles
            self.plan = replace(self.plan, tiles=tiles)
            self._rounds = [_in_rounds(group, len(tiles)) for group in groups]
        work = [(self._outline_of(rounds), len(rounds)) for rounds in self._rounds]
        self.shares = job_shares(self.plan, work) if plan.shots and work else []

    @property
    def deepest(self) -> Outline:
        """The circuit of the latest reading, without any change."""
        last = max((rounds["reading"].max() for rounds in self._rounds), default=0)
        return self.plan.outline(last, self._n_channels)

    def check_runnable(self) -> None:
        """Raise InputError, before it is built, for a circuit that the device cannot take."""
        plan, deepest = self.plan, self.deepest
        assert plan.device is not None
        if Reset in map(type, deepest.program.operations) and RESET in plan.device.lacks:
            raise InputError(
                f"{plan.device.name} cannot reset a qubit in mid-circuit, as this reservoir does; "
                "choose a device that can, such as one of IBM's Heron processors"
            )
        circuits = map(self._outline_of, self._rounds)
        gates = max((each.two_qubit_gates for each in circuits), default=0) * len(plan.tiles)
        if plan.reservoir.reads_each_step and gates > limits.MOST_GATES_WITH_RESETS:
            raise InputError(
                f"a circuit with resets would have {gates:,} two-qubit gates on {len(plan.tiles)} "
                f"tile(s), over the limit of {limits.MOST_GATES_WITH_RESETS:,}; feed shorter "
                "signals (in a forecast, task.stretch), or use fewer Trotter steps or tiles"
            )
        if gates > limits.MAX_TWO_QUBIT_GATES:
            raise InputError(
                f"a circuit would have {gates:,} two-qubit gates, over IBM's limit of "
                f"{limits.MAX_TWO_QUBIT_GATES:,}; use a larger dt, shorter windows or fewer tiles"
            )
        size = round_bytes(plan, deepest)
        if self.shares and size > limits.MOST_RESULT_BYTES:
            raise InputError(
                f"the shots of one circuit would make a result of {size / 1e6:,.1f} MB, over the "
                f"limit of {limits.MOST_RESULT_BYTES / 1e6:g} MB for a job; use fewer shots"
            )

    def require_signal(self) -> None:
        """Raise InputError if only noise would be read.

        The published errors decide, since a device is seldom better than those.
        """
        assert self.plan.device is not None
        if not self.shares:
            return
        published = replace(self.plan, device=self.plan.device.as_published())
        if (left := contrast(published, self.deepest)) < LOST_CONTRAST:
            raise InputError(
                "these circuits are too deep for any signal to survive: even by the published "
                f"errors of {self.plan.device.name}, {left:.1%} of the contrast is left after "
                f"{self.cost()['two_qubit_gates']:,} two-qubit gates. Use fewer steps, fewer sites "
                f"or compressed circuits. To pay for them all the same, add `allow_too_deep=True`"
            )

    def cost(self, pricing: Pricing = BY_FORMULA) -> dict[str, Any]:
        """The circuits, tiles and QPU time, under the keys that the commands' JSON has."""
        plan, deepest = self.plan, self.deepest
        assert plan.device is not None
        n_bases = len({basis for basis, _ in self._variants})
        cost = circuit_cost(plan, self.n_readings, n_bases, deepest) | {
            "device": plan.device.name,
            "noise": plan.device.noise,
            "not_rehearsed": list(NOT_REHEARSED),
            "tiles": len(plan.tiles),
            "qubits": len(plan.tiles) * plan.reservoir.n_qubits,
            "contrast": contrast(plan, deepest),
        }
        if plan.shots:
            seconds = [pricing.estimate(share.qpu_seconds) for share in self.shares]
            cost |= {
                "jobs": len(seconds),
                "qpu_seconds": sum(seconds),
                "longest_job_seconds": max(seconds),
                "max_qpu_seconds": sum(pricing.allowance(s.qpu_seconds) for s in self.shares),
                "estimated_from": pricing.basis,
                "largest_result_bytes": max(share.result_bytes for share in self.shares),
            }
        return cost

    def jobs(self, streams: Streams, shares: Sequence[JobShare] | None = None) -> Iterator[Job]:
        """Its jobs, or those of some shares. Their angles are worked out from the same streams."""
        feeds = [feed for stream in streams for feed in stream]
        seeds = [self.plan.seeds(*pair) for pair in zip(feeds, self._positions, strict=True)]
        for share in self.shares if shares is None else shares:
            pubs = [
                self._pub(self._rounds[group][rounds.start : rounds.stop], feeds, seeds)
                for group, rounds in share.parts
            ]
            yield Job(self.plan.tiles, self._n_channels, share.qpu_seconds, pubs)

    def _list_entries(
        self, plan: Plan, streams: Streams, known: Container[bytes]
    ) -> tuple[np.ndarray, np.ndarray]:
        """An entry for every reading, and whether it is the first with its name."""
        parts, is_new, seen = [], list[bool](), set[bytes]()
        for stream in streams:
            for feed, position in with_positions(stream, plan.n_passes):
                ends = circuit_readings(feed, plan.reservoir)
                check_reading_count(len(is_new) + len(ends) * len(ends.read_at))
                keys = list(reading_keys(feed, plan.reservoir))
                for key in keys:
                    is_new.append(key not in seen and key not in known)
                    seen.add(key)
                parts.append(_entries_of(plan, ends, position, keys))
                parts[-1]["feed"] = len(self._positions)
                variant = feed.basis, feed.change
                parts[-1]["variant"] = self._variants.setdefault(variant, len(self._variants))
                self._positions.append(position)
                self._n_channels = feed.n_channels
        return np.concatenate(parts), np.array(is_new)

    def _circuit_numbers(self, plan: Plan, entries: np.ndarray) -> np.ndarray:
        """For each entry, the place of its circuit in the run. Equal circuits are sent once."""
        variants = list(self._variants)
        pairs = entries["reading"] * len(variants) + entries["variant"]
        distinct, which = np.unique(pairs, return_inverse=True)
        circuits = [
            (plan.outline(reading, self._n_channels, *variants[index]), variants[index][0])
            for reading, index in zip(*np.divmod(distinct, len(variants)), strict=True)
        ]
        places = {circuit: place for place, circuit in enumerate(in_running_order(circuits))}
        return np.array([places[circuit] for circuit in circuits], np.int64)[which]

    def _variant_of(self, rounds: np.ndarray) -> tuple[str, str]:
        """A basis and a change that give these rounds' circuit. An idle tile's entry has none."""
        return list(self._variants)[rounds["variant"].max()]

    def _outline_of(self, rounds: np.ndarray) -> Outline:
        """The circuit that all these rounds run."""
        reading = rounds["reading"].max()
        return self.plan.outline(reading, self._n_channels, *self._variant_of(rounds))

    def _pub(self, rounds: np.ndarray, feeds: list[Feed], seeds: list[np.ndarray]) -> Pub:
        plan, variant = self.plan, self._variant_of(rounds)
        program, n_blocks = self._outline_of(rounds)
        n_slots = program.n_slots
        angles = (plan.n_realisations, n_blocks, n_slots)
        per_block = 24 * rounds.size * plan.n_realisations * n_slots
        require_memory("one job", lambda n: n * per_block, n_blocks, "Trotter steps")
        parameters = np.zeros((*rounds.shape, *angles))
        filled = rounds[rounds["reading"] >= 0]
        for feed, reading in set(filled[["feed", "reading"]].tolist()):
            here = (rounds["feed"] == feed) & (rounds["reading"] == reading)
            signals = rounds["signal"][here]
            fed = feeds[feed][signals].only(reading)
            compiled = plan.compile(fed, seeds[feed][signals])
            parameters[here] = compiled.slots.reshape(-1, *angles)
        keys, readings = rounds["key"].copy(), rounds["reading"].copy()
        return Pub(keys, readings, np.ascontiguousarray(parameters.swapaxes(1, 2)), *variant)


def in_running_order(circuits: Iterable[Circuit]) -> list[Circuit]:
    """The distinct ones among these circuits, the shallowest first."""
    return sorted(dict.fromkeys(circuits), key=lambda circuit: circuit[0].n_blocks)


def check_reading_count(count: int) -> None:
    """Raise InputError if a device run would have too many circuits to lay out."""
    check_integer("the number of circuits for a device", count, 1, MAX_READINGS)


def circuit_cost(plan: Plan, n_readings: int, n_bases: int, deepest: Outline) -> dict[str, Any]:
    """The part of a cost that needs no device. `deepest` is the deepest circuit, unchanged."""
    gain = max(change.gain for change in mitigator_named(plan.mitigation).changes)
    gates = _two_qubit_gates(plan, deepest)
    return {
        "compiler": repr(plan.circuits),
        "circuits": n_readings,
        "bases": n_bases,
        "shots": plan.kept_shots * plan.n_realisations * plan.n_parts or None,
        "two_qubit_gates": gates,
        **({"folded_gates": gain * gates, "parts": plan.n_parts} if gain > 1 else {}),
    }


@lru_cache(maxsize=16)
def contrast(plan: Plan, circuit: Outline) -> float:
    """The share of its contrast that ⟨n_j⟩ keeps in this circuit, on the median tile.

    Resets and measurements renew it, so with those the blocks of one input value count.
    """
    if plan.reservoir.acts_in_mid_circuit:
        circuit = circuit._replace(n_blocks=min(circuit.n_blocks, circuit.program.period))
    losses = [circuit.total(partial(contrast_loss, chain=chain)) for chain in plan.chains]
    # Those losses are for CZ gates, and a device may need fewer fractional ones.
    share_sent = _two_qubit_gates(plan, circuit) / (circuit.two_qubit_gates or 1)
    return float(np.exp(-share_sent * np.median(losses or 0.0)))


def job_shares(plan: Plan, work: Sequence[tuple[Outline, int]]) -> list[JobShare]:
    """How rounds are shared among jobs. `work` has each circuit with its number of rounds."""
    rounds = [_rounds(plan, *each) for each in work]
    no_gates = _rounds(plan, Outline(work[0][0].program.part(()), 0), 1)
    return split_into_jobs(rounds, replace(no_gates, n_sets=2 * plan.n_check_sets), plan.chains)


def round_bytes(plan: Plan, circuit: Outline) -> int:
    """The raw bits of one round, which is never split between jobs."""
    return _rounds(plan, circuit, 1).round_bytes(len(plan.tiles))


def _rounds(plan: Plan, circuit: Outline, n_rounds: int) -> Rounds:
    n_sets = plan.n_realisations * plan.n_repeats
    size = shot_bytes(plan.reservoir, max(0, circuit.n_blocks - 1))  # each block may hold a reading
    return Rounds(
        circuit, n_rounds, n_sets, plan.billed_shots_per_set, size, plan.n_twirls, plan.twirled
    )


def _two_qubit_gates(plan: Plan, circuit: Outline) -> int:
    return circuit.total(fractional_gates) if plan.fractional else circuit.two_qubit_gates


def _entries_of(plan: Plan, feed: Feed, position: int, keys: list[bytes]) -> np.ndarray:
    entries = np.zeros((len(feed), len(feed.read_at)), _ENTRY)
    entries["key"] = np.frombuffer(b"".join(keys), np.uint8).reshape(*entries.shape, KEY_BYTES)
    entries["signal"], entries["reading"] = np.arange(len(feed))[:, None], feed.read_at
    entries["depth"] = [plan.circuits.n_blocks(plan.reservoir, index) for index in feed.read_at]
    placement = plan.place(feed, position)
    entries["tile"] = placement.tiles.reshape(len(feed), -1)
    entries["moment"] = placement.moments.reshape(len(feed), -1)
    return entries.ravel()


def _level(tiles: np.ndarray, n_tiles: int) -> None:
    """Move the last readings of the fullest tiles to the emptiest, in place."""
    most = -(-len(tiles) // n_tiles)
    vacancies = (most - np.bincount(tiles, minlength=n_tiles)).clip(min=0)
    surplus = np.concatenate([np.flatnonzero(tiles == tile)[most:] for tile in range(n_tiles)])
    tiles[surplus] = np.repeat(np.arange(n_tiles), vacancies)[: len(surplus)]


def _in_rounds(entries: np.ndarray, n_tiles: int) -> np.ndarray:
    """Deal entries, in the order of their moments, into (n_rounds, n_tiles). Idle tiles read −1."""
    rounds = np.zeros((np.bincount(entries["tile"]).max(), n_tiles), _ENTRY)
    rounds["reading"] = -1
    for tile in range(n_tiles):
        own = entries[entries["tile"] == tile]
        rounds[: len(own), tile] = own
    return rounds
