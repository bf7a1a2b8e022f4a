"""Build pydecode with AddressSanitizer, and run the fuzz targets in it."""

import argparse
import os
import pickle
import shutil
import subprocess
import sys

from tests.fuzz.seeds import collect_seeds
from tests.helpers import ROOT

FOLDER = ROOT / "build/sanitized"
FLAGS = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"


def build():
    command = [sys.executable, "setup.py", "--quiet", "build", "--build-base", FOLDER]
    environment = {**os.environ, "CFLAGS": FLAGS, "LDFLAGS": FLAGS}
    subprocess.run([*command, "--build-lib", FOLDER / "lib"], cwd=ROOT, env=environment, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="for all targets together")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first input")
    parser.add_argument("--target", choices=["headers", "index", "files"])
    arguments = parser.parse_args()
    build()
    (FOLDER / "seeds").write_bytes(pickle.dumps(collect_seeds()))
    targets = shutil.copy(ROOT / "tests/fuzz/targets.py", FOLDER / "lib")
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    environment = {
        **os.environ,
        "LD_PRELOAD": runtime,
        # Otherwise small objects share Python's arenas, where an overrun goes unseen.
        "PYTHONMALLOC": "malloc",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }
    names = [arguments.target] if arguments.target else ["headers", "index", "files"]
    for name in names:
        settings = name, FOLDER, arguments.seed, arguments.seconds / len(names)
        if subprocess.call([sys.executable, targets, *map(str, settings)], env=environment):
            seed = int((FOLDER / "last-seed").read_text())
            sys.exit(f'To repeat the failure: make fuzz ARGS="--target {name} --seed {seed}"')


main()
