"""H.264 that x264 cannot make: field pictures, each order count type, and order resets."""

from functools import partial
from pathlib import Path

from tests.corpus.encoding import GOP, RATE, ffmpeg, quote
from tests.corpus.h264_writer import (
    HEIGHT,
    WIDTH,
    Encoder,
    Frame,
    annex_b,
    closed_gop,
    open_gops,
)
from tests.corpus.inspection import H264_IDR, frame_values, packets, require, syntax
from tests.corpus.mp4_writer import Sample, avc_description, length_prefixed, write_mp4
from tests.corpus.registry import case

COUNT = 3 * GOP
PERIOD = 1000 // RATE
written_case = partial(case, shows=range(COUNT))


def closed_gops(**opening: bool) -> list[Frame]:
    later = (closed_gop(first, GOP, **opening) for first in range(GOP, COUNT, GOP))
    return closed_gop(0, GOP) + [frame for gop in later for frame in gop]


def without_reordering() -> list[Frame]:
    """Every second frame is no reference, as with two temporal layers."""
    return [
        Frame(n, "P" if n % GOP else "I", reference=n % 2 == 0, idr=n % GOP == 0)
        for n in range(COUNT)
    ]


def as_fields(frames: list[Frame], *structures: str) -> list[Frame]:
    for i, frame in enumerate(frames):
        frame.structure = structures[i % len(structures)]
    return frames


def write(out: Path, encoder: Encoder, frames: list[Frame], sample_per_field: bool = False) -> None:
    encoder.encode(frames)
    if out.suffix == ".h264":
        out.write_bytes(annex_b(frames))
        return
    samples = []
    for frame in frames:
        parts = frame.parts if sample_per_field else [[u for part in frame.parts for u in part]]
        duration = PERIOD // len(parts)
        for i, part in enumerate(parts):
            key = frame.kind == "I" and i == 0
            pts = frame.number * PERIOD + i * duration
            samples.append(Sample(length_prefixed(part), pts, duration, key))
    mp4 = out.with_suffix(".mp4")
    write_mp4(mp4, [avc_description((WIDTH, HEIGHT), *encoder.headers)], samples)
    if out != mp4:
        ffmpeg(f"-i {quote(mp4)} -c copy", out)


def require_fields(path: Path, packet_count: int) -> None:
    require(syntax(path, "field_pic_flag") == [1] * 2 * COUNT, "only field pictures")
    require(len(packets(path)) == packet_count, f"{packet_count} packets")


@written_case("paff_raw.h264", "Field-coded H.264 with no container.")
def paff_raw(out: Path) -> None:
    write(out, Encoder(), as_fields(closed_gops(), "tb"))
    require_fields(out, 2 * COUNT)


@written_case("paff_ts.ts", "Field-coded H.264 with open GOPs, as AVCHD cameras record it.")
def paff_ts(out: Path) -> None:
    write(out, Encoder(), as_fields(open_gops(COUNT, GOP), "tb"), sample_per_field=True)
    require_fields(out, 2 * COUNT)


@written_case("paff_ts_paired.ts", "Field-coded H.264 whose second fields have no timestamp.")
def paff_ts_paired(out: Path) -> None:
    write(out, Encoder(), as_fields(open_gops(COUNT, GOP), "bt"))
    stamped = [p for p in packets(out, "-fflags +nofillin") if "pts" in p]
    require(len(stamped) == COUNT and len(packets(out)) == 2 * COUNT, "a timestamp for each pair")


@case("paff_second_field.ts", "Field-coded H.264 that begins inside a pair.", range(GOP, COUNT))
def paff_second_field(out: Path) -> None:
    paff_ts(out)
    out.write_bytes(out.read_bytes()[int(packets(out)[9]["pos"]) :])
    require(len(packets(out)) == 2 * COUNT - 9, "an odd number of fields")


@written_case("paff_pairs.mp4", "Field-coded H.264 with both fields in one sample.")
def paff_pairs(out: Path) -> None:
    write(out, Encoder(), as_fields(open_gops(COUNT, GOP), "tb"))
    require_fields(out, COUNT)


@written_case("paff_fields.mp4", "Field-coded H.264, bottom first, with a sample for each field.")
def paff_fields(out: Path) -> None:
    write(out, Encoder(), as_fields(closed_gops(), "bt"), sample_per_field=True)
    require_fields(out, 2 * COUNT)


@written_case("paff_mixed.mkv", "H.264 that mixes frames and fields, with order count type 1.")
def paff_mixed(out: Path) -> None:
    frames = as_fields(open_gops(COUNT, GOP), "tb", "frame", "tb", "tb", "frame")
    write(out, Encoder(order_type=1), frames, sample_per_field=True)
    require(set(frame_values(out, "interlaced_frame")) == {0, 1}, "frames and fields")


@written_case("h264_order_type_1.h264", "H.264 whose order follows from frame_num and a cycle.")
def h264_order_type_1(out: Path) -> None:
    write(out, Encoder(order_type=1), open_gops(COUNT, GOP))
    require(set(syntax(out, "pic_order_cnt_type")) == {1}, "order count type 1")


@written_case("h264_order_type_2.mp4", "H.264 with disposable P-frames and no coded order.")
def h264_order_type_2(out: Path) -> None:
    write(out, Encoder(order_type=2), without_reordering())
    require(set(syntax(out, "pic_order_cnt_type")) == {2}, "order count type 2")


def order_reset(order_type: int, out: Path) -> None:
    frames = closed_gops(resets=True)
    # One reset is on a predicted picture, which cannot be an entry point.
    frames[GOP].kind = "P"
    write(out, Encoder(order_type), frames)
    require(syntax(out, "memory_management_control_operation").count(5) == 2, "two resets")


written_case("h264_order_reset.h264", "H.264 whose order count restarts without an IDR picture.")(
    partial(order_reset, 0)
)
written_case("h264_order_reset_mp4.mp4", "The same restart, with order count type 1 and in MP4.")(
    partial(order_reset, 1)
)


@written_case("h264_no_reorder_hint.mp4", "H.264 that does not say how far it reorders.")
def h264_no_reorder_hint(out: Path) -> None:
    write(out, Encoder(reorder_hint=False), closed_gops())
    require(set(syntax(out, "bitstream_restriction_flag")) == {0}, "no reorder hint")


@written_case(
    "h264_plain_i_frames.mp4", "H.264 whose keyframes are I-frames with no recovery point."
)
def h264_plain_i_frames(out: Path) -> None:
    frames = open_gops(COUNT, GOP)
    for frame in frames:
        frame.recovery_point = False
    write(out, Encoder(), frames)
    kinds = syntax(out, "nal_unit_type")
    require(kinds.count(H264_IDR) == 1 and 6 not in kinds, "one IDR picture and no SEI")
