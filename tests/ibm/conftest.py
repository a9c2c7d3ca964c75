import pytest


@pytest.fixture(autouse=True)
def figures_are_not_rendered(request, monkeypatch):
    """They are still built. Rendering them would take a quarter of these tests' time."""
    if "rendered_figures" not in request.fixturenames:
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def rendered_figures():
    """A test that asks for this gets real PNG and PDF files."""
