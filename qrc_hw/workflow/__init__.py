"""The experiment as a value, its presets and tasks, sweeps, and result folders."""

import lazy_loader

# So that `qrc.tasks` is found before anything else has imported it.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["tasks"])
