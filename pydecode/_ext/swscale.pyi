from pydecode._ext.seams import Converter
from pydecode.format import Orientation

class SwscaleConverter(Converter):
    def __init__(self, width: int, height: int, orientation: Orientation) -> None: ...
