"""`python -m qrc_hw` is the `qrc-hw` command."""

from qrc_hw.cli.app import main

if __name__ == "__main__":
    main()
