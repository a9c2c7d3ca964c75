"""A device: how it is loaded, cut into tiles, made realistic, and saved as a profile."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import rustworkx
from pydantic import Field
from qiskit.providers import BackendV2
from scipy.special import ndtri

from qrc_hw.circuits.graphs import Shape, outwards
from qrc_hw.devices.backends import from_backend, snapshot_calibration
from qrc_hw.devices.calibration import (
    MAX_QUBITS,
    RZZ,
    USUAL_REP_DELAY_US,
    Coupler,
    Entangler,
    OptionalInstruction,
    Qubit,
)
from qrc_hw.errors import InputError, check_integer, check_positive
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.settings.base import Settings, SettingsTable, from_table
from qrc_hw.settings.types import NOT_STORED, NonNegative
from qrc_hw.storage.documents import digest, intact, read_json, write_atomically
from qrc_hw.storage.formats import PROFILE

DEFAULT_DEVICE = "fake_kingston"

# How much worse than its calibration a device is on the day. docs/devices.md has the evidence.
Noise = Literal["realistic", "calibrated"]
REALISTIC_SCALE = 2.0
_READOUT_MEDIAN, _READOUT_90TH = 1.4, 3.0  # measured readout errors over published ones
_STRAY_PHASE = 0.02  # the standard deviation over the qubits, in radians
_WORST_ERROR = 0.4  # at 0.5 a gate or a readout carries nothing


class Device(Settings):
    """A quantum processor's qubits and couplers, with their errors. Get one from `Device.load`.

    Attributes:
        name: as messages and results give it, such as "fake_kingston".
        qubits: for each, T1, T2, and the errors and durations of its gates and its readout.
        couplers: for each pair of qubits that has a two-qubit gate, its error and duration.
        gate: the native two-qubit gate.
        rep_delay_us: the wait between shots, which dominates QPU time.
        calibrated: when the numbers were measured; empty if that is not known.
        notes: what was wrong or missing in the calibration, and what was done about it.
        drift: for rehearsals, a readout error that grows from 0 to this during a run, unknown to
            mitigation.
        published: what the provider states, if these numbers are a pessimistic guess at the truth.
        lacks: "reset" and "rzz", if the device is known to have no such instruction.
        twirled: whether its errors are averaged over twirls; see `with_twirls`.
        decoupled: whether its waiting qubits get pulses; see `with_decoupling`.
    """

    name: str
    qubits: Annotated[tuple[Qubit, ...], Field(min_length=1, max_length=MAX_QUBITS)] = field(
        repr=False
    )
    couplers: tuple[Coupler, ...] = field(repr=False)
    gate: Entangler = "cz"
    rep_delay_us: NonNegative = USUAL_REP_DELAY_US
    calibrated: str = ""
    notes: tuple[str, ...] = field(default=(), repr=False)
    drift: Annotated[NonNegative, Field(le=0.5)] = 0.0
    published: Self | None = field(default=None, repr=False)
    lacks: tuple[OptionalInstruction, ...] = field(default=(), repr=False)
    twirled: Annotated[bool, NOT_STORED] = field(default=False, repr=False)
    decoupled: Annotated[bool, NOT_STORED] = field(default=False, repr=False)

    def __post_init__(self) -> None:
        if self.published is not None and len(self.published.qubits) != len(self.qubits):
            raise InputError("the published calibration must have the same qubits")
        for coupler in self.couplers:
            for end in (coupler.first, coupler.second):
                check_integer("a coupler's qubit", end, 0, len(self.qubits) - 1)

    @classmethod
    def load(cls, source: str | Path | BackendV2 = DEFAULT_DEVICE) -> "Device":
        """Read a device from a snapshot's name, a backend, IBM's calibration CSV, or a profile.

        Args:
            source: the name of one of IBM's snapshots, by default "fake_kingston"; a Qiskit
                backend; or the path of a calibration export (.csv) or of a profile (.json).

        Raises:
            InputError: if there is no such snapshot or file, or the file is damaged.
        """
        if isinstance(source, BackendV2):
            return cls(**from_backend(source))
        if not isinstance(source, str | Path):
            raise InputError(f"a device is a name, a file or a Qiskit BackendV2; got {source!r}")
        path = Path(source)
        if path.suffix.lower() == ".json":
            return _read_profile(path)
        if path.suffix or path.is_file():
            from qrc_hw.devices.ibm_csv import read_ibm_csv  # only here, since it loads pandas

            return cls(**read_ibm_csv(path))
        return _snapshot(str(source))

    def realistic(self, scale: float = REALISTIC_SCALE, seed: int = 0) -> "Device":
        """This device as it is likely to behave on the day. That is a planning assumption.

        Gate errors, 1/T1 and 1/T2 are multiplied by `scale`. Each qubit's readout errors get a
        factor with a median of 1.4 and a 90th percentile of 3, which a rehearsal's mitigation has
        to measure for itself. Each qubit also gets a fixed phase of about 0.02 rad in every layer
        of rotations. Tiles are still chosen from the published numbers.

        Args:
            scale: how many times worse than published its gates and lifetimes are.
            seed: of the readout's factors and the phases.

        Raises:
            InputError: unless the scale is positive, and the seed a whole number.
        """
        scale, seed = check_positive("scale", scale), check_integer("seed", seed, 0)
        return _realistic(self.as_published(), scale, seed)

    def as_published(self) -> Self:
        """The device that `realistic` started from; otherwise this one."""
        return self.published or self

    @cached_property
    def in_mid_circuit(self) -> Self:
        """The device with each qubit's mid-circuit measurement, if any, in place of its readout."""
        published = self.published and self.as_published().in_mid_circuit
        qubits = tuple(qubit.in_mid_circuit() for qubit in self.qubits)
        return replace(self, qubits=qubits, published=published)

    @cached_property
    def with_fractional_gates(self) -> Self:
        """The device with the error of RZZ for each working coupler, where that is known.

        Raises:
            InputError: if the device has no such gate.
        """
        if RZZ in self.lacks:
            raise no_fractional_gates(self.name)
        couplers = tuple(
            replace(c, error=c.rzz_error) if c.usable and c.rzz_error is not None else c
            for c in self.couplers
        )
        published = self.published and self.as_published().with_fractional_gates
        return replace(self, couplers=couplers, published=published)

    def with_twirls(self) -> Self:
        """The device with its errors averaged over all Pauli twirls of its gates and its readout.

        T1 then pulls towards neither state, stray phases dephase, and bits are misread evenly.
        """
        qubits = tuple(
            replace(q, read_up=q.read_error, read_down=q.read_error) for q in self.qubits
        )
        return replace(self, qubits=qubits, twirled=True)

    def with_decoupling(self) -> Self:
        """The device with two X pulses in every wait that has room for them.

        They have their own errors, and undo the qubit's stray phase and T1's pull. T2 stays, since
        it is calibrated with an echo already.
        """
        return replace(self, decoupled=True)

    @property
    def steady_population(self) -> float:
        """The chance of |1⟩ that T1 leads to."""
        return 0.5 if self.twirled else 0.0

    @property
    def noise(self) -> Noise:
        """Which rehearsal the device gives: "realistic" or "calibrated"."""
        return "calibrated" if self.published is None else "realistic"

    def dissipation(self, qubits: Sequence[int], j_mhz: float = ControlLine.j_mhz) -> Dissipation:
        """Qubit jumps with these qubits' own T1 and T2, for a model that would run on them.

        Args:
            qubits: the device's qubit for each site, site 1 first.
            j_mhz: the model's unit of energy as a frequency, J/2π.

        Raises:
            InputError: for a qubit that the device lacks, or that does not work.
        """
        if np.ndim(qubits) != 1:
            raise InputError(f"qubits must list one of the device's for each site, got {qubits!r}")
        for index in qubits:
            if not self.qubits[check_integer("a qubit", index, 0, len(self.qubits) - 1)].usable:
                raise InputError(f"qubit {index} of {self.name} does not work")
        t1, t2 = [self.qubits[q].t1_us for q in qubits], [self.qubits[q].t2_us for q in qubits]
        return ControlLine(j_mhz).dissipation(t1, t2)

    def save(self, path: str | Path) -> None:
        """Write a profile: versioned JSON with a line for each qubit and coupler.

        Args:
            path: the file. `Device.load` needs its name to end in .json.
        """
        write_atomically(Path(path), profile_text(self).encode())

    @cached_property
    def links(self) -> dict[tuple[int, int], Coupler]:
        """The usable couplers between usable qubits, under both orders of their qubits."""
        return {
            pair: c
            for c in self.couplers
            if c.usable and self.qubits[c.first].usable and self.qubits[c.second].usable
            for pair in ((c.first, c.second), (c.second, c.first))
        }

    def patch(self, n_sites: int) -> list[tuple[int, int]]:
        """The bonds of a compact patch of good qubits, as the `graph` of `Reservoir.ising`.

        Its sites are counted from 1, outwards from the middle.

        Args:
            n_sites: how many qubits it has; at least 2.

        Raises:
            InputError: if the device has too few qubits that hang together.
        """
        graph, published = self.graph(), self.as_published()

        def worth(tile: list[int]) -> tuple[int, float]:
            pairs = self.shape_of(tile).pairs
            errors = [published.links[tile[a], tile[b]].error for a, b in pairs]
            return len(pairs), -sum(errors) - sum(published.qubits[q].read_error for q in tile) / 4

        middles = self.largest_part(check_integer("n_sites", n_sites, 2))
        best = max((outwards(graph, middle)[:n_sites] for middle in middles), key=worth)
        return [(j + 1, k + 1) for j, k in self.shape_of(best).pairs]

    def graph(self) -> rustworkx.PyGraph:
        """The usable qubits under their own numbers, and the usable couplers."""
        graph = self.shape_of(range(len(self.qubits))).graph()
        graph.remove_nodes_from(q for q, own in enumerate(self.qubits) if not own.usable)
        return graph

    def largest_part(self, n_needed: int) -> list[int]:
        """The largest set of qubits that usable couplers join.

        Args:
            n_needed: with fewer qubits than this, it raises InputError.
        """
        largest = max(rustworkx.connected_components(self.graph()), key=len, default=set[int]())
        if len(largest) < n_needed:
            raise InputError(
                f"{self.name} cannot hold {n_needed} coupled sites: its usable couplers join at "
                f"most {len(largest)} qubits"
            )
        return sorted(largest)

    def shape_of(self, qubits: Sequence[int]) -> Shape:
        """The usable couplers among these qubits, which it numbers from 0.

        Args:
            qubits: some of the device's, in the order that numbers them.
        """
        place = {qubit: index for index, qubit in enumerate(qubits)}
        inside = ((place[a], place[b]) for a, b in self.links if a in place and b in place)
        return Shape.of(len(qubits), inside)

    def chain(self, qubits: Sequence[int], shape: Shape | None = None) -> Self:
        """A tile's qubits alone, numbered from 0, with the couplers of a shape; by default a line.

        Args:
            qubits: the device's qubit for each site, site 1 first.
            shape: the pairs of those that are coupled, by their places in `qubits`.

        Raises:
            InputError: if one of those couplers is missing or not usable.
        """
        couplers = []
        for pair in (shape or Shape.line(len(qubits))).pairs:
            a, b = qubits[pair[0]], qubits[pair[1]]
            if (link := self.links.get((a, b))) is None:
                raise InputError(f"{self.name} has no usable coupler between qubits {a} and {b}")
            ends = pair if link.first == a else pair[::-1]
            couplers.append(Coupler(*ends, link.error, link.ns))
        chosen = tuple(self.qubits[qubit] for qubit in qubits)
        return replace(self, qubits=chosen, couplers=tuple(couplers), notes=(), published=None)


