"""What predicts speed on a GPU: engines busy at once, sessions made, pictures decoded, waits."""

import shutil

import numpy as np
import pytest

from pydecode import Clip, FrameFormat, VideoReader, gpu, read_clips
from pydecode._devices.cuda import probe
from pydecode._read.ahead import _under_way
from tests.corpus import encode, video, x264
from tests.gpu.suite.helpers import (
    allowing_fallback,
    assert_frames,
    counting,
    expected,
    open_gpu,
    open_without_nvdec,
)

pytestmark = pytest.mark.slow

CREATE, RESIZE = "cuvidCreateDecoder", "cuvidReconfigureDecoder"
DECODE, WAIT, MAP = "cuvidDecodePicture", "cuStreamSynchronize", "cuvidMapVideoFrame64"
SMALL = FrameFormat(size=16)


@pytest.fixture(scope="module")
def many_gops(tmp_path_factory):
    path = tmp_path_factory.mktemp("gops") / "many.mp4"
    encode(path, x264("keyint=10"), (64, 48), 200)
    return path


@pytest.fixture(scope="module")
def twenty_sizes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sizes")
    for n in range(20):
        size = (64 + 16 * n, 48 + 6 * (n * 7 % 20)) if n < 19 else (704, 48)
        encode(folder / f"{n:02}.mp4", x264("keyint=3", f"ref={1 + n % 12}"), size, 9)
    return sorted(folder.iterdir())


def expect_at_once(driver, count):
    driver["meeting"], driver["peak parallel decoders"] = count, 0


def on_libavcodec(clips):
    return [open_without_nvdec(c.source, format=c.format)[c.indices].asnumpy() for c in clips]


@pytest.mark.parametrize("device", [0, 1])
def test_one_batch_occupies_every_engine(device, driver, many_gops):
    engines, frames = probe().gpus[device].engines, list(range(8, 200, 10))
    expect_at_once(driver, engines)
    with counting(driver, CREATE) as calls:
        batch = open_gpu(many_gops, device, num_threads=1)[frames]
    assert engines == [7, 3][device]
    assert driver["peak parallel decoders"] == calls[CREATE] == engines
    assert_frames(batch, many_gops, frames)


def test_a_batch_that_goes_on_from_the_last_read_is_spread_too(driver, many_gops):
    reader = open_gpu(many_gops)
    reader[0], reader[1]
    expect_at_once(driver, 5)
    assert_frames(reader[2:50], many_gops, slice(2, 50))
    assert driver["peak parallel decoders"] == 5


@pytest.mark.parametrize("count", [2, 16])
def test_clips_share_the_engines_and_their_sessions(count, driver, many_gops, tmp_path):
    clips = [
        Clip(
            shutil.copy(many_gops, tmp_path / f"{n}.mp4"),
            range(n, 200, 25),
            FrameFormat(size=16, region=(n, 1, 30, 41), flip=n % 2),
        )
        for n in range(count)
    ]
    expect_at_once(driver, 7)
    with counting(driver, CREATE) as calls:
        batch = read_clips(clips, gpu(0), num_threads=1)
    assert driver["peak parallel decoders"] == calls[CREATE] == 7
    assert np.array_equal(batch, on_libavcodec(clips))


def test_clips_on_the_fallback_leave_the_engines_to_the_others(driver, twenty_sizes, tmp_path):
    slow = [shutil.copy(video("mpeg4_bframes"), tmp_path / f"{n}.mp4") for n in range(8)]
    clips = [Clip(path, [1, 2], SMALL) for path in [*slow, *twenty_sizes[:8]]]
    expect_at_once(driver, 7)
    with allowing_fallback():
        batch = read_clips(clips, gpu(0), num_threads=2)
    assert driver["peak parallel decoders"] == 7
    assert np.array_equal(batch, on_libavcodec(clips))


