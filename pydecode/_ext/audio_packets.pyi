from typing import Any

from pydecode._ext.demux import Demuxer
from pydecode._ext.halt import Halt
from pydecode._ext.packets import PacketReader
from pydecode._ext.rows import RowReader
from pydecode._ext.storage import Storage

ROW_FIELDS: list[tuple[str, str]]

def open_audio(storage: Storage, halt: Halt, wanted: int, max_pixels: int) -> Demuxer | None: ...

class AudioPackets(PacketReader): ...

class AudioScanner(RowReader):
    def __init__(self, demuxer: Demuxer) -> None: ...
    @property
    def new_extradata(self) -> dict[int, bytes]: ...
    def describe(self) -> dict[str, Any]: ...
