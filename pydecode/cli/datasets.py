"""Finding the videos in folders, and working on many of them at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from pydecode._base.limits import usable_cpus
from pydecode.cli.terminal import complain, counted, remark
from pydecode.errors import PydecodeError, open_error
from pydecode.source.listing import files_in, is_video, shown

Result = TypeVar("Result")


def find_videos(paths: Sequence[str]) -> tuple[list[str], bool]:
    """Return the videos, and whether every folder could be read and held some."""
    videos: list[str] = []
    errors: list[object] = []
    for path in paths:
        try:
            files = files_in(path, {}, errors.append, each_once=True)
        except OSError as error:
            if not (is_video(path) or isinstance(error, PermissionError)):
                errors.append(open_error(shown(path), error))
                continue
            files = None  # A store may let a file be read, though not listed.
        found = [path] if files is None else list(filter(is_video, files))
        if not found:
            errors.append(f"{shown(path)} holds no file that is named like a video")
        elif files and len(files) > len(found):
            others = counted(len(files) - len(found), "file")
            remark(f"{shown(path)}: passing over {others} not named like a video")
        videos += found
    for problem in errors:
        complain(problem)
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
