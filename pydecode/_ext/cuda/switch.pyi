from collections.abc import Callable

from pydecode._ext.seams import Decoder

class SwitchingDecoder(Decoder):
    def __init__(
        self, hardware: Decoder, software: Decoder, choose_cpu: Callable[[bool], bool]
    ) -> None: ...
