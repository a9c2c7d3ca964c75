"""Random numbers inside kernels, where setting up one of NumPy's generators would hold the GIL.

The generator is SplitMix64 (Steele, Lea and Flood, "Fast splittable pseudorandom number
generators"). Its whole state is one 64-bit key, so every circuit can have a generator of its own.
"""

import numpy as np

from qrc_hw.simd import inlined, kernel

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@kernel
def generator_of(key: np.uint64) -> np.ndarray:
    """The generator that this key starts. Drawing from it changes it in place."""
    return np.full(1, key, np.uint64)


@inlined
def next_bits(generator: np.ndarray) -> np.uint64:
    generator[0] += _INCREMENT
    bits = generator[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def next_uniform(generator: np.ndarray) -> float:
    """A number in [0, 1)."""
    return np.int64(next_bits(generator) >> np.uint64(11)) * 2.0**-53


@kernel
def uniforms(key: np.uint64, n_rows: int, n_columns: int) -> np.ndarray:
    """The first numbers of this key's generator."""
    generator, found = generator_of(key), np.empty((n_rows, n_columns))
    for at in np.ndindex(found.shape):
        found[at] = next_uniform(generator)
    return found


@kernel
def split_keys(keys: np.ndarray, count: int) -> np.ndarray:
    """For each of these keys, so many keys of independent generators, (len(keys), count)."""
    found = np.empty((len(keys), count), np.uint64)
    for row, key in enumerate(keys):
        generator = generator_of(key)
        for index in range(count):
            found[row, index] = next_bits(generator)
    return found
