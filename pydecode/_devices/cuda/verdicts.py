"""What the self-checks have found on one GPU: in this process, and on disk for others."""

from __future__ import annotations

import hashlib
import sys
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydecode._base.atomic_write import atomic_write
from pydecode._devices.cuda.decoders import StreamKind
from pydecode._ext.av_log import ffmpeg_version
from pydecode._ext.cuda.driver import driver_path
from pydecode._ext.cuda.nvdec import Trait
from pydecode._ext.waiting import Event
from pydecode.index import cache

RIGHT, WRONG = b"right\n", b"wrong\n"
# So many checks of one subject may end without a verdict.
MAX_TRIES = 3
# These come from how a stream is read, and the others from the stream.
USES = int(Trait.SKIP | Trait.RESIZE)
PHRASES = {
    Trait.ODD: "an odd size",
    Trait.CROP: "a crop",
    Trait.OFFSET: "a crop at the top or left",
    Trait.GRAIN: "film grain",
    Trait.SKIP: "skipped pictures",
    Trait.RESIZE: "a resized session",
}


class Case(NamedTuple):
    """One thing that NVDEC may get wrong."""

    kind: StreamKind
    # H.264's or HEVC's number; the other codecs' follows from their kind.
    profile: int
    traits: int

    def __str__(self) -> str:
        profile = f" in profile {self.profile}" if self.profile else ""
        found = [phrase for trait, phrase in PHRASES.items() if self.traits & trait]
        return f"{self.kind}{profile}" + (f" with {' and '.join(found)}" if found else "")

    @property
    def stream(self) -> Case:
        return Case(self.kind, self.profile, self.traits & ~USES)


@lru_cache
def parts(case: Case) -> tuple[Case, ...]:
    """Each has a verdict of its own."""
    uses = [use for use in (Trait.SKIP, Trait.RESIZE) if case.traits & use]
    own = case.stream
    return own, *(own._replace(traits=int(own.traits | use)) for use in uses)


class Verdicts:
    """A subject is a `Case`, or the kernel's name for a kind of picture."""

    def __init__(self, model: str, ptx: bytes) -> None:
        version = sys.modules["pydecode"].__version__
        self.setting = model, version, ffmpeg_version(), hashlib.sha256(ptx).hexdigest()
        self.known: dict[object, bool] = {}
        # The checks whose frames agreed, but could not have shown a fault.
        self.vague = Counter[object]()
        # Why NVDEC gave no frames, in each check in which the CPU did.
        self.failures: dict[Case, list[str]] = {}
        # Set when the check that began last has ended.
        self.latest: Event | None = None

    def lacks(self, subject: object) -> bool:
        """Whether a check is called for, as far as this process knows."""
        return self.known.get(subject) is None and self.vague[subject] < MAX_TRIES

    def _path(self, subject: object) -> Path:
        return cache.verdict_path(repr((self.setting, driver_path(), str(subject))))

    def load(self, subject: object, uses_cache: bool) -> None:
        """Learn what another process has found."""
        if subject not in self.known and uses_cache:
            with suppress(OSError):
                if (text := self._path(subject).read_bytes()) in (RIGHT, WRONG):
                    self.known[subject] = text == RIGHT

    def put(self, subject: object, is_right: bool, uses_cache: bool) -> None:
        self.known[subject] = is_right
        if uses_cache and cache.size_limit():
            with suppress(OSError):
                (path := self._path(subject)).parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as draft:
                    draft.write_bytes(RIGHT if is_right else WRONG)
