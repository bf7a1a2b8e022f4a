import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_two_gloo_ranks_share_the_videos_and_keep_in_step(entries, tmp_path):
    entries("vvvxvvv")
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.data.rank", str(rank), str(tmp_path)],
            cwd=ROOT,
            env=os.environ | loopback,
            stdout=subprocess.PIPE,
        )
        for rank in range(2)
    ]
    try:
        outputs = [process.communicate(timeout=280)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    first, second = map(json.loads, outputs)

    sound = [0, 1, 2, 4, 5, 6]
    for case in ("made early", "default", "distributed sampler"):
        assert sorted(first[case] + second[case]) == sound, case
    assert sorted(first["whole"]) == sorted(second["whole"]) == sound
    for case, total in (("random", 4), ("uniform", 6), ("nine", 9)):
        assert first[case] == second[case], case
        assert sum(first[case]["sizes"]) == total
