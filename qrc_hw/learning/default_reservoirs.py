"""The reservoir that suits each kind of protocol."""

from qrc_hw.model.reservoir import Reservoir

USUAL_SITES = 8
DEFAULT_RESERVOIR = Reservoir.aah(delta=0.5, dissipation=None)  # for long windows of samples


def scales_reservoir(n_channels: int = 1) -> Reservoir:
    """The default reservoir for `Scales`, whose short windows need a strong drive on many sites."""
    return Reservoir.aah(
        max(USUAL_SITES, n_channels),
        delta=1.1,
        kappa=4.0,
        hold=0.5,
        n_nodes=1,
        dissipation=None,
        input_sites="spread",
    )
