from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode.index.table import Places

class PacketReader:
    samples_left: int
    def __init__(
        self,
        storage: Storage,
        halt: Halt,
        places: Places,
        stream_index: int,
        is_listed: bool = False,
    ) -> None: ...
    @property
    def bytes_read(self) -> int: ...
