from collections.abc import Callable
from typing import Any

from pydecode._devices.cuda.memory import Memory
from pydecode._devices.kernel_params import KernelParams
from pydecode._devices.layers import Layer
from pydecode._ext.cuda.driver import Event, Queue
from pydecode._ext.cuda.surfaces import Surfaces
from pydecode._ext.cuda.upload import Uploader
from pydecode._ext.interfaces import Converter
from pydecode.format import Conversion

class GpuConverter(Converter):
    def __init__(
        self,
        kernel: int,
        queue: Queue,
        fence: Event,
        slots: Surfaces,
        uploader: Uploader,
        conversion: Conversion,
        find_kernel_params: Callable[[dict[str, Any]], KernelParams],
        layer: Layer | None = None,
    ) -> None: ...

class GpuBackground(Converter):
    def __init__(
        self, memory: Memory, conversion: Conversion, queue: Queue, fence: Event, is_last: bool
    ) -> None: ...

class HostConverter(Converter):
    def __init__(self, on_cpu: Converter, size: int, queue: Queue, fence: Event) -> None: ...
