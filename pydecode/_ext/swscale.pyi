from pydecode._ext.seams import Converter
from pydecode.format import Conversion

class SwscaleConverter(Converter):
    def __init__(self, conversion: Conversion) -> None: ...
