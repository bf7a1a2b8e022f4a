"""MP4 edit lists, fragments and sample tables."""

import struct
from functools import partial
from pathlib import Path

from tests.corpus.drawing import FRAMES
from tests.corpus.encoding import RATE, encode, ffmpeg, quote, x264, x265
from tests.corpus.inspection import keyframes, packets, require, require_stream, timestamps
from tests.corpus.mp4 import STSS, boxes, find_box, patch_box, replace_box, sample_description
from tests.corpus.mp4_writer import Sample, table, write_mp4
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


def with_edits(options: str, edits: list[range | int], out: Path) -> None:
    """An edit is the frames that it shows, or the length of a gap."""
    encode(out, f"{options} -video_track_timescale {RATE}")
    delay = -timestamps(out, "dts")[0]
    rows = [
        (len(edit) * 1000 // RATE, edit.start + delay, 1 << 16)
        if isinstance(edit, range)
        else (edit * 1000 // RATE, -1, 1 << 16)
        for edit in edits
    ]
    replace_box(out, "moov/trak/edts/elst", table("elst", rows))


for filename, description, options, edits in (
    (
        "mp4_several_edits.mp4",
        "Three edits that each cut inside a GOP.",
        x264(),
        [range(5, 20), range(30, 61), range(80, 95)],
    ),
    (
        "mp4_repeating_edits.mp4",
        "Edits that go back, and show frames twice.",
        x264(),
        [range(50, 70), range(10, 60)],
    ),
    (
        "mp4_edits_hevc.mp4",
        "Two edits in HEVC with open GOPs.",
        x265(),
        [range(3, 22), range(52, 90)],
    ),
    (
        "mp4_edits_open_gop.mp4",
        "Two edits in H.264 with open GOPs.",
        x264("open-gop=1"),
        [range(3, 15), range(75, 95)],
    ),
    ("mp4_empty_edit.mp4", "An empty edit that delays the start.", x264(), [20, range(10, FRAMES)]),
):
    shows = [frame for edit in edits if isinstance(edit, range) for frame in edit]
    case(filename, description, shows)(partial(with_edits, options, edits))


def several_descriptions(settings: list[str], out: Path) -> None:
    """Alternate between the settings every 25 frames, with parameter sets in the header only."""
    descriptions, samples = {}, []
    for part, first in enumerate(range(0, FRAMES, 25)):
        path, which = out.with_stem(f"part{part}"), part % len(settings)
        encode(path, f"{settings[which]} -video_track_timescale 1000", count=25, first=first)
        descriptions.setdefault(which, sample_description(path))
        data, period = path.read_bytes(), 1000 // RATE
        for packet in packets(path):
            payload = data[int(packet["pos"]) :][: int(packet["size"])]
            pts = first * period + packet["pts"]
            samples.append(Sample(payload, pts, period, "K" in packet["flags"], which))
    write_mp4(out, list(descriptions.values()), samples)
    require(sum("side_data_list" in packet for packet in packets(out)) == 3, "three switches")


case("mp4_two_descriptions.mp4", "H.264 that switches between two sample descriptions.")(
    partial(several_descriptions, [x264("keyint=10"), x264("keyint=10", "cabac=0", "crf=30")])
)
case("mp4_two_descriptions_hevc.mp4", "HEVC that switches between two sample descriptions.")(
    partial(several_descriptions, [x265("keyint=10"), x265("keyint=10", "ctu=16", "sao=1")])
)


@case("mp4_negative_offsets.mp4", "Fragments with a segment index and negative time offsets.")
def mp4_negative_offsets(out: Path) -> None:
    encode(out, f"{x264()} -movflags dash+global_sidx+negative_cts_offsets -frag_duration 300000")
    data = out.read_bytes()
    require(find_box(data, "sidx") and data[find_box(data, "moof/traf/trun")][8] == 1, "version 1")
