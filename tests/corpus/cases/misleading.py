"""Sound streams whose headers mislead a reader that believes them."""

import struct
from functools import partial
from pathlib import Path

import numpy as np

from tests.corpus.cases.framing import PERIOD, START_CODE, encode_samples
from tests.corpus.drawing import FRAMES, SIZE
from tests.corpus.editing import concat
from tests.corpus.encoding import GOP, VP8, encode, ffmpeg, x264
from tests.corpus.inspection import H264_SPS, counters, frame_values, require
from tests.corpus.mp4_writer import Sample, write_mp4
from tests.corpus.registry import case

EXACT_RECOVERY, ROUGH_RECOVERY = b"\6\6\1\xc4", b"\6\6\1\x84"
MAIN = "-profile:v main -f h264"


def units_in(stream: bytes) -> list[bytes]:
    return [unit.rstrip(b"\0") for unit in stream.split(b"\0\0\1")[1:]]


def write_units(out: Path, units: list[bytes]) -> None:
    out.write_bytes(b"".join(START_CODE + unit for unit in units))


def without_vui(unit: bytes) -> bytes:
    """For an SPS of x264's Main profile, progressive and not cropped. Other units pass."""
    if unit[0] & 31 != H264_SPS:
        return unit
    bits, at = "".join(f"{byte:08b}" for byte in unit.replace(b"\0\0\3", b"\0\0")), 32
    for golombs, flags in (5, 1), (2, 3):
        for _ in range(golombs):
            at += 2 * (bits.index("1", at) - at) + 1
        at += flags
    bits = bits[:at] + "01"
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


@case("raw_without_rate.h264", "A raw stream that states no frame rate, as cameras write it.")
def raw_without_rate(out: Path) -> None:
    write_units(out, list(map(without_vui, units_in(encode(None, f"{x264()} {MAIN}")))))


@case(
    "capture_without_depth.h264",
    "A B-pyramid of unstated depth, from a keyframe that promises no exact match.",
    range(25, FRAMES),
)
def capture_without_depth(out: Path) -> None:
    units = units_in(encode(None, f"{x264('open-gop=1', 'keyint=25')} {MAIN}"))
    second = [at for at, unit in enumerate(units) if unit[0] & 31 == H264_SPS][1]
    write_units(
        out, [without_vui(u).replace(EXACT_RECOVERY, ROUGH_RECOVERY) for u in units[second:]]
    )


def false_recovery_point(b_frames: int, out: Path) -> None:
    # After a flash, the pictures before it are the best references.
    noise = np.random.default_rng(0).integers(0, 256, (2, SIZE[1] // 4, SIZE[0] // 4, 3), np.uint8)
    scene, flash = np.kron(noise, np.ones((1, 4, 4, 1), np.uint8))
    frames = np.stack([np.roll(flash if 30 <= i < 36 else scene, i, 1) for i in range(60)])
    options = x264("keyint=250", "min-keyint=120", "scenecut=90", "ref=12", f"bframes={b_frames}")
    source = f"-f rawvideo -pix_fmt rgb24 -s {SIZE[0]}x{SIZE[1]} -i pipe:0"
    units = []
    for unit in units_in(ffmpeg(f"{source} {options} -f h264", None, frames.tobytes())):
        is_intra = unit[0] & 31 == 1 and unit[1] == 0x88
        units += [EXACT_RECOVERY + b"\x80"] * is_intra + [unit]
    require(EXACT_RECOVERY + b"\x80" in units, "an I-frame that is no IDR")
    write_units(out, units)


for filename, b_frames in ("false_recovery_point.h264", 0), ("false_recovery_point_b.h264", 2):
    case(filename, "I-frames marked as recovery points, which later frames reach behind.", None)(
        partial(false_recovery_point, b_frames)
    )


@case("concat_open_gop.mp4", "Open-GOP parts of other settings, joined by the concat demuxer.")
def concat_open_gop(out: Path) -> None:
    options = x264("open-gop=1", "keyint=12")
    encode(out.with_name("a.mp4"), options, count=40)
    encode(out.with_name("b.mp4"), f"{options}:chroma-qp-offset=6", count=60, first=40)
    concat(out, "file a.mp4\nfile b.mp4\n")


def end_code(options: str, out: Path) -> None:
    description, samples = encode_samples(out, f"-c:v mpeg4 -q:v 4 -g {GOP} {options}")
    samples.append(Sample(b"\0\0\1\xb1\x7f", FRAMES * PERIOD, PERIOD, True))
    write_mp4(out, [description], samples)


for filename, options in ("mpeg4_end_code.mp4", ""), ("mpeg4_b_end_code.mp4", "-bf 2"):
    case(filename, "MPEG-4 whose last sample is the end-of-sequence code.")(
        partial(end_code, options)
    )


@case("layer_prefixes.h264", "A raw stream that FFmpeg knows only by its extension.", None)
def layer_prefixes(out: Path) -> None:
    source = "-f lavfi -i color=gray:s=192x144,drawbox=w=40:h=40:c=red,hue=b=t/9 -frames:v 60"
    units = []
    for unit in units_in(ffmpeg(f"{source} -c:v libx264 -profile:v baseline -f h264", None)):
        if (kind := unit[0] & 31) in (1, 5):
            units.append(bytes([unit[0] & 0x60 | 14, 0xC0 if kind == 5 else 0x80, 0x80, 7, 0x20]))
        units.append(unit)
    write_units(out, units)
    require(len(counters(out)) == 60, "a stream that ffmpeg reads by name")


def hide_first_frame(ivf: bytes) -> bytes:
    return ivf[:44] + bytes([ivf[44] & ~0x10]) + ivf[45:]


@case("vp8_hidden_key.ivf", "VP8 whose only keyframe is not shown.", range(1, FRAMES))
def vp8_hidden_key(out: Path) -> None:
    out.write_bytes(hide_first_frame(encode(None, f"{VP8} -g 200 -f ivf")))


@case("vp8_hidden_key_resized.ivf", "The same, before a GOP of another size.", range(1, FRAMES))
def vp8_hidden_key_resized(out: Path) -> None:
    first = hide_first_frame(encode(None, f"{VP8} -f ivf", count=20))
    rest = bytearray(encode(None, f"{VP8} -f ivf", (320, 240), FRAMES - 20, 20)[32:])
    at = 0
    for number in range(20, FRAMES):
        struct.pack_into("<q", rest, at + 4, number)
        at += 12 + int.from_bytes(rest[at : at + 4], "little")
    out.write_bytes(first + rest)
    require(frame_values(out, "width")[18:20] == [SIZE[0], 320], "two sizes")
