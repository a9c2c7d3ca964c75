import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from qrc_hw.execution import scores
from qrc_hw.execution.estimation import estimate_outcomes
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.model.dissipation import Flips
from qrc_hw.model.observables import as_observables
from qrc_hw.model.operators import occupation


def random_outcomes(n, n_realisations, rng):
    bits = rng.random((6, n_realisations, 60, n)) < rng.random(n)
    return Outcomes.of_shots(np.packbits(bits, axis=-1, bitorder="little"), n)


@given(
    st.sampled_from([3, 9, 17]),
    st.sampled_from([1, 4]),
    st.sampled_from(["none", "readout", "postselect"]),
    st.booleans(),
)
def test_counting_pairs_gives_what_scoring_each_outcome_does(n, n_realisations, how, has_loss):
    rng = np.random.default_rng(n)
    outcomes = random_outcomes(n, n_realisations, rng)
    readout = qrc.ReadoutErrors(*rng.uniform(0, 0.1, (2, n)), 500) if how == "readout" else None
    flips = Flips(np.array([0.05]), np.array([0.2])) if has_loss else None
    singles = [occupation(q, n) for q in range(n)]
    products = [SparsePauliOp.dot(singles[q], singles[q + 1]) for q in range(n - 1)]
    counted, scored = (
        estimate_outcomes(
            outcomes,
            as_observables(choice, n),
            readout,
            n // 2 if how == "postselect" else None,
            flips,
        )
        for choice in ("all", singles + products)
    )
    np.testing.assert_allclose(counted, scored, rtol=0, atol=1e-7)


def test_scoring_a_few_readings_at_a_time_changes_nothing(monkeypatch):
    outcomes = random_outcomes(20, 1, np.random.default_rng(0))
    settings = as_observables("all", 20), qrc.ReadoutErrors([0.01] * 20, [0.02] * 20), 10
    at_once = estimate_outcomes(outcomes, *settings)
    monkeypatch.setattr(scores, "_SCORES_AT_ONCE", 3000)
    np.testing.assert_allclose(estimate_outcomes(outcomes, *settings), at_once, rtol=0, atol=1e-12)
