"""Missing or irregular timestamps."""

from functools import partial
from pathlib import Path

import numpy as np

from tests.corpus.drawing import FRAMES
from tests.corpus.encoding import GOP, KEEP_LAST_FRAME, VP8, encode, ffmpeg, quote, x264, x265
from tests.corpus.inspection import (
    counters,
    frame_values,
    payloads,
    probe,
    require,
    streams,
    timestamps,
)
from tests.corpus.registry import case
from tests.corpus.store import video


def without_pts(options: str, out: Path) -> None:
    encode(out, options)
    require("B" in frame_values(out, "pict_type"), "B-frames")
    require(not timestamps(out), "no pts")


case("raw_h264.h264", "H.264 with no container.")(partial(without_pts, x264()))
case("raw_hevc.hevc", "HEVC with no container.")(partial(without_pts, x265()))
case("avi_h264_bframes.avi", "H.264 B-frames in AVI, with no pts.")(partial(without_pts, x264()))


@case("avi_xvid_packed.avi", "Xvid with B-frames packed behind their reference frame.", None)
def avi_xvid_packed(out: Path) -> None:
    whole = out.with_name("whole.avi")
    encode(whole, f"-c:v libxvid -q:v 4 -bf 2 -g {GOP} -flags +cgop -vtag XVID")
    # A tiny placeholder closes each run of B-frames; end on one so that no run is cut short.
    count = 1 + max(i for i, data in enumerate(payloads(whole)) if len(data) < 16)
    ffmpeg(f"-i {quote(whole)} -c copy -frames:v {count}", out)
    require(any(data.count(b"\0\0\1\xb6") == 2 for data in payloads(out)), "packed frames")
    require(counters(out) == list(range(count)), "one frame per packet, in order")


@case("avi_xvid_open_gop.avi", "Packed Xvid with open GOPs, cut before a placeholder.", None)
def avi_xvid_open_gop(out: Path) -> None:
    whole = out.with_name("whole.avi")
    encode(whole, f"-c:v libxvid -q:v 4 -bf 3 -g {GOP} -vtag XVID")
    count = max(i for i, data in enumerate(payloads(whole)) if len(data) < 16)
    ffmpeg(f"-i {quote(whole)} -c copy -frames:v {count}", out)
    keys = [data for data in payloads(out) if data.startswith(b"\0\0\1\xb0")]
    require(any(data.count(b"\0\0\1\xb6") == 2 for data in keys), "a packed keyframe")


@case("xvid_packed.ts", "Packed Xvid that a parser takes apart, placeholders and all.", None)
def xvid_packed_ts(out: Path) -> None:
    ffmpeg(f"-fflags +genpts -i {quote(video('avi_xvid_packed'))} -c copy", out)
    require(len(payloads(out)) > len(counters(out)), "packets without a picture")


@case("avi_dropped_frames.avi", "AVI with empty chunks where a capture skipped frames.")
def avi_dropped_frames(out: Path) -> None:
    encode(out, f"-vf 'setpts=N+3*floor(N/15)' -fps_mode passthrough -c:v mpeg4 -q:v 4 -g {GOP}")
    require(int(streams(out)[0]["nb_frames"]) > FRAMES, "a header that counts the gaps")


@case("variable_rate.mp4", "H.264 whose frame rate changes twice and which pauses once.")
def variable_rate(out: Path) -> None:
    milliseconds = "40*min(N,30)+10*clip(N-30,0,40)+100*max(N-70,0)+1500*gte(N,55)"
    timing = f"-vf \"settb=1/1000,setpts='{milliseconds}'\" -enc_time_base 1/1000"
    encode(out, f"{timing} -fps_mode passthrough {x264()} {KEEP_LAST_FRAME}")
    require(len(set(np.diff(sorted(timestamps(out))))) == 4, "four frame durations")


@case("duplicate_pts.mkv", "H.264 in which every fifth frame repeats the previous timestamp.")
def duplicate_pts(out: Path) -> None:
    repeat = "'setts=ts=if(eq(mod(N\\,5)\\,4)\\,PREV_OUTPTS\\,PTS)'"
    encode(out, f"{x264('bframes=0')} -bsf:v {repeat}")
    require(len(set(timestamps(out))) == FRAMES * 4 // 5, "repeated timestamps")


def piped(options: str, out: Path) -> None:
    out.write_bytes(encode(None, f"{options} -live 1"))
    require("duration" not in probe(out, "-show_format")["format"], "no duration")
    require(b"\x1c\x53\xbb\x6b" not in out.read_bytes(), "no cues")


case("mkv_piped.mkv", "H.264 in Matroska with no cues or duration.")(
    partial(piped, f"{x264()} -f matroska")
)
case("webm_piped.webm", "VP8 in WebM with no cues or duration.")(partial(piped, f"{VP8} -f webm"))
