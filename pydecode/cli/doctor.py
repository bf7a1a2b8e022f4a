"""Show what this installation can do, and the cure for what it cannot."""

from __future__ import annotations

import os
import platform
import warnings
from argparse import ArgumentParser, Namespace
from importlib import metadata

from pydecode import __version__
from pydecode._base.resources import usable_cpus
from pydecode._ext.av_log import ffmpeg_version
from pydecode._ext.decoding.software import SoftwareDecoder
from pydecode.cli import options
from pydecode.cli.index import describe_cache
from pydecode.cli.reading import open_video
from pydecode.cli.terminal import DONE, FAILED, complain, say
from pydecode.cli.writing import check_writable
from pydecode.context import CPU, DECORDContext, gpu
from pydecode.errors import MediaError
from pydecode.index import cache
from pydecode.index.stream import Codec, DecoderSetup

CODECS = (
    *("h264", "hevc", "av1", "vp9", "vp8", "mpeg4", "mpeg2video"),
    *("mjpeg", "prores", "ffv1", "theora", "gif"),
)
# What each optional package is for.
EXTRAS = {"torch": "tensors", "s3fs": "s3:// URLs", "gcsfs": "gs:// URLs"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("video", nargs="?", help="check the GPU's frames of it against the CPU's")
    parser.add_argument(
        "--device", type=options.device, default="cpu", help="fail unless this one can be used"
    )


def _row(label: str, text: object) -> None:
    for line in str(text).splitlines():
        say(f"{label:<10}{line}")
        label = ""


def _has_decoder(name: str) -> bool:
    codec = Codec(name, 0, 0, 0, "", 0, 0, 0, 0, 0, 0)
    try:
        SoftwareDecoder(DecoderSetup(codec, False, True, False, 0))
    except MediaError:
        return False
    return True


def _report_codecs() -> None:
    missing = [name for name in CODECS if not _has_decoder(name)]
    _row("Codecs", ", ".join(name for name in CODECS if name not in missing))
    if missing:
        hint = " (AV1 needs libdav1d)" if "av1" in missing else ""
        _row("", f"Missing: {', '.join(missing)}. Build against an FFmpeg that has them{hint}.")


def _report_cache() -> bool:
    try:
        check_writable(cache.folder())
    except OSError as error:
        _row("Cache", f"{error}. Every open will scan; set PYDECODE_CACHE_DIR to another folder.")
        return False
    _row("Cache", describe_cache())
    return True


def _report_extras() -> None:
    for package, purpose in EXTRAS.items():
        try:
            _row(package, metadata.version(package))
        except metadata.PackageNotFoundError:
            _row(package, f"not installed. For {purpose}: pip install {package}")


def _report_check(uri: str, ctx: DECORDContext) -> bool:
    """It names the kind of video, and not the file, since it is to be sent to others."""
    from pydecode._devices.cuda.device import GpuDevice
    from pydecode._ext.cuda.driver import driver_path

    with open_video(uri, "auto", None, "full") as video, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pydecode decode")
        its = video.metadata
        _row(
            "Video", f"{its.codec} in {its.container}, {its.width}x{its.height} {its.pixel_format}"
        )
        device = video.check_device(ctx)
    assert isinstance(device, GpuDevice)
    _row("Driver", os.path.basename(driver_path()))
    report, fallback = device.self_check.report, device.fallback
    _row("Check", "\n".join(dict.fromkeys(report)) or "none is needed")
    work = "decodes and converts" if fallback.kernel_problem else "decodes"
    _row(
        "Result",
        f"The CPU {work}: {fallback.obstacle}" if fallback.obstacle else "NVDEC decodes it.",
    )
    return not any("WRONG" in line for line in report)


def run(arguments: Namespace) -> int:
    from pydecode._devices.cuda import probe

    _row("pydecode", __version__)
    _row("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    _row("CPUs", usable_cpus())
    _row("FFmpeg", ffmpeg_version())
    _report_codecs()
    is_well = _report_cache()
    _report_extras()
    _row("GPU", abilities := probe())
    device, usable = arguments.device, [its.number for its in abilities.gpus if not its.problem]
    device = gpu(0) if arguments.video and device.device_type == CPU else device
    if device.device_type != CPU and device.device_id not in usable:
        complain(f"{device} cannot be used")
        is_well = False
    elif arguments.video:
        is_well &= _report_check(arguments.video, device)
    return DONE if is_well else FAILED
