"""Checksums that hold on every processor and FFmpeg. A change to one moves users' pixels."""

import zlib

from pydecode import FrameFormat
from pydecode.format import Orientation
from tests.converter.noise import Noise

FLOATS = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
TURNED = Orientation(True, True, False)
RECORDED = [
    (0x52AF33E0, Noise(720, 1280), {"size": 224}),
    (0x9ABF299F, Noise(256, 456), {"size": 224, "dtype": "float32", "layout": "CHW", **FLOATS}),
    (
        0xC551A2CD,
        Noise(256, 456),
        {"short_side": 256, "crop": 224, "channels": "bgr", "layout": "CHW"},
    ),
    (0x5F02E873, Noise(99, 131, full_range=True), {"size": (150, 201), "interpolation": "bicubic"}),
    (0x214B269A, Noise(99, 131, "444"), {"size": 37, "interpolation": "area", "dtype": "float32"}),
    (
        0xE89AFD67,
        Noise(99, 131, "411"),
        {"size": 37, "interpolation": "nearest", "channels": "gray"},
    ),
    (
        0x8D6CD5FE,
        Noise(120, 90, "422", scan="b"),
        {"long_side": 77, "deinterlace": True, "flip": True},
    ),
    (0x20F61970, Noise(120, 90, orientation=TURNED), {"size": 45, "region": (3, 5, 80, 101)}),
    (0x57ECD4B6, Noise(120, 90, depth=10), {"size": 45, "dtype": "float16", **FLOATS}),
    (0x5B77A838, Noise(120, 90, depth=12, orientation=TURNED), {"size": 61, "dtype": "uint16"}),
    (
        0x47C1362E,
        Noise(64, 80, "444", 16),
        {"size": 51, "interpolation": "bicubic", "dtype": "uint16"},
    ),
    (0x0215FFBC, Noise(64, 80, "mono", 16), {"size": 40, "channels": "gray", "dtype": "float16"}),
    (0xF759A57C, Noise(64, 80), {"size": (3, 50)}),
    (0xF6180288, Noise(64, 80), {"converter": "pydecode"}),
    (0xF3542FDA, Noise(64, 80, depth=10, transfer="smpte2084"), {"size": 37, "tone_map": True}),
    (
        0x08A4F43C,
        Noise(64, 80, depth=10, transfer="arib-std-b67"),
        {"tone_map": True, "dtype": "uint16"},
    ),
]


def mismatches(ctx=None):
    found = (zlib.crc32(noise.read(FrameFormat(**its), ctx)) for _, noise, its in RECORDED)
    return [(hex(crc), *row) for crc, row in zip(found, RECORDED, strict=True) if crc != row[0]]
