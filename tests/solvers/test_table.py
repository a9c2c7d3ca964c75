"""A refusal names the engines that can run a model, and they can."""

import re
from itertools import product

import pytest

import qrc_hw as qrc
from qrc_hw.model.observables import as_observables
from qrc_hw.solvers.table import choose_solver

ENGINES = {
    "ExactEngine()": qrc.ExactEngine(),
    "EmulatorEngine(Compressed())": qrc.EmulatorEngine(qrc.Compressed()),
    "EmulatorEngine(Trotter())": qrc.EmulatorEngine(qrc.Trotter()),
}
RATES = [None, qrc.Dissipation(0.1, 0), qrc.Dissipation(), qrc.Dissipation(jumps="qubit")]


@pytest.mark.parametrize(
    ("rates", "interaction", "state"), list(product(RATES, [0, 1], ["neel", "ground"]))
)
def test_a_refusal_names_just_the_engines_that_run_the_model(rates, interaction, state):
    reservoir = qrc.Reservoir.aah(
        4, dissipation=rates, interaction=interaction, initial_state=state
    )
    able, refusals = set(), []
    for name, engine in ENGINES.items():
        try:
            engine.run(reservoir, [[0.3]], [-1])
            able.add(name)
        except qrc.InputError as error:
            refusals.append(str(error))
    assert "ExactEngine()" in able
    for message in refusals:
        assert set(re.findall(r"by `(E[^`]+)`", message)) == able


def test_the_smallest_state_is_chosen():
    def state(observables, **settings):
        reservoir = qrc.Reservoir.aah(**settings)
        return choose_solver("exact", reservoir, as_observables(observables, 8)).state

    assert state("pairs", dissipation=None) == "the orbitals"
    assert state("occupations") == "the one-body density matrix"
    assert "fixed number" in state("all", interaction=1, dissipation=None)


def test_a_chain_that_is_too_long_for_one_engine_is_sent_to_another():
    with pytest.raises(qrc.InputError, match=r"sites would fit\. .* by `ExactEngine"):
        qrc.AerEngine().run(qrc.Reservoir.aah(60, dissipation=None), [[0.3]])
