"""MPEG program and transport streams."""

from pathlib import Path

import numpy as np

from tests.corpus.drawing import FRAMES, SIZE
from tests.corpus.encoding import GOP, MPEG2, RATE, encode, x264
from tests.corpus.inspection import (
    TS_CLOCK,
    TS_PACKET,
    TS_WRAP,
    frame_values,
    has_leading_frames,
    keyframes,
    packets,
    require,
    require_stream,
    syntax,
    timestamps,
)
from tests.corpus.registry import case, simple_case


@case("mpeg2_open_gop.mpg", "MPEG-2 with open GOPs in a program stream; some frames lack a pts.")
def mpeg2_open_gop(out: Path) -> None:
    encode(out, f"{MPEG2} -f vob")
    require(0 in syntax(out, "closed_gop"), "open GOPs")
    require(len(timestamps(out, options="-fflags +nofillin")) < FRAMES, "frames without a pts")


@case("ts_mpeg2.ts", "MPEG-2 with open GOPs in a transport stream.")
def ts_mpeg2(out: Path) -> None:
    encode(out, MPEG2)
    require_stream(out, codec_name="mpeg2video")
    require(has_leading_frames(out), "leading frames")


simple_case("ts_h264.ts", "H.264 in a transport stream.", x264(), codec_name="h264")


@case("ts_sized_packets.ts", "A transport stream that states the size of each video packet.")
def ts_sized_packets(out: Path) -> None:
    encode(out, f"{x264()} -omit_video_pes_length 0")
    require(b"\0\0\1\xe0\0\0" not in out.read_bytes(), "no packet of unstated size")


@case("ts_late_start.ts", "A transport stream whose clock starts at ten hours.")
def ts_late_start(out: Path) -> None:
    encode(out, f"{x264()} -output_ts_offset 36000")
    require(min(timestamps(out)) >= 36000 * TS_CLOCK, "a late start")


@case("ts_mid_gop.ts", "A transport stream that begins between keyframes.", range(GOP, FRAMES))
def ts_mid_gop(out: Path) -> None:
    encode(out, x264())
    start = int(packets(out)[GOP // 3]["pos"]) + TS_PACKET
    out.write_bytes(out.read_bytes()[start:])
    require(keyframes(out)[0] > 0, "packets before the first keyframe")


@case("ts_wrap.ts", "A transport stream whose 33-bit clock wraps in the middle.")
def ts_wrap(out: Path) -> None:
    encode(out, f"{x264()} -muxdelay 0 -output_ts_offset {TS_WRAP / TS_CLOCK - 2:.2f}")
    stored = timestamps(out, options="-correct_ts_overflow 0 -fflags +nofillin")
    require(stored[0] > TS_WRAP - 3 * TS_CLOCK and stored[-1] < 3 * TS_CLOCK, "a wrap")


@case("ts_concatenated.ts", "Two transport streams joined, so that the clock restarts.")
def ts_concatenated(out: Path) -> None:
    options = f"{x264()} -f mpegts"
    out.write_bytes(encode(None, options, count=60) + encode(None, options, count=40, first=60))
    dts = timestamps(out, "dts")
    require(dts[60] == dts[0], "a clock restart")


@case("ts_resolution_change.ts", "A transport stream whose frame size changes in the middle.")
def ts_resolution_change(out: Path) -> None:
    options = f"{x264()} -muxdelay 0 -f mpegts -output_ts_offset"
    small = encode(None, f"{options} 1", count=50)
    large = encode(None, f"{options} {1 + 50 / RATE}", (320, 240), count=50, first=50)
    out.write_bytes(small + large)
    require(frame_values(out, "width") == [SIZE[0]] * 50 + [320] * 50, "two frame sizes")
    require(len(set(np.diff(timestamps(out, "dts")))) == 1, "an unbroken clock")
