"""Running the suite in a process that has a driver: the real one, or the stand-in."""

import os
import subprocess
import sys
from pathlib import Path

from tests.gpu import standin

SUITE = Path(__file__).with_name("suite")
DRIVER_VARIABLE = "GPU_TEST_DRIVER"
REAL, STAND_IN, SANITIZED = "real", "stand-in", "sanitized stand-in"


def run_suite(driver, *arguments, **options):
    variables = os.environ if driver == REAL else standin.environment(driver == SANITIZED)
    # Under pytest-xdist, the outer run's variables would make the inner one a worker.
    variables = {name: value for name, value in variables.items() if not name.startswith("PYTEST")}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)]
    variables[DRIVER_VARIABLE] = driver
    return subprocess.run(command, cwd=standin.ROOT, env=variables, check=False, **options)
