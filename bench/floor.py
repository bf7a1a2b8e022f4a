"""The floor suite: how much a read costs beyond libavcodec decoding just its planned packets."""

from __future__ import annotations

import ctypes
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from bench import jobs, probe, speed
from bench.compiling import load_c
from bench.footage import read_into_page_cache
from bench.options import Options
from bench.readers.pydecode import StoredIndex
from bench.report import Report, Table, milliseconds, progress
from bench.workloads import WORKLOADS
from pydecode._read import execute
from pydecode._read.plan import Run
from pydecode._read.session import DecodeSession

PADDING = bytes(64)
# The kinds of AV1 unit that begin a picture, and those that belong to one.
PICTURE_STARTS, PICTURE_UNITS = (3, 6), (3, 4, 6, 7)


def run(options: Options) -> Report:
    library, report, rows = _compile(options.scratch), Report(), []
    for name in options.workloads:
        progress(f"floor: {name}")
        path = options.footage.path(WORKLOADS[name].video)
        read_into_page_cache(path)
        job = speed.job_for(WORKLOADS[name], path, probe.frame_times(path), 1, options.scratch)
        with mock.patch.dict(os.environ, PYDECODE_CACHE_DIR=str(options.scratch)):
            if not (recorded := _record(job)):
                continue
            samples = [
                (jobs.run(StoredIndex, job).seconds, sum(_decode(library, *r) for r in recorded))
                for _ in range(options.repeats)
            ]
        ours, floor = map(statistics.median, zip(*samples, strict=True))
        rows.append([name, milliseconds(ours), milliseconds(floor), f"{ours / floor - 1:.0%}"])
        report.measurements.append({"workload": name, "seconds": ours, "floor_seconds": floor})
    title = f"The floor, with 1 thread: milliseconds, median of {options.repeats}."
    report.tables.append(Table(title, ["workload", "pydecode", "libavcodec", "overhead"], rows))
    return report


def _compile(folder: Path) -> ctypes.CDLL:
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libavcodec", "libavutil"])
    return load_c(__file__, folder, *shlex.split(flags.decode()))


def _av1_units(packet: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(packet):
        at, size, shift = start + 1 + (packet[start] >> 2 & 1), 0, 0
        while shift == 0 or packet[at - 1] & 128:
            size, shift, at = size | (packet[at] & 127) << shift, shift + 7, at + 1
        yield packet[start : at + size]
        start = at + size


def _without_pictures(packet: bytes, omitted: int) -> bytes:
    kept, pictures = [], 0
    for unit in _av1_units(packet):
        kind = unit[0] >> 3 & 15
        pictures += kind in PICTURE_STARTS
        if kind not in PICTURE_UNITS or not omitted >> (pictures - 1) & 1:
            kept.append(unit)
    return b"".join(kept)


def _packets(session: DecodeSession, run: Run, next_row: int) -> Iterator[bytes]:
    """What a lane sent for a run, and after it to push the last frames out."""
    table, places = session.table, session.index.places
    for at, row in enumerate(range(run.start, next_row)):
        is_passed = not table.lifetime[row] and 0 <= table.frame[row] < run.frames[-1]
        if run.needed[at] if row < run.stop else not is_passed:
            if places.lead[row] < 0:
                raise SystemExit("the floor suite needs a file whose packets lie whole, as in MP4")
            data = session.storage.read(places.position[row] + places.lead[row], places.size[row])
            omitted = run.omitted[at : at + 1]
            yield _without_pictures(data, omitted[0]) if any(omitted) else data


def _record(job: jobs.Job) -> list[tuple[DecodeSession, list[bytes]]]:
    """Do the job once, and return the packets that each reader decoded. An empty one ends a run."""
    recorded: dict[DecodeSession, list[bytes]] = {}
    execute_run, decode_next = execute._Decoding._run, execute.decode_next

    def recording(decoding: Any, lane: Any, run: Run, *options: Any) -> None:
        execute_run(decoding, lane, run, *options)
        packets = recorded.setdefault(decoding.session, [])
        if packets and not run.resumes:
            packets.append(b"")
        packets.extend(_packets(decoding.session, run, lane.next_row))

    def recording_next(session: DecodeSession, frame: int, *slot: Any) -> bool:
        start = session.lanes[0].next_row
        if is_served := decode_next(session, frame, *slot):
            run = Run(start, b"", (frame,), True)
            recorded[session].extend(_packets(session, run, session.lanes[0].next_row))
        return is_served

    with (
        mock.patch.object(execute._Decoding, "_run", recording),
        mock.patch.object(execute, "decode_next", recording_next),
    ):
        counted = jobs.run(StoredIndex, job).packets
    # `read_clips` of paths leaves no reader whose count could confirm the recording.
    if counted is None:
        return []
    if counted != sum(bool(packet) for packets in recorded.values() for packet in packets):
        raise SystemExit("the floor's packets are not those that pydecode counted")
    return list(recorded.items())


def _decode(library: ctypes.CDLL, session: DecodeSession, packets: list[bytes]) -> float:
    stream, count = session.index.stream, len(packets) + 1
    name, extradata = stream.setup.codec.name.encode(), stream.states[0].extradata
    data = (ctypes.c_char_p * count)(*(packet + PADDING for packet in packets))
    sizes = (ctypes.c_int * count)(*map(len, packets))
    start = time.perf_counter()
    if library.decode(name, extradata, len(extradata), count, data, sizes) <= 0:
        raise SystemExit("libavcodec could not decode the planned packets")
    return time.perf_counter() - start
