"""Write an MP4 from given samples, for the layouts that ffmpeg's muxer does not produce."""

import struct
from dataclasses import dataclass
from pathlib import Path

TIME_SCALE = 1000
IDENTITY = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)


@dataclass
class Sample:
    data: bytes
    # In milliseconds. Decoding times follow from the durations.
    pts: int
    duration: int
    key: bool
    description: int = 0


def box(kind: str, *content: bytes) -> bytes:
    body = b"".join(content)
    return struct.pack(">I4s", 8 + len(body), kind.encode()) + body


def words(*values: int) -> bytes:
    return struct.pack(f">{len(values)}i", *values)


def table(kind: str, rows: list[tuple[int, ...]]) -> bytes:
    return box(kind, words(0, len(rows)), *(words(*row) for row in rows))


def length_prefixed(units: list[bytes]) -> bytes:
    return b"".join(len(unit).to_bytes(4) + unit for unit in units)


def avc_description(size: tuple[int, int], sps: bytes, pps: bytes) -> bytes:
    record = b"\1" + sps[1:4] + b"\xff\xe1" + len(sps).to_bytes(2) + sps
    record += b"\1" + len(pps).to_bytes(2) + pps
    visual = struct.pack(">6xH16x2H2I4xH32xHh", 1, *size, 72 << 16, 72 << 16, 1, 24, -1)
    return box("avc1", visual, box("avcC", record))


def write_mp4(out: Path, descriptions: list[bytes], samples: list[Sample]) -> None:
    head = box("ftyp", b"isom", words(0), b"isom")
    offsets, shifts = [], []
    offset, duration = len(head) + 8, 0
    for sample in samples:
        offsets.append((offset,))
        shifts.append(sample.pts - duration)
        offset += len(sample.data)
        duration += sample.duration
    delay = -min(shifts)
    numbered = list(enumerate(samples, 1))
    tables = box(
        "stbl",
        box("stsd", words(0, len(descriptions)), *descriptions),
        table("stts", [(1, sample.duration) for sample in samples]),
        table("ctts", [(1, shift + delay) for shift in shifts]),
        table("stss", [(number,) for number, sample in numbered if sample.key]),
        table("stsc", [(number, 1, sample.description + 1) for number, sample in numbered]),
        box("stsz", words(0, 0, len(samples), *(len(sample.data) for sample in samples))),
        table("stco", offsets),
    )
    media = box(
        "mdia",
        box("mdhd", words(0, 0, 0, TIME_SCALE, duration, 0)),
        box("hdlr", words(0, 0), b"vide", bytes(13)),
        box("minf", tables),
    )
    track = box(
        "trak",
        box("tkhd", words(3, 0, 0, 1, 0, duration, 0, 0, 0, 0), IDENTITY, words(0, 0)),
        box("edts", table("elst", [(duration, delay, 1 << 16)])),
        media,
    )
    header = box(
        "mvhd", words(0, 0, 0, TIME_SCALE, duration, 1 << 16, 0, 0, 0), IDENTITY, bytes(28)
    )
    data = box("mdat", *(sample.data for sample in samples))
    out.write_bytes(head + data + box("moov", header, track))
