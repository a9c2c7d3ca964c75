"""From a model to a program, and from that to a Qiskit circuit.

The compilers are listed here, since a file can name one by its kind only once it is imported.
"""

from qrc_hw.circuits.compressed import Compressed
from qrc_hw.circuits.fitted import Fitted
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.circuits.verbatim import Verbatim

__all__ = ["Compressed", "Fitted", "Trotter", "Verbatim"]
