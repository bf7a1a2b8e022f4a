"""What the kit has found: one JSON file, kept up to date, and one archive of logs and traces."""

from __future__ import annotations

import json
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

from .kit import RIGHT, Findings

RUNNING, PASSED, SKIPPED, FAILED = "running", "passed", "skipped", "FAILED"
# Some machines return only the last 12,000 characters of a command's output.
SUMMARY_LINES, SUMMARY_WIDTH = 90, 125


class Results:
    """One process writes at a time: a step's, or else the one that waits for it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.details = folder / "results.json", folder / "details.zip"

    def load(self) -> dict[str, Findings]:
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def _store(self, name: str, step: Findings) -> None:
        draft = self.path.with_suffix(".tmp")
        draft.write_text(json.dumps(self.load() | {name: step}, indent=2))
        draft.replace(self.path)

    def begin(self, name: str, subject: str) -> None:
        self._store(name, {"result": RUNNING, "subject": subject, "findings": {}})

    def note(self, name: str, findings: Findings) -> None:
        step = self.load()[name]
        self._store(name, step | {"findings": step["findings"] | findings})

    def end(self, name: str, result: str, reason: str = "") -> None:
        self._store(name, self.load()[name] | {"result": result, "reason": reason})

    def archive(self, name: str, folder: Path) -> None:
        with zipfile.ZipFile(self.details, "a", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.iterdir()):
                archive.write(path, f"{name}-{time.time():.0f}/{path.name}")

    def summarise(self, names: Sequence[str]) -> str:
        """Each step's result. Their findings share the other lines, failures first."""
        steps = {name: step for name, step in self.load().items() if name in names}
        gpus = {step["findings"].pop("gpu", "no GPU") for step in steps.values()}
        found = {name: _describe(step["findings"]) for name, step in steps.items()}
        room, most = SUMMARY_LINES - len(steps) - 1, SUMMARY_LINES
        while sum(min(len(each), most) for each in found.values()) > room:
            most -= 1
        lines = []
        for name, step in steps.items():
            lines.append(f"{name}: {step['result']}. {step['reason'] or step['subject']}")
            lines += found[name][:most]
        lines.append(f"Ran on {' and '.join(sorted(gpus))}. All the findings are in {self.path}")
        return "\n".join(line[:SUMMARY_WIDTH] for line in lines)


def _describe(findings: Findings) -> list[str]:
    lines = [
        f"  {key}: {round(value, 2) if isinstance(value, float) else value}".replace("\n", " ")
        for key, value in findings.items()
        if value != RIGHT
    ]
    return sorted(lines, key=lambda line: FAILED not in line)
