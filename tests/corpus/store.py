"""Build each case once, check it, and keep it under build/.

A file's folder is named after what makes it: the version of ffmpeg, the case's module, the
modules of the cases that it is made from, and the helpers that those modules import.
"""

import ast
import hashlib
import os
import tempfile
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from tests.corpus.encoding import run
from tests.corpus.inspection import counters, require
from tests.corpus.registry import CASES, Case

ROOT = Path(__file__).resolve().parents[2]
STORE = ROOT / "build" / "corpus"

# The cases that the running builder has asked for.
asked_for: ContextVar[set[str]] = ContextVar("asked_for")


def video(name: str) -> Path:
    """Return the file of a case. Other tests share it, so change only a copy.

    Raises MissingEncoderError if the installed ffmpeg cannot make it.
    """
    asked_for.get(set()).add(name)
    case = CASES[name]
    if not (inputs_file(case).exists() and place(case).exists()):
        build(case)
    return place(case)


def build(case: Case) -> None:
    STORE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=STORE) as scratch:
        draft, inputs = Path(scratch, case.filename), set()
        token = asked_for.set(inputs)
        try:
            case.build(draft)
        finally:
            asked_for.reset(token)
        if case.shows is not None:
            shown = counters(draft)
            require(shown == list(case.shows), f"{case.name} to show {case.shows}, not {shown}")
        listing = Path(scratch, inputs_file(case).name)
        listing.write_text("\n".join(sorted(inputs)))
        publish(listing, inputs_file(case))
        publish(draft, place(case))


def place(case: Case) -> Path:
    return folder(sources(case)) / case.path


def inputs_file(case: Case) -> Path:
    """Return the list of the cases that `case` is made from, which only building it tells."""
    return folder(with_imports(case.source)) / "inputs" / f"{case.name}.inputs"


def sources(case: Case) -> frozenset[Path]:
    found = with_imports(case.source)
    for name in inputs_file(case).read_text().split():
        if not inputs_file(CASES[name]).exists():
            build(CASES[name])
        found |= sources(CASES[name])
    return found


@cache
def with_imports(module: Path) -> frozenset[Path]:
    """Return a module's file, and those of this checkout that it imports, however indirectly."""
    names = []
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    files = (ROOT.joinpath(*name.split(".")).with_suffix(".py") for name in names)
    return frozenset([module.resolve()]).union(*(with_imports(f) for f in files if f.exists()))


@cache
def ffmpeg_version() -> bytes:
    return run("ffmpeg -version").stdout


@cache
def folder(modules: frozenset[Path]) -> Path:
    digest = hashlib.sha256(ffmpeg_version())
    for module in sorted(modules):
        digest.update(module.read_bytes())
    return STORE / digest.hexdigest()[:16]


def publish(draft: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # A link, unlike a rename, never replaces the file that another process is reading.
    try:
        os.link(draft, target)
    except FileExistsError:
        pass
    except OSError:
        draft.replace(target)
