"""MP4 files whose third GOP is not as the sample table says."""

import functools
from dataclasses import replace

from tests.corpus import GOP, encode, packets, video, x264
from tests.corpus.inspection import payloads
from tests.corpus.mp4 import sample_description
from tests.corpus.mp4_writer import Sample, length_prefixed, write_mp4

NAME = "h264_bpyramid"
PLANTED = range(2 * GOP, 3 * GOP)
ROW = PLANTED.start + 9
FILLER = length_prefixed([b"\x0c" + b"\xff" * 20 + b"\x80"])


def samples_of(path):
    listed = zip(payloads(path), packets(path), strict=True)
    return [Sample(d, round(float(p["pts_time"]) * 1000), 40, "K" in p["flags"]) for d, p in listed]


@functools.cache
def _originals():
    return samples_of(video(NAME))


def false_keyframe(samples, folder):
    samples[ROW].key = True


def unflagged_keyframe(samples, folder):
    samples[PLANTED.start].key = False


def zeroed_sample(samples, folder):
    samples[ROW].data = bytes(len(samples[ROW].data))


def cut_sample(samples, folder):
    samples[ROW].data = samples[ROW].data[: len(samples[ROW].data) // 2]


def new_parameters(samples, folder):
    """They come with the keyframe, and the next keyframe brings the old ones back."""
    for gop, params in (2, ("cabac=0", "ref=1")), (3, ()), (4, ()):
        encode(folder / "other.mp4", x264("repeat-headers=1", *params))
        rows = slice(gop * GOP, (gop + 1) * GOP)
        samples[rows] = samples_of(folder / "other.mp4")[rows]


def swapped_times(samples, folder):
    samples[ROW].pts, samples[ROW + 1].pts = samples[ROW + 1].pts, samples[ROW].pts


def no_picture(samples, folder):
    samples[ROW + 2].data = FILLER


def two_pictures(samples, folder):
    samples[ROW].data += samples.pop(ROW + 1).data
    samples[ROW].duration *= 2


def plant(fault, folder):
    samples = [replace(sample) for sample in _originals()]
    fault(samples, folder)
    write_mp4(folder / "planted.mp4", [sample_description(video(NAME))], samples)
    return folder / "planted.mp4"
