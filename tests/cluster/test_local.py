import subprocess
import sys

from tests.corpus import video
from tests.gpu import standin

PROGRAM = """
import functools, sys, warnings
import ray
from pydecode.ray import read_videos

# Ray 2.64 takes only named options, and earlier versions warn of any other.
warnings.filterwarnings("error", ".*removed in Ray")
ray.init = functools.partial(ray.init, _node_ip_address="127.0.0.1", include_dashboard=False)
assert not ray.is_initialized()
options = {"num_cpus": 1, "memory": 2**20}
rows = read_videos(sys.argv[1], count=3, ray_remote_args=options).take_all()
print("frames", sorted(int(row["frame_index"]) for row in rows))
ray.shutdown()
"""


def test_ray_starts_by_itself():
    command = [sys.executable, "-c", PROGRAM, video("h264_bpyramid")]
    assert "frames [0, 49, 99]" in subprocess.check_output(command, text=True)


ON_A_GPU = """
import sys, warnings
import ray
from pydecode.ray import read_videos

warnings.filterwarnings("error", ".*removed in Ray")
ray.init(num_cpus=2, num_gpus=1, _node_ip_address="127.0.0.1", include_dashboard=False)
options = {"packets_per_task": 1, "ray_remote_args": {"num_gpus": 1}}
frames = read_videos(sys.argv[1], every=0.4, ctx="cuda", **options)


def describe(row):
    from tests.corpus import read_counter

    return {"shown": read_counter(row["frame"])}


print("frames", sorted(row["shown"] for row in frames.map(describe).take_all()))
ray.shutdown()
"""


def test_a_gpus_pieces_share_one_process(tmp_path):
    starts = tmp_path / "starts"
    variables = standin.environment() | {"STANDIN_STARTS": str(starts)}
    command = [sys.executable, "-c", ON_A_GPU, video("h264_bpyramid")]
    output = subprocess.check_output(command, text=True, env=variables)
    assert f"frames {list(range(0, 100, 10))}" in output
    assert len(starts.read_text().split()) == 1
