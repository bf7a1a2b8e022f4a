"""Taking pictures from one video, or from many side by side, for `frames` and `sheet`."""

from __future__ import annotations

import threading
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.resources import usable_cpus
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.cli import options, pictures
from pydecode.cli.datasets import VideoBar, find_under_each, try_each
from pydecode.cli.destinations import Destination, plan_destinations
from pydecode.cli.reading import describe_loss, open_video, split
from pydecode.cli.terminal import (
    DONE,
    FAILED,
    UsageError,
    aside,
    complain,
    counted,
    one_line,
    progress,
    say,
)
from pydecode.cli.writing import Writer, check_writable
from pydecode.errors import PydecodeError
from pydecode.index.obtain import SCANS
from pydecode.source.listing import shown

# After Ctrl-C, the jobs have this long to finish or remove the files that they are writing.
STOP_SECONDS = 5


def add_arguments(parser: ArgumentParser) -> None:
    options.add_overwrite(parser)
    meaning = "keep files that exist, and write the rest: go on where a run stopped"
    parser.add_argument("--skip-existing", action="store_true", help=meaning)
    options.add_jobs(parser)
    options.add_device(parser)
    options.add_opening(parser)
    meaning = (
        "quick takes an MP4's sample table instead of reading it all (default: if it is large)"
    )
    parser.add_argument("--scan", choices=SCANS, default="auto", help=meaning)


class Extraction:
    def __init__(self, arguments: Namespace, formats: Sequence[str], default_ending: str) -> None:
        """Without --output, a folder's mirror is named after it, with the `default_ending`."""
        pictures.check_size(arguments)
        self.arguments, self.writer = arguments, Writer(arguments, formats)
        found, self.is_complete = find_under_each(arguments.paths)
        # One video that was named itself. Its errors are the command's.
        self.is_single = len(arguments.paths) == 1 and list(found.values()) == [arguments.paths]
        if found and self.writer.is_one_file and not self.is_single:
            raise UsageError(f"-o {arguments.output} is for a single video: name a folder")
        self.output = Path(arguments.output) if arguments.output else None
        self.destinations = plan_destinations(found, self.output, default_ending)
        self.bar = VideoBar("Reading", len(self.destinations), not self.is_single)
        self.changed, self.open_videos = threading.Condition(), set[Video]()
        self.due, self.is_stopped = len(self.destinations), False
        # Standard output may be for a program, and that may stop reading it.
        self.tell, self.is_pipe_closed = say, False

    @property
    def jobs(self) -> int:
        """How many videos are being worked on."""
        return max(min(self.arguments.jobs or usable_cpus(), self.due), 1)

    @contextmanager
    def opened(self, uri: str) -> Iterator[Video]:
        """Files are written inside this block, so that an interrupt can wait for them."""
        arguments = self.arguments
        scan = "full" if arguments.keyframes else arguments.scan
        with open_video(uri, arguments.index, arguments.stream, scan, self.is_single) as video:
            try:
                with self.changed:
                    self._check_stop()
                    self.open_videos.add(video)
                yield video
                if lost := sorted(video.substituted):
                    complain(f"{video.name}: substituted for {describe_loss(lost)}")
            finally:
                with self.changed:
                    self.open_videos.discard(video)
                    self.changed.notify_all()

    def read(
        self, video: Video, settings: Settings, frames: NDArray[np.int64]
    ) -> Generator[Any, None, None]:
        """Yield the frames one by one, in bounded memory."""

        def present_settings() -> Settings:
            # The last videos get the threads that the others leave.
            return replace(settings, num_threads=max(usable_cpus() // self.jobs, 1))

        batches = split(frames, settings.conversion.width, settings.conversion.height, self.jobs)
        with progress("Reading", len(frames), " frames", self.is_single) as bar:
            for batch in video.iterate(batches, present_settings, "numpy"):
                for frame in np.asarray(batch):
                    self._check_stop()
                    yield frame
                    bar.update()
                    self.bar.advance(1 / len(frames))

    def _check_stop(self) -> None:
        if self.is_stopped:
            raise CancelledError

    def _stop(self) -> None:
        with self.changed:
            self.is_stopped = True
            self.changed.wait_for(lambda: not self.open_videos, STOP_SECONDS)

    def run_all(self, work: Callable[[str, Destination], int], noun: str) -> int:
        """`work` returns how many of the things named by `noun` it wrote. Return the exit code."""
        if not self.destinations:
            return FAILED
        options.require_device(self.arguments.device)
        if self.output:
            check_writable(self.output)

        def attempt(uri: str) -> int:
            try:
                with self.bar.video():
                    return work(uri, self.destinations[uri])
            except (UsageError, OSError, MemoryError) as error:
                self.is_pipe_closed |= isinstance(error, BrokenPipeError)
                # A time that this video lacks, or an output in the way, does not stop the rest.
                line = one_line(error)
                is_named = isinstance(error, PydecodeError) or one_line(shown(uri)) in line
                raise PydecodeError(line if is_named else f"{shown(uri)}: {line}") from None
            finally:
                with self.changed:
                    self.due -= 1

        tally: Counter[str] = Counter()
        outcomes = try_each(attempt, list(self.destinations), self.arguments.jobs)
        with closing(self.bar):
            try:
                for _, outcome in outcomes:
                    if self.is_pipe_closed:
                        raise BrokenPipeError
                    if isinstance(outcome, Exception):
                        complain(outcome)
                        tally["failed"] += 1
                    else:
                        tally.update({"read" if outcome else "kept": 1, "written": outcome})
            finally:
                outcomes.close()  # That stops the reads.
                self._stop()
        self.tell(self._summary(tally, noun))
        return DONE if self.is_complete and not tally["failed"] else FAILED

    def _summary(self, tally: Counter[str], noun: str) -> str:
        summary = f"Wrote {counted(tally['written'], noun)} of {counted(tally['read'], 'video')}"
        roots = {(*place.folder.parts, ".")[0] for place in self.destinations.values()}
        summary += f" to {self.output or ', '.join(sorted(roots))}"
        if tally["kept"]:
            summary += f"; {counted(tally['kept'], 'video')} already done"
        return summary + aside(tally["failed"], "failed")
