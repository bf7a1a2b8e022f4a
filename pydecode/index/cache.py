"""The folder of indexes that `index="auto"` keeps. No failure here ever fails a read."""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydecode._base.atomic_write import atomic_write
from pydecode._base.resources import size_in_variable
from pydecode._base.system import once_closed
from pydecode.index.file_format import SUFFIX

DEFAULT_LIMIT = 4 * 2**30
SHARDS = 256
# What a file takes on disk is rounded up to this.
BLOCK = 4096
# A sweep comes, on average, each time that this share of the limit has been written; or sooner,
# so that in a large cache no one open pays for a long sweep.
SWEEP_SHARE = 1 / 32
MAX_SWEEP_BYTES = 2**20
# A sweep judges by at least this many files, or all.
SAMPLE_FILES = 2048
# An entry's age is renewed by use, but no more often than this. A draft so old was abandoned.
STALE_SECONDS = 3600

ENTRY = re.compile(rf"[0-9a-f]{{30}}{re.escape(SUFFIX)}")
DRAFT = re.compile(rf"\.[0-9a-f]{{16}}{re.escape(SUFFIX)}\.tmp")
VERDICT = re.compile("[0-9a-f]{32}")


class CacheEntry(NamedTuple):
    used: float
    size: int
    path: str


def folder() -> Path:
    return _folder(*map(os.environ.get, ("PYDECODE_CACHE_DIR", "XDG_CACHE_HOME", "HOME")))


@lru_cache(1)
def _folder(chosen: str | None, *homes: str | None) -> Path:
    """Finding it takes a tenth of an open."""
    if chosen:
        return Path(os.path.expanduser(chosen))
    from platformdirs import user_cache_path

    return user_cache_path("pydecode", appauthor=False)


def size_limit() -> int:
    size = size_in_variable("PYDECODE_CACHE_SIZE")
    return DEFAULT_LIMIT if size is None else size


def path_of(key: str) -> str:
    name = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=16).hexdigest()
    return os.path.join(folder(), name[:2], name[2:] + SUFFIX)


def verdict_path(key: str) -> Path:
    """Where a GPU's self-check keeps one of its findings."""
    return folder() / "gpu" / hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]


def verdicts() -> list[Path]:
    paths = verdict_path("").parent.glob("*")
    return [path for path in paths if VERDICT.fullmatch(path.name) and path.is_file()]


def _is_old(modified: float) -> bool:
    return time.time() - modified > STALE_SECONDS


def get(key: str) -> bytes | None:
    path = path_of(key)
    try:
        with open(path, "rb", buffering=0) as file:
            data, used = file.read(), os.fstat(file.fileno()).st_mtime
    except OSError:
        return None
    renew(path, used)
    return data


def renew(path: str, modified: float) -> None:
    """Note that an entry is in use."""
    if _is_old(modified):
        with suppress(OSError):
            os.utime(path)


def holds(key: str) -> bool:
    return os.path.isfile(path_of(key))


def put(key: str, data: bytes) -> None:
    with suppress(OSError):
        write(key, data)


def write(key: str, data: bytes) -> None:
    """As `put`, but it raises an OSError if the entry cannot be stored."""
    path, limit, size = Path(path_of(key)), size_limit(), _on_disk(len(data))
    if size > limit:
        raise OSError(f"it takes {size:,} bytes, and PYDECODE_CACHE_SIZE allows {limit:,}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as draft:
        draft.write_bytes(data)
    # By chance, because processes share no counter; not from `random`, which users seed.
    chance = int.from_bytes(os.urandom(4)) / 2**32
    if chance * min(limit * SWEEP_SHARE, MAX_SWEEP_BYTES) < size:
        _sweep(limit, int(path.parent.name, 16), str(path))


def discard(key: str) -> None:
    with suppress(OSError):
        once_closed(lambda: os.unlink(path_of(key)))


def _on_disk(size: int) -> int:
    return -(-size // BLOCK) * BLOCK


def _shard_entries(shard: int) -> list[CacheEntry]:
    """List a shard's indexes, and delete the drafts that killed writers left in it."""
    found = []
    with suppress(OSError), os.scandir(folder() / f"{shard:02x}") as files:
        for file in files:
            with suppress(OSError):
                if ENTRY.fullmatch(file.name) and file.is_file(follow_symlinks=False):
                    status = file.stat()
                    found.append(CacheEntry(status.st_mtime, _on_disk(status.st_size), file.path))
                elif DRAFT.fullmatch(file.name) and _is_old(file.stat().st_mtime):
                    os.unlink(file.path)
    return found


def _sweep(limit: int, first_shard: int, spared: str) -> None:
    """Bring some shards down to their share of the limit, the least recently used files first."""
    sample: list[CacheEntry] = []
    shards = 0
    while shards < SHARDS and len(sample) < SAMPLE_FILES:
        sample += _shard_entries((first_shard + shards) % SHARDS)
        shards += 1
    # The margin is for what is written before these shards are swept again.
    excess = sum(entry.size for entry in sample) - 0.85 * limit * shards / SHARDS
    for entry in sorted(sample):
        if excess > 0 and entry.path != spared:
            excess -= entry.size
            with suppress(OSError):
                os.unlink(entry.path)


def entries() -> Iterator[CacheEntry]:
    for shard in range(SHARDS):
        yield from _shard_entries(shard)
