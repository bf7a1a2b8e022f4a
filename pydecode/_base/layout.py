"""How an array lies in memory, on any device."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def contiguous_strides(shape: Sequence[int], dtype: np.dtype[Any]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape)))


def check_out(out: Any, shape: tuple[int, ...], dtype: str) -> None:
    """Refuse an `out` that cannot take a batch: a torch tensor, or any array's interface."""
    if isinstance(out, Mapping):
        (address, read_only), found_type = out["data"], np.dtype(out["typestr"])
        found = tuple(out["shape"]), str(found_type)
        plain = contiguous_strides(shape, found_type)
        steps = zip(out.get("strides") or plain, plain, shape, strict=False)
        is_plain = all(a == b or n < 2 for a, b, n in steps)
        is_plain &= not read_only and address % found_type.alignment == 0
    else:
        found = tuple(out.shape), str(out.dtype).removeprefix("torch.")
        is_plain = out.is_contiguous() and not out.requires_grad
    if found != (shape, dtype):
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}, not {found[0]} and {found[1]}"
        )
    if not is_plain:
        raise ValueError("out must be C-contiguous and writable, and need no gradient")
