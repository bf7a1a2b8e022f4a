"""Videos by their names alone: finding them in folders, and naming them in messages."""

from __future__ import annotations

import os

from pydecode.remote import urls

VIDEO_EXTENSIONS = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx"),
    *(".mpg", ".mpeg", ".mpe", ".m1v", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".mxf"),
    *(".flv", ".wmv", ".asf", ".ogv", ".ogm", ".rm", ".rmvb", ".dv", ".nut", ".gif"),
    *(".y4m", ".ivf", ".obu", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
    *(".wtv", ".swf", ".apng"),
)


def shown(path: object) -> str:
    """For messages: a URL without its credentials."""
    return urls.shown(path) if isinstance(path, str) and urls.is_url(path) else str(path)


def has_video_extension(name: str) -> bool:
    return name.lower().endswith(VIDEO_EXTENSIONS)


def is_clutter(name: str) -> bool:
    """What editors and macOS leave behind, such as `._clip.mp4`, which is no video."""
    return name.startswith(".") or name == "__MACOSX"


def videos_under(folder: str, parents: tuple[str, ...] = ()) -> list[str]:
    """Sorted, each folder's own files first. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in parents:
        return []
    with os.scandir(folder) as listed:
        entries = sorted((e for e in listed if not is_clutter(e.name)), key=lambda e: e.name)
    found = [e.path for e in entries if has_video_extension(e.name) and not e.is_dir()]
    for entry in entries:
        if entry.is_dir():
            found += videos_under(entry.path, (*parents, real))
    return found
