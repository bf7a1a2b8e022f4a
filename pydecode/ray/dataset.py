"""Building the Ray Data pipeline: paths, then pieces, then frames."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

from pydecode._base.arguments import one_of, positive_integer
from pydecode.context import GPU, as_context, gpu
from pydecode.errors import PydecodeError
from pydecode.format import FrameFormat
from pydecode.index.frame_index import IndexChoice
from pydecode.index.obtain import SCANS
from pydecode.ray.paths import AnyPath, expand, location_of
from pydecode.ray.tasks import POLICIES, Job, PieceDecoder, decode_pieces, plan_videos
from pydecode.sampling import Sampling

# Ray joins batches into blocks until one passes its target size, so they should be well below it.
MAX_BATCH_BYTES = 32 * 2**20
BATCHES_PER_BLOCK = 4
# Each video is indexed by a task of its own, until that would make too many.
PLAN_TASKS = 256
MAX_VIDEOS_PER_PLAN_TASK = 256
GPU_SHARE = 0.25


def read_videos(
    paths: AnyPath | Iterable[AnyPath],
    every: float | None = None,
    fps: float | None = None,
    count: int | None = None,
    start: float = 0,
    end: float | None = None,
    tolerance: float = 0,
    *,
    format: FrameFormat | None = None,
    ctx: Any = "cpu",
    width: int = -1,
    height: int = -1,
    on_error: str = "raise",
    index: IndexChoice = "auto",
    scan: str = "auto",
    storage_options: Mapping[str, Any] | None = None,
    packets_per_task: int = 2000,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> Any:
    """Return a lazy `ray.data.Dataset` whose rows have "frame", "path", "frame_index" and "time".

    `every` to `tolerance` are `VideoReader.sample`'s, and apply to each video. `format`, `width`,
    `height`, `index`, `scan` and `storage_options` are `VideoReader`'s.

    Args:
        paths: Files, URLs or folders, which every node can reach.
        ctx: "cpu", or "cuda" for whichever GPU Ray gives each actor.
        on_error: "raise"; "skip", which leaves out what is broken; or "repeat" or "black", which
            substitute damaged frames and leave out videos that do not open.
        packets_per_task: A video is cut at the next entry point after so many packets.
        ray_remote_args: For the tasks or actors that decode, as named parameters of Ray's
            `map_batches`. Each runs `num_cpus` threads.
    """
    sampling, ctx = Sampling(every, fps, count, start, end, tolerance), as_context(ctx)
    packets = positive_integer("packets_per_task", packets_per_task)
    one_of("scan", scan, SCANS)
    one_of("on_error", on_error, POLICIES)
    if not isinstance(format, FrameFormat | None):
        raise TypeError(f"format must be a FrameFormat, not {format!r}")
    if isinstance(index, str | os.PathLike) and index != "auto":
        index = location_of(os.fspath(index))
    files = expand(paths, storage_options or {})
    ray = _import_ray()

    tasks = max(min(len(files), PLAN_TASKS), math.ceil(len(files) / MAX_VIDEOS_PER_PLAN_TASK))
    rows = [{"path": file, "location": location_of(file)} for file in files]
    # This starts Ray, or joins the cluster, if the caller has not.
    videos = ray.data.from_items(rows, override_num_blocks=tasks)

    remote_args = dict(ray_remote_args or {})
    if ctx.device_type == GPU:
        if "num_gpus" not in remote_args and not ray.cluster_resources().get("GPU"):
            raise PydecodeError(
                f"ctx is {ctx}, but Ray has no GPU, and would wait for one for ever. If the"
                f' cluster scales up, pass ray_remote_args={{"num_gpus": {GPU_SHARE}}}'
            )
        remote_args.setdefault("num_gpus", GPU_SHARE)
        ctx = gpu(0)  # Ray shows an actor no other GPU than its own.
    options = {
        "ctx": ctx,
        "format": format,
        "width": width,
        "height": height,
        "index": index,
        "scan": scan,
        "storage_options": storage_options,
        "num_threads": max(int(remote_args.get("num_cpus", 1)), 1),
    }
    block_bytes = videos.context.target_max_block_size or math.inf
    batch_bytes = int(min(MAX_BATCH_BYTES, block_bytes / BATCHES_PER_BLOCK))
    job = Job(sampling, on_error, packets, batch_bytes, options)

    pieces = videos.map_batches(plan_videos, fn_args=[job], batch_size=None)
    # Otherwise Ray fuses the two steps, and one task decodes all the pieces of a video.
    pieces = pieces.repartition(target_num_rows_per_block=1)
    if ctx.device_type == GPU:
        # A task with a GPU gets a new process each time, and so a new context and new sessions.
        actors = ray.data.ActorPoolStrategy(min_size=1)
        remote_args = {"compute": actors, **remote_args}
        return pieces.map_batches(
            PieceDecoder, fn_constructor_args=[job], batch_size=1, **remote_args
        )
    return pieces.map_batches(decode_pieces, fn_args=[job], batch_size=1, **remote_args)


def _import_ray() -> Any:
    try:
        import ray.data
    except ImportError as error:
        raise ImportError(
            f'read_videos needs Ray Data: pip install "ray[data]" ({error})'
        ) from error
    return ray
