"""Making code that draws from the global generators repeatable."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

# A seed, then whatever tells one use of it from another: the epoch, the video, the clip.
Key = tuple[int | str, ...]


@contextmanager
def seeded(key: Key | None) -> Iterator[None]:
    """Seed Python's, NumPy's and torch's CPU generators, and put them back afterwards.

    Samplers and transforms from other libraries take no generator. None leaves all alone.
    """
    if key is None:
        yield
        return
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(repr(key))
    np.random.seed(random.getrandbits(32))
    torch.default_generator.manual_seed(random.getrandbits(63))
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])


def subkey(key: Key | None, *parts: int | str) -> Key | None:
    return None if key is None else (*key, *parts)
