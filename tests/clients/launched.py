"""One rank of a job that test_launchers.py runs. It stores what each epoch gave it, as JSON.

Arguments: the framework, and a folder that holds a.mp4.
"""

import json
import os
import sys
from itertools import chain
from pathlib import Path

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, DistributedSampler, SequentialSampler
from torchdata.stateful_dataloader import StatefulDataLoader

from pydecode.data import ClipDataset, LabeledVideoDataset, make_clip_sampler
from tests.data.samples import shown

FOLDER = Path(sys.argv[2])
RANDOM = make_clip_sampler("random", 0.2)


def make(kind=LabeledVideoDataset, count=12, broken=(), sampler=RANDOM, **options):
    paths = [FOLDER / ("absent.mp4" if n in broken else "a.mp4") for n in range(count)]
    videos = [(path, {"label": 0, "caption": "a cat"}) for path in paths]
    return kind(videos, sampler, **{"num_frames": 2, "seed": 0, **options})


def seen(batch):
    """Each sample's video, and the frame that its pixels show."""
    frames = [shown(clip)[0] for clip in batch["video"]]
    return list(map(list, zip(batch["video_index"].tolist(), frames, strict=True)))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.batches = nn.Linear(3, 1), []

    def forward(self, video, video_index, **_):
        self.batches.append(seen({"video": video, "video_index": video_index}))
        return {"loss": self.layer(video.mean((2, 3, 4)) / 255).mean()}


def two_epochs(model, loader, backward=torch.Tensor.backward):
    """Each step waits for the other rank."""
    epochs = []
    for _ in range(2):
        model.module.batches = batches = []
        for batch in loader:
            backward(model(**batch)["loss"])
        epochs.append(batches)
    return epochs


def plain():
    distributed.init_process_group("gloo")
    model, clips = nn.parallel.DistributedDataParallel(Model()), make(ClipDataset)
    uneven = make(count=9, broken=[2], sampler=make_clip_sampler("uniform", 1))
    return {
        "iterable": two_epochs(model, DataLoader(make(), 2, num_workers=2)),
        "map": two_epochs(model, DataLoader(clips, 2, sampler=DistributedSampler(clips))),
        "uneven": two_epochs(model, DataLoader(uneven, 2, num_workers=2)),
    }


def accelerate():
    from accelerate import Accelerator, DataLoaderConfiguration

    def accelerator(**config):
        return Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**config))

    def run(dataset, dispatches=None, prepares=True, **options):
        job, loader = accelerator(dispatch_batches=dispatches), DataLoader(dataset, 2, **options)
        loader = job.prepare(loader) if prepares else loader
        epochs = two_epochs(job.prepare(Model()), loader, job.backward)
        return epochs

    def resumed():
        job = accelerator(use_stateful_dataloader=True)
        loader = job.prepare(DataLoader(make(), 2))
        list(loader)
        batches = iter(loader)
        next(batches)
        state = loader.state_dict()
        expected = [list(map(seen, each)) for each in (batches, loader)]
        loader = job.prepare(DataLoader(make(), 2))
        loader.load_state_dict(state)
        return expected, [list(map(seen, loader)) for _ in range(2)]

    uneven = make(count=9, broken=[2], sampler=make_clip_sampler("uniform", 1))
    return {
        "lengths": [
            len(accelerator(dispatch_batches=d).prepare(DataLoader(make(), 2)))
            for d in (True, False)
        ],
        "uneven": run(uneven, num_workers=3),
        "dispatched": run(make()),
        "dispatched from workers": run(make(seed=None), num_workers=2, persistent_workers=True),
        "dispatched with a sampler": run(make(video_sampler=DistributedSampler)),
        "sharded": run(make(seed=None), False),
        "sharded in workers": run(make(), False, num_workers=2),
        "sharded in a spawned worker": run(
            make(), False, num_workers=1, multiprocessing_context="spawn", persistent_workers=True
        ),
        "not prepared": run(make(), prepares=False),
        "map": run(make(ClipDataset), shuffle=True, num_workers=2),
        "map, dispatched": run(make(ClipDataset), True, shuffle=True, num_workers=2),
        "resumed": resumed(),
    }


