"""Finding the videos in folders, and working on many of them at once."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from pydecode._base.resources import usable_cpus
from pydecode._read.prefetch import map_together
from pydecode.cli.terminal import complain, counted, progress, remark
from pydecode.errors import PydecodeError, open_error
from pydecode.source.listing import files_in, is_video, shown
from pydecode.source.opening import is_remote

BAR = "{l_bar}{bar}| {n:.1f}/{total_fmt} videos [{elapsed}<{remaining}]"
# Of the files in a folder that are passed over.
MAX_NAMED = 20

Result = TypeVar("Result")
# It gets a path as it was given, and what went wrong there.
Listener = Callable[[str, object], None]


def _ignore(path: str, error: object) -> None:
    pass


def find_videos(paths: Sequence[str], on_failure: Listener = _ignore) -> tuple[list[str], bool]:
    """Return the videos, and whether every folder could be read and held some.

    `on_failure` is told of each that did not, after the person is.
    """
    found, is_complete = find_under_each(paths, on_failure)
    return [video for videos in found.values() for video in videos], is_complete


def find_under_each(
    paths: Sequence[str], on_failure: Listener = _ignore
) -> tuple[dict[str, list[str]], bool]:
    """As `find_videos`, by the path that first leads to each. A file leads to itself."""
    videos: dict[str, list[str]] = {}
    failures: dict[str, list[object]] = {}
    seen: set[str] = set()
    for path in paths:
        errors = failures.setdefault(path, [])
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
        if others := [file for file in files or () if not is_video(file)]:
            remark(f"{shown(path)}: passing over {_name_others(path, others)}")
        for video in found:
            if (place := video if is_remote(video) else os.path.abspath(video)) not in seen:
                seen.add(place)
                videos.setdefault(path, []).append(video)
    for path, errors in failures.items():
        for problem in errors:
            complain(problem)
            on_failure(path, problem)
    return videos, not any(failures.values())


def _name_others(folder: str, files: list[str]) -> str:
    """The rarest extensions come first: an odd video must not hide among thousands of captions."""
    names = [shown(file).removeprefix(shown(folder)).lstrip("/" + os.sep) for file in files]
    uses = Counter(os.path.splitext(name)[1].lower() for name in names)
    names.sort(key=lambda name: uses[os.path.splitext(name)[1].lower()])
    listing = ", ".join(names[:MAX_NAMED])
    if len(names) > MAX_NAMED:
        rest = Counter(os.path.splitext(name)[1].lower() or "none" for name in names[MAX_NAMED:])
        endings = ", ".join(ending for ending, _ in rest.most_common(MAX_NAMED))
        listing += f", and {rest.total():,} more (extensions: {endings})"
    return f"{counted(len(files), 'file')} not named like a video: {listing}"


class VideoBar:
    """One bar for all threads, which also moves during a long video."""

    def __init__(self, label: str, count: int, shows: bool = True) -> None:
        self.bar, self.count = progress(label, count, "", shows, bar_format=BAR), count
        self.lock, self.this_thread = threading.Lock(), threading.local()

    def close(self) -> None:
        self.bar.close()

    @contextmanager
    def video(self) -> Iterator[None]:
        """Around a thread's work on one. However that ends, it counts as one."""
        self.this_thread.left = 1.0
        try:
            yield
        finally:
            self.advance(1.0)

    def advance(self, share: float) -> None:
        """By a share of this thread's video. A second attempt may tell its shares again."""
        left = getattr(self.this_thread, "left", 0.0)
        self.this_thread.left = max(left - share, 0.0)
        with self.lock:
            self.bar.update(min(share, left, self.count - self.bar.n))


def try_each(
    work: Callable[[str], Result], videos: Sequence[str], jobs: int | None
) -> Generator[tuple[str, Result | Exception], None, None]:
    """Yield, in order, each video with its result or with the error that it caused."""

    def attempt(video: str) -> tuple[str, Result | Exception]:
        try:
            return video, work(video)
        except PydecodeError as error:
            return video, PydecodeError(str(error))
        except Exception as error:
            cause = str(error) or type(error).__name__
            return video, PydecodeError(f"Error reading {shown(video)}: {cause}")

    return map_together(attempt, videos, min(jobs or usable_cpus(), len(videos)))
