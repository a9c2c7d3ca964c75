import pytest

from qrc_hw.engines.ibm import run
from tests.ibm.server import StandIn


@pytest.fixture
def server(tmp_path, monkeypatch):
    stand_in = StandIn()
    for name, value in stand_in.environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(run, "SETTLE_SECONDS", 0.05)
    yield stand_in
    stand_in.shutdown()
    stand_in.server_close()
