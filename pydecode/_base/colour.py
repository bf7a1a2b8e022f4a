"""A picture's colour tags, by their numbers in H.273, which are FFmpeg's too."""

from __future__ import annotations

from typing import NamedTuple

UNSPECIFIED, BT709, BT2020 = 2, 1, 9
PQ, HLG = 16, 18
# 0 is reserved, but for the matrix; a decoder that does not know a picture's tags gives it.
UNSTATED = (0, UNSPECIFIED)
# FFmpeg's names, of those that matter to HDR.
TRANSFERS = {"smpte2084": PQ, "arib-std-b67": HLG}
PRIMARIES = {"bt709": BT709, "bt2020": BT2020, "smpte431": 11, "smpte432": 12}
MATRICES = {"bt709": BT709, "bt470bg": 5, "smpte170m": 6, "ictcp": 14}


class Tags(NamedTuple):
    transfer: int
    primaries: int
    matrix: int

    @classmethod
    def named(cls, transfer: str, primaries: str, matrix: str) -> Tags:
        """What is unknown gets the number that is usual for it in HDR; but for the transfer."""
        numbers = PRIMARIES.get(primaries, BT2020), MATRICES.get(matrix, BT2020)
        return cls(TRANSFERS.get(transfer, BT709), *numbers)

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    def of_picture(self, transfer: int, primaries: int, matrix: int = UNSPECIFIED) -> Tags:
        """These are the first picture's tags. Return those that hold for a later one."""
        # Broadcast HLG calls itself SDR in BT.2020, and corrects that in a message which only
        # some pictures carry.
        may_be_hlg = self.transfer == HLG and primaries == BT2020 and transfer != PQ
        return Tags(
            self.transfer if transfer in UNSTATED or may_be_hlg else transfer,
            self.primaries if primaries in UNSTATED else primaries,
            self.matrix if matrix in UNSTATED else matrix,
        )
