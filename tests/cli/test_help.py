"""What a new user asks first: --help and --version."""

from importlib import metadata

import qrc_hw as qrc


def test_the_version_is_that_of_the_installed_package(cli):
    assert qrc.__version__ == metadata.version("qrc-hw")
    assert cli.text("--version") == f"qrc-hw {qrc.__version__}\n"
