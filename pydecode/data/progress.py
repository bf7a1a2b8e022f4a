"""How far one worker of an iterable dataset has come in its epoch: all that a checkpoint holds."""

from __future__ import annotations

from dataclasses import dataclass, field

from torch.utils.data import get_worker_info

from pydecode.data.epochs import Epoch
from pydecode.data.seats import Seat


@dataclass
class Progress(Epoch):
    # What decides a worker's parts of the epoch. Empty until it has begun.
    layout: dict[str, int] = field(default_factory=dict)
    rank: int = 0
    # The part that is being read, and its video's next clip. Repeats count on after the last part.
    part: int = 0
    clip: int = 0
    # The parts that an outage stopped, each with its next clip.
    interrupted: list[list[int]] = field(default_factory=list)
    # The samples that went into the transform, and those that came out.
    drawn: int = 0
    yielded: int = 0
    # The clips to pass over without decoding them.
    to_pass: int = 0
    is_finished: bool = False

    @property
    def is_begun(self) -> bool:
        return bool(self.layout)

    def enter(self, rank: Seat, videos: int, batch_size: int) -> None:
        """Begin or go on in this job, which must be like the one that a checkpoint came from."""
        workers = worker.num_workers if (worker := get_worker_info()) else 0
        layout = {"videos": videos, "ranks": rank.total, "workers": workers}
        layout["samples in a batch"] = batch_size if workers > 1 else 0
        for name, saved in self.layout.items():
            if saved != layout[name]:
                raise ValueError(
                    f"the checkpoint was made in mid-epoch with {saved} {name}, and there are now"
                    f" {layout[name]}. Resume with the same, through StatefulDataLoader; or leave"
                    f" the loader's state out, and call set_epoch({self.number})."
                )
        if self.is_begun and self.rank != rank.number:
            # Lightning and Accelerate save one rank's state for all. Ranks keep in step, so this
            # one has yielded as many, but broken videos may have put it in another place.
            self.go_back(0)
        self.layout, self.rank = layout, rank.number

    def go_back(self, samples: int) -> None:
        """Find the place again from the counts alone, which opens the videos before it."""
        self.drawn, self.yielded = self.drawn - samples, self.yielded - samples
        self.part, self.clip, self.interrupted, self.to_pass = 0, 0, [], self.drawn
