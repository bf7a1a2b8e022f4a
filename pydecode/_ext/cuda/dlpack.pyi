from typing import Any

import numpy as np

def make_capsule(
    owner: object,
    address: int,
    device_id: int,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    versioned: bool,
    copied: bool,
) -> Any: ...
