from typing import Any

from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.rows import RowReader
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt

ROW_FIELDS: list[tuple[str, str]]

def open_audio(storage: Storage, halt: Halt, wanted: int) -> Demuxer | None: ...

class AudioPackets(PacketReader): ...

class AudioScanner(RowReader):
    def __init__(self, demuxer: Demuxer) -> None: ...
    @property
    def new_extradata(self) -> dict[int, bytes]: ...
    def describe(self) -> dict[str, Any]: ...
