from pydecode._ext.interfaces import Converter
from pydecode.format import Conversion

class BgrConverter(Converter):
    def __init__(self, conversion: Conversion, plain: Converter) -> None: ...
