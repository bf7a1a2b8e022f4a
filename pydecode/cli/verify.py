"""Check random access against a sequential decode, and list broken videos."""

from __future__ import annotations

import json
import zlib
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing

import numpy as np

from pydecode._containers import container_named
from pydecode._read.video import Video
from pydecode.cli import options
from pydecode.cli.datasets import VideoBar, find_videos, try_each
from pydecode.cli.reading import describe_loss, open_video, split
from pydecode.cli.terminal import DONE, FAILED, aside, complain, counted, remark, say
from pydecode.errors import PydecodeError
from pydecode.source.listing import shown
from pydecode.source.remote.outage import is_outage, is_shortage, patiently

DEFAULT_COUNT = 32


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser)
    parser.add_argument(
        "--count",
        type=options.positive_integer,
        default=DEFAULT_COUNT,
        metavar="N",
        help=f"frames of each video to read at random (default: {DEFAULT_COUNT})",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON object for every video")
    options.add_jobs(parser)
    options.add_device(parser)
    options.add_opening(parser)


def find_problems(
    video: Video, arguments: Namespace, advance: Callable[[float], None]
) -> list[str]:
    """`advance` is told each share of the work that is done."""
    metadata, count = video.metadata, len(video.index)
    size = metadata.width, metadata.height
    problems = []
    stated_size = container_named(metadata.container).stated_size(video.storage)
    if (missing := stated_size - video.storage.size) > 0:
        problems.append(f"cut short by {counted(missing, 'byte')}")
    elif metadata.truncated:
        problems.append("cut short at a packet that is incomplete or damaged")
    video.index = video.index.checking_hashes()
    settings, sums = video.prepare(arguments.device, num_threads=1, on_error="black"), []
    for frames in split(np.arange(count), *size):
        sums += [zlib.crc32(frame) for frame in video.read(frames, settings, "numpy")]
        advance(0.8 * len(frames) / count)
    if video.substituted:
        problems.append(describe_loss(sorted(video.substituted)))
    # The same frames on every run; half of them alone, and the rest in batches.
    picks = np.random.default_rng(0).permutation(count)[: arguments.count]
    half, wrong = (len(picks) + 1) // 2, []
    # It must not know what the first has found out.
    with Video(video.open_source(), video.index) as jumping:
        settings = jumping.prepare(arguments.device, on_error="black")
        for frames in [*picks[:half, None].tolist(), *split(picks[half:], *size)]:
            pairs = zip(frames, jumping.read(frames, settings, "numpy"), strict=True)
            wrong += [number for number, frame in pairs if zlib.crc32(frame) != sums[number]]
            advance(0.2 * len(frames) / len(picks))
    if wrong:
        which = f"{len(wrong)} of {counted(len(picks), 'frame')}, the first being {min(wrong)}"
        problems.append(f"random access differs from a sequential decode in {which}")
    return problems


def run(arguments: Namespace) -> int:
    options.require_device(arguments.device)
    videos, is_complete = find_videos(arguments.paths)
    broken = 0
    # The network or this machine failed, which says nothing about the video.
    unchecked: set[str] = set()
    with closing(VideoBar("Verifying", len(videos))) as bar:

        def verify(uri: str) -> list[str]:
            def check() -> list[str]:
                with open_video(
                    uri, arguments.index, arguments.stream, "full", len(videos) == 1
                ) as video:
                    return find_problems(video, arguments, bar.advance)

            try:
                with bar.video():
                    return patiently(check, waits=False)
            except (PydecodeError, MemoryError) as error:
                if is_outage(error) or is_shortage(error):
                    unchecked.add(uri)
                raise

        for uri, problems in try_each(verify, videos, arguments.jobs):
            name = shown(uri)
            if isinstance(problems, Exception):
                cause = str(problems).removeprefix(f"Error reading {name}")
                problems = [cause.removeprefix(": ")]
            if uri in unchecked:
                problems = [f"not checked: {problems[0]}"]
                complain(f"{name}: {problems[0]}")
            else:
                broken += bool(problems)
            if arguments.json:
                say(json.dumps({"path": name, "problems": problems}))
            elif problems and uri not in unchecked:
                say(f"{name}: {'; '.join(problems)}")
    summary = f"Verified {counted(len(videos) - len(unchecked), 'video')}"
    summary += f": {broken or 'none'} broken"
    remark(summary + aside(len(unchecked), "not checked"))
    return DONE if is_complete and not broken and not unchecked else FAILED
