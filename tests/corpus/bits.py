"""Write the bit fields of a video header."""

import re
from typing import Self


class BitWriter:
    def __init__(self) -> None:
        self.data = bytearray()
        self.pending = ""

    def put(self, value: int, width: int = 1) -> Self:
        self.pending += f"{value:0{width}b}"
        return self

    def golomb(self, value: int) -> Self:
        return self.put(value + 1, 2 * (value + 1).bit_length() - 1)

    def signed(self, value: int) -> Self:
        return self.golomb(2 * value - 1 if value > 0 else -2 * value)

    def aligned(self, data: bytes) -> Self:
        """Pad with zeros to a whole byte, and add `data`."""
        if self.pending:
            self.pending += "0" * (-len(self.pending) % 8)
            self.data += int(self.pending, 2).to_bytes(len(self.pending) // 8)
            self.pending = ""
        self.data += data
        return self

    def finish(self) -> bytes:
        return bytes(self.put(1).aligned(b"").data)


def escape(payload: bytes) -> bytes:
    """Insert the bytes that keep a NAL unit free of start codes."""
    return re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\0\0\3", payload)
