"""One rank of the job that test_distributed.py runs. Prints what it read, as JSON."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler

from pydecode.data import LabeledVideoDataset, make_clip_sampler


def train(dataset):
    """Every step waits for the other rank, so a rank with a step more would time out."""
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    sizes = []
    for batch in DataLoader(dataset, batch_size=2, num_workers=2):
        model(batch["video"].mean((2, 3, 4))).sum().backward()
        sizes.append(len(batch["video"]))
    return {"sizes": sizes, "gradient": model.module.weight.grad.tolist()}


def main(rank, folder):
    videos = [(path, {}) for path in sorted(folder.glob("*.mp4"))]

    def dataset(sampler="random", **options):
        clips = make_clip_sampler(sampler, 1)
        return LabeledVideoDataset(videos, clips, decode_audio=False, num_frames=1, **options)

    def read(samples, **options):
        loader = DataLoader(samples, None, **options)
        return [sample["video_index"] for sample in loader if not sample.get("is_repeat")]

    made_early = dataset()
    torch.manual_seed(rank)
    store, timeout = (folder / "store").as_uri(), timedelta(seconds=240)
    distributed.init_process_group("gloo", store, timeout, world_size=2, rank=rank)
    # Spawning costs an import of torch, so only one rank does.
    start = "spawn" if rank else "fork"
    results = {
        "made early": read(made_early, num_workers=1, multiprocessing_context=start),
        "default": read(dataset(), num_workers=2),
        "distributed sampler": read(dataset(video_sampler=DistributedSampler), num_workers=2),
        "whole": read(dataset(distributed=False)),
        "random": train(dataset()),
        "uniform": train(dataset("uniform")),
        "nine": train(dataset("uniform", samples_per_rank=9)),
    }
    distributed.barrier()
    distributed.destroy_process_group()
    print(json.dumps(results))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
