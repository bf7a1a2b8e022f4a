"""Finding the videos in folders, and working on many of them at once."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import PurePath
from typing import TypeVar

from pydecode.cli.terminal import complain, counted, remark
from pydecode.errors import PydecodeError
from pydecode.limits import usable_cpus
from pydecode.listing import has_video_extension
from pydecode.remote import urls
from pydecode.remote.filesystem import list_folder
from pydecode.source import is_remote

Result = TypeVar("Result")


def shown(uri: str) -> str:
    return urls.shown(uri) if is_remote(uri) else uri


def _walk(folder: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """Datasets are often trees of links, which may form loops."""
    seen = {os.path.realpath(folder)}
    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        unseen = []
        for name in sorted(name for name in folders if not name.startswith(".")):
            if (real := os.path.realpath(os.path.join(parent, name))) not in seen:
                seen.add(real)
                unseen.append(name)
        folders[:] = unseen
        yield from (os.path.join(parent, name) for name in sorted(files))


def _files_in(path: str, on_error: Callable[[OSError], None]) -> list[str] | None:
    """None if the path is no folder."""
    if not is_remote(path):
        return list(_walk(path, on_error)) if os.path.isdir(path) else None
    if urls.is_http(path):
        return None
    try:
        names = list_folder(path, {})
    except OSError:
        return None  # Opening it as a file will tell why.
    first, chained, rest = path.partition("::")
    first += "" if first.endswith("/") else "/"
    return None if names is None else [first + name + chained + rest for name in sorted(names)]


def _is_video(path: str) -> bool:
    name = PurePath(path.partition("::")[0] if urls.is_url(path) else path).name
    return has_video_extension(name) and not name.startswith(".")


def find_videos(paths: Sequence[str]) -> tuple[list[str], bool]:
    """Return the videos, and whether every folder could be read and held some."""
    videos: list[str] = []
    errors: list[object] = []
    for path in paths:
        files = _files_in(path, errors.append)
        found = [path] if files is None else list(filter(_is_video, files))
        if not found:
            errors.append(f"{shown(path)} holds no file that is named like a video")
        elif files and len(files) > len(found):
            others = counted(len(files) - len(found), "file")
            remark(f"{shown(path)}: passing over {others} not named like a video")
        videos += found
    for error in errors:
        complain(error)
    return list(dict.fromkeys(videos)), not errors


def try_each(
    work: Callable[[str], Result], videos: Sequence[str], jobs: int | None
) -> Iterator[tuple[str, Result | Exception]]:
    """Yield, in order, each video with its result or with the error that it caused."""

    def attempt(video: str) -> tuple[str, Result | Exception]:
        try:
            return video, work(video)
        except PydecodeError as error:
            return video, PydecodeError(str(error))
        except Exception as error:
            cause = str(error) or type(error).__name__
            return video, PydecodeError(f"Error reading {shown(video)}...: {cause}")

    count = min(jobs or usable_cpus(), len(videos))
    if count <= 1:
        yield from map(attempt, videos)
        return
    # Unlike an executor's threads, these do not hold up the exit after Ctrl-C.
    with ThreadPool(count) as pool:
        yield from pool.imap(attempt, videos)
