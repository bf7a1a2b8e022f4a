"""How much of the machine pydecode may use."""

from __future__ import annotations

import os
import re
import sys
import warnings

from pydecode._base import system

SIZE = re.compile(r"(\d+(?:\.\d+)?) *([KMGT]?)(?:I?B?)")


def sibling_workers() -> int:
    """How many DataLoader workers share the machine with this one, itself included."""
    find_worker = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    worker = find_worker() if find_worker else None
    return worker.num_workers if worker else 1


def usable_cpus() -> int:
    """The CPUs that this process may use, shared out among DataLoader workers."""
    return max(system.cpu_count() // sibling_workers(), 1)


def size_in_variable(name: str) -> int | None:
    """Bytes, from an environment variable such as "512M"."""
    if not (text := os.environ.get(name, "").strip()):
        return None
    if match := SIZE.fullmatch(text.upper()):
        return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    warnings.warn(f"{name}={text!r} is no size such as 500M", stacklevel=2)
    return None
