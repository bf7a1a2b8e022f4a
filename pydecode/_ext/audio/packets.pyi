from typing import Any

from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.rows import RowReader

ROW_FIELDS: list[tuple[str, str]]

def select_audio(demuxer: Demuxer, wanted: int) -> Demuxer | None: ...

class AudioPackets(PacketReader): ...

class AudioScanner(RowReader):
    def __init__(self, demuxer: Demuxer) -> None: ...
    @property
    def new_extradata(self) -> dict[int, bytes]: ...
    def describe(self) -> dict[str, Any]: ...
