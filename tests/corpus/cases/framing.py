"""Samples as capture cards, and the home-made muxers of cameras and phone apps, store them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.corpus.drawing import FRAMES, SIZE
from tests.corpus.encoding import GOP, RATE, encode, x264, x265
from tests.corpus.inspection import counters, frame_values, packets, require
from tests.corpus.mp4 import sample_description
from tests.corpus.mp4_writer import Sample, avc_description, length_prefixed, write_mp4
from tests.corpus.registry import case

START_CODE = b"\0\0\0\1"
PERIOD = 1000 // RATE
# An H.264 SEI unit with 20 bytes of unregistered data.
NOTE = b"\6\5\x14" + b"a camera's own note." + b"\x80"


def units_of(sample: bytes) -> list[bytes]:
    units = []
    while sample:
        end = 4 + int.from_bytes(sample[:4])
        units.append(sample[4:end])
        sample = sample[end:]
    return units


def encode_samples(out: Path, options: str, count: int = FRAMES) -> tuple[bytes, list[Sample]]:
    encode(out, f"{options} -video_track_timescale 1000", count=count)
    data = out.read_bytes()
    return sample_description(out), [
        Sample(data[int(p["pos"]) :][: int(p["size"])], p["pts"], PERIOD, "K" in p["flags"])
        for p in packets(out)
    ]


def reframe(samples: list[Sample], frame: Callable[[list[bytes]], bytes]) -> None:
    for sample in samples:
        sample.data = frame(units_of(sample.data))


def one_length(options: str, prefix: bytes, out: Path) -> None:
    description, samples = encode_samples(out, options)
    reframe(samples, lambda units: length_prefixed([prefix + START_CODE.join(units)]))
    write_mp4(out, [description], samples)


for filename, codec, options, prefix in (
    ("one_length_h264.mp4", "H.264", x264("repeat-headers=1", "slices=3"), b""),
    ("one_length_hevc.mp4", "HEVC", x265("repeat-headers=1", "aud=1"), b""),
    ("one_length_prefixed.mp4", "H.264 that begins with a start code,", x264(), START_CODE),
):
    case(filename, f"{codec} with one length for all of a sample's units.")(
        partial(one_length, options, prefix)
    )


def behind_prefix_units(spares_keys: bool, out: Path) -> None:
    description, samples = encode_samples(out, x264("bframes=0"))
    for sample in samples:
        if not (spares_keys and sample.key):
            prefix = b"\x6e\xc0\x80\x0f" if sample.key else b"\x4e\x80\x80\x2f"
            sample.data = length_prefixed([START_CODE.join([prefix, *units_of(sample.data)])])
    write_mp4(out, [description], samples)


case("prefix_units.mp4", "Android's slow motion: H.264 slices inside a prefix unit.")(
    partial(behind_prefix_units, False)
)
case("prefix_units_plain_keys.mp4", "H.264 slices inside a prefix unit, except in keyframes.")(
    partial(behind_prefix_units, True)
)


@case("prefixed_sets.mp4", "H.264 whose header has a start code in front of each parameter set.")
def prefixed_sets(out: Path) -> None:
    _, samples = encode_samples(out, x264("repeat-headers=1"))
    sps, pps = units_of(samples[0].data)[:2]
    reframe(samples, lambda units: length_prefixed([u for u in units if u not in (sps, pps)]))
    write_mp4(out, [avc_description(SIZE, START_CODE + sps, START_CODE + pps)], samples)


@case("start_codes.mp4", "H.264 with start codes for lengths, and other sets than its header's.")
def start_codes(out: Path) -> None:
    description, _ = encode_samples(out, x264("cabac=0"), count=1)
    _, samples = encode_samples(out, x264("repeat-headers=1"))
    reframe(samples, lambda units: START_CODE + START_CODE.join(units))
    write_mp4(out, [description], samples)


@case("unescaped_note.mp4", "H.264 with an SEI whose bytes look like the start of a slice.")
def unescaped_note(out: Path) -> None:
    description, samples = encode_samples(out, x264())
    note = NOTE.replace(b"own note", b"\0\0\1\1\x50\x90ab")
    samples[5].data = length_prefixed([note]) + samples[5].data
    write_mp4(out, [description], samples)


@case("refresh_notes.mov", "Gradual refresh, joined late, with samples that hold only SEI.", None)
def refresh_notes(out: Path) -> None:
    description, pictures = encode_samples(out, x264("intra-refresh=1", "bframes=0", "ref=1"))
    samples = []
    for number, picture in enumerate(pictures[GOP:]):
        samples.append(picture)
        if number % 10 == 5:
            samples.append(Sample(length_prefixed([NOTE]), 0, PERIOD, False))
    for number, sample in enumerate(samples):
        sample.pts = number * PERIOD
    write_mp4(out, [description], samples)
    shown = counters(out)
    require(shown == list(range(shown[0], FRAMES)), "the last frames, in order")


@case("mjpeg_fields.mov", "Interlaced Motion JPEG, with two pictures in each sample.", None)
def mjpeg_fields(out: Path) -> None:
    description, fields = encode_samples(out, "-c:v mjpeg -q:v 5", count=20)
    description = description[:34] + (2 * SIZE[1]).to_bytes(2) + description[36:]
    samples = [
        Sample(first.data + second.data, first.pts, 2 * PERIOD, True)
        for first, second in zip(fields[::2], fields[1::2], strict=True)
    ]
    write_mp4(out, [description], samples)
    require(frame_values(out, "height") == [2 * SIZE[1]] * 10, "frames of two fields")
