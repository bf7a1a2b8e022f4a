"""Finding the videos in folders, and working on many of them at once."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from pydecode.cli.terminal import complain, counted, remark
from pydecode.errors import PydecodeError
from pydecode.limits import usable_cpus
from pydecode.listing import files_under, is_video, remote_files_under, shown
from pydecode.source import is_remote

Result = TypeVar("Result")


def _files_in(path: str, on_error: Callable[[OSError], None]) -> list[str] | None:
    """None if the path is no folder."""
    if not is_remote(path):
        return list(files_under(path, on_error, each_once=True)) if os.path.isdir(path) else None
    try:
        return remote_files_under(path, {})
    except OSError:
        return None  # Opening it as a file will tell why.


def find_videos(paths: Sequence[str]) -> tuple[list[str], bool]:
    """Return the videos, and whether every folder could be read and held some."""
    videos: list[str] = []
    errors: list[object] = []
    for path in paths:
        files = _files_in(path, errors.append)
        found = [path] if files is None else list(filter(is_video, files))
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
