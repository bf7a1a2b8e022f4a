"""Run one target in the sanitized build. Each input follows from its number.

Arguments: TARGET FOLDER FIRST_NUMBER SECONDS.
"""

import faulthandler
import itertools
import os
import pickle
import random
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

from pydecode import PydecodeError
from pydecode._ext.bitstream import h264
from tests.fuzz.targets import TARGETS

HANG_SECONDS = 120
# However short the time, so that every target is seen to get past the open.
FEWEST_INPUTS = 50


def main(name, folder, first_number, seconds):
    assert b"__asan_report_load" in Path(h264.__file__).read_bytes(), "not the sanitized build"
    warnings.simplefilter("error")
    os.environ["PYDECODE_CACHE_SIZE"] = "0"
    seeds = pickle.loads(Path(folder, f"{name}.seeds").read_bytes())
    deadline, read = time.monotonic() + float(seconds), 0
    with open(Path(folder, f"{name}.last"), "wb", buffering=0) as record:
        for count in itertools.count(1):
            number = int(first_number) + count - 1
            os.pwrite(record.fileno(), b"%20d" % number, 0)
            if count % 50 == 1:
                faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            rng = random.Random(number)
            with suppress(PydecodeError):
                TARGETS[name](rng.choice(seeds), rng)
                read += 1
            if count >= FEWEST_INPUTS and time.monotonic() > deadline:
                break
    assert read, "every input was refused"
    print(f"{name}: {count:,} inputs, of which {read:,} were read to the end; no failure")


if __name__ == "__main__":
    main(*sys.argv[1:])
