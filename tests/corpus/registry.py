"""The table of cases, and the ways to add one."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tests.corpus.drawing import FRAMES, SIZE
from tests.corpus.encoding import encode
from tests.corpus.inspection import require_stream

Builder = Callable[[Path], None]


@dataclass(frozen=True)
class Case:
    filename: str
    description: str
    build: Builder
    # The counters a sequential decode must show; None if the builder checks them itself.
    shows: Sequence[int] | None
    # The module that registered it.
    source: Path
    damaged: bool = False
    # The case that this one is a cut-off or spoiled copy of.
    original: str | None = None
    # The original's frames that the damage may reach.
    spoiled: range = range(0)
    # Whether the container still lists every frame.
    keeps_numbers: bool = True
    # False if the damage leaves a stream that a decoder takes for sound.
    detectable: bool = True

    @property
    def name(self) -> str:
        return Path(self.filename).stem

    @property
    def path(self) -> Path:
        return Path("damaged" if self.damaged else "", self.filename)


CASES: dict[str, Case] = {}


def importing_module() -> Path:
    """Return the module whose top level is running. A builder may be defined in another."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return Path(next(f for f in frames if f.f_code.co_name == "<module>").f_globals["__file__"])


def case(
    filename: str, description: str, shows: Sequence[int] | None = range(FRAMES), **details: Any
) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        entry = Case(filename, description, build, shows, importing_module(), **details)
        if CASES.setdefault(entry.name, entry) is not entry:
            raise ValueError(f"two cases are named {entry.name}")
        return build

    return register


damaged_case = partial(case, shows=None, damaged=True)


def simple_case(
    filename: str,
    description: str,
    options: str,
    size: tuple[int, int] = SIZE,
    count: int = FRAMES,
    **expected: object,
) -> None:
    """Register a file that needs one encode and has the `expected` stream properties."""

    @case(filename, description, range(count))
    def build(out: Path) -> None:
        encode(out, options, size, count)
        require_stream(out, width=size[0], height=size[1], **expected)
