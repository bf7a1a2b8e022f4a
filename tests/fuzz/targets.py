"""The fuzz targets. Each input follows from its seed. The only failure allowed is PydecodeError.

Run as a script beside the sanitized build: targets.py TARGET FOLDER FIRST_SEED SECONDS.
"""

import faulthandler
import itertools
import os
import pickle
import random
import struct
import sys
import time
import warnings
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from pydecode import FrameIndex, PydecodeError, VideoReader
from pydecode._ext.bitstream import h264, parser_for
from pydecode.index import stored

EXTREMES = [0, 1, -1, 2, 127, 255, 2**15, 2**31 - 1, -(2**31), 2**32, 2**63 - 1, -(2**63)]
JUNK = [None, "", "\0", "é", [], {}, 1.5, float("nan"), True, 10**30, *EXTREMES]
HANG_SECONDS = 120


def spoil(data, rng, reach):
    """Change a few places, most of them within `reach` bytes of the start."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(min(len(data), rng.choice([reach, reach, 2**30])) + 1)
        length, choice = rng.choice([1, 2, 4, 16, 300]), rng.randrange(7)
        if choice < 2 and at < len(data):
            data[at] ^= 1 << rng.randrange(8)
        elif choice < 4:
            data[at : at + length] = rng.randbytes(length)
        elif choice == 4:
            data[at : at + length] = rng.choice([b"\0", b"\xff", b"\0\0\1", b"\0\0\3"]) * length
        else:
            del data[at : at + length if choice == 5 else None]
    return bytes(data)


def fuzz_headers(seed, rng):
    parser = parser_for(seed["codec"])
    extradata = seed["extradata"]
    parser.configure(spoil(extradata, rng, 200) if rng.random() < 0.4 else extradata)
    for packet in seed["packets"]:
        parser.inspect(spoil(packet, rng, rng.choice([12, 80])) if rng.random() < 0.5 else packet)
    parser.headers()


def use(data, index, rng):
    with suppress(PydecodeError):
        reader = VideoReader(
            data, "cpu", 48, 32, rng.choice([1, 2]), index=index, on_error="repeat"
        )
        assert (np.diff(reader.frame_index.times) >= 0).all()
        reader.get_key_indices()
        reader.get_batch([rng.randrange(len(reader)) for _ in range(3)])
        reader[:3]


def spoil_header(node, rng):
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        spoil_header(node[key], rng)
    else:
        node[key] = rng.choice(JUNK)


def fuzz_index(seed, rng):
    """The checksum is made right again, or it would stop nearly every input at the door."""
    data, choice = seed["index"], rng.randrange(5)
    if choice == 0:
        body = spoil(data[:-4], rng, 600)
        data = body + struct.pack("<I", zlib.crc32(body))
    else:
        index, unpacked = FrameIndex._from_bytes(data, ""), stored.Unpacked(data)
        parts = index._inner.places, index._inner.table, index._inner.clock
        columns = {name: column.copy() for part in parts for name, column in vars(part).items()}
        name = rng.choice(list(columns))
        if choice == 1:
            spoil_header(unpacked.header, rng)
        elif choice == 2 and rng.random() < 0.3:
            columns[name] = columns[name][: rng.randrange(len(columns[name]) + 1)]
        else:
            values = np.array(rng.choices([*EXTREMES, *range(100)], k=rng.choice([1, 20])))
            for value in values.astype(columns[name].dtype) if len(columns[name]) else ():
                columns[name][rng.randrange(len(columns[name]))] = value
        data = stored.pack(unpacked.identity, unpacked.header, columns)
    with suppress(PydecodeError):
        use(seed["file"], FrameIndex._from_bytes(data, "the index"), rng)


def fuzz_files(seed, rng):
    data = seed["file"]
    # An MP4's tables are at its end.
    data = spoil(data, rng, 3000) if rng.random() < 0.6 else spoil(data[::-1], rng, 3000)[::-1]
    use(data, False, rng)


def main(name, folder, first_seed, seconds):
    assert b"__asan_report_load" in Path(h264.__file__).read_bytes(), "not the sanitized build"
    warnings.simplefilter("error")
    os.environ["PYDECODE_CACHE_SIZE"] = "0"
    target = {"headers": fuzz_headers, "index": fuzz_index, "files": fuzz_files}[name]
    seeds = pickle.loads(Path(folder, "seeds").read_bytes())
    deadline = time.monotonic() + float(seconds)
    with open(Path(folder, "last-seed"), "wb", buffering=0) as record:
        for count in itertools.count(1):
            number = int(first_seed) + count - 1
            os.pwrite(record.fileno(), b"%20d" % number, 0)
            if count % 50 == 1:
                faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            rng = random.Random(number)
            target(rng.choice(seeds), rng)
            if time.monotonic() > deadline:
                break
    print(f"{name}: {count:,} inputs, no failure")


if __name__ == "__main__":
    main(*sys.argv[1:])
