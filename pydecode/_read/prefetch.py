"""Working one step ahead of a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import TypeVar

from pydecode._read.errand import Errand

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but the next result is made on a thread while the caller uses this one."""
    ahead: Errand[Result] | None = None
    try:
        for (item,), following in pairwise(chain(zip(items), [()])):
            result = [ahead.result() if ahead else work(item)]
            if ahead:
                ahead.cancel()
            ahead = Errand(partial(work, *following)) if following else None
            # Popped, so that this frame does not keep a batch that the caller has let go.
            yield result.pop()
    finally:
        if ahead:
            ahead.cancel()