@cache
def _snapshot(name: str) -> Device:
    return Device(**snapshot_calibration(name))


def no_fractional_gates(name: str) -> InputError:
    """The refusal of fractional gates on the device of this name."""
    return InputError(
        f"{name} has no fractional RZZ gate; do without fractional gates, or choose a device that "
        "has them, such as one of IBM's Heron processors"
    )


def _realistic(published: Device, scale: float, seed: int) -> Device:
    spread = np.log(_READOUT_90TH / _READOUT_MEDIAN) / ndtri(0.9)
    readout, phases = np.random.default_rng(seed).standard_normal((2, len(published.qubits)))
    worse = with_faster_decay(with_worse_gates(published, scale), scale)
    worse = with_worse_readout(worse, (_READOUT_MEDIAN * np.exp(spread * readout)).tolist())
    qubits = tuple(
        replace(qubit, stray_phase=qubit.stray_phase + _STRAY_PHASE * phase)
        for qubit, phase in zip(worse.qubits, phases.tolist(), strict=True)
    )
    return replace(worse, qubits=qubits, published=published)


def with_worse_gates(device: Device, factor: float) -> Device:
    """The device with every gate's error multiplied."""
    qubits = tuple(replace(q, sx_error=_grown(q.sx_error, factor)) for q in device.qubits)
    couplers = tuple(
        replace(
            c, error=_grown(c.error, factor), rzz_error=c.rzz_error and _grown(c.rzz_error, factor)
        )
        for c in device.couplers
    )
    return replace(device, qubits=qubits, couplers=couplers)


