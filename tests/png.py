"""PNG files of 16 bits, most of which Pillow cannot write."""

import struct
import zlib

import numpy as np

COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
# A TIFF header with one entry: turn the picture by 90 degrees, clockwise.
TURNED = b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)


def deep_samples(channels):
    samples = np.random.default_rng(channels).integers(0, 2**16, (24, 40, channels), np.uint16)
    samples[0, 1], samples[0, 2] = 0, 2**16 - 1
    return samples


def deep_png(samples, **chunks):
    height, width, channels = samples.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    header = struct.pack(">II5B", width, height, 16, COLOR_TYPES[channels], 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n"
    for name, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        named = name.encode() + body
        data += struct.pack(">I", len(body)) + named + struct.pack(">I", zlib.crc32(named))
    return data
