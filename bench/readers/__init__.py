"""One adapter per reader. Each is imported only in that reader's own process."""

from __future__ import annotations

import importlib

from bench.readers.base import Reader

STORED = "pydecode"
COLD = "pydecode-cold"
TORCHCODEC = "torchcodec"
APPROXIMATE = "torchcodec-approximate"
DECORD, OPENCV = "decord", "opencv"
OURS = (STORED, COLD)
# Of every workload. Any other reader is a further column.
RIVALS = (DECORD, TORCHCODEC, APPROXIMATE)

ADAPTERS = {
    STORED: "pydecode.StoredIndex",
    COLD: "pydecode.ColdIndex",
    DECORD: "decord.Decord",
    TORCHCODEC: "torchcodec.Exact",
    APPROXIMATE: "torchcodec.Approximate",
    "video_reader-rs": "video_reader_rs.VideoReaderRs",
    "pyav": "pyav.PyAV",
    OPENCV: "opencv.OpenCV",
}


def load(name: str) -> type[Reader]:
    module, class_name = f"{__name__}.{ADAPTERS[name]}".rsplit(".", 1)
    adapter: type[Reader] = getattr(importlib.import_module(module), class_name)
    return adapter
