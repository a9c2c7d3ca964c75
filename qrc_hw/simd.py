"""Explicit SIMD vectors for Numba kernels, with one signal in each lane.

LLVM does not vectorise loops that gather through index tables, so the kernels say what they
mean. Lanes never mix, so a signal's result is the same to the bit in any batch.

A kernel takes a `lanes` tuple, whose type sets the vectors' width and precision. Buffers are flat
arrays of that precision, indexed in whole vectors and without bounds checks.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Lanes = tuple[np.floating, ...]
SQUARE = 8  # the side of what `transpose_square` takes


def kernel(function: Callable[..., Any], **options: bool) -> Any:
    compile_with = partial(
        njit, function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    try:
        return compile_with(cache=True)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return compile_with()


def inlined(function: Callable[..., Any]) -> Any:
    """A kernel for an inner loop, which is built into its callers. It cannot make an array.

    That spares it the counting of references, which takes an atomic operation for each array.
    Only kernels can call it, since an entry from Python would slow its compilation.
    """
    return kernel(function, forceinline=True, _nrt=False, no_cpython_wrapper=True)


def lanes_of(width: int, precision: type[np.floating] = np.float64) -> Lanes:
    return (precision(0),) * width


class _Vector(types.Type):
    def __init__(self, lanes: Any) -> None:
        self.width, self.number = len(lanes), lanes.dtype
        super().__init__(f"Vector{self.width}x{self.number}")

    @property
    def in_llvm(self) -> Any:
        number = ir.DoubleType() if self.number == types.float64 else ir.FloatType()
        return ir.VectorType(number, self.width)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.in_llvm)


def _address(context: Any, builder: Any, kinds: Any, values: Any, width: int, spacing: int) -> Any:
    """Where a vector starts in a buffer, at an index that counts `spacing` numbers."""
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], kinds[1], types.intp)
    start = builder.gep(data, [builder.mul(index, index.type(spacing))])
    vector = ir.VectorType(context.get_value_type(kinds[0].dtype), width)
    return builder.bitcast(start, vector.as_pointer())


def _loader(is_in_vectors: bool) -> Any:
    @intrinsic
    def load(_: Any, buffer: Any, index: Any, lanes: Any) -> Any:
        vector, spacing = _Vector(lanes), len(lanes) if is_in_vectors else 1

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature.args, values, len(lanes), spacing)
            # A table in double precision also serves lanes in single precision.
            return builder.fptrunc(builder.load(address, align=4), vector.in_llvm)

        return vector(buffer, index, lanes), emit

    return load


def _storer(is_in_vectors: bool) -> Any:
    @intrinsic
    def store(_: Any, buffer: Any, index: Any, vector: Any) -> Any:
        assert buffer.dtype == vector.number, "the buffer and the lanes differ in precision"
        spacing = vector.width if is_in_vectors else 1

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature.args, values, vector.width, spacing)
            builder.store(values[2], address, align=4)

        return types.void(buffer, index, vector), emit

    return store


load, store = _loader(True), _storer(True)  # whose index counts whole vectors
load_from, store_from = _loader(False), _storer(False)  # whose index counts numbers


@intrinsic
def transpose_square(
    _: Any, source: Any, source_at: Any, target: Any, target_at: Any, stride: Any
) -> Any:
    """Write the transpose of SQUARE rows of SQUARE numbers. Rows lie `stride` numbers apart."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def rows_of(buffer: Any, corner: Any) -> list[Any]:
            starts = [builder.mul(values[4], values[4].type(row)) for row in range(SQUARE)]
            places = [(buffer, builder.add(corner, start)) for start in starts]
            return [_address(context, builder, signature.args, at, SQUARE, 1) for at in places]

        rows = [builder.load(address, align=4) for address in rows_of(*values[:2])]
        # Exchange single numbers across the diagonal, then pairs of them, and then fours.
        for side in (1, 2, 4):
            upper = [i - side + SQUARE if i & side else i for i in range(SQUARE)]
            lower = [i + SQUARE if i & side else i + side for i in range(SQUARE)]
            masks = [ir.VectorType(ir.IntType(32), SQUARE)(order) for order in (upper, lower)]
            for top in (row for row in range(SQUARE) if not row & side):
                pair = rows[top], rows[top + side]
                rows[top], rows[top + side] = (builder.shuffle_vector(*pair, m) for m in masks)
        for row, address in zip(rows, rows_of(*values[2:4]), strict=True):
            builder.store(row, address, align=4)

    return types.void(source, types.intp, source, types.intp, types.intp), emit


@intrinsic
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(signature.return_type.in_llvm, ir.Undefined)
        for lane in range(len(lanes)):
            vector = builder.insert_element(vector, values[0], ir.IntType(32)(lane))
        return vector

    return _Vector(lanes)(lanes.dtype, lanes), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type] * 3)
        name = f"llvm.fmuladd.v{a.width}f{a.number.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return a(a, b, c), emit


def _chooser(comparison: str) -> Any:
    @intrinsic
    def choose(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *values), *values)

        return a(a, b), emit

    return choose


least, greatest = _chooser("<"), _chooser(">")  # of two vectors, lane by lane


@intrinsic
def with_lanes_flipped(_: Any, vector: Any, bits: Any) -> Any:
    """The vector whose lane i is this one's lane i ^ bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (flipped, wanted), width = values, vector.width
        for bit in (1 << power for power in range(width.bit_length() - 1)):
            order = ir.VectorType(ir.IntType(32), width)([lane ^ bit for lane in range(width)])
            is_set = cgutils.is_true(builder, builder.and_(wanted, wanted.type(bit)))
            exchanged = builder.shuffle_vector(flipped, flipped, order)
            flipped = builder.select(is_set, exchanged, flipped)
        return flipped

    return vector(vector, bits), emit


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    """How many bits of a whole number are set."""
    return bits(bits), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def _negative(_: Any, a: Any) -> Any:
    return a(a), lambda _, builder, __, values: builder.fneg(values[0])


overload(operator.neg, strict=False)(
    lambda a: (lambda a: _negative(a)) if isinstance(a, _Vector) else None
)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda _, builder, __, values: getattr(builder, instruction)(*values)

    overload(symbol, strict=False)(
        lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Vector) and a == b else None
    )


for _symbol, _in_place, _instruction in (
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
):
    _define(_symbol, _instruction)
    _define(_in_place, _instruction)


@kernel
def vectors(count: int, lanes: Lanes) -> np.ndarray:
    """A zeroed buffer that starts on a cache line, so that no vector straddles two."""
    raw = np.full(count * len(lanes) + 16, lanes[0])
    start = -np.int64(raw.ctypes.data) % 64 // raw.itemsize
    return raw[start : start + count * len(lanes)]


class Starts(NamedTuple):
    """Initial states, as the elements that are not zero.

    Attributes:
        places: where those elements are stored.
        values: a row for each run, or one row for all.
    """

    places: np.ndarray
    values: np.ndarray


@kernel
def load_starts(state: np.ndarray, starts: Starts, first: int, width: int) -> None:
    """Fill so many lanes with the starts of the runs from `first` on."""
    state[:] = 0.0
    for lane in range(width):
        row = starts.values[min(first + lane, len(starts.values) - 1)]
        for index, at in enumerate(starts.places):
            state[at * width + lane] = row[index]
