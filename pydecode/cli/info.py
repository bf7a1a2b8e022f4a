"""Show a video's metadata, its GOP structure and what a random read costs."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._read.core import Video
from pydecode.cli import options
from pydecode.cli.clock import format_time
from pydecode.cli.datasets import find_videos, try_each
from pydecode.cli.reading import open_video
from pydecode.cli.terminal import DONE, FAILED, complain, counted, format_bytes, say
from pydecode.index.table import LOST
from pydecode.source.listing import shown


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    options.add_opening(parser)


def _spread(values: NDArray[Any]) -> dict[str, float] | None:
    if not len(values):
        return None
    mean = round(float(values.mean()), 2)
    return {"min": int(values.min()), "mean": mean, "max": int(values.max())}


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
    }


def _next_start(entries: NDArray[Any]) -> NDArray[Any]:
    """For each frame, the row of the first entry point after its own."""
    starts = np.append(np.unique(entries), np.iinfo(np.int32).max)
    return starts[np.searchsorted(starts, entries, "right")]


def _range(spread: dict[str, float], noun: str) -> str:
    if spread["min"] == spread["max"]:
        return counted(int(spread["max"]), noun)
    return f"{spread['mean']:,.1f} {noun}s on average, {spread['min']:,} to {spread['max']:,}"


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
    if facts["decoded_to_index"]:
        rows["First open"] = f"decodes the whole stream, because {facts['decoded_to_index']}"
    if facts["lost_frames"]:
        rows["Damage"] = f"at least {counted(facts['lost_frames'], 'frame')} lost; see verify"
    return rows


def run(arguments: Namespace) -> int:
    def examine(uri: str) -> dict[str, Any]:
        with open_video(uri, arguments.index, arguments.stream, "full") as video:
            return gather(video)

    videos, is_sound = find_videos(arguments.paths)
    for uri, facts in try_each(examine, videos, 1):
        if isinstance(facts, Exception):
            complain(facts)
            is_sound = False
        elif arguments.json:
            print(json.dumps(facts))
        else:
            say(shown(uri))
            for label, text in _rows(facts).items():
                say(f"  {label:<13}{text}")
    return DONE if is_sound else FAILED