def test_a_datasets_batch_occupies_every_engine(driver, twenty_sizes, torch, monkeypatch):
    from pydecode._devices.cuda import batch
    from pydecode.data import ClipDataset, RandomResizedCrop, make_clip_sampler

    # A torch without CUDA cannot hold the frames, so they come to it by way of the host.
    find_target = batch.find_target
    monkeypatch.setattr(
        "pydecode._devices.cuda.device.find_target",
        lambda *arguments: find_target(*arguments[:3], "native", None),
    )
    monkeypatch.setattr(batch, "hand_over", lambda frames, _: torch.from_numpy(frames.asnumpy()))
    dataset = ClipDataset(
        [(path, {}) for path in twenty_sizes[:16]],
        make_clip_sampler("random", 0.1),
        decode_audio=False,
        num_frames=2,
        seed=0,
        ctx="cuda:0",
        format=RandomResizedCrop(SMALL),
    )
    expect_at_once(driver, 7)
    samples = dataset.__getitems__(range(16))
    assert driver["peak parallel decoders"] == 7
    assert all(torch.equal(each["video"], dataset[n]["video"]) for n, each in enumerate(samples))


@pytest.mark.parametrize("together", [True, False])
def test_a_warm_run_over_twenty_sizes_creates_no_session(together, driver, twenty_sizes):
    clips = [Clip(path, [1, 4, 8], SMALL) for path in twenty_sizes]

    def run():
        if together:
            return read_clips(clips, gpu(0)).asnumpy()
        return [open_gpu(clip.source, format=SMALL)[clip.indices].asnumpy() for clip in clips]

    run()
    clips.reverse()
    with counting(driver, CREATE, RESIZE) as calls:
        frames = run()
    assert calls[CREATE] == 0 < calls[RESIZE]
    assert driver["live decoders"] == (7 if together else 3)
    assert np.array_equal(frames, on_libavcodec(clips))


def test_a_read_does_not_wait_for_sessions_that_it_does_not_use(driver, twenty_sizes):
    with counting(driver, "decoders waited for") as calls:
        read_clips([Clip(path, [1], SMALL) for path in twenty_sizes[:2]], gpu(0))
    assert calls["decoders waited for"] <= 2
    assert driver["live decoders"] == 7


@pytest.mark.parametrize("size", [30, 1])
def test_a_sequential_read_goes_from_engine_to_engine(size, driver, many_gops):
    reader = open_gpu(many_gops)
    read = [reader[start : start + size].asnumpy() for start in range(0, 90, size)]
    for step in (step for ahead in list(_under_way) for step in ahead.steps):
        step.task.done.wait()
    expect_at_once(driver, 3)
    read += [reader[start : start + size].asnumpy() for start in range(90, 200, size)]
    assert driver["peak parallel decoders"] >= 3
    assert np.array_equal(np.concatenate(read), expected(many_gops))
    assert reader.stats.packets == 200


def test_a_run_waits_once_for_eight_frames(driver):
    reader = open_gpu("h264_plain")
    open_gpu("h264_plain")[0]
    with counting(driver, MAP, WAIT) as calls:
        frames = reader[:24]
    assert calls == {MAP: 24, WAIT: 3}
    assert_frames(frames, "h264_plain", slice(24))


def test_a_session_that_cannot_be_resized_is_replaced(driver, twenty_sizes):
    open_gpu(twenty_sizes[19])[1], open_gpu(twenty_sizes[17])[1]
    driver.fail(RESIZE, 801)
    with counting(driver, CREATE, "injected failures", "live decoders") as growth:
        assert_frames(open_gpu(twenty_sizes[0])[1], twenty_sizes[0], 1)
    assert list(growth.values()) == [1, 1, 0]


def test_only_a_wanted_picture_is_waited_for(driver):
    name, frames = "h264_bpyramid", [19, 42, 67, 95]
    on_cpu, reader = VideoReader(video(name), num_threads=1), open_gpu(name)
    on_cpu[frames], open_gpu(name)[frames]
    with counting(driver, DECODE, MAP, WAIT) as calls:
        reader[frames]
    assert calls == {DECODE: on_cpu.stats.packets, MAP: len(frames), WAIT: len(frames)}
