class Fact:
    PICTURE: int
    ENTRY: int
    CANDIDATE: int
    DISPOSABLE: int
    NEEDS_EARLIER: int
    LEADING: int
    SECOND_FIELD: int
    UNPARSABLE: int
    LACKS_REFERENCE: int
    UNPROVEN: int
    OPAQUE: int
    KEY: int
    DISCARD: int
    CORRUPT: int
    AFTER_ERROR: int
    ZERO_TAIL: int
    SIDE_DATA: int
    EMPTY: int
    SPLICE: int
    FIRST_FIELD: int
    ON_TRIAL: int
    UNEXPLAINED: int
    REACHES_BACK: int

class Parser:
    x264_build: int
    def configure(self, extradata: bytes) -> None: ...
    def join_midway(self, headers: bytes) -> None: ...
    def headers(self) -> bytes: ...
    def inspect(self, packet: bytes) -> tuple[int, int]: ...

class IntraParser(Parser): ...
class PngParser(Parser): ...
