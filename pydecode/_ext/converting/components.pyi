from typing import Any

from numpy.typing import NDArray

from pydecode._ext.interfaces import Converter
from pydecode.format import Conversion
from pydecode.index.stream import Picture

def planes_bytes(picture: Picture) -> int: ...
def black_planes(picture: Picture) -> tuple[NDArray[Any], ...]: ...

class PlanesConverter(Converter):
    def __init__(self, found: dict[int, Any], conversion: Conversion) -> None: ...
