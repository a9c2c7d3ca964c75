"""The same physics gives the same values in any unit of energy."""

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc

HOPPING = np.array([[0.3, -1, 0.4], [-1, 0, -1], [0.4, -1, 0.5]])
SIGNAL = [[0.3, -0.8, 0.5]]


def model(kind, unit):
    rates = qrc.Dissipation(0.05 * unit, 0.02 * unit, jumps="qubit")
    settings = {"kappa": 2 * unit, "hold": 0.5 / unit, "n_nodes": 1, "dissipation": rates}
    if kind == "paulis":
        terms = SparsePauliOp(["IZZ", "XXI", "IIX"], [1, 0.5, 0.7])
        return qrc.Reservoir.from_paulis(unit * terms, "IIY", **settings)
    settings |= {
        "closed": {"dissipation": None},
        "interacting": {"dissipation": None, "interaction": unit},
        "fermionic": {"dissipation": qrc.Dissipation(0.05 * unit, 0.02 * unit)},
        "scrambled": {"scramble": qrc.Scramble("gue")},
        "resets": {"reset_sites": [2]},
    }[kind]
    return qrc.Reservoir.from_hopping(unit * HOPPING, **settings)


@pytest.mark.parametrize(
    ("engine", "kind"),
    [
        *(
            (qrc.ExactEngine(), kind)
            for kind in ("closed", "interacting", "fermionic", "scrambled")
        ),
        (qrc.ExactEngine(), "resets"),
        (qrc.ExactEngine(), "paulis"),
        (qrc.EmulatorEngine(qrc.Trotter(dt=None), None), "paulis"),
        (qrc.DynamicsEngine(), "paulis"),
    ],
)
def test_any_unit_gives_the_same(engine, kind):
    expected = engine.run(model(kind, 1), SIGNAL).values
    for unit in (1e-9, 1e12):
        np.testing.assert_allclose(
            engine.run(model(kind, unit), SIGNAL).values, expected, atol=1e-8
        )


def test_compressed_circuits_dephase_in_any_unit():
    engine = qrc.EmulatorEngine(qrc.Compressed(2000), None, 0)
    expected = qrc.ExactEngine().run(model("fermionic", 1), SIGNAL).values
    for unit in (1e-9, 1e12):
        np.testing.assert_allclose(
            engine.run(model("fermionic", unit), SIGNAL).values, expected, atol=0.01
        )
