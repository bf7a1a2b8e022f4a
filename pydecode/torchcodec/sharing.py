"""Decoders of one video that are open together share its header and its index."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

from pydecode._base.forks import lock_for
from pydecode._read.video import Video
from pydecode.errors import Kind, OpenError
from pydecode.index.index import Index
from pydecode.source.opening import Source
from pydecode.torchcodec.container import choose_stream, content_of, opening, read_header
from pydecode.torchcodec.metadata import VideoStreamMetadata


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


def open_shared(uri: Any, stream_index: int | None, scan: str) -> tuple[Video, Known]:
    content = content_of(uri)
    data = content if isinstance(content, bytes) else None
    while True:
        with opening(content) as source:
            name = (source.location, source.stamp()) if source.location else id(data or source)
            # So that threads which open at the same moment wait for the first one's index.
            with lock_for(key := (name, stream_index, scan)):
                known = _known.get(key)
                if known is None or known.is_stale:
                    video, known = _open_first(source, data, stream_index, scan)
                    if data or source.location:
                        _known[key] = known
                    return video, known
                try:
                    return Video.open(source, known.index), known
                except OpenError as error:
                    if error.kind is not Kind.CHANGED:
                        raise
                    # The same place now gives another video. The failure has closed the source.
                    known.is_stale = True


def _open_first(
    source: Source, data: bytes | None, stream_index: int | None, scan: str
) -> tuple[Video, Known]:
    container = read_header(source, for_video=True)
    header = choose_stream(container, "video", stream_index, source.name)
    # The only video stream is VideoReader's too, and then so is the cache's entry.
    is_alone = sum(each.media_type == "video" for each in container.streams) == 1
    video = Video.open(source, stream_index=None if is_alone else header.stream_index, scan=scan)
    return video, Known(data, header, video.index.for_another_reader())
