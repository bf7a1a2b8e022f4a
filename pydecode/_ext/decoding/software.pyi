from pydecode._ext.interfaces import Decoder
from pydecode.index.stream import DecoderSetup

class SoftwareDecoder(Decoder):
    def __init__(
        self,
        setup: DecoderSetup,
        max_pixels: int = ...,
        expects_stumps: bool = False,
        exports_vectors: bool = False,
    ) -> None: ...
    def hold_back(self, pictures: int) -> None: ...
