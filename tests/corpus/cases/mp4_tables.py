"""MP4 edit lists, fragments and sample tables."""

import struct
from functools import partial
from pathlib import Path

from tests.corpus.drawing import FRAMES
from tests.corpus.encoding import RATE, encode, ffmpeg, quote, x264, x265
from tests.corpus.inspection import keyframes, packets, require, require_stream
from tests.corpus.mp4 import STSS, boxes, patch_box
from tests.corpus.registry import case


@case("mp4_edit_list.mp4", "A stream-copy cut whose edit list hides the start.", range(35, FRAMES))
def mp4_edit_list(out: Path) -> None:
    whole = out.with_name("whole.mp4")
    encode(whole, x264())
    ffmpeg(f"-ss {35 / RATE} -i {quote(whole)} -c copy", out)
    require(packets(out)[0]["flags"].startswith("KD"), "a discarded first keyframe")


@case("mp4_edit_list_end.mp4", "An edit list that ends before the samples do.", range(62))
def mp4_edit_list_end(out: Path) -> None:
    encode(out, x264())
    patch_box(out, "moov/trak/edts/elst", 16, struct.pack(">I", 62 * 1000 // RATE))
    require_stream(out, nb_frames=str(FRAMES))


@case("mp4_fragmented.mp4", "MP4 with an empty sample table and one fragment per GOP.")
def mp4_fragmented(out: Path) -> None:
    data = encode(None, f"{x264()} -movflags frag_keyframe+empty_moov+default_base_moof -f mp4")
    out.write_bytes(data)
    require([kind for kind, _ in boxes(data, slice(0, len(data)))].count("moof") > 1, "fragments")


def without_stss(options: str, out: Path) -> None:
    encode(out, options)
    patch_box(out, STSS, 4, b"free")
    require(len(keyframes(out, "-fflags +noparse+nofillin")) == FRAMES, "only sync samples")


case("mp4_no_stss.mp4", "H.264 with no sync-sample table, so every sample claims to be one.")(
    partial(without_stss, x264())
)
case("mp4_no_stss_hevc.mp4", "HEVC with no sync-sample table, so every sample claims to be one.")(
    partial(without_stss, x265("open-gop=0"))
)


@case("mp4_wrong_stss.mp4", "H.264 whose sync-sample table points five samples too early.")
def mp4_wrong_stss(out: Path) -> None:
    encode(out, x264())
    claimed = [max(index - 5, 0) for index in keyframes(out)]
    patch_box(out, STSS, 16, b"".join(struct.pack(">I", index + 1) for index in claimed))
    require(keyframes(out, "-fflags +noparse+nofillin") == claimed, "shifted sync samples")
