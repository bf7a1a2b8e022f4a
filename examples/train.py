"""Train a small model to tell which way a square moves, on clips that this script makes.

Needs torch, torchdata and the ffmpeg program. Run it with `python examples/train.py`, or under
`torchrun` or `accelerate launch`. Given a file's name, it keeps a checkpoint there and resumes from
it. docs/training.md explains it.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed, nn
from torchdata.stateful_dataloader import StatefulDataLoader

from pydecode import FrameFormat
from pydecode.data import RandomResizedCrop, SpatialViews, labeled_video_dataset, make_clip_sampler

# Pixels a frame, down and to the right.
MOVES = {"down": (2, 0), "left": (0, -2), "right": (0, 2), "up": (-2, 0)}
HEIGHT, WIDTH, FRAMES, FPS = 64, 80, 30, 30
EPOCHS, BATCH_SIZE, SIZE, SAVE_EVERY = 10, 16, 16, 25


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


def make_model(classes: int) -> Any:
    return nn.Sequential(
        nn.Conv3d(3, 16, (2, 3, 3)),
        nn.BatchNorm3d(16),
        nn.ReLU(),
        nn.Conv3d(16, 16, (2, 3, 3)),
        nn.BatchNorm3d(16),
        nn.ReLU(),
        nn.AdaptiveMaxPool3d(1),
        nn.Flatten(),
        nn.Linear(16, classes),
    )


def make_datasets(root: Path) -> tuple[Any, Any]:
    pixels: dict[str, Any] = {"dtype": "float32", "layout": "CHW"}
    shared: dict[str, Any] = {"num_frames": 4, "fps": 10, "decode_audio": False, "seed": 0}
    training = labeled_video_dataset(
        root / "train",  # Class folders, or a list.
        make_clip_sampler("constant_clips_per_video", 0.4, 4),  # 4 clips of 0.4 s from each video.
        format=RandomResizedCrop(FrameFormat(size=SIZE, **pixels), scale=(0.7, 1), flip=0),
        **shared,
    )
    validation = labeled_video_dataset(
        root / "val",
        make_clip_sampler("constant_clips_per_video", 0.4, 1, 3),  # 1 clip, in 3 views.
        format=SpatialViews(FrameFormat(short_side=SIZE, crop=SIZE, **pixels)),
        classes=training.class_to_idx,
        distributed=True,  # No sample is repeated to make the ranks even.
        **shared,
    )
    return training, validation


def train(model: Any, dataset: Any, checkpoint: Path) -> None:
    loader = StatefulDataLoader(dataset, BATCH_SIZE, num_workers=2, persistent_workers=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS * len(loader))
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule, "loader": loader}
    saved = torch.load(checkpoint) if checkpoint.exists() else {"epoch": 0}
    for name in parts.keys() & saved.keys():
        parts[name].load_state_dict(saved[name])
    is_first_rank = True
    if distributed.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)
        is_first_rank = distributed.get_rank() == 0
    for epoch in range(saved["epoch"], EPOCHS):
        for batch in loader:
            loss = nn.functional.cross_entropy(model(batch["video"]), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            if is_first_rank:
                print(f"step {schedule.last_epoch}: loss {loss.item():.4f}", flush=True)
            if is_first_rank and schedule.last_epoch % SAVE_EVERY == 0:
                state = {name: part.state_dict() for name, part in parts.items()}
                torch.save({"epoch": epoch, **state}, draft := checkpoint.with_suffix(".tmp"))
                draft.replace(checkpoint)


def accuracy(model: Any, dataset: Any) -> float:
    model.eval()
    counts = torch.zeros(2)
    with torch.no_grad():
        for batch in StatefulDataLoader(dataset, BATCH_SIZE, num_workers=2):
            hits = model(batch["video"]).argmax(1) == batch["label"]
            counts += torch.tensor([hits.sum(), len(hits)])
    if distributed.is_initialized():
        distributed.all_reduce(counts)
    return float(counts[0] / counts[1])


def run(root: Path, checkpoint: Path) -> None:
    if "RANK" in os.environ:  # Launchers set it.
        distributed.init_process_group()
    torch.manual_seed(0)
    training, validation = make_datasets(root)
    model = make_model(len(training.class_to_idx))
    train(model, training, checkpoint)
    print(f"accuracy on new videos: {accuracy(model, validation):.2f}", flush=True)
    if distributed.is_initialized():
        distributed.destroy_process_group()


def main() -> None:
    torch.set_num_threads(1)  # The model is too small for more.
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_videos(root / "train", 8, random)
        write_videos(root / "val", 4, random)
        run(root, Path(sys.argv[1]) if sys.argv[1:] else root / "checkpoint.pt")


if __name__ == "__main__":
    main()
