"""What FFmpeg says of a file's streams. For a remote file, the index cache keeps that too."""

from __future__ import annotations

import json
import zlib
from contextlib import nullcontext, suppress
from typing import Any

from pydecode._containers import container_named, mp4
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.header import describe_container
from pydecode._ext.halt import Halt
from pydecode.index import cache
from pydecode.index.obtain import cache_key, indexing
from pydecode.source.opening import Source

# Raise it when `describe_container` gives other fields.
FORM = 1


def _describe(source: Source, wanted: str) -> Any:
    with indexing(source), Halt() as halt:
        source.storage.prefetch(mp4.foresee(source.storage))
        # The scan that follows needs all the bytes between the fragments' headers anyway.
        is_scanned = wanted and source.is_metered and mp4.first_fragment_end(source.storage)
        with source.scanning() if is_scanned else nullcontext():
            demuxer = Demuxer(source.storage, halt)
        found = describe_container(demuxer)
        videos = sum(stream["kind"] == "video" for stream in found["streams"])
        is_listed = container_named(found["container"]).has_sample_table
        # The video's index will tell the rest, which spares a decode.
        if not (wanted == "video" and videos == 1 and is_listed):
            demuxer.probe_streams()
            found = describe_container(demuxer)
    for stream in found["streams"]:
        del stream["extradata"]
    return found


def obtain_description(source: Source, wanted: str) -> Any:
    if not source.validator:
        return _describe(source, wanted)
    key = cache_key(source, None, ("description", FORM, source.validator, wanted))
    with suppress(zlib.error):
        return json.loads(zlib.decompress(cache.get(key) or b""))
    found = _describe(source, wanted)
    cache.put(key, zlib.compress(json.dumps(found).encode()))
    return found
