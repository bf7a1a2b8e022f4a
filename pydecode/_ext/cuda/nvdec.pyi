from enum import IntFlag

from pydecode._devices.cuda.fallback import Fallback
from pydecode._ext.cuda.driver import Context
from pydecode._ext.cuda.surfaces import Surfaces
from pydecode._ext.interfaces import Decoder
from pydecode.index.stream import Codec

class Trait(IntFlag):
    ODD = ...
    CROP = ...
    OFFSET = ...
    GRAIN = ...
    SKIP = ...
    RESIZE = ...

def size_traits(width: int, height: int) -> int: ...

class NvdecDecoder(Decoder):
    def __init__(
        self,
        context: Context,
        slots: Surfaces,
        fallback: Fallback,
        codec: Codec,
        skips: bool,
        trace: list[tuple[str, int, int]] | None,
    ) -> None: ...
