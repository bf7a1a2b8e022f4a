"""The table of cases, and the ways to add one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.corpus.drawing import FRAMES, SIZE
from tests.corpus.encoding import encode
from tests.corpus.inspection import require_stream

Builder = Callable[[Path], None]


@dataclass(frozen=True)
class Case:
    filename: str
    description: str
    build: Builder
    damaged: bool
    # The counters a sequential decode must show; None if the builder checks them itself.
    shows: range | None

    @property
    def name(self) -> str:
        return Path(self.filename).stem

    @property
    def path(self) -> Path:
        return Path("damaged" if self.damaged else "", self.filename)


CASES: dict[str, Case] = {}


def case(
    filename: str, description: str, shows: range | None = range(FRAMES), damaged: bool = False
) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        entry = Case(filename, description, build, damaged, shows)
        CASES[entry.name] = entry
        return build

    return register


damaged_case = partial(case, shows=None, damaged=True)


def simple_case(
    filename: str, description: str, options: str, size: tuple[int, int] = SIZE, **expected: object
) -> None:
    """Register a file that needs one encode and has the `expected` stream properties."""

    @case(filename, description)
    def build(out: Path) -> None:
        encode(out, options, size)
        require_stream(out, width=size[0], height=size[1], **expected)
