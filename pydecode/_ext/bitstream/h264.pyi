from pydecode._ext.bitstream.nal import NalParser

class H264Parser(NalParser):
    def allows_fields(self) -> bool: ...
