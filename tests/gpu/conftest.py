import os
import sys

from tests.gpu.launch import DRIVER_VARIABLE

# A process loads one driver for good, so the suite runs only in processes started for it.
collect_ignore = [] if DRIVER_VARIABLE in os.environ else ["suite"]
collect_ignore_glob = [] if sys.platform == "linux" else ["*"]
