"""How long the older containers say that their files are; 0 where they do not say."""

from __future__ import annotations

import struct

from pydecode._base.ranges import Readable

HEAD_BYTES = 4096
ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
# The key, and the type of its value: a double.
FLV_FILE_SIZE = b"\0\x08filesize\0"


def avi_size(storage: Readable) -> int:
    at = 0
    while (header := storage.read(at, 8))[:4] == b"RIFF":
        size = int.from_bytes(header[4:], "little")
        if size == 2**32 - 1:
            return 0  # It was written to a pipe.
        at += 8 + size
    return at


def asf_size(storage: Readable) -> int:
    properties = storage.read(0, HEAD_BYTES).partition(ASF_FILE_PROPERTIES)[2]
    is_broadcast = int.from_bytes(properties[72:73]) & 1
    return 0 if is_broadcast else int.from_bytes(properties[24:32], "little")


def flv_size(storage: Readable) -> int:
    value = storage.read(0, HEAD_BYTES).partition(FLV_FILE_SIZE)[2]
    [size] = struct.unpack_from(">d", value.ljust(8, b"\0"))
    return int(size) if 0 < size < 2**63 else 0
