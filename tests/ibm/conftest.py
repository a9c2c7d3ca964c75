import signal

import pytest

TEST_SECONDS = 900  # enough to compile the kernels too


@pytest.fixture(autouse=True)
def time_limit():
    """An engine, and `collect --wait`, poll a queue for as long as it takes. A test must not."""

    def fail(*_):
        pytest.fail(f"the test took over {TEST_SECONDS} s")

    before = signal.signal(signal.SIGALRM, fail)
    signal.alarm(TEST_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)
