"""Compare pydecode with other video readers. Tables go to stdout as Markdown."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench import (
    capture,
    converting,
    exactness,
    first_open,
    floor,
    frameworks,
    gil,
    indexing,
    machine,
    many_videos,
    memory,
    overlap,
    plot,
    serving,
    speed,
    training,
    treatments,
)
from bench.footage import Footage
from bench.options import Options
from bench.readers import ADAPTERS
from bench.report import Report
from bench.workloads import WORKLOADS

SUITES: dict[str, Callable[[Options], Report]] = {
    "speed": speed.run,
    "capture": capture.run,
    "floor": floor.run,
    "converter": converting.run,
    "overlap": overlap.run,
    "gil": gil.run,
    "memory": memory.run,
    "index": indexing.run,
    "first-open": first_open.run,
    "clips": many_videos.run,
    "exactness": exactness.run,
    "frameworks": frameworks.run,
    "serving": serving.run,
    "training": training.run,
    "treatments": treatments.run,
}
DEFAULT_SUITES = ["speed", "converter", "overlap", "gil", "memory", "index", "first-open", "clips"]


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text)


def _parse() -> argparse.Namespace:
    listing = "".join(f"\n  {w.name:23}{w.description}" for w in WORKLOADS.values())
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog=f"workloads:{listing}\n\nThe exit status is 1 if pydecode failed or was wrong.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def names(flag: str, choices: Sequence[str], text: str) -> None:
        parser.add_argument(flag, nargs="+", choices=[*choices, "all"], metavar="NAME", help=text)

    names(
        "--suites", list(SUITES), f"{', '.join(SUITES)} or all; default: {' '.join(DEFAULT_SUITES)}"
    )
    names("--workloads", list(WORKLOADS), "those listed below; alone, runs only the speed suite")
    names("--readers", list(ADAPTERS), f"{', '.join(ADAPTERS)} or all; default: all")
    add = parser.add_argument
    add("--threads", nargs="+", type=_positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--repeats", type=_positive, default=3, metavar="N", help="runs per median; default: 3")
    add("--video", nargs="+", type=_file, default=[], help="footage to join and re-encode")
    add("--as-is", action="store_true", help="read the one --video itself in every workload")
    add("--timeout", type=_positive, default=30, help="seconds per file in the exactness suite")
    add("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    add("--plot", type=Path, metavar="FILE", help="also draw the speed suite's ratios")
    args = parser.parse_args()
    if args.as_is and len(args.video) != 1:
        parser.error("--as-is needs exactly one --video")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: {args.json.parent} is not a folder")
    return args


def _chosen(asked: list[str] | None, known: Sequence[str], default: Sequence[str]) -> list[str]:
    wanted = asked or default
    return [name for name in known if name in wanted or "all" in wanted]


def main() -> int:
    args = _parse()
    suites = _chosen(args.suites, list(SUITES), ["speed"] if args.workloads else DEFAULT_SUITES)
    readers = _chosen(args.readers, list(ADAPTERS), ["all"])
    workloads = _chosen(args.workloads, list(WORKLOADS), ["all"])
    footage = Footage(args.video, args.as_is)
    threads = sorted(set(args.threads))

    described = machine.describe(readers)
    print("\n".join(f"- {key}: {value}" for key, value in described.items()), flush=True)
    results: dict[str, Any] = {"arguments": sys.argv[1:], "machine": described, "suites": {}}
    failed = False
    for suite in suites:
        with tempfile.TemporaryDirectory(prefix="pydecode-bench-") as scratch:
            report = SUITES[suite](
                Options(
                    footage, readers, workloads, threads, args.repeats, args.timeout, Path(scratch)
                )
            )
        print(f"\n## {suite.capitalize()}\n\n{report.as_markdown()}", flush=True)
        failed |= bool(report.faults)
        results["suites"][suite] = report.as_json()
        if args.plot and suite == "speed":
            plot.draw(report.measurements, args.plot)
        if args.json:
            args.json.write_text(json.dumps(results, indent=2) + "\n")
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
