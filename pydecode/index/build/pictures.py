"""Decoding the few pictures that indexing needs to look at."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pydecode._base.limits import MAX_PIXELS
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode._ext.decoding.trial_decode import TrialDecoder
from pydecode._ext.demuxing.packets import PacketReader
from pydecode._ext.demuxing.storage import Storage
from pydecode._ext.halt import Halt
from pydecode.errors import Kind, MediaError
from pydecode.index.build.facts import Scan
from pydecode.index.build.learn import Trials
from pydecode.index.stream import DecoderSetup, DecoderState
from pydecode.index.table import LOST, Places, Table

# Entry points that are tried for a first picture, before the stream is given up.
MAX_PROBES = 16
NO_FRAMES = "it holds no frame that can be decoded"

# What `TrialDecoder.first_picture` gives.
Description = dict[str, Any]


@dataclass
class Pictures:
    storage: Storage
    halt: Halt
    number: int
    places: Places
    scan: Scan
    states: tuple[DecoderState, ...]
    setup: DecoderSetup

    def _trial_decoder(self, expects_stumps: bool = False) -> TrialDecoder:
        packets = PacketReader(self.storage, self.halt, self.places, self.number, MAX_PIXELS)
        return TrialDecoder(packets, SoftwareDecoder(self.setup, MAX_PIXELS, expects_stumps))

    def trials(self) -> Trials:
        return Trials(self.scan, self._trial_decoder(), self.states)

    def glance(self, start: int) -> Description | None:
        """H.264's decoder describes a picture before it reads the pixels, so leave those out."""
        if self.setup.codec.name != "h264" or not self.setup.entries_proven or start == LOST:
            return None
        trial_decoder = self._trial_decoder(expects_stumps=True)
        state = self.states[self.scan.rows["state"][start]]
        trial_decoder.restart(state)
        trial_decoder.glance(start, state.extradata)
        return trial_decoder.first_picture

    def at(self, start: int) -> Description | None:
        """The picture of an entry point that holds a whole frame."""
        return self.glance(start) or self.trials().describe(start, start + 1)

    def first(self, table: Table) -> Description:
        trials = self.trials()
        frames = np.flatnonzero(table.entry[table.row] != LOST)
        _, firsts = np.unique(table.entry[table.row[frames]], return_index=True)
        for frame in frames[np.sort(firsts)[:MAX_PROBES]]:
            row = int(table.row[frame])
            start = int(table.entry[row])
            stop = start + 1 + int(table.first_field[start])
            # The entry point's own picture is the cheapest, but it may be one that is not shown.
            picture = trials.describe(start, stop) if self.setup.entries_proven else None
            if picture := picture or trials.describe(start, row + 1):
                return picture
        cause = trials.trial_decoder.decoder.explain() if trials.trial_decoder.rejected else ""
        raise MediaError(f"{NO_FRAMES}: {cause}" if cause else NO_FRAMES, Kind.NO_FRAMES)
