from pydecode._ext.bitstream.parser import Parser
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.rows import RowReader

ROW_FIELDS: list[tuple[str, str]]

def scan_listed(
    packets: PacketReader, parser: Parser, start: int, stop: int
) -> tuple[bytearray, bool]: ...

class Scanner(RowReader):
    def __init__(
        self, demuxer: Demuxer, parser: Parser, extradata: bytes, may_be_contiguous: bool
    ) -> None: ...
    @property
    def contiguous(self) -> bool: ...
    @property
    def state_varies(self) -> bool: ...
    @property
    def states(self) -> list[tuple[bytes, bytes, bytes, int]]: ...
