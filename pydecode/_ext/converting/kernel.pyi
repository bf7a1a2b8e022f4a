from collections.abc import Callable
from typing import Any

from pydecode._devices.kernel_params import KernelParams
from pydecode._ext.interfaces import Converter
from pydecode.format import Conversion

VERSIONS: tuple[str, ...]

class KernelConverter(Converter):
    def __init__(
        self,
        conversion: Conversion,
        find_kernel_params: Callable[[dict[str, Any]], KernelParams],
        version: str,
        plain: Converter | None = None,
    ) -> None: ...
