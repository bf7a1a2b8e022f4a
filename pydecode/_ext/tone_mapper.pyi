from collections.abc import Callable
from typing import Any

from pydecode._devices.recipe import Recipe
from pydecode._ext.seams import Converter
from pydecode.format import Conversion

class ToneMapper(Converter):
    def __init__(
        self,
        conversion: Conversion,
        plain: Converter,
        find_recipe: Callable[[dict[str, Any]], Recipe],
    ) -> None: ...
