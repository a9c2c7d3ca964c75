"""The right-hand side of the Lindblad equation, from look-up tables and with no stored generator.

A Hermitian block ρ is kept as the real matrix R = Re ρ + Im ρ, whose diagonal is that of ρ. With
H = S + iA, it obeys dR/dt = P − Qᵀ + dissipation, where P = −S·Rᵀ + A·R and Q = −S·R − A·Rᵀ.

There are two sweeps over the elements. In one, the lanes of a vector are the same element of
several signals. In the other, they are neighbours in a row of one signal's matrix. Both do the same
arithmetic in the same order, so a signal's result is the same to the bit in any batch.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qrc_hw.simd import (
    SQUARE,
    Lanes,
    fma,
    inlined,
    load,
    load_from,
    splat,
    store,
    store_from,
    transpose_square,
)

RUN = 8  # states that a jump moves as one vector


class Hops(NamedTuple):
    """Elements H_ac off the diagonal. Those of state a run from start[a] up to start[a + 1]."""

    start: np.ndarray
    row: np.ndarray  # of state c
    column: np.ndarray
    real: np.ndarray  # −S_ac
    imaginary: np.ndarray  # A_ac
    source: np.ndarray  # 0 for the undriven H, or else the channel, counted from 1


class Jumps(NamedTuple):
    """Loss and gain, by the state that they lead into. All of it is empty if there is none."""

    mask: np.ndarray  # for each state, a bit for each jump that leads into it
    amplitude: np.ndarray  # [a, jump]: into a, from one other state
    row: np.ndarray  # of that other state
    column: np.ndarray


class JumpLists(NamedTuple):
    """The `Jumps` again, as the states that each jump leads into in each block.

    Those come in two lists. An entry of the first stands for a RUN of neighbours, whose sources are
    neighbours too, and which share an amplitude. The second has the rest.
    """

    start: np.ndarray  # of the lists at 2·(block·n_jumps + jump), and where the last one ends
    column: np.ndarray
    amplitude: np.ndarray
    source_column: np.ndarray


class Links(NamedTuple):
    """Any further linear map. Element a gains weight·state[source] over start[a] … start[a + 1]."""

    start: np.ndarray  # empty if there is none
    source: np.ndarray
    weight: np.ndarray


class Tables(NamedTuple):
    """The generator, as look-up tables. Element (a, b) of a block is at row[a] + column[b]."""

    size: int  # of a state
    first: np.ndarray  # the state at which each block starts, and where the last one ends
    tiles: np.ndarray  # ranges of a and of b that cover a ≤ b, each small enough for the cache
    row: np.ndarray
    column: np.ndarray
    energy: np.ndarray  # [source, a]
    decay: np.ndarray  # the rate of each element, and then a vector's worth of zeros
    plain_hops: Hops  # real and undriven, which takes the least arithmetic
    other_hops: Hops
    jumps: Jumps
    jump_lists: JumpLists
    own_jumps: Links


class Drive(NamedTuple):
    """What the input sets, as vectors with a signal in each lane."""

    inputs: np.ndarray  # 1, and then each channel's value
    energies: np.ndarray  # of each state


@inlined
def set_drive(energy: np.ndarray, values: np.ndarray, drive: Drive, lanes: Lanes) -> None:
    """Set the drive from a row of channels for each signal. The last one fills spare lanes."""
    inputs, energies = drive
    store(inputs, 0, splat(1.0, lanes))
    for lane in range(len(lanes)):
        for channel, value in enumerate(values[min(lane, len(values) - 1)]):
            inputs[(channel + 1) * len(lanes) + lane] = value
    for state in range(energy.shape[1]):
        total = splat(0.0, lanes)
        for source in range(len(energy)):
            total = fma(splat(energy[source, state], lanes), load(inputs, source, lanes), total)
        store(energies, state, total)


@inlined
def sweep_signals(
    tables: Tables,
    drive: Drive,
    state: np.ndarray,
    out: np.ndarray,
    scale: float,
    shift: float,
    lanes: Lanes,
) -> None:
    """out += scale·(L + shift)·state, for a signal in each lane."""
    # Unsigned indices spare Numba's test for negative ones, in the hottest loop there is.
    index = np.uint64
    row, column, decay = tables.row, tables.column, tables.decay
    mask, jump, jump_row, jump_column = tables.jumps
    factor, spacing = splat(scale, lanes), len(lanes)
    for tile in range(len(tables.tiles)):
        first_a, end_a, first_b, end_b = tables.tiles[tile]
        for a in range(first_a, end_a):
            for b in range(max(a, first_b), end_b):
                at_ab, at_ba = row[a] + column[b], row[b] + column[a]
                r_ab, r_ba = load(state, at_ab, lanes), load(state, at_ba, lanes)
                kept = splat(shift, lanes) - splat(decay[index(at_ab)], lanes)
                # Rᵀ needs no copy: its element (c, b) is at row[b] + column[c].
                p_ab, q_ab = _times_h(
                    tables, drive, a, r_ab, r_ba, state, column[b], state, row[b], spacing, lanes
                )
                p_ba, q_ba = _times_h(
                    tables, drive, b, r_ba, r_ab, state, column[a], state, row[a], spacing, lanes
                )
                ab, ba = fma(kept, r_ab, p_ab), fma(kept, r_ba, p_ba)
                shared = mask[a] & mask[b] if len(mask) else 0
                while shared:
                    k = index(trailing_zeros(shared))
                    shared &= shared - 1
                    rate = splat(jump[a, k] * jump[b, k], lanes)
                    ab = fma(rate, load(state, jump_row[a, k] + jump_column[b, k], lanes), ab)
                    ba = fma(rate, load(state, jump_row[b, k] + jump_column[a, k], lanes), ba)
                ab = fma(factor, ab - q_ba, load(out, at_ab, lanes))
                ba = fma(factor, ba - q_ab, load(out, at_ba, lanes))
                store(out, at_ab, ab)
                store(out, at_ba, ba)
    _add_links(tables.own_jumps, state, out, scale, lanes)


@inlined
def sweep_rows(
    tables: Tables,
    drive: Drive,
    state: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
    scale: float,
    shift: float,
    lanes: Lanes,
) -> None:
    """out += scale·(L + shift)·state, for one signal. `scratch` has three rows like `state`.

    A row's last vector spills into the next row, which overwrites it in its turn. So the arrays
    need a spare vector at their ends.
    """
    flipped, p, q = scratch[0], scratch[1], scratch[2]
    _transpose(tables, state, flipped, lanes)
    for block in range(len(tables.first) - 1):
        first, end = tables.first[block], tables.first[block + 1]
        for a in range(first, end):
            for b in range(0, np.int64(end - first), len(lanes)):
                at = tables.row[a] + b
                r_ab, r_ba = load_from(state, at, lanes), load_from(flipped, at, lanes)
                kept = splat(shift, lanes) - load_from(tables.decay, at, lanes)
                p_ab, q_ab = _times_h(tables, drive, a, r_ab, r_ba, state, b, flipped, b, 1, lanes)
                store_from(p, at, fma(kept, r_ab, p_ab))
                store_from(q, at, q_ab)
            if len(tables.jumps.mask):
                _add_jumps_to_row(tables, block, a, state, p, lanes)
    _transpose(tables, q, flipped, lanes)
    _add_difference(tables, p, flipped, out, scale, lanes)
    _add_links(tables.own_jumps, state, out, scale, lanes[:1])


@inlined
def _times_h(
    tables: Tables,
    drive: Drive,
    a: int,
    r_ab: Any,
    r_ba: Any,
    state: np.ndarray,
    column_b: int,
    flipped: np.ndarray,
    flipped_b: int,
    spacing: int,
    lanes: Lanes,
) -> tuple[Any, Any]:
    """P_ab and Q_ab, as vectors.

    Args:
        flipped: holds Rᵀ. With several signals it is `state` itself, read across its rows.
        flipped_b: the part of a place in `flipped` that depends on b.
        spacing: the numbers from one element to the next, which is how many signals there are.
    """
    plain, other, one = tables.plain_hops, tables.other_hops, np.uint64(1)
    plain_c, other_c = (plain.row, other.row) if spacing == 1 else (plain.column, other.column)
    energy = -load(drive.energies, a, lanes)
    p, q = energy * r_ba, energy * r_ab
    for hop in range(plain.start[a], plain.start[a + one]):
        real = splat(plain.real[hop], lanes)
        p = fma(real, load_from(flipped, (plain_c[hop] + flipped_b) * spacing, lanes), p)
        q = fma(real, load_from(state, (plain.row[hop] + column_b) * spacing, lanes), q)
    if len(other.row):
        for hop in range(other.start[a], other.start[a + one]):
            level = load(drive.inputs, other.source[hop], lanes)
            real = level * splat(other.real[hop], lanes)
            imaginary = level * splat(other.imaginary[hop], lanes)
            r_bc = load_from(flipped, (other_c[hop] + flipped_b) * spacing, lanes)
            r_cb = load_from(state, (other.row[hop] + column_b) * spacing, lanes)
            p += fma(real, r_bc, imaginary * r_cb)
            q += fma(real, r_cb, -imaginary * r_bc)
    return p, q


@inlined
def _transpose(tables: Tables, source: np.ndarray, target: np.ndarray, lanes: Lanes) -> None:
    """Write the transpose of each of one signal's blocks."""
    one = lanes[:1]
    for block in range(len(tables.first) - 1):
        first = tables.first[block]
        n, corner = np.int64(tables.first[block + 1] - first), tables.row[first]
        stride = tables.row[first + np.uint64(1)] - corner if n > 1 else 1
        if n < SQUARE:
            for a in range(n):
                for b in range(n):
                    store(
                        target, corner + b * stride + a, load(source, corner + a * stride + b, one)
                    )
            continue
        last = int(n) - SQUARE  # where the last squares start, which overlap the others
        for top in range(0, n, SQUARE):
            for left in range(0, n, SQUARE):
                a, b = min(top, last), min(left, last)
                at_ab, at_ba = corner + a * stride + b, corner + b * stride + a
                transpose_square(source, at_ab, target, at_ba, stride)


