"""Damaged files, and files that are not videos."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.corpus.drawing import FRAMES
from tests.corpus.editing import zero_middle
from tests.corpus.encoding import GOP, encode, ffmpeg, quote, x264
from tests.corpus.inspection import TS_PACKET, checksums, counters, packets, require, streams
from tests.corpus.mp4 import find_box
from tests.corpus.registry import damaged_case
from tests.corpus.store import video

# Between a Matroska packet's position and its data: track number, time and flags.
BLOCK_HEADER = 4


def zeroed(out: Path) -> None:
    encode(out, x264())
    zero_middle(out)
    shown = counters(out)
    require(shown[0] == 0 and shown[-1] == FRAMES - 1, "intact ends")
    require(shown != list(range(FRAMES)), "lost frames")


for filename, original, title in (
    ("zeroed_mp4.mp4", "h264_bpyramid", "MP4"),
    ("zeroed_mkv.mkv", "h264_bpyramid", "Matroska"),
    ("zeroed_ts.ts", "ts_h264", "A transport stream"),
):
    damaged_case(
        filename,
        f"{title} with a run of zeroed bytes in the middle.",
        original=original,
        spoiled=range(GOP, 3 * GOP),
        keeps_numbers=filename.endswith(".mp4"),
    )(zeroed)


def zero_run(packet: bytes) -> bytes:
    third = len(packet) // 3
    return packet[:third] + bytes(third) + packet[2 * third :]


def zero_all(packet: bytes) -> bytes:
    return bytes(len(packet))


def zero_tail(packet: bytes) -> bytes:
    return packet[: len(packet) // 3].ljust(len(packet), b"\0")


def flip_bits(packet: bytes) -> bytes:
    return bytes(byte ^ 0x10 * (i % 32 == 31) for i, byte in enumerate(packet))


def remove_run(packet: bytes) -> bytes:
    third = len(packet) // 3 // TS_PACKET * TS_PACKET or TS_PACKET
    return packet[: -TS_PACKET - third] + packet[-TS_PACKET:]


def remove_all(packet: bytes) -> bytes:
    return b""


def spoil(original: str, rows: range, change: Callable[[bytes], bytes], out: Path) -> None:
    """Copy a case, and change the bytes of the largest packet among `rows`."""
    data = video(original).read_bytes()
    listed = packets(video(original))
    row = max(rows, key=lambda row: int(listed[row]["size"]))
    start = int(listed[row]["pos"])
    stop = start + int(listed[row]["size"])
    if out.suffix == ".ts":
        stop = int(listed[row + 1]["pos"])
    elif out.suffix in (".mkv", ".webm"):
        start, stop = start + BLOCK_HEADER, stop + BLOCK_HEADER
    out.write_bytes(data[:start] + change(data[start:stop]) + data[stop:])
    require(checksums(out) != checksums(video(original)), "damage that shows")


FIRST_KEY, SECOND_KEY = range(1), range(GOP, GOP + 1)
EARLY, INSIDE = range(4, 10), range(GOP + 4, GOP + 12)
FIRST_GOP, SECOND_GOP = range(GOP), range(GOP, 2 * GOP)
# Leading pictures on either side belong to it too.
OPEN_GOP = range(GOP - 3, 2 * GOP)
LOST = {"keeps_numbers": False}
UNSEEN = {"detectable": False}

for filename, original, rows, change, spoiled, details in (
    ("first_key_zeroed.mp4", "h264_bpyramid", FIRST_KEY, zero_all, FIRST_GOP, {}),
    ("first_gop_hole.mp4", "h264_bpyramid", EARLY, zero_run, FIRST_GOP, {}),
    ("h264_key_zeroed.mp4", "h264_bpyramid", SECOND_KEY, zero_all, SECOND_GOP, {}),
    ("h264_tail_zeroed.mp4", "h264_open_gop", INSIDE, zero_tail, OPEN_GOP, {}),
    ("h264_flipped.mp4", "h264_bpyramid", INSIDE, flip_bits, SECOND_GOP, {}),
    ("h264_packet_lost.ts", "ts_h264", INSIDE, remove_all, SECOND_GOP, LOST),
    ("h264_key_lost.ts", "ts_h264", SECOND_KEY, remove_all, range(GOP - 2, 2 * GOP), LOST),
    ("h264_run_lost.ts", "ts_h264", SECOND_KEY, remove_run, SECOND_GOP, {}),
    ("hevc_hole.mp4", "hevc_open_gop", INSIDE, zero_run, OPEN_GOP, {}),
    ("hevc_zeroed.mp4", "hevc_open_gop", INSIDE, zero_all, OPEN_GOP, {}),
    ("hevc_flipped.mp4", "hevc_open_gop", INSIDE, flip_bits, OPEN_GOP, UNSEEN),
    ("hevc_packet_lost.ts", "ts_hevc", INSIDE, remove_all, OPEN_GOP, LOST),
    ("hevc_run_lost.ts", "ts_hevc", range(GOP - 3, GOP), remove_run, OPEN_GOP, {}),
    ("mkv_run_lost.mkv", "mkv_piped", SECOND_KEY, remove_run, SECOND_GOP, LOST),
    ("mjpeg_flipped.avi", "mjpeg", SECOND_KEY, flip_bits, SECOND_KEY, {}),
    ("vp8_zeroed.webm", "webm_piped", INSIDE, zero_all, SECOND_GOP, {}),
    ("vp9_zeroed.webm", "odd_size_420", INSIDE, zero_all, SECOND_GOP, {}),
    ("vp9_tail_zeroed.webm", "odd_size_420", SECOND_KEY, zero_tail, SECOND_GOP, UNSEEN),
    ("vp9_flipped.webm", "odd_size_420", INSIDE, flip_bits, SECOND_GOP, UNSEEN),
    ("av1_zeroed.mp4", "av1_hidden_frames", range(33, 40), zero_all, range(32, 64), {}),
    ("av1_flipped.mp4", "av1_hidden_frames", range(33, 40), flip_bits, range(32, 64), {}),
    ("mpeg2_hole.mkv", "mkv_mpeg2", range(23, 30), zero_run, range(22, 36), {}),
    ("mpeg2_flipped.mkv", "mkv_mpeg2", range(23, 30), flip_bits, range(22, 36), {}),
    ("mpeg2_run_lost.ts", "ts_mpeg2", range(23, 30), remove_run, range(22, 36), {}),
    ("mpeg2_packet_lost.ts", "ts_mpeg2", range(25, 26), remove_all, range(22, 36), LOST),
    ("mpeg4_hole.mp4", "mpeg4_bframes", INSIDE, zero_run, OPEN_GOP, {}),
    ("mjpeg_zeroed.avi", "mjpeg", SECOND_KEY, zero_all, SECOND_KEY, {}),
    ("mjpeg_tail_zeroed.avi", "mjpeg", SECOND_KEY, zero_tail, SECOND_KEY, {}),
    ("theora_page_lost.ogv", "theora", range(12, 13), zero_run, range(12, 24), LOST),
    ("h263_hole.3gp", "h263", range(14, 18), zero_run, range(12, 24), {}),
):
    damaged_case(
        filename,
        f"{original} after {change.__name__} on one packet.",
        original=original,
        spoiled=spoiled,
        **details,
    )(partial(spoil, original, rows, change))


@damaged_case(
    "avi_chunks_zeroed.avi",
    "AVI in which only the index still tells of some packets.",
    original="avi_mpeg4_bframes",
    spoiled=OPEN_GOP,
)
def avi_chunks_zeroed(out: Path) -> None:
    whole = video("avi_mpeg4_bframes")
    data = whole.read_bytes()
    start, stop = (int(packet["pos"]) + 100 for packet in packets(whole)[GOP + 4 :: 4][:2])
    out.write_bytes(data[:start].ljust(stop, b"\0") + data[stop:])
    require(len(packets(out)) == FRAMES - 4, "a demuxer that passes over four packets")


def zero_fields(rows: list[int], out: Path) -> None:
    whole = video("paff_fields")
    data, listed = bytearray(whole.read_bytes()), packets(whole)
    for row in rows:
        start, size = int(listed[row]["pos"]), int(listed[row]["size"])
        data[start : start + size] = bytes(size)
    out.write_bytes(data)


for filename, fields in (
    ("key_field_zeroed.mp4", [0]),
    ("first_field_zeroed.mp4", [10]),
    ("second_field_zeroed.mp4", [11]),
    ("last_frame_field_zeroed.mp4", [2 * GOP - 2]),
    ("both_fields_zeroed.mp4", [8, 9, 10]),
):
    damaged_case(
        filename,
        "An MP4 with a sample for each field, damaged in its second GOP.",
        original="paff_fields",
        spoiled=SECOND_GOP,
    )(partial(zero_fields, [2 * GOP + field for field in fields]))


def drop_packets(original: str, rows: range, out: Path) -> None:
    drop = f"'noise=drop=between(n\\,{rows[0]}\\,{rows[-1]})'"
    ffmpeg(f"-i {quote(video(original))} -c copy -bsf:v {drop}", out)
    require(len(packets(out)) == len(packets(video(original))) - len(rows), "fewer packets")


for filename, description, original, rows, spoiled in (
    (
        "h264_joined.mp4",
        "Two cuts of H.264, joined at an open GOP.",
        "h264_open_gop",
        range(21, 45),
        OPEN_GOP,
    ),
    (
        "hevc_joined.mkv",
        "Two cuts of HEVC, joined at an open GOP.",
        "hevc_open_gop",
        range(21, 45),
        OPEN_GOP,
    ),
    (
        "mpeg2_remuxed.mkv",
        "MPEG-2 that lost a P-frame before it was muxed.",
        "mkv_mpeg2",
        range(25, 26),
        range(22, 36),
    ),
):
    damaged_case(filename, description, original=original, spoiled=spoiled, **LOST)(
        partial(drop_packets, original, rows)
    )


@damaged_case("no_moov.mp4", "An MP4 recording that stopped before its index was written.")
def no_moov(out: Path) -> None:
    whole = out.with_name("whole.mp4")
    encode(whole, x264())
    data = whole.read_bytes()
    out.write_bytes(data[: find_box(data, "moov").start])
    require(find_box(out.read_bytes(), "mdat"), "media data")


@damaged_case("empty.mp4", "A file of zero bytes.")
def empty(out: Path) -> None:
    out.write_bytes(b"")


@damaged_case("audio_only.mp4", "An MP4 with no video stream.")
def audio_only(out: Path) -> None:
    ffmpeg("-f lavfi -i sine=duration=2 -c:a aac", out)
    require([s["codec_type"] for s in streams(out)] == ["audio"], "only audio")


@damaged_case("text.mp4", "Plain text under a video file name.")
def text(out: Path) -> None:
    out.write_text("This is not a video.\n" * 100)


@damaged_case("playlist.mp4", "An HLS playlist under a video file name.")
def playlist(out: Path) -> None:
    segment = f"#EXTINF:4,\n{video('ts_h264')}\n"
    out.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n{segment}#EXT-X-ENDLIST\n")


@damaged_case("concat_script.mp4", "A concat script under a video file name.")
def concat_script(out: Path) -> None:
    # The name of a case in the same folder, which ffmpeg would follow.
    out.write_text(f"ffconcat version 1.0\nfile {video('zeroed_mp4').name}\n")


@damaged_case("all_zeroed.mp4", "An MP4 whose tables are whole but whose media never arrived.")
def all_zeroed(out: Path) -> None:
    data = video("h264_plain").read_bytes()
    media = find_box(data, "mdat")
    out.write_bytes(data[: media.start + 8].ljust(media.stop, b"\0") + data[media.stop :])
