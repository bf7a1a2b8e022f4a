import re
import tarfile
from pathlib import Path

import numpy as np

from tests.remote.test_filesystems import endpoint, s3  # noqa: F401

MANUAL = Path(__file__).resolve().parents[2] / "docs/remote.md"


def test_the_examples_run(server, s3, endpoint, long_video, local, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    Path("talk.mp4").symlink_to(long_video)
    with tarfile.open("shard.tar", "w") as shard:
        shard.add(long_video, "0001.mp4")
    server.put(long_video, "talk.mp4")
    s3.pipe("videos/talk.mp4", long_video.read_bytes())
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert examples
    names = {}
    for code in examples:
        code = code.replace("https://s3.example.com", endpoint)
        code = code.replace("https://example.com", server.root)
        assert set(re.findall(r"https?://([^:/]+)", code)) <= {"127.0.0.1"}
        assert "s3://" not in code or endpoint in code
        exec(code, names)
        assert np.array_equal(names.pop("frames"), local[[10, 5000]])
