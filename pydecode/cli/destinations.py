"""Where the output for each of many videos goes, and under what name."""

from __future__ import annotations

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from typing import NamedTuple

from pydecode._base.system import allowed_name
from pydecode.source.listing import base_name, shown
from pydecode.source.opening import is_remote, local_path
from pydecode.source.remote import urls

# That of the usual file systems.
MAX_NAME_BYTES = 255


class Destination(NamedTuple):
    folder: Path
    # No other video's in that folder.
    stem: str


def _mark(text: str) -> str:
    return f"~{hashlib.sha256(os.fsencode(text)).hexdigest()[:8]}"


def fitted_name(stem: str, ending: str) -> str:
    """A stem that is too long or forbidden is changed, and marked to keep it apart from others."""
    name = stem + ending
    if len(os.fsencode(name)) <= MAX_NAME_BYTES and allowed_name(name) == name:
        return name
    ending, stem = _mark(stem) + ending, allowed_name(stem)
    while len(os.fsencode(stem + ending)) > MAX_NAME_BYTES:
        stem = stem[:-1]
    return stem + ending


def _steps(place: str) -> tuple[str, ...]:
    """The names that lead to a path or URL, after one for its kind. None of them leads up."""
    if not is_remote(place):
        return PurePath(os.path.abspath(local_path(place))).parts
    path = urls.split_chain(shown(place))[0].removesuffix("?...")
    scheme, _, rest = path.partition("://")
    return scheme, *(step for step in rest.split("/") if step not in ("", ".", ".."))


def _shared_steps(paths: Sequence[tuple[str, ...]]) -> int:
    levels = zip(*paths, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _folders(
    found: dict[str, list[str]], output: Path | None, default_ending: str
) -> dict[str, Path]:
    tops = {
        path: _steps(path)[: -1 if videos == [path] else None] for path, videos in found.items()
    }
    # A URL does not deepen the folders of the local files beside it, nor the other way round.
    kinds: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for top in tops.values():
        kinds.setdefault(top[:1], []).append(top)
    shared = {kind: _shared_steps(its) for kind, its in kinds.items()}
    folders: dict[str, Path] = {}
    for path, videos in found.items():
        top = tops[path]
        root, depth = output or Path(), shared[top[:1]] if output else len(top)
        if not output and videos != [path]:
            root = Path(fitted_name(top[-1].strip("/"), default_ending))
        for video in videos:
            steps = _steps(video)[depth:-1]
            folders.setdefault(video, root.joinpath(*(fitted_name(step, "") for step in steps)))
    return folders


def plan_destinations(
    found: dict[str, list[str]], output: Path | None, default_ending: str
) -> dict[str, Destination]:
    """`found` has the videos under each path that was given.

    `output` mirrors the deepest folder that holds them all. Without it, each folder gets a mirror
    whose name has the `default_ending`.
    """
    folders = _folders(found, output, default_ending)
    stems = {video: PurePath(base_name(video)).stem for video in folders}

    def spelling(video: str) -> str:
        """Some file systems tell no more than this apart."""
        return unicodedata.normalize("NFC", f"{folders[video]}/{stems[video]}").casefold()

    for rename in base_name, lambda video: base_name(video) + _mark(video):
        uses = Counter(map(spelling, stems))
        stems |= {video: rename(video) for video in stems if uses[spelling(video)] > 1}
    return {video: Destination(folder, stems[video]) for video, folder in folders.items()}
