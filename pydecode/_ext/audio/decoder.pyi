from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.packets import PacketReader

def describe_codec(demuxer: Demuxer) -> dict[str, Any]: ...

class AudioDecoder:
    def __init__(
        self,
        codec: dict[str, Any],
        verifies_checksums: bool,
        mixed_channels: int = 0,
        sound: list[Any] | None = None,
    ) -> None: ...
    @property
    def sound(self) -> list[Any]: ...
    @property
    def channels(self) -> int: ...
    @property
    def sample_rate(self) -> int: ...
    @property
    def delay(self) -> int: ...
    @property
    def packets(self) -> int: ...
    def explain(self) -> str: ...
    def decode(
        self,
        packets: PacketReader,
        first: int,
        last: int,
        counts: NDArray[np.int32],
        rates: NDArray[np.int32],
        offsets: NDArray[np.int64] | None = None,
        out: NDArray[np.float32] | None = None,
    ) -> None: ...
