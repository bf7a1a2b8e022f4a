import subprocess
import sys

from tests.corpus import video

PROGRAM = """
import functools, sys
import ray
from pydecode.ray import read_videos

ray.init = functools.partial(ray.init, _node_ip_address="127.0.0.1", include_dashboard=False)
assert not ray.is_initialized()
rows = read_videos(sys.argv[1], count=3).take_all()
print("frames", sorted(int(row["frame_index"]) for row in rows))
ray.shutdown()
"""


def test_ray_starts_by_itself():
    command = [sys.executable, "-c", PROGRAM, video("h264_bpyramid")]
    assert "frames [0, 49, 99]" in subprocess.check_output(command, text=True)
