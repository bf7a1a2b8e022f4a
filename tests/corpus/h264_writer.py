"""A tiny H.264 encoder for the syntax that x264 never writes (clause 7.3).

Macroblocks are either raw samples (I_PCM) or skipped. A predicted picture codes the counter and
one column, and copies the rest, so its pixels depend on a long chain of references.
"""

from dataclasses import dataclass, field

import numpy as np

from tests.corpus.bits import BitWriter, escape
from tests.corpus.drawing import pictures

WIDTH, HEIGHT = 160, 96
COUNTER_ROWS = 32
FRAME_NUM_BITS = 4
ORDER_LSB_BITS = 6
REFERENCE_STEP = 6
NON_REFERENCE_OFFSET = -4
SLICE_TYPES = {"P": 0, "B": 1, "I": 2}
PCM_TYPES = {"P": 30, "B": 48, "I": 25}


@dataclass
class Frame:
    number: int
    kind: str
    reference: bool = True
    idr: bool = False
    recovery_point: bool = False
    # memory_management_control_operation 5.
    resets: bool = False
    # "frame", or the parities of its fields in coding order: "tb" or "bt".
    structure: str = "frame"
    # The NAL units of each coded field, or of the one coded frame.
    parts: list[list[bytes]] = field(default_factory=list)


def unit(header: int, bits: BitWriter) -> bytes:
    return bytes([header]) + escape(bits.finish())


