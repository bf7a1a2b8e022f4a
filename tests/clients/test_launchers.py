"""The datasets under DDP, Accelerate, transformers' Trainer and Lightning, on two gloo ranks."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest

from tests.corpus import encode, x264
from tests.helpers import ROOT
from tests.loopback import loopback_only

QUIET = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "WANDB_MODE": "disabled",
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": str(ROOT),
}


def launch(launcher, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {
        "torchrun": f"torch.distributed.run --nproc_per_node 2 --master_addr 127.0.0.1"
        f" --master_port {port}",
        # Without an MPI program, this is its only way to start several ranks.
        "accelerate": "accelerate.commands.launch --multi_gpu --num_processes 2"
        f" --main_process_ip 127.0.0.1 --main_process_port {port}",
    }
    command = [*loopback_only(), sys.executable, "-m", *options[launcher].split(), *arguments]
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | QUIET, stdout=subprocess.PIPE, text=True
    ) as job:
        try:
            output = job.communicate(timeout=540)[0]
        finally:
            job.terminate()  # The launcher then ends its ranks.
    assert job.returncode == 0
    return output


@pytest.fixture
def run(tmp_path):
    """Gives each case's results, as a pair for the two ranks."""

    def run(framework):
        encode(tmp_path / "a.mp4", x264("keyint=10"), size=(80, 64), count=50)
        launch("torchrun", "-m", "tests.clients.launched", framework, tmp_path)
        first, second = (json.loads((tmp_path / f"{n}.json").read_text()) for n in range(2))
        return {case: (first[case], second[case]) for case in first}

    return run


def samples_by_epoch(ranks):
    return [
        sorted(tuple(sample) for batches in epoch for batch in batches for sample in batch)
        for epoch in zip(*ranks, strict=True)
    ]


def check(cases):
    for case, ranks in cases.items():
        if case.startswith("resumed"):
            for expected, found in ranks:
                assert expected, case
                assert found == expected, case
            continue
        first, second = samples_by_epoch(ranks)
        if case == "uneven":
            assert first == second == [(n, frame) for n in range(9) for frame in (0, 25) if n != 2]
            continue
        for epoch in (first, second):
            assert [index for index, _ in epoch] == list(range(12)), case
        assert first != second, case


def test_plain_ddp(run):
    check(run("plain"))


def test_accelerate(run):
    cases = run("accelerate")
    assert cases.pop("lengths") == ([3, 3], [3, 3])
    check(cases)
    # A seed gives the same pixels, however they reach a rank.
    ways = "dispatched", "sharded in workers", "not prepared"
    assert len({str(samples_by_epoch(cases[way])) for way in ways}) == 1


def test_transformers_trainer(run):
    check(run("trainer"))


def test_lightning(run):
    cases = run("lightning")
    # A sanity check and two epochs, though broken videos left training short of its length.
    assert cases.pop("validated") == ([2, 3] * 3,) * 2
    check(cases)


@pytest.mark.parametrize("launcher", ["torchrun", "accelerate"])
def test_the_recipe_learns_and_resumes(launcher, tmp_path):
    outputs = [launch(launcher, "examples/train.py", tmp_path / "saved.pt") for _ in range(2)]
    whole, resumed = (re.findall(r"step \d+: .*", output) for output in outputs)
    # The checkpoint is of step 25, in the seventh epoch.
    assert (len(whole), resumed) == (40, whole[25:])
    accuracies = re.findall(r"accuracy on new videos: ([\d.]+)", "".join(outputs))
    assert len(accuracies) == 4
    assert len(set(accuracies)) == 1
    assert float(accuracies[0]) > 0.75
