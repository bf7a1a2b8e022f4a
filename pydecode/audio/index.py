"""What is known of an audio stream once it is indexed, and its form in the index cache."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pydecode.audio.timeline import AudioHeader, Timeline
from pydecode.index import schema, stored
from pydecode.index.stored import FormatError, Identity, Unpacked
from pydecode.index.table import Places


@dataclass(frozen=True, eq=False)
class AudioIndex:
    identity: Identity
    number: int
    header: AudioHeader
    # Both are for `AudioDecoder`.
    codec: dict[str, Any]
    sound: list[Any]
    places: Places
    timeline: Timeline
    # Whether the packets are known from the sample table alone.
    is_quick: bool

    def to_bytes(self, stamp: str) -> bytes:
        timeline = self.timeline
        audio = {name: getattr(self, name) for name in ("number", "codec", "sound", "is_quick")}
        extent = {"length": timeline.length, "start_time": timeline.start_time}
        header = {"stamp": stamp, "audio": audio, "stated": vars(self.header), **extent}
        columns = {**vars(self.places), "starts": timeline.starts, "counts": timeline.counts}
        return stored.pack(self.identity, header, columns, self.is_quick)


def read_cached(data: bytes) -> tuple[AudioIndex, object] | None:
    """The index, and the version of the file that it was made for; None if it is damaged."""
    try:
        unpacked = Unpacked(data)
        header, column = unpacked.header, unpacked.column
        places = Places(**{name: column(name, t) for name, t in schema.COLUMNS[Places].items()})
        per_packet = column("starts", "i8"), column("counts", "i8")
        index = AudioIndex(
            unpacked.identity,
            header=AudioHeader(**header["stated"]),
            places=places,
            timeline=Timeline(*per_packet, header["length"], header["start_time"]),
            **header["audio"],
        )
        return index, header["stamp"]
    except (FormatError, KeyError, TypeError):
        return None
