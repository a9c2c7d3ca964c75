"""An observable as a sum of Pauli strings, carried backwards through a circuit's channels.

A string has two bits for each qubit's I, X, Y or Z, in words of 32 qubits. A channel mixes the
sixteen strings that agree on all other qubits, and those that come out too small are dropped.
"""

from typing import NamedTuple

import numpy as np

from qrc_hw.simd import fma, inlined, kernel, lanes_of, load, splat, store, vectors

_ROW = lanes_of(16)
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)
_THREE = np.uint64(3)


class _Terms(NamedTuple):
    """Room for some strings, (room, n_words), and their coefficients."""

    words: np.ndarray
    weights: np.ndarray


class _Groups(NamedTuple):
    """The strings that a channel acts on, with I on its pair, and linked if they then agree.

    Attributes:
        letters: those that each had on the pair, as a row of the channel's matrix.
        following: the next string of its group, or −1.
        table: for each hash, the first string of a group, or −1.
    """

    terms: _Terms
    letters: np.ndarray
    following: np.ndarray
    is_first: np.ndarray
    table: np.ndarray


@kernel
def propagated(
    pairs: np.ndarray,
    matrices: np.ndarray,
    qubits: np.ndarray,
    sources: np.ndarray,
    cutoff: float,
    most_terms: int,
) -> tuple[float, float, float]:
    """The mean of Z on these qubits, the sum of the squares that were dropped, and the work.

    The mean is NaN if it takes over `most_terms` strings. The work counts the strings of each step.

    Args:
        matrices: (n_steps, 16, 16), in the order of the `pairs`. Row i has what the letters i
            become. They leave only strings whose mean is 1.
        sources: for each qubit, to which its steps add how much they change the sum of squares.
    """
    n_qubits = len(sources)
    n_words = (n_qubits + 31) // 32
    terms, groups, count = _new_terms(256, n_words), _new_groups(256, n_words), 1
    terms.words[0], terms.weights[0], reached = 0, 1.0, np.zeros(n_qubits, np.bool_)
    for qubit in qubits:
        terms.words[0, qubit // 32] |= _THREE << np.uint64(2 * (qubit % 32))
        reached[qubit] = True
    mean, dropped, work, row = 0.0, 0.0, 0.0, vectors(1, _ROW)
    for step in range(len(pairs)):
        a, b = pairs[step]
        if not (reached[a] or reached[b]):
            continue
        places = a // 32, np.uint64(2 * (a % 32)), b // 32, np.uint64(2 * (b % 32))
        work += count
        if len(groups.letters) < count:
            groups = _new_groups(2 * count, n_words)
        count, n_taken = _take_out(terms, count, places, groups)
        _link(groups, n_taken)
        matrix, letters_seen, changed = matrices[step].ravel(), 0, 0.0
        for first in range(n_taken):
            if not groups.is_first[first]:
                continue
            if count + 16 > len(terms.weights):
                if count > most_terms:
                    return np.nan, dropped, work
                terms = _with_more_room(terms, count)
            changed += _mix(groups, first, matrix, row)
            if _is_identity(groups.terms.words, first):
                mean, row[0] = mean + row[0], 0.0
            count, lost, seen = _put_back(
                row, groups.terms.words, first, places, cutoff, terms, count
            )
            dropped, letters_seen = dropped + lost, letters_seen | seen
            changed += lost
        sources[a], sources[b] = sources[a] + changed, sources[b] + changed
        reached[a], reached[b] = letters_seen & 3 > 0, letters_seen > 3
    return mean + terms.weights[:count].sum(), dropped, work


@kernel
def _new_terms(room: int, n_words: int) -> _Terms:
    return _Terms(np.empty((room, n_words), np.uint64), np.empty(room))


@kernel
def _new_groups(room: int, n_words: int) -> _Groups:
    letters, following = np.empty(room, np.uint8), np.empty(room, np.int32)
    is_first, table = np.empty(room, np.bool_), np.empty(4 * room, np.int32)
    return _Groups(_new_terms(room, n_words), letters, following, is_first, table)


@kernel
def _with_more_room(terms: _Terms, count: int) -> _Terms:
    larger = _new_terms(2 * len(terms.weights), terms.words.shape[1])
    for index in range(count):
        _move(terms, index, larger, index)
    return larger


@inlined
def _move(source: _Terms, index: int, target: _Terms, place: int) -> None:
    target.weights[place] = source.weights[index]
    for word in range(source.words.shape[1]):
        target.words[place, word] = source.words[index, word]


@inlined
def _take_out(terms: _Terms, count: int, places: tuple, groups: _Groups) -> tuple[int, int]:
    """Move the strings that are not I on a pair into the groups. Count those left, and those."""
    (word_a, shift_a, word_b, shift_b), index, n_taken = places, 0, 0
    while index < count:
        on_a = terms.words[index, word_a] >> shift_a & _THREE
        on_b = terms.words[index, word_b] >> shift_b & _THREE
        if not (on_a | on_b):
            index += 1
            continue
        _move(terms, index, groups.terms, n_taken)
        groups.terms.words[n_taken, word_a] ^= on_a << shift_a
        groups.terms.words[n_taken, word_b] ^= on_b << shift_b
        groups.letters[n_taken] = on_a | on_b << np.uint64(2)
        count, n_taken = count - 1, n_taken + 1
        _move(terms, count, terms, index)
    return count, n_taken


@inlined
def _link(groups: _Groups, n_taken: int) -> None:
    words, table, size = groups.terms.words, groups.table, 2
    while size < 2 * n_taken:
        size *= 2
    for entry in range(size):
        table[entry] = -1
    for index in range(n_taken):
        hashed = np.uint64(0)
        for word in range(words.shape[1]):
            hashed = (hashed ^ words[index, word]) * _SCRAMBLER
            hashed ^= hashed >> np.uint64(29)
        at = np.int64(hashed * _SCRAMBLER >> np.uint64(33)) & (size - 1)
        while table[at] >= 0 and not _are_equal(words, table[at], index):
            at = (at + 1) & (size - 1)
        first = table[at]
        groups.is_first[index] = first < 0
        if first < 0:
            table[at], groups.following[index] = index, -1
        else:
            groups.following[index], groups.following[first] = groups.following[first], index


@inlined
def _are_equal(words: np.ndarray, one: int, other: int) -> bool:
    differing = np.uint64(0)
    for word in range(words.shape[1]):
        differing |= words[one, word] ^ words[other, word]
    return not differing


@inlined
def _is_identity(words: np.ndarray, index: int) -> bool:
    letters = np.uint64(0)
    for word in range(words.shape[1]):
        letters |= words[index, word]
    return not letters


@inlined
def _mix(groups: _Groups, first: int, matrix: np.ndarray, row: np.ndarray) -> float:
    """Write into the row what a group's strings become, for each two letters on the pair.

    It gives how much that changes the sum of their squares.
    """
    total, index, squares = splat(0.0, _ROW), first, 0.0
    while index >= 0:
        squares += groups.terms.weights[index] ** 2
        weight = splat(groups.terms.weights[index], _ROW)
        total = fma(weight, load(matrix, groups.letters[index], _ROW), total)
        index = groups.following[index]
    store(row, 0, total)
    for letters in range(16):
        squares -= row[letters] ** 2
    return abs(squares)


@inlined
def _put_back(
    row: np.ndarray,
    words: np.ndarray,
    first: int,
    places: tuple,
    cutoff: float,
    terms: _Terms,
    count: int,
) -> tuple[int, float, int]:
    """Add a group's strings to the terms. Give their new count, what is lost, and its letters."""
    (word_a, shift_a, word_b, shift_b), lost, seen = places, 0.0, 0
    for letters in range(16):
        if abs(row[letters]) < cutoff:
            lost += row[letters] ** 2
            continue
        for word in range(words.shape[1]):
            terms.words[count, word] = words[first, word]
        terms.words[count, word_a] |= np.uint64(letters & 3) << shift_a
        terms.words[count, word_b] |= np.uint64(letters >> 2) << shift_b
        terms.weights[count], count, seen = row[letters], count + 1, seen | letters
    return count, lost, seen