def trainer():
    from transformers import Trainer, TrainingArguments

    def run(dataset, checkpoint=None, **options):
        arguments = TrainingArguments(
            str(FOLDER / "trainer"),
            num_train_epochs=2,
            per_device_train_batch_size=2,
            use_cpu=True,
            ddp_backend="gloo",
            report_to="none",
            disable_tqdm=True,
            save_steps=4,
            **options,
        )
        Trainer(model := Model(), arguments, train_dataset=dataset).train(checkpoint)
        return [model.batches[:3], model.batches[3:]]

    sharded = {"accelerator_config": {"dispatch_batches": False}}
    return {
        "dispatched from workers": run(make(), dataloader_num_workers=2),
        "sharded": run(make(), **sharded),
        "map": run(make(ClipDataset), dataloader_num_workers=2),
        "dispatched": (whole := run(make())),
        "resumed": (whole[1][1:], run(make(), str(FOLDER / "trainer" / "checkpoint-4"))[0]),
    }


def lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model, self.epochs, self.validated = Model(), {}, []

        def training_step(self, batch):
            self.model.batches = self.epochs.setdefault(self.current_epoch, [])
            return self.model(**batch)["loss"]

        def validation_step(self, batch):
            self.validated += batch["video_index"].tolist()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def fit(loader, validation=None, checkpoint=None, epochs=2, saves=None):
        keep = {"dirpath": FOLDER / "lightning", "filename": "{step}", "save_top_k": -1}
        lightning.Trainer(
            accelerator="cpu",
            devices=int(os.environ["WORLD_SIZE"]),
            strategy="ddp",
            max_epochs=epochs,
            logger=False,
            enable_progress_bar=False,
            enable_checkpointing=bool(saves),
            callbacks=[
                lightning.pytorch.callbacks.ModelCheckpoint(**keep, **s) for s in saves or ()
            ],
        ).fit(module := Module(), loader, validation, ckpt_path=checkpoint)
        return module

    def run(*arguments, **options):
        return list(fit(*arguments, **options).epochs.values())

    def resumed(step, **options):
        path = FOLDER / "lightning" / f"step={step}.ckpt"
        loader = StatefulDataLoader(make(broken=[3]), 2, **options)
        expected = run(
            loader,
            epochs=3,
            saves=[{"every_n_epochs": 2} if step == 6 else {"every_n_train_steps": step}],
        )
        loader = StatefulDataLoader(make(broken=[3]), 2, **options)
        found = run(loader, checkpoint=path, epochs=3)
        distributed.barrier()
        if not distributed.get_rank():
            for file in path.parent.iterdir():
                file.unlink()
        return list(chain(*expected))[step:], list(chain(*found))

    # With `distributed=False` it is as in a job of one rank, where broken videos are only skipped.
    alone = {"count": 4, "broken": [0, 1], "distributed": False, "video_sampler": SequentialSampler}
    return {
        "iterable": run(DataLoader(make(), 2)),
        "short last batches": run(DataLoader(make(), 4, num_workers=2, persistent_workers=True)),
        "map": run(DataLoader(make(ClipDataset), 2, shuffle=True, num_workers=2)),
        "validated": fit(DataLoader(make(**alone), 2), DataLoader(make(**alone), 2)).validated,
        "resumed": resumed(4, num_workers=2),
        "resumed between epochs": resumed(6, num_workers=2),
        "resumed between epochs without workers": resumed(6),
        "resumed with persistent workers": resumed(6, num_workers=2, persistent_workers=True),
    }


if __name__ == "__main__":
    results = globals()[sys.argv[1]]()
    (FOLDER / f"{distributed.get_rank()}.json").write_text(json.dumps(results))
    distributed.barrier()
    distributed.destroy_process_group()
