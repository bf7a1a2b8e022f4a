"""Sound inputs for the fuzzer to spoil."""

from contextlib import suppress

from pydecode import VideoReader
from pydecode._ext.demux import Demuxer
from pydecode._ext.halt import Halt
from pydecode._ext.storage import MemoryStorage
from tests.corpus import MissingEncoderError, video
from tests.corpus.inspection import payloads

NAMES = [
    *("h264_open_gop", "ts_h264", "paff_raw", "paff_fields", "h264_order_type_1", "avi_to_mp4"),
    *("h264_parameter_change", "hevc_open_gop", "hevc_temporal_layers", "raw_hevc", "vp8_altref"),
    *("vp9_altref", "av1_hidden_frames", "av1_libaom", "mpeg2_open_gop", "avi_xvid_open_gop"),
    *("mpeg4_bframes", "mjpeg", "ffv1", "mp4_edit_list", "flv_h264", "mov_palette", "rotate_90"),
    *("one_length_h264", "one_length_hevc", "cat_recordings", "cat_theora"),
]


def describe(name):
    data = video(name).read_bytes()
    demuxer = Demuxer(MemoryStorage(data), Halt())
    demuxer.select_video(None, 2**27)
    header = demuxer.describe()
    return {
        "file": data,
        "codec": header["codec"]["name"],
        "extradata": header["extradata"],
        "packets": payloads(video(name))[:30],
        "index": VideoReader(data, index=False).frame_index._inner.to_bytes(),
    }


def collect_seeds():
    seeds = []
    for name in NAMES:
        with suppress(MissingEncoderError):
            seeds.append(describe(name))
    return seeds
