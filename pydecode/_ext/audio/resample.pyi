import numpy as np
from numpy.typing import NDArray

from pydecode._ext.halt import Halt

def resample(
    source: NDArray[np.float32],
    source_rate: int,
    out: NDArray[np.float32],
    out_rate: int,
    halt: Halt,
) -> None: ...
