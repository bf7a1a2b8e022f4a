"""`read_clips`: frames of many videos in one call, as one array."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydecode import bridge
from pydecode._base.arguments import check_output, integer, one_of
from pydecode._decord.indices import frame_list
from pydecode._devices.interface import Batch
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Event
from pydecode._read.bounds import check_result, check_stream
from pydecode._read.destinations import Destinations
from pydecode._read.scheduler import Read
from pydecode._read.settings import ON_ERROR, Settings
from pydecode._read.video import Video
from pydecode.context import HOST, DECORDContext, as_context
from pydecode.errors import LostFrameError, PydecodeError
from pydecode.format import FrameFormat, check_format
from pydecode.index.frame_index import IndexChoice
from pydecode.limits import Limits, checked_limits
from pydecode.source.kinds import ByteRange, Uri, shown_name
from pydecode.source.listing import lies_remote
from pydecode.video import VideoReader, core_of


@dataclass(frozen=True, eq=False)
class Clip:
    """Some frames of one video.

    Args:
        source: Anything that `VideoReader` takes, or an open reader.
        indices: Frame numbers, as for `get_batch`.
        format: For this clip alone.
    """

    source: Uri | VideoReader
    indices: Any
    format: FrameFormat | None = None

    def __post_init__(self) -> None:
        check_format(self.format)
        if isinstance(self.indices, Iterator):
            object.__setattr__(self, "indices", list(self.indices))


def _identity(source: object) -> Hashable:
    if isinstance(source, ByteRange):
        return _identity(source.source), source.offset, source.size
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else id(source)


@contextmanager
def _naming(clips: Mapping[int, Sequence[int]], name: str = "") -> Iterator[None]:
    """Put the numbers of the clips, which map to their frames, into any error."""
    try:
        yield
    except Exception as error:
        numbers = list(clips)
        if isinstance(error, LostFrameError):
            numbers = [number for number in clips if error.frame in clips[number]] or numbers
        label = f"clip{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
        label += f", of {name}" if name and not isinstance(error, PydecodeError) else ""
        if isinstance(error, PydecodeError) or type(error) in (ValueError, TypeError, IndexError):
            error.args = (f"{label}: {error}",)
        else:
            error.add_note(f"In {label}")
        raise


@dataclass
class _Call:
    clips: Sequence[Clip]
    ctx: DECORDContext
    format: FrameFormat | None
    num_threads: int
    on_error: str | None
    limits: Limits
    open_options: Mapping[str, Any]

    def __post_init__(self) -> None:
        groups: dict[Hashable, list[int]] = {}
        for number, clip in enumerate(self.clips):
            groups.setdefault(_identity(clip.source), []).append(number)
        self.groups = list(groups.values())
        self.read = Read(self.num_threads, len(groups))
        # The first clip settles these.
        self.batch: Batch | None = None
        self.form, self.first_name, self.allocated = "", "", Event()

    def run(self, output: str, out: Any) -> Any:
        works = [partial(self._read_video, numbers, output, out) for numbers in self.groups]
        is_remote = any(lies_remote(self.clips[group[0]].source) for group in self.groups)
        self.read.run_videos(works, self.ctx, is_remote)
        assert self.batch is not None
        return self.batch.finish(False)

    def _open(self, source: Uri | VideoReader, stack: ExitStack) -> tuple[Video, Settings]:
        if isinstance(source, VideoReader):
            video, own = core_of(source)
            check_stream(video.name, self.limits, video.index.stream)
            return video, replace(own, ctx=self.ctx, on_error=self.on_error or own.on_error)
        video = stack.enter_context(Video.open(source, limits=self.limits, **self.open_options))
        settings = video.prepare(self.ctx, on_error=self.on_error or "raise")
        video.session(self.ctx).is_read_again = False
        return video, settings

    def _read_video(self, numbers: Sequence[int], output: str, out: Any) -> None:
        frames: dict[int, Sequence[int]] = dict.fromkeys(numbers, ())
        with ExitStack() as stack:
            with _naming(frames):
                video, settings = self._open(self.clips[numbers[0]].source, stack)
            formats = {}
            for number in numbers:
                clip = self.clips[number]
                with _naming({number: ()}, video.name):
                    frames[number] = frame_list(clip.indices, len(video))
                    formats[number] = video.reformat(settings, clip.format or self.format)
                    counts = len(self.clips), len(frames[number])
                    check_result(video.name, self.limits, counts, formats[number].conversion)
            with _naming(frames, video.name):
                video.prefetch(frame for each in frames.values() for frame in each)
            count = len(frames[numbers[0]])
            if numbers[0] == 0:
                self.form, self.first_name = _form(formats[0], count), video.name
                self.batch = video.allocate((len(self.clips), count), formats[0], output, out)
                self.allocated.set()
            self.allocated.wait()
            assert self.batch is not None
            destinations = Destinations()
            for number, its in formats.items():
                if (form := _form(its, len(frames[number]))) != self.form:
                    raise ValueError(
                        f"clip {number}, of {video.name}, has {form}; but clip 0, of"
                        f" {self.first_name}, has {self.form}. All need as many frames, and a"
                        " format that gives them one size"
                    )
                destinations.add(frames[number], its.conversion, self.batch, number * count)
            with _naming(frames, video.name):
                video.fill(destinations, settings, self.read)


def _form(settings: Settings, count: int) -> str:
    conversion = settings.conversion
    return f"shape {(count, *conversion.shape)} in {conversion.layout} {conversion.dtype}"


def read_clips(
    clips: Iterable[Clip],
    ctx: DECORDContext | str | Any = HOST,
    *,
    format: FrameFormat | None = None,
    num_threads: int = 0,
    output: str | None = None,
    out: Any = None,
    index: IndexChoice = "auto",
    scan: str = "auto",
    stream_index: int | None = None,
    on_error: str | None = None,
    lazy: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    limits: Limits | None = None,
) -> Any:
    """Read clips into one array of shape (clips, frames, ...).

    Videos are opened and decoded side by side, and the clips of one video share a pass. `format`
    is for the clips that have none. The other arguments are `VideoReader`'s and `get_batch`'s.
    The `result_bytes` and `seconds` of `limits` are for the whole call.
    """
    clips, ctx, num_threads = list(clips), as_context(ctx), integer("num_threads", num_threads)
    for number, clip in enumerate(clips):
        if not isinstance(clip, Clip):
            raise TypeError(f"clip {number} must be a Clip, not {type(clip).__name__}")
    if not clips:
        raise ValueError("read_clips needs at least one clip")
    check_format(format)
    check_output(output)
    if on_error is not None:
        one_of("on_error", on_error, ON_ERROR)
    options: dict[str, Any] = {
        "index": index,
        "scan": scan,
        "stream_index": stream_index,
        "lazy": lazy,
        "storage_options": storage_options,
    }
    limits = checked_limits(limits)
    call = _Call(clips, ctx, format, num_threads, on_error, limits, options)
    names = ", ".join(shown_name(clip.source) for clip in clips[:3]) if limits.seconds else ""
    with Halt(limits, f"the clips of {names}{' and others' * (len(clips) > 3)}"):
        return call.run(output or bridge.current_bridge(), out)
