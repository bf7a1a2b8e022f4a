"""Files modelled on what phones, browsers and screen recorders write."""

from functools import partial
from pathlib import Path

import numpy as np

from tests.corpus.drawing import FRAMES, SIZE
from tests.corpus.editing import concat
from tests.corpus.encoding import KEEP_LAST_FRAME, MPEG2, VP8, encode, ffmpeg, quote, x264, x265
from tests.corpus.inspection import (
    H264_IDR,
    H264_PPS,
    H264_SPS,
    counters,
    frame_values,
    packets,
    require,
    require_stream,
    streams,
    syntax,
    timestamps,
)
from tests.corpus.mp4 import set_matrix
from tests.corpus.registry import case

AUDIO = "-f lavfi -i sine=d=4:r=16000"
# A sensor's clock jitters, and slows down in the dark.
JITTER = (
    "-vf \"settb=1/90000,setpts='3000*N+1500*max(N-60,0)+mod(N*N*37,211)'\""
    " -enc_time_base:v 1/90000 -fps_mode passthrough"
)
HOLD = 10
STILL = [number for number in range(FRAMES // HOLD) for _ in range(HOLD)]


@case("phone_hdr.mov", "Portrait 10-bit HLG HEVC at a variable rate, with audio.")
def phone_hdr(out: Path) -> None:
    colour = "-colorspace bt2020nc -color_primaries bt2020 -color_trc arib-std-b67"
    # Later versions of ffmpeg take these two from the frames, and ignore the options.
    hevc = x265("colorprim=bt2020", "transfer=arib-std-b67", pix_fmt="yuv420p10le")
    encode(out, f"{AUDIO} {JITTER} {hevc} {colour} -tag:v hvc1")
    set_matrix(out, 0, 1, -1, 0)
    require_stream(out, pix_fmt="yuv420p10le", color_transfer="arib-std-b67")
    require(len(set(np.diff(sorted(timestamps(out))))) > 10, "many frame durations")


@case("phone_mirrored.mp4", "Mirrored portrait video from a front camera, at a variable rate.")
def phone_mirrored(out: Path) -> None:
    encode(out, f"{AUDIO} {JITTER} {x264('bframes=0', 'ref=1')} -profile:v baseline")
    set_matrix(out, 0, 1, 1, 0)
    require("side_data_list" in streams(out)[0], "a display matrix")


@case("flipped.mp4", "To be shown mirrored left to right.")
def flipped(out: Path) -> None:
    encode(out, x264())
    set_matrix(out, -1, 0, 0, 1)
    require("side_data_list" in streams(out)[0], "a display matrix")


@case("screen_pauses.mp4", "A screen recording that writes nothing for minutes at a time.")
def screen_pauses(out: Path) -> None:
    timing = "-vf \"settb=1/600,setpts='10*N+180000*floor(N/17)'\" -enc_time_base 1/600"
    encode(out, f"{timing} -fps_mode passthrough {x264()} {KEEP_LAST_FRAME}")
    require(max(timestamps(out)) > 1500 * 600, "long pauses")


def still_screen(options: str, out: Path) -> None:
    encode(out, f"-vf setpts={HOLD}*PTS,fps=25 {options} -frames:v {FRAMES}", count=11)
    require(np.median([int(packet["size"]) for packet in packets(out)]) < 200, "tiny packets")


for filename, codec, options in (
    ("screen_still.mkv", "H.264", x264("qp=20")),
    ("screen_still_ps.mpg", "MPEG-2 in a program stream", f"{MPEG2} -g 48 -f vob"),
    ("screen_still_raw.h264", "raw H.264", x264("qp=20", "bframes=0")),
):
    case(filename, f"A mostly still screen, as {codec} with tiny packets.", STILL)(
        partial(still_screen, options)
    )


@case("browser_vp8.webm", "A browser's recording: no cues, audio first, and two size changes.")
def browser_vp8(out: Path) -> None:
    for first, count, size in ((0, 30, SIZE), (30, 30, (128, 96)), (60, 40, SIZE)):
        encode(out.with_stem(str(first)), VP8, size, count, first)
    joined = out.with_stem("joined")
    concat(joined, "file 0.webm\nfile 30.webm\nfile 60.webm\n")
    options = f"{AUDIO} -i {quote(joined)} -map 0 -map 1 -c:v copy -c:a libopus -live 1 -f webm"
    out.write_bytes(ffmpeg(options, None))
    require(frame_values(out, "width")[29:61] == [192, *[128] * 30, 192], "two size changes")


@case("stream_capture.flv", "A live stream's dump: audio, a late clock and no index.")
def stream_capture(out: Path) -> None:
    options = f"{AUDIO} -c:a aac {x264('repeat-headers=1')} -output_ts_offset 20000 -f flv"
    out.write_bytes(encode(None, options))
    require(min(timestamps(out)) > 2**24, "timestamps that need the extension byte")


@case("camera_headers_once.ts", "A transport stream that sends its parameter sets only once.")
def camera_headers_once(out: Path) -> None:
    stream, seen = b"", set()
    for unit in encode(None, f"{x264('bframes=0')} -f h264").split(b"\0\0\1")[1:]:
        if unit[0] & 0x1F not in seen & {H264_SPS, H264_PPS}:
            stream += b"\0\0\0\1" + unit.rstrip(b"\0")
        seen.add(unit[0] & 0x1F)
    raw = out.with_suffix(".h264")
    raw.write_bytes(stream)
    require(stream.count(b"\0\0\1\x67") == 1, "one sequence parameter set")
    ffmpeg(f"-i {quote(raw)} -c copy", out)


@case("camera_refresh.ts", "A gradual-refresh stream, joined in the middle.", None)
def camera_refresh(out: Path) -> None:
    encode(out, x264("intra-refresh=1", "bframes=0", "ref=1"))
    out.write_bytes(out.read_bytes()[int(packets(out)[10]["pos"]) :])
    shown = counters(out)
    require(H264_IDR not in syntax(out, "nal_unit_type"), "no IDR picture")
    require(shown == list(range(shown[0], FRAMES)), "the last frames, in order")


@case("dashcam.avi", "H.264 interleaved with uncompressed audio, in an AVI with no index.")
def dashcam(out: Path) -> None:
    out.write_bytes(encode(None, f"{AUDIO} -c:a pcm_s16le {x264('bframes=0')} -f avi"))
    require(b"idx1" not in out.read_bytes(), "no index")
