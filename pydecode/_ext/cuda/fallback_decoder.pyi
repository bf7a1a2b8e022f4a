from collections.abc import Callable

from pydecode._ext.interfaces import Decoder

class FallbackDecoder(Decoder):
    def __init__(
        self, hardware: Decoder, software: Decoder, choose_cpu: Callable[[bool], bool]
    ) -> None: ...
