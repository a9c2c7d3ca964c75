"""Steps of a whole density matrix, in which exact unitaries alternate with exact dissipation.

A Hermitian matrix is kept as the real matrix R = Re + Im.
"""

from typing import NamedTuple

import numpy as np

from qrc_hw.simd import kernel


class Layout(NamedTuple):
    """The blocks of H, each stored flat from its offset on."""

    sizes: np.ndarray
    offsets: np.ndarray
    diagonal: np.ndarray
    empty: np.ndarray  # for each site, the elements in which it is empty on both sides
    full: np.ndarray  # those elements with that site occupied
    signs: np.ndarray  # from the Jordan–Wigner strings


class Dissipation(NamedTuple):
    """What the jumps do in some time. `leaving` and `entering` are (n_sites, 2): empty, full."""

    leaving: np.ndarray  # the share of an element that it loses
    entering: np.ndarray  # the share of the other that it gains
    coherence: np.ndarray
    source: np.ndarray  # what it does to the maximally mixed state's diagonal


class Rule(NamedTuple):
    """`repeats` unitaries to a node, or to a whole step, each a Chebyshev series in the input."""

    repeats: int
    unitary: np.ndarray  # (terms, 3, n_elements): X, Y and X + Y of U = X + iY
    edge: Dissipation
    odd: Dissipation
    even: Dissipation

    def without_source(self) -> "Rule":
        parts = (part._replace(source=0 * part.source) for part in (self.edge, self.odd, self.even))
        return Rule(self.repeats, self.unitary, *parts)

    def backwards(self) -> "Rule":
        """The rule that carries an observable back, given the inverse of the unitary."""
        parts = (part._replace(entering=part.leaving) for part in (self.edge, self.odd, self.even))
        return Rule(self.repeats, self.unitary, *parts).without_source()


@kernel
def unitary_at(rule: Rule, terms: np.ndarray) -> np.ndarray:
    """X, Y and X + Y, for the input that has these Chebyshev polynomials."""
    series = rule.unitary.reshape(len(rule.unitary), -1)
    return np.dot(terms[: len(series)].copy(), series).reshape(3, -1)


@kernel
def states_before(
    layout: Layout,
    rule: Rule,
    inflow: np.ndarray,
    state: np.ndarray,
    terms: np.ndarray,
    steps: np.ndarray,
) -> np.ndarray:
    """The state at the start of each of these steps. It is left in place at the last of them.

    Args:
        inflow: what each step adds, as a Chebyshev series in the input.
        terms: those polynomials, for each step.
    """
    out = np.empty((len(steps), len(state)), state.dtype)
    work = np.empty((4, len(state)), state.dtype)
    for index, wanted in enumerate(steps):
        for step in range(steps[index - 1] if index else 0, wanted):
            _apply(layout, rule, unitary_at(rule, terms[step]), state, work)
            state += np.dot(terms[step, : len(inflow)].copy(), inflow)
        out[index] = state
    return out


@kernel
def states_at_nodes(
    layout: Layout, rule: Rule, unitary: np.ndarray, start: np.ndarray, n_nodes: int
) -> np.ndarray:
    """The state after each of so many applications of a rule."""
    out, work = np.empty((n_nodes, len(start)), start.dtype), np.empty((4, len(start)), start.dtype)
    for node in range(n_nodes):
        out[node] = out[node - 1] if node else start
        _apply(layout, rule, unitary, out[node], work)
    return out


@kernel
def _apply(
    layout: Layout, rule: Rule, unitary: np.ndarray, state: np.ndarray, work: np.ndarray
) -> None:
    _dissipate(layout, rule.edge, state)
    for done in range(1, rule.repeats + 1):
        _conjugate(layout, unitary, state, work)
        after = rule.edge if done == rule.repeats else rule.odd if done % 2 else rule.even
        _dissipate(layout, after, state)


@kernel
def _conjugate(layout: Layout, unitary: np.ndarray, state: np.ndarray, work: np.ndarray) -> None:
    """ρ → U·ρ·U† is R → (X·R + Y·Rᵀ)·Xᵀ + (Y·R − X·Rᵀ)·Yᵀ, which takes five real products."""
    for block in range(len(layout.sizes)):
        n, first = layout.sizes[block], layout.offsets[block]
        last = first + n * n
        x, y = unitary[0, first:last].reshape(n, n), unitary[1, first:last].reshape(n, n)
        both, r = unitary[2, first:last].reshape(n, n), state[first:last].reshape(n, n)
        a, b, c = work[0, : n * n], work[1, : n * n], work[2, : n * n]
        difference = work[3, : n * n].reshape(n, n)
        _less_its_transpose(r, difference)
        np.dot(x, r, a.reshape(n, n))
        np.dot(y, r.T, b.reshape(n, n))
        np.dot(both, difference, c.reshape(n, n))
        for i in range(n * n):
            a[i], b[i] = a[i] + b[i], c[i] - a[i] + b[i]
        np.dot(a.reshape(n, n), x.T, r)
        np.dot(b.reshape(n, n), y.T, difference)
        flat, rest = state[first:last], work[3]
        for i in range(n * n):
            flat[i] += rest[i]


@kernel
def _less_its_transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """Write M − Mᵀ in squares, since a whole column would overflow its set of the cache."""
    n, side = np.uint64(len(matrix)), np.uint64(8)
    for top in range(np.uint64(0), n, side):
        for left in range(np.uint64(0), n, side):
            for i in range(top, min(top + side, n)):
                for j in range(left, min(left + side, n)):
                    out[i, j] = matrix[i, j] - matrix[j, i]


@kernel
def _dissipate(layout: Layout, dissipation: Dissipation, state: np.ndarray) -> None:
    for site in range(len(layout.empty)):
        up, down = dissipation.leaving[site, 0], dissipation.leaving[site, 1]
        to_empty, to_full = dissipation.entering[site, 0], dissipation.entering[site, 1]
        if not down:  # without damping, no weight moves
            continue
        empties, fulls, signs = layout.empty[site], layout.full[site], layout.signs[site]
        for i in range(len(empties)):
            empty, full, sign = empties[i], fulls[i], signs[i]
            x, y = state[empty], state[full]
            state[empty] = x + (sign * to_empty * y - up * x)
            state[full] = y + (sign * to_full * x - down * y)
    for i, kept in enumerate(dissipation.coherence):
        state[i] *= kept
    for i, element in enumerate(layout.diagonal):
        state[element] += dissipation.source[i]
