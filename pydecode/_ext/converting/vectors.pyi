from pydecode._ext.interfaces import Converter
from pydecode.format import Conversion

VECTOR_FIELDS: list[tuple[str, str]]

class VectorConverter(Converter):
    def __init__(
        self, found: dict[int, bytes], skips_b_pictures: bool, conversion: Conversion
    ) -> None: ...
