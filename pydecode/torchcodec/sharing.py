"""Decoders of one video that are open together share its header and its index."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydecode._base.forks import lock_for
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Holding
from pydecode._read.locked import limited
from pydecode._read.video import Video
from pydecode.errors import Kind, MediaError, OpenError
from pydecode.index.index import Index
from pydecode.index.obtain import obtain_index
from pydecode.limits import Allowance, Limits
from pydecode.source.opening import Source
from pydecode.torchcodec.container import choose_stream, content_of, opening, read_header
from pydecode.torchcodec.metadata import VideoStreamMetadata

# What the constructor may decode. Beside more than this, a second scan costs little.
PROMPT_PIXELS = Allowance("pixels", 2**25, 16)


@dataclass(eq=False)
class Known:
    """It lives as long as one of the decoders does."""

    # Bytes are told by their id, so they must live as long.
    content: bytes | None
    header: VideoStreamMetadata
    index: Index
    # Whether a read has shown that the index is wrong.
    is_stale: bool = False


_known: weakref.WeakValueDictionary[object, Known] = weakref.WeakValueDictionary()


class Postponed(NamedTuple):
    """An open whose index would take much decoding. Its caller may yet turn the video down."""

    header: VideoStreamMetadata
    finish: Callable[[], tuple[Video, Known]]


class _Hurried(Limits):
    def check_decoding(self, pixels: int, file_size: int) -> None:
        super().check_decoding(pixels, file_size)
        if pixels > PROMPT_PIXELS.most(file_size):
            raise MediaError("its index needs much decoding", Kind.POSTPONED)


def open_shared(
    uri: Any, stream_index: int | None, scan: str, limits: Limits
) -> tuple[Video, Known] | Postponed:
    content = content_of(uri)
    data = content if isinstance(content, bytes) else None
    while True:
        with limited(uri, limits), opening(content) as source:
            name = (source.location, source.stamp()) if source.location else id(data or source)
            # So that threads which open at the same moment wait for the first one's index.
            with Holding(lock_for(key := (name, stream_index, scan))):
                known = _known.get(key)
                if known is None or known.is_stale:
                    return _Opening(source, data, key, stream_index, scan, limits).begin()
                try:
                    return Video.open(source, known.index, limits=limits), known
                except OpenError as error:
                    if error.kind is not Kind.CHANGED:
                        raise
                    # The same place now gives another video. The failure has closed the source.
                    known.is_stale = True


@dataclass
class _Opening:
    source: Source
    data: bytes | None
    key: object
    wanted: int | None
    scan: str
    limits: Limits

    def __post_init__(self) -> None:
        container = read_header(self.source, "video")
        self.header = choose_stream(container, "video", self.wanted, self.source.name)
        # The only video stream is VideoReader's too, and then so is the cache's entry.
        is_alone = sum(each.media_type == "video" for each in container.streams) == 1
        self.stream_index = None if is_alone else self.header.stream_index

    def begin(self) -> tuple[Video, Known] | Postponed:
        try:
            return self._open(_Hurried(**vars(self.limits)))
        except OpenError as error:
            if error.kind is not Kind.POSTPONED:
                raise
        return Postponed(self.header, self.finish) if self.header.width else self._open(self.limits)

    def finish(self) -> tuple[Video, Known]:
        with Halt(self.limits, self.source.name), Holding(lock_for(self.key)):
            if (known := _known.get(self.key)) and not known.is_stale:
                return Video.open(self.source, known.index, limits=self.limits), known
            return self._open(self.limits)

    def _open(self, limits: Limits) -> tuple[Video, Known]:
        with Halt(limits, self.source.name):
            index = obtain_index(self.source, "auto", self.stream_index, self.scan)
        video = Video.adopt(self.source, index, self.limits)
        known = Known(self.data, self.header, index.for_another_reader())
        if self.data or self.source.location:
            _known[self.key] = known
        return video, known