@inlined
def _add_difference(
    tables: Tables, x: np.ndarray, y: np.ndarray, out: np.ndarray, scale: float, lanes: Lanes
) -> None:
    """out += scale·(x − y), for one signal."""
    for at in range(0, tables.size, len(lanes)):
        change = load_from(x, at, lanes) - load_from(y, at, lanes)
        store_from(out, at, fma(splat(scale, lanes), change, load_from(out, at, lanes)))


@inlined
def _add_jumps_to_row(
    tables: Tables, block: int, a: int, state: np.ndarray, out: np.ndarray, lanes: Lanes
) -> None:
    """Add what the jumps bring to row a of one signal."""
    jumps, lists, left = tables.jumps, tables.jump_lists, tables.jumps.mask[a]
    while left:
        k = trailing_zeros(left)
        left &= left - 1
        move = jumps.amplitude[a, k], jumps.row[a, k], tables.row[a]
        own = 2 * (block * jumps.row.shape[1] + k)
        _add_listed(lists, own, move, state, out, lanes[:RUN])
        _add_listed(lists, own + 1, move, state, out, lanes[:1])


@inlined
def _add_listed(
    lists: JumpLists,
    own: int,
    move: tuple[float, int, int],
    state: np.ndarray,
    out: np.ndarray,
    lanes: Lanes,
) -> None:
    """Add one list's elements, given a row's amplitude, its source row, and its own place."""
    amplitude_a, source_row, row = move
    for b in range(lists.start[own], lists.start[own + 1]):
        rate, at = splat(amplitude_a * lists.amplitude[b], lanes), row + lists.column[b]
        element = load_from(state, source_row + lists.source_column[b], lanes)
        store_from(out, at, fma(rate, element, load_from(out, at, lanes)))


@inlined
def _add_links(
    links: Links, state: np.ndarray, out: np.ndarray, scale: float, lanes: Lanes
) -> None:
    start, source, weight = links
    for at in range(len(start) - 1):
        total = splat(0.0, lanes)
        for link in range(np.uint64(start[at]), np.uint64(start[at + 1])):
            total = fma(splat(weight[link], lanes), load(state, source[link], lanes), total)
        store(out, at, fma(splat(scale, lanes), total, load(out, at, lanes)))
