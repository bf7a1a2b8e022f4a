from pydecode._devices.layers import Layer
from pydecode._ext.interfaces import Converter
from pydecode.format import Conversion

class FramingConverter(Converter):
    def __init__(
        self, background: Converter, colours: Converter | None, alpha: Converter | None
    ) -> None: ...

class Background(Converter):
    def __init__(self, conversion: Conversion) -> None: ...

class PlacedConverter(Converter):
    def __init__(self, inner: Converter, layer: Layer) -> None: ...
