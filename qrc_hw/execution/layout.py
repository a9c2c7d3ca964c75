"""Where a reservoir lies on a device, and its program there, with as few swaps as can be found."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import rustworkx

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.graphs import Shape
from qrc_hw.circuits.kicks import kicked_program
from qrc_hw.circuits.program import Program
from qrc_hw.circuits.routing import expense, fits, routed, shape_of
from qrc_hw.devices.device import Device
from qrc_hw.devices.embedding import embeddings, nearest_shape
from qrc_hw.devices.tiling import Tile, TileChoice, checked_tiles, choose_tiles
from qrc_hw.errors import InputError
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import BEYOND_A_DRIVEN_FIELD


def tiles_for(
    reservoir: Reservoir, circuits: Compiler, device: Device, tiles: TileChoice = None
) -> tuple[Tile, ...]:
    """As many good tiles as fit, best first; at most `tiles` of them; or those listed.

    They are chosen from the published calibration, which is all that is known on the day.

    Raises:
        InputError: if the device holds no such tile, or the listed ones are not valid.
    """
    if not isinstance(tiles, Sequence):
        published = device.as_published()
        return choose_tiles(published, _best_shape(reservoir, circuits, published), tiles)
    listed = checked_tiles(reservoir.n_qubits, tiles)
    shape = shape_on(reservoir, circuits, device, listed)
    for tile in listed:
        device.chain(tile, shape)
    return listed


def shape_on(
    reservoir: Reservoir, circuits: Compiler, device: Device, tiles: Sequence[Tile]
) -> Shape:
    """The pairs that the circuits may join on these tiles. Raises InputError if those fall apart.

    It follows from the tiles alone, so nothing else of a layout needs to be stored.
    """
    wanted = _wanted_shape(reservoir, circuits)
    if wanted.lies_on_a_line:
        return wanted
    shared = set.intersection(*(set(device.shape_of(tile).pairs) for tile in tiles))
    shape = Shape.of(wanted.n_qubits, shared)
    if shape.holds(wanted):
        return wanted
    if not rustworkx.is_connected(shape.graph()):
        apart = min(rustworkx.connected_components(shape.graph()), key=len)
        raise InputError(
            f"the usable couplers of {device.name} must join the qubits of each tile, and all "
            f"tiles alike, but qubit {tiles[0][min(apart)]} is cut off"
        )
    return shape


def program_on(
    reservoir: Reservoir,
    circuits: Compiler,
    shape: Shape,
    reading: int,
    n_channels: int,
    kicked: bool = False,
) -> Program:
    """The cheapest program for this reading that joins only the pairs of a shape.

    Args:
        kicked: whether it is the `kicked_program`, whose slots go by the order before any routing.
    """
    choices = [circuits.outline(reservoir, reading, n_channels).program]
    if not fits(choices[0], shape) and shape.holds(Shape.line(shape.n_qubits)):
        choices.append(
            circuits.for_a_line(reservoir).outline(reservoir, reading, n_channels).program
        )
    if kicked:
        choices = list(map(kicked_program, choices))
    return min((routed(each, shape) for each in choices), key=_expense)


@lru_cache(maxsize=256)
def _expense(program: Program) -> int:
    return expense(program.block) or expense(program.operations)


@lru_cache(maxsize=64)
def _wanted_shape(reservoir: Reservoir, circuits: Compiler) -> Shape:
    """The pairs that its gates join, or the whole line if they lie on one."""
    line = Shape.line(reservoir.n_qubits)
    if not reservoir.paulis and reservoir.traits.isdisjoint(BEYOND_A_DRIVEN_FIELD):
        return line  # the order of its Jordan–Wigner strings
    shape = shape_of(circuits.outline(reservoir, 0, reservoir.fewest_channels).program)
    return line if shape.lies_on_a_line else shape


@lru_cache(maxsize=16)
def _best_shape(reservoir: Reservoir, circuits: Compiler, device: Device) -> Shape:
    """Its own shape if the device has that. Otherwise a line or a nearby shape, by their swaps."""
    wanted, line = _wanted_shape(reservoir, circuits), Shape.line(reservoir.n_qubits)
    if wanted == line or embeddings(device, wanted):
        return wanted
    shapes = [nearest_shape(device, wanted)]
    with suppress(InputError):  # a device's longest line leaves out many of its qubits
        choose_tiles(device, line, 1)
        shapes.insert(0, line)
    n_channels = reservoir.fewest_channels
    return min(shapes, key=lambda s: _expense(program_on(reservoir, circuits, s, 0, n_channels)))
