from collections.abc import Callable

from pydecode._ext.cuda.driver import Queue
from pydecode.cuda.memory import Memory

class Slots:
    def __init__(self, queue: Queue, allocate: Callable[[int], Memory]) -> None: ...
