"""A file's tags. They come from the file itself, since an index also fits a retagged copy."""

from __future__ import annotations

import weakref
from contextlib import closing

from pydecode._containers import mp4
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.header import read_tags
from pydecode._ext.demuxing.storage import PartStorage
from pydecode._ext.halt import Halt
from pydecode._ext.waiting import Holding, Turn
from pydecode._read.locked import Locked
from pydecode.errors import ClosedError, changed_error, open_error
from pydecode.index.obtain import indexing
from pydecode.source.opening import Source, open_recipe


class TagReader:
    """Read when they are first wanted, even after `close`. This keeps no file or bytes alive."""

    def __init__(self, owner: Locked, reopenable: Source | None, stream_number: int) -> None:
        self.owner, self.name, self.number = weakref.ref(owner), owner.name, stream_number
        self.origin = reopenable and (reopenable.recipe, reopenable.version)
        self.limits = owner.limits
        self.found: dict[str, str] | None = None

    def __call__(self) -> dict[str, str]:
        if self.found is None and (owner := self.owner()) is not None:
            with owner.timed(), Holding(owner.lock):
                if source := owner.source:
                    # So that `close` stops it.
                    with Turn(owner):
                        self.found = self._read(source)
        if self.found is None:
            with Halt(self.limits, self.name):
                self.found = self._read_again()
        return dict(self.found)

    def _read(self, source: Source) -> dict[str, str]:
        storage = source.storage
        with indexing(source), Halt() as halt:
            storage.prefetch(mp4.foresee(storage))
            # Later fragments have no tags, and each might cost a request.
            if end := mp4.first_fragment_end(storage):
                storage = PartStorage(storage, 0, end, False)
            demuxer = Demuxer(storage, halt)
            # Some containers announce a stream, and their tags, only among the packets.
            if demuxer.find_video(self.number) < 0:
                demuxer.select_video(self.number, decodes=False)
            return read_tags(demuxer, self.number)

    def _read_again(self) -> dict[str, str]:
        if not self.origin:
            raise ClosedError(f"the reader of {self.name} was closed before its tags were read")
        recipe, version = self.origin
        source = open_recipe(recipe)
        with closing(source.storage):
            if source.version != version:
                raise open_error(self.name, changed_error("its tags were not read before that"))
            return self._read(source)