def with_faster_decay(device: Device, factor: float) -> Device:
    """The device with 1/T1 and 1/T2 multiplied."""
    qubits = [replace(q, t1_us=q.t1_us / factor, t2_us=q.t2_us / factor) for q in device.qubits]
    return replace(device, qubits=tuple(qubits))


def with_worse_readout(device: Device, factors: Sequence[float]) -> Device:
    """The device with each qubit's readout errors multiplied by its own factor."""
    qubits = []
    for qubit, factor in zip(device.qubits, factors, strict=True):
        up, down = _grown(qubit.read_up, factor), _grown(qubit.read_down, factor)
        mid = qubit.mid_read_error and _grown(qubit.mid_read_error, factor)
        worse = {"read_up": up, "read_down": down} if up + down < 1 else {}
        qubits.append(replace(qubit, mid_read_error=mid, **worse))  # type: ignore[arg-type]
    return replace(device, qubits=tuple(qubits))


def _grown(error: float, factor: float) -> float:
    """The error times the factor, but short of 0.5, so that whatever worked still does."""
    return min(factor * error, _WORST_ERROR) if error < _WORST_ERROR else error


def profile_text(device: Device) -> str:
    """The profile: JSON with a line for each qubit and coupler. An unlimited time is null."""
    return _text(_document(device))


