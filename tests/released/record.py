"""Store indexes and pickles with this release: python -m tests.released.record VERSION"""

import io
import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from torch.utils.data import SequentialSampler

import pydecode
from pydecode import (
    AudioReader,
    AVReader,
    ByteRange,
    Clip,
    FrameFormat,
    VideoLoader,
    VideoReader,
    data,
    torchcodec,
)
from pydecode.ray.tasks import Job
from pydecode.sampling import Sampling
from tests.corpus import AV1, MPEG2, VP9, encode, x264, x265
from tests.gpu import standin

SOUND = "-f lavfi -i sine=f=440:r=16000:d=1.2 -c:a aac -b:a 16k"
VIDEOS = {
    "h264.mp4": f"{SOUND} {x264('keyint=12', 'crf=35')}",
    "h264.ts": x264("keyint=12", "open-gop=1", "crf=35"),
    "hevc.mkv": x265("keyint=12", "crf=35"),
    "vp9.webm": f"{VP9} -g 12 -b:v 30k",
    "av1.mp4": f"{AV1} -g 12 -crf 50",
    "mpeg2.mpg": f"{MPEG2} -q:v 20",
    "mpeg4.avi": "-c:v mpeg4 -g 12 -bf 2 -q:v 20",
    "wmv2.wmv": "-c:v wmv2 -g 12 -q:v 20",
}
FORMAT = FrameFormat(short_side=48, crop=40, dtype="float32", layout="CHW", mean=0.5, std=0.25)
TREATED = FrameFormat(region=(8, 8, 48, 64), flip=True, deinterlace=True, square_pixels=True)
SAMPLERS = {
    "random": (0.4,),
    "uniform": (0.4,),
    "constant_clips_per_video": (0.4, 2),
    "random_multi": (0.4, 2),
}


def at_frame_7(reader):
    reader.seek_accurate(7)
    return reader


def error_of(action):
    try:
        action()
    except Exception as error:
        return error
    raise AssertionError("it did not fail")


def things():
    content, reader = Path("h264.mp4").read_bytes(), VideoReader("h264.mp4")
    videos = [("h264.mp4", {"label": 3}), ("hevc.mkv", {"label": 5})]
    options = {"num_frames": 2, "seed": 1, "decode_audio": False}
    uniform = data.make_clip_sampler("uniform", 0.4)
    loader = VideoLoader(["h264.mp4"], pydecode.cpu(), (2, 64, 96, 3), 1, 2, 0)
    loader.next()
    padded = AudioReader("h264.mp4", sample_rate=8000, mono=False)
    padded.add_padding()
    quick = VideoReader("h264.mp4", scan="quick", index=False)
    with zipfile.ZipFile("archive.zip") as archive:
        member = archive.getinfo("h264.mp4")
    # A stored member follows a header of 30 bytes and its name.
    part = ByteRange("archive.zip", member.header_offset + 30 + len("h264.mp4"), member.file_size)
    crop = data.RandomResizedCrop(FrameFormat(size=(64, 96)), (1, 1), (1.5, 1.5), flip=0)
    return {
        "reader_of_quick": at_frame_7(quick),
        "reader_of_range": at_frame_7(VideoReader(part)),
        "reader_with_treatments": VideoReader("h264.ts", format=TREATED),
        "quick_index": quick.frame_index,
        "byte_range": part,
        "clip": Clip("h264.mp4", range(3, 6), FORMAT),
        "video_decoder": torchcodec.VideoDecoder(
            "hevc.mkv", dimension_order="NHWC", transforms=[torchcodec.Resize((40, 48))]
        ),
        "quick_video_decoder": torchcodec.VideoDecoder(
            content, dimension_order="NHWC", seek_mode="approximate"
        ),
        "audio_decoder": torchcodec.AudioDecoder("h264.mp4", sample_rate=8000),
        "frame_batch": torchcodec.VideoDecoder("h264.mp4").get_frames_at([4]),
        "cropping_dataset": data.ClipDataset(videos, uniform, format=crop, **options),
        "views": data.SpatialViews(FORMAT),
        "reader_of_path": at_frame_7(VideoReader("h264.mp4", num_threads=2)),
        "reader_of_bytes": at_frame_7(VideoReader(content, on_error="black", fault_tol=3)),
        "reader_of_file": at_frame_7(VideoReader(io.BytesIO(content), lazy=True)),
        "reader_of_url": at_frame_7(VideoReader("zip://h264.mp4::archive.zip")),
        "reader_with_format": VideoReader("hevc.mkv", format=FORMAT, output="torch"),
        "reader_with_size": VideoReader("wmv2.wmv", width=48, height=40),
        "audio_reader": padded,
        "av_reader": AVReader("h264.mp4", sample_rate=8000),
        "loader": loader,
        "format": FORMAT,
        "index": reader.frame_index,
        "frames": reader.sample(count=1),
        "metadata": reader.metadata,
        "stats": reader.stats,
        "context": pydecode.gpu(1),
        "array": pydecode.ndarray.array(np.arange(3)),
        "gpu_array": pydecode.ndarray.array(np.arange(3), pydecode.gpu(0)),
        "ray_job": Job(Sampling(count=2), "raise", 100, 2**20, {"ctx": pydecode.cpu()}),
        "errors": [
            error_of(lambda: VideoReader("absent.mp4")),
            error_of(lambda: VideoReader(b"no video")),
            error_of(lambda: reader.get_frames_played_at([99])),
        ],
        "paths": data.LabeledVideoPaths.from_path("list.csv"),
        "encoded_video": data.EncodedVideo.from_path("h264.mp4", num_frames=2),
        "iterable_dataset": data.LabeledVideoDataset(videos, uniform, SequentialSampler, **options),
        "encoded_dataset": data.EncodedVideoDataset(videos, uniform, SequentialSampler, **options),
        "clip_dataset": data.ClipDataset(videos, uniform, **options),
        **{f"sampler_{kind}": data.make_clip_sampler(kind, *a) for kind, a in SAMPLERS.items()},
    }


def main(version):
    folder = Path(__file__).with_name(version)
    (folder / "pickles").mkdir(parents=True)
    os.chdir(folder)
    for name, options in VIDEOS.items():
        encode(Path(name), options, (96, 64), 30)
        VideoReader(name, index=False).frame_index.save(f"{name}.pdx")
    with zipfile.ZipFile("archive.zip", "w") as archive:
        archive.write("h264.mp4")
    Path("list.csv").write_text("h264.mp4,walk\nhevc.mkv,run\n")
    # A reader remembers its file's real path, which would tie the pickles to one checkout.
    with (
        mock.patch("os.path.realpath", lambda path, **_: path),
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, PYDECODE_CACHE_DIR=cache),
    ):
        for name, thing in things().items():
            Path("pickles", f"{name}.pickle").write_bytes(pickle.dumps(thing))


if __name__ == "__main__":
    if pydecode.gpu(0).exist:
        main(sys.argv[1])
    else:
        sys.exit(subprocess.call(sys.orig_argv, env=standin.environment(False)))
