"""What is known of an audio stream once it is indexed, and its form in the index cache."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pydecode._base.ranges import Range
from pydecode.audio.timeline import AudioHeader, Timeline
from pydecode.index import file_format, schema
from pydecode.index.file_format import Checksum, FormatError, Identity, Unpacked
from pydecode.index.table import Places


@dataclass(frozen=True, eq=False)
class AudioFile:
    """One file's stream. There are several where files were joined end to end."""

    span: Range
    number: int
    header: AudioHeader
    # Its rows in the index's `places`.
    rows: Range


@dataclass(frozen=True, eq=False)
class Part:
    """Consecutive packets of one file, at one sample rate, that one decoder can read."""

    file: int
    # Counted within the file. The timeline has an entry for each row from here on.
    first_row: int
    # These three are for `AudioDecoder`.
    codec: dict[str, Any]
    verifies_checksums: bool
    sound: list[Any]
    timeline: Timeline

    @property
    def rate(self) -> int:
        return int(self.sound[0])


@dataclass(eq=False)
class AudioIndex:
    identity: Identity
    headers: tuple[Checksum, ...]
    files: list[AudioFile]
    places: Places
    # They play one after the other.
    parts: list[Part]
    # Whether the packets are known from the sample table alone.
    is_quick: bool
    stamp: object = None
    validator: str = ""
    cache_key: str = ""

    def to_bytes(self, stamp: str) -> bytes:
        files = [{**vars(file), "header": vars(file.header)} for file in self.files]
        timelines = [part.timeline for part in self.parts]
        parts = [
            {**vars(part), "timeline": [len(its.starts), its.length, its.start_time]}
            for part, its in zip(self.parts, timelines, strict=True)
        ]
        header = {"stamp": stamp, "files": files, "parts": parts, "is_quick": self.is_quick}
        header["headers"] = schema.write_checksums(self.headers)
        header["validator"] = self.validator
        columns = {
            **vars(self.places),
            "starts": np.concatenate([timeline.starts for timeline in timelines]),
            "counts": np.concatenate([timeline.counts for timeline in timelines]),
        }
        return file_format.pack(self.identity, header, columns, self.is_quick)


def read_cached(data: bytes) -> AudioIndex | None:
    """None if it is damaged."""
    try:
        unpacked = Unpacked(data)
        header, column = unpacked.header, unpacked.column
        places = schema.read_table(Places, unpacked)
        files = [
            AudioFile(
                tuple(its["span"]), its["number"], AudioHeader(**its["header"]), tuple(its["rows"])
            )
            for its in header["files"]
        ]
        starts, counts, parts, at = column("starts", "i8"), column("counts", "i8"), [], 0
        for fields in header["parts"]:
            rows, *extent = fields.pop("timeline")
            timeline = Timeline(starts[at : at + rows], counts[at : at + rows], *extent)
            parts.append(Part(**fields, timeline=timeline))
            at += rows
        file = unpacked.identity, schema.read_checksums(header)
        version = header["stamp"], header.get("validator", "")
        return AudioIndex(*file, files, places, parts, header["is_quick"], *version)
    except (FormatError, KeyError, TypeError):
        return None
