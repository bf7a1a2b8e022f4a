"""A state machine that drives a reader over generated videos, on any device."""

import functools
import os
import pickle
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from pydecode import VideoReader
from pydecode.errors import ClosedError
from tests.corpus import AV1, CASES, SIZE, encode, ffmpeg, quote, video, x264, x265
from tests.helpers import passes_in_a_child
from tests.oracle import reference_frames

CONTAINERS = {
    "h264": ["mp4", "mkv", "ts", "flv", "avi", "h264"],
    "hevc": ["mp4", "mkv", "ts", "hevc"],
    "mpeg2": ["mpg", "ts", "mkv", "mov"],
    "mpeg4": ["avi", "mp4", "mkv"],
    "vp9": ["webm", "mp4"],
    "av1": ["mp4", "mkv"],
    "mjpeg": ["avi", "mov"],
}
# Corpus cases of the kinds that options to an encoder cannot make.
HARD_CASES = [
    *("h264_intra_refresh", "h264_parameter_change", "h264_starts_on_open_gop", "vp8_altref"),
    *("hevc_starts_on_cra", "hevc_temporal_layers", "avi_xvid_packed", "ts_mid_gop", "ts_wrap"),
    *("avi_xvid_open_gop", "xvid_packed"),
    *("ts_concatenated", "duplicate_pts", "mp4_wrong_stss", "mp4_truncated", "rotate_90", "wmv"),
]
LISTED = {codec: ["mp4"] for codec in ("h264", "hevc", "vp9", "av1")}
LISTED_CASES = [name for name in HARD_CASES if CASES[name].path.suffix == ".mp4"]

_scratch = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Recipe:
    codec: str
    container: str
    count: int
    gop: int
    b_frames: int
    open_gop: bool
    # Frames that an edit list hides at the start, where the container has one.
    trimmed: int

    def options(self):
        gop, b_frames, is_open = self.gop, self.b_frames, int(self.open_gop)
        params = f"keyint={gop}", f"bframes={b_frames}", f"open-gop={is_open}"
        mpeg = f"-q:v 4 -g {gop} -bf {min(b_frames, 2)} -sc_threshold 1000000000"
        mpeg += "" if self.open_gop else " -flags +cgop"
        return {
            "h264": x264(*params),
            "hevc": x265(*params, "rc-lookahead=8"),
            "mpeg2": f"-c:v mpeg2video {mpeg}",
            "mpeg4": f"-c:v mpeg4 {mpeg}",
            "vp9": f"-c:v libvpx-vp9 -pix_fmt yuv420p -b:v 200k -g {gop} -deadline realtime",
            "av1": f"{AV1} -g {gop}",
            "mjpeg": "-c:v mjpeg -pix_fmt yuvj420p",
        }[self.codec]


@st.composite
def recipes(draw, containers=CONTAINERS):
    codec = draw(st.sampled_from(["h264", "hevc", *containers]))
    container = draw(st.sampled_from(containers[codec]))
    count = draw(st.integers(12, 50))
    return Recipe(
        codec,
        container,
        count,
        gop=draw(st.integers(2, 20)),
        b_frames=draw(st.sampled_from([3, 0, 1, 5])),
        open_gop=draw(st.booleans()),
        trimmed=draw(st.sampled_from([0, 0, 5, 10])) if container == "mp4" else 0,
    )


@functools.lru_cache(maxsize=4)
def make(recipe, size=SIZE):
    """Return a recipe's file, or a corpus case's."""
    if isinstance(recipe, str):
        return video(recipe)
    path = Path(tempfile.mkdtemp(dir=_scratch.name), f"video.{recipe.container}")
    encode(path, recipe.options(), size, recipe.count)
    if recipe.trimmed:
        whole = path.rename(path.with_stem("whole"))
        ffmpeg(f"-ss {recipe.trimmed / 25} -i {quote(whole)} -c copy", path)
    return path


# A machine's examples are shared among this many tests, which workers can run side by side.
PARTS = 5


