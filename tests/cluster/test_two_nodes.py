import os
import shutil
import signal
import time
from collections import defaultdict

import numpy as np
import pytest
import ray
from ray.cluster_utils import Cluster

from pydecode import FrameFormat, PydecodeError, VideoReader
from pydecode.ray import read_videos
from tests.corpus import GOP, SIZE, encode, read_counter, video, x264

FRAMES = 960
FRAME_BYTES = SIZE[0] * SIZE[1] * 3
BLOCK_BYTES = 2**20
NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 400 * 2**20}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    if "PYDECODE_TEST_RAY" not in os.environ:
        pytest.fail("run `make test-ray`, which keeps Ray on loopback")
    nodes = Cluster(initialize_head=True, head_node_args={**NODE, "include_dashboard": False})
    try:
        nodes.add_node(**NODE)
        nodes.wait_for_nodes()
        ray.init(address=nodes.address, _node_ip_address="127.0.0.1")
        ray.data.DataContext.get_current().target_max_block_size = BLOCK_BYTES
        yield nodes
    finally:
        ray.shutdown()
        nodes.shutdown()


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    path = tmp_path_factory.mktemp("videos") / "long.mp4"
    encode(path, x264(), count=FRAMES)
    return path


def describe(batch):
    """Ray runs this inside the task that decodes, and so it can say which that is."""
    context, rows = ray.get_runtime_context(), len(batch["frame"])
    assert "decode_pieces" in context.get_task_name()
    return {
        "frame_index": batch["frame_index"],
        "shown": [read_counter(frame) for frame in batch["frame"]],
        "task": [context.get_task_id()] * rows,
        "node": [context.get_node_id()] * rows,
    }


def assert_each_frame_once(rows):
    found = sorted((row["frame_index"], row["shown"]) for row in rows)
    assert found == [(number, number) for number in range(FRAMES)]


def test_rows_are_the_readers_sample(tmp_path, monkeypatch):
    (tmp_path / "folder").mkdir()
    names = ["h264_open_gop", "ts_hevc", "odd_size_420"]
    paths = [f"folder/{video(name).name}" for name in names]
    monkeypatch.chdir(tmp_path)
    for name, path in zip(names, paths, strict=True):
        shutil.copy(video(name), path)
    small = FrameFormat(short_side=48, dtype="float32", layout="CHW")
    sampling = {"fps": 4, "start": 0.5, "end": 3.5, "tolerance": 0.1}
    rows = read_videos("folder", format=small, packets_per_task=10, **sampling).take_all()
    assert {row["path"] for row in rows} == set(paths)
    assert set(rows[0]) == {"frame", "path", "frame_index", "time"}
    for path in paths:
        own = sorted((row for row in rows if row["path"] == path), key=lambda row: row["time"])
        expected = VideoReader(path, format=small).sample(**sampling)
        assert [row["frame_index"] for row in own] == expected.indices.tolist()
        assert [row["time"] for row in own] == expected.times.tolist()
        assert np.array_equal([row["frame"] for row in own], expected.data)


def test_one_video_is_split_at_keyframes_over_both_nodes(long_video, tmp_path):
    def meet(batch):
        """Holds each node until the other has work too, however slowly that one starts."""
        (tmp_path / ray.get_runtime_context().get_node_id()).touch()
        deadline = time.monotonic() + 120
        while len(os.listdir(tmp_path)) < 2:
            assert time.monotonic() < deadline, "the other node got no piece"
            time.sleep(0.05)
        return describe(batch)

    rows = read_videos(long_video, packets_per_task=4 * GOP).map_batches(meet).take_all()
    assert_each_frame_once(rows)
    tasks = defaultdict(list)
    for row in rows:
        tasks[row["task"]].append(row["frame_index"])
    assert sorted(map(min, tasks.values())) == list(range(0, FRAMES, 4 * GOP))
    assert len({row["node"] for row in rows}) == 2


def test_a_frame_index_may_be_passed(long_video):
    assert read_videos(long_video, count=2, index=VideoReader(long_video).frame_index).count() == 2


def test_blocks_are_bounded(long_video):
    batches = read_videos(long_video).iter_batches(batch_size=None)
    sizes = [batch["frame"].nbytes for batch in batches]
    assert sum(sizes) == FRAMES * FRAME_BYTES
    assert max(sizes) <= 1.25 * BLOCK_BYTES


def test_order_is_kept_on_request(long_video, monkeypatch):
    options = ray.data.DataContext.get_current().execution_options
    monkeypatch.setattr(options, "preserve_order", True)
    paths = [str(long_video), str(video("h264_bpyramid"))]
    rows = read_videos(paths, every=1, packets_per_task=200).take_all()
    expected = [(paths[0], time) for time in range(39)] + [(paths[1], time) for time in range(4)]
    assert [(row["path"], row["time"]) for row in rows] == expected


def test_the_driver_opens_no_video(long_video, monkeypatch):
    opened, real_open = [], os.open
    monkeypatch.setattr(os, "open", lambda p, *a, **k: opened.append(p) or real_open(p, *a, **k))
    assert read_videos([long_video] * 3, count=2).count() == 6
    assert str(long_video) not in opened
    VideoReader(long_video)
    assert str(long_video) in opened


def test_a_worker_killed_in_mid_piece_loses_and_doubles_nothing(long_video, tmp_path):
    killed = tmp_path / "killed"

    def die_once(batch):
        # By now this task has handed over many blocks.
        if 400 in batch["frame_index"] and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return describe(batch)

    frames = read_videos(long_video, packets_per_task=FRAMES // 2)
    assert_each_frame_once(frames.map_batches(die_once).take_all())
    assert killed.exists()


def test_broken_files(long_video, capfd):
    paths = [video("text"), video("h264_key_zeroed"), long_video.with_name("absent.mp4")]
    rows = read_videos(paths, on_error="skip").take_all()
    assert sorted(row["frame_index"] for row in rows) == [*range(GOP), *range(2 * GOP, 100)]
    assert read_videos(paths[0], on_error="skip").count() == 0
    printed, deadline = "", time.monotonic() + 60
    while "absent.mp4: No such file" not in printed:
        assert time.monotonic() < deadline, "the warning did not reach the driver"
        time.sleep(0.1)
        printed += "".join(capfd.readouterr())
    with pytest.raises(PydecodeError, match=r"Error reading .*text\.mp4"):
        read_videos(paths[0]).count()


def test_a_gpu_that_the_cluster_lacks_is_refused(long_video):
    if ray.cluster_resources().get("GPU"):
        pytest.skip("this machine has a GPU")
    with pytest.raises(PydecodeError, match="Ray has no GPU"):
        read_videos(long_video, ctx="cuda")
