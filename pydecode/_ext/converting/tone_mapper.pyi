from collections.abc import Callable
from typing import Any

from pydecode._devices.kernel_params import KernelParams
from pydecode._ext.interfaces import Converter
from pydecode.format import Conversion

class ToneMapper(Converter):
    def __init__(
        self,
        conversion: Conversion,
        plain: Converter,
        find_kernel_params: Callable[[dict[str, Any]], KernelParams],
    ) -> None: ...
