"""Run the hardware checks, the GPU benchmark, or both, in under ten minutes."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from . import checks, pipeline, speed
from .kit import Failed, Kit, Skipped, Steps, without_kept_frames
from .results import FAILED, PASSED, RUNNING, SKIPPED, Results

# Each step runs in a process of its own, so that a hang or a crash costs only that step. Its limit
# is in seconds. Those of each group add up to 420.
CHECKS: dict[str, tuple[Callable[[Kit], Steps], int]] = {
    "H0": (checks.h0, 30),
    "self-check": (pipeline.self_check, 30),
    "fallback": (pipeline.fallback, 15),
    "H1": (checks.h1, 15),
    "H2": (checks.h2, 30),
    "H3": (checks.h3, 15),
    "H4": (checks.h4, 20),
    "H5": (checks.h5, 20),
    "H6": (checks.h6, 30),
    "H7": (checks.h7, 25),
    "H8": (checks.h8, 30),
    "H9": (checks.h9, 45),
    "H10": (checks.h10, 35),
    "H11": (checks.h11, 20),
    "H12": (checks.h12, 15),
    "loops": (pipeline.loops, 15),
    "memory": (pipeline.memory, 30),
}
BENCH: dict[str, tuple[Callable[[Kit], Steps], int]] = {
    "cameras": (speed.cameras, 55),
    "sparse": (speed.sparse, 60),
    "training": (speed.training, 55),
    "consecutive": (speed.consecutive, 45),
    "formats": (speed.formats, 40),
    "dataset": (speed.dataset, 60),
    "busy": (speed.busy, 45),
    "threads": (speed.threads, 60),
}
STEPS = CHECKS | BENCH
GROUPS = {"checks": CHECKS, "bench": BENCH, "all": STEPS}
# For a whole command, and for torch's first import, which may have to come from a cold disk.
SECONDS, IMPORT_SECONDS = 540, 100


def work(name: str, kit: Kit, results: Results) -> None:
    try:
        results.note(name, {"gpu": kit.gpu.context.name})
        for findings in STEPS[name][0](kit):
            results.note(name, findings)
        results.end(name, PASSED)
    except Skipped as reason:
        results.end(name, SKIPPED, str(reason))
    except Failed as reason:
        results.end(name, FAILED, str(reason))


def run_apart(name: str, results: Results, limit: float) -> None:
    results.begin(name, STEPS[name][0].__doc__ or "")
    if limit < 1:
        return results.end(name, FAILED, "no time was left for it")
    command = [sys.executable, "-u", "-X", "faulthandler", "-m", str(__package__), *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        (details := Path(scratch, "details")).mkdir()
        command += ["--worker", name, "--scratch", scratch]
        with (details / "output.txt").open("wb") as log:
            try:
                done = subprocess.run(command, stdout=log, stderr=log, timeout=limit, check=False)
                reason = f"exit code {done.returncode}" if done.returncode else ""
            except subprocess.TimeoutExpired:
                reason = f"no end in {limit:.0f} s"
        if reason or results.load()[name]["result"] == RUNNING:
            lines = (details / "output.txt").read_text(errors="replace").splitlines()
            results.end(name, FAILED, "; ".join([reason or "it ended early", *lines[-1:]]))
        results.archive(name, details)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", nargs="?", choices=GROUPS, default="all")
    parser.add_argument("--only", nargs="+", choices=STEPS, metavar="STEP")
    parser.add_argument("--gpu", type=int, default=0)
    parser.add_argument("--videos", type=Path, default=Path(__file__).parent.parent / "videos")
    parser.add_argument("--output", type=Path, default=Path("results"), help="a folder")
    parser.add_argument("--readers", type=int, default=1000, help="for the memory step")
    parser.add_argument("--rounds", type=int, default=20, help="batches in each timing")
    parser.add_argument("--patience", type=float, default=1, help="multiplies each time limit")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    results = Results(options.output)
    if options.worker:
        os.environ["PYDECODE_CACHE_DIR"] = str(options.scratch / "cache")
        kit = Kit(options.videos, options.gpu, options.scratch, options.readers, options.rounds)
        if options.worker == "loops":
            work(options.worker, kit, results)
        else:
            with without_kept_frames():
                work(options.worker, kit, results)
        return 0
    deadline = time.monotonic() + SECONDS * options.patience
    if not options.only:
        with suppress(subprocess.TimeoutExpired):
            command = sys.executable, "-c", "import torch"
            subprocess.run(command, capture_output=True, timeout=IMPORT_SECONDS, check=False)
    names = options.only or list(GROUPS[options.group])
    for name in names:
        print(f"Running {name}", flush=True)
        limit = min(STEPS[name][1] * options.patience, deadline - time.monotonic())
        run_apart(name, results, limit)
    print(results.summarise(names))
    return any(results.load()[name]["result"] == FAILED for name in names)


if __name__ == "__main__":
    sys.exit(main())
