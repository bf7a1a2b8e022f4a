from collections.abc import Callable
from typing import Any

from pydecode._devices.recipe import Recipe
from pydecode._ext.cuda.driver import Event, Queue
from pydecode._ext.cuda.slots import Slots
from pydecode._ext.cuda.upload import Uploader
from pydecode._ext.seams import Converter
from pydecode.format import Conversion

class KernelConverter(Converter):
    def __init__(
        self,
        kernel: int,
        queue: Queue,
        fence: Event,
        slots: Slots,
        uploader: Uploader,
        conversion: Conversion,
        find_recipe: Callable[[dict[str, Any]], Recipe],
    ) -> None: ...
