"""Show a video's metadata, its audio, its GOP structure and what a random read costs."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._display.clock import format_time
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.header import describe_container
from pydecode._ext.halt import Halt
from pydecode._read.video import Video
from pydecode.cli import options
from pydecode.cli.datasets import find_videos, try_each
from pydecode.cli.pictures import flag
from pydecode.cli.reading import open_video
from pydecode.cli.terminal import DONE, FAILED, complain, counted, format_bytes, one_line, say
from pydecode.format import FrameFormat
from pydecode.index.obtain import indexing
from pydecode.index.stream import Stream
from pydecode.index.table import LOST
from pydecode.source.listing import shown

AUDIO_FIELDS = "sample_rate", "channels", "bit_rate"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    options.add_opening(parser)


def _spread(values: NDArray[Any]) -> dict[str, float] | None:
    if not len(values):
        return None
    mean = round(float(values.mean()), 2)
    return {"min": int(values.min()), "mean": mean, "max": int(values.max())}


def _audio_streams(video: Video) -> list[dict[str, Any]]:
    """From the headers and the first packets, as the container states them."""
    with indexing(video.open_source()), Halt() as halt:
        demuxer = Demuxer(video.storage, halt)
        demuxer.probe_streams()
        streams = describe_container(demuxer)["streams"]
    found = []
    for number, stream in enumerate(streams):
        if stream["kind"] == "audio":
            ticks, (numerator, denominator) = stream["duration"], stream["time_base"]
            seconds = ticks * numerator / denominator if ticks and denominator else None
            stated = {name: stream[name] or None for name in AUDIO_FIELDS}
            stated = {"codec": stream["codec"]["name"], **stated}
            found.append({"stream_index": number, **stated, "duration": seconds})
    return found


def _treatments(stream: Stream) -> list[str]:
    """The fields of a FrameFormat that would show the video as a player does."""
    planned = stream.plan_conversion(FrameFormat(deinterlace=True), (-1, -1))
    helps = {
        "tone_map": stream.hdr in ("pq", "hlg"),
        "square_pixels": stream.square_size != stream.upright_size,
        "deinterlace": stream.picture.interlaced and planned.deinterlace,
    }
    return [name for name, does_help in helps.items() if does_help]


def gather(video: Video) -> dict[str, Any]:
    index, table = video.index, video.index.table
    stream, entries = index.stream, table.entry[table.row]
    is_intact = entries != LOST
    # Frames that are shown before an entry point, yet come after it in the file and need more.
    leading = np.flatnonzero(is_intact & (table.row > _next_start(entries)))
    return {
        "path": video.name,
        "bytes": video.storage.size,
        **asdict(video.metadata),
        "packets": len(table.entry),
        "disposable_packets": int((table.lifetime == 0).sum()),
        "keyframes": len(table.keyframes),
        "gop_frames": _spread(np.diff(table.keyframes, append=len(index))),
        "open_gop": bool(len(leading)),
        "reordered": bool((np.diff(table.row) < 0).any()),
        "packets_per_random_read": _spread(table.costs[is_intact]),
        "decoded_to_index": stream.doubt or None,
        "lost_frames": int((~is_intact).sum()),
        "treatments": _treatments(stream),
        "audio": _audio_streams(video),
    }


def _next_start(entries: NDArray[Any]) -> NDArray[Any]:
    """For each frame, the row of the first entry point after its own."""
    starts = np.append(np.unique(entries), np.iinfo(np.int32).max)
    return starts[np.searchsorted(starts, entries, "right")]


def _range(spread: dict[str, float], noun: str) -> str:
    if spread["min"] == spread["max"]:
        return counted(int(spread["max"]), noun)
    return f"{spread['mean']:,.1f} {noun}s on average, {spread['min']:,} to {spread['max']:,}"


def _describe_audio(stream: dict[str, Any]) -> str:
    parts = [
        stream["codec"],
        stream["sample_rate"] and f"{stream['sample_rate']:,} Hz",
        stream["channels"] and counted(stream["channels"], "channel"),
        stream["bit_rate"] and f"{stream['bit_rate'] / 1000:,.0f} kbit/s",
        stream["duration"] and format_time(stream["duration"]),
    ]
    return f"{stream['stream_index']}: {', '.join(filter(None, parts))}"


def _hints(facts: dict[str, Any]) -> dict[str, str]:
    shape = facts["width"] * facts["sample_aspect_ratio"] / facts["height"]
    kind = str(facts["hdr"]).upper() + " with Dolby Vision" * facts["dolby_vision"]
    flaws = {
        "tone_map": ("HDR", f"{kind}, so frames look grey"),
        "square_pixels": ("Anamorphic", f"a player shows it at {shape:.3g}:1"),
        "deinterlace": ("Interlaced", "what moves looks combed"),
    }
    hints = {
        flaws[name][0]: f"{flaws[name][1]}; use {flag(name)}, or FrameFormat({name}=True)"
        for name in facts["treatments"]
    }
    if facts["hdr"] == "dolby_vision":
        hints["HDR"] = "Dolby Vision with no compatible base layer; no option mends its colours"
    return hints


def _rows(facts: dict[str, Any]) -> dict[str, str]:
    picture = [f"{facts['width']}x{facts['height']}", facts["pixel_format"]]
    picture += [f"{facts['bit_depth']}-bit", *["interlaced"] * facts["interlaced"]]
    if facts["rotation"]:
        picture.append(f"turned {facts['rotation']} degrees")
    if facts["sample_aspect_ratio"] != 1:
        picture.append(f"pixel aspect {facts['sample_aspect_ratio']:.4g}")
    rate = f"{facts['bit_rate'] / 1000:,.0f} kbit/s"
    names = "range", "space", "primaries", "transfer"
    colour = [f"{name} {facts[f'color_{name}']}" for name in names]
    rows = {
        "File": f"{facts['container']}; {format_bytes(facts['bytes'])}",
        "Stream": f"{facts['stream_index']}: {facts['codec']}, {rate}",
        "Picture": ", ".join(picture),
        "Colour": ", ".join(part for part in colour if not part.endswith("unknown"))
        or "not stated",
        "Length": f"{counted(facts['num_frames'], 'frame')}, {format_time(facts['duration'])},"
        f" {facts['fps']:.5g} fps",
        "Packets": f"{facts['packets']:,}, of which no other needs {facts['disposable_packets']:,}",
        "Keyframes": f"{facts['keyframes']:,}",
    }
    if facts["gop_frames"]:
        rows["GOP"] = _range(facts["gop_frames"], "frame")
        rows["GOP"] += "; open" if facts["open_gop"] else "; closed"
        rows["GOP"] += "; frames are reordered" * facts["reordered"]
    if facts["packets_per_random_read"]:
        rows["Random read"] = _range(facts["packets_per_random_read"], "packet")
    for label, name in ("Created", "creation_time"), ("Timecode", "timecode"):
        if name in facts["tags"]:
            rows[label] = one_line(facts["tags"][name])
    if facts["decoded_to_index"]:
        rows["First open"] = f"decodes the whole stream, because {facts['decoded_to_index']}"
    if facts["truncated"]:
        rows["Cut short"] = "the file is incomplete; this describes the part that is there"
    if facts["lost_frames"]:
        rows["Damage"] = f"at least {counted(facts['lost_frames'], 'frame')} lost; see verify"
    audio = "\n".join(map(_describe_audio, facts["audio"]))
    return rows | {"Audio": audio or "none"} | _hints(facts)


def run(arguments: Namespace) -> int:
    def examine(uri: str) -> dict[str, Any]:
        with open_video(uri, arguments.index, arguments.stream, "full") as video:
            return gather(video)

    def list_failure(uri: str, error: object) -> None:
        if arguments.json:
            print(json.dumps({"path": shown(uri), "error": str(error)}))

    videos, is_sound = find_videos(arguments.paths, list_failure)
    for uri, facts in try_each(examine, videos, 1):
        if isinstance(facts, Exception):
            complain(facts)
            is_sound = False
            list_failure(uri, facts)
        elif arguments.json:
            print(json.dumps(facts))
        else:
            say(shown(uri))
            for label, text in _rows(facts).items():
                for line in text.split("\n"):
                    say(f"  {label:<13}{line}")
    return DONE if is_sound else FAILED
