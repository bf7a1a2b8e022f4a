from collections.abc import Callable

from pydecode._devices.cuda.memory import Memory
from pydecode._ext.cuda.driver import Queue

class Surfaces:
    def __init__(self, queue: Queue, allocate: Callable[[int], Memory]) -> None: ...
