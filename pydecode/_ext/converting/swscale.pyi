from pydecode._ext.interfaces import Converter
from pydecode.format import Conversion

class SwscaleConverter(Converter):
    def __init__(
        self,
        conversion: Conversion,
        before: SwscaleConverter | None = None,
        is_always_deep: bool = False,
        scales_in_bt709: bool = False,
    ) -> None: ...
