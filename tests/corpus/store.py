"""Build each case once, check it, and keep it under build/."""

import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path

from tests.corpus.encoding import run
from tests.corpus.inspection import counters, require
from tests.corpus.registry import CASES

PACKAGE = Path(__file__).resolve().parent


@cache
def cache_folder() -> Path:
    """Return a folder whose name changes with the generator's source and with ffmpeg."""
    digest = hashlib.sha256(run("ffmpeg -version").stdout)
    for source in sorted(PACKAGE.rglob("*.py")):
        digest.update(source.read_bytes())
    return PACKAGE.parents[1] / "build" / "corpus" / digest.hexdigest()[:16]


def video(name: str) -> Path:
    """Return the file of a case. Other tests share it, so change only a copy.

    Raises MissingEncoderError if the installed ffmpeg cannot make it.
    """
    case = CASES[name]
    target = cache_folder() / case.path
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        draft = Path(scratch, case.filename)
        case.build(draft)
        if case.shows is not None:
            shown = counters(draft)
            require(shown == list(case.shows), f"{name} to show {case.shows}, not {shown}")
        publish(draft, target)
    return target


def publish(draft: Path, target: Path) -> None:
    # A link, unlike a rename, never replaces the file that another process is reading.
    try:
        os.link(draft, target)
    except FileExistsError:
        pass
    except OSError:
        draft.replace(target)
