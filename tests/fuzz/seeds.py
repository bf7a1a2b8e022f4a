"""Sound inputs for the fuzzer to spoil."""

from contextlib import suppress
from functools import cache, partial

from pydecode import VideoReader
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.header import describe_stream
from pydecode._ext.demuxing.storage import MemoryStorage
from pydecode._ext.halt import Halt
from tests import pictures
from tests.corpus import MPEG2, MissingEncoderError, encode, quote, video, x264
from tests.corpus.inspection import payloads, probe
from tests.corpus.mp4 import find_box
from tests.sound import sweeps, write_audio

NAMES = [
    *("h264_open_gop", "ts_h264", "paff_raw", "paff_fields", "h264_order_type_1", "avi_to_mp4"),
    *("h264_parameter_change", "hevc_open_gop", "hevc_temporal_layers", "raw_hevc", "vp8_altref"),
    *("vp9_altref", "av1_hidden_frames", "av1_libaom", "mpeg2_open_gop", "avi_xvid_open_gop"),
    *("mpeg4_bframes", "mjpeg", "ffv1", "mp4_edit_list", "flv_h264", "mov_palette", "rotate_90"),
    *("one_length_h264", "one_length_hevc", "cat_recordings", "cat_theora"),
]
QUICK = [
    *("h264_bpyramid", "h264_open_gop", "h264_parameter_change", "hevc_open_gop", "paff_fields"),
    *("hevc_temporal_layers", "av1_hidden_frames", "mp4_edit_list", "mp4_wrong_stss", "rotate_90"),
]
STREAMS = [
    *("ts_h264", "ts_hevc", "ts_mpeg2", "flv_h264", "mp4_fragmented", "browser_vp8"),
    *("raw_h264", "raw_hevc", "raw_av1", "raw_mjpeg", "paff_ts", "camera_refresh"),
]
VECTORS = [
    *("h264_bpyramid", "h264_mbaff", "paff_fields", "rotate_90", "ts_resolution_change"),
    *("mpeg1", "mpeg2_open_gop", "mpeg4_bframes", "avi_xvid_packed", "avi_mpeg4_interlaced"),
]
# A track's options and rate. Those with an input of their own also have pictures.
TRACKS = {
    "aac.mp4": ("-c:a aac -aac_coder fast", 16000),
    "aac.ts": ("-c:a aac -aac_coder fast", 16000),
    "alac.m4a": ("-c:a alac", 8000),
    "adpcm.mov": ("-c:a adpcm_ima_qt", 8000),
    "opus.mp4": ("-c:a libopus -compression_level 0", 48000),
    "opus.webm": ("-c:a libopus -compression_level 0", 48000),
    "vorbis.ogg": ("-c:a libvorbis", 16000),
    "ac3.mkv": ("-c:a ac3 -b:a 64k", 32000),
    "a.mp3": ("-b:a 16k", 16000),
    "a.flac": ("", 8000),
    "a.wav": ("", 8000),
    "wma.asf": ("-c:a wmav2", 32000),
    "video.mp4": ("-i {} -c:v copy -c:a aac -aac_coder fast", 16000),
    "video.ts": ("-i {} -c:v copy -c:a mp2 -b:a 32k", 16000),
}
# A read that starts in the first ten seconds does not seek.
TRACK_SECONDS = 13


@cache
def describe(name):
    data = video(name).read_bytes()
    demuxer = Demuxer(MemoryStorage(data), Halt())
    demuxer.select_video(None)
    header = describe_stream(demuxer, demuxer.stream_index)
    return {
        "file": data,
        "codec": header["codec"]["name"],
        "extradata": header["extradata"],
        "packets": payloads(video(name))[:30],
        "index": VideoReader(data, index=False).frame_index._inner.to_bytes(),
    }


def locate(path):
    """A file, with the places of its tables and of the first bytes of its packets."""
    data, found = path.read_bytes(), probe(path, "-show_entries packet=pos:stream=codec_type")
    starts = [int(packet["pos"]) for packet in found["packets"] if "pos" in packet]
    is_mp4 = data[4:8] == b"ftyp"
    return {
        "file": data,
        "tables": find_box(data, "moov") if is_mp4 else slice(0, max(starts[0], 100)),
        "heads": [slice(start, min(start + 40, len(data))) for start in starts],
        "has_video": any(stream["codec_type"] == "video" for stream in found["streams"]),
    }


def track(name):
    options, rate = TRACKS[name]
    options = options.format(quote(video("h264_bpyramid")))
    return write_audio(pictures.new_path(name), sweeps(TRACK_SECONDS, rate), rate, options)


def anamorphic(name, options):
    encode(path := pictures.new_path(name), f"-vf setsar=32/27 {options}", count=4)
    return path


def treatable():
    """Each function makes a file that is HDR, interlaced or anamorphic."""
    hlg = partial(pictures.hdr_noise, pictures.HLG)
    return [
        lambda: pictures.hdr_noise(pictures.PQ)[0],
        lambda: pictures.rotated(hlg()[0]),
        lambda: hlg("yuv422p12le", "ffv1")[0],
        lambda: hlg("yuv420p", "ffv1", True, (33, 19))[0],
        lambda: pictures.woven_noise("tff", "yuv420p", (37, 27))[0],
        lambda: pictures.woven_noise("bff", "yuv444p16le", (5, 2))[0],
        lambda: pictures.woven_noise("bff", "yuv420p10le", tags=pictures.hdr_tags(pictures.PQ))[0],
        pictures.mixed_mpeg2,
        partial(pictures.telecined, "fake-interlaced=1"),
        partial(video, "paff_fields"),
        partial(anamorphic, "a.mp4", x264("tff=1")),
        partial(anamorphic, "a.ts", f"{MPEG2} -flags +ilme+ildct"),
        partial(anamorphic, "a.mov", "-c:v rawvideo -pix_fmt uyvy422 -field_order tt"),
    ]


def collect_seeds(target):
    makers = {
        "quick": [partial(video, name) for name in QUICK],
        "vectors": [partial(video, name) for name in VECTORS],
        "streams": [partial(video, name) for name in STREAMS],
        "audio": [partial(track, name) for name in TRACKS],
        "treatments": treatable(),
    }
    seeds = []
    for each in makers.get(target, NAMES):
        with suppress(MissingEncoderError):
            seeds.append(locate(each()) if target in makers else describe(each))
    return seeds
