"""Draw the speed suite's ratios."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.readers import COLD, STORED
from bench.report import thread_count

SERIES = {STORED: ("stored index", "#1f6fb2"), COLD: ("cold index", "#a9c9e6")}


def draw(measurements: Sequence[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    ratios = {
        (m["threads"], m["workload"], m["reader"]): m["speedup"]
        for m in measurements
        # An approximate read is another job than the peers' exact one.
        if m["speedup"] and m["reader"] in SERIES and not m["workload"].endswith("approximate")
    }
    if not ratios:
        raise SystemExit("--plot needs pydecode, decord and torchcodec in the speed suite")
    threads, workloads = (list(dict.fromkeys(key[i] for key in ratios)) for i in range(2))
    figure = Figure(figsize=(1.5 + 4 * len(threads), 1.2 + 0.38 * len(workloads)), layout="tight")
    panels = figure.subplots(1, len(threads), sharex=True, sharey=True, squeeze=False)[0]
    for count, panel in zip(threads, panels, strict=True):
        for offset, (reader, (label, colour)) in zip((-0.2, 0.2), SERIES.items(), strict=True):
            values = [ratios.get((count, workload, reader), 0) for workload in workloads]
            places = [place + offset for place in range(len(workloads))]
            bars = panel.barh(places, values, 0.4, label=label, color=colour)
            panel.bar_label(bars, fmt="%.2f", fontsize=7, padding=2)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.margins(x=0.1, y=0.02)
        panel.spines[["top", "right"]].set_visible(False)
        panel.set(title=thread_count(count), xlabel="speed over the fastest peer")
    panels[0].set_yticks(range(len(workloads)), workloads)
    panels[0].invert_yaxis()
    panels[-1].legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)
