"""Checks of the arguments that users pass. Each error names its argument."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return operator.index(value)


def lenient_integer(name: str, value: Any) -> int:
    """For decord's arguments, where programs pass floats such as 224.0."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    return integer(name, value)


def positive_integer(name: str, value: Any) -> int:
    if (whole := integer(name, value)) < 1:
        raise ValueError(f"{name} must be positive, not {value}")
    return whole


def natural_number(name: str, value: Any) -> int:
    if (whole := integer(name, value)) < 0:
        raise ValueError(f"{name} must not be negative, not {value}")
    return whole


def number(name: str, value: Any) -> float:
    if isinstance(value, bool | str | bytes) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if math.isnan(value):
        raise ValueError(f"{name} must be a number, not NaN")
    return float(value)


def positive_number(name: str, value: Any) -> float:
    if not 0 < number(name, value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return float(value)


def one_of(name: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; not {value!r}")
    return value


def check_output(output: str | None) -> None:
    if output not in (None, "numpy", "torch"):
        raise ValueError(f'output must be "numpy", "torch" or None; not {output!r}')


def as_array(values: Any) -> NDArray[Any]:
    """Also takes tensors on any device, decord's arrays and iterators."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().numpy()
    elif hasattr(values, "asnumpy"):
        values = values.asnumpy()
    elif isinstance(values, Iterable) and not isinstance(values, Sequence | np.ndarray):
        values = list(values)
    return np.asarray(values)
