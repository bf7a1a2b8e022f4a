"""What the pickles of earlier releases lack."""

from __future__ import annotations

from typing import Any

import torch

from pydecode.data.clipping import Clipping
from pydecode.data.epochs import Epochs
from pydecode.data.video_frames import VideoFrames


def upgrade_dataset(state: dict[str, Any]) -> dict[str, Any]:
    if "_epochs" not in state:
        state |= {"_epochs": Epochs(state.pop("_seed")), "_caller": None}
        if (epoch := int(state.pop("_epoch"))) >= 0:
            state["_epochs"].choose(epoch)
        if "_sharding" in state:
            counts = torch.full_like(state["_states"], -1, dtype=torch.int32)
            state |= {"_counts": counts, "_progress": None, "_is_loaded": False}
    return state


def upgrade_encoded_video(state: dict[str, Any]) -> dict[str, Any]:
    if "_frames" not in state:
        state["_frames"] = VideoFrames(state["_reader"])
        state["_bounds"] = 0.0, state.pop("_duration")
    return {"_clipping": Clipping(), **state}


def upgrade_paths(state: dict[str, Any]) -> dict[str, Any]:
    return {"_columns": {}, **state}
