"""Run the hardware checks and the GPU benchmark, in under ten minutes."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from . import checks, speed
from .kit import Failed, Findings, Kit, Skipped, without_kept_frames

# Each step runs in a process of its own, so that a hang or a crash costs only that step.
# The seconds that they are allowed add up to 580.
STEPS = {
    "H0": (checks.h0, 30),
    "H1": (checks.h1, 15),
    "H2": (checks.h2, 30),
    "H3": (checks.h3, 15),
    "H4": (checks.h4, 20),
    "H5": (checks.h5, 20),
    "H6": (checks.h6, 30),
    "H7": (checks.h7, 25),
    "H8": (checks.h8, 30),
    "H9": (checks.h9, 40),
    "H10": (checks.h10, 30),
    "H11": (checks.h11, 20),
    "H12": (checks.h12, 15),
    "cameras": (speed.cameras, 50),
    "sparse": (speed.sparse, 55),
    "training": (speed.training, 50),
    "consecutive": (speed.consecutive, 35),
    "threads": (speed.threads, 35),
    "memory": (speed.memory, 35),
}


def run_here(name: str, kit: Kit) -> Findings:
    try:
        return {"result": "passed", "gpu": kit.gpu.context.name, "findings": STEPS[name][0](kit)}
    except Skipped as reason:
        return {"result": "skipped", "findings": {"reason": str(reason)}}
    except Failed as reason:
        return {"result": "FAILED", "findings": {"reason": str(reason), **reason.findings}}


def run_apart(name: str, arguments: list[str], limit: float) -> Findings:
    command = [sys.executable, "-m", str(__package__), *arguments, "--worker", name]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit, check=False)
    except subprocess.TimeoutExpired:
        return {"result": "FAILED", "findings": {"reason": f"no answer in {limit:g} s"}}
    outcome: Findings = {"result": "FAILED", "findings": {"exit code": done.returncode}}
    if done.returncode == 0:
        outcome = json.loads(done.stdout.splitlines()[-1])
    if outcome["result"] == "FAILED":
        outcome["findings"]["messages"] = done.stderr.splitlines()[-4:]
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STEPS, default=list(STEPS), metavar="STEP")
    parser.add_argument("--gpu", type=int, default=0)
    parser.add_argument("--videos", type=Path, default=Path(__file__).parent.parent / "videos")
    parser.add_argument("--output", type=Path, default=Path("results"), help="a folder")
    parser.add_argument("--readers", type=int, default=1000, help="for the memory step")
    parser.add_argument("--rounds", type=int, default=20, help="batches in each timing")
    parser.add_argument("--patience", type=float, default=1, help="multiplies each time limit")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    if options.worker:
        with tempfile.TemporaryDirectory() as scratch, without_kept_frames():
            os.environ["PYDECODE_CACHE_DIR"] = scratch
            folders = options.output, Path(scratch)
            kit = Kit(options.videos, options.gpu, *folders, options.readers, options.rounds)
            print(json.dumps(run_here(options.worker, kit)))
        return 0
    outcomes = {}
    for name in options.only:
        step, limit = STEPS[name]
        outcome = outcomes[name] = run_apart(name, sys.argv[1:], limit * options.patience)
        print(f"{name}: {outcome['result']}. {step.__doc__}")
        for key, value in outcome["findings"].items():
            for line in value if key in ("report", "messages") else [value]:
                if line == "right":
                    continue
                print(
                    f"    {key}: {round(line, 2) if isinstance(line, float) else line}", flush=True
                )
        (options.output / "results.json").write_text(json.dumps(outcomes, indent=2))
    print("Ran on:", *{outcome["gpu"] for outcome in outcomes.values() if "gpu" in outcome})
    return any(outcome["result"] == "FAILED" for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