def run_part(machine, part, examples, steps):
    """Run one part of a machine's `examples`, or of as many as MACHINE_EXAMPLES asks for."""
    examples = int(os.environ.get("MACHINE_EXAMPLES", examples))
    # One more, because every part begins with the same simplest example.
    chosen = settings(max_examples=-(-examples // PARTS) + 1, stateful_step_count=steps)
    own = type(machine.__name__, (machine,), {})
    run_state_machine_as_test(seed(part)(own) if chosen.derandomize else own, settings=chosen)


places = st.integers(0, 10**6)
THREADS = st.integers(1, 4)
# The last two leave room for a few frames beside a decoder, and for no decoder.
MEMORY = st.sampled_from(["", "", "6M", "300K"])


class ReaderMachine(RuleBasedStateMachine):
    """Whatever was read before, every frame has the bytes of a sequential decode's."""

    may_fork = True

    def __init__(self):
        super().__init__()
        self.patch, self.batches = pytest.MonkeyPatch(), [[0]]

    def open(self, path, **options):
        return VideoReader(path, **options)

    def expected_frames(self, path):
        return reference_frames(path)

    @initialize(recipe=recipes() | st.sampled_from(HARD_CASES), threads=THREADS, memory=MEMORY)
    def start(self, recipe, threads, memory):
        self.patch.setenv("PYDECODE_MEMORY", memory)
        path = make(recipe)
        self.truth = self.expected_frames(path)
        if isinstance(recipe, Recipe) and recipe.codec == "av1":
            # Through dav1d, FFmpeg 5.1 shows what an edit list hides.
            self.truth = self.truth[recipe.trimmed - recipe.count :]
        self.count = len(self.truth)
        self.reader = self.open(path, num_threads=threads)
        self.position = 0
        assert len(self.reader) == self.count

    def teardown(self):
        self.patch.undo()
        if hasattr(self, "reader"):
            self.reader.close()

    def check(self, result, frames):
        assert np.array_equal(result.asnumpy(), self.truth[frames]), frames
        result.copyfrom(np.zeros(result.shape, np.uint8))

    @invariant()
    def nothing_needed_recovery(self):
        assert self.reader.stats.recoveries == 0

    @rule(place=places)
    def read(self, place):
        frame = place % self.count
        self.check(self.reader[frame], frame)
        self.position = frame + 1

    @rule(steps=st.lists(st.integers(-1, 5), min_size=1, max_size=8))
    def read_on(self, steps):
        for step in steps:
            self.read(self.position + step)

    @rule(batch=st.lists(places, max_size=10))
    def read_batch(self, batch):
        frames = [place % self.count for place in batch]
        self.check(self.reader.get_batch(frames), frames)
        self.batches.append(frames)
        self.position = list(dict.fromkeys(frames))[-1] + 1 if frames else self.position

    @rule(place=places, shift=st.integers(-3, 3), times=st.integers(1, 4))
    def revisit(self, place, shift, times):
        batch = self.batches[place % len(self.batches)]
        for step in range(times):
            self.read_batch([frame + step * shift for frame in batch])

    @rule(skip=st.integers(0, 4), length=st.integers(1, 30), step=st.integers(1, 4))
    def read_clip(self, skip, length, step):
        start = (self.position + skip) % self.count
        frames = list(range(self.count)[start : start + length : step])
        self.check(self.reader[start : start + length : step], frames)
        self.position = frames[-1] + 1

    @rule(place=places)
    def seek_accurate(self, place):
        self.position = place % self.count
        self.reader.seek_accurate(self.position)

    @rule(place=places)
    def seek(self, place):
        goal, keys = place % self.count, self.reader.get_key_indices()
        self.reader.seek(goal)
        ahead = [key for key in keys if key >= goal > self.position]
        if goal != self.position:
            self.position = min(ahead, default=max([0, *(key for key in keys if key <= goal)]))
        self.next()

    @rule()
    def next(self):
        if self.position < self.count:
            self.check(self.reader.next(), self.position)
            self.position += 1

    @rule(length=st.integers(1, 15), backwards=st.booleans())
    def iterate(self, length, backwards):
        order = reversed if backwards else iter
        for frame, result in islice(
            zip(order(range(self.count)), order(self.reader), strict=True), length
        ):
            self.check(result, frame)
            self.position = frame + 1

    @rule(
        skip=st.integers(0, 4),
        steps=st.integers(5, 14),
        size=st.sampled_from([1, 1, 2, 5]),
        stride=st.integers(1, 3),
        then=st.sampled_from(["go on", "jump", "fork", "close"]),
        place=places,
    )
    def loop(self, skip, steps, size, stride, then, place):
        """What follows meets steps that are still being decoded ahead."""
        start = (self.position + skip) % (self.count // 2)
        for first in range(start, self.count, stride)[:steps]:
            self.read_batch(range(self.count)[first : first + size])
        if then == "jump":
            self.read(place)
        elif then == "fork" and self.may_fork:
            assert passes_in_a_child(lambda: self.read_on([0, 0, 0, 0, 0, 0]))
        elif then == "close":
            old = self.reader
            self.travel()
            old.close()
            with pytest.raises(ClosedError):
                old[self.position % self.count]

    @rule(batch=st.lists(places, max_size=12), size=st.integers(1, 4), taken=st.integers(1, 6))
    def iterate_batches(self, batch, size, taken):
        frames = [place % self.count for place in batch]
        batches = self.reader.iter_batches(size, indices=frames)
        for at in range(0, len(frames), size)[:taken]:
            self.check(next(batches).data, frames[at : at + size])

    @rule()
    def travel(self):
        self.reader = pickle.loads(pickle.dumps(self.reader))


class QuickMachine(ReaderMachine):
    """The same from a sample table, with proofs that grow as the reads come."""

    @initialize(
        recipe=recipes(LISTED) | st.sampled_from(LISTED_CASES),
        threads=THREADS,
        memory=MEMORY,
    )
    def start(self, recipe, threads, memory):
        super().start(recipe, threads, memory)

    def open(self, path, **options):
        return super().open(path, scan="quick", index=False, **options)

    def seek(self):
        """No rule here: asking for the keyframes would complete the scan."""
