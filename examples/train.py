"""Train a small model to tell which way a square moves, on clips that this script makes.

Needs torch and the ffmpeg program. Run it with `python examples/train.py`.
"""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

from pydecode import FrameFormat
from pydecode.data import RandomResizedCrop, SpatialViews, labeled_video_dataset, make_clip_sampler

# Pixels a frame, down and to the right.
MOVES = {"down": (2, 0), "left": (0, -2), "right": (0, 2), "up": (-2, 0)}
HEIGHT, WIDTH, FRAMES, FPS = 64, 80, 30, 30
EPOCHS = 12
CROP = 16


def write_videos(root: Path, per_class: int, random: np.random.Generator) -> None:
    """Write root/CLASS/N.mp4. No single frame gives the class away."""
    for name, move in MOVES.items():
        frames = []
        for _ in range(per_class):
            picture = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
            picture[:20, :20] = random.integers(128, 256, 3)
            start = random.integers((HEIGHT, WIDTH))
            frames += [
                np.roll(picture, start + np.multiply(move, t), (0, 1)) for t in range(FRAMES)
            ]
        (root / name).mkdir(parents=True)
        command = (
            f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {FPS} -i - "
            f"-c:v mpeg4 -q:v 3 -g 10 -sc_threshold 1000000000 -f segment "
            f"-segment_time {FRAMES / FPS} -reset_timestamps 1 %d.mp4"
        )
        subprocess.run(
            command.split(), input=np.stack(frames).tobytes(), cwd=root / name, check=True
        )


def make_loader(root: Path, is_training: bool) -> Any:
    """Four augmented clips from one pass over each video; or one clip in three views."""
    pixels: dict[str, Any] = {"dtype": "float32", "layout": "CHW"}
    # No flip, since it would turn "left" into "right".
    augmented = RandomResizedCrop(FrameFormat(size=CROP, **pixels), scale=(0.7, 1), flip=0)
    views = SpatialViews(FrameFormat(short_side=CROP, crop=CROP, **pixels))
    dataset = labeled_video_dataset(
        root,
        make_clip_sampler("constant_clips_per_video", 0.4, *((4, 1) if is_training else (1, 3))),
        decode_audio=False,
        num_frames=4,
        frame_stride=3,
        format=augmented if is_training else views,
        seed=0,
    )
    return DataLoader(dataset, batch_size=32, num_workers=2, persistent_workers=True)


def make_model() -> Any:
    return nn.Sequential(
        nn.Conv3d(3, 16, (2, 3, 3)),
        nn.BatchNorm3d(16),
        nn.ReLU(),
        nn.Conv3d(16, 16, (2, 3, 3)),
        nn.BatchNorm3d(16),
        nn.ReLU(),
        nn.AdaptiveMaxPool3d(1),
        nn.Flatten(),
        nn.Linear(16, len(MOVES)),
    )


def train(model: Any, loader: Any) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(EPOCHS):
        loader.dataset.set_epoch(epoch)
        losses = []
        for batch in loader:
            loss = nn.functional.cross_entropy(model(batch["video"]), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}", flush=True)


def accuracy(model: Any, loader: Any) -> float:
    model.eval()
    with torch.no_grad():
        hits = [model(batch["video"]).argmax(1) == batch["label"] for batch in loader]
    return float(torch.cat(hits).float().mean())


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The model is too small for more.
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        write_videos(Path(scratch, "train"), 8, random)
        write_videos(Path(scratch, "test"), 4, random)
        model = make_model()
        train(model, make_loader(Path(scratch, "train"), is_training=True))
        test = make_loader(Path(scratch, "test"), is_training=False)
        print(f"accuracy on new videos: {accuracy(model, test):.2f}")


if __name__ == "__main__":
    main()
