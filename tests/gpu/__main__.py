"""Run every GPU test, on a GPU if there is one, and on the stand-in. Arguments go to pytest."""

import subprocess
import sys

from tests.gpu.launch import REAL, SANITIZED, STAND_IN, SUITE, run_suite

PROBE = """
from pydecode._devices.cuda import probe
print(found := probe())
exit(not any(gpu.engines for gpu in found.gpus))
"""
WORKERS = "--numprocesses=2", "--dist=worksteal"


def main(arguments):
    has_gpu = subprocess.run([sys.executable, "-c", PROBE], check=False).returncode == 0
    everything = [SUITE.parent, "--ignore", SUITE.with_name("test_quick.py")]
    stages = [
        # The tests that inject failures or count the driver's calls need the stand-in anyway.
        *([(REAL, [SUITE])] if has_gpu else []),
        (STAND_IN, everything),
        (SANITIZED, [SUITE / "test_kernel.py", "-m", "not slow"]),
    ]
    failed = []
    for driver, selection in stages:
        print(f"\nTesting against the {driver} driver.", flush=True)
        code = run_suite(driver, *WORKERS, *selection, *arguments).returncode
        # 5 means that the caller's arguments select nothing in this stage.
        if code and not (code == 5 and arguments):
            failed.append(driver)
    if failed:
        return f"The GPU tests failed against the {' and the '.join(failed)} driver."
    print("The GPU tests passed", "on a real GPU." if has_gpu else "on the stand-in, not on a GPU.")
    return 0


sys.exit(main(sys.argv[1:]))
