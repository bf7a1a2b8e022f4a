"""Write frames as PNG, JPEG or .npy files."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pydecode._read.settings import ON_ERROR
from pydecode._read.video import Video
from pydecode.cli import extraction, options, pictures, selection
from pydecode.cli.destinations import Destination, fitted_name
from pydecode.cli.terminal import DONE, UsageError, aside, counted, remark, say
from pydecode.cli.writing import write_array
from pydecode.errors import LostFrameError, PydecodeError

FORMATS = ("png", "jpg", "npy")
ENDING = "_frames"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser)
    selection.add_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        help="a folder (default: NAME_frames); for one video also a .npy file for all frames, or"
        " for one frame an image, or - for standard output",
    )
    pictures.add_arguments(parser, FORMATS, "They are as stored, unless these say otherwise.")
    meaning = "what a frame lost to damage gives (default: raise)"
    parser.add_argument("--on-error", choices=ON_ERROR, default="raise", help=meaning)
    meaning = "print one JSON object for each picture, with its file, frame and time"
    parser.add_argument("--json", action="store_true", help=meaning)
    extraction.add_arguments(parser)


class _Summary(NamedTuple):
    written: int
    # Frames whose files were there.
    kept: int
    size: str = ""


class _FramesCommand(extraction.Extraction):
    def __init__(self, arguments: Namespace) -> None:
        if not selection.is_given(arguments):
            raise UsageError(
                "say which frames: --numbers, --at, --every, --fps, --count, --keyframes or --start"
            )
        self.chosen = selection.Selection(arguments)
        super().__init__(arguments, FORMATS, ENDING)
        self.is_stack = self.writer.is_one_file and self.writer.format == "npy"
        if arguments.json:
            if self.writer.is_piped:
                raise UsageError("--json does not go with -o -, which also takes standard output")
            self.tell = remark

    def write(self, uri: str, output: Path, stem: str) -> _Summary:
        with self.opened(uri) as video:
            numbers = self.chosen.frames(video)
            if not self.is_stack:
                numbers = np.unique(numbers)
            paths = [output]
            if not self.writer.is_one_file:
                digits = max(len(str(len(video))), 6)
                endings = (f"_{number:0{digits}}.{self.writer.format}" for number in numbers)
                paths = [output / fitted_name(stem, ending) for ending in endings]
            elif not self.is_stack and len(numbers) > 1:
                place = "standard output" if self.writer.is_piped else output
                raise UsageError(f"{len(numbers)} frames do not fit in {place}: name a folder")
            is_due = np.array([self.writer.is_due(path) for path in paths])
            due = numbers[np.broadcast_to(is_due, len(numbers))]
            files = paths * len(numbers) if self.is_stack else paths
            listing = zip(numbers.tolist(), files, strict=True)
            if not len(due):
                for number, path in listing:
                    self._list(video, number, path, False)
                return _Summary(0, len(numbers))
            is_png = self.writer.format == "png"
            settings = pictures.prepare(video, self.arguments, self.arguments.on_error, is_png)
            shape = settings.conversion.shape
            try:
                with closing(self.read(video, settings, due)) as frames:
                    if self.is_stack:
                        with self.writer.new_file(output) as file:
                            write_array(frames, (len(due), *shape), file)
                    for (number, path), is_new in zip(listing, cycle(is_due.tolist())):
                        if is_new and not self.is_stack:
                            self._write_frame(next(frames), path)
                        self._list(video, number, path, is_new)
            except LostFrameError as error:
                hint = "--on-error repeat or black gives a substitute"
                raise PydecodeError(f"{error}; {hint}") from None
        return _Summary(len(due), len(numbers) - len(due), f" of {shape[1]}x{shape[0]}")

    def _write_frame(self, frame: np.ndarray, path: Path) -> None:
        with self.writer.new_file(path) as file:
            if self.writer.format == "npy":
                write_array([frame], frame.shape, file)
            else:
                is_grey = frame.shape[2] == 1
                self.writer.encode(Image.fromarray(frame[..., 0] if is_grey else frame), file)

    def _list(self, video: Video, number: int, path: Path, is_new: bool) -> None:
        if self.arguments.json:
            time = float(video.index.times[number])
            facts = {"path": video.name, "file": str(path), "frame": number, "time": time}
            is_substitute = number in video.substituted if is_new else None
            say(json.dumps({**facts, "written": is_new, "substituted": is_substitute}))

    def write_in_mirror(self, uri: str, place: Destination) -> int:
        return self.write(uri, place.folder / fitted_name(place.stem, ENDING), place.stem).written


def run(arguments: Namespace) -> int:
    command = _FramesCommand(arguments)
    if not command.is_single:
        return command.run_all(command.write_in_mirror, "frame")
    [(uri, place)] = command.destinations.items()
    output = command.output or Path(fitted_name(place.stem, ENDING))
    written, kept, size = command.write(uri, output, place.stem)
    if not command.writer.is_piped:
        summary = f"Wrote {counted(written, 'frame')}{size} to {output}"
        command.tell(summary + aside(kept, "already there"))
    return DONE