def profile_digest(device: Device) -> str:
    """A hash of the numbers that a rehearsal uses. Results record it, so its recipe is fixed."""

    def rehearsed(document: dict[str, Any]) -> dict[str, Any]:
        del document["lacks"]
        for coupler in document["couplers"]:
            del coupler["rzz_error"]
        for qubit in document["qubits"]:
            if qubit["read_reset_ns"] is None:
                del qubit["read_reset_ns"]
        published = document["published"]
        return document | {"version": 2, "published": published and rehearsed(published)}

    return digest(_text(rehearsed(_document(device))))


def _document(device: Device) -> dict[str, Any]:
    document = PROFILE.stamp | asdict(replace(device, published=None))
    del document["twirled"], document["decoupled"]  # they belong to a run
    document["qubits"] = tuple(
        {"index": index} | {key: None if v == math.inf else v for key, v in qubit.items()}
        for index, qubit in enumerate(document["qubits"])
    )
    return document | {"published": device.published and _document(device.published)}


def _text(document: dict[str, Any]) -> str:
    def written(value: Any) -> str:
        if isinstance(value, tuple) and value:
            return "[\n" + ",\n".join(f"    {written(item)}" for item in value) + "\n  ]"
        return json.dumps(value, ensure_ascii=False)

    entries = {key: written(value) for key, value in document.items()}
    if document["published"] is not None:
        entries["published"] = _text(document["published"]).strip().replace("\n", "\n  ")
    return "{\n" + ",\n".join(f'  "{key}": {text}' for key, text in entries.items()) + "\n}\n"


def _read_profile(path: Path) -> Device:
    """The device in a profile of any version. Raises InputError if the file is damaged."""
    document = read_json(path)
    with intact(path):
        return from_table(Device, profile_table(document, path))


def profile_table(document: Any, path: Path) -> SettingsTable:
    """A profile's document as the table of a `Device`, for use inside `intact`."""
    table = PROFILE.current(document, path)
    if (published := table["published"]) is not None:
        if published.get("published") is not None:
            raise ValueError("its published calibration has one of its own")
        table["published"] = profile_table(published, path)
    qubits = [dict(qubit) for qubit in table["qubits"]]
    for index, qubit in enumerate(qubits):
        if qubit.pop("index") != index:
            raise ValueError('qubits must be listed in order; set "usable": false to drop one')
        qubit |= {key: math.inf for key in ("t1_us", "t2_us") if qubit[key] is None}
    return table | {"qubits": qubits}
