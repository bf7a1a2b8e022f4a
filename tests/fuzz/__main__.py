"""Build pydecode with AddressSanitizer, and run the fuzz targets in it."""

import argparse
import os
import pickle
import subprocess
import sys

from tests.fuzz.seeds import collect_seeds
from tests.fuzz.targets import TARGETS
from tests.helpers import ROOT

FOLDER = ROOT / "build/sanitized"
# Optimising takes half as long again, and most of the time goes to Python and FFmpeg anyway.
FLAGS = "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"


def build():
    command = [sys.executable, "setup.py", "--quiet", "build", "--build-base", FOLDER]
    environment = {**os.environ, "CFLAGS": FLAGS, "LDFLAGS": FLAGS}
    subprocess.run([*command, "--build-lib", FOLDER / "lib"], cwd=ROOT, env=environment, check=True)


def start(name, seed, seconds):
    (FOLDER / f"{name}.last").write_text(str(seed))
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(FOLDER / "lib"), str(ROOT)]),
        "LD_PRELOAD": runtime,
        # Otherwise small objects share Python's arenas, where an overrun goes unseen.
        "PYTHONMALLOC": "malloc",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }
    # Without -P, the ordinary build in the working folder would come first.
    command = [sys.executable, "-P", "-m", "tests.fuzz.worker", name, FOLDER, seed, seconds]
    return subprocess.Popen(list(map(str, command)), env=environment)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="the targets run side by side")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first input")
    parser.add_argument("--target", choices=TARGETS)
    arguments = parser.parse_args()
    build()
    names = [arguments.target] if arguments.target else TARGETS
    for name in names:
        (FOLDER / f"{name}.seeds").write_bytes(pickle.dumps(collect_seeds(name)))
    workers = {name: start(name, arguments.seed, arguments.seconds) for name in names}
    failed = [name for name, worker in workers.items() if worker.wait()]
    for name in failed:
        seed = int((FOLDER / f"{name}.last").read_text())
        print(f'To repeat the failure: make fuzz ARGS="--target {name} --seed {seed}"')
    sys.exit(bool(failed))


main()
