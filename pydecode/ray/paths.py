"""From what the user passes to a list of files, without opening any."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from pydecode.errors import open_error
from pydecode.source.listing import files_in, has_video_extension, is_video, shown
from pydecode.source.remote import urls

AnyPath = str | os.PathLike[str]


def location_of(path: str) -> str:
    """Workers have another working directory."""
    return path if urls.is_url(path) else os.path.abspath(os.path.expanduser(path))


def expand(paths: AnyPath | Iterable[AnyPath], storage_options: Mapping[str, Any]) -> list[str]:
    """Replace each folder by the videos under it."""
    files = []
    for path in [paths] if isinstance(paths, str | bytes | os.PathLike) else paths:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"paths must be paths or URLs, not {path!r:.60}")
        name = os.fsdecode(path)
        # Asking about each of a million files would take as long as opening them.
        may_be_folder = not has_video_extension(name)
        try:
            found = files_in(os.path.expanduser(name), storage_options) if may_be_folder else None
        except OSError as error:
            raise open_error(shown(name), error) from None
        videos = [name] if found is None else list(filter(is_video, found))
        if not videos:
            raise ValueError(f"the folder {shown(name)} has no videos")
        files += videos
    if not files:
        raise ValueError("paths is empty")
    return files
