from pydecode._devices.cuda.decoders import Shape, StreamKind
from pydecode._ext.cuda.driver import Context

OUTPUT_SURFACES: int
NO_ENGINE: str
CODECS: dict[str, int]

def query_limits(
    context: Context, kind: StreamKind
) -> tuple[tuple[int, int], tuple[int, int], int, int] | None: ...

class Session:
    def __init__(self, context: Context, shape: Shape, room: Shape) -> None: ...
    def resize(self, width: int, height: int) -> None: ...
    @property
    def room(self) -> Shape: ...
    @property
    def shape(self) -> Shape: ...
