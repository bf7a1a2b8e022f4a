"""Working one step ahead of a loop."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but the next result is made on a thread while the caller uses this one."""
    owner, pool, ahead = os.getpid(), ThreadPoolExecutor(1, "pydecode prefetch"), None
    try:
        for (item,), following in pairwise(chain(zip(items), [()])):
            # A forked child has no thread to wait for.
            is_owner = os.getpid() == owner
            result = [ahead.result() if ahead and is_owner else work(item)]
            ahead = pool.submit(work, *following) if following and is_owner else None
            # Popped, so that this frame does not keep a batch that the caller has let go.
            yield result.pop()
    finally:
        if os.getpid() == owner:
            pool.shutdown(wait=False, cancel_futures=True)
