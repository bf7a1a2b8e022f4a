"""Videos by their names alone: finding them in folders, and naming them in messages."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from pydecode.source.kinds import ByteRange
from pydecode.source.opening import is_remote, local_path
from pydecode.source.remote import urls
from pydecode.source.remote.filesystem import list_folder

VIDEO_EXTENSIONS = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx"),
    *(".mpg", ".mpeg", ".mpe", ".m1v", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".mxf"),
    *(".flv", ".wmv", ".asf", ".ogv", ".ogm", ".rm", ".rmvb", ".dv", ".nut", ".gif"),
    *(".y4m", ".ivf", ".obu", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
    *(".wtv", ".swf", ".apng"),
)


def shown(path: object) -> str:
    """For messages: a URL without its credentials."""
    return urls.shown(path) if isinstance(path, str) and is_remote(path) else str(path)


def lies_remote(source: object) -> bool:
    whole = source.source if isinstance(source, ByteRange) else source
    return isinstance(whole, str) and is_remote(whole)


def base_name(path: object) -> str:
    """The file's own name, without a URL's query or the archive that holds the file."""
    text = shown(path)
    if urls.is_url(text):
        text = urls.split_chain(text)[0].removesuffix("?...")
    return PurePath(text).name


def has_video_extension(name: str) -> bool:
    return name.lower().endswith(VIDEO_EXTENSIONS)


def is_clutter(name: str) -> bool:
    """What editors and macOS leave behind, such as `._clip.mp4`, which is no video."""
    return name.startswith(".") or name == "__MACOSX"


def is_video(path: str) -> bool:
    """For what a listing found, where "?" and "#" are parts of names."""
    name = os.path.basename(urls.split_chain(path)[0] if urls.is_url(path) else path)
    return has_video_extension(name) and not is_clutter(name)


def _raise(error: OSError) -> None:
    raise error


def files_under(
    folder: str, on_error: Callable[[OSError], None] = _raise, each_once: bool = False
) -> Iterator[str]:
    """Sorted, each folder's own files first. Links are followed, but not in circles.

    With `each_once`, a folder that several links lead to is listed under one of them alone.
    """
    # For each folder that is yet to be listed, the real folders that it must not lead to.
    barred = {folder: {os.path.realpath(folder)}}
    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        seen, entered = barred.pop(parent), []
        for name in sorted(name for name in folders if not is_clutter(name)):
            path = os.path.join(parent, name)
            if (real := os.path.realpath(path)) not in seen:
                barred[path] = seen if each_once else seen.copy()
                barred[path].add(real)
                entered.append(name)
        folders[:] = entered
        yield from (os.path.join(parent, name) for name in sorted(files))


def _remote_files_under(url: str, options: Mapping[str, Any]) -> list[str] | None:
    names = None if urls.is_http(url) else list_folder(url, options)
    if names is None:
        return None
    folder, holders = urls.split_chain(url)
    return [
        f"{folder.removesuffix('/')}/{name}{holders}"
        for name in sorted(names)
        if not any(map(is_clutter, name.split("/")[:-1]))
    ]


def files_in(
    place: str,
    options: Mapping[str, Any],
    on_error: Callable[[OSError], None] = _raise,
    each_once: bool = False,
) -> list[str] | None:
    """The sorted files under a path or a URL; None if it names no folder.

    `options` are a remote file system's, and the rest are those of `files_under`.
    """
    if is_remote(place):
        return _remote_files_under(place, options)
    folder = local_path(place)
    return list(files_under(folder, on_error, each_once)) if os.path.isdir(folder) else None