def sequence_parameters(order_type: int, reorder_hint: bool) -> bytes:
    bits = BitWriter().put(77, 8).put(0, 8).put(30, 8).golomb(0)  # Main profile, level 3.
    bits.golomb(FRAME_NUM_BITS - 4).golomb(order_type)
    if order_type == 0:
        bits.golomb(ORDER_LSB_BITS - 4)
    elif order_type == 1:
        bits.put(0).signed(NON_REFERENCE_OFFSET).signed(1).golomb(1).signed(REFERENCE_STEP)
    bits.golomb(2).put(0)  # Two references, and no gaps in frame_num.
    bits.golomb(WIDTH // 16 - 1).golomb(HEIGHT // 32 - 1)
    bits.put(0b0010, 4)  # Fields allowed, no MBAFF, 8x8 inference, no crop.
    bits.put(1).put(0, 4).put(1).put(1, 32).put(50, 32).put(1).put(0, 3)  # 25 frames a second.
    bits.put(reorder_hint)
    if reorder_hint:
        bits.put(1).golomb(0).golomb(0).golomb(10).golomb(10).golomb(order_type != 2).golomb(2)
    return unit(0x67, bits)


def picture_parameters() -> bytes:
    bits = BitWriter().golomb(0).golomb(0).put(0, 2).golomb(0).golomb(0).golomb(0).put(0, 3)
    return unit(0x68, bits.signed(0).signed(0).signed(0).put(0b100, 3))


# A recovery point message with a count of 0 and an exact match.
RECOVERY_POINT = bytes([0x06, 6, 1, 0b11000100, 0x80])


def planes(number: int) -> list[np.ndarray]:
    """Return a frame's luma and two chroma planes."""
    rgb = np.frombuffer(pictures((WIDTH, HEIGHT), 1, number), np.uint8).reshape(HEIGHT, WIDTH, 3)
    luma = rgb @ (0.257, 0.504, 0.098) + 16
    blue = rgb[::2, ::2] @ (-0.148, -0.291, 0.439) + 128
    red = rgb[::2, ::2] @ (0.439, -0.368, -0.071) + 128
    return [plane.astype(np.uint8) for plane in (luma, blue, red)]


def write_macroblocks(bits: BitWriter, kind: str, samples: list[np.ndarray], number: int) -> None:
    rows, columns = (side // 16 for side in samples[0].shape)
    skipped = 0
    for y, x in np.ndindex(rows, columns):
        if kind != "I":
            if y * HEIGHT >= COUNTER_ROWS * rows and x != number % columns:
                skipped += 1
                continue
            bits.golomb(skipped)
            skipped = 0
        bits.golomb(PCM_TYPES[kind])
        for plane, side in zip(samples, (16, 8, 8), strict=True):
            bits.aligned(plane[y * side : (y + 1) * side, x * side : (x + 1) * side].tobytes())
    if skipped:
        bits.golomb(skipped)


class Encoder:
    def __init__(self, order_type: int = 0, reorder_hint: bool = True) -> None:
        self.order_type = order_type
        self.headers = [sequence_parameters(order_type, reorder_hint), picture_parameters()]
        # Since the last reset: the first frame's number, and the count of reference frames.
        self.origin = self.references = 0

    def encode(self, frames: list[Frame]) -> list[Frame]:
        """Fill in the parts of frames that are given in coding order."""
        for frame in frames:
            if frame.idr:
                self.origin, self.references = frame.number, 0
            parities = [None] if frame.structure == "frame" else list(frame.structure)
            frame.parts = [[self.slice(frame, parity, i)] for i, parity in enumerate(parities)]
            if frame.recovery_point:
                frame.parts[0].insert(0, RECOVERY_POINT)
            if frame.idr or frame.recovery_point:
                frame.parts[0][:0] = self.headers
            if frame.resets:
                self.origin, self.references = frame.number, 0
            self.references += frame.reference
        return frames

    def slice(self, frame: Frame, parity: str | None, second: int) -> bytes:
        idr = frame.idr and not second
        # As broadcast encoders do, predict a keyframe's second field from its first.
        kind = "P" if second and frame.idr else frame.kind
        bits = BitWriter().golomb(0).golomb(SLICE_TYPES[kind]).golomb(0)
        bits.put(self.references % 2**FRAME_NUM_BITS, FRAME_NUM_BITS).put(parity is not None)
        if parity:
            bits.put(parity == "b")
        if idr:
            bits.golomb(frame.number)
        self.write_order(bits, frame, 2 * (frame.number - self.origin) + second, parity == "b")
        if kind == "B":
            bits.put(0b1000, 4)  # Spatial direct prediction from the default lists.
        elif kind == "P":
            bits.put(0, 2)
        if idr:
            bits.put(0, 2)
        elif frame.resets:
            bits.put(1).golomb(5).golomb(0)
        elif frame.reference:
            bits.put(0)
        bits.signed(0).golomb(1)  # No deblocking.
        samples = planes(frame.number)
        if parity:
            samples = [plane[parity == "b" :: 2] for plane in samples]
        write_macroblocks(bits, kind, samples, frame.number)
        return unit(frame.reference << 6 | (5 if idr else 1), bits)

    def write_order(self, bits: BitWriter, frame: Frame, order: int, bottom: bool) -> None:
        if self.order_type == 0:
            bits.put(order % 2**ORDER_LSB_BITS, ORDER_LSB_BITS)
        elif self.order_type == 1:
            expected = REFERENCE_STEP * self.references + bottom
            if not frame.reference:
                expected += NON_REFERENCE_OFFSET - REFERENCE_STEP
            bits.signed(order - expected)


def closed_gop(first: int, count: int, **opening: bool) -> list[Frame]:
    """Return I P B B P B B ... in coding order. `opening` replaces the IDR picture's flags."""
    frames = [Frame(first, "I", **opening or {"idr": True})]
    for start in range(first, first + count - 1, 3):
        frames += mini_gop(start, min(start + 3, first + count - 1))
    return frames


def mini_gop(previous: int, last: int) -> list[Frame]:
    return [Frame(last, "P"), *(Frame(n, "B", reference=False) for n in range(previous + 1, last))]


def open_gops(count: int, length: int) -> list[Frame]:
    """Return one IDR picture, and then recovery points with two leading B-frames each."""
    frames = closed_gop(0, count)
    for frame in frames[1:]:
        if frame.number % length == 0:
            frame.kind, frame.recovery_point = "I", True
    return frames


def annex_b(frames: list[Frame]) -> bytes:
    return b"".join(b"\0\0\0\1" + u for frame in frames for part in frame.parts for u in part)
