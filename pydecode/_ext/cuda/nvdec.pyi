from pydecode._devices.cuda.supplier import Supplier
from pydecode._ext.cuda.driver import Context
from pydecode._ext.cuda.slots import Slots
from pydecode._ext.seams import Decoder
from pydecode.index.stream import Codec

class NvdecDecoder(Decoder):
    def __init__(
        self,
        context: Context,
        slots: Slots,
        supplier: Supplier,
        codec: Codec,
        skips: bool,
        trace: list[tuple[str, int, int]] | None,
    ) -> None: ...
